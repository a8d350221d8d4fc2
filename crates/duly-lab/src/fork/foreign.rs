//! What is different in a fork of a record of Slurm's.

use std::collections::BTreeMap;

use duly_core::{ApplyError, Fact, JobId, JobRef, Order, State, Time};

use super::{Act, Fork, Halt, Task};

/// Slurm knew of no promise, so none may hold a slot in a fork.
pub(super) fn forget_promises(state: &mut State) -> Result<(), ApplyError> {
    let jobs = state.jobs_from(JobId::MIN).map(|(job, _)| job);
    let promised = jobs.filter(|job| job.promise.is_some() && job.run.is_none());
    let promised: Vec<_> = promised.map(|job| job.id).collect();
    let mut voids = promised.into_iter().map(|job| Fact::PromiseVoided { job });
    voids.try_for_each(|fact| state.apply_and_forget(state.now(), &fact))
}

/// Slurm's priorities are inputs: one act for each job.
pub(super) fn rerankings<'a>(state: &'a State, fact: &'a Fact) -> impl Iterator<Item = Act> {
    let all = if let Fact::Reranked { priorities, .. } = fact { &priorities[..] } else { &[] };
    all.iter().filter_map(|&(id, priority)| {
        let job = state.job(id)?;
        let tasks = job.tasks.as_ref().map(|tasks| tasks.indexes.clone());
        Some(Act::About { jobs: JobRef { id: job.origin(), tasks }, fact: ranking(id, priority) })
    })
}

fn ranking(job: JobId, priority: u32) -> Fact {
    Fact::Reranked { begins_sweep: false, priorities: vec![(job, priority)], next: None }
}

impl Fork<'_> {
    /// A record that has Slurm's priorities is kept under the order that never moves them.
    pub(super) fn keeps_priorities(&self) -> bool {
        self.tape.is_foreign && self.state.policy().order == Order::Submission
    }

    pub(super) fn rerank(&mut self, own: JobId, priority: u32) -> Result<(), Halt> {
        match self.state.job(own).is_some_and(|job| job.run.is_none()) {
            true => self.apply(&ranking(own, priority)),
            false => Ok(()),
        }
    }

    /// From now on it notes each start, to be held against the record's.
    pub fn note_every_start(&mut self) {
        self.every_start = Some(BTreeMap::new());
    }

    pub fn first_start_of(&self, task: Task) -> Option<Time> {
        self.every_start.as_ref()?.get(&task).copied()
    }
}
