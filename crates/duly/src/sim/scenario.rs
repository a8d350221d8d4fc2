//! Playing a scenario.

use std::path::Path;

use duly_core::{JobQuery, Policy, State, Status};
use duly_lab::{Finale, Line, Play, Scenario, Summary, job_label, play_with_files};
use duly_slurm::Failure;
use duly_slurm::report::{harmless, reason_of};
use duly_slurm::syntax::state_name;

use super::Arguments;
use super::outputs::Outputs;
use crate::config::{self, Config, Source};
use crate::error::{OnFile, Result};
use crate::terminal::{print, say};
use crate::workload::needing_nodes;

/// How many of the jobs that a run leaves unfinished are named.
const MOST_NAMED: usize = 10;

pub fn run(mut scenario: Scenario, policy: Option<Policy>, arguments: &Arguments) -> Result<()> {
    let Arguments { workload, config, json, .. } = arguments;
    arguments.checkpointable_over.inspect(|over| scenario.make_checkpointable(*over));
    let defaults = || needing_nodes("a scenario");
    let Config { cluster, policy: configured, accounts, .. } =
        config::load(config.as_deref(), defaults())?;
    let configure = || {
        let Config { cluster, policy: configured, .. } =
            config::read(config.as_deref(), defaults()).map_err(|error| error.cause)?;
        Ok((cluster, policy.clone().unwrap_or(configured)))
    };

    let mut outputs = Outputs::open(arguments)?;
    let mut printed = Ok(());
    let mut report = |line: &Line, out: &[u8], refusal: Option<Failure>| {
        if !out.is_empty() {
            let text = format!(
                "$ {}\n{}\n",
                harmless(&line.text),
                String::from_utf8_lossy(out).trim_end_matches('\n')
            );
            // With --json, standard output is for the summary alone.
            if *json {
                text.lines().for_each(say);
            } else if printed.is_ok() {
                printed = print(&text);
            }
        }
        if let Some(Failure { lines, causes, .. }) = refusal {
            let place = format!("duly: {}:{}:", workload.display(), line.number);
            say(format!("{place} refused: {}", line.text));
            let words = lines.iter().chain(&causes).flat_map(|text| text.lines());
            words.for_each(|words| say(format!("{place}   {words}")));
        }
    };
    let read = |path: &Path| {
        let path = workload.parent().unwrap_or(Path::new("")).join(path);
        Source::text_of(&path).cannot("read", &path).map_err(|error| error.cause)
    };
    let Finale { jobs, state } = play_with_files(
        &read,
        accounts,
        Play {
            scenario: &scenario,
            cluster,
            policy: policy.clone().unwrap_or(configured),
            forecasts: arguments.forecast,
            configure: &configure,
            recorder: outputs.recorder().map(|recorder| recorder as _),
            report: &mut report,
        },
    )?;
    printed?;
    name_unfinished(&state);
    outputs.finish(&Summary::of(jobs.iter().copied(), 0, &state), jobs.into_iter(), &state)
}

fn name_unfinished(state: &State) {
    for job in state.views(&JobQuery::default()).take(MOST_NAMED) {
        let why = match job.status() {
            Status::Waiting => format!(" ({})", reason_of(&job)),
            Status::Running => ", with no time limit and no runs=".to_owned(),
            _ => String::new(),
        };
        let (label, state) = (job_label(&job), state_name(job.status()));
        say(format!("duly: the run ends with job {label} still {state}{why}"));
    }
    if state.job_count() > MOST_NAMED {
        say(format!("duly: {} more are unfinished", state.job_count() - MOST_NAMED));
    }
}
