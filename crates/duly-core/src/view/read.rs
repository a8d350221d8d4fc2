//! Reading the state. Waiting reasons are worked out here, and are never stored.

use std::sync::Arc;

use super::reasons::Reasons;
use crate::forecast::is_unbounded;
use crate::plan::{CPUS, FIRST_POOL, Load, MEMORY, licence_node};
use crate::shape::FOREVER;
use crate::state::{Record, Standing, Waiting};
use crate::{
    ArrayView, ClusterView, Ending, Exit, GpuShare, Job, JobFilter, JobId, JobQuery, JobView, Node,
    NodeId, NodeView, Outcome, Phase, Planned, Pool, Provenance, Run, RunView, Share, ShareView,
    Slot, Span, State, Steps, Uid,
};

/// For more users than this, reading every job is as quick.
const MOST_OWNERS_LOOKED_UP: usize = 64;

impl State {
    pub fn cluster_view(&self) -> ClusterView {
        let used = |load: &Load, pools: &[Pool]| {
            (FIRST_POOL..)
                .zip(pools)
                .map(|(track, pool)| pool.count - load.free_now(track))
                .collect()
        };
        let stopping_cpus = |node: NodeId| {
            let runs = self.jobs_on(node).filter_map(|job| job.run.as_ref());
            let runs = runs.filter(|run| run.cancelled_by.is_some() && run.suspension.is_none());
            let shares = runs.flat_map(|run| run.allocation.shares.iter());
            shares.filter(|it| it.node == node).map(|it| it.cpus).sum()
        };
        let view = |(id, (node, load)): (u32, (&Node, &Load))| NodeView {
            is_ready: load.is_ready,
            closure: self.closure(NodeId(id)).cloned(),
            used_cpus: node.cpus - load.free_now(CPUS) as u32,
            stopping_cpus: stopping_cpus(NodeId(id)),
            used_memory_mib: node.memory_mib - load.free_now(MEMORY),
            used_pools: used(load, &node.pools),
            used_gpus: load.used_gpus,
        };
        ClusterView {
            cluster: Arc::clone(self.cluster()),
            nodes: (0..)
                .zip(self.cluster().nodes.iter().zip(self.loads.iter()))
                .map(view)
                .collect(),
            reservations: self.site.calendar.reservations.iter().map(|it| (**it).clone()).collect(),
            used_licences: used(
                &self.loads[licence_node(&self.site).index()],
                &self.cluster().licences,
            ),
            policy: Arc::clone(&self.policy().name),
            policy_text: Arc::clone(&self.policy().text),
            concealed: Default::default(),
        }
    }

    /// One record that waits or runs.
    pub fn view(&self, id: JobId) -> Option<JobView> {
        Some(Reader::new(self).view(self.jobs.get(&id)?))
    }

    /// The records that wait or run and that the query asks for, in order of id.
    pub fn views<'a>(&'a self, query: &'a JobQuery) -> impl Iterator<Item = JobView> {
        let (reader, selector) = (Reader::new(self), query.filter.selector());
        self.candidates_of(query).filter_map(move |record| selector.select(reader.view(record)))
    }

    /// The same, in the order of [`JobView::submission`].
    pub fn views_by_submission<'a>(&'a self, query: &'a JobQuery) -> impl Iterator<Item = JobView> {
        let (reader, selector) = (Reader::new(self), query.filter.selector());
        let submission = |job: &Job| job.spec.part.map_or(job.origin(), |part| part.leader(job.id));
        let records = self.candidates_of(query).map(|record| (submission(&record.job), record));
        let mut records = Vec::from_iter(records);
        records.sort_by_key(|(submission, _)| *submission);
        records.into_iter().filter_map(move |(_, record)| selector.select(reader.view(record)))
    }

    fn candidates_of<'a>(&'a self, query: &'a JobQuery) -> impl Iterator<Item = &'a Record> {
        self.candidates(&query.filter)
            .take_while(|_| query.filter.may_pass_live())
            .filter(|it| query.submitted_until.is_none_or(|until| it.job.submitted <= until))
    }

    /// All that pass the filter and perhaps more, in order of id.
    pub fn might_pass<'a>(&'a self, filter: &'a JobFilter) -> impl Iterator<Item = &'a Job> {
        self.candidates(filter).map(|record| &record.job)
    }

    /// As `views`, from the record `first` on, and at no cost for those before it.
    pub fn views_from<'a>(
        &'a self,
        filter: &'a JobFilter,
        first: JobId,
    ) -> impl Iterator<Item = JobView> {
        let (reader, selector) = (Reader::new(self), filter.selector());
        let named = (!filter.jobs.is_empty()).then(|| self.candidates(filter));
        let every = filter.jobs.is_empty().then(|| self.jobs.range(first..).map(|it| &**it.1));
        (named.into_iter().flatten().chain(every.into_iter().flatten()))
            .filter(move |record| record.job.id >= first && filter.passes_spec(&record.job.spec))
            .filter_map(move |record| selector.select(reader.view(record)))
    }

    /// The records that might pass the filter, found without building their views.
    pub(crate) fn candidates<'a>(
        &'a self,
        filter: &'a JobFilter,
    ) -> impl Iterator<Item = &'a Record> {
        let named = filter.jobs.iter().flat_map(|reference| {
            self.records_of(reference.id).chain(self.followers_of(reference.id))
        });
        let mut named: Vec<_> = named.map(|job| job.id).collect();
        let is_by_owner =
            filter.jobs.is_empty() && (1..=MOST_OWNERS_LOOKED_UP).contains(&filter.users.len());
        if is_by_owner {
            let own = filter.users.iter().flat_map(|uid| self.submissions_of(*uid, ""));
            for (_, id) in own {
                match self.arrays.contains_key(&id) {
                    true => named.extend(self.records_of(id).map(|job| job.id)),
                    false => named.push(id),
                }
            }
        }
        named.sort_unstable();
        named.dedup();
        let every = (filter.jobs.is_empty() && !is_by_owner)
            .then(|| self.jobs.values())
            .into_iter()
            .flatten();
        let records = named.into_iter().filter_map(|id| self.jobs.get(&id)).chain(every);
        records.map(|record| &**record).filter(|record| filter.might_pass(&record.job))
    }

    /// Those of the records that wait or run, in the order given.
    pub fn views_of<'a>(&'a self, ids: &'a [JobId]) -> impl Iterator<Item = JobView> {
        let reader = Reader::new(self);
        ids.iter().filter_map(move |id| Some(reader.view(self.jobs.get(id)?)))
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
            (Some(run), _) => self.site.size_of(&run.allocation),
            (None, waiting) => waiting.as_ref().map(|it| it.shape.size).unwrap_or_default(),
        };
        let first_scope = || Some(waiting.as_ref()?.shape.scopes.first()?.partition);
        let partition = job.run.as_ref().map(|run| run.allocation.partition).or_else(first_scope);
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
            preemptible: partition
                .and_then(|partition| self.site.preemptible(&job.spec, partition)),
            run: job.run.as_deref().map(|run| self.run_view(job, run, &phase)),
            phase,
        }
    }

    fn run_view(&self, job: &Job, run: &Run, phase: &Phase) -> RunView {
        let share_view = |share: &Share| {
            let node = self.site.node(share.node);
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
                gpu_share: node.shardings().find_map(|sharding| {
                    let shards = share.pools.iter().find(|it| it.pool == sharding.pool)?.count;
                    let part = |mib: u64| {
                        (u128::from(mib) * u128::from(shards) / u128::from(sharding.each)) as u64
                    };
                    Some(GpuShare {
                        shards,
                        of: sharding.each,
                        memory_mib: sharding.memory_mib.map(part),
                    })
                }),
            }
        };
        RunView {
            attempt: run.attempt,
            stop: run.stop,
            suspended_for: match (phase, run.suspension) {
                (Phase::Ended(ending), Some(last)) => {
                    run.suspended_for + (ending.at - last.since).max(Span::ZERO)
                }
                _ => run.suspended_for,
            },
            steps: steps(run, phase),
            provenance: Provenance {
                policy_version: run.policy_version,
                hardware: self.site.hardware_of(&run.allocation),
                datasets: run.datasets.clone(),
            },
            cost: match phase {
                Phase::Ended(ending) => self.bill(job, run, ending.at),
                _ => None,
            },
            started: run.started,
            partition: Arc::clone(
                &self.cluster().partitions[run.allocation.partition.index()].name,
            ),
            shares: run.allocation.shares.iter().map(share_view).collect(),
        }
    }
}

/// Steps that were still running ended with their attempt.
fn steps(run: &Run, phase: &Phase) -> Steps {
    let mut steps = run.steps.clone();
    if let Phase::Ended(ending) = phase {
        const TERM: u8 = 15;
        let outcome = Outcome::Cancelled { by: run.cancelled_by.unwrap_or(Uid(0)) };
        let open = run.steps.iter().enumerate().filter(|(_, step)| step.ending.is_none());
        for (index, step) in open {
            let bare = Ending::bare(ending.at.max(step.started), outcome);
            steps[index].ending = Some(Ending { exit: Exit { code: 0, signal: TERM }, ..bare });
        }
    }
    steps
}

pub(crate) struct Reader<'s> {
    state: &'s State,
    reasons: Reasons<'s>,
}

impl<'s> Reader<'s> {
    pub fn new(state: &'s State) -> Self {
        Self { state, reasons: Reasons::new(state) }
    }

    pub fn view(&self, record: &'s Record) -> JobView {
        let (job, run) = (&record.job, record.job.run.as_deref());
        let phase = match (
            &record.waiting,
            run.and_then(|it| it.cancelled_by),
            run.and_then(|it| it.suspension),
        ) {
            (Some(waiting), ..) => {
                let slot = self.state.slots.get(&waiting.rank).map(|held| &held.slot);
                let (cause, waiting) = self.state.holding_back(job).unwrap_or((record, waiting));
                let (reason, detail) = self.reasons.of(cause, waiting, slot);
                let forecast = self.state.learned.forecast(job.id);
                let forecast = forecast.filter(|_| !is_unbounded(reason, detail.as_ref()));
                Phase::Waiting {
                    reason,
                    priority: if job.hold.is_some() { 0 } else { job.priority },
                    planned: slot.map(|slot| self.planned(slot)),
                    detail: detail.map(Box::new),
                    forecast: forecast.map(Box::new),
                }
            }
            (None, Some(by), _) => Phase::Stopping { by },
            (None, None, Some(suspension)) => Phase::Suspended(suspension),
            (None, None, None) => Phase::Running,
        };
        self.state.view_as(record, phase)
    }

    pub fn planned(&self, slot: &Slot) -> Planned {
        let site = &self.state.site;
        let nodes = slot.allocation.shares.iter().map(|it| Arc::clone(&site.node(it.node).name));
        let is_foreseeable = slot.start - self.state.now < Span(FOREVER.0 / 2);
        Planned { start: is_foreseeable.then_some(slot.start), nodes: nodes.collect() }
    }
}
