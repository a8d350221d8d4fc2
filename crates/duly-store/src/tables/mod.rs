//! The tables, and every statement about them. They are the same on both engines.

pub mod blobs;
pub mod copy;
pub mod db;
pub mod finished;
pub mod horizon;
pub mod journal;
pub mod mentions;
pub mod newest;
pub mod papers;
pub mod prune;
mod search;
pub mod snapshots;
mod thinning;

use self::db::Db;
use crate::Batch;
use crate::error::Fallible;

pub const SCHEMA: &str = include_str!("schema.sql");

/// The journal comes first: its row in `store` is the lock that keeps pruning away from the blobs.
pub fn commit(db: &dyn Db, first_seq: u64, batch: &Batch) -> Fallible<()> {
    journal::append(db, first_seq, &batch.entries)?;
    blobs::insert(db, &batch.blobs)?;
    papers::write(db, &batch.papers)?;
    finished::insert(db, &batch.finished)
}

/// Implements `Store` for a type that has the methods `read`, `write` and `rebuild`.
macro_rules! implement_store {
    ($type:ty $(, $more:item)*) => {
        const _: () = {
            use duly_core::{BlobId, Entry, JobId, JobQuery, JobView, SubmissionKey, Uid};
            use $crate::tables::{self, blobs, finished, journal, snapshots};
            use $crate::{Batch, Recovered, Snapshot, Store, StoreError};

            impl Store for $type {
                $($more)*

                fn recover(&mut self) -> Result<Recovered, StoreError> {
                    self.rebuild()
                }

                fn commit(&mut self, first_seq: u64, batch: &Batch) -> Result<(), StoreError> {
                    self.write(|db| tables::commit(db, first_seq, batch))
                }

                fn job_for_key(
                    &self,
                    owner: Uid,
                    key: SubmissionKey,
                ) -> Result<Option<JobId>, StoreError> {
                    self.read(|db| journal::job_for_key(db, owner, key))
                }

                fn blob(&self, id: BlobId) -> Result<Vec<u8>, StoreError> {
                    self.read(|db| blobs::read(db, id))
                }

                fn finished(&self, query: &JobQuery) -> Result<Vec<JobView>, StoreError> {
                    self.read(|db| finished::list(db, query, finished::MOST_SORTED))
                }

                fn entries(&self, from_seq: u64, limit: usize) -> Result<Vec<Entry>, StoreError> {
                    self.read(|db| journal::entries(db, from_seq, limit))
                }

                fn write_snapshot_part(&mut self, it: &mut Snapshot) -> Result<bool, StoreError> {
                    let step = self.write(|db| snapshots::step(db, it))?;
                    (it.id, it.cursor) = (Some(step.id), step.cursor);
                    Ok(step.is_done)
                }
            }
        };
    };
}
pub(crate) use implement_store;
