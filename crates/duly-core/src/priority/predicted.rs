//! The predicted order: by QOS, then by how far over its share the account is, and then by turn.
//!
//! A job's turn is when it became eligible, put off by more the longer it is predicted to run. So a job
//! gains on every later arrival as it waits, and yet time alone changes no turn.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::FairShares;
use super::overuse::{self, BAND_BITS};
use crate::learned::Traits;
use crate::{Job, JobId, JobSpec, Request, Span, State, Time};

const LEVEL_BITS: u32 = 3;
const TURN_BITS: u32 = u32::BITS - LEVEL_BITS - BAND_BITS;
const LAST_TURN: u32 = (1 << TURN_BITS) - 1;

/// Turns count in these, as a nice value does. From 1969, that reaches to 2096.
const TICK: Span = Span::minutes(2);
const FIRST_TURN: Time = Time(-Span::days(365).0);
const PER_DOUBLING: Span = Span::minutes(8 * 60);
/// A job that is shorter than this gains nothing more.
const SHORTEST_S: f64 = 10.0;
/// After each of these, a job that waits counts as of the next higher QOS.
const PROMOTION: Span = Span::days(7);

pub(super) struct Ranker<'s> {
    state: &'s State,
    bands: &'s FairShares,
    now: Time,
    /// The different priorities that QOS have, ascending.
    levels: Vec<u32>,
}

impl<'s> Ranker<'s> {
    pub fn new(state: &'s State, bands: &'s FairShares, now: Time) -> Self {
        let levels: BTreeSet<_> = state.registry().qos.values().map(|qos| qos.priority).collect();
        Self { state, bands, now, levels: levels.into_iter().collect() }
    }

    /// Time for which it was held, or waited for others, earns it nothing.
    pub fn of_waiting(&self, job: &Job, is_rescued: bool) -> u32 {
        let band = if is_rescued { 0 } else { self.band(&job.spec) };
        self.in_band(band, &job.spec, &job.request, job.eligible.unwrap_or(self.now))
    }

    pub fn of_eligible(&self, spec: &JobSpec, request: &Request, since: Time) -> u32 {
        self.in_band(self.band(spec), spec, request, since)
    }

    /// Smaller jobs can keep an account over its share for ever, and so starve a wide one. So a
    /// user's oldest job goes among those within their shares, and stays there, once a job runs that
    /// came a week later and has no better claim. A mere backlog starts in turn, and gains nothing.
    pub fn rescued(&self, oldest: impl Iterator<Item = &'s Job>) -> BTreeSet<JobId> {
        let (state, mut users) = (self.state, BTreeSet::new());
        if self.bands.is_empty() {
            return BTreeSet::new();
        }
        let newest = LazyCell::new(|| {
            let mut newest = [Time::MIN; 1 << BAND_BITS];
            for job in state.running_jobs() {
                let newest = &mut newest[self.band(&job.spec) as usize];
                *newest = job.submitted.max(*newest);
            }
            newest
        });
        let is_starved = |job: &&Job| {
            let due = job.eligible.map_or(Time::MAX, |since| since + PROMOTION);
            let is_in_first_band = (!job.priority >> TURN_BITS).is_multiple_of(1 << BAND_BITS);
            let is_passed = || newest[self.band(&job.spec) as usize..].iter().any(|it| *it >= due);
            due <= self.now && state.awaits_first_start(job) && (is_in_first_band || is_passed())
        };
        let queued = oldest.filter(|job| job.run.is_none() && job.eligible.is_some());
        let firsts = queued.filter(|job| users.insert((&job.spec.account, job.spec.owner.uid)));
        firsts.filter(is_starved).map(|job| job.id).collect()
    }

    fn band(&self, spec: &JobSpec) -> u32 {
        overuse::band(&self.state.site, self.bands, spec)
    }

    fn in_band(&self, band: u32, spec: &JobSpec, request: &Request, from: Time) -> u32 {
        if let Some(priority) = spec.priority {
            return priority.get();
        }
        let since = spec.begin.map_or(from, |begin| begin.max(from));
        let run_times = &self.state.learned.run_times;
        let mean_s = run_times.mean_seconds(spec.owner.uid, Traits::of(spec, request));
        let doublings = libm::log2((mean_s / SHORTEST_S).max(1.0));
        let turn = since + Span((doublings * PER_DOUBLING.0 as f64) as i64);
        let ticks = (turn - FIRST_TURN).0 / TICK.0 + spec.niceness();
        // The highest priority is a suspended job's, and the lowest two are held and unranked jobs'.
        let earliness = LAST_TURN - ticks.clamp(1, i64::from(LAST_TURN) - 2) as u32;

        // A backlog must not lift an account above its share.
        let waited = if band == 0 { (self.now - since).max(Span::ZERO) } else { Span::ZERO };
        let grade = self.level(spec, waited) << BAND_BITS | ((1 << BAND_BITS) - 1 - band);
        grade << TURN_BITS | earliness
    }

    fn level(&self, spec: &JobSpec, waited: Span) -> u32 {
        let own = self.state.site.qos(spec.qos.as_ref()).map_or(0, |qos| qos.priority);
        let below = self.levels.partition_point(|other| *other < own);
        let level = (below << LEVEL_BITS) / self.levels.len().max(1 << LEVEL_BITS);
        let top = self.levels.len().clamp(1, 1 << LEVEL_BITS) - 1;
        (level + (waited.0 / PROMOTION.0) as usize).min(top) as u32
    }
}

/// A smaller change than a doubling of the prediction is not worth a place in the journal.
pub(super) fn is_material(old: u32, new: u32) -> bool {
    old >> TURN_BITS != new >> TURN_BITS || i64::from(old.abs_diff(new)) >= PER_DOUBLING.0 / TICK.0
}
