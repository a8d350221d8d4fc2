//! Judging a rollout's stage, and saying what is to become of it.
//!
//! One side is always the record. The other is a fork of it: under the candidate while that is in
//! shadow, and under the baseline afterwards.

use std::collections::BTreeMap;

use duly_core::{Act, Manoeuvre, Rollout, Span, Stage, Steer, Time};
use serde::{Deserialize, Serialize};

use super::guards::Contest;
use super::reading::{Reading, Verdict};
use crate::fork::{Fork, Halt, Reel, Service, Starts};
use crate::prose::counted;
use crate::{Chronicle, InquiryError, Stamp, Work, rough_length};

const LOOKS_IN_A_STAGE: i64 = 12;
const LEAST_BETWEEN_LOOKS: Span = Span::seconds(1);
const MOST_BETWEEN_LOOKS: Span = Span::minutes(60);
/// Of a stage that outlasts its length for want of jobs, only so much is judged.
const LONGEST_STRETCH: Span = Span::days(30);
/// While a guard is unclear, a stage goes on for up to so many times its length.
const LENGTHS_IF_UNCLEAR: i64 = 3;
/// A stretch that takes too much work is cut to its last quarter, so many times.
const MOST_CUTS: u32 = 4;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Assessment {
    pub since: Stamp,
    pub until: Stamp,
    /// Those that the candidate is for, and that waited or started.
    pub jobs: usize,
    /// In shadow, the submissions that the candidate would have turned away.
    pub refused: u64,
    pub readings: Vec<Reading>,
}

/// When the guards next look, if they last did at `last`.
pub fn next_look(rollout: &Rollout, last: Time) -> Time {
    let (last, length) = (last.max(rollout.since), rollout.guards.stage_length.0);
    let gap = Span(length.max(last - rollout.since).0 / LOOKS_IN_A_STAGE);
    let next = last + gap.clamp(LEAST_BETWEEN_LOOKS, MOST_BETWEEN_LOOKS);
    Some(rollout.since + length).filter(|end| *end > last).map_or(next, |end| end.min(next))
}

/// What the guards ask for now, if a rollout is under way and is to go on or to end.
pub fn look_at_rollout(chronicle: &dyn Chronicle) -> Result<Option<Steer>, InquiryError> {
    let Some(rollout) = chronicle.state().rollout() else { return Ok(None) };
    let assessment = Assessment::of(chronicle, rollout)?;
    Ok(assessment.steer(rollout, chronicle.state().policy_version()))
}

impl Assessment {
    pub fn of(chronicle: &dyn Chronicle, rollout: &Rollout) -> Result<Self, InquiryError> {
        let now = chronicle.state().now();
        let kept = chronicle.horizon()?.map_or(Time::MIN, |it| it.since);
        let longest = LONGEST_STRETCH.max(rollout.guards.stage_length.0);
        let (mut since, mut cuts) = (rollout.since.max(now - longest).max(kept), 0);
        loop {
            match Self::over(chronicle, rollout, since) {
                Ok(assessment) => return Ok(assessment),
                Err(Halt::Store(error)) => return Err(error.into()),
                Err(Halt::OutOfWork) if cuts < MOST_CUTS => {
                    (since, cuts) = (now - Span((now - since).0 / 4), cuts + 1);
                }
                Err(halt) => {
                    return Err(InquiryError::Invalid(format!(
                        "the stage cannot be judged: {halt}"
                    )));
                }
            }
        }
    }

    fn over(chronicle: &dyn Chronicle, rollout: &Rollout, since: Time) -> Result<Self, Halt> {
        let (state, work, same_ids) = (chronicle.state(), &Work::default(), &BTreeMap::new());
        let (now, canary) = (state.now(), &rollout.canary);
        // The first entry of all makes the cluster.
        let first = chronicle.length_before(since)?.max(1) + 1;
        let mut reel = Reel::open(chronicle, (first, since), Starts::default(), work)?;
        let mut recorded = Service::from(&reel.state, since);
        while reel.peek()?.is_some() {
            reel.advance(|state, at, fact| recorded.see(state, at, fact, same_ids))?;
        }
        let (recorded, tape) = (recorded.close(state, now, same_ids), reel.finish(now)?);
        let is_shadow = rollout.stage == Stage::Shadow;
        let other = if is_shadow { &canary.candidate } else { &canary.baseline };
        let played = Fork::service_under(&tape, other, now, work)?;
        let (candidate, baseline) =
            if is_shadow { (&played, &recorded) } else { (&recorded, &played) };
        let cluster = state.cluster();
        let contest = Contest { rollout, cluster, length: now - since, candidate, baseline };

        let chosen = if rollout.stage == Stage::Partitions { &canary.partitions[..] } else { &[] };
        let mut readings = contest.readings(chosen);
        if !chosen.is_empty() {
            readings.extend(contest.readings(&[]));
        }
        readings.push(contest.promises());
        let (jobs, refused) = (contest.jobs_in(chosen).len(), candidate.refused);
        Ok(Self { since: Stamp(since), until: Stamp(now), jobs, refused, readings })
    }

    pub fn steer(&self, rollout: &Rollout, version: u32) -> Option<Steer> {
        let (guards, now) = (&rollout.guards, self.until.0);
        let (jobs, length) = (counted(self.jobs, "job"), rough_length(now - self.since.0));
        let words = |verdict| -> String {
            let own = self.readings.iter().filter(|it| it.verdict == verdict);
            own.flat_map(|it| ["\n".to_owned(), it.words()]).collect()
        };
        let (trips, doubts) = (words(Verdict::Trips), words(Verdict::Unclear));
        let lengths = if doubts.is_empty() { 1 } else { LENGTHS_IF_UNCLEAR };
        let (manoeuvre, reason) = if !trips.is_empty() {
            let name = &rollout.canary.candidate.name;
            let judged = format!("Policy {name} was judged on {jobs} over {length}.");
            (Manoeuvre::Abort, judged + &trips)
        } else if now >= rollout.since + Span(guards.stage_length.0.0 * lengths)
            && self.jobs >= guards.min_jobs as usize
        {
            let refused = match self.refused {
                0 => String::new(),
                count => format!(" It would have refused {count} more."),
            };
            (
                Manoeuvre::Advance,
                format!("No guard tripped on {jobs} over {length}.{refused}{doubts}"),
            )
        } else {
            return None;
        };
        let reason = reason.chars().take(Act::MAX_CHARS).collect::<String>().into();
        Some(Steer { version, judged: Some(rollout.since), reason, manoeuvre })
    }
}
