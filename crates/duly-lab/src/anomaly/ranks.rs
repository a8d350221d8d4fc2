//! Ranks that are far behind the others of their step.

use std::collections::BTreeMap;

use duly_core::{Anomaly, AnomalyKind, NodeId, Quantity};

use super::nodes::{SLOWED, Witness, local_causes};
use super::scene::{LEAST_WORK, Scene, Worker, figure};
use super::statistics::{Norm, OUTLYING, median};
use super::tasks::{FAR_BEHIND, LEAST_GROUP, LEAST_SPREAD, is_behind};
use super::trace::{Recent, Trace};

/// With fewer, nothing says which of a step's nodes is the odd one.
const LEAST_NODES: usize = 3;

struct Rank<'a> {
    number: u32,
    node: NodeId,
    trace: &'a Trace,
    recent: Recent,
}

/// A job gets one finding, for its worst rank.
pub fn find(scene: &Scene, worker: &Worker, witnesses: &mut Vec<Witness>) -> Option<Anomaly> {
    let mut steps = BTreeMap::<_, Vec<_>>::new();
    for part in &worker.parts {
        for &((step, number), ref trace) in &part.ranks {
            let rank = |recent| Rank { number, node: part.share.node, trace, recent };
            steps.entry(step).or_default().extend(trace.recent().map(rank));
        }
    }
    let ranks = steps.into_values().max_by_key(Vec::len)?;
    let norm = Norm::of(&Vec::from_iter(ranks.iter().map(|it| it.recent.median)), LEAST_SPREAD)?;
    // The first rank often only hands out work, or does the serial parts alone.
    let had_worked =
        |it: &Rank| it.trace.before().is_some_and(|was| was > SLOWED * norm.median.max(LEAST_WORK));
    let is_open = scene.is_open(AnomalyKind::SlowRank, worker);
    let judged: Vec<_> = ranks.iter().filter(|it| it.number > 0 || had_worked(it)).collect();
    witnesses.extend(of_nodes(scene, worker, &judged, &norm));
    if ranks.len() < LEAST_GROUP {
        return None;
    }

    let starved = Vec::from_iter(judged.iter().filter(|it| is_behind(&norm, it.recent, is_open)));
    let worst =
        starved.iter().min_by(|one, other| one.recent.median.total_cmp(&other.recent.median));
    let (rank, since) = match worst {
        Some(_) if starved.len() * 3 > ranks.len() => return None,
        Some(rank) => (**rank, rank.trace.since(scene.grid, |it| it <= SLOWED * norm.median)),
        None => {
            let rank = awaited(&ranks, &norm, is_open)?;
            let others = Trace::mean(&Vec::from_iter(ranks.iter().map(|it| it.trace)));
            (rank, others.since(scene.grid, |it| it <= SLOWED * rank.recent.median))
        }
    };
    let (stalls, neighbours) = local_causes(scene, rank.node, |job| job == worker.job.id);
    let evidence = [
        figure(Quantity::Rank, rank.number.into(), None),
        figure(Quantity::CpuMilli, rank.recent.median, Some(norm.median)),
        figure(Quantity::Siblings, (ranks.len() - 1) as f64, None),
    ];
    Some(Anomaly {
        nodes: vec![scene.name_of(rank.node)],
        evidence: evidence.into_iter().chain(stalls).collect(),
        neighbours,
        ..scene.about(AnomalyKind::SlowRank, worker, since)
    })
}

/// Where ranks sleep at a barrier, the one that is behind is the only one still at work.
fn awaited<'a, 'r>(ranks: &'a [Rank<'r>], norm: &Norm, is_open: bool) -> Option<&'a Rank<'r>> {
    let mut busy = ranks.iter().filter(|it| {
        let least = it.recent.least;
        least >= LEAST_WORK
            && norm.median <= FAR_BEHIND * least
            && -norm.shortfall(least) >= OUTLYING
    });
    let rank = busy.next().filter(|it| it.number > 0 && busy.next().is_none())?;
    let were = median(ranks.iter().filter_map(|it| it.trace.before()))?;
    (is_open || norm.median <= FAR_BEHIND * were).then_some(rank)
}

/// How the step's ranks on each node fare beside those on the others.
fn of_nodes(scene: &Scene, worker: &Worker, ranks: &[&Rank], norm: &Norm) -> Vec<Witness> {
    let nodes: Vec<_> = ranks.chunk_by(|one, other| one.node == other.node).collect();
    if nodes.len() < LEAST_NODES || norm.median < LEAST_WORK {
        return Vec::new();
    }
    let witness = |here: &[&Rank]| {
        let trace = Trace::mean(&Vec::from_iter(here.iter().map(|it| it.trace)));
        let recent = trace.recent()?;
        Some(Witness {
            node: here[0].node,
            party: worker.party(figure(Quantity::CpuMilli, recent.median, Some(norm.median))),
            pace: recent.most / norm.median,
            shortfall: norm.shortfall(recent.most),
            since: trace.since(scene.grid, |it| it <= SLOWED * norm.median),
        })
    };
    nodes.into_iter().filter_map(witness).collect()
}
