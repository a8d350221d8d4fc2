//! What nodes measure, on its way from a supervisor through the agent to the controller.
//!
//! A figure that is `None` was not measured.

use duly_core::telemetry::{GpuLoad, Load, RankLoad};
use duly_core::{GpuSet, Span};
use prost::Message;

use crate::convert::Wire;
use crate::{Attempt, DecodeError, pb};

/// A reading, by the node's clock.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Measurement {
    /// Without it, it is of the node.
    pub attempt: Option<Attempt>,
    /// Since the stretch ended.
    pub ago: Span,
    /// With none, only the peak is known.
    pub span: Span,
    pub load: Load,
    pub gpus: Vec<GpuLoad>,
    pub ranks: Vec<RankLoad>,
}

impl Measurement {
    /// For one report.
    pub const MOST_AT_ONCE: usize = 64;
    /// The ranks beyond these are left out.
    pub const MOST_RANKS: usize = 1024;
}

/// What an attempt on one node, or a machine, has used since it began. A reading is the difference
/// between two, so one that is lost costs detail and no use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// Without suspensions.
    pub elapsed: Span,
    pub cpu_us: Option<u64>,
    /// At this moment.
    pub memory_kib: Option<u64>,
    pub peak_memory_kib: Option<u64>,
    pub disk_read_bytes: Option<u64>,
    pub disk_written_bytes: Option<u64>,
    pub received_bytes: Option<u64>,
    pub sent_bytes: Option<u64>,
    pub cpu_stall_us: Option<u64>,
    pub memory_stall_us: Option<u64>,
    pub io_stall_us: Option<u64>,
    /// The machine's devices that it can use at this moment.
    pub gpus: GpuSet,
}

/// How an attempt's GPUs are used. Only the agent loads NVML, and only a supervisor knows the tasks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GpuNews {
    pub gpus: Vec<GpuLoad>,
    /// Until it is stale.
    pub lasts: Span,
}

impl GpuNews {
    pub fn encode(&self) -> Vec<u8> {
        self.to_wire().encode_to_vec()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        Self::required(pb::GpuNews::decode(bytes).ok(), "news of GPUs")
    }
}
