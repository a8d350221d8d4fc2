//! A cluster's whole record, live, saved or still in a simulation's memory.

mod memory;
mod readings;
mod roster;
mod stored;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use duly_core::{Cluster, Entry, JobId, JobQuery, JobView, Name, State, Subject, Time, Uid};
use duly_store::{Among, Horizon, StoreError, Telemetry, Unmeasured};
pub use memory::{Memory, MemoryChronicle};
pub use readings::Readings;
pub(crate) use roster::Roster;
pub use stored::{StoredChronicle, each_finished};

/// Entries count from 1. Nothing that it gives is later than `state`.
pub trait Chronicle {
    /// The present.
    fn state(&self) -> &State;

    /// How many entries led to the present.
    fn length(&self) -> u64;

    /// Before it, only entries about promises, reservations and people's acts are left.
    fn horizon(&self) -> Result<Option<Horizon>, StoreError> {
        Ok(None)
    }

    /// At most `limit`, from number `from` on.
    fn entries(&self, from: u64, limit: usize) -> Result<Vec<Entry>, StoreError>;

    /// In order and with their numbers, the entries with its submission or making, its promises,
    /// its slots, its forecasts, its audits, its findings and its
    /// readiness. They lack other jobs' slots and forecasts.
    /// Of very many slots or forecasts, only the first and the last hundreds may be there.
    fn entries_about(&self, subject: &Subject) -> Result<Vec<(u64, Entry)>, StoreError>;

    /// All that was promised a start from `since` and before `until`.
    fn promised(&self, since: Time, until: Time) -> Result<Vec<Subject>, StoreError>;

    /// The state after the first `length` entries, from the nearest snapshot.
    fn state_after(&self, length: u64) -> Result<State, StoreError>;

    /// Those that wait or run, and those that have finished.
    fn jobs(&self, query: &JobQuery) -> Result<Vec<JobView>, StoreError>;

    /// As `jobs`, until `visit` has had enough.
    fn each_job(
        &self,
        query: &JobQuery,
        visit: &mut dyn FnMut(JobView) -> ControlFlow<()>,
    ) -> Result<(), StoreError> {
        _ = self.jobs(query)?.into_iter().try_for_each(visit);
        Ok(())
    }

    /// As [`History::newest`](duly_store::History::newest).
    fn newest(
        &self,
        among: Among,
        before: JobId,
        count: usize,
    ) -> Result<Vec<JobView>, StoreError> {
        let mut jobs =
            self.jobs(&JobQuery { ended_since: Some(Time::MIN), ..JobQuery::default() })?;
        jobs.retain(|job| {
            let is_among = match among {
                Among::All => true,
                Among::OwnedBy(uid) => job.spec.owner.uid == uid,
                Among::Named(name) => *job.spec.name == *name,
            };
            is_among && job.ending().is_some() && job.origin() < before
        });
        jobs.sort_by_key(|job| std::cmp::Reverse(job.origin()));
        jobs.dedup_by_key(|job| job.origin());
        jobs.truncate(count);
        Ok(jobs)
    }

    /// A simulation's users are made up, but for root.
    fn user_name(&self, uid: Uid) -> Option<Name> {
        (uid == Uid(0)).then(|| "root".into())
    }

    /// Visits in order the finished jobs that lie beyond a place in history.
    fn each_ended_after(
        &self,
        query: &JobQuery,
        place: duly_store::Place,
        visit: &mut dyn FnMut(JobView) -> ControlFlow<()>,
    ) -> Result<(), StoreError> {
        let mut jobs = self.jobs(query)?;
        jobs.retain(|job| job.ending().is_some() && duly_store::Place::of(job) > place);
        jobs.sort_by_key(duly_store::Place::of);
        _ = jobs.into_iter().try_for_each(visit);
        Ok(())
    }

    /// As `entries_about`, for many at once, and perhaps without those of slots and forecasts.
    fn courses_of(&self, subjects: &[Subject]) -> Result<Vec<(u64, Entry)>, StoreError> {
        let mut entries = BTreeMap::new();
        for subject in subjects {
            entries.extend(self.entries_about(subject)?);
        }
        Ok(entries.into_iter().collect())
    }

    /// As `courses_of`, for a course that is too long to hold.
    fn each_of_course(
        &self,
        subject: &Subject,
        visit: &mut dyn FnMut(Entry),
    ) -> Result<(), StoreError> {
        self.entries_about(subject)?.into_iter().for_each(|(_, entry)| visit(entry));
        Ok(())
    }

    /// The cluster whose nodes are meant after the first `length` entries.
    fn cluster_after(&self, length: u64) -> Result<Arc<Cluster>, StoreError> {
        Ok(Arc::clone(self.state_after(length)?.cluster()))
    }

    /// It is kept outside the journal, so it may be later than `state`.
    fn telemetry(&self) -> &dyn Telemetry {
        &Unmeasured
    }

    /// What a controller has filed under that name, beside the journal.
    fn paper(&self, _name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(None)
    }

    /// Whether Slurm made the decisions, and Duly only wrote them down.
    fn is_foreign(&self) -> bool {
        false
    }

    /// Whether somebody still waits for the answer. If not, reads fail, and long work should stop.
    fn is_wanted(&self) -> bool {
        true
    }
}

impl dyn Chronicle + '_ {
    /// Every entry after this number is there, and so is every state from then on.
    pub fn pruned_length(&self) -> Result<u64, StoreError> {
        Ok(self.horizon()?.map_or(0, |horizon| horizon.length))
    }

    /// How many entries came before `time`.
    pub fn length_before(&self, time: Time) -> Result<u64, StoreError> {
        let (mut before, mut most) = (self.pruned_length()?, self.length());
        if let Some(horizon) = self.horizon()?.filter(|it| time < it.since) {
            return Err(StoreError::Pruned(horizon));
        }
        while before < most {
            let middle = (before + most).div_ceil(2);
            match self.entries(middle, 1)?.first() {
                Some(entry) if entry.at < time => before = middle,
                _ => most = middle - 1,
            }
        }
        Ok(before)
    }
}
