//! One connection to the controller, and what its failures mean.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};

use crate::bounds::{MAX_REPLY_BYTES, MAX_REQUEST_BYTES, PATIENCE};
use crate::host::dial::{self, NO_CONTROLLER};
use crate::pb::controller_client::ControllerClient;
use crate::{ClientError, DecodeError, Fault, Layout, unix};

pub(crate) type Stub = ControllerClient<Channel>;

const NO_LEADER_HERE: &str = "no controller leads here";

/// It never reconnects by itself: only the caller knows whether a call may be repeated.
pub(crate) struct Connection {
    pub stub: Stub,
    socket: OwnedFd,
}

impl Connection {
    /// Needs no word from the controller. With `patience`, it blocks while the backlog is full.
    pub async fn open(path: &Path, patience: Option<Duration>) -> Result<Self, ClientError> {
        let socket = unix::connect(path, patience).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => ClientError::TimedOut,
            ErrorKind::NotFound | ErrorKind::ConnectionRefused if may_stand_by(path) => {
                unreachable(path, NO_LEADER_HERE)
            }
            ErrorKind::NotFound => unreachable(path, "the cluster is not up"),
            ErrorKind::ConnectionRefused => unreachable(path, "it is no longer running"),
            _ => unreachable(path, error),
        })?;
        let stream = socket.try_clone().and_then(tokio::net::UnixStream::from_std);
        Self::over(stream.map_err(|error| unreachable(path, error))?, socket.into(), path).await
    }

    /// A joined host's agent goes straight to the leader, under the host's own certificate.
    pub async fn of_agent(layout: &Layout) -> Result<Self, ClientError> {
        let path = layout.socket();
        if !layout.is_joined() {
            return Self::open(&path, None).await;
        }
        let stream = dial::as_agent(layout).await.map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => Fault::Denied(error.to_string()),
            _ => Fault::Unavailable(error.to_string()),
        })?;
        let socket = stream.get_ref().0.as_fd().try_clone_to_owned();
        Self::over(stream, socket.map_err(|error| unreachable(&path, error))?, &path).await
    }

    pub async fn over(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        socket: OwnedFd,
        path: &Path,
    ) -> Result<Self, ClientError> {
        let mut unused = Some(TokioIo::new(stream));
        let connector = tower::service_fn(move |_| {
            std::future::ready(unused.take().ok_or(io::Error::from(ErrorKind::NotConnected)))
        });
        // The address only fills a header.
        let channel = Endpoint::from_static("http://controller")
            .connect_with_connector(connector)
            .await
            .map_err(|error| unreachable(path, root_cause(&error)))?;
        let stub = Stub::new(channel)
            .max_encoding_message_size(MAX_REQUEST_BYTES)
            .max_decoding_message_size(MAX_REPLY_BYTES);
        Ok(Self { stub, socket })
    }

    pub fn is_closed(&self) -> bool {
        unix::has_hung_up(&self.socket)
    }
}

impl Drop for Connection {
    /// The controller hears of it at once, even if the runtime is never driven again.
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.socket, rustix::net::Shutdown::Both);
    }
}

/// A failed call, before it is known which socket to name.
pub(super) enum Failure {
    Lost(String),
    Other(ClientError),
}

impl Failure {
    pub fn at(self, socket: &Path) -> ClientError {
        match self {
            Self::Lost(cause) if cause.starts_with(NO_CONTROLLER) => unreachable(socket, cause),
            Self::Lost(cause) => unreachable(socket, format!("the connection was lost ({cause})")),
            Self::Other(error) => error,
        }
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        if let Some(fault) = Fault::from_status(&status) {
            return Self::Other(fault.into());
        }
        let text = status.message().to_owned();
        match (status.source(), status.code()) {
            (Some(cause), _) => Self::Lost(root_cause(cause)),
            (None, Code::Unknown | Code::Cancelled | Code::Unavailable) => Self::Lost(text),
            (None, Code::Unimplemented) => {
                Self::Other(ClientError::Protocol("it does not know this call".into()))
            }
            (None, _) => Self::Other(ClientError::Protocol(text)),
        }
    }
}

impl From<DecodeError> for Failure {
    fn from(error: DecodeError) -> Self {
        Self::Other(error.into())
    }
}

pub(super) fn unreachable(socket: &Path, cause: impl ToString) -> ClientError {
    ClientError::Unreachable { socket: socket.to_owned(), cause: cause.to_string() }
}

fn may_stand_by(socket: &Path) -> bool {
    socket.parent().is_some_and(|dir| Layout::new(dir).may_stand_by())
}

impl ClientError {
    /// Whether the directory is a controller's, and the leader may be on another machine.
    pub fn may_be_at_standby(&self) -> bool {
        matches!(self, Self::Unreachable { cause, .. } if cause == NO_LEADER_HERE)
    }

    /// Whether the host's relay took the call, and had no controller to give it to.
    pub fn was_never_sent(&self) -> bool {
        matches!(self, Self::Unreachable { cause, .. } if cause.starts_with(NO_CONTROLLER))
    }
}

fn root_cause(mut error: &(dyn Error + 'static)) -> String {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error.to_string()
}

/// Gives up on a controller that stays silent for [`PATIENCE`].
pub(super) async fn promptly<T>(
    step: impl Future<Output = Result<T, Status>>,
) -> Result<T, Failure> {
    // In parts, so that the time this process spends suspended uses up only one of them.
    const PARTS: u32 = 4;
    let mut step = std::pin::pin!(step);
    for _ in 0..PARTS {
        if let Ok(done) = tokio::time::timeout(PATIENCE / PARTS, &mut step).await {
            return Ok(done?);
        }
    }
    Err(Failure::Other(ClientError::TimedOut))
}
