//! A job's start and its end.

use duly_core::{
    Allocation, Ending, Fact, GPU, Hold, JobId, NodeId, Outcome, PartitionId, PoolShare, PreemptBy,
    PreemptMode, Share, Span, Started, State, Stop, StopCause, Time, Uid,
};

use super::Scribe;
use crate::SimError;
use crate::slurm::floor::Draft;
use crate::slurm::row::{Amounts, CPUS, Fate, GPUS, MEMORY, Row};

impl Scribe<'_> {
    pub(super) fn start(
        &mut self,
        at: Time,
        rows: &mut [Row],
        place: usize,
        draft: &Draft,
    ) -> Result<(), SimError> {
        self.arrive(at, rows, place)?;
        let Some(id) = self.isolate(at, rows, place)? else { return Ok(()) };
        let (row, at) = (&rows[place], at.max(self.state.now()));
        self.amend(at, row, id)?;
        self.release(at, row)?;
        let state = &self.state;
        let Some(job) = state.job(id).filter(|job| job.run.is_none()) else { return Ok(()) };
        let name = row.partitions.split(',').next().unwrap_or_default();
        let partition = state.cluster().partitions.iter().position(|it| *it.name == *name);
        let pieces = draft.pieces(place, row).into_iter();
        let allocation = Allocation {
            partition: PartitionId(partition.unwrap_or(0) as u32),
            shares: pieces.map(|(node, amounts)| share(state, row, node, amounts)).collect(),
            licences: Vec::new(),
        };
        let limit = row.time_limit(state);
        let changed = Fact::LimitChanged { job: id, limit, by: row.owner.uid };
        let mut facts = Vec::from_iter((limit != job.request.time_limit()).then_some(changed));
        facts.push(Fact::Started(Started {
            job: id,
            attempt: job.restarts + 1,
            allocation,
            release_by: at + state.window(limit),
            reason: state.reason_for_start(id, name),
        }));
        self.write(at, facts)
    }

    /// They are written down with the attempt's end. Each has its own times.
    pub(super) fn steps(&self, row: &mut Row) -> Vec<Fact> {
        let run = self.state.job(row.id).and_then(|job| job.run.as_ref());
        let Some(node) = run.and_then(|run| run.allocation.script_node()) else {
            return Vec::new();
        };
        let (job, node) = (row.id, &self.state.cluster().nodes[node.index()].name);
        let mut facts = Vec::new();
        for (number, step) in (0..).zip(std::mem::take(&mut row.steps)) {
            facts.push(Fact::StepStarted { job, step: Box::new(step.step(number, node)) });
            facts.extend(step.ending().map(|ending| Fact::StepEnded { job, number, ending }));
        }
        facts
    }

    pub(super) fn end(&mut self, at: Time, rows: &mut [Row], place: usize) -> Result<(), SimError> {
        if rows[place].start.is_none() {
            self.arrive(at, rows, place)?;
        }
        let Some(id) = self.isolate(at, rows, place)? else { return Ok(()) };
        self.amend(at, &rows[place], id)?;
        let mut facts = self.steps(&mut rows[place]);
        let row = &rows[place];
        let next = rows.get(place + 1).filter(|next| next.task() == row.task());
        let Some(job) = self.state.job(id) else { return Ok(()) };
        let ended = job.run.as_ref().map_or(at, |run| at.max(run.started));
        let ending = |outcome| Ending { exit: row.exit, ..Ending::bare(ended, outcome) };
        let preempted = StopCause::Preempted { by: JobId::MIN, mode: PreemptMode::Requeue };
        let asked = StopCause::Asked { by: Uid(0) };
        let requeue = match row.fate {
            Fate::Requeued => Some(asked),
            Fate::Ended(Outcome::Preempted { .. }) if next.is_some() => Some(preempted),
            Fate::Ended(Outcome::NodeFailed) if next.is_some() => Some(StopCause::NodeDown),
            _ => None,
        };
        // Unless a replay can preempt for itself, it stops the job when Slurm did.
        let can_preempt = self.state.cluster().settings.preemption.by == Some(PreemptBy::Tier);
        match (requeue.filter(|_| job.run.is_some()), row.fate) {
            (Some(cause), _) => {
                let told = if cause == preempted && !can_preempt { asked } else { cause };
                let release_by = at.max(self.state.now());
                let stop = Stop { cause: told, at: ended, grace: Span::ZERO, requeue: true };
                facts.push(Fact::StopRequested { job: id, stop, release_by });
                facts.push(Fact::Requeued { job: id, ending: ending(Outcome::Requeued(cause)) });
                if next.and_then(|next| next.eligible).is_none_or(|eligible| eligible > at) {
                    facts.push(Fact::Held { job: id, hold: Hold::Operator, by: Uid(0) });
                }
            }
            (None, Fate::Ended(outcome)) => {
                let by = match outcome {
                    Outcome::Cancelled { by } => Some(by),
                    Outcome::Preempted { .. } if !can_preempt => Some(Uid(0)),
                    _ => None,
                };
                let by = by.filter(|_| job.run.is_some());
                facts.extend(by.map(|by| Fact::CancelRequested { job: id, by }));
                let note = row.live.as_ref().and_then(|live| live.note.clone());
                facts.push(Fact::Ended { job: id, ending: Ending { note, ..ending(outcome) } });
                if next.is_some() {
                    self.returning.insert(row.task(), (id, job.restarts + 1));
                }
            }
            (None, _) => {}
        }
        self.write(at, facts)
    }
}

/// Slurm does not report devices, so it gets the first that are free, of its own kind if there are any.
fn share(state: &State, row: &Row, node: NodeId, amounts: Amounts) -> Share {
    let cpus = amounts[CPUS] as u32;
    let mut share =
        Share { tasks: cpus, cpus, memory_mib: amounts[MEMORY], ..Share::nothing_of(node) };
    if amounts[GPUS] == 0 {
        return share;
    }
    let runs = state.jobs_on(node).filter_map(|job| job.run.as_ref());
    let held = runs.flat_map(|run| &run.allocation.shares).filter(|it| it.node == node);
    let used = held.fold(0, |used, it| used | it.gpus.0);
    let pools = (0..).zip(&state.cluster().nodes[node.index()].pools);
    let pools = pools.filter(|(_, pool)| *pool.name == *GPU);
    let each = pools.flat_map(|(place, pool)| (0..pool.count).map(move |_| (place, &pool.kind)));
    let mut free: Vec<_> = (0_u32..).zip(each).filter(|(it, _)| used >> it & 1 == 0).collect();
    free.sort_by_key(|(_, (_, kind))| **kind != row.gpu_kind);
    free.truncate(amounts[GPUS] as usize);
    free.sort_unstable_by_key(|(device, _)| *device);
    for (device, (pool, _)) in free {
        share.gpus.0 |= 1 << device;
        match share.pools.last_mut().filter(|last| last.pool == pool) {
            Some(last) => last.count += 1,
            None => share.pools.push(PoolShare { pool, count: 1 }),
        }
    }
    share
}
