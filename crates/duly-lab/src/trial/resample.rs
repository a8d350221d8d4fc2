//! Confidence intervals. One job's wait follows from its neighbours', so whole stretches of time are
//! drawn, and each draw is the same for every policy.

use duly_core::Time;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::results::seconds;
use super::sample::Blocks;
use super::{Results, Workload};

const DRAWS: usize = 1000;
pub(crate) const FEWEST_BLOCKS: usize = 5;
const MOST_BLOCKS: usize = 40;

pub(crate) struct Draws {
    pub blocks: Blocks,
    /// For each draw, how often it takes each block. There are none if the blocks are too few.
    pub weights: Vec<Vec<u32>>,
}

impl Draws {
    pub fn new(workload: &Workload, seed: u64) -> Self {
        let (from, _) = workload.period();
        let jobs = &workload.jobs[workload.jobs.partition_point(|job| job.at < from)..];
        Self::over(from, &Vec::from_iter(jobs.iter().map(|job| job.at)), seed)
    }

    /// Blocks have about as many of the ascending `times` each, and their count is the cube root of all.
    pub fn over(from: Time, times: &[Time], seed: u64) -> Self {
        let count = (1..=MOST_BLOCKS).take_while(|it| it.pow(3) <= times.len()).count();
        let mut starts: Vec<_> = (1..count).map(|it| times[it * times.len() / count]).collect();
        starts.dedup();
        starts.retain(|start| *start > from);
        let (count, mut random) = (starts.len() + 1, ChaCha8Rng::seed_from_u64(seed));
        let draw = |_| {
            let mut weights = vec![0; count];
            (0..count).for_each(|_| weights[random.random_range(0..count)] += 1);
            weights
        };
        let weights = (0..if count < FEWEST_BLOCKS { 0 } else { DRAWS }).map(draw).collect();
        Self { blocks: Blocks { starts }, weights }
    }

    pub fn of_mean_wait(&self, results: &Results, rows: &[usize]) -> Option<[f64; 2]> {
        let mut sums = vec![(0.0, 0.0); self.blocks.count()];
        for job in rows.iter().map(|row| &results.jobs[*row]) {
            if let Some(wait) = job.wait() {
                let (waited, count) = &mut sums[self.blocks.of(job)];
                (*waited, *count) = (*waited + seconds(wait), *count + 1.0);
            }
        }
        self.of_mean(&sums)
    }

    /// Takes each block's sum and count. A group that is in too few blocks has none.
    pub fn of_mean(&self, sums: &[(f64, f64)]) -> Option<[f64; 2]> {
        sums.iter().filter(|(_, count)| *count > 0.0).nth(FEWEST_BLOCKS - 1)?;
        interval(self.weights.iter().filter_map(|weights| {
            let (mut waited, mut count) = (0.0, 0.0);
            for (sum, weight) in sums.iter().zip(weights.iter().map(|it| f64::from(*it))) {
                (waited, count) = (waited + sum.0 * weight, count + sum.1 * weight);
            }
            (count > 0.0).then(|| waited / count)
        }))
    }
}

/// What holds the middle 95%.
pub(crate) fn interval(values: impl Iterator<Item = f64>) -> Option<[f64; 2]> {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable_by(f64::total_cmp);
    let tail = values.len() / 40;
    Some([*values.get(tail)?, values[values.len() - 1 - tail]])
}
