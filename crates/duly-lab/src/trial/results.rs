//! What became of a workload's jobs under one policy.

use std::ops::{AddAssign, Mul};
use std::sync::Arc;

use duly_core::{Allocation, Cluster, GPU, JobId, JobSpec, Name, Refusal, Span, State, Time};

use crate::JobTimes;
use crate::told::Tellings;

#[derive(Debug)]
pub struct Results {
    /// One for each job, task and component: the same ones in the same order under every policy.
    pub jobs: Vec<JobResult>,
    /// The first job that was refused, by its number in the workload, and why.
    pub first_refusal: Option<(i64, Refusal)>,
    /// At the end.
    pub state: State,
    /// What utilisation is measured over.
    pub period: (Time, Time),
    pub(super) stints: Vec<Stint>,
    /// All that the cluster had, from each time on.
    pub(super) capacity: Vec<(Time, Held)>,
    pub(super) tellings: Tellings,
}

#[derive(Clone, Debug)]
pub struct JobResult {
    /// Its submission's, in the workload.
    pub number: i64,
    /// In this play, once it has started.
    pub id: Option<JobId>,
    /// As it started, with its account, its QOS and the rules that touched it.
    pub spec: Arc<JobSpec>,
    /// Not if it ran at the opening already, or only warmed the cluster up.
    pub counts: bool,
    pub fate: Fate,
    pub submitted: Time,
    /// Since when no hold, dependency or begin time kept it from its first start.
    pub eligible: Time,
    pub started: Option<Time>,
    pub ended: Option<Time>,
    pub promised: Option<Time>,
    pub partition: Option<Name>,
    pub held: Held,
    /// Over all of its attempts, without suspensions.
    pub ran: Span,
    /// The parts of that which came to nothing.
    pub lost_to_preemption: Span,
    pub lost_to_failure: Span,
    pub preemptions: u32,
    pub slices: u32,
    pub moves: u32,
    pub was_backfilled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Ran,
    /// A preemption or a failure ended it for good.
    Killed,
    Refused,
    /// It left the queue before it started.
    Withdrawn,
    /// It still waited when nothing more would happen.
    NeverStarted,
}

/// Resources, or resources times seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Held {
    pub cpus: f64,
    pub memory_mib: f64,
    pub gpus: f64,
}

/// A job ran without a break.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stint {
    pub from: Time,
    pub until: Time,
    pub held: Held,
}

pub(super) fn seconds(span: Span) -> f64 {
    span.as_seconds_f64()
}

impl JobResult {
    /// Until its first start. A job that does not count has none.
    pub fn wait(&self) -> Option<Span> {
        self.started.filter(|_| self.counts).map(|started| started - self.eligible)
    }

    /// With the time that it was requeued or suspended.
    pub fn total_wait(&self) -> Option<Span> {
        let between = self.ended.zip(self.started).map(|(end, start)| end - (start + self.ran));
        Some(self.wait()? + between.unwrap_or_default().max(Span::ZERO))
    }

    /// From its submission to its last attempt's end.
    pub fn turnaround(&self) -> Option<Span> {
        let started = self.started.filter(|_| self.counts)?;
        Some(self.ended.unwrap_or(started + self.ran) - self.submitted)
    }

    /// A job shorter than 10 seconds counts as that long.
    pub fn bounded_slowdown(&self) -> Option<f64> {
        let lost = if self.fate == Fate::Ran { self.lost() } else { Span::ZERO };
        let needed = seconds(Span(self.ran.0 - lost.0)).max(10.0);
        Some((seconds(self.total_wait()? + self.ran) / needed).max(1.0))
    }

    fn lost(&self) -> Span {
        self.lost_to_preemption + self.lost_to_failure
    }

    /// `None` if it had no promise, or was withdrawn in time.
    pub fn promise_kept(&self) -> Option<bool> {
        let by = self.promised.filter(|_| self.counts)?;
        match (self.started, self.ended) {
            (Some(started), _) => Some(started <= by),
            (None, Some(ended)) if ended <= by => None,
            (None, _) => Some(false),
        }
    }
}

impl Results {
    /// In seconds from `epoch`, as `duly sim` gives them.
    pub fn times(&self, epoch: Time) -> impl Iterator<Item = JobTimes> {
        let second = move |time: Time| (time - epoch).as_seconds();
        self.jobs.iter().filter(|job| job.counts).map(move |job| {
            let (submit_s, start_s) = (second(job.submitted), job.started.map(second));
            JobTimes {
                number: job.number,
                submit_s,
                start_s,
                end_s: job.ended.map(second),
                run_s: job.ran.as_seconds(),
                cpu_seconds: job.held.cpus * seconds(job.ran),
                was_backfilled: job.was_backfilled,
                slices: job.slices,
                moves: job.moves,
                told: job.id.map(|id| self.tellings.of(id, submit_s, start_s)).unwrap_or_default(),
            }
        })
    }

    /// What was in use and what was on offer, times seconds, between each of `edges` and the next.
    pub(super) fn use_between(&self, edges: &[Time]) -> Vec<(Held, Held)> {
        let mut slices = vec![(Held::default(), Held::default()); edges.len().saturating_sub(1)];
        let mut spread = |Stint { from, until, held }, is_used: bool| {
            let first = edges.partition_point(|edge| *edge <= from).saturating_sub(1);
            let touched = edges.windows(2).zip(&mut slices).skip(first);
            for (edge, (used, offered)) in touched.take_while(|(edge, _)| edge[0] < until) {
                let length = (until.min(edge[1]) - from.max(edge[0])).max(Span::ZERO);
                *(if is_used { used } else { offered }) += held * seconds(length);
            }
        };
        self.stints.iter().for_each(|stint| spread(*stint, true));
        let changes = self.capacity.iter().skip(1).map(|(at, _)| *at).chain([Time::MAX]);
        for (&(from, held), until) in self.capacity.iter().zip(changes) {
            spread(Stint { from, until, held }, false);
        }
        slices
    }
}

impl Held {
    pub(crate) fn of_cluster(cluster: &Cluster) -> Self {
        let mut all = Self::default();
        for node in &cluster.nodes {
            let (memory_mib, gpus) = (node.memory_mib as f64, node.gpu_count() as f64);
            all += Self { cpus: node.cpus.into(), memory_mib, gpus };
        }
        all
    }

    pub(crate) fn of_allocation(allocation: &Allocation, cluster: &Cluster) -> Self {
        let mut all = Self::default();
        for share in &allocation.shares {
            let node = &cluster.nodes[share.node.index()];
            let part = |name: &str| {
                let own =
                    share.pools.iter().filter(|it| *node.pools[it.pool as usize].name == *name);
                let all = node.pools.iter().filter(|it| *it.name == *name).map(|it| it.count);
                (own.map(|it| it.count).sum::<u64>() as f64, all.sum::<u64>() as f64)
            };
            // A share counts as its part of a GPU.
            let gpus = match (part(GPU), part("shard")) {
                ((own, all), (shards, of)) if own == 0.0 && shards > 0.0 => all * shards / of,
                ((own, _), _) => own,
            };
            all += Self { cpus: share.cpus.into(), memory_mib: share.memory_mib as f64, gpus };
        }
        all
    }
}

impl AddAssign for Held {
    fn add_assign(&mut self, more: Self) {
        self.cpus += more.cpus;
        self.memory_mib += more.memory_mib;
        self.gpus += more.gpus;
    }
}

impl Mul<f64> for Held {
    type Output = Self;

    fn mul(self, by: f64) -> Self {
        Self { cpus: self.cpus * by, memory_mib: self.memory_mib * by, gpus: self.gpus * by }
    }
}
