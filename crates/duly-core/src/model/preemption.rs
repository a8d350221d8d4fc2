use std::path::Path;

use super::{JobId, Span, Time, Uid};
use crate::Signal;

/// How jobs make way for others.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Preemption {
    /// Without it, only a policy's rules have jobs preempted.
    pub by: Option<PreemptBy>,
    /// For victims whose partition or QOS names none.
    pub mode: PreemptMode,
    /// How long a job runs before it can be a victim, unless its QOS says otherwise.
    pub guaranteed_runtime: Span,
    /// Treat a victim that would be requeued, and that has a warning signal, as a checkpointed one.
    pub checkpoints_if_warned: bool,
    /// Programs that a node runs before it suspends a job and after it has let it go on. With them,
    /// a suspended job's GPUs are free for others.
    pub suspend_hooks: Option<SuspendHooks>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SuspendHooks {
    pub suspend: Box<Path>,
    pub resume: Box<Path>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PreemptBy {
    /// A job may preempt those of partitions with a lower tier.
    Tier,
    /// A job may preempt those whose QOS its own lists, unless their tier is higher.
    Qos,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PreemptMode {
    #[default]
    Off,
    Cancel,
    Requeue,
    Suspend,
    /// Its warning signal, a grace time that ends early when it exits, and then a requeue.
    Checkpoint,
}

/// How a job can be preempted. The mode is the one that would really be used, and is never `Off`:
/// a job that cannot be requeued is cancelled, and one with no warning signal is not checkpointed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Preemptible {
    pub mode: PreemptMode,
    /// Counts the time that it has run, and not the time that it was suspended.
    pub guaranteed_runtime: Span,
    /// From being told until TERM.
    pub grace: Span,
}

/// The signal that a job asks for before its time limit, and when it is checkpointed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Warning {
    pub signal: Signal,
    pub lead_s: u16,
}

/// A running job has been told to end. It keeps its resources until its processes are gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stop {
    pub cause: StopCause,
    pub at: Time,
    /// From `at` until TERM.
    pub grace: Span,
    /// Whether it then waits to run again.
    pub requeue: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopCause {
    Preempted {
        by: JobId,
        mode: PreemptMode,
    },
    /// Somebody asked for it to be requeued.
    Asked {
        by: Uid,
    },
    /// One of its nodes was set down.
    NodeDown,
    /// It is a component of a heterogeneous job whose leader has ended.
    LeaderEnded,
    /// It is told to save, and goes on elsewhere, so that this job can start.
    Moved {
        by: JobId,
    },
    /// It saved at the end of its slice. No stop has this cause or the next, but an outcome can.
    SliceEnded,
    /// It did not save when it was told to.
    SliceLost,
}

/// A job's processes are stopped, and so is its clock. It keeps its memory and its licences.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Suspension {
    pub since: Time,
    /// The job that it made way for. Without one, an operator suspended it.
    pub by: Option<JobId>,
    /// It stays suspended until an operator lets it go on.
    pub is_held: bool,
    /// Its GPUs are free for others. It needs the same devices back.
    pub frees_gpus: bool,
}
