//! Which role each change to the cluster takes.

use super::coordinating;
use crate::{Caller, Change, Cluster, Edit, Node, Partition, Refusal, RefusalKind, Role, State};

pub(super) fn denied(message: impl Into<String>) -> Refusal {
    Refusal::new(RefusalKind::NotPermitted, message)
}

pub(super) fn check(state: &State, caller: &Caller, change: &Change) -> Result<(), Refusal> {
    let (role, message) = match change {
        Change::CloseNodes { nodes, .. } | Change::OpenNodes(nodes)
            if caller.root_of().is_some_and(|own| nodes.iter().all(|it| it == own)) =>
        {
            return Ok(());
        }
        Change::Steer(_) => (Role::Administrator, "only an administrator may change the policy"),
        Change::Configure { .. } | Change::Rearrange(_) if !caller.is_administrator() => {
            (Role::Administrator, "only an administrator may change partitions or the policy")
        }
        // Settings name programs that root runs.
        Change::Configure { cluster, .. } | Change::Rearrange(cluster)
            if !has_same_ground(cluster, state.cluster()) =>
        {
            (
                Role::Owner,
                "only the cluster's owner may change its nodes, its settings or how jobs are launched",
            )
        }
        Change::Registry { .. } => {
            (Role::Coordinator, "only an operator or a coordinator may change accounts")
        }
        _ => (Role::Operator, "only an operator may change the cluster"),
    };
    if caller.role >= role { Ok(()) } else { Err(denied(message)) }
}

fn has_same_ground(new: &Cluster, old: &Cluster) -> bool {
    let is_same = |(new, old): (&Node, &Node)| {
        *new == Node { features: new.features.clone(), weight: new.weight, ..old.clone() }
    };
    // A partition's container runs with the rights of every job in it.
    let launches_alike = |new: &Partition| {
        let old = old.partitions.iter().find(|it| it.name == new.name);
        new.launching == old.map(|it| it.launching.clone()).unwrap_or_default()
    };
    (&new.name, &new.settings, new.nodes.len()) == (&old.name, &old.settings, old.nodes.len())
        && new.nodes.iter().zip(&old.nodes).all(is_same)
        && new.partitions.iter().all(launches_alike)
}

/// The edits to make. A coordinator's may differ from those that were asked for.
pub(super) fn permitted_edits(
    state: &State,
    caller: &Caller,
    edits: Vec<Edit>,
) -> Result<Vec<Edit>, Refusal> {
    if !caller.is_administrator() && edits.iter().any(|it| matches!(it, Edit::Level(..))) {
        return Err(denied("only an administrator may give or take an AdminLevel"));
    }
    if caller.is_operator() { Ok(edits) } else { coordinating::permitted(state, caller, edits) }
}
