//! What the script's process tells its supervisor before it becomes the script.
//!
//! It is a socket, because a job could open a pipe again through `/proc/self/fd`.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use duly_core::Name;
use rustix::io::Errno;
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType, recvmsg, send, sendmsg, socketpair,
};

use super::Failure;
use super::container::digest;

const MAX_FAILURE_BYTES: usize = 1000;
/// No failure begins with it.
const DIGEST_MARK: u8 = 1;

/// The end that the script's process holds. It closes when the script starts.
pub struct Reporter(pub OwnedFd);

/// The supervisor's end, and what has come through it.
pub struct Preparation {
    socket: Option<OwnedFd>,
    pub stderr: Option<OwnedFd>,
    pub failure: Option<Failure>,
    pub container_digest: Option<Name>,
}

impl Reporter {
    pub fn pass_stderr(&self, stderr: BorrowedFd) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut rights = SendAncillaryBuffer::new(&mut space);
        let files = [stderr];
        rights.push(SendAncillaryMessage::ScmRights(&files));
        sendmsg(&self.0, &[IoSlice::new(&[0])], &mut rights, SendFlags::NOSIGNAL)?;
        Ok(())
    }

    pub fn pass_digest(&self, digest: &str) {
        let _ = send(&self.0, &[&[DIGEST_MARK], digest.as_bytes()].concat(), SendFlags::NOSIGNAL);
    }

    /// Says that the program has started, for a process that does not become it.
    pub fn finish(&self) {
        let _ = rustix::net::shutdown(&self.0, rustix::net::Shutdown::Write);
    }

    /// A long text loses its middle, as the system's error comes last.
    pub fn fail(&self, failure: &str) {
        let mut text = failure.as_bytes().to_vec();
        if text.len() > MAX_FAILURE_BYTES {
            let kept = (MAX_FAILURE_BYTES - 3) / 2;
            text.splice(kept..text.len() - kept, *b"...");
        }
        // It fails only if the supervisor is dead, and then there is nobody to tell.
        let _ = send(&self.0, &text, SendFlags::NOSIGNAL);
    }
}

impl Preparation {
    pub fn new() -> io::Result<(Self, Reporter)> {
        let (own, other) =
            socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        let (stderr, failure, container_digest) = Default::default();
        Ok((Self { socket: Some(own), stderr, failure, container_digest }, Reporter(other)))
    }

    pub fn events(&self) -> Option<BorrowedFd<'_>> {
        self.socket.as_ref().map(AsFd::as_fd)
    }

    /// Takes in all that is waiting.
    pub fn receive(&mut self) {
        while let Some(socket) = &self.socket {
            let mut text = [0; MAX_FAILURE_BYTES];
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let mut rights = RecvAncillaryBuffer::new(&mut space);
            let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
            let received = recvmsg(socket, &mut [IoSliceMut::new(&mut text)], &mut rights, flags);
            match received.map(|message| text.get(..message.bytes).unwrap_or(&text)) {
                Err(Errno::AGAIN) => return,
                Ok([]) | Err(_) => self.socket = None,
                Ok([0]) => {
                    if let Some(RecvAncillaryMessage::ScmRights(mut files)) = rights.drain().next()
                    {
                        self.stderr = files.next();
                    }
                }
                Ok([DIGEST_MARK, text @ ..]) => self.container_digest = digest::checked(text),
                Ok(text) => self.failure = Some(String::from_utf8_lossy(text).into_owned()),
            }
        }
    }
}
