//! What is free in each partition, now and as forecast.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{
    Caller, GPU, JobId, Limit, Name, NodeId, NodeView, Partition, PartitionState, Private, Span,
    State, Time,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fork::{Fork, Tape, Twist};
use crate::{Chronicle, InquiryError, Stamp, Work};

const HOURS_AHEAD: [i64; 4] = [1, 4, 12, 24];
/// In a deep queue this ends the play early, and the later times get no forecast.
const WORK: u64 = 200_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Avail {
    pub as_of: Stamp,
    pub partitions: Vec<PartitionAvail>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PartitionAvail {
    pub name: String,
    /// It both accepts jobs and starts them.
    pub is_open: bool,
    pub max_time_s: Option<i64>,
    pub nodes: usize,
    pub cpus: u64,
    pub memory_mib: u64,
    pub gpus: u64,
    /// The jobs and tasks that are eligible to start here.
    pub waiting: u64,
    pub now: Free,
    /// When a planned job or a reservation first needs a node that has free CPUs now.
    pub free_until: Option<Stamp>,
    /// If nothing more arrives, and every job takes its predicted time.
    pub forecast: Vec<Free>,
}

/// On the nodes that are in service and not reserved. GPUs and memory count only beside a free CPU.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Free {
    pub at: Stamp,
    pub idle_nodes: usize,
    pub cpus: u64,
    pub most_cpus_on_a_node: u32,
    pub memory_mib: u64,
    pub gpus: Vec<FreeGpus>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FreeGpus {
    pub kind: Option<String>,
    pub count: u64,
}

/// The nodes at one time.
struct Floor {
    at: Time,
    nodes: Vec<NodeView>,
    reserved: BTreeSet<NodeId>,
    /// When each node is next needed.
    claims: BTreeMap<NodeId, Time>,
}

impl Avail {
    pub fn of(chronicle: &dyn Chronicle, caller: &Caller) -> Result<Self, InquiryError> {
        let (state, now) = (chronicle.state(), chronicle.state().now());
        if state.sight(caller).hides_any(&[Private::Nodes, Private::Partitions]) {
            let cause = "this site keeps its nodes or its partitions private";
            return Err(InquiryError::Denied(cause.to_owned()));
        }
        let (tape, twist) = (Tape::of_present(state, now), Twist::default());
        let (mut fork, work) =
            (Fork::from_state(&tape, &twist, state.clone()), Work::bounded(WORK));
        let later = HOURS_AHEAD.iter().map_while(|hours| {
            let time = now + Span::minutes(60 * hours);
            fork.play_until(time, &work).ok().map(|()| Floor::of(fork.state(), time))
        });
        let (later, present): (Vec<_>, _) = (later.collect(), Floor::of(state, now));

        let mut waiting = BTreeMap::<&Name, u64>::new();
        let jobs = state.jobs_from(JobId::MIN).map(|(job, _)| job);
        for job in jobs.filter(|job| job.run.is_none() && job.eligible.is_some_and(|it| it <= now))
        {
            let tasks = job.tasks.as_ref().map_or(1, |tasks| tasks.indexes.len());
            job.request.partitions.iter().for_each(|it| *waiting.entry(it).or_default() += tasks);
        }
        let cluster = state.cluster();
        let row = |partition: &Partition| {
            let nodes = || partition.nodes.iter().map(|node| &cluster.nodes[node.index()]);
            let claims = present.open(state, partition).filter_map(|it| present.claims.get(&it));
            PartitionAvail {
                name: partition.name.to_string(),
                is_open: partition.state == PartitionState::Up,
                max_time_s: match partition.max_time {
                    Limit::Finite(limit) => Some(limit.as_seconds()),
                    Limit::Unlimited => None,
                },
                nodes: partition.nodes.len(),
                cpus: nodes().map(|node| u64::from(node.cpus)).sum(),
                memory_mib: nodes().map(|node| node.memory_mib).sum(),
                gpus: nodes().map(|node| node.gpu_count()).sum(),
                waiting: waiting.get(&partition.name).copied().unwrap_or(0),
                now: present.free(state, partition),
                free_until: claims.min().map(|time| Stamp(*time)),
                forecast: later.iter().map(|floor| floor.free(state, partition)).collect(),
            }
        };
        let shown = cluster.partitions.iter().filter(|it| !it.is_hidden || caller.is_operator());
        Ok(Self { as_of: Stamp(now), partitions: shown.map(row).collect() })
    }
}

impl Floor {
    fn of(state: &State, at: Time) -> Self {
        let view = state.cluster_view();
        let (mut reserved, mut claims) = (BTreeSet::new(), BTreeMap::new());
        let mut claim = |node: NodeId, time: Time| {
            claims.entry(node).and_modify(|first| *first = time.min(*first)).or_insert(time);
        };
        for reservation in &view.reservations {
            let Some((start, _)) = reservation.occurrence_after(at) else { continue };
            for node in reservation.nodes.iter().filter_map(|name| state.node_id(name)) {
                reserved.extend((start <= at).then_some(node));
                claim(node, start);
            }
        }
        // A slot behind a job with no limit has no time.
        for (_, slot) in state.held_slots().filter(|(_, it)| it.start - at < duly_core::MAX_LIMIT) {
            slot.allocation.shares.iter().for_each(|share| claim(share.node, slot.start.max(at)));
        }
        Self { at, nodes: view.nodes, reserved, claims }
    }

    /// Those with a free CPU.
    fn open(&self, state: &State, partition: &Partition) -> impl Iterator<Item = NodeId> {
        partition.nodes.iter().copied().filter(|node| {
            let view = &self.nodes[node.index()];
            view.is_ready
                && view.closure.is_none()
                && !self.reserved.contains(node)
                && view.used_cpus < state.cluster().nodes[node.index()].cpus
        })
    }

    fn free(&self, state: &State, partition: &Partition) -> Free {
        let mut free = Free { at: Stamp(self.at), ..Free::default() };
        let mut gpus = BTreeMap::<Option<&str>, u64>::new();
        for id in self.open(state, partition) {
            let (node, view) = (&state.cluster().nodes[id.index()], &self.nodes[id.index()]);
            let cpus = node.cpus - view.used_cpus;
            free.idle_nodes += usize::from(view.used_cpus == 0);
            free.cpus += u64::from(cpus);
            free.most_cpus_on_a_node = free.most_cpus_on_a_node.max(cpus);
            free.memory_mib += node.memory_mib.saturating_sub(view.used_memory_mib);
            let pools = node.pools.iter().zip(&view.used_pools);
            for (pool, used) in
                pools.filter(|(pool, used)| *pool.name == *GPU && pool.count > **used)
            {
                *gpus.entry(pool.kind.as_deref()).or_default() += pool.count - used;
            }
        }
        let named =
            |(kind, count): (Option<&str>, u64)| FreeGpus { kind: kind.map(Into::into), count };
        Free { gpus: gpus.into_iter().map(named).collect(), ..free }
    }
}
