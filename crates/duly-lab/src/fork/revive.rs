//! Requeueing in a fork a job that had finished in the record.

use duly_core::{Fact, Job, JobView, Revived, TaskSet, admit};

use super::twist::Wish;
use super::{Fork, Halt};

impl Fork<'_> {
    /// What has not finished here is left as it is, since there is nothing to bring back.
    pub(super) fn revive(&mut self, recorded: &Revived) -> Result<(), Halt> {
        let mut revived = recorded.clone();
        let origin = recorded.tasks.as_ref().map_or(recorded.job, |tasks| tasks.array);
        let own = self.own_id(origin);
        let wanted = recorded.tasks.as_ref().map_or(TaskSet::from([0]), |it| it.indexes.clone());
        let is_wanted = |job: &Job| job.tasks.iter().all(|it| !it.indexes.is_disjoint(&wanted));
        if self.state.records_of(own).any(is_wanted) {
            return Ok(());
        }
        let Revived { job, spec, request, dependency, tasks, array, hold, .. } = &mut revived;
        // A task's recorded id is its own only as long as no id has differed from the record's.
        let is_as_recorded = self.own_ids.is_empty() && self.state.has_issued(*job);
        let id = if *job == origin { Some(own) } else { is_as_recorded.then_some(*job) };
        *job = id.filter(|id| self.state.job(*id).is_none()).unwrap_or(self.state.next_job_id());
        tasks.iter_mut().for_each(|tasks| tasks.array = own);
        array.iter_mut().for_each(|array| array.id = own);
        hold.take_if(|_| self.twist.released == Some(origin));
        let indexes = tasks.as_ref().map(|tasks| &tasks.indexes);
        let wish = Wish { origin, indexes, spec, request, dependency, is_running: false };
        self.twist.alter(wish, self.tape, &self.state, self.now);
        self.rename_neighbours(request);
        let past = self.retarget(dependency);

        let is_other = |it: &JobView| it.array.iter().any(|it| it.indexes.is_disjoint(&wanted));
        self.past.entry(own).and_modify(|past| past.retain(is_other));
        self.progress.retain(|task, _| task.origin != origin || !wanted.contains(task.index));
        let mut revived = admit::revive_again(&self.state, self.now, revived, &past);
        if self.keeps_priorities() {
            revived.priority = recorded.priority;
        }
        self.apply(&Fact::Revived(Box::new(revived)))?;
        self.remove_absent(origin)
    }
}
