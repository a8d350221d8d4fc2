//! `duly up`: a controller and its agents on this machine.

pub mod daemon;
pub mod down;
mod follow;
pub mod install;
pub mod links;
mod reconfiguring;
mod standbys;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use duly_controller::MAX_SEATS;
use duly_core::ClusterView;
use duly_slurm::report::risk_warnings;
use duly_slurm::sbatch::wait_status;
use duly_wire::{Client, Layout};
use tokio::signal::unix::{SignalKind, signal};

use crate::config::{Config, Origin};
use crate::error::{Error, Result};
use crate::slurm::sbatch::{check_script, submit_script};
use crate::terminal::{say, say_notes, shell_word};
use daemon::{start_agents, start_controller};
pub use reconfiguring::reconfigure;

/// Each node is a process here.
const MAX_LOCAL_NODES: usize = 2048;

#[derive(clap::Args)]
pub struct Arguments {
    /// Batch scripts to submit and, without --detach, to show through to their ends
    #[arg(value_name = "SCRIPT")]
    scripts: Vec<PathBuf>,
    /// The cluster, as TOML or a slurm.conf [default: the stored one, or else this machine]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Run the hooks that a slurm.conf names
    #[arg(long, requires = "config")]
    run_hooks: bool,
    /// Give a running cluster that configuration even if it breaks promises
    #[arg(long, requires = "config")]
    force: bool,
    /// Keep the cluster in this PostgreSQL database [default: the last one given, or else SQLite]
    #[arg(long, value_name = "URL", env = "DULY_STORE", hide_env_values = true)]
    store: Option<String>,
    /// How many controllers to run: one leads, and the others stand by [default: as before, or else 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_SEATS)))]
    controllers: Option<u32>,
    /// Return once the cluster is ready and the scripts are submitted
    #[arg(long)]
    detach: bool,
}

pub fn run(layout: &Layout, arguments: Arguments) -> Result<ExitCode> {
    let Arguments { scripts, config, run_hooks, force, store, controllers, detach } = arguments;
    if let Err(status) = scripts.iter().try_for_each(|script| check_script(script)) {
        return Ok(status);
    }
    let origin = config.map(|path| Origin { path, runs_hooks: run_hooks });
    let wanted = origin.as_ref().map(Origin::read).transpose()?;
    if let Some(config) = &wanted {
        check_size(config)?;
        say_notes(&config.notes);
    }
    install::create_dir(layout)?;
    let layout = &install::resolve(layout)?;
    let was_down = layout.socket().symlink_metadata().is_err();
    let claim = install::claim(layout)?;
    let program = install::furnish(layout)?;
    standbys::choose(layout, store.as_deref(), controllers)?;
    let mut client = bring_up(layout, &program, origin.zip(wanted), force)?;
    drop(claim);

    let mut jobs = Vec::new();
    for script in &scripts {
        match submit_script(&mut client, script, &job_environment(layout)) {
            Ok(job) => jobs.push(job),
            Err(status) => return Ok(status),
        }
        jobs.last().inspect(|job| say(format!("Submitted {} as job {job}.", script.display())));
    }
    if !detach && !jobs.is_empty() {
        say("Ctrl-C stops only the watching. `duly scancel JOB` stops a job, and `duly down` all.");
    }
    let mut status = 0;
    for job in jobs.iter().filter(|_| !detach) {
        status = status.max(wait_status(&follow::follow(layout, &mut client, *job)?));
    }
    say_what_next(layout, jobs.last().map(ToString::to_string));
    // Ctrl-C must never stop jobs that were running before this command was typed.
    if !detach && scripts.is_empty() && was_down {
        drop(client);
        stay_in_foreground(layout)?;
    }
    Ok(ExitCode::from(status))
}

fn check_size(config: &Config) -> Result<()> {
    match config.cluster.nodes.len() {
        ..=MAX_LOCAL_NODES => Ok(()),
        count => Err(Error::new(format!(
            "{count} nodes are over the {MAX_LOCAL_NODES} that one machine may stand in for"
        ))
        .hint("`duly sim --config` plays a workload on a cluster of any size")),
    }
}

/// Starts whatever is not running, and gives a running cluster the `wanted` configuration.
fn bring_up(
    layout: &Layout,
    program: &Path,
    wanted: Option<(Origin, Config)>,
    is_forced: bool,
) -> Result<Client> {
    let was_running = standbys::await_leader(layout)?.is_some();
    if !was_running {
        let options = wanted.as_ref().map(|(origin, _)| origin.controller_options());
        start_controller(layout, program, &options.unwrap_or_default()).map_err(
            |error| match error.cause.contains("configuration cannot take effect") {
                true => error
                    .hint("no controller runs now; `duly up` without --config resumes as before"),
                false => error,
            },
        )?;
    }
    let mut client = Client::connect(layout)?;
    let mut has_changed = false;
    let accounts = wanted.as_ref().map(|(_, config)| config.accounts.clone()).unwrap_or_default();
    let policy = wanted.as_ref().map(|(_, config)| config.policy.clone());
    if let Some((origin, config)) = wanted.filter(|_| was_running) {
        let receipt = reconfiguring::apply(layout, &mut client, config, is_forced)?;
        say_notes(receipt.iter().flat_map(risk_warnings));
        has_changed = receipt.is_some();
        origin.remember(layout)?;
    }
    let view = client.cluster()?;
    say_notes(policy.and_then(|policy| reconfiguring::check_policy(&view, &policy)));
    say_notes(reconfiguring::check_accounts(&mut client, &accounts)?);
    say_notes(reconfiguring::check_partitions(layout, &mut client, &view.cluster)?);
    let started = start_agents(layout, program, &mut client, &node_names(&view))?
        + standbys::keep_count(layout, program)?;

    let nodes = &view.cluster.nodes;
    let cpus = nodes.iter().map(|node| node.cpus as usize).sum();
    let gpus = nodes.iter().map(|node| node.gpu_count() as usize).sum();
    let gpus = if gpus > 0 { format!(", {}", count(gpus, "GPU")) } else { String::new() };
    let state = match (has_changed, was_running && started == 0) {
        (true, _) => "is reconfigured",
        (false, true) => "is already up",
        (false, false) => "is up",
    };
    let standbys = match standbys::running(layout).len() {
        0 => String::new(),
        number => format!(", {}", count(number, "standby controller")),
    };
    let (nodes, cpus) = (count(nodes.len(), "node"), count(cpus, "CPU"));
    say(format!(
        "Duly {state} in {}: {nodes}, {cpus}{gpus}, policy {}{standbys}.",
        layout.dir().display(),
        view.policy
    ));
    match layout.url() {
        Some(url) => say(format!(
            "The dashboard is at {url}, and `duly token --url` prints a link that signs in."
        )),
        None => say_notes(["the controller serves no dashboard; its log says why"]),
    }
    Ok(client)
}

/// So that a script can call the Slurm commands, as it could from a shell that had read `env`.
fn job_environment(layout: &Layout) -> [(OsString, OsString); 2] {
    let mut path = layout.bin().into_os_string();
    path.push(":");
    path.push(std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into()));
    [("PATH".into(), path), ("DULY_DIR".into(), layout.dir().into())]
}

fn say_what_next(layout: &Layout, last_job: Option<String>) {
    let steps = [
        (format!(". {}", shell_word(&layout.env_file())), "put the Slurm commands on PATH"),
        ("sbatch --wrap 'sleep 30'".to_owned(), "submit a job"),
        ("squeue".to_owned(), "see what waits and runs"),
        (last_job.map_or("sacct".to_owned(), |job| format!("sacct -j {job}")), "see what has run"),
        ("duly down".to_owned(), "stop the cluster"),
    ];
    let width = steps.iter().map(|(command, _)| command.chars().count()).max().unwrap_or(0);
    say("");
    say("Next:");
    steps.iter().for_each(|(command, purpose)| say(format!("  {command:<width$}  # {purpose}")));
}

fn stay_in_foreground(layout: &Layout) -> Result<()> {
    let watched = layout.clone();
    let outlive_leaders = move || {
        while let Ok(Some(leader)) = standbys::await_leader(&watched) {
            leader.outlive();
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let is_interrupted = runtime.block_on(async {
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let exit = tokio::task::spawn_blocking(outlive_leaders);
        say("");
        say("Type those in another terminal. Ctrl-C here stops the cluster and its jobs.");
        std::io::Result::Ok(tokio::select! {
            _ = interrupt.recv() => true,
            _ = terminate.recv() => true,
            _ = exit => false,
        })
    });
    runtime.shutdown_background();
    if is_interrupted? {
        down::run(layout)
    } else if layout.socket().exists() {
        Err(Error::new("the controller has ended; running jobs go on")
            .hint("`duly up` starts it again"))
    } else {
        Ok(())
    }
}

fn node_names(view: &ClusterView) -> Vec<&str> {
    view.cluster.nodes.iter().map(|node| &*node.name).collect()
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
