//! Finding, starting and stopping the daemons of a cluster on this machine.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{BufRead, BufReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use duly_wire::{Client, Layout};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use super::install::with_plain_umask;
use crate::daemons::READY;
use crate::error::{Error, OnFile, Result};
use crate::logging::{self, logger};

/// How long a daemon that is on its way out gets to be gone.
const EXIT_WITHIN: Duration = Duration::from_secs(10);

const CONTROLLER_LOG: &str = "controller.log";

/// A running process. Its handle cannot come to mean another.
pub struct Daemon {
    pid: Pid,
    handle: OwnedFd,
}

impl Daemon {
    /// The process in the pid file, if `is_serving` shows that the file is not stale.
    fn find(pid_file: &Path, is_serving: impl FnOnce() -> bool) -> Option<Self> {
        let pid = Pid::from_raw(
            fs::read_to_string(pid_file).ok()?.trim().parse().ok().filter(|it| *it > 0)?,
        )?;
        let daemon = Self { pid, handle: pidfd_open(pid, PidfdFlags::empty()).ok()? };
        // One that was killed a moment ago still holds its socket and its locks.
        if daemon.is_dying() {
            daemon.await_exit();
        }
        is_serving().then_some(daemon)
    }

    pub fn controller(layout: &Layout) -> Option<Self> {
        Self::find(&layout.controller_pid(), || Client::connect(layout).is_ok())
    }

    pub fn agent(layout: &Layout, node: impl AsRef<Path>) -> Option<Self> {
        Self::holding(&layout.agent_pid(node))
    }

    /// The leader and the standbys, where the store admits several.
    pub fn controllers(layout: &Layout) -> Vec<Self> {
        let files = fs::read_dir(layout.controllers()).into_iter().flatten().flatten();
        files.filter_map(|file| Self::holding(&file.path())).collect()
    }

    fn holding(pid_file: &Path) -> Option<Self> {
        Self::find(pid_file, || File::open(pid_file).is_ok_and(|it| it.try_lock_shared().is_err()))
    }

    pub fn is(&self, other: &Self) -> bool {
        self.pid == other.pid
    }

    fn is_dying(&self) -> bool {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid.as_raw_nonzero()));
        status.unwrap_or_default().lines().any(|line| match line.split_once(":\t") {
            Some(("State", state)) => state.starts_with(['Z', 'X']),
            Some(("ShdPnd", mask)) => u64::from_str_radix(mask, 16)
                .is_ok_and(|mask| mask >> (Signal::KILL.as_raw() - 1) & 1 == 1),
            _ => false,
        })
    }

    pub fn terminate(&self) {
        _ = pidfd_send_signal(&self.handle, Signal::TERM);
    }

    /// Gives it a little while to go, and returns whether it has.
    pub fn await_exit(&self) -> bool {
        self.exits_within(Timespec::try_from(EXIT_WITHIN).ok())
    }

    /// Waits for as long as it runs.
    pub fn outlive(&self) {
        self.exits_within(None);
    }

    fn exits_within(&self, timeout: Option<Timespec>) -> bool {
        let wait = || poll(&mut [PollFd::new(&self.handle, PollFlags::IN)], timeout.as_ref());
        rustix::io::retry_on_intr(wait).is_ok_and(|ready| ready > 0)
    }
}

/// Returns once the controller takes commands.
pub fn start_controller(layout: &Layout, program: &Path, options: &[&OsStr]) -> Result<()> {
    let (mut command, log) = background(layout, program, "controller", CONTROLLER_LOG)?;
    let mut child = with_plain_umask(|| command.args(options).stdout(Stdio::piped()).spawn())
        .cannot("run", program)?;
    let mut said = String::new();
    if let Some(mut out) = child.stdout.take().map(BufReader::new) {
        out.read_line(&mut said)?;
        if said.trim_end() == READY {
            return Ok(());
        }
        out.read_to_string(&mut said)?;
    }
    let status = child.wait()?;
    match said.trim_end() {
        "" => Err(Error::new(format!("the controller ended with {status}"))
            .hint(format!("see {}", log.display()))),
        cause => Err(Error::new(cause)),
    }
}

/// Starts an agent for each node that has none, and returns once all of them are in touch.
/// Returns how many it started.
pub fn start_agents(
    layout: &Layout,
    program: &Path,
    client: &mut Client,
    nodes: &[&str],
) -> Result<usize> {
    let missing: Vec<_> =
        nodes.iter().filter(|node| Daemon::agent(layout, node).is_none()).collect();
    for node in &missing {
        let (mut command, _) = background(layout, program, "agent", &format!("agent-{node}.log"))?;
        with_plain_umask(|| command.args(["--node", node]).stdout(Stdio::null()).spawn())
            .cannot("run", program)?;
    }
    client.await_nodes().map_err(|error| {
        Error::new(format!("not every agent has reached the controller: {error}"))
            .hint(format!("see the logs in {}", layout.logs().display()))
    })?;
    Ok(missing.len())
}

/// Adds warnings to the controller's log. One that cannot be written is no reason to fail.
pub fn log_notes(layout: &Layout, notes: &[String]) {
    if let Some(Ok((file, _))) = (!notes.is_empty()).then(|| open_log(layout, CONTROLLER_LOG)) {
        let warn = || notes.iter().for_each(|note| tracing::warn!("{note}"));
        tracing::dispatcher::with_default(&logger(file), warn);
    }
}

fn open_log(layout: &Layout, name: &str) -> Result<(File, PathBuf)> {
    let log = layout.logs().join(name);
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(layout.logs())
        .cannot("create", &layout.logs())?;
    let file = OpenOptions::new().create(true).append(true).open(&log).cannot("write", &log)?;
    Ok((file, log))
}

fn background(
    layout: &Layout,
    program: &Path,
    role: &str,
    log: &str,
) -> Result<(Command, PathBuf)> {
    let (file, log) = open_log(layout, log)?;
    keep_descriptors_from_children();
    let mut command = Command::new(program);
    command.arg(role).arg("--background").arg("--dir").arg(layout.dir()).env_remove("DULY_STORE");
    command.stdin(Stdio::null()).stderr(file);
    logging::hand_on(&mut command);
    Ok((command, log))
}

/// A daemon that kept a pipe of its starter's would leave that pipe's reader waiting for ever.
#[allow(unsafe_code)]
fn keep_descriptors_from_children() {
    let entries = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let descriptors = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok());
    for descriptor in descriptors.filter(|descriptor| *descriptor > 2) {
        // SAFETY: this sets a flag and touches no memory. On a closed descriptor it only fails.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}
