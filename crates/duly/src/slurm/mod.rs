//! The commands that answer to Slurm's names.

pub mod interactive;
mod report;
mod sacct;
pub mod sbatch;
mod scancel;
pub mod session;

use std::ffi::OsString;
use std::process::ExitCode;

use duly_slurm::report::{Scontrol, Sinfo, Squeue};

/// Takes the arguments after the command's name.
pub type Command = fn(Vec<OsString>) -> ExitCode;

pub const COMMANDS: &[(&str, Command)] = &[
    ("sacct", sacct::run),
    ("salloc", interactive::salloc::run),
    ("sbatch", sbatch::run),
    ("scancel", scancel::run),
    ("scontrol", report::run::<Scontrol>),
    ("sinfo", report::run::<Sinfo>),
    ("squeue", report::run::<Squeue>),
    ("srun", interactive::srun::run),
];
