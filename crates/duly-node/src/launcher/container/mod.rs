//! Programs in containers. The runtime runs as the job's owner and makes no cgroup, so a bundle or
//! an image has no right that its owner lacks, and stays within the job's limits.

mod bundle;
pub mod digest;
mod gpus;
mod oci;
mod podman;
mod shelter;
mod underlay;
mod view;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use duly_core::{Exit, Launchers, Launching, User};
use nix::sys::signal::SigSet;
use rustix::process::{WaitOptions, geteuid};

use super::minder::{Program, reap_until};
use super::{Failure, Launcher, SYSTEM_PATH, Scope, cannot};
use crate::process::{Process, descendants};
use crate::spool::{AttemptDir, create_passable};
use oci::Runtime;
use view::View;

const START_LOOK: Duration = Duration::from_millis(5);
/// For a bundle's configuration, and for what a runtime says.
const MAX_FILE_BYTES: u64 = 1 << 20;

pub struct Container {
    launching: Launching,
    runtime: Runtime,
    /// For an image.
    podman: Option<PathBuf>,
    owner: User,
    dir: AttemptDir,
    /// An empty directory, on which each minder mounts a file system that it alone sees.
    scratch: PathBuf,
    is_privileged: bool,
}

impl Container {
    /// It opens nothing that the job names.
    pub fn new(
        launching: &Launching,
        rules: &Launchers,
        owner: &User,
        dir: &AttemptDir,
    ) -> Result<Self, Failure> {
        let runtime = Runtime::choose(rules.oci_runtime.as_deref())?;
        let podman = launching.image.as_ref().map(|_| podman::find(rules, &runtime, owner));
        let (launching, podman) = (launching.clone(), podman.transpose()?);
        let (owner, is_privileged) = (owner.clone(), geteuid().is_root());
        let scratch = dir.path().join("scratch");
        create_passable(&scratch).map_err(cannot(format_args!("make {scratch:?}")))?;
        Ok(Self { launching, runtime, podman, owner, dir: dir.clone(), scratch, is_privileged })
    }
}

impl Launcher for Container {
    fn prepare(&self) -> Result<(), Failure> {
        if !self.is_privileged {
            return Ok(());
        }
        shelter::enter(&self.scratch, self.owner.uid.0, self.owner.gid)
    }

    fn run(&self, program: &Program) -> Result<Exit, Failure> {
        let (view, scratch) = (View::new(&self.launching, program, &self.dir)?, &*self.scratch);
        if let Some((podman, image)) = self.podman.as_ref().zip(self.launching.image.as_ref()) {
            return podman::run(podman, &self.runtime, image, &view, program);
        }
        if !self.is_privileged {
            shelter::enter_unprivileged(scratch)?;
        }
        let bundle = Path::new(self.launching.bundle.as_deref().unwrap_or_default());
        self.runtime.run(bundle, &view, program, scratch)
    }

    /// A runtime would pass a signal on a second time, or die of it, so only the processes inside get it.
    fn signal(&self, minders: &[i32], signal: i32, scope: Scope) -> Vec<i32> {
        let root = |pid: &str| {
            fs::metadata(format!("/proc/{pid}/root")).ok().map(|it| (it.dev(), it.ino()))
        };
        let (host, mut inside) = (root("self"), HashMap::<i32, Vec<Process>>::new());
        let mut minder_of: HashMap<i32, i32> = minders.iter().map(|&pid| (pid, pid)).collect();
        for process in descendants() {
            let Some(&minder) = minder_of.get(&process.parent) else { continue };
            minder_of.insert(process.pid, minder);
            if root(&process.pid.to_string()).is_some_and(|root| Some(root) != host) {
                inside.entry(minder).or_default().push(process);
            }
        }
        for processes in inside.values() {
            let pids: HashSet<_> = processes.iter().map(|process| process.pid).collect();
            let tops = processes.iter().filter(|process| !pids.contains(&process.parent));
            let first = tops.min_by_key(|process| (process.started_ticks, process.pid));
            let is_chosen = |process: &&Process| scope == Scope::All || Some(*process) == first;
            processes.iter().filter(is_chosen).for_each(|process| _ = process.signal(signal));
        }
        minders.iter().copied().filter(|minder| !inside.contains_key(minder)).collect()
    }
}

fn find_program(name: &str) -> Option<PathBuf> {
    SYSTEM_PATH.split(':').map(|dir| Path::new(dir).join(name)).find(|path| path.is_file())
}

fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    match bytes.len() as u64 > MAX_FILE_BYTES {
        true => Err(io::Error::other(format!("it has over {MAX_FILE_BYTES} bytes"))),
        false => Ok(bytes),
    }
}

fn read_pid(file: &Path) -> Option<i32> {
    fs::read_to_string(file).ok()?.trim().parse().ok().filter(|pid| *pid > 0)
}

/// A signal that now finds no process inside must not cut the runtime's tidying short.
fn note_start(program: &Program) {
    let _ = SigSet::all().thread_block();
    program.note_start();
}

/// Runs a runtime that lasts as long as its container, and writes `pid_file` once that exists.
/// Returns its exit, and whether it did.
fn attend(mut command: Command, pid_file: &Path, program: &Program) -> io::Result<(Exit, bool)> {
    let runtime = command.spawn()?.id() as i32;
    drop(command);
    let mut has_started = false;
    loop {
        let options = if has_started { WaitOptions::empty() } else { WaitOptions::NOHANG };
        let exit = reap_until(runtime, options)?;
        if !has_started && pid_file.exists() {
            has_started = true;
            note_start(program);
        }
        match exit {
            Some(exit) => return Ok((exit, has_started)),
            None => thread::sleep(START_LOOK),
        }
    }
}
