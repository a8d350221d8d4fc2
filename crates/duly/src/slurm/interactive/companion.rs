//! A small process that outlives `srun` or `salloc`. It reads its standard input to the end.
//!
//! For `salloc --no-shell` that input is the job's lifeline. For a step it is a pipe from `srun`, which
//! writes the step's end there if the controller does not take it. If it closes empty, `srun` was
//! killed. Either way the step must be ended, or later ones would wait for it.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};
use std::thread;
use std::time::Duration;

use duly_core::{Ending, Exit, JobId, Outcome, Uid};
use duly_slurm::Failure;
use duly_wire::step::{COMPANION, Lifeline, deposit};
use duly_wire::{Attempt, Client, ClientError, Fault, Layout, StepEnd};
use nix::sys::signal::Signal;
use rustix::process::{geteuid, setsid};

use super::inbox::trouble;
use super::{copy, deputy, x11};
use crate::slurm::session;

const PAUSE: Duration = Duration::from_secs(1);

/// Ends a step if this process dies first. Dropping it dismisses it.
pub struct Shepherd(Child);

impl Shepherd {
    /// `node` is the job's first.
    pub fn start(
        layout: &Layout,
        node: &str,
        attempt: Attempt,
        step: u32,
    ) -> Result<Self, Failure> {
        let numbers = [attempt.job.0, attempt.number.into(), step.into()];
        let mut command = companion();
        command
            .arg(layout.dir())
            .arg(node)
            .args(numbers.map(|number| number.to_string()))
            .stdin(Stdio::piped());
        command.spawn().map(Self).map_err(|error| trouble("cannot start a process", error))
    }

    /// Leaves it to report this end, whenever the controller answers.
    pub fn entrust(mut self, end: &StepEnd) {
        if let Some(mut pipe) = self.0.stdin.take() {
            // It fails only if the shepherd was killed.
            _ = pipe.write_all(&end.encode());
        }
        std::mem::forget(self);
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

/// Takes no arguments, or the state directory, the job's first node, the job, its attempt and the
/// step. On a node it is a [deputy], and its first argument names the errand.
pub fn accompany(arguments: &[OsString]) -> ExitCode {
    match arguments {
        [errand, path, parcel] if errand == copy::RECEIVE => {
            return deputy::exit_code(copy::receive(path, parcel));
        }
        [errand] if errand == x11::DISPLAY => return deputy::exit_code(x11::serve()),
        _ => {}
    }
    _ = setsid();
    if arguments.is_empty() {
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        return ExitCode::SUCCESS;
    }
    end_step(arguments).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn end_step(arguments: &[OsString]) -> Option<()> {
    let [dir, node, job, attempt, step] = arguments else { return None };
    let (layout, node, job) =
        (Layout::new(dir), node.to_str()?, JobId(job.to_str()?.parse().ok()?));
    let (attempt, number) = (attempt.to_str()?.parse().ok()?, step.to_str()?.parse().ok()?);
    let mut entrusted = Vec::new();
    _ = io::stdin().read_to_end(&mut entrusted);
    let killed = Ending {
        exit: Exit { code: 0, signal: Signal::SIGKILL as u8 },
        note: Some("srun was killed".into()),
        ..Ending::bare(session::now(), Outcome::Cancelled { by: Uid(geteuid().as_raw()) })
    };
    let ending = StepEnd::decode(&entrusted).map_or(killed, |end| end.ending);
    let end = StepEnd { job, attempt, number, ending };
    let mut client = Client::unconnected(&layout).ok()?;
    loop {
        match client.end_step(job, attempt, number, &end.ending) {
            // The node takes a deposit for as long as the job runs, and later steps could wait.
            Err(ClientError::Unreachable { .. } | ClientError::Fault(Fault::Unavailable(_)))
                if deposit(&layout, node, &end).is_ok() =>
            {
                thread::sleep(PAUSE)
            }
            answer => return answer.ok(),
        }
    }
}
