//! The records of `scontrol show job` and `show step`.

use std::collections::BTreeMap;

use duly_core::{GPU, JobId, Memory, Neighbours, Per, SHARD, ShareView, Status, Time};

use super::records::if_set;
use crate::labels;
use crate::report::Context;
use crate::report::engine::Line::{Details, Pairs, Unset};
use crate::report::engine::{Record, Value, clock};
use crate::report::job::{self, JobRow, wants};
use crate::report::sacct::fields::derived_exit;
use crate::report::sinfo::nodes::{device_list, pool_text};

#[rustfmt::skip]
pub static JOB: Record<JobRow> = Record {
    lines: &[
        Pairs(&[
            ("JobId", job::raw_id),
            ("ArrayJobId", |row, _| Value::number(row.job.origin().0).when(row.job.array.is_some())),
            ("ArrayTaskId", |row, context| if_set(job::tasks(row, context))),
            ("ArrayTaskThrottle", |row, _| row.job.array.as_ref().and_then(|it| it.throttle).map_or(Value::Omitted, Value::number)),
            ("HetJobId", |row, context| if_set(job::leader(row, context))),
            ("HetJobOffset", |row, context| if_set(job::component(row, context))),
            ("JobName", job::name),
        ]),
        Pairs(&[("HetJobIdSet", |row, context| if_set(job::components(row, context)))]),
        Pairs(&[
            ("UserId", |row, context| with_id(job::user(row, context), row.job.spec.owner.uid.0)),
            ("GroupId", |row, context| with_id(job::group(row, context), row.job.spec.owner.gid)),
            ("MCS_label", |row, _| row.label(labels::MCS_LABEL).or("N/A")),
        ]),
        Pairs(&[("Priority", job::priority), ("Nice", job::nice), ("Account", job::account), ("QOS", job::qos), ("WCKey", |row, context| if_set(job::wckey(row, context)))]),
        Pairs(&[("JobState", |row, _| row.state().into()), ("Reason", |row, _| Value::Typed(row.full_reason().replace(' ', "_").into())), ("Dependency", job::dependency)]),
        Pairs(&[("Requeue", job::requeue), ("Restarts", job::restarts), ("BatchFlag", job::batch_flag), ("Reboot=0 ExitCode", |row, _| job::exit_text(row.exit()))]),
        Details(|row| vec![format!("DerivedExitCode={}:{}", derived_exit(row).code, derived_exit(row).signal)]),
        Pairs(&[("RunTime", job::elapsed), ("TimeLimit", job::time_limit), ("TimeMin", |row, context| job::min_time(row, context).or("N/A"))]),
        Pairs(&[("SubmitTime", job::submitted), ("EligibleTime", job::eligible)]),
        Pairs(&[("AccrueTime", job::accrue_time)]),
        Pairs(&[("StartTime", job::expected_start), ("EndTime", job::expected_end), ("Deadline", job::deadline)]),
        Pairs(&[
            ("PreemptEligibleTime", |row, _| time_or_none(row.preemptible_from()).when(shows_preemption(row))),
            ("PreemptTime", |row, _| time_or_none(row.preempted()).when(shows_preemption(row))),
        ]),
        Pairs(&[
            ("SuspendTime", |row, _| time_or_none(row.suspension().map(|it| it.since))),
            ("SecsPreSuspend", |row, _| Value::number(row.suspension().map_or(0, |it| row.elapsed(it.since).as_seconds()))),
            ("LastSchedEval", job::last_considered),
            ("Scheduler", |_, _| "Main".into()),
        ]),
        Pairs(&[("Partition", job::partition), ("AllocNode:Sid", submit_host)]),
        Pairs(&[("ReqNodeList", job::required_nodes), ("ExcNodeList", job::excluded_nodes)]),
        Pairs(&[("NodeList", |row, context| job::nodes(row, context).or("")), ("SchedNodeList", |row, context| if_set(job::planned_nodes(row, context)))]),
        Pairs(&[("BatchHost", |row, _| row.batch_host().map_or(Value::Omitted, Value::from))]),
        Pairs(&[("NumNodes", node_range), ("NumCPUs", job::cpus), ("NumTasks", job::task_count), ("CPUs/Task", job::cpus_per_task), ("ReqB:S:C:T", |row, context| job::counts(&[Value::number(0), Value::number(0), job::cores_per_socket(row, context), job::threads_per_core(row, context)]))]),
        Pairs(&[("TRES", job::tres)]),
        Pairs(&[("Socks/Node", job::sockets_per_node), ("NtasksPerN:B:S:C", |row, _| tasks_per_part(row)), ("CoreSpec", |_, _| "*".into())]),
        Details(|row| row.job.run.iter().map(|_| job_gres(row)).chain(row.shares().iter().map(share_line)).collect()),
        Pairs(&[
            ("MinCPUsNode", job::min_cpus_per_node),
            ("MinMemoryNode", |row, context| job::min_memory(row, context).when(!is_per_cpu(row))),
            ("MinMemoryCPU", |row, context| job::min_memory(row, context).when(is_per_cpu(row))),
            ("MinTmpDiskNode", |_, _| "0".into()),
        ]),
        Pairs(&[("Features", job::features), ("DelayBoot", |_, _| "00:00:00".into())]),
        Pairs(&[("Prefer", |row, _| if_set(row.label(labels::PREFER)))]),
        Pairs(&[("Reservation", |row, context| if_set(job::reservation(row, context)))]),
        Pairs(&[("OverSubscribe", job::oversubscribe), ("Contiguous", job::contiguous), ("Licenses", job::licences), ("Network", job::network)]),
        Pairs(&[("Command", job::command)]),
        Pairs(&[("WorkDir", job::work_dir)]),
        Pairs(&[("AdminComment", |row, _| labels::get(&row.job.spec, labels::ADMIN_COMMENT).map_or(Value::Omitted, |it| Value::Typed(format!("{it} ").into())))]),
        Pairs(&[("SystemComment", |row, context| if_set(job::note(row, context)))]),
        Pairs(&[("Comment", |row, _| labels::get(&row.job.spec, labels::COMMENT).map_or(Value::Omitted, |it| Value::Typed(format!("{it} ").into())))]),
        Pairs(&[("StdErr", |row, context| job::stderr(row, context).when(!row.job.spec.is_interactive))]),
        Pairs(&[("StdIn", |row, context| job::stdin(row, context).when(!row.job.spec.is_interactive))]),
        Pairs(&[("StdOut", |row, context| job::stdout(row, context).when(!row.job.spec.is_interactive))]),
        Pairs(&[("Switches", |row, context| row.job.request.switches.map_or(Value::Omitted, |it| format!("{}@{}", it.count, clock(row.switch_wait(context))).into()))]),
        Pairs(&[("Near", |row, _| neighbours(row, |it| &it.near))]),
        Pairs(&[("ApartFrom", |row, _| neighbours(row, |it| &it.apart_from))]),
        Pairs(&[("Hardware", wants::hardware), ("GpuMem", wants::gpu_memory), ("GpuShare", wants::gpu_share), ("GpuShareMem", wants::gpu_share_memory)]),
        Pairs(&[("Datasets", wants::datasets), ("DatasetsToFetch", wants::datasets_to_fetch)]),
        Pairs(&[("Bandwidth", wants::bandwidth)]),
        Pairs(&[("MaxCost", wants::max_cost), ("Cheapest", wants::seeks_cheapest)]),
        Pairs(&[("Checkpointable", wants::checkpointable), ("LeastSlice", wants::least_slice), ("SliceLost", wants::has_lost_slice)]),
        Pairs(&[("WholeLimit", wants::whole_limit), ("UncutLimit", wants::uncut_limit), ("Saves", wants::saves), ("SavedTime", wants::saved_time), ("SaveTime", wants::save_time)]),
        Unset("Power="),
        Pairs(&[("CpusPerTres", |row, _| if_set(row.cpus_per_gpu()))]),
        Pairs(&[("MemPerTres", |row, _| if_set(row.memory_per_gpu()))]),
        Pairs(&[("TresBind", |row, _| if_set(row.label(labels::TRES_BIND)))]),
        Pairs(&[("TresPerJob", |row, _| if_set(row.gres_per(Per::Job)))]),
        Pairs(&[("TresPerNode", |row, _| if_set(row.gres_per(Per::Node)))]),
        Pairs(&[("TresPerSocket", |row, _| if_set(row.label(labels::TRES_PER_SOCKET)))]),
        Pairs(&[("TresPerTask", |row, _| if_set(row.gres_per(Per::Task)))]),
        Pairs(&[("MailUser", mail_user), ("MailType", |row, _| mail_types(row))]),
        Pairs(&[("NtasksPerTRES", |row, _| if_set(row.count(labels::NTASKS_PER_GPU)))]),
        Pairs(&[("Container", |row, context| if_set(job::container(row, context)))]),
        Pairs(&[("Extra", |row, _| if_set(row.label(labels::EXTRA)))]),
    ],
    endings: ("\n   \n\n", " \n"),
};

#[rustfmt::skip]
pub static STEP: Record<JobRow> = Record {
    lines: &[
        Pairs(&[("StepId", job::step_id), ("UserId", job::uid), ("StartTime", |row, _| Value::Time(row.started())), ("TimeLimit", |row, _| row.step_limit().into())]),
        Pairs(&[("State", |row, _| row.state().into()), ("Partition", job::partition), ("NodeList", job::nodes)]),
        Pairs(&[("Nodes", job::node_count), ("CPUs", job::step_cpus), ("Tasks", job::task_count), ("Name", job::name), ("Network", |_, _| Value::Null)]),
        Pairs(&[("TRES", job::tres)]),
        Unset("ResvPorts=(null)"),
        Pairs(&[("CPUFreqReq=Default Dist", |row, _| row.layout().into())]),
        Pairs(&[("SrunHost:Pid", |row, _| row.step_label(labels::STEP_SRUN).unwrap_or("(null):0").into())]),
    ],
    endings: ("\n\n", "\n"),
};

fn time_or_none(time: Option<Time>) -> Value<'static> {
    time.map_or("None".into(), |time| Value::Time(Some(time)))
}

fn shows_preemption(row: &JobRow) -> bool {
    row.preemptible_from().or(row.preempted()).is_some()
}

fn with_id(name: Value, id: u32) -> Value {
    if let Value::Typed(name) = name { Value::Typed(format!("{name}({id})").into()) } else { name }
}

fn submit_host<'a>(row: &'a JobRow, _: &Context) -> Value<'a> {
    let host = labels::get(&row.job.spec, labels::SUBMIT_HOST).unwrap_or("(null)");
    Value::Typed(format!("{host}:0").into())
}

/// For each node, board, socket and core.
fn tasks_per_part(row: &JobRow) -> Value<'_> {
    let per_node = Value::number(row.job.request.tasks_per_node.unwrap_or(0));
    let [socket, core] =
        [labels::NTASKS_PER_SOCKET, labels::NTASKS_PER_CORE].map(|it| row.count(it));
    job::counts(&[per_node, Value::number(0), socket, core])
}

fn mail_user<'a>(row: &'a JobRow, context: &'a Context) -> Value<'a> {
    let is_mailed = mail_types(row) != Value::Omitted;
    row.label(labels::MAIL_USER).or(job::user(row, context)).when(is_mailed)
}

/// In Slurm's order, with `ALL` spelled out.
fn mail_types(row: &JobRow) -> Value<'_> {
    const ALL: &str = "INVALID_DEPEND,BEGIN,END,FAIL,REQUEUE,STAGE_OUT";
    const LIMITS: &str = "TIME_LIMIT_50,TIME_LIMIT_80,TIME_LIMIT_90,TIME_LIMIT";
    let asked =
        labels::get(&row.job.spec, labels::MAIL_TYPE).unwrap_or_default().replace("ALL", ALL);
    let order = ["ARRAY_TASKS", ALL, LIMITS].into_iter().flat_map(|list| list.split(','));
    let events: Vec<_> = order.filter(|event| asked.split(',').any(|it| it == *event)).collect();
    if_set(Value::text_or_null(events.join(",")))
}

fn job_gres(row: &JobRow) -> String {
    let mut totals = BTreeMap::new();
    for pool in row.shares().iter().flat_map(|share| &share.pools) {
        let (_, total) = totals.entry((&pool.name, &pool.kind)).or_insert((pool, 0u64));
        *total = total.saturating_add(pool.count);
    }
    let pools: Vec<_> = totals.into_values().map(|(pool, total)| pool_text(pool, total)).collect();
    format!("JOB_GRES={}", if pools.is_empty() { "(null)".to_owned() } else { pools.join(",") })
}

fn is_per_cpu(row: &JobRow) -> bool {
    matches!(row.job.request.memory, Memory::PerCpu(_))
}

fn node_range<'a>(row: &'a JobRow, context: &'a Context) -> Value<'a> {
    match row.max_nodes().filter(|_| row.job.status() == Status::Waiting) {
        Some(most) => format!("{}-{most}", row.job.request.min_nodes).into(),
        None => job::node_count(row, context),
    }
}

fn neighbours(row: &JobRow, list: fn(&Neighbours) -> &[JobId]) -> Value<'_> {
    match row.job.request.neighbours.as_deref().map(list) {
        None | Some([]) => Value::Omitted,
        Some(ids) => crate::variables::list(ids.iter()).into(),
    }
}

/// Duly counts CPUs and does not number them, so there is a count in place of Slurm's `CPU_IDs`.
fn share_line(share: &ShareView) -> String {
    let pools: Vec<_> = share.pools.iter().map(|pool| pool_text(pool, pool.count)).collect();
    let has_gpus = share.pools.iter().any(|pool| [GPU, SHARD].contains(&&*pool.name));
    let devices = if has_gpus { device_list(share.gpus.iter()) } else { String::new() };
    let ShareView { node, cpus, memory_mib, .. } = share;
    format!("  Nodes={node} CPUs={cpus} Mem={memory_mib} GRES={}{devices}", pools.join(","))
}
