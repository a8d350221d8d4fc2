//! What a search is after, and what it must not give up for that.

use clap::ValueEnum;
use duly_core::{NORMAL_QOS, ROOT_ACCOUNT};

use crate::trial::metric::Unit;
use crate::trial::results::seconds;
use crate::trial::what_if::length;
use crate::trial::{Figures, JobResult, Metric, Results};

/// As in `p99_wait<=12h`, `gpu_use>=80%`, or `max_wait<=1.5x` of the untuned policy's.
pub(super) struct Constraint {
    pub text: String,
    metric: Metric,
    is_ceiling: bool,
    bound: f64,
    is_relative: bool,
}

impl Constraint {
    pub fn parse(text: &str) -> Result<Self, String> {
        let form =
            || format!("--keep {text:?} is not like p99_wait<=12h, gpu_use>=80% or max_wait<=1.5x");
        let (name, bound) = text.split_once("<=").or(text.split_once(">=")).ok_or_else(form)?;
        let metric = Metric::from_str(name.trim(), true).map_err(|_| {
            let all = Metric::value_variants().iter().filter_map(Metric::to_possible_value);
            let all: Vec<_> = all.map(|it| it.get_name().to_owned()).collect();
            format!("there is no figure {name:?}; there are {}", all.join(", "))
        })?;
        let (bound, number) =
            (bound.trim(), |it: &str| it.parse::<f64>().ok().filter(|it| it.is_finite()));
        let value = match (bound.strip_suffix('x'), metric.unit()) {
            (Some(factor), _) => number(factor),
            (None, Unit::Seconds) => Some(seconds(length(bound)?)),
            (None, Unit::Part) => bound.strip_suffix('%').and_then(number).map(|it| it / 100.0),
            (None, Unit::Plain) => number(bound),
        };
        let (is_ceiling, is_relative) = (text.contains("<="), bound.ends_with('x'));
        Ok(Self {
            text: text.to_owned(),
            metric,
            is_ceiling,
            bound: value.ok_or_else(form)?,
            is_relative,
        })
    }

    fn holds(&self, figures: &Figures, untuned: &Figures) -> bool {
        let base = if self.is_relative { self.metric.of(untuned) } else { Some(1.0) };
        let Some((got, base)) = self.metric.of(figures).zip(base) else { return true };
        if self.is_ceiling { got <= self.bound * base } else { got >= self.bound * base }
    }
}

/// Refusing or stranding the jobs that would wait longest is no way to win.
pub(super) fn broken(
    constraints: &[Constraint],
    figures: &Figures,
    untuned: &Figures,
) -> Vec<String> {
    let lost = |it: &Figures| it.refused + it.never_started + it.killed;
    let broken =
        constraints.iter().filter(|it| !it.holds(figures, untuned)).map(|it| it.text.clone());
    broken.chain((lost(figures) > lost(untuned)).then(|| "no more jobs lost".to_owned())).collect()
}

/// The jobs that the objective is about, as in `qos=urgent`.
pub(super) struct Focus {
    of: fn(&JobResult) -> &str,
    name: String,
}

impl Focus {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (kind, name) = text.split_once('=').unwrap_or_default();
        let of: fn(&JobResult) -> &str = match kind {
            "user" => |job| &job.spec.owner.name,
            "account" => |job| job.spec.account.as_deref().unwrap_or(ROOT_ACCOUNT),
            "qos" => |job| job.spec.qos.as_deref().unwrap_or(NORMAL_QOS),
            "partition" => |job| job.partition.as_deref().unwrap_or_default(),
            _ => {
                return Err(format!(
                    "--for {text:?} is not user=, account=, qos= or partition= and a name"
                ));
            }
        };
        Ok(Self { of, name: name.to_owned() })
    }

    pub fn narrow(&self, results: &mut Results) {
        results.jobs.iter_mut().for_each(|job| job.counts &= (self.of)(job) == self.name);
    }
}
