//! `gres.conf`. The counts are `slurm.conf`'s; this adds the kinds and the order of the devices.

use std::collections::BTreeSet;

use duly_core::{ClosureKind, GPU, MAX_POOLS, Name, Node, Pool};

use super::Result;
use super::keys::Scope;
use super::lines::Line;
use super::names::NodeIndex;
use super::nodes::add;
use super::notes::Notes;
use super::record::Record;
use crate::syntax::{fold_hosts, parse_gres};

/// Of the lines that bear on one node.
const MAX_LINES: usize = 256;

/// One line.
struct Entry {
    pool: Option<Pool>,
    /// The numbers that end its files' names.
    devices: Vec<u64>,
    /// Of its first file, which for a MIG instance is its GPU's.
    position: Option<u64>,
    /// The node finds its own devices, so the lines need not list them all.
    detects: bool,
    /// Without `NodeName`, a line may have been written for some other node.
    names_nodes: bool,
}

pub fn refine(
    lines: &[Line],
    nodes: &mut [Node],
    index: &mut NodeIndex,
    notes: &mut Notes,
) -> Result<()> {
    let (mut entries, mut of_node) = (Vec::new(), vec![Vec::new(); nodes.len()]);
    for line in lines {
        let record = Record::of_line(Scope::Gres, line);
        // A site's gres.conf often lists nodes that have since left, and Slurm passes them over.
        let ids: Vec<_> = match record.value("NodeName", |list| index.expand(list))? {
            Some(hosts) => hosts.iter().filter_map(|host| index.id(host)).collect(),
            None => index.resolve("ALL").map_err(|cause| line.head.error(cause))?,
        };
        for id in ids {
            of_node[id.index()].push(entries.len());
            if of_node[id.index()].len() > MAX_LINES {
                return Err(line
                    .head
                    .error(format!("at most {MAX_LINES} lines may be for one node")));
            }
        }
        entries.push(entry(line, &record, index)?);
    }
    let mut short = Vec::new();
    for (node, own) in nodes.iter_mut().zip(of_node) {
        let mut own: Vec<_> = own.iter().map(|position| &entries[*position]).collect();
        own.sort_by_key(|entry| entry.position);
        if !refine_node(node, &own, notes) && node.declared_closed.is_none() {
            let reason = "gres.conf lists less than slurm.conf declares";
            node.declared_closed = Some((ClosureKind::Drained, reason.into()));
            short.push(node.name.clone());
        }
    }
    if !short.is_empty() {
        let nodes = fold_hosts(&short);
        notes.remark(format!("drained, as gres.conf lists less than Gres declares: {nodes}"));
    }
    Ok(())
}

fn entry(line: &Line, record: &Record, index: &mut NodeIndex) -> Result<Entry> {
    let files = record.value("File", |list| index.expand(list))?.unwrap_or_default();
    let number = |file: &String| file.rsplit(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
    let text = |key| record.pair(key).map(|pair| pair.value.clone());
    let pool = text("Name").map(|name| {
        let count = text("Count").unwrap_or_else(|| files.len().max(1).to_string());
        let kind = text("Type").map(|kind| format!(":{kind}")).unwrap_or_default();
        let pools = parse_gres(&format!("{}{kind}:{count}", name.to_ascii_lowercase()));
        match pools.as_deref() {
            Ok([pool]) if pool.kind.is_none() == kind.is_empty() => Ok(pool.clone()),
            _ => Err(line.head.place.error("write it as in Name=gpu Type=a100 Count=4")),
        }
    });
    let devices: Vec<_> = files.iter().take(MAX_LINES).filter_map(number).collect();
    let of_one_device = line.pairs().find(|pair| pair.is("MultipleFiles"));
    let first = of_one_device.and_then(|it| number(&it.value.split(',').next()?.to_owned()));
    Ok(Entry {
        pool: pool.transpose()?,
        position: devices.first().copied().or(first),
        devices,
        detects: text("AutoDetect").is_some_and(|way| !way.eq_ignore_ascii_case("off")),
        names_nodes: record.pair("NodeName").is_some(),
    })
}

/// Returns whether the node has all that it is declared to have, as far as the lines tell.
fn refine_node(node: &mut Node, entries: &[&Entry], notes: &mut Notes) -> bool {
    let total = |pools: &[Pool]| pools.iter().map(|it| it.count).fold(0, u64::saturating_add);
    let is_complete =
        entries.iter().any(|it| it.names_nodes) && !entries.iter().any(|it| it.detects);
    let (mut has_all, mut pools, mut seen) = (true, Vec::new(), BTreeSet::<&Name>::new());
    for name in node.pools.iter().map(|pool| &pool.name).filter(|name| seen.insert(name)) {
        let mut declared: Vec<_> =
            node.pools.iter().filter(|it| it.name == *name).cloned().collect();
        let own = entries.iter().filter(|it| it.pool.as_ref().is_some_and(|it| it.name == *name));
        let mut listed = Vec::new();
        own.clone().filter_map(|it| it.pool.clone()).for_each(|pool| add(&mut listed, pool));
        has_all &= !is_complete || listed.is_empty() || total(&listed) >= total(&declared);

        let has_kinds = declared.iter().any(|pool| pool.kind.is_some());
        let has_room = node.pools.len() + pools.len() + listed.len() <= MAX_POOLS;
        if !has_kinds && total(&listed) == total(&declared) && has_room {
            declared = listed;
        } else {
            let position = |pool: &Pool| listed.iter().position(|it| it.kind == pool.kind);
            declared.sort_by_key(|pool| position(pool).unwrap_or(usize::MAX));
        }
        let devices = own.flat_map(|entry| &entry.devices);
        if **name == *GPU && devices.zip(0..).any(|(device, usual)| *device != usual) {
            notes.unheeded("File", "", "GPUs are numbered from 0");
        }
        pools.extend(declared);
    }
    node.pools = pools;
    has_all
}
