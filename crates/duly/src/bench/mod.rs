//! `duly bench`. The controller is the real one, in a process of its own. This process is its nodes
//! and its users.

mod cliffs;
mod controller;
mod fleet;
mod load;
mod report;
mod soak;
mod workload;

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use duly_core::{Change, Manoeuvre, Policy, Steer};
use duly_wire::Layout;
use tokio::signal::unix::{SignalKind, signal};

use self::controller::Controller;
use self::fleet::Fleet;
use self::load::{Churned, Load, Pace};
use self::report::{Report, millis, seconds};
use self::workload::Workload;
use crate::error::{Error, OnFile, Result};
use crate::terminal::{print, say};

/// Each has a connection, beside those of the users and the store's files.
const SPARE_DESCRIPTORS: u64 = 1000;

#[derive(clap::Args)]
pub struct Arguments {
    /// How many nodes: 64 cores each, and every fourth with 8 GPUs
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(4..=100_000))]
    nodes: u32,
    /// How many jobs are kept waiting
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=4_000_000))]
    jobs: u64,
    /// Keep the store in this new directory, as a saved run [default: work in $TMPDIR, and delete it]
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// For how long lifecycles are measured, and for how long refills
    #[arg(long, value_name = "SECONDS", default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..=3600))]
    seconds: u64,
    /// Also measure a storm of squeue calls, a large array, lost nodes and cancelling everything
    #[arg(long)]
    cliffs: bool,
    /// Also run so many jobs under a short retention, and follow memory and the store's size
    #[arg(long, value_name = "JOBS", value_parser = clap::value_parser!(u64).range(1..))]
    soak: Option<u64>,
    /// The figures are JSON with or without this
    #[arg(long)]
    json: bool,
}

/// What every measurement works with.
struct Rig {
    controller: Controller,
    fleet: Rc<Fleet>,
    load: Rc<Load>,
    window: Duration,
}

impl Rig {
    async fn churn(&self, pace: Pace) -> Result<Churned> {
        self.load.churn(pace, tokio::time::sleep(self.window)).await
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    make_room_for_links(arguments.nodes)?;
    let scratch = tempfile::Builder::new().prefix("duly-bench-").tempdir();
    let scratch = scratch.cannot("make a directory in", &std::env::temp_dir())?;
    let dir = arguments.save.as_deref().map(claim).transpose()?;
    let layout = Layout::new(dir.unwrap_or_else(|| scratch.path().join("cluster")));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let report = tokio::task::LocalSet::new().block_on(&runtime, async {
        let [mut interrupt, mut terminate] =
            [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?];
        tokio::select! {
            report = measure(&arguments, layout, scratch.path()) => report,
            _ = interrupt.recv() => Err(Error::new("interrupted")),
            _ = terminate.recv() => Err(Error::new("terminated")),
        }
    });
    runtime.shutdown_background();
    print(&format!("{}\n", serde_json::to_string_pretty(&report?)?))
}

fn make_room_for_links(nodes: u32) -> Result<()> {
    let wanted = u64::from(nodes) + SPARE_DESCRIPTORS;
    duly_wire::raise_descriptor_limit(wanted);
    match rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
        Some(limit) if limit < wanted => {
            Err(Error::new(format!("{nodes} nodes need {wanted} open files; the limit is {limit}"))
                .hint("raise the hard limit (`ulimit -Hn`), or ask for fewer nodes"))
        }
        _ => Ok(()),
    }
}

/// A benchmark must never fill a real cluster with its jobs.
fn claim(dir: &Path) -> Result<PathBuf> {
    std::fs::create_dir_all(dir).cannot("make", dir)?;
    if std::fs::read_dir(dir).cannot("read", dir)?.next().is_some() {
        return Err(Error::new(format!("{} is not empty", dir.display()))
            .hint("--save takes a new directory"));
    }
    std::fs::canonicalize(dir).cannot("find", dir)
}

async fn measure(arguments: &Arguments, layout: Layout, scratch: &Path) -> Result<Report> {
    let Arguments { nodes, jobs, .. } = *arguments;
    let workload = Workload::new(nodes);
    let options = if arguments.soak.is_some() { soak::RETENTION } else { &[] };
    let controller = Controller::start(layout.clone(), &workload.config(), options).await?;
    let login = controller.join_login_host(scratch.join("login")).await?;
    controller.change(workload.accounts()).await?;
    let fleet = Fleet::start(&layout, workload.node_names());
    fleet.until_linked().await?;
    let load = Load::new(workload, login, Rc::clone(&fleet), jobs);
    let mut rig = Rig { controller, fleet, load, window: Duration::from_secs(arguments.seconds) };
    let mut report = Report { nodes, jobs, ..Report::default() };
    report.durable_write_ms = report::durable_write(layout.dir())?;

    say(format!("Submitting until {jobs} jobs wait for {nodes} nodes."));
    let empty_kib = rig.controller.memory_kib("VmRSS")?;
    let filled = rig.load.fill().await?;
    let grown_kib = rig.controller.memory_kib("VmRSS")?.saturating_sub(empty_kib);
    report.note_fill(&filled, grown_kib);

    say("Ending jobs, with the queue kept full.".to_owned());
    report.note_refills(&rig.churn(Pace::Steady).await?);
    report.note_lifecycles(&rig.churn(Pace::Full).await?);
    if let Some(jobs) = arguments.soak {
        report.soak = Some(soak::run(&rig, jobs).await?);
    }
    if arguments.cliffs {
        report.storm = Some(cliffs::storm(&rig).await?);
    }

    say("Killing the controller, and then changing the policy.".to_owned());
    let killed = Instant::now();
    rig.controller.kill_and_restart().await?;
    rig.load.submit_when_served().await?;
    report.restart_s = seconds(killed.elapsed());
    rig.fleet.until_linked().await?;
    report.reconnect_s = seconds(killed.elapsed());
    report.replan_ms = millis(replan(&rig.controller).await?);
    report.promises_refused = rig.load.promises_refused();
    report.rss_mib = rig.controller.peak_kib()? / 1024;
    if arguments.cliffs {
        report.cliffs = Some(cliffs::run(&rig).await?);
    }
    rig.controller.stop().await?;
    duly_store::upkeep::keep_as_saved_run(&layout.store())?;
    Ok(report)
}

/// The slower of a change to a policy with another order, and the change back. The answer to each
/// comes once the commit that holds the new plan is on disk.
async fn replan(controller: &Controller) -> Result<Duration> {
    let mut slowest = Duration::ZERO;
    for (version, name) in (1..).zip(["multifactor", "default"]) {
        let policy =
            Policy::shipped(name).ok_or_else(|| Error::new(format!("no policy {name}")))?;
        let (reason, manoeuvre) = ("A benchmark".into(), Manoeuvre::Apply(Arc::new(policy)));
        let began = Instant::now();
        controller
            .change(Change::Steer(Steer { version, judged: None, reason, manoeuvre }.into()))
            .await?;
        slowest = slowest.max(began.elapsed());
    }
    Ok(slowest)
}
