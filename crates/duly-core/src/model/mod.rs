//! Plain data: what a cluster, a job and an allocation are.

mod allocation;
mod array;
mod cluster;
mod company;
mod dataset;
mod dependency;
mod ending;
mod fairness;
mod forecast;
mod hardware;
mod job;
mod labels;
mod launching;
mod limits;
mod money;
mod node_rules;
mod omitted;
mod part;
mod preemption;
mod private;
mod promise;
mod registry;
mod request;
mod reservation;
mod resource;
mod sharding;
mod slicing;
mod step;
mod tasks;
mod time;
mod treatment;
mod usage;
mod wants;

pub use allocation::{Allocation, GpuSet, PoolShare, Share, Slot};
pub use array::{Array, Progress, TaskSet, Tasks};
pub use cluster::{
    Access, Accounting, Cluster, GPU, Margins, Node, NodeId, Partition, PartitionId,
    PartitionState, Pool, Settings, Sockets, Switch,
};
pub use company::{Bond, BondKind, CompanyNote, Neighbours};
pub(crate) use company::{Clash, Company, Sharer};
pub use dataset::{Dataset, DatasetUse, Provenance};
pub use dependency::{Condition, Dependency, Join, Target, Term, Verdict};
pub use ending::{Ending, Exit, Outcome, Usage};
pub(crate) use fairness::amount_by_rule;
pub use fairness::{
    Boost, Charge, Counting, FairTerms, Gauge, NodeTake, Quota, SizeBound, Tab, UrgentBudget,
    Yielding,
};
pub use forecast::{Forecast, ForecastCause};
pub use job::{BlobId, Hold, Job, JobId, JobSpec, Program, Run, SubmissionKey, Uid, User};
pub use labels::Labels;
pub use launching::{Launching, Mount};
pub use limits::{Breach, Extent, Holder, Limits, Measure};
pub use money::Money;
pub use node_rules::{Confinement, Health, Launchers, NodeRules, Sampling};
pub use omitted::Omitted;
pub use part::{MAX_COMPONENTS, Part};
pub use preemption::{
    PreemptBy, PreemptMode, Preemptible, Preemption, Stop, StopCause, SuspendHooks, Suspension,
    Warning,
};
pub use private::Private;
pub use promise::{
    Ask, Basis, Finding, PROBATION, Promise, PromiseKind, PromiseSettings, PromiseTerms, Subject,
    Timing,
};
pub use registry::{
    Account, AdminLevel, Edit, NORMAL_QOS, Qos, ROOT_ACCOUNT, Registry, Shares, Terms,
};
pub use request::{Features, GresRequest, Limit, Memory, Per, Request, Switches};
pub use reservation::{Ailment, Closure, ClosureKind, Reservation};
pub use resource::{Amounts, Resource, WHOLE_WEIGHT, Weights};
pub use sharding::{Circle, GpuPart, SHARD, Sharding};
pub use slicing::{Berth, Checkpointing, Course, MoveCharge};
pub use step::{Step, StepShare, Steps};
pub use tasks::{
    Dispersion, Extras, Extreme, GpuUse, StepExtras, TaskExtras, TaskSample, TaskSpread,
};
pub use time::{Span, Time};
pub use treatment::{Bearing, RuleReview, Touch, Treatment};
pub use usage::{Meter, Ranking};
pub use wants::{
    BANDWIDTH_SUFFIX, DISK_BANDWIDTH, Flow, MEMORY_BANDWIDTH, NETWORK_BANDWIDTH, NODE_CHANNELS,
    Pace, Wants,
};

/// Short text that many records share.
pub type Name = std::sync::Arc<str>;
