//! Decodes each call, hands it to the [`Service`] and encodes the answer, on any transport.

use std::sync::Arc;

use duly_core::JobId;
use prost::Message;
use tonic::{Request, Response, Status, Streaming};

use super::answer::{self, Answer};
use super::{CallKind, Origin, Service, Stopping, Visit, attach};
use crate::bounds::{CHUNK_BYTES, ROWS_PER_CHUNK};
use crate::convert::{Decoded, Wire, submit};
use crate::version::Versions;
use crate::{Fault, Peer, Until, bounds, pb};

type Reply<T> = Result<Response<T>, Status>;

pub(super) struct Calls<S> {
    pub service: Arc<S>,
    pub stopping: Stopping,
}

impl<S: Service> Calls<S> {
    fn open<T>(&self, request: Request<T>, kind: CallKind) -> Result<(Peer, T, Visit), Fault> {
        let origin: &Origin = (request.extensions().get())
            .ok_or_else(|| Fault::Denied("the controller cannot tell who is calling".into()))?;
        origin.may_call(kind)?;
        let peer = origin.peer.clone();
        let visit = self.service.visit(&peer, kind);
        Ok((peer, request.into_inner(), visit))
    }
}

fn with_filter<T: Wire<Message: Message>>(message: T::Message) -> Decoded<T> {
    bounds::check_filter(message.encoded_len())?;
    T::from_wire(message)
}

#[tonic::async_trait]
impl<S: Service> pb::controller_server::Controller for Calls<S> {
    type ListJobsStream = Answer<pb::Chunk>;
    type TryJobStream = Answer<pb::TrialReply>;
    type StartStepStream = Answer<pb::LayoutReply>;
    type ListPrioritiesStream = Answer<pb::Priorities>;
    type VerifyJournalStream = Answer<pb::Findings>;
    type InquireStream = Answer<pb::Document>;
    type AwaitJobStream = Answer<pb::Chunk>;
    type AwaitNodesStream = Answer<pb::Chunk>;
    type ShutdownStream = Answer<pb::Chunk>;
    type AttachStream = Answer<pb::Order>;

    async fn submit_job(&self, request: Request<pb::Submit>) -> Reply<pb::SubmitReply> {
        let (peer, message, _visit) = self.open(request, CallKind::Submit)?;
        let answer = self.service.submit(peer.clone(), submit::decode(message, &peer)?).await?;
        Ok(Response::new(answer.to_wire()))
    }

    async fn try_job(&self, request: Request<pb::Submit>) -> Reply<Answer<pb::TrialReply>> {
        let (peer, message, visit) = self.open(request, CallKind::Trial)?;
        let (service, submission) =
            (Arc::clone(&self.service), submit::from_options(message, &peer)?);
        Ok(Response::new(answer::spawn(|outlet| async move {
            let _visit = visit;
            let verdict = outlet.with_heartbeat(service.trial(peer, submission)).await?;
            outlet.send(verdict.to_wire()).await
        })))
    }

    async fn control_jobs(&self, request: Request<pb::Control>) -> Reply<pb::ControlReply> {
        let (peer, message, _visit) = self.open(request, CallKind::Control)?;
        let problems = self.service.control(peer, with_filter(message)?).await?;
        Ok(Response::new(pb::ControlReply { problems: problems.to_wire() }))
    }

    async fn start_step(
        &self,
        request: Request<pb::LayoutRequest>,
    ) -> Reply<Answer<pb::LayoutReply>> {
        let (peer, message, visit) = self.open(request, CallKind::StartStep)?;
        let (service, request) = (Arc::clone(&self.service), with_filter(message)?);
        let stopping = self.stopping.clone();
        Ok(Response::new(answer::spawn(|outlet| async move {
            let _visit = visit;
            let verdict = stopping.interrupt(service.start_step(peer, request)).await?;
            outlet.send(verdict.to_wire()).await
        })))
    }

    async fn end_step(&self, request: Request<pb::StepOver>) -> Reply<pb::Empty> {
        let (peer, message, _visit) = self.open(request, CallKind::EndStep)?;
        self.service.end_step(peer, Wire::from_wire(message)?).await?;
        Ok(Response::new(pb::Empty {}))
    }

    async fn make_change(&self, request: Request<pb::Change>) -> Reply<pb::ChangeReply> {
        let (peer, message, _visit) = self.open(request, CallKind::Change)?;
        Ok(Response::new(self.service.change(peer, Wire::from_wire(message)?).await?.to_wire()))
    }

    async fn list_jobs(&self, request: Request<pb::JobQuery>) -> Reply<Answer<pb::Chunk>> {
        let (peer, message, visit) = self.open(request, CallKind::Jobs)?;
        let (service, query) = (Arc::clone(&self.service), with_filter(message)?);
        Ok(Response::new(answer::spawn(|outlet| async move {
            let _visit = visit;
            let list = async { outlet.list(service.jobs(peer, query).await?).await };
            outlet.with_heartbeat(list).await
        })))
    }

    async fn show_cluster(&self, request: Request<pb::Empty>) -> Reply<pb::Cluster> {
        let (peer, _, _visit) = self.open(request, CallKind::Cluster)?;
        Ok(Response::new(self.service.cluster(peer).await?.to_wire()))
    }

    async fn show_accounts(&self, request: Request<pb::Empty>) -> Reply<pb::Accounts> {
        let (peer, _, _visit) = self.open(request, CallKind::Accounts)?;
        Ok(Response::new(self.service.accounts(peer).await?.to_wire()))
    }

    async fn list_priorities(
        &self,
        request: Request<pb::JobFilter>,
    ) -> Reply<Answer<pb::Priorities>> {
        let (peer, message, visit) = self.open(request, CallKind::Priorities)?;
        let (service, filter) = (Arc::clone(&self.service), with_filter(message)?);
        Ok(Response::new(answer::spawn(|outlet| async move {
            let _visit = visit;
            let view = outlet.with_heartbeat(service.priorities(peer, filter)).await?;
            for rows in view.rows.chunks(ROWS_PER_CHUNK) {
                let rows = rows.iter().map(Wire::to_wire).collect();
                outlet.send(pb::Priorities { rows, last: false, weights: None }).await?;
            }
            let weights = view.weights.to_wire();
            outlet.send(pb::Priorities { rows: Vec::new(), last: true, weights }).await
        })))
    }

    async fn verify_journal(&self, request: Request<pb::Empty>) -> Reply<Answer<pb::Findings>> {
        let (peer, _, visit) = self.open(request, CallKind::Verify)?;
        let (service, stopping) = (Arc::clone(&self.service), self.stopping.clone());
        Ok(Response::new(answer::spawn(|outlet| async move {
            let _visit = visit;
            let found = outlet.with_heartbeat(stopping.interrupt(service.verify(peer))).await?;
            for violations in found.violations.chunks(ROWS_PER_CHUNK) {
                let violations = violations.iter().map(Wire::to_wire).collect();
                outlet.send(pb::Findings { violations, ..Default::default() }).await?;
            }
            let (entries, pruned) = (found.entries, found.pruned);
            outlet.send(pb::Findings { violations: Vec::new(), last: true, entries, pruned }).await
        })))
    }

    async fn inquire(&self, request: Request<pb::Document>) -> Reply<Answer<pb::Document>> {
        let (peer, pb::Document { json, .. }, visit) = self.open(request, CallKind::Inquire)?;
        bounds::check_question(json.len())?;
        let (service, stopping) = (Arc::clone(&self.service), self.stopping.clone());
        Ok(Response::new(answer::spawn(|outlet| async move {
            let _visit = visit;
            let answer = stopping.interrupt(service.inquire(peer, json));
            for part in outlet.with_heartbeat(answer).await?.chunks(CHUNK_BYTES) {
                outlet.send(pb::Document { json: part.into(), last: false }).await?;
            }
            outlet.send(pb::Document { json: Vec::new(), last: true }).await
        })))
    }

    async fn show_statistics(&self, request: Request<pb::StatisticsQuery>) -> Reply<pb::Document> {
        let (peer, message, _visit) = self.open(request, CallKind::Statistics)?;
        let json = self.service.statistics(peer, message.resets).await?;
        Ok(Response::new(pb::Document { json, last: true }))
    }

    async fn show_script(&self, request: Request<pb::ScriptQuery>) -> Reply<pb::Script> {
        let (peer, message, _visit) = self.open(request, CallKind::Script)?;
        let job = JobId::from_wire(message.job)?;
        let content = match message.environment {
            true => self.service.environment(peer, job).await?,
            false => self.service.script(peer, job).await?,
        };
        Ok(Response::new(pb::Script { content }))
    }

    async fn await_job(&self, request: Request<pb::Wait>) -> Reply<Answer<pb::Chunk>> {
        let (peer, message, _) = self.open(request, CallKind::Wait)?;
        let job = Wire::from_wire(pb::JobRef { id: message.job, tasks: message.tasks })?;
        let until = Until::from_wire(message.until)?;
        let (service, stopping) = (Arc::clone(&self.service), self.stopping.clone());
        Ok(Response::new(answer::spawn(|outlet| async move {
            let list = async { outlet.list(service.wait(peer, job, until).await?).await };
            stopping.interrupt(list).await
        })))
    }

    async fn await_nodes(&self, request: Request<pb::Empty>) -> Reply<Answer<pb::Chunk>> {
        let (peer, _, _) = self.open(request, CallKind::AwaitNodes)?;
        let (service, stopping) = (Arc::clone(&self.service), self.stopping.clone());
        Ok(Response::new(answer::spawn(|outlet| async move {
            outlet.with_heartbeat(stopping.interrupt(service.await_nodes(peer))).await?;
            outlet.finish().await
        })))
    }

    async fn shutdown(&self, request: Request<pb::Empty>) -> Reply<Answer<pb::Chunk>> {
        let (peer, _, _) = self.open(request, CallKind::Shutdown)?;
        let service = Arc::clone(&self.service);
        // A task of its own, so that a caller who leaves cannot leave the cluster half stopped.
        let shutdown = tokio::spawn(async move { service.shutdown(peer).await });
        Ok(Response::new(answer::spawn(|outlet| async move {
            let failed = |cause| Fault::Unavailable(format!("the shutdown was cut short: {cause}"));
            outlet.with_heartbeat(shutdown).await.map_err(failed)??;
            outlet.finish().await
        })))
    }

    async fn manage_hosts(&self, request: Request<pb::HostRequest>) -> Reply<pb::HostReply> {
        let (peer, message, _visit) = self.open(request, CallKind::Hosts)?;
        Ok(Response::new(self.service.hosts(peer, Wire::from_wire(message)?).await?.to_wire()))
    }

    async fn manage_tokens(&self, request: Request<pb::Document>) -> Reply<pb::Document> {
        let (peer, pb::Document { json, .. }, _visit) = self.open(request, CallKind::Tokens)?;
        bounds::check_question(json.len())?;
        Ok(Response::new(pb::Document { json: self.service.tokens(peer, json).await?, last: true }))
    }

    async fn attach(&self, request: Request<Streaming<pb::Report>>) -> Reply<Answer<pb::Order>> {
        let (peer, inbound, _) = self.open(request, CallKind::Attach)?;
        let orders = attach::attach(&*self.service, peer, inbound, self.stopping.clone()).await?;
        let mut response = Response::new(orders);
        if let Ok(versions) = Versions::OWN.to_string().parse() {
            response.metadata_mut().insert(Versions::HEADER, versions);
        }
        Ok(response)
    }
}
