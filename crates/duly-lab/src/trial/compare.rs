//! Several policies' results on one workload, side by side.

use std::collections::{BTreeMap, BTreeSet};

use clap::ValueEnum;
use duly_core::{Objectives, Policy, Span, Time};
use serde::{Deserialize, Serialize};

use super::groups::{Key, members};
use super::resample::{Draws, interval};
use super::results::seconds;
use super::sample::Sample;
use super::{
    AsRecorded, By, Figures, Group, Held, Metric, Objective, Results, Workload, objectives,
};
use crate::Stamp;

/// Of each kind, those with the most jobs are kept.
const MOST_GROUPS: usize = 100;
const MOMENTS: i64 = 80;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub workload: Played,
    /// How many stretches of time were resampled. With 0 there are no intervals.
    pub blocks: usize,
    pub seed: u64,
    pub policies: Vec<Entry>,
    /// Only for a record of Slurm's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub as_recorded: Option<AsRecorded>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Played {
    pub jobs: usize,
    pub dropped: usize,
    /// The first submission, and the last.
    pub since: Stamp,
    pub until: Stamp,
    pub nodes: usize,
    pub cpus: u64,
    pub gpus: u64,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    #[serde(flatten)]
    pub figures: Figures,
    pub first_refusal: Option<String>,
    /// At 95%.
    pub intervals: BTreeMap<Metric, [f64; 2]>,
    /// From the first policy.
    pub differences: BTreeMap<Metric, Difference>,
    pub objectives: Vec<Objective>,
    pub waits_by: BTreeMap<By, Vec<Group>>,
    /// From the 0th to the 100th.
    pub wait_percentiles_s: Vec<f64>,
    pub timeline: Vec<Moment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    pub value: f64,
    pub interval: Option<[f64; 2]>,
}

/// Means over a slice of the workload's time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    pub since: Stamp,
    /// For their first start.
    pub jobs_waiting: f64,
    pub utilisation: f64,
    pub gpu_utilisation: Option<f64>,
}

impl Difference {
    /// Whether its interval leaves out 0.
    pub fn is_clear(&self) -> bool {
        self.interval.is_some_and(|[low, high]| low > 0.0 || high < 0.0)
    }
}

impl Comparison {
    /// `results` are those of `policies`, of which there is at least one.
    pub fn of(
        workload: &Workload,
        policies: &[Policy],
        results: &[Results],
        by: &[By],
        seed: u64,
    ) -> Self {
        let draws = Draws::new(workload, seed);
        let sum_up = |results| {
            let sample = Sample::new(results, &draws.blocks);
            let drawn: Vec<_> = draws.weights.iter().map(|it| sample.figures(it)).collect();
            (sample.figures(&vec![1; draws.blocks.count()]), drawn, sample.percentiles())
        };
        let sums: Vec<_> = results.iter().map(sum_up).collect();
        let kinds: BTreeSet<_> = by.iter().copied().chain([By::Rule]).collect();
        let groups: Vec<_> =
            kinds.into_iter().map(|by| (by, grouped(results, by, &draws))).collect();
        let has_objectives = |policy: &&Policy| {
            policy.book.objectives != Objectives::default()
                || policy.book.rules.iter().any(|rule| rule.acceptable_wait.is_some())
        };
        let period =
            (workload.period().0, results.iter().map(|it| it.period.1).max().unwrap_or_default());

        let (first, first_drawn, _) = &sums[0];
        let entry = |(place, (figures, drawn, percentiles)): (
            usize,
            &(Figures, Vec<Figures>, Vec<f64>),
        )| {
            let (policy, results) = (&policies[place], &results[place]);
            let metrics = || Metric::value_variants().iter().copied();
            let own_interval = |metric: Metric| {
                Some((metric, interval(drawn.iter().filter_map(|it| metric.of(it)))?))
            };
            let difference = |metric: Metric| {
                let minus = |(own, first)| Some(metric.of(own)? - metric.of(first)?);
                let paired = drawn.iter().zip(first_drawn).filter(|_| metric.has_interval());
                let (value, interval) =
                    (minus((figures, first))?, interval(paired.filter_map(minus)));
                Some((metric, Difference { value, interval }))
            };
            let waits_by: BTreeMap<_, _> =
                groups.iter().map(|(by, all)| (*by, all[place].clone())).collect();
            // A baseline states none, and is held to those of the policy that it is compared with.
            let judge = [policy].into_iter().chain(policies).find(has_objectives).unwrap_or(policy);
            let namesakes = policies[..place].iter().filter(|it| it.name == policy.name).count();
            Entry {
                name: match namesakes {
                    0 => policy.name.to_string(),
                    earlier => format!("{} ({})", policy.name, earlier + 1),
                },
                figures: figures.clone(),
                first_refusal: results
                    .first_refusal
                    .as_ref()
                    .map(|(job, it)| format!("job {job}: {it}")),
                intervals: metrics()
                    .filter(|it| it.has_interval())
                    .filter_map(own_interval)
                    .collect(),
                differences: metrics().filter(|_| place > 0).filter_map(difference).collect(),
                objectives: objectives(judge, figures, &waits_by[&By::Rule]),
                waits_by,
                wait_percentiles_s: percentiles.clone(),
                timeline: timeline(results, period),
            }
        };
        let ((since, until), size) = (workload.period(), Held::of_cluster(&workload.cluster));
        Self {
            workload: Played {
                jobs: results[0].jobs.iter().filter(|job| job.counts).count(),
                dropped: workload.dropped,
                since: since.into(),
                until: until.into(),
                nodes: workload.cluster.nodes.len(),
                cpus: size.cpus as u64,
                gpus: size.gpus as u64,
                notes: workload.notes.clone(),
            },
            blocks: if draws.weights.is_empty() { 0 } else { draws.blocks.count() },
            seed,
            as_recorded: AsRecorded::of(workload),
            policies: sums.iter().enumerate().map(entry).collect(),
        }
    }
}

/// For each policy. A rule's group is the jobs that it touched under any of them.
fn grouped(results: &[Results], by: By, draws: &Draws) -> Vec<Vec<Group>> {
    let mut each: Vec<_> = results.iter().map(|it| members(it, by)).collect();
    if by == By::Rule {
        let mut all = BTreeMap::<Key, BTreeSet<usize>>::new();
        each.iter()
            .flatten()
            .for_each(|(key, rows)| all.entry(key.clone()).or_default().extend(rows));
        each.fill(all.into_iter().map(|(key, rows)| (key, rows.into_iter().collect())).collect());
    }
    let mut sizes = BTreeMap::<&Key, usize>::new();
    each.iter().flatten().for_each(|(key, rows)| *sizes.entry(key).or_default() += rows.len());
    let mut kept: Vec<_> = sizes.keys().copied().collect();
    kept.sort_by_key(|key| std::cmp::Reverse(sizes[key]));
    // Every rule is kept, since each may have an objective.
    kept.truncate(if by == By::Rule { usize::MAX } else { MOST_GROUPS });
    kept.sort();
    let of_policy = |(members, results): (&BTreeMap<Key, Vec<usize>>, &Results)| {
        let group = |key: &&Key| {
            let rows = members.get(*key)?;
            let mean_wait_interval_s = draws.of_mean_wait(results, rows);
            Some(Group { mean_wait_interval_s, ..Group::of(key, rows, results)? })
        };
        kept.iter().filter_map(group).collect()
    };
    each.iter().zip(results).map(of_policy).collect()
}

fn timeline(results: &Results, (from, until): (Time, Time)) -> Vec<Moment> {
    let step = Span((until - from).0 / MOMENTS + 1);
    let edges: Vec<_> = (0..=MOMENTS).map(|it| from + Span(step.0 * it)).collect();
    let mut waited = vec![0.0; MOMENTS as usize];
    for job in &results.jobs {
        let Some(started) = job.started.filter(|it| *it > job.eligible) else { continue };
        let first = ((job.eligible - from).0 / step.0).max(0) as usize;
        let slices = edges.windows(2).zip(&mut waited).skip(first);
        for (edge, sum) in slices.take_while(|(edge, _)| edge[0] < started) {
            *sum += seconds(started.min(edge[1]) - job.eligible.max(edge[0]));
        }
    }
    let part =
        |amount: f64, whole: f64| (whole > 0.0).then(|| (amount / whole * 1e3).round() / 1e3);
    let slices = edges.iter().zip(waited).zip(results.use_between(&edges));
    (slices.map(|((since, waited), (used, offered))| Moment {
        since: Stamp(*since),
        jobs_waiting: part(waited, seconds(step)).unwrap_or(0.0),
        utilisation: part(used.cpus, offered.cpus).unwrap_or(0.0),
        gpu_utilisation: part(used.gpus, offered.gpus),
    }))
    .collect()
}
