//! Duly's own commands.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use duly_wire::Layout;

use crate::error::Result;
use crate::logging::Logged;
use crate::terminal::say_notes;
use crate::{config, daemons, desk, host, manual, sim, slurm, store, up, verify, watch};

/// A workload manager for shared CPU and GPU clusters that runs Slurm's scripts and commands
#[derive(Parser)]
#[command(name = "duly", version, after_help = slurm_names())]
pub struct Cli {
    /// The cluster's state [default: $DULY_DIR, else /var/lib/duly for root and ~/.local/state/duly for others]
    #[arg(long, global = true, value_name = "DIR")]
    dir: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Start a cluster on this machine, or restart whatever part of it died
    Up(Logged<up::Arguments>),
    /// Stop that cluster and its running jobs
    Down,
    /// Wait until jobs have ended, or started
    #[command(after_help = watch::wait::STATUSES)]
    Wait(watch::wait::Arguments),
    /// Show what a job has written
    Logs(watch::logs::Arguments),
    /// Show the queue and the plan, and keep them up to date
    #[command(after_help = crate::top::KEYS)]
    Top(crate::top::Arguments),
    #[command(flatten)]
    Desk(duly_lab::Command),
    /// Read a script as sbatch would, with no cluster, and warn of likely mistakes
    Check(slurm::check::Arguments),
    /// Tell the story of a missed promise, in virtual time and with no cluster
    Demo,
    /// Play a scenario or a trace in virtual time
    Sim(sim::Arguments),
    /// Measure a real controller and its store, with simulated nodes
    Bench(crate::bench::Arguments),
    /// Make a record of what a Slurm did, from an export of sacct's
    #[command(after_help = crate::import::HOW_TO_EXPORT)]
    Import(crate::import::Arguments),
    /// Follow a live Slurm, read-only, and record what it predicts and does
    Observe(crate::import::observe::Arguments),
    /// Check, try out, apply and take back scheduling policies
    #[command(subcommand)]
    Policy(crate::policy::Command),
    /// Check from the journal that the scheduler kept every rule
    Verify(verify::Arguments),
    /// Make, list and revoke tokens for the dashboard and the HTTP API
    Token(crate::token::Arguments),
    /// Serve the dashboard and the HTTP API for a saved or imported run
    Web(crate::web::Arguments),
    /// Back up, restore, migrate or prune the store
    #[command(subcommand)]
    Store(store::Command),
    /// Say what this host enforces, what it does not, and how to mend that
    Doctor(crate::doctor::Arguments),
    /// Work with configuration files
    #[command(subcommand)]
    Config(ConfigCommand),
    /// Work with external launchers
    #[command(subcommand)]
    Launcher(crate::launcher::Command),
    /// Make Slurm's command names in a directory, as links to this program
    InstallLinks(up::links::Arguments),
    /// Print a shell's completions for duly and for Slurm's commands
    Completions(manual::Completions),
    /// Write the manual pages of duly and of Slurm's commands
    Man(manual::Pages),
    /// Run a controller in the foreground
    Controller(Logged<daemons::Controller>),
    /// Run a host's agent in the foreground
    Agent(Logged<daemons::Agent>),
    /// Invite, join, list and revoke the cluster's machines
    #[command(subcommand)]
    Host(host::Command),
    /// Carry a host's connections; its agent starts this
    #[command(hide = true)]
    Relay(Logged<host::keeper::Relay>),
}

#[derive(clap::Subcommand)]
enum ConfigCommand {
    /// Turn a slurm.conf, the files beside it and a site's accounts into Duly's own files
    Import(config::import::Arguments),
}

fn slurm_names() -> String {
    let names: Vec<_> = slurm::COMMANDS.iter().map(|(name, _)| *name).collect();
    format!(
        "Slurm's commands work as `duly sbatch ...`, and by their own names once you have read DIR/env:\n  {}",
        names.join(", ")
    )
}

pub fn run() -> ExitCode {
    dispatch(Cli::parse()).unwrap_or_else(|error| {
        say_notes([error.cause].into_iter().chain(error.hint.map(|hint| format!("hint: {hint}"))));
        ExitCode::FAILURE
    })
}

fn dispatch(cli: Cli) -> Result<ExitCode> {
    let layout = Layout::managed(cli.dir.as_deref());
    let found = || Layout::find(cli.dir.as_deref());
    match cli.command {
        Command::Up(arguments) => return up::run(&layout, arguments.adopt()),
        Command::Down => up::down::run(&layout),
        Command::Wait(arguments) => return watch::wait::run(&found(), arguments),
        Command::Logs(arguments) => return watch::logs::run(&found(), arguments),
        Command::Config(ConfigCommand::Import(arguments)) => config::import::run(arguments),
        Command::Launcher(command) => return crate::launcher::run(command),
        Command::Store(command) => store::run(&Layout::of_store(cli.dir.as_deref()), command),
        Command::InstallLinks(arguments) => up::links::run(arguments),
        Command::Completions(arguments) => manual::completions(arguments),
        Command::Man(arguments) => manual::pages(arguments),
        Command::Desk(command) => return Ok(desk::run(found(), command)),
        Command::Check(arguments) => return Ok(slurm::check::run(arguments)),
        Command::Doctor(arguments) => return crate::doctor::run(&found(), arguments),
        Command::Top(arguments) => return Ok(crate::top::run(found(), arguments)),
        Command::Demo => return Ok(desk::demo()),
        Command::Sim(arguments) => sim::run(arguments),
        Command::Bench(arguments) => crate::bench::run(arguments),
        Command::Import(arguments) => crate::import::run(arguments),
        Command::Observe(arguments) => crate::import::observe::run(cli.dir.as_deref(), arguments),
        Command::Policy(command) => return crate::policy::run(found(), command),
        Command::Verify(arguments) => return verify::run(&found(), arguments),
        Command::Token(arguments) => crate::token::run(&found(), arguments),
        Command::Web(arguments) => crate::web::run(&found(), arguments),
        Command::Controller(arguments) => daemons::controller(layout, arguments.adopt()),
        Command::Agent(arguments) => daemons::agent(layout, arguments.adopt()),
        Command::Host(command) => host::run(cli.dir.as_deref(), command),
        Command::Relay(arguments) => daemons::relay(layout, arguments.adopt()),
    }?;
    Ok(ExitCode::SUCCESS)
}
