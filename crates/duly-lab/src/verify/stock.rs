//! Everything that the cluster counts, and who holds or awaits each.

use std::collections::BTreeMap;

use duly_core::{Allocation, Cluster, GPU, JobId, Name, NodeId, Pool, PoolShare, Time};

use super::shards::{Seat, Sharers};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Cpus,
    Gpus,
    Other,
}

/// One node's CPUs, its memory or one of its pools, or one of the cluster's licences.
pub struct Counter {
    pub kind: Kind,
    what: Name,
    node: Option<Name>,
    pub capacity: u128,
    pub used: u128,
    /// What running jobs hold, by release time. Suspended jobs have none, and are not here.
    pub releases: BTreeMap<(Time, JobId), u64>,
    /// By start, each with its end and its amount.
    pub slots: BTreeMap<(Time, JobId), (Time, u64)>,
}

/// Amounts, each with the position of its counter.
pub type Claims = Vec<(usize, u64)>;

#[derive(Default)]
pub struct Stock {
    pub counters: Vec<Counter>,
    /// Where each node's counters begin, and then where the licences do.
    firsts: Vec<usize>,
    /// The devices in use on each node.
    pub gpus: Vec<u64>,
    /// Those of them that are shared.
    pub shared: BTreeMap<(NodeId, u32), Sharers>,
}

impl Counter {
    pub fn name(&self) -> String {
        match &self.node {
            Some(node) => format!("{} on node {node}", self.what),
            None => format!("{} licences", self.what),
        }
    }
}

impl Stock {
    pub fn new(cluster: &Cluster) -> Self {
        let counter = |kind, what: &Name, node: Option<&Name>, capacity: u64| Counter {
            kind,
            what: what.clone(),
            node: node.cloned(),
            capacity: capacity.into(),
            used: 0,
            releases: BTreeMap::new(),
            slots: BTreeMap::new(),
        };
        let (cpus, memory) = ("CPUs".into(), "MiB of memory".into());
        let (mut counters, mut firsts) = (Vec::new(), Vec::new());
        for node in &cluster.nodes {
            let name = Some(&node.name);
            firsts.push(counters.len());
            counters.push(counter(Kind::Cpus, &cpus, name, node.cpus.into()));
            counters.push(counter(Kind::Other, &memory, name, node.memory_mib));
            for pool in &node.pools {
                let kind = if *pool.name == *GPU { Kind::Gpus } else { Kind::Other };
                counters.push(counter(kind, &pool.name, name, pool.count));
            }
        }
        firsts.push(counters.len());
        let licences = cluster.licences.iter();
        counters.extend(licences.map(|it| counter(Kind::Other, &it.name, None, it.count)));
        Self { counters, firsts, gpus: vec![0; cluster.nodes.len()], shared: BTreeMap::new() }
    }

    /// `None` if the allocation names something that the cluster lacks, or a node twice.
    pub fn claims(&self, allocation: &Allocation) -> Option<Claims> {
        let mut claims = Vec::new();
        for share in &allocation.shares {
            let (first, end) = self.counters_of(share.node)?;
            claims.extend([(first, share.cpus.into()), (first + 1, share.memory_mib)]);
            for held in &share.pools {
                claims.push((
                    Some(first + 2 + held.pool as usize).filter(|it| *it < end)?,
                    held.count,
                ));
            }
        }
        for held in &allocation.licences {
            let position = self.firsts.last()? + held.pool as usize;
            claims.push((self.counters.get(position).and(Some(position))?, held.count));
        }
        let is_ordered = claims.is_sorted_by(|a, b| a.0 < b.0);
        claims.retain(|(_, amount)| *amount > 0);
        (is_ordered && !allocation.shares.is_empty()).then_some(claims)
    }

    pub fn gpu_counter(&self, seat: &Seat) -> usize {
        self.firsts[seat.node.index()] + 2 + seat.gpu_pool
    }

    fn counters_of(&self, node: NodeId) -> Option<(usize, usize)> {
        Some((*self.firsts.get(node.index())?, *self.firsts.get(node.index() + 1)?))
    }
}

/// Finds an allocation's resources by name in another cluster.
pub fn carried(
    allocation: &Allocation,
    old: &Cluster,
    new: &Cluster,
    node_id: impl Fn(&str) -> Option<NodeId>,
) -> Option<Allocation> {
    let mut carried = allocation.clone();
    let partition = &old.partitions.get(allocation.partition.index())?.name;
    carried.partition.0 = new.partitions.iter().position(|it| it.name == *partition)? as u32;
    let renumber = |held: &mut [PoolShare], old: &[Pool], new: &[Pool]| {
        for held in held.iter_mut() {
            let was = old.get(held.pool as usize)?;
            held.pool =
                new.iter().position(|it| it.name == was.name && it.kind == was.kind)? as u32;
        }
        held.sort_unstable_by_key(|it| it.pool);
        Some(())
    };
    for share in &mut carried.shares {
        let was = old.nodes.get(share.node.index())?;
        share.node = node_id(&was.name)?;
        renumber(&mut share.pools, &was.pools, &new.nodes.get(share.node.index())?.pools)?;
    }
    carried.shares.sort_unstable_by_key(|share| share.node);
    renumber(&mut carried.licences, &old.licences, &new.licences)?;
    Some(carried)
}
