//! `duly controller` and `duly agent`, in the foreground.

use std::io::{self, Write};
use std::path::PathBuf;

use duly_controller::{ControllerError, Http, Options, Retention, Setup};
use duly_core::Span;
use duly_node::AgentConfig;
use duly_store::{Database, Location};
use duly_wire::Layout;
use tracing_subscriber::util::SubscriberInitExt;

use crate::config::{self, Config, Defaults, Origin};
use crate::error::{Error, Result};
use crate::host::{self, keeper};
use crate::logging::logger;

/// What a controller writes to whoever started it, once commands can connect.
pub const READY: &str = "ready";

#[derive(clap::Args)]
pub struct Controller {
    /// The cluster, as TOML or a slurm.conf [default: the stored one, or else this machine]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Keep the cluster in this PostgreSQL database, which standbys can share [default: the last one
    /// given, or else SQLite in the directory]
    #[arg(long, value_name = "URL", env = "DULY_STORE", hide_env_values = true)]
    store: Option<String>,
    /// Be ready as soon as another controller is found to lead
    #[arg(long, hide = true)]
    defer: bool,
    /// Leave the terminal's session, and say on standard output whether the start succeeded
    #[arg(long, hide = true)]
    background: bool,
    /// Run none of the hooks that a slurm.conf names
    #[arg(long)]
    no_hooks: bool,
    /// Start and accept no job, so that the queue can be looked over, as after a restore
    #[arg(long)]
    halted: bool,
    /// Prune the journal's routine entries once they are this old, such as 90d [default: never]
    #[arg(long, value_name = "TIME", value_parser = retention)]
    keep_journal: Option<Span>,
    /// Delete finished jobs and their scripts once they are this old, unless they had a promise [default: never]
    #[arg(long, value_name = "TIME", value_parser = retention, requires = "keep_journal")]
    keep_history: Option<Span>,
    #[command(flatten)]
    port: host::Port,
    #[command(flatten)]
    http: crate::web::Port,
}

#[derive(clap::Args)]
pub struct Agent {
    /// Serve this node for a controller in the same directory [default: the host that has joined]
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    #[command(flatten)]
    joining: keeper::Joining,
    /// Leave the terminal's session
    #[arg(long, hide = true)]
    background: bool,
}

pub fn controller(layout: Layout, arguments: Controller) -> Result<()> {
    let Controller {
        config,
        store,
        defer,
        background,
        no_hooks,
        halted,
        port,
        http,
        keep_journal,
        keep_history,
    } = arguments;
    if keep_history.is_some_and(|history| Some(history) < keep_journal) {
        return Err(Error::new("--keep-history may not be shorter than --keep-journal")
            .hint("audits and cards read both"));
    }
    host::check_not_joined(&layout)?;
    let listening = port.listening()?;
    // Only `duly up` starts a controller in the background.
    let http = http.chosen()?.or(background.then_some(Http::Local));
    let announce = |line: &str| {
        if background {
            _ = writeln!(io::stdout(), "{line}");
        }
    };
    let run = || {
        let origin = config.map(|path| Origin { path, runs_hooks: !no_hooks });
        let Config { cluster, policy, accounts, notes } =
            origin.as_ref().map_or_else(|| config::read(None, Defaults::live()), Origin::read)?;
        let origin = origin.map(Origin::anchored).transpose()?;
        let store = locate_store(&layout, store.as_deref())?;
        become_daemon(background)?;
        notes.iter().for_each(|note| tracing::warn!("{note}"));
        let (setup, keep_stored_setup) = (Setup { cluster, policy, accounts }, origin.is_none());
        let options = Options {
            layout: layout.clone(),
            store,
            setup,
            keep_stored_setup,
            halted,
            listening,
            http,
            defers: defer,
            awaits_store: !background,
            retention: keep_journal.map(|journal| Retention { journal, history: keep_history }),
        };
        let on_ready = || {
            if let Some(Err(error)) = origin.as_ref().map(|origin| origin.remember(&layout)) {
                tracing::warn!("{}", error.cause);
            }
            announce(READY);
        };
        duly_controller::run(options, on_ready).map_err(|error| match error {
            ControllerError::AlreadyRunning(_) => Error::new(error).hint("`duly down` stops it"),
            error => Error::new(error),
        })
    };
    run().inspect_err(|error| announce(&error.cause))
}

fn retention(text: &str) -> std::result::Result<Span, String> {
    let is_sane = |kept: &Span| (Span::seconds(1)..=duly_core::MAX_LIMIT).contains(kept);
    Some(config::span_with_unit(text)?).filter(is_sane).ok_or("it must be from 1s to 36500d".into())
}

/// A database that is named is remembered for the directory.
fn locate_store(layout: &Layout, url: Option<&str>) -> Result<Location> {
    if let Some(url) = url {
        Location::record(&layout.store(), &Database::parse(url)?)?;
    }
    Ok(Location::of(&layout.store())?)
}

pub fn agent(layout: Layout, arguments: Agent) -> Result<()> {
    let supervisor = vec![std::env::current_exe()?.into(), "supervise".into()];
    become_daemon(arguments.background)?;
    let node = match arguments.node {
        Some(node) if !layout.is_joined() => node.into(),
        node => match keeper::start(&layout, node.as_deref(), arguments.joining)? {
            host if host.takes_jobs => host.name().clone(),
            _ => return keeper::idle(),
        },
    };
    Ok(duly_node::run_agent(AgentConfig { layout, node, supervisor })?)
}

pub fn relay(layout: Layout, arguments: keeper::Relay) -> Result<()> {
    become_daemon(true)?;
    keeper::relay(layout, arguments)
}

fn become_daemon(background: bool) -> Result<()> {
    if background {
        rustix::process::setsid()?;
    }
    std::env::set_current_dir("/")?;
    outlive_file_size_limit();
    logger(io::stderr).init();
    Ok(())
}

/// A write past `ulimit -f` then fails as on a full disk, and does not end the daemon.
#[allow(unsafe_code)]
fn outlive_file_size_limit() {
    // SAFETY: ignoring a signal installs no handler.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}
