//! Adding promises to a record of Slurm's, which no controller serves.

use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::time::{Duration, Instant};

use duly_core::{Caller, Change, Entry, Fact, Receipt, Refusal, Source, Uid, admit};
use duly_store::{Batch, Kind, Recovered, SqliteStore, Store, StoreError};
use duly_wire::Layout;

use crate::error::{Error, OnFile, Result};

/// An observer lets go of the store between two rounds, and a round may wait for a slow Slurm.
const PATIENCE: Duration = Duration::from_secs(300);
pub(super) const GLANCE: Duration = Duration::from_millis(50);

/// Whoever locks this file wants the store.
pub(super) struct Knock(File);

impl Knock {
    pub fn open(layout: &Layout) -> Result<Self> {
        let path = layout.store().join("wanted");
        let mut options = File::options();
        let file = options.write(true).create(true).truncate(false).mode(0o600).open(&path);
        Ok(Self(file.cannot("write", &path)?))
    }

    pub fn is_heard(&self) -> bool {
        let tried = self.0.try_lock();
        _ = self.0.unlock();
        matches!(tried, Err(TryLockError::WouldBlock))
    }

    /// Waits until nobody else knocks. It lasts until this is dropped.
    pub fn hold(self) -> Result<Self> {
        self.0.lock()?;
        Ok(self)
    }
}

/// They are dated where the record ends. Slurm knows nothing of them, so they hold no slot.
pub fn add(
    layout: &Layout,
    kind: Kind,
    change: &Change,
) -> Result<std::result::Result<Receipt, Refusal>> {
    let asks = match change {
        Change::Promise(asks) if asks.iter().all(|(_, ask)| ask.is_external) => asks,
        _ => {
            let cause =
                format!("{} holds {kind}, in which Duly decides nothing", layout.dir().display());
            return Err(Error::new(cause)
                .hint("it takes only promises that were made elsewhere, with --external"));
        }
    };
    let (_knock, began) = (Knock::open(layout)?.hold()?, Instant::now());
    let mut store = loop {
        match SqliteStore::open(&layout.store(), kind) {
            Err(StoreError::InUse) if began.elapsed() < PATIENCE => std::thread::sleep(GLANCE),
            opened => break opened?,
        }
    };
    let Recovered { mut state, length, .. } = store.recover()?;
    let (at, mut receipt, mut facts) = (state.now(), Receipt::default(), Vec::new());
    for (position, ask) in asks.iter().enumerate() {
        // One at a time, so that none is planned around another.
        match admit::change(&state, at, &Caller::owner(Uid(0)), Change::Promise(vec![ask.clone()]))
        {
            Ok(changed) => {
                receipt.promised.extend(changed.receipt.promised);
                facts.extend(
                    changed.facts.into_iter().filter(|it| matches!(it, Fact::Promised { .. })),
                );
            }
            Err(refusal) => {
                return Ok(Err(Refusal { subject: position.to_string(), ..refusal }));
            }
        }
    }
    for fact in &mut facts {
        if let Fact::Promised { promise, .. } = fact {
            promise.is_at_risk = false;
        }
        state.apply_and_forget(at, fact)?;
    }
    let entries = vec![Entry { at, source: Source::Input, facts }];
    store.commit(length + 1, &Batch { entries, ..Batch::default() })?;
    Ok(Ok(receipt))
}
