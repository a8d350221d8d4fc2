//! Going down the queue: start what fits, give slots to the first that do not, backfill the rest.

use std::cmp::Reverse;

use super::pass::{Extra, Pass};
use super::place::Place;
use crate::shape::Shape;
use crate::state::Rank;
use crate::{Job, JobId, PartitionId, Span};

/// Of an array's later tasks that need no victim. A policy may put no bound on slots.
const MOST_TASKS_PLANNED: u32 = 100;
/// After so many starts the pass ends, and asks for another at once. So a large array on an idle
/// cluster holds up no command for long.
const MOST_STARTS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
enum Visited {
    /// It has started, is about to, or has no task that may. Its twins may fit.
    Done,
    HoldsSlot,
    /// It is a component, whose job may have its turn later. Its twins may fit.
    Component,
    /// Others have their turn first, and so before its twins too.
    GivesWay,
    /// Nor will its twins fit.
    PassedOver,
}

impl Pass<'_> {
    pub fn is_cut_short(&self) -> bool {
        self.plan.starts() >= MOST_STARTS
    }

    pub fn walk_queue(&mut self) {
        let state = self.state;
        let mut heads = state.queue.heads_with_cpus();
        let mut head = heads.next();
        let mut room = u64::MAX;
        let has_checkpointable = state.queue.has_checkpointable();
        loop {
            if self.is_cut_short() {
                return self.wake_at(self.plan.now);
            }
            if !self.returning.is_empty() {
                let extra = self.extras.peek().map(|Reverse(extra)| extra.turn);
                self.call_returning(head.map(|(rank, ..)| rank).into_iter().chain(extra).min());
            }
            let extra = self.extras.peek().map(|Reverse(extra)| *extra);
            let (turn, rank, shape, leads_twins) = match (head, extra) {
                (Some((rank, shape, _)), _) if extra.is_none_or(|extra| rank < extra.turn) => {
                    head = heads.find(|(.., cpus)| *cpus <= room);
                    (rank, rank, shape, true)
                }
                (_, Some(Extra { turn, leads_twins })) => {
                    self.extras.pop();
                    let Some(record) = state.jobs.get(&turn.job) else {
                        if turn.job == JobId::MAX {
                            self.call_from_rear();
                        }
                        continue;
                    };
                    let Some(waiting) = &record.waiting else {
                        self.resume(&record.job);
                        continue;
                    };
                    (turn, waiting.rank, &*waiting.shape, leads_twins)
                }
                (_, None) => return,
            };
            if (has_checkpointable && self.puts_off(Extra { turn, leads_twins }, shape))
                || (room < u64::MAX && self.is_shut_out(shape))
            {
                continue;
            }
            let mut visited = match self.promises.position(rank) {
                Some(index) if !self.visit_promised(index) => Visited::Done,
                _ if self.berthed.contains(&rank.job) => {
                    self.visit_in_berth(turn, rank, shape);
                    Visited::Done
                }
                _ if self.must_give_way(turn, shape) => Visited::GivesWay,
                _ if shape.key.is_of_components => match self.visit_component(turn, shape) {
                    true => Visited::Component,
                    false => Visited::PassedOver,
                },
                _ if turn != rank => self.visit_in_lower_tier(turn, rank, shape),
                _ => self.visit(turn, rank, shape),
            };
            if visited == Visited::GivesWay {
                if self.send_to_rear(Extra { turn, leads_twins }, shape) {
                    continue;
                }
                visited = Visited::PassedOver;
            }
            if visited != Visited::Done && shape.scopes.len() > 1 {
                self.try_lower_tier(turn, shape, leads_twins && visited == Visited::PassedOver);
            }
            if visited == Visited::PassedOver {
                continue;
            }
            room = self.room_after(turn);
            if room == 0 && !self.is_cut_short() {
                return;
            }
            if leads_twins
                && shape.least_cpus_in_all <= room
                && let Some(twin) = state.queue.next_twin(shape, rank)
            {
                self.extras.push(Reverse(Extra { turn: twin.in_class(turn.class()), leads_twins }));
            }
        }
    }

    /// A job that may run in partitions of several tiers has a turn in each.
    fn try_lower_tier(&mut self, turn: Rank, shape: &Shape, leads_twins: bool) {
        let lower = shape
            .scopes
            .iter()
            .map(|scope| scope.class)
            .filter(|class| *class < turn.class())
            .max();
        self.extras
            .extend(lower.map(|class| Reverse(Extra { turn: turn.in_class(class), leads_twins })));
    }

    /// A job behind `turn` that needs more CPUs than this would change nothing by being visited.
    fn room_after(&mut self, turn: Rank) -> u64 {
        let (site, mut room) = (self.plan.site, 0);
        if self.state.may_have_victims()
            || !self.promises.is_empty()
            || !self.state.resumable.is_empty()
            || self.state.queue.has_choosy()
            || !self.berthed.is_empty()
            || !site.calendar.reservations.is_empty()
        {
            return u64::MAX;
        }
        for (partition, line) in (0..).map(PartitionId).zip(&self.lines) {
            let policy = site.policy_in(partition);
            if line.slots < policy.slots || line.first_waiting.is_none_or(|first| first > turn) {
                return u64::MAX;
            }
            if policy.backfill {
                room = room.max(self.openings.get(&self.plan, partition, Span::ZERO).total_cpus());
            }
        }
        room
    }

    /// Once only backfill is left, most jobs are turned away without a visit.
    fn is_shut_out(&mut self, shape: &Shape) -> bool {
        let [scope] = shape.scopes[..] else { return false };
        !shape.key.is_of_components
            && shape.request.least_limit.is_none()
            && !shape.has_limits()
            && !self.openings.get(&self.plan, scope.partition, shape.window).might_hold(shape)
    }

    /// It runs in one partition or the other, so its slot above must not use up its quota here.
    fn visit_in_lower_tier(&mut self, turn: Rank, rank: Rank, shape: &Shape) -> Visited {
        let is_single = self.state.job(rank.job).is_some_and(|job| job.tasks.is_none());
        let upper = self.upper_slots.get(&rank).filter(|_| is_single).cloned();
        upper.iter().for_each(|slot| self.unpledge(shape, slot));
        let visited = self.visit(turn, rank, shape);
        upper.iter().filter(|_| visited != Visited::Done).for_each(|slot| self.pledge(shape, slot));
        visited
    }

    fn visit(&mut self, turn: Rank, rank: Rank, shape: &Shape) -> Visited {
        let state = self.state;
        let mut job = None;
        // The tasks of an array that would rather wait for a better place than start.
        let mut choosing = 0;
        self.lift_earmark(rank);
        loop {
            let mut place = self.place(turn, shape);
            if !self.promises.is_empty() {
                place = self.place_among_promises(turn, shape, place);
            }
            let chosen =
                state.queue.has_choosy().then(|| self.choose(turn, rank, shape, &place)).flatten();
            let is_chosen = chosen.is_some();
            let (mut place, mut cut) = (chosen.unwrap_or(place), None);
            if shape.cost_cap.is_some() {
                place = self.stand_aside_for_price(shape, place);
            }
            if shape.spares_gpus {
                self.wake_when_gpus_are_forgotten(&place);
            }
            if shape.request.least_limit.is_some()
                && let Some((shorter, slot)) = self.shorten(turn, shape, &place)
            {
                place = Place::At { slot, victims: Vec::new(), is_counted: false };
                cut = Some(shorter);
            }
            let shape = cut.as_deref().unwrap_or(shape);
            if matches!(place, Place::OverLimit) {
                return Visited::PassedOver;
            }
            let Place::At { slot, victims, is_counted } = place else {
                for scope in shape.scopes.iter().filter(|scope| scope.class == turn.class()) {
                    self.leave_waiting(turn, shape, scope.partition);
                }

                return Visited::PassedOver;
            };
            let Some(job) = *job.get_or_insert_with(|| state.job(rank.job)) else {
                return Visited::Done;
            };
            let is_now = slot.start == self.plan.now;
            if !self.may_start(job)
                || (choosing > 0 && (self.startable(job) <= choosing || (!is_now && is_counted)))
            {
                return Visited::Done;
            }
            if !is_now && turn != rank {
                return Visited::PassedOver;
            }
            self.pledge(shape, &slot);
            self.claim(victims, slot.start, job.id);
            if !is_now {
                self.plan.reserve(&slot, shape.window);
                if choosing == 0 {
                    let is_news = state.slots.get(&rank).is_none_or(|old| old.slot != slot);
                    self.hold(rank, shape, &slot, is_news, is_counted);
                }
                if is_chosen && !is_counted && self.startable(job) > choosing + 1 {
                    self.openings.note_slot(slot.start);
                    choosing += 1;
                    continue;
                }
                if shape.scopes.iter().any(|scope| scope.may_preempt) {
                    self.make_way_for_other_tasks(job, turn, shape);
                }
                return if is_counted { Visited::HoldsSlot } else { Visited::Done };
            }
            if turn != rank {
                // It may have been given a slot in a higher tier, which the next pass can reuse.
                self.wake_at(self.plan.now);
            }
            if !self.start(job, turn, rank, shape, slot.allocation, self.plan.now + shape.window)
                || self.is_cut_short()
            {
                return Visited::Done;
            }
            if self.must_give_way(turn, shape) {
                return Visited::GivesWay;
            }
        }
    }

    /// An array holds one slot, but its other tasks are planned as its twins would be. Otherwise
    /// they would wait out their victims one after another, and new guests could delay them.
    fn make_way_for_other_tasks(&mut self, job: &Job, turn: Rank, shape: &Shape) {
        let mut without_victims = 0;
        for _ in 1..self.startable(job) {
            if self.is_capped(turn.class(), shape) {
                return;
            }
            let Place::At { slot, victims, is_counted } = self.place(turn, shape) else {
                return;
            };
            without_victims += u32::from(is_counted && victims.is_empty());
            if slot.start == self.plan.now || without_victims > MOST_TASKS_PLANNED {
                return;
            }
            self.line(shape, slot.allocation.partition).slots += u32::from(is_counted);
            self.pledge(shape, &slot);
            self.claim(victims, slot.start, job.id);
            self.plan.reserve(&slot, shape.window);
            self.openings.note_slot(slot.start);
        }
    }
}
