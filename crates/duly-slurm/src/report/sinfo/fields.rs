use duly_core::{Limit, Node};

use super::nodes::{NodeRow, NodeState, NodeUse};
use crate::SLURM_VERSION;
use crate::report::engine::{Field, Value};
use crate::syntax::fold_hosts;

/// These add up a row's nodes, so they never keep two nodes apart.
pub const TOTALS: &[&str] = &["CPUsState", "NodeAI", "NodeAIOT", "NodeList", "Nodes"];
/// These show the least value and a `+`, unless `--exact` keeps the nodes apart.
pub const RANGES: &[&str] = &["Cores", "CPUs", "Memory", "SocketCoreThread"];

#[rustfmt::skip]
pub static FIELDS: &[Field<NodeRow>] = &[
    Field::new(' ', "AllocMem", "ALLOCMEM", |row, _| row.each(|it| Value::number(it.used.used_memory_mib)).or("0")),
    Field::unset('S', "AllocNodes", "ALLOCNODES", "all"),
    Field::new('a', "Available", "AVAIL", |row, _| row.of_partition(|_| "up".into())),
    Field::new('V', "Cluster", "CLUSTER", |row, _| (*row.view.cluster.name).into()),
    Field::unset(' ', "Comment", "COMMENT", "(null)"),
    Field::new('Y', "Cores", "CORES", |row, _| cpus(row, "", "")),
    Field::new('c', "CPUs", "CPUS", |row, _| cpus(row, "", "")),
    Field::unset('O', "CPUsLoad", "CPU_LOAD", "N/A"),
    Field::new('C', "CPUsState", "CPUS(A/I/O/T)", |row, _| tally(row, NodeUse::cpus, true)),
    Field::new('L', "DefaultTime", "DEFAULTTIME", |row, _| row.of_partition(|it| it.default_time.map_or("n/a".into(), Value::from))),
    Field::unset('d', "Disk", "TMP_DISK", "0"),
    Field::unset(' ', "Extra", "EXTRA", "(null)"),
    Field::new('f', "Features", "AVAIL_FEATURES", |row, _| row.each(|it| Value::text_or_null(it.features()))),
    Field::new('b', "features_act", "ACTIVE_FEATURES", |row, _| row.each(|it| Value::text_or_null(it.features()))),
    Field::unset('e', "FreeMem", "FREE_MEM", "N/A"),
    Field::new('G', "Gres", "GRES", |row, _| row.each(|it| Value::text_or_null(it.gres()))),
    Field::new(' ', "GresUsed", "GRES_USED", |row, _| row.each(|it| Value::text_or_null(it.gres_used()))),
    Field::unset('g', "Groups", "GROUPS", "all"),
    Field::unset('B', "MaxCPUsPerNode", "MAX_CPUS_PER_NODE", "UNLIMITED"),
    Field::new('m', "Memory", "MEMORY", |row, _| least(row, |node| node.memory_mib, "", "")),
    Field::new('o', "NodeAddr", "NODE_ADDR", |row, _| row.each(|it| (*it.node.name).into()).or("")),
    Field::new('A', "NodeAI", "NODES(A/I)", |row, _| tally(row, node_counts, false)),
    Field::new('F', "NodeAIOT", "NODES(A/I/O/T)", |row, _| tally(row, node_counts, true)),
    Field::new('n', "NodeHost", "HOSTNAMES", |row, _| by_position(row).or("")),
    Field::new('N', "NodeList", "NODELIST", |row, _| by_position(row).or("")),
    Field::new('D', "Nodes", "NODES", |row, _| Value::number(row.nodes.len() as u64)),
    Field::unset('h', "OverSubscribe", "OVERSUBSCRIBE", "NO"),
    Field::new('P', "Partition", "PARTITION", |row, _| starred_partition(row)),
    Field::new('R', "PartitionName", "PARTITION", |row, _| row.of_partition(|it| (*it.name).into())),
    Field::unset(' ', "Port", "PORT", "0"),
    Field::unset('M', "PreemptMode", "PREEMPT_MODE", "OFF"),
    Field::unset('I', "PriorityJobFactor", "PRIO_JOB_FACTOR", "1"),
    Field::unset('p', "PriorityTier", "PRIO_TIER", "1"),
    Field::new('E', "Reason", "REASON", |row, _| row.each(|it| Value::typed(it.reason())).or("none")),
    Field::unset('r', "Root", "ROOT", "no"),
    Field::unset('s', "Size", "JOB_SIZE", "1-infinite"),
    Field::new('z', "SocketCoreThread", "S:C:T", |row, _| cpus(row, "1:", ":1")),
    Field::unset('X', "Sockets", "SOCKETS", "1"),
    Field::new('t', "StateCompact", "STATE", |row, _| state(row, |it| it.short().to_owned())),
    Field::new(' ', "StateComplete", "STATECOMPLETE", |row, _| state(row, |it| it.with_flags().to_lowercase())),
    Field::new('T', "StateLong", "STATE", |row, _| state(row, |it| it.long().to_owned())),
    Field::unset('Z', "Threads", "THREADS", "1"),
    Field::new('l', "Time", "TIMELIMIT", |row, _| row.partition().map_or(Limit::Unlimited, |it| it.max_time).into()),
    Field::unset('H', "TimeStamp", "TIMESTAMP", "Unknown"),
    Field::unset('u', "User", "USER", "Unknown"),
    Field::unset('U', "UserLong", "USER", "Unknown"),
    Field::new('v', "Version", "VERSION", |_, _| SLURM_VERSION.into()),
    Field::unset('w', "Weight", "WEIGHT", "1"),
];

/// Sorts as the nodes are configured.
fn by_position(row: &NodeRow) -> Value<'_> {
    let list = || fold_hosts(row.all().map(|it| &it.node.name)).into();
    row.nodes.first().map_or(Value::Null, |first| Value::Ranked(*first as i128, list()))
}

/// Sorts as the partitions are configured.
fn starred_partition(row: &NodeRow) -> Value<'_> {
    row.of_partition(|it| {
        let name = if it.is_default { format!("{}*", it.name).into() } else { (*it.name).into() };
        Value::Ranked(row.partition.unwrap_or(0) as i128, name)
    })
}

fn state(row: &NodeRow, spell: fn(NodeState) -> String) -> Value<'_> {
    row.each(|it| Value::Ranked(it.state() as i128, spell(it.state()).into())).or("n/a")
}

fn cpus(row: &NodeRow, before: &str, after: &str) -> Value<'static> {
    least(row, |node| node.cpus.into(), before, after)
}

fn least(row: &NodeRow, get: fn(&Node) -> u64, before: &str, after: &str) -> Value<'static> {
    let least = row.all().map(|it| get(it.node)).min().unwrap_or(0);
    let more = if row.all().any(|it| get(it.node) > least) { "+" } else { "" };
    Value::Ranked(least.into(), format!("{before}{least}{more}{after}").into())
}

fn node_counts(node: NodeUse) -> [u32; 3] {
    match node.state() {
        NodeState::Allocated | NodeState::Mixed => [1, 0, 0],
        NodeState::Idle => [0, 1, 0],
        NodeState::NotResponding => [0, 0, 1],
    }
}

/// Allocated and idle and, in full, other and total.
fn tally<'a>(row: &'a NodeRow, count: fn(NodeUse<'a>) -> [u32; 3], in_full: bool) -> Value<'a> {
    let sum = |part: usize| row.all().map(|it| u64::from(count(it)[part])).sum::<u64>();
    let (allocated, idle, other) = (sum(0), sum(1), sum(2));
    let text = match in_full {
        true => format!("{allocated}/{idle}/{other}/{}", allocated + idle + other),
        false => format!("{allocated}/{idle}"),
    };
    Value::Ranked(allocated.into(), text.into())
}
