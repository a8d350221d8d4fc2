//! The blocking client that commands use.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use duly_core::admit::step::StepRequest;
use duly_core::{
    AccountsView, Change, ClusterView, Control, Ending, JobFilter, JobId, JobQuery, JobRef,
    JobView, PrioritiesView, Problem, Receipt, Refusal, Submission, Trial,
};
use prost::Message;
use tokio::runtime::{Builder, Runtime};

use super::connection::{Connection, Failure, Stub, promptly, unreachable};
use super::parts::{self, Silence, gather};
use crate::bounds::{self, MAX_REQUEST_BYTES, PATIENCE};
use crate::convert::{Wire, submit};
use crate::host::{HostReply, HostRequest};
use crate::{
    ClientError, Fault, Layout, SocketFile, StepEnd, StepVerdict, SubmitRequest, Until,
    Verification, pb,
};

const SUBMIT_RETRIES_FOR: Duration = Duration::from_secs(5);
const WAIT_OUTLASTS_ABSENCE_OF: Duration = Duration::from_secs(600);
const NODES_DEADLINE: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Runs on the caller's thread and starts no other, so it must not be used in async code.
///
/// Every call but those that wait for a job or a step gives up on a controller that is silent
/// for 8 seconds.
pub struct Client {
    socket: PathBuf,
    /// As it was when the connection was made.
    reached: SocketFile,
    connection: Option<Connection>,
    runtime: Runtime,
}

impl Client {
    /// Fails at once if no controller listens. It costs no round trip.
    pub fn connect(layout: &Layout) -> Result<Self, ClientError> {
        let mut client = Self::unconnected(layout)?;
        client.stub()?;
        Ok(client)
    }

    /// Connects at its first call, so a call that outlasts a restart can begin during one.
    pub fn unconnected(layout: &Layout) -> Result<Self, ClientError> {
        let socket = layout.socket();
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| unreachable(&socket, error))?;
        Ok(Self { reached: SocketFile::at(&socket), socket, connection: None, runtime })
    }

    /// If the answer is lost, the submission is repeated under the same key for 5 seconds. After
    /// that the error is `Unavailable`, and says that the outcome is unknown.
    pub fn submit(
        &mut self,
        request: &SubmitRequest,
    ) -> Result<Result<JobId, Refusal>, ClientError> {
        let message = submit::encode(request).map_err(Fault::from)?;
        self.stub()?;
        let (mut backoff, mut first_failure) = (Backoff::new(), None);
        loop {
            let answer = self.call(async |mut stub| {
                Ok(Wire::from_wire(promptly(stub.submit_job(message.clone())).await?.into_inner())?)
            });
            match answer {
                Err(error) if first_failure.is_none() && error.was_never_sent() => {
                    return Err(error);
                }
                // A repeat that cannot be recorded says nothing of the first try.
                Err(error)
                    if is_passing(&error) || (first_failure.is_some() && is_unrecorded(&error)) =>
                {
                    let since = first_failure.get_or_insert_with(Instant::now);
                    if since.elapsed() >= SUBMIT_RETRIES_FOR {
                        return Err(ClientError::Fault(Fault::Unavailable(format!(
                            "{error}; whether the job was accepted is unknown, \
                             so look at the queue before submitting it again"
                        ))));
                    }
                }
                answer => return answer,
            }
            backoff.pause();
        }
    }

    /// What would become of the submission. Its key and its script play no part.
    pub fn trial(
        &mut self,
        submission: &Submission,
    ) -> Result<Result<Trial, Refusal>, ClientError> {
        let message = submit::options(submission);
        submit::check_options(message.encoded_len()).map_err(Fault::from)?;
        self.call(async |mut stub| {
            let mut reply = pb::TrialReply::default();
            let take = |part| {
                reply = part;
                Ok(reply.answer.is_some())
            };
            parts::read(stub.try_job(message), Silence::Bounded, take).await?;
            Ok(Wire::from_wire(reply)?)
        })
    }

    /// Never repeated, since a signal would then arrive twice.
    pub fn control(&mut self, control: &Control) -> Result<Vec<Problem>, ClientError> {
        let message = control.to_wire();
        bounds::check_filter(message.encoded_len()).map_err(Fault::from)?;
        self.call(async |mut stub| {
            Ok(Wire::from_wire(promptly(stub.control_jobs(message)).await?.into_inner().problems)?)
        })
    }

    /// Outlasts a restart, as [`Client::wait`] does, so that a running job does too.
    pub fn start_step(&mut self, request: &StepRequest) -> Result<StepVerdict, ClientError> {
        let message = request.to_wire();
        bounds::check_filter(message.encoded_len()).map_err(Fault::from)?;
        let silence = if request.wait { Silence::Unbounded } else { Silence::Bounded };
        self.persist(async |mut stub| {
            let mut reply = pb::LayoutReply::default();
            let take = |part| {
                reply = part;
                Ok(true)
            };
            parts::read(stub.start_step(message.clone()), silence, take).await?;
            Ok(Wire::from_wire(reply)?)
        })
    }

    /// Outlasts a restart too. It does nothing to a step that has ended.
    pub fn end_step(
        &mut self,
        job: JobId,
        attempt: u32,
        number: u32,
        ending: &Ending,
    ) -> Result<(), ClientError> {
        let message = StepEnd { job, attempt, number, ending: ending.clone() }.to_wire();
        self.persist(async |mut stub| promptly(stub.end_step(message.clone())).await.map(drop))
    }

    /// Never repeated.
    pub fn change(&mut self, change: &Change) -> Result<Result<Receipt, Refusal>, ClientError> {
        let message = change.to_wire();
        bounds::check("change", message.encoded_len(), MAX_REQUEST_BYTES).map_err(Fault::from)?;
        self.call(async |mut stub| {
            Ok(Wire::from_wire(promptly(stub.make_change(message)).await?.into_inner())?)
        })
    }

    pub fn jobs(&mut self, query: &JobQuery) -> Result<Vec<JobView>, ClientError> {
        let message = query.to_wire();
        bounds::check_filter(message.encoded_len()).map_err(Fault::from)?;
        self.call(async |mut stub| gather(stub.list_jobs(message), Silence::Bounded).await)
    }

    pub fn cluster(&mut self) -> Result<ClusterView, ClientError> {
        self.call(async |mut stub| {
            Ok(Wire::from_wire(promptly(stub.show_cluster(pb::Empty {})).await?.into_inner())?)
        })
    }

    pub fn accounts(&mut self) -> Result<AccountsView, ClientError> {
        self.call(async |mut stub| {
            Ok(Wire::from_wire(promptly(stub.show_accounts(pb::Empty {})).await?.into_inner())?)
        })
    }

    pub fn priorities(&mut self, filter: &JobFilter) -> Result<PrioritiesView, ClientError> {
        let message = filter.to_wire();
        bounds::check_filter(message.encoded_len()).map_err(Fault::from)?;
        self.call(async |mut stub| {
            let mut view = PrioritiesView { weights: None, rows: Vec::new() };
            let take = |part: pb::Priorities| {
                view.rows.extend(Vec::from_wire(part.rows)?);
                view.weights = Wire::from_wire(part.weights)?;
                Ok(part.last)
            };
            parts::read(stub.list_priorities(message), Silence::Bounded, take).await?;
            Ok(view)
        })
    }

    /// Checks the whole journal, however long that takes. For operators.
    pub fn verify(&mut self) -> Result<Verification, ClientError> {
        self.call(async |mut stub| {
            let mut found = Verification::default();
            let take = |part: pb::Findings| {
                found.violations.extend(Vec::from_wire(part.violations)?);
                (found.entries, found.pruned) = (part.entries, part.pruned);
                Ok(part.last)
            };
            parts::read(stub.verify_journal(pb::Empty {}), Silence::Bounded, take).await?;
            Ok(found)
        })
    }

    /// The answer to a question about the cluster's record, however long it takes. Both are JSON.
    pub fn inquire(&mut self, question: Vec<u8>) -> Result<Vec<u8>, ClientError> {
        bounds::check_question(question.len()).map_err(Fault::from)?;
        self.call(async |mut stub| {
            let mut answer = Vec::new();
            let take = |part: pb::Document| {
                answer.extend(part.json);
                Ok(part.last)
            };
            let message = pb::Document { json: question, last: true };
            parts::read(stub.inquire(message), Silence::Bounded, take).await?;
            Ok(answer)
        })
    }

    /// What the controller has counted, as JSON. With `resets`, it then begins anew.
    pub fn statistics(&mut self, resets: bool) -> Result<Vec<u8>, ClientError> {
        let message = pb::StatisticsQuery { resets };
        self.call(async |mut stub| {
            Ok(promptly(stub.show_statistics(message)).await?.into_inner().json)
        })
    }

    /// Never repeated.
    pub fn hosts(&mut self, request: &HostRequest) -> Result<HostReply, ClientError> {
        let message = request.to_wire();
        self.call(async |mut stub| {
            Ok(Wire::from_wire(promptly(stub.manage_hosts(message)).await?.into_inner())?)
        })
    }

    /// About tokens of the HTTP API, in JSON. Never repeated.
    pub fn tokens(&mut self, request: Vec<u8>) -> Result<Vec<u8>, ClientError> {
        let message = pb::Document { json: request, last: true };
        self.call(async |mut stub| {
            Ok(promptly(stub.manage_tokens(message)).await?.into_inner().json)
        })
    }

    pub fn script(&mut self, job: JobId) -> Result<Vec<u8>, ClientError> {
        self.blob(pb::ScriptQuery { job: job.0, environment: false })
    }

    /// As it was submitted.
    pub fn environment(&mut self, job: JobId) -> Result<Vec<u8>, ClientError> {
        self.blob(pb::ScriptQuery { job: job.0, environment: true })
    }

    fn blob(&mut self, message: pb::ScriptQuery) -> Result<Vec<u8>, ClientError> {
        self.call(async |mut stub| {
            Ok(promptly(stub.show_script(message)).await?.into_inner().content)
        })
    }

    /// The records of a job, an array or some of its tasks, once it has got as far as `until`.
    ///
    /// It has no deadline and outlasts a restart. It gives up after 10 minutes with no controller,
    /// or at once if the socket is gone, which only an orderly stop brings about.
    pub fn wait(
        &mut self,
        job: impl Into<JobRef>,
        until: Until,
    ) -> Result<Vec<JobView>, ClientError> {
        let pb::JobRef { id, tasks } = job.into().to_wire();
        let message = pb::Wait { job: id, until: until.to_wire(), tasks };
        bounds::check_filter(message.encoded_len()).map_err(Fault::from)?;
        self.persist(async |mut stub| {
            gather(stub.await_job(message.clone()), Silence::Unbounded).await
        })
    }

    /// Returns when every node is ready, or as `TimedOut` after 30 seconds.
    pub fn await_nodes(&mut self) -> Result<(), ClientError> {
        self.call(async |mut stub| {
            let ready = gather(stub.await_nodes(pb::Empty {}), Silence::Bounded);
            let ready = tokio::time::timeout(NODES_DEADLINE, ready).await;
            ready.unwrap_or(Err(Failure::Other(ClientError::TimedOut))).map(drop)
        })
    }

    /// Returns when the controller has stopped its jobs, however long that takes.
    pub fn shutdown(&mut self) -> Result<(), ClientError> {
        self.stub()?;
        let answer =
            self.call(async |mut stub| gather(stub.shutdown(pb::Empty {}), Silence::Bounded).await);
        // The controller waits for its connections to close.
        self.connection = None;
        match answer {
            Err(ClientError::Unreachable { .. }) if self.has_stopped() => Ok(()),
            answer => answer.map(drop),
        }
    }

    /// Repeats the call until a controller answers it.
    fn persist<T>(
        &mut self,
        call: impl AsyncFn(Stub) -> Result<T, Failure>,
    ) -> Result<T, ClientError> {
        let (mut backoff, mut last_contact) = (Backoff::new(), Instant::now());
        loop {
            let error = match self.stub() {
                Ok(_) => {
                    let answer = self.call(&call);
                    if !answer.as_ref().is_err_and(ClientError::was_never_sent) {
                        last_contact = Instant::now();
                    }
                    match answer {
                        Err(error) if is_passing(&error) => error,
                        answer => return answer,
                    }
                }
                Err(error) => error,
            };
            if self.has_stopped() {
                let stopped = unreachable(&self.socket, "the cluster was stopped");
                return Err(if error.may_be_at_standby() { error } else { stopped });
            }
            if last_contact.elapsed() >= WAIT_OUTLASTS_ABSENCE_OF {
                return Err(error);
            }
            backoff.pause();
        }
    }

    fn has_stopped(&self) -> bool {
        matches!(self.socket.try_exists(), Ok(false))
    }

    /// Connects again if the controller has gone since the last call.
    fn stub(&mut self) -> Result<Stub, ClientError> {
        let connection = match self.connection.take().filter(|it| !it.is_closed()) {
            Some(connection) => connection,
            None => {
                self.reached = SocketFile::at(&self.socket);
                self.runtime.block_on(Connection::open(&self.socket, Some(PATIENCE)))?
            }
        };
        Ok(self.connection.insert(connection).stub.clone())
    }

    fn call<T>(
        &mut self,
        call: impl AsyncFnOnce(Stub) -> Result<T, Failure>,
    ) -> Result<T, ClientError> {
        let stub = self.stub()?;
        let answer = async {
            tokio::select! {
                biased;
                answer = call(stub) => answer,
                () = replacement(&self.reached) => {
                    Err(Failure::Lost("another controller has taken over".into()))
                }
            }
        };
        self.runtime.block_on(answer).map_err(|failure| {
            self.connection = None;
            failure.at(&self.socket)
        })
    }
}

/// Ready once another socket is at the path. A leader that is paused never hangs up by itself.
async fn replacement(socket: &SocketFile) {
    loop {
        tokio::time::sleep(LONGEST_PAUSE).await;
        if socket.is_replaced() {
            return;
        }
    }
}

fn is_passing(error: &ClientError) -> bool {
    matches!(error, ClientError::Unreachable { .. } | ClientError::Fault(Fault::Unavailable(_)))
}

fn is_unrecorded(error: &ClientError) -> bool {
    matches!(error, ClientError::Fault(Fault::Storage(_) | Fault::DatabaseAway(_)))
}

struct Backoff(Duration);

impl Backoff {
    fn new() -> Self {
        Self(FIRST_PAUSE)
    }

    fn pause(&mut self) {
        std::thread::sleep(self.0);
        self.0 = (self.0 * 2).min(LONGEST_PAUSE);
    }
}
