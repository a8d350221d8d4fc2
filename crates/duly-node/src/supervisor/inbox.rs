//! Everything that can wake a supervisor.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::time::Instant;

use duly_core::Signal;
use nix::sys::signal::{SIGCHLD, SIGTERM, SigSet};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::event::{PollFd, PollFlags, poll};

use crate::control::Instruction;
use crate::process::sys;
use crate::spool::AttemptDir;

pub struct Inbox {
    control: File,
    own_signals: SignalFd,
    is_terminated: bool,
    pub is_stopped: bool,
    /// For the job, and not yet sent.
    pub signals: Vec<Signal>,
}

impl Inbox {
    /// From here on, no signal but KILL ends the supervisor. TERM stops its job.
    pub fn open(dir: &AttemptDir) -> io::Result<Self> {
        let control = File::from(rustix::stdio::stdin().try_clone_to_owned()?);
        let (given, expected) = (control.metadata()?, fs::metadata(dir.control())?);
        if (given.dev(), given.ino()) != (expected.dev(), expected.ino()) {
            return Err(io::Error::other("only an agent can start a supervisor"));
        }
        SigSet::all().thread_set_mask()?;
        sys::default_signal_actions();
        let wanted = SigSet::from_iter([SIGCHLD, SIGTERM]);
        let own_signals =
            SignalFd::with_flags(&wanted, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
        Ok(Self { control, own_signals, is_terminated: false, is_stopped: false, signals: vec![] })
    }

    /// Sleeps until something arrives, `other` is readable or the deadline passes.
    pub fn wait(&mut self, other: Option<BorrowedFd>, deadline: Option<Instant>) {
        let sources = [self.control.as_fd(), self.own_signals.as_fd()].into_iter().chain(other);
        let mut sources: Vec<_> =
            sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)).collect();
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        // Waking for nothing does no harm.
        let _ = poll(&mut sources, left.and_then(|left| left.try_into().ok()).as_ref());
        self.collect();
    }

    pub fn collect(&mut self) {
        for instruction in Instruction::receive(&self.control) {
            match instruction {
                Instruction::Stop => self.is_stopped = true,
                Instruction::Signal(signal) => self.signals.push(signal),
            }
        }
        while let Ok(Some(signal)) = self.own_signals.read_signal() {
            if signal.ssi_signo == SIGTERM as u32 && !self.is_stopped {
                (self.is_stopped, self.is_terminated) = (true, true);
            }
        }
    }

    /// Explains a stop that the controller did not order.
    pub fn note(&self) -> Option<String> {
        self.is_terminated.then(|| "its supervisor was sent SIGTERM".to_owned())
    }
}
