//! One figure under each of the two policies, and whether it is past its limit beyond doubt.

use duly_core::Span;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rough_length;

/// Neighbours in the queue wait alike, so jobs are drawn in so many runs, and not one by one.
const BLOCKS: usize = 10;
const RESAMPLES: usize = 200;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Reading {
    pub guard: String,
    pub figure: String,
    pub unit: Unit,
    pub candidate: f64,
    pub baseline: f64,
    pub limit: f64,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Unit {
    Seconds,
    /// From 0 to 1. Here alone, more is better.
    Fraction,
    /// Of the submissions, from 0 to 1.
    Share,
    Count,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Passes,
    /// It is past its limit, but that may be chance.
    Unclear,
    Trips,
}

impl Reading {
    /// `is_sure` is asked only if it is past its limit.
    pub(super) fn new(
        (guard, figure): (&str, String),
        unit: Unit,
        [candidate, baseline, limit]: [f64; 3],
        is_sure: impl FnOnce() -> bool,
    ) -> Self {
        let is_past = if unit == Unit::Fraction { candidate < limit } else { candidate > limit };
        let verdict = match is_past.then(is_sure) {
            None => Verdict::Passes,
            Some(false) => Verdict::Unclear,
            Some(true) => Verdict::Trips,
        };
        Self { guard: guard.to_owned(), figure, unit, candidate, baseline, limit, verdict }
    }

    pub fn spell(&self, value: f64) -> String {
        match self.unit {
            Unit::Seconds => rough_length(Span::seconds(value.round() as i64)),
            Unit::Fraction => format!("{:.0}%", value * 100.0),
            Unit::Share => format!("{}%", (value * 1000.0).round() / 10.0),
            Unit::Count => value.to_string(),
        }
    }

    pub fn words(&self) -> String {
        let [candidate, baseline, limit] =
            [self.candidate, self.baseline, self.limit].map(|it| self.spell(it));
        let verb = if self.verdict == Verdict::Trips { "tripped" } else { "was unclear" };
        format!(
            "Guard {} {verb}: {} came to {candidate}, against {baseline} under the baseline and a \
             limit of {limit}.",
            self.guard, self.figure
        )
    }
}

/// Whether it holds in that percentage of seeded resamples. Whoever has a guard judge fewer
/// items than there are blocks gets what those show.
pub(super) fn holds_in_resamples<T: Copy>(
    items: &[T],
    percent: usize,
    holds: impl Fn(&[T]) -> bool,
) -> bool {
    if items.len() < BLOCKS {
        return holds(items);
    }
    let block =
        |number: usize| &items[number * items.len() / BLOCKS..(number + 1) * items.len() / BLOCKS];
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let mut resample = || -> Vec<T> {
        (0..BLOCKS).flat_map(|_| block(random.random_range(0..BLOCKS))).copied().collect()
    };
    let mut failures = (0..RESAMPLES).filter(|_| !holds(&resample()));
    failures.nth(RESAMPLES * (100 - percent) / 100).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_bad_spell_is_not_enough() {
        let is_sure = |bad: usize| {
            let waits: Vec<_> = (0..100).map(|job| if job < bad { 60 } else { 0 }).collect();
            holds_in_resamples(&waits, 95, |it| it.iter().sum::<usize>() > 5 * it.len())
        };
        assert_eq!([10, 50].map(is_sure), [false, true]);
    }
}
