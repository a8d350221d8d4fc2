//! A process that outlives KILL.
//!
//! Its job is given an early result, so that the job's other nodes and its dependents need not wait.
//! The attempt is watched on, and the node stays drained until its final result replaces that one.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use duly_core::{Ailment, Name};
use duly_wire::Diagnosis;
use rustix::fs::{CWD, Mode, mkfifoat};

use crate::spool::{AttemptDir, Ended};

const MOST_NAMED: usize = 3;

/// Leaves the early result, and rings for the agent. One that is away finds it when it starts.
pub fn give_up(dir: &AttemptDir, mut ended: Ended, pids: &[i32]) -> io::Result<()> {
    let job = ended.finished.attempt.job;
    let reason = Name::from(format!("Kill task failed (job {job}): {}", describe(pids)));
    ended.finished.note = Some(reason.clone());
    let (ailment, reason) = (Ailment::Unkillable, Some(reason));
    ended.finished.diagnosis = Some(Diagnosis { ailment, reason });
    dir.write_result(&ended)?;
    ring(dir);
    Ok(())
}

/// Has the agent look at what its attempts have left in the spool.
pub fn ring(dir: &AttemptDir) {
    let mut options = OpenOptions::new();
    options.write(true).custom_flags(libc::O_NONBLOCK);
    let spool = dir.path().parent().unwrap_or(dir.path());
    let _ = options.open(bell(spool)).and_then(|mut bell| bell.write_all(b"!"));
}

/// What is stuck, if this is an early result.
pub fn reason(ended: &Ended) -> Option<&Name> {
    ended
        .finished
        .diagnosis
        .as_ref()
        .filter(|it| it.ailment == Ailment::Unkillable)?
        .reason
        .as_ref()
}

/// The agent's end. It is open for writing too, so that it never ends.
pub fn open_bell(spool: &Path) -> io::Result<File> {
    match mkfifoat(CWD, bell(spool), Mode::RUSR | Mode::WUSR) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error.into()),
        _ => OpenOptions::new().read(true).write(true).open(bell(spool)),
    }
}

fn bell(spool: &Path) -> PathBuf {
    spool.with_file_name("bell")
}

fn describe(pids: &[i32]) -> String {
    let mut parts: Vec<_> = pids.iter().take(MOST_NAMED).map(|pid| describe_one(*pid)).collect();
    match pids.len() {
        0 => parts.push("a process that cannot be found".to_owned()),
        count if count > MOST_NAMED => parts.push(format!("and {} more", count - MOST_NAMED)),
        _ => {}
    }
    parts.join(", ")
}

/// Neither file waits for the process, as its `cmdline` would.
fn describe_one(pid: i32) -> String {
    let read = |file| {
        let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
        String::from_utf8_lossy(&bytes).trim().escape_debug().to_string()
    };
    match (read("comm"), &*read("wchan")) {
        (name, "" | "0") => format!("pid {pid} ({name})"),
        (name, place) => format!("pid {pid} ({name}) in {place}"),
    }
}
