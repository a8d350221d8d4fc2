//! The figures of a played trace.

use std::io::{self, Write};

use serde::Serialize;

use crate::{Schedule, Trace};

/// A job shorter than this counts as this long in its slowdown.
const SLOWDOWN_FLOOR_S: i64 = 10;

/// The figures cover every job that ran: no warm-up or cool-down is left out.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    pub policy: String,
    pub processors: u64,
    pub jobs: usize,
    /// Records that cleaning left out.
    pub dropped: usize,
    /// Jobs that the cluster refused or could never start.
    pub never_started: usize,
    pub backfilled: usize,
    pub mean_wait_s: f64,
    pub median_wait_s: i64,
    pub p99_wait_s: i64,
    pub max_wait_s: i64,
    pub mean_bounded_slowdown: f64,
    /// From the first submission to the last end.
    pub utilisation: f64,
}

impl Summary {
    /// `None` if no job ran.
    pub fn of(trace: &Trace, schedule: &Schedule) -> Option<Self> {
        let ran =
            || trace.jobs.iter().zip(&schedule.jobs).filter_map(|(job, it)| Some((job, (*it)?)));
        let mut waits: Vec<_> = ran().map(|(job, played)| played.start_s - job.submit_s).collect();
        waits.sort_unstable();
        let count = waits.len();
        let slowdowns = ran().map(|(job, played)| {
            let response = played.start_s - job.submit_s + job.run_s;
            (response as f64 / job.run_s.max(SLOWDOWN_FLOOR_S) as f64).max(1.0)
        });
        let work: f64 = ran().map(|(job, _)| f64::from(job.width) * job.run_s as f64).sum();
        let last_end = ran().map(|(job, played)| played.start_s + job.run_s).max()?;
        let span = last_end - ran().next()?.0.submit_s;
        let processors =
            schedule.state.cluster().nodes.iter().map(|node| u64::from(node.cpus)).sum();
        Some(Self {
            policy: schedule.state.policy().name.to_string(),
            processors,
            jobs: count,
            dropped: trace.dropped,
            never_started: trace.jobs.len() - count,
            backfilled: ran().filter(|(_, played)| played.was_backfilled).count(),
            mean_wait_s: waits.iter().map(|wait| *wait as f64).sum::<f64>() / count as f64,
            median_wait_s: waits[count / 2],
            p99_wait_s: waits[count * 99 / 100],
            max_wait_s: waits[count - 1],
            mean_bounded_slowdown: slowdowns.sum::<f64>() / count as f64,
            utilisation: work / (processors as f64 * span as f64),
        })
    }
}

/// CSV in the trace's own job numbers and seconds. A cell is empty where there is no value.
pub fn write_jobs(trace: &Trace, schedule: &Schedule, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "job,submit,start,end,promised,p50,p90")?;
    for (job, played) in trace.jobs.iter().zip(&schedule.jobs) {
        let (number, submit) = (job.number, job.submit_s);
        match played.map(|played| played.start_s) {
            Some(start) => writeln!(out, "{number},{submit},{start},{},,,", start + job.run_s)?,
            None => writeln!(out, "{number},{submit},,,,,")?,
        }
    }
    out.flush()
}
