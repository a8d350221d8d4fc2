//! The lines that only Duly reads: `NodeTraits`, `FileSystemName` and `DatasetName`.

use std::collections::BTreeSet;

use duly_core::{Dataset, Name, Node, Pool};

use super::Result;
use super::equipment::{
    Zones, add_bandwidth, add_file_system, check_holders, check_holding_zone, parse_version,
    parse_zones, set_gpu_memory,
};
use super::keys::Scope;
use super::lines::Line;
use super::names::{NodeIndex, check_name};
use super::record::Record;
use crate::syntax::{parse_flows, parse_rate, parse_size};

/// A key that is passed over could be a dataset's zones, so here a slip is an error.
fn record(scope: Scope, line: &Line) -> Result<Record<'_>> {
    let mut seen = BTreeSet::new();
    for pair in line.pairs() {
        let Some(key) = scope.acts_on(&pair.key) else {
            let meant = scope.meant_by(&pair.key).map(|it| format!("; the nearest is {it}"));
            let (head, meant) = (&line.head.key, meant.unwrap_or_default());
            return Err(pair.error(format!("a {head} line has no such key{meant}")));
        };
        if !seen.insert(key) {
            return Err(pair.error("the line has this key twice"));
        }
    }
    Ok(Record::of_line(scope, line))
}

/// Zones add up over the lines that name a node. A later class or GPU memory beats an earlier.
pub fn describe_nodes(lines: &[Line], nodes: &mut [Node], index: &mut NodeIndex) -> Result<()> {
    for line in Scope::NodeTraits.lines(lines) {
        let record = record(Scope::NodeTraits, line)?;
        let ids = index.resolve(&line.head.value).map_err(|cause| line.head.error(cause))?;
        if ids.is_empty() {
            return Err(line.head.error("the list of nodes is empty"));
        }
        let hardware = record.value("Hardware", check_name)?;
        let zones = record.value("Zones", parse_zones)?.unwrap_or_default();
        let flows = record.value("Bandwidth", parse_flows)?.unwrap_or_default();
        index.count_names(ids.len() * zones.len()).map_err(|cause| line.head.error(cause))?;
        for id in ids {
            let node = &mut nodes[id.index()];
            node.hardware = hardware.clone().or(node.hardware.take());
            let known: BTreeSet<_> = node.zones.iter().chain(&zones).cloned().collect();
            node.zones = known.into_iter().collect();
            record.value("GpuMemory", |text| set_gpu_memory(node, text))?;
            record.value("Bandwidth", |_| {
                flows.iter().try_for_each(|it| add_bandwidth(node, &it.channel, it.mib_per_s))
            })?;
        }
    }
    Ok(())
}

pub fn add_file_systems(lines: &[Line], licences: &mut Vec<Pool>) -> Result<()> {
    for line in Scope::FileSystem.lines(lines) {
        let rate = record(Scope::FileSystem, line)?.value("Bandwidth", parse_rate)?;
        let rate =
            rate.ok_or_else(|| line.head.error("it needs a Bandwidth, as in Bandwidth=4G"))?;
        add_file_system(licences, &line.head.value, rate).map_err(|it| line.head.error(it))?;
    }
    Ok(())
}

pub fn datasets(lines: &[Line], nodes: &[Node], index: &mut NodeIndex) -> Result<Vec<Dataset>> {
    let others = lines.iter().filter(|line| Scope::of_line(line) != Scope::Dataset);
    if let Some(stray) = others.flat_map(Line::pairs).find(|pair| pair.is("OnlyIn")) {
        return Err(stray.error("it belongs on a DatasetName line"));
    }
    let (known, mut datasets) = (Zones::of(nodes), Vec::new());
    let zones = |text: &str| -> std::result::Result<Vec<Name>, String> {
        parse_zones(text)?.iter().map(|zone| known.find(zone)).collect()
    };
    for line in Scope::Dataset.lines(lines) {
        let (record, head) = (record(Scope::Dataset, line)?, &line.head);
        let name = check_dataset_name(&head.value, &datasets).map_err(|cause| head.error(cause))?;
        let size = record.value("Size", parse_size)?;
        let size = size.ok_or_else(|| head.error("it needs a Size, as in Size=2T"))?;
        let holders = record.value("Nodes", |list| index.resolve(list))?.unwrap_or_default();
        let transfer = record.value("Transfer", parse_rate)?;
        let dataset = Dataset {
            version: record.value("Version", parse_version)?,
            nodes: holders.iter().map(|id| nodes[id.index()].name.clone()).collect(),
            held_in: record.value("HeldIn", zones)?.unwrap_or_default(),
            only_in: record.value("OnlyIn", zones)?.unwrap_or_default(),
            transfer_mib_per_s: transfer.unwrap_or(Dataset::USUAL_MIB_PER_S),
            ..Dataset::new(name, size)
        };
        record.value("Nodes", |_| {
            check_holders(&dataset, holders.iter().map(|id| &nodes[id.index()]))
        })?;
        record.value("HeldIn", |_| {
            dataset.held_in.iter().try_for_each(|zone| check_holding_zone(&dataset, zone, nodes))
        })?;
        datasets.push(dataset);
    }
    Ok(datasets)
}

/// For one more dataset after the `earlier` ones.
pub fn check_dataset_name(name: &str, earlier: &[Dataset]) -> std::result::Result<Name, String> {
    match check_name(name)? {
        _ if earlier.len() == Dataset::MOST => {
            Err(format!("there may be {} datasets at most", Dataset::MOST))
        }
        name if earlier.iter().any(|it| it.name == name) => {
            Err(format!("dataset {name} is declared twice"))
        }
        name => Ok(name),
    }
}
