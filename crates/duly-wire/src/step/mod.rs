//! What `srun` and `salloc` say to a job's supervisor on one node.
//!
//! Each attempt has a Unix socket on each of its nodes, which only the job's owner and root can
//! use. A [`StepLink`] runs one step's tasks there, and a [`Lifeline`] holds an interactive job.
//! Neither the agent nor the controller sees any of it. Another host's is reached through relays.

mod client;
mod frames;
mod mpi;
mod route;
mod sample;
pub mod server;

use std::ffi::OsString;
use std::path::PathBuf;

use duly_core::{Exit, Health, Launching, Span, TaskExtras, Usage};

use crate::StopOrder;
pub use client::{Lifeline, StepLink, StepSender};
pub use mpi::{Mpi, MpiKind, MpiNode};
pub use sample::{Question, deposit, notify, sample};

pub use duly_core::TaskSample;

/// For one message, such as a [`Run`] with every task's environment.
pub const MAX_FRAME_BYTES: usize = 64 << 20;
/// For one step on one node.
pub const MAX_TASKS: usize = 2048;
/// For one [`Request::Input`].
pub const MAX_INPUT_BYTES: usize = 64 << 10;
/// The step number for Duly's own errands, such as copying a file. Their tasks name no program: the
/// node runs its own, with [`COMPANION`] before their arguments, and with pipes for streams.
pub const NO_STEP: u32 = u32::MAX;
/// The first argument that makes the program a companion of `srun`, `salloc` or `sbcast`.
pub const COMPANION: &str = "accompany";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// The first on a link, and no later one. While the job is suspended, it waits.
    Run(Run),
    /// For every task whose input is a pipe or a terminal. The next must wait for
    /// [`Event::InputTaken`], so that a signal is never stuck behind input.
    Input(Vec<u8>),
    /// Closes those pipes once they have had all the input. It need not wait.
    EndInput,
    Resize(WindowSize),
    /// To every process of the step on this node.
    Signal(u8),
    /// The same as closing the link, except that the exits are still reported.
    Kill,
    /// While it is set, the tasks' output stays in their pipes, and other events still come.
    HoldOutput(bool),
    /// What the node at this position in [`Mpi::nodes`] has sent as an [`Event::Peer`].
    Peer {
        from: u32,
        bytes: Vec<u8>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Run {
    pub step: u32,
    pub tasks: Vec<Task>,
    pub mpi: Option<Mpi>,
    /// A limit for these tasks together. It can only narrow the job's.
    pub memory_mib: Option<u64>,
}

/// It runs as the job's owner, in a session of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Task {
    pub rank: u32,
    /// One with no slash is looked for on the `PATH` of `environment`.
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// The node adds `SLURM_TASK_PID`, `DULY_STOP_FILE`, `DULY_SPOOL`, `DULY_DIR` and what MPI
    /// needs. It acts on `SLURM_RLIMIT_*`, and removes them.
    pub environment: Vec<(OsString, OsString)>,
    pub work_dir: PathBuf,
    pub umask: u32,
    /// What the step asks for, over what its job has.
    pub launching: Launching,
    /// It serves the job from the node itself: no container or external launcher applies.
    /// Only the node sets it. It never travels.
    pub is_helper: bool,
    pub stdin: Input,
    pub stdout: Output,
    pub stderr: Output,
    /// A terminal takes the place of all three streams. What it shows comes as standard output.
    pub pty: Option<Pty>,
    pub binding: Binding,
    /// Whether the task first tells its standard error which CPUs it has.
    pub reports_binding: bool,
    /// Runs before the program. Its `export`, `unset` and `print` lines are obeyed.
    pub prolog: Option<PathBuf>,
    /// Runs after the program, and before its exit is reported.
    pub epilog: Option<PathBuf>,
    /// The node fills it in. It never travels.
    pub site_hooks: SiteHooks,
}

/// The site's own prolog and epilog for a task, which run outside the user's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SiteHooks {
    pub prolog: Option<PathBuf>,
    pub epilog: Option<PathBuf>,
    pub timeout: Span,
}

impl SiteHooks {
    pub fn of(rules: &Health) -> Self {
        let [prolog, epilog] =
            [&rules.task_prolog, &rules.task_epilog].map(|it| it.as_deref().map(PathBuf::from));
        Self { prolog, epilog, timeout: rules.hook_timeout }
    }
}

/// A task is left unbound rather than put on a CPU to which another job is bound.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Binding {
    #[default]
    None,
    /// This many CPUs, of the node's choosing.
    Count(u32),
    /// By the machine's own numbers.
    Cpus(Vec<u32>),
    /// All the CPUs of these sockets. Each number wraps round at the machine's count.
    Sockets(Vec<u32>),
    /// The same, of NUMA nodes.
    Domains(Vec<u32>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Input {
    #[default]
    None,
    Pipe,
    File(PathBuf),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Output {
    #[default]
    None,
    Pipe,
    /// Each task opens it for itself, and always writes at its end. So a file that tasks share
    /// must be emptied beforehand, and have `append` set.
    File {
        path: PathBuf,
        append: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pty {
    pub size: WindowSize,
    /// The task's `TERM`, unless it is empty.
    pub term: OsString,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WindowSize {
    pub rows: u16,
    pub columns: u16,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// Cut anywhere. Tasks block once their link has gone unread for a while.
    Output { rank: u32, stream: Stream, bytes: Vec<u8> },
    /// Every task that still has its input open has been given the last [`Request::Input`].
    InputTaken,
    /// One for each task, after all that the task wrote. With the last, whatever else is left of
    /// the step is killed, and the link closes.
    Exited(TaskExit),
    /// The job is being stopped. If that begins with a grace time, this comes again with none when
    /// TERM is sent. It also comes when the step alone is cancelled.
    Stopping(StopOrder),
    /// A line for whoever holds an interactive job.
    Message(String),
    /// No task was started, for this reason. The link closes.
    Refused(String),
    /// To be passed on, unread and in order, to the node at this position in [`Mpi::nodes`]. That
    /// one must have been sent its [`Run`] first.
    Peer { to: u32, bytes: Vec<u8> },
    /// A rank has aborted, or has died in the midst of MPI. The step is to be killed. It may come
    /// after the last exit.
    Aborted { rank: u32, code: i32, message: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskExit {
    pub rank: u32,
    pub exit: Exit,
    pub usage: Usage,
    pub extras: Option<Box<TaskExtras>>,
    /// Why its program never ran. If that could not be executed, this is Slurm's
    /// `execve(): PROGRAM: ERROR`, and the exit status is the error's number. Otherwise it is 1.
    pub failure: Option<String>,
}
