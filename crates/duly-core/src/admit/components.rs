//! Admitting a heterogeneous job.

use std::sync::Arc;

use super::enqueue::{check_deadline, with};
use crate::{
    BondKind, Breach, Caller, Component, Fact, Header, Job, JobId, JobSpec, JobView,
    MAX_COMPONENTS, Part, Quota, Refusal, RefusalKind, State, Submission, Time, Treatment, decide,
};

/// A `Submitted` for each component. The dependency is the leader's alone, and holds back them all.
pub(super) fn submit(
    state: &State,
    now: Time,
    caller: &Caller,
    mut leader: Submission,
    past: &[JobView],
) -> Result<Vec<Fact>, Refusal> {
    let followers = std::mem::take(&mut leader.components);
    let count = u8::try_from(followers.len() + 1).ok().filter(|count| *count <= MAX_COMPONENTS);
    let too_many = format!("a heterogeneous job may have at most {MAX_COMPONENTS} components");
    let count = count.ok_or_else(|| Refusal::new(RefusalKind::Malformed, too_many))?;
    if leader.array.is_some() {
        return Err(Refusal::new(RefusalKind::BadArray, "a heterogeneous job cannot be an array"));
    }
    let follower = |Component { spec, request }| {
        let JobSpec { owner, requeue, is_interactive, program, .. } = (*leader.spec).clone();
        let spec =
            JobSpec { owner, requeue, is_interactive, program, ..Arc::unwrap_or_clone(spec) };
        let (held, groups) = (leader.held, leader.groups.clone());
        Submission { held, groups, ..Submission::new(spec, request) }
    };
    let followers: Vec<_> = followers.into_iter().map(follower).collect();
    let data: Vec<_> =
        followers.iter().chain([&leader]).flat_map(|it| it.request.wants().data.clone()).collect();
    let (id, mut after, mut facts) = (state.next_job, state.clone(), Vec::new());
    for (offset, mut submission) in (0..).zip([leader].into_iter().chain(followers)) {
        if submission.request.wants().seeks_cheapest {
            let message = "a heterogeneous job cannot ask for the cheapest start";
            return Err(Refusal::new(RefusalKind::Malformed, message));
        }
        // One script drives them all, so each is bound by the zones of all their data.
        if !data.is_empty() {
            submission.request.change_wants(|wants| wants.data.clone_from(&data));
        }
        Arc::make_mut(&mut submission.spec).part = Some(Part { offset, count });
        let submitted = super::submit(&after, now, caller, submission, past)
            .and_then(|submitted| check_deadline(&submitted, now).map(|_| submitted))
            .map_err(|it| Refusal { message: format!("component {offset}: {it}"), ..it })?;
        facts.push(Fact::Submitted(submitted));
        after = with(&after, now, &facts[facts.len() - 1..])?;
    }
    check_room(&after, now, id).map(|()| facts)
}

/// Why components that each fit by themselves do not all at once.
pub(crate) enum Crowding {
    /// They are over this quota, until its rule's hours or dates end.
    AtTimes(Breach),
    Always(String),
}

pub(super) fn check_room(state: &State, now: Time, id: JobId) -> Result<(), Refusal> {
    match crowding(state, now, id) {
        Some(Crowding::Always(message)) => Err(Refusal::new(RefusalKind::NoSuchNodes, message)),
        _ => Ok(()),
    }
}

pub(crate) fn crowding(state: &State, now: Time, id: JobId) -> Option<Crowding> {
    let (site, book) = (&state.site, &state.site.policy.book);
    let jobs: Vec<_> = state.components(state.job(id)?).collect();
    let fit = |lift: &dyn Fn(&JobSpec, &mut Treatment)| fit_when_idle(state, now, id, &jobs, lift);
    if fit(&|_, _| {}) {
        return None;
    }
    let profiles: Vec<_> =
        jobs.iter().map(|job| site.profile(&job.spec, &job.request, 0)).collect();
    let breach_of = |spec: &JobSpec, quota: &Quota| {
        let holder = quota.counting.holder(spec);
        let counts = |job: &Job| {
            job.spec.quotas().contains(quota) && quota.counting.holder(&job.spec) == holder
        };
        let counted = jobs.iter().zip(&profiles).filter(|(job, _)| counts(job));
        let asked = counted.fold(0, |sum, (_, it)| it.amount(&quota.measure).saturating_add(sum));
        let (extent, measure, limit) = (quota.counting.per, quota.measure.clone(), quota.limit);
        let waiting_helps = book.limits_at_times(&holder);
        (asked > limit).then_some(Breach {
            holder,
            extent,
            measure,
            limit,
            used: 0,
            asked,
            waiting_helps,
        })
    };
    let breach = jobs
        .iter()
        .find_map(|job| job.spec.quotas().iter().find_map(|it| breach_of(&job.spec, it)));
    let out_of_hours = |spec: &JobSpec, terms: &mut Treatment| {
        terms.fair.quotas.retain(|it| !book.limits_at_times(&it.counting.holder(spec)))
    };
    let mut bonds =
        jobs.iter().filter_map(|job| job.spec.treatment.as_ref()).flat_map(|it| &it.bonds);
    let cause = match (breach, bonds.find(|it| it.kind != BondKind::Together)) {
        (Some(breach), _)
            if breach.waiting_helps && !book.shuts_out(now, &profiles) && fit(&out_of_hours) =>
        {
            return Some(Crowding::AtTimes(breach));
        }
        (Some(Breach { holder, measure, limit, asked, .. }), _) => {
            format!(": the limit on {measure} for {holder} is {limit}, and they need {asked}")
        }
        (None, Some(bond)) if fit(&|_, terms| terms.bonds.clear()) => {
            format!(": rule {} keeps them off each other's nodes", bond.rule)
        }
        _ => String::new(),
    };
    Some(Crowding::Always(format!(
        "the components would not all fit at once, within their limits, even on an idle cluster{cause}"
    )))
}

/// With what `lift` takes from the treatment of each.
fn fit_when_idle(
    state: &State,
    now: Time,
    id: JobId,
    jobs: &[&Job],
    lift: &dyn Fn(&JobSpec, &mut Treatment),
) -> bool {
    let lifted = |&job: &&Job| {
        let mut new = job.clone();
        if job.spec.treatment.is_some() {
            let treatment = &mut Arc::make_mut(&mut new.spec).treatment;
            treatment.iter_mut().for_each(|it| lift(&job.spec, Arc::make_mut(it)));
        }
        (new, None)
    };
    let header = Header {
        ready_nodes: vec![true; state.cluster().nodes.len()],
        away_nodes: Vec::new(),
        closures: Vec::new(),
        meters: Vec::new(),
        ..state.header()
    };
    let idle = State::restore(header, Vec::new(), jobs.iter().map(lifted).collect());
    idle.is_ok_and(|idle| decide::could_start_together(&idle, now, id))
}
