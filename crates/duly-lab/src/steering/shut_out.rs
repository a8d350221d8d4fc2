//! The guards on jobs that a candidate refuses or can never start. Such a job has no wait to judge.
//!
//! They count submissions, so that one array weighs no more than one job.

use std::collections::BTreeSet;
use std::sync::Arc;

use duly_core::{Fact, Measure, Name, Span, State, Submitted, Time, Tolerance, admit};

use super::guards::Contest;
use super::reading::{Reading, Unit, holds_in_resamples};
use crate::fork::Halt;
use crate::prose::counted;
use crate::{Chronicle, Work};

const PAGE: usize = 512;
const MOST_TRIED_AGAIN: usize = 10_000;

impl Contest<'_> {
    /// For each submission, in order, whether the candidate alone refuses it.
    pub fn refused(&self) -> Vec<bool> {
        let accepted = self.baseline.submitted.difference(&self.baseline.refused);
        accepted.map(|it| self.candidate.refused.contains(it)).collect()
    }

    pub fn refusals(&self) -> Option<Reading> {
        let names = ("refusals", "the submissions refused".to_owned());
        self.share(names, self.rollout.guards.refusals, &self.refused())
    }

    /// A real refusal is in no record. So once the candidate is in force, it is held against what
    /// was submitted in the same hours of the days before the stage.
    pub fn refusals_of_earlier_days(
        &self,
        chronicle: &dyn Chronicle,
        partitions: &[Name],
        work: &Work,
    ) -> Result<Option<Reading>, Halt> {
        let (state, tolerance) = (chronicle.state(), self.rollout.guards.refusals);
        let days = self.length.0 / Span::days(1).0 + 1;
        let (now, shift) = (state.now(), Span::days(days));
        let mut earlier = submissions(chronicle, now - shift - self.length, now - shift, work)?;
        earlier.retain(|(_, it)| is_within(&it.request.partitions, partitions));
        if earlier.is_empty() || tolerance.0.is_none() {
            return Ok(None);
        }
        let mut baseline = state.clone();
        baseline.apply(now, &Fact::PolicyActivated(Arc::clone(&self.rollout.canary.baseline)))?;
        let is_refused = |(at, job): &(Time, Submitted)| {
            refuses(state, *at + shift, job) && !refuses(&baseline, *at + shift, job)
        };
        let refused: Vec<_> = earlier.iter().map(is_refused).collect();
        let figure = format!("the refusals of what came {} before", counted(days as usize, "day"));
        Ok(self.share(("refusals", figure), tolerance, &refused))
    }

    pub fn stranded(&self, partitions: &[Name]) -> Option<Reading> {
        let waits = self.candidate.waits.iter();
        let own = waits.filter(|(_, wait)| is_within(&wait.request.partitions, partitions));
        let origins: BTreeSet<_> = own.map(|(task, _)| task.origin).collect();
        let is_stranded =
            |it| self.candidate.stranded.contains(it) && !self.baseline.stranded.contains(it);
        let stranded: Vec<_> = origins.iter().map(is_stranded).collect();
        let names = ("stranded", "the submissions that cannot start".to_owned());
        self.share(names, self.rollout.guards.stranded, &stranded)
    }

    /// There is no reading while none is shut out.
    fn share(&self, names: (&str, String), most: Tolerance, are_out: &[bool]) -> Option<Reading> {
        let limit = most.as_fraction().filter(|_| are_out.contains(&true))?;
        let share = |all: &[bool]| all.iter().filter(|it| **it).count() as f64 / all.len() as f64;
        let is_enough = match self.is_early() {
            true => are_out.len() >= self.rollout.guards.min_jobs as usize,
            false => self.is_enough_for_a_group(are_out),
        };
        let is_sure =
            || is_enough && holds_in_resamples(are_out, self.sureness(), |it| share(it) > limit);
        Some(Reading::new(names, Unit::Share, [share(are_out), 0.0, limit], is_sure))
    }
}

/// With none chosen, every job is.
pub(super) fn is_within(own: &[Name], chosen: &[Name]) -> bool {
    chosen.is_empty() || own.iter().all(|it| chosen.contains(it))
}

/// What others have queued by now says nothing of that day.
fn refuses(state: &State, at: Time, job: &Submitted) -> bool {
    let refusal = admit::treat_again(state, at, &mut job.clone()).err();
    refusal.is_some_and(|it| it.breach.is_none_or(|it| it.measure != Measure::SubmittedJobs))
}

fn submissions(
    chronicle: &dyn Chronicle,
    since: Time,
    until: Time,
    work: &Work,
) -> Result<Vec<(Time, Submitted)>, Halt> {
    let mut length = chronicle.length_before(since)?.max(chronicle.pruned_length()?);
    let mut found = Vec::new();
    while found.len() < MOST_TRIED_AGAIN {
        let mut page = chronicle.entries(length + 1, PAGE)?;
        page.retain(|entry| entry.at <= until);
        if page.is_empty() {
            break;
        }
        length += page.len() as u64;
        for entry in page {
            work.spend(entry.facts.len() as u64)?;
            found.extend(entry.facts.into_iter().filter_map(|fact| match fact {
                Fact::Submitted(submitted) => Some((entry.at, submitted)),
                _ => None,
            }));
        }
    }
    Ok(found)
}
