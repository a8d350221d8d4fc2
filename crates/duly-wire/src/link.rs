//! What an agent and the controller say to each other.
//!
//! The exchange is level-triggered: each connection begins with the agent's whole truth, and the
//! controller answers with whatever is missing. So any message may be lost with its connection,
//! and any may be repeated.

use duly_core::{Exit, JobId, JobView, Name, Signal, Span, Usage};

/// One try at running a job. It is started at most once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Attempt {
    pub job: JobId,
    pub number: u32,
}

/// An agent's first message on each connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hello {
    pub node: Name,
    /// The attempts that run here.
    pub running: Vec<Attempt>,
    /// The attempts that have ended here and have not been forgotten.
    pub ended: Vec<Finished>,
}

/// An agent's later messages.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Report {
    Finished(Finished),
}

/// No process of the attempt is left.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finished {
    pub attempt: Attempt,
    /// How long ago, by the node's clock, so that skew does no harm.
    pub ago: Span,
    pub cause: Cause,
    pub exit: Exit,
    pub usage: Option<Usage>,
    pub note: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The script ended by itself.
    Exited,
    TimedOut,
    /// It was stopped on an order.
    Stopped,
    /// The script never ran; the note says why.
    LaunchFailed,
    /// Its supervisor died without leaving a result.
    Lost,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Order {
    /// The journal's length when this was sent. An agent ignores a `Launch` that is older than a
    /// `Forget` it has obeyed, so a late copy can never start a finished attempt again.
    pub as_of: u64,
    pub kind: OrderKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OrderKind {
    Launch(Box<Launch>),
    /// TERM, then KILL after the grace time.
    Stop(Attempt),
    Signal(Attempt, Signal),
    /// The controller has the attempt's result on disk.
    Forget(Attempt),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    pub attempt: Attempt,
    pub cluster: Name,
    /// Running, and with a program.
    pub job: JobView,
    pub script: Vec<u8>,
    pub environment: Vec<u8>,
    pub grace: Span,
}
