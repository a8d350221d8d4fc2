//! A controller that does only what a test tells it to.

use std::cell::Cell;
use std::sync::{Arc, OnceLock, mpsc as blocking};

use duly_core::admit::step::StepRequest;
use duly_core::{
    AccountsView, Change, ClusterView, Control, JobFilter, JobId, JobQuery, JobRef, PrioritiesView,
    Problem, Receipt, Refusal, Submission, Trial,
};
use duly_wire::*;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc;

use crate::harness::PATIENCE;

struct Attachment {
    orders: mpsc::UnboundedSender<Order>,
    reports: mpsc::Receiver<Box<Report>>,
}

struct Mock {
    attachments: blocking::Sender<(Hello, Attachment)>,
    refusal: OnceLock<Fault>,
}

pub struct Controller {
    mock: Arc<Mock>,
    attachments: blocking::Receiver<(Hello, Attachment)>,
    current: Option<Attachment>,
    as_of: Cell<u64>,
    runtime: Runtime,
}

impl Controller {
    pub fn start(layout: &Layout) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (sender, attachments) = blocking::channel();
        let mock = Arc::new(Mock { attachments: sender, refusal: OnceLock::new() });
        runtime.spawn(serve(listen(layout, 0o600).unwrap(), mock.clone(), std::future::pending()));
        Self { mock, attachments, current: None, as_of: Cell::new(0), runtime }
    }

    pub fn accept(&mut self) -> Hello {
        let (hello, attachment) = self.attachments.recv_timeout(PATIENCE).unwrap();
        self.current = Some(attachment);
        hello
    }

    pub fn hang_up(&mut self) {
        self.current = None;
    }

    pub fn refuse_agents(&self, why: &str) {
        self.mock.refusal.set(Fault::NotFound(why.into())).unwrap();
    }

    pub fn order(&self, kind: OrderKind) {
        self.as_of.update(|as_of| as_of + 1);
        self.order_as_of(self.as_of.get(), kind);
    }

    pub fn order_as_of(&self, as_of: u64, kind: OrderKind) {
        self.current.as_ref().unwrap().orders.send(Order { as_of, epoch: 0, kind }).unwrap();
    }

    /// Passes over news of the node's health.
    pub fn report(&mut self) -> Report {
        std::iter::repeat_with(|| self.any_report())
            .find(|it| !matches!(it, Report::Diagnosis(_)))
            .unwrap()
    }

    pub fn any_report(&mut self) -> Report {
        let report = self.current.as_mut().unwrap().reports.recv();
        let report = self.runtime.block_on(async { tokio::time::timeout(PATIENCE, report).await });
        *report.unwrap().unwrap()
    }

    pub fn finished(&mut self) -> Finished {
        match self.report() {
            Report::Finished(finished) => finished,
            other => panic!("the agent reports {other:?}"),
        }
    }
}

fn agents_only<T>() -> Result<T, Fault> {
    Err(Fault::Invalid("this controller serves agents only".into()))
}

impl Service for Mock {
    async fn attach(
        &self,
        _: Peer,
        hello: Hello,
        reports: mpsc::Receiver<Box<Report>>,
    ) -> Result<mpsc::UnboundedReceiver<Order>, Fault> {
        if let Some(fault) = self.refusal.get() {
            return Err(fault.clone());
        }
        let (orders, outbound) = mpsc::unbounded_channel();
        self.attachments.send((hello, Attachment { orders, reports })).unwrap();
        Ok(outbound)
    }

    async fn submit(&self, _: Peer, _: SubmitRequest) -> Result<Result<JobId, Refusal>, Fault> {
        agents_only()
    }

    async fn control(&self, _: Peer, _: Control) -> Result<Vec<Problem>, Fault> {
        agents_only()
    }

    async fn start_step(&self, _: Peer, _: StepRequest) -> Result<StepVerdict, Fault> {
        agents_only()
    }

    async fn end_step(&self, _: Peer, _: StepEnd) -> Result<(), Fault> {
        agents_only()
    }

    async fn trial(&self, _: Peer, _: Submission) -> Result<Result<Trial, Refusal>, Fault> {
        agents_only()
    }

    async fn inquire(&self, _: Peer, _: Vec<u8>) -> Result<Vec<u8>, Fault> {
        agents_only()
    }

    async fn change(&self, _: Peer, _: Change) -> Result<Result<Receipt, Refusal>, Fault> {
        agents_only()
    }

    async fn accounts(&self, _: Peer) -> Result<AccountsView, Fault> {
        agents_only()
    }

    async fn priorities(&self, _: Peer, _: JobFilter) -> Result<PrioritiesView, Fault> {
        agents_only()
    }

    async fn verify(&self, _: Peer) -> Result<Verification, Fault> {
        agents_only()
    }

    async fn jobs(&self, _: Peer, _: JobQuery) -> Result<Listing, Fault> {
        agents_only()
    }

    async fn cluster(&self, _: Peer) -> Result<ClusterView, Fault> {
        agents_only()
    }

    async fn environment(&self, peer: Peer, job: JobId) -> Result<Vec<u8>, Fault> {
        self.script(peer, job).await
    }

    async fn script(&self, _: Peer, _: JobId) -> Result<Vec<u8>, Fault> {
        agents_only()
    }

    async fn wait(&self, _: Peer, _: JobRef, _: Until) -> Result<Listing, Fault> {
        agents_only()
    }

    async fn await_nodes(&self, _: Peer) -> Result<(), Fault> {
        agents_only()
    }

    async fn shutdown(&self, _: Peer) -> Result<(), Fault> {
        agents_only()
    }
}
