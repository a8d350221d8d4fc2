//! Writing a simulation to a store, just as a live cluster would have.

use duly_core::{Entry, JobView, State};
use duly_store::{Batch, Snapshot, Store, StoreError};

use crate::{Recorder, SimError};

const FACTS_IN_A_COMMIT: usize = 20_000;

pub struct Saver<S> {
    store: S,
    batch: Batch,
    facts: usize,
    journal_length: u64,
}

impl<S: Store> Saver<S> {
    /// The store must be empty.
    pub fn new(store: S) -> Self {
        Self { store, batch: Batch::default(), facts: 0, journal_length: 0 }
    }

    /// Writes what is left, and a snapshot of the final state.
    pub fn finish(mut self, state: State) -> Result<(), StoreError> {
        self.commit()?;
        let mut snapshot = Snapshot::new(state, self.journal_length);
        while !self.store.write_snapshot_part(&mut snapshot)? {}
        Ok(())
    }

    fn commit(&mut self) -> Result<(), StoreError> {
        let batch = std::mem::take(&mut self.batch);
        self.store.commit(self.journal_length + 1, &batch)?;
        self.journal_length += batch.entries.len() as u64;
        self.facts = 0;
        Ok(())
    }
}

impl<S: Store> Recorder for Saver<S> {
    fn record(&mut self, entry: Entry, finished: &mut Vec<JobView>) -> Result<(), SimError> {
        self.facts += entry.facts.len();
        self.batch.entries.push(entry);
        self.batch.finished.append(finished);
        if self.facts >= FACTS_IN_A_COMMIT {
            self.commit()?;
        }
        Ok(())
    }
}
