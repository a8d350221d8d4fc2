//! Things that happened. Nothing else changes the state.

use std::sync::Arc;

use crate::{
    Allocation, Anomaly, Array, Berth, Closure, Cluster, Dependency, Edit, Ending, Finding, Flow,
    Forecast, Hold, JobId, JobSpec, Limit, Name, NodeId, Policy, Promise, Request, Reservation,
    Signal, Slot, Span, Steered, Step, Stop, SubmissionKey, Suspension, TaskSet, Tasks, Time,
    Treatment, Uid,
};

/// Node and partition ids in a fact refer to the cluster of the last `Configured` before it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fact {
    /// Running jobs keep their nodes, by name. Slots are dropped, and new nodes begin as lost.
    Configured(Arc<Cluster>),
    /// Takes the next policy version. Slots are dropped.
    PolicyActivated(Arc<Policy>),
    Steered(Box<Steered>),
    NodeReady(NodeId),
    /// Nothing starts on the node. What runs there is presumed to go on, and for a minute slots
    /// may count on its return.
    NodeLost(NodeId),
    /// The node's tasks stall for CPUs, memory or I/O, or that is over or no longer known. A job
    /// that would start there goes elsewhere if that delays nobody.
    NodePressure {
        node: NodeId,
        is_pressed: bool,
    },

    NodeClosed {
        node: NodeId,
        closure: Closure,
    },
    NodeOpened {
        node: NodeId,
        by: Uid,
    },
    /// Slots are dropped, as they are by the next two.
    RegistryEdited {
        edits: Vec<Edit>,
        by: Uid,
    },
    /// Makes a reservation, or replaces the one of its name.
    Reserved {
        reservation: Arc<Reservation>,
        by: Uid,
    },
    /// Without `by`, its time was over.
    Unreserved {
        name: Name,
        by: Option<Uid>,
    },

    Submitted(Submitted),
    /// Some waiting tasks of the record `from` become the new record `job`.
    TasksSplit {
        from: JobId,
        tasks: TaskSet,
        job: JobId,
    },
    /// For a job that runs, it counts once that is requeued.
    Held {
        job: JobId,
        hold: Hold,
        by: Uid,
    },
    Released {
        job: JobId,
        by: Uid,
    },
    /// A running job is to be stopped. It keeps its resources until it has `Ended`.
    CancelRequested {
        job: JobId,
        by: Uid,
    },
    Signalled {
        job: JobId,
        signal: Signal,
        by: Uid,
    },
    /// A running job's processes are gone, or a waiting job was withdrawn.
    Ended {
        job: JobId,
        ending: Ending,
    },

    /// A running or suspended job is told to end. Its resources are now expected by `release_by`.
    /// A suspended one has its processes ended without getting its CPUs back.
    StopRequested {
        job: JobId,
        stop: Stop,
        release_by: Time,
    },
    /// The attempt's processes are gone, and the job waits again with the age that it had.
    Requeued {
        job: JobId,
        ending: Ending,
    },
    /// A job that had finished was requeued, and waits again under its own id.
    Revived(Box<Revived>),
    /// Its CPUs are free at once, and its GPUs if the suspension says so. For a job that is
    /// suspended already, it changes only `is_held`.
    Suspended {
        job: JobId,
        suspension: Suspension,
    },
    /// It has the same resources again.
    Resumed {
        job: JobId,
        release_by: Time,
    },
    StepStarted {
        job: JobId,
        step: Box<Step>,
    },
    StepEnded {
        job: JobId,
        number: u32,
        ending: Ending,
    },

    /// One step of a sweep that refreshes priorities. `next` is where the sweep goes on. Activating
    /// a multifactor policy sets every priority to 1 until a sweep reaches it.
    Reranked {
        begins_sweep: bool,
        priorities: Vec<(JobId, u32)>,
        next: Option<JobId>,
    },
    /// One step of a review of jobs against the policy's rules. Those that it changes lose their
    /// slots, unless those are promised. For a running job it changes only what that counts towards.
    Reviewed(Box<Reviewed>),
    /// The job has waited long enough for its count of switches, and no longer asks for it.
    SwitchWaitEnded {
        job: JobId,
    },
    /// The time that the job was waiting for has come.
    BecameEligible {
        job: JobId,
    },
    SlotHeld {
        job: JobId,
        slot: Slot,
    },
    /// Or its berth, which a running job can have too.
    SlotDropped {
        job: JobId,
    },
    /// Each lasting slot was offered what had been freed since the last such fact.
    PlanCompressed,
    Started(Started),
    /// A promised job's program is running on all of its nodes. A simulation has no such fact.
    Launched {
        job: JobId,
    },
    /// An operator or its owner gave a job that waits or runs another time limit.
    LimitChanged {
        job: JobId,
        limit: Limit,
        by: Uid,
    },
    /// The job gives up some of its limit, as it said it would, to start in the same entry.
    LimitCut {
        job: JobId,
        limit: Span,
    },
    /// A checkpointable job's limit is cut to a gap, in which it starts in the same entry.
    Sliced(Box<Sliced>),
    /// A running job gets a berth elsewhere. Its `StopRequested` follows in the same entry.
    MoveOrdered(Box<MoveOrder>),
    /// What a running job's readings show of its bandwidth. It replaces what its like jobs had shown.
    Gauged {
        job: JobId,
        flows: Vec<Flow>,
    },
    /// A job that waits loses its slot.
    Amended(Box<Amended>),
    Throttled {
        array: JobId,
        throttle: Option<u32>,
        by: Uid,
    },

    /// It replaces the job's earlier promise. An external one may be for a job that has started or
    /// finished. A guarantee's `SlotHeld` follows in the same entry.
    Promised {
        job: JobId,
        promise: Box<Promise>,
    },
    /// The plan has no slot for the promise in time, or has one again.
    PromiseRisk {
        job: JobId,
        is_at_risk: bool,
    },
    /// Its owner held the job before the promised time, or its dependency can never hold. A job
    /// that its owner cancels has only its `Ended`.
    PromiseVoided {
        job: JobId,
    },
    /// The other facts of this entry were forced past the promises of these jobs.
    Forced {
        by: Uid,
        broken: Vec<JobId>,
    },
    /// The reservation has begun, and for the first time all of its nodes are in service and clear.
    ReservationReady {
        name: Name,
    },
    /// A job that no longer waits is passed over.
    Forecasted(Vec<(JobId, Forecast)>),
    Audited(Box<Finding>),
    /// A finding in the telemetry is opened, replaces the open one of its key, or has ended.
    Noticed(Arc<Anomaly>),
    /// Only in a record of Slurm's, whose ids do not come in order: the next id that is given out.
    NextId(JobId),
    /// Only in a record of Slurm's: what it has newly said of waiting jobs. With nothing in it, it
    /// marks how far the record reaches. It changes nothing.
    Foretold(Vec<Foretelling>),
    /// Who did something administrative, for people to read. It changes nothing.
    Acted(Box<Act>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sliced {
    pub job: JobId,
    pub limit: Span,
    /// The lasting slot that it held, and is to have again.
    pub berth: Option<Slot>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MoveOrder {
    pub job: JobId,
    pub berth: Berth,
    /// What saving and restoring take of the budget for moves.
    pub lost_cpu_s: u64,
}

/// What Slurm said of a job that waited.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Foretelling {
    pub job: JobId,
    /// When it was asked.
    pub at: Time,
    pub start: Option<Time>,
    /// A host list. It is empty if Slurm had planned none.
    pub nodes: Name,
    pub reason: Name,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Act {
    pub by: Uid,
    /// Without it, they were on the controller's machine.
    pub host: Option<Name>,
    /// As in `Modify QOS`.
    pub action: Name,
    pub subject: Name,
    pub info: Name,
}

impl Act {
    /// Of its subject, and of its info.
    pub const MAX_CHARS: usize = 2000;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Submitted {
    pub job: JobId,
    pub key: Option<SubmissionKey>,
    pub spec: Arc<JobSpec>,
    /// With the site's defaults filled in.
    pub request: Arc<Request>,
    pub omitted: crate::Omitted,
    pub held: bool,
    pub priority: u32,
    pub array: Option<Box<ArraySpec>>,
    /// With each term judged, so that replay needs no history.
    pub dependency: Option<Box<Dependency>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Amended {
    pub job: JobId,
    pub spec: Arc<JobSpec>,
    pub request: Arc<Request>,
    pub priority: u32,
    /// Judged, as a submission's is. Without it, the job keeps its own. An empty one lifts that.
    pub dependency: Option<Box<Dependency>>,
    pub by: Uid,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reviewed {
    pub jobs: Vec<Treated>,
    /// As in [`RuleReview`](crate::RuleReview), after this step.
    pub due: Option<Time>,
    pub cursor: Option<JobId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Treated {
    pub job: JobId,
    pub treatment: Arc<Treatment>,
    pub priority: u32,
}

/// With all that admission found in history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revived {
    pub job: JobId,
    pub spec: Arc<JobSpec>,
    pub request: Arc<Request>,
    pub submitted: Time,
    pub priority: u32,
    /// With this one.
    pub restarts: u32,
    pub hold: Option<Hold>,
    pub tasks: Option<Tasks>,
    /// As it ended, if none of its tasks waits or runs.
    pub array: Option<Array>,
    /// Of a job that never started, judged afresh.
    pub dependency: Option<Box<Dependency>>,
    pub by: Uid,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArraySpec {
    pub indexes: TaskSet,
    pub throttle: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Started {
    pub job: JobId,
    pub attempt: u32,
    pub allocation: Allocation,
    pub release_by: Time,
    pub reason: StartReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartReason {
    /// No job that outranks it was left waiting in its partition.
    InTurn,
    /// It passed a job that outranks it, and delays no slot.
    Backfill,
    /// It goes on in the berth that it was moved to.
    Moved,
}

/// One step of history: the facts of one input or one pass, all at one time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub at: Time,
    pub source: Source,
    pub facts: Vec<Fact>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A command, or a report from a node.
    Input,
    /// One call of `decide`.
    Pass { policy_version: u32 },
}
