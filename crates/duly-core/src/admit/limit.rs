//! Changing a job's time limit.

use std::sync::Arc;

use super::amend;
use super::enqueue::with;
use crate::plan::Reach;
use crate::{
    Caller, Fact, Job, JobId, Limit, Name, Reason, Refusal, RefusalKind, Request, State, Time,
};

/// For an array, every task that waits or runs.
pub(super) fn set(
    state: &State,
    now: Time,
    caller: &Caller,
    id: JobId,
    limit: Limit,
) -> Result<Vec<Fact>, Refusal> {
    let change = |job: &Job| {
        if !caller.is_operator()
            && (!caller.may_control(state.registry(), &job.spec)
                || limit > job.request.uncut_limit())
        {
            let message = "only an operator may raise a time limit, or change another's";
            return Err(Refusal::new(RefusalKind::NotPermitted, message));
        }
        let request = Request { limit: Some(limit), ..(*job.request).clone() };
        request.check().map_err(|cause| Refusal::new(RefusalKind::Malformed, cause))?;
        let shape = state.queue.shape(Arc::new(request), &job.spec, &state.site);
        let is_raised = job.run.is_none() && limit > job.request.time_limit();
        match shape.obstacle {
            Some(Reason::TooLong) if is_raised => {
                Err(super::impossible::explain(&shape, &state.site))
            }
            _ => Ok(Fact::LimitChanged { job: job.id, limit, by: caller.uid }),
        }
    };
    let facts = state.records_of(id).map(change).collect::<Result<Vec<_>, _>>()?;
    if facts.is_empty() {
        return Err(Refusal::new(
            RefusalKind::UnknownJob,
            format!("job {id} neither waits nor runs"),
        ));
    }
    if state.site.policy.book.rules.is_empty() {
        return Ok(facts);
    }
    let (mut after, mut all) = (state.clone(), Vec::new());
    for (job, fact) in state.records_of(id).zip(facts) {
        let request = Request { limit: Some(limit), ..(*job.request).clone() };
        let own = match job.run.is_none() && changes_treatment(state, now, job, &request) {
            true => amend::ask_anew(&after, now, caller, job, request)?,
            false => vec![fact],
        };
        after = with(&after, now, &own)?;
        all.extend(own);
    }
    Ok(all)
}

/// A job does not lose its promise for a change that would only earn it more.
fn changes_treatment(state: &State, now: Time, job: &Job, request: &Request) -> bool {
    let judge =
        |request: &Arc<Request>| state.site.judge(now, &job.spec, request, state.array_size(job));
    let (old, new) = (judge(&job.request), judge(&Arc::new(request.clone())));
    !old.stands_for(&new) || (job.promise.is_none() && old.treatment != new.treatment)
}

/// A reservation that a running job would run into only with this limit, and its start.
pub(super) fn newly_crossed(
    state: &State,
    now: Time,
    id: JobId,
    limit: Limit,
) -> Option<(Name, Time)> {
    let (site, calendar) = (&state.site, &state.site.calendar);
    state.records_of(id).find_map(|job| {
        // A slice never grows.
        let run = job.run.as_ref().filter(|_| !job.request.is_in_slice())?;
        let own = job.request.reservation.as_ref().and_then(|name| calendar.position(name));
        let from = run.release_by.max(now);
        let end = run.release_by + site.window(limit) - site.window(job.request.time_limit());
        let mut crossed = run.allocation.shares.iter().filter_map(|share| {
            calendar
                .crossed(share.node, own, from, Reach::lasting(end - from))
                .filter(|_| end > from)
        });
        crossed
            .find(|(_, (start, _))| *start >= from)
            .map(|(it, (start, _))| (it.name.clone(), start))
    })
}
