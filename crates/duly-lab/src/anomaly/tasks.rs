//! Array tasks that are far behind their siblings.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{Anomaly, AnomalyKind, Figure, JobId, Party, Quantity, Span, Time};
use duly_store::StoreError;

use super::nodes::{SLOWED, Witness, local_causes};
use super::scene::{LEAST_WORK, Scene, Worker, figure};
use super::siblings::{LEAST_SPELL, REMEMBERED_WINDOWS, Siblings, groups};
use super::statistics::{Norm, OUTLYING, median};
use super::trace::{Recent, Trace, WINDOW};

/// The fewest, itself among them, in which one can stand out.
pub const LEAST_GROUP: usize = 5;
/// Of the usual pace.
pub const FAR_BEHIND: f64 = 0.5;
pub const LEAST_SPREAD: f64 = 0.1;
const LEAST_SPREAD_OF_TIMES: f64 = 0.2;
/// Times the usual run time. Tasks differ more in their length than in their pace.
const OVERDUE: f64 = 3.0;
/// The slices that siblings are given to reach the same lull.
const PATIENCE: usize = 3 * WINDOW;

/// Its best slice must be far behind. Once it is found, it stays so until it has clearly caught up.
pub fn is_behind(norm: &Norm, own: Recent, is_open: bool) -> bool {
    let is_far = own.most <= FAR_BEHIND * norm.median && norm.shortfall(own.median) >= OUTLYING;
    norm.median >= LEAST_WORK && (is_far || (is_open && own.median <= SLOWED * norm.median))
}

/// What is held against a task, and since when.
type Charges<'s> = BTreeMap<JobId, (&'s Worker<'s>, Time, Vec<Figure>)>;

pub fn find<'s>(
    scene: &'s Scene<'s>,
    explained: &BTreeSet<JobId>,
    witnesses: &mut Vec<Witness>,
) -> Result<Vec<Anomaly>, StoreError> {
    let mut seen = Vec::new();
    for mut group in groups(scene)? {
        group.running.retain(|it| !explained.contains(&it.job.id));
        let mut charges = by_pace(scene, &group, witnesses)?;
        by_run_time(scene, &group, &mut charges, witnesses);
        let siblings = (group.running.len() + group.completed.len()).saturating_sub(1);
        for (worker, since, mut evidence) in charges.into_values() {
            let (stalls, neighbours) = causes(scene, worker);
            evidence.push(figure(Quantity::Siblings, siblings as f64, None));
            evidence.extend(stalls);
            let bare = scene.about(AnomalyKind::Straggler, worker, since);
            seen.push(Anomaly { evidence, neighbours, ..bare });
        }
    }
    Ok(seen)
}

fn causes(scene: &Scene, worker: &Worker) -> (Vec<Figure>, Vec<Party>) {
    let is_kin = |id| scene.state.job(id).is_some_and(|it| it.origin() == worker.job.origin());
    local_causes(scene, worker.parts[0].share.node, is_kin)
}

/// A task that has kept pace and then drops, on a quiet node, may be the first to reach a serial part.
fn may_be_ahead(scene: &Scene, worker: &Worker, trace: &Trace, low: f64) -> bool {
    let (stalls, neighbours) = causes(scene, worker);
    trace.longest_spell(|it| it > low) >= LEAST_SPELL
        && trace.held_for(|it| it <= low) < PATIENCE
        && stalls.is_empty()
        && neighbours.is_empty()
}

fn by_pace<'s>(
    scene: &Scene,
    group: &Siblings<'s>,
    witnesses: &mut Vec<Witness>,
) -> Result<Charges<'s>, StoreError> {
    let mut charges = Charges::new();
    let measured = group.running.iter().filter(|it| it.cpu.recent().is_some()).count();
    let is_few = (1..2 * LEAST_GROUP).contains(&measured);
    let footprints = if is_few { group.footprints(scene)? } else { Vec::new() };
    let norm_of = |quantity, position: usize| {
        let running =
            group.running.iter().filter_map(|it| Some(it.work(quantity).recent()?.median));
        let completed = footprints.iter().filter_map(|it| Some(it[position]? as f64));
        let norm = Norm::of(&Vec::from_iter(running.chain(completed)), LEAST_SPREAD)?;
        (norm.count >= LEAST_GROUP && norm.median >= LEAST_WORK).then_some((quantity, norm))
    };
    let chosen = norm_of(Quantity::GpuBusyPermille, 1).or_else(|| norm_of(Quantity::CpuMilli, 0));
    let Some((quantity, norm)) = chosen else { return Ok(charges) };
    let low = SLOWED * norm.median;
    for &worker in &group.running {
        let trace = worker.work(quantity);
        let Some(own) = trace.recent() else { continue };
        let is_open = scene.is_open(AnomalyKind::Straggler, worker);
        if own.most <= low && !is_open && group.is_phase(scene, worker, quantity, low)? {
            continue;
        }
        let figure = figure(quantity, own.median, Some(norm.median));
        let since = trace.since(scene.grid, |it| it <= low);
        if let [only] = &worker.parts[..] {
            let (pace, shortfall) = (own.most / norm.median, norm.shortfall(own.most));
            let party = worker.party(figure);
            witnesses.push(Witness { node: only.share.node, party, pace, shortfall, since });
        }
        if is_behind(&norm, own, is_open) && (is_open || !may_be_ahead(scene, worker, trace, low)) {
            charges.insert(worker.job.id, (worker, since, vec![figure]));
        }
    }
    Ok(charges)
}

/// A throttled processor looks fully busy, so it shows only here.
fn by_run_time<'s>(
    scene: &Scene,
    group: &Siblings<'s>,
    charges: &mut Charges<'s>,
    witnesses: &mut Vec<Witness>,
) {
    let (now, window) = (scene.grid.end, scene.grid.windows(1).as_seconds_f64());
    let mut times: Vec<_> = group.completed.iter().map(|it| it.seconds()).collect();
    let usual = median(times.iter().copied()).unwrap_or(0.0);
    let elapsed = |it: &Worker| (now - it.run.started).as_seconds_f64();
    // The quick ones complete first, so those that outlast them count too.
    let longer: Vec<_> = group.running.iter().filter(|it| elapsed(it) > usual).collect();
    if times.len() < LEAST_GROUP.max(2 * longer.len()) || usual < window / 10.0 {
        return;
    }
    times.extend(longer.iter().map(|it| elapsed(it)));
    let Some(norm) = Norm::of(&times, LEAST_SPREAD_OF_TIMES) else { return };
    let run_time = |seconds| figure(Quantity::RunTimeS, seconds, Some(norm.median));

    let lately = now - scene.grid.windows(REMEMBERED_WINDOWS);
    for task in group.completed.iter().filter(|it| it.is_on_one_node && it.ended >= lately) {
        let seconds = task.seconds();
        witnesses.push(Witness {
            node: task.node,
            party: Party { figure: Some(run_time(seconds)), ..task.party.clone() },
            pace: norm.median / seconds.max(1.0),
            shortfall: -norm.shortfall(seconds),
            since: task.started,
        });
    }
    for &worker in longer {
        let seconds = elapsed(worker);
        let is_overdue = seconds >= (OVERDUE * norm.median).max(norm.median + window)
            && -norm.shortfall(seconds) >= OUTLYING;
        if is_overdue && worker.cpu.recent().is_some() {
            let since = worker.run.started + Span::seconds(norm.median as i64);
            let charge = charges.entry(worker.job.id).or_insert((worker, since, Vec::new()));
            charge.2.push(run_time(seconds));
        }
    }
}
