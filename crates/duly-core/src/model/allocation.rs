use std::sync::Arc;

use smallvec::SmallVec;

use super::{Company, CompanyNote, GPU, Node, NodeId, PartitionId, SHARD, Sharding, Time};

/// Concrete resources, held by a running job or set aside for a waiting one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub partition: PartitionId,
    /// Ascending by node. The script runs on the first.
    pub shares: SmallVec<[Share; 1]>,
    /// By position in the cluster's `licences`, ascending.
    pub licences: Vec<PoolShare>,
}

impl Allocation {
    pub fn script_node(&self) -> Option<NodeId> {
        self.shares.first().map(|share| share.node)
    }

    pub(crate) fn note_company(&mut self, company: Option<&Arc<Company>>) {
        self.shares.iter_mut().for_each(|share| share.company.0 = company.cloned());
    }
}

/// One node's part of an allocation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Share {
    pub node: NodeId,
    pub tasks: u32,
    pub cpus: u32,
    pub memory_mib: u64,
    pub pools: Vec<PoolShare>,
    /// Empty in a slot: the devices of a pool are interchangeable, so they are picked at the start.
    /// Only a slot that joins a shared GPU at once names that.
    pub gpus: GpuSet,
    pub company: CompanyNote,
}

impl Share {
    pub fn nothing_of(node: NodeId) -> Self {
        let (pools, gpus, company) = Default::default();
        Self { node, tasks: 0, cpus: 0, memory_mib: 0, pools, gpus, company }
    }

    /// Makes it hold these shards, and no others and no whole GPU.
    pub(crate) fn take_shards(&mut self, node: &Node, sharding: &Sharding, count: u64) {
        self.pools.retain(|it| ![GPU, SHARD].contains(&&*node.pools[it.pool as usize].name));
        self.pools.push(PoolShare { pool: sharding.pool, count });
        self.pools.sort_unstable_by_key(|it| it.pool);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolShare {
    /// A position in the node's `pools`.
    pub pool: u32,
    pub count: u64,
}

/// Some of one node's GPUs, as a bit for each device number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GpuSet(pub u64);

impl GpuSet {
    /// The most GPUs that one node may have.
    pub const CAPACITY: u64 = u64::BITS as u64;

    pub fn iter(self) -> impl Iterator<Item = u32> {
        let rest = std::iter::successors(Some(self.0), |rest| Some(rest & rest.wrapping_sub(1)));
        rest.take_while(|rest| *rest != 0).map(u64::trailing_zeros)
    }

    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

/// A waiting job's place in the plan, which backfill must not delay.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    pub start: Time,
    pub allocation: Allocation,
}
