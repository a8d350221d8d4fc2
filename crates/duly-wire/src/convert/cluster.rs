use std::sync::Arc;

use duly_core::{
    Cluster, ClusterView, GpuSet, Margins, Node, NodeId, NodeView, Partition, Pool, Settings, Span,
};

use super::{Decoded, Wire};
use crate::{DecodeError, pb};

impl Wire for ClusterView {
    type Message = pb::Cluster;

    fn to_wire(&self) -> pb::Cluster {
        pb::Cluster {
            name: self.cluster.name.to_wire(),
            nodes: self.cluster.nodes.to_wire(),
            partitions: self.cluster.partitions.to_wire(),
            settings: Some(self.cluster.settings.to_wire()),
            uses: self.nodes.to_wire(),
            policy: self.policy.to_wire(),
            policy_text: self.policy_text.to_wire(),
        }
    }

    fn from_wire(message: pb::Cluster) -> Decoded<Self> {
        check_positions(&message)?;
        let cluster = Arc::new(Cluster {
            name: message.name.into(),
            nodes: Wire::from_wire(message.nodes)?,
            partitions: Wire::from_wire(message.partitions)?,
            settings: Wire::required(message.settings, "list of settings")?,
        });
        Ok(Self {
            cluster,
            nodes: Wire::from_wire(message.uses)?,
            policy: message.policy.into(),
            policy_text: message.policy_text.into(),
        })
    }
}

/// Readers index one list by positions in another.
fn check_positions(cluster: &pb::Cluster) -> Decoded<()> {
    let pb::Cluster { nodes, uses, partitions, .. } = cluster;
    if !nodes.iter().map(|it| it.pools.len()).eq(uses.iter().map(|it| it.pools.len())) {
        return Err(DecodeError("what is in use does not match the cluster's nodes".into()));
    }
    let is_stray = |position: &u32| *position as usize >= nodes.len();
    match partitions.iter().find(|partition| partition.nodes.iter().any(is_stray)) {
        Some(partition) => Err(DecodeError(format!(
            "the partition {:?} has a node that the cluster lacks",
            partition.name
        ))),
        None => Ok(()),
    }
}

impl Wire for Node {
    type Message = pb::Node;

    fn to_wire(&self) -> pb::Node {
        pb::Node {
            name: self.name.to_wire(),
            cpus: self.cpus,
            memory_mib: self.memory_mib,
            pools: self.pools.to_wire(),
            features: self.features.to_wire(),
        }
    }

    fn from_wire(message: pb::Node) -> Decoded<Self> {
        Ok(Self {
            name: message.name.into(),
            cpus: message.cpus,
            memory_mib: message.memory_mib,
            pools: Wire::from_wire(message.pools)?,
            features: Wire::from_wire(message.features)?,
        })
    }
}

impl Wire for Pool {
    type Message = pb::Pool;

    fn to_wire(&self) -> pb::Pool {
        pb::Pool { name: self.name.to_wire(), kind: self.kind.to_wire(), count: self.count }
    }

    fn from_wire(pb::Pool { name, kind, count }: pb::Pool) -> Decoded<Self> {
        Ok(Self { name: name.into(), kind: kind.map(Into::into), count })
    }
}

impl Wire for NodeView {
    type Message = pb::NodeUse;

    fn to_wire(&self) -> pb::NodeUse {
        pb::NodeUse {
            is_ready: self.is_ready,
            cpus: self.used_cpus,
            memory_mib: self.used_memory_mib,
            pools: self.used_pools.clone(),
            gpus: self.used_gpus.0,
        }
    }

    fn from_wire(message: pb::NodeUse) -> Decoded<Self> {
        Ok(Self {
            is_ready: message.is_ready,
            used_cpus: message.cpus,
            used_memory_mib: message.memory_mib,
            used_pools: message.pools,
            used_gpus: GpuSet(message.gpus),
        })
    }
}

impl Wire for Partition {
    type Message = pb::Partition;

    fn to_wire(&self) -> pb::Partition {
        pb::Partition {
            name: self.name.to_wire(),
            nodes: self.nodes.iter().map(|node| node.0).collect(),
            is_default: self.is_default,
            max_time: Some(self.max_time.to_wire()),
            default_time: self.default_time.to_wire(),
        }
    }

    fn from_wire(message: pb::Partition) -> Decoded<Self> {
        Ok(Self {
            name: message.name.into(),
            nodes: message.nodes.into_iter().map(NodeId).collect(),
            is_default: message.is_default,
            max_time: Wire::required(message.max_time, "partition's time limit")?,
            default_time: Wire::from_wire(message.default_time)?,
        })
    }
}

impl Wire for Settings {
    type Message = pb::Settings;

    fn to_wire(&self) -> pb::Settings {
        pb::Settings {
            first_job_id: self.first_job_id.0,
            max_array_size: self.max_array_size,
            default_memory_per_cpu_mib: self.default_memory_per_cpu_mib,
            refuse_oversized: self.refuse_oversized,
            launch_margin_ms: self.margins.launch.0,
            grace_ms: self.margins.grace.0,
            cleanup_margin_ms: self.margins.cleanup.0,
        }
    }

    fn from_wire(message: pb::Settings) -> Decoded<Self> {
        Ok(Self {
            first_job_id: Wire::from_wire(message.first_job_id)?,
            max_array_size: message.max_array_size,
            default_memory_per_cpu_mib: message.default_memory_per_cpu_mib,
            refuse_oversized: message.refuse_oversized,
            margins: Margins {
                launch: Span(message.launch_margin_ms),
                grace: Span(message.grace_ms),
                cleanup: Span(message.cleanup_margin_ms),
            },
        })
    }
}
