//! When a fork's running jobs end.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{Ending, Fact, Job, JobId, Limit, Outcome, Run, Span, Time, Uid, admit};

use super::fates::{Course, run_time, slack};
use super::{Fork, Halt};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    RunsItsCourse,
    TimesOut,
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
        let (task, asked) = (self.task_of(job), job.request.time_limit());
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
            // A simulated job exits as soon as it is told to.
            let grace = run.stop.filter(|_| job.spec.program.is_some()).map(|stop| stop.grace);
            let took = course.like.and_then(|it| it.stop_took).or(grace).unwrap_or_default();
            let since = run.stop.map_or(self.now, |stop| stop.at.max(self.tape.begins));
            (*self.ends.told.entry((id, run.attempt)).or_insert(since) + took, Due::Obeys)
        });
        let end = self.own_end(job, run, &course).into_iter().chain(told).min();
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
        let left = course.whole.map(|whole| Span(whole.0 - done.0).max(Span::ZERO));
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
        let (runs, due) = ends.into_iter().flatten().min()?;
        match run.suspension {
            None => Some((run.started + run.suspended_for + runs, due)),
            // It had ended by itself, and the news crossed the order to suspend it.
            Some(suspension) if run_time(run, self.now) >= runs => {
                Some((suspension.since + course.like?.lingered?, due))
            }
            Some(_) => None,
        }
    }

    pub(super) fn end_next(&mut self) -> Result<(), Halt> {
        let Some((_, id, due)) = self.ends.queue.pop_first() else { return Ok(()) };
        let Some((job, run)) = self.state.job(id).and_then(|it| Some((it, it.run.as_deref()?)))
        else {
            return Ok(());
        };
        let outcome = match due {
            Due::RunsItsCourse => self.course_of(job, run).outcome.unwrap_or(Outcome::Completed),
            Due::TimesOut => Outcome::TimedOut,
            Due::Obeys => Outcome::NodeFailed,
        };
        self.end(id, outcome)
    }

    /// `NodeFailed` also stands for a stop on an order.
    pub(super) fn end(&mut self, id: JobId, outcome: Outcome) -> Result<(), Halt> {
        let running = self.state.job(id).and_then(|it| Some((it, it.run.as_deref()?)));
        let gone = running.and_then(|(job, run)| {
            Some((self.now - self.course_of(job, run).like?.lag).max(run.started))
        });
        let ending = Ending::bare(gone.unwrap_or(self.now), outcome);
        self.apply(&admit::attempt_ended(&self.state, id, ending))
    }
}
