//! Duly's node agent and job supervisor. Internal: its interface may change in any release.
//!
//! The agent only passes messages. All that a running job needs is in its own supervisor, and the
//! two share nothing but the spool, so either may be killed at any instant.

mod agent;
mod confinement;
mod control;
mod gauges;
pub mod hardware;
mod launcher;
mod mpi;
mod process;
mod site;
mod spool;
mod stuck;
mod supervisor;

use std::fmt::Display;
use std::io::{self, Write};

pub use agent::{AgentConfig, AgentError, run_agent};
pub use confinement::doctor;
pub use launcher::check_adapter;
pub use mpi::pmi;
pub use spool::has_running_jobs;
pub use supervisor::supervise;

/// Names the cluster's directory to a supervisor, and then to its job.
const DIR_VARIABLE: &str = "DULY_DIR";

/// How a supervisor logs. Its standard error may be closed or full, and that must not end it.
fn complain(message: impl Display) {
    let _ = io::stderr().write_all(format!("duly: {message}\n").as_bytes());
}
