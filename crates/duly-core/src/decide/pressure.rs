//! Keeping new work off nodes under pressure, and off those that a finding has avoided.
//!
//! It is a pass's last step, and takes only room that the rest of the pass has left free. So no job
//! waits for it, and every slot is the one that it would have been.

use std::collections::BTreeSet;

use super::pass::Pass;
use crate::plan::Wish;
use crate::shape::Shape;
use crate::{Allocation, Fact, JobId, NodeId, Slot, Span, Started, Time};

impl<'s> Pass<'s> {
    #[cold]
    pub fn move_starts_off_pressure(&mut self) {
        let (state, unsettled) = (self.state, self.unsettled_nodes());
        let mut split = None;
        for index in 0..self.facts.len() {
            let started = match &self.facts[index] {
                Fact::TasksSplit { from, job, .. } => {
                    split = Some((*job, *from));
                    continue;
                }
                Fact::Started(started) => started,
                _ => continue,
            };
            let nodes = || started.allocation.shares.iter().map(|share| share.node);
            if !nodes().any(|it| state.is_shunned(it)) || nodes().any(|it| unsettled.contains(&it))
            {
                continue;
            }
            let record =
                split.filter(|(job, _)| *job == started.job).map_or(started.job, |it| it.1);
            let is_slice = matches!(self.facts[..index].last(), Some(Fact::Sliced(_)));
            let Some(shape) = self.movable_shape(record).filter(|_| !is_slice) else { continue };
            let started = started.clone();
            if let Some(allocation) = self.relocate(shape, &started, &unsettled) {
                self.facts[index] = Fact::Started(Started { allocation, ..started });
                // What it has left may suit a job that can run nowhere else.
                self.wake_at(self.plan.now);
            }
        }
    }

    /// Those on which jobs are leaving or returning, where room depends on the order of the facts.
    fn unsettled_nodes(&self) -> BTreeSet<NodeId> {
        let told = self.facts.iter().filter_map(|fact| match fact {
            Fact::Suspended { job, .. }
            | Fact::Resumed { job, .. }
            | Fact::StopRequested { job, .. } => Some(job),
            _ => None,
        });
        let runs =
            told.chain(self.claimed.keys()).filter_map(|id| self.state.job(*id)?.run.as_ref());
        runs.flat_map(|run| &run.allocation.shares).map(|share| share.node).collect()
    }

    /// A promise holds its very nodes. Components, and jobs that have neighbours or share a GPU, were
    /// placed with regard to others. A slice, and a job that ends sooner on some nodes, chose theirs.
    fn movable_shape(&self, record: JobId) -> Option<&'s Shape> {
        let state = self.state;
        let shape = &*state.jobs.get(&record)?.waiting.as_ref()?.shape;
        let is_tied = state.is_promised(record)
            || shape.key.is_of_components
            || shape.key.company.is_some()
            || shape.request.shards().is_some()
            || shape.is_choosy()
            || self.moved.contains(&record);
        (!is_tied).then_some(shape)
    }

    /// The same amounts on fewer nodes under pressure. The plan then has those in place of the old.
    fn relocate(
        &mut self,
        shape: &Shape,
        started: &Started,
        unsettled: &BTreeSet<NodeId>,
    ) -> Option<Allocation> {
        let (state, site, now) = (self.state, self.plan.site, self.plan.now);
        let (old, end) = (&started.allocation, started.release_by);
        let scope = *shape.scopes.iter().find(|scope| scope.partition == old.partition)?;
        let wish = Wish::new(shape, scope, shape.reach(None), now + Span(1));
        let pressed = old.shares.iter().map(|share| share.node).filter(|it| state.is_shunned(*it));
        let pressed = Vec::from_iter(pressed);
        self.vacate(old, end);
        // A wide job that cannot leave them all may still leave half of them, or one.
        let counts_kept = BTreeSet::from([0, pressed.len() / 2, pressed.len() - 1]);
        let moved = counts_kept.into_iter().find_map(|count| {
            let is_open = |node: &NodeId| match state.is_shunned(*node) {
                true => pressed[..count].binary_search(node).is_ok(),
                false => !unsettled.contains(node),
            };
            let nodes = site.partition(old.partition).nodes.iter().copied().filter(is_open);
            let slot = self.search.earliest(&self.plan, wish, &Vec::from_iter(nodes))?;
            let is_alike = site.amounts_of(&slot.allocation) == site.amounts_of(old)
                && slot.allocation.shares.len() == old.shares.len();
            (is_alike && self.clears_promises(shape, &slot, &[])).then_some(slot)
        });
        let moved = moved.map(|Slot { mut allocation, .. }| {
            self.plan.pick_gpus(&mut allocation, end);
            allocation
        });
        self.occupy(moved.as_ref().unwrap_or(old), end);
        moved
    }

    fn vacate(&mut self, allocation: &Allocation, end: Time) {
        for plan in self.promises.firm.iter_mut().chain([&mut self.plan]) {
            plan.change(allocation, |load, share| load.vacate(share, end));
        }
    }
}
