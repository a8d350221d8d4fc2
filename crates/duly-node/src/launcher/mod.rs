//! How a job's processes come to be. When they are stopped is the supervisor's business.

mod command;
mod identity;
mod plain;
mod preparation;
mod script;

use std::os::fd::BorrowedFd;

use duly_core::{Exit, SignalScope, Usage};
use duly_wire::Launch;

use crate::process::Trail;
use crate::spool::AttemptDir;

pub use plain::PlainProcesses;

/// Why a script cannot run, in words for its owner.
pub type Failure = String;

pub trait Launcher {
    type Job: Job;

    /// Waits for nothing that the job's owner can hold up. A failure that shows only later comes
    /// from [`Job::progress`].
    fn start(&self, launch: &Launch, dir: &AttemptDir, trail: Trail) -> Result<Self::Job, Failure>;
}

pub trait Job {
    /// Called after each SIGCHLD, and when [`Job::events`] is readable.
    fn progress(&mut self) -> Progress;

    fn events(&self) -> Option<BorrowedFd<'_>>;

    /// Adds text to the job's standard error, if that takes no more than a moment.
    fn announce(&self, text: &str);

    fn signal(&self, signal: i32, scope: SignalScope);

    /// Called again after each SIGCHLD, until nothing is left.
    fn kill(&self);

    /// Releases what the job held, once nothing is left. It gives the script's end and the usage.
    fn finish(self) -> Result<(Exit, Option<Usage>), Failure>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    ScriptRuns,
    /// The script has ended, and other processes have not.
    Stragglers,
    NothingLeft,
}

/// Puts what was being done in front of the system's error.
fn cannot<E: Into<std::io::Error>>(action: impl std::fmt::Display) -> impl FnOnce(E) -> Failure {
    move |error| format!("cannot {action}: {}", error.into())
}
