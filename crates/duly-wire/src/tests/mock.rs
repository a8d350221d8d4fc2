//! A real server on a real socket, whose every answer is given by the test.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use duly_core::admit::step::StepRequest;
use duly_core::{
    AccountsView, Change, ClusterView, Control, JobFilter, JobId, JobQuery, JobRef, JobView,
    PrioritiesView, Problem, Receipt, Refusal, Submission, Trial, Uid,
};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use crate::bounds::REQUEST_WITHIN;
use crate::host::{Gate, Roll};
use crate::server::serve_within;
use crate::{
    Client, Fault, Hello, Layout, Listing, Order, Peer, Report, Service, StepEnd, StepVerdict,
    SubmitRequest, Until, Verification, listen,
};

type Reply<T> = oneshot::Sender<Result<T, Fault>>;

#[derive(Debug)]
pub enum Call {
    Submit(SubmitRequest, Reply<Result<JobId, Refusal>>),
    Trial(Submission, Reply<Result<Trial, Refusal>>),
    Control(Control, Reply<Vec<Problem>>),
    StartStep(StepRequest, Reply<StepVerdict>),
    EndStep(StepEnd, Reply<()>),
    Change(Change, Reply<Result<Receipt, Refusal>>),
    Accounts(Reply<AccountsView>),
    Priorities(JobFilter, Reply<PrioritiesView>),
    Verify(Reply<Verification>),
    Inquire(Vec<u8>, Reply<Vec<u8>>),
    Jobs(JobQuery, Reply<Listing>),
    Cluster(Reply<ClusterView>),
    Script(JobId, Reply<Vec<u8>>),
    Wait(JobId, Until, Reply<Listing>),
    AwaitNodes(Reply<()>),
    Shutdown(Reply<()>),
    Attach(Hello, mpsc::Receiver<Box<Report>>, Reply<mpsc::UnboundedReceiver<Order>>),
}

/// Takes the server's next call, which must match the pattern.
macro_rules! expect_call {
    ($server:expr, $pattern:pat) => {
        let $pattern = $server.next_call() else { panic!("another call came") };
    };
}
pub(super) use expect_call;

struct Relay(std::sync::mpsc::Sender<(Peer, Call)>);

impl Relay {
    async fn ask<T>(&self, peer: Peer, call: impl FnOnce(Reply<T>) -> Call) -> Result<T, Fault> {
        let (reply, answer) = oneshot::channel();
        self.0.send((peer, call(reply))).unwrap();
        answer.await.expect("the test answers or keeps each call")
    }
}

impl Service for Relay {
    async fn submit(&self, peer: Peer, it: SubmitRequest) -> Result<Result<JobId, Refusal>, Fault> {
        self.ask(peer, |reply| Call::Submit(it, reply)).await
    }

    async fn trial(&self, peer: Peer, it: Submission) -> Result<Result<Trial, Refusal>, Fault> {
        self.ask(peer, |reply| Call::Trial(it, reply)).await
    }

    async fn control(&self, peer: Peer, control: Control) -> Result<Vec<Problem>, Fault> {
        self.ask(peer, |reply| Call::Control(control, reply)).await
    }

    async fn start_step(&self, peer: Peer, request: StepRequest) -> Result<StepVerdict, Fault> {
        self.ask(peer, |reply| Call::StartStep(request, reply)).await
    }

    async fn end_step(&self, peer: Peer, end: StepEnd) -> Result<(), Fault> {
        self.ask(peer, |reply| Call::EndStep(end, reply)).await
    }

    async fn change(&self, peer: Peer, it: Change) -> Result<Result<Receipt, Refusal>, Fault> {
        self.ask(peer, |reply| Call::Change(it, reply)).await
    }

    async fn accounts(&self, peer: Peer) -> Result<AccountsView, Fault> {
        self.ask(peer, Call::Accounts).await
    }

    async fn priorities(&self, peer: Peer, filter: JobFilter) -> Result<PrioritiesView, Fault> {
        self.ask(peer, |reply| Call::Priorities(filter, reply)).await
    }

    async fn verify(&self, peer: Peer) -> Result<Verification, Fault> {
        self.ask(peer, Call::Verify).await
    }

    async fn inquire(&self, peer: Peer, question: Vec<u8>) -> Result<Vec<u8>, Fault> {
        self.ask(peer, |reply| Call::Inquire(question, reply)).await
    }

    async fn jobs(&self, peer: Peer, query: JobQuery) -> Result<Listing, Fault> {
        self.ask(peer, |reply| Call::Jobs(query, reply)).await
    }

    async fn cluster(&self, peer: Peer) -> Result<ClusterView, Fault> {
        self.ask(peer, Call::Cluster).await
    }

    async fn environment(&self, peer: Peer, job: JobId) -> Result<Vec<u8>, Fault> {
        self.script(peer, job).await
    }

    async fn script(&self, peer: Peer, job: JobId) -> Result<Vec<u8>, Fault> {
        self.ask(peer, |reply| Call::Script(job, reply)).await
    }

    async fn wait(&self, peer: Peer, job: JobRef, until: Until) -> Result<Listing, Fault> {
        self.ask(peer, |reply| Call::Wait(job.id, until, reply)).await
    }

    async fn await_nodes(&self, peer: Peer) -> Result<(), Fault> {
        self.ask(peer, Call::AwaitNodes).await
    }

    async fn shutdown(&self, peer: Peer) -> Result<(), Fault> {
        self.ask(peer, Call::Shutdown).await
    }

    async fn attach(
        &self,
        peer: Peer,
        hello: Hello,
        reports: mpsc::Receiver<Box<Report>>,
    ) -> Result<mpsc::UnboundedReceiver<Order>, Fault> {
        self.ask(peer, |reply| Call::Attach(hello, reports, reply)).await
    }
}

/// Dropping it is a crash: its connections break and its socket's file stays.
pub struct Server {
    runtime: Runtime,
    calls: std::sync::mpsc::Receiver<(Peer, Call)>,
    stop: oneshot::Sender<()>,
    serving: JoinHandle<std::io::Result<()>>,
}

impl Server {
    pub fn start(layout: &Layout) -> Self {
        Self::start_with(layout, || None)
    }

    /// `hosts` is called within the server's runtime.
    pub fn start_with(
        layout: &Layout,
        hosts: impl FnOnce() -> Option<(Gate, Arc<dyn Roll>)>,
    ) -> Self {
        Self::start_within(REQUEST_WITHIN, layout, hosts)
    }

    pub fn start_within(
        patience: Duration,
        layout: &Layout,
        hosts: impl FnOnce() -> Option<(Gate, Arc<dyn Roll>)>,
    ) -> Self {
        let (runtime, listener) = (runtime(), listen(layout, 0o600).unwrap());
        let (relay, calls) = std::sync::mpsc::channel();
        let (stop, stopped) = oneshot::channel();
        let stopped = async { stopped.await.unwrap_or_default() };
        let hosts = runtime.block_on(async { hosts() });
        let serving =
            runtime.spawn(serve_within(patience, listener, hosts, Arc::new(Relay(relay)), stopped));
        Self { runtime, calls, stop, serving }
    }

    /// Also checks that the caller is known for who it is.
    pub fn next_call(&self) -> Call {
        let (peer, call) = self.next_visit();
        assert_eq!(peer, me());
        call
    }

    pub fn next_visit(&self) -> (Peer, Call) {
        self.calls.recv_timeout(Duration::from_secs(60)).unwrap()
    }

    pub fn was_not_called(&self) -> bool {
        self.calls.try_recv().is_err()
    }

    pub fn stop(self) {
        self.stop.send(()).unwrap();
        self.runtime.block_on(self.serving).unwrap().unwrap();
    }
}

pub fn runtime() -> Runtime {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
}

pub fn me() -> Peer {
    Peer {
        uid: Uid(rustix::process::geteuid().as_raw()),
        gid: rustix::process::getegid().as_raw(),
        via: None,
    }
}

pub fn state_dir() -> (TempDir, Layout) {
    let dir = TempDir::new().unwrap();
    let layout = Layout::new(dir.path());
    (dir, layout)
}

/// Connects now, and makes the calls on another thread.
pub fn ask<T: Send + 'static>(
    layout: &Layout,
    calls: impl FnOnce(&mut Client) -> T + Send + 'static,
) -> thread::JoinHandle<T> {
    let mut client = Client::connect(layout).unwrap();
    thread::spawn(move || calls(&mut client))
}

pub fn listing<const N: usize>(batches: [Result<Vec<JobView>, Fault>; N]) -> Listing {
    let (sender, receiver) = mpsc::channel(N + 1);
    batches.into_iter().for_each(|batch| sender.try_send(batch).unwrap());
    receiver
}
