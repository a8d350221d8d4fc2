//! Searching a policy's settings on one period, and judging the winner on a later one.

mod goal;
mod grid;
mod setting;

use std::collections::BTreeMap;

use duly_core::Policy;
use goal::{Constraint, Focus, broken};
use grid::{Grid, Point};
use serde::{Deserialize, Serialize};
use setting::{Setting, with_value};

use super::{By, Comparison, Difference, Figures, KeepGoing, Metric, Results, Workload, play_all};
use crate::{InquiryError, Stamp};

const MOST_TRIALS: usize = 500;
const MOST_SETTINGS: usize = 12;
/// So many are played before the search looks at them, however many cores there are.
const AT_ONCE: usize = 4;
const FEWEST_JOBS: usize = 10;

#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "The search")]
pub struct Search {
    /// A setting and its values, as in plan.slots=1,4,all or rule.NAME.priority=0..2000
    #[arg(long, value_name = "KEY=VALUES", required = true)]
    vary: Vec<String>,
    /// The figure to improve: use and promises are raised, and all others lowered
    #[arg(long, value_name = "FIGURE", default_value = "mean_wait")]
    objective: Metric,
    /// Take a wait or slowdown objective over some jobs only, as in qos=urgent
    #[arg(long = "for", value_name = "KIND=NAME")]
    focus: Option<String>,
    /// A constraint, as in 'p99_wait<=12h', or 'max_wait<=1.5x' of the untuned policy's
    #[arg(long, value_name = "BOUND", default_value = "p99_wait<=1.1x")]
    keep: Vec<String>,
    /// The most candidates to play
    #[arg(long, value_name = "N", default_value_t = 24)]
    trials: usize,
    /// The percentage of the jobs to tune on; the winner is judged on the later ones
    #[arg(long, value_name = "PERCENT", default_value_t = 60)]
    tune_on: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    pub objective: Metric,
    #[serde(rename = "for")]
    pub focus: Option<String>,
    pub constraints: Vec<String>,
    /// What was submitted before this was tuned on, and the rest judges.
    pub split: Stamp,
    pub untuned: Trial,
    /// The best first, and those that break a constraint last.
    pub trials: Vec<Trial>,
    /// Combinations that make no valid policy.
    pub invalid: usize,
    /// There is none unless a trial beat the untuned policy within the constraints.
    pub winner: Option<Winner>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// Each value as TOML.
    pub settings: BTreeMap<String, String>,
    pub value: f64,
    pub broken: Vec<String>,
}

/// All its figures are of the later period.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Winner {
    pub settings: BTreeMap<String, String>,
    /// Its file.
    pub policy: String,
    pub untuned_value: f64,
    pub value: f64,
    pub difference: Difference,
    pub broken: Vec<String>,
    /// It is better beyond the interval's doubt, and within the constraints.
    pub is_confirmed: bool,
    pub comparison: Comparison,
}

/// A search, with its words read.
struct Plan {
    objective: Metric,
    settings: Vec<Setting>,
    constraints: Vec<Constraint>,
    focus: Option<Focus>,
}

impl Search {
    fn plan(&self) -> Result<Plan, String> {
        if !(1..=MOST_TRIALS).contains(&self.trials) || !(10..=90).contains(&self.tune_on) {
            return Err(format!(
                "--trials must be from 1 to {MOST_TRIALS}, and --tune-on from 10 to 90"
            ));
        }
        if !(1..=MOST_SETTINGS).contains(&self.vary.len()) {
            return Err(format!("from 1 to {MOST_SETTINGS} settings can be varied at once"));
        }
        if self.focus.is_some() && self.objective > Metric::Slowdown {
            return Err("--for goes only with a wait or the slowdown".to_owned());
        }
        Ok(Plan {
            objective: self.objective,
            settings: self.vary.iter().map(|it| Setting::parse(it)).collect::<Result<_, _>>()?,
            constraints: self
                .keep
                .iter()
                .map(|it| Constraint::parse(it))
                .collect::<Result<_, _>>()?,
            focus: self.focus.as_deref().map(Focus::parse).transpose()?,
        })
    }

    pub(super) fn run(
        &self,
        mut workload: Workload,
        base: Policy,
        seed: u64,
        keep_going: KeepGoing,
    ) -> Result<Tuning, InquiryError> {
        let plan = self.plan().map_err(InquiryError::Invalid)?;
        let jobs =
            &workload.jobs[workload.jobs.partition_point(|it| it.at < workload.counts_from)..];
        let split = jobs.get(jobs.len() * self.tune_on / 100).map_or(workload.begins, |job| job.at);
        let earlier = jobs.partition_point(|job| job.at < split);
        if earlier.min(jobs.len() - earlier) < FEWEST_JOBS {
            let cause = format!(
                "tuning needs {FEWEST_JOBS} submissions to tune on, and as many later ones to judge by"
            );
            return Err(InquiryError::Invalid(cause));
        }
        let mut early = workload.clone();
        early.end_at(split);
        let mut played = play_all(&early, std::slice::from_ref(&base), keep_going)?.remove(0);
        let figures = Figures::of(&played);
        let untuned = plan.trial(BTreeMap::new(), &mut played, &figures).ok_or_else(|| {
            InquiryError::Invalid("no job of the earlier period bears on that objective".to_owned())
        })?;

        let sizes = plan.settings.iter().map(|it| it.values.len()).collect();
        let (mut grid, mut tried) = (Grid::new(sizes, seed), Vec::<(Trial, Point, Policy)>::new());
        let (mut mistakes, mut left) = (Vec::new(), self.trials);
        while left > 0 && mistakes.len() < MOST_TRIALS {
            // The first half looks everywhere, and the second around the best so far.
            let best = tried.first().map(|it| &it.1).filter(|_| left * 2 <= self.trials);
            let points: Vec<_> = (0..AT_ONCE.min(left)).map_while(|_| grid.next(best)).collect();
            if points.is_empty() {
                break;
            }
            let valid = |point: Point| {
                let policy =
                    plan.policy(&base, &point).map_err(|cause| mistakes.push(cause)).ok()?;
                Some((point, policy))
            };
            let (points, policies): (Vec<_>, Vec<_>) = points.into_iter().filter_map(valid).unzip();
            left -= policies.len();
            let played = play_all(&early, &policies, keep_going)?;
            for ((point, policy), mut results) in points.into_iter().zip(policies).zip(played) {
                let trial = plan.trial(plan.named(&point), &mut results, &figures);
                tried.extend(trial.map(|trial| (trial, point, policy)));
            }
            tried.sort_by(|a, b| plan.rank(&a.0, &b.0).then(a.1.cmp(&b.1)));
        }
        if let Some(cause) = mistakes.first().filter(|_| left == self.trials) {
            return Err(InquiryError::Invalid(format!(
                "those settings make no valid policy: {cause}"
            )));
        }

        workload.counts_from = split;
        let best = tried
            .first()
            .filter(|(it, ..)| it.broken.is_empty() && plan.rank(it, &untuned).is_lt());
        let judge = |(trial, _, policy): &(Trial, _, Policy)| {
            let policies = [base, policy.clone()];
            let played = play_all(&workload, &policies, keep_going)?;
            Ok::<_, InquiryError>(plan.judge(&workload, &policies, played, trial, seed))
        };
        Ok(Tuning {
            objective: self.objective,
            focus: self.focus.clone(),
            constraints: self.keep.clone(),
            split: split.into(),
            winner: best.map(judge).transpose()?,
            untuned,
            trials: tried.into_iter().map(|(trial, ..)| trial).collect(),
            invalid: mistakes.len(),
        })
    }
}

impl Plan {
    fn named(&self, point: &Point) -> BTreeMap<String, String> {
        let settings = self.settings.iter().zip(point);
        settings.map(|(it, place)| (it.key.clone(), it.values[*place].to_string())).collect()
    }

    fn policy(&self, base: &Policy, point: &Point) -> Result<Policy, String> {
        let mut text = with_value(&base.text, "name", &format!("{}-tuned", base.name).into())?;
        for (setting, place) in self.settings.iter().zip(point) {
            text = with_value(&text, &setting.key, &setting.values[*place])?;
        }
        Policy::parse(&text).map_err(|it| it.message)
    }

    /// `None` if it has no figure for the objective.
    fn trial(
        &self,
        settings: BTreeMap<String, String>,
        results: &mut Results,
        untuned: &Figures,
    ) -> Option<Trial> {
        let broken = broken(&self.constraints, &Figures::of(results), untuned);
        self.focus.iter().for_each(|focus| focus.narrow(results));
        let figures = Some(Figures::of(results)).filter(|it| it.jobs > 0)?;
        Some(Trial { settings, value: self.objective.of(&figures)?, broken })
    }

    /// The better is the lesser.
    fn rank(&self, one: &Trial, other: &Trial) -> std::cmp::Ordering {
        let by_value = self.cost(one.value).total_cmp(&self.cost(other.value));
        one.broken.len().cmp(&other.broken.len()).then(by_value)
    }

    fn cost(&self, value: f64) -> f64 {
        if self.objective.is_better_higher() { -value } else { value }
    }

    fn judge(
        &self,
        workload: &Workload,
        policies: &[Policy; 2],
        mut played: Vec<Results>,
        trial: &Trial,
        seed: u64,
    ) -> Winner {
        let comparison =
            Comparison::of(workload, policies, &played, &[By::Account, By::Qos, By::Size], seed);
        let narrowed = self.focus.as_ref().map(|focus| {
            played.iter_mut().for_each(|results| focus.narrow(results));
            Comparison::of(workload, policies, &played, &[], seed)
        });
        let entries = &narrowed.as_ref().unwrap_or(&comparison).policies;
        let [untuned_value, value] =
            [0, 1].map(|it| self.objective.of(&entries[it].figures).unwrap_or(0.0));
        let difference = entries[1].differences.get(&self.objective).copied();
        let difference = difference.unwrap_or(Difference { value: 0.0, interval: None });
        let [before, after] = [0, 1].map(|it| &comparison.policies[it].figures);
        let broken = broken(&self.constraints, after, before);
        Winner {
            settings: trial.settings.clone(),
            policy: policies[1].text.to_string(),
            untuned_value,
            value,
            difference,
            is_confirmed: broken.is_empty()
                && difference.is_clear()
                && self.cost(difference.value) < 0.0,
            broken,
            comparison,
        }
    }
}
