//! Run times drawn from the predictions.

use std::collections::BTreeMap;

use crate::learned::Prediction;
use crate::{Job, JobId, Learned, Span};

/// A prime, so that any stride visits every stratum.
pub(super) const MOST_DRAWS: u32 = 5;

pub(super) struct Draws<'s> {
    learned: &'s Learned,
    /// By origin.
    predictions: BTreeMap<JobId, Prediction>,
}

impl<'s> Draws<'s> {
    pub fn new(learned: &'s Learned) -> Self {
        Self { learned, predictions: BTreeMap::new() }
    }

    /// Over all draws, a job takes each fifth of its distribution once. Its id alone decides the
    /// order, so two forecasts differ only as far as their states do.
    pub fn run_time(&mut self, job: &Job, draw: u32, ran: Span) -> Span {
        let (bits, strata) = (scramble(job.id.0), u64::from(MOST_DRAWS));
        let stride = 1 + (bits >> 32) % (strata - 1);
        let stratum = (bits % strata + u64::from(draw) * stride) % strata;
        let prediction =
            self.predictions.entry(job.origin()).or_insert_with(|| self.learned.predict(job));
        prediction.of_attempt(job, (stratum as f64 + 0.5) / strata as f64, ran)
    }
}

/// The output function of SplitMix64.
pub fn scramble(seed: u64) -> u64 {
    let bits = seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}
