//! One agent for each node.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::thread;
use std::time::Duration;

use crate::spool::create_passable;

/// The lock may be held for a moment by a command that tests it, or by a killed agent's child that
/// has yet to become a supervisor.
const PAUSES_MS: [u64; 4] = [0, 5, 25, 100];

pub struct NodeLock(File);

impl NodeLock {
    /// `None` if another agent holds it.
    pub fn take(node_dir: &Path) -> io::Result<Option<Self>> {
        create_passable(node_dir)?;
        let path = node_dir.join("agent.pid");
        let mut file =
            OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(path)?;
        for pause in PAUSES_MS {
            thread::sleep(Duration::from_millis(pause));
            match file.try_lock() {
                Ok(()) => {
                    // Writing over the old pid needs no new block, so it works on a full disk.
                    let line = format!("{}\n", std::process::id());
                    file.write_all(line.as_bytes())?;
                    file.set_len(line.len() as u64)?;
                    return Ok(Some(Self(file)));
                }
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Ok(None)
    }

    pub fn is_deleted(&self) -> bool {
        self.0.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
    }
}
