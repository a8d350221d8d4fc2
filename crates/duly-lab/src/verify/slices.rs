//! The rules for slices, and the time that a job has left after a slice or a move.

use std::sync::Arc;

use duly_core::{
    Checkpointing, Course, Ending, JobId, Limit, Outcome, Request, Sliced, Span, Started, StopCause,
};

use super::jobs::{Job, Run};
use super::site::Site;
use super::{Books, Broken, Rule};

pub fn terms(request: &Request) -> Option<Checkpointing> {
    request.wants().checkpointing
}

/// The books keep it up to date themselves.
pub fn course(request: &Request) -> Course {
    terms(request).map(|it| it.course).unwrap_or_default()
}

pub fn change_course(request: &mut Request, change: impl FnOnce(&mut Course)) {
    if let Some(terms) = request.wants.as_mut().and_then(|wants| wants.checkpointing.as_mut()) {
        change(&mut terms.course);
    }
}

/// From the signal to save until the job must be gone.
pub fn lead(terms: Checkpointing) -> Span {
    Span::seconds(terms.signal.map_or(0, |it| it.lead_s.into()))
}

/// Of a slice, and of a run before a move.
pub fn least_length(site: &Site, terms: Checkpointing) -> Span {
    site.policy.economy.slices.least.0.max(terms.least_slice.unwrap_or_default())
}

/// Its terms, if it can be told to save and be run again.
pub fn check_can_save(job: &Job) -> Result<Checkpointing, String> {
    let wants = job.request.wants();
    let cause = match wants.checkpointing {
        None => "it is not checkpointable",
        Some(terms) if terms.course.has_lost_slice => "it has failed to save before",
        Some(terms) if terms.course.uncut.is_some() => "it is in a slice",
        Some(_) if job.spec.requeue == Some(false) => "it may not be requeued",
        Some(_) if wants.max_cost.is_some() || wants.seeks_cheapest => "that could raise its cost",
        Some(terms) => return Ok(terms),
    };
    Err(cause.to_owned())
}

/// The run time at which the attempt was told to save, if its end says that it did.
fn saved_after(job: &Job, run: &Run, ending: &Ending) -> Result<Option<Span>, &'static str> {
    let terms = terms(&job.request);
    let of_slice =
        terms.filter(|it| it.course.uncut.is_some()).zip(job.request.time_limit().finite());
    let of_slice = of_slice.map(|(terms, length)| Span(length.0 - lead(terms).0).max(Span::ZERO));
    // A node that has not heard of a suspension keeps its clock running.
    let of_slice = of_slice.filter(|after| ending.at - run.started >= *after);
    match (ending.outcome, run.told_to_move.or(of_slice)) {
        (Outcome::Requeued(StopCause::SliceEnded), _) => {
            of_slice.map(Some).ok_or("was not told to save for the end of a slice")
        }
        (Outcome::Requeued(StopCause::Moved { .. }), _) => {
            run.told_to_move.map(Some).ok_or("was not told to move")
        }
        (Outcome::Requeued(StopCause::SliceLost), None) => Err("was not told to save"),
        _ => Ok(None),
    }
}

impl Books {
    pub(super) fn slice(&mut self, sliced: &Sliced) -> Result<(), Broken> {
        let Sliced { job: id, limit, ref berth } = *sliced;
        let job = self.waiting(id)?;
        let (left, window) = (job.request.time_limit(), self.site.window(&job.request));
        if let Err(cause) = self.check_slice(job, limit) {
            self.broken.push((Rule::Slice, format!("job {id} is sliced, but {cause}")));
        }
        if let Some(slot) = berth {
            // The slot becomes the berth.
            self.pass.vacated.extend(self.queue.drop_slot(&mut self.stock, id));
            self.hold_berth(id, slot, slot.start + window, false)?;
        }
        self.pass.sliced.push(id);
        self.alter(id, |job| {
            let request = Arc::make_mut(&mut job.request);
            request.limit = Some(Limit::Finite(limit));
            change_course(request, |course| {
                (course.whole, course.uncut) = (course.whole.or(Some(left)), Some(left));
            });
        })
    }

    fn check_slice(&self, job: &Job, limit: Span) -> Result<(), String> {
        let least = least_length(&self.site, check_can_save(job)?);
        if !self.site.policy.economy.slices.enabled {
            Err("the policy has slices off".to_owned())
        } else if limit < least {
            let (limit, least) = (limit.as_seconds(), least.as_seconds());
            Err(format!("it gets {limit} s, and the least is {least} s"))
        } else if Limit::Finite(limit) >= job.request.time_limit() {
            Err("the slice is no shorter than the time that it has left".to_owned())
        } else {
            Ok(())
        }
    }

    /// For any start. One that has been sliced or moved gets neither more time nor less.
    pub(super) fn check_time_left(&self, job: &Job, started: &Started) -> Result<(), String> {
        let course = course(&job.request);
        let (Some(_), Limit::Finite(limit)) = (course.whole, job.request.time_limit()) else {
            return Ok(());
        };
        let margins = self.site.cluster.settings.margins;
        let latest = self.now + limit + margins.total();
        let partition = &self.site.partition(started.allocation.partition).name;
        let backfills = self.site.policy.over(std::slice::from_ref(partition)).backfill;
        if !(latest - margins.launch..=latest).contains(&started.release_by) {
            Err(format!("it is not planned for the {} s that it is owed", limit.as_seconds()))
        } else if course.uncut.is_some() && !backfills {
            Err("it is in a slice, and the policy has backfill off".to_owned())
        } else {
            Ok(())
        }
    }

    pub(super) fn check_slices_start(&mut self) {
        for id in &self.pass.sliced {
            let message = match self.running(*id) {
                Err(_) => format!("job {id} is sliced, and does not start"),
                Ok((_, run))
                    if self.berths.get(id).is_some_and(|it| it.slot.start < run.release_by) =>
                {
                    format!("job {id} is sliced, and runs into the start that it had planned")
                }
                Ok(_) => continue,
            };
            self.broken.push((Rule::Slice, message));
        }
    }

    /// For an attempt that is to be followed by another.
    pub(super) fn credit_saved_work(&mut self, id: JobId, ending: &Ending) -> Result<(), Broken> {
        let (job, run) = self.running(id)?;
        let left = course(&job.request).uncut.unwrap_or(job.request.time_limit());
        let is_checkpointable = terms(&job.request).is_some();
        let ran = run.ran_by(ending.at);
        let saved = saved_after(job, run, ending).unwrap_or_else(|cause| {
            let message = format!("job {id} is requeued for a slice or a move, but {cause}");
            self.broken.push((Rule::Slice, message));
            None
        });
        if !is_checkpointable {
            return Ok(());
        }
        let restore = self.site.policy.economy.slices.restore.0;
        // It is charged for any of its lead beyond the policy's time to save.
        let worked = Span(ran.0 - self.site.policy.economy.slices.save.0.0);
        let gain = saved.map(|it| Span(it.max(worked).0 - restore.0).max(Span::ZERO));
        self.alter(id, |job| {
            let request = Arc::make_mut(&mut job.request);
            request.limit = Some(match (left, gain) {
                (Limit::Finite(left), Some(gain)) => {
                    Limit::Finite(Span(left.0 - gain.0).max(Span::seconds(1).min(left)))
                }
                _ => left,
            });
            change_course(request, |course| {
                course.uncut = None;
                course.has_lost_slice |= ending.outcome == Outcome::Requeued(StopCause::SliceLost);
                if let Some(gain) = gain {
                    course.whole = course.whole.or(Some(left));
                    (course.saves, course.saved) = (course.saves + 1, course.saved + gain);
                }
            });
        })
    }

    /// A job in a slice has time left, so the slice's end must not be the job's.
    pub(super) fn check_not_ended_by_slice(&mut self, job: &Job, ending: &Ending) {
        let runs_on = job.run.as_ref().is_some_and(|run| !run.is_leaving);
        if ending.outcome == Outcome::TimedOut
            && course(&job.request).uncut.is_some()
            && job.spec.requeue != Some(false)
            && runs_on
        {
            let message = format!("job {} times out at the end of a slice, with time left", job.id);
            self.broken.push((Rule::Slice, message));
        }
    }

    /// For a job that is new or is changed, and that `had` got so far.
    pub(super) fn check_course_kept(&mut self, id: JobId, had: Course, request: &Request) {
        if terms(request).is_some_and(|it| it.course != had) {
            let message = format!("the record of job {id}'s slices is not what they have done");
            self.broken.push((Rule::Slice, message));
        }
    }
}
