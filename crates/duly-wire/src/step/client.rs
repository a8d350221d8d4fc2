//! The ends that `srun` and `salloc` hold. They block, and read nothing ahead, so they can be polled.

use std::io::{self, ErrorKind, Read};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use duly_core::Exit;
use rustix::io::retry_on_intr;
use rustix::net::SendFlags;

use super::server::Call;
use super::{Event, Request, frames, route};
use crate::{Attempt, Layout, StopOrder, unix};

/// How long a supervisor may take to come up. Its launch can be behind a site's suspend hook.
const PATIENCE: Duration = Duration::from_secs(75);
const FIRST_RETRY: Duration = Duration::from_millis(1);
const LONGEST_RETRY: Duration = Duration::from_millis(50);

/// One step's tasks on one node. They are killed when the link and all its senders are dropped.
pub struct StepLink(StepSender);

/// Lets other threads send while one receives.
#[derive(Clone)]
pub struct StepSender(Arc<Socket>);

/// Holds an interactive job, on its first node. The job ends when this is released or dropped, or
/// if none is opened within 30 seconds.
pub struct Lifeline(StepLink);

pub(super) struct Socket {
    pub stream: UnixStream,
    sending: Mutex<()>,
}

impl Socket {
    pub fn connect(path: &Path) -> io::Result<Self> {
        Self::connect_within(path, Some(PATIENCE))
    }

    pub fn connect_within(path: &Path, patience: Option<Duration>) -> io::Result<Self> {
        let stream = unix::connect(path, patience)?;
        stream.set_nonblocking(false)?;
        stream.set_write_timeout(None)?;
        Ok(Self { stream, sending: Mutex::default() })
    }

    pub fn send(&self, call: &Call) -> io::Result<()> {
        self.send_frame(&call.frame().map_err(io::Error::other)?)
    }

    pub fn send_frame(&self, mut rest: &[u8]) -> io::Result<()> {
        let _turn = self.sending.lock().unwrap_or_else(PoisonError::into_inner);
        while !rest.is_empty() {
            let sent =
                retry_on_intr(|| rustix::net::send(&self.stream, rest, SendFlags::NOSIGNAL))?;
            rest = &rest[sent..];
        }
        Ok(())
    }

    pub fn read_frame(&self) -> io::Result<Vec<u8>> {
        let (mut stream, mut header) = (&self.stream, [0; frames::HEADER_BYTES]);
        stream.read_exact(&mut header)?;
        let mut body = vec![0; frames::length(header).map_err(io::Error::other)?];
        stream.read_exact(&mut body)?;
        Ok(body)
    }
}

impl StepLink {
    /// Waits a bounded time for the supervisor to come up.
    pub fn open(layout: &Layout, node: &str, attempt: Attempt) -> io::Result<Self> {
        let (began, mut pause) = (Instant::now(), FIRST_RETRY);
        let error = loop {
            match route::connect(layout, node, attempt, true) {
                Ok(socket) => return Ok(Self(StepSender(Arc::new(socket)))),
                Err(error) if error.kind() == ErrorKind::NotFound && began.elapsed() < PATIENCE => {
                    thread::sleep(pause);
                    pause = LONGEST_RETRY.min(pause * 2);
                }
                Err(error) => break error,
            }
        };
        let cause = match error.kind() {
            ErrorKind::NotFound => format!("it has not come up in {} seconds", PATIENCE.as_secs()),
            ErrorKind::ConnectionRefused => "it has ended there".to_owned(),
            _ => error.to_string(),
        };
        let message = format!("cannot reach job {} on {node}: {cause}", attempt.job);
        Err(io::Error::new(error.kind(), message))
    }

    pub fn send(&self, request: Request) -> io::Result<()> {
        self.0.send(request)
    }

    pub fn sender(&self) -> StepSender {
        self.0.clone()
    }

    /// `None` once the supervisor has closed the link, or has died.
    pub fn receive(&mut self) -> io::Result<Option<Event>> {
        let event = |body: Vec<u8>| frames::decode(&body).map_err(io::Error::other);
        self.0.0.read_frame().and_then(event).map(Some).or_else(|error| match error.kind() {
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => Ok(None),
            _ => Err(error),
        })
    }
}

impl StepSender {
    pub fn send(&self, request: Request) -> io::Result<()> {
        self.0.send(&Call::Step(request))
    }
}

impl Lifeline {
    /// Waits a bounded time for the supervisor to come up.
    pub fn open(layout: &Layout, node: &str, attempt: Attempt) -> io::Result<Self> {
        let link = StepLink::open(layout, node, attempt)?;
        link.0.0.send(&Call::Hold)?;
        Ok(Self(link))
    }

    /// Waits to hear that the job is being stopped, as [`Event::Stopping`] tells it. `None` once
    /// the job is over on this node.
    pub fn receive(&mut self) -> io::Result<Option<StopOrder>> {
        self.listen(drop)
    }

    /// As [`Self::receive`], and meanwhile shows each [`Event::Message`].
    pub fn listen(&mut self, mut show: impl FnMut(String)) -> io::Result<Option<StopOrder>> {
        loop {
            match self.0.receive()? {
                None => return Ok(None),
                Some(Event::Message(text)) => show(text),
                Some(Event::Stopping(order)) => return Ok(Some(order)),
                Some(Event::Refused(reason)) => return Err(io::Error::other(reason)),
                Some(_) => {
                    return Err(io::Error::other("the supervisor speaks of tasks on a lifeline"));
                }
            }
        }
    }

    /// Another handle on the same connection, for a thread that receives.
    pub fn share(&self) -> Self {
        Self(StepLink(self.0.sender()))
    }

    /// Ends the job with this status.
    pub fn release(&self, exit: Exit) -> io::Result<()> {
        let socket = &self.0.0.0;
        socket.send(&Call::Release(exit))?;
        socket.stream.shutdown(Shutdown::Write)
    }
}

impl AsFd for StepLink {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.0.stream.as_fd()
    }
}

impl AsFd for Lifeline {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
