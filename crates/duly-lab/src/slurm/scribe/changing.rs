//! What happens to a job between its submission and its end.

use std::sync::Arc;

use duly_core::{Amended, Fact, JobId, JobSpec, Request, Suspension, Time};

use super::Scribe;
use crate::SimError;
use crate::slurm::row::Row;

impl Scribe<'_> {
    /// Gives the record the name, account and QOS that `squeue` shows and, while it waits, the request.
    pub fn amend(&mut self, at: Time, row: &Row, id: JobId) -> Result<(), SimError> {
        let Some(job) = self.state.job(id).filter(|_| row.live.is_some()) else { return Ok(()) };
        let (name, account, qos) = (row.name.clone(), row.account.clone(), row.qos.clone());
        let spec = JobSpec { name, account, qos, ..JobSpec::clone(&job.spec) };
        // Once it has started or ended, Slurm shows what it got, and not what it asked for.
        let is_asked = (row.start.is_none() && row.end.is_none())
            || (row.start.is_some()
                && !row
                    .partitions
                    .split(',')
                    .any(|it| job.request.partitions.contains(&it.into())));
        let request = match job.run.is_none() && is_asked {
            true => Arc::new(Request { limit: job.request.limit, ..row.request(&self.state) }),
            false => Arc::clone(&job.request),
        };
        if spec == *job.spec && request == job.request {
            return Ok(());
        }
        let (by, priority, spec) = (spec.owner.uid, job.priority, Arc::new(spec));
        let amended = Amended { job: id, spec, request, priority, dependency: None, by };
        self.write(at, vec![Fact::Amended(Box::new(amended))])
    }

    /// Does nothing unless it runs.
    pub fn suspend(&mut self, at: Time, job: JobId) -> Result<(), SimError> {
        let run = self.state.job(job).and_then(|it| it.run.as_ref());
        if run.is_none_or(|run| run.suspension.is_some()) {
            return Ok(());
        }
        let since = at.max(self.state.now());
        let suspension = Suspension { since, by: None, is_held: true, frees_gpus: false };
        self.write(at, vec![Fact::Suspended { job, suspension }])
    }

    /// Does nothing unless it is suspended.
    pub fn resume(&mut self, at: Time, job: JobId) -> Result<(), SimError> {
        let run = self.state.job(job).and_then(|it| it.run.as_ref());
        let Some((paused, release_by)) =
            run.and_then(|run| Some((run.suspension?, run.release_by)))
        else {
            return Ok(());
        };
        let release_by = release_by + (at.max(self.state.now()) - paused.since);
        // A fork takes the first of these as an input, and decides the second for itself.
        let suspension = Suspension { is_held: false, ..paused };
        self.write(at, vec![Fact::Suspended { job, suspension }, Fact::Resumed { job, release_by }])
    }
}
