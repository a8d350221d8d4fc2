//! The blocking client that commands use.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use duly_core::admit::step::StepRequest;
use duly_core::{
    AccountsView, Change, ClusterView, Control, Ending, JobFilter, JobId, JobQuery, JobRef,
    JobView, PrioritiesView, Problem, Receipt, Refusal, Submission, Trial,
};
use prost::Message;

use super::connection::{Connection, Silence, unreachable};
use crate::bounds::{self, MAX_REQUEST_BYTES};
use crate::convert::{Decoded, Wire, chunk, submit};
use crate::host::{HostReply, HostRequest};
use crate::pb::petition::Call;
use crate::{
    ClientError, Fault, Layout, StepEnd, StepVerdict, SubmitRequest, Until, Verification, pb,
};

const SUBMIT_RETRIES_FOR: Duration = Duration::from_secs(5);
const WAIT_OUTLASTS_ABSENCE_OF: Duration = Duration::from_secs(600);
const NODES_DEADLINE: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// It blocks, so it must not be used in async code.
///
/// Every call but those that wait for a job or a step gives up on a controller that is silent
/// for 8 seconds.
pub struct Client {
    socket: PathBuf,
    connection: Option<Connection>,
}

impl Client {
    /// Fails at once if no controller listens. It costs no round trip.
    pub fn connect(layout: &Layout) -> Result<Self, ClientError> {
        let mut client = Self::unconnected(layout)?;
        client.connection()?;
        Ok(client)
    }

    /// Connects at its first call, so a call that outlasts a restart can begin during one.
    pub fn unconnected(layout: &Layout) -> Result<Self, ClientError> {
        Ok(Self { socket: layout.socket(), connection: None })
    }

    /// If the answer is lost, the submission is repeated under the same key for 5 seconds. After
    /// that the error is `Unavailable`, and says that the outcome is unknown.
    pub fn submit(
        &mut self,
        request: &SubmitRequest,
    ) -> Result<Result<JobId, Refusal>, ClientError> {
        let message = submit::encode(request).map_err(Fault::from)?;
        self.connection()?;
        let (mut backoff, mut first_failure) = (Backoff::new(), None);
        loop {
            let answer = self.ask(Call::Submit(message.clone().into()));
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
        self.ask(Call::Trial(message.into()))
    }

    /// Never repeated, since a signal would then arrive twice.
    pub fn control(&mut self, control: &Control) -> Result<Vec<Problem>, ClientError> {
        let message = control.to_wire();
        bounds::check_filter(message.encoded_len()).map_err(Fault::from)?;
        let reply: pb::ControlReply = self.reply(Call::Control(message), Silence::Bounded)?;
        Ok(Wire::from_wire(reply.problems)?)
    }

    /// Outlasts a restart, as [`Client::wait`] does, so that a running job does too.
    pub fn start_step(&mut self, request: &StepRequest) -> Result<StepVerdict, ClientError> {
        let message = request.to_wire();
        bounds::check_filter(message.encoded_len()).map_err(Fault::from)?;
        let silence = if request.wait { Silence::Unbounded } else { Silence::Bounded };
        Ok(Wire::from_wire(
            self.persist(|it| it.reply(Call::StartStep(message.clone()), silence))?,
        )?)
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
        self.persist(|it| it.reply(Call::EndStep(message.clone()), Silence::Bounded))
            .map(|pb::Empty {}| ())
    }

    /// Never repeated.
    pub fn change(&mut self, change: &Change) -> Result<Result<Receipt, Refusal>, ClientError> {
        let message = change.to_wire();
        bounds::check("change", message.encoded_len(), MAX_REQUEST_BYTES).map_err(Fault::from)?;
        self.ask(Call::Change(message.into()))
    }

    pub fn jobs(&mut self, query: &JobQuery) -> Result<Vec<JobView>, ClientError> {
        let message = query.to_wire();
        bounds::check_filter(message.encoded_len()).map_err(Fault::from)?;
        self.gather(Call::Jobs(message), Silence::Bounded)
    }

    /// The same in parts, as they come, so that a long listing takes little memory.
    pub fn each_job(
        &mut self,
        query: &JobQuery,
        mut take: impl FnMut(Vec<JobView>) -> ControlFlow<()>,
    ) -> Result<(), ClientError> {
        let message = query.to_wire();
        bounds::check_filter(message.encoded_len()).map_err(Fault::from)?;
        self.call(Call::Jobs(message), Silence::Bounded, |part: pb::Chunk| {
            let mut jobs = Vec::with_capacity(part.jobs.len());
            chunk::decode_into(&mut jobs, part).map(|()| take(jobs).is_continue())
        })
    }

    pub fn cluster(&mut self) -> Result<ClusterView, ClientError> {
        self.ask(Call::Cluster(pb::Empty {}))
    }

    /// The same without the nodes, at a cost that does not grow with them.
    pub fn outline(&mut self) -> Result<ClusterView, ClientError> {
        self.ask(Call::Outline(pb::Empty {}))
    }

    pub fn accounts(&mut self) -> Result<AccountsView, ClientError> {
        self.ask(Call::Accounts(pb::Empty {}))
    }

    pub fn priorities(&mut self, filter: &JobFilter) -> Result<PrioritiesView, ClientError> {
        let message = filter.to_wire();
        bounds::check_filter(message.encoded_len()).map_err(Fault::from)?;
        let mut view = PrioritiesView { weights: None, rows: Vec::new() };
        self.call(Call::Priorities(message), Silence::Bounded, |part: pb::Priorities| {
            view.rows.extend(Vec::from_wire(part.rows)?);
            view.weights = Wire::from_wire(part.weights)?;
            Ok(true)
        })?;
        Ok(view)
    }

    /// Checks the whole journal, however long that takes. For operators.
    pub fn verify(&mut self) -> Result<Verification, ClientError> {
        let mut found = Verification::default();
        self.call(Call::Verify(pb::Empty {}), Silence::Bounded, |part: pb::Findings| {
            found.violations.extend(Vec::from_wire(part.violations)?);
            (found.entries, found.pruned) = (part.entries, part.pruned);
            Ok(true)
        })?;
        Ok(found)
    }

    /// The answer to a question about the cluster's record, however long it takes. Both are JSON.
    pub fn inquire(&mut self, question: Vec<u8>) -> Result<Vec<u8>, ClientError> {
        bounds::check_question(question.len()).map_err(Fault::from)?;
        self.document(Call::Inquire(pb::Document { json: question }))
    }

    /// What the controller has counted, as JSON. With `resets`, it then begins anew.
    pub fn statistics(&mut self, resets: bool) -> Result<Vec<u8>, ClientError> {
        self.document(Call::Statistics(pb::StatisticsQuery { resets }))
    }

    /// Never repeated.
    pub fn hosts(&mut self, request: &HostRequest) -> Result<HostReply, ClientError> {
        self.ask(Call::Hosts(request.to_wire()))
    }

    /// About tokens of the HTTP API, in JSON. Never repeated.
    pub fn tokens(&mut self, request: Vec<u8>) -> Result<Vec<u8>, ClientError> {
        self.document(Call::Tokens(pb::Document { json: request }))
    }

    pub fn script(&mut self, job: JobId) -> Result<Vec<u8>, ClientError> {
        self.blob(pb::ScriptQuery { job: job.0, environment: false })
    }

    /// As it was submitted.
    pub fn environment(&mut self, job: JobId) -> Result<Vec<u8>, ClientError> {
        self.blob(pb::ScriptQuery { job: job.0, environment: true })
    }

    fn blob(&mut self, message: pb::ScriptQuery) -> Result<Vec<u8>, ClientError> {
        self.reply(Call::Script(message), Silence::Bounded).map(|pb::Script { content }| content)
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
        self.persist(|it| it.gather(Call::AwaitJob(message.clone()), Silence::Unbounded))
    }

    /// Returns when every node is ready, or as `TimedOut` after 30 seconds.
    pub fn await_nodes(&mut self) -> Result<(), ClientError> {
        let silence = Silence::Until(Instant::now() + NODES_DEADLINE);
        self.reply(Call::AwaitNodes(pb::Empty {}), silence).map(|pb::Empty {}| ())
    }

    /// Returns when the controller has stopped its jobs, however long that takes.
    pub fn shutdown(&mut self) -> Result<(), ClientError> {
        self.connection()?;
        let answer = self.reply::<pb::Empty>(Call::Shutdown(pb::Empty {}), Silence::Bounded);
        self.connection = None;
        match answer {
            Err(ClientError::Unreachable { .. }) if self.has_stopped() => Ok(()),
            answer => answer.map(drop),
        }
    }

    /// Repeats the call until a controller answers it.
    fn persist<T>(
        &mut self,
        call: impl Fn(&mut Self) -> Result<T, ClientError>,
    ) -> Result<T, ClientError> {
        let (mut backoff, mut last_contact) = (Backoff::new(), Instant::now());
        loop {
            let error = match self.connection() {
                Ok(_) => {
                    let answer = call(self);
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
    fn connection(&mut self) -> Result<&mut Connection, ClientError> {
        let connection = self.connection.take().filter(Connection::is_usable);
        Ok(self.connection.insert(connection.map_or_else(|| Connection::open(&self.socket), Ok)?))
    }

    fn call<M: Message + Default>(
        &mut self,
        call: Call,
        silence: Silence,
        take: impl FnMut(M) -> Decoded<bool>,
    ) -> Result<(), ClientError> {
        let outcome = self.connection()?.call(call, silence, take);
        // The controller hears at once that the rest of an answer is not wanted.
        self.connection.take_if(|it| !it.is_idle);
        outcome.map_err(|failure| failure.at(&self.socket))
    }

    /// For an answer in one part.
    fn reply<M: Message + Default>(
        &mut self,
        call: Call,
        silence: Silence,
    ) -> Result<M, ClientError> {
        let mut reply = M::default();
        self.call(call, silence, |part| {
            reply = part;
            Ok(true)
        })?;
        Ok(reply)
    }

    fn ask<T: Wire<Message: Message + Default>>(&mut self, call: Call) -> Result<T, ClientError> {
        Ok(T::from_wire(self.reply(call, Silence::Bounded)?)?)
    }

    fn document(&mut self, call: Call) -> Result<Vec<u8>, ClientError> {
        let mut json = Vec::new();
        self.call(call, Silence::Bounded, |part: pb::Document| {
            json.extend(part.json);
            Ok(true)
        })?;
        Ok(json)
    }

    fn gather(&mut self, call: Call, silence: Silence) -> Result<Vec<JobView>, ClientError> {
        let mut jobs = Vec::new();
        self.call(call, silence, |part| chunk::decode_into(&mut jobs, part).map(|()| true))?;
        Ok(jobs)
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
