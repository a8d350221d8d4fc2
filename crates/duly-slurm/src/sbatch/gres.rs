//! The four options that ask for GPUs and other counted resources, made into one request for each.

use duly_core::{GPU, GresRequest, Per, Pool, RefusalKind, Request};

use super::choices::Choices;
use super::table::Key;
use super::{error, refused};
use crate::syntax::parse_gres;
use crate::{Failure, labels};

pub(super) fn add(choices: &Choices, request: &mut Request) -> Result<(), Failure> {
    let (gres, others) = pools(choices, Key::Gres)?.into_iter().partition(|it| *it.name == *GPU);
    let per_node = per_node(choices, gres)?;
    let per_job = pools(choices, Key::Gpus)?.pop();
    let per_task = pools(choices, Key::GpusPerTask)?.pop();
    let gpus = reconcile([per_job, per_node, per_task], request)?;
    let others = Vec::into_iter(others).map(|pool| (pool, Per::Node));
    for (Pool { name, kind, count }, per) in gpus.into_iter().chain(others) {
        request.gres.push(GresRequest { name, kind, count, per });
    }
    request.gres.sort();
    Ok(())
}

/// What the option asks for, in the form of `--gres`.
fn items(choices: &Choices, key: Key) -> Result<Vec<String>, Failure> {
    let text = choices.text(key)?.filter(|text| !text.eq_ignore_ascii_case("none"));
    let prefix = if key == Key::Gres { "" } else { "gpu:" };
    Ok(text.iter().flat_map(|text| text.split(',')).map(|it| format!("{prefix}{it}")).collect())
}

/// Leaves out what is asked for zero times.
fn pools(choices: &Choices, key: Key) -> Result<Vec<Pool>, Failure> {
    let text = items(choices, key)?.join(",");
    let pools = choices.read(key, |_| {
        let mut pools = parse_gres(&text).map_err(invalid)?;
        pools.retain(|pool| pool.count > 0);
        pools.sort();
        match pools.windows(2).find(|pair| pair[0].name == pair[1].name) {
            Some(pair) => Err(invalid(format!(
                "{} is asked for twice; ask for one kind, or any",
                pair[0].name
            ))),
            None => Ok(pools),
        }
    });
    pools.map(Option::unwrap_or_default)
}

/// `--gres=gpu` and `--gpus-per-node` are two spellings of one thing.
fn per_node(choices: &Choices, mut gres: Vec<Pool>) -> Result<Option<Pool>, Failure> {
    let (Some(old), Some(new)) = (choices.last(Key::Gres), choices.last(Key::GpusPerNode)) else {
        return Ok(gres.pop().or(pools(choices, Key::GpusPerNode)?.pop()));
    };
    if !gres.is_empty() && old.is_level_with(new) {
        return Err(new.blame(invalid("--gres and --gpus-per-node both ask for GPUs; keep one")));
    }
    let last = choices.each(&[Key::Gres, Key::GpusPerNode]).next_back();
    match gres.pop() {
        Some(pool) if last.is_some_and(|last| last.given.id == Key::Gres) => Ok(Some(pool)),
        _ => Ok(pools(choices, Key::GpusPerNode)?.pop()),
    }
}

/// Two counts of GPUs fix a count of nodes or of tasks, after which one of them says it all.
fn reconcile(
    asked: [Option<Pool>; 3],
    request: &mut Request,
) -> Result<Option<(Pool, Per)>, Failure> {
    let mut kinds = asked.iter().flatten().filter_map(|pool| pool.kind.clone());
    let kind = kinds.next();
    if kinds.any(|other| Some(other) != kind) {
        return Err(invalid("the GPU options name different kinds"));
    }
    let [per_job, per_node, per_task] = asked.map(|pool| pool.map(|pool| pool.count));
    if let (Some(total), Some(each)) = (per_job, per_node) {
        let range = request.min_nodes..=request.max_nodes.unwrap_or(u32::MAX);
        let nodes = quotient(total, each).filter(|nodes| range.contains(nodes));
        let cause = || format!("{total} GPUs at {each} a node do not fit the count of nodes");
        let nodes = nodes.ok_or_else(|| invalid(cause()))?;
        (request.min_nodes, request.max_nodes) = (nodes, Some(nodes));
    }
    if let (Some(total), Some(each)) = (per_job, per_task) {
        let tasks =
            quotient(total, each).filter(|it| request.tasks.is_none_or(|tasks| tasks == *it));
        let cause = || format!("{total} GPUs at {each} a task do not fit the count of tasks");
        request.tasks = Some(tasks.ok_or_else(|| invalid(cause()))?);
    }
    if per_task.is_some() && request.tasks.is_none() && request.tasks_per_node.is_none() {
        return Err(invalid_after(
            "Failed to validate job spec. --gpus-per-task used without either --gpus or -n/--ntasks is not allowed.",
        ));
    }
    if let (Some(on_node), Some(each)) = (per_node, per_task) {
        let room = u32::try_from(on_node / each).unwrap_or(u32::MAX);
        let tasks = *request.tasks_per_node.get_or_insert(room.max(1));
        if tasks > room {
            return Err(invalid(format!(
                "{on_node} GPUs a node are too few for its tasks, at {each} each"
            )));
        }
    }
    let counts = [(per_node, Per::Node), (per_task, Per::Task), (per_job, Per::Job)];
    let first = counts.into_iter().find_map(|(count, per)| Some((count?, per)));
    Ok(first.map(|(count, per)| (Pool { name: GPU.into(), kind, count }, per)))
}

fn quotient(total: u64, each: u64) -> Option<u32> {
    u32::try_from(total / each).ok().filter(|_| total.is_multiple_of(each))
}

/// The options as they were typed, in the form in which reports show them.
pub(super) fn labels(choices: &Choices) -> Result<Vec<(&'static str, String)>, Failure> {
    let sources: [(_, &[Key]); 3] = [
        (labels::TRES_PER_NODE, &[Key::GpusPerNode, Key::Gres]),
        (labels::TRES_PER_JOB, &[Key::Gpus]),
        (labels::TRES_PER_TASK, &[Key::GpusPerTask]),
    ];
    let mut found = Vec::new();
    for (label, keys) in sources {
        let mut shown = Vec::new();
        for key in keys {
            let bare = |item: &str| {
                item.trim_start_matches("gres:").trim_start_matches("gres/").to_owned()
            };
            shown.extend(items(choices, *key)?.iter().map(|item| format!("gres:{}", bare(item))));
        }
        found.extend((!shown.is_empty()).then(|| (label, shown.join(","))));
    }
    Ok(found)
}

fn invalid(cause: impl std::fmt::Display) -> Failure {
    refused(RefusalKind::UnknownResource)(cause)
}

pub(super) fn invalid_after(line: impl std::fmt::Display) -> Failure {
    error(line).then("sbatch: error: Invalid generic resource (gres) specification")
}
