//! Saying why a request can never be met: the resource, the amount asked and the most that fits.

use std::cmp::Reverse;

use super::names::check_names;
use super::wants;
use crate::shape::{Fit, Need, Portion, Shape};
use crate::site::Site;
use crate::{
    GresRequest, Limit, Node, Partition, Per, Reason, Refusal, RefusalKind, Request, SHARD,
};

/// For a job that waits. What it names may have left the configuration since it was admitted.
pub(crate) fn why_never(shape: &Shape, site: &Site) -> String {
    let partitions = &shape.request.partitions;
    if partitions.iter().all(|name| site.partition_id(name).is_none()) {
        return format!("there is no longer a partition {}", partitions.join(" or "));
    }
    // That a node which it excludes is gone does it no harm.
    let request = Request { excluded_nodes: Vec::new(), ..(*shape.request).clone() };
    check_names(&request, site).err().unwrap_or_else(|| explain(shape, site)).message
}

/// For a shape that no partition can hold. With several, it speaks of the first.
pub(super) fn explain(shape: &Shape, site: &Site) -> Refusal {
    wants::conflict(shape, site, || by_amounts(shape, site))
        .unwrap_or_else(|| by_amounts(shape, site))
}

fn by_amounts(shape: &Shape, site: &Site) -> Refusal {
    let request = &shape.request;
    let named = request.partitions.iter().filter_map(|name| site.partition_id(name));
    let mut named = named.map(|id| &site.cluster.partitions[id.index()]);
    let is_too_long = shape.obstacle == Some(Reason::TooLong);
    let found = named.find(|it| !is_too_long || it.max_time < request.time_limit());
    let explanation = found.and_then(|partition| match is_too_long {
        true => Some(too_long(request.time_limit(), partition)),
        false => on_one_node(shape, site, partition)
            .or_else(|| out_of_range(shape, site, partition))
            .or_else(|| in_all(shape, site, partition)),
    });
    explanation.unwrap_or_else(|| {
        let (Portion { tasks, gpus }, nodes) = (shape.spread.total, shape.spread.max_nodes);
        let message = format!("the job asks for {tasks} tasks and {gpus} GPUs, and no {nodes} nodes were found that hold both");
        Refusal::new(RefusalKind::NoSuchNodes, message)
    })
}

/// Why the partition's own bounds on nodes rule out a job that its nodes could hold.
fn out_of_range(shape: &Shape, site: &Site, partition: &Partition) -> Option<Refusal> {
    let trial = shape.place_on_idle(site, site.partition_id(&partition.name)?, |_| true);
    let needed = trial.map_or(shape.spread.min_nodes, |allocation| allocation.shares.len() as u32);
    let (word, bound) = match partition.max_nodes {
        Some(most) if needed > most => ("most", most),
        _ if needed < partition.min_nodes => ("least", partition.min_nodes),
        _ => return None,
    };
    let message = format!(
        "the job needs {needed} nodes, and the {word} in partition {} is {bound}",
        partition.name
    );
    Some(Refusal::new(RefusalKind::TooWide, message))
}

fn too_long(limit: Limit, partition: &Partition) -> Refusal {
    let minutes = |limit| match limit {
        Limit::Finite(span) => format!("{} minutes", (span.as_seconds() + 59) / 60),
        Limit::Unlimited => "unlimited time".to_owned(),
    };
    let (asked, most, name) = (minutes(limit), minutes(partition.max_time), &partition.name);
    let message = format!("the job asks for {asked}, and the most in partition {name} is {most}");
    Refusal::new(RefusalKind::TooLong, message)
}

pub(super) fn describe(gres: &GresRequest) -> String {
    format!("{} {}", gres.count, resource(gres))
}

fn resource(gres: &GresRequest) -> String {
    gres.kind.as_ref().map_or(gres.name.to_string(), |kind| format!("{}:{kind}", gres.name))
}

/// Why a node that the job names, or else every node, cannot take the least part of it.
fn on_one_node(shape: &Shape, site: &Site, partition: &Partition) -> Option<Refusal> {
    let name = &partition.name;
    for &id in &shape.required {
        let node = site.node(id);
        if partition.nodes.binary_search(&id).is_err() {
            let message = format!("node {} is not in partition {name}", node.name);
            return Some(Refusal::new(RefusalKind::NoSuchNodes, message));
        }
        if let Some(refusal) = shortage(shape, site, vec![node], &format!("node {}", node.name)) {
            return Some(refusal);
        }
    }
    let allowed = partition.nodes.iter().filter(|node| !shape.excludes(**node));
    let nodes = allowed.map(|node| site.node(*node)).collect();
    shortage(shape, site, nodes, &format!("partition {name}"))
}

/// Rules nodes out one resource at a time, and names the resource that rules out the last.
fn shortage(shape: &Shape, site: &Site, mut nodes: Vec<&Node>, place: &str) -> Option<Refusal> {
    let (request, spread) = (&shape.request, &shape.spread);
    let all = nodes.len();
    nodes.retain(|node| request.features.allow(&node.features));
    if nodes.is_empty() {
        let wanted: Vec<_> = request.features.0.iter().map(|all| all.join(" and ")).collect();
        let message = match all {
            0 => format!("the job leaves no node of {place} to run on"),
            _ => format!("{place} has no node with the features {}", wanted.join(", or ")),
        };
        return Some(Refusal::new(RefusalKind::NoSuchNodes, message));
    }
    if let Some(message) = wants::shortage(request, site, &mut nodes, place) {
        return Some(Refusal::new(RefusalKind::NoSuchNodes, message));
    }
    let shards = request.gres.iter().find(|gres| *gres.name == *SHARD);
    if let Some(wanted) =
        shards.filter(|it| it.count > 1 || request.wants().gpu_memory_mib.is_none())
    {
        let sizes = nodes.iter().flat_map(|node| node.shardings_for(wanted)).map(|it| it.each);
        let (most, asked) = (sizes.max().unwrap_or(0), describe(wanted));
        if most < wanted.count {
            let message = format!(
                "the job asks for {asked}, which must be of one GPU, and the most that a GPU in {place} has is {most}"
            );
            return Some(Refusal::new(RefusalKind::NoSuchNodes, message));
        }
    }
    let portion = if spread.max_nodes == 1 { spread.most } else { spread.least };
    // Too many tasks for the nodes asked for is a matter of the whole, not of one node's CPUs.
    let per_task = Portion { tasks: spread.least.tasks, ..portion };
    let mut narrow = |kind, unit: &str, portion, need: &dyn Fn(&Node) -> Need| {
        let roomiest = nodes.iter().max_by_key(|node| need(node).supply(node))?;
        let (asked, most) = (need(roomiest).amount(portion), need(roomiest).supply(roomiest));
        let among =
            if nodes.len() < all { ", on a node with the rest of what it asks for," } else { "" };
        nodes.retain(|node| need(node).supply(node) >= need(node).amount(portion));
        let message = format!(
            "the job asks for {asked} {unit} on one node, and the most that fits in {place}{among} is {most}"
        );
        nodes.is_empty().then(|| Refusal::new(kind, message))
    };
    narrow(RefusalKind::CpusPerNode, "CPUs", per_task, &|node| Need::cpus(request, node))
        .or_else(|| {
            narrow(RefusalKind::NoSuchNodes, "CPUs", portion, &|node| Need::cpus(request, node))
        })
        .or_else(|| {
            let floor = Need::for_floor(request).next()?;
            narrow(RefusalKind::CpusPerNode, "CPUs", portion, &|_| floor)
        })
        .or_else(|| {
            let for_gpus = Need::for_gpus(request).next()?;
            narrow(RefusalKind::CpusPerNode, "CPUs for its GPUs", portion, &|_| for_gpus)
        })
        .or_else(|| {
            request.gres.iter().find_map(|gres| {
                narrow(RefusalKind::NoSuchNodes, &resource(gres), portion, &|node| {
                    Need::gres(request, gres, node)
                })
            })
        })
        .or_else(|| {
            narrow(RefusalKind::MemoryPerNode, "MiB of memory", portion, &|node| {
                Need::memory(request, node)
            })
        })
}

/// Why the nodes that can each take a part cannot take the whole.
fn in_all(shape: &Shape, site: &Site, partition: &Partition) -> Option<Refusal> {
    let (request, spread, name) = (&shape.request, &shape.spread, &partition.name);
    let allowed = partition.nodes.iter().filter(|node| !shape.excludes(**node));
    let mut fits: Vec<_> =
        allowed.filter_map(|node| Some((*node, shape.fit(site.class_of(*node))?))).collect();
    let kind = |too_wide| if too_wide { RefusalKind::TooWide } else { RefusalKind::NoSuchNodes };
    if fits.len() < spread.min_nodes as usize {
        let (asked, most) = (spread.min_nodes, fits.len());
        let such = if most < partition.nodes.len() { " such nodes" } else { "" };
        let message = format!(
            "the job asks for {asked} nodes, and the most that fits in partition {name} is {most}{such}"
        );
        return Some(Refusal::new(kind(asked as usize > partition.nodes.len()), message));
    }
    let on_nodes = match spread.max_nodes as usize {
        nodes if nodes < fits.len() => format!("on {nodes} nodes of"),
        _ => "in".to_owned(),
    };
    let mut most = |part: fn(&Fit) -> u32| {
        fits.sort_by_key(|(node, fit)| Reverse((shape.requires(*node), part(fit))));
        fits.iter()
            .take(spread.max_nodes as usize)
            .map(|(_, fit)| u64::from(part(fit)))
            .sum::<u64>()
    };
    let (tasks, gpus) = (most(|fit| fit.most.tasks), most(|fit| fit.most.gpus));
    if tasks < spread.total.tasks.into() {
        let (asked, each) = (spread.total.tasks, u64::from(request.cpus_per_task));
        let cpus: u64 = partition.nodes.iter().map(|node| u64::from(site.node(*node).cpus)).sum();
        let message = format!(
            "the job asks for {asked} tasks ({} CPUs), and the most that fits {on_nodes} partition {name} is {tasks} ({} CPUs)",
            u64::from(asked) * each,
            tasks * each,
        );
        return Some(Refusal::new(
            kind(request.max_nodes.is_none() && u64::from(asked) * each > cpus),
            message,
        ));
    }
    let wanted = request.gres.iter().find(|gres| gres.per == Per::Job && gpus < gres.count)?;
    let message = format!(
        "the job asks for {}, and the most that fits {on_nodes} partition {name} is {gpus}",
        describe(wanted)
    );
    Some(Refusal::new(RefusalKind::NoSuchNodes, message))
}
