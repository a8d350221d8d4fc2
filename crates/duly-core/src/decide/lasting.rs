//! Slots that last from pass to pass: keep them, move them up, and start those that are due.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::pass::{Extra, Pass};
use crate::plan::{Reach, Wish};
use crate::shape::Shape;
use crate::state::Rank;
use crate::{Fact, Slot, Time};

struct Lasting<'s> {
    rank: Rank,
    shape: &'s Shape,
    /// Owned once it has moved.
    slot: Cow<'s, Slot>,
}

impl<'s> Pass<'s> {
    pub fn keep_lasting_slots(&mut self) {
        let state = self.state;
        let mut slots: Vec<_> = (state.slots.iter())
            .filter(|(rank, _)| !state.is_promised(rank.job) && !state.is_part(rank.job))
            .map(|(rank, held)| Lasting {
                rank: *rank,
                shape: &held.shape,
                slot: Cow::Borrowed(&held.slot),
            })
            .collect();
        slots.iter().for_each(|it| self.plan.reserve(&it.slot, it.shape.window));
        if !self.plan.is_sound() || slots.iter().any(|it| self.is_missed(&it.slot)) {
            slots = self.repair(slots);
        }
        if state.plan_is_loose {
            // Components' slots are planned afresh, and must not be crowded out first.
            let components = self.lay_components();
            self.compress(&mut slots);
            components.iter().for_each(|it| self.plan.unreserve(&it.slot, it.shape.window));
            self.facts.push(Fact::PlanCompressed);
        }
        for lasting in slots {
            self.start_or_hold(lasting);
        }
    }

    /// A pass comes a little after the time that it was asked for. The launch margin covers that.
    pub fn is_missed(&self, slot: &Slot) -> bool {
        slot.start + self.state.cluster().settings.margins.launch < self.plan.now
    }

    /// After a lost node or an overrun, lays the slots again in the order of their starts, so that
    /// the plan shifts and no job falls to the back of it.
    fn repair(&mut self, mut slots: Vec<Lasting<'s>>) -> Vec<Lasting<'s>> {
        slots.iter().for_each(|it| self.plan.unreserve(&it.slot, it.shape.window));
        slots.sort_by_key(|lasting| lasting.slot.start);
        slots.retain_mut(|Lasting { rank, shape, slot }| {
            if self.is_missed(slot) || !self.plan.can_keep(slot, shape.window) {
                let Some(moved) = self.earliest(shape, shape.reach(None), Time::MAX) else {
                    self.lapse(*rank);
                    return false;
                };
                *slot = Cow::Owned(moved);
            }
            self.plan.reserve(slot, shape.window);
            true
        });
        slots.sort_by_key(|lasting| lasting.rank);
        slots
    }

    /// Lifts each slot in turn, best job first, and puts it back as early as it fits.
    fn compress(&mut self, slots: &mut [Lasting]) {
        let now = self.plan.now;
        for Lasting { shape, slot, .. } in slots.iter_mut().filter(|it| it.slot.start > now) {
            self.plan.unreserve(slot, shape.window);
            let reach = shape.reach(Some(slot.start));
            let earlier = match shape.is_choosy() {
                true => {
                    let end = slot.start + shape.lag(self.plan.site, &slot.allocation);
                    self.ending_sooner(shape, None, reach, slot.start, end)
                }
                false => self.earliest(shape, reach, slot.start),
            };
            if let Some(earlier) = earlier {
                *slot = Cow::Owned(earlier);
            }
            self.plan.reserve(slot, shape.window);
        }
    }

    /// The earliest slot before `before` in any of its partitions. The first named wins a tie.
    fn earliest(&mut self, shape: &Shape, reach: Reach, mut before: Time) -> Option<Slot> {
        let mut best = None;
        for &scope in &shape.scopes {
            let nodes = &self.plan.site.partition(scope.partition).nodes;
            if let Some(slot) =
                self.search.earliest(&self.plan, Wish::new(shape, scope, reach, before), nodes)
            {
                before = slot.start;
                best = Some(slot);
            }
        }
        best
    }

    fn start_or_hold(&mut self, Lasting { rank, shape, slot }: Lasting) {
        if !self.allows(shape, &slot) {
            self.plan.unreserve(&slot, shape.window);
            return self.lapse(rank);
        }
        self.pledge(shape, &slot);
        let is_due = slot.start <= self.plan.now;
        // Only a start in this pass can have used up an array's throttle.
        if !is_due && !self.has_started_tasks() {
            return self.hold(rank, shape, &slot, matches!(slot, Cow::Owned(_)), true);
        }
        let Some(job) = self.state.job(rank.job) else { return };
        let may_start = self.may_start(job);
        if may_start && !is_due {
            return self.hold(rank, shape, &slot, matches!(slot, Cow::Owned(_)), true);
        }
        self.plan.unreserve(&slot, shape.window);
        let Slot { start, allocation } = slot.into_owned();
        if may_start && self.start(job, rank, rank, shape, allocation, start + shape.window) {
            self.lapse(rank);
            self.extras.push(Reverse(Extra { turn: rank, leads_twins: false }));
        }
    }
}
