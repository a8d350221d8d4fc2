//! The cluster, as an operator declares it.

use std::sync::Arc;

use duly_core::{
    Accounting, Cluster, JobId, Margins, Node, NodeId, Pool, Settings, Sockets, Span, Switch,
};

use super::Sharing;
use super::dataset::DatasetRecord;
use super::field::{records, required, text, texts};
use super::node_rules::NodeRulesRecord;
use super::partition::PartitionRecord;
use super::preemption::PreemptionRecord;
use super::promise::PromiseSettingsRecord;
use super::reservation::{closure_code, load_closure_kind};
use crate::error::Fallible;

message!(ClusterRecord {
    1 => name: String [string],
    2 => nodes: Vec<NodeRecord> [message, repeated],
    3 => partitions: Vec<PartitionRecord> [message, repeated],
    4 => settings: Option<SettingsRecord> [message, optional],
    5 => switches: Vec<SwitchRecord> [message, repeated],
    6 => licences: Vec<PoolRecord> [message, repeated],
    7 => datasets: Vec<DatasetRecord> [message, repeated],
});

message!(NodeRecord {
    1 => name: String [string],
    2 => cpus: u32 [uint32],
    3 => memory_mib: u64 [uint64],
    4 => pools: Vec<PoolRecord> [message, repeated],
    5 => features: Vec<String> [string, repeated],
    6 => weight: u32 [uint32],
    7 => sockets: Option<SocketsRecord> [message, optional],
    8 => declared_closed: Option<u32> [uint32, optional],
    9 => declared_reason: String [string],
    10 => hardware: Option<String> [string, optional],
    11 => zones: Vec<String> [string, repeated],
    12 => gpu_memory: Vec<GpuMemoryRecord> [message, repeated],
});

message!(GpuMemoryRecord {
    1 => kind: Option<String> [string, optional],
    2 => mib: u64 [uint64],
});

message!(PoolRecord {
    1 => name: String [string],
    2 => kind: Option<String> [string, optional],
    3 => count: u64 [uint64],
});

message!(SocketsRecord {
    1 => count: u32 [uint32],
    2 => cores_each: u32 [uint32],
    3 => threads_a_core: u32 [uint32],
});

message!(SwitchRecord {
    1 => name: String [string],
    2 => parent: Option<u32> [uint32, optional],
    3 => nodes: Vec<u32> [uint32, repeated],
});

message!(SettingsRecord {
    1 => first_job_id: u64 [uint64],
    2 => max_array_size: u32 [uint32],
    3 => default_memory_per_cpu_mib: Option<u64> [uint64, optional],
    4 => refuse_oversized: bool [bool],
    5 => launch_ms: i64 [int64],
    6 => grace_ms: i64 [int64],
    7 => cleanup_ms: i64 [int64],
    8 => requires_membership: bool [bool],
    9 => requires_granted_qos: bool [bool],
    10 => half_life_ms: Option<i64> [int64, optional],
    11 => bills_heaviest: bool [bool],
    12 => preemption: Option<PreemptionRecord> [message, optional],
    13 => requeues: bool [bool],
    14 => cancels_failed_dependents: bool [bool],
    15 => max_switch_wait_ms: i64 [int64],
    16 => promises: Option<PromiseSettingsRecord> [message, optional],
    17 => forecasts: bool [bool],
    18 => default_mpi: Option<String> [string, optional],
    19 => withheld_limits: Vec<String> [string, repeated],
    20 => mail_domain: Option<String> [string, optional],
    21 => on_nodes: Option<NodeRulesRecord> [message, optional],
    40 => private_data: Vec<u32> [uint32, repeated],
});

codes!(private_code, load_private, Private {
    1 => Accounts, 2 => Events, 3 => Jobs, 4 => Nodes, 5 => Partitions, 6 => Reservations,
    7 => Usage, 8 => Users,
});

impl From<&Cluster> for ClusterRecord {
    fn from(cluster: &Cluster) -> Self {
        Self {
            name: text(&cluster.name),
            nodes: records(&cluster.nodes),
            partitions: records(&cluster.partitions),
            settings: Some((&cluster.settings).into()),
            switches: records(&cluster.switches),
            licences: records(&cluster.licences),
            datasets: records(&cluster.datasets),
        }
    }
}

impl ClusterRecord {
    pub fn load(self, sharing: &mut Sharing) -> Fallible<Arc<Cluster>> {
        let partitions = self.partitions.into_iter().map(|partition| partition.load(sharing));
        Ok(Arc::new(Cluster {
            partitions: partitions.collect::<Fallible<_>>()?,
            name: self.name.into(),
            nodes: self
                .nodes
                .into_iter()
                .map(|node| node.load(sharing))
                .collect::<Fallible<_>>()?,
            switches: self.switches.into_iter().map(SwitchRecord::load).collect(),
            licences: self.licences.into_iter().map(|pool| pool.load(sharing)).collect(),
            datasets: self.datasets.into_iter().map(|it| it.load(sharing)).collect(),
            settings: required(self.settings, "settings")?.load()?,
        }))
    }
}

impl From<&Node> for NodeRecord {
    fn from(node: &Node) -> Self {
        let closed = node.declared_closed.as_ref();
        let gpu_memory = node
            .gpu_memory_mib
            .iter()
            .map(|(kind, mib)| GpuMemoryRecord { kind: kind.as_ref().map(text), mib: *mib });
        Self {
            name: text(&node.name),
            cpus: node.cpus,
            memory_mib: node.memory_mib,
            pools: records(&node.pools),
            features: texts(&node.features),
            hardware: node.hardware.as_ref().map(text),
            zones: texts(&node.zones),
            gpu_memory: gpu_memory.collect(),
            weight: node.weight,
            sockets: node.sockets.map(|Sockets { count, cores_each, threads_a_core }| {
                SocketsRecord { count, cores_each, threads_a_core }
            }),
            declared_closed: closed.map(|(kind, _)| closure_code(*kind)),
            declared_reason: closed.map(|(_, reason)| text(reason)).unwrap_or_default(),
        }
    }
}

impl NodeRecord {
    fn load(self, sharing: &mut Sharing) -> Fallible<Node> {
        let closed = self.declared_closed.map(load_closure_kind).transpose()?;
        Ok(Node {
            name: sharing.name(&self.name),
            cpus: self.cpus,
            memory_mib: self.memory_mib,
            pools: self.pools.into_iter().map(|pool| pool.load(sharing)).collect(),
            features: sharing.names(&self.features),
            hardware: sharing.optional(self.hardware),
            zones: sharing.names(&self.zones),
            gpu_memory_mib: self
                .gpu_memory
                .into_iter()
                .map(|it| (sharing.optional(it.kind), it.mib))
                .collect(),
            weight: self.weight,
            sockets: self.sockets.map(|SocketsRecord { count, cores_each, threads_a_core }| {
                Sockets { count, cores_each, threads_a_core }
            }),
            declared_closed: closed.map(|kind| (kind, sharing.name(&self.declared_reason))),
        })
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

impl From<&Switch> for SwitchRecord {
    fn from(Switch { name, parent, nodes }: &Switch) -> Self {
        Self { name: text(name), parent: *parent, nodes: nodes.iter().map(|node| node.0).collect() }
    }
}

impl SwitchRecord {
    fn load(self) -> Switch {
        let nodes = self.nodes.into_iter().map(NodeId).collect();
        Switch { name: self.name.into(), parent: self.parent, nodes }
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
            requires_membership: settings.accounting.requires_membership,
            requires_granted_qos: settings.accounting.requires_granted_qos,
            half_life_ms: settings.accounting.half_life.map(|span| span.0),
            bills_heaviest: settings.accounting.bills_heaviest,
            preemption: Some((&settings.preemption).into()),
            requeues: settings.requeues,
            cancels_failed_dependents: settings.cancels_failed_dependents,
            max_switch_wait_ms: settings.max_switch_wait.0,
            promises: Some((&settings.promises).into()),
            forecasts: settings.forecasts,
            mail_domain: settings.mail_domain.as_ref().map(text),
            default_mpi: settings.default_mpi.as_ref().map(text),
            withheld_limits: texts(&settings.withheld_limits),
            private_data: settings.private_data.iter().copied().map(private_code).collect(),
            on_nodes: Some((&settings.on_nodes).into()),
        }
    }
}

impl SettingsRecord {
    fn load(self) -> Fallible<Settings> {
        Ok(Settings {
            first_job_id: JobId(self.first_job_id),
            max_array_size: self.max_array_size,
            default_memory_per_cpu_mib: self.default_memory_per_cpu_mib,
            refuse_oversized: self.refuse_oversized,
            margins: Margins {
                launch: Span(self.launch_ms),
                grace: Span(self.grace_ms),
                cleanup: Span(self.cleanup_ms),
            },
            accounting: Accounting {
                requires_membership: self.requires_membership,
                requires_granted_qos: self.requires_granted_qos,
                half_life: self.half_life_ms.map(Span),
                bills_heaviest: self.bills_heaviest,
            },
            preemption: required(self.preemption, "rules of preemption")?.load()?,
            requeues: self.requeues,
            cancels_failed_dependents: self.cancels_failed_dependents,
            max_switch_wait: Span(self.max_switch_wait_ms),
            promises: self.promises.map(PromiseSettingsRecord::load).unwrap_or_default(),
            forecasts: self.forecasts,
            mail_domain: self.mail_domain.map(Into::into),
            default_mpi: self.default_mpi.map(Into::into),
            withheld_limits: self.withheld_limits.into_iter().map(Into::into).collect(),
            private_data: self
                .private_data
                .into_iter()
                .map(load_private)
                .collect::<Fallible<_>>()?,
            on_nodes: self.on_nodes.map(NodeRulesRecord::load).transpose()?.unwrap_or_default(),
        })
    }
}
