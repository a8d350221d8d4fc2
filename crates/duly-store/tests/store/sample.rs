//! The stored samples. They never change: every release must read them all.

use std::path::Path;

use duly_core::*;
use duly_store::{Batch, History, Kind, Snapshot, SqliteStore, Store, StoreError, blob_id};
use rusqlite::types::Value;
use tempfile::TempDir;

use crate::fixture::{all_time, database, list, raw};
use crate::sample_history::finished;
use crate::sample_values::*;

const FORMAT_1: &str = include_str!("../samples/format-1.sql");
pub const NEWEST: &str = FORMAT_1;

pub fn load(dump: &str) -> TempDir {
    let dir = TempDir::new().unwrap();
    raw(dir.path()).execute_batch(dump).unwrap();
    dir
}

#[test]
fn format_1_opens_with_its_values() {
    let dir = load(FORMAT_1);
    let all = JobQuery { earlier_attempts: true, ..all_time(JobFilter::default()) };
    assert_eq!(list(&History::open(dir.path()).unwrap(), &all), finished());

    let mut store = SqliteStore::open(dir.path(), Kind::Live).unwrap();
    assert_eq!(store.entries(1, 100).unwrap(), entries());
    assert_eq!(store.finished(&all).unwrap(), finished());
    assert_eq!(store.job_for_key(OWNER, KEY), Ok(Some(JobId(100))));
    assert_eq!(store.blob(blob_id(SCRIPT)).unwrap(), SCRIPT);
    let recovered = store.recover().unwrap();
    assert_eq!((recovered.length, recovered.facts_since_snapshot), (7, 31));

    raw(dir.path()).execute_batch("DELETE FROM snapshots").unwrap();
    assert_eq!(
        unlearned(&store.recover().unwrap().state),
        unlearned(&recovered.state),
        "the journal alone"
    );
}

#[test]
fn the_policy_language_of_format_1_is_still_read() {
    let policy = Policy::parse(include_str!("../samples/format-1-policy.toml")).unwrap();
    assert_eq!(policy.book.rules.len(), 9);
}

fn image_of(state: &State) -> Image {
    let jobs = state.jobs_from(JobId::MIN).map(|(job, slot)| (job.clone(), slot.cloned()));
    (state.header(), state.arrays_from(JobId::MIN).cloned().collect(), jobs.collect())
}

/// Without what the snapshot has for variety, and does not follow from the entries.
fn unlearned(state: &State) -> Image {
    let (header, arrays, jobs) = image_of(state);
    let (learned, moves, purse) = Default::default();
    (Header { learned, moves, purse, ..header }, arrays, jobs)
}

#[test]
fn the_snapshot_of_format_1_has_its_values() {
    let cut = "DELETE FROM journal WHERE seq > 6; UPDATE store SET journal_length = 6";
    let dir = load(&format!("{FORMAT_1}{cut}"));
    let state = SqliteStore::open(dir.path(), Kind::Live).unwrap().recover().unwrap().state;
    assert_eq!(image_of(&state), image());
}

/// The format, the schema and every row.
pub fn everything(dir: &Path) -> Vec<Vec<Value>> {
    let db = raw(dir);
    let rows = |sql: &str| -> Vec<Vec<Value>> {
        let mut select = db.prepare(sql).unwrap();
        let width = select.column_count();
        let rows = select.query_map([], |row| (0..width).map(|column| row.get(column)).collect());
        rows.unwrap().map(Result::unwrap).collect()
    };
    let mut all = rows("PRAGMA user_version");
    all.extend(rows("SELECT name, sql FROM sqlite_schema ORDER BY name"));
    for table in rows("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name") {
        let [Value::Text(table)] = &table[..] else { panic!("{table:?}") };
        all.extend(rows(&format!("SELECT * FROM {table} ORDER BY 1, 2")));
    }
    all
}

#[test]
fn what_is_written_changes_only_with_the_format() {
    let dir = TempDir::new().unwrap();
    let mut store = SqliteStore::open(dir.path(), Kind::Live).unwrap();
    let blobs = [SCRIPT, ENVIRONMENT].map(|content| (blob_id(content), content.to_vec())).into();
    store
        .commit(1, &Batch { entries: entries(), blobs, finished: finished(), papers: Vec::new() })
        .unwrap();
    let (header, arrays, jobs) = image();
    let mut snapshot =
        Snapshot::new(State::restore(header, arrays, jobs).unwrap(), SNAPSHOT_LENGTH);
    assert_eq!(store.write_snapshot_part(&mut snapshot), Ok(true));
    drop(store);

    if everything(dir.path()) != everything(load(NEWEST).path()) {
        let kept = database(&dir.keep());
        panic!(
            "this needs a new format, with {} as its sample: see docs/storage.md",
            kept.display()
        );
    }
}

/// Gives a body a right checksum for the place that `prefix` spells.
fn seal(prefix: &[u8], body: &[u8]) -> Vec<u8> {
    [&crc32fast::hash(&[prefix, body].concat()).to_le_bytes()[..], body].concat()
}

fn place(kind: u8, number: u64, rest: &[u8]) -> Vec<u8> {
    [&[kind][..], &number.to_le_bytes(), rest].concat()
}

#[test]
fn a_record_of_a_newer_format_is_reported() {
    let dir = load(NEWEST);
    let record = seal(&place(1, 7, &[]), &1000_u16.to_le_bytes());
    raw(dir.path()).execute("UPDATE journal SET record = ?1 WHERE seq = 7", [record]).unwrap();
    let error = SqliteStore::open(dir.path(), Kind::Live).unwrap_err();
    assert_eq!(error, StoreError::Newer { file: database(dir.path()), format: 1000 });
}

#[test]
fn a_changed_byte_is_always_found_and_never_panics_even_with_a_right_checksum() {
    let dir = load(NEWEST);
    let mut store = SqliteStore::open(dir.path(), Kind::Live).unwrap();
    store.recover().unwrap();
    let db = raw(dir.path());
    db.pragma_update(None, "synchronous", "OFF").unwrap();
    let mut mutate = |table: &str, row: u64, place: Vec<u8>| {
        let select = format!("SELECT record FROM {table} WHERE rowid = {row}");
        let sound: Vec<u8> = db.query_row(&select, [], |row| row.get(0)).unwrap();
        let mut read = |record: &[u8]| {
            let update = format!("UPDATE {table} SET record = ?1 WHERE rowid = {row}");
            db.execute(&update, [record]).unwrap();
            match table {
                "journal" => store.entries(row, 1).map(drop),
                "history" => store.finished(&all_time(JobFilter::for_job(JobId(88)))).map(drop),
                _ => store.recover().map(drop),
            }
        };
        assert_eq!(seal(&place, &sound[4..]), sound);
        for offset in 0..sound.len() {
            let mut record = sound.clone();
            record[offset] ^= 1 << (offset % 8);
            assert!(matches!(read(&record), Err(StoreError::Damaged { .. })), "{table} {offset}");
            for body in [&record[4..], &sound[4..offset.max(4)]] {
                use StoreError::{Damaged, Newer};
                let result = read(&seal(&place, body));
                assert!(
                    matches!(result, Ok(()) | Err(Damaged { .. } | Newer { .. })),
                    "{result:?}"
                );
            }
        }
        read(&sound).unwrap();
    };
    (1..=7).for_each(|seq| mutate("journal", seq, place(1, seq, &[])));
    mutate("history", finished().len() as u64, place(2, 88, &[0; 4]));
    mutate("snapshot_parts", 1, place(3, SNAPSHOT_LENGTH, &[0; 4]));
}
