//! One policy's results in blocks of time, so that any mix of the blocks is quick to sum up.

use duly_core::Time;

use super::results::seconds;
use super::{Fate, Figures, Held, JobResult, Results};

/// Of the sorted lengths, between two running counts.
const STRIDE: usize = 64;

/// Stretches of a workload's submissions. They are the same under every policy.
pub(crate) struct Blocks {
    /// When each but the first begins.
    pub starts: Vec<Time>,
}

impl Blocks {
    pub const WHOLE: Self = Self { starts: Vec::new() };

    pub fn count(&self) -> usize {
        self.starts.len() + 1
    }

    pub fn of(&self, job: &JobResult) -> usize {
        self.at(job.submitted)
    }

    pub fn at(&self, time: Time) -> usize {
        self.starts.partition_point(|start| *start <= time)
    }
}

#[derive(Clone, Copy)]
enum Sum {
    Jobs,
    Refused,
    Withdrawn,
    NeverStarted,
    Killed,
    Backfilled,
    Wait,
    TotalWait,
    Turnaround,
    Slowdown,
    Preemptions,
    Slices,
    Moves,
    Promises,
    Kept,
}

#[derive(Clone, Default)]
struct Totals {
    sums: [f64; Sum::Kept as usize + 1],
    used: Held,
    offered: Held,
    lost_to_preemption: Held,
    lost_to_failure: Held,
}

pub(super) struct Sample {
    blocks: Vec<Totals>,
    waits: Ranked,
    turnarounds: Ranked,
    max_total_wait_s: f64,
}

/// One length of time for each job.
struct Ranked {
    /// Ascending, each with its block.
    seconds: Vec<(f64, usize)>,
    /// For each stride, how many of each block's come before it.
    counts: Vec<Vec<u32>>,
}

impl Totals {
    fn add(&mut self, job: &JobResult) {
        let mut add = |sum: Sum, amount: f64| self.sums[sum as usize] += amount;
        for (sum, fate) in [
            (Sum::Refused, Fate::Refused),
            (Sum::Withdrawn, Fate::Withdrawn),
            (Sum::NeverStarted, Fate::NeverStarted),
            (Sum::Killed, Fate::Killed),
        ] {
            add(sum, f64::from(job.counts && job.fate == fate));
        }
        if let Some(wait) = job.wait() {
            add(Sum::Jobs, 1.0);
            add(Sum::Backfilled, job.was_backfilled.into());
            add(Sum::Wait, seconds(wait));
            add(Sum::TotalWait, job.total_wait().map_or(0.0, seconds));
            add(Sum::Turnaround, job.turnaround().map_or(0.0, seconds));
            add(Sum::Slowdown, job.bounded_slowdown().unwrap_or(1.0));
        }
        if let Some(is_kept) = job.promise_kept() {
            add(Sum::Promises, 1.0);
            add(Sum::Kept, is_kept.into());
        }
        add(Sum::Preemptions, job.preemptions.into());
        add(Sum::Slices, job.slices.into());
        add(Sum::Moves, job.moves.into());
        self.lost_to_preemption += job.held * seconds(job.lost_to_preemption);
        self.lost_to_failure += job.held * seconds(job.lost_to_failure);
    }
}

impl Sample {
    pub fn new(results: &Results, blocks: &Blocks) -> Self {
        let (from, until) = results.period;
        let edges: Vec<_> =
            [from].into_iter().chain(blocks.starts.clone()).chain([until]).collect();
        let slices = results.use_between(&edges).into_iter();
        let mut totals: Vec<_> =
            slices.map(|(used, offered)| Totals { used, offered, ..Totals::default() }).collect();
        let (mut waits, mut turnarounds, mut max_total_wait_s) = (Vec::new(), Vec::new(), 0.0_f64);
        // A job that ran at the opening has no wait, but can still lose its work.
        for job in results.jobs.iter().filter(|it| it.counts || it.ended > Some(from)) {
            let block = blocks.of(job);
            totals[block].add(job);
            waits.extend(job.wait().map(|wait| (seconds(wait), block)));
            turnarounds.extend(job.turnaround().map(|length| (seconds(length), block)));
            max_total_wait_s = max_total_wait_s.max(job.total_wait().map_or(0.0, seconds));
        }
        let [waits, turnarounds] = [waits, turnarounds].map(|it| Ranked::new(it, blocks));
        Self { blocks: totals, waits, turnarounds, max_total_wait_s }
    }

    /// With each block taken as many times as `weights` says.
    pub fn figures(&self, weights: &[u32]) -> Figures {
        let mut all = Totals::default();
        for (block, weight) in self.blocks.iter().zip(weights.iter().map(|it| f64::from(*it))) {
            all.sums.iter_mut().zip(block.sums).for_each(|(sum, more)| *sum += more * weight);
            all.used += block.used * weight;
            all.offered += block.offered * weight;
            all.lost_to_preemption += block.lost_to_preemption * weight;
            all.lost_to_failure += block.lost_to_failure * weight;
        }
        let count = |sum: Sum| all.sums[sum as usize] as u64;
        let jobs = count(Sum::Jobs);
        let mean = |sum: Sum| all.sums[sum as usize] / jobs.max(1) as f64;
        let part = |amount: f64, whole: f64| (whole > 0.0).then(|| amount / whole);
        let wait = |percent: u64| self.waits.at(jobs * percent / 100, weights);
        Figures {
            jobs,
            refused: count(Sum::Refused),
            withdrawn: count(Sum::Withdrawn),
            never_started: count(Sum::NeverStarted),
            killed: count(Sum::Killed),
            backfilled: count(Sum::Backfilled),
            mean_wait_s: mean(Sum::Wait),
            median_wait_s: wait(50),
            p90_wait_s: wait(90),
            p99_wait_s: wait(99),
            max_wait_s: self.waits.longest(),
            mean_total_wait_s: mean(Sum::TotalWait),
            max_total_wait_s: self.max_total_wait_s,
            mean_turnaround_s: mean(Sum::Turnaround),
            p99_turnaround_s: self.turnarounds.at(jobs * 99 / 100, weights),
            max_turnaround_s: self.turnarounds.longest(),
            mean_bounded_slowdown: mean(Sum::Slowdown),
            utilisation: part(all.used.cpus, all.offered.cpus).unwrap_or(0.0),
            gpu_utilisation: part(all.used.gpus, all.offered.gpus),
            memory_utilisation: part(all.used.memory_mib, all.offered.memory_mib),
            preemptions: count(Sum::Preemptions),
            slices: count(Sum::Slices),
            moves: count(Sum::Moves),
            preempted_cpu_hours: all.lost_to_preemption.cpus / 3600.0,
            preempted_gpu_hours: all.lost_to_preemption.gpus / 3600.0,
            failed_cpu_hours: all.lost_to_failure.cpus / 3600.0,
            failed_gpu_hours: all.lost_to_failure.gpus / 3600.0,
            promises: count(Sum::Promises),
            promises_kept: count(Sum::Kept),
        }
    }

    /// From the 0th to the 100th.
    pub fn percentiles(&self) -> Vec<f64> {
        let waits = &self.waits.seconds;
        let (count, last) = (waits.len(), waits.len().saturating_sub(1));
        let at = |percent: usize| Some(waits.get((count * percent / 100).min(last))?.0);
        (0..=100).filter_map(at).collect()
    }
}

impl Ranked {
    fn new(mut seconds: Vec<(f64, usize)>, blocks: &Blocks) -> Self {
        seconds.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (mut counts, mut so_far) = (Vec::new(), vec![0; blocks.count()]);
        for stride in seconds.chunks(STRIDE) {
            counts.push(so_far.clone());
            stride.iter().for_each(|(_, block)| so_far[*block] += 1);
        }
        Self { seconds, counts }
    }

    fn longest(&self) -> f64 {
        self.seconds.last().map_or(0.0, |it| it.0)
    }

    /// The one that `rank` shorter ones come before.
    fn at(&self, rank: u64, weights: &[u32]) -> f64 {
        let before = |counts: &Vec<u32>| -> u64 {
            counts.iter().zip(weights).map(|(it, weight)| u64::from(*it) * u64::from(*weight)).sum()
        };
        let stride = self.counts.partition_point(|it| before(it) <= rank).saturating_sub(1);
        let mut seen = self.counts.get(stride).map_or(0, before);
        let found = self.seconds[stride * STRIDE..].iter().find(|(_, block)| {
            seen += u64::from(weights[*block]);
            seen > rank
        });
        found.map_or(0.0, |it| it.0)
    }
}
