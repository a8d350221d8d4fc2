//! The records of `scontrol show`.

use duly_core::{GPU, Limit, Memory, Per, ShareView, Status};

use crate::report::Context;
use crate::report::engine::Line::{Details, Pairs, Unset};
use crate::report::engine::{Record, Value};
use crate::report::job::{self, JobRow};
use crate::report::sinfo::nodes::{NodeRow, device_list, pool_text};
use crate::syntax::fold_hosts;
use crate::{SLURM_VERSION, labels};

#[rustfmt::skip]
pub static JOB: Record<JobRow> = Record {
    lines: &[
        Pairs(&[
            ("JobId", job::raw_id),
            ("ArrayJobId", |row, _| Value::number(row.job.origin().0).when(row.job.array.is_some())),
            ("ArrayTaskId", |row, context| if_set(job::tasks(row, context))),
            ("ArrayTaskThrottle", |row, _| row.job.array.as_ref().and_then(|it| it.throttle).map_or(Value::Omitted, Value::number)),
            ("JobName", job::name),
        ]),
        Pairs(&[
            ("UserId", |row, context| with_id(job::user(row, context), row.job.spec.owner.uid.0)),
            ("GroupId", |row, context| with_id(job::group(row, context), row.job.spec.owner.gid)),
            ("MCS_label", |_, _| "N/A".into()),
        ]),
        Pairs(&[("Priority", job::priority), ("Nice", job::nice), ("Account", job::account), ("QOS", job::qos), ("WCKey", |row, context| if_set(job::wckey(row, context)))]),
        Pairs(&[("JobState", |row, _| row.state().into()), ("Reason", |row, _| row.reason().into()), ("Dependency", job::dependency)]),
        Pairs(&[("Requeue", job::requeue), ("Restarts", job::restarts), ("BatchFlag=1 Reboot=0 ExitCode", |row, _| job::exit_text(row.exit()))]),
        Details(|_| vec!["DerivedExitCode=0:0".to_owned()]),
        Pairs(&[("RunTime", job::elapsed), ("TimeLimit", job::time_limit), ("TimeMin", |row, context| job::min_time(row, context).or("N/A"))]),
        Pairs(&[("SubmitTime", job::submitted), ("EligibleTime", job::eligible)]),
        Pairs(&[("AccrueTime", job::accrue_time)]),
        Pairs(&[("StartTime", job::expected_start), ("EndTime", job::expected_end), ("Deadline", |_, _| "N/A".into())]),
        Pairs(&[("SuspendTime=None SecsPreSuspend=0 LastSchedEval", job::last_considered), ("Scheduler", |_, _| "Main".into())]),
        Pairs(&[("Partition", job::partition), ("AllocNode:Sid", submit_host)]),
        Pairs(&[("ReqNodeList", job::required_nodes), ("ExcNodeList", job::excluded_nodes)]),
        Pairs(&[("NodeList", |row, context| job::nodes(row, context).or("")), ("SchedNodeList", |row, context| if_set(job::planned_nodes(row, context)))]),
        Pairs(&[("BatchHost", |row, _| row.batch_host().map_or(Value::Omitted, Value::from))]),
        Pairs(&[("NumNodes", node_range), ("NumCPUs", job::cpus), ("NumTasks", job::task_count), ("CPUs/Task", job::cpus_per_task), ("ReqB:S:C:T", |_, _| "0:0:*:*".into())]),
        Pairs(&[("TRES", job::tres)]),
        Pairs(&[("Socks/Node=* NtasksPerN:B:S:C", |row, _| format!("{}:0:*:*", row.job.request.tasks_per_node.unwrap_or(0)).into()), ("CoreSpec", |_, _| "*".into())]),
        Details(|row| row.shares().iter().map(share_line).collect()),
        Pairs(&[
            ("MinCPUsNode", job::min_cpus_per_node),
            ("MinMemoryNode", |row, context| job::min_memory(row, context).when(!is_per_cpu(row))),
            ("MinMemoryCPU", |row, context| job::min_memory(row, context).when(is_per_cpu(row))),
            ("MinTmpDiskNode", |_, _| "0".into()),
        ]),
        Pairs(&[("Features", job::features), ("DelayBoot", |_, _| "00:00:00".into())]),
        Pairs(&[("OverSubscribe", job::oversubscribe), ("Contiguous=0 Licenses=(null) Network", |_, _| Value::Null)]),
        Pairs(&[("Command", job::command)]),
        Pairs(&[("WorkDir", job::work_dir)]),
        Pairs(&[("SystemComment", |row, context| if_set(job::note(row, context)))]),
        Pairs(&[("Comment", |row, context| if_set(job::comment(row, context)))]),
        Pairs(&[("StdErr", job::stderr)]),
        Pairs(&[("StdIn", job::stdin)]),
        Pairs(&[("StdOut", job::stdout)]),
        Unset("Power="),
        Pairs(&[("MemPerTres", |row, _| if_set(row.memory_per_gpu()))]),
        Pairs(&[("TresPerJob", |row, _| if_set(row.gres_per(Per::Job)))]),
        Pairs(&[("TresPerNode", |row, _| if_set(row.gres_per(Per::Node)))]),
        Pairs(&[("TresPerTask", |row, _| if_set(row.gres_per(Per::Task)))]),
        Pairs(&[("MailUser", |row, _| if_set(row.label(labels::MAIL_USER))), ("MailType", |row, _| if_set(row.label(labels::MAIL_TYPE)))]),
    ],
    endings: ("\n   \n\n", " \n"),
};

#[rustfmt::skip]
pub static NODE: Record<NodeRow> = Record {
    lines: &[
        Pairs(&[("NodeName", node_name), ("CoresPerSocket", total_cpus)]),
        Pairs(&[("CPUAlloc", |row, _| row.each(|it| Value::number(it.used.used_cpus))), ("CPUEfctv", total_cpus), ("CPUTot", total_cpus), ("CPULoad", |_, _| "N/A".into())]),
        Pairs(&[("AvailableFeatures", |row, _| row.each(|it| Value::text_or_null(it.features())))]),
        Pairs(&[("ActiveFeatures", |row, _| row.each(|it| Value::text_or_null(it.features())))]),
        Pairs(&[("Gres", |row, _| row.each(|it| Value::text_or_null(it.gres())))]),
        Details(|row| row.all().filter(|it| !it.node.pools.is_empty()).map(|it| format!("GresUsed={}", it.gres_used())).collect()),
        Pairs(&[("NodeAddr", node_name), ("NodeHostName", node_name), ("Version", |_, _| SLURM_VERSION.into())]),
        Pairs(&[
            ("RealMemory", |row, _| row.each(|it| Value::number(it.node.memory_mib))),
            ("AllocMem", |row, _| row.each(|it| Value::number(it.used.used_memory_mib))),
            ("FreeMem=N/A Sockets=1 Boards", |_, _| "1".into()),
        ]),
        Pairs(&[("State", |row, _| row.each(|it| it.state().with_flags().into())), ("ThreadsPerCore=1 TmpDisk=0 Weight=1 Owner=N/A MCS_label", |_, _| "N/A".into())]),
        Pairs(&[("Partitions", |row, _| if_set(Value::text_or_null(row.memberships().join(","))))]),
        Pairs(&[("CfgTRES", |row, context| row.each(|it| it.configured().text(context.units).into()))]),
        Pairs(&[("AllocTRES", |row, context| row.each(|it| it.allocated().text(context.units).into()))]),
        Pairs(&[("Reason", |row, _| if_set(row.each(|it| Value::typed(it.reason()))))]),
    ],
    endings: ("\n\n", "\n"),
};

/// No value may be empty: Open OnDemand's parser fails on one.
#[rustfmt::skip]
pub static PARTITION: Record<NodeRow> = Record {
    lines: &[
        Pairs(&[("PartitionName", |row, _| row.of_partition(|it| (*it.name).into()))]),
        Unset("AllowGroups=ALL AllowAccounts=ALL AllowQos=ALL"),
        Pairs(&[("AllocNodes=ALL Default", |row, _| row.of_partition(|it| if it.is_default { "YES" } else { "NO" }.into())), ("QoS", |_, _| "N/A".into())]),
        Pairs(&[
            ("DefaultTime", |row, _| row.of_partition(|it| it.default_time.map_or("NONE".into(), Value::from))),
            ("DisableRootJobs=NO ExclusiveUser=NO GraceTime=0 Hidden", |_, _| "NO".into()),
        ]),
        Pairs(&[
            ("MaxNodes=UNLIMITED MaxTime", |row, _| row.of_partition(|it| it.max_time.into())),
            ("MinNodes=0 LLN=NO MaxCPUsPerNode", |_, _| Limit::Unlimited.into()),
        ]),
        Pairs(&[("Nodes", |row, _| Value::text_or_null(fold_hosts(row.all().map(|it| &it.node.name))))]),
        Unset("PriorityJobFactor=1 PriorityTier=1 RootOnly=NO ReqResv=NO OverSubscribe=NO"),
        Unset("OverTimeLimit=NONE PreemptMode=OFF"),
        Pairs(&[("State=UP TotalCPUs", total_cpus), ("TotalNodes", |row, _| Value::number(row.nodes.len() as u64)), ("SelectTypeParameters", |_, _| "NONE".into())]),
        Unset("JobDefaults=(null)"),
        Unset("DefMemPerNode=UNLIMITED MaxMemPerNode=UNLIMITED"),
        Pairs(&[("TRES", |row, context| Value::text_or_null(row.configured().text(context.units)))]),
    ],
    endings: ("\n\n", "\n"),
};

fn if_set(value: Value) -> Value {
    value.or(Value::Omitted)
}

fn with_id(name: Value, id: u32) -> Value {
    if let Value::Typed(name) = name { Value::Typed(format!("{name}({id})").into()) } else { name }
}

fn submit_host<'a>(row: &'a JobRow, _: &Context) -> Value<'a> {
    let host = labels::get(&row.job.spec, labels::SUBMIT_HOST).unwrap_or("(null)");
    Value::Typed(format!("{host}:0").into())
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

/// Duly counts CPUs and does not number them, so there is a count in place of Slurm's `CPU_IDs`.
fn share_line(share: &ShareView) -> String {
    let pools: Vec<_> = share.pools.iter().map(|pool| pool_text(pool, pool.count)).collect();
    let has_gpus = share.pools.iter().any(|pool| *pool.name == *GPU);
    let devices = if has_gpus { device_list(share.gpus.iter()) } else { String::new() };
    let ShareView { node, cpus, memory_mib, .. } = share;
    format!("  Nodes={node} CPUs={cpus} Mem={memory_mib} GRES={}{devices}", pools.join(","))
}

fn node_name<'a>(row: &'a NodeRow, _: &Context) -> Value<'a> {
    row.each(|it| (*it.node.name).into())
}

fn total_cpus<'a>(row: &'a NodeRow, _: &Context) -> Value<'a> {
    Value::number(row.configured().cpus)
}
