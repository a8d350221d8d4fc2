//! Admitting what a job asks for beyond its amounts.

use std::sync::Arc;

use super::names::unknown;
use crate::shape::{MAX_LIMIT, Shape, ShapeKey};
use crate::site::{MAX_AMOUNT, Site, repeated};
use crate::{
    BANDWIDTH_SUFFIX, Dataset, GPU, Job, JobSpec, NODE_CHANNELS, Name, Node, Refusal, RefusalKind,
    Request, Signal, SignalScope, Span, Wants, Warning,
};

/// What tells a checkpointable job to save, unless it names a signal.
const USR1: Signal = Signal { number: 10, scope: SignalScope::Script };

fn malformed(cause: impl Into<String>) -> Refusal {
    Refusal::new(RefusalKind::Malformed, cause)
}

impl Request {
    pub(super) fn check_wants(&self) -> Result<(), String> {
        let Some(wants) = self.wants.as_deref() else { return Ok(()) };
        let Wants { hardware, prefer, data, bandwidth, paces, .. } = wants;
        let preferred = prefer.0.iter().map(|all| all.len().max(1)).sum();
        let said = bandwidth.iter().filter(|flow| !flow.is_inferred);
        let lengths = [hardware.len(), preferred, data.len(), said.count(), paces.len()];
        if lengths.into_iter().any(|length| length > Wants::MOST) {
            let most = Wants::MOST;
            return Err(format!(
                "a job may name at most {most} each of hardware, preferred features, datasets and bandwidths"
            ));
        }
        let counted =
            self.gres.iter().map(|it| &it.name).chain(self.licences.iter().map(|it| &it.0));
        let counted: Vec<_> = counted.filter(|name| name.ends_with(BANDWIDTH_SUFFIX)).collect();
        let channels = bandwidth.iter().map(|it| &it.channel);
        let twice = repeated(channels.clone()).or(channels.clone().find(|it| counted.contains(it)));
        let least_slice = wants.checkpointing.and_then(|it| it.least_slice);
        let is_in_range = |amount: u64| (1..=MAX_AMOUNT).contains(&amount);
        match twice {
            Some(name) => Err(format!("the job asks for {name} twice")),
            None if !bandwidth.iter().all(|it| is_in_range(it.mib_per_s)) => {
                Err(format!("a bandwidth must be from 1 to {MAX_AMOUNT} MiB a second"))
            }
            None if !wants.gpu_memory_mib.is_none_or(is_in_range) => {
                Err(format!("GPU memory must be from 1 to {MAX_AMOUNT} MiB"))
            }
            None if wants.gpu_memory_mib.is_some() && !self.uses_gpus() => {
                Err("the job asks for GPU memory, but for no GPU or share of one".to_owned())
            }
            None if least_slice.is_some_and(|it| it <= Span::ZERO || it > MAX_LIMIT) => {
                Err("a least slice must be above zero, and no longer than a limit may be"
                    .to_owned())
            }
            None => Ok(()),
        }
    }
}

/// Makes wants that mean the same thing equal, so that their jobs are twins.
pub(super) fn tidy(request: &mut Request) {
    if request.wants.is_some() {
        request.change_wants(|wants| {
            wants.data.sort_unstable();
            wants.data.dedup();
            wants.bandwidth.sort_unstable();
        });
    }
}

/// Gives a checkpointable job its signal. It comes before the site's default for requeueing.
pub(super) fn settle_checkpointing(
    site: &Site,
    spec: &mut JobSpec,
    request: &mut Request,
) -> Result<(), Refusal> {
    let Some(terms) = request.wants.as_mut().and_then(|it| it.checkpointing.as_mut()) else {
        return Ok(());
    };
    let hindrance = match () {
        () if spec.is_interactive => "only a batch job can",
        () if spec.part.is_some() => "a heterogeneous job cannot",
        () if !*spec.requeue.get_or_insert(true) => "a job that may not be requeued cannot",
        () => {
            let save_s = (site.policy.economy.slices.save.0 + Span(999)).as_seconds();
            let usual = Warning { signal: USR1, lead_s: save_s.try_into().unwrap_or(u16::MAX) };
            let own = spec
                .warning
                .map(|it| if it.lead_s > 0 { it } else { Warning { signal: it.signal, ..usual } });
            terms.signal = Some(own.unwrap_or(usual));
            return Ok(());
        }
    };
    Err(malformed(format!("{hindrance} be checkpointable")))
}

/// An edit cannot free a job of its data's zones, or make up what its slices have done.
pub(super) fn check_edit(job: &Job, new: &mut Request) -> Result<(), Refusal> {
    let old = &job.request;
    if job.spec.part.is_some() && new.wants().data.iter().any(|it| !old.wants().data.contains(it)) {
        let message = "a heterogeneous job's datasets bind all of its components, so they cannot \
                       change; submit it again";
        return Err(Refusal::new(RefusalKind::NotPermitted, message));
    }
    if let Some(name) = old.wants().data.iter().find(|name| !new.wants().data.contains(name)) {
        let message = format!("a job cannot give up dataset {name}; submit it again without it");
        return Err(Refusal::new(RefusalKind::NotPermitted, message));
    }
    new.change_course(|course| *course = old.course());
    Ok(())
}

pub(super) fn check_names(request: &Request, site: &Site) -> Result<(), Refusal> {
    let Some(wants) = request.wants.as_deref() else { return Ok(()) };
    if let Some(name) = wants.data.iter().find(|name| site.dataset(name).is_none()) {
        let known = site.cluster.datasets.iter().map(|it| &it.name);
        return Err(unknown(RefusalKind::UnknownDataset, "dataset", name, known));
    }
    let features = || site.classes().flat_map(|node| &node.features);
    if let Some(name) = wants.prefer.0.iter().flatten().find(|it| !features().any(|f| f == *it)) {
        return Err(unknown(RefusalKind::UnknownFeature, "feature", name, features()));
    }
    let types = || site.classes().flat_map(Node::gpu_pools).filter_map(|pool| pool.kind.as_ref());
    let hardware = || types().chain(&site.class_names).chain(features());
    if let Some(name) = wants.hardware.iter().find(|it| !hardware().any(|known| known == *it)) {
        return Err(unknown(RefusalKind::UnknownFeature, "hardware", name, hardware()));
    }
    // A node that declares no bandwidth counts none, so one script runs on any cluster.
    for flow in wants.bandwidth.iter().filter(|it| !it.is_inferred && !it.is_on_nodes()) {
        let systems = site.cluster.licences.iter().filter(|it| it.name.ends_with(BANDWIDTH_SUFFIX));
        let Some(system) = systems.clone().find(|it| it.name == flow.channel) else {
            let of_nodes = NODE_CHANNELS.map(Name::from);
            let known = systems.map(|it| &it.name).chain(&of_nodes);
            return Err(unknown(RefusalKind::UnknownResource, "bandwidth", &flow.channel, known));
        };
        if flow.mib_per_s > system.count && site.policy.economy.bandwidth.enabled {
            let (asked, name, most) = (flow.mib_per_s, &flow.channel, system.count);
            let message = format!("the job asks for {asked} MiB/s of {name}, and there are {most}");
            return Err(Refusal::new(RefusalKind::UnknownLicence, message));
        }
    }
    Ok(())
}

/// Rules nodes out by hardware, GPU memory and bandwidth, and says which rules out the last.
pub(super) fn shortage(
    request: &Request,
    site: &Site,
    nodes: &mut Vec<&Node>,
    place: &str,
) -> Option<String> {
    let wants = request.wants.as_deref()?;
    nodes.retain(|node| request.hardware_rank(node, None).is_some());
    if nodes.is_empty() {
        return Some(format!(
            "{place} has no node with the hardware {}",
            wants.hardware.join(" or ")
        ));
    }
    if let Some(asked) = wants.gpu_memory_mib {
        let kind = request.gres.iter().find(|it| *it.name == *GPU).and_then(|it| it.kind.as_ref());
        let most_on = |node: &&Node| {
            let pools = node.gpu_pools().filter(|it| kind.is_none() || it.kind.as_ref() == kind);
            let pools = pools.filter(|it| request.hardware_rank(node, Some(it)).is_some());
            pools.filter_map(|pool| node.memory_of(pool)).max()
        };
        let most = nodes.iter().filter_map(most_on).max();
        if most < Some(asked) {
            let offered = most
                .map_or(format!("no such GPU in {place} declares its memory"), |most| {
                    format!("the most that such a GPU in {place} has is {most} MiB")
                });
            return Some(format!(
                "the job asks for {asked} MiB of one GPU's memory, and {offered}"
            ));
        }
    }
    let is_counted = site.policy.economy.bandwidth.enabled;
    wants.bandwidth.iter().filter(|it| is_counted && !it.is_inferred).find_map(|flow| {
        let has = |node: &&Node| node.pools.iter().find(|it| it.name == flow.channel).map(|it| it.count);
        let (asked, name, most) = (flow.mib_per_s, &flow.channel, nodes.iter().filter_map(has).max()?);
        nodes.retain(|node| has(node).is_none_or(|count| count >= asked));
        nodes.is_empty().then(|| {
            format!("the job asks for {asked} MiB/s of {name} on a node, and the most in {place} is {most}")
        })
    })
}

/// If the job could run but for its datasets' zones: those zones, and what they are in conflict with.
pub(super) fn conflict(
    shape: &Shape,
    site: &Site,
    explain: impl FnOnce() -> Refusal,
) -> Option<Refusal> {
    let datasets = shape.request.wants().data.iter().filter_map(|name| Some(site.dataset(name)?.0));
    let bound: Vec<_> = datasets.filter(|it| !it.only_in.is_empty()).collect();
    bound.first()?;
    let mut free = Request::clone(&shape.request);
    free.change_wants(|wants| wants.data.clear());
    let free =
        site.shape(ShapeKey::new(Arc::new(free), shape.key.grant.as_deref().cloned(), false));
    (free.obstacle != shape.obstacle).then_some(())?;

    let rule = |it: &&Dataset| {
        format!("dataset {} may be used only in zone {}", it.name, it.only_in.join(" or "))
    };
    let is_legal = |node: &Node| bound.iter().all(|it| it.may_be_used_on(node));
    let asked_for = shape.required.iter().map(|it| site.node(*it)).find(|node| !is_legal(node));
    let partitions = &shape.request.partitions;
    let named = partitions.iter().filter_map(|name| site.partition_id(name));
    let mut own = named.flat_map(|it| &site.partition(it).nodes).map(|it| site.node(*it));
    let rest = match asked_for {
        _ if !site.cluster.nodes.iter().any(is_legal) => "no node is in all of those".to_owned(),
        Some(node) => format!("the job asks for node {}, which is elsewhere", node.name),
        None if !own.any(is_legal) => {
            format!("partition {} has no node there", partitions.join(" or "))
        }
        None => format!("on the nodes that this leaves, {}", explain().message),
    };
    let rules: Vec<_> = bound.iter().map(rule).collect();
    Some(Refusal::new(RefusalKind::NoLegalNode, format!("{}, and {rest}", rules.join(", "))))
}
