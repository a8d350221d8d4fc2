//! Promises while they bear on the plan. The ledger is read from the journal, and not from here.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{ApplyError, State};
use crate::{Ending, Job, JobId, Limit, Outcome, PROBATION, Promise, Run, Span, StopCause, Time};

impl State {
    /// Whether the job waits under a promise. Its slot then lasts, whatever its standing.
    pub(crate) fn is_promised(&self, id: JobId) -> bool {
        !self.promised.is_empty() && self.promised.contains(&id)
    }

    /// Whether a promise made now would be for a start that is still to come.
    pub(crate) fn awaits_first_start(&self, job: &Job) -> bool {
        let array = job.tasks.as_ref().and_then(|tasks| self.arrays.get(&tasks.array));
        let has_run = array
            .is_some_and(|it| !it.running.is_empty() || !it.array.progress.succeeded.is_empty());
        job.run.is_none() && (job.promise.is_some() || (job.restarts == 0 && !has_run))
    }

    pub(super) fn make_promise(&mut self, id: JobId, promise: &Promise) -> Result<(), ApplyError> {
        if !self.has_issued(id) {
            return Err(ApplyError::unknown(id));
        }
        match self.job(id).is_some_and(|job| self.awaits_first_start(job)) {
            // The plan holds none for a heterogeneous job. The ledger still has it.
            true if !self.is_part(id) => self.set_promise(id, Some(Box::new(promise.clone()))),
            _ => Ok(()),
        }
    }

    /// The job loses its slot.
    pub(super) fn set_promise(
        &mut self,
        id: JobId,
        promise: Option<Box<Promise>>,
    ) -> Result<(), ApplyError> {
        self.drop_slot(id)?;
        if let Some(job) = self.job(id).filter(|_| promise.is_none()).cloned() {
            self.ask_for_review(&job);
        }
        match promise {
            Some(_) => self.promised.insert(id),
            None => self.promised.remove(&id),
        };
        self.count_risk(id, promise.as_ref().is_some_and(|it| it.is_at_risk));
        self.record_mut(id).into_iter().for_each(|it| it.job.promise.clone_from(&promise));
        Ok(())
    }

    /// Comes before the job's promise is changed.
    fn count_risk(&mut self, id: JobId, is_at_risk: bool) {
        if let Some(was) = self.job(id).filter(|job| job.run.is_none()).map(Job::is_at_risk) {
            self.backlog.at_risk = self.backlog.at_risk + u64::from(is_at_risk) - u64::from(was);
        }
    }

    pub(super) fn set_risk(&mut self, id: JobId, is_at_risk: bool) -> Result<(), ApplyError> {
        self.count_risk(id, is_at_risk);
        let promise = self.record_mut(id).and_then(|record| record.job.promise.as_mut());
        promise.ok_or_else(|| ApplyError(format!("job {id} has no promise")))?.is_at_risk =
            is_at_risk;
        Ok(())
    }

    /// Adds the promised jobs that hang on these, however far down a chain.
    pub(crate) fn add_promised_dependents(&self, undone: &mut BTreeSet<JobId>) {
        let mut unvisited: Vec<_> = undone.iter().copied().collect();
        while let Some(target) = unvisited.pop() {
            let owner = |id| self.job(id).map(|job| job.spec.owner.uid);
            let hangs = |id: &JobId| {
                self.is_promised(*id)
                    && owner(*id) == owner(target)
                    && self.job(*id).is_some_and(|it| it.eligible.is_none())
            };
            unvisited
                .extend(self.dependents_of(target).filter(hangs).filter(|id| undone.insert(*id)));
        }
    }

    /// Whether a promise counts on the job's ending by its limit.
    pub(crate) fn has_promised_dependents(&self, job: &Job) -> bool {
        let mut dependents = self.dependents_of(job.id).chain(self.dependents_of(job.origin()));
        !self.promised.is_empty() && dependents.any(|id| self.is_promised(id))
    }

    /// Whether a promise is waiting for this job to start: its own, or its array's.
    pub(super) fn starts_under_promise(&self, id: JobId) -> bool {
        let array = || self.arrays.get(&self.job(id)?.tasks.as_ref()?.array);
        let of_array =
            || array().is_some_and(|it| it.waiting.iter().any(|id| self.is_promised(*id)));
        !self.promised.is_empty() && (self.is_promised(id) || of_array())
    }

    /// An array's promise is for its first task, and goes with that in case a node fails it.
    pub(super) fn keep_array_promise(
        &mut self,
        origin: JobId,
        task: JobId,
    ) -> Result<(), ApplyError> {
        let Some(array) = self.arrays.get(&origin).cloned() else { return Ok(()) };
        for &id in &array.waiting {
            if let Some(promise) = self.job(id).and_then(|it| it.promise.clone()) {
                self.set_promise(id, None)?;
                self.record_mut(task).map(|it| it.job.promise.get_or_insert(promise));
            }
        }
        Ok(())
    }

    pub(super) fn change_limit(&mut self, id: JobId, limit: Limit) -> Result<(), ApplyError> {
        let mut job = self.job(id).ok_or_else(|| ApplyError::unknown(id))?.clone();
        let mut request = Arc::clone(&job.request);
        if limit > job.request.uncut_limit() {
            self.drop_berth(id);
        }
        let limit = Arc::make_mut(&mut request).set_limit(limit);
        request.check().map_err(|cause| ApplyError(format!("job {id}: {cause}")))?;
        let Some(mut run) = job.run.take() else {
            return self.change_waiting(id, |job| job.request = request);
        };
        self.give_up(&job, &run);
        if !run.is_leaving() {
            let window = |limit| self.site.window(limit);
            let moved = run.release_by + window(limit) - window(job.request.time_limit());
            // One that is past its new limit already has still to be stopped.
            let from = run.suspension.map_or(self.now, |it| it.since);
            run.release_by =
                moved.max(run.release_by.min(from + self.site.stopping_time(Span::ZERO)));
        }
        job.request = request;
        self.take_up(&job, &run, Some(self.now))?;
        job.run = Some(run);
        self.record_mut(id).into_iter().for_each(|record| record.job.clone_from(&job));
        self.loosen_plan();
        Ok(())
    }
}

/// Whether the cluster failed the attempt so soon that its promise is open again.
pub(super) fn reopens_promise(run: &Run, ending: &Ending) -> bool {
    ending.outcome == Outcome::Requeued(StopCause::NodeDown) && ending.at <= run.started + PROBATION
}

impl Job {
    /// The last time at which it can start and still end by its deadline.
    pub fn last_start(&self) -> Option<Time> {
        let deadline = self.spec.timing.as_ref()?.deadline?;
        Some(match self.request.least_time_limit() {
            Limit::Finite(limit) => deadline - limit,
            Limit::Unlimited => deadline,
        })
    }
}
