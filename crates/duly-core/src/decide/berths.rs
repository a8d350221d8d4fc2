//! Keeping resources for a running job's next attempt, and starting a moved job on them.

use super::pass::Pass;
use super::place::Place;
use crate::plan::Reach;
use crate::shape::Shape;
use crate::state::{Rank, Standing};
use crate::{Allocation, Berth, Fact, JobId, Slot, Span, StartReason, Time};

impl Pass<'_> {
    /// They come after promises, and before all else. One that no longer has room is given up.
    #[cold]
    pub fn lay_berths(&mut self) {
        for (&job, berth) in &self.state.berths {
            match self.as_laid(job, berth).filter(|(slot, span)| self.plan.can_keep(slot, *span)) {
                Some((slot, span)) => {
                    self.plan.reserve(&slot, span);
                    self.openings.note_slot(slot.start);
                    self.berthed.push(job);
                }
                None => self.facts.push(Fact::SlotDropped { job }),
            }
        }
    }

    fn as_laid(&self, job: JobId, berth: &Berth) -> Option<(Slot, Span)> {
        let mut slot = Slot { start: berth.slot.start.max(self.plan.now), ..berth.slot.clone() };
        // A suspended job will not be back in time, and its own berth could keep it from going on.
        let job = self
            .state
            .job(job)
            .filter(|it| it.run.as_ref().is_none_or(|run| run.suspension.is_none()))?;
        slot.allocation.note_company(self.state.company_of(job).as_ref());
        let span = berth.until - slot.start;
        (span > Span::ZERO).then_some((slot, span))
    }

    /// Comes once the slots that last are laid in, so that a job which left late delays none.
    #[cold]
    pub fn start_moved_jobs(&mut self) {
        let (state, now) = (self.state, self.plan.now);
        for id in std::mem::take(&mut self.berthed) {
            let Some((record, berth)) = state.jobs.get(&id).zip(state.berths.get(&id)) else {
                continue;
            };
            let Some((waiting, (slot, span))) =
                record.waiting.as_ref().zip(self.as_laid(id, berth))
            else {
                continue;
            };
            let (job, shape, rank) = (&record.job, &*waiting.shape, waiting.rank);
            if slot.start > now && waiting.standing == Standing::Queued {
                self.wake_at(slot.start);
                self.berthed.push(id);
                continue;
            }
            self.plan.unreserve(&slot, span);
            self.openings.forget();
            let may_start = waiting.standing == Standing::Queued
                && self.suits(shape, &slot.allocation, now + shape.window)
                && self.allows(shape, &slot)
                && self.clears_promises(shape, &slot, &[])
                && self.may_start(job);
            if !may_start {
                self.facts.push(Fact::SlotDropped { job: id });
                continue;
            }
            self.pledge(shape, &slot);
            let id = self.take_task(job);
            let reason = berth.makes_way_for.map_or(StartReason::InTurn, |_| StartReason::Moved);
            let start = (slot.allocation, now + shape.window, reason);
            self.launch(id, job, rank, shape, start);
            self.moved.push(id);
        }
    }

    /// A job that waits for its berth starts sooner if it can in its turn, and otherwise keeps that.
    #[cold]
    pub fn visit_in_berth(&mut self, turn: Rank, rank: Rank, shape: &Shape) {
        let (state, now) = (self.state, self.plan.now);
        let laid = state.berths.get(&rank.job).and_then(|berth| self.as_laid(rank.job, berth));
        let Some((job, (berth, span))) = state.job(rank.job).zip(laid) else { return };
        self.plan.unreserve(&berth, span);
        self.openings.forget();
        match self.place(turn, shape) {
            Place::At { slot, victims, .. }
                if slot.start == now
                    && victims.is_empty()
                    && self.clears_promises(shape, &slot, &[])
                    && self.may_start(job) =>
            {
                self.pledge(shape, &slot);
                self.start(job, turn, rank, shape, slot.allocation, now + shape.window);
                self.berthed.retain(|id| *id != job.id);
            }
            _ => {
                self.plan.reserve(&berth, span);
                let is_news = state.slots.get(&rank).is_none_or(|old| old.slot != berth);
                self.hold(rank, shape, &berth, is_news, false);
            }
        }
    }

    /// Whether the job could have these very resources from now until `end`. It may have been
    /// changed since they were found.
    pub fn suits(&self, shape: &Shape, held: &Allocation, end: Time) -> bool {
        let (site, now) = (self.plan.site, self.plan.now);
        let reach = Reach::lasting(end - now);
        let will_do = |node| {
            self.plan.load(node).takes_work()
                && shape.could_use(site, node)
                && site.calendar.next_start(node, shape.reservation, now, reach) == Some(now)
        };
        held.shares.iter().all(|share| will_do(share.node)) && self.plan.has_room(held, now, end)
    }
}
