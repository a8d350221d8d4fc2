//! Running a program for a bounded time.

use std::fmt;
use std::io::{self, ErrorKind, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdout, Command, ExitStatus};
use std::time::{Duration, Instant};

use duly_core::Span;
use rustix::event::{PollFd, PollFlags, poll};

use super::sys;

const FIRST_LOOK: Duration = Duration::from_micros(500);
const LONGEST_LOOK: Duration = Duration::from_millis(100);
/// How long a killed program has to be gone.
const DYING: Duration = Duration::from_secs(2);
const CHUNK_BYTES: usize = 64 << 10;

/// Why a program did not succeed. It reads on from the program's name.
#[derive(Debug)]
pub enum Mishap {
    Unstarted(io::Error),
    Failed(ExitStatus),
    /// With its process, if that has outlived KILL.
    TimedOut(Span, Option<Child>),
}

impl fmt::Display for Mishap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unstarted(error) => write!(f, "cannot be run: {error}"),
            Self::Failed(status) => match status.code() {
                Some(code) => write!(f, "exited with status {code}"),
                None => write!(f, "was ended by signal {}", status.signal().unwrap_or(0)),
            },
            Self::TimedOut(limit, _) => write!(f, "ran over {} s", limit.as_seconds_f64()),
        }
    }
}

/// `hear` gets its standard output, if that is piped, until it returns false. At the limit the
/// program is killed, with its group if it leads one. What it leaves running is not waited for.
pub fn run_timed(
    command: &mut Command,
    limit: Span,
    mut hear: impl FnMut(&[u8]) -> bool,
) -> Result<(), Mishap> {
    let mut child = command.spawn().map_err(Mishap::Unstarted)?;
    let mut output = child.stdout.take();
    output.take_if(|pipe| rustix::io::ioctl_fionbio(&*pipe, true).is_err());
    let mut wait = |child: &mut Child, patience: Duration| {
        let (began, mut pause) = (Instant::now(), FIRST_LOOK);
        loop {
            let status = child.try_wait().ok().flatten();
            read_some(&mut output, &mut hear);
            if status.is_some() || began.elapsed() >= patience {
                return status;
            }
            let mut pipes = Vec::from_iter(output.iter().map(|it| PollFd::new(it, PollFlags::IN)));
            if poll(&mut pipes, pause.try_into().ok().as_ref()) == Ok(0) {
                pause = LONGEST_LOOK.min(pause * 2);
            }
        }
    };
    match wait(&mut child, Duration::from_millis(limit.0.try_into().unwrap_or(0))) {
        Some(status) if status.success() => Ok(()),
        Some(status) => Err(Mishap::Failed(status)),
        None => {
            // It is not reaped, so the pid is its own, and so is any group of that number.
            sys::kill(-(child.id() as i32), libc::SIGKILL);
            sys::kill(child.id() as i32, libc::SIGKILL);
            let is_stuck = wait(&mut child, DYING).is_none();
            Err(Mishap::TimedOut(limit, is_stuck.then_some(child)))
        }
    }
}

/// One read takes all that a pipe of the usual size holds.
fn read_some(output: &mut Option<ChildStdout>, hear: &mut impl FnMut(&[u8]) -> bool) {
    let Some(pipe) = output else { return };
    let mut chunk = vec![0; CHUNK_BYTES];
    match pipe.read(&mut chunk) {
        Ok(count @ 1..) if hear(&chunk[..count]) => {}
        Err(error) if error.kind() == ErrorKind::WouldBlock => {}
        Ok(_) | Err(_) => *output = None,
    }
}
