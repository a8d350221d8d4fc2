//! Admitting a change to a job that waits or runs.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::enqueue::{unasked, with};
use super::promise::{self, Planner};
use super::{check_room, company, dependency, submit, terms};
use crate::{
    Amended, Amendment, Caller, Dependency, Fact, Job, JobId, JobSpec, Labels, Name, Program,
    Refusal, RefusalKind, Request, State, Time, decide, priority,
};

pub(super) fn amend(
    state: &State,
    now: Time,
    caller: &Caller,
    mut amendment: Amendment,
) -> Result<Vec<Fact>, Refusal> {
    let id = amendment.job;
    let gone = || Refusal::new(RefusalKind::UnknownJob, format!("job {id} neither waits nor runs"));
    let job = state.job(id).ok_or_else(gone)?;
    check_rights(state, job, caller, &amendment)?;
    Arc::make_mut(&mut amendment.old_spec).treatment.clone_from(&job.spec.treatment);
    if amendment.old_spec != job.spec && amendment.old_spec == state.sight(caller).spec(&job.spec) {
        restore_submit_line(&mut amendment, &job.spec);
    }
    let own_tasks = job.tasks.as_ref().map(|tasks| &tasks.indexes);
    let has_tasks =
        amendment.tasks.as_ref().zip(own_tasks).is_none_or(|(it, own)| it.is_subset(own));
    if job.spec != amendment.old_spec || job.request != amendment.old_request || !has_tasks {
        return Err(Refusal::new(RefusalKind::Outdated, format!("job {id} has changed meanwhile")));
    }
    super::wants::check_edit(job, &mut amendment.request)?;
    let mut facts = Vec::new();
    if let Some(most) = amendment.throttle {
        let not_one = || Refusal::new(RefusalKind::BadArray, format!("job {id} is not an array"));
        let (array, by) = (job.tasks.as_ref().ok_or_else(not_one)?.array, caller.uid);
        facts.push(Fact::Throttled { array, throttle: (most > 0).then_some(most), by });
    }
    let spec = keeping_identity(amendment.spec.clone(), &job.spec);
    if spec == *job.spec && amendment.request == *job.request && amendment.dependency.is_none() {
        return Ok(facts);
    }
    let part = amendment.tasks.clone().filter(|it| own_tasks.is_some_and(|own| own != it));
    let own = if part.is_some() { state.next_job } else { id };
    facts.extend(part.map(|tasks| Fact::TasksSplit { from: id, tasks, job: own }));
    let state = &with(state, now, &facts)?;
    let job = state.job(own).ok_or_else(gone)?;
    facts.extend(replace(state, now, caller, job, Amendment { spec, ..amendment })?);
    Ok(facts)
}

/// For a waiting job whose request changes, by a caller who has the right.
pub(super) fn ask_anew(
    state: &State,
    now: Time,
    caller: &Caller,
    job: &Job,
    request: Request,
) -> Result<Vec<Fact>, Refusal> {
    let amendment = Amendment {
        job: job.id,
        tasks: None,
        old_spec: Arc::clone(&job.spec),
        old_request: Arc::clone(&job.request),
        spec: (*job.spec).clone(),
        request,
        dependency: None,
        throttle: None,
        groups: Vec::new(),
        past: Vec::new(),
    };
    replace(state, now, caller, job, amendment)
}

/// For one that was made from a view without it.
fn restore_submit_line(amendment: &mut Amendment, whole: &Arc<JobSpec>) {
    let Amendment { spec, old_spec, .. } = amendment;
    spec.labels = match spec.labels == old_spec.labels {
        true => whole.labels.clone(),
        false => spec.labels.with(Labels::SUBMIT_LINE, whole.labels.get(Labels::SUBMIT_LINE)),
    };
    *old_spec = Arc::clone(whole);
}

fn check_rights(
    state: &State,
    job: &Job,
    caller: &Caller,
    amendment: &Amendment,
) -> Result<(), Refusal> {
    let Amendment { spec, request, old_spec, old_request, .. } = amendment;
    let what = match () {
        () if !caller.may_control(state.registry(), &job.spec) => "change another's job",
        () if !caller.owns(&job.spec) && !caller.is_owner() && steers(spec, &job.spec) => {
            let message = "only a job's owner may change what it runs, or which files it opens";
            return Err(Refusal::new(RefusalKind::NotPermitted, message));
        }
        () if caller.is_operator() => return Ok(()),
        () if !caller.owns(&job.spec) && !caller.oversees(state.registry(), spec) => {
            "move a job out of a coordinator's accounts"
        }
        () if spec.priority != old_spec.priority => "set a priority",
        () if remark(spec) != remark(old_spec) => "set an AdminComment",
        () if spec.nice < old_spec.nice => "lower a nice value",
        () if request.time_limit() > old_request.time_limit() => "raise a time limit",
        () => return Ok(()),
    };
    Err(Refusal::new(RefusalKind::NotPermitted, format!("only an operator may {what}")))
}

/// Whether the change would let somebody act with the rights of the job's owner, by choosing its
/// arguments, its container or its files. A job's name can be a part of a file's.
fn steers(new: &JobSpec, old: &JobSpec) -> bool {
    let new = keeping_identity(new.clone(), old);
    let JobSpec { name, account, qos, nice, priority, begin, timing, requeue, labels, .. } =
        new.clone();
    let is_path = name != old.name && (name.contains('/') || name.starts_with('.'));
    let harmless = JobSpec {
        name,
        account,
        qos,
        nice,
        priority,
        begin,
        timing,
        requeue,
        labels,
        ..old.clone()
    };
    is_path || new != harmless || !new.labels.of_launching().eq(old.labels.of_launching())
}

fn remark(spec: &JobSpec) -> Option<&str> {
    spec.labels.get(Labels::ADMIN_COMMENT)
}

/// Whose it is and what it runs are never the caller's to say.
fn keeping_identity(new: JobSpec, old: &JobSpec) -> JobSpec {
    let program = old.program.as_ref().map(|old| {
        let new = new.program.as_ref().unwrap_or(old);
        Box::new(Program { script: old.script, environment: old.environment, ..(**new).clone() })
    });
    let requeue = if old.part.is_some() { old.requeue } else { new.requeue };
    let JobSpec { owner, part, is_interactive, treatment, .. } = old.clone();
    JobSpec { owner, part, is_interactive, treatment, program, requeue, ..new }
}

fn replace(
    state: &State,
    now: Time,
    caller: &Caller,
    job: &Job,
    amendment: Amendment,
) -> Result<Vec<Fact>, Refusal> {
    let Amendment { mut spec, mut request, mut dependency, groups, past, .. } = amendment;
    let JobSpec { name, labels, requeue, program, nice, priority, .. } = spec.clone();
    let relabelled = JobSpec { name, labels, requeue, ..(*job.spec).clone() };
    let asks_the_same = request == *job.request && dependency.is_none();
    let (id, by) = (job.id, caller.uid);
    let amended = |spec, request, priority, dependency| {
        let spec = Arc::new(spec);
        Fact::Amended(Box::new(Amended { job: id, spec, request, priority, dependency, by }))
    };
    // Rules can match on a name or a comment.
    let array_size = state.array_size(job);
    let verdict = |spec| state.site.judge(now, spec, &job.request, array_size);
    let is_light = match job.run {
        Some(_) => spec == JobSpec { nice, priority, ..relabelled },
        None => spec == JobSpec { program, ..relabelled } && verdict(&spec) == verdict(&job.spec),
    };
    if is_light && asks_the_same {
        spec.check().map_err(|cause| Refusal::new(RefusalKind::Malformed, cause))?;
        return Ok(vec![amended(spec, Arc::clone(&job.request), job.priority, None)]);
    }
    if job.run.is_some() {
        let message = format!(
            "job {id} has started, so only its name, comment, mail, time limit, priority and \
             requeueing can change"
        );
        return Err(Refusal::new(RefusalKind::NotWaiting, message));
    }

    if !caller.is_operator() {
        if job.promise.as_ref().is_some_and(|promise| promise.by < now) {
            let message = format!(
                "job {id} is owed an overdue start, so only an operator may change what it asks for"
            );
            return Err(Refusal::new(RefusalKind::NotPermitted, message));
        }
        // An operator ranked the job as it was.
        spec.priority = None;
    }
    if request.neighbours != job.request.neighbours {
        company::settle_neighbours(state, caller, &mut request)?;
    }
    let groups = admitted_groups(state, caller, job, &request, groups);
    let indexes = job.tasks.as_ref().map(|tasks| &tasks.indexes);
    let (mut without, tasks) = (state.clone(), indexes.map_or(1, |it| it.len()));
    without.books.count_submitted(&state.site, job, -1);
    let entrant = submit::Entrant { groups: &groups, array_size, tasks, may_lack_nodes: false };
    let shape = submit::settle(&without, now, &mut spec, request, entrant)?;
    terms::check_submitted(&without, &shape, tasks)?;
    let (is, was) = (
        (&shape.request, &spec.account, &spec.qos),
        (&job.request, &job.spec.account, &job.spec.qos),
    );
    if !caller.is_operator() && is != was {
        super::cost::check_budgets(state, (now, caller), (&spec, &shape), tasks)?;
    }
    if let Some(dependency) = &mut dependency {
        let cancels = job.dependency.as_ref().is_some_and(|it| it.cancel_if_failed);
        dependency.cancel_if_failed |=
            cancels || state.cluster().settings.cancels_failed_dependents;
        dependency::judge(dependency, indexes, state, &past, now)?;
        check_no_circle(state, job, dependency)?;
    }
    let priority = priority::of_eligible(state, now, job.eligible.unwrap_or(now), &spec, &shape);
    let mut facts = vec![amended(spec, Arc::clone(&shape.request), priority, dependency)];
    let is_owners_doing = job.spec.owner.uid == by;
    match &job.promise {
        // What was promised was a start for the job as it was.
        Some(promise) if is_owners_doing && now <= promise.by => {
            facts.insert(0, Fact::PromiseVoided { job: id });
            let state = &with(state, now, &facts)?;
            facts.extend(
                state
                    .job(id)
                    .map(|job| unasked(&Planner { state, now, caller, job }))
                    .into_iter()
                    .flatten(),
            );
        }
        Some(_) => {
            facts.insert(0, Fact::SlotDropped { job: id });
            let slot = decide::promised_slot(&with(state, now, &facts)?, now, id);
            facts.extend(slot.map(|slot| Fact::SlotHeld { job: id, slot }));
        }
        None => {
            let state = &with(state, now, &facts)?;
            let owed = |job: &Job| {
                (
                    promise::terms(&state.site, &job.spec).start_within,
                    job.last_start(),
                    job.last_start_by_rule(),
                )
            };
            let may_get_one = |new: &&Job| {
                owed(new) != owed(job)
                    && new.spec.part.is_none()
                    && state.awaits_first_start(new)
                    && state.records_of(new.origin()).all(|it| it.promise.is_none())
            };
            let new = state.job(id).filter(may_get_one);
            facts.extend(
                new.into_iter().flat_map(|job| unasked(&Planner { state, now, caller, job })),
            );
        }
    }
    let after = with(state, now, &facts)?;
    if after.job(id).and_then(Job::last_start).is_some_and(|last| last < now) {
        let message = "at its time limit the job could not end by its deadline";
        return Err(Refusal::new(RefusalKind::PastDeadline, message));
    }
    if job.spec.part.is_some() {
        check_room(&after, now, id)?;
    }
    Ok(facts)
}

/// A job stays welcome in the partitions that it has, and an operator may put it in any.
fn admitted_groups(
    state: &State,
    caller: &Caller,
    job: &Job,
    request: &Request,
    mut groups: Vec<Name>,
) -> Vec<Name> {
    // A coordinator's groups are not the owner's.
    groups.retain(|_| caller.owns(&job.spec));
    if caller.is_operator() || request.partitions == job.request.partitions {
        let partitions = state.cluster().partitions.iter();
        groups.extend(partitions.flat_map(|it| it.access.allowed_groups.iter().cloned()));
    }
    groups
}

fn check_no_circle(state: &State, job: &Job, dependency: &Dependency) -> Result<(), Refusal> {
    let targets = |it: &Dependency| -> Vec<JobId> {
        it.terms.iter().filter(|term| !term.is_settled()).map(|term| term.target.id()).collect()
    };
    let own: Vec<_> = state.components(job).map(|it| it.id).chain([job.id, job.origin()]).collect();
    let (mut unvisited, mut seen) = (targets(dependency), BTreeSet::new());
    while let Some(id) = unvisited.pop() {
        if own.contains(&id) {
            let message = format!("job {} would then wait for itself", job.id);
            return Err(Refusal::new(RefusalKind::BadDependency, message));
        }
        if seen.insert(id) {
            let records = state.records_of(id).flat_map(|it| state.components(it).chain([it]));
            let dependencies = records.filter_map(|it| it.dependency.as_deref());
            unvisited.extend(dependencies.flat_map(targets));
        }
    }
    Ok(())
}
