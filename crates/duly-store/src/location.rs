//! Where a cluster's store is.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use crate::error::Fault;
use crate::{Database, StoreError, sqlite};

const FILE: &str = "location";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// SQLite, in this directory.
    Dir(PathBuf),
    Postgres(Database),
}

impl Location {
    /// The database that is recorded in a store's directory, or else the directory itself.
    pub fn of(store_dir: &Path) -> Result<Self, StoreError> {
        let file = store_dir.join(FILE);
        match fs::read_to_string(&file) {
            Ok(url) => Database::parse(url.trim())
                .map(Self::Postgres)
                .map_err(|error| StoreError::Damaged { file, cause: error.to_string() }),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::Dir(store_dir.into())),
            Err(error) => Err(Fault::from(error).in_file(&file)),
        }
    }

    /// A database keeps no telemetry, so its controller names a directory on its own machine.
    pub fn keep_telemetry_in(&mut self, dir: PathBuf) {
        if let Self::Postgres(database) = self {
            database.1 = Some(dir);
        }
    }

    /// Makes [`Location::of`] give the database from now on, unless that would leave an SQLite
    /// store behind. Only the directory's owner can read the record.
    pub fn record(store_dir: &Path, database: &Database) -> Result<(), StoreError> {
        if sqlite::holds_database(store_dir) && !store_dir.join(FILE).exists() {
            return Err(StoreError::Unusable(format!(
                "{} holds an SQLite store: `duly store migrate` moves it to PostgreSQL",
                store_dir.display()
            )));
        }
        write(store_dir, database)
    }
}

pub(crate) fn write(store_dir: &Path, database: &Database) -> Result<(), StoreError> {
    sqlite::write_private(store_dir, FILE, &format!("{}\n", database.secret_url()))
        .map_err(|error| Fault::from(error).in_file(&store_dir.join(FILE)))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dir(dir) => write!(f, "{}", dir.display()),
            Self::Postgres(database) => write!(f, "{database}"),
        }
    }
}
