//! The figures that policies are ranked on, with their names and units.

use serde::{Deserialize, Serialize};

use super::Figures;

/// On the command line they go by the keys of `[objectives]`, and in JSON by those of [`Figures`].
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[value(rename_all = "snake_case")]
pub enum Metric {
    #[serde(rename = "mean_wait_s")]
    MeanWait,
    #[serde(rename = "median_wait_s")]
    MedianWait,
    #[serde(rename = "p90_wait_s")]
    P90Wait,
    #[serde(rename = "p99_wait_s")]
    P99Wait,
    #[serde(rename = "max_wait_s")]
    MaxWait,
    #[serde(rename = "mean_total_wait_s")]
    MeanTotalWait,
    #[serde(rename = "max_total_wait_s")]
    MaxTotalWait,
    #[serde(rename = "mean_turnaround_s")]
    MeanTurnaround,
    #[serde(rename = "p99_turnaround_s")]
    P99Turnaround,
    #[serde(rename = "max_turnaround_s")]
    MaxTurnaround,
    #[serde(rename = "mean_bounded_slowdown")]
    Slowdown,
    #[serde(rename = "utilisation")]
    CpuUse,
    #[serde(rename = "gpu_utilisation")]
    GpuUse,
    #[serde(rename = "memory_utilisation")]
    MemoryUse,
    #[serde(rename = "preempted_cpu_hours")]
    PreemptedCpu,
    #[serde(rename = "preempted_gpu_hours")]
    PreemptedGpu,
    #[serde(rename = "failed_cpu_hours")]
    FailedCpu,
    #[serde(rename = "failed_gpu_hours")]
    FailedGpu,
    #[serde(rename = "part_of_promises_kept")]
    PromisesKept,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    Seconds,
    /// From 0 to 1.
    Part,
    Plain,
}

impl Metric {
    pub fn of(self, figures: &Figures) -> Option<f64> {
        match self {
            Self::MeanWait => Some(figures.mean_wait_s),
            Self::MedianWait => Some(figures.median_wait_s),
            Self::P90Wait => Some(figures.p90_wait_s),
            Self::P99Wait => Some(figures.p99_wait_s),
            Self::MaxWait => Some(figures.max_wait_s),
            Self::MeanTotalWait => Some(figures.mean_total_wait_s),
            Self::MaxTotalWait => Some(figures.max_total_wait_s),
            Self::MeanTurnaround => Some(figures.mean_turnaround_s),
            Self::P99Turnaround => Some(figures.p99_turnaround_s),
            Self::MaxTurnaround => Some(figures.max_turnaround_s),
            Self::Slowdown => Some(figures.mean_bounded_slowdown),
            Self::CpuUse => Some(figures.utilisation),
            Self::GpuUse => figures.gpu_utilisation,
            Self::MemoryUse => figures.memory_utilisation,
            Self::PreemptedCpu => Some(figures.preempted_cpu_hours),
            Self::PreemptedGpu => Some(figures.preempted_gpu_hours),
            Self::FailedCpu => Some(figures.failed_cpu_hours),
            Self::FailedGpu => Some(figures.failed_gpu_hours),
            Self::PromisesKept => figures.part_kept(),
        }
    }

    pub(super) fn label(self) -> &'static str {
        match self {
            Self::MeanWait => "mean wait",
            Self::MedianWait => "median wait",
            Self::P90Wait => "p90 wait",
            Self::P99Wait => "p99 wait",
            Self::MaxWait => "longest wait",
            Self::MeanTotalWait => "mean wait with requeues",
            Self::MaxTotalWait => "longest with requeues",
            Self::MeanTurnaround => "mean turnaround",
            Self::P99Turnaround => "p99 turnaround",
            Self::MaxTurnaround => "longest turnaround",
            Self::Slowdown => "mean slowdown",
            Self::CpuUse => "CPU utilisation",
            Self::GpuUse => "GPU utilisation",
            Self::MemoryUse => "memory utilisation",
            Self::PreemptedCpu => "CPU hours lost to preemption",
            Self::PreemptedGpu => "GPU hours lost to preemption",
            Self::FailedCpu => "CPU hours lost to failures",
            Self::FailedGpu => "GPU hours lost to failures",
            Self::PromisesKept => "promises kept",
        }
    }

    pub(super) fn unit(self) -> Unit {
        match self {
            _ if self <= Self::MaxTurnaround => Unit::Seconds,
            Self::CpuUse | Self::GpuUse | Self::MemoryUse | Self::PromisesKept => Unit::Part,
            _ => Unit::Plain,
        }
    }

    pub(super) fn is_better_higher(self) -> bool {
        self.unit() == Unit::Part
    }

    /// Resampling can never give a longer wait than was seen, so it says nothing of the longest.
    pub(super) fn has_interval(self) -> bool {
        !matches!(self, Self::MaxWait | Self::MaxTotalWait | Self::MaxTurnaround)
    }
}

impl Unit {
    /// What to divide numbers of about this size by, and what to write after them.
    pub fn scale(self, about: f64) -> (f64, &'static str) {
        match (self, about.abs()) {
            (Self::Part, _) => (0.01, "%"),
            (Self::Plain, _) => (1.0, ""),
            (_, ..100.0) => (1.0, " s"),
            (_, ..3600.0) => (60.0, " min"),
            (_, ..172_800.0) => (3600.0, " h"),
            _ => (86_400.0, " d"),
        }
    }

    fn digits(self, value: f64, about: f64) -> String {
        let (by, _) = self.scale(about);
        let decimals =
            usize::from(about != 0.0 && ((about / by).abs() < 99.95 || self == Self::Part));
        let text = format!("{:.decimals$}", value / by);
        if text == "-0.0" || text == "-0" { text[1..].to_owned() } else { text }
    }

    /// `1.9 h`, or `1.9 h (1.5 to 2.4)`.
    pub fn show(self, value: f64, interval: Option<[f64; 2]>) -> String {
        let interval = interval.filter(|[low, high]| low != high);
        let about = interval.filter(|_| value == 0.0).map_or(value, |[low, high]| high.max(-low));
        let range = interval.map(|it| it.map(|end| self.digits(end, about)).join(" to "));
        let range = range.map(|it| format!(" ({it})")).unwrap_or_default();
        format!("{}{}{range}", self.digits(value, about), self.scale(about).1)
    }
}
