//! Going down the queue: start what fits, give slots to the first that do not, backfill the rest.

use std::cmp::Reverse;

use super::pass::{Line, Pass};
use crate::shape::Shape;
use crate::state::Rank;
use crate::{Allocation, PartitionId, Span, Time};

/// What a visit says of the job's twins.
#[derive(PartialEq)]
enum Twins {
    MayFit,
    CannotFit,
}

impl Pass<'_> {
    pub fn walk_queue(&mut self) {
        let state = self.state;
        let mut heads = state.queue.heads();
        let mut head = heads.next();
        let mut room = u64::MAX;
        loop {
            let extra = self.extras.peek().map(|Reverse(extra)| *extra);
            let (rank, shape, leads_twins) = match (head, extra) {
                (Some((rank, shape)), _) if extra.is_none_or(|(extra, _)| rank < extra) => {
                    head = heads.find(|(_, shape)| shape.least_cpus_in_all <= room);
                    (rank, shape, true)
                }
                (_, Some((rank, leads_twins))) => {
                    self.extras.pop();
                    let waiting = state.jobs.get(&rank.job).and_then(|it| it.waiting.as_ref());
                    let Some(waiting) = waiting else { continue };
                    (rank, &*waiting.shape, leads_twins)
                }
                (_, None) => return,
            };
            if self.visit(rank, shape) == Twins::CannotFit {
                continue;
            }
            room = self.room_after(rank);
            if room == 0 {
                return;
            }
            let twin = leads_twins.then(|| state.queue.next_twin(shape, rank)).flatten();
            self.extras.extend(twin.map(|twin| Reverse((twin, true))));
        }
    }

    /// A job behind `rank` that needs more CPUs than this would change nothing by being visited.
    fn room_after(&mut self, rank: Rank) -> u64 {
        let (policy, mut room) = (&self.state.policy, 0);
        for (partition, line) in (0..).map(PartitionId).zip(&self.partitions) {
            if line.slots < policy.slots || line.first_waiting.is_none_or(|first| first > rank) {
                return u64::MAX;
            }
            if policy.backfill {
                room = room.max(self.openings.get(&self.plan, partition, Span::ZERO).total_cpus);
            }
        }
        room
    }

    fn visit(&mut self, rank: Rank, shape: &Shape) -> Twins {
        let (state, now) = (self.state, self.plan.now);
        let has_slot_left = |line: &Line| line.slots < state.policy.slots;
        let may_hold =
            shape.scopes.iter().any(|it| has_slot_left(&self.partitions[it.partition.index()]));
        let mut backfill = self.backfill(shape);
        let twins = if may_hold || backfill.is_some() {
            let Some(job) = state.job(rank.job) else { return Twins::MayFit };
            loop {
                if !self.may_start(job) {
                    return Twins::MayFit;
                }
                let before = if backfill.is_some() { now + Span(1) } else { Time::MAX };
                let allocation = match (
                    self.earliest(shape, shape.reach(None), before, has_slot_left),
                    backfill,
                ) {
                    (Some(slot), _) if slot.start == now => slot.allocation,
                    (_, Some(allocation)) => allocation,
                    (Some(slot), None) => {
                        self.plan.reserve(&slot, shape.window);
                        let is_news = state.slots.get(&rank).is_none_or(|old| old.slot != slot);
                        self.hold(rank, &slot, is_news);
                        return Twins::MayFit;
                    }
                    (None, None) => break Twins::CannotFit,
                };
                if !self.start(job, rank, allocation, now + shape.window) {
                    return Twins::MayFit;
                }
                backfill = self.backfill(shape);
            }
        } else {
            Twins::CannotFit
        };
        shape.scopes.iter().for_each(|scope| self.leave_waiting(rank, scope.partition));
        twins
    }

    /// A place to start now in a partition whose slots are all taken.
    fn backfill(&mut self, shape: &Shape) -> Option<Allocation> {
        let policy = &self.state.policy;
        if !policy.backfill {
            return None;
        }
        for &scope in &shape.scopes {
            if self.partitions[scope.partition.index()].slots < policy.slots {
                continue;
            }
            let opening = self.openings.get(&self.plan, scope.partition, shape.window);
            if !opening.might_hold(shape) {
                continue;
            }
            let before = self.plan.now + Span(1);
            match self.search.earliest(
                &self.plan,
                shape,
                scope,
                &opening.nodes,
                shape.reach(None),
                before,
            ) {
                Some(slot) => return Some(slot.allocation),
                None => self.openings.refresh(&self.plan),
            }
        }
        None
    }
}
