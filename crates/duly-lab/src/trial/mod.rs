//! Trying policies on a workload.
//!
//! Traces, scenarios and records all become a [`Workload`]. [`play`] submits its jobs to a
//! simulation, and [`Figures`] sum up what became of them.

mod amendments;
mod checkpointable;
mod compare;
mod experiment;
mod figures;
mod groups;
mod hardware;
mod history;
mod metric;
mod objectives;
mod of_slurm;
mod play;
mod report;
mod resample;
mod results;
mod sample;
mod site;
pub mod source;
mod surroundings;
mod tune;
mod watcher;
mod what_if;
mod workload;

pub use checkpointable::make_checkpointable;
pub use compare::{Comparison, Difference, Entry, Moment, Played};
pub use experiment::{Answer, Candidate, Experiment, Question};
pub use figures::Figures;
pub(crate) use groups::Key;
pub use groups::{By, Group, groups};
pub use metric::Metric;
pub use objectives::{Objective, objectives};
pub use of_slurm::{AsRecorded, OfSlurm};
pub use play::{KeepGoing, Setup, play, play_all, play_with};
pub(crate) use resample::{Draws, FEWEST_BLOCKS, interval};
pub use results::{Fate, Held, JobResult, Results};
pub use tune::{Search, Tuning};
pub use what_if::{WhatIf, length};
pub use workload::{Arrival, Event, MOST_JOBS, Workload};

pub use crate::simulation::Course;
