//! Backups, restores and migrations.

use std::fmt::Debug;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::thread;

use duly_core::*;
use duly_store::mention::Topic;
use duly_store::upkeep::{self, backup, migrate};
use duly_store::{Batch, History, Kind, Location, Paper, Recovered, StoreError, blob_id};
use tempfile::TempDir;

use crate::fixture::*;
use crate::postgres::Postgres;
use crate::sample::{NEWEST, everything, load};

const NAME: &str = "x'); --\0é";

fn restore(file: &Path, store: &Location) -> Result<Recovered, StoreError> {
    upkeep::restore(file, store, |_| Ok(Batch::default()))
}

fn busy(engine: Engine) -> Site {
    let mut site = Site::on(engine);
    site.submit(30);
    site.snapshot();
    let odd = Submitted { spec: spec(1001, NAME, Some(NAME)), ..submission(31) };
    site.commit(vec![Fact::Submitted(odd), withdrawal(31), withdrawal(2)]);
    site.next_job = 32;
    let blobs = vec![(blob_id(b"script"), b"script".to_vec())];
    let papers = vec![Paper { name: "key".into(), content: Some(vec![0, 255]) }];
    site.store.commit(site.length + 1, &Batch { blobs, papers, ..Batch::default() }).unwrap();
    site
}

#[track_caller]
fn assert_is_busy(location: &Location, state: &State) {
    let (mut store, history) = (open(location, Kind::Live), History::at(location).unwrap());
    let recovered = store.recover().unwrap();
    assert!(recovered.state == *state && recovered.facts_since_snapshot == 3);
    let named = JobFilter { names: vec![NAME.into()], ..JobFilter::default() };
    assert_eq!(store.finished(&all_time(named)).unwrap()[0].id, JobId(31));
    assert_eq!(store.job_for_key(Uid(1000), key(7)), Ok(Some(JobId(7))));
    assert_eq!(store.blob(blob_id(b"script")).unwrap(), b"script");
    assert_eq!(history.papers("k").unwrap()["key"], [0, 255]);
    let (mut found, job) = (Vec::new(), [Subject::Job(JobId(7))]);
    history.each_about(&job, &[Topic::Course], 99, |seq, _| found.push(seq)).unwrap();
    assert_eq!(found, [10]);
    store.commit(recovered.length + 1, &batch_of(withdrawal(3))).unwrap();
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T, StoreError>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

fn a_backup_restores_on_either_engine_and_replaces_nothing(engine: Engine) {
    let (site, dir) = (busy(engine), TempDir::new().unwrap());
    let file = dir.path().join("backup");
    assert_eq!(backup(&site.location, &file).unwrap().length, site.length);
    assert_eq!(Vec::from_iter(contents(dir.path()).into_keys()), ["backup"]);
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    assert_refused(backup(&site.location, &file), "exists already");
    for target in [Engine::Sqlite, Engine::Postgres] {
        let location = target.place(&dir.path().join("store"));
        assert_eq!(restore(&file, &location).unwrap().length, site.length);
        assert_refused(restore(&file, &location), "holds a store already");
        assert_is_busy(&location, &site.state);
    }
}

fn a_restore_and_its_sequel_are_one_whole(engine: Engine) {
    let (site, dir) = (busy(Engine::Sqlite), TempDir::new().unwrap());
    let (file, location) = (dir.path().join("backup"), engine.place(&dir.path().join("store")));
    backup(&site.location, &file).unwrap();
    let refusal = upkeep::restore(&file, &location, |_| Err(StoreError::Abandoned));
    assert_eq!(refusal.err(), Some(StoreError::Abandoned));
    let sequel = |backup: &upkeep::Backup| {
        assert_eq!(backup.papers["key"], [0, 255]);
        assert_eq!(backup.last_entry.as_ref().unwrap().facts, [withdrawal(2)]);
        let papers = vec![Paper { name: "key".into(), content: None }];
        Ok(Batch { papers, ..batch_of(withdrawal(3)) })
    };
    upkeep::restore(&file, &location, sequel).unwrap();
    let history = History::at(&location).unwrap();
    assert_eq!(history.length(), Ok(site.length + 1));
    assert!(history.state().unwrap().job(JobId(3)).is_none());
    assert!(history.papers("key").unwrap().is_empty());
}

fn a_backup_beside_a_writer_is_of_one_moment(engine: Engine) {
    let (mut site, dir) = (busy(engine), TempDir::new().unwrap());
    let location = site.location.clone();
    let files = ["1", "2", "3"].map(|name| dir.path().join(name));
    thread::scope(|scope| {
        let backups =
            scope.spawn(|| files.iter().for_each(|it| _ = backup(&location, it).unwrap()));
        while !backups.is_finished() {
            site.submit(1);
        }
    });
    for file in files {
        let copy = rusqlite::Connection::open(file).unwrap();
        let select = "SELECT (SELECT count(*) FROM journal) - count(*) FROM submission_keys";
        assert_eq!(copy.query_row(select, [], |row| row.get(0)), Ok(5_i64));
    }
}

fn the_stored_sample_comes_back_unchanged(engine: Engine) {
    let (sample, dir) = (load(NEWEST), TempDir::new().unwrap());
    let location = engine.place(&dir.path().join("store"));
    restore(&database(sample.path()), &location).unwrap();
    backup(&location, &database(dir.path())).unwrap();
    assert!(everything(dir.path()) == everything(sample.path()));
}

fn damage_is_neither_backed_up_nor_restored(engine: Engine) {
    let (site, dir) = (busy(engine), TempDir::new().unwrap());
    let (file, empty) = (database(dir.path()), TempDir::new().unwrap());
    backup(&site.location, &file).unwrap();
    let (sound, location) = (fs::read(&file).unwrap(), engine.place(empty.path()));
    for content in [&sound[..sound.len() / 2], &[b'x'; 9000], &[]] {
        fs::write(&file, content).unwrap();
        assert_refused(restore(&file, &location), "duly.db is damaged");
    }
    assert_refused(restore(&dir.path().join("absent"), &location), "No such file");
    assert_refused(backup(&location, &dir.path().join("none")), "there is no store");
    site.execute("DELETE FROM journal WHERE seq = 35");
    assert_refused(
        backup(&site.location, &empty.path().join("backup")),
        "the store is damaged: journal entry 35 is missing",
    );
    assert!(contents(empty.path()).is_empty());
}

on_both_engines!(
    a_backup_restores_on_either_engine_and_replaces_nothing,
    a_restore_and_its_sequel_are_one_whole,
    a_backup_beside_a_writer_is_of_one_moment,
    the_stored_sample_comes_back_unchanged,
    damage_is_neither_backed_up_nor_restored,
);

#[test]
fn only_a_stopped_store_migrates_and_only_to_an_unused_database() {
    let (site, target) = (busy(Engine::Sqlite), new_database(Postgres::shared()));
    assert_eq!(migrate(site.dir.path(), &target), Err(StoreError::InUse));
    let (state, dir) = (site.state.clone(), site.close());
    let mut controller = lease(&target, "early");
    let epoch = controller.try_take(LONG).unwrap().unwrap();
    assert_refused(migrate(dir.path(), &target), "a controller is running");
    assert_eq!(Location::of(dir.path()), Ok(Location::Dir(dir.path().into())));

    controller.renew(epoch, std::time::Duration::ZERO).unwrap();
    assert_eq!(migrate(dir.path(), &target), Ok(dir.path().join("duly.db.migrated")));
    assert_eq!(controller.renew(epoch, LONG), Ok(false));
    assert!(!database(dir.path()).exists());
    assert_refused(migrate(dir.path(), &target), "in PostgreSQL already");
    assert_is_busy(&Location::of(dir.path()).unwrap(), &state);
}
