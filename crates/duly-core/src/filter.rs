//! Choosing jobs, the same way for reports, for commands and in history.

use crate::{JobId, JobSpec, JobView, Name, Status, TaskSet, Time, Uid};

/// A job passes if it matches some member of each list that is not empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct JobFilter {
    pub jobs: Vec<JobRef>,
    pub users: Vec<Uid>,
    pub names: Vec<Name>,
    pub partitions: Vec<Name>,
    pub accounts: Vec<Name>,
    pub qos: Vec<Name>,
    pub statuses: Vec<Status>,
    /// It runs, or ran, on one of these.
    pub nodes: Vec<Name>,
}

/// A job, a whole array, or some tasks of an array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobRef {
    pub id: JobId,
    pub tasks: Option<TaskSet>,
}

/// Asks for the waiting and running jobs that pass a filter, and perhaps finished ones too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct JobQuery {
    pub filter: JobFilter,
    /// Adds the jobs that ended at or after this time.
    pub ended_since: Option<Time>,
    /// Leaves out the jobs that were submitted after this time.
    pub submitted_until: Option<Time>,
}

impl From<JobId> for JobRef {
    fn from(id: JobId) -> Self {
        Self { id, tasks: None }
    }
}

impl JobRef {
    fn names(&self, job: &JobView) -> bool {
        match (&self.tasks, &job.array) {
            (None, array) => job.id == self.id || array.as_ref().is_some_and(|a| a.id == self.id),
            (Some(tasks), Some(array)) => array.id == self.id && !tasks.is_disjoint(&array.indexes),
            (Some(_), None) => false,
        }
    }
}

impl JobFilter {
    pub fn for_job(id: JobId) -> Self {
        Self { jobs: vec![id.into()], ..Self::default() }
    }

    /// The job if it passes, cut down to the tasks that were named.
    pub fn select(&self, mut job: JobView) -> Option<JobView> {
        if !self.passes_attributes(&job) {
            return None;
        }
        let mut named = TaskSet::new();
        for reference in self.jobs.iter().filter(|reference| reference.names(&job)) {
            match &reference.tasks {
                Some(tasks) => named |= tasks,
                None => return Some(job),
            }
        }
        if self.jobs.is_empty() {
            return Some(job);
        }
        let array = job.array.as_mut().filter(|_| !named.is_empty())?;
        array.indexes &= named;
        Some(job)
    }

    pub(crate) fn passes_spec(&self, spec: &JobSpec) -> bool {
        allows(&self.users, |uid| *uid == spec.owner.uid)
            && allows(&self.names, |name| *name == spec.name)
            && allows(&self.accounts, |name| spec.account.as_ref() == Some(name))
            && allows(&self.qos, |name| spec.qos.as_ref() == Some(name))
    }

    fn passes_attributes(&self, job: &JobView) -> bool {
        let shares = job.run.as_ref().map_or(&[][..], |run| &run.shares);
        self.passes_spec(&job.spec)
            && allows(&self.partitions, |name| job.partitions().contains(name))
            && allows(&self.statuses, |status| *status == job.status())
            && allows(&self.nodes, |name| shares.iter().any(|share| share.node == *name))
    }
}

fn allows<T>(wanted: &[T], matches: impl FnMut(&T) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(matches)
}
