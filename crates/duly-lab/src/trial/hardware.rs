//! Playing a workload on more hardware, or on less.

use std::collections::BTreeSet;
use std::sync::Arc;

use duly_core::{Cluster, MAX_NODES, Name, Node, NodeId};
use duly_slurm::syntax::{expand_hosts, fold_hosts};
use serde::{Deserialize, Serialize};

use super::{Event, Held, Workload};
use crate::prose::counted;

#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
pub(super) struct Hardware {
    /// Add so many nodes like the last one, or like the one named, to the same partitions
    #[arg(long, value_name = "COUNT[:LIKE]")]
    add_nodes: Vec<String>,
    /// Remove the last so many nodes, or those that are named
    #[arg(long, value_name = "COUNT|NODES")]
    remove_nodes: Option<String>,
    /// Give each node so many CPUs; this resizes an SWF trace's machine, which is one node
    #[arg(long, value_name = "N")]
    cpus: Option<u32>,
}

impl Hardware {
    pub fn apply(&self, workload: &mut Workload) -> Result<(), String> {
        let old = workload.cluster.clone();
        let removed = self.remove_nodes.as_ref().map(|text| match text.parse() {
            Ok(count) => Ok(old.nodes.iter().rev().take(count).map(|it| it.name.clone()).collect()),
            Err(_) => known_nodes(text, &old),
        });
        let removed = removed.transpose()?.unwrap_or_default();
        let mut added = Vec::new();
        for text in &self.add_nodes {
            let last = old.nodes.last().map_or("", |node| &*node.name);
            let (count, like) = text.split_once(':').unwrap_or((text, last));
            let count =
                count.parse().ok().filter(|it: &usize| it.saturating_add(added.len()) <= MAX_NODES);
            let form = || {
                format!(
                    "--add-nodes {text:?} is not COUNT or COUNT:NODE, of up to {MAX_NODES} nodes"
                )
            };
            let model =
                old.nodes.iter().find(|it| *it.name == *like).ok_or_else(|| unknown(like, &old))?;
            added.extend(std::iter::repeat_n(model, count.ok_or_else(form)?));
        }
        if added.is_empty() && removed.is_empty() && self.cpus.is_none() {
            return Ok(());
        }
        let later = workload.events.iter_mut().filter_map(|(_, event)| match event {
            Event::Configure(cluster) => Some(Arc::make_mut(cluster)),
            _ => None,
        });
        for cluster in later.chain([&mut workload.cluster]) {
            (1..).zip(&added).for_each(|(number, model)| add(cluster, model, number));
            remove(cluster, &removed);
            for (node, cpus) in cluster.nodes.iter_mut().filter_map(|it| Some((it, self.cpus?))) {
                (node.cpus, node.sockets) = (cpus, None);
            }
            cluster.check()?;
        }
        if workload.cluster.nodes.is_empty() {
            return Err("--remove-nodes leaves no node".to_owned());
        }
        workload.notes.push(format!("The hardware is changed, from {}.", size(&old)));
        Ok(())
    }
}

fn size(cluster: &Cluster) -> String {
    let Held { cpus, gpus, .. } = Held::of_cluster(cluster);
    describe(cluster.nodes.len(), cpus as u64, gpus as u64)
}

pub(super) fn describe(nodes: usize, cpus: u64, gpus: u64) -> String {
    let gpus =
        if gpus > 0 { format!(" and {}", crate::counted(gpus, "GPU")) } else { String::new() };
    format!("{} with {}{gpus}", counted(nodes, "node"), crate::counted(cpus, "CPU"))
}

pub(super) fn known_nodes(list: &str, cluster: &Cluster) -> Result<BTreeSet<Name>, String> {
    let known: BTreeSet<_> = cluster.nodes.iter().map(|node| &*node.name).collect();
    let names = expand_hosts(list).map_err(|cause| cause.to_string())?.into_iter();
    names
        .map(|it| if known.contains(&*it) { Ok(it.into()) } else { Err(unknown(&it, cluster)) })
        .collect()
}

fn unknown(name: &str, cluster: &Cluster) -> String {
    let all: String =
        fold_hosts(cluster.nodes.iter().map(|it| &*it.name)).chars().take(200).collect();
    format!("there is no node {name:?}; the nodes are {all}")
}

fn add(cluster: &mut Cluster, model: &Node, number: u32) {
    let like = (0..).map(NodeId).zip(&cluster.nodes).find(|(_, it)| it.name == model.name);
    let (like, own) = (like.map(|(id, _)| id), NodeId(cluster.nodes.len() as u32));
    let name = Name::from(format!("added{number}"));
    cluster.nodes.push(Node { name: name.clone(), declared_closed: None, ..model.clone() });
    for dataset in cluster.datasets.iter_mut().filter(|it| it.nodes.contains(&model.name)) {
        dataset.nodes.push(name.clone());
    }
    for list in lists(cluster).filter(|list| like.is_some_and(|it| list.binary_search(&it).is_ok()))
    {
        list.push(own);
    }
}

fn remove(cluster: &mut Cluster, names: &BTreeSet<Name>) {
    let mut next = (0..).map(NodeId);
    let renumber = |node: &Node| if names.contains(&node.name) { None } else { next.next() };
    let ids: Vec<_> = cluster.nodes.iter().map(renumber).collect();
    cluster.nodes.retain(|node| !names.contains(&node.name));
    cluster.datasets.iter_mut().for_each(|it| it.nodes.retain(|node| !names.contains(node)));
    for list in lists(cluster) {
        *list = list.iter().filter_map(|node| ids[node.index()]).collect();
    }
}

fn lists(cluster: &mut Cluster) -> impl Iterator<Item = &mut Vec<NodeId>> {
    let partitions = cluster.partitions.iter_mut().map(|it| &mut it.nodes);
    partitions.chain(cluster.switches.iter_mut().map(|it| &mut it.nodes))
}
