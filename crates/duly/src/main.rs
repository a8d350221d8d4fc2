//! The one binary. It answers to Slurm's command names through links, and as `duly sbatch`.

mod bench;
mod cli;
mod config;
mod daemons;
mod desk;
mod doctor;
mod error;
mod host;
mod import;
mod launcher;
mod logging;
mod manual;
mod policy;
mod records;
mod sim;
mod slurm;
mod standby;
mod store;
mod terminal;
mod token;
mod top;
mod up;
mod verify;
mod watch;
mod web;
mod workload;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;

/// Slurm's commands and the supervisor start often, so they never wait for `clap` to set up.
fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    let program = arguments.next().unwrap_or_default();
    let arguments: Vec<_> = arguments.collect();
    if let Some(command) = Path::new(&program).file_name().and_then(slurm_command) {
        return command(arguments);
    }
    // `duly --dir DIR squeue` is `duly squeue --dir DIR`.
    let position = match arguments.first().and_then(|first| first.to_str()) {
        Some("--dir") => 2,
        Some(first) if first.starts_with("--dir=") => 1,
        _ => 0,
    };
    if let Some(command) = arguments.get(position).and_then(|name| slurm_command(name)) {
        let mut arguments: Vec<OsString> = arguments;
        arguments.remove(position);
        return command(arguments);
    }
    match &arguments[..] {
        [command, attempt] if command == "supervise" => duly_node::supervise(Path::new(attempt)),
        [command, rest @ ..] if command == duly_wire::step::COMPANION => {
            slurm::interactive::accompany(rest)
        }
        _ => cli::run(),
    }
}

fn slurm_command(name: &OsStr) -> Option<slurm::Command> {
    slurm::COMMANDS.iter().find(|(known, _)| name == *known).map(|(_, command)| *command)
}
