//! What a node needs to serve an attempt's socket.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use duly_core::{Exit, Uid};
use rustix::io::retry_on_intr;
use rustix::net::SocketFlags;

use super::client::Socket;
pub use super::sample::samples_frame;
use super::{Event, Request, frames};
use crate::convert::Wire;
use crate::{Attempt, DecodeError, Layout, StepEnd, unix};

pub(super) const SOCKET_NAME: &str = "steps.sock";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Call {
    Step(Request),
    /// The connection is a lifeline.
    Hold,
    Release(Exit),
    /// The agent wants one byte once the supervisor is up and has carried out its instructions.
    Probe,
    /// The answer is [`samples_frame`], and the connection then closes.
    Sample,
    /// A text for the job's owner. It is answered as a sample is, with no tasks.
    Notify(String),
    /// A step's end, to be reported with the attempt's. It is answered in the same way.
    Deposit(StepEnd),
}

impl Call {
    pub fn frame(&self) -> Result<Vec<u8>, DecodeError> {
        frames::frame(&self.to_wire())
    }

    /// Takes the first message off `received`, if all of it is there.
    pub fn take(received: &mut Vec<u8>) -> Result<Option<Self>, DecodeError> {
        let Some((header, rest)) = received.split_first_chunk() else { return Ok(None) };
        let length = frames::length(*header)?;
        let Some(body) = rest.get(..length) else { return Ok(None) };
        let call = frames::decode(body)?;
        received.drain(..frames::HEADER_BYTES + length);
        Ok(Some(call))
    }
}

impl Event {
    pub fn frame(&self) -> Result<Vec<u8>, DecodeError> {
        frames::frame(&self.to_wire())
    }
}

pub fn spool_dir(node_dir: &Path) -> PathBuf {
    node_dir.join("spool")
}

pub fn attempt_dir(spool_dir: &Path, attempt: Attempt) -> PathBuf {
    spool_dir.join(format!("{}.{}", attempt.job, attempt.number))
}

pub(crate) fn socket_path(layout: &Layout, node: &str, attempt: Attempt) -> PathBuf {
    attempt_dir(&spool_dir(&layout.node(node)), attempt).join(SOCKET_NAME)
}

/// Opens the socket under another name first, so that it appears listening and with its owner.
pub fn listen(attempt_dir: &Path, owner: Uid) -> io::Result<UnixListener> {
    let draft = attempt_dir.join("steps.new");
    let socket = unix::new_socket(SocketFlags::NONBLOCK)?;
    unix::with_address(&draft, |address| rustix::net::bind(&socket, address))?;
    fs::set_permissions(&draft, Permissions::from_mode(0o600))?;
    if owner.0 != rustix::process::geteuid().as_raw() {
        chown(&draft, Some(owner.0), None)?;
    }
    rustix::net::listen(&socket, unix::BACKLOG)?;
    fs::rename(draft, attempt_dir.join(SOCKET_NAME))?;
    Ok(socket.into())
}

/// Blocks until the supervisor answers a [`Call::Probe`]. It fails if that one is gone.
pub fn probe(attempt_dir: &Path, patience: Option<Duration>) -> io::Result<()> {
    let socket = Socket::connect(&attempt_dir.join(SOCKET_NAME))?;
    socket.stream.set_read_timeout(patience)?;
    socket.send(&Call::Probe)?;
    // Anything longer is a refusal.
    match retry_on_intr(|| rustix::io::read(&socket.stream, &mut [0_u8; 2]))? {
        1 => Ok(()),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}
