//! Classes of hardware, and which of them a job accepts.

use super::{GPU, Name, Node, Pool, Request, SHARD};

/// The class of a node that declares neither one nor any features.
const PLAIN_CLASS: &str = "standard";

impl Node {
    /// What it declares, or else its features, as in `ib+icelake`.
    pub fn class(&self) -> Name {
        self.hardware.clone().unwrap_or_else(|| {
            let mut features = self.features.clone();
            features.sort_unstable();
            if features.is_empty() { PLAIN_CLASS.into() } else { features.join("+").into() }
        })
    }

    /// Whether that is its class, or one of its features.
    pub fn answers_to(&self, name: &Name) -> bool {
        self.features.contains(name) || self.class() == *name
    }

    /// Of each GPU of that pool, if the node declares it.
    pub fn memory_of(&self, gpus: &Pool) -> Option<u64> {
        let of = |kind: &Option<Name>| self.gpu_memory_mib.iter().find(|it| it.0 == *kind);
        of(&gpus.kind).or_else(|| of(&None)).map(|(_, mib)| *mib)
    }
}

impl Request {
    /// Whole ones, or a share of one.
    pub fn uses_gpus(&self) -> bool {
        self.gres.iter().any(|it| [GPU, SHARD].contains(&&*it.name))
    }

    /// Where the node, or that pool of its GPUs, stands in the job's list of hardware.
    pub fn hardware_rank(&self, node: &Node, gpus: Option<&Pool>) -> Option<usize> {
        let listed = &self.wants().hardware;
        let is_type = |name: &Name| match gpus {
            Some(pool) => pool.kind.as_ref() == Some(name),
            None => node.gpu_pools().any(|pool| pool.kind.as_ref() == Some(name)),
        };
        let rank = listed.iter().position(|name| is_type(name) || node.answers_to(name));
        rank.or(listed.is_empty().then_some(0))
    }

    /// Whether GPUs of that pool are of hardware that it accepts, and have the memory.
    pub fn accepts_gpus(&self, node: &Node, gpus: &Pool) -> bool {
        self.wants.as_ref().is_none_or(|wants| {
            wants.gpu_memory_mib <= node.memory_of(gpus)
                && self.hardware_rank(node, Some(gpus)).is_some()
        })
    }
}
