//! What is open to backfill, summed up so that most waiting shapes are turned away at a glance.

use smallvec::SmallVec;

use super::{CPUS, Plan};
use crate::shape::{Bulk, Shape};
use crate::{NodeId, PartitionId, Span, Time};

/// Within a pass the plan only fills, so an opening that is out of date errs on the generous
/// side, and the search that follows has the last word.
#[derive(Default)]
pub(crate) struct Openings {
    /// Ascending.
    slot_starts: SmallVec<[Time; 4]>,
    known: SmallVec<[Opening; 2]>,
    starts_seen: usize,
}

/// The nodes of a partition that keep some CPUs free from now through `horizon`.
pub(crate) struct Opening {
    partition: PartitionId,
    horizon: Time,
    pub nodes: SmallVec<[NodeId; 4]>,
    pub total_cpus: u64,
    /// What is free on the nodes that no other node matches in every respect.
    roomiest: SmallVec<[Bulk; 1]>,
}

impl Openings {
    pub fn note_slot(&mut self, start: Time) {
        if let Err(index) = self.slot_starts.binary_search(&start) {
            self.slot_starts.insert(index, start);
        }
    }

    /// To be called if the plan has gained room.
    pub fn forget(&mut self) {
        self.known.clear();
    }

    /// Makes the next answers exact again, if jobs have started since they were worked out.
    pub fn refresh(&mut self, plan: &Plan) {
        if std::mem::replace(&mut self.starts_seen, plan.starts) != plan.starts {
            self.known.clear();
        }
    }

    /// Only a slot's start can take resources away, so all windows that reach the same slots
    /// share one opening.
    #[inline]
    pub fn get(&mut self, plan: &Plan, partition: PartitionId, window: Span) -> &Opening {
        let end = plan.now + window;
        let last = match self.slot_starts[..] {
            [only] => (only < end).then_some(only),
            ref all => all[..all.partition_point(|start| *start < end)].last().copied(),
        };
        let horizon = last.map_or(plan.now, |last| plan.now.max(last));
        let key = |opening: &Opening| (opening.partition, opening.horizon);
        let index = self.known.binary_search_by_key(&(partition, horizon), key);
        let index = index.unwrap_or_else(|index| {
            self.known.insert(index, Opening::new(plan, partition, horizon));
            index
        });
        &self.known[index]
    }
}

impl Opening {
    #[inline(never)]
    fn new(plan: &Plan, partition: PartitionId, horizon: Time) -> Self {
        let (nodes, roomiest) = Default::default();
        let mut opening = Self { partition, horizon, nodes, total_cpus: 0, roomiest };
        for &node in &plan.site.cluster.partitions[partition.index()].nodes {
            let load = plan.load(node);
            if !load.takes_work() || load.free_now(CPUS) == 0 {
                continue;
            }
            opening.add(node, load.bulk(plan.now, horizon + Span(1)));
        }
        opening
    }

    fn add(&mut self, node: NodeId, free: Bulk) {
        if free.cpus == 0 {
            return;
        }
        self.nodes.push(node);
        self.total_cpus += free.cpus;
        if !self.roomiest.iter().any(|other| other.covers(free)) {
            self.roomiest.retain(|other| !free.covers(*other));
            self.roomiest.push(free);
        }
    }

    pub fn might_hold(&self, shape: &Shape) -> bool {
        self.total_cpus >= shape.least_cpus_in_all
            && self.nodes.len() >= shape.spread.min_nodes as usize
            && self.roomiest.iter().any(|free| free.covers(shape.least_on_a_node))
    }
}
