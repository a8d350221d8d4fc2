//! The cluster as the journal has described it so far, apart from its jobs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use duly_core::{
    Canary, Cluster, Edit, JobId, JobSpec, Limit, MAX_LIMIT, Name, Node, NodeId, Order, Partition,
    PartitionId, Policy, PreemptBy, Qos, Registry, Request, Reservation, Span,
};

use super::jobs::Job;
use super::wants::class_of;

/// The priority of a job with no nice value, where time does not move priorities.
const PLAIN_PRIORITY: i64 = 4_000_000_000;

/// A place in the queue. The least is first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    /// Tier, urgency, depth of QOS, and priority.
    merit: Reverse<(u16, bool, u32, u32)>,
    origin: JobId,
    pub job: JobId,
}

impl Rank {
    /// What goes before any priority. The greatest is first.
    pub fn class(self) -> (u16, bool, u32) {
        let (tier, is_urgent, depth, _) = self.merit.0;
        (tier, is_urgent, depth)
    }
}

#[derive(Clone, Default)]
pub struct NodeState {
    pub is_ready: bool,
    /// The reason, while it is drained or down.
    pub closed_for: Option<Name>,
    /// The switch that it is plugged into.
    pub switch: Option<usize>,
}

pub struct Booking {
    pub reservation: Arc<Reservation>,
    /// Ascending.
    pub nodes: Vec<NodeId>,
}

pub struct Site {
    pub cluster: Arc<Cluster>,
    pub policy: Arc<Policy>,
    pub registry: Registry,
    pub nodes: Vec<NodeState>,
    pub reservations: BTreeMap<Name, Booking>,
    pub has_had_urgency: bool,
    /// Where each dataset may be used. With no zone, anywhere.
    pub zones_of: HashMap<Name, Vec<Name>>,
    /// Whether its nodes differ in their class or their GPUs.
    pub is_mixed: bool,
    node_ids: HashMap<Name, NodeId>,
    partition_ids: HashMap<Name, PartitionId>,
    /// The length of each QOS's longest chain of `preempts`.
    depths: BTreeMap<Name, u32>,
}

impl Default for Site {
    fn default() -> Self {
        Self {
            cluster: Arc::new(Cluster::new(Name::default(), Vec::new(), Vec::new())),
            policy: Arc::default(),
            registry: Registry::default(),
            nodes: Vec::new(),
            reservations: BTreeMap::new(),
            has_had_urgency: false,
            zones_of: HashMap::new(),
            is_mixed: false,
            node_ids: HashMap::new(),
            partition_ids: HashMap::new(),
            depths: BTreeMap::new(),
        }
    }
}

impl Site {
    /// Returns the cluster that was replaced.
    pub fn configure(&mut self, cluster: &Arc<Cluster>) -> Arc<Cluster> {
        let carry = |node: &Node| {
            let was = self.node_id(&node.name).map(NodeId::index);
            let state = was.map(|was| self.nodes[was].clone()).unwrap_or_default();
            let was_declared = was.and_then(|was| self.cluster.nodes[was].declared_closed.as_ref());
            // What an operator did stands, unless the configuration newly says otherwise.
            let closed_for = match (was_declared, &node.declared_closed) {
                (old, Some(new)) if old != Some(new) => Some(new.1.clone()),
                (Some((_, old)), None) => state.closed_for.filter(|reason| reason != old),
                _ => state.closed_for,
            };
            NodeState { is_ready: state.is_ready, closed_for, switch: None }
        };
        self.nodes = cluster.nodes.iter().map(carry).collect();
        for (position, switch) in cluster.switches.iter().enumerate() {
            for node in &switch.nodes {
                self.nodes
                    .get_mut(node.index())
                    .into_iter()
                    .for_each(|it| it.switch = Some(position));
            }
        }
        self.node_ids =
            cluster.nodes.iter().map(|it| it.name.clone()).zip((0..).map(NodeId)).collect();
        self.zones_of =
            cluster.datasets.iter().map(|it| (it.name.clone(), it.only_in.clone())).collect();
        let differ = |one: &Node, other: &Node| {
            class_of(one) != class_of(other)
                || one.gpu_pools().ne(other.gpu_pools())
                || one.gpu_memory_mib != other.gpu_memory_mib
        };
        self.is_mixed = cluster.nodes.windows(2).any(|pair| differ(&pair[0], &pair[1]));
        let partitions = cluster.partitions.iter().map(|it| it.name.clone());
        self.partition_ids = partitions.zip((0..).map(PartitionId)).collect();
        for booking in std::mem::take(&mut self.reservations).into_values() {
            self.reserve(&booking.reservation);
        }
        std::mem::replace(&mut self.cluster, Arc::clone(cluster))
    }

    pub fn reserve(&mut self, reservation: &Arc<Reservation>) {
        let mut nodes: Vec<_> =
            reservation.nodes.iter().filter_map(|it| self.node_id(it)).collect();
        nodes.sort_unstable();
        let booking = Booking { reservation: Arc::clone(reservation), nodes };
        self.reservations.insert(reservation.name.clone(), booking);
    }

    pub fn edit_registry(&mut self, edits: &[Edit]) {
        self.registry = self.registry.edited(edits);
        self.depths.clear();
        // No chain is longer than this, unless it is a cycle.
        for _ in 0..self.registry.qos.len() {
            let depth = |qos: &Qos| {
                let known = qos.preempts.iter().filter(|it| self.registry.qos.contains_key(*it));
                known.map(|it| self.depths.get(it).map_or(1, |depth| depth + 1)).max()
            };
            let qos = self.registry.qos.iter();
            let deeper = qos.filter_map(|(name, qos)| Some((name.clone(), depth(qos)?))).collect();
            if deeper == self.depths {
                break;
            }
            self.depths = deeper;
        }
    }

    pub fn node_id(&self, name: &str) -> Option<NodeId> {
        self.node_ids.get(name).copied()
    }

    pub fn partition(&self, id: PartitionId) -> &Partition {
        &self.cluster.partitions[id.index()]
    }

    pub fn partitions_of(&self, request: &Request) -> impl Iterator<Item = PartitionId> {
        request.partitions.iter().filter_map(|name| self.partition_ids.get(name).copied())
    }

    pub fn qos_of(&self, spec: &JobSpec) -> Option<&Qos> {
        self.registry.qos.get(spec.qos.as_ref()?)
    }

    pub fn tier_of(&self, request: &Request) -> u16 {
        self.partitions_of(request).map(|id| self.partition(id).tier).max().unwrap_or(0)
    }

    /// A job has a rank in each of its partitions.
    pub fn rank(&self, job: &Job, partition: PartitionId) -> Rank {
        let by_qos = self.cluster.settings.preemption.by == Some(PreemptBy::Qos);
        let depth = job.spec.qos.as_ref().filter(|_| by_qos).and_then(|it| self.depths.get(it));
        // A job that has been suspended goes on ahead of all that wait with its tier and depth.
        let was_suspended = job.run.as_ref().is_some_and(|run| run.was_suspended);
        let priority = if was_suspended { u32::MAX } else { job.priority };
        let merit = (
            self.partition(partition).tier,
            job.spec.is_urgent(),
            depth.copied().unwrap_or(0),
            priority,
        );
        Rank { merit: Reverse(merit), origin: job.origin, job: job.id }
    }

    /// What a job's priority becomes when the policy is activated.
    pub fn first_priority(&self, job: &Job) -> u32 {
        let is_tried =
            |it: &&Canary| job.request.partitions.iter().all(|own| it.partitions.contains(own));
        let canary = self.policy.canary.as_deref().filter(is_tried);
        let order = canary.map_or(self.policy.order, |it| it.candidate.order);
        let length = match (order, job.request.time_limit()) {
            (Order::Multifactor | Order::Predicted, _) => return 1,
            (Order::Submission, _) => 0,
            (Order::ShortestLimit, Limit::Finite(limit)) => limit.as_seconds(),
            (Order::ShortestLimit, Limit::Unlimited) => MAX_LIMIT.as_seconds() + 1,
        };
        let points = job.spec.points_by_rule() - i64::from(job.spec.nice);
        let own = (PLAIN_PRIORITY - length + points).clamp(1, u32::MAX.into());
        job.spec.priority.map_or(own as u32, u32::from)
    }

    /// How long a slot keeps resources for the request.
    pub fn window(&self, request: &Request) -> Span {
        match request.time_limit() {
            Limit::Finite(limit) => limit + self.cluster.settings.margins.total(),
            Limit::Unlimited => Span(i64::MAX),
        }
    }
}
