//! What finished and running work used, as the accounting commands tell it.

use serde_json::Value;

use crate::harness::{Cluster, FOUR_NODES, ONE_NODE, STRANGERS, assert_has, is_root, until};

/// A shell that holds 50 MB, says so, and waits at the gate.
const HOLD: &str =
    "x=$(head -c 50000000 /dev/zero | tr \"\\0\" a); echo $$ > task-$SLURM_PROCID; read _ < gate";
/// Two such must outweigh the script, which has a debug build of `srun` in it.
const HELD_BYTES: u64 = 50_000_000;

fn number(text: &str) -> u64 {
    text.parse().unwrap_or_else(|_| panic!("{text:?} is no number"))
}

#[test]
fn a_step_is_measured_while_it_runs_and_after() {
    let cluster = Cluster::up(FOUR_NODES);
    let gate = cluster.gate("gate");
    cluster.write("hold", HOLD);
    let job = cluster.launch("-N2 --mem=1G", "$DULY_DIR/bin/srun sh hold");
    let pids = ["task-0", "task-1"].map(|name| cluster.await_line(name).trim().to_owned());

    assert_eq!(cluster.ok("sstat -nP -a -o jobid,ntasks,nodelist 1"), "1.batch|1|n1\n1.0|2|n[1-2]");
    assert_eq!(cluster.ok("sstat -nP -i -j 1"), format!("1.0|n1|{}\n1.0|n2|{}", pids[0], pids[1]));
    assert!(number(&cluster.ok("sstat -nP --noconvert -o averss -j 1.0")) > HELD_BYTES);
    assert_has(&cluster.ok("sstat -nP -o tresusageintot 1"), &["cpu=00:", ",mem=", ",vmem="]);
    cluster.run("sstat -n -j 1.5,9").exits(0).says(&["StepId=1.5 not found", "steps for job 9"]);
    let running = cluster.ok("seff 1");
    assert_has(&running, &["State: RUNNING\nNodes: 2\n", "MB (estimated maximum)", "WARNING"]);
    if is_root() {
        let stranger = cluster.run_as(STRANGERS[0], "sstat -n -j 1");
        assert_eq!(stranger.says(&["Access/permission denied"]).out, "");
        assert_has(&cluster.run_as(STRANGERS[0], "seff 1").out, &["Memory Utilized: N/A"]);
    }

    gate.admit(2);
    assert_eq!(cluster.ending(job), "COMPLETED|0:0");
    let peak = |step| number(&cluster.ok(&format!("sacct -nP --noconvert -o maxrss -j 1.{step}")));
    assert!(peak("0") > HELD_BYTES);
    assert_ne!(cluster.ok("sacct -nP -o totalcpu -j 1.0"), "00:00:00");
    let mean = number(&cluster.ok("sacct -nP --noconvert -o averss -j 1.0"));
    assert!((HELD_BYTES..=peak("0")).contains(&mean));
    let megabytes = format!("Memory Utilized: {:.2} MB", (2 * peak("0")) as f64 / 1048576.0);
    assert_has(&cluster.ok("seff 1"), &["(exit code 0)", &megabytes, "of 2.00 GB (1.00 GB/node)"]);
}

#[test]
fn seff_knows_tasks_waiting_jobs_and_unknown_ids() {
    let cluster = Cluster::up(ONE_NODE);
    cluster.ending(cluster.submit("-a 4-5", "exit $SLURM_ARRAY_TASK_ID"));
    assert_has(
        &cluster.ok("seff 1_4"),
        &["Array Job ID: 1_4\n", "FAILED (exit code 4)\nCores: 1\n"],
    );
    let held = cluster.submit("-H", "true");
    assert!(cluster.ok(&format!("seff {held}")).ends_with("jobs in the PENDING state."));
    cluster.run("seff 99").exits(2).says(&["Job not found."]);
}

#[test]
fn sacct_chooses_components_and_features_and_says_why_a_launch_failed() {
    let cluster = Cluster::up(&format!("{ONE_NODE}features = ['a', 'b']\n"));
    cluster.ok("sbatch -C 'a&b' : -n2 -C a --wrap true");
    cluster.await_empty_queue();
    let ids =
        |options: &str| cluster.ok(&format!("sacct -nP -o jobid {options}")).replace('\n', " ");
    assert_eq!(ids("-j 1"), "1+0 1+0.batch 1+1");
    assert_eq!(ids("-X -j 1+1"), "1+1");
    assert_eq!(ids("-X -j 2 --whole-hetjob"), "1+0 1+1");
    assert_eq!(ids("-X -j 1 --whole-hetjob=no"), "1+0");
    assert_eq!(ids("-X -C b,a"), "1+0");

    cluster.write("file", "");
    let job = cluster.submit("-o 'file/a|b'", "true");
    assert_eq!(cluster.ending(job), "FAILED|0:53");
    assert_has(&cluster.accounted(job, "reason"), &["JobLaunchFailure, ", "file/a?b", "directory"]);
}

#[test]
fn sdiag_counts_jobs_cycles_and_calls() {
    let cluster = Cluster::up(&format!("policy = 'easy'\n{ONE_NODE}"));
    let _never = cluster.gate("never");
    let counters = || {
        let document: Value = serde_json::from_str(&cluster.ok("sdiag --json")).unwrap();
        document["statistics"].clone()
    };
    cluster.launch("-c2 -t60", "read _ < never");
    cluster.submit("-c4 -t60 -a 1-3", "true");
    cluster.ending(cluster.submit("-t1", "exit 3"));
    cluster.ok("scancel 2_3");

    assert_has(
        &cluster.ok("sdiag"),
        &[
            "Jobs submitted: 5\nJobs started:   2\nJobs completed: 1\nJobs canceled:  1\n",
            "Jobs pending:   2\nJobs running:   1\n",
            "\tTotal backfilled jobs (since last slurm start): 1\n",
            "\tLast queue length: 1\n",
            "\tREQUEST_SUBMIT_BATCH_JOB                ( 4003) count:3 ",
        ],
    );
    assert!(counters()["schedule_cycle_max"].as_u64() > Some(0));
    if is_root() {
        cluster.run_as(STRANGERS[0], "sdiag -r").is_refusal(&["Access/permission denied"]);
    }
    assert_eq!(cluster.ok("sdiag -r"), "Reset scheduling statistics");
    let after = counters();
    let keys = ["jobs_submitted", "bf_last_backfilled_jobs", "bf_backfilled_jobs", "jobs_running"];
    assert_eq!(keys.map(|key| after[key].as_u64()), [0, 0, 1, 1].map(Some));
}

#[test]
fn sreport_agrees_with_sacct_and_prints_a_label_as_text() {
    let cluster = Cluster::up(ONE_NODE);
    let gate = cluster.gate("gate");
    let job = cluster.launch("-c3 --wckey 'a|b\u{1b}[2J'", "read _ < gate");
    let report = "sreport -nP -t seconds cluster UserUtilizationByWckey start=now-2hours \
        end=now+2hours format=wckey,used";
    until("the job has used something", || !cluster.ok(report).is_empty());
    gate.admit(1);
    cluster.ending(job);
    assert_eq!(cluster.ok(report), format!("a?b?[2J|{}", cluster.accounted(job, "cputimeraw")));
}

#[test]
fn accounts_move_between_clusters_in_a_file() {
    let (from, to) = (Cluster::up(ONE_NODE), Cluster::up(ONE_NODE));
    from.write("site", "add qos q MaxWall=5\nadd account lab QOS=q\nadd user ada Account=lab\n");
    from.ok("sacctmgr -i load site");
    let name = from.ok("sacctmgr -nP show cluster format=cluster");
    from.ok(&format!("sacctmgr dump {name} file=dump"));
    to.write("dump", from.read("dump"));
    to.ok("sacctmgr -i load dump");
    assert_eq!(
        to.ok("sacctmgr -nP show users withassoc format=account,qos where user=ada"),
        "lab|q"
    );
    assert_eq!(to.ok("sacctmgr show qos"), from.ok("sacctmgr show qos"));
}

#[test]
fn a_finished_step_names_the_tasks_that_used_most_and_least() {
    let cluster = Cluster::up(FOUR_NODES);
    let task = "case $SLURM_PROCID in \
        1) x=$(head -c 50000000 /dev/zero | tr '\\0' a);; \
        2) i=0; while [ $i -lt 300000 ]; do i=$((i+1)); done;; esac";
    cluster.write("task", task);
    cluster.ok("srun -N3 sh task");
    let check = || {
        let fields = |list| cluster.ok(&format!("sacct -nP --noconvert -o {list} -j 1.0"));
        assert_eq!(fields("maxrssnode,maxrsstask,mincpunode,mincputask"), "n2|1|n1|0");
        assert_has(&fields("mincpu"), &["00:00:0"]);
        let [mean, most] = ["averss", "maxrss"].map(|field| number(&fields(field)));
        assert!(most > HELD_BYTES && most / 3 < mean && mean < most, "{mean} {most}");
    };
    check();
    crate::harness::process::kill(cluster.controller());
    cluster.up_again();
    check();
}

#[test]
fn a_jobs_environment_is_shown_to_its_owner_and_to_operators() {
    let cluster = Cluster::up(ONE_NODE);
    let line = "sbatch -W -a 1-2 --export 'TOKEN=a\x1b[2Jb' --wrap true";
    if is_root() { cluster.run_as(STRANGERS[0], line) } else { cluster.run(line) }.exits(0);
    let shown = cluster.ok("sacct --env-vars -j 1_2");
    assert!(
        shown.starts_with("Environment used for 1_2 (must be batch to display)\n---"),
        "{shown}"
    );
    assert_has(&shown, &["\nTOKEN=a?[2Jb"]);
    if is_root() {
        let ask = |user| cluster.run_as(user, "sacct -a --env-vars -j 1_2");
        assert_eq!(ask(STRANGERS[0]).out.trim_end(), shown);
        assert_eq!(ask(STRANGERS[1]).exits(1).says(&["not yours"]).out, "");
    }
}
