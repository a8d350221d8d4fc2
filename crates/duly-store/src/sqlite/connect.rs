//! The ways to open the database.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::files::{Files, size};
use crate::error::Fallible;

pub(crate) fn for_writing(database: &Path) -> Fallible<Connection> {
    open(database, "mode=rw")
}

/// Reads in step with a writer. It needs a WAL index, which it may change.
pub(super) fn beside_writer(files: &Files) -> Fallible<Connection> {
    for_reading(&files.database)
}

pub(crate) fn for_reading(database: &Path) -> Fallible<Connection> {
    open(database, "mode=ro")
}

/// Reads a store that nobody is writing, and neither makes nor changes any file.
pub(super) fn at_rest(files: &Files) -> Fallible<Connection> {
    if size(&files.wal)?.unwrap_or(0) == 0 {
        return open(&files.database, "mode=ro&immutable=1");
    }
    if size(&files.wal_index)?.is_some() {
        return open(&files.database, "mode=ro&readonly_shm=1");
    }
    // In exclusive mode SQLite builds the WAL's index in memory.
    let db = open(&files.database, "mode=ro&vfs=unix-none")?;
    db.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
    Ok(db)
}

/// Whether closing the connection moves the WAL into the database. At first it does not.
pub(super) fn checkpoint_on_close(db: &Connection, wanted: bool) -> Fallible<()> {
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, !wanted)?;
    Ok(())
}

pub(super) fn checkpoints_on_close(db: &Connection) -> bool {
    db.db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE).is_ok_and(|is_off| !is_off)
}

fn open(database: &Path, options: &str) -> Fallible<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
        | OpenFlags::SQLITE_OPEN_URI
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let db = Connection::open_with_flags(format!("file:{}?{options}", escape(database)), flags)?;
    checkpoint_on_close(&db, false)?;
    // A saved run may come from anyone.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    db.set_prepared_statement_cache_capacity(32);
    Ok(db)
}

fn escape(path: &Path) -> String {
    let escape_byte = |&byte: &u8| match byte {
        b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'.' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    path.as_os_str().as_bytes().iter().map(escape_byte).collect()
}
