use std::path::Path;

use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

use super::checkpointer::{Checkpointer, WRITERS_TURN};
use super::files::{Files, Lock};
use super::{connect, schema, wal};
use crate::error::{Fallible, Fault};
use crate::tables::db::{Access, Db};
use crate::tables::{implement_store, journal};
use crate::{Kind, Location, Recovered, StoreError};

/// A live store's cache is this part of it, within the bounds. The system caches the rest.
const CACHED_PART: i64 = 256;
const CACHE_KIB: (i64, i64) = (1 << 10, 32 << 10);
const PAGE_KIB: i64 = 4;
/// In the rough, with the pages of indexes that it touches.
const BYTES_OF_A_ROW: usize = 2 << 10;
/// A WAL that grew past this is cut back when it is next emptied.
const WAL_KEPT_BYTES: i64 = 128 << 20;
/// A bulk load rewrites the same index pages, so it gains from rare checkpoints.
const SIMULATION_CHECKPOINT_PAGES: i64 = 16_000;

/// The one writer of a store on this machine's disk.
#[derive(Debug)]
pub struct SqliteStore {
    checkpointer: Option<Checkpointer>,
    db: Connection,
    files: Files,
    /// What `open` recovered, until it is asked for or outdated.
    recovered: Option<Recovered>,
    /// Last, so that it is released after the connection has closed.
    _lock: Lock,
}

impl SqliteStore {
    /// Opens the store in `dir`, or makes one. It is recovered through a connection that cannot
    /// write before it is opened for writing, so a store that is refused is left as it was.
    pub fn open(dir: &Path, kind: Kind) -> Result<Self, StoreError> {
        let files = Files::new(dir);
        let lock = files.lock().map_err(|fault| fault.in_file(&files.dir))?;
        if let Location::Postgres(database) = Location::of(&files.dir)? {
            return Err(StoreError::Unusable(format!("this cluster's store is {database}")));
        }
        let open = || {
            let _turn = files.take_turn()?;
            if !files.has_database()? {
                files.create_database(kind, |_| Ok(()))?;
            }
            Ok((inspect(&files, kind)?, connect_writer(&files, kind)?))
        };
        let (recovered, db) = open().map_err(|fault: Fault| fault.in_file(&files.database))?;
        let checkpointer = (kind == Kind::Live).then(|| Checkpointer::start(&files.database));
        Ok(Self { checkpointer, db, files, recovered: Some(recovered), _lock: lock })
    }

    fn rebuild(&mut self) -> Result<Recovered, StoreError> {
        match self.recovered.take() {
            Some(recovered) if recovered.length == self.read(journal::length)? => Ok(recovered),
            _ => self.read(journal::recover),
        }
    }

    pub(super) fn read<T>(
        &self,
        read: impl FnOnce(&dyn Db) -> Fallible<T>,
    ) -> Result<T, StoreError> {
        read(&self.db).map_err(|fault| {
            if let Fault::Damaged(_) | Fault::Newer(_) = fault {
                // The error in hand matters more than a failure to spare the file.
                let _ = connect::checkpoint_on_close(&self.db, false);
            }
            fault.in_file(&self.files.database)
        })
    }

    /// If it fails, each read takes a view of its own.
    fn hold_view(&self, is_held: bool) {
        if self.db.is_autocommit() == is_held {
            let statement = self.db.prepare_cached(if is_held { "BEGIN" } else { "ROLLBACK" });
            let _ = statement.and_then(|mut it| it.execute([]));
        }
    }

    fn write<T>(&mut self, write: impl FnOnce(&dyn Db) -> Fallible<T>) -> Result<T, StoreError> {
        self.recovered = None;
        self.hold_view(false);
        let (db, changes) = (&self.db, self.db.total_changes());
        let value = self.read(|_| {
            let transaction = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
            let value = write(db)?;
            if let Err(error) = transaction.commit() {
                let is_uncertain = error.sqlite_error_code() == Some(ErrorCode::SystemIoFailure);
                let fault = Fault::from(error);
                if is_uncertain {
                    // If this fails too, the next commit does the same.
                    let _ = overwrite_failed_commit(db);
                }
                return Err(fault);
            }
            Ok(value)
        })?;
        let bytes = (self.db.total_changes() - changes) as usize * BYTES_OF_A_ROW;
        if self.checkpointer.as_mut().is_some_and(|it| it.note_commit(bytes)) {
            // The old size will do too.
            let _ = fit_cache(&self.db);
        }
        Ok(value)
    }
}

implement_store!(
    SqliteStore,
    fn share_reads(&self, is_on: bool) {
        self.hold_view(is_on)
    }
);

impl Drop for SqliteStore {
    /// Closing empties the WAL only if no reader is left, and a stopped store should be one file.
    fn drop(&mut self) {
        self.checkpointer = None;
        if connect::checkpoints_on_close(&self.db) {
            // If this fails the WAL stays, as after a crash.
            let _ = self.db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        }
    }
}

/// Nobody may be writing.
pub(super) fn inspect(files: &Files, wanted: Kind) -> Fallible<Recovered> {
    let logged = wal::logged_pages(files).map_err(|fault| fault.in_file(&files.wal))?;
    let db = connect::at_rest(files)?;
    (&db as &dyn Db).transaction(Access::Read, || {
        schema::expect(&db, files, wanted)?;
        wal::check_length(&db, files, &logged)?;
        schema::probe(&db)?;
        journal::recover(&db)
    })
}

fn connect_writer(files: &Files, kind: Kind) -> Fallible<Connection> {
    let db = connect::for_writing(&files.database)?;
    schema::use_wal(&db)?;
    match kind {
        Kind::Observed => db.pragma_update(None, "synchronous", "FULL")?,
        Kind::Live => {
            db.pragma_update(None, "synchronous", "FULL")?;
            db.pragma_update(None, "wal_autocheckpoint", WRITERS_TURN)?;
        }
        Kind::Simulation | Kind::Imported => {
            // Promises are added to an import, so its checkpoints wait for the disk.
            let level = if kind == Kind::Imported { "NORMAL" } else { "OFF" };
            db.pragma_update(None, "synchronous", level)?;
            db.pragma_update(None, "wal_autocheckpoint", SIMULATION_CHECKPOINT_PAGES)?;
        }
    }
    match kind {
        Kind::Live => fit_cache(&db)?,
        _ => db.pragma_update(None, "cache_size", -CACHE_KIB.1)?,
    }
    db.pragma_update(None, "journal_size_limit", WAL_KEPT_BYTES)?;
    db.pragma_update(None, "temp_store", "MEMORY")?;
    // The first read makes the WAL and its index, by which a reader knows that there is a writer.
    journal::length(&db)?;
    connect::checkpoint_on_close(&db, true)?;
    Ok(db)
}

fn fit_cache(db: &Connection) -> Fallible<()> {
    let kib = schema::number(db, "page_count")? * PAGE_KIB / CACHED_PART;
    // Setting it makes SQLite prepare every statement again, so it goes in doublings.
    let wanted = -(1 << kib.clamp(CACHE_KIB.0, CACHE_KIB.1).ilog2());
    if schema::number(db, "cache_size")? != wanted {
        db.pragma_update(None, "cache_size", wanted)?;
    }
    Ok(())
}

/// A commit can fail after its last frame is in the WAL, as when the sync fails. This connection
/// ignores those frames, but a restart would revive them, so a write of no effect takes their place.
fn overwrite_failed_commit(db: &Connection) -> Fallible<()> {
    Ok(db.pragma_update(None, "user_version", schema::number(db, "user_version")?)?)
}
