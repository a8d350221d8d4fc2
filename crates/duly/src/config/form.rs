//! The keys of a cluster's TOML file. Each value keeps its place, for errors.

use serde::Deserialize;
use toml::{Spanned, Value};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub name: Option<Spanned<String>>,
    pub policy: Option<Spanned<String>>,
    pub default_memory_per_cpu: Option<Spanned<Value>>,
    pub first_job_id: Option<Spanned<u64>>,
    pub max_array_size: Option<u32>,
    pub refuse_oversized: Option<bool>,
    #[serde(default)]
    pub margins: Margins,
    #[serde(default)]
    pub nodes: Vec<Nodes>,
    #[serde(default)]
    pub partitions: Vec<Partition>,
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
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Partition {
    pub name: Spanned<String>,
    pub nodes: Option<Spanned<String>>,
    #[serde(default)]
    pub default: bool,
    pub max_time: Option<Spanned<Value>>,
    pub default_time: Option<Spanned<Value>>,
}
