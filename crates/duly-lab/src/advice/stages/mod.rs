//! Splitting a job that holds GPUs through long work without them into a chain of jobs.

mod commands;
mod phases;
mod requests;

use duly_core::{Name, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::commands::{command, plain_name};
use self::phases::Phase;
use self::requests::Need;
use super::past::{Past, Run};
use super::tryout::Tryout;
use crate::prose::{counted, listed};
use crate::rough_length;

/// Of rests between two bouts of GPU work. Each costs two more jobs.
const MOST_GAPS: usize = 2;
/// Of a job's GPU time. For less, nobody would split a script.
const LEAST_SAVED_PERCENT: i64 = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Chain {
    pub stages: Vec<Stage>,
    pub evidence: String,
    /// In each run, or each task of an array.
    pub saves_gpu_hours: f64,
    /// Of the likely wait, were each stage submitted now. It is negative where they wait longer.
    pub saves_s: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stage {
    pub name: String,
    pub uses_gpus: bool,
    /// In the median run.
    pub takes_s: i64,
    pub partition: String,
    pub wait_s: Option<i64>,
    /// For a shell, after those of the stages before it.
    pub command: String,
}

/// There is none where it would not pay. `wait` is that of the job as it is.
pub(super) fn chain(
    tryout: &Tryout,
    past: &Past,
    others: &[Name],
    wait: Option<Span>,
) -> Option<Chain> {
    let Tryout { state, wish } = *tryout;
    let is_free = !wish.spec.is_interactive && wish.request.reservation.is_none();
    (is_free && wish.size.gpus > 0 && state.policy().economy.hardware.stages).then_some(())?;
    // Each gap sends the job back to the queue for GPUs, so it may pay to leave those as they are.
    let [all, ends_only] = [MOST_GAPS, 0].map(|most_gaps| agreeing(past, most_gaps));
    let is_other = ends_only.first().map(|it| &it.1) != all.first().map(|it| &it.1);
    propose(tryout, past, &all, others, wait)
        .or_else(|| is_other.then(|| propose(tryout, past, &ends_only, others, wait))?)
}

/// The runs whose phases come in the order that two thirds of all that have readings share.
fn agreeing(past: &Past, most_gaps: usize) -> Vec<(&Run, Vec<Phase>)> {
    let measured = past.runs.iter().filter(|run| !run.series.is_empty());
    let find = |run: &Run| phases::find(&run.series, run.started..run.started + run.ran, most_gaps);
    let mut runs: Vec<_> = measured.map(|run| (run, find(run))).collect();
    let order = |phases: &[Phase]| (phases.len(), phases.first().map(|it| it.uses_gpus));
    let orders: Vec<_> = runs.iter().map(|(_, phases)| order(phases)).collect();
    runs.retain(|(_, phases)| {
        orders.iter().filter(|it| **it == order(phases)).count() * 3 >= orders.len() * 2
    });
    runs
}

fn propose(
    tryout: &Tryout,
    past: &Past,
    runs: &[(&Run, Vec<Phase>)],
    others: &[Name],
    wait: Option<Span>,
) -> Option<Chain> {
    let (wish, count) = (tryout.wish, runs.first()?.1.len());
    let longest = past.runs.iter().map(Run::worked).max()?;
    let longest = (longest, runs.iter().map(|(run, _)| run.ran).max()?);
    let need = |at: usize| Need { phases: runs.iter().map(|it| &it.1[at]).collect(), longest };
    let needs: Vec<_> = (0..count).map(need).collect();
    let total = |is_counted: fn(&Need) -> bool| -> i64 {
        needs.iter().filter(|it| is_counted(it)).map(|it| it.typical_length().as_seconds()).sum()
    };
    let (idle_s, all_s) = (total(|it| !it.uses_gpus()), total(|_| true));
    (count > 1 && idle_s * 100 >= all_s * LEAST_SAVED_PERCENT).then_some(())?;

    let is_guest = tryout.admit(&wish.request).ok()?.job.preemptible.is_some();
    let mut stages = Vec::new();
    for (position, need) in needs.iter().enumerate() {
        let placed = need.place(tryout, others, is_guest)?;
        let name = format!("{}-{}", plain_name(&wish.spec.name), role(&needs, position));
        stages.push(Stage {
            command: command(wish, &name, &placed.request, position == 0),
            name,
            uses_gpus: need.uses_gpus(),
            takes_s: need.typical_length().as_seconds(),
            partition: placed.request.partitions.join(","),
            wait_s: placed.wait.map(Span::as_seconds),
        });
    }
    let waits: Option<i64> = stages.iter().map(|it| it.wait_s).sum();
    let saves_s = wait.zip(waits).map(|(whole, waits)| whole.as_seconds() - waits);
    // Its owner is not asked to wait longer than the GPUs are freed for.
    (wait.is_none() || saves_s? >= -idle_s).then_some(())?;
    let evidence = evidence(&stages, runs.len());
    let saves_gpu_hours = (idle_s as f64 * wish.size.gpus as f64 / 36.0).round() / 100.0;
    Some(Chain { stages, evidence, saves_gpu_hours, saves_s })
}

/// Digits alone would make the stages like jobs of each other.
fn role(needs: &[Need], position: usize) -> String {
    let word = |at: usize| match needs[at].uses_gpus() {
        true => "gpu",
        false if at == 0 => "before",
        false if at + 1 == needs.len() => "after",
        false => "between",
    };
    match (0..position).filter(|at| word(*at) == word(position)).count() {
        0 => word(position).to_owned(),
        earlier => format!("{}-{}", word(position), char::from(b'a' + earlier as u8)),
    }
}

fn evidence(stages: &[Stage], runs: usize) -> String {
    let rest = |(position, stage): (usize, &Stage)| {
        let length = rough_length(Span::seconds(stage.takes_s));
        match position {
            0 => format!("the first {length}"),
            _ if position + 1 == stages.len() => format!("the last {length}"),
            _ => format!("{length} in between"),
        }
    };
    let rests: Vec<_> = stages.iter().enumerate().filter(|it| !it.1.uses_gpus).map(rest).collect();
    format!("In {}, no GPU did any work for {}.", counted(runs, "run"), listed(&rests))
}

impl Chain {
    pub const HOW_TO: &str = "Put each stage's part of the script in a file of that name, without \
        the directives that these commands give. Stages may run on different nodes, so they must \
        hand their work on through a shared file system.";

    /// What it saves.
    pub fn words(&self) -> String {
        let length = |seconds: i64| rough_length(Span::seconds(seconds.saturating_abs()));
        let wait = match self.saves_s {
            None => String::new(),
            Some(0) => ", and would wait no longer".to_owned(),
            Some(seconds @ 1..) => format!(", and would likely wait {} less", length(seconds)),
            Some(seconds) => format!(", but would likely wait {} more", length(seconds)),
        };
        let (jobs, hours) = (self.stages.len(), self.saves_gpu_hours);
        format!("As a chain of {jobs} jobs it would save {hours:.1} GPU-hours in each run{wait}.")
    }

    pub fn commands(&self) -> Vec<String> {
        self.stages.iter().map(|stage| stage.command.clone()).collect()
    }
}
