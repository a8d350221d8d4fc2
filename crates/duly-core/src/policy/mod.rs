//! A policy is a few shared parts that steer the one scheduler, and rules for particular jobs.

mod align;
mod book;
mod canary;
mod defaults;
mod economy;
mod expression;
mod fairness;
mod file;
mod fit;
mod guards;
mod hours;
mod lint;
mod objectives;
mod placement;
mod price_lint;
mod prices;
mod profile;
mod rule;
mod selector;
mod tariff;
mod value;
mod vigilance;
mod window;

use std::sync::Arc;

pub use align::{Aligned, align};
pub(crate) use book::Judgement;
pub use book::Rulebook;
pub use canary::Canary;
pub use economy::{Economy, Excess, GpuMemory, Packing, Slices};
pub use expression::MOST_EXPRESSION_BYTES;
pub use fairness::Waiver;
pub use file::PolicyError;
pub use guards::{Guards, Tolerance};
pub use objectives::Objectives;
pub use prices::{Amount, Budget, BudgetPeriod, Price, Pricing};
pub(crate) use profile::Profile;
pub use profile::job_fields;
pub use rule::PolicyRule;
pub(crate) use tariff::{Item, Tariff};
pub use value::{Length, Mebibytes, Proportion};
pub use vigilance::{Reaction, Vigilance};

use crate::{Name, Span, Weights};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    pub name: Name,
    pub order: Order,
    /// For the multifactor order.
    pub weights: PriorityWeights,
    /// Each account keeps to a fixed pool: its shares' part of the cluster's CPUs and of its GPUs.
    pub has_pools: bool,
    /// How many waiting jobs of each partition hold a slot. `u32::MAX` is all of them.
    pub slots: u32,
    /// A lasting slot only ever moves earlier. Others are planned afresh at each pass.
    pub persist: bool,
    /// Every job is promised a start when it is submitted.
    pub promises_all: bool,
    /// Whether a job may start ahead of one that outranks it.
    pub backfill: bool,
    pub book: Arc<Rulebook>,
    /// During a rollout in some partitions, the baseline's holds in all.
    pub economy: Arc<Economy>,
    /// The file that it was read from, as written.
    pub text: Name,
    /// During a rollout. `book` then has the rules of both, and [`Policy::over`] gives the settings.
    pub canary: Option<Arc<Canary>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    /// First come, first served.
    Submission,
    /// Shortest time limit first.
    ShortestLimit,
    /// By the weights of `[priority]`.
    Multifactor,
    /// Shortest predicted run time first, with ageing.
    Predicted,
}

/// A job's priority is the sum of its factors, each from 0 to 1, times these, less its nice value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PriorityWeights {
    pub age: u32,
    pub fair_share: u32,
    pub size: u32,
    pub partition: u32,
    pub qos: u32,
    /// Whole numbers, for the job's part of its partition's total of each resource.
    pub resources: Weights,
    /// The age at which that factor reaches 1.
    pub max_age: Span,
    pub favours_small: bool,
    /// The size factor is divided by the job's limit in minutes.
    pub size_by_time: bool,
    /// How often a sweep of the queue begins.
    pub period: Span,
}

impl Default for PriorityWeights {
    fn default() -> Self {
        Self {
            age: 0,
            fair_share: 0,
            size: 0,
            partition: 0,
            qos: 0,
            resources: Weights::new(),
            max_age: Span::days(7),
            favours_small: false,
            size_by_time: false,
            period: Span::minutes(5),
        }
    }
}

const SHIPPED: &[(&str, &str)] = &[
    ("conservative", include_str!("../../policies/conservative.toml")),
    ("default", include_str!("../../policies/default.toml")),
    ("easy", include_str!("../../policies/easy.toml")),
    ("fcfs", include_str!("../../policies/fcfs.toml")),
    ("guaranteed", include_str!("../../policies/guaranteed.toml")),
    ("multifactor", include_str!("../../policies/multifactor.toml")),
    ("sjf", include_str!("../../policies/sjf.toml")),
    ("static", include_str!("../../policies/static.toml")),
];

impl Policy {
    pub fn shipped(name: &str) -> Option<Self> {
        let (_, text) = SHIPPED.iter().find(|(shipped, _)| *shipped == name)?;
        Some(Self::parse(text).expect("shipped policies are valid"))
    }

    pub fn shipped_names() -> impl Iterator<Item = &'static str> {
        SHIPPED.iter().map(|(name, _)| *name)
    }
}

impl Default for Policy {
    /// The policy of a cluster that names none.
    fn default() -> Self {
        Self::shipped("default").expect("the default policy is shipped")
    }
}
