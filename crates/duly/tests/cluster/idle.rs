//! Nothing polls.

use std::fs;
use std::time::{Duration, Instant};

use rustix::process::Pid;

use crate::harness::{Cluster, ONE_NODE, process, until};

/// A process that polls more often than this never passes. A slow machine only passes later.
const STILL_FOR: Duration = Duration::from_secs(3);

/// How often each thread has left a CPU.
fn switches(processes: &[Pid]) -> Vec<String> {
    let threads =
        processes.iter().flat_map(|it| fs::read_dir(process::entry(*it, "task")).unwrap());
    let statuses = threads.flatten().flat_map(|it| fs::read_to_string(it.path().join("status")));
    let counts =
        |status: String| status.lines().filter(|it| it.contains("ctxt_switches")).collect();
    statuses.map(counts).collect()
}

#[test]
fn daemons_and_supervisors_sleep_while_nothing_happens() {
    let cluster = Cluster::up(ONE_NODE);
    let _never = cluster.gate("never");
    cluster.launch("-c4 -t30", "read _ < never");
    cluster.submit("-t30", "true");
    cluster.submit("--begin now+1hour", "true");

    let processes = cluster.processes();
    assert_eq!(processes.len(), 4, "a controller, an agent, a supervisor and a script");
    let (mut seen, mut since) = (Vec::new(), Instant::now());
    until("no thread wakes", || {
        let now = switches(&processes);
        assert!(now.iter().any(|counts| !counts.is_empty()), "/proc counts no switches");
        if now != seen {
            (seen, since) = (now, Instant::now());
        }
        since.elapsed() >= STILL_FOR
    });
}
