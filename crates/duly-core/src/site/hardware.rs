//! Naming the hardware that a job holds.

use super::Site;
use crate::{Allocation, GPU, Name, NodeId, Share};

impl Site {
    pub fn class_name(&self, node: NodeId) -> &Name {
        &self.class_names[self.class_of(node)]
    }

    /// Of the first GPU that it holds, or has shards of.
    pub fn gpu_type_of(&self, share: &Share) -> Option<&Name> {
        let node = self.node(share.node);
        share.pools.iter().find_map(|held| {
            let sharded = node.shardings().find(|it| it.pool == held.pool);
            let pool = &node.pools[sharded.map_or(held.pool, |it| it.gpu_pool) as usize];
            pool.kind.as_ref().filter(|_| *pool.name == *GPU)
        })
    }

    /// Its GPU types, or else the classes of its nodes. Ascending.
    pub fn hardware_of(&self, allocation: &Allocation) -> Vec<Name> {
        let name = |it: &Share| self.gpu_type_of(it).unwrap_or(self.class_name(it.node)).clone();
        let mut names: Vec<_> = allocation.shares.iter().map(name).collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}
