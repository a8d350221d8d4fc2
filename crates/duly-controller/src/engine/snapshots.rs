//! When snapshots are begun, and how fast they are written. Both bound what a restart must replay.

use duly_core::State;
use duly_store::{Snapshot, Store};

/// A snapshot costs as much as the state is large, so a large state gets them seldom. Replaying a
/// fact costs about as much as loading this many jobs.
const JOBS_FOR_A_FACT: u64 = 5;
/// With so many jobs, the store has a thread of its own encode a snapshot.
const LARGE_STATE: usize = 5000;
/// However busy the engine is, a snapshot is whole after about half of the facts between two.
const FACTS_FOR_A_PART: u64 = 50;
const MOST_PARTS_AT_ONCE: u64 = 16;

pub(super) struct Snapshots {
    /// The fewest facts between two.
    interval: u64,
    facts_since: u64,
    under_way: Option<Snapshot>,
    /// Of the one under way.
    parts_written: u64,
}

impl Snapshots {
    pub fn new(interval: u64, facts_since: u64) -> Self {
        Self { interval, facts_since, under_way: None, parts_written: 0 }
    }

    /// `state` is the result of the journal's `length` entries.
    pub fn note_commit(&mut self, state: &State, length: u64, facts: u64) {
        self.facts_since += facts;
        let interval = self.interval.max(state.job_count() as u64 / JOBS_FOR_A_FACT);
        if self.facts_since >= interval && self.under_way.is_none() {
            let is_large = state.job_count() >= LARGE_STATE;
            let begin = if is_large { Snapshot::encoded_aside } else { Snapshot::new };
            *self = Self {
                under_way: Some(begin(state.clone(), length)),
                ..Self::new(self.interval, 0)
            };
        }
    }

    /// Returns whether more is to come.
    pub fn advance(&mut self, store: &mut impl Store) -> bool {
        let owed = (self.facts_since / FACTS_FOR_A_PART).saturating_sub(self.parts_written);
        for _ in 0..owed.clamp(1, MOST_PARTS_AT_ONCE) {
            self.parts_written += 1;
            self.under_way.take_if(|snapshot| {
                store.write_snapshot_part(snapshot).unwrap_or_else(|error| {
                    tracing::warn!("a snapshot was given up: {error}");
                    true
                })
            });
        }
        self.under_way.is_some()
    }
}
