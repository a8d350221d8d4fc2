use std::sync::Arc;

use crate::{
    Breach, Dependency, Ending, Forecast, GpuSet, Hold, JobId, JobSpec, Money, Name, Outcome, Pool,
    Preemptible, Provenance, Request, Span, Steps, Stop, Suspension, TaskSet, Time, Uid,
};

/// One job record as reports and history show it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobView {
    pub id: JobId,
    pub spec: Arc<JobSpec>,
    pub request: Arc<Request>,
    /// What it got or, before it starts, the least that it could get.
    pub size: Size,
    pub submitted: Time,
    /// When it became eligible, or will if it waits only for a time.
    pub eligible: Option<Time>,
    pub array: Option<Box<ArrayView>>,
    /// `singleton` is cleared here once it holds.
    pub dependency: Option<Box<Dependency>>,
    /// How many earlier attempts ended in a requeue.
    pub restarts: u32,
    /// In the partition that it runs in or, before it starts, the first that could hold it.
    pub preemptible: Option<Preemptible>,
    pub run: Option<RunView>,
    pub phase: Phase,
}

/// Totals over all of a job's nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub nodes: u32,
    pub tasks: u32,
    pub cpus: u64,
    pub memory_mib: u64,
    pub gpus: u64,
    /// Rounded down.
    pub billing: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArrayView {
    pub id: JobId,
    /// The tasks that this record stands for.
    pub indexes: TaskSet,
    pub throttle: Option<u32>,
    /// The rest describe the array as it was submitted.
    pub count: u32,
    pub min: u32,
    pub max: u32,
    /// The gap between its indexes if that is even, otherwise 1.
    pub step: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunView {
    pub attempt: u32,
    pub started: Time,
    pub partition: Name,
    /// The script runs on the first.
    pub shares: Vec<ShareView>,
    /// Set once it has been told to make way, to requeue or to leave a node.
    pub stop: Option<Stop>,
    /// In suspensions that are over. Its run time leaves this out.
    pub suspended_for: Span,
    pub steps: Steps,
    pub provenance: Provenance,
    /// Of an attempt that has ended, if it ran under prices.
    pub cost: Option<Money>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShareView {
    pub node: Name,
    pub tasks: u32,
    pub cpus: u32,
    pub memory_mib: u64,
    /// With the counts that the job holds.
    pub pools: Vec<Pool>,
    pub gpus: GpuSet,
    pub gpu_share: Option<GpuShare>,
}

/// A job's part of a shared GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GpuShare {
    pub shards: u64,
    /// The shards of the whole GPU.
    pub of: u64,
    /// What its shards come to, if the node declares its GPUs' memory.
    pub memory_mib: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Phase {
    Waiting {
        reason: Reason,
        /// Its place in the queue, as a number that is higher nearer the head. 0 while held.
        priority: u32,
        planned: Option<Planned>,
        detail: Option<Box<Detail>>,
        /// The latest.
        forecast: Option<Box<Forecast>>,
    },
    Running,
    Suspended(Suspension),
    /// Cancelled, with processes still to be stopped.
    Stopping {
        by: Uid,
    },
    Ended(Ending),
}

/// More about why a job waits. Its `Display` says it in plain words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Detail {
    /// For `OverLimit`.
    Breach(Breach),
    /// For `NodesUnavailable`: those that it might use and that are out of service, up to 100.
    Nodes(Vec<Name>),
    /// For `Reserved` and `Maintenance`.
    InTheWay {
        /// Empty for a reader who may not know it.
        reservation: Name,
        start: Time,
        /// The longest time limit with which it would start now, in whole minutes.
        longest_limit: Option<Span>,
        /// Reservations that recur leave no gap that is long enough.
        has_no_gap: bool,
    },
    /// For `Resources` and `Priority`, while it holds out for its `--switches`.
    Switches { most: u32, wait: Span },
    /// For `Resources` and `Priority`: how co-location or a shared GPU keeps it off a node.
    Neighbours(Name),
    /// For `TooLong` and `TooWide`, and for a hold that hides one: what it asks for, and the most that there is.
    NeverFits(Name),
}

/// A slot, as reports show it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Planned {
    /// Unknown if it waits for a job that has no time limit.
    pub start: Option<Time>,
    pub nodes: Vec<Name>,
}

/// Why a job waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// It is next, and what it needs is in use.
    Resources,
    /// It is behind a job that outranks it.
    Priority,
    Held(Hold),
    BeginTime,
    Dependency,
    DependencyFailed,
    ArrayThrottle,
    /// Its limit is over its partition's.
    TooLong,
    /// Its partition, as now configured, could not hold it even if idle.
    TooWide,
    /// Nodes that it needs are out of touch, drained or down.
    NodesUnavailable,
    OverLimit,
    /// The licences that it needs are in use.
    Licences,
    /// Its own reservation has not begun.
    ReservationAhead,
    /// Its reservation is over, or was deleted.
    ReservationGone,
    /// It would run into a reservation that is not its own.
    Reserved,
    /// It would run into maintenance.
    Maintenance,
    PartitionDown,
}

/// A job's phase without the details, for filters and indexes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Waiting,
    Running,
    Stopping,
    Completed,
    Failed,
    TimedOut,
    Cancelled,
    NodeFailed,
    Suspended,
    Preempted,
    /// An earlier attempt.
    Requeued,
    Deadline,
    OutOfMemory,
}

impl JobView {
    pub fn status(&self) -> Status {
        match &self.phase {
            Phase::Waiting { .. } => Status::Waiting,
            Phase::Running => Status::Running,
            Phase::Suspended(_) => Status::Suspended,
            Phase::Stopping { .. } => Status::Stopping,
            Phase::Ended(ending) => match ending.outcome {
                Outcome::Completed => Status::Completed,
                Outcome::Failed | Outcome::LaunchFailed => Status::Failed,
                Outcome::TimedOut => Status::TimedOut,
                Outcome::OutOfMemory => Status::OutOfMemory,
                Outcome::Cancelled { .. } | Outcome::DependencyFailed => Status::Cancelled,
                Outcome::Deadline => Status::Deadline,
                Outcome::NodeFailed => Status::NodeFailed,
                Outcome::Preempted { .. } => Status::Preempted,
                Outcome::Requeued(_) => Status::Requeued,
            },
        }
    }

    pub fn ending(&self) -> Option<&Ending> {
        match &self.phase {
            Phase::Ended(ending) => Some(ending),
            _ => None,
        }
    }

    /// The partition that it runs in or, before it starts, all that it may.
    pub fn partitions(&self) -> &[Name] {
        self.run
            .as_ref()
            .map_or(&self.request.partitions, |run| std::slice::from_ref(&run.partition))
    }

    /// The id of the heterogeneous job that it is a component of.
    pub fn leader(&self) -> Option<JobId> {
        self.spec.part.map(|part| part.leader(self.id))
    }

    /// A component's leader, or else its origin.
    pub fn submission(&self) -> JobId {
        self.leader().unwrap_or(self.origin())
    }

    /// The id that the submission got: the array's for a task, otherwise its own.
    pub fn origin(&self) -> JobId {
        self.array.as_ref().map_or(self.id, |array| array.id)
    }
}
