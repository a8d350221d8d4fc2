//! How long each job of a record takes in a play: its work, over all of its attempts.

use duly_core::forecast::likely_time_to_finish;
use duly_core::{
    DatasetUse, Ending, Job, JobFilter, JobId, JobQuery, Limit, Outcome, Request, Run, Span, State,
    StopCause, Time,
};
use duly_store::StoreError;

use super::Reader;
use crate::Chronicle;
use crate::fork::Task;
use crate::simulation::saving::{self, kept_until, restoring};
use crate::trial::Course;

/// A launch, or Slurm's look at the limits, may let a job run this far past its own.
const SLIGHT_OVERRUN: Span = Span::minutes(1);

/// What a job's earlier attempts have shown.
#[derive(Default)]
pub(super) struct Earlier {
    saved_work: Span,
    has_lost_slice: bool,
}

impl Reader {
    pub fn end(&mut self, state: &State, job: &Job, ending: &Ending) {
        let ran = job.run.as_ref().map(|run| run_time(run, ending.at));
        match (ran, ending.outcome) {
            (Some(_), outcome @ Outcome::Requeued(cause)) => {
                let kept = job.run.as_ref().and_then(|it| kept_until(job, it, outcome, ending.at));
                let earlier = self.earlier.entry(job.id).or_default();
                earlier.saved_work =
                    earlier.saved_work + work_in(state, job, kept.unwrap_or_default());
                earlier.has_lost_slice |= cause == StopCause::SliceLost;
            }
            (None, _) | (_, Outcome::Preempted { .. } | Outcome::NodeFailed) => {
                self.predict(state, job, ran.unwrap_or_default());
            }
            (Some(ran), outcome) => {
                let limit = job.request.time_limit();
                let course = self.as_it_went(ran, outcome, limit);
                let runs = work_in(state, job, course.runs);
                self.settle(job.id, Task::of(job), Course { runs, ..course });
            }
        }
    }

    /// For a job that did not run its course.
    fn predict(&mut self, state: &State, job: &Job, ran: Span) {
        let runs = work_in(state, job, likely_time_to_finish(state, job.id, ran).unwrap_or(ran));
        let overruns = self.overrun(ran, job.request.time_limit());
        let course = Course { overruns, ..Course::completing(runs) };
        let count = job.tasks.as_ref().map_or(1, |it| it.indexes.len());
        self.predicted += count;
        match self.arrival(job.id, job.origin()) {
            Some((arrival, _)) if count > 1 => arrival.course = course,
            _ => self.settle(job.id, Task::of(job), course),
        }
    }

    fn settle(&mut self, id: JobId, task: Task, mut course: Course) {
        if let Some(earlier) = self.earlier.get(&id) {
            (course.runs, course.saves) =
                (course.runs + earlier.saved_work, !earlier.has_lost_slice);
        }
        let Some((arrival, offset)) = self.arrival(id, task.origin) else { return };
        match (&arrival.submission.array, offset) {
            (Some(_), _) => _ = arrival.courses.insert(task.index, course),
            (None, 0) => arrival.course = course,
            (None, offset) => _ = arrival.courses.insert(offset, course),
        }
    }

    /// Looks in later history for how long the jobs took that were still there.
    pub fn settle_the_rest(
        &mut self,
        chronicle: &dyn Chronicle,
        state: &State,
    ) -> Result<(), StoreError> {
        let left = || state.jobs_from(JobId::MIN).map(|(job, _)| job);
        let present = chronicle.state();
        for job in left() {
            let has_saved_since =
                |it: &&Job| it.request.course().saves > job.request.course().saves;
            let later = present.job(job.id).filter(has_saved_since);
            later.inspect(|it| self.note_later_saves(state, &it.request, it.id));
            let (state, job) = later.map_or((state, job), |later| (present, later));
            let ran = job.run.as_ref().map(|run| run_time(run, present.now()));
            let is_there = present.job(job.id).is_some();
            self.predict(state, job, ran.filter(|_| is_there).unwrap_or_default());
        }
        if state.job_count() > 0 && state.now() < chronicle.state().now() {
            let jobs = left().map(|job| job.origin().into()).collect();
            let filter = JobFilter { jobs, ..JobFilter::default() };
            let query = JobQuery { filter, ended_since: Some(state.now()), ..JobQuery::default() };
            for job in chronicle.jobs(&query)? {
                let Some(run) = &job.run else { continue };
                if run.started > state.now() && job.restarts == 0 {
                    self.note_wait(
                        job.submitted,
                        run.started - job.eligible.unwrap_or(job.submitted).min(run.started),
                    );
                }
                let Some(ending) = job.ending() else { continue };
                let index = job.array.as_ref().and_then(|it| it.indexes.min()).unwrap_or(0);
                let ran = ending.at - (run.started + run.suspended_for);
                let course = self.as_it_went(ran, ending.outcome, job.request.time_limit());
                self.note_later_saves(state, &job.request, job.id);
                let runs =
                    without_prelude(state, &job.request, &run.provenance.datasets, course.runs);
                let course = Course { runs, ..course };
                self.settle(job.id, Task { origin: job.origin(), index }, course);
                self.predicted = self.predicted.saturating_sub(1);
            }
        }
        Ok(())
    }

    /// Adds the work of the slices between `state` and the job's last attempt, which had `request`.
    fn note_later_saves(&mut self, state: &State, request: &Request, id: JobId) {
        // The state counts each save less one restoring, though the first attempt has none.
        let work = |request: &Request| request.course().saved + restoring(state, request);
        let before = state.job(id).map(|job| work(&job.request)).unwrap_or_default();
        let earlier = self.earlier.entry(id).or_default();
        earlier.saved_work = earlier.saved_work + Span(work(request).0 - before.0).max(Span::ZERO);
        earlier.has_lost_slice |= request.course().has_lost_slice;
    }

    /// What Duly's own launch adds is left out, since a play has its margins for that.
    fn overrun(&mut self, ran: Span, limit: Limit) -> Span {
        let Limit::Finite(limit) = limit else { return Span::ZERO };
        let past = Span(ran.0 - limit.0).max(Span::ZERO);
        self.overran += usize::from(past > SLIGHT_OVERRUN);
        if past > SLIGHT_OVERRUN || self.workload.of_slurm.is_some() { past } else { Span::ZERO }
    }

    fn as_it_went(&mut self, ran: Span, outcome: Outcome, limit: Limit) -> Course {
        let (fails, overruns) = (outcome != Outcome::Completed, self.overrun(ran, limit));
        match limit {
            Limit::Finite(limit) if !fails => {
                Course { fails, overruns, ..Course::completing(ran.min(limit + overruns)) }
            }
            _ => Course { fails, overruns, ..Course::completing(ran) },
        }
    }
}

fn work_in(state: &State, job: &Job, ran: Span) -> Span {
    let fetched = job.run.as_ref().map_or(&[][..], |run| &run.datasets);
    without_prelude(state, &job.request, fetched, ran)
}

/// A play adds the time for restoring a checkpoint, and for fetching data, by itself.
fn without_prelude(state: &State, request: &Request, fetched: &[DatasetUse], ran: Span) -> Span {
    let prelude = fetched.iter().fold(restoring(state, request), |sum, it| sum + it.transfer);
    Span(ran.0 - prelude.0).max(Span::ZERO)
}

fn run_time(run: &Run, until: Time) -> Span {
    saving::run_time(run, until).max(Span::ZERO)
}
