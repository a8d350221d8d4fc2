//! Trying policies on a workload.
//!
//! Traces, scenarios and records all become a [`Workload`]. [`play`] submits its jobs to a
//! simulation, and [`Figures`] sum up what became of them.

mod figures;
mod groups;
mod history;
mod objectives;
mod play;
mod results;
mod sample;
mod site;
mod watcher;
mod workload;

pub use figures::Figures;
pub use groups::{By, Group, groups};
pub use objectives::{Objective, objectives};
pub use play::{KeepGoing, Setup, play, play_all, play_with};
pub use results::{Fate, Held, JobResult, Results};
pub use workload::{Arrival, Event, MOST_JOBS, Workload};

pub use crate::simulation::Course;
