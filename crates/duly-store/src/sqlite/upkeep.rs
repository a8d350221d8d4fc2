//! SQLite's side of backups, restores, migrations and pruning.

use std::fs;
use std::path::{Path, PathBuf};

use super::files::{Files, with_suffix};
use super::reader::connect_to;
use super::writer::inspect;
use super::{SqliteStore, connect, schema};
use crate::error::{Fallible, Fault};
use crate::tables::copy::copy;
use crate::tables::db::{Access, Db};
use crate::tables::journal;
use crate::tables::prune::{Cut, Pruned, Pruner};
use crate::{Batch, Kind, Recovered, StoreError};

type Outcome<T> = Result<T, StoreError>;

fn in_files<T>(files: &Files, work: impl FnOnce() -> Fallible<T>) -> Outcome<T> {
    work().map_err(|fault| fault.in_file(&files.database))
}

fn existing(dir: &Path) -> Outcome<Files> {
    let files = Files::new(dir);
    match in_files(&files, || files.has_database())? {
        true => Ok(files),
        false => Err(StoreError::Absent { dir: files.dir }),
    }
}

pub fn is_locked(dir: &Path) -> bool {
    Files::new(dir).is_locked()
}

/// A stopped store stays as it is meanwhile, since a writer that opens it has to wait.
pub fn read_store<T>(dir: &Path, read: impl FnOnce(&dyn Db) -> Outcome<T>) -> Outcome<T> {
    let files = existing(dir)?;
    in_files(&files, || {
        let turn = files.take_turn()?;
        let (db, is_beside_writer) = connect_to(&files)?;
        let _turn = (!is_beside_writer).then_some(turn);
        schema::expect(&db, &files, Kind::Live)?;
        Ok(read(&db)?)
    })
}

/// The backup is checked first, as a store is on opening.
pub fn read_backup<T>(
    file: &Path,
    read: impl FnOnce(&dyn Db, Recovered) -> Fallible<T>,
) -> Outcome<T> {
    let files = Files::of_backup(file);
    in_files(&files, || {
        if !fs::metadata(file)?.is_file() || !files.has_database()? {
            return Err(Fault::Io("it is not a file".into()));
        }
        let recovered = inspect(&files, Kind::Live)?;
        read(&connect::at_rest(&files)?, recovered)
    })
}

pub fn write_backup(from: &dyn Db, file: &Path) -> Outcome<Recovered> {
    let files = Files::of_backup(file);
    if let Some(taken) =
        [&files.database, &files.wal].iter().find(|it| it.symlink_metadata().is_ok())
    {
        return Err(StoreError::Unusable(format!("{} exists already", taken.display())));
    }
    in_files(&files, || create_copy(from, &files, &Batch::default()))
}

pub fn write_store(from: &dyn Db, dir: &Path, sequel: &Batch) -> Outcome<()> {
    let files = Files::new(dir);
    in_files(&files, || {
        let _lock = files.lock()?;
        if files.has_database()? {
            return Err(Fault::unusable(format!("{} holds a store already", files.dir.display())));
        }
        create_copy(from, &files, sequel).map(drop)
    })
}

/// A copy that does not recover never gets its name.
fn create_copy(from: &dyn Db, files: &Files, sequel: &Batch) -> Fallible<Recovered> {
    let mut recovered = None;
    files.create_database(Kind::Live, |to| {
        to.transaction(Access::Write, || copy(from, to, sequel))?;
        recovered = Some(journal::recover(to).map_err(|fault| match fault {
            Fault::Damaged(cause) => Fault::unusable(format!("the store is damaged: {cause}")),
            other => other,
        })?);
        Ok(())
    })?;
    recovered.ok_or_else(|| Fault::damaged("it was not filled"))
}

/// Lends a stopped store to `leave`, and then puts it aside, so that nothing starts on it again.
/// Returns where it is then.
pub fn retire(dir: &Path, leave: impl FnOnce(&dyn Db) -> Outcome<()>) -> Outcome<PathBuf> {
    let files = existing(dir)?;
    let store = SqliteStore::open(dir, Kind::Live)?;
    store.read(|db| Ok(leave(db)?))?;
    drop(store);
    let aside = with_suffix(&files.database, ".migrated");
    in_files(&files, || {
        fs::rename(&files.database, &aside)?;
        // A reader that is still there keeps these from going with the writer.
        for (file, suffix) in [(&files.wal, "-wal"), (&files.wal_index, "-shm")] {
            if file.exists() {
                fs::rename(file, with_suffix(&aside, suffix))?;
            }
        }
        Ok(aside)
    })
}

pub fn prune(dir: &Path, cut: Cut) -> Outcome<Pruned> {
    let files = existing(dir)?;
    let Some(_alone) = in_files(&files, || files.try_lock("prune.lock"))? else {
        return Err(StoreError::Unusable("the store is being pruned already".into()));
    };
    match SqliteStore::open(dir, Kind::Live) {
        Ok(store) => store.read(|db| Pruner { db, take_turn: &|| Ok(()) }.prune(cut)),
        Err(StoreError::InUse) => in_files(&files, || {
            let turn = files.take_turn()?;
            let db = connect::for_writing(&files.database)?;
            schema::expect(&db, &files, Kind::Live)?;
            db.pragma_update(None, "synchronous", "FULL")?;
            drop(turn);
            Pruner { db: &db, take_turn: &|| files.take_turn() }.prune(cut)
        }),
        Err(error) => Err(error),
    }
}

/// Makes a stopped store a saved run, which commands read by themselves and no controller can start.
pub fn keep_as_saved_run(dir: &Path) -> Outcome<()> {
    let files = existing(dir)?;
    in_files(&files, || {
        let (_lock, db) = (files.lock()?, connect::for_writing(&files.database)?);
        schema::expect(&db, &files, Kind::Live)?;
        connect::checkpoint_on_close(&db, true)?;
        schema::change_kind(&db, Kind::Simulation)
    })
}
