use std::path::Path;
use std::process::Command;

use duly_core::*;
use duly_store::{History, Kind, SqliteStore, Store, StoreError};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::fixture::*;

const IN_CHILD: &str = "DULY_STORE_TEST_CHILD";

/// A limit on file size holds for a whole process, so the test runs itself again in a child, where
/// passing the limit is an error and not a signal.
#[test]
fn a_full_disk_refuses_writes_until_there_is_room() {
    if std::env::var_os(IN_CHILD).is_some() {
        fill_and_free();
        open_without_room();
        return;
    }
    let output = Command::new("sh")
        .args(["-c", "trap '' XFSZ; exec \"$@\"", "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", "full_disk::a_full_disk_refuses_writes_until_there_is_room"])
        .env(IN_CHILD, "1")
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("1 passed"), "{report}");
}

fn limit_files(bytes: Option<u64>) {
    let maximum = getrlimit(Resource::Fsize).maximum;
    setrlimit(Resource::Fsize, Rlimit { current: bytes.or(maximum), maximum }).unwrap();
}

fn fill_and_free() {
    let mut site = Site::new(Kind::Live);
    site.submit(500);
    site.commit(vec![withdrawal(1)]);
    let history = History::open(site.dir.path()).unwrap();
    let all = all_time(JobFilter::default());
    let mut snapshot = site.begin_snapshot();
    let batch = batch_of(Fact::Submitted(submission(501)));
    let wal_bytes = site.dir.path().join("duly.db-wal").metadata().unwrap().len();

    for room in [0, 100, 4_120, 6_000] {
        limit_files(Some(wal_bytes + room));
        assert_eq!(site.store.commit(site.length + 1, &batch), Err(StoreError::Full));
        assert_eq!(site.store.write_snapshot_part(&mut snapshot), Err(StoreError::Full));
        let recovered = site.store.recover().unwrap();
        assert!(recovered.length == site.length && recovered.state == site.state);
        assert_eq!(site.store.job_for_key(Uid(1000), key(501)), Ok(None));
        assert_eq!(site.store.finished(&all).unwrap().len(), 1);
        assert_eq!(list(&history, &all).len(), 1);

        limit_files(None);
        let crashed = site.crashed();
        let mut restarted = SqliteStore::open(crashed.path(), Kind::Live).unwrap();
        assert_eq!(restarted.recover().unwrap().length, site.length);
    }

    site.submit(1);
    assert_eq!(site.store.write_snapshot_part(&mut snapshot), Ok(true));
    drop(history);
    // Closing finds no room for its checkpoint.
    limit_files(Some(database(site.dir.path()).metadata().unwrap().len() + 5_000));
    let mut site = site.reopen();
    let recovered = site.store.recover().unwrap();
    assert!(recovered.facts_since_snapshot == 1 && recovered.state == site.state);
    limit_files(None);
}

fn open_without_room() {
    let (new, used) = (tempfile::tempdir().unwrap(), Site::new(Kind::Live).close());
    let length = |dir: &Path| Ok(SqliteStore::open(dir, Kind::Live)?.recover()?.length);
    limit_files(Some(10_000));
    assert_eq!(length(new.path()), Err(StoreError::Full));
    assert_eq!(length(used.path()), Err(StoreError::Full));
    assert_eq!(History::open(used.path()).unwrap().kind(), Kind::Live);
    limit_files(None);
    assert_eq!((length(new.path()), length(used.path())), (Ok(0), Ok(3)));
}
