//! Plain data: what a cluster, a job and an allocation are.

mod allocation;
mod array;
mod cluster;
mod dependency;
mod ending;
mod job;
mod labels;
mod request;
mod time;

pub use allocation::{Allocation, GpuSet, PoolShare, Share, Slot};
pub use array::{Array, Progress, TaskSet, Tasks};
pub use cluster::{Cluster, GPU, Margins, Node, NodeId, Partition, PartitionId, Pool, Settings};
pub use dependency::{Condition, Dependency, Join, Target, Term, Verdict};
pub use ending::{Ending, Exit, Outcome, Usage};
pub use job::{BlobId, Hold, Job, JobId, JobSpec, Program, Run, SubmissionKey, Uid, User};
pub use labels::Labels;
pub use request::{Features, GresRequest, Limit, Memory, Per, Request};
pub use time::{Span, Time};

/// Short text that many records share.
pub type Name = std::sync::Arc<str>;
