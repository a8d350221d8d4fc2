//! What was in the way at the promised time. This is read from the record, and proves no cause.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use duly_core::{ClosureKind, Name, NodeId, Phase, Reason, State, Subject, Time};
use duly_slurm::report::reason_of;
use duly_slurm::syntax::fold_hosts;

use super::case::About;
use super::evidence::{Evidence, waiting_record};
use super::{Blocker, Case, Party};
use crate::fork::Tape;

const MOST_OF_A_KIND: usize = 10;

pub(super) fn list(case: &Case, evidence: &Evidence, tape: &Tape) -> Vec<Blocker> {
    let Some(state) = &evidence.at_deadline else { return Vec::new() };
    let (now, own) = (state.now(), waiting_record(case, state));
    let is_gone = evidence.withdrawn.zip(case.by).is_some_and(|(withdrawn, by)| withdrawn < by);
    if is_gone || evidence.started.is_some_and(|start| start <= now) {
        return Vec::new();
    }
    let mut blockers = Vec::new();
    // Slurm had reasons of its own.
    let view = own.filter(|_| !tape.is_foreign).and_then(|job| state.view(job.id));
    if let Some((view, Phase::Waiting { reason, detail, .. })) =
        view.as_ref().map(|it| (it, &it.phase))
        && !matches!(reason, Reason::Resources | Reason::Priority)
    {
        let reason = reason_of(view).split(',').next().unwrap_or_default().to_owned();
        blockers.push(Blocker::Reason { reason, detail: detail.as_ref().map(ToString::to_string) });
    }
    blockers.extend(jobs(evidence, now));
    blockers.extend(out_of_service(state, &evidence.usable));
    let outages = tape.outages().filter(|(from, _)| *from <= now).take(MOST_OF_A_KIND);
    blockers
        .extend(outages.map(|(from, to)| Blocker::Outage { from: from.into(), until: to.into() }));
    blockers.extend(set_aside(case, evidence, state));
    let ahead = own.map_or(0, |job| state.jobs_ahead_of(job.id).len());
    blockers.extend((ahead > 0).then_some(Blocker::Queue { ahead }));
    blockers
}

/// First those on the nodes that it got in the end, and of these, the last to leave.
fn jobs(evidence: &Evidence, now: Time) -> Vec<Blocker> {
    let got: BTreeSet<_> = evidence.got.iter().collect();
    let mut there: Vec<_> = evidence
        .occupants
        .iter()
        .filter(|it| it.runs_at(now) && evidence.is_in_reach(it))
        .collect();
    there.sort_by_cached_key(|it| {
        let released =
            it.released.filter(|time| evidence.started.is_some_and(|start| *time <= start));
        Reverse((it.nodes.iter().any(|node| got.contains(node)), released, it.cpus))
    });
    let more = there.len().checked_sub(MOST_OF_A_KIND).filter(|count| *count > 0);
    let named = there.into_iter().take(MOST_OF_A_KIND).map(|it| Blocker::Job(it.into()));
    named.chain(more.map(|count| Blocker::MoreJobs { count })).collect()
}

/// The word for a node that takes no work.
pub(crate) fn service_state(state: &State, node: NodeId) -> Option<&'static str> {
    match state.closure(node).map(|closure| closure.kind) {
        Some(ClosureKind::Down) => Some("down"),
        Some(ClosureKind::Drained) => Some("drained"),
        None => (!state.is_ready(node)).then_some("out of touch"),
    }
}

fn out_of_service(state: &State, usable: &BTreeSet<Name>) -> Vec<Blocker> {
    let mut by_state = BTreeMap::<_, Vec<_>>::new();
    for name in usable {
        if let Some(word) = state.node_id(name).and_then(|node| service_state(state, node)) {
            by_state.entry(word).or_default().push(name);
        }
    }
    let blocker = |(word, nodes): (&str, _)| Blocker::Nodes {
        nodes: fold_hosts(nodes),
        state: word.to_owned(),
    };
    by_state.into_iter().map(blocker).collect()
}

/// The reservations and promised slots that it would have run into.
fn set_aside(case: &Case, evidence: &Evidence, state: &State) -> Vec<Blocker> {
    let (until, own) = match &case.about {
        About::Job { request, .. } => match request.time_limit() {
            duly_core::Limit::Finite(limit) => (state.now() + limit, request.reservation.as_ref()),
            duly_core::Limit::Unlimited => (Time::MAX, request.reservation.as_ref()),
        },
        About::Reservation { name, .. } => (state.now(), Some(name)),
    };
    let shared = |nodes: &mut dyn Iterator<Item = &Name>| {
        let shared: Vec<_> = nodes.filter(|node| evidence.usable.contains(*node)).collect();
        (!shared.is_empty()).then(|| fold_hosts(shared))
    };
    let all = state.header().reservations;
    let reservations = all.iter().filter(|it| Some(&it.name) != own).filter_map(|it| {
        let (start, end) = it.occurrence_after(state.now()).filter(|(start, _)| *start <= until)?;
        let (name, nodes) = (Some(it.name.to_string()), shared(&mut it.nodes.iter())?);
        Some(Blocker::Reservation { name, nodes, start: start.into(), end: end.into() })
    });
    let promises =
        state.held_slots().filter(|(_, slot)| slot.start <= until).filter_map(|(id, slot)| {
            let is_other = |job: &&duly_core::Job| Subject::Job(job.origin()) != case.subject;
            let job = state.job(id).filter(|job| job.promise.is_some()).filter(is_other)?;
            let shares = slot.allocation.shares.iter();
            let nodes = shared(&mut shares.map(|it| &state.cluster().nodes[it.node.index()].name))?;
            Some(Blocker::Promise { party: Party::of(job), nodes, start: slot.start.into() })
        });
    reservations.take(MOST_OF_A_KIND).chain(promises.take(MOST_OF_A_KIND)).collect()
}
