//! Trouble that was found in telemetry, and what the policy did about it. Of all this, a pass reads
//! only which nodes are avoided.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Job, JobId, Name, NodeId, State, Time, Uid};

/// The most that are open at once.
pub const MAX_ANOMALIES: usize = 500;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum AnomalyKind {
    /// Jobs slowed down together behind a saturated switch.
    Switch,
    /// Jobs slowed down together on a saturated file system.
    FileSystem,
    /// A node is slow for everyone.
    SlowNode,
    /// An array task is far behind its siblings.
    Straggler,
    /// A rank is far behind the others of its step.
    SlowRank,
    /// A job holds GPUs that do no work.
    IdleGpu,
}

impl AnomalyKind {
    pub const ALL: [Self; 6] = [
        Self::Switch,
        Self::FileSystem,
        Self::SlowNode,
        Self::Straggler,
        Self::SlowRank,
        Self::IdleGpu,
    ];

    /// As JSON and a policy file spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Switch => "switch",
            Self::FileSystem => "file_system",
            Self::SlowNode => "slow_node",
            Self::Straggler => "straggler",
            Self::SlowRank => "slow_rank",
            Self::IdleGpu => "idle_gpu",
        }
    }
}

/// Two sightings with one key are of the same trouble.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AnomalyKey {
    pub kind: AnomalyKind,
    /// With its attempt.
    pub job: Option<(JobId, u32)>,
    pub place: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Anomaly {
    pub kind: AnomalyKind,
    /// For the kinds that are about one job.
    pub job: Option<Party>,
    /// The switch or the node, for the kinds that are about one.
    pub place: Option<Name>,
    /// Where the trouble is.
    pub nodes: Vec<Name>,
    /// When the readings began to show it.
    pub since: Time,
    /// When it was first recorded.
    pub found: Time,
    /// When the evidence was taken.
    pub measured: Time,
    pub ended: Option<Time>,
    pub evidence: Vec<Figure>,
    /// The other jobs that it slows.
    pub affected: Vec<Party>,
    /// The jobs that probably cause it, the likeliest first.
    pub neighbours: Vec<Party>,
    /// Each deed is there once at most.
    pub responses: Vec<(Time, Deed)>,
    /// New work keeps off `nodes` where it can.
    pub is_avoided: bool,
    /// When a job that was warned loses its GPUs.
    pub reclaim_at: Option<Time>,
}

/// One attempt of a job, with what is needed to name it or to hide it after its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Party {
    pub job: JobId,
    pub attempt: u32,
    /// Its array and its index.
    pub task: Option<(JobId, u32)>,
    pub uid: Uid,
    pub user: Name,
    pub account: Option<Name>,
    /// Why it is named.
    pub figure: Option<Figure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Figure {
    pub quantity: Quantity,
    pub value: u64,
    /// That of its siblings, or its own before.
    pub usual: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    /// Thousandths of one CPU.
    CpuMilli,
    GpuBusyPermille,
    NetworkBytesPerS,
    StorageBytesPerS,
    RunTimeS,
    /// Work done in a given time, where 1,000 is as usual.
    PacePermille,
    CpuStallPermille,
    MemoryStallPermille,
    IoStallPermille,
    /// How many tasks or ranks it was held against.
    Siblings,
    Rank,
    /// The usual figure is how many could be judged.
    SlowedJobs,
    /// The usual figure is how many it holds.
    IdleGpus,
    GpuMemoryMib,
}

/// What was done about a finding, or why what the policy asks for was not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Deed {
    Avoided,
    Requeued,
    Warned,
    Reclaimed,
    /// The policy lets no more nodes be avoided.
    TooManyAvoided,
    RequeuedBefore,
    NotRequeueable,
    /// It runs long, and nothing shows that it is slowed.
    NotSlowed,
    /// A promise, a deadline, a reservation or a guaranteed runtime shields it.
    Guaranteed,
    /// Some of its GPUs or components may be at work.
    PartlyBusy,
}

impl Anomaly {
    /// With no evidence yet.
    pub fn new(kind: AnomalyKind, since: Time, now: Time) -> Self {
        Self {
            kind,
            job: None,
            place: None,
            nodes: Vec::new(),
            since,
            found: now,
            measured: now,
            ended: None,
            evidence: Vec::new(),
            affected: Vec::new(),
            neighbours: Vec::new(),
            responses: Vec::new(),
            is_avoided: false,
            reclaim_at: None,
        }
    }

    pub fn key(&self) -> AnomalyKey {
        let job = self.job.as_ref().map(|it| (it.job, it.attempt));
        AnomalyKey { kind: self.kind, job, place: self.place.clone() }
    }

    pub fn parties(&self) -> impl Iterator<Item = &Party> {
        self.job.iter().chain(&self.affected).chain(&self.neighbours)
    }

    pub fn figure(&self, quantity: Quantity) -> Option<Figure> {
        self.evidence.iter().copied().find(|it| it.quantity == quantity)
    }

    pub fn time_of(&self, deed: Deed) -> Option<Time> {
        self.responses.iter().find(|it| it.1 == deed).map(|it| it.0)
    }

    /// Whether recording it can change a decision.
    pub fn bears_on_placement(&self) -> bool {
        self.time_of(Deed::Avoided).is_some()
    }
}

impl Party {
    pub fn of(job: &Job) -> Self {
        Self {
            job: job.id,
            attempt: job.run.as_ref().map_or(0, |run| run.attempt),
            task: job.tasks.as_ref().and_then(|it| Some((it.array, it.indexes.min()?))),
            uid: job.spec.owner.uid,
            user: job.spec.owner.name.clone(),
            account: job.spec.account.clone(),
            figure: None,
        }
    }

    pub fn origin(&self) -> JobId {
        self.task.map_or(self.job, |(array, _)| array)
    }
}

impl State {
    /// Those that are open, the widest kinds first.
    pub fn anomalies(&self) -> impl Iterator<Item = &Arc<Anomaly>> {
        self.anomalies.values()
    }

    pub fn anomaly(&self, key: &AnomalyKey) -> Option<&Arc<Anomaly>> {
        self.anomalies.get(key)
    }

    /// Whether a finding has new work keep off the node.
    pub fn is_avoided(&self, node: NodeId) -> bool {
        self.avoided.contains(&node)
    }

    pub(crate) fn is_shunned(&self, node: NodeId) -> bool {
        self.is_pressed(node) || self.is_avoided(node)
    }

    pub(crate) fn notice(&mut self, anomaly: &Arc<Anomaly>) {
        let old = match anomaly.ended {
            Some(_) => self.anomalies.remove(&anomaly.key()),
            None => self.anomalies.insert(anomaly.key(), Arc::clone(anomaly)),
        };
        if anomaly.is_avoided || old.is_some_and(|it| it.is_avoided) {
            let names = self.anomalies().filter(|it| it.is_avoided).flat_map(|it| &it.nodes);
            self.avoided = names.filter_map(|name| self.node_id(name)).collect();
        }
    }
}
