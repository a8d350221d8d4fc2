//! What each fact adds to the trends.

use std::sync::Arc;

use duly_core::{
    ApplyError, Ending, Entry, Fact, Job, JobId, Outcome, Span, StartReason, Started, StopCause,
    Subject, Time,
};
use duly_store::mention;

use super::{Activity, Outlier, Trends};
use crate::pledge::is_own_mistake;
use crate::trial::Held;

/// Of more backfilled attempts, the oldest are forgotten.
const MOST_BACKFILLS: usize = 250_000;

impl Trends {
    pub(super) fn fold(&mut self, entry: &Entry) -> Result<(), ApplyError> {
        // A simulation's clock can begin long before its work, and that time is not idleness.
        if self.awaits_work && brings_work(entry) {
            self.awaits_work = false;
            self.books.reopen(entry.at);
        }
        self.books.advance(entry.at, &self.levels);
        for (_, subject) in mention::promises(entry) {
            self.promises.watch(subject, self.length + 1);
        }
        for fact in &entry.facts {
            self.note(entry.at, fact);
            let moved = run_changed_by(fact);
            moved.into_iter().for_each(|job| self.count_run(job, -1.0));
            self.state.apply_and_forget(entry.at, fact)?;
            moved.into_iter().for_each(|job| self.count_run(job, 1.0));
            match fact {
                Fact::Configured(_) => self.count_cluster(),
                Fact::PolicyActivated(policy) => {
                    self.books.begin_reign(self.state.policy_version(), policy)
                }
                _ => {}
            }
        }
        self.length += 1;
        self.count_queue();
        Ok(())
    }

    pub(super) fn count_cluster(&mut self) {
        self.levels.capacity = Held::of_cluster(self.state.cluster());
        (self.levels.running, self.levels.used) = (0.0, Held::default());
        let running: Vec<_> = self.state.running_jobs().map(|job| job.id).collect();
        running.into_iter().for_each(|job| self.count_run(job, 1.0));
    }

    pub(super) fn count_queue(&mut self) {
        let ((waiting, ready), levels) = (self.state.waiting_and_ready(), &mut self.levels);
        (levels.waiting, levels.ready) = (waiting.jobs as f64, ready.jobs as f64);
        let [cpus, memory_mib, gpus] =
            [ready.cpus, ready.memory_mib, ready.gpus].map(|it| it as f64);
        levels.wanted = Held { cpus, memory_mib, gpus };
        // Parts of GPUs do not add up exactly.
        if levels.running == 0.0 {
            levels.used = Held::default();
        }
    }

    fn count_run(&mut self, job: JobId, sign: f64) {
        let run = self.state.job(job).and_then(|job| job.run.as_ref());
        if let Some(run) = run.filter(|run| run.suspension.is_none()) {
            self.levels.running += sign;
            self.levels.used += Held::of_allocation(&run.allocation, self.state.cluster()) * sign;
        }
    }

    /// Comes before the fact is applied.
    fn note(&mut self, at: Time, fact: &Fact) {
        match fact {
            Fact::Submitted(job) => {
                let count = job.array.as_ref().map_or(1, |array| array.indexes.len());
                self.books.enter(at, |it| it.submitted += count);
            }
            Fact::Started(started) => self.note_start(at, started),
            Fact::Ended { job, ending } | Fact::Requeued { job, ending } => {
                self.note_end(at, *job, ending)
            }
            Fact::Suspended { job, suspension } if suspension.by.is_some() => {
                let run = self.state.job(*job).and_then(|job| job.run.as_ref());
                let is_new = run.is_some_and(|run| run.suspension.is_none());
                self.books.enter(at, |it| it.preempted += u64::from(is_new));
            }
            Fact::Sliced(_) => self.books.enter(at, |it| it.slices += 1),
            Fact::MoveOrdered(_) => self.books.enter(at, |it| it.moves += 1),
            Fact::Launched { job } | Fact::PromiseVoided { job } => self.stir(*job),
            Fact::ReservationReady { name } | Fact::Unreserved { name, .. } => {
                self.promises.stir(Subject::Reservation(name.clone()))
            }
            _ => {}
        }
    }

    fn stir(&mut self, job: JobId) {
        let origin = self.state.job(job).map(Job::origin).filter(|origin| *origin != job);
        origin.into_iter().chain([job]).for_each(|id| self.promises.stir(Subject::Job(id)));
    }

    fn note_start(&mut self, at: Time, started: &Started) {
        self.stir(started.job);
        let (state, is_backfill) = (&self.state, started.reason == StartReason::Backfill);
        let partition = state.cluster().partitions.get(started.allocation.partition.index());
        let (Some(job), Some(partition)) = (state.job(started.job), partition) else { return };
        let first = (job.restarts == 0).then(|| Outlier {
            job: job.id,
            origin: job.origin(),
            spec: Arc::clone(&job.spec),
            partition: Arc::clone(&partition.name),
            cpus: started.allocation.shares.iter().map(|share| u64::from(share.cpus)).sum(),
            started: at,
            wait: (at - job.eligible.unwrap_or(job.submitted)).max(Span::ZERO),
        });
        let bet = state.bet_on(job.id);
        self.books.enter(at, |it| {
            it.started += 1;
            it.backfilled += u64::from(is_backfill);
            if let Some(first) = &first {
                it.waits.add(first.wait);
                if first.wait >= Span::seconds(1) {
                    it.consider(first);
                }
            }
            if let Some(bet) = bet {
                it.forecasts_scored += 1;
                it.p50_held += u64::from(at <= bet.p50);
                it.p90_held += u64::from(at <= bet.p90);
            }
        });
        if let Some(first) = first.filter(|_| self.books.counts(at)) {
            self.books
                .counters
                .waits_by_partition
                .entry(first.partition)
                .or_default()
                .add(first.wait);
        }
        if is_backfill {
            self.backfills.insert((started.job, started.attempt));
            if self.backfills.len() > MOST_BACKFILLS {
                self.backfills.pop_first();
            }
        }
    }

    fn note_end(&mut self, at: Time, id: JobId, ending: &Ending) {
        self.stir(id);
        let Some(job) = self.state.job(id) else { return };
        let (count, was_waiting) = (job.count(), job.run.is_none());
        // A job that is withdrawn tells only of a forecast time that had passed.
        let has_outlived = self.state.bet_on(id).is_some_and(|bet| at > bet.p90);
        let is_preempted = matches!(
            ending.outcome,
            Outcome::Preempted { .. } | Outcome::Requeued(StopCause::Preempted { .. })
        );
        self.books.enter(at, |it| {
            *counter_of(it, ending) += count;
            it.withdrawn += if was_waiting { count } else { 0 };
            it.preempted += u64::from(is_preempted);
            it.slices_lost += u64::from(ending.outcome == Outcome::Requeued(StopCause::SliceLost));
            it.forecasts_scored += u64::from(has_outlived);
        });
    }
}

fn brings_work(entry: &Entry) -> bool {
    entry.facts.iter().any(|it| matches!(it, Fact::Submitted(_)))
        || mention::promises(entry).next().is_some()
}

fn counter_of<'a>(activity: &'a mut Activity, ending: &Ending) -> &'a mut u64 {
    let ends = &mut activity.ends;
    match ending.outcome {
        Outcome::Completed => &mut ends.completed,
        Outcome::Failed => &mut ends.failed,
        Outcome::LaunchFailed if is_own_mistake(ending) => &mut ends.failed,
        Outcome::LaunchFailed | Outcome::NodeFailed => &mut ends.node_failed,
        Outcome::TimedOut => &mut ends.timed_out,
        Outcome::OutOfMemory => &mut ends.out_of_memory,
        Outcome::Cancelled { .. } | Outcome::DependencyFailed | Outcome::Deadline => {
            &mut ends.cancelled
        }
        Outcome::Preempted { .. } => &mut ends.preempted,
        Outcome::Requeued(_) => &mut activity.requeued,
    }
}

fn run_changed_by(fact: &Fact) -> Option<JobId> {
    match fact {
        Fact::Started(Started { job, .. })
        | Fact::Ended { job, .. }
        | Fact::Requeued { job, .. }
        | Fact::Suspended { job, .. }
        | Fact::Resumed { job, .. } => Some(*job),
        _ => None,
    }
}
