//! What slices and moves do to a job's limit, and the berths that are kept for its return.

use std::sync::Arc;

use super::{ApplyError, Standing, State};
use crate::{
    Berth, Ending, Job, JobId, Limit, MAX_LIMIT, MoveCharge, MoveOrder, Outcome, Run, Sliced,
    Slices, Span, StopCause,
};

/// The budget for moves counts what they took in this time.
pub(crate) const MOVE_WINDOW: Span = Span::days(1);

impl State {
    pub(super) fn slice(&mut self, sliced: &Sliced) -> Result<(), ApplyError> {
        let Sliced { job: id, limit, ref berth } = *sliced;
        let (job, waiting) = self.waiting(id)?;
        let (uncut, window) = (job.request.time_limit(), waiting.shape.window);
        if job.request.checkpointing().is_none() || limit <= Span::ZERO || limit > MAX_LIMIT {
            return Err(ApplyError(format!("job {id} cannot have such a slice")));
        }
        if let Some(slot) = berth.clone() {
            self.keep_berth(id, Berth { until: slot.start + window, slot, makes_way_for: None })?;
        }
        self.change_waiting(id, |job| {
            let request = Arc::make_mut(&mut job.request);
            request.limit = Some(Limit::Finite(limit));
            request.change_course(|course| {
                course.whole.get_or_insert(uncut);
                course.uncut = Some(uncut);
            });
        })
    }

    pub(super) fn order_move(&mut self, order: &MoveOrder) -> Result<(), ApplyError> {
        self.run_mut(order.job)?;
        let now = self.now;
        self.moves.retain(|it| it.at + MOVE_WINDOW > now);
        self.moves.push(MoveCharge { at: now, lost_cpu_s: order.lost_cpu_s });
        self.keep_berth(order.job, order.berth.clone())
    }

    pub(super) fn keep_berth(&mut self, id: JobId, berth: Berth) -> Result<(), ApplyError> {
        self.check_allocation(id, &berth.slot.allocation)?;
        self.berths.insert(id, berth);
        Ok(())
    }

    /// Returns whether the job had one.
    pub(super) fn drop_berth(&mut self, id: JobId) -> bool {
        let had_one = !self.berths.is_empty() && self.berths.remove(&id).is_some();
        if had_one {
            self.loosen_plan();
        }
        had_one
    }

    /// For a job whose attempt has ended, and that is to wait again: gives it the time that it has left.
    pub(super) fn credit_saved_work(&self, job: &mut Job, run: &Run, ending: &Ending) {
        let saved_after = match ending.outcome {
            _ if job.request.checkpointing().is_none() => return,
            Outcome::Requeued(StopCause::SliceEnded) => job.request.save_after(),
            Outcome::Requeued(StopCause::Moved { .. }) => run.stop.map(|it| run.run_time(it.at)),
            _ => None,
        };
        // Only the policy's time to save is free, or a long lead of its own would be more time to run.
        let Slices { save, restore, .. } = self.site.policy.economy.slices;
        let worked = Span(run.run_time(ending.at).0 - save.0.0);
        let gained = saved_after.map(|it| Span(it.max(worked).0 - restore.0.0));
        let request = Arc::make_mut(&mut job.request);
        let uncut = request.uncut_limit();
        request.limit = Some(match (uncut, gained) {
            (Limit::Finite(limit), Some(gained)) => {
                Limit::Finite(Span(limit.0 - gained.0).clamp(Span::seconds(1).min(limit), limit))
            }
            _ => uncut,
        });
        request.change_course(|course| {
            course.uncut = None;
            course.has_lost_slice |= ending.outcome == Outcome::Requeued(StopCause::SliceLost);
            if let Some(gained) = gained {
                course.whole.get_or_insert(uncut);
                course.saves = course.saves.saturating_add(1);
                course.saved = course.saved + gained.max(Span::ZERO);
            }
        });
    }

    /// A job that is back from a slice has its slot again. A move's berth is left for the pass, and
    /// so is one that was promised, since a slot would not last.
    pub(super) fn return_to_berth(&mut self, id: JobId) -> Result<(), ApplyError> {
        let Some(berth) = self.berths.get(&id).cloned() else { return Ok(()) };
        let may_start = self.waiting(id)?.1.standing == Standing::Queued;
        let is_promised = self.site.policy.promises_all && !self.site.policy.persist;
        if (berth.makes_way_for.is_none() && !is_promised) || !may_start {
            self.drop_berth(id);
            return if may_start { self.hold_slot(id, &berth.slot) } else { Ok(()) };
        }
        Ok(())
    }
}
