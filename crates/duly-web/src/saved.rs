//! A saved or imported run, read from its files.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use duly_core::{Caller, ClusterView, State, Time, Uid};
use duly_lab::StoredChronicle;
use duly_store::{History, StoreError};
use duly_wire::{Fault, Peer};
use tokio::sync::{Semaphore, oneshot, watch};

use crate::backend::consult;
use crate::{ANYBODY, Backend, Holder, MAX_TOKEN_LIFE, Pace, Pending, Reader, Secret, Work};

const READS_AT_ONCE: usize = 8;
const READS_WITHOUT_A_TOKEN: usize = 2;
const BETWEEN_LOOKS: Duration = Duration::from_secs(2);

pub struct Saved {
    store: PathBuf,
    digest: String,
    expires: Time,
    present: watch::Sender<(State, u64)>,
    turns: Arc<Semaphore>,
    anybodys_turns: Arc<Semaphore>,
}

fn unavailable(cause: impl ToString) -> Fault {
    Fault::Unavailable(cause.to_string())
}

impl Saved {
    /// Whoever has the secret sees all, as whoever can read the files does.
    pub fn open(store: &Path, secret: &Secret) -> Result<Self, StoreError> {
        let present = History::open(store)?.present()?;
        Ok(Self {
            store: store.to_owned(),
            digest: secret.digest(),
            expires: duly_wire::now() + MAX_TOKEN_LIFE,
            present: watch::Sender::new((present.state, present.length)),
            turns: Arc::new(Semaphore::new(READS_AT_ONCE)),
            anybodys_turns: Arc::new(Semaphore::new(READS_WITHOUT_A_TOKEN)),
        })
    }

    /// An observer may still be writing the record. This keeps up, until it can no longer be read.
    pub fn follow(&self) -> StoreError {
        let look = || -> Result<(), StoreError> {
            let history = History::open(&self.store)?;
            if history.length()? != self.length() {
                let present = history.present()?;
                self.present.send_replace((present.state, present.length));
            }
            Ok(())
        };
        loop {
            std::thread::sleep(BETWEEN_LOOKS);
            if let Err(error) = look() {
                return error;
            }
        }
    }
}

impl Backend for Saved {
    fn holder(&self, digest: String) -> Pending<'_, Option<Holder>> {
        let holder =
            Holder { peer: Peer { uid: Uid(0), gid: 0, via: None }, expires: self.expires };
        let is_valid = digest == self.digest && duly_wire::now() < self.expires;
        Box::pin(async move { Ok(is_valid.then_some(holder)) })
    }

    fn length(&self) -> u64 {
        self.present.borrow().1
    }

    fn next_length(&self, known: u64) -> Pending<'_, u64> {
        let mut present = self.present.subscribe();
        Box::pin(async move {
            let grown = present.wait_for(|it| it.1 != known).await;
            grown.map(|it| it.1).map_err(unavailable)
        })
    }

    fn read(&self, reader: Reader, _: Pace, work: Work) -> Pending<'_, ()> {
        Box::pin(async move {
            let (caller, turns) = match reader {
                Reader::Anybody => (ANYBODY, &self.anybodys_turns),
                Reader::Holder(_) | Reader::Server => (Caller::owner(Uid(0)), &self.turns),
            };
            let turn = Arc::clone(turns).acquire_owned().await.map_err(unavailable)?;
            let (state, length) = self.present.borrow().clone();
            // The receiver goes with this call, if its caller leaves.
            let ((interest, _wanted), store) = (oneshot::channel::<()>(), self.store.clone());
            let read = move || {
                let (history, _turn) = (&History::open(&store).map_err(unavailable)?, turn);
                let is_wanted = &|| !interest.is_closed();
                work(&StoredChronicle { history, state: &state, length, is_wanted }, &caller);
                Ok(())
            };
            tokio::task::spawn_blocking(read).await.map_err(unavailable)?
        })
    }

    fn cluster(&self, peer: Peer) -> Pending<'_, ClusterView> {
        Box::pin(consult(self, Reader::Holder(peer), Pace::Quick, |chronicle, caller| {
            chronicle.state().sight(caller).cluster()
        }))
    }
}
