//! Checking promised slots, and replanning them after a fault or an operator's act.

use std::borrow::Cow;

use super::super::pass::Pass;
use super::Assured;
use super::find::Bounds;
use super::turn::MAX_TRIES;
use crate::{PromiseKind, Share, Slot, Span, Time};

impl<'s> Pass<'s> {
    pub(super) fn lay_or_repair(&mut self) {
        let mut all_stand = true;
        for index in 0..self.promises.jobs.len() {
            let Assured { old: Some(old), shape, .. } = self.promises.jobs[index] else { continue };
            all_stand &= self.stands(index, old)
                && self.promises.quotas.has_room_for(self.plan.site, shape, old);
            self.lay(index, Some(Cow::Borrowed(old)));
        }
        if !all_stand || self.cover().is_none() {
            self.repair_promises();
        }
        for index in self.by_urgency(|it| it.old.is_none()) {
            self.replan(index, Time::MAX);
        }
    }

    /// Other promises make way for a late one as far as their own times allow. If that is not
    /// enough, it holds the earliest slot that displaces none.
    pub(super) fn move_up_late_promises(&mut self) {
        let is_loose = self.state.plan_is_loose;
        let may_gain = |it: &Assured| {
            it.slot.is_some() && it.is_late() && (is_loose || !it.promise.is_at_risk)
        };
        for index in self.by_urgency(may_gain) {
            let (old, Assured { latest, shape, .. }) =
                (self.lift(index), &self.promises.jobs[index]);
            let (latest, shape, old_start) = (*latest, *shape, old.as_ref().map(|slot| slot.start));
            let find = |pass: &mut Self, before| {
                pass.find(Bounds { old_start, ..pass.bounds(index, before)? })
            };
            let mut found = find(self, old_start.unwrap_or(Time::MAX));
            if found.as_ref().is_none_or(|(slot, _)| slot.start > latest)
                && latest >= self.plan.now
                && self.promises.tries < MAX_TRIES
            {
                let in_time = |pass: &mut Self| find(pass, latest + Span(1));
                found = self
                    .go_ahead(None, (shape, latest + Span(1)), in_time, |(slot, victims)| {
                        (slot, victims)
                    })
                    .or(found);
            }
            self.lay(index, found.map(|(slot, _)| Cow::Owned(slot)).or(old));
        }
        self.promises.tries = 0;
    }

    fn by_urgency(&self, is_wanted: impl Fn(&Assured) -> bool) -> Vec<usize> {
        let jobs = &self.promises.jobs;
        let mut order: Vec<_> = (0..jobs.len()).filter(|it| is_wanted(&jobs[*it])).collect();
        order.sort_by_key(|it| (jobs[*it].promise.kind, jobs[*it].latest));
        order
    }

    /// Leaving the untouched slots where they are disturbs least. But a job that was put off by
    /// seconds would then go behind them all, so shifting all in order is tried too.
    fn repair_promises(&mut self) {
        let misses = |pass: &Self| {
            let late = |kind| {
                pass.promises
                    .jobs
                    .iter()
                    .filter(|it| it.is_late() && it.promise.kind == kind)
                    .count()
            };
            (late(PromiseKind::Guaranteed), late(PromiseKind::External))
        };
        self.lay_again(false);
        let least_disturbed = misses(self);
        if least_disturbed != (0, 0) {
            self.lay_again(true);
            if misses(self) > least_disturbed {
                self.lay_again(false);
            }
        }
    }

    fn lay_again(&mut self, shifts: bool) {
        let mut order = self.by_urgency(|it| it.old.is_some());
        order.iter().for_each(|index| drop(self.lift(*index)));
        let jobs = &self.promises.jobs;
        let was_late =
            |index: usize| jobs[index].old.is_none_or(|it| it.start > jobs[index].latest);
        if shifts {
            order.sort_by_key(|it| {
                (jobs[*it].promise.kind, was_late(*it), jobs[*it].old.map(|it| it.start))
            });
        } else {
            order.sort_by_key(|it| was_late(*it));
            let mut in_time: Vec<_> = order.iter().copied().filter(|it| !was_late(*it)).collect();
            // One that lies over guests would leave no room for one that lies beside them.
            in_time
                .sort_by_key(|it| jobs[*it].old.is_some_and(|old| self.may_have_victims(*it, old)));
            for index in in_time {
                self.keep(index, self.promises.jobs[index].old.map(Cow::Borrowed));
            }
        }
        for index in order {
            let assured = &self.promises.jobs[index];
            if assured.slot.is_none() && !self.keep(index, assured.old.map(Cow::Borrowed)) {
                self.replan(index, Time::MAX);
            }
        }
    }

    /// Lays the slot if it stands and has room.
    pub(super) fn keep(&mut self, index: usize, slot: Option<Cow<'s, Slot>>) -> bool {
        let (shape, now) = (self.promises.jobs[index].shape, self.plan.now);
        let Some(slot) = slot.filter(|slot| self.stands(index, slot)) else { return false };
        let (start, end) = (slot.start.max(now), slot.start + shape.window);
        let victims = self.victims_for(shape, &slot);
        victims.iter().for_each(|victim| self.count_on(victim, 1));
        let has_room = self.plan.has_room(&slot.allocation, start, end);
        victims.iter().for_each(|victim| self.count_on(victim, -1));
        let fits = has_room
            && self.promises.quotas.has_room_for(self.plan.site, shape, &slot)
            && self.clears_promises(shape, &slot, &victims);
        self.lay(index, fits.then_some(slot));
        fits
    }

    /// Lays the earliest slot that there is before that time.
    pub(super) fn replan(&mut self, index: usize, before: Time) -> bool {
        let found = self.bounds(index, before).and_then(|bounds| self.find(bounds));
        self.lay(index, found.map(|(slot, _)| Cow::Owned(slot)));
        self.promises.jobs[index].slot.is_some()
    }

    pub(super) fn bounds(&self, index: usize, before: Time) -> Option<Bounds<'s>> {
        let Assured { job, shape, ready, .. } = self.promises.jobs[index];
        Some(Bounds { job, shape, from: ready?, before, old_start: None, class: None })
    }

    /// Whether the slot would do, other jobs apart. A node that has just been lost is counted on.
    fn stands(&self, index: usize, slot: &Slot) -> bool {
        let (Assured { shape, ready, .. }, site) = (&self.promises.jobs[index], self.plan.site);
        let (partition, reach) = (slot.allocation.partition, shape.reach(Some(slot.start)));
        let will_do = |&Share { node, .. }: &Share| {
            self.plan.load(node).usable_from(self.plan.now).is_some()
                && shape.fit(site.class_of(node)).is_some()
                && !shape.excludes(node)
                && site.partition(partition).nodes.binary_search(&node).is_ok()
                && site.calendar.next_start(node, shape.reservation, slot.start, reach)
                    == Some(slot.start)
        };
        ready.is_some_and(|ready| ready <= slot.start.max(self.plan.now))
            && !self.is_missed(slot)
            && shape.scopes.iter().any(|scope| scope.partition == partition)
            && slot.allocation.shares.iter().all(will_do)
    }
}
