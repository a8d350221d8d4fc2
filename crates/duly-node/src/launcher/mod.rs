//! How a job's processes come to be. When they are stopped is the supervisor's business.

mod affinity;
mod command;
mod container;
mod dispatch;
mod external;
mod hook;
mod identity;
mod limits;
mod login;
mod minder;
mod network;
mod plain;
mod preparation;
mod prolog;
mod script;
mod task;

use std::collections::HashMap;
use std::os::fd::BorrowedFd;

use duly_core::{Exit, Name};
use duly_wire::step::{Task, TaskSample};
use duly_wire::{GpuNews, Launch, Totals};

use crate::confinement::{Enclosure, Memory};
use crate::process::{Family, Reaped, Used};
use crate::site::SYSTEM_PATH;
use minder::Program;

pub use command::entries;
pub use external::{Outage, check_adapter, release as release_reservation, unreleased};
pub use hook::start_hook;
pub use plain::ProcessTree;
pub use prolog::CONTEXT_VARIABLE;
pub use task::{Sockets, TaskProcess};

/// Why a script or a task cannot run, in words for its owner.
pub type Failure = String;

/// What turns a process, once it is the owner's and has its streams, into a script or a task.
/// Limits, accounting and stopping are the same under all of them.
trait Launcher {
    /// Whether that process stays, as the program's [`minder`]. If not, it executes the program
    /// itself, and is signalled as any process is.
    fn has_minder(&self) -> bool {
        true
    }

    /// For the process while it has the agent's rights, so it opens nothing that the job names.
    fn prepare(&self) -> Result<(), Failure> {
        Ok(())
    }

    /// For a minder. It returns when the program has ended.
    fn run(&self, _: &Program) -> Result<Exit, Failure> {
        Err("this launcher has no minders".into())
    }

    /// Signals these minders' programs. Returns those whose program it could not find.
    fn signal(&self, minders: &[i32], _signal: i32, _: Scope) -> Vec<i32> {
        minders.to_vec()
    }
}

/// Which of a program's processes a signal is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    First,
    All,
}

pub trait Job {
    /// What confines its processes here, unless that is another program's business.
    fn enclosure(&self) -> Option<&Enclosure> {
        None
    }

    /// Called after each SIGCHLD, and when [`Job::events`] is readable.
    fn progress(&mut self) -> Progress;

    fn events(&self) -> Option<BorrowedFd<'_>>;

    /// Whether the script's own program has begun, if this node has the script.
    fn has_launched(&self) -> bool;

    /// Once the script has ended, if the launcher knows it before [`Job::finish`].
    fn script_exit(&self) -> Option<Exit> {
        None
    }

    /// Of the container that the script has run in.
    fn container_digest(&self) -> Option<Name> {
        None
    }

    /// It waits for as little as [`ProcessTree::start`] does. `memory` is its step's own limit.
    fn start_task(
        &self,
        task: &Task,
        sockets: &Sockets,
        memory: Option<&Memory>,
    ) -> Result<TaskProcess, Failure>;

    /// What the tasks with these pids, and all that they have started, have used and has not been
    /// counted yet. `is_last` says that whatever is left of them is about to be killed.
    fn settle(&self, tasks: &[i32], is_last: bool) -> Used;

    /// What the script and each task use now. Peaks of memory are noted.
    fn measure(&self) -> HashMap<Family, TaskSample>;

    /// Of the whole job here, but for the time. It is for right after [`Job::measure`], or for when
    /// no process is left.
    fn totals(&self) -> Totals;

    fn note_gpus(&self, news: &GpuNews);

    /// Adds text to the job's standard error, if that takes no more than a moment.
    fn announce(&self, text: &str);

    fn signal(&self, signal: i32, reach: Reach);

    fn pids(&self) -> Vec<i32>;

    /// Returns once no process of the job can run.
    fn freeze(&self);

    fn thaw(&self);

    /// Called again after each SIGCHLD, until nothing is left.
    fn kill(&self);

    /// Releases what the job held, once nothing is left. It gives the script's end, the CPU time
    /// of the whole job here, and the other figures of all but its tasks.
    fn finish(self) -> Result<(Exit, Option<Used>), Failure>;
}

#[derive(Clone, Copy)]
pub enum Reach<'a> {
    /// The script's own process.
    Script,
    /// The tasks that were started with these pids, and what they have started.
    Tasks(&'a [i32]),
    All,
}

pub struct Progress {
    /// The children, other than the script, that have ended since the last call.
    pub reaped: Vec<Reaped>,
    pub has_script_ended: bool,
    pub has_processes: bool,
}

pub fn runs_script(launch: &Launch) -> bool {
    launch.leads() && !launch.job.spec.is_interactive
}

/// Puts what was being done in front of the system's error.
pub fn cannot<E: Into<std::io::Error>>(
    action: impl std::fmt::Display,
) -> impl FnOnce(E) -> Failure {
    move |error| format!("cannot {action}: {}", error.into())
}
