//! The controller's face toward HTTP. Each call takes the way that the command line's does.

use std::path::PathBuf;
use std::sync::Arc;

use duly_core::{Change, ClusterView, Control, JobId, Problem, Receipt, Refusal};
use duly_lab::StoredChronicle;
use duly_web::{ANYBODY, Backend, Holder, Pace, Pending, Reader, Vitals, Work};
use duly_wire::{CallKind, Fault, Layout, Peer, Service, SubmitRequest};
use tokio::sync::oneshot;

use super::{Front, blocking, stopping};
use crate::runtime::stepper::Published;
use crate::runtime::tokens::Tokens;
use crate::runtime::{now, owner};

struct Portal {
    front: Arc<Front>,
    commands_dir: PathBuf,
}

impl Front {
    pub fn portal(
        self: &Arc<Self>,
        tokens: Tokens,
        url: Option<String>,
        layout: &Layout,
    ) -> Arc<dyn Backend> {
        self.tokens.get_or_init(|| (Arc::new(tokens), url));
        Arc::new(Portal { front: Arc::clone(self), commands_dir: layout.bin() })
    }
}

impl Backend for Portal {
    fn vitals(&self) -> Option<Vitals> {
        Some(self.front.vitals())
    }

    fn commands_dir(&self) -> Option<PathBuf> {
        Some(self.commands_dir.clone())
    }

    fn holder(&self, digest: String) -> Pending<'_, Option<Holder>> {
        Box::pin(async move { self.front.holder(&digest).await })
    }

    fn last_holder(&self, digest: String) -> Pending<'_, Option<Holder>> {
        Box::pin(async move { self.front.last_holder(&digest).await })
    }

    fn length(&self) -> u64 {
        self.front.published.borrow().journal_length
    }

    fn next_length(&self, known: u64) -> Pending<'_, u64> {
        Box::pin(async move {
            let mut published = self.front.published.clone();
            let grown = published.wait_for(|it| it.journal_length != known).await;
            grown.map(|it| it.journal_length).map_err(|_| stopping())
        })
    }

    fn read(&self, reader: Reader, pace: Pace, work: Work) -> Pending<'_, ()> {
        Box::pin(async move {
            let front = &self.front;
            let caller = match reader {
                Reader::Holder(peer) => front.caller(&peer).await?,
                Reader::Anybody => ANYBODY,
                Reader::Server => owner(),
            };
            let lane = if pace == Pace::Slow { &front.inquiries } else { &front.reads };
            let turn = lane.turn(&caller, 0).await?;
            let Published { state, journal_length: length, .. } = front.published.borrow().clone();
            let (state, history) = (state.as_of(now()), Arc::clone(&front.history));
            // The receiver goes with this call, if its caller leaves.
            let (interest, _wanted) = oneshot::channel::<()>();
            let read = move || {
                let is_wanted = &|| !interest.is_closed();
                history.lend(|history| {
                    work(&StoredChronicle { history, state: &state, length, is_wanted }, &caller);
                    Ok(())
                })
            };
            blocking(turn, read).await?.map_err(|it| Fault::Unavailable(it.to_string()))
        })
    }

    fn cluster(&self, peer: Peer) -> Pending<'_, ClusterView> {
        Box::pin(async move {
            let _visit = self.front.visit(&peer, CallKind::Cluster);
            self.front.cluster(peer).await
        })
    }

    fn script(&self, peer: Peer, job: JobId) -> Pending<'_, Vec<u8>> {
        Box::pin(async move {
            let _visit = self.front.visit(&peer, CallKind::Script);
            self.front.script(peer, job).await
        })
    }

    fn submit(&self, peer: Peer, request: SubmitRequest) -> Pending<'_, Result<JobId, Refusal>> {
        Box::pin(async move {
            let _visit = self.front.visit(&peer, CallKind::Submit);
            self.front.access.check_still_member(&peer).await?;
            self.front.submit(peer, request).await
        })
    }

    fn control(&self, peer: Peer, control: Control) -> Pending<'_, Vec<Problem>> {
        Box::pin(async move {
            let _visit = self.front.visit(&peer, CallKind::Control);
            self.front.control(peer, control).await
        })
    }

    fn change(&self, peer: Peer, change: Change) -> Pending<'_, Result<Receipt, Refusal>> {
        Box::pin(async move {
            let _visit = self.front.visit(&peer, CallKind::Change);
            self.front.change(peer, change).await
        })
    }
}
