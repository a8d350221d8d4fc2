//! `duly sim --save`.

use std::fs;
use std::path::PathBuf;

use duly_core::State;
use duly_lab::{Recorder, Saver};
use duly_store::{Kind, SqliteStore, StoreError};
use duly_wire::Layout;

use crate::error::{Error, OnFile, Result};

/// A run is written beside its final place, so that one which is cut short never passes for whole.
pub struct Saving {
    dir: PathBuf,
    draft: PathBuf,
    saver: Option<Saver<SqliteStore>>,
}

impl Saving {
    pub fn begin(dir: PathBuf) -> Result<Self> {
        Self::of_kind(dir, Kind::Simulation)
    }

    pub fn of_kind(dir: PathBuf, kind: Kind) -> Result<Self> {
        let store = Layout::new(&dir).store();
        if store.symlink_metadata().is_ok() {
            return Err(Error::new(format!(
                "{} already holds a cluster or a saved run",
                dir.display()
            ))
            .hint("name another directory, or remove this one"));
        }
        let draft = store.with_extension("partial");
        // Opening it fails if another run is writing it. Otherwise it is what an interrupted one left.
        if draft.exists() && !matches!(SqliteStore::open(&draft, kind), Err(StoreError::InUse)) {
            fs::remove_dir_all(&draft).cannot("remove", &draft)?;
        }
        let saver = Some(Saver::new(SqliteStore::open(&draft, kind)?));
        Ok(Self { dir, draft, saver })
    }

    pub fn recorder(&mut self) -> Option<&mut dyn Recorder> {
        self.saver.as_mut().map(|saver| saver as &mut dyn Recorder)
    }

    pub fn finish(mut self, state: State) -> Result<PathBuf> {
        self.saver.take().map(|saver| saver.finish(state)).transpose()?;
        fs::rename(&self.draft, Layout::new(&self.dir).store())
            .cannot("save the run in", &self.dir)?;
        Ok(self.dir.clone())
    }
}

impl Drop for Saving {
    fn drop(&mut self) {
        self.saver = None;
        _ = fs::remove_dir_all(&self.draft);
    }
}
