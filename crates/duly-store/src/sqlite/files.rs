//! The store's directory.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::{connect, schema};
use crate::error::{Fallible, Fault};
use crate::tables::db::Db;
use crate::{Kind, StoreError};

const SMALLEST_PAGE_BYTES: u64 = 512;

#[derive(Debug)]
pub(super) struct Files {
    pub dir: PathBuf,
    pub database: PathBuf,
    pub wal: PathBuf,
    pub wal_index: PathBuf,
    draft: PathBuf,
}

/// A sole right, such as that to write to a store.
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
        Self::named(&dir.join("duly.db"), ".new")
    }

    /// A backup is one file, in a directory that others use too.
    pub fn of_backup(file: &Path) -> Self {
        Self::named(file, &format!(".{}.partial", std::process::id()))
    }

    fn named(database: &Path, draft_suffix: &str) -> Self {
        let database = std::path::absolute(database).unwrap_or_else(|_| database.to_owned());
        Self {
            dir: database.parent().unwrap_or(&database).to_owned(),
            wal: with_suffix(&database, "-wal"),
            wal_index: with_suffix(&database, "-shm"),
            draft: with_suffix(&database, draft_suffix),
            database,
        }
    }

    /// The right to write. It makes the directory if need be.
    pub fn lock(&self) -> Fallible<Lock> {
        make_private_dir(&self.dir)?;
        self.try_lock("lock")?.ok_or_else(|| StoreError::InUse.into())
    }

    /// Whether somebody has that right. No file is made.
    pub fn is_locked(&self) -> bool {
        let file = File::open(self.dir.join("lock"));
        file.is_ok_and(|it| matches!(it.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn try_lock(&self, name: &str) -> Fallible<Option<Lock>> {
        let mut options = File::options();
        let file = options
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(self.dir.join(name))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    /// Whoever reads the files without SQLite's locks holds this, and so does any second writer.
    pub fn take_turn(&self) -> Fallible<Lock> {
        let dir = File::open(&self.dir)?;
        dir.lock()?;
        Ok(Lock(dir))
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
    pub fn create_database(
        &self,
        kind: Kind,
        fill: impl FnOnce(&dyn Db) -> Fallible<()>,
    ) -> Fallible<()> {
        let file = fresh_private_file(&self.draft)?;
        let write = || -> Fallible<()> {
            let db = connect::for_writing(&self.draft)?;
            schema::create(&db, kind)?;
            fill(&db)?;
            schema::use_wal(&db)?;
            drop(db);
            file.sync_all()?;
            Ok(fs::rename(&self.draft, &self.database)?)
        };
        write().inspect_err(|_| _ = fs::remove_file(&self.draft))?;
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

pub(crate) fn holds_database(dir: &Path) -> bool {
    Files::new(dir).database.exists()
}

/// Puts a small file, whole or not at all, into a store's directory, which it makes if need be.
pub(crate) fn write_private(dir: &Path, name: &str, content: &str) -> io::Result<()> {
    make_private_dir(dir)?;
    let draft = dir.join(format!("{name}.new"));
    let mut file = fresh_private_file(&draft)?;
    file.write_all(content.as_bytes())?;
    file.sync_all()?;
    fs::rename(draft, dir.join(name))?;
    File::open(dir)?.sync_all()
}

pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Only it is private: its parents may hold a public socket.
pub(crate) fn make_private_dir(dir: &Path) -> io::Result<()> {
    if let Some(parent) = dir.parent() {
        fs::create_dir_all(parent)?;
    }
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

/// It follows no link, and keeps nothing of an earlier file.
pub(crate) fn fresh_private_file(path: &Path) -> io::Result<File> {
    let _ = fs::remove_file(path);
    File::options().write(true).create_new(true).mode(0o600).open(path)
}
