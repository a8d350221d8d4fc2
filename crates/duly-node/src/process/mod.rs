//! Finding, confining and signalling a job's processes.

mod cgroup;
mod hierarchy;
pub mod sys;
mod table;
mod trail;

pub use cgroup::Cgroup;
pub use hierarchy::cgroups_are_usable;
pub use table::descendants;
pub use trail::{SPOOL_VARIABLE, Trail, sweep};
