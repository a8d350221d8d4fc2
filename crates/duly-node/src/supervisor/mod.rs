//! The process that sees one attempt through on one node, whether or not the agent and the controller live.

mod admission;
mod callers;
mod clock;
mod connection;
mod cores;
mod gpu_memory;
mod inbox;
mod member;
mod mpi;
mod notices;
mod script_epilog;
mod site_hooks;
mod step;
mod step_memory;
mod suspension;
mod time_limit;
mod watch;

use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use duly_wire::{Attempt, Cause};

use crate::complain;
use crate::launcher::ProcessTree;
use crate::process::Trail;
use crate::spool::{AttemptDir, Ended};
use callers::Callers;
use inbox::Inbox;
use watch::Watch;

const FIRST_RETRY: Duration = Duration::from_millis(10);
const LONGEST_RETRY: Duration = Duration::from_secs(1);

/// Runs the attempt that an agent has prepared in `attempt_dir`, and leaves its result there.
///
/// It takes over the process, which an agent must have started and which must have one thread.
/// `attempt_dir` must be the program's last argument: with another in its place, the supervisor
/// starts the same command again as a step's MPI server.
pub fn supervise(attempt_dir: &Path) -> ExitCode {
    if attempt_dir.as_os_str() == crate::mpi::ROLE {
        return crate::mpi::serve();
    }
    let dir = AttemptDir::new(attempt_dir);
    match run(&dir) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            complain(format_args!("cannot supervise {}: {error}", attempt_dir.display()));
            ExitCode::FAILURE
        }
    }
}

fn run(dir: &AttemptDir) -> io::Result<()> {
    let attempt =
        dir.attempt().ok_or_else(|| io::Error::other("it is not an attempt's directory"))?;
    let mut inbox = Inbox::open(dir)?;
    // Leave the agent's terminal and directory. Only a leader of its own group cannot, or need not.
    let _ = rustix::process::setsid();
    std::env::set_current_dir("/")?;
    let ended = match dir.claim() {
        Ok(claim) => launch(attempt, dir, Trail(claim), &mut inbox),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            return Err(io::Error::other("it has been started before"));
        }
        Err(error) => failed(attempt, format!("cannot write {:?}: {error}", dir.claim_file())),
    };
    leave_result(dir, &ended)?;
    // An `srun` that has been waiting would otherwise take its tasks for lost.
    let reason = match ended.finished.cause {
        Cause::LaunchFailed => ended.finished.note.as_deref(),
        Cause::Stopped => Some(admission::JOB_IS_ENDING),
        _ => None,
    };
    _ = reason.map(admission::turn_away);
    Ok(())
}

fn launch(attempt: Attempt, dir: &AttemptDir, trail: Trail, inbox: &mut Inbox) -> Ended {
    let launch = match dir.read_launch() {
        Ok(launch) => launch,
        Err(error) => return failed(attempt, format!("cannot read {:?}: {error}", dir.path())),
    };
    inbox.collect();
    if inbox.is_stopped {
        return Ended::bare(attempt, Cause::Stopped, inbox.note());
    }
    let callers = match Callers::open(&launch) {
        Ok(callers) => callers,
        Err(error) => return failed(attempt, format!("cannot take over its socket: {error}")),
    };
    site_hooks::within_hooks(&launch, dir, inbox, |inbox| {
        let started = ProcessTree::start(&launch, dir, trail);
        let watched = started.and_then(|job| Watch::new(job, callers, &launch, dir).run(inbox));
        watched.unwrap_or_else(|failure| failed(attempt, failure))
    })
}

fn failed(attempt: Attempt, failure: String) -> Ended {
    Ended::bare(attempt, Cause::LaunchFailed, Some(failure))
}

/// Keeps trying, as a full disk must not cost a job its result. It gives up if the spool is gone.
fn leave_result(dir: &AttemptDir, ended: &Ended) -> io::Result<()> {
    let mut pause = FIRST_RETRY;
    loop {
        match dir.write_result(ended) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                if pause == FIRST_RETRY {
                    complain(format_args!("cannot yet write to {:?}: {error}", dir.path()));
                }
                thread::sleep(pause);
                pause = LONGEST_RETRY.min(pause * 2);
            }
            outcome => return outcome,
        }
    }
}
