//! Versions of the policy and rollouts, on a live cluster and through its restarts.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Stdio;

use rustix::process::Signal;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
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

#[test]
fn apply_asks_on_a_terminal_and_only_there() {
    let cluster = Cluster::up(&site("easy"));
    let typing = |keys: &str, line: &str| {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let mut user = File::from(openpt(flags).unwrap());
        unlockpt(&user).unwrap();
        let mut command = cluster.command(line);
        let stream = || Stdio::from(ioctl_tiocgptpeer(&user, flags).unwrap());
        command.stdin(stream()).stdout(stream()).stderr(stream());
        user.write_all(keys.as_bytes()).unwrap();
        let is_success = command.status().unwrap().success();
        drop(command);
        // A terminal that nobody has open ends with an error.
        let mut shown = String::new();
        _ = user.read_to_string(&mut shown);
        let version = json(&cluster, "policy status")["version"].as_u64().unwrap();
        (is_success, shown.contains("Put it in force?"), version)
    };
    assert_eq!(typing("\n", "duly policy apply sjf -m shorter"), (false, true, 1));
    assert_eq!(typing("y\n", "duly policy apply sjf -m shorter"), (true, true, 2));
    assert_eq!(typing("", "duly policy apply fcfs -m plainer --yes"), (true, false, 3));
    assert_has(&cluster.ok("duly policy apply easy -m back"), &["in force as version 4"]);
}

#[test]
fn a_configuration_cannot_bring_in_a_default_that_the_cluster_lacks() {
    let cluster = Cluster::up(&site("easy"));
    let rule = "[[rule]]\nname = 'home'\ndefaults.partition = 'b'";
    cluster.write("mine.toml", format!("name = 'mine'\nextends = 'easy'\n{rule}"));
    cluster.configure(site("mine.toml")).exits(1).says(&["default partition \"b\""]);
    assert_eq!(json(&cluster, "policy status")["version"], 1);

    let with_b = site("mine.toml") + "[[partitions]]\nname = 'b'\n";
    cluster.configure(with_b).exits(0);
    cluster.configure(site("mine.toml")).exits(0);
    cluster.submit("", "true");
    assert_has(&cluster.ok("duly policy status"), &["Defaults that are not given"]);
}
