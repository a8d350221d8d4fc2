//! A disk with no room, which a limit on the controller's file size stands in for.

use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

use crate::harness::{Cluster, ONE_NODE, process};

fn set_full(cluster: &Cluster, is_full: bool) {
    let usual = getrlimit(Resource::Fsize);
    let limit = if is_full { Rlimit { current: Some(0), ..usual } } else { usual };
    prlimit(Some(cluster.controller()), Resource::Fsize, limit).unwrap();
}

fn loses_nothing_and_acknowledges_nothing(make_room: fn(&Cluster)) {
    let cluster = Cluster::up(ONE_NODE);
    let gate = cluster.gate("gate");
    let running = cluster.launch("-c4", "read _ < gate; exit 5");
    let waiting = cluster.submit("", "echo ran >> waiting");
    let is_refused =
        |line: &str| cluster.run(line).is_refusal(&["disk is full", "nothing was recorded"]);

    set_full(&cluster, true);
    is_refused("sbatch --wrap 'echo > refused'");
    is_refused(&format!("scontrol hold {waiting}"));
    gate.admit(1);
    cluster.await_no_supervisor();
    is_refused("sbatch --wrap 'echo > refused'");
    // Reading goes on, and shows only what is on disk.
    assert_eq!(cluster.ok("squeue -h -S i -o %T"), "RUNNING\nPENDING");
    assert!(!cluster.has("waiting"));

    make_room(&cluster);
    assert_eq!(cluster.ending(running), "FAILED|5:0");
    assert_eq!(cluster.ending(waiting), "COMPLETED|0:0");
    assert_eq!(cluster.submit("--wait", "true"), waiting + 1);
    assert_eq!(cluster.read("waiting"), "ran\n");
    assert!(!cluster.has("refused"));
}

#[test]
fn the_same_controller_recovers_when_there_is_room() {
    loses_nothing_and_acknowledges_nothing(|cluster| set_full(cluster, false));
}

#[test]
fn a_stop_that_cannot_be_recorded_leaves_the_cluster_working() {
    let cluster = Cluster::up(ONE_NODE);
    let _gate = cluster.gate("gate");
    let running = cluster.launch("", "read _ < gate");
    set_full(&cluster, true);
    cluster.run("duly down").is_refusal(&["has not stopped", "disk is full"]);
    set_full(&cluster, false);
    cluster.submit("--wait", "true");
    assert_eq!(cluster.queued(running, "%T"), "RUNNING");
}

#[test]
fn an_end_that_could_not_be_recorded_reaches_the_next_controller() {
    loses_nothing_and_acknowledges_nothing(|cluster| {
        process::kill(cluster.controller());
        cluster.up_again();
    });
}
