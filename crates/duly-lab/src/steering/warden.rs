//! Judging a rollout's stage, and saying what is to become of it.
//!
//! Both sides are forks of the record, so whatever a fork does differently is the same for both,
//! and two policies that are alike get the same figures.

use duly_core::{Act, Manoeuvre, Rollout, Span, Stage, Steer, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::guards::Contest;
use super::reading::{Reading, Verdict};
use crate::fork::{Fork, Halt, Reel, Starts};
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

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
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
        let (state, work) = (chronicle.state(), &Work::default());
        let (now, canary) = (state.now(), &rollout.canary);
        // The first entry of all makes the cluster.
        let first = chronicle.length_before(since)?.max(1) + 1;
        let mut reel = Reel::open(chronicle, (first, since), Starts::default(), work)?;
        while reel.peek()?.is_some() {
            reel.advance(|_, _, _| {})?;
        }
        let (tape, is_shadow) = (reel.finish(now)?, rollout.stage == Stage::Shadow);
        let tried = if is_shadow { &canary.candidate } else { state.policy() };
        let candidate = &Fork::service_under(&tape, tried, now, work)?;
        let baseline = &Fork::service_under(&tape, &canary.baseline, now, &Work::default())?;
        let cluster = state.cluster();
        let contest = Contest { rollout, cluster, length: now - since, candidate, baseline };

        let chosen = if rollout.stage == Stage::Partitions { &canary.partitions[..] } else { &[] };
        let mut readings = contest.readings(chosen);
        if !chosen.is_empty() {
            readings.extend(contest.readings(&[]));
        }
        readings.extend(match is_shadow {
            true => contest.refusals(),
            false => contest.refusals_of_earlier_days(chronicle, chosen, work)?,
        });
        readings.extend(contest.stranded(chosen));
        readings.push(contest.promises());
        let jobs = contest.jobs_in(chosen).len();
        let refused = contest.refused().into_iter().filter(|it| *it).count() as u64;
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
