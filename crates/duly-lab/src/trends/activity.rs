//! What a cluster did in some stretch of time. Those of two stretches add up.

use std::cmp::Reverse;
use std::sync::Arc;

use duly_core::{JobId, JobSpec, Name, Span, Time};

use super::Waits;
use crate::trial::{Figures, Held};

const MOST_OUTLIERS: usize = 8;

/// Each task of an array is one job.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Activity {
    /// How much time it covers.
    pub span: Span,
    pub submitted: u64,
    /// Attempts, as are the next three.
    pub started: u64,
    pub backfilled: u64,
    pub requeued: u64,
    /// Cancelled, requeued or suspended to make way.
    pub preempted: u64,
    /// Attempts that were cut to a gap, and those of them that did not save.
    pub slices: u64,
    pub slices_lost: u64,
    /// Running jobs that were told to save and go on elsewhere.
    pub moves: u64,
    pub ends: Ends,
    /// The jobs that ended while they waited. They are among the `ends` too.
    pub withdrawn: u64,
    pub waits: Waits,
    /// The longest of those, longest first, and at most one of each array.
    pub outliers: Vec<Outlier>,
    pub promises_kept: u64,
    pub promises_missed: u64,
    /// First forecasts whose outcomes came, and those of them that the job started by.
    pub forecasts_scored: u64,
    pub p50_held: u64,
    pub p90_held: u64,
    pub most_waiting: u64,
    /// Times seconds.
    pub(super) sums: Levels,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ends {
    pub completed: u64,
    pub failed: u64,
    pub timed_out: u64,
    pub out_of_memory: u64,
    /// By a person, or for a dependency or a deadline.
    pub cancelled: u64,
    /// A node was lost, or could not launch it.
    pub node_failed: u64,
    pub preempted: u64,
}

/// How things stand, or stood on average.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Levels {
    pub waiting: f64,
    /// The waiting jobs that nothing but other jobs keeps back.
    pub ready: f64,
    pub running: f64,
    /// What the ready jobs ask for.
    pub wanted: Held,
    pub used: Held,
    pub capacity: Held,
}

/// A job that waited long for its first start. Whoever shows it must check that it may be seen.
#[derive(Clone, Debug, PartialEq)]
pub struct Outlier {
    pub job: JobId,
    /// The array's id, or its own.
    pub origin: JobId,
    pub spec: Arc<JobSpec>,
    pub partition: Name,
    pub cpus: u64,
    pub started: Time,
    pub wait: Span,
}

impl Activity {
    /// The means over its span.
    pub fn levels(&self) -> Levels {
        let mut means = Levels::default();
        if self.span > Span::ZERO {
            means.add(&self.sums, 1000.0 / self.span.0 as f64);
        }
        means
    }

    /// From 0 to 1, as are the next three. There is none of what the cluster lacks.
    pub fn cpu_use(&self) -> Option<f64> {
        part(self.sums.used.cpus, self.sums.capacity.cpus)
    }

    pub fn memory_use(&self) -> Option<f64> {
        part(self.sums.used.memory_mib, self.sums.capacity.memory_mib)
    }

    pub fn gpu_use(&self) -> Option<f64> {
        part(self.sums.used.gpus, self.sums.capacity.gpus)
    }

    pub fn part_kept(&self) -> Option<f64> {
        part(self.promises_kept as f64, (self.promises_kept + self.promises_missed) as f64)
    }

    /// Those that a policy's objectives are about.
    pub fn figures(&self) -> Figures {
        let seconds = |wait: Option<Span>| wait.map_or(0.0, Span::as_seconds_f64);
        Figures {
            jobs: self.waits.count(),
            withdrawn: self.withdrawn,
            backfilled: self.backfilled,
            mean_wait_s: seconds(self.waits.mean()),
            median_wait_s: seconds(self.waits.quantile(0.5)),
            p90_wait_s: seconds(self.waits.quantile(0.9)),
            p99_wait_s: seconds(self.waits.quantile(0.99)),
            max_wait_s: seconds(self.waits.max()),
            utilisation: self.cpu_use().unwrap_or(0.0),
            gpu_utilisation: self.gpu_use(),
            memory_utilisation: self.memory_use(),
            preemptions: self.preempted,
            promises: self.promises_kept + self.promises_missed,
            promises_kept: self.promises_kept,
            ..Figures::default()
        }
    }

    pub(super) fn pass(&mut self, span: Span, levels: &Levels) {
        self.span = self.span + span;
        self.sums.add(levels, span.as_seconds_f64());
        self.most_waiting = self.most_waiting.max(levels.waiting as u64);
    }

    pub(super) fn consider(&mut self, outlier: &Outlier) {
        let is_beaten = |it: &Outlier| it.wait >= outlier.wait;
        if self.outliers.get(MOST_OUTLIERS - 1).is_some_and(is_beaten)
            || self.outliers.iter().any(|it| it.origin == outlier.origin && is_beaten(it))
        {
            return;
        }
        self.outliers.retain(|it| it.origin != outlier.origin);
        self.outliers.push(outlier.clone());
        self.outliers.sort_by_key(|it| Reverse(it.wait));
        self.outliers.truncate(MOST_OUTLIERS);
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        self.span = self.span + other.span;
        self.submitted += other.submitted;
        self.started += other.started;
        self.backfilled += other.backfilled;
        self.requeued += other.requeued;
        self.preempted += other.preempted;
        self.slices += other.slices;
        self.slices_lost += other.slices_lost;
        self.moves += other.moves;
        self.ends.absorb(&other.ends);
        self.withdrawn += other.withdrawn;
        self.waits.absorb(&other.waits);
        other.outliers.iter().for_each(|it| self.consider(it));
        self.promises_kept += other.promises_kept;
        self.promises_missed += other.promises_missed;
        self.forecasts_scored += other.forecasts_scored;
        self.p50_held += other.p50_held;
        self.p90_held += other.p90_held;
        self.most_waiting = self.most_waiting.max(other.most_waiting);
        self.sums.add(&other.sums, 1.0);
    }
}

impl Ends {
    pub fn by_word(&self) -> [(&'static str, u64); 7] {
        [
            ("completed", self.completed),
            ("failed", self.failed),
            ("timed_out", self.timed_out),
            ("out_of_memory", self.out_of_memory),
            ("cancelled", self.cancelled),
            ("node_failed", self.node_failed),
            ("preempted", self.preempted),
        ]
    }

    pub fn all(&self) -> u64 {
        self.by_word().iter().map(|(_, count)| count).sum()
    }

    fn absorb(&mut self, other: &Self) {
        self.completed += other.completed;
        self.failed += other.failed;
        self.timed_out += other.timed_out;
        self.out_of_memory += other.out_of_memory;
        self.cancelled += other.cancelled;
        self.node_failed += other.node_failed;
        self.preempted += other.preempted;
    }
}

impl Levels {
    fn add(&mut self, other: &Self, weight: f64) {
        self.waiting += other.waiting * weight;
        self.ready += other.ready * weight;
        self.running += other.running * weight;
        self.wanted += other.wanted * weight;
        self.used += other.used * weight;
        self.capacity += other.capacity * weight;
    }
}

fn part(some: f64, all: f64) -> Option<f64> {
    (all > 0.0).then(|| (some / all).clamp(0.0, 1.0))
}
