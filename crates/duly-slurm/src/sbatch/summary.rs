//! How a request was read: Slurm's table for `--verbose`, and the fields of `duly check`.

use std::collections::BTreeMap;

use duly_core::{GPU, Limit, Memory, Name, Per, SignalScope, Submission};
use serde_json::{Map, Value, json};

use super::choices::Choices;
use super::table::Key;
use crate::labels;
use crate::options::Argument;
use crate::syntax::{parse_wanted_gres, signal_name};

/// The options that count, each with its value as it was given.
fn stated(choices: &Choices) -> BTreeMap<&'static str, Option<String>> {
    let named = choices.all.iter().map(|choice| {
        let value =
            choice.given.value.as_ref().filter(|_| choice.given.row.argument != Argument::None);
        (choice.given.row.long, value.map(|value| value.to_string_lossy().into_owned()))
    });
    named.collect()
}

pub(super) fn defined_options(choices: &Choices) -> Vec<String> {
    const RULE: &str = "-------------------- --------------------";
    let mut options = stated(choices);
    options.insert(
        "verbose",
        Some(choices.each(&[Key::Verbose]).filter(|it| !it.is_carried).count().max(1).to_string()),
    );
    let rows =
        options.iter().map(|(long, it)| format!("{long:20}: {}", it.as_deref().unwrap_or("set")));
    let [head, foot] = [["defined options", RULE], [RULE, "end of defined options"]]
        .map(|lines| lines.map(String::from));
    head.into_iter().chain(rows).chain(foot).map(|line| format!("sbatch: {line}")).collect()
}

/// One component, before any of a cluster's defaults. What was not asked for is null.
pub(super) fn fields(choices: &Choices, submission: &Submission) -> Map<String, Value> {
    let mut fields = Map::new();
    for (long, value) in stated(choices) {
        let name = if long == "error" { "stderr".to_owned() } else { long.replace('-', "_") };
        fields.insert(name, value.map_or(json!(true), Value::from));
    }
    let read = resources(choices, submission).into_iter().chain(conduct(choices, submission));
    fields.extend(read.map(|(name, value)| (name.to_owned(), value)));
    // These are shown under other names, as they were read.
    for name in ["time", "time_min", "mem", "mem_per_cpu", "mem_per_gpu", "gres", "no_requeue"] {
        fields.remove(name);
    }
    for name in ["gpu_mem", "hardware", "bandwidth"] {
        fields.remove(name);
    }
    fields.extend(super::wants::fields(&submission.request));
    fields
}

fn resources(choices: &Choices, submission: &Submission) -> Vec<(&'static str, Value)> {
    let (spec, request) = (&submission.spec, &submission.request);
    let names = |names: &[Name]| match names {
        [] => Value::Null,
        _ => names.iter().map(|name| &**name).collect(),
    };
    let number = |label| labels::get(spec, label).and_then(|text| text.parse::<u64>().ok());
    let gpu = request.gres.iter().find(|gres| *gres.name == *GPU);
    // The request keeps only one of the ways in which GPUs were asked for.
    let gpus = |per, label| {
        let typed = labels::get(spec, label).and_then(|text| parse_wanted_gres(text).ok());
        let typed = typed.into_iter().flatten().find(|pool| *pool.name == *GPU);
        json!(gpu.filter(|it| it.per == per).map(|it| it.count).or(typed.map(|it| it.count)))
    };
    let others = request.gres.iter().filter(|gres| *gres.name != *GPU);
    let others: Map<_, _> = others.map(|it| (it.name.to_string(), json!(it.count))).collect();
    let limit = request.limit.map(|limit| match limit {
        Limit::Finite(span) => json!(span.as_seconds() / 60),
        Limit::Unlimited => json!("unlimited"),
    });
    let memory = match request.memory {
        Memory::Unspecified => [None, None, None],
        Memory::All => [Some(json!("all")), None, None],
        Memory::PerNode(mib) => [Some(json!(mib)), None, None],
        Memory::PerCpu(mib) => [None, Some(json!(mib)), None],
        Memory::PerGpu(mib) => [None, None, Some(json!(mib))],
    };
    let exclusive = match labels::get(spec, labels::SHARING).filter(|_| request.exclusive) {
        Some(kind) => json!(kind.to_ascii_lowercase()),
        None => json!(request.exclusive.then_some(true)),
    };
    let mut fields = vec![
        ("time_limit_minutes", json!(limit)),
        ("time_min_minutes", json!(number(labels::TIME_MIN))),
        ("nodes", json!(request.max_nodes.map(|_| request.min_nodes))),
        ("nodes_max", json!(request.max_nodes)),
        ("ntasks", json!(number(labels::TASKS).or(request.tasks.map(u64::from)))),
        ("ntasks_per_node", json!(request.tasks_per_node)),
        ("cpus_per_task", json!(choices.has(Key::CpusPerTask).then_some(request.cpus_per_task))),
        ("cpus_per_gpu", json!(request.cpus_per_gpu)),
        ("gpus", gpus(Per::Job, labels::TRES_PER_JOB)),
        ("gpus_per_node", gpus(Per::Node, labels::TRES_PER_NODE)),
        ("gpus_per_task", gpus(Per::Task, labels::TRES_PER_TASK)),
        ("gpu_type", json!(gpu.and_then(|gpu| gpu.kind.as_deref()))),
        ("other_gres", json!(Some(others).filter(|others| !others.is_empty()))),
        ("exclusive", exclusive),
        ("partition", names(&request.partitions)),
        ("nodelist", names(&request.required_nodes)),
        ("exclude", names(&request.excluded_nodes)),
        ("mincpus", json!(number(labels::MIN_CPUS))),
        ("ntasks_per_core", json!(number(labels::NTASKS_PER_CORE))),
        ("ntasks_per_socket", json!(number(labels::NTASKS_PER_SOCKET))),
        ("ntasks_per_gpu", json!(number(labels::NTASKS_PER_GPU))),
        ("sockets_per_node", json!(number(labels::SOCKETS_PER_NODE))),
        ("cores_per_socket", json!(number(labels::CORES_PER_SOCKET))),
        ("threads_per_core", json!(number(labels::THREADS_PER_CORE))),
    ];
    let memory_names = ["mem_mb", "mem_per_cpu_mb", "mem_per_gpu_mb"];
    fields.extend(memory_names.into_iter().zip(memory.map(Value::from)));
    fields
}

fn conduct(choices: &Choices, submission: &Submission) -> Vec<(&'static str, Value)> {
    let (spec, array) = (&submission.spec, submission.array.as_ref());
    let signal = spec.warning.map(|warning| {
        let number = warning.signal.number;
        json!({
            "name": signal_name(number).map_or(number.to_string(), String::from),
            "seconds": warning.lead_s,
            "batch_only": warning.signal.scope == SignalScope::Script,
        })
    });
    let mode = spec.program.as_ref().filter(|_| choices.has(Key::OpenMode));
    let mode = mode.map(|program| if program.append_output { "append" } else { "truncate" });
    let events = labels::get(spec, labels::MAIL_TYPE);
    vec![
        ("array", json!(array.map(|array| array.indexes.iter().collect::<Vec<_>>()))),
        ("array_throttle", json!(array.and_then(|array| array.throttle))),
        ("mail_type", json!(events.map(|events| events.split(',').collect::<Vec<_>>()))),
        ("nice", json!(choices.has(Key::Nice).then_some(spec.nice))),
        ("open_mode", json!(mode)),
        ("requeue", json!(spec.requeue)),
        ("signal", json!(signal)),
    ]
}
