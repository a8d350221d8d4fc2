//! Playing a trace in the Standard Workload Format.

use duly_core::Policy;
use duly_lab::{Replay, Summary, Trace, replay};
use indicatif::{ProgressBar, ProgressStyle};

use super::Arguments;
use super::outputs::Outputs;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::terminal::say;
use crate::workload::trace_config;

pub fn run(trace: &Trace, policy: Option<Policy>, arguments: &Arguments) -> Result<()> {
    let Config { cluster, policy: configured, accounts, .. } =
        trace_config(trace, &arguments.workload, arguments.config.as_deref())?;

    let mut outputs = Outputs::open(arguments)?;
    let bar = progress_bar(trace.jobs.len());
    let schedule = replay(Replay {
        trace,
        cluster,
        policy: policy.unwrap_or(configured),
        accounts,
        forecasts: arguments.forecast,
        recorder: outputs.recorder().map(|recorder| recorder as _),
        progress: &|finished| bar.set_position(finished),
    });
    bar.finish_and_clear();
    let schedule = schedule?;

    if let Some((number, refusal)) = &schedule.first_refusal {
        say(format!("duly: the cluster refused some jobs; the first is {number}: {refusal}"));
    }
    let summary = Summary::of(schedule.times(trace), trace.dropped, &schedule.state);
    if summary.jobs == 0 {
        return Err(Error::new("no job could run on this cluster"));
    }
    outputs.finish(&summary, schedule.times(trace), &schedule.state)
}

/// It shows only on a terminal.
pub(super) fn progress_bar(jobs: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{bar:40} {human_pos} of {human_len} jobs, {eta} left");
    ProgressBar::new(jobs as u64).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}
