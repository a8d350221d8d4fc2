//! What an operator sets: the cluster and its policy.

use std::sync::Arc;

use duly_core::{Cluster, JobId, Margins, Node, NodeId, Partition, Policy, Pool, Settings, Span};

use super::Sharing;
use super::field::{LimitRecord, records, required, text, texts};
use crate::error::Fallible;

message!(ClusterRecord {
    1 => name: String [string],
    2 => nodes: Vec<NodeRecord> [message, repeated],
    3 => partitions: Vec<PartitionRecord> [message, repeated],
    4 => settings: Option<SettingsRecord> [message, optional],
});

message!(NodeRecord {
    1 => name: String [string],
    2 => cpus: u32 [uint32],
    3 => memory_mib: u64 [uint64],
    4 => pools: Vec<PoolRecord> [message, repeated],
    5 => features: Vec<String> [string, repeated],
});

message!(PoolRecord {
    1 => name: String [string],
    2 => kind: Option<String> [string, optional],
    3 => count: u64 [uint64],
});

message!(PartitionRecord {
    1 => name: String [string],
    2 => nodes: Vec<u32> [uint32, repeated],
    3 => is_default: bool [bool],
    4 => max_time: Option<LimitRecord> [message, optional],
    5 => default_time: Option<LimitRecord> [message, optional],
});

message!(SettingsRecord {
    1 => first_job_id: u64 [uint64],
    2 => max_array_size: u32 [uint32],
    3 => default_memory_per_cpu_mib: Option<u64> [uint64, optional],
    4 => refuse_oversized: bool [bool],
    5 => launch_ms: i64 [int64],
    6 => grace_ms: i64 [int64],
    7 => cleanup_ms: i64 [int64],
});

message!(
    /// The parsed fields are kept beside the text, so recovery never depends on a parser.
    PolicyRecord {
        1 => name: String [string],
        2 => text: String [string],
        3 => order: u32 [uint32],
        4 => slots: u32 [uint32],
        5 => persist: bool [bool],
        6 => backfill: bool [bool],
    }
);

codes!(order_code, load_order, Order { 1 => Submission, 2 => ShortestLimit, });

impl From<&Cluster> for ClusterRecord {
    fn from(cluster: &Cluster) -> Self {
        Self {
            name: text(&cluster.name),
            nodes: records(&cluster.nodes),
            partitions: records(&cluster.partitions),
            settings: Some((&cluster.settings).into()),
        }
    }
}

impl ClusterRecord {
    pub fn load(self, sharing: &mut Sharing) -> Fallible<Arc<Cluster>> {
        let partitions = self.partitions.into_iter().map(|partition| partition.load(sharing));
        Ok(Arc::new(Cluster {
            partitions: partitions.collect::<Fallible<_>>()?,
            name: self.name.into(),
            nodes: self.nodes.into_iter().map(|node| node.load(sharing)).collect(),
            settings: required(self.settings, "settings")?.load(),
        }))
    }
}

impl From<&Node> for NodeRecord {
    fn from(node: &Node) -> Self {
        Self {
            name: text(&node.name),
            cpus: node.cpus,
            memory_mib: node.memory_mib,
            pools: records(&node.pools),
            features: texts(&node.features),
        }
    }
}

impl NodeRecord {
    fn load(self, sharing: &mut Sharing) -> Node {
        Node {
            name: sharing.name(&self.name),
            cpus: self.cpus,
            memory_mib: self.memory_mib,
            pools: self.pools.into_iter().map(|pool| pool.load(sharing)).collect(),
            features: sharing.names(&self.features),
        }
    }
}

impl From<&Pool> for PoolRecord {
    fn from(pool: &Pool) -> Self {
        Self { name: text(&pool.name), kind: pool.kind.as_ref().map(text), count: pool.count }
    }
}

impl PoolRecord {
    pub fn load(self, sharing: &mut Sharing) -> Pool {
        Pool {
            name: sharing.name(&self.name),
            kind: sharing.optional(self.kind),
            count: self.count,
        }
    }
}

impl From<&Partition> for PartitionRecord {
    fn from(partition: &Partition) -> Self {
        Self {
            name: text(&partition.name),
            nodes: partition.nodes.iter().map(|node| node.0).collect(),
            is_default: partition.is_default,
            max_time: Some(partition.max_time.into()),
            default_time: partition.default_time.map(Into::into),
        }
    }
}

impl PartitionRecord {
    fn load(self, sharing: &mut Sharing) -> Fallible<Partition> {
        Ok(Partition {
            name: sharing.name(&self.name),
            nodes: self.nodes.into_iter().map(NodeId).collect(),
            is_default: self.is_default,
            max_time: required(self.max_time, "partition's time limit")?.load(),
            default_time: self.default_time.map(LimitRecord::load),
        })
    }
}

impl From<&Settings> for SettingsRecord {
    fn from(settings: &Settings) -> Self {
        Self {
            first_job_id: settings.first_job_id.0,
            max_array_size: settings.max_array_size,
            default_memory_per_cpu_mib: settings.default_memory_per_cpu_mib,
            refuse_oversized: settings.refuse_oversized,
            launch_ms: settings.margins.launch.0,
            grace_ms: settings.margins.grace.0,
            cleanup_ms: settings.margins.cleanup.0,
        }
    }
}

impl SettingsRecord {
    fn load(self) -> Settings {
        Settings {
            first_job_id: JobId(self.first_job_id),
            max_array_size: self.max_array_size,
            default_memory_per_cpu_mib: self.default_memory_per_cpu_mib,
            refuse_oversized: self.refuse_oversized,
            margins: Margins {
                launch: Span(self.launch_ms),
                grace: Span(self.grace_ms),
                cleanup: Span(self.cleanup_ms),
            },
        }
    }
}

impl From<&Policy> for PolicyRecord {
    fn from(policy: &Policy) -> Self {
        Self {
            name: text(&policy.name),
            text: text(&policy.text),
            order: order_code(policy.order),
            slots: policy.slots,
            persist: policy.persist,
            backfill: policy.backfill,
        }
    }
}

impl PolicyRecord {
    pub fn load(self) -> Fallible<Arc<Policy>> {
        Ok(Arc::new(Policy {
            name: self.name.into(),
            text: self.text.into(),
            order: load_order(self.order)?,
            slots: self.slots,
            persist: self.persist,
            backfill: self.backfill,
        }))
    }
}
