//! The state without its indexes: what a snapshot stores, and the way back from that.

use std::sync::Arc;

use super::{ApplyError, ArrayRecord, State};
use crate::hardware::Hardware;
use crate::plan::Load;
use crate::{
    Allocation, Array, Closure, Cluster, Holder, Job, JobId, Meter, NodeId, Policy, Ranking,
    Registry, Reservation, Slot, Time,
};

/// Everything but the jobs and the arrays.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub now: Time,
    pub next_job: JobId,
    pub cluster: Arc<Cluster>,
    pub ready_nodes: Vec<bool>,
    /// The nodes that were lost, each with the time until which the plan counts on its return.
    pub away_nodes: Vec<(NodeId, Time)>,
    pub policy: Arc<Policy>,
    pub policy_version: u32,
    pub plan_is_loose: bool,
    pub closures: Vec<(NodeId, Closure)>,
    pub registry: Arc<Registry>,
    pub reservations: Vec<Arc<Reservation>>,
    pub meters: Vec<(Holder, Meter)>,
    pub ranking: Ranking,
}

impl State {
    pub fn header(&self) -> Header {
        Header {
            now: self.now,
            next_job: self.next_job,
            cluster: Arc::clone(self.cluster()),
            ready_nodes: self.loads.iter().map(|load| load.is_ready).collect(),
            away_nodes: (0..)
                .map(NodeId)
                .zip(&self.loads)
                .filter_map(|(node, load)| Some((node, load.back_by?)))
                .collect(),
            policy: Arc::clone(&self.policy),
            policy_version: self.policy_version,
            plan_is_loose: self.plan_is_loose,
            closures: Vec::new(),
            registry: Arc::default(),
            reservations: Vec::new(),
            meters: Vec::new(),
            ranking: Default::default(),
        }
    }

    /// In order of id.
    pub fn jobs_from(&self, first: JobId) -> impl Iterator<Item = (&Job, Option<&Slot>)> {
        self.jobs.range(first..).map(|(_, record)| {
            let held = record.waiting.as_ref().and_then(|waiting| self.slots.get(&waiting.rank));
            (&record.job, held.map(|held| &held.slot))
        })
    }

    /// In order of id.
    pub fn arrays_from(&self, first: JobId) -> impl Iterator<Item = &Array> {
        self.arrays.range(first..).map(|(_, record)| &record.array)
    }

    pub fn restore(
        header: Header,
        arrays: Vec<Array>,
        jobs: Vec<(Job, Option<Slot>)>,
    ) -> Result<Self, ApplyError> {
        let hardware = Hardware::new(header.cluster).map_err(ApplyError)?;
        if header.ready_nodes.len() != hardware.cluster.nodes.len() {
            return Err(ApplyError("the nodes and their states differ in number".to_owned()));
        }
        let nodes = hardware.cluster.nodes.iter().zip(header.ready_nodes);
        let mut state = Self {
            now: header.now,
            next_job: header.next_job,
            loads: nodes.map(|(node, is_ready)| Arc::new(Load::idle(node, is_ready))).collect(),
            hardware: Arc::new(hardware),
            policy: header.policy,
            policy_version: header.policy_version,
            arrays: arrays.into_iter().map(|it| (it.id, Arc::new(ArrayRecord::new(it)))).collect(),
            plan_is_loose: header.plan_is_loose,
            jobs: Default::default(),
            slots: Default::default(),
            queue: Default::default(),
            running: Default::default(),
            timers: Default::default(),
            doomed: Default::default(),
            dependents: Default::default(),
            namesakes: Default::default(),
        };
        for (node, back_by) in header.away_nodes {
            let load = state.loads.get_mut(node.index());
            Arc::make_mut(load.ok_or_else(|| ApplyError::no_node(node))?).back_by = Some(back_by);
        }
        // A waiting job's standing depends on its namesakes and on its running siblings.
        for (job, _) in &jobs {
            state.check_stored(job)?;
            state.join_namesakes(job);
            if let Some(run) = &job.run {
                state.add_running(job.clone(), run)?;
            }
        }
        for (job, slot) in jobs.into_iter().filter(|(job, _)| job.run.is_none()) {
            let id = job.id;
            state.add_waiting(job, None);
            slot.iter().try_for_each(|slot| state.hold_slot(id, slot))?;
        }
        Ok(state)
    }

    fn check_stored(&self, job: &Job) -> Result<(), ApplyError> {
        let problem = if !self.has_issued(job.id) {
            Err("its id was never issued".to_owned())
        } else if job.tasks.as_ref().is_some_and(|tasks| !self.arrays.contains_key(&tasks.array)) {
            Err("its array is missing".to_owned())
        } else {
            job.request.check()
        };
        problem.map_err(|cause| ApplyError(format!("job {}: {cause}", job.id)))
    }

    /// The same jobs under another header, with no slots.
    fn rebuilt(
        &self,
        header: Header,
        mut carry: impl FnMut(&mut Job) -> Result<(), ApplyError>,
    ) -> Result<Self, ApplyError> {
        let mut jobs = Vec::with_capacity(self.jobs.len());
        for record in self.jobs.values() {
            let mut job = record.job.clone();
            carry(&mut job)?;
            jobs.push((job, None));
        }
        let arrays = self.arrays_from(JobId::MIN).cloned().collect();
        Self::restore(Header { plan_is_loose: false, ..header }, arrays, jobs)
    }

    pub(super) fn under_policy(&self, policy: &Arc<Policy>) -> Result<Self, ApplyError> {
        let policy_version = self.policy_version.saturating_add(1);
        let header = Header { policy: Arc::clone(policy), policy_version, ..self.header() };
        self.rebuilt(header, |_| Ok(()))
    }

    pub(super) fn reconfigured(&self, cluster: &Arc<Cluster>) -> Result<Self, ApplyError> {
        let new = Hardware::new(Arc::clone(cluster)).map_err(ApplyError)?;
        let was_ready = |name| self.node_id(name).is_some_and(|node| self.is_ready(node));
        let old = self.header();
        let renamed = |(node, time): &(NodeId, Time)| {
            Some((new.node_id(&self.hardware.node(*node).name)?, *time))
        };
        let header = Header {
            away_nodes: old.away_nodes.iter().filter_map(renamed).collect(),
            next_job: self.next_job.max(cluster.settings.first_job_id),
            cluster: Arc::clone(cluster),
            ready_nodes: cluster.nodes.iter().map(|node| was_ready(&node.name)).collect(),
            ..old
        };
        self.rebuilt(header, |job| {
            let Some(run) = &mut job.run else { return Ok(()) };
            renumber(&mut run.allocation, &self.hardware, &new).map_err(|missing| {
                ApplyError(format!("job {} is running with {missing}, which would be gone", job.id))
            })
        })
    }
}

/// Finds an allocation's resources by name in the new hardware, or says which is missing.
fn renumber(allocation: &mut Allocation, old: &Hardware, new: &Hardware) -> Result<(), String> {
    let partition = &old.cluster.partitions[allocation.partition.index()].name;
    allocation.partition = new.partition_id(partition).ok_or(format!("partition {partition}"))?;
    for share in &mut allocation.shares {
        let was = old.node(share.node);
        share.node = new.node_id(&was.name).ok_or_else(|| format!("node {}", was.name))?;
        let is = new.node(share.node);
        if !share.gpus.is_empty()
            && !is.gpu_pools().take(was.gpu_pools().count()).eq(was.gpu_pools())
        {
            return Err(format!("the GPUs of node {} as they are numbered", was.name));
        }
        for held in &mut share.pools {
            let pool = &was.pools[held.pool as usize];
            let same = is.pools.iter().position(|it| it.name == pool.name && it.kind == pool.kind);
            held.pool = same.ok_or_else(|| format!("{} of node {}", pool.name, was.name))? as u32;
        }
        share.pools.sort_unstable_by_key(|held| held.pool);
    }
    // The script's node is the first, and must stay so.
    match allocation.shares.is_sorted_by_key(|share| share.node) {
        true => Ok(()),
        false => Err("its nodes in their present order".to_owned()),
    }
}
