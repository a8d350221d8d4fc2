//! `duly store`, on running clusters.

use jiff::Timestamp;
use serde_json::Value;

use crate::harness::{Cluster, ONE_NODE, assert_has, process, until};

fn json(cluster: &Cluster, line: &str) -> Value {
    serde_json::from_str(&cluster.ok(&format!("duly {line} --json"))).unwrap()
}

/// A time on a command line has no fraction.
fn await_next_second() {
    let next = Timestamp::now().as_second() + 1;
    until("the second is over", || Timestamp::now().as_second() >= next);
}

#[test]
fn a_live_backup_makes_a_cluster_that_runs_the_waiting_jobs() {
    let (cluster, restored) = (Cluster::up(ONE_NODE), Cluster::new());
    let done = cluster.submit("--wait", "true");
    let held = cluster.submit("--hold -o out", "echo restored");
    assert_has(&cluster.ok("duly store backup saved"), &["Backed up", "journal entry"]);
    cluster.run("duly store backup saved").is_refusal(&["exists already"]);
    cluster.run("duly store restore saved").is_refusal(&["in use", "stop the controller"]);
    restored.run("duly store backup saved").is_refusal(&["there is no store", "--dir"]);
    let (saved, live) = (cluster.work.join("saved"), cluster.dir.join("store"));
    let beside = format!("duly store restore {} --replaces {}", saved.display(), live.display());
    restored.run(&beside).is_refusal(&["a controller is still running on"]);
    restored.write("text", "not a backup ".repeat(99));
    restored.run("duly store restore text").is_refusal(&["text is damaged"]);

    restored.ok(&format!("duly store restore {}", saved.display()));
    restored.configure(ONE_NODE).exits(0);
    assert_eq!(restored.accounted(done, "state"), "COMPLETED");
    restored.ok(&format!("scontrol release {held}"));
    assert_eq!(cluster.await_line("out").trim(), "restored");
    restored.ok("duly verify");
}

#[test]
fn a_restore_gives_out_no_job_id_again() {
    let cluster = Cluster::up(ONE_NODE);
    cluster.submit("--wait", "true");
    cluster.ok("duly store backup saved");
    assert_eq!(cluster.submit("--wait", "echo later"), 2);
    let set_aside = |name: &str| {
        cluster.ok("duly down");
        std::fs::rename(cluster.dir.join("store"), cluster.dir.join(name)).unwrap();
    };
    let restore = |options: &str| cluster.run(&format!("duly store restore saved {options}"));
    let next_id = || {
        cluster.configure(ONE_NODE).exits(0);
        let job = cluster.submit("--wait", "true");
        cluster.ok("duly verify");
        job
    };

    set_aside("store.old");
    restore("--next-job-id 2").is_refusal(&["at least 3"]);
    restore("--next-job-id 18446744073709551615").is_refusal(&["cannot be the next id"]);
    restore("--replaces absent").is_refusal(&["there is no store in"]);
    restore("").exits(0).says(&["are taken from", "store.old"]);
    assert_eq!((next_id(), &*cluster.read("slurm-2.out")), (3, "later\n"));
    let acts =
        cluster.ok("sacctmgr -nP show transactions action=restore,modify format=action,info");
    assert!(acts.starts_with("Restore Store|") && acts.ends_with(" NextJobId=3"), "{acts}");

    set_aside("store.old/store");
    restore("").is_refusal(&["a second store inside it", "--replaces"]);
    std::fs::remove_dir_all(cluster.dir.join("store.old/store")).unwrap();
    std::fs::write(cluster.dir.join("store.old/duly.db"), "damaged").unwrap();
    restore("").exits(0).says(&["cannot be read", "1000000 job ids are passed over"]);
    assert_eq!(next_id(), 1_000_002);

    // A controller that was started by mistake has made a store that knows nothing of later jobs.
    set_aside("third");
    cluster.configure(ONE_NODE).exits(0);
    set_aside("empty");
    let empty = format!("--replaces {}", cluster.dir.join("empty").display());
    restore(&empty).exits(0).says(&["does not go on from", "are passed over"]);
    std::fs::remove_dir_all(cluster.dir.join("store")).unwrap();
    restore("--next-job-id 50").exits(0);
    assert_eq!(next_id(), 50);
}

#[test]
fn a_restore_runs_nothing_again_unasked() {
    let cluster = Cluster::up(ONE_NODE);
    let (gate, last_gate) = (cluster.gate("gate"), cluster.gate("last"));
    let note = "echo $SLURM_JOB_NAME${SLURM_RESTART_COUNT:-}${SLURM_ARRAY_TASK_ID:-} >> runs";
    let launch = |options, gate| cluster.launch(options, &format!("{note}; read _ < {gate}"));
    let once = launch("-J once --no-requeue", "gate");
    let again = launch("-J again", "gate");
    let lasting = launch("-J lasting", "last");
    let next = cluster.submit(&format!("-J next -d afterok:{once}"), note);
    let array = cluster.submit(&format!("-J task -a 1-3 -d afterok:{lasting}"), note);
    cluster.ok("duly store backup saved");
    cluster.ok(&format!("scancel {again} {array}_2"));
    cluster.ending(again);
    gate.admit(1);
    cluster.ending(next);
    let spool = cluster.dir.join("nodes/n1/spool");
    let is_spooled = |job| spool.join(format!("{job}.1")).exists();
    until("the node has forgotten them", || ![once, again, next].into_iter().any(is_spooled));
    let ends = || [once, again].map(|job| cluster.accounted(job, "state,exitcode,start,end"));
    let true_ends = ends();
    let restore = |aside: &str| {
        process::kill(cluster.controller());
        std::fs::rename(cluster.dir.join("store"), cluster.dir.join(aside)).unwrap();
        cluster.run("duly store restore saved")
    };
    let queue = || cluster.ok("squeue -h -r -S j,i -o '%j %t %r'");
    let runs = || {
        let mut runs = Vec::from_iter(cluster.read("runs").lines().map(String::from));
        runs.sort();
        runs.join(" ")
    };

    let ended = format!("have ended since: {again},{once}");
    let held = format!("released or cancelled: {next},{array}_[2]");
    restore("store.old").exits(0).says(&[&ended, &held]);
    cluster.up_again();
    assert_eq!(ends(), true_ends);
    let tasks = "task PD Dependency\ntask PD Dependency\ntask PD JobHeldAdmin";
    assert_eq!(queue(), format!("lasting R None\nnext PD JobHeldAdmin\n{tasks}"));
    cluster.ok("duly verify");

    // With nothing to say what became of them, what the node no longer has is lost.
    std::fs::remove_dir_all(cluster.dir.join("store.old")).unwrap();
    restore("gone").exits(0).says(&["may run again", "--halted"]);
    let halted = cluster.start("duly controller --halted");
    until("it answers", || cluster.run("sinfo").code == Some(0));
    assert_has(&cluster.ending(once), &["NODE_FAIL"]);
    until("the other waits", || cluster.queued(again, "%t") == "PD");
    assert_eq!(runs(), "again lasting next once");
    process::signal(cluster.controller(), rustix::process::Signal::TERM);
    halted.finish().exits(0);
    cluster.up_again();
    gate.admit(1);
    last_gate.admit(1);
    assert_eq!([again, lasting].map(|job| cluster.ending(job)), ["COMPLETED|0:0"; 2]);
    until("the tasks have run", || runs() == "again again1 lasting next once task1 task2 task3");
    cluster.ok("duly verify");
}

#[test]
fn pruning_keeps_accounting_and_the_ledger_and_the_rest_says_what_is_gone() {
    let cluster = Cluster::up(ONE_NODE);
    let plain = cluster.submit("--wait", "true");
    let kept = cluster.submit("--wait -t 5 --start-by now+1hour", ": promised");
    let missed = cluster.submit("--wait", ": late");
    cluster.ok(&format!("duly promise {missed} --start-by now-1hour --external"));
    until("the miss is audited", || cluster.ok("duly ledger --json").contains("\"causes\": [\n"));
    let held = cluster.submit("--hold -o out", "echo still here");
    let records = || (cluster.ok("sacct -P"), cluster.ok("duly ledger --csv"));
    let before = records();
    await_next_second();

    cluster.run("duly store prune --before soon").is_refusal(&["is not a time"]);
    cluster.run("duly store prune --before now+1day").is_refusal(&["in the future"]);
    assert_has(&cluster.ok("duly store prune --before now-1day"), &["Nothing"]);
    let manifest = || cluster.ok(&format!("duly manifest {kept}"));
    assert_has(&cluster.ok("duly store prune --before now"), &["Pruned"]);
    assert_has(&manifest(), &[": promised"]);
    assert_has(&cluster.ok("duly store prune --before now --scripts"), &["Pruned", " 3 scripts"]);
    assert_has(&manifest(), &["policy version 1", "script and environment cannot be read"]);
    cluster.run(&format!("duly rerun {kept}")).is_refusal(&["cannot be read"]);
    assert_eq!(records(), before);
    assert!(json(&cluster, "ledger")["measured_since"].is_string());
    assert_eq!(json(&cluster, &format!("card {kept}"))["promise"], "kept");
    assert_has(&cluster.ok(&format!("duly card {plain}")), &["COMPLETED", "was pruned"]);
    assert_eq!(json(&cluster, &format!("audit {missed}"))["stored"], true);
    cluster.run(&format!("duly audit {plain}")).exits(1).says(&["was pruned"]);
    cluster.run("sreport cluster utilization start=now-1day end=now").says(&["was pruned"]);

    cluster.ok("duly down");
    cluster.up_again();
    cluster.ok(&format!("scontrol release {held}"));
    assert_eq!(cluster.await_line("out").trim(), "still here");
    assert_has(&cluster.ok("duly verify"), &["Verified", "were pruned"]);
    cluster.ok("sreport cluster utilization start=now+1hour end=now+2hours");
}
