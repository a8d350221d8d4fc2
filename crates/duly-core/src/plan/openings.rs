//! What is open to backfill, summed up so that most waiting shapes are turned away at a glance.

use smallvec::SmallVec;

use super::vacancies::Sum;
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
    sum: Sum,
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
        let mut opening = Self { partition, horizon, nodes: SmallVec::new(), sum: Sum::default() };
        let nodes = &plan.site.partition(partition).nodes;
        let free_on = |node| {
            let load = Some(plan.load(node)).filter(|it| it.takes_work() && it.free_now(CPUS) > 0);
            load.map_or(Bulk::NONE, |load| load.bulk(plan.now, horizon + Span(1)))
        };
        let Some(vacancies) = plan.vacancies() else {
            nodes.iter().for_each(|node| opening.add(*node, free_on(*node)));
            return opening;
        };
        let has_all = nodes.len() == plan.site.cluster.nodes.len();
        for it in vacancies.iter().filter(|it| has_all || nodes.binary_search(&it.node).is_ok()) {
            opening.add(
                it.node,
                if plan.drafted(it.node).is_some() { free_on(it.node) } else { it.free },
            );
        }
        opening
    }

    fn add(&mut self, node: NodeId, free: Bulk) {
        if free.cpus > 0 {
            self.nodes.push(node);
            self.sum.add(free);
        }
    }

    pub fn total_cpus(&self) -> u64 {
        self.sum.total_cpus
    }

    pub fn might_hold(&self, shape: &Shape) -> bool {
        self.sum.might_hold(shape, shape.least_on_a_node)
    }
}
