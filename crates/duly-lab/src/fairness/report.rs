//! The audit's public JSON.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Stamp;

/// Whose jobs count together.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Grouping {
    Account,
    // That which the job was submitted in, or a trace's field 13.
    Group,
    User,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fairness {
    pub as_of: Stamp,
    pub by: Grouping,
    /// The site keeps some of it from whoever asked.
    pub is_partial: bool,
    pub period: FairnessPeriod,
    /// What it is set beside.
    pub before: Option<FairnessPeriod>,
    /// For each row that has started jobs in both periods.
    pub shifts: Vec<WaitShift>,
    pub notes: Vec<String>,
}

/// Of the jobs that became eligible from `since` and before `until`, each followed to the present.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FairnessPeriod {
    pub since: Stamp,
    pub until: Stamp,
    /// The groups that waited beyond doubt longer than like jobs of others.
    pub flagged: Vec<String>,
    pub all: Option<WaitRow>,
    /// The flagged first, and then by what they received.
    pub groups: Vec<GroupRow>,
    pub groups_left_out: usize,
    pub partitions: Vec<WaitRow>,
    pub sizes: Vec<WaitRow>,
    pub spread: Option<WaitSpread>,
    /// The groups that received the least, up to a tenth of all in sum, and then the others.
    pub small_groups: Option<[WaitRow; 2]>,
    /// Urgent jobs, and then the others.
    pub urgent: Option<[WaitRow; 2]>,
}

/// From becoming eligible until the first start. The waits are those of the jobs that started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WaitRow {
    pub name: String,
    pub started: u64,
    pub waiting: u64,
    pub withdrawn: u64,
    pub mean_wait_s: Option<f64>,
    /// 95%, if its jobs are spread over enough of the period.
    pub mean_wait_interval_s: Option<[f64; 2]>,
    pub median_wait_s: Option<f64>,
    pub p90_wait_s: Option<f64>,
    pub max_wait_s: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GroupRow {
    #[serde(flatten)]
    pub waits: WaitRow,
    /// Its part of what was billed in the period, from 0 to 1.
    pub share_received: f64,
    /// Its part of the shares of the groups that ran or waited.
    pub share_due: f64,
    /// The part of the period in which it had a job waiting.
    pub time_waiting: f64,
    pub like_jobs: LikeJobs,
}

/// Of a group's jobs that were still waiting when a like job of another group arrived.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LikeJobs {
    pub verdict: FairnessVerdict,
    pub compared: u64,
    /// Those that such a job started before.
    pub passed: u64,
    pub mean_wait_s: Option<f64>,
    /// Had like jobs started in the order in which they came.
    pub mean_wait_in_turn_s: Option<f64>,
    /// The first over the second, with a minute added to each.
    pub ratio: Option<f64>,
    /// 95%.
    pub ratio_interval: Option<[f64; 2]>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FairnessVerdict {
    /// Too few of its jobs waited beside like ones.
    #[default]
    Untested,
    NotFlagged,
    Flagged,
}

/// Of the groups' mean waits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WaitSpread {
    /// Those with ten started jobs or more.
    pub groups: usize,
    pub shortest_s: f64,
    pub median_s: f64,
    pub longest_s: f64,
    /// 0 if all wait alike, and near 1 if one group does all of the waiting.
    pub gini: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WaitShift {
    pub of: ShiftOf,
    pub name: String,
    pub mean_wait_before_s: f64,
    pub mean_wait_s: f64,
    /// The two intervals do not overlap.
    pub is_clear: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ShiftOf {
    All,
    Group,
    Partition,
    Size,
    SmallGroups,
    Urgent,
}
