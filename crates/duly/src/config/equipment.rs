//! A node's class, zones, GPU memory and bandwidth, and the cluster's file systems and datasets.

use duly_core::{
    DISK_BANDWIDTH, Dataset, MEMORY_BANDWIDTH, NETWORK_BANDWIDTH, NODE_CHANNELS, Name, Node, Pool,
};
use duly_slurm::conf::{
    NodeIndex, Zones, add_bandwidth, add_file_system, check_dataset_name, check_holders,
    check_holding_zone, file_system_licence, parse_version, set_gpu_memory,
};
use duly_slurm::syntax::{channel_name, gpu_memory_text, parse_rate, parse_size, size_text};
use serde::Deserialize;
use toml::{Spanned, Value};

use super::form;
use super::reader::Reader;
use super::write::Table;
use crate::error::Result;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BandwidthForm {
    disk: Option<Spanned<Value>>,
    net: Option<Spanned<Value>>,
    mem: Option<Spanned<Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileSystemForm {
    name: Spanned<String>,
    bandwidth: Spanned<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DatasetForm {
    name: Spanned<String>,
    version: Option<Spanned<Value>>,
    size: Spanned<Value>,
    nodes: Option<Spanned<Value>>,
    #[serde(default)]
    held_in: Vec<Spanned<String>>,
    only_in: Option<Spanned<Vec<Spanned<String>>>>,
    transfer: Option<Spanned<Value>>,
}

/// The node has its GPUs already.
pub fn describe(reader: &Reader, table: &form::Nodes, node: &mut Node) -> Result<()> {
    node.hardware = table.hardware.as_ref().map(|name| reader.name(name)).transpose()?;
    node.zones = table.zones.iter().map(|zone| reader.name(zone)).collect::<Result<_>>()?;
    node.zones.sort_unstable();
    node.zones.dedup();
    if let Some(memory) = &table.gpu_memory {
        let size = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let text = match memory.get_ref() {
            Value::Table(types) if types.values().any(Value::is_table) => {
                let cause = "a type with a dot needs quotes, as in { \"1g.10gb\" = \"10G\" }";
                return Err(reader.error(memory, cause));
            }
            Value::Table(types) => {
                let items = types.iter().map(|(kind, value)| format!("{kind}:{}", size(value)));
                items.collect::<Vec<_>>().join(",")
            }
            other => size(other),
        };
        set_gpu_memory(node, &text).map_err(|cause| reader.error(memory, cause))?;
    }
    let BandwidthForm { disk, net, mem } = &table.bandwidth;
    let rates = [(DISK_BANDWIDTH, disk), (MEMORY_BANDWIDTH, mem), (NETWORK_BANDWIDTH, net)];
    for (channel, rate) in rates {
        if let Some(rate) = rate {
            let mib_per_s = reader.value(rate, parse_rate)?;
            add_bandwidth(node, channel, mib_per_s).map_err(|cause| reader.error(rate, cause))?;
        }
    }
    Ok(())
}

pub fn add_file_systems(
    reader: &Reader,
    tables: &[FileSystemForm],
    licences: &mut Vec<Pool>,
) -> Result<()> {
    tables.iter().try_for_each(|table| {
        let mib_per_s = reader.value(&table.bandwidth, parse_rate)?;
        reader.text(&table.name, |name| add_file_system(licences, name, mib_per_s))
    })
}

pub fn datasets(
    reader: &Reader,
    tables: &[DatasetForm],
    nodes: &[Node],
    index: &mut NodeIndex,
) -> Result<Vec<Dataset>> {
    let (known, mut datasets) = (Zones::of(nodes), Vec::new());
    let zones = |names: &[Spanned<String>]| -> Result<Vec<Name>> {
        names.iter().map(|name| reader.text(name, |it| known.find(it))).collect()
    };
    for table in tables {
        let name = reader.text(&table.name, |name| check_dataset_name(name, &datasets))?;
        let holders = table.nodes.as_ref().map(|list| reader.nodes(list, index)).transpose()?;
        let only_in = match &table.only_in {
            Some(none) if none.get_ref().is_empty() => {
                let cause = "name at least one zone; without only_in it may be used anywhere";
                return Err(reader.error(none, cause));
            }
            Some(names) => zones(names.get_ref())?,
            None => Vec::new(),
        };
        let transfer = reader.optional(&table.transfer, parse_rate)?;
        let dataset = Dataset {
            name,
            version: reader.optional(&table.version, parse_version)?,
            size_mib: reader.value(&table.size, parse_size)?,
            nodes: holders.iter().flatten().map(|id| nodes[id.index()].name.clone()).collect(),
            held_in: zones(&table.held_in)?,
            only_in,
            transfer_mib_per_s: transfer.unwrap_or(Dataset::USUAL_MIB_PER_S),
        };
        if let Some(list) = &table.nodes {
            let holders = holders.iter().flatten().map(|id| &nodes[id.index()]);
            check_holders(&dataset, holders).map_err(|cause| reader.error(list, cause))?;
        }
        for (zone, written) in dataset.held_in.iter().zip(&table.held_in) {
            check_holding_zone(&dataset, zone, nodes).map_err(|it| reader.error(written, it))?;
        }
        datasets.push(dataset);
    }
    Ok(datasets)
}

/// A node's pools: those that `gres` must list, and those at the end that `bandwidth` gives back.
pub fn split_bandwidth(pools: &[Pool]) -> (&[Pool], &[Pool]) {
    let is_rate = |it: &Pool| {
        let is_alone = pools.iter().filter(|other| other.name == it.name).count() == 1;
        NODE_CHANNELS.contains(&&*it.name) && it.kind.is_none() && it.count > 0 && is_alone
    };
    let are_rates = |end: &[Pool]| end.iter().all(is_rate) && end.is_sorted_by_key(|it| &it.name);
    pools.split_at((0..pools.len()).find(|at| are_rates(&pools[*at..])).unwrap_or(pools.len()))
}

pub fn write_bandwidth(table: &mut Table, rates: &[Pool]) {
    let entry = |it: &Pool| (channel_name(&it.name).to_owned(), size_text(it.count).into());
    table.unless("bandwidth", rates.iter().map(entry).collect(), toml::Table::new());
}

pub fn write_gpu_memory(table: &mut Table, sizes: &[(Option<Name>, u64)]) {
    let entry = |(kind, mib): &(Option<Name>, u64)| {
        Some((kind.as_deref()?.to_owned(), size_text(*mib).into()))
    };
    match sizes.iter().map(entry).collect() {
        Some(by_type) => table.unless("gpu_memory", by_type, toml::Table::new()),
        None => table.always("gpu_memory", gpu_memory_text(sizes)),
    }
}

/// The table for a licence that is the bandwidth of a file system.
pub fn file_system_table(licence: &Pool) -> Option<Table> {
    let name = channel_name(&licence.name);
    (file_system_licence(name).is_ok_and(|it| it == licence.name) && licence.count > 0).then(|| {
        let mut table = Table::default();
        table.always("name", name);
        table.always("bandwidth", size_text(licence.count));
        table
    })
}

pub fn dataset_table(dataset: &Dataset) -> Table {
    let Dataset { name, version, size_mib, nodes, held_in, only_in, transfer_mib_per_s } = dataset;
    let mut table = Table::default();
    table.always("name", &**name);
    table.some("version", version.as_deref());
    table.always("size", size_text(*size_mib));
    table.some("nodes", (!nodes.is_empty()).then(|| super::write::host_lists(nodes)));
    table.list("held_in", held_in);
    table.list("only_in", only_in);
    table.unless("transfer", size_text(*transfer_mib_per_s), size_text(Dataset::USUAL_MIB_PER_S));
    table
}

#[cfg(test)]
mod tests {
    use crate::config::{Defaults, Source, parse};

    /// Eight lines, which end within a `[[nodes]]` table.
    const NODES: &str = "licences = \"home_bw:5\"\n\n[[nodes]]\nnames = \"n[1-2]\"\ncpus = 4\n\
        memory = \"8G\"\ngres = \"gpu:a100:1,gpu:1g.10gb:7\"\nzones = [\"eu\"]\n";

    fn read(more: &str) -> Result<duly_core::Cluster, String> {
        let source = Source { path: "c.toml".into(), text: format!("{NODES}{more}\n") };
        parse(&source, Defaults::live()).map(|it| it.cluster).map_err(|error| error.cause)
    }

    #[test]
    fn bandwidth_is_a_resource_of_a_node_or_a_licence() {
        let cluster = read(
            "bandwidth = { net = \"1G\", disk = 500 }\n\
             gpu_memory = { a100 = \"80G\", \"1g.10gb\" = 9728 }\n\
             [[file_systems]]\nname = \"archive\"\nbandwidth = \"4G\"",
        );
        let (cluster, counts) = (cluster.unwrap(), |pools: &[duly_core::Pool]| {
            Vec::from_iter(pools.iter().map(|it| format!("{}:{}", it.name, it.count)))
        });
        let node = &cluster.nodes[1];
        assert_eq!(counts(&node.pools[2..]), ["disk_bw:500", "net_bw:1024"]);
        assert_eq!(counts(&cluster.licences), ["archive_bw:4096", "home_bw:5"]);
        let memories = Vec::from_iter(node.gpu_pools().map(|pool| node.memory_of(pool)));
        assert_eq!(memories, [Some(81_920), Some(9728)]);
    }

    #[test]
    fn a_fault_is_named_at_its_line() {
        let dataset = |key: &str| format!("[[datasets]]\nname = \"d\"\nsize = \"1G\"\n{key}");
        let system = |name| format!("[[file_systems]]\nbandwidth = \"1G\"\nname = \"{name}\"");
        let abroad = |key: &str| {
            let node = "[[nodes]]\nnames = \"u1\"\ncpus = 1\nmemory = \"1G\"\nzones = [\"us\"]";
            format!("{node}\n{}\n{key}", dataset("only_in = [\"eu\"]"))
        };
        let cases = [
            ("hardware = \"ice lake\"".to_owned(), "cannot be a name"),
            ("gpu_memory = { h100 = \"80G\" }".into(), "no GPU of type \"h100\""),
            ("gpu_memory = { 1g.10gb = \"10G\" }".into(), "a type with a dot needs quotes"),
            ("gpu_memory = { a100 = true }".into(), "is not a size"),
            ("gpu_memory = \"80G\"".into(), "1g.10gb is a part of a GPU"),
            ("bandwidth = { disk = \"fast\" }".into(), "is not a bandwidth"),
            ("bandwidth = { scratch = \"1G\" }".into(), "unknown field `scratch`"),
            (system("home"), "as the licence home_bw too"),
            (system("net"), "net is a bandwidth of each node"),
            ("[[datasets]]\nname = \"d\"\nsize = \"0\"".into(), "is not a size"),
            ("[[datasets]]\nsize = 1\nname = \"a,b\"".into(), "cannot be a name"),
            (dataset("[[datasets]]\nsize = 1\nname = \"d\""), "dataset d is declared twice"),
            (dataset("nodes = \"n[2-3]\""), "node n3 is not declared"),
            (dataset("held_in = [\"us\"]"), "zone us is not declared; the nearest is eu"),
            (dataset("only_in = [\"EU\"]"), "zone EU is not declared"),
            (dataset("only_in = []"), "name at least one zone"),
            (abroad("nodes = \"n1,u1\""), "only in zone eu, so node u1, which is elsewhere"),
            (abroad("held_in = [\"eu\", \"us\"]"), "cannot hold it for zone us"),
            ("bandwidth = { disk = \"10Gb\" }".into(), "it is in bits"),
            (dataset("transfer = \"1Gbit/s\""), "it is in bits"),
            (dataset("transfer = 0"), "is not a bandwidth"),
            (dataset("version = \"a\\nb\""), "a version is one line"),
        ];
        for (more, cause) in cases {
            let (error, line) = (read(&more).unwrap_err(), 8 + more.lines().count());
            assert!(error.contains(&format!("c.toml:{line}:")) && error.contains(cause), "{error}");
        }
    }
}
