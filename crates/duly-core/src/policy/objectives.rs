//! What a site wants of its policy. No decision reads these.

use schemars::JsonSchema;
use serde::Deserialize;

use super::value::{Length, Proportion};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Objectives {
    /// The mean wait should be at most this.
    pub mean_wait: Option<Length>,
    /// 9 jobs in 10 should start within this.
    pub p90_wait: Option<Length>,
    /// 99 jobs in 100 should start within this.
    pub p99_wait: Option<Length>,
    /// No job should wait longer than this.
    pub max_wait: Option<Length>,
    /// At least this part of the CPUs' time should be in use.
    pub cpu_use: Option<Proportion>,
    /// At least this part of the memory should be held.
    pub memory_use: Option<Proportion>,
    /// At least this part of the GPUs' time should be in use.
    pub gpu_use: Option<Proportion>,
    /// At least this part of the promises should be kept.
    pub promises_kept: Option<Proportion>,
}
