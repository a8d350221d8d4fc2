//! Another load, other hardware, and failures that did not happen.

use std::collections::BTreeMap;

use duly_core::{ClosureKind, GPU, MAX_LIMIT, Name, Span, Time};
use duly_slurm::syntax::parse_span;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use super::hardware::{Hardware, known_nodes};
use super::{Arrival, Event, Workload};
use crate::prose::counted;
use crate::rough_length;

const MOST_LOAD: f64 = 10.0;
const MOST_FAILURES: usize = 100_000;

#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "What if")]
pub struct WhatIf {
    /// Multiply the load, as by 1.2, by repeating or leaving out jobs of every size
    #[arg(long, value_name = "FACTOR")]
    load: Option<f64>,
    #[command(flatten)]
    hardware: Hardware,
    /// Fail a random node this often on average, as in 2d
    #[arg(long, value_name = "LENGTH")]
    fail_every: Option<String>,
    /// How long such a node stays down [default: 1h]
    #[arg(long, value_name = "LENGTH", requires = "fail_every")]
    repair: Option<String>,
    /// Take nodes down some time after the first submission and for a while, as in gpu[1-2]@3d+4h
    #[arg(long, value_name = "NODES@AFTER+LENGTH")]
    outage: Vec<String>,
    /// Make each job with a longer time limit checkpointable, as in 1h
    #[arg(long, value_name = "LIMIT")]
    checkpointable_over: Option<String>,
    /// For failures, resampling and the search
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
}

/// From when and until when each node is down.
type Downtimes = BTreeMap<Name, Vec<(Time, Time)>>;

impl WhatIf {
    pub(super) fn apply(&self, workload: &mut Workload, most_jobs: usize) -> Result<(), String> {
        let load = self.load.unwrap_or(1.0);
        if !(0.01..=MOST_LOAD).contains(&load) {
            return Err(format!("--load is {load}, and must be from 0.01 to {MOST_LOAD}"));
        }
        if workload.job_count() as f64 * load.max(1.0) > most_jobs as f64 {
            return Err(format!(
                "that makes over {most_jobs} jobs, which is the most that can be played"
            ));
        }
        if load != 1.0 {
            scale(workload, load)?;
        }
        if let Some(limit) = &self.checkpointable_over {
            workload.make_checkpointable(length(limit)?);
        }
        self.hardware.apply(workload)?;
        let mut downtimes = Downtimes::new();
        self.fail_at_random(workload, &mut downtimes)?;
        self.outage.iter().try_for_each(|it| take_down(it, workload, &mut downtimes))?;
        for (node, mut times) in downtimes {
            times.sort_unstable();
            times.dedup_by(|later, earlier| {
                let overlaps = later.0 <= earlier.1;
                earlier.1 = if overlaps { earlier.1.max(later.1) } else { earlier.1 };
                overlaps
            });
            for (from, until) in times {
                workload.events.push((from, Event::Close(node.clone(), ClosureKind::Down)));
                workload.events.push((until, Event::Open(node.clone())));
            }
        }
        workload.events.sort_by_key(|(at, _)| *at);
        Ok(())
    }

    fn fail_at_random(&self, workload: &mut Workload, into: &mut Downtimes) -> Result<(), String> {
        let Some(every) = &self.fail_every else { return Ok(()) };
        let (every, repair) = (length(every)?, length(self.repair.as_deref().unwrap_or("1h"))?);
        let ((from, until), nodes) = (workload.period(), &workload.cluster.nodes);
        let count = ((until - from).0 as f64 / every.0 as f64).round() as usize;
        if every == Span::ZERO || count > MOST_FAILURES {
            return Err(format!(
                "--fail-every makes over {MOST_FAILURES} failures; give a longer time"
            ));
        }
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        for _ in 0..if nodes.is_empty() { 0 } else { count } {
            let at =
                Time::from_seconds(random.random_range(from.as_seconds()..=until.as_seconds()) + 1);
            let node = &nodes[random.random_range(0..nodes.len())];
            into.entry(node.name.clone()).or_default().push((at, at + repair));
        }
        let (failures, repair) = (counted(count, "node failure"), rough_length(repair));
        workload.notes.push(format!("With {failures} at random, of {repair} each."));
        Ok(())
    }
}

fn take_down(text: &str, workload: &mut Workload, into: &mut Downtimes) -> Result<(), String> {
    let parts = text.split_once('@').and_then(|(nodes, when)| Some((nodes, when.split_once('+')?)));
    let form = || format!("--outage {text:?} is not NODES@AFTER+LENGTH, as in gpu[1-2]@3d+4h");
    let (nodes, (after, lasts)) = parts.ok_or_else(form)?;
    let (after, lasts) = (length(after)?, length(lasts)?);
    let from = workload.period().0 + after;
    for node in known_nodes(nodes, &workload.cluster)? {
        into.entry(node).or_default().push((from, from + lasts));
    }
    let (after, lasts) = (rough_length(after), rough_length(lasts));
    workload.notes.push(format!("With {nodes} down after {after}, for {lasts}."));
    Ok(())
}

/// Slurm's syntax would read a bare number as minutes, which is seldom meant here.
pub fn length(text: &str) -> Result<Span, String> {
    let is_bare = text.parse::<f64>().is_ok_and(|it| it != 0.0);
    let span = parse_span(text).ok().filter(|span| !is_bare && *span <= MAX_LIMIT);
    span.ok_or_else(|| {
        format!("{text:?} is not a length of time with its unit, such as 90m, 4h or 2d")
    })
}

/// Jobs keep their times, so days, nights and rules' hours mean what they did. Going through them
/// in order of their work gives each size its due, which a random choice would not.
fn scale(workload: &mut Workload, load: f64) -> Result<(), String> {
    let work = |job: &Arrival| {
        let request = &job.submission.request;
        let gpus =
            request.gres.iter().filter(|it| *it.name == *GPU).map(|it| it.count).sum::<u64>();
        let cpus = u64::from(request.tasks.unwrap_or(1)) * u64::from(request.cpus_per_task);
        let width = if gpus > 0 { gpus * u64::from(request.min_nodes) } else { cpus };
        let runs = job.courses.values().fold(job.course.runs, |most, it| most.max(it.runs));
        (gpus > 0, u128::from(width) * job.count() as u128 * runs.0.unsigned_abs() as u128)
    };
    let jobs = std::mem::take(&mut workload.jobs);
    let mut order: Vec<_> = (0..jobs.len()).filter(|it| !jobs[*it].is_carried).collect();
    order.sort_by_cached_key(|it| std::cmp::Reverse(work(&jobs[*it])));
    let (mut copies, due) =
        (vec![1; jobs.len()], |count: usize| (count as f64 * load).round() as usize);
    for (rank, place) in order.iter().enumerate() {
        copies[*place] = due(rank + 1) - due(rank);
    }
    workload.jobs = jobs
        .into_iter()
        .zip(copies)
        .flat_map(|(job, count)| std::iter::repeat_n(job, count))
        .collect();
    let (now, before) = (counted(due(order.len()), "submission"), order.len());
    workload.notes.push(format!("At {load} times the load: {now} in the place of {before}."));
    match workload.jobs.is_empty() {
        true => Err(format!("--load {load} leaves no job")),
        false => Ok(()),
    }
}
