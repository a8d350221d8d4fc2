//! What makes a job wait, and what takes it out of the queue.

use jiff::{SignedDuration, Timestamp};

use crate::harness::{Cluster, ONE_NODE, assert_has, process, until};

#[test]
fn an_array_keeps_to_its_throttle_across_a_restart() {
    let cluster = Cluster::up(ONE_NODE);
    let gate = cluster.gate("gate");
    let script = "echo + >> log; echo $SLURM_ARRAY_JOB_ID $SLURM_ARRAY_TASK_ID; read _ < gate; \
                  echo - >> log; test $SLURM_ARRAY_TASK_ID != 4";
    let array = cluster.submit("--array 1-6%2", script);
    until("two tasks have begun", || cluster.has("log") && cluster.read("log") == "+\n+\n");
    process::kill(cluster.controller());
    cluster.up_again();
    assert_eq!(
        cluster.ok("squeue -h -o '%i %T %r'"),
        "1_[3-6%2] PENDING JobArrayTaskLimit\n1_1 RUNNING None\n1_2 RUNNING None"
    );

    cluster.ok("scancel 1_5");
    gate.admit(5);
    cluster.ending(array);
    let mut at_once = 0;
    for step in cluster.read("log").lines() {
        at_once += if step == "+" { 1 } else { -1 };
        assert!(at_once <= 2);
    }
    for index in [1, 2, 3, 4, 6] {
        assert_eq!(cluster.read(&format!("slurm-1_{index}.out")), format!("1 {index}\n"));
    }
    assert!(!cluster.has("slurm-1_5.out"));
    let records = cluster.accounted(array, "jobid,state");
    assert_has(&records, &["1_3|COMPLETED", "1_4|FAILED", "|CANCELLED", "1_6|COMPLETED"]);
}

#[test]
fn dependencies_are_judged_on_jobs_that_finished_before_a_restart() {
    let cluster = Cluster::up(ONE_NODE);
    let (good, bad) = (cluster.submit("", "true"), cluster.submit("", "false"));
    let array = cluster.submit("-a 0-2", "true");
    cluster.await_empty_queue();
    cluster.ok("duly down");
    cluster.up_again();

    let after = |kind, job| cluster.submit(&format!("--dependency {kind}:{job}"), "true");
    for (kind, job) in
        [("afterok", good), ("afternotok", bad), ("afterany", bad), ("afterok", array)]
    {
        assert_eq!(cluster.ending(after(kind, job)), "COMPLETED|0:0", "{kind}:{job}");
    }
    for (kind, job) in [("afterok", bad), ("afternotok", good)] {
        assert_eq!(cluster.queued(after(kind, job), "%T %r"), "PENDING DependencyNeverSatisfied");
    }
}

#[test]
fn a_dependent_waits_for_a_running_job() {
    let cluster = Cluster::up(ONE_NODE);
    let gate = cluster.gate("gate");
    let first = cluster.launch("", "read _ < gate; echo first >> order");
    let second = cluster.submit(&format!("-d afterok:{first}"), "echo second >> order");
    assert_eq!(cluster.queued(second, "%T %r"), "PENDING Dependency");
    gate.admit(1);
    assert_eq!(cluster.ending(second), "COMPLETED|0:0");
    assert_eq!(cluster.read("order"), "first\nsecond\n");
}

#[test]
fn a_held_job_is_passed_until_it_is_released() {
    let cluster = Cluster::up(ONE_NODE);
    let gate = cluster.gate("gate");
    cluster.launch("-c4", "read _ < gate");
    let (from_the_start, later) = (cluster.submit("--hold", "true"), cluster.submit("", "true"));
    cluster.ok(&format!("scontrol hold {later}"));
    gate.admit(1);
    cluster.submit("--wait -c4", "true");
    process::kill(cluster.controller());
    cluster.up_again();

    assert_eq!(cluster.queued(from_the_start, "%T %r"), "PENDING JobHeldUser");
    assert_eq!(cluster.queued(later, "%T %r"), "PENDING JobHeldAdmin");
    for job in [from_the_start, later] {
        cluster.ok(&format!("scontrol release {job}"));
        assert_eq!(cluster.ending(job), "COMPLETED|0:0");
    }
}

#[test]
fn a_job_starts_unprompted_at_its_begin_time_and_no_sooner() {
    let cluster = Cluster::up(ONE_NODE);
    let distant = cluster.submit("--begin now+1hour", "true");
    let begin = Timestamp::now() + SignedDuration::from_secs(2);
    cluster.submit(&format!("--begin {}", begin.strftime("%FT%T")), "date +%s > began");
    assert!(cluster.await_line("began").parse::<i64>().unwrap() >= begin.as_second());
    assert_eq!(cluster.queued(distant, "%T %r"), "PENDING BeginTime");
}

#[test]
fn scancel_takes_out_waiting_and_running_jobs() {
    let cluster = Cluster::up(&format!("[margins]\ngrace = '1s'\n{ONE_NODE}"));
    let _never = cluster.gate("never");
    let running = cluster.submit("-c4 -o out", "trap '' TERM; echo $$ > pid; read _ < never");
    let script = process::parse(&cluster.await_line("pid"));
    let by_name = cluster.submit("-J doomed", "echo > ran");
    let spared = cluster.submit("-J spared", "true");
    let cancelled = format!("CANCELLED by {}|", rustix::process::geteuid().as_raw());

    cluster.ok("scancel --name doomed");
    assert_has(&cluster.ending(by_name), &[&cancelled]);
    assert_eq!(cluster.queued(running, "%T"), "RUNNING");
    cluster.ok(&format!("scancel {running}"));
    assert_has(&cluster.ending(running), &[&cancelled]);
    assert!(!process::is_alive(script));
    assert_has(&cluster.read("out"), &[&format!("*** JOB {running} ON n1 CANCELLED AT ")]);
    assert_eq!(cluster.ending(spared), "COMPLETED|0:0");
    assert!(!cluster.has("ran"));
}

#[test]
fn scancel_can_signal_a_script() {
    let cluster = Cluster::up(ONE_NODE);
    let _never = cluster.gate("never");
    let job = cluster.submit("", "trap 'exit 6' USR1; cat never & echo > ready; wait");
    cluster.await_line("ready");
    cluster.ok(&format!("scancel --batch --signal USR1 {job}"));
    assert_eq!(cluster.ending(job), "FAILED|6:0");
}
