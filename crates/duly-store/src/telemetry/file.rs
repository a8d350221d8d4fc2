//! The file of readings: its tables, and the ways to open it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use duly_core::telemetry::Probe;
use rusqlite::Connection;

use crate::error::{Fallible, Fault};
use crate::record::FORMAT;
use crate::sqlite::{connect, fresh_private_file, make_private_dir, with_suffix};

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"DulT");
/// What the log is cut back to, after a burst has made it longer.
const WAL_BYTES: i64 = 4 << 20;

/// A node's own readings are those of job 0. `level` counts how often a row has been thinned.
const SCHEMA: &str = "
    CREATE TABLE readings (
        job INTEGER NOT NULL, attempt INTEGER NOT NULL, node TEXT NOT NULL, at_ms INTEGER NOT NULL,
        level INTEGER NOT NULL, fresh_until_ms INTEGER, record BLOB NOT NULL,
        PRIMARY KEY (job, attempt, node, at_ms)
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX readings_by_age ON readings (level, at_ms);
    CREATE TABLE courses (
        job INTEGER NOT NULL, attempt INTEGER NOT NULL, node TEXT NOT NULL, at_ms INTEGER NOT NULL,
        record BLOB NOT NULL,
        PRIMARY KEY (job, attempt, node)
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX courses_by_age ON courses (at_ms);";

pub(super) fn path_in(dir: &Path) -> PathBuf {
    dir.join("telemetry.db")
}

pub(super) fn key_of(probe: &Probe) -> (i64, u32, &str) {
    match probe {
        Probe::Node(node) => (0, 0, node),
        Probe::Job { job, attempt, node } => (job.0 as i64, *attempt, node),
    }
}

/// A connection, with the inode that it is to. The file may be deleted or replaced at any time.
#[derive(Debug)]
pub(super) struct Opened {
    pub db: Connection,
    inode: u64,
}

impl Opened {
    pub fn for_reading(path: &Path) -> Fallible<Self> {
        Self::with(path, connect::for_reading)
    }

    /// It makes the file if there is none.
    pub fn for_writing(path: &Path) -> Fallible<Self> {
        if !path.try_exists()? {
            create(path)?;
        }
        let opened = Self::with(path, connect::for_writing)?;
        // A loss of power may take the last readings, and leaves the rest sound.
        opened.db.pragma_update(None, "synchronous", "NORMAL")?;
        opened.db.pragma_update(None, "journal_size_limit", WAL_BYTES)?;
        Ok(opened)
    }

    fn with(path: &Path, connect: fn(&Path) -> Fallible<Connection>) -> Fallible<Self> {
        let opened = Self { inode: fs::metadata(path)?.ino(), db: connect(path)? };
        if opened.number("application_id")? != i64::from(APPLICATION_ID) {
            return Err(Fault::damaged("it is not a file of telemetry"));
        }
        match u32::try_from(opened.number("user_version")?) {
            Ok(0) | Err(_) => Err(Fault::damaged("it has no format")),
            Ok(format) if format > FORMAT.into() => Err(Fault::Newer(format)),
            Ok(_) => Ok(opened),
        }
    }

    pub fn is_at(&self, path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|it| it.ino() == self.inode)
    }

    pub fn number(&self, pragma: &str) -> Fallible<i64> {
        Ok(self.db.pragma_query_value(None, pragma, |row| row.get(0))?)
    }
}

/// It appears whole or not at all.
fn create(path: &Path) -> Fallible<()> {
    path.parent().into_iter().try_for_each(make_private_dir)?;
    let draft = with_suffix(path, ".new");
    drop(fresh_private_file(&draft)?);
    let fill = || -> Fallible<()> {
        let db = connect::for_writing(&draft)?;
        db.pragma_update(None, "synchronous", "OFF")?;
        db.pragma_update(None, "journal_mode", "OFF")?;
        db.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
        db.pragma_update(None, "application_id", APPLICATION_ID)?;
        db.pragma_update(None, "user_version", FORMAT)?;
        db.execute_batch(SCHEMA)?;
        db.pragma_update(None, "journal_mode", "WAL")?;
        drop(db);
        // The log of an earlier file would be taken for this one's.
        _ = ["-wal", "-shm"].map(|suffix| fs::remove_file(with_suffix(path, suffix)));
        Ok(fs::rename(&draft, path)?)
    };
    fill().inspect_err(|_| _ = fs::remove_file(&draft))
}
