//! Playing a workload whose jobs ask for more than processors.

use duly_core::Policy;
use duly_lab::Summary;
use duly_lab::trial::{Figures, Setup, play_with};

use super::Arguments;
use super::outputs::Outputs;
use super::trace::progress_bar;
use crate::error::{Error, Result};
use crate::terminal::{say, say_notes};
use crate::workload::Input;

pub fn run(input: Input, policy: Option<Policy>, arguments: &Arguments) -> Result<()> {
    let mut workload = input.workload(arguments.config.as_deref(), &arguments.options)?;
    arguments.checkpointable_over.inspect(|over| workload.make_checkpointable(*over));
    say_notes(&workload.notes);
    let mut outputs = Outputs::open(arguments)?;
    let bar = progress_bar(workload.job_count());
    let keep_going = |ended| {
        bar.inc(ended);
        true
    };
    let recorder = outputs.recorder().map(|recorder| recorder as _);
    let setup = Setup { forecasts: arguments.forecast, recorder, keep_going: &keep_going };
    let results = play_with(&workload, policy.as_ref().unwrap_or(&workload.policy), setup);
    bar.finish_and_clear();
    let results = results?;

    if let Some((number, refusal)) = &results.first_refusal {
        say(format!("duly: the cluster refused some jobs; the first is {number}: {refusal}"));
    }
    let times = || results.times(workload.begins);
    let summary = Summary {
        gpu_utilisation: Figures::of(&results).gpu_utilisation,
        ..Summary::of(times(), workload.dropped, &results.state)
    };
    if summary.jobs == 0 {
        return Err(Error::new("no job could run on this cluster"));
    }
    outputs.finish(&summary, times(), &results.state)
}
