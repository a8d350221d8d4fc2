//! Everything that can change a decision. Copies share structure, so a clone is cheap.

mod apply;
mod image;
mod lifecycle;
mod queue;
mod standing;

use std::sync::Arc;

pub use apply::ApplyError;
pub use image::Header;
use imbl::{OrdMap, OrdSet, Vector};
pub(crate) use queue::{Queue, Rank};
pub(crate) use standing::Standing;

use crate::hardware::Hardware;
use crate::plan::Load;
use crate::shape::Shape;
use crate::{Array, Cluster, Job, JobId, Name, NodeId, Policy, Slot, Time, Uid};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    pub(crate) now: Time,
    pub(crate) next_job: JobId,
    pub(crate) hardware: Arc<Hardware>,
    pub(crate) policy: Arc<Policy>,
    pub(crate) policy_version: u32,
    pub(crate) jobs: OrdMap<JobId, Arc<Record>>,
    pub(crate) arrays: OrdMap<JobId, Arc<ArrayRecord>>,
    pub(crate) slots: OrdMap<Rank, HeldSlot>,
    /// Something was freed that lasting slots have not been offered.
    pub(crate) plan_is_loose: bool,

    // The rest are indexes, which follow from the above.
    pub(crate) loads: Vector<Arc<Load>>,
    /// A job with a lasting slot is not in here: no pass needs to find it a place.
    pub(crate) queue: Queue,
    /// Each running job, by the node of its script.
    pub(crate) running: OrdSet<(NodeId, JobId)>,
    pub(crate) timers: OrdSet<(Time, JobId)>,
    pub(crate) doomed: OrdSet<JobId>,
    /// A target, and a waiting job with a term on it.
    pub(crate) dependents: OrdSet<(JobId, JobId)>,
    /// Each unfinished submission, by owner and name.
    pub(crate) namesakes: OrdSet<(Uid, Name, JobId)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Record {
    pub job: Job,
    pub waiting: Option<Waiting>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Waiting {
    pub shape: Arc<Shape>,
    pub rank: Rank,
    pub standing: Standing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ArrayRecord {
    pub array: Array,
    /// The gap between its indexes if that is even, otherwise 1.
    pub step: u32,
    pub waiting: OrdSet<JobId>,
    pub running: OrdSet<JobId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct HeldSlot {
    pub shape: Arc<Shape>,
    pub slot: Slot,
}

impl Default for State {
    /// Before the first fact: no nodes and no jobs.
    fn default() -> Self {
        let cluster = Cluster::new("".into(), Vec::new(), Vec::new());
        let header = Header {
            now: Time::MIN,
            next_job: JobId(1),
            cluster: Arc::new(cluster),
            ready_nodes: Vec::new(),
            away_nodes: Vec::new(),
            policy: Arc::default(),
            policy_version: 0,
            plan_is_loose: false,
            closures: Vec::new(),
            registry: Arc::default(),
            reservations: Vec::new(),
            meters: Vec::new(),
            ranking: Default::default(),
        };
        Self::restore(header, Vec::new(), Vec::new()).expect("an empty cluster is valid")
    }
}

impl State {
    /// The time of the last fact.
    pub fn now(&self) -> Time {
        self.now
    }

    pub fn cluster(&self) -> &Arc<Cluster> {
        &self.hardware.cluster
    }

    pub fn policy(&self) -> &Arc<Policy> {
        &self.policy
    }

    /// Counts from 1. It is 0 until a policy has been activated.
    pub fn policy_version(&self) -> u32 {
        self.policy_version
    }

    /// How many records wait or run.
    pub fn job_count(&self) -> usize {
        self.jobs.len()
    }

    pub fn job(&self, id: JobId) -> Option<&Job> {
        self.jobs.get(&id).map(|record| &record.job)
    }

    pub fn registry(&self) -> &Arc<crate::Registry> {
        todo!()
    }
    pub fn accounts_view(&self, _now: Time) -> crate::AccountsView {
        todo!()
    }
    pub fn priorities_view(&self, _now: Time, _filter: &crate::JobFilter) -> crate::PrioritiesView {
        todo!()
    }
    pub fn jobs_on(&self, _node: NodeId) -> impl Iterator<Item = &Job> {
        std::iter::empty()
    }

    pub fn node_id(&self, name: &str) -> Option<NodeId> {
        self.hardware.node_id(name)
    }

    pub fn is_ready(&self, node: NodeId) -> bool {
        self.loads.get(node.index()).is_some_and(|load| load.is_ready)
    }

    pub fn running_jobs(&self) -> impl Iterator<Item = &Job> {
        self.running.iter().filter_map(|(_, id)| self.job(*id))
    }

    /// The jobs whose scripts run on this node.
    pub fn scripts_on(&self, node: NodeId) -> impl Iterator<Item = &Job> {
        let here = self.running.range((node, JobId::MIN)..=(node, JobId::MAX));
        here.filter_map(|(_, id)| self.job(*id))
    }

    /// Whether this id has been given out, to a job that may since have finished.
    pub fn has_issued(&self, id: JobId) -> bool {
        id < self.next_job
    }

    /// Whether an issued job, or any task of an array, has started or has left the queue.
    pub fn has_begun(&self, id: JobId) -> bool {
        match self.arrays.get(&id) {
            Some(record) => !record.array.progress.begun.is_empty(),
            None => self.job(id).is_none_or(|job| job.run.is_some()),
        }
    }

    /// The records of a job or an array that wait or run: those that wait first.
    pub fn records_of(&self, id: JobId) -> impl Iterator<Item = &Job> {
        let array = self.arrays.get(&id);
        let tasks = array.into_iter().flat_map(|array| array.waiting.iter().chain(&array.running));
        tasks.copied().chain(array.is_none().then_some(id)).filter_map(|id| self.job(id))
    }
}

impl ArrayRecord {
    pub fn new(array: Array) -> Self {
        let indexes = &array.progress.all;
        let mut gaps = indexes.iter().zip(indexes.iter().skip(1)).map(|(low, high)| high - low);
        let step = gaps.next().filter(|first| gaps.all(|gap| gap == *first)).unwrap_or(1);
        Self { array, step, waiting: OrdSet::new(), running: OrdSet::new() }
    }

    /// How many more tasks its throttle lets start.
    pub fn headroom(&self) -> usize {
        self.array
            .throttle
            .map_or(usize::MAX, |most| (most as usize).saturating_sub(self.running.len()))
    }
}
