//! From options to the nodes, tasks, memory and time that a job asks for.

use std::collections::BTreeMap;

use duly_core::{GPU, Limit, Memory, Name, Per, RefusalKind, Request, Span, Switches};

use super::choices::{Choices, Origin};
use super::table::Key;
use super::{
    Submitter, Surroundings, cores, error, gres, listed, misuse, refused, rejected, steps, wants,
};
use crate::Failure;
use crate::syntax::{
    Constraint, digits, expand_hosts, parse_constraint, parse_limit, parse_mib, parse_span,
};

pub(super) fn read(
    submitter: Submitter,
    choices: &mut Choices,
    around: &Surroundings,
) -> Result<Request, Failure> {
    let nodes = choices.read(Key::Nodes, node_range)?;
    let limit = choices.specification(Key::Time, parse_limit)?;
    let listed = required_hosts(submitter, choices, around)?;
    let excluded = choices.read(Key::Exclude, |text| listed::hosts(choices, around, text))?;
    let mut request = Request {
        limit,
        least_limit: least_limit(choices, limit)?,
        tasks: choices.count(Key::Ntasks)?,
        cpus_per_task: choices.count(Key::CpusPerTask)?.unwrap_or(1),
        tasks_per_node: choices.count(Key::NtasksPerNode)?,
        least_cpus: choices.count(Key::Mincpus)?,
        min_nodes: nodes.map_or(1, |(min, _)| min),
        max_nodes: nodes.map(|(_, max)| max),
        memory: memory(choices)?,
        exclusive: is_exclusive(submitter, choices)?,
        partitions: partitions(choices)?,
        excluded_nodes: in_order(excluded.unwrap_or_default()),
        cpus_per_gpu: choices.count(Key::CpusPerGpu)?,
        licences: choices.read(Key::Licenses, licences)?.unwrap_or_default(),
        reservation: choices.text(Key::Reservation)?.map(Name::from),
        switches: wanted_switches(submitter, choices, around)?,
        neighbours: super::neighbours::read(choices)?,
        ..Request::default()
    };
    if submitter != Submitter::Srun && steps::is_arbitrary(choices) {
        if listed.is_empty() {
            return Err(error(
                "With Arbitrary distribution you need to specify a nodelist or hostfile with the -w option",
            ));
        }
        request.tasks.get_or_insert(listed.len() as u32);
    }
    request.required_nodes = in_order(listed);
    if let (Some(per_gpu), Some(per_task)) =
        (choices.last(Key::CpusPerGpu), choices.last(Key::CpusPerTask))
        && per_gpu.is_level_with(per_task)
    {
        let line = "--cpus-per-gpu is mutually exclusive with --cpus-per-task";
        return Err(per_gpu.blame(gres::invalid_after(line)));
    }
    // An unset shell variable leaves an operator at the end.
    let constraint = |it: &str| {
        parse_constraint(it.strip_suffix(['|', '&', ',']).unwrap_or(it))
            .map_err(refused(RefusalKind::UnknownFeature))
    };
    let constraint = choices.read(Key::Constraint, constraint)?.unwrap_or_default();
    cores::add(choices, &mut request)?;
    if submitter == Submitter::Srun {
        drop_spare_nodes(&mut request, &mut choices.warnings);
    }
    fit_nodes(&mut request, &mut choices.warnings)?;
    gres::add(choices, &mut request)?;
    let is_step = choices.has(Key::JobId) || around.present_job().is_some();
    if submitter != Submitter::Srun || !is_step {
        check_for_nothing(submitter, choices)?;
        gres::share_among_tasks(choices, &mut request)?;
    } else {
        wants::check_step(choices)?;
    }
    wants::add(choices, &mut request)?;
    if let Memory::PerGpu(mib) = request.memory
        && !request.gres.iter().any(|gres| *gres.name == *GPU)
    {
        let line = format!("Requested mem_per_tres=gres:gpu:{mib} but did not request any GPU.");
        return Err(gres::invalid_after(line));
    }
    constrain(constraint, choices, &mut request)?;
    prefer_width(choices, &mut request);
    Ok(request)
}

/// Values that ask for nothing, and that a step may give but a job may not.
fn check_for_nothing(submitter: Submitter, choices: &Choices) -> Result<(), Failure> {
    choices.read(Key::Gres, |text| match text {
        "" => {
            Err(rejected("Invalid Trackable RESource (TRES) specification")
                .because("--gres is empty"))
        }
        _ => Ok(()),
    })?;
    choices.read(Key::Nodes, |text| match text == "0" && submitter != Submitter::Sbatch {
        true => Err(refused(RefusalKind::TooWide)("a job needs at least one node")),
        false => Ok(()),
    })?;
    Ok(())
}

/// A job with a range of nodes takes as many as are free, and one without takes the fewest.
fn prefer_width(choices: &mut Choices, request: &mut Request) {
    let least = request.min_nodes.max(request.required_nodes.len() as u32);
    let has_totals = request.tasks.is_some() || request.gres.iter().any(|it| it.per == Per::Job);
    match request.max_nodes {
        None if choices.has(Key::SpreadJob) => request.max_nodes = request.tasks,
        Some(most) if most > least && has_totals => choices.note_on(
            Key::UseMinNodes,
            "--use-min-nodes is ignored: the tasks or GPUs may need more; leave out the range",
        ),
        Some(_) if choices.has(Key::UseMinNodes) => request.max_nodes = Some(least),
        _ => {}
    }
}

/// Leaves one task's CPUs on each node, and returns the count of tasks that was asked for.
pub(super) fn overcommit(request: &mut Request) -> Option<u32> {
    let nodes = request.min_nodes.max(request.required_nodes.len() as u32);
    let each = request.tasks_per_node.take();
    let tasks = request.tasks.take().or(each.map(|each| each.saturating_mul(nodes)))?;
    let nodes = each.map_or(nodes, |each| nodes.max(tasks.div_ceil(each)));
    (request.min_nodes, request.max_nodes) = (nodes, request.max_nodes.map(|_| nodes));
    for gres in request.gres.iter_mut().filter(|gres| gres.per == Per::Task) {
        (gres.count, gres.per) =
            (gres.count.saturating_mul(tasks.div_ceil(nodes).into()), Per::Node);
    }
    Some(tasks)
}

/// Nodes are chosen one by one, so what is asked of them together is asked of each.
fn constrain(
    constraint: Constraint,
    choices: &mut Choices,
    request: &mut Request,
) -> Result<(), Failure> {
    let count = constraint.count.unwrap_or(1);
    let spread = request.gres.iter().filter(|gres| gres.per == Per::Job);
    let spread = spread.map(|gres| u32::try_from(gres.count).unwrap_or(u32::MAX)).min();
    let most = [request.max_nodes, request.tasks, spread].into_iter().flatten().min();
    if most.is_some_and(|most| most < count) {
        let cause = format!("--constraint counts {count} nodes, and the job cannot use so many");
        return Err(refused(RefusalKind::NoSuchNodes)(cause));
    }
    request.min_nodes = request.min_nodes.max(count);
    let most = most.unwrap_or(request.min_nodes.max(request.required_nodes.len() as u32));
    if constraint.count.is_some() && most > count {
        choices
            .note_on(Key::Constraint, format!("all nodes get the feature, and not only {count}"));
    }
    request.features = match constraint.first_alike.filter(|_| most > 1) {
        Some(first) => {
            let note = "so that the nodes are alike, all get the first feature in the brackets";
            choices.note_on(Key::Constraint, note);
            first
        }
        None => constraint.features,
    };
    Ok(())
}

fn least_limit(choices: &Choices, limit: Option<Limit>) -> Result<Option<Span>, Failure> {
    match choices.specification(Key::TimeMin, parse_limit)? {
        Some(least) if least > limit.unwrap_or(Limit::Unlimited) => {
            Err(rejected("Invalid time-min specification (exceeds job's time or other limits)")
                .because("--time-min is longer than --time"))
        }
        Some(Limit::Finite(least)) => Ok(Some(least)),
        _ => Ok(None),
    }
}

/// In the order given, with their repeats.
fn required_hosts(
    submitter: Submitter,
    choices: &Choices,
    around: &Surroundings,
) -> Result<Vec<String>, Failure> {
    match choices.each(&[Key::Nodelist, Key::Nodefile]).next_back() {
        Some(choice) if choice.given.id == Key::Nodefile => choice.read(|_| {
            listed::host_file(choices, around, choice.given.raw().as_ref()).map_err(|failure| {
                Failure {
                    status: 255,
                    ..failure.then("sbatch: error: Invalid --nodefile node file")
                }
            })
        }),
        Some(choice) => choice.read(|text| listed::hosts(choices, around, text)),
        None => match around.variable("SLURM_HOSTFILE").filter(|path| !path.is_empty()) {
            Some(path) if submitter != Submitter::Srun => {
                listed::host_file(choices, around, path.as_ref())
                    .map_err(|failure| failure.because("it is set by SLURM_HOSTFILE"))
            }
            _ => Ok(Vec::new()),
        },
    }
}

fn wanted_switches(
    submitter: Submitter,
    choices: &Choices,
    around: &Surroundings,
) -> Result<Option<Switches>, Failure> {
    let Some(mut wanted) = choices.specification(Key::Switches, switches)?.flatten() else {
        return Ok(None);
    };
    let prefix = if submitter == Submitter::Srun { "slurm" } else { submitter.name() };
    let name = format!("{}_WAIT4SWITCH", prefix.to_ascii_uppercase());
    if let Some(wait) = around.variable(&name).filter(|_| wanted.max_wait.is_none()) {
        let invalid = |cause| misuse(format!("Invalid {name} specification")).because(cause);
        wanted.max_wait = Some(parse_span(&wait.to_string_lossy()).map_err(invalid)?);
    }
    Ok(Some(wanted))
}

pub(crate) fn node_range(text: &str) -> Result<(u32, u32), Failure> {
    let count = |text: &str| {
        let units = [(['k', 'K'], 1 << 10), (['m', 'M'], 1 << 20)];
        let scaled =
            units.into_iter().find_map(|(end, unit)| Some((text.strip_suffix(end)?, unit)));
        let (number, unit) = scaled.unwrap_or((text, 1));
        let count = digits::<u32>(number).and_then(|number| number.checked_mul(unit));
        count.map(|count| count.max(1)).ok_or_else(|| {
            misuse(format!("\"{text}\" is not a valid node count"))
                .because("write a whole number, or a range such as 2-4")
        })
    };
    let (min, max) = text.trim().split_once('-').unwrap_or((text.trim(), text.trim()));
    let (min, max) = (count(min)?, count(max)?);
    if max < min {
        return Err(misuse(format!(
            "Maximum node count {max} is less than minimum node count {min}"
        )));
    }
    Ok((min, max))
}

/// `srun` goes on with the first of the named nodes, where the other commands stop.
fn drop_spare_nodes(request: &mut Request, warnings: &mut Vec<String>) {
    let named = request.required_nodes.len();
    if let Some(max) = request.max_nodes.filter(|max| (*max as usize) < named) {
        warnings.push(format!(
            "sbatch: error: Required nodelist includes more nodes than permitted by max-node count \
             ({named} > {max}). Eliminating nodes from the nodelist."
        ));
        request.required_nodes.truncate(max as usize);
    }
}

/// Every node runs at least one task, and every named node is used.
fn fit_nodes(request: &mut Request, warnings: &mut Vec<String>) -> Result<(), Failure> {
    let named = request.required_nodes.len();
    if let Some(max) = request.max_nodes.filter(|max| (*max as usize) < named) {
        return Err(error(format!("invalid number of nodes (-N {named}-{max})")).because(format!(
            "--nodelist names {named} nodes and the job uses all of them, but --nodes allows {max}"
        )));
    }
    let Some(tasks) = request.tasks else { return Ok(()) };
    let nodes = named.max(request.min_nodes as usize);
    if (tasks as usize) < nodes {
        warnings.push(format!(
            "sbatch: Warning: can't run {tasks} processes on {nodes} nodes, setting nnodes to {tasks}"
        ));
        (request.min_nodes, request.max_nodes) = (tasks, Some(tasks));
        request.required_nodes.truncate(tasks as usize);
    }
    request.max_nodes = request.max_nodes.map(|max| max.min(tasks));
    Ok(())
}

fn memory(choices: &Choices) -> Result<Memory, Failure> {
    let mut given = choices.each(&[Key::Mem, Key::MemPerCpu, Key::MemPerGpu]);
    let Some(last) = given.next_back() else { return Ok(Memory::Unspecified) };
    let mib = last.specification(parse_mib)?;
    if given.any(|other| other.given.id != last.given.id && other.is_level_with(last)) {
        let names = match last.origin {
            Origin::Variable => "SLURM_MEM_PER_CPU, SLURM_MEM_PER_GPU, and SLURM_MEM_PER_NODE",
            _ => "--mem, --mem-per-cpu, and --mem-per-gpu",
        };
        let line = format!("sbatch: fatal: {names} are mutually exclusive.");
        return Err(last.blame(Failure::new(1, line)));
    }
    Ok(match last.given.id {
        _ if mib == 0 => Memory::All,
        Key::MemPerCpu => Memory::PerCpu(mib),
        Key::MemPerGpu => Memory::PerGpu(mib),
        _ => Memory::PerNode(mib),
    })
}

fn is_exclusive(submitter: Submitter, choices: &mut Choices) -> Result<bool, Failure> {
    let Some(choice) = choices.last(Key::Exclusive) else { return Ok(false) };
    let is_partial = choice.specification(|text| match text.to_ascii_lowercase().as_str() {
        "" | "exclusive" => Ok(false),
        "user" | "mcs" | "topo" => Ok(true),
        _ => Err("it takes no value, or user, mcs or topo"),
    })?;
    match choices.named("oversubscribe").filter(|_| submitter != Submitter::Srun) {
        Some(other) if other.is_level_with(choice) => {
            let line = "--exclusive and --oversubscribe options are mutually exclusive";
            return Err(other.blame(error(line)));
        }
        Some(other) if other.level() > choice.level() => return Ok(false),
        _ => {}
    }
    if is_partial {
        choices.note_on(Key::Exclusive, "--exclusive takes whole nodes, whatever its value");
    }
    Ok(true)
}

/// `NAME[:COUNT],...`. A name may hold `@`, and one that is repeated adds up.
pub(crate) fn licences(text: &str) -> Result<Vec<(Name, u64)>, Failure> {
    let mut counts = BTreeMap::<Name, u64>::new();
    for item in text.split([',', ';']).map(str::trim).filter(|item| !item.is_empty()) {
        let (name, count) = item.split_once([':', '*']).unwrap_or((item, "1"));
        let count = digits::<u32>(count).filter(|_| !name.is_empty()).ok_or_else(|| {
            let cause = format!("\"{item}\" is not a licence: write NAME or NAME:COUNT");
            refused(RefusalKind::UnknownLicence)(cause)
        })?;
        *counts.entry(name.into()).or_default() += u64::from(count);
    }
    Ok(counts.into_iter().filter(|(_, count)| *count > 0).collect())
}

/// `COUNT[@WAIT]`. A count of 0 asks for nothing.
pub(crate) fn switches(text: &str) -> Result<Option<Switches>, String> {
    let (count, wait) = text.split_once('@').map_or((text, None), |(a, b)| (a, Some(b)));
    let count = digits(count.trim()).ok_or("write a count of switches, as in 1 or 1@30:00")?;
    let max_wait = wait.map(parse_span).transpose().map_err(|error| error.to_string())?;
    Ok((count > 0).then_some(Switches { count, max_wait }))
}

fn partitions(choices: &Choices) -> Result<Vec<Name>, Failure> {
    let mut partitions = Vec::new();
    for name in choices.text(Key::Partition)?.unwrap_or_default().split(',').map(Name::from) {
        if !name.is_empty() && !partitions.contains(&name) {
            partitions.push(name);
        }
    }
    Ok(partitions)
}

pub(crate) fn hosts(text: &str) -> Result<Vec<Name>, Failure> {
    expand_hosts(text).map(in_order).map_err(refused(RefusalKind::UnknownNode))
}

/// Each once, in the order in which they fold: n9 before n10.
fn in_order(mut hosts: Vec<String>) -> Vec<Name> {
    let stem = |name: &str| name.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned();
    hosts.sort_by_cached_key(|name| (stem(name), name.len(), name.clone()));
    hosts.dedup();
    hosts.into_iter().map(Name::from).collect()
}
