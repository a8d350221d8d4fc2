use std::ffi::OsStr;
use std::fmt;
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;

use super::{
    Allocation, DatasetUse, Dependency, Labels, Name, Part, Promise, Request, Span, Steps, Stop,
    Suspension, Tasks, Time, Timing, Treatment, Warning,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(pub u64);

impl JobId {
    pub const MIN: Self = Self(0);
    /// The greatest id, which still fits a signed column of a database.
    pub const MAX: Self = Self(i64::MAX as u64);
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uid(pub u32);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub uid: Uid,
    pub gid: u32,
    pub name: Name,
}

/// The hash of a script or an environment. The content stays in the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlobId(pub [u8; 32]);

/// Chosen by the submitter, so that a retried submission returns the same job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubmissionKey(pub [u8; 16]);

/// What the submitter said of a job, apart from its resources.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobSpec {
    pub owner: User,
    pub name: Name,
    pub account: Option<Name>,
    pub qos: Option<Name>,
    /// A job with a higher value ranks behind one with a lower.
    pub nice: i32,
    /// Set by an operator, in the place of what the policy would work out.
    pub priority: Option<NonZeroU32>,
    /// Admission fills it in.
    pub part: Option<Part>,
    pub begin: Option<Time>,
    pub timing: Option<Box<Timing>>,
    /// Whether it may be requeued. Admission fills in the site's default.
    pub requeue: Option<bool>,
    pub warning: Option<Warning>,
    /// It has no script: `srun` or `salloc` holds it for as long as that command runs.
    pub is_interactive: bool,
    /// A simulated job has none. An interactive one has an empty script.
    pub program: Option<Box<Program>>,
    pub labels: Labels,
    /// Admission fills it in, if any rule of the policy touches the job. It is never sent to clients.
    pub treatment: Option<Arc<Treatment>>,
}

/// What to run. The core carries it and never reads it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    pub script: BlobId,
    /// `NAME=value` entries, each ended by a zero byte.
    pub environment: BlobId,
    /// The file that the script was read from, if any.
    pub source: Option<Box<Path>>,
    pub arguments: Box<[Box<OsStr>]>,
    pub work_dir: Box<Path>,
    /// File name patterns as typed, relative to `work_dir`.
    pub stdin: Option<Box<Path>>,
    pub stdout: Option<Box<Path>>,
    pub stderr: Option<Box<Path>>,
    pub append_output: bool,
    pub umask: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// The owner may release it.
    User,
    /// Only an operator may.
    Operator,
}

/// A job that waits or runs. Finished jobs leave the state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    pub id: JobId,
    pub spec: Arc<JobSpec>,
    pub request: Arc<Request>,
    pub submitted: Time,
    /// Since when no hold, dependency or begin time has kept it back.
    pub eligible: Option<Time>,
    pub hold: Option<Hold>,
    /// As last worked out. Higher is nearer the head.
    pub priority: u32,
    /// How many of its attempts have ended in a requeue.
    pub restarts: u32,
    pub tasks: Option<Box<Tasks>>,
    pub dependency: Option<Box<Dependency>>,
    /// Until it is kept for good, or is void.
    pub promise: Option<Box<Promise>>,
    pub run: Option<Box<Run>>,
}

/// One attempt at running a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    /// Counts from 1.
    pub attempt: u32,
    pub started: Time,
    /// When the plan expects its resources back.
    pub release_by: Time,
    pub allocation: Allocation,
    /// Set while its processes are being stopped.
    pub cancelled_by: Option<Uid>,
    /// A cancellation beats it.
    pub stop: Option<Stop>,
    pub suspension: Option<Suspension>,
    /// In suspensions that are over.
    pub suspended_for: Span,
    pub steps: Steps,
    /// It started under a promise, and has not been `Launched`. No decision reads this.
    pub awaits_launch: bool,
    /// That of its start.
    pub policy_version: u32,
    pub datasets: Vec<DatasetUse>,
}

impl JobSpec {
    /// A batch job with no program and no options.
    pub fn new(owner: User, name: Name) -> Self {
        Self {
            owner,
            name,
            account: None,
            qos: None,
            nice: 0,
            priority: None,
            part: None,
            begin: None,
            timing: None,
            requeue: None,
            warning: None,
            is_interactive: false,
            program: None,
            labels: Labels::default(),
            treatment: None,
        }
    }

    /// Whether it is a component of a heterogeneous job, and not the first.
    pub fn is_follower(&self) -> bool {
        self.part.is_some_and(|part| part.offset > 0)
    }
}

impl Job {
    /// Its own, or a rule's.
    pub fn has_deadline(&self) -> bool {
        self.spec.timing.as_ref().is_some_and(|it| it.deadline.is_some())
            || self.spec.treatment.as_ref().is_some_and(|it| it.has_deadline())
    }

    /// The id that the submission got: the array's for a task, otherwise its own.
    pub fn origin(&self) -> JobId {
        self.tasks.as_ref().map_or(self.id, |tasks| tasks.array)
    }
}
