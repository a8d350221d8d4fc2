//! Processes as `/proc` shows them.

use std::collections::{HashMap, HashSet};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::sys;

/// How long to allow a killed process on a kernel that cannot say when it is gone.
const BLIND_WAIT: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: i32,
    /// Tells it from a later process with the same pid.
    pub started_ticks: u64,
    pub parent: i32,
    pub group: i32,
    pub session: i32,
    /// It waits only to be reaped.
    pub has_ended: bool,
    /// It is stopped, or has ended.
    pub is_still: bool,
    /// It is held in the kernel, and acts on a signal only once it is let go.
    pub is_blocked: bool,
}

impl Process {
    pub fn of(pid: i32) -> Option<Self> {
        Self::parse(pid, &fs::read(format!("/proc/{pid}/stat")).ok()?)
    }

    fn parse(pid: i32, stat: &[u8]) -> Option<Self> {
        // The command's name comes first, in brackets, and may hold any bytes.
        let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let fields: Vec<&str> = after_name.split_ascii_whitespace().collect();
        let number = |index: usize| fields.get(index)?.parse::<i32>().ok();
        Some(Self {
            pid,
            started_ticks: fields.get(19)?.parse().ok()?,
            parent: number(1)?,
            group: number(2)?,
            session: number(3)?,
            has_ended: matches!(*fields.first()?, "Z" | "X") && number(17)? <= 1,
            is_still: matches!(*fields.first()?, "T" | "t" | "Z" | "X"),
            is_blocked: *fields.first()? == "D",
        })
    }

    pub fn all() -> Vec<Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::of(entry.file_name().to_str()?.parse().ok()?)).collect()
    }

    fn still_has_its_pid(&self) -> bool {
        Self::of(self.pid).is_some_and(|now| now.started_ticks == self.started_ticks)
    }

    fn pidfd(&self) -> Option<impl AsFd> {
        pidfd_open(Pid::from_raw(self.pid)?, PidfdFlags::empty()).ok()
    }

    /// Says whether it was sent. The pidfd is taken before the check, so no later holder of the pid
    /// can get the signal.
    pub fn signal(&self, signal: i32) -> bool {
        let pidfd = self.pidfd();
        self.still_has_its_pid()
            && match pidfd {
                Some(pidfd) => sys::kill_by_pidfd(pidfd.as_fd(), signal),
                None => sys::kill(self.pid, signal),
            }
    }

    /// May return early, so the caller looks again.
    pub fn await_end(&self) {
        let pidfd = self.pidfd();
        if self.still_has_its_pid() {
            match pidfd {
                Some(pidfd) => drop(poll(&mut [PollFd::new(&pidfd, PollFlags::IN)], None)),
                None => thread::sleep(BLIND_WAIT),
            }
        }
    }
}

/// The calling process's descendants, parents first. It is lazy, so that a caller can kill each
/// process before it has had time to move on.
pub fn descendants() -> impl Iterator<Item = Process> {
    let own = std::process::id() as i32;
    // Without the kernel's lists of children, it takes a look at every process.
    let table = (!Path::new("/proc/thread-self/children").exists()).then(Process::all);
    let by_parent = table.as_deref().map(children_by_parent);
    let mut unexpanded = Some(own);
    let mut pending: Vec<(i32, i32)> = Vec::new();
    let mut seen = HashSet::new();
    std::iter::from_fn(move || {
        if let Some(parent) = unexpanded.take() {
            let children = match &by_parent {
                Some(by_parent) => by_parent.get(&parent).cloned().unwrap_or_default(),
                None => listed_children(parent),
            };
            pending.extend(children.into_iter().map(|child| (parent, child)));
        }
        while let Some((parent, pid)) = pending.pop() {
            let found = Process::of(pid).filter(|found| [parent, own].contains(&found.parent));
            if found.is_some() && seen.insert(pid) {
                unexpanded = Some(pid);
                return found;
            }
        }
        None
    })
}

fn listed_children(parent: i32) -> Vec<i32> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    threads.flat_map(|thread| read_pids(&thread.path().join("children"))).collect()
}

pub fn read_pids(path: &Path) -> Vec<i32> {
    let text = fs::read_to_string(path).unwrap_or_default();
    text.split_ascii_whitespace().filter_map(|pid| pid.parse().ok()).collect()
}

pub fn children_by_parent(table: &[Process]) -> HashMap<i32, Vec<i32>> {
    let mut children = HashMap::<_, Vec<_>>::new();
    for process in table {
        children.entry(process.parent).or_default().push(process.pid);
    }
    children
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pose_as_other_fields() {
        let stat = b"7 (a) Z 1 1 \xff) S 5 6 4 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 99 0 0\n";
        let expected = Process {
            pid: 7,
            started_ticks: 99,
            parent: 5,
            group: 6,
            session: 4,
            has_ended: false,
            is_still: false,
            is_blocked: false,
        };
        assert_eq!(Process::parse(7, stat), Some(expected));
        assert_eq!(Process::parse(7, b"7 (a) S 5"), None);
    }

    #[test]
    fn a_later_holder_of_a_pid_gets_no_signal() {
        let own = Process::of(std::process::id() as i32).unwrap();
        assert!(own.signal(0));
        assert!(!Process { started_ticks: own.started_ticks + 1, ..own }.signal(0));
    }
}
