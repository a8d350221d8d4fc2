//! What people ask of a cluster, and what it answers.

use std::sync::Arc;

use crate::{
    ArraySpec, Ask, Breach, Dependency, JobFilter, JobId, JobSpec, JobView, Name, Request,
    SubmissionKey, Time,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Submission {
    pub key: Option<SubmissionKey>,
    pub spec: Arc<JobSpec>,
    pub request: Request,
    pub held: bool,
    pub array: Option<Box<ArraySpec>>,
    pub dependency: Option<Box<Dependency>>,
    /// The names of the owner's groups. The controller looks them up.
    pub groups: Vec<Name>,
    /// The job is refused if this is.
    pub promise: Option<Ask>,
    /// With any, it is a heterogeneous job, and `spec` and `request` are its leader's.
    pub components: Vec<Component>,
}

/// A later component of a heterogeneous job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Component {
    pub spec: Arc<JobSpec>,
    pub request: Request,
}

impl Submission {
    pub fn new(spec: JobSpec, request: Request) -> Self {
        let spec = Arc::new(spec);
        Self {
            key: None,
            spec,
            request,
            held: false,
            array: None,
            dependency: None,
            groups: Vec::new(),
            promise: None,
            components: Vec::new(),
        }
    }
}

/// Does one thing to every job that the filter selects.
///
/// Jobs that the filter names by id each get a [`Problem`] if the action fails on them. Jobs that
/// only match it are passed over in silence if they are not the caller's or are in the wrong state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Control {
    pub action: Action,
    pub filter: JobFilter,
    /// An operator does it even if it breaks promises.
    pub is_forced: bool,
}

/// What would become of a submission, were it made now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trial {
    /// As it would wait, with where it is planned and its forecast.
    pub job: JobView,
    /// The later components of a heterogeneous job, with where they are planned.
    pub followers: Vec<JobView>,
    /// The earliest start that could be guaranteed, or why none could.
    pub quote: Result<Time, Refusal>,
    /// Where there are prices.
    pub cost: Option<crate::CostOutlook>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Cancel,
    /// An operator's hold if the caller is one, otherwise the owner's.
    Hold,
    /// A hold that the owner may release, whoever places it.
    UserHold,
    Release,
    Signal(Signal),
    /// For operators. The job's CPUs are free meanwhile.
    Suspend,
    /// For operators. The job goes on once its CPUs are free.
    Resume,
    /// Stops a batch job, unless it has finished. It then waits to run again.
    Requeue,
    /// The same, and it then waits to be released.
    RequeueHeld,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signal {
    pub number: u8,
    pub scope: SignalScope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SignalScope {
    /// The job's steps, and not its script.
    Steps,
    /// The tasks of the step with this number.
    Step(u32),
    /// The script's own process only.
    Script,
    /// Every process of the job.
    All,
}

/// Why an action did not reach a job that was named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Problem {
    pub job: JobId,
    pub kind: ProblemKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProblemKind {
    UnknownJob,
    AlreadyFinished,
    NotPermitted,
    /// Only a running job can be signalled, suspended or requeued.
    NotRunning,
    NotSuspended,
    /// It is interactive, or it asked not to be.
    NotRequeueable,
    /// The action would break this job's promise, so nothing was done.
    BreaksPromise,
    /// A finished job is not requeued past a limit on submissions.
    OverLimit,
    /// Nor if it would be refused now for another cause, such as a partition that is gone.
    NoLongerAdmitted,
}

/// Why a submission or a change was not accepted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub kind: RefusalKind,
    /// The name at fault, for the kinds that have one.
    pub subject: String,
    /// The cause in plain words, with the amounts or the nearest valid name.
    pub message: String,
    /// For `OverLimit`.
    pub breach: Option<Box<Breach>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalKind {
    UnknownPartition,
    UnknownNode,
    UnknownFeature,
    UnknownResource,
    /// No node has the CPUs for one task, or for the tasks asked of each node.
    CpusPerNode,
    MemoryPerNode,
    /// No node, or no set of as many nodes as were asked for, can meet it.
    NoSuchNodes,
    /// It needs more nodes than its partition has.
    TooWide,
    TooLong,
    BadArray,
    BadDependency,
    NotPermitted,
    /// It contradicts itself, or passes a stated bound.
    Malformed,
    /// Or the owner is not a member of it.
    UnknownAccount,
    /// Or the owner is not granted it.
    UnknownQos,
    UnknownReservation,
    /// Or the job asks for more than there are.
    UnknownLicence,
    /// The partition accepts no jobs now.
    PartitionClosed,
    /// The partition does not admit the job's group, account or QOS.
    GroupDenied,
    AccountDenied,
    QosDenied,
    ReservationDenied,
    OverLimit,
    /// The registry, or the job, has changed since it was read. Read it again, and retry.
    Outdated,
    /// The name is taken.
    Duplicate,
    /// Jobs use what would be removed or changed.
    InUse,
    /// The reservation would cross another.
    Overlap,
    /// The reservation would cross running jobs, or there are too few free nodes for it.
    NodesBusy,
    UnknownJob,
    /// The message names the earliest time that can be promised, or why none can.
    CannotPromise,
    /// The message lists them. It can be forced.
    BreaksPromises,
    /// The job's limit would take it past its deadline even if it started at once.
    PastDeadline,
    /// Only a job that waits can be changed in this way.
    NotWaiting,
    /// A rule of the policy refuses it. The subject is the rule.
    ByRule,
    UnknownDataset,
    /// Its datasets' zones leave it no node. The message names what is in conflict.
    NoLegalNode,
    /// It is over its own cap on cost, or its account's budget.
    TooDear,
}

impl Refusal {
    pub fn new(kind: RefusalKind, message: impl Into<String>) -> Self {
        Self { kind, subject: String::new(), message: message.into(), breach: None }
    }
}
