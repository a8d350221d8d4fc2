//! Choosing jobs, the same way for reports, for commands and in history.

use std::collections::BTreeMap;

use crate::{Job, JobId, JobSpec, JobView, Name, Status, TaskSet, Time, Uid};

/// A job passes if it matches some member of each list that is not empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct JobFilter {
    pub jobs: Vec<JobRef>,
    pub users: Vec<Uid>,
    pub names: Vec<Name>,
    pub names_in_any_case: Vec<Name>,
    pub partitions: Vec<Name>,
    pub accounts: Vec<Name>,
    pub qos: Vec<Name>,
    pub statuses: Vec<Status>,
    pub reservations: Vec<Name>,
    /// It runs, or ran, on one of these.
    pub nodes: Vec<Name>,
}

/// A job, a whole array, or some tasks of an array. A heterogeneous job goes by its leader's id, and
/// its `tasks` are its components' offsets.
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
    /// With `ended_since`, adds the attempts that were requeued, each as a record of its own. One
    /// that was requeued after its end keeps that ending.
    pub earlier_attempts: bool,
}

impl From<JobId> for JobRef {
    fn from(id: JobId) -> Self {
        Self { id, tasks: None }
    }
}

/// A filter that is ready for many jobs.
pub struct Selector<'a> {
    filter: &'a JobFilter,
    /// The tasks that are named of each id, unless it is named whole.
    named: BTreeMap<JobId, Option<TaskSet>>,
}

impl Selector<'_> {
    /// The job if it passes, cut down to the tasks that were named.
    pub fn select(&self, mut job: JobView) -> Option<JobView> {
        if !self.filter.passes_attributes(&job) {
            return None;
        }
        let is_whole = |id| matches!(self.named.get(&id), Some(None));
        if self.named.is_empty() || is_whole(job.id) || is_whole(job.origin()) {
            return Some(job);
        }
        if let Some(part) = job.spec.part {
            let named = self.named.get(&part.leader(job.id))?.as_ref();
            return named.is_none_or(|it| it.contains(part.offset.into())).then_some(job);
        }
        let array = job.array.as_mut()?;
        array.indexes &= self.named.get(&array.id)?.as_ref()?;
        (!array.indexes.is_empty()).then_some(job)
    }
}

impl JobFilter {
    pub fn for_job(id: JobId) -> Self {
        Self { jobs: vec![id.into()], ..Self::default() }
    }

    pub fn selector(&self) -> Selector<'_> {
        let mut named = BTreeMap::new();
        for reference in &self.jobs {
            match (named.entry(reference.id).or_insert(Some(TaskSet::new())), &reference.tasks) {
                (Some(known), Some(tasks)) => *known |= tasks,
                (known, _) => *known = None,
            }
        }
        Selector { filter: self, named }
    }

    /// If not, it asks only for jobs that have ended.
    pub(crate) fn may_pass_live(&self) -> bool {
        use Status::{Running, Stopping, Suspended, Waiting};
        allows(&self.statuses, |it| matches!(it, Waiting | Running | Stopping | Suspended))
    }

    /// It needs no view, and so no reason, which is most of a view's cost.
    pub(crate) fn might_pass(&self, job: &Job) -> bool {
        let may_have = |status: &Status| (*status == Status::Waiting) == job.run.is_none();
        allows(&self.statuses, may_have)
            && (self.nodes.is_empty() || job.run.is_some())
            && self.passes_spec(&job.spec)
    }

    pub(crate) fn passes_spec(&self, spec: &JobSpec) -> bool {
        allows(&self.users, |uid| *uid == spec.owner.uid)
            && allows(&self.names, |name| *name == spec.name)
            && allows(&self.names_in_any_case, |name| name.eq_ignore_ascii_case(&spec.name))
            && allows(&self.accounts, |name| spec.account.as_ref() == Some(name))
            && allows(&self.qos, |name| spec.qos.as_ref() == Some(name))
    }

    fn passes_attributes(&self, job: &JobView) -> bool {
        let shares = job.run.as_ref().map_or(&[][..], |run| &run.shares);
        self.passes_spec(&job.spec)
            && allows(&self.partitions, |name| job.partitions().contains(name))
            && allows(&self.reservations, |name| job.request.reservation.as_ref() == Some(name))
            && allows(&self.statuses, |status| *status == job.status())
            && allows(&self.nodes, |name| shares.iter().any(|share| share.node == *name))
    }
}

fn allows<T>(wanted: &[T], matches: impl FnMut(&T) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(matches)
}
