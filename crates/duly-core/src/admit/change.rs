//! Admitting operators' changes, and the end of an attempt.

use std::sync::Arc;

use super::enqueue::with;
use super::faults::abandon_nodes;
use super::names::{node_ids, unknown};
use super::{
    amend, configure, guard, limit, promise, reconfigure, registry, reservation, rights, slices,
    steer,
};
use crate::site::Site;
use crate::{
    Ask, Caller, Change, Closure, ClosureKind, Ending, Fact, Job, JobId, Name, Outcome, Policy,
    Receipt, Refusal, RefusalKind, Span, State, Stop, StopCause, Time,
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Changed {
    pub facts: Vec<Fact>,
    pub receipt: Receipt,
}

/// The most promises in one change.
const MAX_PROMISES: usize = 10_000;
/// Of those, the most for jobs that wait, each of which must be planned.
const MAX_PLANNED: usize = 500;

pub fn change(
    state: &State,
    now: Time,
    caller: &Caller,
    change: Change,
) -> Result<Changed, Refusal> {
    let sight = state.sight(caller);
    let mut changed = guarded(state, now, caller, change).map_err(|it| sight.refusal(it))?;
    changed.receipt.at_risk.retain(|(job, _)| !sight.hides_live(*job));
    Ok(changed)
}

fn guarded(
    state: &State,
    now: Time,
    caller: &Caller,
    mut change: Change,
) -> Result<Changed, Refusal> {
    let mut is_forced = false;
    while let Change::Forced(inner) = change {
        (change, is_forced) = (*inner, caller.is_operator());
    }
    let is_of_policy = matches!(change, Change::Steer(_));
    // A node that fails asks nobody's leave.
    let always_succeeds = matches!(change, Change::CloseNodes { .. });
    let crossed = match change {
        Change::SetLimit { job, limit } => limit::newly_crossed(state, now, job, limit),
        _ => None,
    };
    let Changed { mut facts, mut receipt } = match change {
        Change::Promise(asks) => promises(state, now, caller, &asks)?,
        Change::SetLimit { job, limit } => {
            Changed { facts: limit::set(state, now, caller, job, limit)?, ..Changed::default() }
        }
        Change::Amend(amendment) => {
            Changed { facts: amend::amend(state, now, caller, *amendment)?, ..Changed::default() }
        }
        change => change_cluster(state, now, caller, change)?,
    };
    if let Some((name, start)) = crossed.as_ref().filter(|_| !is_forced) {
        let message = format!(
            "the job would run into reservation {name}, which is promised for {start}; an operator can do it with --force"
        );
        return Err(Refusal::new(RefusalKind::BreaksPromises, message));
    }
    receipt.at_risk = guard::broken_by(state, now, &facts)?;
    let is_new = |id: &JobId| {
        facts.iter().any(|fact| matches!(fact, Fact::Promised { job, .. } if job == id))
    };
    let broken: Vec<_> = receipt.at_risk.iter().copied().filter(|(job, _)| !is_new(job)).collect();
    if (!broken.is_empty() || crossed.is_some()) && !always_succeeds {
        if is_of_policy {
            return Err(guard::refusal_of_policy(&broken));
        }
        if !is_forced {
            return Err(guard::refusal(&broken));
        }
        facts.insert(0, guard::forced(caller, &broken));
    }
    Ok(Changed { facts, receipt })
}

fn promises(
    state: &State,
    now: Time,
    caller: &Caller,
    asks: &[(JobId, Ask)],
) -> Result<Changed, Refusal> {
    if asks.len() > MAX_PROMISES {
        let message = format!("at most {MAX_PROMISES} promises can be made at once");
        return Err(Refusal::new(RefusalKind::Malformed, message));
    }
    let waiting = asks.iter().filter(|(job, _)| state.job(*job).is_some_and(|it| it.run.is_none()));
    let most = if caller.is_operator() { MAX_PLANNED } else { 1 };
    if waiting.count() > most {
        let message = format!("at most {most} jobs that wait can be promised at once");
        return Err(Refusal::new(RefusalKind::Malformed, message));
    }
    let (mut state, mut changed) = (state.clone(), Changed::default());
    for (position, (job, ask)) in asks.iter().enumerate() {
        let facts = promise::add(&state, now, caller, *job, ask)
            .map_err(|refusal| Refusal { subject: position.to_string(), ..refusal })?;
        state = with(&state, now, &facts)?;
        if let Some(Fact::Promised { promise, .. }) = facts.first() {
            changed.receipt.promised.push((*job, promise.by));
        }
        changed.facts.extend(facts);
    }
    Ok(changed)
}

fn change_cluster(
    state: &State,
    now: Time,
    caller: &Caller,
    change: Change,
) -> Result<Changed, Refusal> {
    let (site, by) = (&state.site, caller.uid);
    rights::check(state, caller, &change)?;
    let facts = match change {
        Change::Configure { cluster, policy } => reconfigure(state, caller, *cluster, *policy)
            .map_err(|error| Refusal::new(RefusalKind::InUse, error.0))?,
        Change::Rearrange(cluster) => configure(state, *cluster, Policy::clone(state.policy()))
            .map_err(|error| Refusal::new(RefusalKind::InUse, error.0))?,
        Change::Steer(asked) => steer::steer(state, now, caller, *asked)?,
        Change::Registry { version, .. } if version != site.registry.version => {
            return Err(Refusal::new(RefusalKind::Outdated, "the accounts have changed meanwhile"));
        }
        Change::Registry { edits, .. } => {
            let edits = rights::permitted_edits(state, caller, edits)?;
            registry::check(state, &edits)?;
            vec![Fact::RegistryEdited { edits, by }]
        }
        Change::Reserve { reservation, node_count, features, is_new } => {
            let wanted = reservation::Wanted { node_count, features, is_new };
            let reservation = Arc::new(reservation::admit(state, now, *reservation, wanted)?);
            let name = Some(reservation.name.clone());
            return Ok(Changed {
                facts: vec![Fact::Reserved { reservation, by }],
                receipt: Receipt { reservation: name, ..Receipt::default() },
            });
        }
        Change::Unreserve(name) => {
            if site.calendar.position(&name).is_none() {
                let known = site.calendar.reservations.iter().map(|it| &it.name);
                return Err(unknown(RefusalKind::UnknownReservation, "reservation", &name, known));
            }
            if let Some(job) =
                state.running_jobs().find(|job| job.request.reservation.as_ref() == Some(&name))
            {
                return Err(Refusal::new(
                    RefusalKind::InUse,
                    format!("job {} is running in reservation {name}", job.id),
                ));
            }
            vec![Fact::Unreserved { name, by: Some(by) }]
        }
        Change::CloseNodes { nodes, kind, reason } => {
            close(state, &nodes, Closure { kind, reason, by, at: now, ailment: None })?
        }
        Change::Promise(_) | Change::SetLimit { .. } | Change::Amend(_) | Change::Forced(_) => {
            return guarded(state, now, caller, change);
        }
        Change::OpenNodes(nodes) => {
            let closed = node_ids(site, &nodes)?
                .into_iter()
                .filter(|node| state.closures.contains_key(node));
            closed.map(|node| Fact::NodeOpened { node, by }).collect()
        }
    };
    Ok(Changed { facts, receipt: Receipt::default() })
}

fn close(state: &State, names: &[Name], closure: Closure) -> Result<Vec<Fact>, Refusal> {
    let nodes = node_ids(&state.site, names)?;
    let mut facts: Vec<_> =
        nodes.iter().map(|&node| Fact::NodeClosed { node, closure: closure.clone() }).collect();
    if closure.kind == ClosureKind::Down {
        facts.extend(abandon_nodes(state, closure.at, &nodes));
    }
    Ok(facts)
}

/// Tells a job to end at once, unless it is on its way out already.
pub(crate) fn stop(site: &Site, job: &Job, cause: StopCause, now: Time) -> Option<Fact> {
    job.run.as_ref().filter(|run| !run.is_leaving())?;
    let requeue = job.spec.is_requeueable() && cause != StopCause::LeaderEnded;
    let stop = Stop { cause, at: now, grace: Span::ZERO, requeue };
    Some(Fact::StopRequested {
        job: job.id,
        stop,
        release_by: now + site.stopping_time(Span::ZERO),
    })
}

/// The fact for an attempt whose processes are gone. One that was stopped on an order comes as
/// `NodeFailed`, and gets the outcome that the order stood for.
pub fn attempt_ended(state: &State, job: JobId, ending: Ending) -> Fact {
    ended(state, job, ending, false)
}

/// The same for an attempt whose node had told it to save for the end of a slice.
pub fn attempt_ended_after_signal(state: &State, job: JobId, ending: Ending) -> Fact {
    ended(state, job, ending, true)
}

fn ended(state: &State, job: JobId, mut ending: Ending, was_signalled: bool) -> Fact {
    let record = state.job(job);
    if let Some(cause) =
        record.and_then(|it| slices::interruption(it, it.run.as_deref()?, &ending, was_signalled))
    {
        return Fact::Requeued {
            job,
            ending: Ending { outcome: Outcome::Requeued(cause), ..ending },
        };
    }
    // It has only saved, and is not to run again. What depends on its success must not start.
    if was_signalled && ending.outcome == Outcome::Completed {
        let is_cancelled = record.and_then(|it| it.run.as_ref()?.cancelled_by).is_some();
        ending.outcome = if is_cancelled { Outcome::NodeFailed } else { Outcome::TimedOut };
    }
    // A component that reaches its limit while its job is being requeued must come back with it.
    let is_on_order = |it: &&Job| {
        let is_requeued = it.run.as_ref().and_then(|run| run.stop).is_some_and(|it| it.requeue);
        ending.outcome == Outcome::NodeFailed || (it.spec.is_follower() && is_requeued)
    };
    let run = record.filter(is_on_order).and_then(|it| it.run.as_deref());
    let outcome = match (run.and_then(|run| run.cancelled_by), run.and_then(|run| run.stop)) {
        (Some(by), _) => Outcome::Cancelled { by },
        (None, Some(Stop { cause, requeue: true, .. })) => {
            return Fact::Requeued {
                job,
                ending: Ending { outcome: Outcome::Requeued(cause), ..ending },
            };
        }
        (None, Some(Stop { cause: StopCause::Preempted { by, .. }, .. })) => {
            Outcome::Preempted { by }
        }
        (None, Some(Stop { cause: StopCause::LeaderEnded, .. })) => Outcome::Completed,
        (None, _) => ending.outcome,
    };
    Fact::Ended { job, ending: Ending { outcome, ..ending } }
}

/// For a component that its node has failed: the others are stopped, and none runs again.
pub fn component_failed(state: &State, now: Time, job: &Job) -> Vec<Fact> {
    let others = state.components(job).filter(|other| other.id != job.id);
    let mut facts: Vec<_> =
        others.filter_map(|other| stop(&state.site, other, StopCause::NodeDown, now)).collect();
    for fact in &mut facts {
        if let Fact::StopRequested { stop, .. } = fact {
            stop.requeue = false;
        }
    }
    facts
}
