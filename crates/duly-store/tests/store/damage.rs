use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

use duly_core::*;
use duly_store::{Batch, History, Kind, SqliteStore, Store, StoreError, blob_id};
use rusqlite::config::DbConfig;
use tempfile::TempDir;

use crate::fixture::*;

const PAGE: usize = 4096;
const FRAME: usize = 24 + PAGE;

/// 203 entries, a snapshot and a checkpoint, and then 3 entries in as many commits in the WAL.
fn site() -> Site {
    let mut site = Site::new(Kind::Live);
    site.submit(200);
    site.snapshot();
    let blobs = vec![(blob_id(&[7; 20_000]), vec![7; 20_000])];
    site.store.commit(204, &Batch { blobs, ..Batch::default() }).unwrap();
    let mut site = site.reopen();
    for job in 1..=3 {
        site.commit(vec![withdrawal(job)]);
    }
    site
}

fn closed_and_crashed() -> [TempDir; 2] {
    let site = site();
    let crashed = site.crashed();
    [site.close(), crashed]
}

fn edit(file: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(file).unwrap();
    change(&mut bytes);
    fs::write(file, bytes).unwrap();
}

/// Leaves a WAL in place if there is one.
fn execute(dir: &Path, sql: &str) {
    let has_wal = dir.join("duly.db-wal").exists();
    let db = raw(dir);
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_wal).unwrap();
    db.execute_batch(sql).unwrap();
}

#[track_caller]
fn refusal(dir: &Path) -> StoreError {
    let before = contents(dir);
    let error = SqliteStore::open(dir, Kind::Live).unwrap_err();
    assert!(contents(dir) == before, "files changed: {error}");
    error
}

#[track_caller]
fn assert_damaged(error: StoreError, expected: &str) {
    assert!(matches!(error, StoreError::Damaged { .. }), "{error}");
    let message = error.to_string();
    assert!(message.contains("/duly.db") && message.contains(expected), "{message}");
}

#[test]
fn damaged_rows_are_named() {
    let cases = [
        ("DELETE FROM journal WHERE seq = 205", "journal entry 205 is missing"),
        ("DELETE FROM journal WHERE seq = 206", "ends at entry 205, not at 206"),
        ("UPDATE journal SET record = x'00' WHERE seq = 204", "entry 204: it is cut short"),
        (
            "UPDATE journal SET record = (SELECT record FROM journal WHERE seq = 204) WHERE seq = 205",
            "journal entry 205: its checksum is wrong",
        ),
        (
            "UPDATE snapshot_parts SET record = substr(record, 1, 900)",
            "part 0 of the snapshot at entry 203: its checksum is wrong",
        ),
        ("UPDATE snapshots SET journal_length = 204", "its checksum is wrong"),
        ("DELETE FROM snapshot_parts", "lacks its part 0"),
        (
            "DELETE FROM journal WHERE seq > 9; UPDATE store SET journal_length = 9",
            "before the snapshot at entry 203",
        ),
        ("DROP TABLE blobs", "no such table: blobs"),
        ("DROP INDEX history_by_user", "history_by_user"),
        ("UPDATE store SET kind = 'other'", "unknown kind"),
        ("PRAGMA application_id = 0", "not a Duly store"),
    ];
    for (sql, expected) in cases {
        for dir in closed_and_crashed() {
            execute(dir.path(), sql);
            assert_damaged(refusal(dir.path()), expected);
        }
    }
}

#[test]
fn damaged_files_are_named() {
    type Change = fn(&mut Vec<u8>);
    let cases: [(Change, &str); 5] = [
        (Vec::clear, "it is empty"),
        (|bytes| bytes.truncate(1), "too short"),
        (|bytes| bytes.truncate(bytes.len() / 2), "is damaged"),
        (|bytes| bytes.truncate(bytes.len() - 1), "cut short"),
        (|bytes| bytes[..16].fill(b'x'), "not a database"),
    ];
    for (change, expected) in cases {
        for dir in closed_and_crashed() {
            edit(&database(dir.path()), change);
            assert_damaged(refusal(dir.path()), expected);
        }
    }
}

#[test]
fn a_wal_without_its_database_is_damage() {
    let dir = site().crashed();
    fs::remove_file(database(dir.path())).unwrap();
    assert_damaged(refusal(dir.path()), "it is missing");
}

#[test]
fn damage_inside_the_wal_never_drops_commits_in_silence() {
    let cases = [(0, "its header"), (17, "its header"), (32 + FRAME + 100, "frame 2 fails")];
    for (offset, expected) in cases {
        let dir = site().crashed();
        edit(&dir.path().join("duly.db-wal"), |bytes| bytes[offset] ^= 1);
        assert_damaged(refusal(dir.path()), &format!("duly.db-wal is damaged: {expected}"));
    }
}

#[test]
fn a_torn_last_commit_is_no_damage() {
    let changes: [fn(&mut Vec<u8>); 2] = [
        |bytes| bytes.truncate(bytes.len() - 100),
        |bytes| bytes.iter_mut().rev().skip(2 * FRAME - 100).take(200).for_each(|byte| *byte = 1),
    ];
    for change in changes {
        let dir = site().crashed();
        edit(&dir.path().join("duly.db-wal"), change);
        let mut store = SqliteStore::open(dir.path(), Kind::Live).unwrap();
        assert_eq!(store.recover().unwrap().length, 205);
    }
}

#[test]
fn a_fact_that_does_not_apply_is_damage() {
    let mut site = site();
    site.store.commit(207, &batch_of(withdrawal(999))).unwrap();
    assert_damaged(site.store.recover().unwrap_err(), "journal entry 207 does not apply");
    assert_damaged(refusal(site.close().path()), "journal entry 207 does not apply");
}

#[test]
fn a_newer_store_is_reported() {
    for dir in closed_and_crashed() {
        execute(dir.path(), "PRAGMA user_version = 1000; DROP TABLE store");
        let expected = StoreError::Newer { file: database(dir.path()), format: 1000 };
        assert_eq!(refusal(dir.path()), expected);
        assert_eq!(History::open(dir.path()).unwrap_err(), expected);
    }
}

#[test]
fn damage_off_the_path_of_recovery_is_found_when_read() {
    let dir = site().close();
    execute(
        dir.path(),
        "UPDATE blobs SET content = x'00';
        UPDATE history SET record = zeroblob(40) WHERE id = 2;
        UPDATE submission_keys SET uid = 5;
        DELETE FROM journal WHERE seq = 7",
    );
    let mut store = SqliteStore::open(dir.path(), Kind::Live).unwrap();
    store.commit(207, &batch_of(withdrawal(4))).unwrap();
    let before = fs::read(database(dir.path())).unwrap();
    let all = all_time(JobFilter::default());
    assert_damaged(store.blob(blob_id(&[7; 20_000])).unwrap_err(), "does not have that hash");
    assert_damaged(store.finished(&all).unwrap_err(), "the history of job 2");
    assert_damaged(store.job_for_key(Uid(5), key(1)).unwrap_err(), "a submission key");
    assert_damaged(store.entries(1, 10).unwrap_err(), "journal entry 7 is missing");
    drop(store);
    let listed = History::open(dir.path()).unwrap().each(&all, |_| ControlFlow::Continue(()));
    assert_damaged(listed.unwrap_err(), "the history of job 2");
    assert!(fs::read(database(dir.path())).unwrap() == before);
}

#[test]
fn no_wiped_page_changes_what_is_recovered() {
    let site = site();
    let (state, dir) = (site.state.clone(), site.close());
    let file = database(dir.path());
    let sound = fs::read(&file).unwrap();
    let mut refused = 0;
    for page in 0..sound.len() / PAGE {
        let mut bytes = sound.clone();
        bytes[page * PAGE..][..PAGE].fill(0xa5);
        fs::write(&file, &bytes).unwrap();
        match SqliteStore::open(dir.path(), Kind::Live) {
            Ok(mut store) => assert!(store.recover().unwrap().state == state),
            Err(error) => {
                assert_damaged(error, "is damaged");
                assert!(fs::read(&file).unwrap() == bytes);
                refused += 1;
            }
        }
    }
    assert!(refused > 10, "{refused}");
}
