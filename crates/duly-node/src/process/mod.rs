//! Finding, confining and signalling a job's processes.

mod account;
mod cgroup;
mod counts;
mod delegation;
mod gpu_meter;
mod hierarchy;
mod meter;
mod signals;
pub mod sys;
mod table;
mod timed;
mod trail;

pub use account::Used;
pub use cgroup::Cgroup;
pub use delegation::{can_delegate, delegate, hand_down};
pub use hierarchy::{Hierarchies, Home};
pub use meter::{Family, Meter};
pub use signals::{continue_descendants, signal_descendants, stop_descendants};
pub use sys::Reaped;
pub use table::{Process, descendants};
pub use timed::{Mishap, run_timed};
pub use trail::{SPOOL_VARIABLE, Trail, survivors, sweep};
