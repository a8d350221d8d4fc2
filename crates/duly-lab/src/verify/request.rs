//! Whether an allocation gives what was asked for, and whether any could.

use std::collections::BTreeSet;

use duly_core::{
    Allocation, GPU, GresRequest, Memory, Node, Partition, Per, Pool, Request, SHARD, Share, Span,
};

use super::jobs::Job;
use super::site::{NodeState, Site};
use super::{shards, wants};

fn offers(request: &Request, node: &Node, pool: &Pool, wanted: &GresRequest) -> bool {
    pool.name == wanted.name
        && (wanted.kind.is_none() || pool.kind == wanted.kind)
        && wants::accepts_pool(request, node, pool)
}

fn held(request: &Request, node: &Node, share: &Share, wanted: &GresRequest) -> u64 {
    let pools = share
        .pools
        .iter()
        .filter(|it| offers(request, node, &node.pools[it.pool as usize], wanted));
    pools.fold(0, |sum, it| sum.saturating_add(it.count))
}

/// The least that a node with these tasks must give.
fn least_of(wanted: &GresRequest, tasks: u32) -> u64 {
    match wanted.per {
        Per::Node => wanted.count,
        Per::Task => wanted.count.saturating_mul(tasks.into()),
        Per::Job => 1,
    }
}

/// The least CPUs and MiB that a node with these tasks must give.
fn least_basics(request: &Request, node: &Node, tasks: u32) -> (u64, u64) {
    let gpus = request.gres.iter().find(|it| *it.name == *GPU).map_or(0, |it| least_of(it, tasks));
    let for_tasks = u64::from(tasks) * u64::from(request.cpus_per_task);
    let floor = request.least_cpus.map_or(0, u64::from);
    let memory_mib = match request.memory {
        Memory::Unspecified => 0,
        Memory::All => node.memory_mib,
        Memory::PerNode(mib) => mib,
        Memory::PerCpu(mib) => mib.saturating_mul(for_tasks.max(floor)),
        Memory::PerGpu(mib) => mib.saturating_mul(gpus),
    };
    let held = u64::from(tasks).saturating_mul(request.cpus_held_per_task(node));
    (held.max(floor).max(gpus.saturating_mul(request.cpus_per_gpu.unwrap_or(0).into())), memory_mib)
}

fn require(holds: bool, lack: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(lack.to_owned()) }
}

/// The allocation must name only what the cluster has.
pub fn check(site: &Site, job: &Job, allocation: &Allocation) -> Result<(), String> {
    let (request, shares) = (&*job.request, &allocation.shares);
    let (cluster, partition) = (&site.cluster, site.partition(allocation.partition));
    let node = |share: &Share| &cluster.nodes[share.node.index()];
    require(request.partitions.contains(&partition.name), "it did not ask for that partition")?;
    require(request.time_limit() <= partition.max_time, "its limit is over the partition's")?;
    let most_nodes = request.max_nodes.unwrap_or(u32::MAX) as usize;
    let is_as_wide = (request.min_nodes as usize..=most_nodes).contains(&shares.len());
    require(is_as_wide, "it has the wrong number of nodes")?;
    let tasks: u64 = shares.iter().map(|share| u64::from(share.tasks)).sum();
    require(
        request.tasks.is_none_or(|it| tasks == u64::from(it)),
        "it has the wrong number of tasks",
    )?;
    for share in shares {
        let on_node = |lack| format!("on node {}, {lack}", node(share).name);
        require(partition.nodes.binary_search(&share.node).is_ok(), "it is outside its partition")
            .and_then(|()| check_share(request, node(share), share))
            .map_err(on_node)?;
    }
    for name in &request.required_nodes {
        let has = |id| shares.binary_search_by_key(&id, |share| share.node).is_ok();
        require(site.node_id(name).is_none_or(has), "it lacks a node that it named")?;
    }
    for wanted in request.gres.iter().filter(|it| it.per == Per::Job) {
        let each = shares.iter().map(|share| u128::from(held(request, node(share), share, wanted)));
        require(each.sum::<u128>() >= wanted.count.into(), "it has too few GPUs in all")?;
    }
    for (name, count) in &request.licences {
        let mut held = allocation.licences.iter();
        let has =
            held.any(|it| cluster.licences[it.pool as usize].name == *name && it.count >= *count);
        require(has || *count == 0, "it lacks licences")?;
    }
    let Some(switches) = request.switches.filter(|_| job.minds_switches) else { return Ok(()) };
    let waits =
        switches.max_wait != Some(Span::ZERO) && cluster.settings.max_switch_wait > Span::ZERO;
    let used: BTreeSet<_> =
        shares.iter().filter_map(|it| site.nodes[it.node.index()].switch).collect();
    require(!waits || used.len() <= switches.count as usize, "it is under too many switches")
}

fn check_share(request: &Request, node: &Node, share: &Share) -> Result<(), String> {
    require(request.features.allow(&node.features), "a feature is missing")?;
    require(wants::accepts_node(request, node), "the hardware is not among those that it accepts")?;
    require(!request.excluded_nodes.contains(&node.name), "it asked not to run")?;
    let has_tasks = match (request.tasks, request.tasks_per_node) {
        (Some(_), most) => (1..=most.unwrap_or(u32::MAX)).contains(&share.tasks),
        (None, each) => share.tasks == each.unwrap_or(1),
    };
    require(has_tasks, "it has the wrong number of tasks")?;
    let (cpus, memory_mib) = least_basics(request, node, share.tasks);
    require(u64::from(share.cpus) >= cpus, "it has too few CPUs")?;
    require(share.memory_mib >= memory_mib, "it has too little memory")?;
    require(!request.exclusive || share.cpus == node.cpus, "it does not have the whole node")?;
    for wanted in request.gres.iter().filter(|it| *it.name != *SHARD) {
        let has = held(request, node, share, wanted) >= least_of(wanted, share.tasks);
        require(has, "it has too few of a counted resource that it accepts")?;
    }
    if let Some(verdict) = shards::check(request, node, share) {
        return verdict.map_err(str::to_owned);
    }
    let (mut first, mut counted) = (0, 0);
    for (position, pool) in (0..).zip(&node.pools).filter(|(_, pool)| *pool.name == *GPU) {
        let numbers = first..pool.count.saturating_add(first);
        let devices = share.gpus.iter().filter(|it| numbers.contains(&u64::from(*it))).count();
        let count = share.pools.iter().find(|it| it.pool == position).map_or(0, |it| it.count);
        require(devices as u64 == count, "its GPU devices do not match its count")?;
        (first, counted) = (numbers.end, counted + devices);
    }
    require(counted == share.gpus.len() as usize, "it has a GPU that is not there")
}

/// Whether the partition's usable nodes could hold the request if they were idle. It is `None` for
/// a request that is too intricate to tell.
pub fn could_fit(site: &Site, request: &Request, partition: &Partition) -> Option<bool> {
    let licensed = |(name, count): &(_, u64)| {
        site.cluster.licences.iter().any(|it| it.name == *name && it.count >= *count)
    };
    let is_too_long = request.time_limit() > partition.max_time;
    if is_too_long || !request.licences.iter().all(licensed) {
        return Some(false);
    }
    let is_intricate = request.gres.iter().any(|it| it.per == Per::Job && it.count > 1)
        || request.gres.iter().any(|it| *it.name == *SHARD)
        || request.cpus_per_gpu.is_some()
        || request.wants().max_cost.is_some()
        || partition.min_nodes > request.min_nodes;
    if is_intricate {
        return None;
    }
    let is_usable = |_: &Node, state: &NodeState| state.is_ready && state.closed_for.is_none();
    let fits = fits_on(site, request, partition, is_usable)?;
    if !fits
        || !site.policy.economy.keeps_for_gpus()
        || request.gres.iter().any(|it| *it.name == *GPU)
    {
        return Some(fits);
    }
    // While the nodes without GPUs are away, what is kept beside GPUs may leave it no room.
    let has_none = |node: &Node| node.gpu_pools().all(|pool| pool.count == 0);
    let is_sure =
        fits_on(site, request, partition, |it, state| has_none(it) && is_usable(it, state))?
            || !fits_on(site, request, partition, |it, _| has_none(it))?;
    is_sure.then_some(true)
}

fn fits_on(
    site: &Site,
    request: &Request,
    partition: &Partition,
    is_usable: impl Fn(&Node, &NodeState) -> bool,
) -> Option<bool> {
    let (least, most) = match (request.tasks, request.tasks_per_node) {
        (Some(tasks), each) => (1, each.unwrap_or(tasks).min(tasks)),
        (None, each) => (each.unwrap_or(1), each.unwrap_or(1)),
    };
    // Each node that will do: whether it was named, and the most tasks that it takes.
    let mut rooms = Vec::new();
    for id in &partition.nodes {
        let (node, state) = (site.cluster.nodes.get(id.index())?, &site.nodes[id.index()]);
        let is_allowed = is_usable(node, state)
            && !request.excluded_nodes.contains(&node.name)
            && site.barred_on(request, node).is_none()
            && wants::accepts_node(request, node)
            && wants::has_bandwidth(site, request, node);
        if is_allowed && request.features.allow(&node.features) && takes(request, node, least) {
            let (mut low, mut high) = (least, most);
            while low < high {
                let middle = high - (high - low) / 2;
                (low, high) =
                    if takes(request, node, middle) { (middle, high) } else { (low, middle - 1) };
            }
            rooms.push((request.required_nodes.contains(&node.name), u64::from(low)));
        }
    }
    rooms.sort_unstable_by(|a, b| b.cmp(a));
    let one_gpu = request.gres.iter().any(|it| it.per == Per::Job).then_some(1);
    let bounds = [request.max_nodes, request.tasks, partition.max_nodes, one_gpu];
    rooms.truncate(bounds.into_iter().flatten().min().unwrap_or(u32::MAX) as usize);
    Some(
        rooms.len() >= request.min_nodes as usize
            && rooms.iter().filter(|(is_named, _)| *is_named).count()
                == request.required_nodes.len()
            && rooms.iter().map(|(_, tasks)| tasks).sum::<u64>()
                >= request.tasks.unwrap_or(0).into(),
    )
}

fn takes(request: &Request, node: &Node, tasks: u32) -> bool {
    let (cpus, memory_mib) = least_basics(request, node, tasks);
    let supplies = |wanted: &GresRequest| {
        let pools = node.pools.iter().filter(|pool| offers(request, node, pool, wanted));
        pools.fold(0u64, |sum, pool| sum.saturating_add(pool.count)) >= least_of(wanted, tasks)
    };
    cpus <= node.cpus.into() && memory_mib <= node.memory_mib && request.gres.iter().all(supplies)
}
