//! The store's directory.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::{connect, schema};
use crate::error::{Fallible, Fault};
use crate::{Kind, StoreError};

const SMALLEST_PAGE_BYTES: u64 = 512;

#[derive(Debug)]
pub(super) struct Files {
    pub dir: PathBuf,
    pub database: PathBuf,
    pub wal: PathBuf,
    pub wal_index: PathBuf,
}

/// The sole right to write to a store.
#[derive(Debug)]
pub(super) struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that has not yet called `exec` shares the descriptor.
        let _ = self.0.unlock();
    }
}

impl Files {
    pub fn new(dir: &Path) -> Self {
        let dir = std::path::absolute(dir).unwrap_or_else(|_| dir.to_owned());
        Self {
            database: dir.join("duly.db"),
            wal: dir.join("duly.db-wal"),
            wal_index: dir.join("duly.db-shm"),
            dir,
        }
    }

    /// Makes the directory if need be. Only it is private: its parents may hold a public socket.
    pub fn lock(&self) -> Fallible<Lock> {
        if let Some(parent) = self.dir.parent() {
            fs::create_dir_all(parent)?;
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.dir)?;
        let file = private_file(&self.dir.join("lock"))?;
        match file.try_lock() {
            Ok(()) => Ok(Lock(file)),
            Err(TryLockError::WouldBlock) => Err(StoreError::InUse.into()),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    /// SQLite takes a missing, empty or one-byte file for a new database and deletes its WAL, so
    /// this must come before any connection.
    pub fn has_database(&self) -> Fallible<bool> {
        match size(&self.database)? {
            Some(0) => Err(Fault::damaged("it is empty")),
            Some(..SMALLEST_PAGE_BYTES) => Err(Fault::damaged("it is too short for a database")),
            Some(_) => Ok(true),
            None if size(&self.wal)?.is_some() => {
                Err(Fault::damaged("it is missing, but its write-ahead log is there"))
            }
            None => Ok(false),
        }
    }

    /// The database appears whole or not at all, so an empty one is never the trace of a crash.
    pub fn create_database(&self, kind: Kind) -> Fallible<()> {
        let draft = self.dir.join("duly.db.new");
        let file = private_file(&draft)?;
        file.set_len(0)?;
        schema::create(&connect::for_writing(&draft)?, kind)?;
        file.sync_all()?;
        fs::rename(&draft, &self.database)?;
        File::open(&self.dir)?.sync_all()?;
        // A parent that cannot be read was not made here, and neither was its entry for the store.
        if let Some(Ok(parent)) = self.dir.parent().map(File::open) {
            parent.sync_all()?;
        }
        Ok(())
    }
}

pub(super) fn size(path: &Path) -> io::Result<Option<u64>> {
    match fs::metadata(path) {
        Ok(metadata) => Ok(Some(metadata.len())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

fn private_file(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).mode(0o600).open(path)
}
