//! The options that ask for GPUs and other counted resources, made into one request for each.

use duly_core::{GPU, GresRequest, Per, Pool, RefusalKind, Request};

use super::choices::{Choices, Origin};
use super::table::Key;
use super::{cores, error, refused, tres};
use crate::syntax::parse_wanted_gres;
use crate::{Failure, labels};

pub(super) fn add(choices: &Choices, request: &mut Request) -> Result<(), Failure> {
    let (gres, others) = pools(choices, Key::Gres)?.into_iter().partition(|it| *it.name == *GPU);
    let per_node = per_node(choices, gres)?.or(per_socket(choices)?);
    let per_job = pools(choices, Key::Gpus)?.pop();
    let per_task = pools(choices, Key::GpusPerTask)?.pop();
    let gpus = reconcile([per_job, per_node, per_task], request)?;
    let others = Vec::into_iter(others).map(|pool| (pool, Per::Node));
    let for_tasks = tres::others_per_task(choices)?.into_iter().map(|pool| (pool, Per::Task));
    for (Pool { name, kind, count }, per) in gpus.into_iter().chain(others).chain(for_tasks) {
        request.gres.push(GresRequest { name, kind, count, per });
    }
    request.gres.sort();
    Ok(())
}

/// `--ntasks-per-gpu` counts tasks from GPUs or, if none were asked for, GPUs from tasks.
pub(super) fn share_among_tasks(choices: &Choices, request: &mut Request) -> Result<(), Failure> {
    let choice = choices.last(Key::NtasksPerGpu);
    let Some(choice) = choice.filter(|it| !matches!(it.origin, Origin::Variable)) else {
        return Ok(());
    };
    let each = choice.count()?;
    let rivals = [Key::GpusPerTask, Key::GpusPerSocket, Key::NtasksPerNode];
    if let Some(rival) = choices.each(&rivals).next() {
        let rival = rival.name();
        return Err(choice.blame(Failure::new(
            1,
            format!("sbatch: fatal: {rival} is mutually exclusive with --ntasks-per-gpu and SLURM_NTASKS_PER_GPU"),
        )));
    }
    let gpus = request.gres.iter().find(|gres| *gres.name == *GPU);
    let tasks_for = |gpus: u64| u32::try_from(gpus).unwrap_or(u32::MAX).saturating_mul(each);
    match (gpus.map(|gpus| (gpus.per, tasks_for(gpus.count))), request.tasks) {
        (Some((Per::Node, tasks)), _) => request.tasks_per_node = Some(tasks),
        (Some((_, tasks)), _) => request.tasks = Some(tasks),
        (None, Some(tasks)) if tasks.is_multiple_of(each) => {
            let (count, per) = if each == 1 { (1, Per::Task) } else { (tasks / each, Per::Job) };
            request.gres.push(GresRequest {
                name: GPU.into(),
                kind: None,
                count: count.into(),
                per,
            });
            request.gres.sort();
        }
        (None, Some(_)) => {
            return Err(choice.blame(invalid_after(
                "Failed to validate job spec, -n/--ntasks has to be a multiple of --ntasks-per-gpu.",
            )));
        }
        (None, None) => {
            return Err(choice.blame(invalid_after(
                "gres_job_state_validate: --ntasks-per-tres needs either a GRES GPU specification or a node/ntask specification",
            )));
        }
    }
    Ok(())
}

fn per_socket(choices: &Choices) -> Result<Option<Pool>, Failure> {
    let Some(pool) = pools(choices, Key::GpusPerSocket)?.pop() else { return Ok(None) };
    let [Some(sockets), ..] = cores::geometry(choices)? else {
        return Err(invalid_after(
            "--gpus-per-socket option requires --sockets-per-node specification",
        ));
    };
    Ok(Some(Pool { count: pool.count.saturating_mul(sockets.into()), ..pool }))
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
        let mut pools = parse_wanted_gres(&text).map_err(invalid)?;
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
    if per_job.is_some_and(|total| request.max_nodes.is_some() && total < request.min_nodes.into())
    {
        return Err(invalid_after("Failed to validate job spec, --gpus < -N"));
    }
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
    let sources: [(_, &[Key]); 4] = [
        (labels::TRES_PER_NODE, &[Key::GpusPerNode, Key::Gres]),
        (labels::TRES_PER_JOB, &[Key::Gpus]),
        (labels::TRES_PER_TASK, &[Key::GpusPerTask]),
        (labels::TRES_PER_SOCKET, &[Key::GpusPerSocket]),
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
    if !items(choices, Key::GpusPerNode)?.is_empty() {
        found.push((labels::GPUS_PER_NODE, "1".to_owned()));
    }
    Ok(found)
}

fn invalid(cause: impl std::fmt::Display) -> Failure {
    refused(RefusalKind::UnknownResource)(cause)
}

pub(super) fn invalid_after(line: impl std::fmt::Display) -> Failure {
    error(line).then("sbatch: error: Invalid generic resource (gres) specification")
}
