use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use duly_core::{Fact, State};
use duly_store::{History, Kind, SqliteStore, Store, StoreError};

use crate::fixture::*;

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn a_new_store_is_empty_and_private_under_any_name() {
    let top = tempfile::tempdir().unwrap();
    let dir = top.path().join(OsStr::from_bytes(b"a b?mode=ro#%41\xff")).join("store");
    let mut store = SqliteStore::open(&dir, Kind::Live).unwrap();
    let recovered = store.recover().unwrap();
    assert_eq!((recovered.state, recovered.length), (State::default(), 0));
    store.commit(1, &batch_of(Fact::PlanCompressed)).unwrap();

    assert_eq!(mode(&dir), 0o700);
    let names: Vec<_> = contents(&dir).into_keys().collect();
    assert_eq!(names, ["duly.db", "duly.db-shm", "duly.db-wal", "lock"]);
    assert!(names.iter().all(|name| mode(&dir.join(name)) == 0o600));
    fs::create_dir(top.path().join("plain")).unwrap();
    assert_eq!(mode(dir.parent().unwrap()), mode(&top.path().join("plain")));
    assert_eq!(History::open(&dir).unwrap().kind(), Kind::Live);
}

#[test]
fn a_second_writer_is_refused_and_a_child_keeps_no_lock() {
    let site = Site::new(Kind::Live);
    assert_eq!(SqliteStore::open(site.dir.path(), Kind::Live).unwrap_err(), StoreError::InUse);
    let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    assert_eq!(site.reopen().store.recover().unwrap().length, 3);
    child.wait().unwrap();
}

#[test]
fn the_other_kind_is_refused() {
    let dir = Site::new(Kind::Simulation).close();
    let before = contents(dir.path());
    let error = SqliteStore::open(dir.path(), Kind::Live).unwrap_err().to_string();
    assert!(error.ends_with("duly.db holds a saved simulation, not a live cluster"), "{error}");
    assert!(contents(dir.path()) == before);
}

#[test]
fn a_crash_during_creation_leaves_no_harm() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("duly.db.new"), "half of a database").unwrap();
    assert_eq!(SqliteStore::open(dir.path(), Kind::Live).unwrap().recover().unwrap().length, 0);
}

#[test]
fn a_reader_makes_no_store() {
    let top = tempfile::tempdir().unwrap();
    for dir in [top.path().to_owned(), top.path().join("absent")] {
        assert_eq!(History::open(&dir).unwrap_err(), StoreError::Absent { dir });
    }
    assert!(contents(top.path()).is_empty());
}
