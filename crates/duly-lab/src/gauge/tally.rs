//! From the readings of like jobs on one channel to the rate that they are planned for.

/// With readings in fewer slices, nothing is said.
const LEAST_SLICES: u32 = 3;
/// Like jobs are heavy users if together they take this part of a capacity.
const HEAVY: f64 = 0.2;
/// What jobs are told changes only if they are found to differ from it by this factor.
const SIGNIFICANT: f64 = 1.25;
/// A job on a saturated channel is taken to want this much more than it got.
const THROTTLED: f64 = 1.5;
/// With this part of the readings throttled, their mean is only a lower bound.
const MOSTLY_FREE: f64 = 0.25;

/// Like jobs on one node or file system in one slice, in MiB a second.
#[derive(Clone, Copy)]
pub struct Sample {
    pub slice: usize,
    pub each: f64,
    pub together: f64,
    pub capacity: f64,
    pub is_throttled: bool,
}

#[derive(Default)]
pub struct Tally {
    /// A bit for each.
    slices: u32,
    count: f64,
    throttled: f64,
    /// Sums over the samples.
    got: f64,
    wanted: f64,
    part_of_capacity: f64,
}

impl Tally {
    pub fn add(&mut self, Sample { slice, each, together, capacity, is_throttled }: Sample) {
        self.slices |= 1 << slice;
        self.count += 1.0;
        self.throttled += f64::from(is_throttled);
        self.got += each;
        self.wanted += (each * if is_throttled { THROTTLED } else { 1.0 }).min(capacity);
        self.part_of_capacity += together / capacity.max(1.0);
    }

    /// What jobs that were `told` so much are to be told now.
    pub fn revise(&self, told: Option<u64>) -> Option<u64> {
        if self.slices.count_ones() < LEAST_SLICES {
            return told;
        }
        let (got, wanted) = (self.got / self.count, coarse(self.wanted / self.count));
        let if_heavy = (self.part_of_capacity >= HEAVY * self.count).then_some(wanted);
        let is_bound = self.throttled >= MOSTLY_FREE * self.count;
        match told {
            None => if_heavy,
            Some(told) if got > told as f64 * SIGNIFICANT => Some(wanted.max(told)),
            Some(told) if got * SIGNIFICANT < told as f64 && !is_bound => if_heavy,
            Some(told) => Some(told),
        }
    }
}

/// The nearest of 4, 5, 6 or 7 times a power of two, so that like jobs stay twins.
fn coarse(rate: f64) -> u64 {
    let step = 1_u64 << (rate as u64).max(4).ilog2().saturating_sub(2);
    ((rate / step as f64).round() as u64).max(1).saturating_mul(step)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// So many like jobs, alone on a channel of 500.
    fn seen(jobs: u32, each: f64, slices: usize) -> Tally {
        let (mut tally, together) = (Tally::default(), f64::from(jobs) * each);
        for slice in 0..slices {
            let is_throttled = together >= 450.0;
            tally.add(Sample { slice, each, together, capacity: 500.0, is_throttled });
        }
        tally
    }

    #[test]
    fn only_heavy_users_are_told_and_only_on_enough_readings() {
        assert_eq!(seen(1, 300.0, 3).revise(None), Some(320));
        assert_eq!(seen(1, 300.0, 2).revise(None), None);
        assert_eq!(seen(1, 40.0, 9).revise(None), None);
        assert_eq!(seen(8, 40.0, 9).revise(None), Some(40));
    }

    #[test]
    fn a_small_change_is_no_news_and_a_light_job_is_forgotten() {
        let revised = |each| seen(1, each, 5).revise(Some(256));
        assert_eq!([210.0, 310.0].map(revised), [Some(256); 2]);
        assert_eq!([400.0, 130.0, 20.0].map(revised), [Some(384), Some(128), None]);
    }

    #[test]
    fn a_throttled_reading_is_a_lower_bound() {
        let crowded = seen(4, 125.0, 5);
        assert_eq!(
            [None, Some(80), Some(320)].map(|it| crowded.revise(it)),
            [192, 192, 320].map(Some)
        );
        // Jobs that fill a channel just as they were planned to are not raised for that.
        assert_eq!(crowded.revise(Some(112)), Some(112));
        assert_eq!(seen(1, 500.0, 5).revise(None), Some(512));
    }
}
