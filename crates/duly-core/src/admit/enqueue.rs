//! Admitting a job together with its promise, or only trying it.

use std::sync::Arc;

use super::promise::{Planner, terms};
use crate::decide;
use crate::view::Reader;
use crate::{
    Ask, Basis, Caller, Fact, JobId, JobView, Limit, Phase, Refusal, RefusalKind, State,
    Submission, Submitted, Time, Trial, forecast,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Enqueued {
    pub job: JobId,
    /// The first is `Submitted`.
    pub facts: Vec<Fact>,
}

/// `past` holds the finished records of each id in [`past_targets`](super::past_targets).
pub fn enqueue(
    state: &State,
    now: Time,
    caller: &Caller,
    mut submission: Submission,
    past: &[JobView],
) -> Result<Enqueued, Refusal> {
    let ask = submission.promise.take();
    if !submission.components.is_empty() {
        let (job, mut facts) =
            (state.next_job, super::components::submit(state, now, caller, submission, past)?);
        if let Some(ask) = ask {
            facts.extend(super::promise::add(&with(state, now, &facts)?, now, caller, job, &ask)?);
        }
        return Ok(Enqueued { job, facts });
    }
    // Only admission says that a job is a component.
    if submission.spec.part.is_some() {
        Arc::make_mut(&mut submission.spec).part = None;
    }
    let submitted = super::submit(state, now, caller, submission, past)?;
    let (job, has_deadline) = (submitted.job, check_deadline(&submitted, now)?);
    if submitted.request.wants().seeks_cheapest {
        if ask.is_some() {
            let message =
                "a job may ask for the cheapest start or for a start by a time, but not both";
            return Err(Refusal::new(RefusalKind::Malformed, message));
        }
        return Ok(Enqueued { job, facts: super::cost::cheapest(state, now, caller, submitted)? });
    }
    let may_be_promised = ask.is_some()
        || has_deadline
        || submitted.spec.treatment.as_ref().is_some_and(|it| it.has_deadline())
        || state.site.policy.promises_all
        || terms(&state.site, &submitted.spec).start_within.is_some();
    let mut facts = vec![Fact::Submitted(submitted)];
    if may_be_promised {
        let state = &with(state, now, &facts)?;
        let planner = Planner { state, now, caller, job: state.job(job).ok_or_else(vanished)? };
        facts.extend(ask.map_or_else(|| Ok(unasked(&planner)), |ask| planner.asked(&ask))?);
    }
    Ok(Enqueued { job, facts })
}

/// The promise that the policy, its terms or a deadline give a job. It is accepted without one.
pub(super) fn unasked(planner: &Planner) -> Vec<Fact> {
    let Planner { state, now, job, .. } = *planner;
    let by = |by| Ask { by, ..Ask::default() };
    let standing = terms(&state.site, &job.spec)
        .start_within
        .filter(|_| job.hold.is_none() && job.dependency.is_none() && planner.check_quota().is_ok())
        .filter(|_| !planner.begins_far_off())
        .map(|within| now.max(job.spec.begin.unwrap_or(now)) + within);
    let of_policy = || {
        let facts = planner.guarantee(&by(None), Basis::Policy).ok()?;
        let Fact::Promised { promise, .. } = facts.first()? else { return None };
        standing.into_iter().chain(job.last_start()).all(|time| promise.by <= time).then_some(facts)
    };
    let of_deadline = || {
        let time = job.last_start().filter(|time| standing.is_none_or(|other| *time < other))?;
        planner
            .check_right()
            .and_then(|()| planner.guarantee(&by(Some(time)), Basis::Deadline))
            .ok()
    };
    let of_rule = || {
        let time =
            job.last_start_by_rule().filter(|it| standing.is_none_or(|other| *it < other))?;
        planner
            .check_quota()
            .and_then(|()| planner.guarantee(&by(Some(time)), Basis::Deadline))
            .ok()
    };
    let of_terms = || {
        let (time, ask) = (standing?, by(standing));
        let guarantee = planner.guarantee(&ask, Basis::Standing);
        Some(guarantee.unwrap_or_else(|_| planner.external(time, &ask, Basis::Standing)))
    };
    let of_policy = state.site.policy.promises_all.then(of_policy).flatten();
    of_policy.or_else(of_deadline).or_else(of_rule).or_else(of_terms).unwrap_or_default()
}

/// Returns whether it has one.
pub(super) fn check_deadline(submitted: &Submitted, now: Time) -> Result<bool, Refusal> {
    let Some(deadline) = submitted.spec.timing.as_ref().and_then(|it| it.deadline) else {
        return Ok(false);
    };
    let from = now.max(submitted.spec.begin.unwrap_or(now));
    let message = match submitted.request.least_time_limit() {
        Limit::Finite(limit) if from + limit <= deadline => return Ok(true),
        Limit::Finite(limit) => {
            format!(
                "at its time limit the job ends at {} at the earliest, after its deadline",
                from + limit
            )
        }
        Limit::Unlimited => "a job with a deadline needs a time limit".to_owned(),
    };
    Err(Refusal::new(RefusalKind::PastDeadline, message))
}

/// The earliest start that could be guaranteed to a submission.
pub fn quote(
    state: &State,
    now: Time,
    caller: &Caller,
    submission: Submission,
    past: &[JobView],
) -> Result<Time, Refusal> {
    if !submission.components.is_empty() {
        return Err(super::promise::refusal(decide::Unbounded::Heterogeneous));
    }
    let submitted = super::submit(state, now, caller, submission, past)?;
    let id = submitted.job;
    let state = &with(state, now, &[Fact::Submitted(submitted)])?;
    Planner { state, now, caller, job: state.job(id).ok_or_else(vanished)? }.quote()
}

/// What would become of a submission. Nothing is recorded.
pub fn trial(
    state: &State,
    now: Time,
    caller: &Caller,
    submission: Submission,
    past: &[JobView],
) -> Result<Trial, Refusal> {
    let Enqueued { job: id, facts } = enqueue(state, now, caller, submission, past)?;
    let submissions = facts.partition_point(|fact| matches!(fact, Fact::Submitted(_)));
    let bare = &with(state, now, &facts[..submissions])?;
    let planner = Planner { state: bare, now, caller, job: bare.job(id).ok_or_else(vanished)? };
    let slots = decide::quote(bare, now, id).ok().map(|slot| vec![(id, slot)]);
    let slots = slots.or_else(|| decide::slots_together(bare, now, id)).unwrap_or_default();
    let view = |id| {
        let mut job = bare.view(id).ok_or_else(vanished)?;
        if let Phase::Waiting { planned, .. } = &mut job.phase {
            let slot = slots.iter().find(|(job, _)| *job == id);
            *planned = slot.map(|(_, slot)| Reader::new(bare).planned(slot));
        }
        Ok::<_, Refusal>(job)
    };
    let mut job = view(id)?;
    if let Phase::Waiting { forecast, .. } = &mut job.phase {
        *forecast = forecast::for_job(&with(state, now, &facts)?, now, id).map(Box::new);
    }
    let members = job.spec.part.into_iter().flat_map(|part| part.members(id));
    let others: Vec<_> = members.filter(|it| *it != id).collect();
    let slot_of = |id| slots.iter().find(|(job, _)| *job == id).map(|(_, slot)| slot);
    let all = [id].into_iter().chain(others.iter().copied());
    let cost = bare.cost_outlook(caller, &Vec::from_iter(all.map(|id| (id, slot_of(id)))), now);
    let followers = others.into_iter().map(view).collect::<Result<_, _>>()?;
    let trial = Trial { job, followers, quote: planner.quote(), cost };
    bare.sight(caller).trial(trial).ok_or_else(vanished)
}

/// The state as the facts would leave it.
pub(super) fn with(state: &State, now: Time, facts: &[Fact]) -> Result<State, Refusal> {
    let (mut state, now) = (state.clone(), now.max(state.now()));
    let applied = facts.iter().try_for_each(|fact| state.apply(now, fact).map(drop));
    applied.map_err(|error| Refusal::new(RefusalKind::Malformed, error.0))?;
    Ok(state)
}

fn vanished() -> Refusal {
    Refusal::new(RefusalKind::UnknownJob, "the job would not wait")
}
