use duly_core::{Allocation, GpuSet, NodeId, PartitionId, PoolShare, Share, Slot, Time};

use super::field::{records, required};
use crate::error::Fallible;

message!(AllocationRecord {
    1 => partition: u32 [uint32],
    2 => shares: Vec<ShareRecord> [message, repeated],
    3 => licences: Vec<PoolShareRecord> [message, repeated],
});

message!(ShareRecord {
    1 => node: u32 [uint32],
    2 => tasks: u32 [uint32],
    3 => cpus: u32 [uint32],
    4 => memory_mib: u64 [uint64],
    5 => pools: Vec<PoolShareRecord> [message, repeated],
    6 => gpu_bits: u64 [uint64],
});

message!(PoolShareRecord {
    1 => pool: u32 [uint32],
    2 => count: u64 [uint64],
});

message!(SlotRecord {
    1 => start_ms: i64 [int64],
    2 => allocation: Option<AllocationRecord> [message, optional],
});

impl From<&Allocation> for AllocationRecord {
    fn from(allocation: &Allocation) -> Self {
        Self {
            partition: allocation.partition.0,
            shares: records(&allocation.shares),
            licences: records(&allocation.licences),
        }
    }
}

pub(super) fn load_allocation(record: Option<AllocationRecord>) -> Fallible<Allocation> {
    let AllocationRecord { partition, shares, licences } = required(record, "allocation")?;
    let shares = shares.into_iter().map(ShareRecord::load).collect();
    let licences = licences.into_iter().map(PoolShareRecord::load).collect();
    Ok(Allocation { partition: PartitionId(partition), shares, licences })
}

impl From<&Share> for ShareRecord {
    fn from(share: &Share) -> Self {
        Self {
            node: share.node.0,
            tasks: share.tasks,
            cpus: share.cpus,
            memory_mib: share.memory_mib,
            pools: records(&share.pools),
            gpu_bits: share.gpus.0,
        }
    }
}

impl ShareRecord {
    fn load(self) -> Share {
        Share {
            node: NodeId(self.node),
            tasks: self.tasks,
            cpus: self.cpus,
            memory_mib: self.memory_mib,
            pools: self.pools.into_iter().map(PoolShareRecord::load).collect(),
            gpus: GpuSet(self.gpu_bits),
            company: Default::default(),
        }
    }
}

impl From<&PoolShare> for PoolShareRecord {
    fn from(&PoolShare { pool, count }: &PoolShare) -> Self {
        Self { pool, count }
    }
}

impl PoolShareRecord {
    fn load(self) -> PoolShare {
        PoolShare { pool: self.pool, count: self.count }
    }
}

impl From<&Slot> for SlotRecord {
    fn from(slot: &Slot) -> Self {
        Self { start_ms: slot.start.0, allocation: Some((&slot.allocation).into()) }
    }
}

impl SlotRecord {
    pub fn load(self) -> Fallible<Slot> {
        Ok(Slot { start: Time(self.start_ms), allocation: load_allocation(self.allocation)? })
    }
}
