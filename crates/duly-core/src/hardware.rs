//! A cluster, checked and indexed for planning.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::shape::Recent;
use crate::{
    Cluster, GPU, GpuSet, JobId, Limit, MAX_LIMIT, Margins, Name, Node, NodeId, PartitionId, Span,
};

/// The most nodes in one cluster.
pub const MAX_NODES: usize = 100_000;
/// The most kinds of counted resource on one node.
pub const MAX_POOLS: usize = 32;
/// The most of any one resource on one node. Sums over a cluster then fit an `i64`.
pub const MAX_AMOUNT: u64 = 1 << 44;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Hardware {
    pub cluster: Arc<Cluster>,
    pub recent: Recent,
    node_ids: BTreeMap<Name, NodeId>,
    class_of: Vec<usize>,
    /// One node of each class. Nodes of a class differ only in name.
    samples: Vec<NodeId>,
    /// For each partition, its nodes by class.
    groups: Vec<Vec<Group>>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Group {
    pub class: usize,
    pub nodes: Vec<NodeId>,
}

impl Hardware {
    pub fn new(cluster: Arc<Cluster>) -> Result<Self, String> {
        cluster.check()?;
        let mut classes = BTreeMap::new();
        let (mut samples, mut class_of, mut node_ids) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (id, node) in (0..).map(NodeId).zip(&cluster.nodes) {
            let traits = (node.cpus, node.memory_mib, &node.pools, &node.features);
            class_of.push(*classes.entry(traits).or_insert_with(|| {
                samples.push(id);
                samples.len() - 1
            }));
            node_ids.insert(node.name.clone(), id);
        }
        let by_class = |nodes: &[NodeId]| {
            let mut groups = BTreeMap::<usize, Vec<NodeId>>::new();
            for node in nodes {
                groups.entry(class_of[node.index()]).or_default().push(*node);
            }
            groups.into_iter().map(|(class, nodes)| Group { class, nodes }).collect()
        };
        let groups = cluster.partitions.iter().map(|it| by_class(&it.nodes)).collect();
        Ok(Self { cluster, recent: Recent::default(), node_ids, class_of, samples, groups })
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.cluster.nodes[id.index()]
    }

    pub fn node_id(&self, name: &str) -> Option<NodeId> {
        self.node_ids.get(name).copied()
    }

    pub fn partition_id(&self, name: &str) -> Option<PartitionId> {
        let position = self.cluster.partitions.iter().position(|it| *it.name == *name)?;
        Some(PartitionId(position as u32))
    }

    pub fn class_of(&self, node: NodeId) -> usize {
        self.class_of[node.index()]
    }

    /// One node of each class, in the order of the classes.
    pub fn classes(&self) -> impl Iterator<Item = &Node> {
        self.samples.iter().map(|id| self.node(*id))
    }

    pub fn groups(&self, partition: PartitionId) -> &[Group] {
        &self.groups[partition.index()]
    }
}

impl Cluster {
    /// Says what is wrong with the cluster, if anything is.
    pub fn check(&self) -> Result<(), String> {
        if self.nodes.len() > MAX_NODES {
            return Err(format!("{} nodes are over the limit of {MAX_NODES}", self.nodes.len()));
        }
        if let Some(name) = repeated(self.nodes.iter().map(|node| &node.name)) {
            return Err(format!("node {name} is declared twice"));
        }
        if let Some(name) = repeated(self.partitions.iter().map(|partition| &partition.name)) {
            return Err(format!("partition {name} is declared twice"));
        }
        self.nodes.iter().try_for_each(Node::check)?;
        for partition in &self.partitions {
            let known = partition.nodes.last().is_none_or(|last| last.index() < self.nodes.len());
            let limits = [Some(partition.max_time), partition.default_time];
            if limits.into_iter().flatten().any(
                |it| matches!(it, Limit::Finite(span) if span <= Span::ZERO || span > MAX_LIMIT),
            ) {
                return Err(format!(
                    "partition {} has a time limit that is out of range",
                    partition.name
                ));
            }
            if !known || !partition.nodes.is_sorted_by(|a, b| a < b) {
                return Err(format!("partition {} has a bad list of nodes", partition.name));
            }
        }
        if !(JobId(1)..=JobId(JobId::MAX.0 / 2)).contains(&self.settings.first_job_id) {
            return Err(format!("the first job id must be from 1 to {}", JobId::MAX.0 / 2));
        }
        let margins = self.settings.margins;
        let allowed = Span::ZERO..=Margins::MAX;
        if [margins.launch, margins.grace, margins.cleanup].iter().any(|it| !allowed.contains(it)) {
            return Err("a margin must be from zero to one day".to_owned());
        }
        Ok(())
    }
}

impl Node {
    /// Says what is wrong with the node, if anything is.
    pub fn check(&self) -> Result<(), String> {
        let name = &self.name;
        let largest = self.pools.iter().map(|pool| pool.count).fold(self.memory_mib, u64::max);
        if self.cpus == 0 {
            Err(format!("node {name} has no CPUs"))
        } else if self.pools.len() > MAX_POOLS {
            Err(format!("node {name} has over {MAX_POOLS} kinds of counted resource"))
        } else if largest > MAX_AMOUNT {
            Err(format!("node {name} has {largest} of one resource; the limit is {MAX_AMOUNT}"))
        } else if self.gpu_count() > GpuSet::CAPACITY {
            Err(format!("node {name} has over {} GPUs", GpuSet::CAPACITY))
        } else if let Some(pool) =
            self.pools.iter().find(|it| it.name.eq_ignore_ascii_case(GPU) && *it.name != *GPU)
        {
            Err(format!("node {name} has the resource {}; write it as {GPU}", pool.name))
        } else if let Some((pool, _)) = repeated(self.pools.iter().map(|it| (&it.name, &it.kind))) {
            Err(format!("node {name} lists one kind of {pool} twice"))
        } else {
            Ok(())
        }
    }
}

pub(crate) fn repeated<T: Ord + Copy>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let mut seen = BTreeSet::new();
    items.find(|item| !seen.insert(*item))
}
