//! GPU memory, bandwidth and zones, as both forms of a configuration declare them.

use std::collections::BTreeSet;

use duly_core::{BANDWIDTH_SUFFIX, Dataset, NODE_CHANNELS, Name, Node, Pool};

use super::names::{check_name, undeclared};
use super::values::{parse_names, quoted};
use crate::syntax::parse_size;

type Result<T> = std::result::Result<T, String>;

const MAX_VERSION_BYTES: usize = 256;

/// `80G`, or `a100:80G,1g.10gb:10G`. A size with no type is for the types that have none.
pub fn set_gpu_memory(node: &mut Node, text: &str) -> Result<()> {
    let kinds: Vec<_> = node.gpu_pools().map(|pool| pool.kind.clone()).collect();
    if kinds.is_empty() {
        return Err(format!("node {} has no GPUs", node.name));
    }
    let mut sizes = Vec::<(Option<Name>, u64)>::new();
    for item in text.split(',') {
        let (kind, size) = match item.split_once([':', '=']) {
            Some((kind, size)) => (Some(Name::from(kind.trim())), size),
            None => (None, item),
        };
        if let Some(name) = kind.as_ref().filter(|_| !kinds.contains(&kind)) {
            let has = match kinds.iter().flatten().cloned().collect::<Vec<_>>().join(", ") {
                none if none.is_empty() => "its GPUs have no type".to_owned(),
                some => format!("it has {some}"),
            };
            return Err(format!("node {} has no GPU of type {}; {has}", node.name, quoted(name)));
        }
        if sizes.iter().any(|(earlier, _)| *earlier == kind) {
            return Err("it gives the memory of one type twice".to_owned());
        }
        sizes.push((kind, parse_size(size).map_err(|cause| cause.to_string())?));
    }
    sizes.sort_unstable();
    let is_unnamed =
        |kind: &&Option<Name>| kind.is_none() || !sizes.iter().any(|it| it.0 == **kind);
    let unnamed: Vec<_> = kinds.iter().filter(is_unnamed).collect();
    if let Some(instance) = unnamed.iter().copied().flatten().find(|kind| is_mig_profile(kind))
        && unnamed.len() > 1
        && sizes[0].0.is_none()
    {
        return Err(format!("{instance} is a part of a GPU, so give each type's memory by name"));
    }
    node.gpu_memory_mib = sizes;
    Ok(())
}

/// As `1g.10gb` and `nvidia_a100_3g.20gb` are.
fn is_mig_profile(kind: &str) -> bool {
    kind.split_once("g.").is_some_and(|(slices, memory)| {
        slices.ends_with(|c: char| c.is_ascii_digit()) && memory.contains("gb")
    })
}

/// `channel` is the name of the counted resource, as in `disk_bw`.
pub fn add_bandwidth(node: &mut Node, channel: &str, mib_per_s: u64) -> Result<()> {
    if !NODE_CHANNELS.contains(&channel) {
        return Err("a node has the bandwidths disk, net and mem".to_owned());
    }
    if node.pools.iter().any(|pool| *pool.name == *channel) {
        return Err(format!("node {} has {channel} already", node.name));
    }
    node.pools.push(Pool { name: channel.into(), kind: None, count: mib_per_s });
    node.check()
}

/// The licence that stands for the bandwidth of a shared file system.
pub fn file_system_licence(name: &str) -> Result<Name> {
    let licence = format!("{}{BANDWIDTH_SUFFIX}", check_name(name)?);
    if NODE_CHANNELS.contains(&&*licence) {
        Err(format!("{name} is a bandwidth of each node; give the file system another name"))
    } else if name.ends_with(BANDWIDTH_SUFFIX) {
        Err(format!("leave out {BANDWIDTH_SUFFIX}, which only the name of its licence has"))
    } else {
        Ok(licence.into())
    }
}

/// The licences ascend by name, and still do afterwards.
pub fn add_file_system(licences: &mut Vec<Pool>, name: &str, mib_per_s: u64) -> Result<()> {
    let licence = file_system_licence(name)?;
    let Err(position) = licences.binary_search_by(|it| it.name.cmp(&licence)) else {
        return Err(format!(
            "file system {name} is declared twice, or as the licence {licence} too"
        ));
    };
    licences.insert(position, Pool { name: licence, kind: None, count: mib_per_s });
    Ok(())
}

/// A dataset's version, which is any one line.
pub fn parse_version(text: &str) -> Result<Name> {
    match (1..=MAX_VERSION_BYTES).contains(&text.len()) && !text.contains(char::is_control) {
        true => Ok(text.into()),
        false => Err(format!("a version is one line of 1 to {MAX_VERSION_BYTES} bytes")),
    }
}

/// A list with commas. It is never empty, since a dataset with no zones may be used anywhere.
pub(super) fn parse_zones(text: &str) -> Result<Vec<Name>> {
    match parse_names(text)? {
        none if none.is_empty() => Err("name at least one zone, or leave the key out".to_owned()),
        zones => zones.iter().map(|zone| check_name(zone)).collect(),
    }
}

/// A copy on a node where the dataset may not be used is a slip in one list or the other.
pub fn check_holders<'a>(
    dataset: &Dataset,
    mut holders: impl Iterator<Item = &'a Node>,
) -> Result<()> {
    holders.find(|node| !dataset.may_be_used_on(node)).map_or(Ok(()), |node| {
        let (name, node, zones) = (&dataset.name, &node.name, dataset.only_in.join(" or "));
        Err(format!("dataset {name} may be used only in zone {zones}, so node {node}, which is elsewhere, cannot hold it"))
    })
}

/// Zones may overlap, so it is the zone's nodes that count.
pub fn check_holding_zone(dataset: &Dataset, zone: &Name, nodes: &[Node]) -> Result<()> {
    if dataset.only_in.is_empty() || dataset.only_in.contains(zone) {
        return Ok(());
    }
    let holders = nodes.iter().filter(|node| node.zones.contains(zone));
    check_holders(dataset, holders).map_err(|cause| format!("{cause} for zone {zone}"))
}

/// The zones that have nodes.
pub struct Zones(BTreeSet<Name>);

impl Zones {
    pub fn of(nodes: &[Node]) -> Self {
        Self(nodes.iter().flat_map(|node| &node.zones).cloned().collect())
    }

    pub fn find(&self, name: &str) -> Result<Name> {
        let known = self.0.get(name).cloned();
        known.ok_or_else(|| match self.0.is_empty() {
            true => format!("zone {} is not declared: no node is in any zone", quoted(name)),
            false => undeclared("zone", name, self.0.iter().map(|it| &**it)),
        })
    }
}
