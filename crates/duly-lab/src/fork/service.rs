//! What jobs got from a stretch of a fork: waits, resources and promised starts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use duly_core::{Fact, Job, JobId, JobSpec, Name, Outcome, Request, Span, State, StopCause, Time};

use super::Task;
use super::fates::{is_checkpoint, run_time};

/// Of a record that never starts, only so many tasks count.
const MOST_TASKS: usize = 10_000;
const MOST_WAITS: usize = 1_000_000;

pub(crate) struct Wait {
    pub spec: Arc<JobSpec>,
    pub request: Arc<Request>,
    /// While it was eligible, before each of its attempts, and up to the stretch's end.
    pub length: Span,
}

/// CPUs, GPUs and MiB, each times milliseconds.
pub(crate) type Use = [f64; 3];

#[derive(Default)]
pub(crate) struct Service {
    pub waits: BTreeMap<Task, Wait>,
    /// By node, and without the work that preemption threw away.
    pub used: BTreeMap<Name, Use>,
    /// The same by task.
    pub used_by: BTreeMap<Task, Use>,
    pub promises_kept: u64,
    pub promises_missed: u64,
    /// By their recorded ids, as are the next two.
    pub submitted: BTreeSet<JobId>,
    /// Those that the fork's rules turned away.
    pub refused: BTreeSet<JobId>,
    /// Those that were last seen waiting for what no other job's end will bring.
    pub stranded: BTreeSet<JobId>,
    /// By origin.
    owed: BTreeMap<JobId, Time>,
    ran_before: BTreeMap<JobId, Span>,
    requeued: BTreeMap<JobId, Time>,
}

/// The recorded ids of the submissions that have others in a fork.
type Origins = BTreeMap<JobId, JobId>;

fn recorded(origin: JobId, origins: &Origins) -> JobId {
    origins.get(&origin).copied().unwrap_or(origin)
}

impl Service {
    pub fn from(state: &State, begins: Time) -> Self {
        let mut service = Self::default();
        for (job, _) in state.jobs_from(JobId::MIN) {
            match (&job.run, &job.promise) {
                (Some(run), _) => _ = service.ran_before.insert(job.id, run_time(run, begins)),
                (None, Some(promise)) => _ = service.owed.insert(job.origin(), promise.by),
                (None, None) => {}
            }
            if job.restarts > 0 {
                service.requeued.insert(job.id, begins);
            }
        }
        service
    }

    /// Takes the state before the fact.
    pub fn see(&mut self, state: &State, at: Time, fact: &Fact, origins: &Origins) {
        match fact {
            Fact::Submitted(it) => _ = self.submitted.insert(recorded(it.job, origins)),
            Fact::Promised { job, promise } => {
                let waiting = state.job(*job).filter(|job| job.run.is_none());
                self.owed.extend(waiting.map(|job| (job.origin(), promise.by)));
            }
            Fact::PromiseVoided { job } => _ = self.owed.remove(job),
            Fact::Started(started) => {
                let Some(job) = state.job(started.job) else { return };
                self.add_wait(job, at, origins);
                if let Some(by) = self.owed.remove(&job.origin()) {
                    self.promises_kept += u64::from(at <= by);
                    self.promises_missed += u64::from(at > by);
                }
            }
            Fact::Ended { job, ending } | Fact::Requeued { job, ending } => {
                let Some(job) = state.job(*job) else { return };
                let was_preempted = matches!(
                    ending.outcome,
                    Outcome::Preempted { .. } | Outcome::Requeued(StopCause::Preempted { .. })
                );
                if job.run.is_none() {
                    self.add_unstarted(state, job, at, origins);
                    let owed = self.owed.remove(&job.id);
                    self.promises_missed += u64::from(owed.is_some_and(|by| at > by));
                } else if !was_preempted || is_checkpoint(ending.outcome) {
                    self.add_use(state, job, at, origins);
                }
                self.ran_before.remove(&job.id);
                if matches!(fact, Fact::Requeued { .. }) {
                    self.requeued.insert(job.id, at);
                }
            }
            _ => {}
        }
    }

    /// Counts what still waits or runs.
    pub fn close(mut self, state: &State, until: Time, origins: &Origins) -> Self {
        for (job, _) in state.jobs_from(JobId::MIN) {
            match job.run {
                Some(_) => self.add_use(state, job, until, origins),
                None => self.add_unstarted(state, job, until, origins),
            }
        }
        self.promises_missed += self.owed.values().filter(|by| **by < until).count() as u64;
        self
    }

    fn add_unstarted(&mut self, state: &State, job: &Job, until: Time, origins: &Origins) {
        self.add_wait(job, until, origins);
        self.stranded
            .extend(state.why_stranded(until, job).map(|_| recorded(job.origin(), origins)));
    }

    fn add_wait(&mut self, job: &Job, until: Time, origins: &Origins) {
        let Some(eligible) = job.eligible else { return };
        let since = self.requeued.remove(&job.id).map_or(eligible, |it| it.max(eligible));
        let origin = recorded(job.origin(), origins);
        let indexes = job.tasks.iter().flat_map(|tasks| tasks.indexes.iter());
        let room = MOST_TASKS.min(MOST_WAITS.saturating_sub(self.waits.len()));
        for index in indexes.chain(job.tasks.is_none().then_some(0)).take(room) {
            let wait = self.waits.entry(Task { origin, index }).or_insert_with(|| Wait {
                spec: Arc::clone(&job.spec),
                request: Arc::clone(&job.request),
                length: Span::ZERO,
            });
            wait.length = wait.length + (until - since).max(Span::ZERO);
        }
    }

    fn add_use(&mut self, state: &State, job: &Job, until: Time, origins: &Origins) {
        let Some(run) = &job.run else { return };
        let before = self.ran_before.get(&job.id).copied().unwrap_or_default();
        let ms = (run_time(run, until).0 - before.0).max(0) as f64;
        let task = Task { origin: recorded(job.origin(), origins), ..Task::of(job) };
        let own = self.used_by.entry(task).or_default();
        for share in &run.allocation.shares {
            let node = &state.cluster().nodes[share.node.index()].name;
            for [cpus, gpus, memory] in [self.used.entry(node.clone()).or_default(), &mut *own] {
                *cpus += f64::from(share.cpus) * ms;
                *gpus += f64::from(share.gpus.len()) * ms;
                *memory += share.memory_mib as f64 * ms;
            }
        }
    }
}
