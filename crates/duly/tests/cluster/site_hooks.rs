//! The site's prologs and epilogs.

use crate::harness::{Cluster, assert_has, process, until};
use crate::health::{await_node, node, program, up};

#[test]
fn hooks_surround_the_job_in_slurms_order_and_see_nothing_of_its_environment() {
    let cluster = Cluster::new();
    let say = |name: &str, words: &str| program(&cluster, name, &format!("echo {words} >> log"));
    say("a.pro", "a $SLURM_SCRIPT_CONTEXT $SLURMD_NODENAME $SLURM_JOB_ID $SLURM_JOB_COMMENT $OWN");
    say("b.pro", "b $(squeue -h -j $SLURM_JOB_ID -o %T)");
    say("epilog", "$SLURM_SCRIPT_CONTEXT $SLURM_JOB_EXIT_CODE $SLURM_JOB_EXIT_CODE2 $OWN");
    program(&cluster, "before", "echo before $SLURM_STEP_ID >> log; echo export FROM=site");
    say("after", "after $SLURM_STEP_ID $OWN");
    say("own", "own $FROM $SLURM_SCRIPT_CONTEXT");
    up(
        &cluster,
        "prolog = '*.pro'\nepilog = 'epilog'\ntask_prolog = 'before'\ntask_epilog = 'after'",
    );

    let script = "echo script $FROM >> log; $DULY_DIR/bin/srun --task-prolog=own --task-epilog=own true; exit 2";
    let job = cluster.submit("--comment=hi --export=ALL,OWN=mine", script);
    assert_eq!(cluster.ending(job), "FAILED|2:0");
    let expected = [
        "b RUNNING",
        "a prolog_slurmd n1 1 hi",
        "before",
        "script site",
        "before 0",
        "own site prolog_task",
        "own site epilog_task",
        "after 0 mine",
        "after mine",
        "epilog_slurmd 512 2:0",
    ];
    assert_eq!(cluster.read("log").lines().collect::<Vec<_>>(), expected);
    assert_eq!(node(&cluster, "n1"), "idle none");
}

#[test]
fn a_failed_prolog_drains_its_node_and_requeues_the_job_held() {
    let cluster = Cluster::new();
    program(&cluster, "prolog", "[ $SLURMD_NODENAME = n1 ] || [ -e mended ] || exit 3");
    program(&cluster, "epilog", "echo $SLURMD_NODENAME >> epilogs");
    up(&cluster, "prolog = 'prolog'\nepilog = 'epilog'");

    let wide = cluster.submit("-N2", "echo $SLURM_RESTART_COUNT >> ran");
    until("it is held", || cluster.queued(wide, "%T %r") == "PENDING launch failed requeued held");
    assert_has(&node(&cluster, "n2"), &["drained Prolog error (job 1)", "exited with status 3"]);
    assert_eq!((&*node(&cluster, "n1"), &*cluster.read("epilogs")), ("idle none", "n2\n"));

    cluster.ok("scontrol update nodename=n2 state=resume");
    let once = cluster.submit("-w n2 --no-requeue", "echo once >> ran");
    assert_has(&cluster.ending(once), &["FAILED"]);
    assert_has(&cluster.accounted(once, "reason"), &["Prolog error"]);
    cluster.ok("scontrol update nodename=n2 state=resume");
    assert_ne!(cluster.run("srun -w n2 touch ran").says(&["Prolog error"]).code, Some(0));

    cluster.write("mended", "");
    cluster.ok("scontrol update nodename=n2 state=resume");
    cluster.ok(&format!("scontrol release {wide}"));
    assert_eq!((&*cluster.ending(wide), &*cluster.read("ran")), ("COMPLETED|0:0", "1\n"));
    cluster.ok("duly verify");
}

#[test]
fn a_hook_that_hangs_is_killed_and_an_unheld_job_moves_on() {
    let cluster = Cluster::new();
    program(
        &cluster,
        "prolog",
        "[ $SLURMD_NODENAME = n2 ] || { sleep 999 & echo $! > pid; wait; }",
    );
    up(&cluster, "prolog = 'prolog'\nhook_timeout = '3s'\nhold_after_prolog = false");
    let job = cluster.submit("", "echo $SLURMD_NODENAME > ran");
    assert_eq!((&*cluster.ending(job), &*cluster.read("ran")), ("COMPLETED|0:0", "n2\n"));
    assert_has(&node(&cluster, "n1"), &["drained Prolog error", "ran over 3 s"]);
    process::await_end(process::parse(&cluster.read("pid")));
}

#[test]
fn a_failed_task_prolog_is_the_jobs_failure_and_a_failed_epilog_the_nodes() {
    let cluster = Cluster::new();
    program(&cluster, "before", "exit ${STATUS:-0}");
    program(&cluster, "epilog", "[ $SLURM_JOB_NAME != dirty ]");
    up(&cluster, "task_prolog = 'before'\nepilog = 'epilog'");
    let job = cluster.submit("-o out --export=ALL,STATUS=3", "echo ran");
    assert_eq!(cluster.ending(job), "FAILED|3:0");
    assert_eq!(cluster.read("out"), "slurmstepd: error: TaskProlog failed status=3\n");
    cluster.run("srun --export=ALL,STATUS=4 true").exits(4).says(&["TaskProlog failed status=4"]);

    let job = cluster.submit("-J dirty -w n1", "true");
    assert_eq!(cluster.ending(job), "COMPLETED|0:0");
    assert_has(&node(&cluster, "n1"), &[&format!("drained Epilog error (job {job})")]);
}

#[test]
fn a_job_that_is_cancelled_in_its_prolog_never_runs_and_is_cleared_up() {
    let cluster = Cluster::new();
    let gate = cluster.gate("gate");
    program(&cluster, "prolog", "echo > began; read _ < gate; echo prolog >> log");
    program(&cluster, "epilog", "echo epilog >> log");
    up(&cluster, "prolog = 'prolog'\nepilog = 'epilog'");
    let job = cluster.submit("-w n1", "echo ran >> log");
    cluster.await_line("began");
    cluster.ok(&format!("scancel {job}"));
    // Orders keep their order, so this job's prolog shows that the stop has arrived.
    std::fs::remove_file(cluster.work.join("began")).unwrap();
    let next = cluster.submit("-w n1", "true");
    cluster.await_line("began");
    gate.admit(2);
    assert_has(&cluster.ending(job), &["CANCELLED"]);
    assert_eq!(cluster.ending(next), "COMPLETED|0:0");
    let log = cluster.read("log");
    assert_eq!(["prolog", "epilog", "ran"].map(|it| log.matches(it).count()), [2, 2, 0]);
}

#[test]
fn a_job_that_keeps_killing_its_supervisor_is_requeued_five_times_and_always_cleared_up() {
    let cluster = Cluster::new();
    program(&cluster, "epilog", "echo $SLURM_JOB_RESTART_COUNT >> epilogs");
    up(&cluster, "epilog = 'epilog'");
    let job = cluster.submit("", "kill -9 $PPID; sleep 999");
    assert_has(&cluster.ending(job), &["NODE_FAIL"]);
    assert_eq!(cluster.read("epilogs"), "0\n1\n2\n3\n4\n5\n");
    assert_eq!(node(&cluster, "n1"), "idle none");
    cluster.ok("duly verify");
}

#[test]
fn a_slurm_confs_check_runs_when_asked_and_drains_only_by_its_own_command() {
    let cluster = Cluster::new();
    let drain = "scontrol update nodename=$SLURMD_NODENAME state=drain reason=NHC";
    program(&cluster, "nhc", &format!("echo >> runs; [ -e sick ] && {drain}; exit 1"));
    let conf = "HealthCheckProgram=nhc\nHealthCheckInterval=1\n\
        NodeName=n1 RealMemory=100\nPartitionName=p Nodes=n1 Default=YES";
    cluster.configure(conf).exits(0).says(&["HealthCheckProgram is run only with"]);
    assert_has(&cluster.ok("scontrol show config"), &["HealthCheckProgram      = (null)"]);
    cluster.ok("duly up --detach --config cluster.toml --run-hooks");
    until("it has failed once", || cluster.has("runs") && cluster.read("runs").len() > 1);
    assert_eq!(node(&cluster, "n1"), "idle none");
    cluster.write("sick", "");
    await_node(&cluster, "n1", "drained NHC");
}

#[test]
fn srun_names_the_cause_of_a_failed_launch_once_and_loses_no_task() {
    let cluster = Cluster::new();
    program(&cluster, "prolog", "[ $SLURMD_NODENAME != n2 ]");
    up(&cluster, "prolog = 'prolog'");
    for nodes in ["n2", "n1,n2"] {
        let ran = cluster.run(&format!("srun -w {nodes} sleep 1000"));
        let causes = ran.err.matches("Prolog error").count();
        assert!(causes == 1 && !ran.err.contains("lost") && ran.code != Some(0), "{ran:?}");
        until("n2 is drained", || node(&cluster, "n2").starts_with("drained"));
        cluster.ok("scontrol update nodename=n2 state=resume");
    }
}
