//! Where datasets lie, and where they may be used.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Site, repeated};
use crate::{Allocation, Cluster, Dataset, DatasetUse, Name, NodeId, Request, Span};

/// By name: a position in the cluster's `datasets`, and the nodes that hold it, ascending.
pub(super) type Holdings = BTreeMap<Name, (usize, Arc<[NodeId]>)>;

pub(super) fn holdings(cluster: &Cluster, ids: &BTreeMap<Name, NodeId>) -> Holdings {
    let mut zones = BTreeMap::<&Name, Vec<NodeId>>::new();
    for (id, node) in (0..).map(NodeId).zip(&cluster.nodes) {
        node.zones.iter().for_each(|zone| zones.entry(zone).or_default().push(id));
    }
    let entry = |(position, dataset): (usize, &Dataset)| {
        let of_zones = dataset.held_in.iter().filter_map(|zone| zones.get(zone)).flatten();
        let named = dataset.nodes.iter().filter_map(|name| ids.get(name));
        let holders: BTreeSet<_> = named.chain(of_zones).copied().collect();
        (dataset.name.clone(), (position, holders.into_iter().collect()))
    };
    cluster.datasets.iter().enumerate().map(entry).collect()
}

impl Cluster {
    /// A node or a zone that is not there is no error here, since an experiment may take nodes
    /// away. It holds nothing, and lets no job in.
    pub(super) fn check_datasets(&self) -> Result<(), String> {
        if self.datasets.len() > Dataset::MOST {
            return Err(format!("there may be {} datasets at most", Dataset::MOST));
        }
        if let Some(name) = repeated(self.datasets.iter().map(|it| &it.name)) {
            return Err(format!("dataset {name} is declared twice"));
        }
        match self.datasets.iter().find(|it| it.transfer_mib_per_s == 0) {
            Some(it) => Err(format!("the transfer rate of dataset {} is zero", it.name)),
            None => Ok(()),
        }
    }
}

impl Site {
    /// With the nodes that hold it.
    pub fn dataset(&self, name: &str) -> Option<(&Dataset, &Arc<[NodeId]>)> {
        let (position, holders) = self.holdings.get(name)?;
        Some((&self.cluster.datasets[*position], holders))
    }

    /// The job's dataset that may not be used on the node. One that is no longer declared may be
    /// used nowhere, since nothing says where it may.
    pub fn forbids<'r>(&self, request: &'r Request, node: NodeId) -> Option<&'r Name> {
        let is_allowed =
            |name| self.dataset(name).is_some_and(|it| it.0.may_be_used_on(self.node(node)));
        request.wants().data.iter().find(|name| !is_allowed(name))
    }

    pub fn dataset_uses(&self, request: &Request, allocation: &Allocation) -> Vec<DatasetUse> {
        let one = |name: &Name| {
            let (dataset, holders) = self.dataset(name)?;
            let is_held =
                allocation.shares.iter().all(|it| holders.binary_search(&it.node).is_ok());
            Some(DatasetUse {
                name: name.clone(),
                version: dataset.version.clone(),
                size_mib: dataset.size_mib,
                transfer: if is_held { Span::ZERO } else { dataset.transfer_time() },
            })
        };
        request.wants().data.iter().filter_map(one).collect()
    }
}
