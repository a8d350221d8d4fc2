//! Reading the state. Waiting reasons are worked out here, and are never stored.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::plan::{CPUS, FIRST_POOL, Load, MEMORY};
use crate::shape::{FOREVER, Shape};
use crate::state::{Rank, Record, Standing, Waiting};
use crate::{
    ArrayView, ClusterView, JobFilter, JobId, JobQuery, JobView, Node, NodeView, PartitionId,
    Phase, Planned, Pool, Reason, Request, Run, RunView, Share, ShareView, Slot, Span, State,
};

impl State {
    pub fn cluster_view(&self) -> ClusterView {
        let view = |(node, load): (&Node, &Arc<Load>)| NodeView {
            is_ready: load.is_ready,
            closure: None,
            used_cpus: node.cpus - load.free_now(CPUS) as u32,
            used_memory_mib: node.memory_mib - load.free_now(MEMORY),
            used_pools: (FIRST_POOL..)
                .zip(&node.pools)
                .map(|(track, pool)| pool.count - load.free_now(track))
                .collect(),
            used_gpus: load.used_gpus,
        };
        ClusterView {
            cluster: Arc::clone(self.cluster()),
            nodes: self.cluster().nodes.iter().zip(&self.loads).map(view).collect(),
            reservations: Vec::new(),
            used_licences: Vec::new(),
            policy: Arc::clone(&self.policy.name),
            policy_text: Arc::clone(&self.policy.text),
        }
    }

    /// One record that waits or runs.
    pub fn view(&self, id: JobId) -> Option<JobView> {
        Some(Reader::new(self).view(self.jobs.get(&id)?))
    }

    /// The records that wait or run and that the query asks for, in order of id.
    pub fn views<'a>(&'a self, query: &'a JobQuery) -> impl Iterator<Item = JobView> {
        let (reader, selector) = (Reader::new(self), query.filter.selector());
        self.candidates(&query.filter)
            .filter(|it| query.submitted_until.is_none_or(|until| it.job.submitted <= until))
            .filter_map(move |record| selector.select(reader.view(record)))
    }

    /// The records that might pass the filter, found without building their views.
    pub(crate) fn candidates<'a>(
        &'a self,
        filter: &'a JobFilter,
    ) -> impl Iterator<Item = &'a Record> {
        let named = filter.jobs.iter().flat_map(|reference| self.records_of(reference.id));
        let mut named: Vec<_> = named.map(|job| job.id).collect();
        named.sort_unstable();
        named.dedup();
        let every = filter.jobs.is_empty().then(|| self.jobs.values()).into_iter().flatten();
        let records = named.into_iter().filter_map(|id| self.jobs.get(&id)).chain(every);
        records.map(|record| &**record).filter(|record| filter.passes_spec(&record.job.spec))
    }

    pub(crate) fn view_as(&self, record: &Record, phase: Phase) -> JobView {
        let Record { job, waiting } = record;
        let array = job.tasks.as_ref().and_then(|tasks| {
            let record = self.arrays.get(&tasks.array)?;
            let all = &record.array.progress.all;
            Some(Box::new(ArrayView {
                id: tasks.array,
                indexes: tasks.indexes.clone(),
                throttle: record.array.throttle,
                count: all.len() as u32,
                min: all.min()?,
                max: all.max()?,
                step: record.step,
            }))
        });
        let mut dependency = job.dependency.clone();
        if let Some(dependency) = dependency.as_mut().filter(|it| it.singleton) {
            dependency.singleton = !self.is_first_of_its_name(job);
        }
        let eligible = match (waiting, &phase) {
            (Some(Waiting { standing: Standing::Timed(time), .. }), Phase::Waiting { .. }) => {
                Some(*time)
            }
            _ => job.eligible,
        };
        let size = match (&job.run, waiting) {
            (Some(run), _) => self.hardware.size_of(&run.allocation),
            (None, waiting) => waiting.as_ref().map(|it| it.shape.size).unwrap_or_default(),
        };
        JobView {
            id: job.id,
            spec: Arc::clone(&job.spec),
            request: Arc::clone(&job.request),
            size,
            submitted: job.submitted,
            eligible,
            array,
            dependency,
            restarts: job.restarts,
            preemptible: None,
            run: job.run.as_deref().map(|run| self.run_view(run)),
            phase,
        }
    }

    fn run_view(&self, run: &Run) -> RunView {
        let share_view = |share: &Share| {
            let node = self.hardware.node(share.node);
            let pools = share.pools.iter();
            ShareView {
                node: Arc::clone(&node.name),
                tasks: share.tasks,
                cpus: share.cpus,
                memory_mib: share.memory_mib,
                pools: pools
                    .map(|it| Pool { count: it.count, ..node.pools[it.pool as usize].clone() })
                    .collect(),
                gpus: share.gpus,
            }
        };
        RunView {
            attempt: run.attempt,
            stop: run.stop,
            suspended_for: run.suspended_for,
            steps: run.steps.clone(),
            started: run.started,
            partition: Arc::clone(
                &self.cluster().partitions[run.allocation.partition.index()].name,
            ),
            shares: run.allocation.shares.iter().map(share_view).collect(),
        }
    }
}

/// Remembers what many jobs' reasons have in common.
pub(crate) struct Reader<'s> {
    state: &'s State,
    /// For each partition, the best job that holds a slot there.
    first_holders: OnceCell<BTreeMap<PartitionId, Rank>>,
    fits_ready_nodes: RefCell<BTreeMap<&'s Request, bool>>,
}

impl<'s> Reader<'s> {
    pub fn new(state: &'s State) -> Self {
        Self { state, first_holders: OnceCell::new(), fits_ready_nodes: RefCell::default() }
    }

    pub fn view(&self, record: &'s Record) -> JobView {
        let phase = match (&record.waiting, record.job.run.as_ref().and_then(|it| it.cancelled_by))
        {
            (Some(waiting), _) => {
                let slot = self.state.slots.get(&waiting.rank).map(|held| &held.slot);
                Phase::Waiting {
                    reason: self.reason(record, waiting, slot),
                    priority: if record.job.hold.is_some() { 0 } else { waiting.rank.priority() },
                    detail: None,
                    planned: slot.map(|slot| self.planned(slot)),
                }
            }
            (None, Some(by)) => Phase::Stopping { by },
            (None, None) => Phase::Running,
        };
        self.state.view_as(record, phase)
    }

    fn reason(&self, record: &Record, waiting: &'s Waiting, slot: Option<&Slot>) -> Reason {
        match (waiting.standing, slot) {
            (Standing::KeptBack(reason), _) => reason,
            (Standing::Doomed, _) => Reason::DependencyFailed,
            (Standing::Timed(time), _) if record.job.spec.begin == Some(time) => Reason::BeginTime,
            (Standing::Timed(_), _) => Reason::Dependency,
            (Standing::Queued, _) if !self.fits_ready_nodes(&waiting.shape) => {
                Reason::NodesUnavailable
            }
            (Standing::Queued, Some(slot)) if self.is_first_holder(waiting.rank, slot) => {
                Reason::Resources
            }
            (Standing::Queued, _) => Reason::Priority,
        }
    }

    fn is_first_holder(&self, rank: Rank, slot: &Slot) -> bool {
        let first_holders = self.first_holders.get_or_init(|| {
            let worst_first = self.state.slots.iter().rev();
            worst_first.map(|(rank, held)| (held.slot.allocation.partition, *rank)).collect()
        });
        first_holders.get(&slot.allocation.partition) == Some(&rank)
    }

    fn fits_ready_nodes(&self, shape: &'s Shape) -> bool {
        let state = self.state;
        *self.fits_ready_nodes.borrow_mut().entry(&shape.request).or_insert_with(|| {
            shape.scopes.iter().any(|scope| {
                let is_ready = |node| state.is_ready(node);
                shape.place_on_idle(&state.hardware, scope.partition, is_ready).is_some()
            })
        })
    }

    fn planned(&self, slot: &Slot) -> Planned {
        let hardware = &self.state.hardware;
        let nodes =
            slot.allocation.shares.iter().map(|it| Arc::clone(&hardware.node(it.node).name));
        let is_foreseeable = slot.start - self.state.now < Span(FOREVER.0 / 2);
        Planned { start: is_foreseeable.then_some(slot.start), nodes: nodes.collect() }
    }
}
