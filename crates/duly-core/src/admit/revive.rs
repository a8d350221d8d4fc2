//! Requeueing jobs that have finished, and so have left the state.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::control::hold_by;
use super::enqueue::with;
use super::{Controlled, cost, guard, judge_again, past_targets, submit, terms};
use crate::{
    Action, Array, Caller, Control, Fact, Hold, JobId, JobRef, JobView, Limit, Problem,
    ProblemKind, Progress, RefusalKind, Revived, State, Tasks, Time, priority,
};

/// The finished records that a requeue needs: those that it names, the rest of their arrays, and
/// what they depend on. `look_up` gives history's records of some jobs and arrays.
pub fn past_for<E>(
    state: &State,
    control: &Control,
    mut look_up: impl FnMut(&BTreeSet<JobId>) -> Result<Vec<JobView>, E>,
) -> Result<Vec<JobView>, E> {
    if !matches!(control.action, Action::Requeue | Action::RequeueHeld) {
        return Ok(Vec::new());
    }
    let mut find = |ids: &BTreeSet<_>| if ids.is_empty() { Ok(Vec::new()) } else { look_up(ids) };
    let named: BTreeSet<_> = control.filter.jobs.iter().map(|it| it.id).collect();
    let mut past = find(&named)?;
    let mut more: BTreeSet<_> = past.iter().map(JobView::origin).collect();
    more.extend(past.iter().flat_map(|job| past_targets(state, job.dependency.as_deref())));
    past.extend(find(&(&more - &named))?);
    Ok(last_attempts(state, past))
}

/// Of each record that has left the state, the last attempt.
pub fn last_attempts(state: &State, mut records: Vec<JobView>) -> Vec<JobView> {
    records.retain(|job| state.job(job.id).is_none());
    records.sort_by_key(|job| job.restarts);
    let last: BTreeMap<_, _> = records.into_iter().map(|job| (job.id, job)).collect();
    last.into_values().collect()
}

/// As [`control`](super::control), and a requeue also reaches the finished jobs that it names.
/// `past` comes from [`past_for`].
pub fn control_with_past(
    state: &State,
    now: Time,
    caller: &Caller,
    control: &Control,
    past: &[JobView],
) -> Controlled {
    let Controlled { mut facts, mut problems } = super::control(state, now, caller, control);
    if past.is_empty() || problems.iter().any(|it| it.kind == ProblemKind::BreaksPromise) {
        return Controlled { facts, problems };
    }
    let Ok(before) = with(state, now, &facts) else { return Controlled { facts, problems } };
    let sight = state.sight(caller);
    let named: BTreeSet<_> = control.filter.jobs.iter().map(|it| it.id).collect();
    let (selector, mut after, mut revivals) =
        (control.filter.selector(), before.clone(), Vec::new());
    let (mut failed, mut answered) = (Vec::new(), BTreeSet::new());
    for record in past.iter().filter(|it| it.spec.part.is_none() && sight.sees_job(&it.spec)) {
        // Tasks that were cancelled while they waited have one record, and come back only together.
        if selector.select(record.clone()).is_none_or(|it| it.array != record.array) {
            continue;
        }
        let job = if named.contains(&record.id) { record.id } else { record.origin() };
        // An array's last task has the array's id, and by requeueing itself must not rerun the rest.
        let is_bare = |it: &JobRef| it.id == job && it.tasks.is_none();
        let runs = state.job(job).is_some_and(|it| it.run.is_some());
        if runs && control.filter.jobs.iter().any(is_bare) {
            continue;
        }
        answered.insert(job);
        let hold = hold_by(state, caller, &record.spec);
        let hold = (control.action == Action::RequeueHeld).then_some(hold);
        let revival = revive(&after, now, caller, record, hold, past).and_then(|revived| {
            let fact = Fact::Revived(Box::new(revived));
            let next = with(&after, now, std::slice::from_ref(&fact));
            Ok((next.map_err(|_| ProblemKind::NoLongerAdmitted)?, fact))
        });
        match revival {
            Ok((next, fact)) => {
                after = next;
                revivals.push(fact);
            }
            Err(kind) => failed.push(Problem { job, kind }),
        }
    }
    problems.retain(|it| {
        !matches!(it.kind, ProblemKind::AlreadyFinished | ProblemKind::NotRunning)
            || !answered.contains(&it.job)
    });
    failed.sort_by_key(|it| (it.job, it.kind as u8));
    failed.dedup();
    problems.extend(failed);

    let broken = guard::broken_by(&before, now, &revivals).unwrap_or_default();
    if !broken.is_empty() {
        if !(control.is_forced && caller.is_operator()) {
            problems.extend(guard::problems(&sight, control, &broken));
            return Controlled { facts: Vec::new(), problems };
        }
        facts.insert(0, guard::forced(caller, &broken));
    }
    facts.extend(revivals);
    Controlled { facts, problems }
}

/// It is checked as a submission is, since the site may have changed.
fn revive(
    state: &State,
    now: Time,
    caller: &Caller,
    record: &JobView,
    hold: Option<Hold>,
    past: &[JobView],
) -> Result<Revived, ProblemKind> {
    if !caller.may_control(state.registry(), &record.spec) {
        return Err(ProblemKind::NotPermitted);
    }
    if !record.spec.is_requeueable() {
        return Err(ProblemKind::NotRequeueable);
    }
    let mut spec = (*record.spec).clone();
    if !caller.is_operator() {
        // An operator favoured the run that is over.
        (spec.priority, spec.nice) = (None, spec.nice.max(0));
    }
    let indexes = record.array.as_ref().map(|array| &array.indexes);
    // Its owner's groups are not kept, so it stays welcome in the partitions that it has.
    let partitions = state.cluster().partitions.iter();
    let groups: Vec<_> = partitions.flat_map(|it| it.access.allowed_groups.clone()).collect();
    let array_size = record.array.as_ref().map_or(0, |array| array.count.into());
    let tasks = indexes.map_or(1, |it| it.len());
    let entrant = submit::Entrant { groups: &groups, array_size, tasks, may_lack_nodes: false };
    let mut request = record.request.as_submitted();
    // Its limit may have been lowered since its first slice.
    if let Some(left) = record.request.uncut_limit().finite() {
        request.limit =
            request.limit.min(Some(Limit::Finite(left + record.request.course().saved)));
    }
    let shape = submit::check_room_for_one_more(state)
        .and_then(|()| submit::settle(state, now, &mut spec, request, entrant))
        .and_then(|shape| terms::check_submitted(state, &shape, tasks).map(|()| shape))
        .and_then(|shape| match caller.is_operator() {
            true => Ok(shape),
            false => {
                cost::check_budgets(state, (now, caller), (&spec, &shape), tasks).map(|()| shape)
            }
        })
        .map_err(|refusal| match refusal.kind {
            RefusalKind::OverLimit | RefusalKind::TooDear => ProblemKind::OverLimit,
            _ => ProblemKind::NoLongerAdmitted,
        })?;
    let mut dependency = record.dependency.clone();
    if let Some(dependency) = &mut dependency {
        judge_again(state, now, dependency, indexes, past);
    }
    let gone = record.array.as_ref().filter(|array| !state.arrays.contains_key(&array.id));
    let array = gone.map(|array| {
        let mut progress = Progress::default();
        for task in past.iter().filter(|it| it.origin() == array.id) {
            task.array.iter().for_each(|it| progress.add_finished(task, &it.indexes));
        }
        Array { id: array.id, throttle: array.throttle, progress }
    });
    Ok(Revived {
        job: record.id,
        priority: priority::initial(state, now, &spec, &shape),
        spec: Arc::new(spec),
        request: Arc::clone(&shape.request),
        submitted: record.submitted,
        restarts: record.restarts.saturating_add(1),
        hold,
        tasks: indexes.map(|it| Tasks { array: record.origin(), indexes: it.clone() }),
        array,
        dependency,
        by: caller.uid,
    })
}

/// A recorded revival, in a state that has taken another course. Its ids must be that state's.
pub fn revive_again(state: &State, now: Time, mut revived: Revived, past: &[JobView]) -> Revived {
    let shape = state.queue.shape(Arc::clone(&revived.request), &revived.spec, &state.site);
    revived.priority = priority::initial(state, now, &revived.spec, &shape);
    if let Some(dependency) = &mut revived.dependency {
        judge_again(state, now, dependency, revived.tasks.as_ref().map(|it| &it.indexes), past);
    }
    revived
}
