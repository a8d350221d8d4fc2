//! The cluster, with whatever Slurm's rows show that its configuration lacks.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use duly_core::{Cluster, GPU, GpuSet, Limit, MAX_AMOUNT, Name, Node, NodeId, Partition, Pool};
use duly_slurm::syntax::{expand_hosts, fold_hosts, parse_features};

use super::Pieces;
use crate::slurm::row::{Amounts, CPUS, GPUS, MEMORY, Row};

const MOST_NAMED: usize = 200;

pub(super) struct Layout {
    cluster: Cluster,
    pub size: Vec<Amounts>,
    /// Each host list's nodes, ascending.
    pub lists: HashMap<Name, Arc<[NodeId]>>,
    ids: HashMap<Name, NodeId>,
    partitions: BTreeMap<Name, usize>,
    /// How many nodes and partitions the configuration has.
    declared: (usize, usize),
    /// GPUs cannot be numbered anew beneath a job that runs.
    may_add_gpus: bool,
    enlarged: BTreeSet<NodeId>,
    lacks_gpus: bool,
}

impl Layout {
    pub fn new(mut cluster: Cluster, rows: &[Row], may_add_gpus: bool) -> Self {
        let declared = (cluster.nodes.len(), cluster.partitions.len());
        let named = |(id, node): (u32, &Node)| (node.name.clone(), NodeId(id));
        let mut ids: HashMap<_, _> = (0..).zip(&cluster.nodes).map(named).collect();
        let texts: HashSet<_> = rows.iter().filter_map(|row| row.nodes.as_ref()).collect();
        let hosts = |list: &Name| expand_hosts(list).unwrap_or_default();
        let new = texts.iter().flat_map(|list| hosts(list)).filter(|it| !ids.contains_key(&**it));
        let natural = |name: String| {
            (name.trim_end_matches(|it: char| it.is_ascii_digit()).to_owned(), name.len(), name)
        };
        let mut new: BTreeSet<_> = new.map(natural).collect();
        if new.is_empty() && cluster.nodes.is_empty() {
            new.insert(natural("machine".to_owned()));
        }
        for (.., name) in new {
            ids.insert(name.as_str().into(), NodeId(cluster.nodes.len() as u32));
            cluster.nodes.push(Node::new(name.into(), 1, 0));
        }
        let nodes_of = |list: &Name| {
            let nodes: BTreeSet<_> = hosts(list).iter().filter_map(|it| ids.get(&**it)).collect();
            (list.clone(), nodes.into_iter().copied().collect())
        };
        let lists = texts.into_iter().map(nodes_of).collect();

        let known = cluster.partitions.iter().map(|it| it.name.clone());
        let mut partitions: BTreeMap<_, _> = known.zip(0..).collect();
        let texts: BTreeSet<_> =
            rows.iter().filter(|it| !it.has_begun).map(|it| &it.partitions).collect();
        for name in texts.into_iter().flat_map(|list| list.split(',')) {
            partitions.entry(name.into()).or_insert_with(|| {
                let is_default = cluster.partitions.is_empty();
                cluster
                    .partitions
                    .push(Partition { is_default, ..Partition::new(name.into(), Vec::new()) });
                cluster.partitions.len() - 1
            });
        }
        let size = cluster.nodes.iter().map(|it| [it.cpus.into(), it.memory_mib, it.gpu_count()]);
        let (size, enlarged) = (size.collect(), BTreeSet::new());
        Self {
            cluster,
            size,
            lists,
            ids,
            partitions,
            declared,
            may_add_gpus,
            enlarged,
            lacks_gpus: false,
        }
    }

    pub fn is_declared(&self, node: NodeId) -> bool {
        node.index() < self.declared.0
    }

    /// What was looked up, if it agrees with the row.
    pub fn known_pieces(&self, row: &Row) -> Option<Pieces> {
        let shares = row.live.as_ref()?.shares.iter();
        let mut pieces: Pieces =
            shares.map(|(name, it)| Some((*self.ids.get(&**name)?, *it))).collect::<Option<_>>()?;
        pieces.sort_unstable();
        let listed = self.lists.get(row.nodes.as_ref()?)?;
        let cpus = || pieces.iter().map(|(_, amounts)| amounts[CPUS]);
        let agrees = pieces.iter().map(|(node, _)| node).eq(listed.iter())
            && cpus().all(|it| it > 0)
            && cpus().sum::<u64>() == row.amounts[CPUS];
        agrees.then_some(pieces)
    }

    fn partition_of(&self, row: &Row) -> Option<usize> {
        self.partitions.get(row.partitions.split(',').next()?).copied()
    }

    pub fn nodes_for(&self, row: &Row) -> Vec<NodeId> {
        let own = self.partition_of(row).map(|it| &self.cluster.partitions[it].nodes);
        let all = || (0..).map(NodeId).take(self.size.len()).collect();
        own.filter(|nodes| !nodes.is_empty()).cloned().unwrap_or_else(all)
    }

    /// Slurm started the job there, so a replay must be able to.
    pub fn admit(&mut self, row: &Row, nodes: &[NodeId]) {
        if let Some(place) = self.partition_of(row) {
            let partition = &mut self.cluster.partitions[place];
            for node in nodes {
                if let Err(place) = partition.nodes.binary_search(node) {
                    partition.nodes.insert(place, *node);
                }
            }
            let count = nodes.len() as u32;
            partition.max_time =
                partition.max_time.max(row.limit.unwrap_or(Limit::Finite(duly_core::Span(1))));
            partition.min_nodes = partition.min_nodes.min(count);
            partition.max_nodes = partition.max_nodes.map(|most| most.max(count));
        }
        let Some(features) = row.features.as_ref().and_then(|it| parse_features(it).ok()) else {
            return;
        };
        for node in nodes {
            let own = &mut self.cluster.nodes[node.index()].features;
            if !features.allow(own) {
                own.extend(features.0.iter().take(1).flatten().cloned());
                own.sort_unstable();
                own.dedup();
            }
        }
    }

    pub fn enlarge(&mut self, node: NodeId, resource: usize, amount: u64) {
        let (is_declared, size) = (self.is_declared(node), &mut self.size[node.index()][resource]);
        let most = match resource {
            CPUS => u32::MAX.into(),
            MEMORY => MAX_AMOUNT,
            _ if self.may_add_gpus => GpuSet::CAPACITY,
            _ => *size,
        };
        self.lacks_gpus |= resource == GPUS && amount > most;
        if amount.min(most) > *size {
            *size = amount.min(most);
            // Where memory is not scheduled, Slurm gives each job all of it.
            self.enlarged.extend((is_declared && resource != MEMORY).then_some(node));
        }
    }

    /// With each host list's nodes, and notes.
    pub fn finish(self) -> (Cluster, HashMap<Name, Arc<[NodeId]>>, Vec<String>) {
        let Self { mut cluster, size, declared: (nodes, partitions), .. } = self;
        for (node, size) in cluster.nodes.iter_mut().zip(size) {
            (node.cpus, node.memory_mib) = (size[CPUS] as u32, size[MEMORY]);
            let count = size[GPUS] - node.gpu_count();
            match node.pools.iter_mut().rfind(|pool| *pool.name == *GPU) {
                Some(pool) => pool.count += count,
                None if count > 0 => node.pools.push(Pool { name: GPU.into(), kind: None, count }),
                None => {}
            }
        }
        let all: Vec<_> = (0..).map(NodeId).take(cluster.nodes.len()).collect();
        for partition in
            cluster.partitions[partitions..].iter_mut().filter(|it| it.nodes.is_empty())
        {
            partition.nodes.clone_from(&all);
        }
        let say = |names: Vec<&Name>, what: &str| {
            let list: String = fold_hosts(&names).chars().take(MOST_NAMED).collect();
            (nodes > 0 && !names.is_empty()).then(|| format!("{what}: {list}"))
        };
        let notes = [
            say(
                cluster.nodes[nodes..].iter().map(|it| &it.name).collect(),
                "jobs ran on nodes that the configuration lacks, which were added",
            ),
            say(
                cluster.partitions[partitions..].iter().map(|it| &it.name).collect(),
                "jobs name partitions that the configuration lacks, which were added",
            ),
            say(
                self.enlarged.iter().map(|it| &cluster.nodes[it.index()].name).collect(),
                "jobs held more CPUs or GPUs at once than these nodes have, so they were enlarged (CPUs only for that time)",
            ),
            self.lacks_gpus.then(|| {
                "some jobs' GPUs have no place on their nodes, and are left out".to_owned()
            }),
        ];
        (cluster, self.lists, notes.into_iter().flatten().collect())
    }
}
