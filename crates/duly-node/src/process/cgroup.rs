//! A cgroup that holds one attempt, so that its processes can be found whatever they do.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use super::table::{Process, read_pids};

const NAME_PREFIX: &str = "duly-job-";
/// A process that is exiting leaves a cgroup's list a moment before it leaves the cgroup.
const REMOVAL_TRIES: u32 = 10;

#[derive(Clone, PartialEq, Eq)]
pub struct Cgroup(PathBuf);

pub(super) fn write_to(file: &Path, value: &str) -> io::Result<()> {
    OpenOptions::new().write(true).open(file)?.write_all(value.as_bytes())
}

impl Cgroup {
    /// `record` hears of its path before it is made, so that no crash leaves a cgroup that nobody
    /// knows of.
    pub fn create(
        parent: &Path,
        name: &str,
        record: impl Fn(&Path) -> io::Result<()>,
    ) -> io::Result<Self> {
        let path = parent.join(format!("{NAME_PREFIX}{name}"));
        record(&path)?;
        DirBuilder::new().mode(0o755).create(&path)?;
        Ok(Self(path))
    }

    /// One that [`Cgroup::create`] has made, and never any other.
    pub fn existing(path: &Path) -> Option<Self> {
        let is_ours = path.file_name()?.to_str()?.starts_with(NAME_PREFIX);
        (is_ours && path.is_dir()).then(|| Self(path.to_owned()))
    }

    /// Makes it, unless it is there. It is killed and removed with this one.
    pub fn child(&self, name: &str) -> io::Result<Self> {
        let path = self.0.join(name);
        DirBuilder::new().recursive(true).mode(0o755).create(&path)?;
        Ok(Self(path))
    }

    pub fn open(&self) -> io::Result<File> {
        File::open(&self.0)
    }

    /// Moves the caller in. It has one thread, and moving a thread (v1) is cheaper than a process.
    pub fn join(&self) -> io::Result<()> {
        self.set("tasks", "0").or_else(|_| self.set("cgroup.procs", "0"))
    }

    pub fn set(&self, file: &str, value: &str) -> io::Result<()> {
        write_to(&self.0.join(file), value)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// This cgroup and those that the job has made in it, parents first.
    pub fn tree(&self) -> Vec<PathBuf> {
        let mut tree = vec![self.0.clone()];
        let mut next = 0;
        while let Some(dir) = tree.get(next) {
            let entries = fs::read_dir(dir).into_iter().flatten().flatten();
            let dirs = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            tree.extend(dirs.map(|entry| entry.path()));
            next += 1;
        }
        tree
    }

    fn pids(&self) -> HashSet<i32> {
        self.tree().iter().flat_map(|dir| read_pids(&dir.join("cgroup.procs"))).collect()
    }

    /// Sends KILL to every member, and returns those that it reached one by one.
    pub fn kill(&self) -> Vec<Process> {
        // Either of these stops a fork loop from outrunning the list. A hierarchy has one at most.
        let _ = self.set("cgroup.kill", "1");
        let frozen = self.set("freezer.state", "FROZEN").is_ok();
        let mut members: Vec<_> = self.pids().into_iter().filter_map(Process::of).collect();
        // A pid may have changed hands between the list and the look at its process.
        let still_listed = self.pids();
        members.retain(|member| still_listed.contains(&member.pid) && member.signal(libc::SIGKILL));
        if frozen {
            let _ = self.set("freezer.state", "THAWED");
        }
        members
    }

    /// Kills whatever is in it, and waits for that to be gone.
    pub fn remove(self) -> io::Result<()> {
        let mut outcome = fs::remove_dir(&self.0);
        let mut tries = 0;
        while outcome.is_err() && self.0.exists() && tries < REMOVAL_TRIES {
            let killed = self.kill();
            killed.iter().for_each(Process::await_end);
            if killed.is_empty() {
                thread::sleep(Duration::from_millis(1 << tries));
                tries += 1;
            }
            outcome = self.tree().iter().rev().try_for_each(fs::remove_dir);
        }
        outcome
    }
}
