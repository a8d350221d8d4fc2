//! `duly controller` and `duly agent`, in the foreground.

use std::io::{self, Write};
use std::path::PathBuf;

use duly_controller::{ControllerError, Options, Setup};
use duly_node::AgentConfig;
use duly_wire::Layout;

use crate::config::{self, Defaults};
use crate::error::{Error, Result};

/// What a controller writes to whoever started it, once commands can connect.
pub const READY: &str = "ready";

#[derive(clap::Args)]
pub struct Controller {
    /// The cluster, in TOML [default: the stored one, or else this machine]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Leave the terminal's session, and say on standard output whether the start succeeded
    #[arg(long, hide = true)]
    background: bool,
    /// Start no job
    #[arg(long, hide = true)]
    halted: bool,
}

#[derive(clap::Args)]
pub struct Agent {
    /// The node to serve
    #[arg(long, value_name = "NAME")]
    node: String,
    /// Leave the terminal's session
    #[arg(long, hide = true)]
    background: bool,
}

pub fn controller(layout: Layout, arguments: Controller) -> Result<()> {
    let Controller { config, background, halted } = arguments;
    let announce = |line: &str| {
        if background {
            _ = writeln!(io::stdout(), "{line}");
        }
    };
    let result = config::load(config.as_deref(), Defaults::live()).and_then(|(cluster, policy)| {
        become_daemon(background)?;
        let setup = Setup { cluster, policy };
        let options = Options { layout, setup, keep_stored_setup: config.is_none(), halted };
        duly_controller::run(options, || announce(READY)).map_err(|error| match error {
            ControllerError::AlreadyRunning(_) => Error::new(error).hint("`duly down` stops it"),
            error => Error::new(error),
        })
    });
    result.inspect_err(|error| announce(&error.cause))
}

pub fn agent(layout: Layout, arguments: Agent) -> Result<()> {
    let supervisor = vec![std::env::current_exe()?.into(), "supervise".into()];
    become_daemon(arguments.background)?;
    Ok(duly_node::run_agent(AgentConfig { layout, node: arguments.node.into(), supervisor })?)
}

fn become_daemon(background: bool) -> Result<()> {
    if background {
        rustix::process::setsid()?;
    }
    std::env::set_current_dir("/")?;
    outlive_file_size_limit();
    // A log on a full disk must not end the daemon.
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_target(false)
        .log_internal_errors(false)
        .init();
    Ok(())
}

/// A write past `ulimit -f` then fails as on a full disk, and does not end the daemon.
#[allow(unsafe_code)]
fn outlive_file_size_limit() {
    // SAFETY: ignoring a signal installs no handler.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}
