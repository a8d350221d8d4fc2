//! What is different in a fork of a record of Slurm's.

use std::collections::BTreeMap;

use duly_core::{
    ApplyError, Decision, Fact, JobId, JobRef, Name, Order, Span, StartReason, State, Time,
};

use super::{Act, Fork, Halt, Task};

/// Slurm backfills in cycles, by default of 30 s and however long a cycle takes.
const BACKFILL_CYCLE: Span = Span::minutes(1);

/// A task's first start in a fork.
pub(crate) struct FirstStart {
    /// When `decide` first chose it, and for which nodes.
    pub chosen: Time,
    pub nodes: Vec<Name>,
    /// This is later if it waited for Slurm's cycle.
    pub made: Option<Time>,
    /// The record does not have its priority.
    pub is_unranked: bool,
}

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

    /// Duly backfills at once. A job that Slurm started within a cycle from now waits for that.
    pub(super) fn apply_at_slurms_pace(&mut self, decision: &Decision) -> Result<(), Halt> {
        let (mut cycle, mut has_changed) = (None::<Time>, false);
        for fact in &decision.facts {
            let awaited = self.awaited_cycle(fact);
            self.note_choice(fact, awaited.is_none());
            match awaited {
                Some(time) => cycle = Some(cycle.map_or(time, |other| other.min(time))),
                None => {
                    self.apply(fact)?;
                    has_changed = true;
                }
            }
        }
        // Another pass at once would decide the same.
        let next = decision.next.filter(|next| has_changed || cycle.is_none() || *next > self.now);
        self.next_pass = next.into_iter().chain(cycle).min();
        Ok(())
    }

    /// A wait for Slurm's cycle may hide a cause that the record lacks, so it is noted too.
    fn note_choice(&mut self, fact: &Fact, is_made: bool) {
        let Fact::Started(started) = fact else { return };
        let Some(job) = self.state.job(started.job) else { return };
        let (task, nodes, now) = (self.task_of(job), &self.state.cluster().nodes, self.now);
        let Some(starts) = &mut self.every_start else { return };
        let first = starts.entry(task).or_insert_with(|| FirstStart {
            chosen: now,
            nodes: started
                .allocation
                .shares
                .iter()
                .map(|it| nodes[it.node.index()].name.clone())
                .collect(),
            made: None,
            is_unranked: job.priority == 0,
        });
        first.made = first.made.or(is_made.then_some(now));
    }

    /// The start that is in question is never taken from the record.
    fn awaited_cycle(&self, fact: &Fact) -> Option<Time> {
        let Fact::Started(started) = fact else { return None };
        let task = self.task_of(self.state.job(started.job)?);
        let soon = (task, self.now + Span(1))..=(task, self.now + BACKFILL_CYCLE);
        let (_, time) = self.tape.slurm_starts.range(soon).next()?;
        (started.reason == StartReason::Backfill && !self.starts.watches(task.origin))
            .then_some(*time)
    }

    /// From now on it notes each start, to be held against the record's.
    pub fn note_every_start(&mut self) {
        self.every_start = Some(BTreeMap::new());
    }

    pub fn first_starts(&self) -> impl Iterator<Item = (Task, &FirstStart)> {
        self.every_start.iter().flatten().map(|(task, start)| (*task, start))
    }

    /// The first on the tape.
    pub fn slurms_start_of(&self, task: Task) -> Option<Time> {
        let own = (task, Time::MIN)..=(task, Time::MAX);
        self.tape.slurm_starts.range(own).next().map(|(_, at)| *at)
    }

    /// Whether any of the submission's jobs has started, or may start, with no known priority.
    pub fn is_unranked(&self, origin: JobId) -> bool {
        let mut records = self.state.records_of(self.own_id(origin));
        records.any(|job| job.priority == 0 && job.hold.is_none())
            || self.first_starts().any(|(task, start)| task.origin == origin && start.is_unranked)
    }
}
