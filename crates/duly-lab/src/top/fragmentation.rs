//! Fragmentation, as reports give it.

use duly_core::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How much of what is free the cluster's usual jobs could not use, on the nodes that take work.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Fragmentation {
    pub free_cpus: u64,
    /// How many of those a job, drawn from the usual ones, could not use.
    pub stranded_cpus: f64,
    /// With what is left of shared ones.
    pub free_gpus: f64,
    /// How many of those a GPU job, drawn from the usual ones, could not use.
    pub stranded_gpus: f64,
    pub idle_nodes: u32,
    /// Switches with nodes, all of which are idle.
    pub idle_racks: u32,
}

impl Fragmentation {
    pub fn of(state: &State) -> Self {
        let (all, rounded) = (state.fragmentation(), |it: f64| (it * 1000.0).round() / 1000.0);
        Self {
            free_cpus: all.free_cpus,
            stranded_cpus: rounded(all.stranded_cpus),
            free_gpus: rounded(all.free_gpus),
            stranded_gpus: rounded(all.stranded_gpus),
            idle_nodes: all.idle_nodes,
            idle_racks: all.idle_racks,
        }
    }

    /// Of CPUs and of GPUs: how many are stranded, and how many are free.
    pub fn parts(&self) -> [(&'static str, f64, f64); 2] {
        [
            ("CPUs", self.stranded_cpus, self.free_cpus as f64),
            ("GPUs", self.stranded_gpus, self.free_gpus),
        ]
    }

    /// As in `1.5 of 4 free GPUs`. There are none if nothing is stranded.
    pub fn words(&self) -> Option<String> {
        let tenths = |it: f64| (it * 10.0).round() / 10.0;
        let some = self.parts().into_iter().filter(|(_, stranded, _)| tenths(*stranded) > 0.0);
        let part = |(name, stranded, free)| {
            format!("{} of {} free {name}", tenths(stranded), tenths(free))
        };
        Some(some.map(part).collect::<Vec<_>>().join(", ")).filter(|it| !it.is_empty())
    }
}
