//! Slow and plain answers about a state, sharing no code with the planner.

use duly_core::*;

/// What a job takes from a node, or a node has: CPUs, memory, and GPUs by kind.
type Amounts = [i64; 4];

pub const KINDS: [&str; 2] = ["a100", "v100"];

pub struct Booking {
    pub job: JobId,
    pub start: Time,
    pub end: Time,
    pub allocation: Allocation,
}

pub fn window(request: &Request) -> Span {
    match request.time_limit() {
        Limit::Finite(limit) => limit,
        Limit::Unlimited => unreachable!("the oracle's jobs have limits"),
    }
}

/// The running jobs and the slots.
pub fn bookings(state: &State) -> Vec<Booking> {
    let booking = |(job, slot): (&Job, Option<&Slot>)| {
        let run = job.run.as_ref().map(|run| (run.started, &run.allocation));
        let (start, allocation) = run.or(slot.map(|slot| (slot.start, &slot.allocation)))?;
        Some(Booking {
            job: job.id,
            start,
            end: start + window(&job.request),
            allocation: allocation.clone(),
        })
    };
    state.jobs_from(JobId::MIN).filter_map(booking).collect()
}

fn amounts<'a>(cpus: u32, memory: u64, pools: impl Iterator<Item = (&'a Pool, u64)>) -> Amounts {
    let mut amounts = [cpus.into(), memory as i64, 0, 0];
    for (pool, count) in pools {
        amounts[2 + KINDS.iter().position(|kind| pool.kind.as_deref() == Some(kind)).unwrap()] +=
            count as i64;
    }
    amounts
}

fn taken(node: &Node, share: &Share) -> Amounts {
    amounts(
        share.cpus,
        share.memory_mib,
        share.pools.iter().map(|it| (&node.pools[it.pool as usize], it.count)),
    )
}

/// The least that is free on the node at any instant of the interval.
pub fn free(
    cluster: &Cluster,
    bookings: &[&Booking],
    id: NodeId,
    start: Time,
    end: Time,
) -> Amounts {
    let node = &cluster.nodes[id.index()];
    let whole =
        amounts(node.cpus, node.memory_mib, node.pools.iter().map(|pool| (pool, pool.count)));
    let instants = bookings.iter().map(|it| it.start).filter(|time| start < *time && *time < end);
    let free_at = |time| {
        let present = bookings.iter().filter(|it| it.start <= time && time < it.end);
        let shares = present.flat_map(|it| &it.allocation.shares).filter(|share| share.node == id);
        shares
            .fold(whole, |free, share| std::array::from_fn(|it| free[it] - taken(node, share)[it]))
    };
    instants
        .chain([start])
        .map(free_at)
        .fold(whole, |a, b| std::array::from_fn(|it| a[it].min(b[it])))
}

fn gpus_needed(request: &Request, tasks: u32) -> i64 {
    request
        .gres
        .first()
        .map_or(0, |gres| gres.count as i64 * if gres.per == Per::Task { tasks.into() } else { 1 })
}

fn holds(request: &Request, node: &Node, free: Amounts, tasks: u32) -> bool {
    let cpus = if request.exclusive { node.cpus } else { tasks * request.cpus_per_task };
    let memory = match request.memory {
        Memory::PerNode(mib) => mib as i64,
        Memory::PerCpu(mib) => mib as i64 * i64::from(cpus),
        _ => 0,
    };
    let kind = request.gres.first().and_then(|gres| gres.kind.as_deref());
    let gpus: i64 =
        (0..2).filter(|it| kind.is_none_or(|kind| kind == KINDS[*it])).map(|it| free[2 + it]).sum();
    tasks * request.cpus_per_task <= cpus
        && request.tasks_per_node.is_none_or(|most| tasks <= most)
        && free[0] >= cpus.into()
        && free[1] >= memory
        && gpus >= gpus_needed(request, tasks)
}

/// Whether any set of nodes can hold the request from `start`.
pub fn fits(cluster: &Cluster, bookings: &[&Booking], request: &Request, start: Time) -> bool {
    let tasks = request.tasks.unwrap();
    let mut offers: Vec<u32> = (0..)
        .map(NodeId)
        .zip(&cluster.nodes)
        .filter_map(|(id, node)| {
            let free = free(cluster, bookings, id, start, start + window(request));
            (1..=tasks).rev().find(|count| holds(request, node, free, *count))
        })
        .collect();
    offers.sort_unstable_by(|a, b| b.cmp(a));
    let most_nodes = request.max_nodes.unwrap_or(tasks) as usize;
    offers.len() >= request.min_nodes as usize
        && offers.iter().take(most_nodes).sum::<u32>() >= tasks
}

pub fn earliest(
    cluster: &Cluster,
    bookings: &[&Booking],
    request: &Request,
    now: Time,
) -> Option<Time> {
    let times = bookings.iter().map(|it| it.end).filter(|end| *end > now).chain([now]);
    times.filter(|time| fits(cluster, bookings, request, *time)).min()
}

/// Whether the allocation gives all that the request asks for.
pub fn satisfies(cluster: &Cluster, allocation: &Allocation, request: &Request) -> bool {
    let shares = &allocation.shares;
    (request.min_nodes..=request.max_nodes.unwrap_or(u32::MAX)).contains(&(shares.len() as u32))
        && Some(shares.iter().map(|share| share.tasks).sum()) == request.tasks
        && shares.iter().all(|share| {
            let node = &cluster.nodes[share.node.index()];
            share.tasks > 0 && holds(request, node, taken(node, share), share.tasks)
        })
}
