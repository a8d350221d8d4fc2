//! Nodes that are slow for everyone.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{Anomaly, AnomalyKind, Figure, JobId, NodeId, Party, Quantity, Time};

use super::scene::{LEAST_FLOW, LEAST_WORK, Part, Scene, Worker, figure};
use super::statistics::median;
use super::tasks::LEAST_SPREAD;

/// Of the usual pace.
pub const SLOWED: f64 = 0.7;
/// Deviations, for one job and for all of a node's together.
const SUSPECT: f64 = 2.0;
const CONVINCING: f64 = 5.0;
/// So that one job which has stopped dead cannot convict a node.
const MOST_FOR_ONE: f64 = 4.5;
const STALLED_PERMILLE: u64 = 200;
/// Times the CPUs that a job holds.
const GREEDY: f64 = 1.25;

/// How one job fares on a node, beside its siblings or its own past.
pub struct Witness {
    pub node: NodeId,
    pub party: Party,
    /// 1 is as usual.
    pub pace: f64,
    /// In deviations.
    pub shortfall: f64,
    pub since: Time,
}

pub fn find(scene: &Scene, explained: &BTreeSet<JobId>, witnesses: Vec<Witness>) -> Vec<Anomaly> {
    let stalled = scene.hosts.keys().filter(|node| !stalls_of(scene, **node).is_empty());
    let of_pasts = stalled.flat_map(|&node| {
        let judged = tenants(scene, node).filter(|(it, _)| !explained.contains(&it.job.id));
        judged.filter_map(move |(worker, part)| against_own_past(scene, worker, part))
    });
    let mut nodes = BTreeMap::<_, BTreeMap<_, _>>::new();
    let mut witnesses = Vec::from_iter(of_pasts.chain(witnesses));
    // Each job speaks once, with the worst that it has to say.
    witnesses.sort_by(|one, other| other.pace.total_cmp(&one.pace));
    for witness in witnesses {
        nodes.entry(witness.node).or_default().insert(witness.party.job, witness);
    }
    nodes
        .into_iter()
        .filter_map(|(node, all)| judge(scene, node, all.into_values().collect()))
        .collect()
}

fn judge(scene: &Scene, node: NodeId, mut witnesses: Vec<Witness>) -> Option<Anomaly> {
    let (name, count) = (scene.name_of(node), witnesses.len());
    witnesses.retain(|it| it.pace <= SLOWED && it.shortfall >= SUSPECT);
    let slowed = witnesses;
    let since = slowed.iter().map(|it| it.since).min()?;
    let submissions: BTreeSet<_> = slowed.iter().map(|it| it.party.origin()).collect();
    let sum: f64 = slowed.iter().map(|it| it.shortfall.min(MOST_FOR_ONE)).sum();
    let holds = match scene.open_at(AnomalyKind::SlowNode, Some(name.clone())) {
        Some(_) => 2 * slowed.len() >= count,
        None => {
            submissions.len() >= 2
                && 3 * slowed.len() >= 2 * count
                && sum / (slowed.len() as f64).sqrt() >= CONVINCING
        }
    };
    let pace = median(slowed.iter().map(|it| it.pace)).filter(|_| holds)?;
    let is_slowed = |job| slowed.iter().any(|it| it.party.job == job);
    let (stalls, neighbours) = local_causes(scene, node, is_slowed);
    let evidence = [
        figure(Quantity::SlowedJobs, slowed.len() as f64, Some(count as f64)),
        figure(Quantity::PacePermille, pace * 1000.0, None),
    ];
    Some(Anomaly {
        place: Some(name.clone()),
        nodes: vec![name],
        evidence: evidence.into_iter().chain(stalls).collect(),
        affected: slowed.into_iter().map(|it| it.party).collect(),
        neighbours,
        ..Anomaly::new(AnomalyKind::SlowNode, since, scene.grid.end)
    })
}

/// Jobs change their pace by themselves, so this counts only on a node that stalls.
fn against_own_past(scene: &Scene, worker: &Worker, part: &Part) -> Option<Witness> {
    let node = part.share.node;
    let named = worker.named_in(scene.open_at(AnomalyKind::SlowNode, Some(scene.name_of(node))));
    let kept = named.filter(|it| it.quantity == Quantity::CpuMilli).and_then(|it| it.usual);
    let usual = kept.map(|it| it as f64).or(part.cpu.before()).filter(|it| *it >= LEAST_WORK)?;
    let recent = part.cpu.recent()?;
    let pace = recent.most / usual;
    Some(Witness {
        node,
        party: worker.party(figure(Quantity::CpuMilli, recent.median, Some(usual))),
        pace,
        shortfall: -pace.ln() / LEAST_SPREAD,
        since: part.cpu.since(scene.grid, |it| it <= SLOWED * usual),
    })
}

fn tenants<'s>(
    scene: &'s Scene<'s>,
    node: NodeId,
) -> impl Iterator<Item = (&'s Worker<'s>, &'s Part<'s>)> {
    scene.state.jobs_on(node).filter_map(move |job| {
        let worker = scene.workers.get(&job.id)?;
        let position = worker.parts.binary_search_by_key(&node, |it| it.share.node).ok()?;
        Some((worker, &worker.parts[position]))
    })
}

fn stalls_of(scene: &Scene, node: NodeId) -> Vec<Figure> {
    let all = scene.hosts.get(&node).into_iter().flat_map(|it| &it.stalls);
    all.copied().filter(|it| it.value >= STALLED_PERMILLE).collect()
}

/// The node's stalls, and the jobs there that use more CPU than they hold, or do most of the I/O
/// that it waits for.
pub fn local_causes(
    scene: &Scene,
    node: NodeId,
    is_spared: impl Fn(JobId) -> bool,
) -> (Vec<Figure>, Vec<Party>) {
    let stalls = stalls_of(scene, node);
    let waits_for_io = stalls.iter().any(|it| it.quantity == Quantity::IoStallPermille);
    let all_io: f64 = tenants(scene, node).filter_map(|(_, part)| part.storage.level()).sum();
    let suspects = tenants(scene, node).filter(|(it, _)| !is_spared(it.job.id));
    let neighbours = suspects.filter_map(|(worker, part)| {
        let held = f64::from(part.share.cpus) * 1000.0;
        let cpu = part.cpu.level().filter(|it| *it >= GREEDY * held);
        let io =
            part.storage.level().filter(|it| waits_for_io && *it >= LEAST_FLOW.max(all_io / 2.0));
        let by_cpu = cpu.map(|it| figure(Quantity::CpuMilli, it, None));
        Some(worker.party(by_cpu.or(io.map(|it| figure(Quantity::StorageBytesPerS, it, None)))?))
    });
    let neighbours = neighbours.collect();
    (stalls, neighbours)
}
