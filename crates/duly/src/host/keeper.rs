//! The agent of a host that has joined, and the relay that it keeps running.

use std::fs::{File, TryLockError};
use std::io;
use std::net::SocketAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use duly_wire::Layout;
use duly_wire::host::{self, Identity, RELAY_PORT};

use super::{address, socket_address};
use crate::error::{Error, OnFile, Result};

/// How long a relay serves on with no agent and no job, so that a restart leaves no gap.
const LINGER: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(250);

/// An agent's options for a host that joins.
#[derive(clap::Args)]
pub struct Joining {
    /// First join with this token, as `duly host join` does
    #[arg(long, value_name = "TOKEN", conflicts_with = "node")]
    join: Option<String>,
    /// Also look for a controller here, as when all of them have moved
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    controller: Vec<String>,
    #[command(flatten)]
    relay: Relay,
}

#[derive(clap::Args)]
pub struct Relay {
    /// Where steps from other hosts arrive [default: the address facing the controller, port 7818]
    #[arg(long, value_name = "IP[:PORT]", value_parser = |it: &str| socket_address(it, RELAY_PORT))]
    listen: Option<SocketAddr>,
}

/// Waits until the host has joined, and starts its relay. `node` is the name that it must have.
pub fn start(layout: &Layout, node: Option<&str>, joining: Joining) -> Result<Identity> {
    if let Some(token) = &joining.join {
        super::join(layout, token)?;
    }
    if !layout.is_joined() {
        let dir = layout.dir().display();
        tracing::info!("{dir} has not joined a cluster; waiting for `duly host join`");
        while !layout.is_joined() {
            thread::sleep(PAUSE);
        }
    }
    let identity = Identity::load(layout)?;
    if node.is_some_and(|node| *node != **identity.name()) {
        return Err(Error::new(format!("this host has joined as {}", identity.name()))
            .hint("leave out --node"));
    }
    let lock = take_lock(layout)?;
    if !joining.controller.is_empty() {
        host::remember_controllers(layout, &joining.controller)?;
    }
    let (layout, program, own) = (layout.clone(), std::env::current_exe()?, identity.clone());
    thread::Builder::new().name("keeper".into()).spawn(move || {
        let _lock = lock;
        keep_relay(&layout, program, &joining.relay, &own)
    })?;
    Ok(identity)
}

/// A killed agent's child may hold it for a moment, on its way to becoming another program.
fn take_lock(layout: &Layout) -> Result<File> {
    let path = layout.host().join("agent.lock");
    let file = File::options().append(true).create(true).mode(0o600).open(&path);
    let file = file.cannot("open", &path)?;
    for _ in 0..4 {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => thread::sleep(PAUSE),
            locked => return locked.map(|()| file).cannot("lock", &path),
        }
    }
    Err(Error::new("an agent is already running for this host"))
}

fn keep_relay(layout: &Layout, program: PathBuf, relay: &Relay, own: &Identity) -> ! {
    loop {
        let mut command = Command::new(&program);
        command.arg("relay").arg("--dir").arg(layout.dir());
        command.args(relay.listen.map(|address| format!("--listen={address}")));
        crate::logging::hand_on(&mut command);
        let ended =
            command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().and_then(|mut it| {
                // The relay learns of this agent's end by the pipe's.
                let _pipe = it.stdin.take();
                it.wait()
            });
        match ended {
            Ok(status) if status.success() => {}
            Ok(status) => tracing::warn!("the relay ended with {status}; starting another"),
            Err(error) => tracing::warn!("cannot run {}: {error}", program.display()),
        }
        let cause = match Identity::load(layout) {
            Ok(it) if (it.name(), it.takes_jobs) == (own.name(), own.takes_jobs) => {
                thread::sleep(PAUSE);
                continue;
            }
            Ok(it) => format!("this host has joined anew as {}; start its agent again", it.name()),
            Err(error) => error.to_string(),
        };
        tracing::error!("{cause}");
        std::process::exit(1);
    }
}

/// `duly relay`, which only an agent starts.
pub fn relay(layout: Layout, arguments: Relay) -> Result<()> {
    let node_dir = layout.node(Identity::load(&layout)?.name());
    let orphaned = Arc::new(OnceLock::new());
    let since = Arc::clone(&orphaned);
    thread::Builder::new().spawn(move || {
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        _ = since.set(Instant::now());
    })?;
    // A running job's script may still start steps and call the controller.
    let is_needed = move || {
        orphaned.get().is_none_or(|since| since.elapsed() < LINGER)
            || duly_node::has_running_jobs(&node_dir)
    };
    Ok(host::relay::run(layout, arguments.listen, is_needed)?)
}

/// All that a login host's agent has left to do. SIGTERM ends it well.
pub fn idle() -> Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        signal(SignalKind::terminate())?.recv().await;
        Ok(())
    })
}
