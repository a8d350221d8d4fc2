//! What operators change, apart from jobs.

use crate::{ClosureKind, Cluster, Edit, Features, Name, Policy, Reservation};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Refused if it would take anything from a running job.
    Configure {
        cluster: Box<Cluster>,
        policy: Box<Policy>,
    },
    /// Refused as `Outdated` unless the registry still has this version.
    Registry {
        version: u64,
        edits: Vec<Edit>,
    },
    /// With no nodes, it gets `node_count` of them that have the `features`, or else all of its
    /// partition's. With no name, it gets one.
    Reserve {
        reservation: Box<Reservation>,
        node_count: Option<u32>,
        features: Features,
        is_new: bool,
    },
    Unreserve(Name),
    CloseNodes {
        nodes: Vec<Name>,
        kind: ClosureKind,
        reason: Name,
    },
    OpenNodes(Vec<Name>),
}
