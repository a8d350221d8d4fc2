//! The records of `scontrol show node` and `show partition`.

use duly_core::{Limit, Memory, Name, Partition, Resource, WHOLE_WEIGHT};

use crate::SLURM_VERSION;
use crate::limits::resource_name;
use crate::report::Context;
use crate::report::engine::Line::{Details, Pairs, Unset};
use crate::report::engine::{Record, Value};
use crate::report::sinfo::nodes::{NodeRow, partition_state_name};
use crate::syntax::{fold_hosts, gpu_memory_text};

#[rustfmt::skip]
pub static NODE: Record<NodeRow> = Record {
    lines: &[
        Pairs(&[("NodeName", node_name), ("CoresPerSocket", |row, _| row.each(|it| Value::number(it.sockets().cores_each)))]),
        Pairs(&[("CPUAlloc", |row, _| row.each(|it| Value::number(it.used.used_cpus))), ("CPUEfctv", total_cpus), ("CPUTot", total_cpus), ("CPULoad", |_, _| "N/A".into())]),
        Pairs(&[("AvailableFeatures", |row, _| row.each(|it| Value::text_or_null(it.features())))]),
        Pairs(&[("ActiveFeatures", |row, _| row.each(|it| Value::text_or_null(it.features())))]),
        Pairs(&[("Gres", |row, _| row.each(|it| Value::text_or_null(it.gres())))]),
        Details(|row| row.all().map(|it| it.gres_used()).filter(|it| !it.is_empty()).flat_map(|it| ["GresDrain=N/A".to_owned(), format!("GresUsed={it}")]).collect()),
        Pairs(&[
            ("Hardware", |row, _| if_set(row.each(|it| Value::typed(it.node.hardware.as_deref())))),
            ("Zones", |row, _| if_set(row.each(|it| list(&it.node.zones)))),
            ("GpuMemory", |row, _| if_set(row.each(|it| Value::text_or_null(gpu_memory_text(&it.node.gpu_memory_mib))))),
        ]),
        Pairs(&[("NodeAddr", node_name), ("NodeHostName", node_name), ("Version", |_, _| SLURM_VERSION.into())]),
        Pairs(&[
            ("RealMemory", |row, _| row.each(|it| Value::number(it.node.memory_mib))),
            ("AllocMem", |row, _| row.each(|it| Value::number(it.used.used_memory_mib))),
            ("FreeMem=N/A Sockets", |row, _| row.each(|it| Value::number(it.sockets().count))),
            ("Boards", |_, _| "1".into()),
        ]),
        Pairs(&[
            ("State", |row, _| row.each(|it| it.state().with_flags().into())),
            ("ThreadsPerCore", |row, _| row.each(|it| Value::number(it.sockets().threads_a_core))),
            ("TmpDisk=0 Weight", |row, _| row.each(|it| Value::number(it.node.weight))),
            ("Owner=N/A MCS_label", |_, _| "N/A".into()),
        ]),
        Pairs(&[("Partitions", |row, _| if_set(Value::text_or_null(row.memberships().join(","))))]),
        Pairs(&[("CfgTRES", |row, context| row.each(|it| it.configured().text(context.units).into()))]),
        Pairs(&[("AllocTRES", |row, context| row.each(|it| it.allocated().text(context.units).into()))]),
        Unset("CapWatts=n/a"),
        Unset("CurrentWatts=0 AveWatts=0"),
        Unset("ExtSensorsJoules=n/s ExtSensorsWatts=0 ExtSensorsTemp=n/s"),
        Pairs(&[("Reason", closure_reason)]),
    ],
    endings: ("\n\n", "\n"),
};

/// No value may be empty: Open OnDemand's parser fails on one.
#[rustfmt::skip]
pub static PARTITION: Record<NodeRow> = Record {
    lines: &[
        Pairs(&[("PartitionName", |row, _| row.of_partition(|it| (*it.name).into()))]),
        Pairs(&[
            ("AllowGroups", |row, _| row.of_partition(|it| list(&it.access.allowed_groups).or("ALL"))),
            ("AllowAccounts", |row, _| row.of_partition(|it| allowed(&it.access.allowed_accounts, &it.access.denied_accounts))),
            ("DenyAccounts", |row, _| row.of_partition(|it| if_set(list(&it.access.denied_accounts)))),
            ("AllowQos", |row, _| row.of_partition(|it| allowed(&it.access.allowed_qos, &it.access.denied_qos))),
            ("DenyQos", |row, _| row.of_partition(|it| if_set(list(&it.access.denied_qos)))),
        ]),
        Pairs(&[
            ("AllocNodes=ALL Default", |row, _| row.of_partition(|it| yes_or_no(it.is_default))),
            ("QoS", |row, _| row.of_partition(|it| Value::typed(it.qos.as_deref()).or("N/A"))),
        ]),
        Pairs(&[
            ("DefaultTime", |row, _| row.of_partition(|it| it.default_time.map_or("NONE".into(), Value::from))),
            ("DisableRootJobs=NO ExclusiveUser=NO GraceTime", |row, _| row.of_partition(|it| Value::number(it.grace.as_seconds()))),
            ("Hidden", |row, _| row.of_partition(|it| yes_or_no(it.is_hidden))),
        ]),
        Pairs(&[
            ("MaxNodes", |row, _| row.of_partition(|it| it.max_nodes.map_or(Limit::Unlimited.into(), Value::number))),
            ("MaxTime", |row, _| row.of_partition(|it| it.max_time.into())),
            ("MinNodes", |row, _| row.of_partition(|it| Value::number(it.min_nodes))),
            ("LLN=NO MaxCPUsPerNode", |_, _| Limit::Unlimited.into()),
        ]),
        Pairs(&[("Nodes", |row, _| Value::text_or_null(fold_hosts(row.all().map(|it| &it.node.name))))]),
        Pairs(&[
            ("PriorityJobFactor", |row, _| row.of_partition(|it| Value::number(it.job_factor))),
            ("PriorityTier", |row, _| row.of_partition(|it| Value::number(it.tier))),
            ("RootOnly=NO ReqResv=NO OverSubscribe", |row, _| row.of_partition(|it| if it.is_exclusive { "EXCLUSIVE" } else { "NO" }.into())),
        ]),
        Pairs(&[("OverTimeLimit=NONE PreemptMode", |row, _| row.preempt_mode().into())]),
        Pairs(&[
            ("State", |row, _| row.of_partition(|it| partition_state_name(it.state).into())),
            ("TotalCPUs", total_cpus),
            ("TotalNodes", |row, _| Value::number(row.nodes.len() as u64)),
            ("SelectTypeParameters", |_, _| "NONE".into()),
        ]),
        Pairs(&[("JobDefaults", |row, _| row.of_partition(job_defaults))]),
        Pairs(&[
            ("DefMemPerCPU", |row, _| row.of_partition(|it| if let Memory::PerCpu(mib) = it.default_memory { Value::number(mib) } else { Value::Omitted })),
            ("DefMemPerNode", |row, _| row.of_partition(memory_per_node)),
            ("MaxMemPerNode", |_, _| Limit::Unlimited.into()),
        ]),
        Pairs(&[("TRES", |row, context| Value::text_or_null(row.configured().text(context.units)))]),
        Pairs(&[("TRESBillingWeights", |row, _| row.of_partition(billing_weights))]),
    ],
    endings: ("\n\n", "\n"),
};

fn yes_or_no(it: bool) -> Value<'static> {
    if it { "YES" } else { "NO" }.into()
}

fn list(names: &[Name]) -> Value<'static> {
    Value::text_or_null(names.join(","))
}

fn allowed(allowed: &[Name], denied: &[Name]) -> Value<'static> {
    list(allowed).or(Value::from("ALL").when(denied.is_empty()))
}

fn job_defaults(partition: &Partition) -> Value<'_> {
    let cpus = partition.default_cpus_per_gpu.map(|cpus| format!("DefCpuPerGPU={cpus}"));
    let memory = match partition.default_memory {
        Memory::PerGpu(mib) => Some(format!("DefMemPerGPU={mib}")),
        _ => None,
    };
    Value::text_or_null(cpus.into_iter().chain(memory).collect::<Vec<_>>().join(","))
}

fn memory_per_node(partition: &Partition) -> Value<'_> {
    match partition.default_memory {
        Memory::PerNode(mib) => Value::number(mib),
        Memory::PerCpu(_) => Value::Omitted,
        Memory::Unspecified | Memory::PerGpu(_) | Memory::All => Limit::Unlimited.into(),
    }
}

/// Memory is weighed by the GiB here, as sites write it.
fn billing_weights(partition: &Partition) -> Value<'_> {
    let spell = |(resource, billionths): (&Resource, &u64)| {
        let weight = *billionths as f64 / WHOLE_WEIGHT as f64;
        match resource {
            Resource::Memory => format!("mem={}G", (weight * 1024e5).round() / 1e5),
            _ => format!("{}={weight}", resource_name(resource)),
        }
    };
    if_set(Value::text_or_null(partition.billing.iter().map(spell).collect::<Vec<_>>().join(",")))
}

fn closure_reason<'a>(row: &'a NodeRow, context: &'a Context) -> Value<'a> {
    if_set(row.each(|it| match &it.used.closure {
        Some(closure) => {
            let (user, time) = (context.user_name(closure.by), context.time_text(closure.at));
            Value::Typed(format!("{} [{user}@{time}]", closure.reason).into())
        }
        None => Value::typed(it.reason()),
    }))
}

pub(super) fn if_set(value: Value) -> Value {
    value.or(Value::Omitted)
}

fn node_name<'a>(row: &'a NodeRow, _: &Context) -> Value<'a> {
    row.each(|it| (*it.node.name).into())
}

fn total_cpus<'a>(row: &'a NodeRow, _: &Context) -> Value<'a> {
    Value::number(row.configured().cpus)
}
