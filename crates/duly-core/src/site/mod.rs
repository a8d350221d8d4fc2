//! What changes only by an operator's act: the cluster, the policy, the registry and the
//! reservations, checked and indexed for planning. A change makes a new one.

mod calendar;
mod check;
mod costs;
mod data;
mod hardware;
mod judging;
mod leeway;
mod preemption;
mod rules;
mod sizes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(crate) use calendar::Calendar;
pub(crate) use check::repeated;
pub use check::{MAX_AMOUNT, MAX_NODES, MAX_POOLS};
use preemption::Pecking;
pub(crate) use preemption::{Class, Footing};
pub(crate) use rules::{Cap, Grant, Rule, Turns};

use crate::shape::Recent;
use crate::{
    Amounts, Cluster, Name, Node, NodeId, Order, Partition, PartitionId, Policy, Registry,
    Reservation,
};

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Site {
    pub cluster: Arc<Cluster>,
    pub policy: Arc<Policy>,
    pub registry: Arc<Registry>,
    pub calendar: Calendar,
    /// Whether anything depends on who uses what. If nothing does, it is not counted.
    pub keeps_books: bool,
    /// Whether a rule of the policy makes jobs urgent.
    pub has_urgency: bool,
    slots_persist: bool,
    /// For each node, the switch that it is plugged into. Empty if there are none.
    pub switch_of: Vec<Option<u32>>,
    pub totals: Amounts,
    /// For each node, how many GPUs it and those before it have.
    pub gpus_through: Vec<u64>,
    pub partition_totals: Vec<Amounts>,
    pub recent: Recent,
    /// By class of node.
    pub class_names: Vec<Name>,
    /// Whether jobs can run on more than one class of hardware.
    pub is_mixed: bool,
    holdings: data::Holdings,
    pecking: Pecking,
    node_ids: BTreeMap<Name, NodeId>,
    class_of: Vec<usize>,
    /// One node of each class. Nodes of a class offer the same.
    samples: Vec<NodeId>,
    /// For each partition, its nodes by class.
    groups: Vec<Vec<Group>>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Group {
    pub class: usize,
    pub nodes: Vec<NodeId>,
}

impl Site {
    pub fn new(
        cluster: Arc<Cluster>,
        policy: Arc<Policy>,
        registry: Arc<Registry>,
        reservations: Vec<Arc<Reservation>>,
    ) -> Result<Self, String> {
        cluster.check()?;
        let mut classes = BTreeMap::new();
        let (mut samples, mut class_of, mut node_ids) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (id, node) in (0..).map(NodeId).zip(&cluster.nodes) {
            let cpus = (node.cpus, node.threads_a_core());
            let named = (&node.features, &node.hardware, &node.gpu_memory_mib);
            let traits = (cpus, node.memory_mib, &node.pools, named, node.weight);
            class_of.push(*classes.entry(traits).or_insert_with(|| {
                samples.push(id);
                samples.len() - 1
            }));
            node_ids.insert(node.name.clone(), id);
        }
        let by_class = |partition: &Partition| {
            let mut groups = BTreeMap::<usize, Vec<NodeId>>::new();
            for node in &partition.nodes {
                groups.entry(class_of[node.index()]).or_default().push(*node);
            }
            groups.into_iter().map(|(class, nodes)| Group { class, nodes }).collect()
        };
        let mut switch_of =
            vec![None; if cluster.switches.is_empty() { 0 } else { node_ids.len() }];
        for (position, switch) in (0..).zip(&cluster.switches) {
            switch.nodes.iter().for_each(|node| switch_of[node.index()] = Some(position));
        }
        let accounting = cluster.settings.accounting;
        let totals_of = |it: &Partition| {
            sizes::totals(&cluster, it.nodes.iter().map(|it| &cluster.nodes[it.index()]))
        };
        let sampled = || samples.iter().map(|id| &cluster.nodes[id.index()]);
        let class_names: Vec<_> = sampled().map(Node::class).collect();
        let gpu_types: BTreeSet<_> =
            sampled().flat_map(Node::gpu_pools).map(|it| &it.kind).collect();
        let pricing = &policy.economy.cost;
        let with_gpus = |sum: &mut u64, node: &Node| {
            *sum += node.gpu_count();
            Some(*sum)
        };
        Ok(Self {
            is_mixed: gpu_types.len() > 1 || class_names.iter().any(|it| *it != class_names[0]),
            class_names,
            holdings: data::holdings(&cluster, &node_ids),
            groups: cluster.partitions.iter().map(by_class).collect(),
            calendar: Calendar::new(reservations, &node_ids),
            keeps_books: registry.version > 0
                || policy.has_pools
                || pricing.prices.iter().any(|price| price.qos.is_some())
                || policy.ranks_any_by(Order::Multifactor)
                || accounting.requires_membership
                || accounting.requires_granted_qos,
            totals: sizes::totals(&cluster, cluster.nodes.iter()),
            gpus_through: cluster.nodes.iter().scan(0, with_gpus).collect(),
            partition_totals: cluster.partitions.iter().map(totals_of).collect(),
            pecking: Pecking::new(&cluster, &registry, &policy),
            has_urgency: policy.book.has_urgency(),
            slots_persist: policy.persist
                && cluster.settings.preemption.by.is_none()
                && !policy.book.displaces_slots(),
            recent: Recent::default(),
            cluster,
            policy,
            registry,
            switch_of,
            node_ids,
            class_of,
            samples,
        })
    }

    /// Slots never last where jobs are preempted or take turns, since a newcomer may need to
    /// displace them.
    pub fn slots_persist(&self) -> bool {
        self.slots_persist
    }

    /// The one whose `slots` and `backfill` hold there.
    #[inline]
    pub fn policy_in(&self, partition: PartitionId) -> &Policy {
        match self.policy.canary {
            None => &self.policy,
            Some(_) => self.policy.over(std::slice::from_ref(&self.partition(partition).name)),
        }
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.cluster.nodes[id.index()]
    }

    pub fn node_id(&self, name: &str) -> Option<NodeId> {
        self.node_ids.get(name).copied()
    }

    pub fn partition(&self, id: PartitionId) -> &Partition {
        &self.cluster.partitions[id.index()]
    }

    pub fn partition_id(&self, name: &str) -> Option<PartitionId> {
        let position = self.cluster.partitions.iter().position(|it| *it.name == *name)?;
        Some(PartitionId(position as u32))
    }

    pub fn class_of(&self, node: NodeId) -> usize {
        self.class_of[node.index()]
    }

    pub fn sample(&self, class: usize) -> &Node {
        self.node(self.samples[class])
    }

    /// One node of each class, in the order of the classes.
    pub fn classes(&self) -> impl Iterator<Item = &Node> {
        self.samples.iter().map(|id| self.node(*id))
    }

    pub fn groups(&self, partition: PartitionId) -> &[Group] {
        &self.groups[partition.index()]
    }
}
