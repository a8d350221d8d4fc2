//! Everything that can change a decision. Copies share structure, so a clone is cheap.

mod amend;
mod apply;
mod backlog;
mod company;
mod fairness;
mod image;
mod intake;
mod lifecycle;
mod parts;
mod promises;
mod purse;
mod queue;
mod rebuild;
mod revive;
mod running;
mod slices;
mod standing;

use std::sync::Arc;

pub use apply::ApplyError;
pub use image::Header;
use imbl::{OrdMap, OrdSet};
pub use purse::Purse;
pub(crate) use queue::{Queue, Rank};
pub(crate) use slices::MOVE_WINDOW;
pub(crate) use standing::Standing;

use crate::books::Books;
use crate::paged::Paged;
use crate::plan::Loads;
use crate::shape::Shape;
use crate::site::Site;
use crate::{
    Anomaly, AnomalyKey, Array, Berth, Closure, Cluster, Job, JobId, Learned, MoveCharge, Name,
    NodeId, Policy, Ranking, Registry, RuleReview, Slot, Steering, Time, Uid,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    pub(crate) now: Time,
    pub(crate) next_job: JobId,
    pub(crate) site: Arc<Site>,
    pub(crate) policy_version: u32,
    pub(crate) steering: Arc<Steering>,
    pub(crate) anomalies: OrdMap<AnomalyKey, Arc<Anomaly>>,
    pub(crate) jobs: Paged<JobId, Arc<Record>>,
    pub(crate) arrays: OrdMap<JobId, Arc<ArrayRecord>>,
    pub(crate) slots: OrdMap<Rank, HeldSlot>,
    /// Something was freed that lasting slots have not been offered.
    pub(crate) plan_is_loose: bool,
    pub(crate) closures: OrdMap<NodeId, Closure>,
    pub(crate) books: Books,
    pub(crate) ranking: Ranking,
    pub(crate) review: RuleReview,
    pub(crate) learned: Learned,
    /// The reservations that have not been ready yet.
    pub(crate) awaited: OrdSet<Name>,
    pub(crate) berths: OrdMap<JobId, Berth>,
    /// The moves of the last day, in order.
    pub(crate) moves: Vec<MoveCharge>,
    pub(crate) purse: Purse,

    // The rest are indexes, which follow from the above.
    pub(crate) loads: Loads,
    /// A job with a lasting slot is not in here: no pass needs to find it a place.
    pub(crate) queue: Queue,
    /// Each running job, by each of its nodes.
    pub(crate) running: OrdSet<(NodeId, JobId)>,
    /// The nodes that are under pressure.
    pub(crate) pressed: OrdSet<NodeId>,
    /// The running jobs that can be preempted, and are not on their way out.
    pub(crate) guests: OrdSet<JobId>,
    /// The running jobs that could save and go on elsewhere.
    pub(crate) movable: OrdSet<JobId>,
    /// The suspended jobs that may go on.
    pub(crate) resumable: OrdSet<JobId>,
    /// When each queued job's wait for its count of switches ends.
    pub(crate) switch_waits: OrdSet<(Time, JobId)>,
    pub(crate) timers: OrdSet<(Time, JobId)>,
    /// The jobs that wait under a promise.
    pub(crate) promised: OrdSet<JobId>,
    /// Each waiting job that has a deadline, by its last start.
    pub(crate) deadlines: OrdSet<(Time, JobId)>,
    /// When each waiting job is due the next step of its boost.
    pub(crate) boosts: OrdSet<(Time, JobId)>,
    pub(crate) doomed: OrdSet<JobId>,
    /// The nodes of the findings that are avoided.
    pub(crate) avoided: OrdSet<NodeId>,
    /// The components of heterogeneous jobs.
    pub(crate) parts: OrdSet<JobId>,
    /// Those that run without their leader, or wait without one of the others.
    pub(crate) orphans: OrdSet<JobId>,
    /// A target, and a waiting job with a term on it.
    pub(crate) dependents: OrdSet<(JobId, JobId)>,
    /// A submission, and a record that is to be near it or apart from it.
    pub(crate) named: OrdSet<(JobId, JobId)>,
    /// Each unfinished submission, by owner and name.
    pub(crate) namesakes: Paged<(Uid, Name, JobId), ()>,
    /// How many waiting jobs depend on their namesakes.
    pub(crate) singletons: usize,
    pub(crate) backlog: backlog::Backlog,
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
            pressed_nodes: Vec::new(),
            policy: Arc::default(),
            policy_version: 0,
            steering: Arc::default(),
            anomalies: Vec::new(),
            plan_is_loose: false,
            closures: Vec::new(),
            registry: Arc::default(),
            reservations: Vec::new(),
            meters: Vec::new(),
            charges: Vec::new(),
            ranking: Default::default(),
            review: RuleReview::default(),
            learned: Learned::default(),
            awaited_reservations: Vec::new(),
            berths: Vec::new(),
            moves: Vec::new(),
            purse: Purse::default(),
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
        &self.site.cluster
    }

    pub fn policy(&self) -> &Arc<Policy> {
        &self.site.policy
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

    pub fn registry(&self) -> &Arc<Registry> {
        &self.site.registry
    }

    pub fn closure(&self, node: NodeId) -> Option<&Closure> {
        self.closures.get(&node)
    }

    /// A copy for reading, in which what depends on the time is as it is at `now`.
    pub fn as_of(&self, now: Time) -> Self {
        Self { now: now.max(self.now), ..self.clone() }
    }

    pub fn node_id(&self, name: &str) -> Option<NodeId> {
        self.site.node_id(name)
    }

    pub fn is_ready(&self, node: NodeId) -> bool {
        node.index() < self.cluster().nodes.len() && self.loads[node.index()].is_ready
    }

    pub fn is_pressed(&self, node: NodeId) -> bool {
        self.pressed.contains(&node)
    }

    pub fn pressed_nodes(&self) -> impl Iterator<Item = NodeId> {
        self.pressed.iter().copied()
    }

    /// Suspended ones too.
    pub fn running_jobs(&self) -> impl Iterator<Item = &Job> {
        self.running
            .iter()
            .filter_map(|(node, id)| self.job(*id).filter(|job| runs_script_on(job, *node)))
    }

    /// The jobs, running or suspended, that have a share of this node.
    pub fn jobs_on(&self, node: NodeId) -> impl Iterator<Item = &Job> {
        let here = self.running.range((node, JobId::MIN)..=(node, JobId::MAX));
        here.filter_map(|(_, id)| self.job(*id))
    }

    /// The jobs whose scripts run on this node.
    pub fn scripts_on(&self, node: NodeId) -> impl Iterator<Item = &Job> {
        self.jobs_on(node).filter(move |job| runs_script_on(job, node))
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

    /// How many tasks its array was submitted with. It is 0 for a job that is none.
    pub(crate) fn array_size(&self, job: &Job) -> u64 {
        let array = job.tasks.as_ref().and_then(|tasks| self.arrays.get(&tasks.array));
        array.map_or(0, |record| record.array.progress.all.len())
    }

    /// The records of a job or an array that wait or run: those that wait first.
    pub fn records_of(&self, id: JobId) -> impl Iterator<Item = &Job> {
        let array = self.arrays.get(&id);
        let tasks = array.into_iter().flat_map(|array| array.waiting.iter().chain(&array.running));
        tasks.copied().chain(array.is_none().then_some(id)).filter_map(|id| self.job(id))
    }
}

fn runs_script_on(job: &Job, node: NodeId) -> bool {
    job.run.as_ref().is_some_and(|run| run.allocation.script_node() == Some(node))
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
