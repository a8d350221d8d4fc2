//! What single tasks use.

use std::cmp::{Reverse, min_by_key};

use super::Usage;

/// A running task, or the script, together with all that it has started.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TaskSample {
    /// `None` for the script.
    pub step: Option<u32>,
    pub rank: u32,
    /// The task's own comes first.
    pub pids: Vec<u32>,
    /// CPU time so far, and the peak of resident memory.
    pub usage: Usage,
    pub rss_kib: u64,
    pub virtual_kib: u64,
    pub max_virtual_kib: u64,
    pub major_faults: u64,
    pub read_bytes: u64,
    pub written_bytes: u64,
    /// Unless its node's last look at the GPUs is stale.
    pub gpu: GpuUse,
    pub peak_gpu: GpuUse,
}

/// A task's part of its GPUs, summed over them. What is `None` was not measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GpuUse {
    pub percent: Option<u64>,
    pub memory_mib: Option<u64>,
}

/// What was used besides CPU time and resident memory. What is `None` was not measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extras<T> {
    pub read_bytes: Option<T>,
    pub written_bytes: Option<T>,
    pub major_faults: Option<T>,
    pub max_virtual_kib: Option<T>,
    /// The mean over time.
    pub gpu_percent: Option<T>,
    pub max_gpu_memory_mib: Option<T>,
}

pub type TaskExtras = Extras<u64>;
pub type StepExtras = Extras<Dispersion>;

/// One figure, over the tasks for which it was measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dispersion {
    pub tasks: u32,
    pub total: u64,
    pub least: Extreme,
    pub most: Extreme,
}

/// How the use of a step that has ended was spread over its tasks. A script is one task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskSpread {
    /// How many reported their use.
    pub tasks: u32,
    /// The sum of their peaks.
    pub total_rss_kib: u64,
    pub least_rss_kib: Extreme,
    pub most_rss_kib: Extreme,
    pub least_cpu_ms: Extreme,
    pub most_cpu_ms: Extreme,
    pub extras: StepExtras,
}

/// The task that used most, or least. Of several, it is the one with the lowest rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extreme {
    pub amount: u64,
    pub rank: u32,
    /// A position in the step's shares.
    pub node: u32,
}

fn least(one: Extreme, other: Extreme) -> Extreme {
    min_by_key(one, other, |it| (it.amount, it.rank))
}

fn most(one: Extreme, other: Extreme) -> Extreme {
    min_by_key(one, other, |it| (Reverse(it.amount), it.rank))
}

impl<T: Copy> Extras<T> {
    pub fn figures(&self) -> [Option<T>; 6] {
        [
            self.read_bytes,
            self.written_bytes,
            self.major_faults,
            self.max_virtual_kib,
            self.gpu_percent,
            self.max_gpu_memory_mib,
        ]
    }

    pub fn of(figures: [Option<T>; 6]) -> Self {
        let [read_bytes, written_bytes, major_faults, max_virtual_kib, gpu_percent, gpu_memory] =
            figures;
        Self {
            read_bytes,
            written_bytes,
            major_faults,
            max_virtual_kib,
            gpu_percent,
            max_gpu_memory_mib: gpu_memory,
        }
    }

    /// A figure that only one side has stays as it is.
    pub fn join(&self, other: &Self, join: impl Fn(T, T) -> T) -> Self {
        let (own, other) = (self.figures(), other.figures());
        Self::of(std::array::from_fn(|at| own[at].into_iter().chain(other[at]).reduce(&join)))
    }
}

impl Dispersion {
    fn join(self, other: Self) -> Self {
        Self {
            tasks: self.tasks.saturating_add(other.tasks),
            total: self.total.saturating_add(other.total),
            least: least(self.least, other.least),
            most: most(self.most, other.most),
        }
    }
}

impl TaskSpread {
    pub fn of_one(usage: Usage, extras: Option<&TaskExtras>, rank: u32, node: u32) -> Self {
        let alone = |amount| {
            let only = Extreme { amount, rank, node };
            Dispersion { tasks: 1, total: amount, least: only, most: only }
        };
        let extras = extras.map(Extras::figures).unwrap_or_default().map(|it| it.map(alone));
        let cpu_ms = usage.user_cpu.0.saturating_add(usage.system_cpu.0).unsigned_abs();
        let [rss, cpu] = [usage.max_rss_kib, cpu_ms].map(|amount| Extreme { amount, rank, node });
        Self {
            tasks: 1,
            total_rss_kib: rss.amount,
            least_rss_kib: rss,
            most_rss_kib: rss,
            least_cpu_ms: cpu,
            most_cpu_ms: cpu,
            extras: Extras::of(extras),
        }
    }

    pub fn join(&self, other: &Self) -> Self {
        Self {
            tasks: self.tasks.saturating_add(other.tasks),
            total_rss_kib: self.total_rss_kib.saturating_add(other.total_rss_kib),
            least_rss_kib: least(self.least_rss_kib, other.least_rss_kib),
            most_rss_kib: most(self.most_rss_kib, other.most_rss_kib),
            least_cpu_ms: least(self.least_cpu_ms, other.least_cpu_ms),
            most_cpu_ms: most(self.most_cpu_ms, other.most_cpu_ms),
            extras: self.extras.join(&other.extras, Dispersion::join),
        }
    }
}
