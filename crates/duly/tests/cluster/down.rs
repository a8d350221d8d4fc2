//! `duly down`.

use rustix::process::Pid;

use crate::harness::{Cluster, ONE_NODE, process, until};

fn stops_running_jobs_and_keeps_waiting_ones(dead: fn(&Cluster) -> Vec<Pid>) {
    let cluster = Cluster::up(ONE_NODE);
    let _never = cluster.gate("never");
    let running = cluster.launch("-c4", "read _ < never");
    let waiting = cluster.submit("", "echo ran > waiting");
    dead(&cluster).into_iter().for_each(process::kill);

    cluster.run("duly down").exits(0).says(&["Stopped the cluster"]);
    assert!(!process::is_alive(cluster.script_pid(running)));
    until("no process is left", || cluster.processes().is_empty());
    assert!(!cluster.has("waiting"));
    assert!(!cluster.dir.join("controller.pid").exists());
    cluster.run("duly down").exits(0).says(&["is not running"]);

    cluster.up_again();
    assert!(cluster.ending(running).starts_with("CANCELLED by "));
    assert_eq!(cluster.ending(waiting), "COMPLETED|0:0");
    assert_eq!(cluster.read("waiting"), "ran\n");
}

#[test]
fn with_every_daemon_alive() {
    stops_running_jobs_and_keeps_waiting_ones(|_| Vec::new());
}

#[test]
fn with_a_dead_controller() {
    stops_running_jobs_and_keeps_waiting_ones(|cluster| vec![cluster.controller()]);
}

#[test]
fn with_a_dead_agent() {
    stops_running_jobs_and_keeps_waiting_ones(|cluster| vec![cluster.agent("n1")]);
}

#[test]
fn with_both_dead() {
    stops_running_jobs_and_keeps_waiting_ones(|it| vec![it.controller(), it.agent("n1")]);
}

#[test]
fn with_no_cluster_it_says_so() {
    let cluster = Cluster::new();
    cluster.run("duly down").is_refusal(&["there is no cluster in", "--dir"]);
    assert!(!cluster.dir.exists());
}

#[test]
fn it_ends_a_wait_for_a_job_that_is_kept() {
    let cluster = Cluster::up(ONE_NODE);
    let waiter = cluster.start("sbatch --wait --hold --wrap true");
    until("the job is queued", || cluster.ok("squeue -h -o %i") == "1");
    cluster.ok("duly down");
    waiter.finish().exits(1).says(&["cannot reach the controller"]);
}

#[test]
fn a_stale_pid_file_gets_no_other_process_signalled() {
    let cluster = Cluster::up(ONE_NODE);
    let gate = cluster.gate("gate");
    let bystander = cluster.start("sh -c 'read _ < gate'");
    process::kill(cluster.controller());
    process::kill(cluster.agent("n1"));
    for file in ["controller.pid", "nodes/n1/agent.pid"] {
        let pid = bystander.pid.as_raw_nonzero();
        std::fs::write(cluster.dir.join(file), format!("{pid}\n")).unwrap();
    }
    cluster.ok("duly down");
    gate.admit(1);
    bystander.finish().exits(0);
}
