//! `duly up`.

use std::fs;

use rustix::process::Signal;

use crate::harness::{Cluster, FOUR_NODES, ONE_NODE, Running, assert_has, process, until};

#[test]
fn the_first_run_shows_a_job_to_its_end_and_says_what_to_type_next() {
    let cluster = Cluster::new();
    cluster.write("hello.sh", include_str!("../../../../examples/hello.sh"));
    let outcome = cluster.run("duly up hello.sh");
    let env = format!(". {}/env", cluster.dir.display());
    outcome.exits(0).says(&["1 node", "Job 1 started on", "Job 1 ended as COMPLETED"]);
    outcome.says(&["Next:", &env, "sbatch --wrap", "squeue", "sacct -j 1", "duly down"]);
    assert_has(&outcome.out, &["Hello from job 1 on ", "JOBID"]);
    assert_eq!(outcome.out, cluster.read("slurm-1.out"));

    // What it suggests works in a shell that knows nothing of Duly.
    let steps = outcome.err.split_once("Next:\n").unwrap().1;
    cluster.write("steps.sh", steps);
    let typed = Running::start(cluster.command("sh -e steps.sh").env_remove("DULY_DIR")).finish();
    assert_has(&typed.exits(0).out, &["Submitted batch job 2", "wrap", "hello", "COMPLETED"]);
    typed.says(&["Stopped the cluster"]);
}

#[test]
fn it_shows_output_while_the_job_runs_and_exits_as_the_job_does() {
    let cluster = Cluster::new();
    let gate = cluster.gate("gate");
    cluster.write("job.sh", "#!/bin/sh\necho early\nread _ < gate\necho late\nexit 3\n");
    let duly = shlex::try_quote(env!("CARGO_BIN_EXE_duly")).unwrap();
    cluster.write("up.sh", format!("exec {duly} up job.sh > shown"));
    let up = cluster.start("sh up.sh");
    assert_eq!(cluster.await_line("shown"), "early");
    gate.admit(1);
    up.finish().exits(3).says(&["Job 1 ended as FAILED, exit code 3."]);
    assert_eq!(cluster.read("shown"), "early\nlate\n");
}

#[test]
fn a_script_that_cannot_be_submitted_starts_nothing() {
    let cluster = Cluster::new();
    cluster.write("job.sh", "#!/bin/sh\n#SBATCH --time=soon\n");
    assert_ne!(cluster.run("duly up job.sh").says(&["--time"]).code, Some(0));
    cluster.run("duly up absent.sh").is_refusal(&["absent.sh"]);
    assert!(!cluster.dir.exists());
}

#[test]
fn detach_returns_once_ready_with_the_scripts_submitted() {
    let cluster = Cluster::new();
    let gate = cluster.gate("gate");
    cluster.write("cluster.toml", FOUR_NODES);
    cluster.write("job.sh", "#!/bin/sh\nread _ < gate\n");
    cluster.run("duly up --detach --config cluster.toml job.sh job.sh").exits(0).says(&["4 nodes"]);
    assert_eq!(cluster.ok("sinfo -h -o '%T %D'"), "allocated 2\nidle 2");
    let arguments = fs::read_to_string(process::entry(cluster.controller(), "cmdline")).unwrap();
    assert_has(&arguments, &["\0controller\0"]);
    gate.admit(2);
    assert_eq!([cluster.ending(1), cluster.ending(2)], ["COMPLETED|0:0"; 2]);
}

#[test]
fn the_env_file_works_from_a_long_and_awkward_directory() {
    let mut cluster = Cluster::new();
    cluster.dir = cluster.dir.join(format!("it's $HOME {}", "x".repeat(120)));
    let dir = shlex::try_quote(cluster.dir.to_str().unwrap()).unwrap();
    let mut up = cluster.command(&format!("duly up --detach --dir {dir}"));
    Running::start(up.env("DULY_DIR", cluster.work.join("unused"))).finish().exits(0);
    cluster.write("use.sh", format!(". {dir}/env\nsbatch -W --wrap 'squeue -h -o %T'"));
    Running::start(cluster.command("sh -e use.sh").env_remove("DULY_DIR")).finish().exits(0);
    assert_eq!(cluster.read("slurm-1.out"), "RUNNING\n");
    assert!(!cluster.has("unused"));
}

#[test]
fn run_again_it_restarts_only_what_died() {
    let cluster = Cluster::up(FOUR_NODES);
    let pids = || [cluster.controller(), cluster.agent("n1"), cluster.agent("n2")];
    let first = pids();
    // Even with no --detach it returns: Ctrl-C must not stop a cluster that it did not start.
    cluster.run("duly up").exits(0).says(&["is already up", "4 nodes"]);
    assert_eq!(pids(), first);

    process::kill(first[2]);
    cluster.run("duly up --detach").exits(0).says(&["is up"]);
    assert_eq!(pids()[..2], first[..2]);
    assert!(process::is_alive(cluster.agent("n2")));
    cluster.submit("--wait -N4", "true");
}

#[test]
fn several_at_once_start_one_cluster() {
    let cluster = Cluster::new();
    let ups: Vec<_> = (0..4).map(|_| cluster.start("duly up --detach")).collect();
    let outcomes: Vec<_> = ups.into_iter().map(Running::finish).collect();
    assert_eq!(outcomes.iter().filter(|it| it.exits(0).err.contains("Duly is up")).count(), 1);
    assert_eq!(cluster.processes().len(), 2);
}

fn in_foreground(cluster: &Cluster) -> Running {
    let duly = shlex::try_quote(env!("CARGO_BIN_EXE_duly")).unwrap();
    cluster.write("cluster.toml", ONE_NODE);
    cluster.write("said", "");
    cluster.write("up.sh", format!("exec {duly} up --config cluster.toml 2> said"));
    let up = cluster.start("sh up.sh");
    until("it offers Ctrl-C", || cluster.read("said").contains("Ctrl-C"));
    up
}

#[test]
fn in_the_foreground_an_interrupt_stops_the_cluster_and_its_jobs() {
    let cluster = Cluster::new();
    let _never = cluster.gate("never");
    let up = in_foreground(&cluster);
    let job = cluster.launch("", "read _ < never");
    process::signal(up.pid, Signal::INT);
    up.finish().exits(0);
    assert_has(&cluster.read("said"), &["Stopped the cluster"]);
    assert!(!process::is_alive(cluster.script_pid(job)));
    until("no process is left", || cluster.processes().is_empty());
}

#[test]
fn in_the_foreground_it_ends_with_its_controller() {
    let cluster = Cluster::new();
    let up = in_foreground(&cluster);
    cluster.ok("duly down");
    up.finish().exits(0);

    let up = in_foreground(&cluster);
    process::kill(cluster.controller());
    up.finish().exits(1);
    assert_has(&cluster.read("said"), &["the controller has ended", "`duly up` starts it again"]);
}

#[test]
fn a_directory_with_other_files_of_the_same_names_is_left_alone() {
    let cluster = Cluster::new();
    cluster.ok("sh -c 'umask 22; mkdir -p one two/bin; echo mine | tee one/env two/bin/sbatch'");
    cluster.run("duly up --detach --dir one").is_refusal(&["one/env is not Duly's"]);
    cluster.run("duly up --detach --dir two").is_refusal(&["bin/sbatch is not Duly's"]);
    cluster.run("duly up --detach --dir a:b").is_refusal(&["colon"]);
    assert_eq!(cluster.read("one/env"), "mine\n");
}

#[test]
fn a_cluster_outlives_the_directory_that_it_was_started_from_and_stops_as_one_file() {
    let cluster = Cluster::new();
    let gone = cluster.work.join("gone");
    fs::create_dir(&gone).unwrap();
    let mut up = cluster.command("duly up --detach");
    up.env("DULY_DIR", gone.join("../..").join(cluster.dir.file_name().unwrap()));
    Running::start(&mut up).finish().exits(0);
    fs::remove_dir(gone).unwrap();
    assert_eq!(cluster.ending(cluster.submit("--wait", "true")), "COMPLETED|0:0");
    cluster.ok("duly down");
    assert!(!fs::metadata(cluster.dir.join("store/duly.db-wal")).is_ok_and(|wal| wal.len() > 0));
}

#[test]
fn a_failed_task_shows_its_errors() {
    let cluster = Cluster::new();
    cluster.write(
        "a.sh",
        "#!/bin/sh\n#SBATCH -a 1-2\necho boom >&2\nexit $((SLURM_ARRAY_TASK_ID - 1))\n",
    );
    cluster
        .run("duly up a.sh")
        .exits(1)
        .says(&["Task 2's last errors, with exit code 1", "  boom"]);
}
