//! The facts that are events, and what is told of each.

use duly_core::{ClosureKind, Fact, JobId, JobView, NodeId, Phase, Time};
use duly_lab::Stamp;
use duly_slurm::syntax::{format_tasks, state_name};
use schemars::JsonSchema;
use serde::Serialize;

use super::reading::Cursor;

/// Later releases may add more.
#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "EventKind")]
pub(super) enum Kind {
    JobSubmitted,
    JobHeld,
    JobReleased,
    JobChanged,
    JobStarted,
    JobSuspended,
    JobResumed,
    JobStopping,
    JobRequeued,
    JobEnded,
    PromiseMade,
    PromiseAtRisk,
    PromiseSafe,
    PromiseVoided,
    NodeReady,
    NodeLost,
    NodeDrained,
    NodeDown,
    NodeResumed,
    ReservationMade,
    ReservationEnded,
    PolicyActivated,
    ClusterConfigured,
}

#[derive(Clone, Copy)]
pub(super) enum About<'a> {
    Job(JobId),
    Node(NodeId),
    Reservation(&'a str),
    Cluster,
}

/// Fields that do not bear on its kind are left out.
#[derive(Serialize, JsonSchema)]
pub(super) struct Event {
    /// Where to resume after it.
    pub id: String,
    at: Stamp,
    kind: Kind,
    /// Its id, as paths take it.
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    array: Option<u64>,
    /// For the start, the requeue or the end of one task.
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<u32>,
    /// For the end of several that waited, as in `2-9`.
    #[serde(skip_serializing_if = "Option::is_none")]
    tasks: Option<String>,
    /// The job's, as it is now.
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<String>,
    /// How it ended, as Slurm names that.
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<u8>,
    /// The one that ended its script, whose exit code is then 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    signal: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    promised: Option<Stamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// Why the node left service.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reservation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    policy: Option<String>,
}

pub(super) fn meaning(fact: &Fact) -> Option<(Kind, About<'_>)> {
    use About::{Cluster, Job, Node, Reservation};
    Some(match fact {
        Fact::Submitted(it) => (Kind::JobSubmitted, Job(it.job)),
        Fact::Held { job, .. } => (Kind::JobHeld, Job(*job)),
        Fact::Released { job, .. } => (Kind::JobReleased, Job(*job)),
        Fact::Amended(it) => (Kind::JobChanged, Job(it.job)),
        Fact::LimitChanged { job, .. } => (Kind::JobChanged, Job(*job)),
        Fact::Started(it) => (Kind::JobStarted, Job(it.job)),
        Fact::Suspended { job, .. } => (Kind::JobSuspended, Job(*job)),
        Fact::Resumed { job, .. } => (Kind::JobResumed, Job(*job)),
        Fact::CancelRequested { job, .. } | Fact::StopRequested { job, .. } => {
            (Kind::JobStopping, Job(*job))
        }
        Fact::Requeued { job, .. } => (Kind::JobRequeued, Job(*job)),
        Fact::Revived(it) => (Kind::JobRequeued, Job(it.job)),
        Fact::Ended { job, .. } => (Kind::JobEnded, Job(*job)),
        Fact::Promised { job, .. } => (Kind::PromiseMade, Job(*job)),
        Fact::PromiseRisk { job, is_at_risk: true } => (Kind::PromiseAtRisk, Job(*job)),
        Fact::PromiseRisk { job, is_at_risk: false } => (Kind::PromiseSafe, Job(*job)),
        Fact::PromiseVoided { job } => (Kind::PromiseVoided, Job(*job)),
        Fact::NodeReady(node) => (Kind::NodeReady, Node(*node)),
        Fact::NodeLost(node) => (Kind::NodeLost, Node(*node)),
        Fact::NodeClosed { node, closure } => match closure.kind {
            ClosureKind::Drained => (Kind::NodeDrained, Node(*node)),
            ClosureKind::Down => (Kind::NodeDown, Node(*node)),
        },
        Fact::NodeOpened { node, .. } => (Kind::NodeResumed, Node(*node)),
        Fact::Reserved { reservation, .. } => {
            (Kind::ReservationMade, Reservation(&reservation.name))
        }
        Fact::Unreserved { name, .. } => (Kind::ReservationEnded, Reservation(name)),
        Fact::PolicyActivated(_) => (Kind::PolicyActivated, Cluster),
        Fact::Configured(_) => (Kind::ClusterConfigured, Cluster),
        _ => return None,
    })
}

impl Event {
    /// With all that the fact itself says.
    pub fn new(id: Cursor, at: Time, kind: Kind, fact: &Fact) -> Self {
        let about = meaning(fact).map(|it| it.1);
        Self {
            id: id.to_string(),
            at: Stamp(at),
            kind,
            job: if let Some(About::Job(job)) = about { Some(job.to_string()) } else { None },
            array: None,
            task: None,
            tasks: None,
            name: None,
            user: None,
            state: None,
            exit_code: None,
            signal: None,
            promised: if let Fact::Promised { promise, .. } = fact {
                Some(Stamp(promise.by))
            } else {
                None
            },
            node: None,
            reason: if let Fact::NodeClosed { closure, .. } = fact {
                Some(closure.reason.to_string())
            } else {
                None
            },
            reservation: if let Some(About::Reservation(name)) = about {
                Some(name.into())
            } else {
                None
            },
            policy: if let Fact::PolicyActivated(policy) = fact {
                Some(policy.name.to_string())
            } else {
                None
            },
        }
    }

    /// `job` may have moved on since the fact.
    pub fn describe_job(&mut self, job: &JobView, fact: &Fact) {
        self.name = Some(job.spec.name.to_string());
        self.user = Some(job.spec.owner.name.to_string());
        self.array = job.array.as_ref().map(|array| array.id.0);
        if matches!(self.kind, Kind::JobStarted | Kind::JobRequeued | Kind::JobEnded) {
            let alone = job.array.as_ref().filter(|array| array.indexes.len() == 1);
            self.task = alone.and_then(|array| array.indexes.min());
        }
        if let Fact::Ended { ending, .. } = fact {
            let ended = JobView { phase: Phase::Ended(ending.clone()), ..job.clone() };
            self.state = Some(state_name(ended.status()));
            self.exit_code = job.run.as_ref().map(|_| ending.exit.code);
            self.signal = Some(ending.exit.signal).filter(|it| *it != 0);
            let several = job.array.as_ref().filter(|array| array.indexes.len() > 1);
            self.tasks = several.map(|array| format_tasks(&array.indexes));
        }
    }
}
