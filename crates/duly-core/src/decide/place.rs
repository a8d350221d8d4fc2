//! Finding one job its place, within its limits.

use super::pass::Pass;
use super::preempt::Victim;
use crate::plan::Wish;
use crate::shape::{Scope, Shape};
use crate::state::Rank;
use crate::{Amounts, Measure, PartitionId, Slot, Span, Time};

/// How often in one pass jobs that can hold no slot may look for victims in vain.
const MAX_VAIN_HUNTS: u32 = 64;
/// A budget comes back by decay, which is no event.
const BUDGET_CHECKS: Span = Span::minutes(5);

pub(super) enum Place<'s> {
    /// Now, or as a slot. A slot that only waits for victims to go is not counted among its
    /// partition's, so that urgent jobs do not queue for them.
    At {
        slot: Slot,
        victims: Vec<Victim<'s>>,
        is_counted: bool,
    },
    OverLimit,
    Nowhere,
}

impl<'s> Pass<'s> {
    /// The earliest in the partitions of the turn's tier. The first named wins a tie.
    pub fn place(&mut self, turn: Rank, shape: &Shape) -> Place<'s> {
        let (site, now) = (self.plan.site, self.plan.now);
        let (mut best, mut before) = (Place::OverLimit, Time::MAX);
        for &scope in shape.scopes.iter().filter(|scope| scope.class == turn.class()) {
            if before <= now || !self.is_within_limits(shape, scope.partition, &shape.amounts, now)
            {
                continue;
            }
            let wish = Wish::new(shape, scope, shape.reach(None), before);
            let mut found = self.place_in(wish);
            if found.take_if(|(slot, _)| !self.allows(shape, slot)).is_some() {
                found = self.place_smaller(Wish { takes_fewest: true, ..wish });
            }
            match found {
                Some((slot, victims)) => {
                    before = slot.start;
                    let is_counted = !scope.may_preempt || slot.start > now + site.imminence();
                    best = Place::At { slot, victims, is_counted };
                }
                None if matches!(best, Place::OverLimit) => best = Place::Nowhere,
                None => {}
            }
        }
        best
    }

    /// For a job whose best place is over its limits. The low end of its range of nodes may be
    /// within them, and so may the nodes by which it was judged to fit at all.
    fn place_smaller(&mut self, mut wish: Wish) -> Option<(Slot, Vec<Victim<'s>>)> {
        let (site, shape, partition) = (self.plan.site, wish.shape, wish.scope.partition);
        if shape.spread.wanted_nodes > shape.spread.min_nodes
            && let Some(found) = self.place_in(wish).filter(|(slot, _)| self.allows(shape, slot))
        {
            return Some(found);
        }
        let least = shape.place_on_idle(site, partition, |_| true)?;
        let nodes: Vec<_> = least.shares.iter().map(|share| share.node).collect();
        if self.line(shape, partition).slots >= site.policy_in(partition).slots {
            wish.before = wish.before.min(self.plan.now + Span(1));
        }
        let slot = self.search.earliest(&self.plan, wish, &nodes)?;
        self.allows(shape, &slot).then_some((slot, Vec::new()))
    }

    fn place_in(&mut self, mut wish: Wish) -> Option<(Slot, Vec<Victim<'s>>)> {
        let (site, now, Scope { partition, may_preempt, .. }) =
            (self.plan.site, self.plan.now, wish.scope);
        let has_slot_left =
            self.line(wish.shape, partition).slots < site.policy_in(partition).slots;
        if !has_slot_left {
            if !site.policy_in(partition).backfill {
                return None;
            }
            if !may_preempt || self.vain_hunts >= MAX_VAIN_HUNTS {
                return Some((self.backfill(wish)?, Vec::new()));
            }
            wish.before = wish.before.min(now + site.imminence() + Span(1));
        }
        let plain = self.search.earliest(&self.plan, wish, &site.partition(partition).nodes);
        wish.before = plain.as_ref().map_or(wish.before, |slot| slot.start);
        let won =
            (may_preempt && wish.before > now).then(|| self.slot_by_preempting(wish)).flatten();
        let found = won.or(plain.map(|slot| (slot, Vec::new())));
        if !has_slot_left && found.is_none() {
            if self.vain_hunts == 0 {
                self.wake_at_next_unprotected();
            }
            self.vain_hunts += 1;
        }
        found
    }

    fn backfill(&mut self, wish: Wish) -> Option<Slot> {
        let opening = self.openings.get(&self.plan, wish.scope.partition, wish.shape.window);
        if !opening.might_hold(wish.shape) {
            return None;
        }
        let slot = self.search.earliest(
            &self.plan,
            Wish { before: self.plan.now + Span(1), ..wish },
            &opening.nodes,
        );
        if slot.is_none() {
            self.openings.refresh(&self.plan);
        }
        slot
    }

    fn is_within_limits(
        &mut self,
        shape: &Shape,
        partition: PartitionId,
        amounts: &Amounts,
        start: Time,
    ) -> bool {
        let Some(asking) = shape.asking(self.plan.site, partition, amounts) else { return true };
        let now = self.plan.now;
        let breach =
            asking.breach_on_starting(&self.state.books, &self.pledges, now, start + shape.window);
        if breach
            .as_ref()
            .is_some_and(|it| it.waiting_helps && matches!(it.measure, Measure::Minutes(_)))
        {
            self.wake_at(now + BUDGET_CHECKS);
        }
        breach.is_none()
    }

    /// What it gets can be more than the least that it asks for.
    pub fn allows(&mut self, shape: &Shape, slot: &Slot) -> bool {
        !shape.has_limits() || {
            let amounts = self.plan.site.amounts_of(&slot.allocation);
            self.is_within_limits(shape, slot.allocation.partition, &amounts, slot.start)
                && self.promises.quotas.has_room_for(self.plan.site, shape, slot)
        }
    }

    pub fn unpledge(&mut self, shape: &Shape, slot: &Slot) {
        self.count_turn(shape, slot, false);
        self.pledges.remove_slot(self.plan.site, shape, slot);
        self.promises.quotas.take_for(self.plan.site, shape, slot, -1);
    }

    pub fn pledge(&mut self, shape: &Shape, slot: &Slot) {
        if shape.turns().is_some() {
            self.count_turn(shape, slot, true);
        }
        self.pledges.add_slot(self.plan.site, shape, slot);
        self.promises.quotas.take_for(self.plan.site, shape, slot, 1);
    }
}
