//! The scripts in `directives.jsonl`. Each has the fields that it should give (`expect`) or why it
//! is refused (`error`), and perhaps words that a message must hold (`mention`).

use std::ffi::OsString;

use duly_core::{GPU, Limit, Memory, Per};
use duly_slurm::labels;
use duly_slurm::sbatch::Prepared;
use duly_slurm::syntax::parse_dependency;
use serde_json::{Map, Value, json};

use crate::support::{prepare, show};

#[test]
fn every_script_means_what_it_should() {
    let cases =
        include_str!("directives.jsonl").lines().map(|line| serde_json::from_str(line).unwrap());
    let failures: Vec<_> = cases
        .filter_map(|case: Value| Some(format!("{}: {}", case["id"], check(&case).err()?)))
        .collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

fn check(case: &Value) -> Result<(), String> {
    let strings =
        |key: &str| case[key].as_array().into_iter().flatten().map(|it| it.as_str().unwrap());
    let arguments: Vec<_> = strings("args").chain(["job.sh"]).map(OsString::from).collect();
    let variables = case["env"].as_object().into_iter().flatten();
    let environment: Vec<_> =
        variables.map(|(name, it)| (name.into(), it.as_str().unwrap().into())).collect();
    let script = case["header"].as_str().unwrap().as_bytes();
    let said = match (prepare(&arguments, &environment, Some(script)), case["expect"].as_object()) {
        (Err(stop), None) => show(&stop),
        (Err(stop), Some(_)) => return Err(show(&stop)),
        (Ok(_), None) => return Err(format!("accepted, though {}", case["error"])),
        (Ok(job), Some(wanted)) => {
            if let Some((key, _)) = wanted.iter().find(|(key, it)| !agrees(&job, key, it)) {
                return Err(format!("{key} is {}", field(&job, key)));
            }
            job.notes.join("\n")
        }
    };
    strings("mention")
        .find(|it| !said.contains(it))
        .map_or(Ok(()), |it| Err(format!("no {it:?} in {said:?}")))
}

fn agrees(job: &Prepared, key: &str, wanted: &Value) -> bool {
    match key {
        "dependency" => {
            job.submission.dependency.as_deref()
                == parse_dependency(wanted.as_str().unwrap()).unwrap().as_ref()
        }
        _ => field(job, key) == *wanted,
    }
}

fn field(job: &Prepared, key: &str) -> Value {
    let (spec, request, array) =
        (&job.submission.spec, &job.submission.request, &job.submission.array);
    let program = spec.program.as_ref().unwrap();
    let label = |key| labels::get(spec, key);
    let names = |names: &[duly_core::Name]| json!(names.iter().map(|it| &**it).collect::<Vec<_>>());
    let gpu = request.gres.iter().find(|it| *it.name == *GPU);
    let gpus = |per| json!(gpu.filter(|it| it.per == per).map(|it| it.count));
    match (key, request.memory) {
        ("mem_mb", Memory::All) => json!("all"),
        ("mem_mb", Memory::PerNode(mib))
        | ("mem_per_cpu_mb", Memory::PerCpu(mib))
        | ("mem_per_gpu_mb", Memory::PerGpu(mib)) => json!(mib),
        ("mem_mb" | "mem_per_cpu_mb" | "mem_per_gpu_mb", _) => Value::Null,
        ("time_limit_minutes", _) => match request.limit {
            Some(Limit::Finite(span)) => json!(span.as_seconds() / 60),
            limit => json!(limit.map(|_| "unlimited")),
        },
        ("time_min_minutes", _) => {
            json!(label(labels::TIME_MIN).map(|it| it.parse::<u64>().unwrap()))
        }
        ("nodes", _) => json!(request.min_nodes),
        ("nodes_max", _) => json!(request.max_nodes),
        ("ntasks", _) => json!(request.tasks),
        ("ntasks_per_node", _) => json!(request.tasks_per_node),
        ("cpus_per_task", _) => json!(request.cpus_per_task),
        ("exclusive", _) => json!(request.exclusive),
        ("partition", _) => names(&request.partitions),
        ("nodelist", _) => names(&request.required_nodes),
        ("exclude", _) => names(&request.excluded_nodes),
        ("gpus", _) => gpus(Per::Job),
        ("gpus_per_node", _) => gpus(Per::Node),
        ("gpus_per_task", _) => gpus(Per::Task),
        ("gpu_type", _) => json!(gpu.and_then(|it| it.kind.as_deref())),
        ("other_gres", _) => {
            let others = request.gres.iter().filter(|it| *it.name != *GPU);
            others.map(|it| (it.name.to_string(), json!(it.count))).collect::<Map<_, _>>().into()
        }
        ("array", _) => json!(array.as_ref().map(|it| it.indexes.iter().collect::<Vec<_>>())),
        ("array_throttle", _) => json!(array.as_ref().and_then(|it| it.throttle)),
        ("job_name", _) => json!(*spec.name),
        ("account", _) => json!(spec.account.as_deref()),
        ("qos", _) => json!(spec.qos.as_deref()),
        ("output", _) => json!(program.stdout),
        ("stderr", _) => json!(program.stderr),
        ("chdir", _) => json!(program.work_dir),
        ("open_mode", _) => json!(if program.append_output { "append" } else { "truncate" }),
        ("constraint", _) => json!(label(labels::FEATURES)),
        ("mail_user", _) => json!(label(labels::MAIL_USER)),
        ("mail_type", _) => {
            json!(label(labels::MAIL_TYPE).map(|it| it.split(',').collect::<Vec<_>>()))
        }
        ("requeue", _) => json!(spec.requeue),
        ("export", _) => {
            let blob = String::from_utf8(job.environment.to_blob()).unwrap();
            json!(blob.split('\0').find_map(|it| it.strip_prefix("SLURM_EXPORT_ENV=")))
        }
        _ => json!("not a field"),
    }
}
