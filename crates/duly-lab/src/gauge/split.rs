//! Dividing a node's traffic among its jobs. All figures are in MiB a second.
//!
//! A job's readings have its traffic to storage, wherever that lies. Only its node's tell the local
//! disks from the rest, and only they have the network.

use duly_core::telemetry::Reading;
use duly_core::{Job, Likeness};

use crate::anomaly::{Grid, Trace, network_in, storage_in};

const MIB: f64 = (1 << 20) as f64;
/// A range gives a figure if it is no wider than this part of its top, or of a capacity.
const NEAR_OF_TOP: f64 = 0.25;
const NEAR_OF_CAPACITY: f64 = 0.02;

pub struct Meter {
    disk: Trace,
    network: Trace,
}

/// An attempt on one node.
pub struct Part<'s> {
    /// If it still runs.
    pub pupil: Option<(Likeness, &'s Job)>,
    storage: Trace,
    /// Without a first slice in which its node was measured for longer than it was.
    whole: Trace,
    /// Only a job with nothing but a loopback has network counters of its own.
    is_cut_off: bool,
}

/// The least and the most that the readings allow.
#[derive(Clone, Copy)]
pub struct Range(f64, f64);

/// What one group of like jobs moved on one node in one slice.
pub struct Split {
    pub jobs: f64,
    /// Each with the node's total.
    pub disk: Option<(Range, f64)>,
    pub network: Option<(Range, f64)>,
    /// What did not go to the node's disks.
    pub shared: Option<Range>,
}

fn at(trace: &Trace, slice: usize) -> Option<f64> {
    Some(trace.at(slice)? / MIB)
}

impl Meter {
    pub fn of(grid: Grid, readings: &[Reading]) -> Self {
        Self { disk: grid.trace(readings, storage_in), network: grid.trace(readings, network_in) }
    }

    /// All the jobs' traffic that did not go to the node's disks.
    pub fn shared(&self, parts: &[Part], slice: usize) -> f64 {
        let all: f64 = parts.iter().filter_map(|it| at(&it.storage, slice)).sum();
        at(&self.disk, slice).map_or(0.0, |disk| (all - disk).max(0.0))
    }
}

impl<'s> Part<'s> {
    pub fn of(job: Option<&'s Job>, grid: Grid, readings: &[Reading]) -> Self {
        let storage = grid.trace(readings, storage_in);
        let since = readings.first().map(|it| it.at - it.span).filter(|_| job.is_some());
        Self {
            pupil: job.map(|job| (Likeness::of(&job.spec, &job.request), job)),
            storage,
            whole: since.map(|since| storage.not_before(grid, since)).unwrap_or_default(),
            is_cut_off: readings.iter().any(|it| network_in(it).is_some()),
        }
    }
}

impl Range {
    pub fn figure(self, capacity: f64) -> Option<f64> {
        let Self(least, most) = self;
        let is_near = most - least <= (most * NEAR_OF_TOP).max(capacity * NEAR_OF_CAPACITY);
        is_near.then(|| least.midpoint(most))
    }
}

impl Split {
    /// `None` if none of them was measured there.
    pub fn of(meter: &Meter, parts: &[Part], likeness: Likeness, slice: usize) -> Option<Self> {
        let (mut jobs, mut own, mut others) = (0.0, 0.0, 0.0);
        let (mut talks, mut others_talk) = (false, false);
        for part in parts {
            let is_like = part.pupil.is_some_and(|it| it.0 == likeness);
            match (at(&part.whole, slice).filter(|_| is_like), at(&part.storage, slice)) {
                (Some(rate), _) => (jobs, own, talks) = (jobs + 1.0, own + rate, !part.is_cut_off),
                (None, Some(rate)) => {
                    (others, others_talk) = (others + rate, others_talk || !part.is_cut_off)
                }
                (None, None) => {}
            }
        }
        let disk = at(&meter.disk, slice)
            .map(|all| (Range((all - others).clamp(0.0, own), all.min(own)), all));
        let network = at(&meter.network, slice)
            .filter(|_| talks)
            .map(|all| (Range(if others_talk { 0.0 } else { all }, all), all));
        let shared = disk.map(|(Range(least, most), _)| Range(own - most, own - least));
        (jobs > 0.0).then_some(Self { jobs, disk, network, shared })
    }
}
