//! Finding, confining and signalling a job's processes.

mod cgroup;
mod delegation;
mod hierarchy;
mod meter;
mod signals;
pub mod sys;
mod table;
mod timed;
mod trail;

pub use cgroup::Cgroup;
pub use delegation::{can_delegate, delegate, hand_down};
pub use hierarchy::{Hierarchies, Home};
pub use meter::{Family, Meter, add as add_usage};
pub use signals::{continue_descendants, signal_descendants, stop_descendants};
pub use sys::Reaped;
pub use table::{Process, descendants};
pub use timed::{Mishap, run_timed};
pub use trail::{SPOOL_VARIABLE, Trail, survivors, sweep};
