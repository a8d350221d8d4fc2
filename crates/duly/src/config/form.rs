//! The keys of a cluster's TOML file. Each value keeps its place, for errors.

use std::num::NonZeroU32;

use serde::Deserialize;
use toml::{Spanned, Value};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub name: Option<Spanned<String>>,
    pub policy: Option<Spanned<String>>,
    pub accounts: Option<Spanned<String>>,
    pub default_memory_per_cpu: Option<Spanned<Value>>,
    pub first_job_id: Option<Spanned<u64>>,
    pub max_array_size: Option<u32>,
    pub refuse_oversized: Option<bool>,
    pub requeue: Option<bool>,
    pub forecasts: Option<bool>,
    #[serde(default)]
    pub cancel_failed_dependents: bool,
    pub max_switch_wait: Option<Spanned<Value>>,
    pub licences: Option<Spanned<Value>>,
    pub default_mpi: Option<Spanned<Value>>,
    pub withheld_limits: Option<Spanned<Vec<String>>>,
    pub private_data: Option<Spanned<Vec<String>>>,
    pub mail_program: Option<String>,
    pub mail_domain: Option<Spanned<Value>>,
    #[serde(default)]
    pub margins: Margins,
    #[serde(default)]
    pub launchers: super::launchers::Form,
    #[serde(default)]
    pub accounting: Accounting,
    #[serde(default)]
    pub confinement: super::confinement::Form,
    #[serde(default)]
    pub preemption: Preemption,
    #[serde(default)]
    pub health: super::health::Form,
    #[serde(default)]
    pub telemetry: super::telemetry::Form,
    #[serde(default)]
    pub promises: Promises,
    #[serde(default)]
    pub nodes: Vec<Nodes>,
    #[serde(default)]
    pub partitions: Vec<Partition>,
    #[serde(default)]
    pub switches: Vec<Switch>,
    #[serde(default)]
    pub file_systems: Vec<super::equipment::FileSystemForm>,
    #[serde(default)]
    pub datasets: Vec<super::equipment::DatasetForm>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Accounting {
    pub require_membership: bool,
    pub require_granted_qos: bool,
    pub half_life: Option<Spanned<Value>>,
    pub bill_heaviest: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Preemption {
    pub by: Option<PreemptBy>,
    pub mode: Option<Spanned<Value>>,
    pub guaranteed_runtime: Option<Spanned<Value>>,
    pub checkpoint_if_warned: bool,
    pub suspend_hook: Option<Spanned<String>>,
    pub resume_hook: Option<Spanned<String>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Promises {
    pub open_to_all: Option<bool>,
    pub most_open: Option<u32>,
    /// The top-level key beats it.
    pub mail_program: Option<String>,
    pub webhook: Option<Spanned<Value>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PreemptBy {
    Tier,
    Qos,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Margins {
    pub launch: Option<Spanned<Value>>,
    pub grace: Option<Spanned<Value>>,
    pub cleanup: Option<Spanned<Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nodes {
    pub names: Spanned<String>,
    pub cpus: Spanned<u32>,
    pub memory: Spanned<Value>,
    pub gres: Option<Spanned<String>>,
    #[serde(default)]
    pub features: Vec<Spanned<String>>,
    pub hardware: Option<Spanned<String>>,
    #[serde(default)]
    pub zones: Vec<Spanned<String>>,
    pub gpu_memory: Option<Spanned<Value>>,
    #[serde(default)]
    pub bandwidth: super::equipment::BandwidthForm,
    pub weight: Option<u32>,
    pub layout: Option<Layout>,
    pub drained: Option<Spanned<String>>,
    pub down: Option<Spanned<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    pub sockets: NonZeroU32,
    pub cores: NonZeroU32,
    pub threads: NonZeroU32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Partition {
    pub name: Spanned<String>,
    pub nodes: Option<Spanned<Value>>,
    pub default: Option<bool>,
    pub max_time: Option<Spanned<Value>>,
    pub default_time: Option<Spanned<Value>>,
    pub state: Option<PartitionState>,
    #[serde(default)]
    pub hidden: bool,
    pub tier: Option<u16>,
    pub job_factor: Option<u16>,
    #[serde(default)]
    pub min_nodes: u32,
    pub max_nodes: Option<u32>,
    #[serde(default)]
    pub exclusive: bool,
    pub default_memory_per_cpu: Option<Spanned<Value>>,
    pub default_memory_per_gpu: Option<Spanned<Value>>,
    pub default_memory_per_node: Option<Spanned<Value>>,
    pub default_cpus_per_gpu: Option<NonZeroU32>,
    pub allow_groups: Option<Spanned<Vec<String>>>,
    pub allow_accounts: Option<Spanned<Vec<String>>>,
    pub deny_accounts: Option<Spanned<Vec<String>>>,
    pub allow_qos: Option<Spanned<Vec<String>>>,
    pub deny_qos: Option<Spanned<Vec<String>>>,
    pub qos: Option<Spanned<String>>,
    pub preempt_mode: Option<Spanned<Value>>,
    pub grace: Option<Spanned<Value>>,
    pub billing: Option<Spanned<Value>>,
    pub container: Option<Spanned<Value>>,
    pub container_image: Option<Spanned<Value>>,
    pub container_mounts: Option<Spanned<Value>>,
    pub container_workdir: Option<Spanned<Value>>,
    #[serde(default)]
    pub isolate_network: bool,
    #[serde(default)]
    pub external_launcher: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PartitionState {
    Up,
    Down,
    Drain,
    Inactive,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Switch {
    pub name: Spanned<String>,
    pub nodes: Option<Spanned<Value>>,
    pub switches: Option<Spanned<String>>,
}
