//! Duly in virtual time: workloads and replay. Internal: its interface may change in any release.

mod replay;
mod save;
mod simulation;
mod summary;
mod swf;

pub use replay::{Played, Replay, Schedule, replay, trace_node};
pub use save::Saver;
pub use simulation::{Recorder, SimError, Simulation};
pub use summary::{Summary, write_jobs};
pub use swf::{Trace, TraceError, TraceJob, read_swf};
