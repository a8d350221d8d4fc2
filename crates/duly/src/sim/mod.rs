//! `duly sim`: plays a trace or a scenario in virtual time.

mod outputs;
pub mod saving;
mod scenario;
mod trace;
mod workload;

use std::path::{Path, PathBuf};

use duly_core::Span;

use crate::config;
use crate::error::Result;
use crate::workload::{Input, Kind, Options};

#[derive(clap::Args)]
pub struct Arguments {
    /// A scenario, an sacct export, or an SWF, Philly or Alibaba trace, plain or gzipped
    workload: PathBuf,
    /// default, guaranteed, multifactor, conservative, easy, fcfs, sjf, static or a policy file [default: the config's, or default]
    #[arg(long, value_name = "NAME|FILE")]
    policy: Option<PathBuf>,
    /// The cluster to play it on [default for a trace: one node of its MaxProcs CPUs, no margins]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Save the run, for `sacct`, `duly card` and `duly verify` with --dir DIR
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Write each job's times as CSV
    #[arg(long, value_name = "FILE")]
    jobs_out: Option<PathBuf>,
    /// Forecast starts as a live cluster does, and score the forecasts
    #[arg(long)]
    forecast: bool,
    /// Make each job with a longer time limit checkpointable, as in 1h
    #[arg(long, value_name = "LIMIT", value_parser = duly_lab::trial::length)]
    checkpointable_over: Option<Span>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: Options,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { workload, policy, .. } = &arguments;
    let policy =
        policy.as_ref().map(|name| config::load_policy(name, Path::new(""))).transpose()?;
    let input = Input::open(workload)?;
    match input.kind {
        Kind::Scenario => scenario::run(input.scenario()?, policy, &arguments),
        // This way is quicker, and knows of one attempt for each job.
        Kind::Swf if arguments.checkpointable_over.is_none() => {
            trace::run(&input.trace()?, policy, &arguments)
        }
        _ => workload::run(input, policy, &arguments),
    }
}
