//! The parts of a policy that get more work from the same hardware.
//!
//! The comments on keys are the schema's descriptions, and so the reference's.

use super::Pricing;
use super::value::spelling::*;
use super::value::{Length, Proportion};
use crate::Span;

const LONGEST_SAVE: Span = Span::seconds(u16::MAX as i64);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Economy {
    pub packing: Packing,
    pub slices: Slices,
    pub bandwidth: Bandwidth,
    pub hardware: Hardware,
    pub data: Locality,
    pub gpu_memory: GpuMemory,
    pub cost: Pricing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Packing {
    /// A job goes where it strands the least for the jobs that this cluster usually gets. Without
    /// it, a job takes the fullest node. It is on in `default` and `guaranteed`.
    enabled: Option<bool>,
    /// Checkpointable jobs are moved to free nodes for a job that waits. The default is false, and
    /// `duly why` then only says where a move would help.
    pub moves: bool,
    /// The least time between two rounds of moves. The default is 10 minutes.
    pub move_every: Length,
    /// The most of the cluster's CPU time that saving and restoring for moves may take in any 24
    /// hours. The default is 1%.
    pub move_budget: Proportion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Slices {
    /// A checkpointable job may start in a gap that is shorter than its limit. The default is true.
    pub enabled: bool,
    /// The shortest slice, and how long a job runs before it may be moved. The default is 30 minutes.
    pub least: Length,
    /// How long before a slice's end a job is told to save, unless it has a `--signal` of its own.
    /// The default is 1 minute.
    pub save: Length,
    /// What is added to a job's time for reading its checkpoint back. The default is 1 minute.
    pub restore: Length,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Bandwidth {
    /// The plan counts what `--bandwidth` asks for. The default is true.
    pub enabled: bool,
    /// A job that does not say is planned for what its like jobs have used. It is on in `default`
    /// and `guaranteed`.
    infer: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Hardware {
    /// `--prefer`, and the order of `--hardware`, choose among nodes. The default is true.
    pub prefer: bool,
    /// A job goes where its like jobs' run times say that it will finish first, and leaves scarce
    /// hardware to those that gain more from it. It is on in `default` and `guaranteed`.
    speeds: Option<bool>,
    /// A job with no GPU, which could run on nodes with none, leaves beside each free GPU the CPUs
    /// and memory that a usual GPU job takes, on as many nodes as such jobs would fill. It is on in `default` and `guaranteed`.
    keep_for_gpus: Option<bool>,
    /// `duly advise` proposes a chain of jobs for one that holds GPUs through long work without
    /// them. The default is true.
    pub stages: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Locality {
    /// A job prefers the nodes that hold its data, and waits for one while that beats the transfer.
    /// The default is true. A dataset's zones hold whatever this says.
    pub locality: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GpuMemory {
    /// For a job on a shared GPU that uses more than its `--gpu-mem` got it. The default is `stop`.
    pub asked: Excess,
    /// For one that asked only for shards, and uses more than their part. The default is `warn`.
    pub shards: Excess,
    /// From the warning until a job that is still over is stopped. The default is 1 minute.
    pub grace: Length,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Excess {
    Ignore,
    Warn,
    Stop,
}

impl Default for Packing {
    fn default() -> Self {
        let (move_every, move_budget) = (Length(Span::minutes(10)), Proportion(10_000));
        Self { enabled: None, moves: false, move_every, move_budget }
    }
}

impl Default for Slices {
    fn default() -> Self {
        let [least, save, restore] = [30, 1, 1].map(|it| Length(Span::minutes(it)));
        Self { enabled: true, least, save, restore }
    }
}

impl Default for Bandwidth {
    fn default() -> Self {
        Self { enabled: true, infer: None }
    }
}

impl Default for Hardware {
    fn default() -> Self {
        Self { prefer: true, speeds: None, keep_for_gpus: None, stages: true }
    }
}

impl Default for Locality {
    fn default() -> Self {
        Self { locality: true }
    }
}

impl Default for GpuMemory {
    fn default() -> Self {
        Self { asked: Excess::Stop, shards: Excess::Warn, grace: Length(Span::minutes(1)) }
    }
}

impl Economy {
    pub fn packs(&self) -> bool {
        self.packing.enabled == Some(true)
    }

    pub fn infers_bandwidth(&self) -> bool {
        self.bandwidth.enabled && self.bandwidth.infer == Some(true)
    }

    pub fn heeds_speeds(&self) -> bool {
        self.hardware.speeds == Some(true)
    }

    pub fn keeps_for_gpus(&self) -> bool {
        self.hardware.keep_for_gpus == Some(true)
    }

    /// The settings that need not follow from a policy's own text.
    pub fn heritage(&self) -> [Option<bool>; 4] {
        let Hardware { speeds, keep_for_gpus, .. } = self.hardware;
        [self.packing.enabled, self.bandwidth.infer, speeds, keep_for_gpus]
    }

    pub fn with_heritage(mut self, heritage: [Option<bool>; 4]) -> Self {
        let Hardware { speeds, keep_for_gpus, .. } = &mut self.hardware;
        [self.packing.enabled, self.bandwidth.infer, *speeds, *keep_for_gpus] = heritage;
        self
    }

    /// Only these differ among the shipped policies.
    pub(super) fn inherit(&mut self, parent: &Self) {
        self.packing.enabled = self.packing.enabled.or(parent.packing.enabled);
        self.bandwidth.infer = self.bandwidth.infer.or(parent.bandwidth.infer);
        self.hardware.speeds = self.hardware.speeds.or(parent.hardware.speeds);
        self.hardware.keep_for_gpus = self.hardware.keep_for_gpus.or(parent.hardware.keep_for_gpus);
    }
}

impl Slices {
    pub(super) fn check(&self) -> Result<(), &'static str> {
        if !(Span::seconds(1)..=LONGEST_SAVE).contains(&self.save.0) {
            Err("save must be from 1 second to 18 hours")
        } else if self.least.0 <= self.save.0 + self.restore.0 {
            Err("least must be longer than save and restore together, or a slice does no work")
        } else {
            Ok(())
        }
    }
}
