//! Readying a cgroup (v2) to give its controllers to its children: the agent's to jobs, and a job's to steps.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use super::Hierarchies;
use super::cgroup::write_to;
use super::hierarchy::{LEAF, lists};
use super::table::read_pids;

const CONTROLLERS: [&str; 4] = ["cpuset", "io", "memory", "pids"];
/// A process may fork while the others are being moved.
const TRIES: u32 = 20;
const PAUSE: Duration = Duration::from_millis(10);

/// Whether [`delegate`] would give jobs this controller. The error says why not.
pub fn can_delegate(dir: &Path, controller: &str) -> Result<(), String> {
    if !lists(&dir.join("cgroup.controllers"), controller) {
        return Err(format!("{} has not been given the {controller} controller", dir.display()));
    }
    // Another program's processes are not Duly's to move.
    let name = |pid: u32| fs::read_to_string(format!("/proc/{pid}/comm")).ok();
    let own = name(std::process::id());
    match residents(dir).filter_map(|pid| name(pid as u32)).find(|it| Some(it) != own.as_ref()) {
        Some(other) => {
            Err(format!("{} also holds the program {:?}", dir.display(), other.trim_end()))
        }
        None => Ok(()),
    }
}

/// It changes nothing unless that gains a controller.
pub fn delegate(hierarchies: &Hierarchies) -> io::Result<()> {
    let Some(home) = hierarchies.unified() else { return Ok(()) };
    let control = home.dir.join("cgroup.subtree_control");
    let is_wanted = |it: &&str| !lists(&control, it) && can_delegate(&home.dir, it).is_ok();
    let mut wanted = CONTROLLERS.into_iter().filter(is_wanted);
    wanted.try_for_each(|controller| hand_down(&home.dir, &home.dir.join(LEAF), controller))
}

/// Moves the cgroup's own processes into its child `leaf`, and gives its children the controller.
pub fn hand_down(dir: &Path, leaf: &Path, controller: &str) -> io::Result<()> {
    let control = dir.join("cgroup.subtree_control");
    let enable = || vacate(dir, leaf).and_then(|()| write_to(&control, &format!("+{controller}")));
    let is_busy = |outcome: &io::Result<()>| {
        outcome.as_ref().is_err_and(|it| it.kind() == ErrorKind::ResourceBusy)
    };
    // One that is exiting cannot be moved, and holds its cgroup until it is gone.
    let try_after = |tries| {
        thread::sleep(PAUSE * tries);
        enable()
    };
    (0..TRIES).map(try_after).find(|outcome| !is_busy(outcome)).unwrap_or_else(enable)
}

/// Those that must leave. The kernel's root cgroup, which alone has no type, may keep its processes.
fn residents(dir: &Path) -> impl Iterator<Item = i32> {
    let pids = dir
        .join("cgroup.type")
        .exists()
        .then(|| Vec::from_iter(read_pids(&dir.join("cgroup.procs"))));
    pids.into_iter().flatten()
}

fn vacate(dir: &Path, leaf: &Path) -> io::Result<()> {
    for pid in residents(dir) {
        fs::create_dir_all(leaf)?;
        match write_to(&leaf.join("cgroup.procs"), &pid.to_string()) {
            Err(error) if error.raw_os_error() != Some(libc::ESRCH) => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
