//! Everything that can wake a supervisor.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::time::Instant;

use duly_wire::{StopOrder, StopReason};
use nix::sys::signal::{SIGCHLD, SIGTERM, SigSet};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::event::{PollFd, PollFlags, poll};

use crate::control::Instruction;
use crate::process::sys;
use crate::spool::AttemptDir;

/// What to wait for, besides instructions and signals.
pub type Interests<'a> = Vec<(BorrowedFd<'a>, PollFlags)>;

/// The descriptors that were ready after a wait. It is a hint: a number may have been reused since.
#[derive(Default)]
pub struct Ready(HashSet<RawFd>);

impl Ready {
    pub fn has(&self, file: &impl AsFd) -> bool {
        self.0.contains(&file.as_fd().as_raw_fd())
    }
}

pub struct Inbox {
    control: File,
    /// Of an instruction that has not yet come whole.
    details: Vec<u8>,
    own_signals: SignalFd,
    is_terminated: bool,
    pub is_stopped: bool,
    /// Those that have not been obeyed.
    pub instructions: Vec<Instruction>,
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
        Ok(Self {
            control,
            details: Vec::new(),
            own_signals,
            is_terminated: false,
            is_stopped: false,
            instructions: Vec::new(),
        })
    }

    /// Sleeps until something arrives, one of `others` is ready or the deadline passes.
    pub fn wait(&mut self, others: Interests, deadline: Option<Instant>) -> Ready {
        let own = [self.control.as_fd(), self.own_signals.as_fd()].map(|it| (it, PollFlags::IN));
        let sources = own.into_iter().chain(others);
        let mut sources: Vec<_> =
            sources.map(|(source, flags)| PollFd::from_borrowed_fd(source, flags)).collect();
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        // Waking for nothing does no harm.
        let _ = poll(&mut sources, left.and_then(|left| left.try_into().ok()).as_ref());
        let ready = sources.iter().filter(|source| !source.revents().is_empty());
        let ready = Ready(ready.map(|source| source.as_fd().as_raw_fd()).collect());
        self.collect();
        ready
    }

    pub fn collect(&mut self) {
        self.instructions.extend(Instruction::receive(&self.control, &mut self.details));
        self.is_stopped |= self.instructions.iter().any(|it| matches!(it, Instruction::Stop(_)));
        while let Ok(Some(signal)) = self.own_signals.read_signal() {
            if signal.ssi_signo == SIGTERM as u32 {
                self.is_terminated |= !self.is_stopped;
                self.is_stopped = true;
                let order = StopOrder::at_once(StopReason::NodeDown);
                self.instructions.push(Instruction::Stop(order));
            }
        }
    }

    /// Explains a stop that the controller did not order.
    pub fn note(&self) -> Option<String> {
        self.is_terminated.then(|| "its supervisor was sent SIGTERM".to_owned())
    }
}
