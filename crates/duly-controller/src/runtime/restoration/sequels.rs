//! What the replaced store shows to have become of the backup's jobs.

use std::ops::ControlFlow;

use duly_core::{Ending, Job, JobFilter, JobId, JobQuery, JobRef, State, TaskSet, Time};
use duly_store::{History, StoreError};

#[derive(Default)]
pub(super) struct Sequels {
    /// The attempts that ran at the backup and were their jobs' last, in the order of their ends.
    pub ends: Vec<(JobId, Ending)>,
    /// The jobs and tasks that waited at the backup, and have started or been withdrawn since.
    pub waiting: Vec<(JobId, JobRef)>,
    /// The other jobs that ran at the backup, and have started again or been cancelled since.
    pub running: Vec<JobId>,
}

impl Sequels {
    pub fn read(backup: &State, later: &State, history: &History) -> Result<Self, StoreError> {
        let (mut sequels, mut gone) = (Self::default(), Vec::new());
        for (job, _) in backup.jobs_from(JobId::MIN) {
            match (&job.run, later.job(job.id)) {
                (None, _) => sequels.waiting.extend(overtaken(job, later).map(|it| (job.id, it))),
                (Some(_), None) => gone.push(job.id),
                (Some(_), Some(now)) => {
                    let is_as_foreseen = match &now.run {
                        Some(run) => now.restarts == job.restarts && run.cancelled_by.is_none(),
                        None => now.restarts == job.restarts.saturating_add(1),
                    };
                    sequels.running.extend((!is_as_foreseen).then_some(job.id));
                }
            }
        }
        if gone.is_empty() {
            return Ok(sequels);
        }
        let jobs = gone.iter().copied().map(JobRef::from).collect();
        let filter = JobFilter { jobs, ..JobFilter::default() };
        let query = JobQuery { filter, ended_since: Some(Time::MIN), ..JobQuery::default() };
        history.each(&query, |ended| {
            let is_same = backup.job(ended.id).is_some_and(|it| it.restarts == ended.restarts);
            if let (true, Ok(position), Some(ending)) =
                (is_same, gone.binary_search(&ended.id), ended.ending())
            {
                sequels.ends.push((gone.remove(position), ending.clone()));
            }
            ControlFlow::Continue(())
        })?;
        sequels.ends.sort_by_key(|(_, ending)| ending.at);
        sequels.running.extend(gone);
        Ok(sequels)
    }
}

/// The part of a waiting job that no longer waits for that same attempt.
fn overtaken(job: &Job, later: &State) -> Option<JobRef> {
    let waits = |now: &&Job| now.run.is_none() && now.restarts == job.restarts;
    let Some(tasks) = &job.tasks else {
        return later.job(job.id).filter(waits).is_none().then(|| job.id.into());
    };
    let still = later.records_of(tasks.array).filter(waits).filter_map(|it| it.tasks.as_ref());
    let rest: TaskSet = still.fold(tasks.indexes.clone(), |rest, it| rest - &it.indexes);
    (!rest.is_empty()).then_some(JobRef { id: tasks.array, tasks: Some(rest) })
}
