//! Admitting a job.

use std::sync::Arc;

use super::names::{check_names, unknown};
use super::{company, cost, dependency, impossible, rules, terms, wants};
use crate::shape::Shape;
use crate::site::Site;
use crate::{
    ArraySpec, Caller, GPU, JobSpec, JobView, Labels, Limit, Memory, Name, Omitted, Reason,
    Refusal, RefusalKind, Request, Settings, Span, State, Submission, Submitted, Time, priority,
};

/// The most records that may wait or run before submissions are refused.
const MAX_JOBS: usize = 5_000_000;

/// `past` holds the finished records of each id in [`past_targets`](super::past_targets).
pub fn submit(
    state: &State,
    now: Time,
    caller: &Caller,
    submission: Submission,
    past: &[JobView],
) -> Result<Submitted, Refusal> {
    let Submission { key, mut spec, mut request, held, array, mut dependency, groups, .. } =
        submission;
    check_room_for_one_more(state)?;
    if !caller.owns(&spec) && !caller.is_owner() {
        let message = "only the cluster's owner may give a job another owner";
        return Err(Refusal::new(RefusalKind::NotPermitted, message));
    }
    if (spec.nice < 0 || spec.priority.is_some()) && !caller.is_operator() {
        let message = "only an operator may give a job a priority or a negative nice value";
        return Err(Refusal::new(RefusalKind::NotPermitted, message));
    }
    if spec.labels.get(Labels::ADMIN_COMMENT).is_some() && !caller.is_operator() {
        let message = "only an operator may set an AdminComment";
        return Err(Refusal::new(RefusalKind::NotPermitted, message));
    }
    array.iter().try_for_each(|array| check_array(array, &state.cluster().settings))?;
    // Only the scheduler says what slices have done, and what like jobs have shown.
    if request.wants.is_some() {
        request = Request { limit: request.limit, ..request.as_submitted() };
    }
    company::settle_neighbours(state, caller, &mut request)?;
    let site = &*state.site;
    // What a held job asks for can be put right before it is released.
    let may_lack_nodes = held && spec.part.is_none();
    let has_default_limit = request.limit.is_none() && request.least_limit.is_none();
    let array_size = array.as_ref().map_or(0, |array| array.indexes.len());
    let omitted = Omitted::by(&spec, &request);
    let own = Arc::make_mut(&mut spec);
    // Only admission says how the rules treat a job.
    own.treatment = None;
    let mut shape = settle(
        state,
        now,
        own,
        request,
        Entrant { groups: &groups, array_size, tasks: array_size.max(1), may_lack_nodes },
    )
    .map_err(|refusal| state.sight(caller).refusal(refusal))?;
    if has_default_limit && spec.part.is_none() && overruns_deadline(&spec, &shape.request, now) {
        // Nobody asked for so long, so it gets what is left when it starts.
        let request = Request { least_limit: Some(Span::minutes(1)), ..(*shape.request).clone() };
        shape = state.queue.shape(Arc::new(request), &spec, site);
    }
    terms::check_submitted(state, &shape, array_size.max(1))?;
    cost::check_budgets(state, (now, caller), (&spec, &shape), array_size.max(1))?;

    dependency.iter_mut().for_each(|it| dependency::drop_unknown(it, state, past));
    dependency.take_if(|it| it.terms.is_empty() && !it.singleton);
    if let Some(dependency) = &mut dependency {
        let indexes = array.as_ref().map(|array| &array.indexes);
        dependency.cancel_if_failed |= site.cluster.settings.cancels_failed_dependents;
        dependency::judge(dependency, indexes, state, past, now)?;
    }
    let (request, priority) =
        (Arc::clone(&shape.request), priority::initial(state, now, &spec, &shape));
    let job = state.next_job;
    Ok(Submitted { job, key, spec, request, omitted, held, priority, array, dependency })
}

fn overruns_deadline(spec: &JobSpec, request: &Request, now: Time) -> bool {
    let from = now.max(spec.begin.unwrap_or(now));
    let deadline = spec.timing.as_ref().and_then(|timing| timing.deadline);
    deadline.is_some_and(|deadline| request.time_limit() > Limit::Finite(deadline - from))
}

pub(super) fn check_room_for_one_more(state: &State) -> Result<(), Refusal> {
    if state.job_count() >= MAX_JOBS {
        let message = format!("{MAX_JOBS} jobs wait or run, which is the most that may");
        return Err(Refusal::new(RefusalKind::Malformed, message));
    }
    Ok(())
}

/// What bears on a job's admission, beside its description and its request.
pub(super) struct Entrant<'a> {
    pub groups: &'a [Name],
    /// 0 for a job that is no array.
    pub array_size: u64,
    /// How many tasks this record stands for.
    pub tasks: u64,
    /// It passes even if no nodes could run it.
    pub may_lack_nodes: bool,
}

/// Fills in the defaults, and checks the job against the site and its rules.
pub(super) fn settle(
    state: &State,
    now: Time,
    spec: &mut JobSpec,
    mut request: Request,
    Entrant { groups, array_size, tasks, may_lack_nodes }: Entrant,
) -> Result<Arc<Shape>, Refusal> {
    let site = &*state.site;
    tidy(&mut request);
    let checked = spec.check().and_then(|()| request.check());
    checked.map_err(|cause| Refusal::new(RefusalKind::Malformed, cause))?;
    wants::settle_checkpointing(site, spec, &mut request)?;
    spec.requeue.get_or_insert(site.cluster.settings.requeues);
    rules::give_defaults(site, now, spec, &mut request, array_size);
    terms::settle_account_and_qos(spec, site)?;
    share_names(spec, site);
    terms::check_reservation(&request, spec, site)?;
    settle_partitions(&mut request, site)?;
    terms::keep_open_partitions(&mut request, spec, groups, site)?;
    fill_in_defaults(&mut request, spec, site);
    check_names(&request, site)?;
    state.learned.likes.inform(&site.policy.economy, spec, &mut request);
    let request = Arc::new(request);
    rules::treat(site, now, spec, &request, array_size)?;
    let request = company::as_share(state, spec, &request).map_or(request, Arc::new);
    rules::ration(state, now, spec, tasks);
    let shape = state.queue.shape(request, spec, site);
    use RefusalKind::{CpusPerNode, MemoryPerNode, NoSuchNodes};
    match check_obstacle(&shape, site) {
        Err(Refusal { kind: CpusPerNode | MemoryPerNode | NoSuchNodes, .. }) if may_lack_nodes => {
            Ok(shape)
        }
        // It waits where its owner and the site can see the failure, and starts once that is mended.
        Err(Refusal { breach: Some(breach), .. }) if rules::is_of_failed_rule(spec, &breach) => {
            Ok(shape)
        }
        checked => {
            checked?;
            cost::check_cap(state, now, spec, &shape)?;
            Ok(shape)
        }
    }
}

/// A million jobs then keep one copy of each.
fn share_names(spec: &mut JobSpec, site: &Site) {
    let registry = &site.registry;
    let account = spec.account.as_ref().and_then(|it| registry.accounts.get_key_value(it));
    spec.account = account.map(|(name, _)| name.clone()).or(spec.account.take());
    let qos = spec.qos.as_ref().and_then(|it| registry.qos.get_key_value(it));
    spec.qos = qos.map(|(name, _)| name.clone()).or(spec.qos.take());
}

/// A job that nothing could start as things are is refused, unless the site lets it wait.
fn check_obstacle(shape: &Shape, site: &Site) -> Result<(), Refusal> {
    let (refusal, may_wait) = match (shape.obstacle, &shape.breach) {
        (None | Some(Reason::PartitionDown), _) => return Ok(()),
        (Some(Reason::OverLimit), Some(breach)) if breach.waiting_helps => return Ok(()),
        (Some(Reason::OverLimit), Some(breach)) => {
            let partitions =
                shape.request.partitions.iter().filter_map(|name| site.partition_id(name));
            let mut qos = partitions.map(|id| site.partition(id).qos.as_ref()).chain([shape.qos()]);
            (
                terms::over_limit((**breach).clone()),
                !qos.any(|it| site.qos(it).is_some_and(|it| it.denies_on_limit)),
            )
        }
        _ => {
            let refusal = impossible::explain(shape, site);
            let may_wait = matches!(refusal.kind, RefusalKind::TooWide | RefusalKind::TooLong);
            (refusal, may_wait)
        }
    };
    if may_wait && !site.cluster.settings.refuse_oversized { Ok(()) } else { Err(refusal) }
}

fn check_array(array: &ArraySpec, settings: &Settings) -> Result<(), Refusal> {
    let bound = settings.max_array_size;
    let cause = match array.indexes.max() {
        None => "an array needs at least one task".to_owned(),
        Some(index) if index >= bound => {
            format!("array index {index} is too high: indexes must be below {bound}")
        }
        _ if array.throttle == Some(0) => "an array's throttle must be at least 1".to_owned(),
        _ => return Ok(()),
    };
    Err(Refusal::new(RefusalKind::BadArray, cause))
}

/// Makes requests that mean the same thing equal, so that they are twins.
fn tidy(request: &mut Request) {
    request.gres.retain(|gres| gres.count > 0);
    request.gres.sort_unstable();
    request.licences.retain(|(_, count)| *count > 0);
    request.licences.sort_unstable();
    wants::tidy(request);
    for nodes in [&mut request.required_nodes, &mut request.excluded_nodes] {
        nodes.sort_unstable();
        nodes.dedup();
    }
}

pub(super) fn settle_partitions(request: &mut Request, site: &Site) -> Result<(), Refusal> {
    let partitions = || site.cluster.partitions.iter();
    if request.partitions.is_empty() {
        let reservation =
            request.reservation.as_ref().and_then(|name| site.calendar.position(name));
        let of_reservation =
            reservation.and_then(|it| site.calendar.reservations[it].partition.as_ref());
        let default =
            of_reservation.or_else(|| partitions().find(|it| it.is_default).map(|it| &it.name));
        let message = "the cluster has no default partition, so the job must name one";
        let default =
            default.ok_or_else(|| Refusal::new(RefusalKind::UnknownPartition, message))?;
        request.partitions = vec![default.clone()];
    }
    match request.partitions.iter().find(|name| site.partition_id(name).is_none()) {
        Some(name) => Err(unknown(
            RefusalKind::UnknownPartition,
            "partition",
            name,
            partitions().map(|it| &it.name),
        )),
        None => Ok(()),
    }
}

/// Of several partitions, the first gives the defaults.
pub(super) fn fill_in_defaults(request: &mut Request, spec: &JobSpec, site: &Site) {
    let mut partitions =
        request.partitions.iter().filter_map(|name| Some(site.partition(site.partition_id(name)?)));
    let Some(first) = partitions.next() else { return };
    request.exclusive |= first.is_exclusive || partitions.any(|other| other.is_exclusive);
    if request.limit.is_none() {
        request.limit = Some(
            first
                .default_time
                .unwrap_or(first.max_time)
                .min(terms::longest_limit(request, spec, site)),
        );
    }
    if let Some(least) = request.least_limit {
        // A job that can do with less gets what is allowed, and is not refused.
        let allowed = first.max_time.min(terms::longest_limit(request, spec, site));
        request.limit = Some(request.time_limit().min(allowed.max(Limit::Finite(least))));
    }
    let of_site = site.cluster.settings.default_memory_per_cpu_mib.map(Memory::PerCpu);
    let has_gpus = request.gres.iter().any(|gres| *gres.name == *GPU);
    request.memory = match (request.memory, first.default_memory) {
        (Memory::Unspecified, Memory::Unspecified) => of_site.unwrap_or(Memory::Unspecified),
        (Memory::Unspecified, Memory::PerGpu(_)) if !has_gpus => {
            of_site.unwrap_or(Memory::Unspecified)
        }
        (Memory::Unspecified, default) => default,
        (own, _) => own,
    };
    if has_gpus && request.cpus_per_task == 1 {
        request.cpus_per_gpu = request.cpus_per_gpu.or(first.default_cpus_per_gpu);
    }
}
