//! The figures of one policy's results.

use serde::{Deserialize, Serialize};

use super::Results;
use super::sample::{Blocks, Sample};

/// A wait runs from when a job may start until its first start. With no jobs, each is 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    /// Those that started.
    pub jobs: u64,
    pub refused: u64,
    pub withdrawn: u64,
    pub never_started: u64,
    /// Those that a preemption or a failure ended for good.
    pub killed: u64,
    pub backfilled: u64,
    pub mean_wait_s: f64,
    pub median_wait_s: f64,
    pub p90_wait_s: f64,
    pub p99_wait_s: f64,
    pub max_wait_s: f64,
    /// These two add the time that a job was requeued or suspended.
    pub mean_total_wait_s: f64,
    pub max_total_wait_s: f64,
    /// These three are from submission to the last attempt's end.
    pub mean_turnaround_s: f64,
    pub p99_turnaround_s: f64,
    pub max_turnaround_s: f64,
    pub mean_bounded_slowdown: f64,
    /// Of CPUs, from 0 to 1.
    pub utilisation: f64,
    /// `None` where the cluster has none.
    pub gpu_utilisation: Option<f64>,
    pub memory_utilisation: Option<f64>,
    pub preemptions: u64,
    pub slices: u64,
    pub moves: u64,
    /// These four are of work that came to nothing.
    pub preempted_cpu_hours: f64,
    pub preempted_gpu_hours: f64,
    pub failed_cpu_hours: f64,
    pub failed_gpu_hours: f64,
    pub promises: u64,
    pub promises_kept: u64,
}

impl Figures {
    pub fn of(results: &Results) -> Self {
        Sample::new(results, &Blocks::WHOLE).figures(&[1])
    }

    /// From 0 to 1.
    pub fn part_kept(&self) -> Option<f64> {
        (self.promises > 0).then(|| self.promises_kept as f64 / self.promises as f64)
    }
}
