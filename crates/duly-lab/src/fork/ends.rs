//! When a fork's running jobs end.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{Ending, Fact, Job, JobId, Limit, Outcome, Run, Span, StopCause, Time, Uid, admit};

use super::fates::{Course, run_time, slack};
use super::{Fork, Halt};
use crate::simulation::SIGKILL;
use crate::simulation::saving::{restoring, saving};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    RunsItsCourse,
    TimesOut,
    /// Its slice is over.
    IsSignalled,
    Obeys,
}

/// A time, and a place among that instant's entries.
type Moment = (Time, u64);

#[derive(Default)]
pub(super) struct Ends {
    queue: BTreeSet<(Moment, JobId, Due)>,
    by_job: BTreeMap<JobId, (Moment, Due)>,
    /// When each attempt was first told to end. A cancellation has no time in the state.
    told: BTreeMap<(JobId, u32), Time>,
}

impl Ends {
    pub fn next(&self) -> Option<Moment> {
        self.queue.first().map(|(moment, ..)| *moment)
    }

    pub fn cancel(&mut self, job: JobId) {
        if let Some((moment, due)) = self.by_job.remove(&job) {
            self.queue.remove(&(moment, job, due));
        }
    }
}

impl Fork<'_> {
    fn course_of(&self, job: &Job, run: &Run) -> Course {
        let punctual = self.twist.has_no_faults.then(|| self.state.cluster().settings.margins);
        self.tape.fates.course(self.task_of(job), run.attempt, punctual)
    }

    pub(super) fn note_start(&mut self, id: JobId) -> Result<(), Halt> {
        let Some((job, run)) = self.state.job(id).and_then(|it| Some((it, it.run.as_deref()?)))
        else {
            return Ok(());
        };
        let (task, asked) = (self.task_of(job), job.request.uncut_limit());
        let launch =
            self.course_of(job, run).like.and_then(|it| it.launch_took).unwrap_or_default();
        self.starts.note_start(task, self.now, launch);
        // An array's waiting tasks share one limit. Each gets its own as it starts.
        if let Some(tasks) = job.tasks.as_ref().filter(|_| self.twist.limits.covers(task.origin)) {
            let limit = self.tape.fates.true_limit(task.origin, Some(&tasks.indexes), asked);
            if limit < asked {
                self.apply(&Fact::LimitChanged { job: id, limit, by: Uid(0) })?;
            }
        }
        self.schedule_end(id);
        Ok(())
    }

    pub(super) fn schedule_end(&mut self, id: JobId) {
        self.ends.cancel(id);
        let Some((job, run)) = self.state.job(id).and_then(|it| Some((it, it.run.as_deref()?)))
        else {
            return;
        };
        let course = self.course_of(job, run);
        let told = (run.stop.is_some() || run.cancelled_by.is_some()).then(|| {
            // A simulated job exits as soon as it is told to, unless it must save first.
            let grace = run.stop.and_then(|stop| match stop.cause {
                _ if job.spec.program.is_some() => Some(stop.grace),
                StopCause::Moved { .. } => Some(saving(&self.state, &job.request)),
                _ => None,
            });
            let took = course.like.and_then(|it| it.stop_took).or(grace).unwrap_or_default();
            let since = run.stop.map_or(self.now, |stop| stop.at.max(self.tape.begins));
            (*self.ends.told.entry((id, run.attempt)).or_insert(since) + took, Due::Obeys)
        });
        // One that is moved stops working, unless the record shows it finishing meanwhile.
        let has_stopped_working = is_moved(run)
            && !course.like.is_some_and(|it| it.has_run_its_course() && it.signalled.is_some());
        let own = self.own_end(job, run, &course).filter(|_| !has_stopped_working);
        let end = own.into_iter().chain(told).min();
        if course.outcome.is_none() && told.is_none() {
            self.assumed.insert(self.task_of(job), course.whole);
        }
        if let Some((at, due)) = end {
            let at = at.max(self.now);
            let recorded = course.like.and_then(|it| it.released).filter(|(time, _)| *time == at);
            // Its occupancy ends where it was suspended, and the suspension comes first.
            let is_paused = course.like.is_some_and(|it| it.paused == Some(at));
            let moment = recorded.unwrap_or((at, if is_paused { u64::MAX - 1 } else { 0 }));
            self.ends.queue.insert((moment, id, due));
            self.ends.by_job.insert(id, (moment, due));
        }
    }

    /// If nobody stops it.
    fn own_end(&self, job: &Job, run: &Run, course: &Course) -> Option<(Time, Due)> {
        let done = self.progress.get(&self.task_of(job)).copied().unwrap_or_default();
        let restored = restoring(&self.state, &job.request);
        let left = course.whole.map(|whole| (Span(whole.0 - done.0) + restored).max(Span::ZERO));
        // A real job's clock starts only with its program.
        let launch =
            job.spec.program.as_ref().map(|_| self.state.cluster().settings.margins.launch);
        let most = match job.request.time_limit() {
            Limit::Finite(limit) => {
                Some(limit + course.overrun.max(launch.map_or(Span::ZERO, slack)))
            }
            Limit::Unlimited => None,
        };
        let ends = [left.map(|it| (it, Due::RunsItsCourse)), most.map(|it| (it, Due::TimesOut))];
        let slice = self.end_of_slice(job, run, course, left).map(|it| (it, Due::IsSignalled));
        let (runs, due) = slice.or_else(|| ends.into_iter().flatten().min())?;
        match run.suspension {
            None => Some((run.started + run.suspended_for + runs, due)),
            // It had ended by itself, and the news crossed the order to suspend it.
            Some(suspension) if run_time(run, self.now) >= runs => {
                Some((suspension.since + course.like?.lingered?, due))
            }
            Some(_) => None,
        }
    }

    /// The run time at which a job leaves its slice, if the signal comes before `left` is done.
    fn end_of_slice(
        &self,
        job: &Job,
        run: &Run,
        course: &Course,
        left: Option<Span>,
    ) -> Option<Span> {
        let signal = job.request.save_after()?;
        let lag = course.like.map(|it| it.lag).unwrap_or_default();
        let is_last = course.like.is_some_and(|it| it.has_run_its_course());
        let exits = left.map(|it| if is_last { Span(it.0 - lag.0) } else { it });
        exits.is_none_or(|it| it >= signal).then_some(())?;
        let usual = saving(&self.state, &job.request).max(lag);
        let recorded = course.like.filter(|it| it.number == run.attempt).and_then(|it| {
            let took = Span(it.ran.0 - it.signalled?.0);
            // Any other was cut short.
            Some(if it.has_left_on_signal() { took } else { usual.max(took + Span(1)) })
        });
        Some(signal + recorded.unwrap_or(usual))
    }

    pub(super) fn end_next(&mut self) -> Result<(), Halt> {
        let Some((_, id, due)) = self.ends.queue.pop_first() else { return Ok(()) };
        let Some((job, run)) = self.state.job(id).and_then(|it| Some((it, it.run.as_deref()?)))
        else {
            return Ok(());
        };
        let course = self.course_of(job, run);
        // An order to stop can cross the news that it has saved.
        let is_unasked = run.stop.is_none_or(|stop| {
            !matches!(stop.cause, StopCause::Asked { .. })
                && course.like.is_some_and(|it| it.has_left_on_signal())
        });
        let outcome = match due {
            Due::RunsItsCourse => course.outcome.unwrap_or(Outcome::Completed),
            Due::TimesOut => Outcome::TimedOut,
            Due::IsSignalled if is_unasked && run.cancelled_by.is_none() => Outcome::Completed,
            Due::IsSignalled | Due::Obeys => Outcome::NodeFailed,
        };
        let ending = self.ending(id, outcome);
        self.apply(&match due {
            Due::IsSignalled => admit::attempt_ended_after_signal(&self.state, id, ending),
            _ => admit::attempt_ended(&self.state, id, ending),
        })
    }

    /// `NodeFailed` also stands for a stop on an order.
    pub(super) fn end(&mut self, id: JobId, outcome: Outcome) -> Result<(), Halt> {
        self.apply(&admit::attempt_ended(&self.state, id, self.ending(id, outcome)))
    }

    fn ending(&self, id: JobId, outcome: Outcome) -> Ending {
        let running = self.state.job(id).and_then(|it| Some((it, it.run.as_deref()?)));
        let like = running.and_then(|(job, run)| Some((self.course_of(job, run).like?, run)));
        let mut ending = Ending::bare(self.now, outcome);
        if let Some((like, run)) = like {
            ending.at = (self.now - like.lag).max(run.started);
            ending.exit.signal = if like.has_lost_slice() { SIGKILL } else { 0 };
        }
        ending
    }
}

fn is_moved(run: &Run) -> bool {
    run.stop.is_some_and(|it| matches!(it.cause, StopCause::Moved { .. }))
}
