use std::ops::ControlFlow;
use std::path::Path;

use duly_core::{BlobId, Entry, JobQuery, JobView, State};
use rusqlite::Connection;

use super::files::{Files, size};
use super::{blobs, connect, finished, journal, schema};
use crate::error::{Fallible, Fault};
use crate::{Kind, StoreError};

/// The least that a working WAL index has. A writer that found the disk full leaves a shorter one.
const WAL_INDEX_BYTES: u64 = 32 << 10;

/// Reads finished jobs and the journal, beside a writer or with none. It takes no lock, and needs
/// no right to write.
#[derive(Debug)]
pub struct History {
    files: Files,
    kind: Kind,
    /// A connection to a store at rest would miss a later writer, so that kind is never kept.
    beside_writer: Option<Connection>,
}

impl History {
    pub fn open(dir: &Path) -> Result<Self, StoreError> {
        let files = Files::new(dir);
        let identify = || {
            let (db, is_beside_writer) = connect_to(&files)?;
            Ok((schema::identify(&db)?, is_beside_writer.then_some(db)))
        };
        let (kind, beside_writer) =
            identify().map_err(|fault: Fault| fault.in_file(&files.database))?;
        Ok(Self { files, kind, beside_writer })
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Visits the finished jobs that the query selects, by origin, first task and attempt. There
    /// are none without `ended_since`.
    pub fn each(
        &self,
        query: &JobQuery,
        visit: impl FnMut(JobView) -> ControlFlow<()>,
    ) -> Result<(), StoreError> {
        self.read(|db| finished::each(db, query, finished::MOST_SORTED, visit))
    }

    /// At most `limit` entries, from number `from_seq` on. The first is number 1.
    pub fn entries(&self, from_seq: u64, limit: usize) -> Result<Vec<Entry>, StoreError> {
        self.read(|db| journal::entries(&*db.unchecked_transaction()?, from_seq, limit))
    }

    /// The state after the last entry, with the jobs that had not finished by then.
    pub fn state(&self) -> Result<State, StoreError> {
        self.read(|db| Ok(journal::recover(&*db.unchecked_transaction()?)?.state))
    }

    /// The content, checked against its hash.
    pub fn blob(&self, id: BlobId) -> Result<Vec<u8>, StoreError> {
        self.read(|db| blobs::read(db, id))
    }

    fn read<T>(&self, read: impl FnOnce(&Connection) -> Fallible<T>) -> Result<T, StoreError> {
        match &self.beside_writer {
            Some(db) => read(db),
            None => connect_to(&self.files).and_then(|(db, _)| read(&db)),
        }
        .map_err(|fault| fault.in_file(&self.files.database))
    }
}

/// A connection, and whether it follows a writer. An open store always has a WAL index.
fn connect_to(files: &Files) -> Fallible<(Connection, bool)> {
    if !files.has_database()? {
        return Err(StoreError::Absent { dir: files.dir.clone() }.into());
    }
    if size(&files.wal)?.is_some() && size(&files.wal_index)? >= Some(WAL_INDEX_BYTES) {
        Ok((connect::beside_writer(files)?, true))
    } else {
        Ok((connect::at_rest(files)?, false))
    }
}
