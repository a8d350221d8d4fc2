//! The figures, as they are printed.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::cliffs::{Cliffs, Storm};
use super::load::{Churned, Filled};
use super::soak::Sample;
use crate::error::{OnFile, Result};

#[derive(Default, Serialize)]
pub struct Report {
    pub nodes: u32,
    pub jobs: u64,
    pub submissions_per_s: f64,
    pub lifecycles_per_s: f64,
    pub refill_p99_ms: Option<f64>,
    pub replan_ms: f64,
    pub rss_mib: u64,
    pub restart_s: f64,
    pub submission_at_depth_us: f64,
    pub refill_p50_ms: Option<f64>,
    pub steady_ends_per_s: f64,
    pub refilled_part: f64,
    pub saturated_refill_p99_ms: Option<f64>,
    pub running_jobs: usize,
    pub bytes_per_job: u64,
    pub promises_refused: u64,
    pub reconnect_s: f64,
    pub durable_write_ms: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storm: Option<Storm>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cliffs: Option<Cliffs>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soak: Option<Vec<Sample>>,
}

impl Report {
    pub fn note_fill(&mut self, filled: &Filled, grown_kib: u64) {
        self.submissions_per_s = rate(filled.jobs, filled.took);
        self.submission_at_depth_us = millis(filled.each_at_depth * 1000);
        self.bytes_per_job = grown_kib * 1024 / filled.jobs.max(1);
    }

    pub fn note_lifecycles(&mut self, churned: &Churned) {
        self.lifecycles_per_s = rate(churned.lifecycles, churned.took);
        self.saturated_refill_p99_ms = percentile(&churned.refills, 99);
    }

    pub fn note_refills(&mut self, churned: &Churned) {
        self.steady_ends_per_s = rate(churned.ends, churned.took);
        [self.refill_p50_ms, self.refill_p99_ms] =
            [50, 99].map(|it| percentile(&churned.refills, it));
        self.refilled_part = (churned.refilled_part * 1000.0).round() / 1000.0;
        self.running_jobs = churned.running;
    }
}

pub fn rate(count: u64, took: Duration) -> f64 {
    (count as f64 / took.as_secs_f64() * 10.0).round() / 10.0
}

pub fn millis(span: Duration) -> f64 {
    (span.as_secs_f64() * 1e5).round() / 100.0
}

pub fn seconds(span: Duration) -> f64 {
    span.as_millis() as f64 / 1000.0
}

/// By nearest rank, in milliseconds.
pub fn percentile(ascending: &[Duration], percent: usize) -> Option<f64> {
    ascending.get((ascending.len() * percent).div_ceil(100).checked_sub(1)?).copied().map(millis)
}

/// The floor under every commit: the median of appending a page to a file, and syncing that.
pub fn durable_write(dir: &Path) -> Result<f64> {
    const WRITES: usize = 50;
    let mut file = tempfile::tempfile_in(dir).cannot("write in", dir)?;
    let write = |_| {
        let began = Instant::now();
        file.write_all(&[1; 4096]).and_then(|()| file.sync_all()).map(|()| began.elapsed())
    };
    let mut times =
        (0..WRITES).map(write).collect::<std::io::Result<Vec<_>>>().cannot("write in", dir)?;
    times.sort_unstable();
    Ok(percentile(&times, 50).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_the_nearest_rank() {
        let times = Vec::from_iter((1..=200).map(Duration::from_millis));
        assert_eq!([50, 99].map(|it| percentile(&times, it)), [Some(100.0), Some(198.0)]);
        assert_eq!([&times[..1], &[]].map(|it| percentile(it, 99)), [Some(1.0), None]);
    }
}
