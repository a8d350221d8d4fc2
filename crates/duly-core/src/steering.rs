//! Who changed the policy and why, and where a rollout stands. No pass reads any of this.

use std::sync::Arc;

use crate::{Canary, Guards, Name, Policy, State, Time, Uid};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Steering {
    /// Once a policy has been applied: the text that the configuration last gave. Giving that
    /// again changes nothing.
    pub configured: Option<Name>,
    pub rollout: Option<Rollout>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rollout {
    /// With no partitions, it has no stage for them.
    pub canary: Canary,
    pub baseline_version: u32,
    pub guards: Guards,
    pub stage: Stage,
    /// When the stage began.
    pub since: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The candidate decides nothing.
    Shadow,
    Partitions,
    Everywhere,
}

/// It follows the `PolicyActivated` that it explains, if it has one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Steered {
    pub event: PolicyEvent,
    /// The version whose policy is in force again.
    pub restores: Option<u32>,
    /// Without it, the guards acted.
    pub by: Option<Uid>,
    /// Their name, if admission had it.
    pub author: Option<Name>,
    pub reason: Name,
    /// As it is from now on.
    pub steering: Arc<Steering>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PolicyEvent {
    Configured,
    Applied,
    RolledBack,
    /// A rollout entered this stage, as it did the next two.
    Shadow,
    Partitions,
    Everywhere,
    Completed,
    /// A rollout ended in shadow.
    Abandoned,
}

/// What an administrator, or a rollout's guards, ask for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Steer {
    /// Refused as `Outdated` unless this is still in force.
    pub version: u32,
    /// From the guards, it is the `since` of the stage that they judged. It is never on the wire.
    pub judged: Option<Time>,
    pub reason: Name,
    pub manoeuvre: Manoeuvre,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Manoeuvre {
    Apply(Arc<Policy>),
    Restore { policy: Arc<Policy>, version: u32 },
    Begin { candidate: Arc<Policy>, partitions: Vec<Name>, guards: Guards },
    Advance,
    Abort,
}

impl State {
    pub fn steering(&self) -> &Steering {
        &self.steering
    }

    pub fn rollout(&self) -> Option<&Rollout> {
        self.steering.rollout.as_ref()
    }
}
