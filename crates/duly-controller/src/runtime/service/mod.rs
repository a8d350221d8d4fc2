//! The controller's face: who may call, and the ways to the engine and to the readers.

mod access;
mod agents;
mod calls;
mod cancelling;
mod hosts;
mod portal;
mod shutdown;
mod tokens;
mod traffic;
mod turns;
mod vitals;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use duly_core::{Caller, State, Uid};
use duly_wire::{Fault, Peer};
use tokio::sync::{Notify, oneshot, watch};

use self::access::Access;
use self::traffic::Traffic;
use self::turns::{Lane, Turn};
use super::collector::Intake;
use super::now;
use super::reads::Histories;
use super::stepper::{Mailbox, Published};
use super::tenure::Tenure;
use crate::{Answer, Call, Input};

/// The most commands that the engine has before it, and the most of one user's.
const COMMANDS: (usize, usize) = (4096, 128);
/// Likewise for reads, each of which has a thread.
const READS: (usize, usize) = (48, 6);
/// And for reads of the journal, which can be long.
const INQUIRIES: (usize, usize) = (8, 2);

pub(super) struct Front {
    access: Access,
    mailbox: Mailbox,
    published: watch::Receiver<Published>,
    history: Arc<Histories>,
    commands: Lane,
    reads: Lane,
    inquiries: Lane,
    traffic: Arc<Traffic>,
    links_made: AtomicU64,
    is_handing_over: Arc<AtomicBool>,
    stop: Notify,
    tenure: Tenure,
    readings: Intake,
    hosts: std::sync::OnceLock<Arc<super::hosts::Hosts>>,
    /// With the address at which they are good.
    tokens: std::sync::OnceLock<(Arc<super::tokens::Tokens>, Option<String>)>,
}

fn stopping() -> Fault {
    Fault::Unavailable("the controller is stopping".into())
}

async fn blocking<T: Send + 'static>(
    turn: Turn,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Fault> {
    super::in_background(move || (work(), turn).0).await.map_err(|_| stopping())
}

impl Front {
    pub fn new(
        owner: Uid,
        mailbox: Mailbox,
        published: watch::Receiver<Published>,
        history: Arc<Histories>,
        tenure: Tenure,
        readings: Intake,
    ) -> Self {
        Self {
            access: Access::new(owner),
            mailbox,
            published,
            history,
            commands: Lane::new(COMMANDS.0, COMMANDS.1),
            reads: Lane::new(READS.0, READS.1),
            inquiries: Lane::new(INQUIRIES.0, INQUIRIES.1),
            traffic: Arc::default(),
            links_made: AtomicU64::new(0),
            is_handing_over: Arc::default(),
            stop: Notify::new(),
            tenure,
            readings,
            hosts: Default::default(),
            tokens: Default::default(),
        }
    }

    pub async fn engine_gone(&self) {
        _ = self.published_once(|_| false).await;
    }

    async fn caller(&self, peer: &Peer) -> Result<Caller, Fault> {
        let (registry, cluster) = {
            let state = &self.published.borrow().state;
            (Arc::clone(state.registry()), Arc::clone(state.cluster()))
        };
        self.access.caller_under(peer, &registry, &cluster).await
    }

    fn layout(&self) -> Arc<duly_core::Cluster> {
        Arc::clone(self.published.borrow().state.cluster())
    }

    fn state(&self) -> State {
        self.published.borrow().state.as_of(now())
    }

    /// Reads the published state in the caller's turn, on a thread that may block.
    async fn read<T: Send + 'static>(
        &self,
        caller: Caller,
        read: impl FnOnce(&State, &Histories, &Caller) -> T + Send + 'static,
    ) -> Result<T, Fault> {
        let turn = self.reads.turn(&caller, 0).await?;
        let (state, history) = (self.state(), Arc::clone(&self.history));
        blocking(turn, move || read(&state, &history, &caller)).await
    }

    async fn record(&self, caller: Caller, action: &str, subject: &str) -> Result<(), Fault> {
        let act = Box::new(caller.act(action, subject, ""));
        self.call(caller, Call::Record(act, Vec::new())).await.map(drop)
    }

    async fn published_once(&self, holds: impl FnMut(&Published) -> bool) -> Result<State, Fault> {
        let mut published = self.published.clone();
        let published = published.wait_for(holds).await;
        published.map(|published| published.state.clone()).map_err(|_| stopping())
    }

    async fn call(&self, caller: Caller, call: Call) -> Result<Answer, Fault> {
        let bytes = match &call {
            Call::Submit(request) => request.script.len() + request.environment.len(),
            _ => 0,
        };
        let turn = self.commands.turn(&caller, bytes).await?;
        let (ticket, answer) = oneshot::channel();
        self.mailbox.send(Input::Call { ticket, caller, call });
        // A caller who leaves must not get the turn back while the engine still has the call.
        let answered = tokio::spawn(async move { (answer.await, turn).0 });
        answered.await.map_err(|_| stopping())?.map_err(|_| stopping())?
    }
}
