//! The journal, and the submission keys that its facts carry.

use duly_core::{Entry, Fact, JobId, State, SubmissionKey, Submitted, Uid};

use super::db::{Access, Db, values};
use super::{horizon, mentions, snapshots};
use crate::error::{Fallible, Fault};
use crate::record::{self, Sharing};
use crate::{Recovered, StoreError};

/// A long replay reads this many entries at a time, so that it never holds back a checkpoint.
pub const ENTRIES_READ_AT_ONCE: u64 = 8192;

pub fn length(db: &dyn Db) -> Fallible<u64> {
    let length = db.one("SELECT journal_length FROM store", &[], |row| row.count(0))?;
    length.ok_or_else(|| Fault::damaged("the journal's length is missing"))
}

/// Waits for a commit that is under way, and holds up the next until this transaction ends.
pub fn lock(db: &dyn Db) -> Fallible<()> {
    db.execute("UPDATE store SET journal_length = journal_length", &[])
}

pub fn append(db: &dyn Db, first_seq: u64, entries: &[Entry]) -> Fallible<()> {
    const INSERT_KEY: &str = "INSERT INTO submission_keys (uid, key, record) VALUES (?1, ?2, ?3)
        ON CONFLICT DO NOTHING";
    let length = length(db)?;
    if first_seq != length + 1 {
        return Err(Fault::refused(format!(
            "the journal has {length} entries, so the next cannot be number {first_seq}"
        )));
    }
    db.execute("UPDATE store SET journal_length = ?1", &values![length + entries.len() as u64])?;
    for (seq, entry) in (first_seq..).zip(entries) {
        let record = record::encode_entry(seq, entry);
        let insert = "INSERT INTO journal (seq, record) VALUES (?1, ?2)";
        db.execute(insert, &values![seq, &record[..]])?;
        mentions::insert(db, seq, entry)?;
        for (owner, key, job) in keys(entry) {
            let record = record::encode_keyed_job(owner, key, job);
            db.execute(INSERT_KEY, &values![owner.0, &key.0[..], &record[..]])?;
        }
    }
    Ok(())
}

/// Deletes an entry with its submission keys and its mentions of jobs.
pub fn delete(db: &dyn Db, seq: u64, entry: &Entry) -> Fallible<()> {
    db.execute("DELETE FROM journal WHERE seq = ?1", &values![seq])?;
    for (owner, key, _) in keys(entry) {
        let delete = "DELETE FROM submission_keys WHERE uid = ?1 AND key = ?2";
        db.execute(delete, &values![owner.0, &key.0[..]])?;
    }
    mentions::delete(db, seq, entry)
}

fn keys(entry: &Entry) -> impl Iterator<Item = (Uid, SubmissionKey, JobId)> {
    entry.facts.iter().filter_map(|fact| match fact {
        Fact::Submitted(Submitted { job, key: Some(key), spec, .. }) => {
            Some((spec.owner.uid, *key, *job))
        }
        _ => None,
    })
}

pub fn job_for_key(db: &dyn Db, owner: Uid, key: SubmissionKey) -> Fallible<Option<JobId>> {
    let select = "SELECT record FROM submission_keys WHERE uid = ?1 AND key = ?2";
    db.one(select, &values![owner.0, &key.0[..]], |row| {
        record::decode_keyed_job(owner, key, row.bytes(0)?)
    })
}

pub fn entries(db: &dyn Db, from_seq: u64, limit: usize) -> Fallible<Vec<Entry>> {
    let after = from_seq.saturating_sub(1);
    let last = length(db)?.min(after.saturating_add(limit as u64));
    let mut entries = Vec::new();
    each(db, after, last, &mut Sharing::default(), |_, entry| {
        entries.push(entry);
        Ok(())
    })?;
    Ok(entries)
}

pub fn recover(db: &dyn Db) -> Fallible<Recovered> {
    db.transaction(Access::Read, || {
        let length = length(db)?;
        let last_row = "SELECT coalesce(max(seq), 0) FROM journal";
        let last = db.one(last_row, &[], |row| row.integer(0))?.unwrap_or(0);
        if last != length.cast_signed() {
            let cause = format!("the journal ends at entry {last}, not at {length}");
            return Err(Fault::Damaged(cause));
        }
        let mut sharing = Sharing::default();
        let newest = snapshots::newest(db, u64::MAX, &mut sharing)?;
        let (mut state, covered) = newest.unwrap_or_default();
        if covered > length {
            return Err(Fault::Damaged(format!(
                "the journal ends at entry {length}, before the snapshot at entry {covered}"
            )));
        }
        let facts_since_snapshot = apply(db, &mut state, covered, length, &mut sharing)?;
        Ok(Recovered { state, length, facts_since_snapshot })
    })
}

/// The state after the first `length` entries, from the nearest snapshot before it.
pub fn state_after(db: &dyn Db, length: u64, is_wanted: &dyn Fn() -> bool) -> Fallible<State> {
    let mut sharing = Sharing::default();
    let (mut state, mut covered) = snapshots::newest(db, length, &mut sharing)?.unwrap_or_default();
    while covered < length {
        if !is_wanted() {
            return Err(StoreError::Abandoned.into());
        }
        let last = length.min(covered + ENTRIES_READ_AT_ONCE);
        apply(db, &mut state, covered, last, &mut sharing)?;
        covered = last;
    }
    Ok(state)
}

/// Applies the entries after number `after`, up to number `last`, and counts their facts.
fn apply(
    db: &dyn Db,
    state: &mut State,
    after: u64,
    last: u64,
    sharing: &mut Sharing,
) -> Fallible<u64> {
    let mut facts = 0;
    each(db, after, last, sharing, |seq, entry| {
        for fact in &entry.facts {
            state.apply_and_forget(entry.at, fact).map_err(|error| {
                Fault::Damaged(format!("journal entry {seq} does not apply: {error}"))
            })?;
            facts += 1;
        }
        Ok(())
    })?;
    Ok(facts)
}

/// Visits the entries after number `after`, up to number `last`. All must be there.
pub fn each(
    db: &dyn Db,
    after: u64,
    last: u64,
    sharing: &mut Sharing,
    mut visit: impl FnMut(u64, Entry) -> Fallible<()>,
) -> Fallible<()> {
    if after >= last {
        return Ok(());
    }
    let mut next = after + 1;
    let select = "SELECT seq, record FROM journal WHERE seq > ?1 AND seq <= ?2 ORDER BY seq";
    db.each(select, &values![after, last], |row| {
        if row.count::<u64>(0)? == next {
            visit(next, record::decode_entry(next, row.bytes(1)?, sharing)?)?;
            next += 1;
        }
        Ok(())
    })?;
    if next > last { Ok(()) } else { Err(missing(db, next)) }
}

/// Visits the entries of these numbers. All must be there.
pub fn each_of(db: &dyn Db, numbers: &[u64], mut visit: impl FnMut(u64, Entry)) -> Fallible<()> {
    let sets: Vec<_> = numbers.iter().map(|seq| values![*seq]).collect();
    let (mut next, mut sharing) = (0, Sharing::default());
    db.each_of("SELECT record FROM journal WHERE seq = ?1", &sets, |position, row| {
        if position == next {
            let seq = numbers[position];
            visit(seq, record::decode_entry(seq, row.bytes(0)?, &mut sharing)?);
            next += 1;
        }
        Ok(())
    })?;
    numbers.get(next).map_or(Ok(()), |seq| Err(missing(db, *seq)))
}

/// At most `limit` of the entries that are left after number `after` and before number `end`.
pub fn those_left(db: &dyn Db, after: u64, end: u64, limit: u64) -> Fallible<Vec<(u64, Entry)>> {
    let select =
        "SELECT seq, record FROM journal WHERE seq > ?1 AND seq < ?2 ORDER BY seq LIMIT ?3";
    let mut sharing = Sharing::default();
    db.all(select, &values![after, end, limit], |row| {
        let seq = row.count(0)?;
        Ok((seq, record::decode_entry(seq, row.bytes(1)?, &mut sharing)?))
    })
}

fn missing(db: &dyn Db, seq: u64) -> Fault {
    match horizon::read(db) {
        Ok(Some(horizon)) if seq < horizon.length => StoreError::Pruned(horizon).into(),
        Ok(_) => Fault::Damaged(format!("journal entry {seq} is missing")),
        Err(fault) => fault,
    }
}
