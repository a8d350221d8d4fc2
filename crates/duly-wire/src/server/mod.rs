//! The controller's side of the protocol.

mod admitted;
mod answer;
mod attach;
mod calls;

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
use tokio_stream::StreamExt;
use tokio_stream::wrappers::ReceiverStream;
use tonic::body::Body;
use tonic::codegen::http;
use tonic::transport::Server;
use tower::ServiceExt;

pub(crate) use self::admitted::{Admitted, Origin};
use crate::bounds::{MAX_REPLY_BYTES, MAX_REQUEST_BYTES, REQUEST_WITHIN};
use crate::host::{Gate, HostReply, HostRequest, Roll};
use crate::pb::controller_server::ControllerServer;
use crate::quota::{self, Quota};
use crate::{
    Fault, Hello, Order, Peer, Report, StepEnd, StepVerdict, SubmitRequest, Until, Verification,
    unix,
};

const MAX_CALLS_PER_CONNECTION: u32 = 16;
/// Further requests of that user wait unread, which bounds the memory that one user can fill.
const MAX_REQUESTS_OF_ONE_USER: usize = 256;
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

/// What a controller does. If a caller leaves, its call's future is dropped, but for `shutdown`.
pub trait Service: Send + Sync + 'static {
    /// Comes before each call, so that calls can be counted and timed.
    fn visit(&self, _peer: &Peer, _kind: CallKind) -> Visit {
        None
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

    /// A peer on another host is that host's agent, and the hello is for that host's node.
    /// `reports` closes when the link ends. Dropping the sender of orders ends the link.
    fn attach(
        &self,
        peer: Peer,
        hello: Hello,
        reports: mpsc::Receiver<Report>,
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

/// A request has `patience` to arrive whole, and for its answer to begin.
pub(crate) async fn serve_within<S: Service>(
    patience: Duration,
    listener: UnixListener,
    hosts: Option<(Gate, Arc<dyn Roll>)>,
    service: Arc<S>,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    quota::raise_descriptor_limit(u64::MAX);
    let (admit, remote) = mpsc::channel(1);
    if let Some((gate, roll)) = hosts {
        tokio::spawn(gate.run(roll, admit));
    }
    let local = unix::incoming(listener)?.filter_map(|stream| Admitted::local(stream.ok()?));
    let connections = Quota::new(quota::connections_for_one_user());
    let incoming = (local.merge(ReceiverStream::new(remote)))
        .filter_map(move |it| it.counted(&connections).map(io::Result::Ok));

    let (serving, stopping) = watch::channel(());
    let stopping = Stopping(stopping);
    let calls = calls::Calls { service, stopping: stopping.clone() };
    let calls = ControllerServer::new(calls)
        .max_decoding_message_size(MAX_REQUEST_BYTES)
        .max_encoding_message_size(MAX_REPLY_BYTES);
    let requests = Arc::new(Quota::new(MAX_REQUESTS_OF_ONE_USER));
    let in_turn = tower::service_fn(move |request: http::Request<Body>| {
        let share = requests.share(request.extensions().get().map(Origin::caller));
        let calls = calls.clone();
        async move {
            let _turn = share.acquire().await;
            calls.oneshot(request).await
        }
    });
    let server = Server::builder()
        .timeout(patience)
        .max_concurrent_streams(MAX_CALLS_PER_CONNECTION)
        .serve_with_incoming_shutdown(in_turn, incoming, stopping.begun());
    let deadline = async {
        stop.await;
        drop(serving);
        tokio::time::sleep(DRAIN).await;
    };
    tokio::select! {
        served = server => served.map_err(io::Error::other),
        () = deadline => Ok(()),
    }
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
