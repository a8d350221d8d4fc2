use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;

use duly_core::{BlobId, Entry, JobQuery, JobView, State, Subject, Time};

use crate::error::Fallible;
use crate::mention::Topic;
use crate::postgres::{Purpose, Session};
use crate::sqlite::Reader;
use crate::tables::db::{Access, Db};
use crate::tables::{blobs, finished, horizon, journal, mentions, papers};
use crate::telemetry::StoredTelemetry;
use crate::{Horizon, Kind, Location, Recovered, StoreError, Telemetry};

/// Reads finished jobs and the journal, beside a writer or with none. It takes no lock, and needs
/// no right to write. Its calls block.
#[derive(Debug)]
pub struct History {
    kind: Kind,
    source: Source,
    telemetry: StoredTelemetry,
}

#[derive(Debug)]
enum Source {
    Sqlite(Box<Reader>),
    Postgres(Box<Session>),
}

impl History {
    /// The SQLite store in `dir`.
    pub fn open(dir: &Path) -> Result<Self, StoreError> {
        let (reader, kind) = Reader::open(dir)?;
        let telemetry = StoredTelemetry::new(Some(dir));
        Ok(Self { kind, source: Source::Sqlite(Box::new(reader)), telemetry })
    }

    pub fn at(location: &Location) -> Result<Self, StoreError> {
        match location {
            Location::Dir(dir) => Self::open(dir),
            Location::Postgres(database) => {
                let session = Session::open(database, Purpose::Read)?;
                let telemetry = StoredTelemetry::new(database.1.as_deref());
                Ok(Self {
                    kind: Kind::Live,
                    source: Source::Postgres(Box::new(session)),
                    telemetry,
                })
            }
        }
    }

    /// How many entries the journal has had.
    pub fn length(&self) -> Result<u64, StoreError> {
        self.read(journal::length)
    }

    /// How far the journal was pruned, if it ever was.
    pub fn horizon(&self) -> Result<Option<Horizon>, StoreError> {
        self.read(horizon::read)
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// What cannot be read of it is missing, and is no error.
    pub fn telemetry(&self) -> &dyn Telemetry {
        &self.telemetry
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

    /// The last record of each of the newest `count` jobs or arrays that have a lower id, newest
    /// first. One that has been requeued, or has tasks left, may not have finished.
    pub fn newest(
        &self,
        among: crate::Among,
        before: duly_core::JobId,
        count: usize,
    ) -> Result<Vec<JobView>, StoreError> {
        self.read(|db| crate::tables::newest::list(db, among, before, count))
    }

    /// At most `limit` entries, from number `from_seq` on. The first is number 1.
    pub fn entries(&self, from_seq: u64, limit: usize) -> Result<Vec<Entry>, StoreError> {
        self.read(|db| journal::entries(db, from_seq, limit))
    }

    /// As [`Self::each`], for those beyond a place.
    pub fn each_after(
        &self,
        query: &JobQuery,
        place: finished::Place,
        visit: impl FnMut(JobView) -> ControlFlow<()>,
    ) -> Result<(), StoreError> {
        self.read(|db| finished::each_after(db, query, place, visit))
    }

    /// The state after the last entry, with the jobs that had not finished by then.
    pub fn state(&self) -> Result<State, StoreError> {
        Ok(self.present()?.state)
    }

    pub fn present(&self) -> Result<Recovered, StoreError> {
        self.read(journal::recover)
    }

    /// The state after the first `length` entries, from the nearest snapshot before it.
    pub fn state_after(
        &self,
        length: u64,
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<State, StoreError> {
        self.read(|db| journal::state_after(db, length, is_wanted))
    }

    /// Visits in order, of the first `length` entries, those about any of the subjects. Of a job's
    /// slots, and of its forecasts, it finds only the first 100 and the last 400. `visit` must
    /// not read the store.
    pub fn each_about(
        &self,
        subjects: &[Subject],
        topics: &[Topic],
        length: u64,
        visit: impl FnMut(u64, Entry),
    ) -> Result<(), StoreError> {
        self.read(|db| {
            db.transaction(Access::Read, || {
                journal::each_of(db, &mentions::find(db, subjects, topics, length)?, visit)
            })
        })
    }

    /// All that the first `length` entries promised a start from `since` and before `until`.
    pub fn promised(
        &self,
        since: Time,
        until: Time,
        length: u64,
    ) -> Result<Vec<Subject>, StoreError> {
        self.read(|db| mentions::promised(db, since, until, length))
    }

    /// The number of the last of the first `length` entries that configured the cluster.
    pub fn configuration(&self, length: u64) -> Result<Option<u64>, StoreError> {
        self.read(|db| mentions::configuration(db, length))
    }

    /// The content, checked against its hash.
    pub fn blob(&self, id: BlobId) -> Result<Vec<u8>, StoreError> {
        self.read(|db| blobs::read(db, id))
    }

    /// The papers whose names begin with `prefix`.
    pub fn papers(&self, prefix: &str) -> Result<BTreeMap<String, Vec<u8>>, StoreError> {
        self.read(|db| papers::read(db, prefix))
    }

    fn read<T>(&self, read: impl FnOnce(&dyn Db) -> Fallible<T>) -> Result<T, StoreError> {
        match &self.source {
            Source::Sqlite(reader) => reader.read(read),
            Source::Postgres(session) => session.run(|db| read(db)),
        }
    }
}
