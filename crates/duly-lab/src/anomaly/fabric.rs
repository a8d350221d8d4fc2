//! Which switches a job's traffic goes through.

use std::collections::BTreeMap;
use std::iter::successors;

use duly_core::{Cluster, NodeId};

/// A switch goes by its position in the cluster's list.
pub(crate) struct Fabric<'a> {
    cluster: &'a Cluster,
    leaves: BTreeMap<NodeId, usize>,
}

impl<'a> Fabric<'a> {
    pub fn of(cluster: &'a Cluster) -> Self {
        let switches = cluster.switches.iter().enumerate();
        let plugs = switches.flat_map(|(at, it)| it.nodes.iter().map(move |node| (*node, at)));
        Self { cluster, leaves: plugs.collect() }
    }

    /// From its own switch up.
    pub fn above(&self, node: NodeId) -> impl Iterator<Item = usize> {
        let parent = |at: &usize| self.cluster.switches[*at].parent.map(|it| it as usize);
        successors(self.leaves.get(&node).copied(), parent)
    }

    pub fn is_beneath(&self, node: NodeId, switch: usize) -> bool {
        self.above(node).any(|it| it == switch)
    }

    /// Each comes with how many of the nodes are beneath it. Several nodes talk to each other, up
    /// to the lowest switch that joins them. One alone talks to the outside, by all above it.
    pub fn crossed(&self, nodes: &[NodeId]) -> BTreeMap<usize, usize> {
        let mut counts = BTreeMap::new();
        for switch in nodes.iter().flat_map(|node| self.above(*node)) {
            *counts.entry(switch).or_default() += 1;
        }
        let top = counts.iter().find(|it| *it.1 == nodes.len() && nodes.len() > 1).map(|it| *it.0);
        counts.retain(|switch, _| top.is_none_or(|top| *switch <= top));
        counts
    }
}
