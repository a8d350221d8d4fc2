//! Signals for many of the caller's descendants at once.

use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant};

use super::sys;
use super::table::{Process, descendants};

/// Bounds the wait for a process that cannot be stopped, such as one that has become another user.
const STOP_PATIENCE: Duration = Duration::from_secs(10);
/// A process is blocked in `vfork`, and cannot stop, until its child has started a program.
const VFORK_PATIENCE: Duration = Duration::from_secs(1);
const FIRST_LOOK: Duration = Duration::from_micros(200);
const LONGEST_LOOK: Duration = Duration::from_millis(50);

/// `is_chosen` sees parents first, and must choose whole process groups.
///
/// The list comes first, so that what a handler starts is spared. A child's group gets the signal
/// in one step, which no fork slips past.
pub fn signal_descendants(signal: i32, is_chosen: impl FnMut(&Process) -> bool) {
    let own = std::process::id() as i32;
    let chosen: Vec<_> = descendants().filter(is_chosen).collect();
    // An unreaped child keeps its pid, and any group of that number is the one it made.
    let children = chosen
        .iter()
        .filter(|process| process.parent == own && process.group == process.pid)
        .map(|child| child.pid);
    let reached: HashSet<_> = children.filter(|child| sys::kill(-child, signal)).collect();
    for process in chosen.iter().filter(|process| !reached.contains(&process.group)) {
        process.signal(signal);
    }
}

/// Parents go first, so that no shell sees a child stop. A process can fork until it has stopped,
/// and the kernel tells only parents of a stop, so this looks again until it finds nothing new.
pub fn stop_descendants() {
    let (began, mut pause) = (Instant::now(), FIRST_LOOK);
    let mut known = HashSet::new();
    let mut quiet_looks = 0;
    // One look can miss a process that is changing parents.
    while quiet_looks < 2 && began.elapsed() < STOP_PATIENCE {
        let (mut blocked, is_early) = (HashSet::new(), began.elapsed() < VFORK_PATIENCE);
        let is_moving = |process: &Process| {
            blocked.extend(process.is_blocked.then_some(process.pid));
            if is_early && blocked.contains(&process.parent) {
                return process.signal(libc::SIGCONT);
            }
            let is_new = known.insert((process.pid, process.started_ticks));
            process.signal(libc::SIGSTOP) && (is_new || !(process.is_still || process.is_blocked))
        };
        if descendants().filter(is_moving).count() == 0 {
            quiet_looks += 1;
        } else {
            quiet_looks = 0;
            thread::sleep(pause);
            pause = LONGEST_LOOK.min(pause * 2);
        }
    }
}

/// Children go first, for the same reason.
pub fn continue_descendants() {
    for process in descendants().collect::<Vec<_>>().iter().rev() {
        process.signal(libc::SIGCONT);
    }
}
