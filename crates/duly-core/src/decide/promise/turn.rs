//! Promises in the walk down the queue. A promised job moves up only in its turn, and its slot
//! gives way, up to the promised time, to the jobs that outrank it.

use std::borrow::Cow;

use super::super::pass::Pass;
use super::super::place::Place;
use super::super::preempt::Victim;
use super::Assured;
use super::find::Bounds;
use crate::plan::Wish;
use crate::shape::Shape;
use crate::state::Rank;
use crate::{Slot, Span, Time};

/// How many jobs in one pass may have promised slots replanned for their sake.
pub(super) const MAX_TRIES: u32 = 4;

impl<'s> Pass<'s> {
    /// Returns whether its promise is kept and it has other tasks, which now wait as any do.
    pub(in crate::decide) fn visit_promised(&mut self, index: usize) -> bool {
        self.move_up_in_turn(index);
        self.promises.jobs[index].has_tasks_left
    }

    fn move_up_in_turn(&mut self, index: usize) {
        let (now, site) = (self.plan.now, self.plan.site);
        let assured = &self.promises.jobs[index];
        let Assured { job, rank, shape, .. } = *assured;
        let (Some(slot), true) = (&assured.slot, assured.is_eligible(now)) else { return };
        let (start, partition) = (slot.start, slot.allocation.partition);
        let policy = site.policy_in(partition);
        let has_slot_left = self.line(shape, partition).slots < policy.slots;
        // Where all are promised, only what was freed can let one move up.
        let may_move_up = self.state.plan_is_loose || !policy.promises_all;
        let may_go_ahead = self.may_go_ahead(rank, shape, true);
        if (has_slot_left || policy.backfill)
            && (may_move_up || may_go_ahead)
            && start > now
            && (has_slot_left || self.might_start_now(shape))
            && self.may_start(job)
            && (policy.promises_all || !self.is_capped(rank.class(), shape))
        {
            let old = self.lift(index);
            let (old_start, class) = (Some(start), Some(rank.class()));
            let within = |before| Bounds { job, shape, from: now, before, old_start, class };
            // Earlier slots would hold for a flood what its cap keeps for rivals that are yet to come.
            let is_flood = !policy.promises_all && self.shares_cap_with_promised(shape);
            let before = if has_slot_left && !is_flood { start } else { now + Span(1) };
            let mut found = may_move_up.then(|| self.find(within(before))).flatten();
            if may_go_ahead && found.as_ref().is_none_or(|(slot, _)| slot.start > now) {
                let find = |pass: &mut Self| pass.find(within(now + Span(1)));
                found = self
                    .go_ahead(Some(rank), (shape, now + Span(1)), find, |(slot, victims)| {
                        (slot, victims)
                    })
                    .or(found);
            }
            self.take_slot(index, found, old);
        }
        if let Some(slot) = &self.promises.jobs[index].slot {
            let partition = slot.allocation.partition;
            // In a partition of a lower tier, its turn has not come.
            if self.plan.site.class(partition, shape.footing()) == rank.class() {
                self.line(shape, partition).slots += 1;
                self.leave_waiting(rank, shape, partition);
            }
        }
    }

    /// If not, it cannot, whichever slots make way.
    fn might_start_now(&self, shape: &Shape) -> bool {
        shape.scopes.iter().any(|&scope| {
            scope.may_preempt
                || self.plan.might_start_now(Wish::new(shape, scope, shape.reach(None), Time::MAX))
        })
    }

    fn shares_cap_with_promised(&self, shape: &Shape) -> bool {
        shape.turns().and_then(|it| it.cap.as_ref()).is_some_and(|own| {
            let caps = self.promises.jobs.iter().filter_map(|it| it.shape.turns()?.cap.as_ref());
            caps.filter(|it| *it == own).nth(1).is_some()
        })
    }

    fn take_slot(
        &mut self,
        index: usize,
        found: Option<(Slot, Vec<Victim<'s>>)>,
        old: Option<Cow<'s, Slot>>,
    ) {
        let Some((slot, victims)) = found else { return self.lay(index, old) };
        if slot.start == self.plan.now {
            self.claim(victims, slot.start, self.promises.jobs[index].job.id);
        }
        self.openings.forget();
        self.lay(index, Some(Cow::Owned(slot)));
        self.start_if_due(index);
    }

    /// For a job with no promise: a better place if promised slots can make way, and no start
    /// that puts one in doubt.
    pub(in crate::decide) fn place_among_promises(
        &mut self,
        turn: Rank,
        shape: &Shape,
        place: Place<'s>,
    ) -> Place<'s> {
        let now = self.plan.now;
        match self.place_ahead(turn, shape, place) {
            Place::At { slot, victims, .. }
                if slot.start == now && !self.clears_promises(shape, &slot, &victims) =>
            {
                Place::Nowhere
            }
            place => place,
        }
    }

    fn place_ahead(&mut self, turn: Rank, shape: &Shape, place: Place<'s>) -> Place<'s> {
        let start = match &place {
            Place::At { slot, .. } if slot.start > self.plan.now => slot.start,
            Place::Nowhere => Time::MAX,
            _ => return place,
        };
        if !self.may_go_ahead(turn, shape, start == Time::MAX) {
            return place;
        }
        let find = |pass: &mut Self| match pass.place(turn, shape) {
            Place::At { slot, victims, is_counted } if slot.start < start => {
                Some((slot, victims, is_counted))
            }
            _ => None,
        };
        let may_hold_slot = shape.scopes.iter().any(|it| {
            self.line(shape, it.partition).slots < self.plan.site.policy_in(it.partition).slots
        });
        let before = if may_hold_slot { start } else { self.plan.now + Span(1) };
        let found =
            self.go_ahead(Some(turn), (shape, before), find, |(slot, victims, _)| (slot, victims));
        found.map_or(place, |(slot, victims, is_counted)| Place::At { slot, victims, is_counted })
    }

    /// A quick look, before a try is spent.
    fn may_go_ahead(&self, turn: Rank, shape: &Shape, must_start_now: bool) -> bool {
        let mut partitions = shape.scopes.iter().map(|it| self.plan.site.partition(it.partition));
        self.promises.tries < MAX_TRIES
            && self
                .promises
                .jobs
                .last()
                .is_some_and(|last| last.rank > turn || self.plan.site.policy.promises_all)
            && (!must_start_now
                || partitions.any(|it| self.plan.has_cpus_free(&it.nodes, shape.least_cpus_in_all)))
    }

    /// Lifts the slots of the promises behind `turn`, or of all, finds the job a place, and lays them again,
    /// the most pressing first. Unless each is then in time, nothing changes. The job's own slot is left for the caller.
    /// `find` looks only for a start before `before`, unless the job may preempt.
    pub(super) fn go_ahead<T>(
        &mut self,
        turn: Option<Rank>,
        (shape, before): (&Shape, Time),
        find: impl FnOnce(&mut Self) -> Option<T>,
        slot_of: impl Fn(&T) -> (&Slot, &Vec<Victim<'s>>),
    ) -> Option<T> {
        self.promises.tries += 1;
        // Where every job is promised, one that moves up passes none that has less protection.
        let replans_all = self.plan.site.policy.promises_all;
        // Victims may be leaving for a slot that is near.
        let near = self.plan.now + self.plan.site.imminence();
        let can_move = |(index, it): &(usize, &Assured)| {
            (turn.is_none_or(|turn| it.rank > turn) || replans_all)
                && !it.is_late()
                && it
                    .slot
                    .as_ref()
                    .is_some_and(|it| it.start > near || !self.may_have_victims(*index, it))
        };
        let movable = self.promises.jobs.iter().enumerate().filter(can_move);
        let (in_the_way, others): (Vec<_>, Vec<_>) =
            movable.map(|(index, _)| index).partition(|index| {
                let slot = self.promises.jobs[*index].slot.as_deref();
                slot.is_some_and(|slot| self.may_be_in_the_way(slot, shape, before))
            });
        let mut lifted =
            Vec::from_iter(in_the_way.into_iter().map(|index| (index, self.lift(index))));
        if !lifted.is_empty() {
            self.openings.forget();
        }
        let found = find(self).filter(|found| {
            lifted.extend(others.into_iter().map(|index| (index, self.lift(index))));
            lifted.sort_unstable_by_key(|(index, _)| (self.promises.jobs[*index].latest, *index));
            let (slot, victims) = slot_of(found);
            self.book(shape, slot, true);
            let all_hold = lifted.iter().all(|(index, old)| {
                let before = self.promises.jobs[*index].latest + Span(1);
                (!replans_all && self.keep(*index, old.clone())) || self.replan(*index, before)
            });
            self.book(shape, slot, false);
            all_hold && (victims.is_empty() || self.clears_promises(shape, slot, victims))
        });
        if !lifted.is_empty() {
            self.openings.forget();
        }
        if found.is_none() {
            for (index, old) in lifted {
                self.lift(index);
                self.lay(index, old);
            }
        }
        found
    }

    /// If not, lifting the slot changes nothing for a job that is to start before that time.
    fn may_be_in_the_way(&self, slot: &Slot, shape: &Shape, before: Time) -> bool {
        let needs_only_nodes =
            !shape.has_limits() && shape.licences.is_empty() && shape.key.company.is_none();
        let is_on_vacancy =
            || slot.allocation.shares.iter().any(|it| self.plan.may_be_vacant(it.node));
        shape.scopes.iter().any(|scope| scope.may_preempt)
            || (slot.start < shape.reach(None).end(before)
                && (before > self.plan.now + Span(1) || !needs_only_nodes || is_on_vacancy()))
    }
}
