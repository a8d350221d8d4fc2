//! Changing the configuration of a cluster that has jobs.

use rustix::process::Signal;

use crate::harness::{Cluster, process};

fn nodes(names: &str) -> String {
    format!("[[nodes]]\nnames = '{names}'\ncpus = 1\nmemory = 1000\n")
}

fn stop_controller(cluster: &Cluster) {
    let controller = cluster.controller();
    process::signal(controller, Signal::TERM);
    process::await_end(controller);
}

#[test]
fn an_edited_policy_file_is_a_change() {
    let cluster = Cluster::new();
    let policy = |slots| format!("name = 'mine'\nqueue.order = 'submission'\nplan.slots = {slots}");
    cluster.write("mine.toml", policy(1));
    cluster.configure("policy = 'mine.toml'").exits(0);
    cluster.configure("policy = 'mine.toml'").exits(0).says(&["already up"]);
    cluster.write("mine.toml", policy(2));
    cluster.configure("policy = 'mine.toml'").is_refusal(&["another configuration"]);
}

#[test]
fn a_change_takes_effect_at_a_restart_and_running_jobs_go_on() {
    let cluster = Cluster::up(&nodes("n[1-2]"));
    let gate = cluster.gate("gate");
    let running = cluster.launch("-w n2", "read _ < gate; exit 4");
    let waiting = cluster.submit("-N2", "echo $SLURM_JOB_NODELIST > placed");
    let (removed, kept) = (cluster.agent("n1"), cluster.agent("n2"));

    let changed = format!("policy = 'sjf'\n{}", nodes("n[2-4]"));
    cluster.configure(&changed).is_refusal(&["another configuration", "controller.pid"]);
    stop_controller(&cluster);
    cluster.configure(&changed).exits(0).says(&["3 nodes", "policy sjf"]);

    assert_eq!(cluster.ending(waiting), "COMPLETED|0:0");
    assert_eq!(cluster.read("placed"), "n[3-4]\n");
    assert_eq!(cluster.queued(running, "%T %N"), "RUNNING n2");
    assert_eq!(cluster.agent("n2"), kept);
    process::await_end(removed);
    gate.admit(1);
    assert_eq!(cluster.ending(running), "FAILED|4:0");

    cluster.ok("duly down");
    cluster.run("duly up --detach").exits(0).says(&["3 nodes", "policy sjf"]);
}

#[test]
fn a_change_that_takes_a_node_from_a_running_job_is_refused() {
    let cluster = Cluster::up(&nodes("n[1-2]"));
    let gate = cluster.gate("gate");
    let running = cluster.launch("-w n2", "read _ < gate");
    stop_controller(&cluster);
    cluster.configure(nodes("n1")).is_refusal(&["job 1 is running with node n2"]);

    cluster.run("duly up --detach").exits(0).says(&["2 nodes"]);
    gate.admit(1);
    assert_eq!(cluster.ending(running), "COMPLETED|0:0");
}
