//! `duly policy`.

mod check;
mod experiment;
#[cfg(test)]
mod reference;

use std::process::ExitCode;

use duly_core::Policy;
use duly_lab::public_json;
use duly_wire::Layout;

use crate::error::Result;
use crate::terminal::print;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find the mistakes in a policy file, and the rules that can never match
    Check(check::Arguments),
    /// Play a workload, or the cluster's own history, under several policies
    Compare(Box<experiment::Compare>),
    /// Search a policy's settings on one period, and judge the winner on a later one
    Tune(Box<experiment::Tune>),
    /// Print the JSON Schema of policy files, for an editor
    Schema,
    #[command(flatten)]
    Desk(duly_lab::PolicyCommand),
}

pub fn run(layout: Layout, command: Command) -> Result<ExitCode> {
    match command {
        Command::Check(arguments) => check::run(&layout, &arguments),
        Command::Desk(command) => Ok(crate::desk::run(layout, duly_lab::Command::Policy(command))),
        Command::Compare(arguments) => experiment::compare(&layout, *arguments),
        Command::Tune(arguments) => experiment::tune(&layout, *arguments),
        Command::Schema => print(&public_json(&Policy::schema())).map(|()| ExitCode::SUCCESS),
    }
}
