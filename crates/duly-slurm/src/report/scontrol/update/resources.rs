//! The keys that change what a job asks for.

use duly_core::{
    GPU, GresRequest, Memory, Name, Per, Pool, RefusalKind, Request, SHARD, Span, Switches,
};

use super::draft::{Draft, Edit, Objection, edit, edit_with};
use super::keys::invalid;
use crate::report::Context;
use crate::report::scontrol::pairs::Pair;
use crate::sbatch::request as submitted;
use crate::sbatch::wants::{add_share, take_kinds};
use crate::syntax::{digits, parse_features, parse_mib, parse_wanted_gres};
use crate::{Failure, labels};

pub const GRES_LABELS: [&str; 3] =
    [labels::TRES_PER_NODE, labels::TRES_PER_JOB, labels::TRES_PER_TASK];

fn count(key: &str, pair: &Pair, text: &str) -> Result<u32, Failure> {
    let count = digits::<i32>(text).filter(|count| *count > 0);
    let invalid = || invalid(key, pair).because("write a whole number above 0");
    count.map(i32::unsigned_abs).ok_or_else(invalid)
}

/// `sbatch` reads the value, and only its cause is kept.
fn cause<T>(value: Result<T, Failure>) -> Result<T, String> {
    value.map_err(|it| if it.causes.is_empty() { it.lines } else { it.causes }.join("; "))
}

fn task_count(request: &Request) -> u32 {
    request.tasks.unwrap_or(request.min_nodes.saturating_mul(request.tasks_per_node.unwrap_or(1)))
}

/// Every node runs at least one task.
fn set_nodes(request: &mut Request, min: u32, max: Option<u32>) {
    request.tasks = request.tasks.map(|tasks| tasks.max(min));
    request.min_nodes = min;
    request.max_nodes = max.map(|max| max.max(min).min(request.tasks.unwrap_or(u32::MAX)));
}

fn set_tasks(draft: &mut Draft, tasks: u32) {
    let request = &mut draft.request;
    request.tasks = Some(tasks);
    set_nodes(request, request.min_nodes.min(tasks), request.max_nodes);
    draft.label(labels::TASKS, "");
}

fn set_cpus_per_task(request: &mut Request, cpus: u32) {
    if request.cpus_per_task != cpus {
        (request.cpus_per_task, request.cpus_per_gpu) = (cpus, None);
    }
}

pub fn nodes(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let range = cause(submitted::node_range(pair.text()));
    let line = format!("Invalid numeric value \"{}\" for requested node count.", pair.text());
    // Slurm exits with 0 after this line.
    let (min, max) = range.map_err(|cause| Failure::error(0, "scontrol", line).because(cause))?;
    let is_zero = digits::<u32>(pair.text()) == Some(0);
    Ok(Box::new(move |draft| {
        if is_zero && draft.record.run.is_none() {
            return Err(Objection::of_kind(RefusalKind::TooWide, "a job needs a node at least"));
        } else if draft.record.run.is_none() {
            set_nodes(&mut draft.request, min, Some(max));
        } else if is_zero || !(min..=max).contains(&draft.record.size.nodes) {
            let words = "Requested operation not supported on this system";
            return Err(Objection::new(words, "a job that has started keeps its nodes"));
        }
        Ok(())
    }))
}

pub fn tasks(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let tasks = count("NumTasks", pair, pair.text())?;
    edit(move |draft| set_tasks(draft, tasks))
}

pub fn tasks_per_node(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let tasks = count("TasksPerNode", pair, pair.text())?;
    edit(move |draft| draft.request.tasks_per_node = Some(tasks))
}

pub fn cpus_per_task(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let cpus = count("CPUsPerTask", pair, pair.text())?;
    edit(move |draft| set_cpus_per_task(&mut draft.request, cpus))
}

/// A job's CPUs are those of its tasks. So each task gets its share if they divide evenly, and
/// otherwise there are more tasks or fewer. Of a range it takes the least.
pub fn cpus(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let cpus = count("NumCPUs", pair, pair.text().split('-').next().unwrap_or_default())?;
    edit(move |draft| {
        let (tasks, each) = (task_count(&draft.request).max(1), draft.request.cpus_per_task);
        if !cpus.is_multiple_of(tasks) && cpus.is_multiple_of(each) {
            set_tasks(draft, cpus / each);
        } else {
            set_cpus_per_task(&mut draft.request, cpus.div_ceil(tasks));
        }
    })
}

pub fn cpus_per_node(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let cpus = count("MinCPUsNode", pair, pair.text())?;
    edit(move |draft| {
        draft.request.least_cpus = Some(cpus).filter(|cpus| *cpus > 1);
        draft.label(labels::MIN_CPUS, &cpus.to_string());
    })
}

pub fn memory_per_node(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    memory("MinMemoryNode", pair, Memory::PerNode)
}

pub fn memory_per_cpu(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    memory("MinMemoryCPU", pair, Memory::PerCpu)
}

fn memory(key: &str, pair: &Pair, per: fn(u64) -> Memory) -> Result<Edit, Failure> {
    let mib = parse_mib(pair.text()).map_err(|cause| invalid(key, pair).because(cause))?;
    edit(move |draft| draft.request.memory = if mib == 0 { Memory::All } else { per(mib) })
}

pub fn features(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let text = pair.text().to_owned();
    edit_with(parse_features(&text), RefusalKind::UnknownFeature, move |draft, features| {
        draft.request.features.clone_from(features);
        draft.label(labels::FEATURES, &text);
    })
}

/// Replaces what was asked for `per` node, job or task, and any other count of the same resources.
pub fn gres(pair: &Pair, per: Per) -> Result<Edit, Failure> {
    let text = Some(pair.text()).filter(|it| !it.eq_ignore_ascii_case("none")).unwrap_or_default();
    let pools = parse_wanted_gres(text).map_err(|cause| cause.to_string());
    Ok(Box::new(move |draft| {
        let invalid = |cause| Objection::of_kind(RefusalKind::UnknownResource, cause);
        let (pools, before) = (pools.clone().map_err(invalid)?, draft.request.clone());
        let gres = &mut draft.request.gres;
        gres.retain(|old| old.per != per && pools.iter().all(|new| new.name != old.name));
        let asked = pools.iter().filter(|pool| pool.count > 0).cloned();
        gres.extend(asked.map(|Pool { name, kind, count }| GresRequest { name, kind, count, per }));
        gres.sort();
        let (kinds, had_kinds) =
            (cause(take_kinds(&mut draft.request)).map_err(invalid)?, lists_kinds(draft));
        let is_of_gpus =
            !draft.request.uses_gpus() || pools.iter().any(|it| [GPU, SHARD].contains(&&*it.name));
        if kinds.is_some() || (had_kinds && is_of_gpus) {
            draft.request.change_wants(|wants| wants.hardware = kinds.unwrap_or_default());
        }
        add_share(&mut draft.request);
        if draft.request != before {
            // Without the options as they were typed, reports spell the request itself.
            GRES_LABELS.iter().for_each(|label| draft.label(label, ""));
        }
        Ok(())
    }))
}

/// Whether the job's hardware was typed with its GPUs, as in `gpu:h100|a100:2`.
pub fn lists_kinds(draft: &Draft) -> bool {
    GRES_LABELS
        .iter()
        .any(|label| labels::get(&draft.spec, label).is_some_and(|it| it.contains('|')))
}

pub fn licences(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let licences = cause(submitted::licences(pair.text()));
    edit_with(licences, RefusalKind::UnknownLicence, |draft, it| {
        draft.request.licences.clone_from(it)
    })
}

fn hosts(pair: &Pair, change: fn(&mut Request, &[Name])) -> Result<Edit, Failure> {
    let hosts = cause(submitted::hosts(pair.text()));
    edit_with(hosts, RefusalKind::UnknownNode, move |draft, it| change(&mut draft.request, it))
}

/// The job uses every node that it names.
pub fn required_nodes(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    hosts(pair, |request, hosts| {
        let named = u32::try_from(hosts.len()).unwrap_or(u32::MAX);
        request.required_nodes = hosts.to_vec();
        set_nodes(request, request.min_nodes.max(named), request.max_nodes);
    })
}

pub fn excluded_nodes(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    hosts(pair, |request, hosts| request.excluded_nodes = hosts.to_vec())
}

pub fn oversubscribe(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let invalid = || invalid("OverSubscribe", pair).because("write YES or NO");
    let shares = pair.yes_or_no().ok_or_else(invalid)?;
    edit(move |draft| {
        draft.request.exclusive = !shares;
        draft.label(labels::SHARING, if shares { "YES" } else { "" });
    })
}

pub fn contiguous(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let invalid = || invalid("Contiguous", pair).because("write YES or NO");
    let is_asked = pair.yes_or_no().ok_or_else(invalid)?;
    edit(move |draft| draft.label(labels::CONTIGUOUS, if is_asked { "1" } else { "" }))
}

pub fn switches(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let switches = submitted::switches(pair.text());
    let switches = switches.map_err(|cause| invalid("Switches", pair).because(cause))?;
    edit(move |draft| {
        let wait = draft.request.switches.and_then(|old| old.max_wait);
        let keeping_wait = |new: Switches| Switches { max_wait: new.max_wait.or(wait), ..new };
        draft.request.switches = switches.map(keeping_wait);
    })
}

pub fn switch_wait(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let seconds: u32 = digits(pair.text()).ok_or_else(|| invalid("wait-for-switch", pair))?;
    edit(move |draft| {
        if let Some(switches) = &mut draft.request.switches {
            switches.max_wait = Some(Span::seconds(seconds.into()));
        }
    })
}
