//! What a job asks for beyond its amounts. Most jobs ask for none of it.

use super::{Checkpointing, Features, Money, Name, Request};

/// A node's counted resources that are bandwidth, in MiB a second.
pub const DISK_BANDWIDTH: &str = "disk_bw";
pub const NETWORK_BANDWIDTH: &str = "net_bw";
pub const MEMORY_BANDWIDTH: &str = "mem_bw";
pub const NODE_CHANNELS: [&str; 3] = [DISK_BANDWIDTH, NETWORK_BANDWIDTH, MEMORY_BANDWIDTH];
/// A licence whose name ends so is the bandwidth of a shared file system, as in `scratch_bw`.
pub const BANDWIDTH_SUFFIX: &str = "_bw";
const IDLE_AT_MOST_ONE_IN: u64 = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Wants {
    /// With shards, the least that they must come to, and a GPU that has none will do too. With
    /// whole GPUs, the least that each must have.
    pub gpu_memory_mib: Option<u64>,
    /// GPU types, classes of node or features. Any one will do, and the first is liked best.
    pub hardware: Vec<Name>,
    /// It takes nodes with these if they let it start as soon.
    pub prefer: Features,
    /// Datasets, ascending.
    pub data: Vec<Name>,
    /// Ascending by channel.
    pub bandwidth: Vec<Flow>,
    pub checkpointing: Option<Checkpointing>,
    /// For one attempt of one task, at its time limit.
    pub max_cost: Option<Money>,
    /// Admission gives it the cheapest start that meets its deadline.
    pub seeks_cheapest: bool,
    /// What its like jobs have shown. Admission fills it in.
    pub paces: Vec<Pace>,
}

/// A rate on one channel: on each node, or for the whole job on a file system.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Flow {
    /// The name of the counted resource or the licence.
    pub channel: Name,
    pub mib_per_s: u64,
    /// It comes from like jobs' readings. It rules no node out, and no node enforces it.
    pub is_inferred: bool,
}

/// How long like jobs run on one class of hardware.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pace {
    pub hardware: Name,
    pub run_s: u32,
}

impl Wants {
    /// In each list.
    pub const MOST: usize = 32;

    pub const NONE: &'static Self = &Self {
        gpu_memory_mib: None,
        hardware: Vec::new(),
        prefer: Features(Vec::new()),
        data: Vec::new(),
        bandwidth: Vec::new(),
        checkpointing: None,
        max_cost: None,
        seeks_cheapest: false,
        paces: Vec::new(),
    };
}

impl Flow {
    /// What the plan counts of a channel's capacity. Inferred rates must not leave much of it idle
    /// while jobs wait for it, so then they count as so little that one more job fits.
    pub fn counted_of(&self, capacity: u64) -> u64 {
        let rate = self.mib_per_s.min(capacity).max(1);
        match self.is_inferred {
            false => self.mib_per_s,
            true if capacity % rate <= capacity / IDLE_AT_MOST_ONE_IN => rate.min(capacity),
            true => (capacity / (capacity / rate + 1)).max(1),
        }
    }

    pub fn is_on_nodes(&self) -> bool {
        NODE_CHANNELS.contains(&&*self.channel)
    }
}

impl Request {
    pub fn wants(&self) -> &Wants {
        self.wants.as_deref().unwrap_or(Wants::NONE)
    }

    /// A request that is left with none is again the twin of one that never had any.
    pub fn change_wants(&mut self, change: impl FnOnce(&mut Wants)) {
        let mut wants = self.wants.take().map(|it| *it).unwrap_or_default();
        change(&mut wants);
        self.wants = (wants != *Wants::NONE).then(|| Box::new(wants));
    }

    /// Without what its slices have changed, and without what was learned from like jobs.
    pub fn as_submitted(&self) -> Self {
        let mut request = Self { limit: self.limit_as_submitted(), ..self.clone() };
        request.change_wants(|wants| {
            wants.paces.clear();
            wants.bandwidth.retain(|flow| !flow.is_inferred);
            wants.checkpointing = wants.checkpointing.map(|it| Checkpointing::new(it.least_slice));
        });
        request
    }
}
