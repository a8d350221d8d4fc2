use std::mem::take;
use std::sync::Arc;

use duly_core::{
    Accounting, Closure, ClosureKind, Cluster, ClusterView, Margins, Name, Node, NodeView, Pool,
    Private, Reservation, Settings, Sockets, Span, Switch,
};

use super::{Decoded, Wire};
use crate::{DecodeError, pb};

enumeration!(ClosureKind, ClosureKind, "way to close a node": Drained, Down);
enumeration!(Private, Private, "kind of private data":
    Accounts, Events, Jobs, Nodes, Partitions, Reservations, Usage, Users);

record!(
    Node,
    Node {
        name,
        cpus,
        memory_mib,
        pools,
        features,
        hardware,
        zones,
        gpu_memory_mib,
        weight,
        sockets,
        declared_closed
    }
);
record!(Sockets, Sockets { count, cores_each, threads_a_core });
record!(Pool, Pool { name, kind, count });
record!(Switch, Switch { name, parent, nodes });
record!(Closure, Closure { kind, reason, by, at, ailment });
record!(NodeView, NodeUse { is_ready, closure, stopping_cpus }
    renamed { used_cpus: cpus, used_memory_mib: memory_mib, used_pools: pools, used_gpus: gpus });
record!(Accounting, Accounting { requires_membership, requires_granted_qos, bills_heaviest }
    renamed { half_life: half_life_ms });
record!(Reservation, Reservation {
    name, start, nodes, has_named_nodes, partition, users, accounts, is_maintenance, ignores_jobs,
    may_overlap
} renamed { duration: duration_ms, repeat: repeat_ms });

impl Wire for ClusterView {
    type Message = pb::Cluster;

    fn to_wire(&self) -> pb::Cluster {
        pb::Cluster {
            uses: self.nodes.to_wire(),
            policy: self.policy.to_wire(),
            policy_text: self.policy_text.to_wire(),
            concealed: self.concealed.to_wire(),
            reservations: self.reservations.to_wire(),
            used_licences: self.used_licences.clone(),
            ..self.cluster.to_wire()
        }
    }

    fn from_wire(mut message: pb::Cluster) -> Decoded<Self> {
        let pb::Cluster { nodes, uses, licences, used_licences, .. } = &message;
        if !nodes.iter().map(|it| it.pools.len()).eq(uses.iter().map(|it| it.pools.len())) {
            return Err(DecodeError("what is in use does not match the cluster's nodes".into()));
        }
        if licences.len() != used_licences.len() {
            return Err(DecodeError("what is in use does not match the cluster's licences".into()));
        }
        Ok(Self {
            nodes: Wire::from_wire(take(&mut message.uses))?,
            policy: take(&mut message.policy).into(),
            policy_text: take(&mut message.policy_text).into(),
            concealed: Wire::from_wire(take(&mut message.concealed))?,
            reservations: Wire::from_wire(take(&mut message.reservations))?,
            used_licences: take(&mut message.used_licences),
            cluster: Arc::from_wire(message)?,
        })
    }
}

impl Wire for Cluster {
    type Message = pb::Cluster;

    fn to_wire(&self) -> pb::Cluster {
        pb::Cluster {
            name: self.name.to_wire(),
            nodes: self.nodes.to_wire(),
            partitions: self.partitions.to_wire(),
            switches: self.switches.to_wire(),
            licences: self.licences.to_wire(),
            datasets: self.datasets.to_wire(),
            settings: Some(self.settings.to_wire()),
            ..pb::Cluster::default()
        }
    }

    fn from_wire(message: pb::Cluster) -> Decoded<Self> {
        check_positions(&message)?;
        Ok(Self {
            name: message.name.into(),
            nodes: Wire::from_wire(message.nodes)?,
            partitions: Wire::from_wire(message.partitions)?,
            switches: Wire::from_wire(message.switches)?,
            licences: Wire::from_wire(message.licences)?,
            datasets: Wire::from_wire(message.datasets)?,
            settings: Wire::required(message.settings, "list of settings")?,
        })
    }
}

/// Readers index one list by positions in another.
fn check_positions(cluster: &pb::Cluster) -> Decoded<()> {
    let pb::Cluster { nodes, partitions, switches, .. } = cluster;
    let check_nodes = |what: &str, name: &str, positions: &[u32]| {
        if positions.iter().all(|position| (*position as usize) < nodes.len()) {
            return Ok(());
        }
        Err(DecodeError(format!("the {what} {name:?} has a node that the cluster lacks")))
    };
    for partition in partitions {
        check_nodes("partition", &partition.name, &partition.nodes)?;
    }
    for (position, pb::Switch { name, parent, nodes }) in switches.iter().enumerate() {
        check_nodes("switch", name, nodes)?;
        if parent.is_some_and(|parent| !(position + 1..switches.len()).contains(&(parent as usize)))
        {
            return Err(DecodeError(format!("the parent of switch {name:?} does not follow it")));
        }
    }
    Ok(())
}

impl Wire for (ClosureKind, Name) {
    type Message = pb::DeclaredClosure;

    fn to_wire(&self) -> pb::DeclaredClosure {
        pb::DeclaredClosure { kind: self.0.to_wire(), reason: self.1.to_wire() }
    }

    fn from_wire(message: pb::DeclaredClosure) -> Decoded<Self> {
        Ok((Wire::from_wire(message.kind)?, message.reason.into()))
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
            accounting: Some(self.accounting.to_wire()),
            preemption: Some(self.preemption.to_wire()),
            requeues: self.requeues,
            cancels_failed_dependents: self.cancels_failed_dependents,
            max_switch_wait_ms: self.max_switch_wait.0,
            promises: Some(self.promises.to_wire()),
            forecasts: self.forecasts,
            mail_domain: self.mail_domain.to_wire(),
            default_mpi: self.default_mpi.to_wire(),
            withheld_limits: self.withheld_limits.to_wire(),
            private_data: self.private_data.to_wire(),
            on_nodes: Some(self.on_nodes.to_wire()),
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
            accounting: Wire::required(message.accounting, "list of accounting settings")?,
            preemption: Wire::required(message.preemption, "list of preemption settings")?,
            requeues: message.requeues,
            cancels_failed_dependents: message.cancels_failed_dependents,
            max_switch_wait: Span(message.max_switch_wait_ms),
            promises: Wire::required(message.promises, "list of promise settings")?,
            forecasts: message.forecasts,
            mail_domain: Wire::from_wire(message.mail_domain)?,
            default_mpi: Wire::from_wire(message.default_mpi)?,
            withheld_limits: Wire::from_wire(message.withheld_limits)?,
            private_data: Wire::from_wire(message.private_data)?,
            on_nodes: Option::from_wire(message.on_nodes)?.unwrap_or_default(),
        })
    }
}
