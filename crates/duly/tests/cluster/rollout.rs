//! Versions of the policy and rollouts, on a live cluster and through its restarts.

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{Cluster, assert_has, process, until};

const SITE: &str = "[[nodes]]\nnames = 'n1'\ncpus = 2\nmemory = 1000\n\
    [[partitions]]\nname = 'a'\ndefault = true\n";

fn site(policy: &str) -> String {
    format!("policy = '{policy}'\n{SITE}")
}

fn json(cluster: &Cluster, line: &str) -> Value {
    serde_json::from_str(&cluster.ok(&format!("duly {line} --json"))).unwrap()
}

fn kill_controller(cluster: &Cluster) {
    let controller = cluster.controller();
    process::signal(controller, Signal::KILL);
    process::await_end(controller);
}

#[test]
fn an_applied_policy_outlasts_the_configuration_until_that_changes() {
    let cluster = Cluster::up(&site("easy"));
    let rule = "[[rule]]\nname = 'odd'\npriority = '1 / job.gpus'";
    cluster.write("mine.toml", format!("name = 'mine'\nextends = 'sjf'\n{rule}"));
    cluster.run("duly policy apply mine.toml -m shorter").exits(0);
    let jobs = [cluster.submit("", "true"), cluster.submit("", "true")];
    cluster.await_empty_queue();
    assert_eq!(json(&cluster, &format!("card {}", jobs[0]))["policy"]["version"], 2);
    let log = std::fs::read_to_string(cluster.dir.join("log/controller.log")).unwrap();
    assert_eq!(log.matches("rule odd of policy version 2 failed").count(), 1, "{log}");

    cluster.ok("scontrol update PartitionName=a MaxTime=10");
    cluster.ok("scontrol reconfigure");
    kill_controller(&cluster);
    cluster.configure(site("easy")).exits(0).says(&["keeps policy \"mine\"", "policy mine"]);
    cluster.ok("duly store prune --before now");
    let log = json(&cluster, "policy log");
    assert_eq!((&log["version"], &log["events"][0]["reason"]), (&2.into(), &"shorter".into()));
    assert_eq!(log["events"][0]["author"], cluster.ok("sh -c 'id -un'"));

    // The file catches up, and so does not undo what is applied after that.
    cluster.configure(site("mine.toml")).exits(0).says(&["already up"]);
    assert_eq!(cluster.ok("duly policy rollback"), "Version 3: easy, rolled back to version 1.");
    cluster.configure(site("mine.toml")).exits(0).says(&["policy easy"]);
    cluster.configure(site("fcfs")).exits(0).says(&["is reconfigured", "policy fcfs"]);
}

#[test]
fn the_guards_carry_a_rollout_on_after_a_crash_and_take_a_harmful_one_back() {
    let cluster = Cluster::up(&site("easy"));
    let stage = || json(&cluster, "policy status")["rollout"]["stage"].take();
    let rule = "[[rule]]\nname = 'one'\nquota = { per = 'rule', running_jobs = 1 }";
    cluster.write("slow.toml", format!("name = 'slow'\nextends = 'easy'\n{rule}"));
    cluster.ok("duly policy rollout slow.toml -m try -p a --stage-length 12s --min-jobs 1 \
        --wait-slack 1s --utilisation off --fairness off");
    cluster.ok("duly policy rollout --advance");
    kill_controller(&cluster);
    cluster.up_again();
    assert_eq!(stage(), "partitions");

    // Only the rollback lets the second job start.
    let gate = cluster.gate("gate");
    cluster.launch("", "read _ < gate");
    let kept_back = cluster.submit("", "true");
    assert_eq!(cluster.ending(kept_back), "COMPLETED|0:0");
    let log = cluster.ok("duly policy log -n 1");
    assert_has(&log, &["easy, rolled back", "by the guards", "Guard tail_wait tripped"]);
    gate.admit(1);

    cluster.ok("duly policy rollout sjf -m better --stage-length 0s --min-jobs 0");
    until("the rollout is complete", || stage().is_null());
    assert_eq!(json(&cluster, "policy status")["policy"], "sjf");
    cluster.ok("duly verify");
}
