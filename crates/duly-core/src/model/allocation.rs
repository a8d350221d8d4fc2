use smallvec::SmallVec;

use super::{NodeId, PartitionId, Time};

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
    pub gpus: GpuSet,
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
        (0..u64::BITS).filter(move |device| self.0 >> device & 1 == 1)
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
