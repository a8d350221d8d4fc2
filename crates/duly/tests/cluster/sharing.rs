//! Limits, access, reservations and nodes out of service, on a cluster that runs real jobs.

use crate::harness::{Cluster, ONE_NODE, STRANGERS, assert_has, is_root, process, until};

const TWO_NODES: &str = "[[nodes]]\nnames = 'n[1-2]'\ncpus = 1\nmemory = '8G'\n";

/// A user with no entry goes by number, which `id` prints before it fails.
fn me(cluster: &Cluster) -> String {
    cluster.ok("sh -c 'id -un || true'")
}

#[test]
fn a_limit_refuses_what_waiting_cannot_help_and_holds_the_rest() {
    let cluster = Cluster::up(ONE_NODE);
    let gate = cluster.gate("gate");
    cluster.ok("sacctmgr -i add qos small MaxWall=10 MaxJobsPerUser=1 MaxSubmitJobsPerUser=2");
    cluster.ok("sacctmgr -i modify qos small set Flags=DenyOnLimit");
    let submit = |options| cluster.run(&format!("sbatch {options} --wrap true"));
    submit("-q smal -t 5").is_refusal(&["Invalid qos specification", "small"]);
    submit("-q small -t 11").is_refusal(&["QOSMaxWallDurationPerJobLimit", "will not help"]);

    let running = cluster.launch("-q small -t 5", "read _ < gate");
    let waiting = cluster.submit("-q small -t 5", "true");
    assert_eq!(cluster.queued(waiting, "%T %r"), "PENDING QOSMaxJobsPerUserLimit");
    submit("-q small -t 5").is_refusal(&["QOSMaxSubmitJobPerUserLimit", "is 2", "will help"]);
    assert_eq!(cluster.ending(cluster.submit("", "true")), "COMPLETED|0:0");

    process::kill(cluster.controller());
    cluster.up_again();
    assert_eq!(cluster.queued(waiting, "%T %r"), "PENDING QOSMaxJobsPerUserLimit");
    gate.admit(1);
    assert_eq!([running, waiting].map(|job| cluster.ending(job)), ["COMPLETED|0:0"; 2]);
    cluster.run("duly verify").exits(0);
}

#[test]
fn lowering_a_limit_kills_nothing_and_raising_it_starts_what_waits() {
    let cluster = Cluster::up(ONE_NODE);
    let gate = cluster.gate("gate");
    cluster.ok("sacctmgr -i add account lab");
    cluster.ok(&format!("sacctmgr -i add user {} account=lab", me(&cluster)));
    let running = cluster.launch("-A lab -c2", "read _ < gate");
    cluster.ok("sacctmgr -i modify account lab set GrpTRES=cpu=1");
    let waiting = cluster.submit("-A lab", "true");
    assert_eq!(cluster.queued(waiting, "%T %r"), "PENDING AssocGrpCpuLimit");

    cluster.ok("sacctmgr -i modify account lab set GrpTRES=cpu=3");
    assert_eq!(cluster.ending(waiting), "COMPLETED|0:0");
    gate.admit(1);
    assert_eq!(cluster.ending(running), "COMPLETED|0:0");
    cluster.run("duly verify").exits(0);
}

#[test]
fn use_is_counted_while_a_job_runs_and_priorities_are_shown() {
    let cluster = Cluster::up(&format!("policy = 'multifactor'\n{ONE_NODE}"));
    let _never = cluster.gate("never");
    cluster.ok("sacctmgr -i add account busy,idle");
    cluster.ok(&format!("sacctmgr -i add user {} account=busy,idle", me(&cluster)));
    cluster.launch("-A busy -c4", "read _ < never");
    let usage = |account| cluster.ok(&format!("sshare -nP -A {account} -o rawusage"));
    until("the running job counts", || usage("busy").lines().any(|line| line != "0"));
    assert!(usage("idle").lines().all(|line| line == "0"));

    let waiting = cluster.submit("-A idle", "true");
    assert_eq!(cluster.ok("sprio -h -o %i").trim(), waiting.to_string());
}

#[test]
fn a_partition_admits_only_its_groups() {
    let cluster = Cluster::new();
    // Root is admitted everywhere.
    let (group, run): (_, &dyn Fn(_) -> _) = match is_root() {
        true => (STRANGERS[0].to_string(), &|line| cluster.run_as(STRANGERS[0], line)),
        false => (cluster.ok("sh -c 'id -gn || true'"), &|line| cluster.run(line)),
    };
    let partition =
        |name, group| format!("[[partitions]]\nname = '{name}'\nallow_groups = ['{group}']\n");
    let (ours, theirs) = (partition("ours", &*group), partition("theirs", "no-such-group"));
    cluster.configure([ONE_NODE, &ours, &theirs].concat()).exits(0);
    run("sbatch -W -p ours --wrap true").exits(0);
    run("sbatch -p theirs --wrap true").is_refusal(&["group not permitted"]);
}

#[test]
fn a_drained_node_finishes_its_job_and_takes_no_more_until_it_is_resumed() {
    let cluster = Cluster::up(TWO_NODES);
    let gate = cluster.gate("gate");
    let node = || cluster.ok("sinfo -h -n n1 -o '%T %E'");
    let running = cluster.launch("-w n1", "read _ < gate");
    cluster.ok("scontrol update NodeName=n1 State=DRAIN 'Reason=bad fan'");
    assert_eq!(node(), "draining bad fan");
    let waiting = cluster.submit("-w n1", "true");
    gate.admit(1);
    assert_eq!(cluster.ending(running), "COMPLETED|0:0");

    cluster.ok("duly down");
    cluster.up_again();
    assert_eq!(node(), "drained bad fan");
    assert_has(&cluster.queued(waiting, "%T %r"), &["PENDING ReqNodeNotAvail"]);
    cluster.ok("scontrol update NodeName=n1 State=RESUME");
    assert_eq!(cluster.ending(waiting), "COMPLETED|0:0");
    cluster.run("duly verify").exits(0);
}

#[test]
fn a_node_that_is_set_down_loses_its_job_to_another() {
    let cluster = Cluster::up(TWO_NODES);
    let _never = cluster.gate("never");
    let script = "echo $SLURMD_NODENAME >> nodes; echo $$ >> pid; \
                  [ -n \"$SLURM_RESTART_COUNT\" ] || read _ < never";
    let job = cluster.submit("", script);
    let pid = process::parse(&cluster.await_line("pid"));
    cluster.ok("scontrol update NodeName=n1 State=DOWN Reason=smoke");
    assert_eq!(cluster.ending(job), "COMPLETED|0:0");
    assert!(!process::is_alive(pid));
    assert_eq!(cluster.read("nodes"), "n1\nn2\n");
    assert_eq!(cluster.ok("sinfo -h -n n1 -o '%T %E'"), "down smoke");

    let doomed = cluster.launch("--no-requeue", "read _ < never");
    cluster.ok("scontrol update NodeName=n2 State=DOWN Reason=smoke");
    assert_has(&cluster.ending(doomed), &["NODE_FAIL"]);
    let wide = cluster.submit("-N2", "true");
    cluster.ok("scontrol update NodeName=n[1-2] State=RESUME");
    assert_eq!(cluster.ending(wide), "COMPLETED|0:0");
    cluster.run("duly verify").exits(0);
}

#[test]
fn a_reservation_keeps_its_node_for_the_jobs_that_name_it() {
    let cluster = Cluster::up(ONE_NODE);
    let terms = format!("StartTime=now Duration=60 Nodes=n1 Users={}", me(&cluster));
    let made = cluster.ok(&format!("scontrol create reservation ReservationName=class {terms}"));
    assert_eq!(made, "Reservation created: class");
    let outside = cluster.submit("-t 5", "true");
    assert_eq!(cluster.ending(cluster.submit("-t 5 --reservation=class", "true")), "COMPLETED|0:0");
    assert_eq!(cluster.queued(outside, "%T"), "PENDING");
    cluster.ok("scontrol delete ReservationName=class");
    assert_eq!(cluster.ending(outside), "COMPLETED|0:0");
    cluster.run("duly verify").exits(0);
}

#[test]
fn a_step_that_waits_its_turn_outlasts_a_suspension_and_a_restart() {
    let cluster = Cluster::up(ONE_NODE);
    let (first, second) = (cluster.gate("first"), cluster.gate("second"));
    let script = "PATH=$DULY_DIR/bin:$PATH; \
                  srun sh -c 'echo > began; read _ < first; echo one >> order' & \
                  read _ < second; srun sh -c 'echo two >> order' 2> said; wait";
    let job = cluster.launch("", script);
    cluster.await_line("began");
    second.admit(1);
    cluster.await_line("said");

    cluster.ok(&format!("scontrol suspend {job}"));
    cluster.ok(&format!("scontrol resume {job}"));
    process::kill(cluster.controller());
    cluster.up_again();
    first.admit(1);
    assert_eq!(cluster.ending(job), "COMPLETED|0:0");
    assert_eq!(cluster.read("order"), "one\ntwo\n");
}

#[test]
fn a_step_that_is_asked_of_a_suspended_job_waits_for_it() {
    let cluster = Cluster::up(ONE_NODE);
    let _never = cluster.gate("never");
    let job = cluster.launch("", "read _ < never");
    cluster.ok(&format!("scontrol suspend {job}"));
    let step = cluster.start(&format!("sh -c '$DULY_DIR/bin/srun --jobid={job} echo ran 2> said'"));
    assert_has(&cluster.await_line("said"), &["temporarily disabled"]);
    cluster.ok(&format!("scontrol resume {job}"));
    assert_eq!(step.finish().exits(0).out, "ran\n");
}
