//! Admitting a job.

use std::sync::Arc;

use super::{dependency, impossible};
use crate::hardware::Hardware;
use crate::{
    ArraySpec, Caller, JobView, Memory, Name, Refusal, RefusalKind, Request, Settings, State,
    Submission, Submitted, Time,
};

/// The most records that may wait or run before submissions are refused.
const MAX_JOBS: usize = 5_000_000;

/// `past` holds the finished records of each id in [`past_targets`](super::past_targets).
pub fn submit(
    state: &State,
    now: Time,
    caller: Caller,
    submission: Submission,
    past: &[JobView],
) -> Result<Submitted, Refusal> {
    let Submission { key, spec, mut request, held, array, mut dependency, .. } = submission;
    let malformed = |cause| Refusal::new(RefusalKind::Malformed, cause);
    if state.job_count() >= MAX_JOBS {
        return Err(malformed(format!("{MAX_JOBS} jobs wait or run, which is the most that may")));
    }
    spec.check().map_err(malformed)?;
    if !caller.is_operator && (spec.nice < 0 || spec.owner.uid != caller.uid) {
        let message = "only an operator may give a job a negative nice value, or another owner";
        return Err(Refusal::new(RefusalKind::NotPermitted, message));
    }
    array.iter().try_for_each(|array| check_array(array, &state.cluster().settings))?;
    tidy(&mut request);
    request.check().map_err(malformed)?;
    fill_in_defaults(&mut request, &state.hardware)?;
    check_names(&request, &state.hardware)?;

    let shape = state.queue.shape(Arc::new(request), &state.hardware);
    if shape.obstacle.is_some() {
        let refusal = impossible::explain(&shape, &state.hardware);
        let may_wait = matches!(refusal.kind, RefusalKind::TooWide | RefusalKind::TooLong);
        if !may_wait || state.cluster().settings.refuse_oversized {
            return Err(refusal);
        }
    }

    dependency.take_if(|it| it.terms.is_empty() && !it.singleton);
    if let Some(dependency) = &mut dependency {
        let indexes = array.as_ref().map(|array| &array.indexes);
        dependency::judge(dependency, indexes, state, past, now)?;
    }
    let request = Arc::clone(&shape.request);
    Ok(Submitted { job: state.next_job, key, spec, request, held, priority: 1, array, dependency })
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
    for nodes in [&mut request.required_nodes, &mut request.excluded_nodes] {
        nodes.sort_unstable();
        nodes.dedup();
    }
}

fn fill_in_defaults(request: &mut Request, hardware: &Hardware) -> Result<(), Refusal> {
    let cluster = &hardware.cluster;
    let partitions = || cluster.partitions.iter();
    if request.partitions.is_empty() {
        let default = partitions().find(|partition| partition.is_default).ok_or_else(|| {
            let message = "the cluster has no default partition, so the job must name one";
            Refusal::new(RefusalKind::UnknownPartition, message)
        })?;
        request.partitions.push(Arc::clone(&default.name));
    }
    for name in &request.partitions {
        let Some(partition) = partitions().find(|partition| partition.name == *name) else {
            let known = partitions().map(|partition| &partition.name);
            return Err(unknown(RefusalKind::UnknownPartition, "partition", name, known));
        };
        request.limit.get_or_insert(partition.default_time.unwrap_or(partition.max_time));
    }
    if let (Memory::Unspecified, Some(mib)) =
        (request.memory, cluster.settings.default_memory_per_cpu_mib)
    {
        request.memory = Memory::PerCpu(mib);
    }
    Ok(())
}

fn check_names(request: &Request, hardware: &Hardware) -> Result<(), Refusal> {
    let mut nodes = request.required_nodes.iter().chain(&request.excluded_nodes);
    if let Some(name) = nodes.find(|name| hardware.node_id(name).is_none()) {
        let known = hardware.cluster.nodes.iter().map(|node| &node.name);
        return Err(unknown(RefusalKind::UnknownNode, "node", name, known));
    }
    let is_excluded = |name: &&Name| request.excluded_nodes.binary_search(name).is_ok();
    if let Some(name) = request.required_nodes.iter().find(is_excluded) {
        let message = format!("node {name} is both asked for and excluded");
        return Err(Refusal {
            kind: RefusalKind::UnknownNode,
            subject: name.to_string(),
            message,
            breach: None,
        });
    }
    let features = || hardware.classes().flat_map(|node| &node.features);
    if let Some(name) = request.features.0.iter().flatten().find(|it| !features().any(|f| f == *it))
    {
        return Err(unknown(RefusalKind::UnknownFeature, "feature", name, features()));
    }
    let resources = || hardware.classes().flat_map(|node| &node.pools).map(|pool| &pool.name);
    match request.gres.iter().find(|gres| !resources().any(|name| *name == gres.name)) {
        Some(gres) => {
            let mut refusal =
                unknown(RefusalKind::UnknownResource, "resource", &gres.name, resources());
            refusal.message = format!(
                "the job asks for {}, and the most that fits is 0: {}",
                impossible::describe(gres),
                refusal.message
            );
            Err(refusal)
        }
        None => Ok(()),
    }
}

fn unknown<'a>(
    kind: RefusalKind,
    what: &str,
    name: &str,
    known: impl Iterator<Item = &'a Name>,
) -> Refusal {
    // Long enough to tell names apart, and short enough to compare with every node's at once.
    let start: String = name.chars().take(64).collect();
    let message = match known.min_by_key(|known| strsim::levenshtein(&start, known)) {
        Some(nearest) => format!("there is no {what} {start:?}; the nearest is {nearest:?}"),
        None => format!("there is no {what} {start:?} on this cluster"),
    };
    Refusal { kind, subject: name.to_owned(), message, breach: None }
}
