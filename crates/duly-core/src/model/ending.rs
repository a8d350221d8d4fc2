use super::{JobId, Name, Span, StopCause, TaskSpread, Time, Uid};

/// How and when a job ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ending {
    /// When its last process was gone, which may be well before the controller heard of it.
    pub at: Time,
    pub outcome: Outcome,
    pub exit: Exit,
    pub usage: Option<Usage>,
    /// A step's is of its tasks, and a job's is of its script.
    pub spread: Option<Box<TaskSpread>>,
    /// Why it could not be launched, or how it was lost.
    pub note: Option<Name>,
    /// Of the container that its script ran in.
    pub container_digest: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Completed,
    /// The script ended with a status other than 0, or by a signal.
    Failed,
    /// The script never ran.
    LaunchFailed,
    TimedOut,
    /// The kernel killed a process of it for memory, whatever the script then did.
    OutOfMemory,
    Cancelled {
        by: Uid,
    },
    /// Cancelled at its own request, because its dependency can never hold.
    DependencyFailed,
    /// Withdrawn, because it could no longer end by its deadline.
    Deadline,
    /// Its node lost track of it, or was set down.
    NodeFailed,
    Preempted {
        by: JobId,
    },
    /// The end of an attempt, and not of its job.
    Requeued(StopCause),
}

/// The script's exit status, or the signal that ended it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Exit {
    pub code: u8,
    pub signal: u8,
}

impl Exit {
    /// No signal has this number. It is how Slurm shows a job or a task that ran out of memory.
    pub const OUT_OF_MEMORY: Self = Self { code: 0, signal: 125 };
}

/// What the script and its descendants used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub user_cpu: Span,
    pub system_cpu: Span,
    /// Of the largest single process.
    pub max_rss_kib: u64,
}

impl Ending {
    /// An ending with no exit status and no usage.
    pub fn bare(at: Time, outcome: Outcome) -> Self {
        Self {
            at,
            outcome,
            exit: Exit::default(),
            usage: None,
            spread: None,
            note: None,
            container_digest: None,
        }
    }
}

impl std::ops::Add for Usage {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self {
            user_cpu: self.user_cpu + other.user_cpu,
            system_cpu: self.system_cpu + other.system_cpu,
            max_rss_kib: self.max_rss_kib.max(other.max_rss_kib),
        }
    }
}
