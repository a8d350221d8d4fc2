//! Plain data: what a cluster, a job and an allocation are.

mod allocation;
mod array;
mod cluster;
mod dependency;
mod ending;
mod job;
mod labels;
mod limits;
mod preemption;
mod registry;
mod request;
mod reservation;
mod resource;
mod step;
mod time;
mod usage;

pub use allocation::{Allocation, GpuSet, PoolShare, Share, Slot};
pub use array::{Array, Progress, TaskSet, Tasks};
pub use cluster::{Cluster, GPU, Margins, Node, NodeId, Partition, PartitionId, PartitionState, Pool, Settings, Switch, Access, Accounting, Sockets};
pub use dependency::{Condition, Dependency, Join, Target, Term, Verdict};
pub use ending::{Ending, Exit, Outcome, Usage};
pub use job::{BlobId, Hold, Job, JobId, JobSpec, Program, Run, SubmissionKey, Uid, User};
pub use labels::Labels;
pub use request::{Features, GresRequest, Limit, Memory, Per, Request, Switches};
pub use limits::{Breach, Extent, Holder, Limits, Measure};
pub use preemption::{PreemptBy, PreemptMode, Preemptible, Preemption, Stop, StopCause, SuspendHooks, Suspension, Warning};
pub use registry::{Account, Edit, NORMAL_QOS, Qos, ROOT_ACCOUNT, Registry, Shares, Terms};
pub use reservation::{Closure, ClosureKind, Reservation};
pub use resource::{Amounts, Resource, WHOLE_WEIGHT, Weights};
pub use step::{Step, StepShare, Steps};
pub use usage::{Meter, Ranking};
pub use time::{Span, Time};

/// Short text that many records share.
pub type Name = std::sync::Arc<str>;
