//! Records for reading. They name nodes and partitions, so they outlast any configuration.

mod census;
mod choices;
mod cluster;
mod costs;
mod foreign;
mod fragmentation;
mod job;
mod listing;
mod neighbours;
mod read;
mod reasons;
mod rivals;
mod shares;
mod sight;
mod stranded;
mod unknown_names;
mod words;

pub use census::{Census, Demand, Headcount, Hindrance, NodeState, Supply};
pub use choices::Forgone;
pub use cluster::{ClusterView, NodeView};
pub use costs::{BudgetLevel, BudgetUse, CostOutlook, Estimate};
pub use fragmentation::Fragmentation;
pub use job::{
    ArrayView, Detail, GpuShare, JobView, Phase, Planned, Reason, RunView, ShareView, Size, Status,
};
pub(crate) use read::Reader;
pub use rivals::Lead;
pub use shares::{AccountsView, PrioritiesView, PriorityRow, ShareRow};
pub use sight::Sight;
