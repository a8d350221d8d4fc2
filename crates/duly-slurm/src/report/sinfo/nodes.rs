//! A node as reports describe it.

use std::rc::Rc;

use duly_core::{ClusterView, GPU, Node, NodeView, Partition, Pool};

use crate::report::engine::Value;
use crate::report::tres::Tres;

/// Some nodes, seen through one partition or through none.
#[derive(Clone)]
pub struct NodeRow {
    pub view: Rc<ClusterView>,
    /// A position in the cluster's partitions.
    pub partition: Option<usize>,
    /// Positions in the cluster's nodes, ascending.
    pub nodes: Vec<usize>,
}

#[derive(Clone, Copy)]
pub struct NodeUse<'a> {
    pub node: &'a Node,
    pub used: &'a NodeView,
}

/// In the order that sorting by state gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeState {
    Idle,
    Allocated,
    Mixed,
    NotResponding,
}

impl NodeRow {
    pub fn of_node(view: &Rc<ClusterView>, node: usize, partition: Option<usize>) -> Self {
        Self { view: Rc::clone(view), partition, nodes: vec![node] }
    }

    pub fn whole_partitions(view: &Rc<ClusterView>) -> impl Iterator<Item = Self> {
        view.cluster.partitions.iter().enumerate().map(|(at, partition)| Self {
            view: Rc::clone(view),
            partition: Some(at),
            nodes: partition.nodes.iter().map(|id| id.index()).collect(),
        })
    }

    pub fn partition(&self) -> Option<&Partition> {
        self.view.cluster.partitions.get(self.partition?)
    }

    pub fn all(&self) -> impl Iterator<Item = NodeUse<'_>> {
        let ClusterView { cluster, nodes, .. } = &*self.view;
        self.nodes
            .iter()
            .filter_map(|&at| Some(NodeUse { node: cluster.nodes.get(at)?, used: nodes.get(at)? }))
    }

    /// A value that all of the row's nodes share. Null if there is no node.
    pub fn each<'a>(&'a self, get: impl Fn(NodeUse<'a>) -> Value<'a>) -> Value<'a> {
        self.all().next().map_or(Value::Null, get)
    }

    pub fn of_partition<'a>(&'a self, get: impl Fn(&'a Partition) -> Value<'a>) -> Value<'a> {
        self.partition().map_or("n/a".into(), get)
    }

    /// The partitions of the row's first node.
    pub fn memberships(&self) -> Vec<&str> {
        let has_node = |partition: &&Partition| {
            let find = |&at| partition.nodes.binary_search_by_key(&at, |id| id.index()).is_ok();
            self.nodes.first().is_some_and(find)
        };
        self.view.cluster.partitions.iter().filter(has_node).map(|it| &*it.name).collect()
    }

    pub fn configured(&self) -> Tres<'_> {
        let mut tres = Tres { is_billed: true, ..Tres::default() };
        for NodeUse { node, .. } in self.all() {
            tres.add_node(node.cpus, node.memory_mib, node.pools.iter().map(|it| (it, it.count)));
        }
        tres
    }
}

impl<'a> NodeUse<'a> {
    pub fn state(self) -> NodeState {
        match self.used.used_cpus {
            _ if !self.used.is_ready => NodeState::NotResponding,
            0 => NodeState::Idle,
            used if used < self.node.cpus => NodeState::Mixed,
            _ => NodeState::Allocated,
        }
    }

    pub fn reason(self) -> Option<&'static str> {
        (!self.used.is_ready).then_some("Not responding")
    }

    /// Its CPUs that are allocated, idle and neither.
    pub fn cpus(self) -> [u32; 3] {
        let (used, free) =
            (self.used.used_cpus, self.node.cpus.saturating_sub(self.used.used_cpus));
        if self.used.is_ready { [used, free, 0] } else { [used, 0, free] }
    }

    pub fn features(self) -> String {
        self.node.features.join(",")
    }

    pub fn gres(self) -> String {
        let pools: Vec<_> =
            self.node.pools.iter().map(|pool| pool_text(pool, pool.count)).collect();
        pools.join(",")
    }

    /// As in `gpu:a100:2(IDX:0-1)`.
    pub fn gres_used(self) -> String {
        let mut first_device = 0u64;
        let spell = |(pool, used): (&Pool, u64)| {
            if *pool.name != *GPU {
                return pool_text(pool, used);
            }
            let own = first_device..first_device.saturating_add(pool.count);
            first_device = own.end;
            let devices = self.used.used_gpus.iter().filter(|it| own.contains(&u64::from(*it)));
            pool_text(pool, used) + &device_list(devices)
        };
        self.used_pools().map(spell).collect::<Vec<_>>().join(",")
    }

    pub fn configured(self) -> Tres<'a> {
        let (mut tres, node) = (Tres { is_billed: true, ..Tres::default() }, self.node);
        tres.add_node(node.cpus, node.memory_mib, node.pools.iter().map(|it| (it, it.count)));
        Tres { nodes: 0, ..tres }
    }

    pub fn allocated(self) -> Tres<'a> {
        let mut tres = Tres::default();
        tres.add_node(self.used.used_cpus, self.used.used_memory_mib, self.used_pools());
        Tres { nodes: 0, ..tres }
    }

    fn used_pools(self) -> impl Iterator<Item = (&'a Pool, u64)> {
        self.node.pools.iter().zip(self.used.used_pools.iter().copied())
    }
}

impl NodeState {
    pub fn short(self) -> &'static str {
        ["idle", "alloc", "mix", "down*"][self as usize]
    }

    pub fn long(self) -> &'static str {
        ["idle", "allocated", "mixed", "down*"][self as usize]
    }

    pub fn with_flags(self) -> &'static str {
        ["IDLE", "ALLOCATED", "MIXED", "DOWN+NOT_RESPONDING"][self as usize]
    }
}

pub fn pool_text(pool: &Pool, count: u64) -> String {
    match &pool.kind {
        Some(kind) => format!("{}:{kind}:{count}", pool.name),
        None => format!("{}:{count}", pool.name),
    }
}

pub fn device_list(devices: impl Iterator<Item = u32>) -> String {
    let list = crate::syntax::format_tasks(&devices.collect());
    format!("(IDX:{})", if list.is_empty() { "N/A" } else { &list })
}
