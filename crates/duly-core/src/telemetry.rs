//! What agents measure. It is plain data: no state holds it, and no decision reads it.
//!
//! A figure that is `None` was not measured, which is not to say that it was zero.

use crate::{JobId, Name, Span, Time};

/// What a series of readings is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Probe {
    Node(Name),
    /// One attempt's part on one node.
    Job {
        job: JobId,
        attempt: u32,
        node: Name,
    },
}

/// The stretch of `span` that ended `at`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub at: Time,
    pub span: Span,
    pub load: Load,
    pub gpus: Vec<GpuLoad>,
    /// Of a job's steps on this node.
    pub ranks: Vec<RankLoad>,
}

/// Means over a stretch, but for the peak.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    /// Thousandths of one CPU.
    pub cpu_milli: Option<u64>,
    pub memory_kib: Option<u64>,
    pub peak_memory_kib: Option<u64>,
    pub disk_read_bytes_per_s: Option<u64>,
    pub disk_written_bytes_per_s: Option<u64>,
    pub received_bytes_per_s: Option<u64>,
    pub sent_bytes_per_s: Option<u64>,
    /// The part of the time in which some task waited for a CPU.
    pub cpu_stall_permille: Option<u64>,
    pub memory_stall_permille: Option<u64>,
    pub io_stall_permille: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GpuLoad {
    /// On its node.
    pub number: u32,
    pub busy_permille: Option<u64>,
    pub memory_mib: Option<u64>,
}

/// One task of a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RankLoad {
    pub step: u32,
    pub rank: u32,
    pub cpu_milli: Option<u64>,
    pub memory_kib: Option<u64>,
}

/// An attempt's use so far, which outlasts its series.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    /// How much of its run the readings cover.
    pub measured: Span,
    /// Summed over its nodes, but for the stalls and the peak, which are the worst node's.
    pub load: Load,
    /// The most that one reading had, summed over its nodes.
    pub peak_cpu_milli: Option<u64>,
    /// The mean over its GPUs.
    pub gpu_busy_permille: Option<u64>,
    /// How many of its GPUs did any work.
    pub gpus_used: Option<u32>,
    /// Of the fullest GPU.
    pub peak_gpu_memory_mib: Option<u64>,
}
