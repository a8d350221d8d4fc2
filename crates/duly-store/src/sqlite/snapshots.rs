//! Writing, finding and clearing away snapshots.

use duly_core::State;
use rusqlite::Connection;

use super::journal;
use crate::Snapshot;
use crate::error::{Fallible, Fault};
use crate::record::{self, Cursor, Restoration, Sharing};

const SNAPSHOTS_KEPT: u32 = 2;
const PARTS_DELETED_AT_ONCE: u32 = 4;

/// Where a snapshot stands once the transaction of a step is committed.
pub(super) struct Step {
    pub id: i64,
    pub cursor: Cursor,
    pub is_done: bool,
}

pub(super) fn step(db: &Connection, snapshot: &Snapshot) -> Fallible<Step> {
    let mut select = db.prepare_cached("SELECT coalesce(max(snapshot), 0) FROM snapshot_parts")?;
    let latest: i64 = select.query_row([], |row| row.get(0))?;
    let id = match snapshot.id {
        None => latest.saturating_add(1),
        Some(id) if id == latest => id,
        Some(_) => return Err(Fault::refused("a later snapshot has replaced this one".into())),
    };
    let cursor =
        if snapshot.cursor.is_at_end() { snapshot.cursor } else { write_part(db, id, snapshot)? };
    let is_tidy = delete_some_old_parts(db, id)?;
    Ok(Step { id, cursor, is_done: cursor.is_at_end() && is_tidy })
}

fn write_part(db: &Connection, id: i64, snapshot: &Snapshot) -> Fallible<Cursor> {
    let committed = journal::length(db)?;
    if snapshot.length > committed {
        return Err(Fault::refused(format!(
            "a snapshot at entry {} is ahead of the journal, which has {committed}",
            snapshot.length
        )));
    }
    let (record, next) = record::encode_part(&snapshot.state, snapshot.length, snapshot.cursor);
    db.prepare_cached("INSERT INTO snapshot_parts (snapshot, part, record) VALUES (?1, ?2, ?3)")?
        .execute((id, snapshot.cursor.part, record))?;
    if next.is_at_end() {
        db.execute(
            "INSERT INTO snapshots (id, journal_length) VALUES (?1, ?2)",
            (id, snapshot.length.cast_signed()),
        )?;
        db.execute(
            "DELETE FROM snapshots WHERE id NOT IN (SELECT id FROM snapshots ORDER BY id DESC LIMIT ?1)",
            [SNAPSHOTS_KEPT],
        )?;
    }
    Ok(next)
}

/// Deletes parts of unfinished and outdated snapshots, and says whether none is left.
fn delete_some_old_parts(db: &Connection, current: i64) -> Fallible<bool> {
    let mut delete = db.prepare_cached(
        "DELETE FROM snapshot_parts WHERE rowid IN (
            SELECT rowid FROM snapshot_parts
            WHERE snapshot < ?1 AND snapshot NOT IN (SELECT id FROM snapshots) LIMIT ?2)",
    )?;
    Ok(delete.execute((current, PARTS_DELETED_AT_ONCE))? < PARTS_DELETED_AT_ONCE as usize)
}

/// The newest complete snapshot, and how many entries it covers.
pub(super) fn newest(db: &Connection, sharing: &mut Sharing) -> Fallible<Option<(State, u64)>> {
    let mut select = db.prepare("SELECT id, journal_length FROM snapshots ORDER BY id DESC")?;
    let mut rows = select.query([])?;
    let Some(row) = rows.next()? else { return Ok(None) };
    let (id, length): (i64, u64) = (row.get(0)?, journal::count(row, 1)?);

    let mut restoration = Restoration::new(length);
    let mut select =
        db.prepare("SELECT record FROM snapshot_parts WHERE snapshot = ?1 ORDER BY part")?;
    let mut parts = select.query([id])?;
    while let Some(part) = parts.next()? {
        restoration.add(part.get_ref(0)?.as_blob()?, sharing)?;
    }
    Ok(Some((restoration.finish()?, length)))
}
