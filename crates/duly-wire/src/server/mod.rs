//! The controller's side of the protocol.

pub(crate) mod answer;
mod attach;
mod calls;
mod desk;
mod origin;

use std::io;
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::time::Duration;

use duly_core::admit::step::StepRequest;
use duly_core::{
    AccountsView, Change, ClusterView, Control, JobFilter, JobId, JobQuery, JobRef, JobView,
    PrioritiesView, Problem, Receipt, Refusal, Submission, Trial,
};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio_stream::StreamExt;

pub(crate) use self::desk::Desk;
pub(crate) use self::origin::Origin;
use crate::bounds::{BEAT, REQUEST_WITHIN};
use crate::host::{Gate, HostReply, HostRequest, Roll};
use crate::quota;
use crate::{
    Fault, Hello, Order, Peer, Report, StepEnd, StepVerdict, SubmitRequest, Until, Verification,
    unix,
};

/// How long answers that are under way get to leave, once the server is told to stop.
const DRAIN: Duration = Duration::from_secs(1);
/// How much of that a waiting call gets, so that a job which the stop ended is still reported.
const LAST_WORD: Duration = Duration::from_millis(200);

/// Batches of job records, of any size. The listing is whole when the sender is dropped.
pub type Listing = mpsc::Receiver<Result<Vec<JobView>, Fault>>;

/// Kept for as long as a call is worked on. A call that waits for something to happen drops it first.
pub type Visit = Option<Box<dyn Send>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CallKind {
    Submit,
    Trial,
    Control,
    StartStep,
    EndStep,
    Change,
    Jobs,
    Cluster,
    Accounts,
    Priorities,
    Verify,
    Inquire,
    Statistics,
    Script,
    Wait,
    AwaitNodes,
    Shutdown,
    Hosts,
    Tokens,
    Attach,
}

/// What a controller does. If a caller leaves, its call's future is dropped, but for `control` and
/// `shutdown`.
pub trait Service: Send + Sync + 'static {
    /// Comes before each call, so that calls can be counted and timed.
    fn visit(&self, _peer: &Peer, _kind: CallKind) -> Visit {
        None
    }

    /// For work that is long, and that should hold up no other caller.
    fn aside<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
        tokio::task::spawn_blocking(work)
    }

    /// What has been counted, as JSON. With `resets`, counting then begins anew.
    fn statistics(
        &self,
        _peer: Peer,
        _resets: bool,
    ) -> impl Future<Output = Result<Vec<u8>, Fault>> + Send {
        async { Err(Fault::Invalid("this controller counts nothing".into())) }
    }

    fn submit(
        &self,
        peer: Peer,
        request: SubmitRequest,
    ) -> impl Future<Output = Result<Result<JobId, Refusal>, Fault>> + Send;

    /// The submission has no key, and its owner is as in a [`SubmitRequest`].
    fn trial(
        &self,
        peer: Peer,
        submission: Submission,
    ) -> impl Future<Output = Result<Result<Trial, Refusal>, Fault>> + Send;

    fn control(
        &self,
        peer: Peer,
        control: Control,
    ) -> impl Future<Output = Result<Vec<Problem>, Fault>> + Send;

    /// Lasts as long as the step waits for its turn.
    fn start_step(
        &self,
        peer: Peer,
        request: StepRequest,
    ) -> impl Future<Output = Result<StepVerdict, Fault>> + Send;

    fn end_step(&self, peer: Peer, end: StepEnd) -> impl Future<Output = Result<(), Fault>> + Send;

    fn change(
        &self,
        peer: Peer,
        change: Change,
    ) -> impl Future<Output = Result<Result<Receipt, Refusal>, Fault>> + Send;

    fn jobs(
        &self,
        peer: Peer,
        query: JobQuery,
    ) -> impl Future<Output = Result<Listing, Fault>> + Send;

    fn cluster(&self, peer: Peer) -> impl Future<Output = Result<ClusterView, Fault>> + Send;

    /// The cluster, perhaps without its nodes.
    fn outline(&self, peer: Peer) -> impl Future<Output = Result<ClusterView, Fault>> + Send {
        self.cluster(peer)
    }

    fn accounts(&self, peer: Peer) -> impl Future<Output = Result<AccountsView, Fault>> + Send;

    fn priorities(
        &self,
        peer: Peer,
        filter: JobFilter,
    ) -> impl Future<Output = Result<PrioritiesView, Fault>> + Send;

    fn verify(&self, peer: Peer) -> impl Future<Output = Result<Verification, Fault>> + Send;

    /// Answers a question about the cluster's record. Both are JSON.
    fn inquire(
        &self,
        peer: Peer,
        question: Vec<u8>,
    ) -> impl Future<Output = Result<Vec<u8>, Fault>> + Send;

    fn script(&self, peer: Peer, job: JobId)
    -> impl Future<Output = Result<Vec<u8>, Fault>> + Send;

    fn environment(
        &self,
        peer: Peer,
        job: JobId,
    ) -> impl Future<Output = Result<Vec<u8>, Fault>> + Send;

    /// Gives the records of a job or an array, once it has got as far as `until`.
    fn wait(
        &self,
        peer: Peer,
        job: JobRef,
        until: Until,
    ) -> impl Future<Output = Result<Listing, Fault>> + Send;

    fn await_nodes(&self, peer: Peer) -> impl Future<Output = Result<(), Fault>> + Send;

    fn shutdown(&self, peer: Peer) -> impl Future<Output = Result<(), Fault>> + Send;

    fn hosts(
        &self,
        _peer: Peer,
        _request: HostRequest,
    ) -> impl Future<Output = Result<HostReply, Fault>> + Send {
        async { Err(Fault::Invalid("this controller has no hosts".into())) }
    }

    /// Makes, lists or revokes tokens of the HTTP API. The request and the reply are JSON.
    fn tokens(
        &self,
        _peer: Peer,
        _request: Vec<u8>,
    ) -> impl Future<Output = Result<Vec<u8>, Fault>> + Send {
        async { Err(Fault::Invalid("this controller has no tokens".into())) }
    }

    /// How often each end of a link is to show that it is alive.
    fn beat(&self) -> Duration {
        BEAT
    }

    /// A peer on another host is that host's agent, and the hello is for that host's node.
    /// `reports` closes when the link ends. Dropping the sender of orders ends the link.
    fn attach(
        &self,
        peer: Peer,
        hello: Hello,
        reports: mpsc::Receiver<Box<Report>>,
    ) -> impl Future<Output = Result<mpsc::UnboundedReceiver<Order>, Fault>> + Send;
}

/// Answers calls until `stop` is ready. Then links and waiting calls end as `Unavailable`, and
/// other calls get a second to finish. The socket's file is left for the caller to remove.
pub async fn serve<S: Service>(
    listener: UnixListener,
    service: Arc<S>,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    serve_with(listener, None, service, stop).await
}

/// As [`serve`], and also for the hosts on the roll that come through the gate.
pub async fn serve_with<S: Service>(
    listener: UnixListener,
    hosts: Option<(Gate, Arc<dyn Roll>)>,
    service: Arc<S>,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    serve_within(REQUEST_WITHIN, listener, hosts, service, stop).await
}

/// A request has `patience` to arrive whole.
pub(crate) async fn serve_within<S: Service>(
    patience: Duration,
    listener: UnixListener,
    hosts: Option<(Gate, Arc<dyn Roll>)>,
    service: Arc<S>,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    quota::raise_descriptor_limit(u64::MAX);
    let ((serving, stopping), (open, mut all_closed)) = (watch::channel(()), mpsc::channel(1));
    let desk = Arc::new(Desk::new(service, Stopping(stopping), patience, &open));
    let gate = hosts.map(|(gate, roll)| tokio::spawn(gate.run(roll, Arc::clone(&desk))));
    let mut local = std::pin::pin!(unix::incoming(listener)?);
    let accepting = async {
        while let Some(stream) = local.next().await {
            let (Ok(stream), desk) = (stream, Arc::clone(&desk)) else { continue };
            if let Some(origin) = Origin::local(&stream) {
                tokio::spawn(async move { desk.serve(stream, origin).await });
            }
        }
    };
    tokio::select! {
        () = accepting => {}
        () = stop => {}
    }
    gate.iter().for_each(JoinHandle::abort);
    drop((serving, open));
    _ = tokio::time::timeout(DRAIN, all_closed.recv()).await;
    Ok(())
}

/// Tells calls that could last for ever when the server stops.
#[derive(Clone)]
struct Stopping(watch::Receiver<()>);

impl Stopping {
    async fn begun(mut self) {
        while self.0.changed().await.is_ok() {}
    }

    async fn interrupt<T>(self, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let too_late = async {
            self.begun().await;
            tokio::time::sleep(LAST_WORD).await;
        };
        tokio::select! {
            done = work => done,
            () = too_late => Err(Fault::Unavailable("the controller is stopping".into())),
        }
    }
}
