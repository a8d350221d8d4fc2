//! The commands that answer to Slurm's names.

mod session;

use std::ffi::OsString;
use std::process::ExitCode;

/// Takes the arguments after the command's name.
pub type Command = fn(Vec<OsString>) -> ExitCode;

pub const COMMANDS: &[(&str, Command)] = &[];
