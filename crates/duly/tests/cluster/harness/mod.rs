//! A cluster that lasts as long as a test, and the ways to drive it.

mod browser;
mod cluster;
mod directory;
mod gate;
pub mod hosts;
pub mod process;
mod run;

use std::thread;
use std::time::{Duration, Instant};

pub use browser::Browser;
pub use cluster::{Cluster, STRANGERS};
pub use directory::{ADA, BEN, CY, PHYSICISTS};
pub use gate::Gate;
pub use run::{Outcome, Running};

/// Only a failing test waits this long. It outlasts a job's shortest time limit.
const DEADLINE: Duration = Duration::from_secs(120);

pub const ONE_NODE: &str = "[[nodes]]\nnames = 'n1'\ncpus = 4\nmemory = '8G'\n";
pub const FOUR_NODES: &str = "[[nodes]]\nnames = 'n[1-4]'\ncpus = 1\nmemory = '8G'\n";
pub const MIXED: &str = r#"
name = "mixed"

[[nodes]]
names = "c[1-2]"
cpus = 4
memory = 8000

[[nodes]]
names = "g1"
cpus = 8
memory = 16000
gres = "gpu:a100:2,gpu:v100:2"
features = ["nvlink"]

[[partitions]]
name = "batch"
max_time = "2:00:00"

[[partitions]]
name = "debug"
nodes = "c1"
max_time = 30
"#;

#[track_caller]
pub fn until(what: &str, holds: impl FnMut() -> bool) {
    assert!(comes_to_hold(holds), "gave up waiting until {what}");
}

fn comes_to_hold(mut holds: impl FnMut() -> bool) -> bool {
    let (start, mut pause) = (Instant::now(), Duration::from_millis(2));
    while !holds() {
        if start.elapsed() > DEADLINE {
            return false;
        }
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(100));
    }
    true
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
