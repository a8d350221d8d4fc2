//! Writing Slurm's rows down as facts, in the order in which they happened.

mod changing;
mod entering;
mod running;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use duly_core::{Cluster, Entry, Fact, Job, JobId, JobView, NodeId, Policy, Source, State, Time};

use super::floor::Draft;
use super::remarks;
use super::row::Row;
use crate::{Recorder, SimError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Arrive,
    Eligible,
    Start,
    End,
    Suspend,
    Resume,
    /// A spell of the draft begins, or ends. Its number stands for the row.
    Enlarge,
    Restore,
}

/// Slurm's times are whole seconds. Within one, things are put in the order that needs least room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Ends,
    Arrivals,
    /// What ends without having run for a second.
    Passing,
    Starts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Event {
    pub at: Time,
    turn: Turn,
    pub row: u32,
    pub kind: Kind,
}

impl Event {
    /// For one that is put in its place, and not sorted.
    pub fn new(at: Time, row: usize, kind: Kind) -> Self {
        Self { at, turn: Turn::Passing, row: row as u32, kind }
    }
}

/// What an observer's scribe needs so that no row can fail a round.
#[derive(Default)]
pub(super) struct Lenience {
    /// The ids that history has, each with the first count of restarts that is free.
    pub used: HashMap<JobId, u32>,
    /// Why each entry that was passed over cannot have happened.
    pub skipped: Vec<String>,
}

pub(super) struct Scribe<'a> {
    pub state: State,
    recorder: &'a mut dyn Recorder,
    finished: Vec<JobView>,
    /// Slurm gave no job an id from here on.
    spare: JobId,
    /// The rows have Slurm's priorities.
    pub has_priorities: bool,
    /// The arrays that have been submitted.
    pub arrays: HashSet<JobId>,
    /// Finished tasks that may come back: the id and the count of restarts that each then has.
    pub returning: HashMap<(JobId, u32), (JobId, u32)>,
    pub lenience: Option<Lenience>,
}

impl<'a> Scribe<'a> {
    pub fn new(state: State, recorder: &'a mut dyn Recorder, spare: JobId) -> Self {
        let arrays = state.arrays_from(JobId::MIN).map(|array| array.id).collect();
        let (finished, returning) = Default::default();
        Self {
            state,
            recorder,
            finished,
            spare,
            has_priorities: true,
            arrays,
            returning,
            lenience: None,
        }
    }

    /// An entry is never earlier than the last.
    pub fn write(&mut self, at: Time, facts: Vec<Fact>) -> Result<(), SimError> {
        if facts.is_empty() {
            return Ok(());
        }
        let at = at.max(self.state.now());
        let before = self.lenience.as_ref().map(|_| self.state.clone());
        let applied = facts.iter().try_for_each(|fact| {
            self.state.apply(at, fact).map(|finished| self.finished.extend(finished))
        });
        match self.lenience.as_mut().zip(before) {
            None => applied?,
            Some((Lenience { used, skipped }, before)) => {
                let is_known =
                    |job: &&JobView| used.get(&job.id).is_some_and(|it| job.restarts < *it);
                let twice = self.finished.iter().find(is_known);
                let twice = twice.map(|job| format!("job {} has ended already", job.id));
                if let Some(cause) = applied.err().map(|it| it.to_string()).or(twice) {
                    skipped.push(cause);
                    self.finished.clear();
                    self.state = before;
                    return Ok(());
                }
                used.extend(self.finished.iter().map(|job| (job.id, job.restarts + 1)));
            }
        }
        self.recorder.record(Entry { at, source: Source::Input, facts }, &mut self.finished)?;
        self.recorder.reached(&self.state);
        self.finished.clear();
        Ok(())
    }

    /// Says whether the fact could have happened, and so was written.
    pub fn write_if_it_can(&mut self, at: Time, fact: Fact) -> Result<bool, SimError> {
        let can = self.state.clone().apply_and_forget(at.max(self.state.now()), &fact).is_ok();
        self.write(at, Vec::from_iter(can.then_some(fact))).map(|()| can)
    }

    /// New nodes are ready at once.
    pub fn configure(
        &mut self,
        at: Time,
        cluster: Cluster,
        policy: Option<Policy>,
    ) -> Result<(), SimError> {
        let nodes = (0..).map(NodeId).zip(&cluster.nodes);
        let new = nodes.filter(|(_, node)| self.state.node_id(&node.name).is_none());
        let ready: Vec<_> = new.map(|(node, _)| Fact::NodeReady(node)).collect();
        let mut facts = Vec::new();
        if cluster != **self.state.cluster() {
            facts.push(Fact::Configured(Arc::new(cluster)));
        }
        let is_new = |it: &Policy| self.state.policy_version() == 0 || it != &**self.state.policy();
        facts.extend(policy.filter(is_new).map(|it| Fact::PolicyActivated(Arc::new(it))));
        facts.extend(ready);
        self.write(at, facts)
    }

    /// For what happened up to and including `until`. `rows` are in order.
    pub fn draft(&self, cluster: Cluster, rows: &[Row], until: Time) -> Draft {
        let mut events = Vec::with_capacity(3 * rows.len());
        for (place, row) in rows.iter().enumerate() {
            let mut add = |at: Option<Time>, turn, kind| {
                let event = |at| Event { at, turn, row: place as u32, kind };
                events.extend(at.filter(|at| *at <= until).map(event));
            };
            let is_passing = !row.has_begun && (row.start.is_none() || row.start == row.end);
            if !row.has_begun {
                add(Some(row.submit), Turn::Arrivals, Kind::Arrive);
                let is_first = place == 0 || rows[place - 1].task() != row.task();
                let is_news = |at: &Time| *at > row.submit || !is_first || row.live.is_some();
                add(row.eligible.filter(is_news), Turn::Arrivals, Kind::Eligible);
                add(row.start, if is_passing { Turn::Passing } else { Turn::Starts }, Kind::Start);
            }
            add(row.end, if is_passing { Turn::Passing } else { Turn::Ends }, Kind::End);
        }
        events.sort_unstable();
        Draft::new(cluster, &self.state, rows, events, until)
    }

    /// The state must have the draft's cluster.
    pub fn transcribe(
        &mut self,
        rows: &mut [Row],
        draft: &Draft,
        progress: &dyn Fn(u64),
    ) -> Result<(), SimError> {
        let mut ended = 0_u64;
        for &Event { at, row, kind, .. } in &draft.events {
            let place = row as usize;
            match kind {
                Kind::Arrive => self.arrive(at, rows, place)?,
                Kind::Eligible => self.release(at, &rows[place])?,
                Kind::Start => self.start(at, rows, place, draft)?,
                Kind::Suspend => self.suspend(at, rows[place].id)?,
                Kind::Resume => self.resume(at, rows[place].id)?,
                Kind::Enlarge => {
                    let mut cluster = draft.cluster.clone();
                    for (node, cpus) in &draft.spells[place] {
                        cluster.nodes[node.index()].cpus = *cpus;
                    }
                    self.write(at, vec![remarks::enlargement(), Fact::Configured(cluster.into())])?;
                }
                Kind::Restore => self.configure(at, draft.cluster.clone(), None)?,
                Kind::End => {
                    self.end(at, rows, place)?;
                    ended += 1;
                    if ended.is_multiple_of(1024) {
                        progress(ended);
                    }
                }
            }
        }
        Ok(())
    }

    /// Adds the steps of what still runs, and marks where the record ends.
    pub fn close(&mut self, rows: &mut [Row], until: Time) -> Result<(), SimError> {
        for row in rows.iter_mut().filter(|row| row.start.is_some() && row.end.is_none()) {
            let facts = self.steps(row);
            self.write(until, facts)?;
        }
        self.write(until, vec![Fact::Foretold(Vec::new())])
    }

    /// The record that stands for the row's job or its first task, if that waits or runs.
    pub fn find(&self, row: &Row) -> Option<&Job> {
        let holds = |job: &&Job| {
            job.origin() == row.origin
                && job.tasks.as_ref().is_none_or(|it| it.indexes.contains(row.tasks.first()))
        };
        let named = [row.id, row.origin].into_iter().filter_map(|id| self.state.job(id));
        let waiting = || self.state.records_of(row.origin).take_while(|job| job.run.is_none());
        named.into_iter().find(holds).or_else(|| waiting().find(holds))
    }

    /// The fact gives out `id`, which Slurm may have given before the last one.
    fn issuing(&self, id: JobId, fact: Fact) -> Vec<Fact> {
        match self.state.next_job_id() {
            next if id < next => vec![Fact::NextId(id), fact, Fact::NextId(next)],
            _ => vec![fact],
        }
    }

    /// The first count of restarts that history does not have, if it has the id.
    fn used(&self, id: JobId) -> Option<u32> {
        self.lenience.as_ref()?.used.get(&id).copied()
    }

    fn spare_id(&self) -> JobId {
        self.spare.max(self.state.next_job_id())
    }
}
