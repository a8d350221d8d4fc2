//! One connection to the controller, and what its failures mean.

use std::io::{self, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use prost::Message;

use crate::bounds::{MAX_REPLY_BYTES, PATIENCE};
use crate::convert::Decoded;
use crate::frames::{self, Unread};
use crate::host::dial::NO_CONTROLLER;
use crate::pb::petition::Call;
use crate::{ClientError, DecodeError, Fault, Layout, SocketFile, pb, unix};

const NO_LEADER_HERE: &str = "no controller leads here";
/// Silence is counted in these, so the time that this process spends suspended uses up only one.
const TICK: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub(super) enum Silence {
    Bounded,
    Unbounded,
    /// Bounded, and the whole answer must have come by then.
    Until(Instant),
}

/// It never reconnects by itself: only the caller knows whether a call may be repeated.
pub(super) struct Connection {
    stream: UnixStream,
    unread: Unread,
    /// As it was when the connection was made.
    reached: SocketFile,
    /// No answer is left half read.
    pub is_idle: bool,
}

impl Connection {
    /// Needs no word from the controller. It blocks while the backlog is full.
    pub fn open(path: &Path) -> Result<Self, ClientError> {
        let (reached, stream) = (SocketFile::at(path), local_stream(path, Some(PATIENCE))?);
        let prepared = (stream.set_nonblocking(false))
            .and_then(|()| stream.set_read_timeout(Some(TICK)))
            .and_then(|()| stream.set_write_timeout(Some(TICK)));
        prepared.map_err(|error| unreachable(path, error))?;
        Ok(Self { stream, unread: Unread::new(MAX_REPLY_BYTES), reached, is_idle: true })
    }

    pub fn is_usable(&self) -> bool {
        !unix::has_hung_up(&self.stream)
    }

    /// Hands each part of the answer to `take`, for as long as that wants more.
    pub fn call<M: Message + Default>(
        &mut self,
        call: Call,
        silence: Silence,
        mut take: impl FnMut(M) -> Decoded<bool>,
    ) -> Result<(), Failure> {
        self.is_idle = false;
        let request = frames::of(&pb::Petition { call: Some(call) });
        let mut unsent = &request[..];
        while !unsent.is_empty() {
            unsent = &unsent[self.patiently(silence, |it| it.stream.write(unsent))?..];
        }
        loop {
            let Some(reply) = self.unread.take().map_err(|it| DecodeError(it.to_string()))? else {
                match self.patiently(silence, |it| it.unread.fill_from(&mut it.stream))? {
                    true => continue,
                    false => return Err(Failure::Lost("the answer was cut short".into())),
                }
            };
            let (part, is_last) = open(reply)?;
            self.is_idle = is_last;
            if !part.map_or(Ok(true), &mut take)? || is_last {
                return Ok(());
            }
        }
    }

    /// A leader that is paused never hangs up by itself, so another socket at the path ends the wait.
    fn patiently<T>(
        &mut self,
        silence: Silence,
        mut step: impl FnMut(&mut Self) -> io::Result<T>,
    ) -> Result<T, Failure> {
        let mut silent_for = Duration::ZERO;
        loop {
            match silence {
                Silence::Unbounded => {}
                Silence::Until(deadline) if Instant::now() >= deadline => break,
                _ if silent_for >= PATIENCE => break,
                _ => {}
            }
            match step(self) {
                Ok(value) => return Ok(value),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error.into()),
                Err(_) if self.reached.is_replaced() => {
                    return Err(Failure::Lost("another controller has taken over".into()));
                }
                Err(_) => silent_for += TICK,
            }
        }
        Err(Failure::Other(ClientError::TimedOut))
    }
}

/// Its part of the answer, which a heartbeat lacks, and whether it is the last.
pub(crate) fn open<M: Message + Default>(reply: pb::Reply) -> Result<(Option<M>, bool), Failure> {
    if let Some(refusal) = reply.refusal {
        return Err(refusal.into());
    }
    let part = reply.part.map(|it| M::decode(&it[..])).transpose();
    Ok((part.map_err(|it| DecodeError(it.to_string()))?, reply.is_last))
}

pub(super) fn local_stream(
    path: &Path,
    patience: Option<Duration>,
) -> Result<UnixStream, ClientError> {
    unix::connect(path, patience).map_err(|error| match error.kind() {
        ErrorKind::WouldBlock => ClientError::TimedOut,
        ErrorKind::NotFound | ErrorKind::ConnectionRefused if may_stand_by(path) => {
            unreachable(path, NO_LEADER_HERE)
        }
        ErrorKind::NotFound => unreachable(path, "the cluster is not up"),
        ErrorKind::ConnectionRefused => unreachable(path, "it is no longer running"),
        _ => unreachable(path, error),
    })
}

/// A failed call, before it is known which socket to name.
pub(crate) enum Failure {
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

impl From<pb::CallRefusal> for Failure {
    fn from(refusal: pb::CallRefusal) -> Self {
        match (refusal.kind(), Fault::kind_of(refusal.kind())) {
            (_, Some(kind)) => Self::Other(kind(refusal.cause).into()),
            (pb::CallRefusalKind::NotPassedOn, _) => Self::Lost(refusal.cause),
            _ => Self::Other(ClientError::Protocol(refusal.cause)),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Lost(error.to_string())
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
