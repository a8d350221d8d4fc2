//! Whether a job has hardware that it accepts, its GPU memory and its bandwidth.

use duly_core::{Allocation, Flow, GPU, NODE_CHANNELS, Name, Node, Pool, Request};

use super::site::Site;

/// What the node declares, or else its features.
pub fn class_of(node: &Node) -> String {
    let mut features: Vec<_> = node.features.iter().map(|it| &**it).collect();
    features.sort_unstable();
    match &node.hardware {
        Some(class) => class.to_string(),
        None if features.is_empty() => "standard".to_owned(),
        None => features.join("+"),
    }
}

/// Of each GPU of the pool.
pub fn gpu_memory_mib(node: &Node, gpus: &Pool) -> Option<u64> {
    let declared = |kind: Option<&Name>| {
        node.gpu_memory_mib.iter().find(|(of, _)| of.as_ref() == kind).map(|(_, mib)| *mib)
    };
    declared(gpus.kind.as_ref()).or_else(|| declared(None))
}

/// Whether the job lists no hardware, or else the node's class, a feature of it, or one of these
/// types of GPU.
fn is_listed<'a>(request: &Request, node: &Node, mut gpus: impl Iterator<Item = &'a Pool>) -> bool {
    let listed = &request.wants().hardware;
    listed.is_empty()
        || gpus.any(|pool| pool.kind.as_ref().is_some_and(|kind| listed.contains(kind)))
        || node.features.iter().any(|it| listed.contains(it))
        || listed.contains(&class_of(node).into())
}

pub fn accepts_node(request: &Request, node: &Node) -> bool {
    is_listed(request, node, node.pools.iter().filter(|it| *it.name == *GPU))
}

/// Only GPUs can be of the wrong hardware, or have too little memory.
pub fn accepts_pool(request: &Request, node: &Node, pool: &Pool) -> bool {
    request.wants.is_none()
        || *pool.name != *GPU
        || (is_listed(request, node, [pool].into_iter())
            && request.wants().gpu_memory_mib <= gpu_memory_mib(node, pool))
}

/// Those that the job asked for itself, if the policy counts them.
fn asked_flows<'a>(site: &Site, request: &'a Request) -> impl Iterator<Item = &'a Flow> {
    let is_counted = site.policy.economy.bandwidth.enabled;
    request.wants().bandwidth.iter().filter(move |flow| is_counted && !flow.is_inferred)
}

fn is_on_nodes(flow: &Flow) -> bool {
    NODE_CHANNELS.contains(&&*flow.channel)
}

/// A node that declares none counts none.
pub fn has_bandwidth(site: &Site, request: &Request, node: &Node) -> bool {
    asked_flows(site, request).filter(|flow| is_on_nodes(flow)).all(|flow| {
        let pool = node.pools.iter().find(|it| it.name == flow.channel);
        pool.is_none_or(|pool| pool.count >= flow.mib_per_s)
    })
}

/// The allocation must name only what the cluster has.
pub fn check_bandwidth(site: &Site, request: &Request, held: &Allocation) -> Result<(), String> {
    let cluster = &site.cluster;
    for Flow { channel, mib_per_s, .. } in asked_flows(site, request) {
        // What the place has and what the job holds there, if it declares the channel.
        let amounts = |pools: &[Pool], taken: &[duly_core::PoolShare]| {
            let position = pools.iter().position(|it| it.name == *channel)?;
            let own = taken.iter().find(|it| it.pool as usize == position);
            Some((pools[position].count, own.map_or(0, |it| it.count)))
        };
        let is_short = match NODE_CHANNELS.contains(&&**channel) {
            true => held.shares.iter().any(|share| {
                let pools = &cluster.nodes[share.node.index()].pools;
                amounts(pools, &share.pools).is_some_and(|(_, own)| own < *mib_per_s)
            }),
            // A file system may have shrunk since the job was accepted.
            false => amounts(&cluster.licences, &held.licences)
                .is_some_and(|(all, own)| own < all.min(*mib_per_s)),
        };
        if is_short {
            return Err(format!("it holds less than {mib_per_s} MiB/s of {channel}"));
        }
    }
    Ok(())
}
