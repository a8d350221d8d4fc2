//! From the keys of a TOML file to a cluster.

use duly_core::{ClosureKind, Cluster, Name, Node, Sockets, Switch};
use duly_slurm::conf::{Branch, NodeIndex, arrange, parse_licences};
use duly_slurm::syntax::{parse_gres, parse_mib};

use super::reader::Reader;
use super::source::Source;
use super::{Defaults, equipment, form, partitions, settings};
use crate::error::{Error, Result};

pub fn build(source: &Source, file: &form::File, defaults: Defaults) -> Result<Cluster> {
    let (reader, index) = (&Reader(source), &mut NodeIndex::default());
    let mut nodes = Vec::new();
    for table in &file.nodes {
        nodes.extend(self::nodes(reader, table, index)?);
    }
    if nodes.is_empty() {
        let node = defaults.node?;
        index.declare(&node.name).map_err(Error::new)?;
        nodes.push(node);
    }
    let mut licences = reader.optional(&file.licences, parse_licences)?.unwrap_or_default();
    equipment::add_file_systems(reader, &file.file_systems, &mut licences)?;
    let cluster = Cluster {
        name: file.name.as_ref().map_or(Ok("duly".into()), |name| reader.name(name))?,
        datasets: equipment::datasets(reader, &file.datasets, &nodes, index)?,
        nodes,
        partitions: partitions::read(reader, &file.partitions, index)?,
        switches: switches(reader, &file.switches, index)?,
        licences,
        settings: settings::read(reader, file, defaults.margins)?,
    };
    // All else that the core checks has been checked above, at its own line.
    let offset = file.first_job_id.as_ref().map_or(0, |id| id.span().start);
    cluster.check().map_err(|cause| source.error(offset, cause))?;
    Ok(cluster)
}

fn nodes(reader: &Reader, table: &form::Nodes, index: &mut NodeIndex) -> Result<Vec<Node>> {
    let names: Vec<Name> = reader.text(&table.names, |list| {
        index.expand(list)?.iter().map(|it| index.declare(it)).collect()
    })?;
    let Some(first) = names.first() else {
        return Err(reader.error(&table.names, "the list of nodes is empty"));
    };
    // One key at a time, so that a fault is reported at its own line.
    let mut model = Node::new(first.clone(), *table.cpus.get_ref(), 0);
    model.check().map_err(|cause| reader.error(&table.cpus, cause))?;
    model.memory_mib = reader.value(&table.memory, parse_mib)?;
    if model.memory_mib == 0 {
        return Err(reader.error(&table.memory, "a node needs some memory"));
    }
    model.check().map_err(|cause| reader.error(&table.memory, cause))?;
    if let Some(gres) = &table.gres {
        model.pools = reader.text(gres, parse_gres)?;
        model.check().map_err(|cause| reader.error(gres, cause))?;
    }
    model.features = table.features.iter().map(|it| reader.word(it)).collect::<Result<_>>()?;
    equipment::describe(reader, table, &mut model)?;
    model.weight = table.weight.unwrap_or(model.weight);
    model.sockets = table.layout.as_ref().map(|layout| Sockets {
        count: layout.sockets.get(),
        cores_each: layout.cores.get(),
        threads_a_core: layout.threads.get(),
    });
    model.declared_closed = match (&table.drained, &table.down) {
        (None, None) => None,
        (Some(reason), None) => Some((ClosureKind::Drained, reason.get_ref().as_str().into())),
        (None, Some(reason)) => Some((ClosureKind::Down, reason.get_ref().as_str().into())),
        (_, Some(down)) => return Err(reader.error(down, "a node is drained or down, not both")),
    };
    Ok(names.into_iter().map(|name| Node { name, ..model.clone() }).collect())
}

fn switches(
    reader: &Reader,
    tables: &[form::Switch],
    index: &mut NodeIndex,
) -> Result<Vec<Switch>> {
    let mut branches = Vec::new();
    for table in tables {
        let nodes = table.nodes.as_ref().map(|list| reader.nodes(list, index));
        let below = table.switches.as_ref().map(|list| reader.text(list, |it| index.expand(it)));
        branches.push(Branch {
            name: reader.name(&table.name)?,
            nodes: nodes.transpose()?.unwrap_or_default(),
            switches: below.transpose()?.unwrap_or_default(),
        });
    }
    let tree = arrange(&branches).map_err(|it| reader.error(&tables[it.branch].name, it.cause))?;
    match tree.first_to_share.map(|branch| &tables[branch].name) {
        Some(name) => {
            Err(reader.error(name, "it lists a node or a switch that an earlier one has"))
        }
        None => Ok(tree.switches),
    }
}
