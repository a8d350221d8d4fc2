//! The tasks of one array that can be compared: those on like hardware, running or completed.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use duly_core::telemetry::Probe;
use duly_core::{
    JobFilter, JobId, JobQuery, JobView, Name, NodeId, Party, Pool, Quantity, Span, Status, Time,
};
use duly_store::StoreError;

use super::scene::{Scene, Worker, work_in};
use super::trace::Grid;

/// Of completed tasks: how many of one array are read, and how many in one survey.
const MOST_OF_ARRAY: usize = 2_000;
const MOST_IN_ALL: usize = 20_000;
/// Of an array's completed tasks, so many stand in for running ones that are too few.
const MOST_FOOTPRINTS: usize = 12;
/// How many siblings are asked whether they had such a spell too.
const MOST_ASKED: usize = 12;
/// A dip that is shorter than so many slices is no phase.
pub const LEAST_SPELL: usize = 3;
/// A completed task speaks for its node for so many windows.
pub const REMEMBERED_WINDOWS: i64 = 6;

#[derive(Default)]
pub struct Siblings<'s> {
    pub running: Vec<&'s Worker<'s>>,
    pub completed: Vec<Completed>,
}

pub struct Completed {
    pub party: Party,
    /// The first, and whether it had no other.
    pub node: NodeId,
    pub is_on_one_node: bool,
    pub started: Time,
    pub ended: Time,
}

impl Completed {
    /// Only one that ran through at the first try shows how long a task takes.
    fn of(scene: &Scene, job: &JobView) -> Option<Self> {
        let (run, array) = (job.run.as_ref()?, job.array.as_ref()?);
        (job.restarts == 0 && run.suspended_for == Span::ZERO).then_some(())?;
        Some(Self {
            party: Party {
                job: job.id,
                attempt: run.attempt,
                task: Some((array.id, array.indexes.min()?)),
                uid: job.spec.owner.uid,
                user: job.spec.owner.name.clone(),
                account: job.spec.account.clone(),
                figure: None,
            },
            node: scene.state.node_id(&run.shares.first()?.node)?,
            is_on_one_node: run.shares.len() == 1,
            started: run.started,
            ended: job.ending()?.at,
        })
    }

    pub fn seconds(&self) -> f64 {
        (self.ended - self.started).as_seconds_f64()
    }
}

type Hardware<'a> = (u32, &'a [Name], &'a [Pool]);

pub fn groups<'s>(scene: &'s Scene<'s>) -> Result<Vec<Siblings<'s>>, StoreError> {
    let hardware = |node: NodeId| -> Hardware<'s> {
        let node = &scene.state.cluster().nodes[node.index()];
        (node.cpus, &node.features, &node.pools)
    };
    let lately = scene.grid.end - scene.grid.windows(REMEMBERED_WINDOWS);
    let (mut groups, mut arrays) = (BTreeMap::<_, Siblings>::new(), BTreeMap::new());
    for worker in scene.workers.values().filter(|it| it.job.tasks.is_some()) {
        let array = worker.job.origin();
        let key = (array, hardware(worker.parts[0].share.node));
        groups.entry(key).or_default().running.push(worker);
        let since = arrays.entry(array).or_insert(lately);
        *since = worker.run.started.min(*since);
    }
    let completed = |filter, since| JobQuery {
        filter: JobFilter { statuses: vec![Status::Completed], ..filter },
        ended_since: Some(since),
        ..JobQuery::default()
    };
    let mut left = MOST_IN_ALL;
    scene.chronicle.each_job(&completed(JobFilter::default(), lately), &mut |job| {
        if let Some(array) = job.array {
            arrays.entry(array.id).or_insert(lately);
        }
        left -= 1;
        if left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;

    let mut left = MOST_IN_ALL;
    for (array, since) in arrays {
        let query = completed(JobFilter::for_job(array), since);
        let least_left = left.saturating_sub(MOST_OF_ARRAY);
        scene.chronicle.each_job(&query, &mut |job| {
            if left == least_left {
                return ControlFlow::Break(());
            }
            left -= 1;
            if let Some(task) = Completed::of(scene, &job) {
                groups.entry((array, hardware(task.node))).or_default().completed.push(task);
            }
            ControlFlow::Continue(())
        })?;
    }
    Ok(groups.into_values().collect())
}

impl Siblings<'_> {
    /// What the last tasks to complete used on average, in CPU and in GPU.
    pub fn footprints(&self, scene: &Scene) -> Result<Vec<[Option<u64>; 2]>, StoreError> {
        let mut found = Vec::new();
        for Completed { party, .. } in self.completed.iter().rev().take(MOST_FOOTPRINTS) {
            let footprint = scene.chronicle.telemetry().footprint(party.job, party.attempt)?;
            found.extend(footprint.map(|it| [it.load.cpu_milli, it.gpu_busy_permille]));
        }
        Ok(found)
    }

    /// Whether tasks on other nodes did as little at about its age, as when they load their data,
    /// or for about as long towards their end, as when they write their results.
    pub fn is_phase(
        &self,
        scene: &Scene,
        worker: &Worker,
        quantity: Quantity,
        low: f64,
    ) -> Result<bool, StoreError> {
        let now = scene.grid.end;
        let running = (self.running.iter())
            .map(|it| (it.run.started, it.job.id, it.run.attempt, it.parts[0].share.node, now));
        let completed = (self.completed.iter())
            .map(|it| (it.started, it.party.job, it.party.attempt, it.node, it.ended));
        let own = worker.parts[0].share.node;
        let is_apart = |it: &(Time, JobId, u32, NodeId, Time)| it.3 != own;
        let mut others: Vec<_> =
            running.chain(completed).filter(|it| it.1 != worker.job.id).collect();
        if others.iter().any(is_apart) {
            others.retain(is_apart);
        }
        others.sort_unstable();
        others.truncate(MOST_ASKED);
        let about_as_long = LEAST_SPELL.max(worker.work(quantity).held_for(|it| it <= low) / 2);
        // CPU is read on the first node only.
        let low =
            low / if quantity == Quantity::CpuMilli { worker.parts.len() as f64 } else { 1.0 };
        let (age, mut alike) = (now - worker.run.started, 0);
        for &(started, job, attempt, node, last) in &others {
            let lull_before = |end| -> Result<usize, StoreError> {
                let grid = Grid { end, ..scene.grid };
                let readings =
                    scene.series(&Probe::Job { job, attempt, node: scene.name_of(node) }, grid)?;
                Ok(grid.trace(&readings, |it| work_in(it, quantity)).longest_spell(|it| it <= low))
            };
            alike += usize::from(
                lull_before(started + age + scene.grid.windows(2))? >= LEAST_SPELL
                    || lull_before(last)? >= about_as_long,
            );
        }
        Ok(alike >= 2)
    }
}
