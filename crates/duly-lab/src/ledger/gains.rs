//! What backfill gained in a period, and how its forecasts held, from its journal.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{Fact, Forecast, ForecastCause, JobId, JobSpec, StartReason, Started, Time};
use duly_store::StoreError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Scope;
use crate::Chronicle;

/// Of a longer period, only the end is read.
const MOST_ENTRIES: u64 = 2_000_000;
const ENTRIES_AT_ONCE: u64 = 2048;
const HOUR_MS: f64 = 3_600_000.0;

/// Of the attempts that began in the period, and for as long as they ran in it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Backfill {
    pub starts: u64,
    pub all_starts: u64,
    pub cpu_hours: f64,
    pub all_cpu_hours: f64,
    pub gpu_hours: f64,
    pub all_gpu_hours: f64,
}

/// Of each job's first forecast, if it was made in the period and its outcome is known.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Forecasts {
    pub scored: u64,
    pub p50_held: u64,
    pub p90_held: u64,
}

#[derive(Default)]
pub(super) struct Gains {
    cluster: Option<std::sync::Arc<duly_core::Cluster>>,
    pub backfill: Backfill,
    pub forecasts: Forecasts,
    pub cut_at: Option<Time>,
    /// The unfinished jobs that are in the scope.
    jobs: BTreeSet<JobId>,
    runs: BTreeMap<JobId, Run>,
    foreseen: BTreeMap<JobId, Forecast>,
    /// For an array's task that is about to start, the record whose forecast it answers.
    sources: BTreeMap<JobId, JobId>,
}

struct Run {
    /// There is none while it is suspended.
    since: Option<Time>,
    cpus: f64,
    gpus: f64,
    is_backfill: bool,
}

pub(super) fn measure(chronicle: &dyn Chronicle, scope: &Scope) -> Result<Gains, StoreError> {
    let (since, until) = scope.bounds();
    let kept = chronicle.horizon()?.map_or(Time::MIN, |horizon| horizon.since);
    let length_before = |time: Time| chronicle.length_before(time.max(kept));
    let (before, last) = (length_before(since)?, length_before(until)?);
    let mut read = before.max(last.saturating_sub(MOST_ENTRIES));
    let is_covered = |spec: &JobSpec| {
        scope.accounts.is_empty() || spec.account.as_ref().is_some_and(|it| scope.has_account(it))
    };
    let state = chronicle.state_after(read)?;
    let jobs = state.jobs_from(JobId::MIN).filter(|(job, _)| is_covered(&job.spec));
    let mut gains = Gains {
        cut_at: (read > before || since < kept).then(|| state.now()),
        jobs: jobs.map(|(job, _)| job.id).collect(),
        cluster: Some(state.cluster().clone()),
        ..Gains::default()
    };
    while read < last {
        let count = ENTRIES_AT_ONCE.min(last - read);
        for entry in chronicle.entries(read + 1, count as usize)? {
            for fact in &entry.facts {
                match fact {
                    Fact::Submitted(it) if is_covered(&it.spec) => _ = gains.jobs.insert(it.job),
                    Fact::Revived(it) if is_covered(&it.spec) => _ = gains.jobs.insert(it.job),
                    fact => gains.note(entry.at, fact),
                }
            }
            gains.sources.clear();
        }
        read += count;
    }
    gains.close(until.min(chronicle.state().now()));
    Ok(gains)
}

impl Gains {
    fn note(&mut self, at: Time, fact: &Fact) {
        match fact {
            Fact::TasksSplit { from, job, .. } if self.jobs.contains(from) => {
                self.jobs.insert(*job);
                self.sources.insert(*job, *from);
            }
            Fact::Forecasted(all) => {
                let first = all.iter().filter(|(_, it)| it.cause == ForecastCause::First);
                let waits = |job| self.jobs.contains(job) && !self.runs.contains_key(job);
                for (job, forecast) in first.filter(|(job, _)| waits(job)) {
                    self.foreseen.entry(*job).or_insert(*forecast);
                }
            }
            Fact::Configured(cluster) => self.cluster = Some(cluster.clone()),
            Fact::Started(started) if self.jobs.contains(&started.job) => self.start(at, started),
            Fact::Suspended { job, .. } => self.pause(*job, at),
            Fact::Resumed { job, .. } => {
                self.runs.get_mut(job).into_iter().for_each(|run| run.since = Some(at))
            }
            // Nobody forecast that it would be held.
            Fact::Held { job, .. } => self.give_up(*job, at),
            Fact::Requeued { job, ending } | Fact::Ended { job, ending } => {
                self.pause(*job, ending.at);
                self.runs.remove(job);
                self.give_up(*job, at);
                if let Fact::Ended { .. } = fact {
                    self.jobs.remove(job);
                }
            }
            _ => {}
        }
    }

    /// Shards count as their part of a GPU.
    fn gpus_of(&self, share: &duly_core::Share) -> f64 {
        let node = self.cluster.as_ref().and_then(|it| it.nodes.get(share.node.index()));
        let part = node.into_iter().flat_map(duly_core::Node::shardings).find_map(|sharding| {
            let held = share.pools.iter().find(|it| it.pool == sharding.pool)?;
            Some(held.count as f64 / sharding.each as f64)
        });
        part.unwrap_or(share.gpus.len().into())
    }

    fn start(&mut self, at: Time, Started { job, allocation, reason, .. }: &Started) {
        let is_backfill = *reason == StartReason::Backfill;
        self.backfill.all_starts += 1;
        self.backfill.starts += u64::from(is_backfill);
        let cpus = allocation.shares.iter().map(|share| f64::from(share.cpus)).sum();
        let gpus = allocation.shares.iter().map(|share| self.gpus_of(share)).sum();
        self.runs.insert(*job, Run { since: Some(at), cpus, gpus, is_backfill });
        if let Some(forecast) = self.foreseen.remove(self.sources.get(job).unwrap_or(job)) {
            self.forecasts.scored += 1;
            self.forecasts.p50_held += u64::from(at <= forecast.p50);
            self.forecasts.p90_held += u64::from(at <= forecast.p90);
        }
    }

    /// A job that has not started by its p90 has shown its forecast wrong. Any other shows nothing.
    fn give_up(&mut self, job: JobId, at: Time) {
        self.forecasts.scored +=
            u64::from(self.foreseen.remove(&job).is_some_and(|it| at > it.p90));
    }

    fn pause(&mut self, job: JobId, at: Time) {
        let Some(run) = self.runs.get_mut(&job) else { return };
        let Some(since) = run.since.take() else { return };
        let (hours, total) = ((at - since).0.max(0) as f64 / HOUR_MS, &mut self.backfill);
        total.all_cpu_hours += hours * run.cpus;
        total.all_gpu_hours += hours * run.gpus;
        if run.is_backfill {
            total.cpu_hours += hours * run.cpus;
            total.gpu_hours += hours * run.gpus;
        }
    }

    fn close(&mut self, at: Time) {
        for job in std::mem::take(&mut self.jobs) {
            self.pause(job, at);
            self.give_up(job, at);
        }
    }
}
