//! A small process that outlives `srun` or `salloc`. It reads its standard input to the end.
//!
//! For `salloc --no-shell` that input is the job's lifeline. For a step it is a pipe from `srun`:
//! if that closes, `srun` was killed, and the step must be ended or later ones would wait for it.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};

use duly_core::{Ending, Exit, JobId, Outcome, Uid};
use duly_slurm::Failure;
use duly_wire::step::{COMPANION, Lifeline};
use duly_wire::{Attempt, Client, Layout};
use nix::sys::signal::Signal;
use rustix::process::{geteuid, setsid};

use super::inbox::trouble;
use super::{copy, deputy, x11};
use crate::slurm::session;

/// Ends a step if this process dies first. Dropping it dismisses it.
pub struct Shepherd(Child);

impl Shepherd {
    pub fn start(layout: &Layout, attempt: Attempt, step: u32) -> Result<Self, Failure> {
        let numbers = [attempt.job.0, attempt.number.into(), step.into()];
        let mut command = companion();
        command
            .arg(layout.dir())
            .args(numbers.map(|number| number.to_string()))
            .stdin(Stdio::piped());
        command.spawn().map(Self).map_err(|error| trouble("cannot start a process", error))
    }
}

impl Drop for Shepherd {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Leaves the job with a process that exits when the job ends.
pub fn hand_over(lifeline: Lifeline) -> Result<(), Failure> {
    let holder = lifeline.as_fd().try_clone_to_owned().and_then(|it| companion().stdin(it).spawn());
    holder.map(drop).map_err(|error| trouble("cannot start a process to hold the job", error))
}

fn companion() -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("duly").arg(COMPANION).current_dir("/");
    command.stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Takes no arguments, or the state directory, the job, its attempt and the step. On a node it is
/// a [deputy], and its first argument names the errand.
pub fn accompany(arguments: &[OsString]) -> ExitCode {
    match arguments {
        [errand, path, parcel] if errand == copy::RECEIVE => {
            return deputy::exit_code(copy::receive(path, parcel));
        }
        [errand] if errand == x11::DISPLAY => return deputy::exit_code(x11::serve()),
        _ => {}
    }
    _ = setsid();
    _ = io::copy(&mut io::stdin(), &mut io::sink());
    match arguments.is_empty() || end_step(arguments).is_some() {
        true => ExitCode::SUCCESS,
        false => ExitCode::FAILURE,
    }
}

fn end_step(arguments: &[OsString]) -> Option<()> {
    let [dir, job, attempt, step] = arguments else { return None };
    let job = JobId(job.to_str()?.parse().ok()?);
    let (attempt, step) = (attempt.to_str()?.parse().ok()?, step.to_str()?.parse().ok()?);
    let ending = Ending {
        exit: Exit { code: 0, signal: Signal::SIGKILL as u8 },
        note: Some("srun was killed".into()),
        ..Ending::bare(session::now(), Outcome::Cancelled { by: Uid(geteuid().as_raw()) })
    };
    Client::unconnected(&Layout::new(dir)).ok()?.end_step(job, attempt, step, &ending).ok()
}
