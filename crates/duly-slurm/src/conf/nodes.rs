//! `NodeName`, `NodeSet` and `DownNodes` lines.

use duly_core::{ClosureKind, MAX_AMOUNT, Name, Node, NodeId, Pool, Sockets};

use super::Result;
use super::keys::Scope;
use super::lines::{Line, Pair};
use super::names::NodeIndex;
use super::notes::Notes;
use super::record::Record;
use super::values::{one_of, parse_names, within, word};
use crate::syntax::{parse_gres, parse_mib};

/// What Slurm gives a node that has no `RealMemory`.
pub const UNSTATED_MEMORY_MIB: u64 = 1;
const MAX_CPUS: u32 = 1 << 20;
const MAX_REASON_CHARS: usize = 256;

pub fn read(lines: &[Line], notes: &mut Notes) -> Result<(Vec<Node>, NodeIndex)> {
    let (mut nodes, mut index) = (Vec::new(), NodeIndex::default());
    for (head, record) in Record::each(Scope::Node, lines) {
        let model = model(head, &record, notes)?;
        let hosts = index.expand(&head.value).map_err(|cause| head.error(cause))?;
        if hosts.is_empty() {
            return Err(head.error("the list of nodes is empty"));
        }
        index.count_names(hosts.len() * model.features.len()).map_err(|it| head.error(it))?;
        for host in hosts {
            let name = index.declare(&host).map_err(|cause| head.error(cause))?;
            let node = Node { name, ..model.clone() };
            // All else that the core checks has been checked at its own key.
            node.check().map_err(|cause| record.pair("Gres").unwrap_or(head).error(cause))?;
            nodes.push(node);
        }
    }
    for line in Scope::NodeSet.lines(lines) {
        let members = members(&Record::of_line(Scope::NodeSet, line), &nodes, &mut index)?;
        index.declare_set(&line.head.value, members).map_err(|cause| line.head.error(cause))?;
    }
    for line in Scope::DownNodes.lines(lines) {
        let closure = closure(&Record::of_line(Scope::DownNodes, line), Some(ClosureKind::Down))?;
        for id in index.resolve(&line.head.value).map_err(|cause| line.head.error(cause))? {
            nodes[id.index()].declared_closed = closure.clone();
        }
    }
    Ok((nodes, index))
}

/// All but the name.
fn model(head: &Pair, record: &Record, notes: &mut Notes) -> Result<Node> {
    let (cpus, sockets) = processors(head, record)?;
    Ok(Node {
        pools: record.value("Gres", |list| pools(list, notes))?.unwrap_or_default(),
        features: record.value("Features|Feature", parse_names)?.unwrap_or_default(),
        weight: record.value("Weight", within(0, u32::MAX))?.unwrap_or(1),
        sockets,
        declared_closed: closure(record, None)?,
        ..Node::new("".into(), cpus, memory_mib(record)?)
    })
}

/// The CPUs that jobs may use, and their layout if the file gives it.
fn processors(head: &Pair, record: &Record) -> Result<(u32, Option<Sockets>)> {
    let count = |keys| record.value(keys, within(1, MAX_CPUS));
    let (stated, cores, threads) =
        (count("CPUs|Procs")?, count("CoresPerSocket")?, count("ThreadsPerCore")?);
    let sockets = match record.pair("Sockets|SocketsPerBoard") {
        Some(pair) if pair.is("Sockets") => count("Sockets")?,
        _ => match (count("Boards")?, count("SocketsPerBoard")?) {
            (None | Some(1), None) => None,
            (boards, each) => Some(boards.unwrap_or(1).saturating_mul(each.unwrap_or(1))),
        },
    };
    let (cores_each, threads_a_core) = (cores.unwrap_or(1), threads.unwrap_or(1));
    let on_a_socket = cores_each.saturating_mul(threads_a_core);
    let cpus = stated.unwrap_or(sockets.unwrap_or(1).saturating_mul(on_a_socket));
    if cpus > MAX_CPUS {
        return Err(head.error(format!("a node may have {MAX_CPUS} CPUs at most")));
    }
    let count = sockets.unwrap_or((cpus / on_a_socket).max(1));
    let layout =
        sockets.or(cores).or(threads).map(|_| Sockets { count, cores_each, threads_a_core });

    // CPUs may count cores or threads.
    let cpus_a_core = (cpus / count.saturating_mul(cores_each)).clamp(1, threads_a_core);
    let kept_cores = record.value("CoreSpecCount", within(0, (cpus - 1) / cpus_a_core))?;
    Ok((cpus - kept_cores.unwrap_or(0) * cpus_a_core, layout))
}

fn memory_mib(record: &Record) -> Result<u64> {
    let real = record.value("RealMemory", |text| match parse_mib(text) {
        Ok(mib @ 1..=MAX_AMOUNT) => Ok(mib),
        Ok(_) => Err("a node needs some memory".to_owned()),
        Err(cause) => Err(cause.to_string()),
    })?;
    let real = real.unwrap_or(UNSTATED_MEMORY_MIB);
    let kept = record.value("MemSpecLimit", |text| match parse_mib(text) {
        Ok(mib) if mib < real => Ok(mib),
        Ok(_) => Err(format!("it leaves jobs nothing of a RealMemory of {real}")),
        Err(cause) => Err(cause.to_string()),
    })?;
    Ok(real - kept.unwrap_or(0))
}

/// Less the sockets that `scontrol` prints after a count, as in `gpu:4(S:0,1)`.
fn pools(list: &str, notes: &mut Notes) -> std::result::Result<Vec<Pool>, String> {
    let mut plain: String = list.split(['(', ')']).step_by(2).collect();
    if plain.contains(":no_consume") {
        notes.unheeded_value("Gres", "no_consume");
        plain = plain.replace(":no_consume", "");
    }
    let mut pools = Vec::new();
    for pool in parse_gres(&plain).map_err(|cause| cause.to_string())? {
        add(&mut pools, Pool { name: pool.name.to_ascii_lowercase().into(), ..pool });
    }
    pools.retain(|pool| pool.count > 0);
    Ok(pools)
}

pub fn add(pools: &mut Vec<Pool>, more: Pool) {
    match pools.iter_mut().find(|pool| pool.name == more.name && pool.kind == more.kind) {
        Some(pool) => pool.count = pool.count.saturating_add(more.count),
        None => pools.push(more),
    }
}

fn closure(record: &Record, usual: Option<ClosureKind>) -> Result<Option<(ClosureKind, Name)>> {
    let (drained, down) = (Some(ClosureKind::Drained), Some(ClosureKind::Down));
    let states = [
        ("UNKNOWN", None),
        ("IDLE", None),
        ("CLOUD", None),
        ("DRAIN", drained),
        ("DRAINED", drained),
        ("FAIL", drained),
        ("FAILING", drained),
        ("DOWN", down),
        ("FUTURE", down),
    ];
    let reason = record.pair("Reason").map_or("set in slurm.conf", |pair| &pair.value);
    let reason: String = reason.chars().take(MAX_REASON_CHARS).collect();
    let kind = record.value("State", one_of(&states))?.unwrap_or(usual);
    Ok(kind.map(|kind| (kind, reason.into())))
}

/// Those that the set lists, and those that have its feature.
fn members(record: &Record, nodes: &[Node], index: &mut NodeIndex) -> Result<Vec<NodeId>> {
    let listed = record.value("Nodes", |list| index.resolve(list))?;
    let featured = record.value("Feature", |feature| {
        index.count_names(nodes.len())?;
        let feature = word(feature)?;
        let having = (0..).map(NodeId).zip(nodes).filter(|(_, it)| it.features.contains(&feature));
        Ok::<Vec<_>, String>(having.map(|(id, _)| id).collect())
    })?;
    Ok(listed.into_iter().chain(featured).flatten().collect())
}
