//! Changes to the cluster, to promises and to jobs. Most are for operators.

use std::sync::Arc;

use crate::{
    Ask, ClosureKind, Cluster, Dependency, Edit, Features, JobId, JobSpec, JobView, Limit, Name,
    Policy, Request, Reservation, Steer, TaskSet, Time,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Refused if it would take anything from a running job.
    Configure {
        cluster: Box<Cluster>,
        policy: Box<Policy>,
    },
    /// The same, and it leaves the policy alone.
    Rearrange(Box<Cluster>),
    /// It cannot be forced.
    Steer(Box<Steer>),
    /// Refused as `Outdated` unless the registry still has this version.
    Registry {
        version: u64,
        edits: Vec<Edit>,
    },
    /// With no nodes, it gets `node_count` of them that have the `features`, or else all of its
    /// partition's. With no name, it gets one.
    Reserve {
        reservation: Box<Reservation>,
        node_count: Option<u32>,
        features: Features,
        is_new: bool,
    },
    Unreserve(Name),
    CloseNodes {
        nodes: Vec<Name>,
        kind: ClosureKind,
        reason: Name,
    },
    OpenNodes(Vec<Name>),
    /// All are made, or none. A refusal's subject is the position of the one at fault.
    Promise(Vec<(JobId, Ask)>),
    /// An owner may only lower it.
    SetLimit {
        job: JobId,
        limit: Limit,
    },
    Amend(Box<Amendment>),
    /// An operator makes the change even if it breaks promises.
    Forced(Box<Change>),
}

/// Another description and request for one record. Once a job runs, only its name, labels, nice
/// value, priority and `requeue` can change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Amendment {
    pub job: JobId,
    /// If these are only some of the record's tasks, they first get a record of their own.
    pub tasks: Option<TaskSet>,
    /// Refused as `Outdated` unless the record still has these two.
    pub old_spec: Arc<JobSpec>,
    pub old_request: Arc<Request>,
    pub spec: JobSpec,
    pub request: Request,
    /// Without it, the job keeps its own. One with no terms lifts that.
    pub dependency: Option<Box<Dependency>>,
    /// For the whole array. Without it, the array keeps its own, and 0 lifts that.
    pub throttle: Option<u32>,
    /// The names of the caller's groups. The controller looks them up, as it does `past`.
    pub groups: Vec<Name>,
    /// The finished records that `dependency` names.
    pub past: Vec<JobView>,
}

impl Amendment {
    /// It changes nothing yet.
    pub fn of(job: &JobView) -> Self {
        Self {
            job: job.id,
            tasks: job.array.as_ref().map(|array| array.indexes.clone()),
            old_spec: Arc::clone(&job.spec),
            old_request: Arc::clone(&job.request),
            spec: (*job.spec).clone(),
            request: (*job.request).clone(),
            dependency: None,
            throttle: None,
            groups: Vec::new(),
            past: Vec::new(),
        }
    }
}

impl Change {
    pub fn amendment_mut(&mut self) -> Option<&mut Amendment> {
        match self {
            Self::Amend(amendment) => Some(amendment),
            Self::Forced(change) => change.amendment_mut(),
            _ => None,
        }
    }
}

/// What a change brought about.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Receipt {
    /// The one that was made or updated.
    pub reservation: Option<Name>,
    /// The promises that it made, each with its time.
    pub promised: Vec<(JobId, Time)>,
    /// The promises that the plan does not hold after it, and that it made or the plan held before.
    pub at_risk: Vec<(JobId, Time)>,
}
