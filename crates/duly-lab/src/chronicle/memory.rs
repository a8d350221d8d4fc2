//! The record of a simulation that is still in memory.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{Entry, JobId, JobQuery, JobView, State, Status, Subject, Time};
use duly_store::{StoreError, Telemetry, mention};

use super::stored::had_finished;
use super::{Chronicle, Readings};
use crate::{Recorder, SimError};

const ENTRIES_BETWEEN_STATES: usize = 1024;

/// All that a store would hold.
#[derive(Default)]
pub struct Memory {
    pub readings: Readings,
    entries: Vec<Entry>,
    /// By the count of entries before each.
    states: BTreeMap<usize, State>,
    /// Positions in `entries`.
    mentions: BTreeSet<(Subject, usize)>,
    promises: BTreeSet<(Time, Subject)>,
    /// Finished jobs and attempts, by origin or leader.
    records: BTreeMap<JobId, Vec<JobView>>,
    /// For the tasks and components that have an id of their own.
    origins: BTreeMap<JobId, JobId>,
    /// Of each id's last record, unless that is its first.
    restarts: BTreeMap<JobId, u32>,
}

impl Recorder for Memory {
    fn record(&mut self, entry: Entry, finished: &mut Vec<JobView>) -> Result<(), SimError> {
        mention::each(&entry, |_, subject| _ = self.mentions.insert((subject, self.entries.len())));
        self.promises.extend(mention::promises(&entry));
        self.entries.push(entry);
        for job in finished.iter() {
            let origin = job.leader().unwrap_or(job.origin());
            self.origins.extend((origin != job.id).then_some((job.id, origin)));
            self.restarts.extend((job.restarts > 0).then_some((job.id, job.restarts)));
            self.records.entry(origin).or_default().push(job.clone());
        }
        Ok(())
    }

    fn reached(&mut self, state: &State) {
        if self.entries.len().is_multiple_of(ENTRIES_BETWEEN_STATES) {
            self.states.insert(self.entries.len(), state.clone());
        }
    }
}

impl Memory {
    /// `state` is what its entries led to.
    pub fn chronicle(&self, state: State) -> MemoryChronicle<'_> {
        MemoryChronicle { memory: self, state, is_foreign: false }
    }

    /// The same for a record of Slurm's.
    pub fn slurms_chronicle(&self, state: State) -> MemoryChronicle<'_> {
        MemoryChronicle { memory: self, state, is_foreign: true }
    }

    /// Every finished job and attempt.
    pub fn finished(&self) -> impl Iterator<Item = &JobView> {
        self.records.values().flatten()
    }

    /// The finished records that the query selects. `state` is what its entries led to.
    pub fn select(&self, state: &State, query: &JobQuery) -> Vec<JobView> {
        let Some(since) = query.ended_since else { return Vec::new() };
        let origin = |id| self.origins.get(&id).copied().unwrap_or(id);
        let named: BTreeSet<_> = query.filter.jobs.iter().map(|job| origin(job.id)).collect();
        let every = named.is_empty().then(|| self.records.values()).into_iter().flatten();
        let records = named.iter().filter_map(|id| self.records.get(id)).chain(every).flatten();
        let selector = query.filter.selector();
        let is_last = |job: &JobView| {
            job.status() != Status::Requeued
                && self.restarts.get(&job.id).is_none_or(|last| *last == job.restarts)
        };
        records
            .filter(|job| had_finished(state, query, job))
            .filter(|job| job.ending().is_some_and(|ending| ending.at >= since))
            .filter(|job| query.submitted_until.is_none_or(|until| job.submitted <= until))
            .filter(|job| query.earlier_attempts || is_last(job))
            .filter_map(|job| selector.select(job.clone()))
            .collect()
    }
}

pub struct MemoryChronicle<'a> {
    memory: &'a Memory,
    state: State,
    is_foreign: bool,
}

impl Chronicle for MemoryChronicle<'_> {
    fn is_foreign(&self) -> bool {
        self.is_foreign
    }

    fn telemetry(&self) -> &dyn Telemetry {
        &self.memory.readings
    }

    fn state(&self) -> &State {
        &self.state
    }

    fn length(&self) -> u64 {
        self.memory.entries.len() as u64
    }

    fn entries(&self, from: u64, limit: usize) -> Result<Vec<Entry>, StoreError> {
        let later = self.memory.entries.iter().skip(from.saturating_sub(1) as usize);
        Ok(later.take(limit).cloned().collect())
    }

    fn entries_about(&self, subject: &Subject) -> Result<Vec<(u64, Entry)>, StoreError> {
        let found = self.memory.mentions.range((subject.clone(), 0)..(subject.clone(), usize::MAX));
        let numbered = |(_, position): &(_, usize)| {
            let mut entry = self.memory.entries[*position].clone();
            mention::narrow(&mut entry, subject);
            (*position as u64 + 1, entry)
        };
        Ok(found.map(numbered).collect())
    }

    fn promised(&self, since: Time, until: Time) -> Result<Vec<Subject>, StoreError> {
        let within = self.memory.promises.iter().filter(|(by, _)| (since..until).contains(by));
        let subjects: BTreeSet<_> = within.map(|(_, subject)| subject.clone()).collect();
        Ok(subjects.into_iter().collect())
    }

    fn state_after(&self, length: u64) -> Result<State, StoreError> {
        let length = length.min(self.length()) as usize;
        let nearest = self.memory.states.range(..=length).next_back();
        let (covered, mut state) = nearest.map(|(at, it)| (*at, it.clone())).unwrap_or_default();
        for entry in &self.memory.entries[covered..length] {
            for fact in &entry.facts {
                state.apply(entry.at, fact).map_err(|it| StoreError::Refused(it.to_string()))?;
            }
        }
        Ok(state)
    }

    fn jobs(&self, query: &JobQuery) -> Result<Vec<JobView>, StoreError> {
        Ok(self.state.views(query).chain(self.memory.select(&self.state, query)).collect())
    }
}
