//! Writing, finding and clearing away snapshots.
//!
//! The writer's have positive ids. The one at which a pruned journal begins has a negative id, and
//! only pruning touches it.

use std::panic::resume_unwind;
use std::thread;

use duly_core::State;

use super::db::{Access, Db, values};
use super::journal;
use super::thinning::{Kept, spare_one};
use crate::Snapshot;
use crate::error::{Fallible, Fault};
use crate::record::{Cursor, Part, Restoration, Sharing};

const PARTS_DELETED_AT_ONCE: u64 = 4;
/// A large snapshot is decoded on two threads, since that is most of a restart.
const PARTS_DECODED_AT_ONCE: usize = 32;

/// Where a snapshot stands once the transaction of a step is committed.
pub struct Step {
    pub id: i64,
    pub cursor: Cursor,
    pub is_done: bool,
}

pub fn step(db: &dyn Db, snapshot: &Snapshot) -> Fallible<Step> {
    let select = "SELECT coalesce(max(snapshot), 0) FROM snapshot_parts WHERE snapshot > 0";
    let latest = db.one(select, &[], |row| row.integer(0))?.unwrap_or(0);
    let id = match snapshot.id {
        None => latest.saturating_add(1),
        Some(id) if id == latest => id,
        Some(_) => return Err(Fault::refused("a later snapshot has replaced this one".into())),
    };
    let mut cursor = snapshot.cursor;
    if !cursor.is_at_end() {
        cursor = write_part(db, id, snapshot)?;
        if cursor.is_at_end() {
            declare_whole(db, id, snapshot.length)?;
            thin(db)?;
        }
    }
    let is_tidy = delete_some_stray_parts(db, 0, id)?;
    Ok(Step { id, cursor, is_done: cursor.is_at_end() && is_tidy })
}

pub fn write_part(db: &dyn Db, id: i64, snapshot: &Snapshot) -> Fallible<Cursor> {
    let committed = journal::length(db)?;
    if snapshot.length > committed {
        return Err(Fault::refused(format!(
            "a snapshot at entry {} is ahead of the journal, which has {committed}",
            snapshot.length
        )));
    }
    let (record, next) = snapshot.part();
    let insert = "INSERT INTO snapshot_parts (snapshot, part, record) VALUES (?1, ?2, ?3)";
    db.execute(insert, &values![id, snapshot.cursor.part, &record[..]])?;
    Ok(next)
}

pub fn declare_whole(db: &dyn Db, id: i64, length: u64) -> Fallible<()> {
    db.execute(
        "INSERT INTO snapshots (id, journal_length, bytes)
        SELECT ?1, ?2, sum(length(record)) FROM snapshot_parts WHERE snapshot = ?1",
        &values![id, length],
    )
}

/// Their parts are then strays.
pub fn forget_before(db: &dyn Db, length: u64) -> Fallible<()> {
    db.execute("DELETE FROM snapshots WHERE journal_length < ?1", &values![length])
}

fn thin(db: &dyn Db) -> Fallible<()> {
    let select = "SELECT id, journal_length, bytes FROM snapshots WHERE id > 0 ORDER BY id";
    let mut kept = db.all(select, &[], |row| {
        Ok(Kept { id: row.integer(0)?, length: row.count(1)?, bytes: row.count(2)? })
    })?;
    while let Some(spared) = spare_one(&mut kept) {
        db.execute("DELETE FROM snapshots WHERE id = ?1", &values![spared.id])?;
    }
    Ok(())
}

/// Deletes parts of unfinished and outdated snapshots whose ids lie between the two, and says
/// whether none is left.
pub fn delete_some_stray_parts(db: &dyn Db, above: i64, below: i64) -> Fallible<bool> {
    let strays = db.all(
        "SELECT snapshot, part FROM snapshot_parts
        WHERE snapshot > ?1 AND snapshot < ?2 AND snapshot NOT IN (SELECT id FROM snapshots)
        LIMIT ?3",
        &values![above, below, PARTS_DELETED_AT_ONCE],
        |row| Ok((row.integer(0)?, row.integer(1)?)),
    )?;
    for &(snapshot, part) in &strays {
        let delete = "DELETE FROM snapshot_parts WHERE snapshot = ?1 AND part = ?2";
        db.execute(delete, &values![snapshot, part])?;
    }
    Ok((strays.len() as u64) < PARTS_DELETED_AT_ONCE)
}

/// The newest complete snapshot of at most `length` entries, and how many it covers.
pub fn newest(db: &dyn Db, length: u64, sharing: &mut Sharing) -> Fallible<Option<(State, u64)>> {
    let parts = db.transaction(Access::Read, || {
        let found = db.one(
            "SELECT id, journal_length FROM snapshots WHERE journal_length <= ?1
            ORDER BY journal_length DESC, id DESC LIMIT 1",
            &values![length],
            |row| Ok((row.integer(0)?, row.count(1)?)),
        )?;
        found.map(|(id, length)| Ok((read_parts(db, id, length, sharing)?, length))).transpose()
    })?;
    parts.map(|(parts, length)| Ok((parts.finish()?, length))).transpose()
}

pub fn read_parts(
    db: &dyn Db,
    id: i64,
    length: u64,
    sharing: &mut Sharing,
) -> Fallible<Restoration> {
    let (mut restoration, mut unread, mut other) =
        (Restoration::new(length), Vec::new(), Sharing::default());
    let select = "SELECT record FROM snapshot_parts WHERE snapshot = ?1 ORDER BY part";
    db.each(select, &values![id], |part| {
        unread.push(part.bytes(0)?.to_vec());
        if unread.len() == PARTS_DECODED_AT_ONCE {
            let (own, others) = unread.split_at(PARTS_DECODED_AT_ONCE / 2);
            let first = restoration.parts;
            let halves = thread::scope(|scope| {
                let helper =
                    scope.spawn(|| decode(length, first + own.len() as u32, others, &mut other));
                [
                    decode(length, first, own, sharing),
                    helper.join().unwrap_or_else(|it| resume_unwind(it)),
                ]
            });
            for parts in halves {
                parts?.into_iter().for_each(|part| restoration.add(part));
            }
            unread.clear();
        }
        Ok(())
    })?;
    decode(length, restoration.parts, &unread, sharing)?
        .into_iter()
        .for_each(|part| restoration.add(part));
    Ok(restoration)
}

fn decode(
    length: u64,
    first: u32,
    records: &[Vec<u8>],
    sharing: &mut Sharing,
) -> Fallible<Vec<Part>> {
    (first..)
        .zip(records)
        .map(|(part, record)| Part::decode(length, part, record, sharing))
        .collect()
}
