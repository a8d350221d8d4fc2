//! What the server needs of a cluster, live or saved.

use std::path::PathBuf;
use std::pin::Pin;

use duly_core::{
    Caller, Change, ClusterView, Control, JobId, Problem, Receipt, Refusal, Role, Time, Uid,
};
use duly_lab::Chronicle;
use duly_wire::{Fault, Peer, SubmitRequest};
use tokio::sync::oneshot;

use crate::Vitals;

/// Whoever comes without a token. They own nothing, and all of them share one user's turns.
pub const ANYBODY: Caller = Caller::new(Uid(u32::MAX), Role::Visitor);

pub type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T, Fault>> + Send + 'a>>;
pub type Work = Box<dyn FnOnce(&dyn Chronicle, &Caller) + Send>;

/// Whom a valid token stands for. Their role is looked up at each call.
#[derive(Clone, Debug)]
pub struct Holder {
    pub peer: Peer,
    pub expires: Time,
}

#[derive(Clone, Debug)]
pub enum Reader {
    Anybody,
    Holder(Peer),
    /// For what it works out once for all readers.
    Server,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    Quick,
    /// It replays, or reads a stretch of the journal.
    Slow,
}

pub trait Backend: Send + Sync + 'static {
    /// A saved run has none. It waits for nothing.
    fn vitals(&self) -> Option<Vitals> {
        None
    }

    /// Where a job finds Slurm's commands. A saved run has none.
    fn commands_dir(&self) -> Option<PathBuf> {
        None
    }

    /// There is none for a token that is unknown, too old or revoked.
    fn holder(&self, digest: String) -> Pending<'_, Option<Holder>>;

    /// As far as this process knows, though another may have revoked the token since.
    fn last_holder(&self, digest: String) -> Pending<'_, Option<Holder>> {
        self.holder(digest)
    }

    /// Of the journal.
    fn length(&self) -> u64;

    /// Ready once the journal has another length. It fails when the cluster is no longer served.
    fn next_length(&self, known: u64) -> Pending<'_, u64>;

    /// Does the work in the reader's turn, on a thread that may block.
    fn read(&self, reader: Reader, pace: Pace, work: Work) -> Pending<'_, ()>;

    fn cluster(&self, peer: Peer) -> Pending<'_, ClusterView>;

    fn script(&self, _: Peer, _: JobId) -> Pending<'_, Vec<u8>> {
        not_live()
    }

    fn submit(&self, _: Peer, _: SubmitRequest) -> Pending<'_, Result<JobId, Refusal>> {
        not_live()
    }

    fn control(&self, _: Peer, _: Control) -> Pending<'_, Vec<Problem>> {
        not_live()
    }

    fn change(&self, _: Peer, _: Change) -> Pending<'_, Result<Receipt, Refusal>> {
        not_live()
    }
}

fn not_live<T>() -> Pending<'static, T> {
    Box::pin(async { Err(Fault::Invalid("this is a saved run, and not a live cluster".into())) })
}

/// As [`Backend::read`], for work that has a result.
pub(crate) async fn consult<T: Send + 'static>(
    backend: &dyn Backend,
    reader: Reader,
    pace: Pace,
    work: impl FnOnce(&dyn Chronicle, &Caller) -> T + Send + 'static,
) -> Result<T, Fault> {
    let (done, result) = oneshot::channel();
    let work: Work = Box::new(move |chronicle, caller| _ = done.send(work(chronicle, caller)));
    backend.read(reader, pace, work).await?;
    result.await.map_err(|_| Fault::Unavailable("the reading was cut short".into()))
}
