//! Admitting a recorded submission or promise again, in a state that has taken another course.

use std::sync::Arc;

use super::{dependency, enqueue, promise, submit, terms};
use crate::{
    Ask, Basis, Caller, Dependency, Fact, JobId, JobSpec, JobView, Omitted, Promise, PromiseKind,
    Refusal, RefusalKind, Request, State, Submitted, TaskSet, Time, Uid, Verdict, priority,
};

/// It is never refused. It gets a free id and the priority that it would have now.
pub fn again(state: &State, now: Time, mut submitted: Submitted, past: &[JobView]) -> Submitted {
    let shape = state.queue.shape(Arc::clone(&submitted.request), &submitted.spec, &state.site);
    submitted.job = submitted.job.max(state.next_job);
    submitted.priority = priority::initial(state, now, &submitted.spec, &shape);
    let indexes = submitted.array.as_ref().map(|array| &array.indexes);
    if let Some(dependency) = &mut submitted.dependency {
        judge_again(state, now, dependency, indexes, past);
    }
    submitted
}

/// Each term whose target is in the state or in `past` is judged afresh, and the others hold unless
/// they were settled, as a whole or for some tasks.
pub fn judge_again(
    state: &State,
    now: Time,
    whole: &mut Dependency,
    indexes: Option<&TaskSet>,
    past: &[JobView],
) {
    let (join, singleton, cancel_if_failed) = (whole.join, false, false);
    for term in &mut whole.terms {
        let id = term.target.id();
        let own_past: Vec<_> =
            past.iter().filter(|it| id == it.origin() || id == it.id).cloned().collect();
        let mut alone = Dependency { join, singleton, cancel_if_failed, terms: vec![term.clone()] };
        match dependency::judge(&mut alone, indexes, state, &own_past, now) {
            Ok(()) => *term = alone.terms.remove(0),
            Err(_) if term.is_settled() => {}
            Err(_) => match (&mut term.verdict, indexes) {
                (Verdict::ByTask { met, failed }, Some(all)) if !failed.is_empty() => {
                    **met |= all - &**failed
                }
                (verdict, _) => *verdict = Verdict::Met(now),
            },
        }
    }
}

/// The facts for a recorded promise, with a slot from this state's plan, so that it displaces no
/// other. A guarantee that this plan cannot hold becomes what its job would have got instead.
pub fn promise_again(state: &State, now: Time, job: JobId, recorded: &Promise) -> Vec<Fact> {
    // Whoever asked had the right to.
    let caller = &Caller::owner(recorded.made_by);
    let ask = |by, is_external| {
        let ask = Ask { by, is_external, contract: recorded.contract.clone() };
        promise::add(state, now, caller, job, &ask).ok()
    };
    let by = Some(recorded.by);
    let is_as_recorded = |facts: &Vec<Fact>| matches!(facts.first(), Some(Fact::Promised { promise, .. }) if promise.by == recorded.by);
    let facts = match (recorded.basis, recorded.kind) {
        (Basis::Standing, _) => ask(by, false).or_else(|| ask(by, true)),
        (_, PromiseKind::External) => ask(by, true),
        (Basis::Deadline, _) => ask(by, false),
        // One that asked for the earliest was planned afresh, and one that named a time kept its
        // slot. One that is refused keeps the promise that it has.
        _ if state.is_promised(job) => {
            ask(None, false).filter(is_as_recorded).or_else(|| ask(by, false))
        }
        (Basis::Asked | Basis::Policy, _) => ask(by, false).or_else(|| ask(None, false)),
    };
    let mut facts = facts.unwrap_or_default();
    if let Some(Fact::Promised { promise, .. }) = facts.first_mut() {
        promise.basis = recorded.basis;
    }
    facts
}

/// Gives a recorded submission what this state's rules make of it, their defaults too, or says that
/// they refuse it. What was wrong with it in any other way was let through once, and is again.
pub fn treat_again(state: &State, now: Time, submitted: &mut Submitted) -> Result<(), Refusal> {
    let partitions = state.cluster().partitions.iter();
    let groups: Vec<_> = partitions.flat_map(|it| it.access.allowed_groups.clone()).collect();
    let array_size = submitted.array.as_ref().map_or(0, |array| array.indexes.len());
    let tasks = array_size.max(1);
    let settled = |omitted: Omitted| {
        let entrant = submit::Entrant { groups: &groups, array_size, tasks, may_lack_nodes: true };
        let mut spec = JobSpec { treatment: None, ..JobSpec::clone(&submitted.spec) };
        let mut request = Request::clone(&submitted.request);
        omitted.take_out(&mut spec, &mut request);
        submit::settle(state, now, &mut spec, request, entrant).map(|shape| (spec, shape))
    };
    let refusal = match settled(submitted.omitted) {
        Ok((spec, shape)) => {
            (submitted.spec, submitted.request) = (Arc::new(spec), Arc::clone(&shape.request));
            return terms::check_submitted(state, &shape, tasks);
        }
        Err(refusal) => refusal,
    };
    let is_by_rule = matches!(refusal.kind, RefusalKind::ByRule | RefusalKind::OverLimit);
    let is_by_defaults = || settled(Omitted::default()).is_ok();
    let verdict = if is_by_rule || is_by_defaults() { Err(refusal) } else { Ok(()) };
    Arc::make_mut(&mut submitted.spec).treatment = None;
    verdict
}

/// The promise that this state's policy gives a job that has just been submitted.
pub fn promise_unasked(state: &State, now: Time, id: JobId) -> Vec<Fact> {
    let Some(job) = state.job(id).filter(|job| job.spec.part.is_none()) else { return Vec::new() };
    let caller = &match job.spec.owner.uid {
        Uid(0) => Caller::owner(Uid(0)),
        uid => Caller::named(uid, job.spec.owner.name.clone(), state.registry()),
    };
    enqueue::unasked(&promise::Planner { state, now, caller, job })
}
