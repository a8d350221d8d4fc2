//! Whether a cluster makes sense.

use std::collections::BTreeSet;

use crate::{Cluster, GPU, GpuSet, JobId, Limit, MAX_LIMIT, Margins, Node, Span};

/// The most nodes in one cluster.
pub const MAX_NODES: usize = 100_000;
/// The most kinds of counted resource on one node.
pub const MAX_POOLS: usize = 32;
/// The most of any one resource on one node. Sums over a cluster then fit an `i64`.
pub const MAX_AMOUNT: u64 = 1 << 44;
const MAX_LICENCES: usize = 4096;

impl Cluster {
    /// Says what is wrong with the cluster, if anything is.
    pub fn check(&self) -> Result<(), String> {
        if self.nodes.len() > MAX_NODES {
            return Err(format!("{} nodes are over the limit of {MAX_NODES}", self.nodes.len()));
        }
        if let Some(name) = repeated(self.nodes.iter().map(|node| &node.name)) {
            return Err(format!("node {name} is declared twice"));
        }
        if let Some(name) = repeated(self.partitions.iter().map(|partition| &partition.name)) {
            return Err(format!("partition {name} is declared twice"));
        }
        self.nodes.iter().try_for_each(Node::check)?;
        self.nodes.iter().try_for_each(Node::check_shards)?;
        for partition in &self.partitions {
            let known = partition.nodes.last().is_none_or(|last| last.index() < self.nodes.len());
            let limits = [Some(partition.max_time), partition.default_time];
            if limits.into_iter().flatten().any(
                |it| matches!(it, Limit::Finite(span) if span <= Span::ZERO || span > MAX_LIMIT),
            ) {
                return Err(format!(
                    "partition {} has a time limit that is out of range",
                    partition.name
                ));
            }
            let launching = partition.launching.check();
            launching.map_err(|cause| format!("partition {}: {cause}", partition.name))?;
            if !known || !partition.nodes.is_sorted_by(|a, b| a < b) {
                return Err(format!("partition {} has a bad list of nodes", partition.name));
            }
        }
        self.check_switches()?;
        self.check_datasets()?;
        if let Some(name) = repeated(self.licences.iter().map(|licence| &licence.name)) {
            return Err(format!("licence {name} is declared twice"));
        }
        if self.licences.len() > MAX_LICENCES
            || self.licences.iter().any(|it| it.count > MAX_AMOUNT)
        {
            return Err(format!(
                "there may be {MAX_LICENCES} licences, of {MAX_AMOUNT} each, at most"
            ));
        }
        if !(JobId(1)..=JobId(JobId::MAX.0 / 2)).contains(&self.settings.first_job_id) {
            return Err(format!("the first job id must be from 1 to {}", JobId::MAX.0 / 2));
        }
        let margins = self.settings.margins;
        let allowed = Span::ZERO..=Margins::MAX;
        if [margins.launch, margins.grace, margins.cleanup].iter().any(|it| !allowed.contains(it)) {
            return Err("a margin must be from zero to one day".to_owned());
        }
        Ok(())
    }

    fn check_switches(&self) -> Result<(), String> {
        for (position, switch) in self.switches.iter().enumerate() {
            let later = position + 1..self.switches.len();
            let has_parent = switch.parent.is_none_or(|parent| later.contains(&(parent as usize)));
            if !has_parent || switch.nodes.iter().any(|node| node.index() >= self.nodes.len()) {
                return Err(format!("switch {} has a bad parent or list of nodes", switch.name));
            }
        }
        match repeated(self.switches.iter().flat_map(|switch| &switch.nodes)) {
            Some(node) => {
                Err(format!("node {} is under two switches", self.nodes[node.index()].name))
            }
            None => Ok(()),
        }
    }
}

impl Node {
    /// Says what is wrong with the node, if anything is.
    pub fn check(&self) -> Result<(), String> {
        let name = &self.name;
        let largest = self.pools.iter().map(|pool| pool.count).fold(self.memory_mib, u64::max);
        if self.cpus == 0 {
            Err(format!("node {name} has no CPUs"))
        } else if self.pools.len() > MAX_POOLS {
            Err(format!("node {name} has over {MAX_POOLS} kinds of counted resource"))
        } else if largest > MAX_AMOUNT {
            Err(format!("node {name} has {largest} of one resource; the limit is {MAX_AMOUNT}"))
        } else if self.gpu_memory_mib.iter().any(|(_, mib)| !(1..=MAX_AMOUNT).contains(mib)) {
            Err(format!("the GPU memory of node {name} must be from 1 to {MAX_AMOUNT} MiB"))
        } else if self.gpu_count() > GpuSet::CAPACITY {
            Err(format!("node {name} has over {} GPUs", GpuSet::CAPACITY))
        } else if let Some(pool) =
            self.pools.iter().find(|it| it.name.eq_ignore_ascii_case(GPU) && *it.name != *GPU)
        {
            Err(format!("node {name} has the resource {}; write it as {GPU}", pool.name))
        } else if let Some((pool, _)) = repeated(self.pools.iter().map(|it| (&it.name, &it.kind))) {
            Err(format!("node {name} lists one kind of {pool} twice"))
        } else {
            Ok(())
        }
    }
}

pub(crate) fn repeated<T: Ord + Copy>(mut items: impl Iterator<Item = T>) -> Option<T> {
    if items.size_hint().1.is_some_and(|most| most < 2) {
        return None;
    }
    let mut seen = BTreeSet::new();
    items.find(|item| !seen.insert(*item))
}
