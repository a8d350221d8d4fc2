//! What `/proc` says of processes.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::process::{Pid, Signal, kill_process};

use super::until;

pub fn entry(pid: Pid, name: &str) -> PathBuf {
    format!("/proc/{}/{name}", pid.as_raw_nonzero()).into()
}

pub fn parse(text: &str) -> Pid {
    Pid::from_raw(text.trim().parse().unwrap()).unwrap()
}

/// A zombie is not alive: nothing may be there to reap it.
pub fn is_alive(pid: Pid) -> bool {
    let runs = |stat: String| !stat.rsplit(") ").next().unwrap().starts_with(['Z', 'X']);
    let mut threads = fs::read_dir(entry(pid, "task")).into_iter().flatten().flatten();
    threads.any(|thread| fs::read_to_string(thread.path().join("stat")).is_ok_and(runs))
}

pub fn signal(pid: Pid, signal: Signal) {
    kill_process(pid, signal).unwrap();
}

/// `kill -9`, and a wait for it to take effect.
pub fn kill(pid: Pid) {
    signal(pid, Signal::KILL);
    await_end(pid);
}

pub fn await_end(pid: Pid) {
    until("the process has ended", || !is_alive(pid));
}

/// The processes whose arguments or environment name `dir` or a path in it.
pub fn naming(dir: &Path) -> Vec<Pid> {
    let dir = dir.as_os_str().as_bytes();
    let names_dir = |pid: &Pid| {
        let texts = ["cmdline", "environ"].map(|it| fs::read(entry(*pid, it)).unwrap_or_default());
        texts.iter().any(|text| text.windows(dir.len()).any(|window| window == dir))
    };
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let pids = entries.filter_map(|it| Pid::from_raw(it.file_name().to_str()?.parse().ok()?));
    pids.filter(names_dir).collect()
}
