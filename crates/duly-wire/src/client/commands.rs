//! The blocking client that commands use.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use duly_core::{ClusterView, Control, JobId, JobQuery, JobView, Problem, Refusal};
use prost::Message;
use tokio::runtime::{Builder, Runtime};
use tonic::{Response, Status, Streaming};

use super::connection::{Connection, Failure, Stub, promptly, unreachable};
use crate::bounds::{self, PATIENCE};
use crate::convert::{Wire, chunk, submit};
use crate::{ClientError, Fault, Layout, SubmitRequest, Until, pb};

const SUBMIT_RETRIES_FOR: Duration = Duration::from_secs(5);
const WAIT_OUTLASTS_ABSENCE_OF: Duration = Duration::from_secs(600);
const NODES_DEADLINE: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Runs on the caller's thread and starts no other, so it must not be used in async code.
///
/// Every call but [`Client::wait`] gives up on a controller that is silent for 8 seconds.
pub struct Client {
    socket: PathBuf,
    connection: Option<Connection>,
    runtime: Runtime,
}

impl Client {
    /// Fails at once if no controller listens. It costs no round trip.
    pub fn connect(layout: &Layout) -> Result<Self, ClientError> {
        let socket = layout.socket();
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| unreachable(&socket, error))?;
        let mut client = Self { socket, connection: None, runtime };
        client.stub()?;
        Ok(client)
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
                Err(error) if is_passing(&error) => {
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

    /// Never repeated, since a signal would then arrive twice.
    pub fn control(&mut self, control: &Control) -> Result<Vec<Problem>, ClientError> {
        let message = control.to_wire();
        bounds::check_filter(message.encoded_len()).map_err(Fault::from)?;
        self.call(async |mut stub| {
            Ok(Wire::from_wire(promptly(stub.control_jobs(message)).await?.into_inner().problems)?)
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

    pub fn script(&mut self, job: JobId) -> Result<Vec<u8>, ClientError> {
        let message = pb::ScriptQuery { job: job.0 };
        self.call(async |mut stub| {
            Ok(promptly(stub.show_script(message)).await?.into_inner().content)
        })
    }

    /// The records of a job or an array, once it has got as far as `until`.
    ///
    /// It has no deadline and outlasts a restart. It gives up after 10 minutes with no controller,
    /// or at once if the socket is gone, which only an orderly stop brings about.
    pub fn wait(&mut self, job: JobId, until: Until) -> Result<Vec<JobView>, ClientError> {
        let message = pb::Wait { job: job.0, until: until.to_wire() };
        let (mut backoff, mut last_contact) = (Backoff::new(), Instant::now());
        loop {
            let error = match self.stub() {
                Ok(_) => {
                    let answer = self.call(async |mut stub| {
                        gather(stub.await_job(message), Silence::Unbounded).await
                    });
                    last_contact = Instant::now();
                    match answer {
                        Err(error) if is_passing(&error) => error,
                        answer => return answer,
                    }
                }
                Err(error) => error,
            };
            if self.has_stopped() {
                return Err(unreachable(&self.socket, "the cluster was stopped"));
            }
            if last_contact.elapsed() >= WAIT_OUTLASTS_ABSENCE_OF {
                return Err(error);
            }
            backoff.pause();
        }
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

    fn has_stopped(&self) -> bool {
        matches!(self.socket.try_exists(), Ok(false))
    }

    /// Connects again if the controller has gone since the last call.
    fn stub(&mut self) -> Result<Stub, ClientError> {
        let connection = match self.connection.take().filter(|it| !it.is_closed()) {
            Some(connection) => connection,
            None => self.runtime.block_on(Connection::open(&self.socket, Some(PATIENCE)))?,
        };
        Ok(self.connection.insert(connection).stub.clone())
    }

    fn call<T>(
        &mut self,
        call: impl AsyncFnOnce(Stub) -> Result<T, Failure>,
    ) -> Result<T, ClientError> {
        let stub = self.stub()?;
        self.runtime.block_on(call(stub)).map_err(|failure| {
            self.connection = None;
            failure.at(&self.socket)
        })
    }
}

fn is_passing(error: &ClientError) -> bool {
    matches!(error, ClientError::Unreachable { .. } | ClientError::Fault(Fault::Unavailable(_)))
}

#[derive(Clone, Copy)]
enum Silence {
    Bounded,
    Unbounded,
}

impl Silence {
    async fn during<T>(self, step: impl Future<Output = Result<T, Status>>) -> Result<T, Failure> {
        match self {
            Self::Bounded => promptly(step).await,
            Self::Unbounded => Ok(step.await?),
        }
    }
}

/// Reads a long answer to its last chunk.
async fn gather(
    call: impl Future<Output = Result<Response<Streaming<pb::Chunk>>, Status>>,
    silence: Silence,
) -> Result<Vec<JobView>, Failure> {
    let mut chunks = silence.during(call).await?.into_inner();
    let mut listing = Vec::new();
    while let Some(chunk) = silence.during(chunks.message()).await? {
        let is_last = chunk.last;
        chunk::decode_into(&mut listing, chunk)?;
        if is_last {
            // Reading to the end closes the call, where dropping it would reset it.
            let _ = promptly(chunks.message()).await;
            return Ok(listing);
        }
    }
    Err(Failure::Lost("the answer was cut short".into()))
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
