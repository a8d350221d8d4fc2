//! The figures of a played workload.

use std::io::{self, Write};

use duly_core::State;
use serde::Serialize;

use crate::told::{Score, Scoring, Told};

/// A job shorter than this counts as this long in its slowdown.
const SLOWDOWN_FLOOR_S: i64 = 10;

/// One job, in the workload's own numbers and seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct JobTimes {
    pub number: i64,
    pub submit_s: i64,
    /// Of its first attempt.
    pub start_s: Option<i64>,
    /// Of its last.
    pub end_s: Option<i64>,
    /// Over all of its attempts, without suspensions.
    pub run_s: i64,
    pub cpu_seconds: f64,
    pub was_backfilled: bool,
    /// How often it started in a gap that was shorter than its limit, and how often it was moved.
    pub slices: u32,
    pub moves: u32,
    pub told: Told,
}

/// The figures cover every job that ran: no warm-up or cool-down is left out.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    pub policy: String,
    pub processors: u64,
    pub jobs: usize,
    /// Records that cleaning left out.
    pub dropped: usize,
    /// Jobs that the cluster refused or did not start.
    pub never_started: usize,
    pub backfilled: usize,
    pub mean_wait_s: f64,
    pub median_wait_s: i64,
    pub p99_wait_s: i64,
    pub max_wait_s: i64,
    /// These three are from submission to the last attempt's end.
    pub mean_turnaround_s: f64,
    pub p99_turnaround_s: i64,
    pub max_turnaround_s: i64,
    pub mean_bounded_slowdown: f64,
    pub slices: u64,
    pub moves: u64,
    /// From the first submission to the last end.
    pub utilisation: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_utilisation: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forecasts: Option<Score>,
}

impl Summary {
    /// The figures are 0 if no job ran.
    pub fn of(jobs: impl Iterator<Item = JobTimes>, dropped: usize, state: &State) -> Self {
        let (mut waits, mut never_started, mut backfilled) = (Vec::new(), 0, 0);
        let (mut slowdowns, mut work, mut first_s, mut last_s) = (0.0, 0.0, i64::MAX, i64::MIN);
        let (mut turnarounds, mut slices, mut moves) = (Vec::new(), 0, 0);
        let mut scoring = Scoring::default();
        for job in jobs {
            scoring.add(&job);
            let Some(start_s) = job.start_s else {
                never_started += 1;
                continue;
            };
            let end_s = job.end_s.unwrap_or(start_s + job.run_s);
            waits.push(start_s - job.submit_s);
            turnarounds.push(end_s - job.submit_s);
            (slices, moves) = (slices + u64::from(job.slices), moves + u64::from(job.moves));
            backfilled += usize::from(job.was_backfilled);
            slowdowns +=
                ((end_s - job.submit_s) as f64 / job.run_s.max(SLOWDOWN_FLOOR_S) as f64).max(1.0);
            work += job.cpu_seconds;
            (first_s, last_s) = (first_s.min(job.submit_s), last_s.max(end_s));
        }
        let count = waits.len();
        let total = |all: &[i64]| all.iter().map(|it| *it as f64).sum();
        let longest = |all: &[i64]| all.iter().copied().max().unwrap_or(0);
        let at_percent = |all: &mut [i64], percent: usize| match count {
            0 => 0,
            _ => *all.select_nth_unstable(count * percent / 100).1,
        };
        let part = |amount: f64, whole: f64| if whole > 0.0 { amount / whole } else { 0.0 };
        let processors = state.cluster().nodes.iter().map(|node| u64::from(node.cpus)).sum();
        Self {
            policy: state.policy().name.to_string(),
            processors,
            jobs: count,
            dropped,
            never_started,
            backfilled,
            mean_wait_s: part(total(&waits), count as f64),
            median_wait_s: at_percent(&mut waits, 50),
            p99_wait_s: at_percent(&mut waits, 99),
            max_wait_s: longest(&waits),
            mean_turnaround_s: part(total(&turnarounds), count as f64),
            p99_turnaround_s: at_percent(&mut turnarounds, 99),
            max_turnaround_s: longest(&turnarounds),
            mean_bounded_slowdown: part(slowdowns, count as f64),
            slices,
            moves,
            utilisation: part(work, processors as f64 * last_s.saturating_sub(first_s) as f64),
            gpu_utilisation: None,
            forecasts: scoring.score(),
        }
    }
}

/// CSV. A cell is empty where there is no value.
pub fn write_jobs(jobs: impl Iterator<Item = JobTimes>, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "job,submit,start,end,promised,p50,p90")?;
    for JobTimes { number, submit_s, start_s, end_s, told, .. } in jobs {
        let (p50_s, p90_s) = told.forecast_s.unzip();
        write!(out, "{number},{submit_s}")?;
        for cell in [start_s, start_s.and(end_s), told.promised_s, p50_s, p90_s] {
            match cell {
                Some(seconds) => write!(out, ",{seconds}")?,
                None => out.write_all(b",")?,
            }
        }
        out.write_all(b"\n")?;
    }
    out.flush()
}
