//! Making a database, and telling whether one is ours.

use rusqlite::Connection;

use super::files::Files;
use crate::error::{Fallible, Fault};
use crate::record::FORMAT;
use crate::tables::SCHEMA;
use crate::{Kind, StoreError};

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Duly");

fn kind_word(kind: Kind) -> &'static str {
    match kind {
        Kind::Live => "live",
        Kind::Simulation => "simulation",
        Kind::Imported => "imported",
        Kind::Observed => "observed",
    }
}

/// Fills an empty file that nothing else reads yet, and that is thrown away if this fails.
pub(super) fn create(db: &Connection, kind: Kind) -> Fallible<()> {
    db.pragma_update(None, "synchronous", "OFF")?;
    db.pragma_update(None, "journal_mode", "OFF")?;
    db.pragma_update(None, "application_id", APPLICATION_ID)?;
    db.pragma_update(None, "user_version", FORMAT)?;
    db.execute_batch(SCHEMA)?;
    db.execute("INSERT INTO store (kind, journal_length) VALUES (?1, 0)", [kind_word(kind)])?;
    Ok(())
}

pub(super) fn change_kind(db: &Connection, kind: Kind) -> Fallible<()> {
    db.execute("UPDATE store SET kind = ?1", [kind_word(kind)])?;
    Ok(())
}

/// Writes nothing if the database has a WAL already.
pub(super) fn use_wal(db: &Connection) -> Fallible<()> {
    let mode: String = db.query_row("PRAGMA journal_mode = WAL", [], |row| row.get(0))?;
    if mode == "wal" { Ok(()) } else { Err(Fault::Io("SQLite cannot keep a WAL here".into())) }
}

pub(super) fn identify(db: &Connection) -> Fallible<Kind> {
    if number(db, "application_id")? != i64::from(APPLICATION_ID) {
        return Err(Fault::damaged("it is not a Duly store"));
    }
    match u32::try_from(number(db, "user_version")?) {
        Ok(0) | Err(_) => return Err(Fault::damaged("it has no format")),
        Ok(format) if format > FORMAT.into() => return Err(Fault::Newer(format)),
        Ok(_) => {}
    }
    let word: String = db.query_one("SELECT kind FROM store", [], |row| row.get(0))?;
    [Kind::Live, Kind::Simulation, Kind::Imported, Kind::Observed]
        .into_iter()
        .find(|kind| kind_word(*kind) == word)
        .ok_or_else(|| Fault::Damaged(format!("it is of the unknown kind {word:?}")))
}

pub(super) fn expect(db: &Connection, files: &Files, wanted: Kind) -> Fallible<()> {
    match identify(db)? {
        found if found == wanted => Ok(()),
        found => Err(StoreError::WrongKind { file: files.database.clone(), found, wanted }.into()),
    }
}

/// Finds a missing table or index, or a damaged root, before a write does.
pub(super) fn probe(db: &Connection) -> Fallible<()> {
    const SOURCES: [&str; 16] = [
        "papers",
        "journal",
        "mentions",
        "reservation_mentions",
        "promises",
        "submission_keys",
        "blobs",
        "snapshots",
        "snapshot_parts",
        "history NOT INDEXED",
        "history INDEXED BY sqlite_autoindex_history_1",
        "history INDEXED BY history_by_origin",
        "history INDEXED BY history_by_end",
        "history INDEXED BY history_by_user",
        "history INDEXED BY history_by_name",
        "history INDEXED BY history_by_account WHERE account IS NOT NULL",
    ];
    for source in SOURCES {
        db.prepare(&format!("SELECT 1 FROM {source} LIMIT 1"))?.exists([])?;
    }
    Ok(())
}

pub(super) fn number(db: &Connection, pragma: &str) -> Fallible<i64> {
    Ok(db.pragma_query_value(None, pragma, |row| row.get(0))?)
}
