//! The parts of an allocation, as loads count them.

use crate::shape::FOREVER;
use crate::site::Site;
use crate::{Allocation, GPU, GpuSet, NodeId, Run, SHARD, Share, Time};

/// The cluster's licences are counted as the pools of one more node, after the last.
pub(crate) fn licence_node(site: &Site) -> NodeId {
    NodeId(site.cluster.nodes.len() as u32)
}

/// Visits an allocation's share of each node, and of the licences.
pub(crate) fn each_share(site: &Site, allocation: &Allocation, mut visit: impl FnMut(&Share)) {
    allocation.shares.iter().for_each(&mut visit);
    if !allocation.licences.is_empty() {
        let (node, pools) = (licence_node(site), allocation.licences.clone());
        visit(&Share { pools, ..Share::nothing_of(node) });
    }
}

/// What a suspended job gives up, and what it keeps. It always keeps its shards.
pub(crate) fn divide(
    site: &Site,
    whole: &Allocation,
    frees_gpus: bool,
) -> (Allocation, Allocation) {
    let (mut freed, mut kept) =
        (Allocation { licences: Vec::new(), ..whole.clone() }, whole.clone());
    for (freed, kept) in freed.shares.iter_mut().zip(&mut kept.shares) {
        let pools = &site.node(kept.node).pools;
        let frees_gpus =
            frees_gpus && kept.pools.iter().all(|it| *pools[it.pool as usize].name != *SHARD);
        (freed.pools, kept.pools) =
            kept.pools.iter().partition(|it| frees_gpus && *pools[it.pool as usize].name == *GPU);
        (freed.memory_mib, kept.cpus) = (0, 0);
        *if frees_gpus { &mut kept.gpus } else { &mut freed.gpus } = GpuSet::default();
    }
    (freed, kept)
}

/// Nobody can say when a suspended job will give back what it keeps. The time is so far off that a
/// slot which waits for that never stands in the way of the job's own return.
pub(crate) fn kept_until(suspended: Time) -> Time {
    suspended + FOREVER + FOREVER + FOREVER
}

/// Visits what a run holds now, with the time when it is expected back.
pub(crate) fn each_held(site: &Site, run: &Run, mut visit: impl FnMut(&Share, Time)) {
    match run.suspension {
        None => each_share(site, &run.allocation, |share| visit(share, run.release_by)),
        Some(suspension) => {
            let until =
                if run.stop.is_some() { run.release_by } else { kept_until(suspension.since) };
            let (_, kept) = divide(site, &run.allocation, suspension.frees_gpus);
            each_share(site, &kept, |share| visit(share, until));
        }
    }
}
