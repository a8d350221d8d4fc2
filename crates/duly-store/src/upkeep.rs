//! What an administrator does to a store.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use duly_core::{Entry, Time};

use crate::postgres::{self, Purpose, Session};
pub use crate::sqlite::keep_as_saved_run;
use crate::sqlite::upkeep as sqlite;
use crate::tables::prune::Cut;
pub use crate::tables::prune::{Pruned, Scripts};
use crate::tables::{journal, papers};
use crate::{Batch, Database, Location, Recovered, StoreError};

/// Copies a store, running or not, as it is at one moment, to a new file. That is an SQLite
/// database, whatever the store's engine. Returns what was recovered from the copy.
pub fn backup(store: &Location, file: &Path) -> Result<Recovered, StoreError> {
    match store {
        Location::Dir(dir) => sqlite::read_store(dir, |db| sqlite::write_backup(db, file)),
        Location::Postgres(database) => {
            Session::open(database, Purpose::Read)?.run(|db| Ok(sqlite::write_backup(db, file)?))
        }
    }
}

/// Whether a controller is seen to hold the store or its lease. Nothing is written.
pub fn is_led(store: &Location) -> bool {
    match store {
        Location::Dir(dir) => sqlite::is_locked(dir),
        // Unlike a look at the members, the first makes no tables where there are none.
        Location::Postgres(database) => {
            Session::open(database, Purpose::Read).is_ok()
                && database.members().is_ok_and(|all| all.iter().any(|it| it.is_leader))
        }
    }
}

/// What a backup holds.
#[derive(Debug)]
pub struct Backup {
    pub recovered: Recovered,
    pub last_entry: Option<Entry>,
    pub papers: BTreeMap<String, Vec<u8>>,
}

/// Makes a store from a backup, whole or not at all. It never replaces one. What `sequel` gives is
/// part of that whole, so no controller can start on the backup alone.
pub fn restore(
    file: &Path,
    store: &Location,
    sequel: impl FnOnce(&Backup) -> Result<Batch, StoreError>,
) -> Result<Recovered, StoreError> {
    sqlite::read_backup(file, |db, recovered| {
        let last_entry = journal::entries(db, recovered.length, 1)?.pop();
        let backup = Backup { recovered, last_entry, papers: papers::read(db, "")? };
        let sequel = sequel(&backup)?;
        match store {
            Location::Dir(dir) => sqlite::write_store(db, dir, &sequel)?,
            Location::Postgres(database) => postgres::upkeep::fill(db, database, &sequel)?,
        }
        Ok(backup.recovered)
    })
}

/// Moves the stopped store in `dir` to an empty database, and leaves word of that in `dir`.
/// Returns where the old file is kept.
pub fn migrate(dir: &Path, database: &Database) -> Result<PathBuf, StoreError> {
    if let Location::Postgres(present) = Location::of(dir)? {
        return Err(StoreError::Unusable(format!("the store is in PostgreSQL already: {present}")));
    }
    sqlite::retire(dir, |db| {
        postgres::upkeep::fill(db, database, &Batch::default())?;
        crate::location::write(dir, database)
    })
}

/// Deletes the journal's routine entries from before a time. The store may be running.
pub fn prune(store: &Location, before: Time, scripts: Scripts) -> Result<Pruned, StoreError> {
    cut(store, Cut { before, scripts, history_before: None })
}

/// The same, and with `history_before` the jobs that ended before that too, with their scripts.
pub fn retain(
    store: &Location,
    before: Time,
    history_before: Option<Time>,
) -> Result<Pruned, StoreError> {
    let scripts = if history_before.is_some() { Scripts::Delete } else { Scripts::Keep };
    cut(store, Cut { before, scripts, history_before })
}

fn cut(store: &Location, cut: Cut) -> Result<Pruned, StoreError> {
    match store {
        Location::Dir(dir) => sqlite::prune(dir, cut),
        Location::Postgres(database) => postgres::upkeep::prune(database, cut),
    }
}
