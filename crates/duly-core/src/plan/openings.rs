//! What is open to backfill, summed up so that most waiting shapes are turned away at a glance.

use super::{CPUS, Plan};
use crate::shape::Shape;
use crate::{NodeId, PartitionId, Span, Time};

/// Within a pass the plan only fills, so an opening that is out of date errs on the generous
/// side, and the search that follows has the last word.
#[derive(Default)]
pub(crate) struct Openings {
    /// Ascending.
    slot_starts: Vec<Time>,
    known: Vec<Opening>,
    starts_seen: usize,
}

/// The nodes of a partition that keep some CPUs free from now through `horizon`.
pub(crate) struct Opening {
    partition: PartitionId,
    horizon: Time,
    pub nodes: Vec<NodeId>,
    total_cpus: u64,
    most_cpus: u64,
}

impl Openings {
    pub fn note_slot(&mut self, start: Time) {
        if let Err(index) = self.slot_starts.binary_search(&start) {
            self.slot_starts.insert(index, start);
        }
    }

    /// Makes the next answers exact again, if jobs have started since they were worked out.
    pub fn refresh(&mut self, plan: &Plan) {
        if std::mem::replace(&mut self.starts_seen, plan.starts) != plan.starts {
            self.known.clear();
        }
    }

    /// Only a slot's start can take resources away, so all windows that reach the same slots
    /// share one opening.
    pub fn get(&mut self, plan: &Plan, partition: PartitionId, window: Span) -> &Opening {
        let reached = self.slot_starts.partition_point(|start| *start < plan.now + window);
        let horizon =
            self.slot_starts[..reached].last().map_or(plan.now, |last| plan.now.max(*last));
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
    fn new(plan: &Plan, partition: PartitionId, horizon: Time) -> Self {
        let mut opening =
            Self { partition, horizon, nodes: Vec::new(), total_cpus: 0, most_cpus: 0 };
        for &node in &plan.hardware.cluster.partitions[partition.index()].nodes {
            let load = plan.load(node);
            if !load.is_ready || load.free_now(CPUS) == 0 {
                continue;
            }
            let cpus = load.free_during(CPUS, plan.now, horizon + Span(1));
            if cpus > 0 {
                opening.nodes.push(node);
                opening.total_cpus += cpus;
                opening.most_cpus = opening.most_cpus.max(cpus);
            }
        }
        opening
    }

    pub fn might_hold(&self, shape: &Shape) -> bool {
        let spread = &shape.spread;
        let for_tasks = u64::from(spread.total.tasks) * u64::from(shape.request.cpus_per_task);
        self.most_cpus >= shape.least_cpus
            && self.total_cpus >= for_tasks
            && self.nodes.len() >= spread.min_nodes as usize
    }
}
