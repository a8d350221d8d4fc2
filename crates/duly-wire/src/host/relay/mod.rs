//! The process that carries a host's connections: commands to the leader, and steps between hosts.
//!
//! It is apart from the agent, so that steps and terminals outlast a killed or upgraded one. A new
//! relay takes the sockets over, and the old one ends with its last connection.

mod calls;
mod check_in;
mod steps;

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use duly_core::{Span, Uid};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{Semaphore, broadcast, watch};
use tokio::time::sleep;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::dial::{self, Reached};
use super::identity::{PUBLIC, load_news, replace};
use super::{Identity, Membership, OrdinaryIds, clock_offset, tls};
use crate::pb::host_greeting::Purpose;
use crate::quota::{self, Quota};
use crate::{Layout, pb, unix};

/// How often it looks whether it is still wanted.
const LOOK_AROUND: Duration = Duration::from_millis(250);
/// How many questions about other nodes' addresses are asked at once.
const MAX_QUESTIONS: usize = 32;

struct Relay {
    layout: Layout,
    keys: watch::Sender<Keys>,
    news: watch::Sender<pb::HostKnowledge>,
    /// Where other hosts reach this one, once they can.
    address: watch::Sender<Option<SocketAddr>>,
    /// The addresses of controllers that have fallen silent or were replaced.
    abandoned: broadcast::Sender<String>,
    /// Where other nodes were last found.
    located: Mutex<HashMap<String, String>>,
    questions: Semaphore,
    ordinary: OrdinaryIds,
    local_callers: Quota<Uid>,
    remote_callers: Quota<Membership>,
}

/// They are made anew when the certificate or the skew changes.
#[derive(Clone)]
struct Keys {
    identity: Identity,
    skew: Span,
    connector: TlsConnector,
    acceptor: TlsAcceptor,
}

impl Keys {
    fn new(identity: Identity, skew: Span) -> io::Result<Self> {
        let acceptor = tls::acceptor(&identity.anchor, &identity.credential, skew)?;
        Ok(Self { connector: identity.connector(skew)?, acceptor, identity, skew })
    }
}

/// Returns once it has been replaced or `is_needed` no longer holds, and its last connection has
/// closed; or at once, if the host has joined anew. It blocks.
///
/// Without `listen`, a compute host listens on the address by which it reaches its controller.
pub fn run(
    layout: Layout,
    listen: Option<SocketAddr>,
    is_needed: impl FnMut() -> bool,
) -> io::Result<()> {
    quota::raise_descriptor_limit(u64::MAX);
    let relay = Arc::new(Relay {
        keys: watch::Sender::new(Keys::new(Identity::load(&layout)?, clock_offset(&layout))?),
        news: watch::Sender::new(load_news(&layout)?),
        address: watch::Sender::new(None),
        abandoned: broadcast::Sender::new(16),
        located: Mutex::default(),
        questions: Semaphore::new(MAX_QUESTIONS),
        ordinary: OrdinaryIds::of_this_machine(),
        local_callers: Quota::new(quota::connections_for_one_user()),
        remote_callers: Quota::new(2 * quota::connections_for_one_user()),
        layout,
    });
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let outcome = runtime.block_on(async {
        tokio::select! {
            outcome = relay.serve(listen, is_needed) => outcome,
            () = relay.joined_anew() => Ok(()),
        }
    });
    runtime.shutdown_background();
    outcome
}

impl Relay {
    async fn serve(
        self: &Arc<Self>,
        listen: Option<SocketAddr>,
        mut is_needed: impl FnMut() -> bool,
    ) -> io::Result<()> {
        let mode = if rustix::process::geteuid().is_root() { 0o666 } else { 0o600 };
        let take_over = |path: &Path| UnixListener::from_std(unix::take_over(path, mode)?);
        let (calls_path, steps_path) = (self.layout.socket(), self.layout.relay_socket());
        let (steps, calls) = (take_over(&steps_path)?, take_over(&calls_path)?);
        let own = unix::SocketFile::at(&steps_path);
        let is_current = || steps_path.exists() && !own.is_replaced();
        let pid = format!("{}\n", std::process::id());
        if let Err(error) = replace(&self.layout, "relay.pid", PUBLIC, pid.as_bytes()) {
            tracing::warn!("{error}");
        }

        let unwanted = async {
            while is_current() && (is_needed() || self.has_connections()) {
                sleep(LOOK_AROUND).await;
            }
        };
        tokio::select! {
            () = unwanted => {}
            () = self.take(&calls, calls::carry) => {}
            () = self.take(&steps, steps::carry_out) => {}
            () = steps::take_visitors(self, listen) => {}
            () = check_in::keep_in_touch(self, true) => {}
        }
        drop((calls, steps));
        // Revocations and a change of leader still bear on the connections that are left.
        let drained = async {
            while self.has_connections() {
                sleep(LOOK_AROUND).await;
            }
        };
        tokio::select! {
            biased;
            () = drained => {}
            () = check_in::keep_in_touch(self, false) => {}
        }
        Ok(())
    }

    async fn take<F: Future<Output = ()> + Send + 'static>(
        self: &Arc<Self>,
        listener: &UnixListener,
        carry: fn(Arc<Self>, UnixStream, pb::HostCaller) -> F,
    ) {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                sleep(unix::PAUSE_AFTER_FAILED_ACCEPT).await;
                continue;
            };
            let Ok(who) = stream.peer_cred() else { continue };
            let Some(place) = self.local_callers.try_take(Uid(who.uid())) else { continue };
            let caller = pb::HostCaller { uid: who.uid(), gid: who.gid() };
            let carried = carry(Arc::clone(self), stream, caller);
            tokio::spawn(async move {
                carried.await;
                drop(place);
            });
        }
    }

    fn has_connections(&self) -> bool {
        self.local_callers.is_used() || self.remote_callers.is_used()
    }

    async fn joined_anew(&self) {
        let own = self.keys.borrow().identity.badge.membership;
        while !Identity::load(&self.layout).is_ok_and(|it| it.badge.membership != own) {
            sleep(4 * LOOK_AROUND).await;
        }
    }

    async fn find_leader(&self, purpose: Purpose) -> io::Result<Reached> {
        let connector = self.keys.borrow().connector.clone();
        let controllers = self.news.borrow().controllers.clone();
        dial::find_leader(&connector, &controllers, purpose).await
    }

    fn is_revoked(&self, membership: Membership) -> bool {
        self.news.borrow().revoked.contains(&membership.0)
    }

    /// Ready once that host, or this one, is revoked.
    async fn revoking(&self, other: Membership) {
        let both = [other.0, self.keys.borrow().identity.badge.membership.0];
        let mut news = self.news.subscribe();
        _ = news.wait_for(|news| both.iter().any(|it| news.revoked.contains(it))).await;
    }
}
