//! `--json`. A field that Slurm 22.05 has keeps its name and shape, times in seconds included.
//! Duly's own times have their own names, and are in RFC 3339. No field is ever renamed or dropped.

use std::io::{self, Write};

use duly_core::{Exit, Limit, Memory, Per, Span, Time};
use serde_json::{Value as Json, json};

use super::Context;
use super::context::{Units, timestamp};
use super::engine::{Getter, Value, acts};
use super::job::{self, JobRow};
use super::reservations::ReservationRow;
use super::sacct::fields as accounted;
use super::sinfo::nodes::{NodeRow, partition_state_name};
use super::tres::Tres;
use crate::SLURM_VERSION;
use crate::sbatch::wants;
use crate::syntax::{fold_hosts, gpu_memory_text};

/// A document with one list, written a record to a line as the records come.
pub struct List<'a> {
    out: &'a mut dyn Write,
    is_empty: bool,
}

impl<'a> List<'a> {
    pub fn open(key: &str, out: &'a mut dyn Write) -> io::Result<Self> {
        let part = |at| SLURM_VERSION.split('.').nth(at).and_then(|it| it.parse::<u32>().ok());
        let version = json!({"major": part(0), "minor": part(1), "micro": part(2)});
        let meta = json!({"Slurm": {"release": SLURM_VERSION, "version": version}});
        write!(out, "{{\"meta\":{meta},\"errors\":[],\"{key}\":[")?;
        Ok(Self { out, is_empty: true })
    }

    pub fn add(&mut self, record: &Json) -> io::Result<()> {
        let mut text = record.to_string();
        // JSON lets some characters stand that a terminal would act on.
        if text.contains(acts) {
            let escape =
                |it| if acts(it) { format!("\\u{:04x}", u32::from(it)) } else { it.into() };
            text = text.chars().map(escape).collect();
        }
        let comma = if std::mem::take(&mut self.is_empty) { "" } else { "," };
        write!(self.out, "{comma}\n{text}")
    }

    pub fn close(self) -> io::Result<()> {
        writeln!(self.out, "\n]}}")
    }
}

pub fn list(key: &str, all: impl IntoIterator<Item = Json>, out: &mut dyn Write) -> io::Result<()> {
    let mut list = List::open(key, out)?;
    all.into_iter().try_for_each(|record| list.add(&record))?;
    list.close()
}

pub fn queued_job(row: &JobRow, context: &Context) -> Json {
    let (job, get) = (&row.job, |get: Getter<JobRow>| text(get(row, context)));
    let (task, tasks) = tasks(row);
    let has_run = job.run.is_some();
    let tres = row.tres().text(Units::Shortest);
    let resources = json!({
        "nodes": get(job::nodes),
        "allocated_cores": job.size.cpus,
        "allocated_hosts": job.size.nodes,
        "allocated_nodes": Json::from_iter(row.shares().iter().map(|share| {
            json!({"nodename": *share.node, "memory_allocated": share.memory_mib})
        })),
    });
    let identity = json!({
        "job_id": job.id.0,
        "array_job_id": job.array.as_ref().map_or(0, |array| array.id.0),
        "array_task_id": task,
        "array_task_string": tasks.unwrap_or_default(),
        "array_max_tasks": job.array.as_ref().and_then(|array| array.throttle).unwrap_or(0),
        "het_job_id": job.leader().map_or(0, |id| id.0),
        "het_job_offset": job.spec.part.map_or(0, |part| part.offset),
        "het_job_id_set": get(job::components),
        "name": get(job::name),
        "user_id": job.spec.owner.uid.0,
        "user_name": get(job::user),
        "group_id": job.spec.owner.gid,
        "account": get(job::account),
        "qos": get(job::qos),
        "cluster": get(job::cluster),
        "partition": get(job::partition),
        "comment": get(job::comment),
        "system_comment": get(job::note),
        "command": get(job::command),
        "current_working_directory": get(job::work_dir),
        "standard_input": get(job::stdin),
        "standard_output": get(job::stdout),
        "standard_error": get(job::stderr),
    });
    let standing = json!({
        "job_state": row.state(),
        "state_reason": row.reason(),
        "nice": job.spec.nice,
        "wckey": get(job::wckey),
        "priority": row.priority(),
        "dependency": get(job::dependency),
        "exit_code": row.wait_status(),
        "submit_time": seconds(Some(job.submitted)),
        "eligible_time": seconds(job.eligible),
        "start_time": seconds(row.likely_start()),
        "end_time": seconds(row.end_after(row.likely_start())),
        "time_limit": row.limit_minutes(),
        "nodes": get(job::nodes),
        "batch_host": row.batch_host().unwrap_or_default(),
        "job_resources": has_run.then_some(resources),
        "node_count": job.size.nodes,
        "tasks": job.size.tasks,
        "cpus": job.size.cpus,
        "memory_per_node": if let Memory::PerNode(mib) = job.request.memory { Some(mib) } else { None },
        "memory_per_cpu": if let Memory::PerCpu(mib) = job.request.memory { Some(mib) } else { None },
        "features": get(job::features),
        "tres_per_node": text(row.gres_per(Per::Node)),
        "tres_alloc_str": if has_run { &tres } else { "" },
        "tres_req_str": tres,
    });
    let sharing = json!({
        "state_description": if row.full_reason() == row.reason() { "".into() } else { row.full_reason() },
        "batch_flag": !job.spec.is_interactive,
        "requeue": job::requeue(row, context) == Value::number(1),
        "restart_cnt": job.restarts,
        "resv_name": get(job::reservation),
        "licenses": get(job::licences),
        "billable_tres": job.size.billing,
        "suspend_time": seconds(row.suspension().map(|it| it.since)),
        "preempt_time": seconds(row.preempted()),
        "preemptable_time": seconds(row.preemptible_from()),
    });
    merge([identity, standing, sharing, own_times(row), wants::fields(&job.request).into()])
}

pub fn accounted_job(row: &JobRow, context: &Context) -> Json {
    let (job, get) = (&row.job, |get: Getter<JobRow>| text(get(row, context)));
    let set = |getter| Some(get(getter)).filter(|text| !text.is_empty());
    let (task, tasks) = tasks(row);
    let usage = accounted::usage(row);
    let allocated = if job.run.is_some() { row.tres() } else { Tres::default() };
    let time = json!({
        "submission": seconds(Some(job.submitted)),
        "eligible": seconds(job.eligible),
        "start": seconds(row.started()),
        "end": seconds(row.ended()),
        "elapsed": row.elapsed(context.now).as_seconds(),
        "suspended": row.suspended(context.now).as_seconds(),
        "limit": row.limit_minutes(),
        "user": cpu_time(usage.user_cpu),
        "system": cpu_time(usage.system_cpu),
        "total": cpu_time(accounted::total_cpu(row)),
    });
    let record = json!({
        "job_id": job.id.0,
        "array": {"job_id": job.array.as_ref().map_or(0, |it| it.id.0), "task_id": task, "task": tasks},
        "name": get(job::name),
        "user": get(job::user),
        "group": get(job::group),
        "account": get(job::account),
        "qos": get(job::qos),
        "cluster": get(job::cluster),
        "partition": get(job::partition),
        "comment": {"job": set(job::comment), "system": set(job::note)},
        "working_directory": get(job::work_dir),
        "state": {"current": accounted::state_name(row), "reason": accounted::reason(row)},
        "exit_code": exit_code(accounted::exit(row)),
        "time": time,
        "nodes": set(job::nodes).unwrap_or_else(|| "None assigned".to_owned()),
        "allocation_nodes": allocated.nodes,
        "tres": {"allocated": tres_list(&allocated), "requested": tres_list(&row.tres())},
        "max_rss_kib": Some(usage.max_rss_kib).filter(|kib| *kib > 0),
        "restart_cnt": job.restarts,
        "reservation": {"name": set(job::reservation)},
        "derived_exit_code": exit_code(accounted::derived_exit(row)),
        "steps": Json::from_iter(row.steps().map(|it| step(&it, context))),
    });
    merge([record, own_times(row)])
}

pub fn step(row: &JobRow, context: &Context) -> Json {
    let id = row.step().map_or(json!("batch"), |step| step.number.into());
    json!({
        "step": {"job_id": row.job.id.0, "id": id, "name": text(job::name(row, context))},
        "state": accounted::state_name(row),
        "exit_code": exit_code(row.exit()),
        "nodes": {"count": row.node_names().count(), "range": text(job::nodes(row, context))},
        "tasks": {"count": row.tasks()},
        "time": {
            "start": seconds(row.started()),
            "end": seconds(row.ended()),
            "elapsed": row.elapsed(context.now).as_seconds(),
        },
        "tres": {"allocated": tres_list(&row.tres())},
    })
}

pub fn reservation(row: &ReservationRow) -> Json {
    let it = &row.reservation;
    json!({
        "name": *it.name,
        "start_time": seconds(Some(row.start)),
        "end_time": seconds(Some(row.end)),
        "flags": row.flags(),
        "node_list": row.nodes(),
        "node_count": it.nodes.len(),
        "core_count": row.cores,
        "partition": it.partition.as_deref().unwrap_or_default(),
        "users": it.users.join(","),
        "accounts": it.accounts.join(","),
        "state": row.state(),
        "starts": timestamp(row.start).to_string(),
        "ends": timestamp(row.end).to_string(),
    })
}

pub fn node(row: &NodeRow) -> Json {
    let Some(it) = row.all().next() else { return Json::Null };
    let (closure, sockets) = (it.used.closure.as_ref(), it.sockets());
    let declared = [
        ("hardware", it.node.hardware.as_deref().unwrap_or_default().to_owned()),
        ("zones", it.node.zones.join(",")),
        ("gpu_memory", gpu_memory_text(&it.node.gpu_memory_mib)),
    ];
    let declared = declared.into_iter().filter(|(_, text)| !text.is_empty()).collect();
    let slurms = json!({
        "name": *it.node.name,
        "hostname": *it.node.name,
        "state": it.state().base_name(),
        "state_flags": Json::from_iter(it.state().flags()),
        "reason": it.reason().unwrap_or_default(),
        "reason_changed_at": seconds(closure.map(|it| it.at)),
        "weight": it.node.weight,
        "sockets": sockets.count,
        "cores": sockets.cores_each,
        "threads": sockets.threads_a_core,
        "partitions": row.memberships(),
        "cpus": it.node.cpus,
        "alloc_cpus": it.cpus()[0],
        "idle_cpus": it.cpus()[1],
        "real_memory": it.node.memory_mib,
        "alloc_memory": it.used.used_memory_mib,
        "features": it.features(),
        "active_features": it.features(),
        "gres": it.gres(),
        "gres_used": it.gres_used(),
        "tres": it.configured().text(Units::Shortest),
        "tres_used": it.allocated().text(Units::Shortest),
    });
    merge([slurms, declared])
}

pub fn partition(row: &NodeRow) -> Json {
    let Some(it) = row.partition() else { return Json::Null };
    let minutes =
        |limit| if let Limit::Finite(span) = limit { Some(span.as_seconds() / 60) } else { None };
    json!({
        "name": *it.name,
        "flags": Json::from_iter(it.is_default.then_some("default").into_iter().chain(it.is_hidden.then_some("hidden"))),
        "state": partition_state_name(it.state),
        "priority_tier": it.tier,
        "priority_job_factor": it.job_factor,
        "preemption_mode": [row.preempt_mode().to_lowercase()],
        "preemption_grace_time": it.grace.as_seconds(),
        "qos": it.qos.as_deref().unwrap_or_default(),
        "nodes": fold_hosts(row.all().map(|it| &it.node.name)),
        "total_nodes": row.nodes.len(),
        "total_cpus": row.configured().cpus,
        "max_time_limit": minutes(it.max_time),
        "default_time_limit": it.default_time.and_then(minutes),
        "tres": row.configured().text(Units::Shortest),
    })
}

pub fn setting(key: &str, value: &str) -> Json {
    json!({"name": key, "value": value})
}

pub fn ping(host: &str, state: &str) -> Json {
    json!({"hostname": host, "ping": state, "mode": "primary"})
}

fn own_times(row: &JobRow) -> Json {
    let spell = |time: Option<Time>| time.map(|time| timestamp(time).to_string());
    json!({
        "submitted": spell(Some(row.job.submitted)),
        "planned": spell(row.planned().and_then(|planned| planned.start)),
        "p50": spell(row.forecast().map(|forecast| forecast.p50)),
        "p90": spell(row.forecast().map(|forecast| forecast.p90)),
        "started": spell(row.job.run.as_ref().map(|run| run.started)),
        "ended": spell(row.ended()),
    })
}

/// The index of one task, or the list of several.
fn tasks(row: &JobRow) -> (Option<u32>, Option<String>) {
    match &row.job.array {
        Some(array) if array.indexes.len() == 1 => (array.indexes.min(), None),
        Some(array) => (None, Some(job::task_list(&array.indexes, array.throttle, usize::MAX))),
        None => (None, None),
    }
}

fn exit_code(exit: Exit) -> Json {
    match exit {
        Exit { code: 0, signal: 0 } => json!({"status": "SUCCESS", "return_code": 0}),
        Exit { code, signal: 0 } => json!({"status": "ERROR", "return_code": code}),
        Exit { signal, .. } => {
            json!({"status": "SIGNALED", "return_code": null, "signal": {"signal_id": signal}})
        }
    }
}

fn tres_list(tres: &Tres) -> Json {
    tres.items()
        .map(|(kind, name, count)| json!({"type": kind, "name": name, "count": count}))
        .collect()
}

fn cpu_time(span: Span) -> Json {
    json!({"seconds": span.as_seconds(), "microseconds": span.0.rem_euclid(1000) * 1000})
}

fn seconds(time: Option<Time>) -> i64 {
    time.map_or(0, Time::as_seconds)
}

fn text(value: Value) -> String {
    if let Value::Text(text) | Value::Typed(text) = value {
        text.into_owned()
    } else {
        String::new()
    }
}

fn merge<const N: usize>(objects: [Json; N]) -> Json {
    let members = |object| if let Json::Object(members) = object { Some(members) } else { None };
    objects.into_iter().filter_map(members).flatten().collect()
}
