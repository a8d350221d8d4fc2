//! Serving one connection: its calls one after another, or an agent's link.

use std::sync::Arc;
use std::time::Duration;

use duly_core::Uid;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;

use super::answer::{self, Outlet};
use super::calls::{Answering, kind_of};
use super::origin::{Caller, Origin};
use super::{CallKind, Service, Stopping, attach};
use crate::bounds::MAX_REQUEST_BYTES;
use crate::frames::Frames;
use crate::pb::petition::Call;
use crate::quota::{self, Quota};
use crate::{Fault, pb};

/// Further requests of that user wait unread, which bounds the memory that one user can fill.
const MAX_REQUESTS_OF_ONE_USER: usize = 256;

pub(crate) struct Desk<S> {
    service: Arc<S>,
    stopping: Stopping,
    /// For a request to arrive whole.
    patience: Duration,
    connections: Quota<Caller>,
    requests: Quota<Caller>,
    /// Each connection keeps one, so that a stop can wait for the last.
    open: mpsc::WeakSender<()>,
    own_user: Uid,
}

impl<S: Service> Desk<S> {
    pub(super) fn new(
        service: Arc<S>,
        stopping: Stopping,
        patience: Duration,
        open: &mpsc::Sender<()>,
    ) -> Self {
        Self {
            service,
            stopping,
            patience,
            connections: Quota::new(quota::connections_for_one_user()),
            requests: Quota::new(MAX_REQUESTS_OF_ONE_USER),
            open: open.downgrade(),
            own_user: Uid(rustix::process::geteuid().as_raw()),
        }
    }

    /// A caller who has too many connections is hung up on. The controller's own user, who runs local
    /// agents, never has.
    pub(crate) async fn serve(
        &self,
        stream: impl AsyncRead + AsyncWrite + Send,
        origin: Origin,
    ) -> Option<()> {
        let (caller, _open) = (origin.caller(), self.open.upgrade()?);
        let _place = if caller == (self.own_user, None) {
            None
        } else {
            Some(self.connections.try_take(caller.clone())?)
        };
        let (inbound, outbound) = tokio::io::split(stream);
        let (mut inbound, outlet) =
            (Frames::new(inbound, MAX_REQUEST_BYTES), Outlet::new(outbound));
        loop {
            if let Some(hello) = self.take_call(&mut inbound, &outlet, &origin).await? {
                let link =
                    attach::serve(&*self.service, origin, hello, inbound, outlet.into_inner());
                // Pinned once, since each future that it is handed through would keep a copy of it.
                return self.stopping.clone().interrupt(Box::pin(link)).await.ok();
            }
        }
    }

    /// Answers one, or returns the first report of a link. `None` once the connection is over.
    async fn take_call(
        &self,
        inbound: &mut Frames<impl AsyncRead + Unpin + Send>,
        outlet: &Outlet<impl AsyncWrite + Unpin + Send>,
        origin: &Origin,
    ) -> Option<Option<Box<pb::Report>>> {
        tokio::select! {
            biased;
            () = self.stopping.clone().begun() => return None,
            has_more = inbound.has_more() => has_more.then_some(())?,
        }
        let turn = self.requests.share(origin.caller()).acquire_owned().await.ok()?;
        let request: pb::Petition = match tokio::time::timeout(self.patience, inbound.next())
            .await
            .ok()?
        {
            Ok(request) => request?,
            Err(error) => {
                _ = outlet.send(&answer::refusal(Fault::Invalid(error.to_string()).into())).await;
                return None;
            }
        };
        let call = match request.call {
            Some(Call::Attach(hello)) => return Some(Some(hello)),
            Some(call) => call,
            None => {
                let unknown =
                    pb::CallRefusal { cause: "it does not know this call".into(), kind: 0 };
                return outlet.send(&answer::refusal(unknown)).await.ok().map(|()| None);
            }
        };
        let (kind, peer) = (kind_of(&call), origin.peer.clone());
        // Only these keep a large request until they are answered. Others may wait for long.
        let _turn = matches!(kind, CallKind::Submit | CallKind::Change).then_some(turn);
        let answering = Answering { service: &self.service, stopping: &self.stopping, outlet };
        let work = async {
            origin.may_call(kind)?;
            let is_wait =
                matches!(kind, CallKind::Wait | CallKind::AwaitNodes | CallKind::Shutdown);
            let _visit = self.service.visit(&peer, kind).filter(|_| !is_wait);
            // On the heap, so that a link does not keep the room that a call needs.
            Box::pin(answering.answer(peer, call)).await
        };
        let last = tokio::select! {
            biased;
            last = work => last.unwrap_or_else(|fault| answer::refusal(fault.into())),
            // A caller says nothing while it waits, so this one has left.
            _ = inbound.has_more() => return None,
        };
        outlet.send(&last).await.ok().map(|()| None)
    }
}
