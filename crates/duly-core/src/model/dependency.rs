use super::{JobId, Span, TaskSet, Time};

/// What must happen to other jobs before one may start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dependency {
    pub join: Join,
    pub terms: Vec<Term>,
    /// One more term: every earlier job of the same owner and name has ended.
    pub singleton: bool,
    /// Cancel the job, instead of leaving it to wait, once this can never hold.
    pub cancel_if_failed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Join {
    All,
    Any,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    pub condition: Condition,
    pub target: Target,
    /// A submitter leaves this `Open`; admission judges it.
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// This long after it started or was cancelled.
    Begun(Span),
    Ended,
    Succeeded,
    /// For an array: all tasks ended, and at least one failed.
    Failed,
    /// Each task waits for the success of the target's task with the same index.
    SameIndexSucceeded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Admission turns this into `Array` if the id names an array.
    Job(JobId),
    Array(JobId),
    Task(JobId, u32),
}

impl Target {
    pub fn id(self) -> JobId {
        match self {
            Self::Job(id) | Self::Array(id) | Self::Task(id, _) => id,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Open,
    /// Holds from this time on.
    Met(Time),
    Failed,
    /// Holds for the tasks in `met`, never will for those in `failed`, and is open for the rest.
    ByTask {
        met: Box<TaskSet>,
        failed: Box<TaskSet>,
    },
}
