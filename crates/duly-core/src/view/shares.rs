use std::sync::Arc;

use crate::{Amounts, JobId, Name, PriorityWeights, Registry, Shares, Weights};

#[derive(Clone, Debug, PartialEq)]
pub struct AccountsView {
    pub cluster: Name,
    pub registry: Arc<Registry>,
    /// Depth first from the root, and among siblings users first, by name.
    pub shares: Vec<ShareRow>,
}

/// An account, or a user in one, under Fair Tree.
#[derive(Clone, Debug, PartialEq)]
pub struct ShareRow {
    pub account: Name,
    pub user: Option<Name>,
    /// The root's is 0.
    pub depth: u32,
    pub shares: Shares,
    /// Its part of its siblings' shares.
    pub normal_shares: f64,
    /// Billing units times seconds, decayed.
    pub usage: f64,
    /// Its part of its siblings' usage.
    pub effective_usage: f64,
    /// The first part over the second. Infinite with shares and no usage.
    pub level: f64,
    /// For users only: from above 0 to 1.
    pub fair_share: Option<f64>,
    /// What it has spent, decayed, in amount times minutes.
    pub spent_minutes: Amounts,
    /// What its running jobs may yet spend.
    pub running_minutes: Amounts,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PrioritiesView {
    /// Without them, the policy is not multifactor and there are no rows.
    pub weights: Option<PriorityWeights>,
    /// The jobs that wait and are eligible, by id.
    pub rows: Vec<PriorityRow>,
}

/// The factors are from 0 to 1, before their weights.
#[derive(Clone, Debug, PartialEq)]
pub struct PriorityRow {
    pub job: JobId,
    pub user: Name,
    pub account: Option<Name>,
    pub qos: Option<Name>,
    pub partition: Name,
    pub priority: u32,
    pub nice: i32,
    pub age: f64,
    pub fair_share: f64,
    pub size: f64,
    pub partition_factor: f64,
    pub qos_factor: f64,
    /// Its part of its partition's total, in billionths, for each resource that has a weight.
    pub resources: Weights,
}
