//! Each call, from its message to the service and back.

use std::sync::Arc;

use duly_core::{JobId, JobView};
use prost::Message;
use tokio::io::AsyncWrite;

use super::answer::{Outlet, frame};
use super::{CallKind, Listing, Service, Stopping};
use crate::bounds::{self, CHUNK_BYTES, ROWS_PER_CHUNK};
use crate::convert::{Decoded, Wire, chunk, submit};
use crate::pb::petition::Call;
use crate::{Fault, Peer, Until, pb};

/// More jobs than this are encoded aside, where they hold up no other caller.
const ENCODED_IN_PLACE: usize = 16;

pub(super) fn kind_of(call: &Call) -> CallKind {
    match call {
        Call::Submit(_) => CallKind::Submit,
        Call::Trial(_) => CallKind::Trial,
        Call::Control(_) => CallKind::Control,
        Call::StartStep(_) => CallKind::StartStep,
        Call::EndStep(_) => CallKind::EndStep,
        Call::Change(_) => CallKind::Change,
        Call::Jobs(_) => CallKind::Jobs,
        Call::Cluster(_) | Call::Outline(_) => CallKind::Cluster,
        Call::Accounts(_) => CallKind::Accounts,
        Call::Priorities(_) => CallKind::Priorities,
        Call::Verify(_) => CallKind::Verify,
        Call::Inquire(_) => CallKind::Inquire,
        Call::Statistics(_) => CallKind::Statistics,
        Call::Script(_) => CallKind::Script,
        Call::AwaitJob(_) => CallKind::Wait,
        Call::AwaitNodes(_) => CallKind::AwaitNodes,
        Call::Shutdown(_) => CallKind::Shutdown,
        Call::Hosts(_) => CallKind::Hosts,
        Call::Tokens(_) => CallKind::Tokens,
        Call::Attach(_) => CallKind::Attach,
    }
}

fn with_filter<T: Wire<Message: Message>>(message: T::Message) -> Decoded<T> {
    bounds::check_filter(message.encoded_len())?;
    T::from_wire(message)
}

fn last(part: impl Message) -> Vec<u8> {
    frame(&part, true)
}

/// One call that is being answered.
pub(super) struct Answering<'a, S, W> {
    pub service: &'a Arc<S>,
    pub stopping: &'a Stopping,
    pub outlet: &'a Outlet<W>,
}

impl<S: Service, W: AsyncWrite + Unpin + Send> Answering<'_, S, W> {
    /// Returns the last frame of the answer, unsent.
    pub async fn answer(&self, peer: Peer, call: Call) -> Result<Vec<u8>, Fault> {
        let Self { service, outlet, .. } = *self;
        let stopping = self.stopping.clone();
        Ok(match call {
            Call::Submit(message) => {
                let request = submit::decode(*message, &peer)?;
                last(service.submit(peer, request).await?.to_wire())
            }
            Call::Trial(message) => {
                let submission = submit::from_options(*message, &peer)?;
                last(outlet.with_heartbeat(service.trial(peer, submission)).await?.to_wire())
            }
            Call::Control(message) => {
                let (service, control) = (Arc::clone(service), with_filter(message)?);
                let problems =
                    self.to_the_end(async move { service.control(peer, control).await }).await?;
                last(pb::ControlReply { problems: problems.to_wire() })
            }
            Call::StartStep(message) => last(
                stopping
                    .interrupt(service.start_step(peer, with_filter(message)?))
                    .await?
                    .to_wire(),
            ),
            Call::EndStep(message) => service
                .end_step(peer, Wire::from_wire(message)?)
                .await
                .map(|()| last(pb::Empty {}))?,
            Call::Change(message) => {
                last(service.change(peer, Wire::from_wire(*message)?).await?.to_wire())
            }
            Call::Jobs(message) => {
                let query = with_filter(message)?;
                outlet
                    .with_heartbeat(async { self.list(service.jobs(peer, query).await?).await })
                    .await?
            }
            Call::Cluster(_) => last(service.cluster(peer).await?.to_wire()),
            Call::Outline(_) => last(service.outline(peer).await?.to_wire()),
            Call::Accounts(_) => last(service.accounts(peer).await?.to_wire()),
            Call::Priorities(message) => {
                let view =
                    outlet.with_heartbeat(service.priorities(peer, with_filter(message)?)).await?;
                for rows in view.rows.chunks(ROWS_PER_CHUNK) {
                    let rows = rows.iter().map(Wire::to_wire).collect();
                    outlet.part(&pb::Priorities { rows, weights: None }).await?;
                }
                last(pb::Priorities { rows: Vec::new(), weights: view.weights.to_wire() })
            }
            Call::Verify(_) => {
                let found = outlet.with_heartbeat(stopping.interrupt(service.verify(peer))).await?;
                for violations in found.violations.chunks(ROWS_PER_CHUNK) {
                    let violations = violations.iter().map(Wire::to_wire).collect();
                    outlet.part(&pb::Findings { violations, ..Default::default() }).await?;
                }
                last(pb::Findings {
                    violations: Vec::new(),
                    entries: found.entries,
                    pruned: found.pruned,
                })
            }
            Call::Inquire(pb::Document { json }) => {
                bounds::check_question(json.len())?;
                let answer =
                    outlet.with_heartbeat(stopping.interrupt(service.inquire(peer, json))).await?;
                for part in answer.chunks(CHUNK_BYTES) {
                    outlet.part(&pb::Document { json: part.into() }).await?;
                }
                last(pb::Document::default())
            }
            Call::Statistics(query) => {
                last(pb::Document { json: service.statistics(peer, query.resets).await? })
            }
            Call::Script(query) => {
                let job = JobId::from_wire(query.job)?;
                let content = match query.environment {
                    true => service.environment(peer, job).await?,
                    false => service.script(peer, job).await?,
                };
                last(pb::Script { content })
            }
            Call::AwaitJob(message) => {
                let job = Wire::from_wire(pb::JobRef { id: message.job, tasks: message.tasks })?;
                let until = Until::from_wire(message.until)?;
                stopping
                    .interrupt(async { self.list(service.wait(peer, job, until).await?).await })
                    .await?
            }
            Call::AwaitNodes(_) => {
                outlet.with_heartbeat(stopping.interrupt(service.await_nodes(peer))).await?;
                last(pb::Empty {})
            }
            Call::Shutdown(_) => {
                let service = Arc::clone(service);
                self.to_the_end(async move { service.shutdown(peer).await }).await?;
                last(pb::Empty {})
            }
            Call::Hosts(message) => {
                last(service.hosts(peer, Wire::from_wire(message)?).await?.to_wire())
            }
            Call::Tokens(pb::Document { json }) => {
                bounds::check_question(json.len())?;
                last(pb::Document { json: service.tokens(peer, json).await? })
            }
            Call::Attach(_) => return Err(Fault::Invalid("a link is no call".into())),
        })
    }

    /// In a task of its own, so that a caller who leaves cannot leave the work half done.
    async fn to_the_end<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Fault>> + Send + 'static,
    ) -> Result<T, Fault> {
        let failed = |cause| Fault::Unavailable(format!("the call was cut short: {cause}"));
        self.outlet.with_heartbeat(tokio::spawn(work)).await.map_err(failed)?
    }

    /// A short listing goes out in one write, with its end.
    async fn list(&self, mut listing: Listing) -> Result<Vec<u8>, Fault> {
        let encode = |jobs: Vec<JobView>| {
            let frames = chunk::encode(&jobs).map(|it| frame(&it, false));
            frames.reduce(|all, next| [all, next].concat()).unwrap_or_default()
        };
        let mut unsent = Vec::new();
        while let Some(batch) = listing.recv().await {
            let jobs = batch?;
            if jobs.len() <= ENCODED_IN_PLACE && unsent.is_empty() && listing.is_closed() {
                unsent = encode(jobs);
                continue;
            }
            let frames = self.service.aside(move || encode(jobs)).await;
            let frames =
                frames.map_err(|_| Fault::Unavailable("the controller is stopping".into()))?;
            self.outlet.send(&std::mem::take(&mut unsent)).await?;
            self.outlet.send(&frames).await?;
        }
        unsent.extend(last(pb::Chunk::default()));
        Ok(unsent)
    }
}
