//! What a job gets.

use std::fs::{self, File};

use crate::harness::{Cluster, MIXED, ONE_NODE, Running, assert_has, process};

#[test]
fn it_runs_its_script_as_it_was_at_submission() {
    let cluster = Cluster::up(ONE_NODE);
    let script = "#!/bin/sh\n#SBATCH -J first -o out\nprintf '[%s]' \"$SLURM_JOB_NAME\" \"$@\"\n";
    cluster.write("job.sh", script);
    let receipt = cluster.ok("sbatch --hold job.sh 'two words' '' --hold '$HOME;*'");
    assert_eq!(receipt, "Submitted batch job 1");
    cluster.write("job.sh", "#!/bin/sh\necho changed\n");
    process::kill(cluster.controller());
    cluster.up_again();

    assert_eq!(cluster.run("scontrol write batch_script 1 -").exits(0).out, script);
    cluster.ok("scontrol release 1");
    assert_eq!(cluster.ending(1), "COMPLETED|0:0");
    assert_eq!(cluster.read("out"), "[first][two words][][--hold][$HOME;*]");
}

#[test]
fn a_script_comes_from_a_file_standard_input_or_wrap() {
    let cluster = Cluster::up(ONE_NODE);
    let script = "\u{feff}#!/bin/sh\r\n#SBATCH --job-name=inside\r\necho $SLURM_JOB_NAME\r\nexit 3";
    cluster.write("job.sh", script);
    assert_eq!(cluster.run("sbatch --wait --parsable job.sh").exits(3).out, "1\n");
    assert_eq!(cluster.read("slurm-1.out"), "inside\n");

    let input = File::open(cluster.work.join("job.sh")).unwrap();
    Running::start(cluster.command("sbatch --wait -J outside").stdin(input)).finish().exits(3);
    assert_eq!(cluster.read("slurm-2.out"), "outside\n");

    let quiet = cluster.run("sbatch -Q --wait --wrap 'echo $SLURM_JOB_NAME'");
    assert_eq!((&*quiet.exits(0).out, &*quiet.err), ("", ""));
    assert_eq!(cluster.read("slurm-3.out"), "wrap\n");
}

#[test]
fn it_gets_the_submitters_environment_and_not_the_daemons() {
    let cluster = Cluster::new();
    Running::start(cluster.command("duly up --detach").env("OF_DAEMON", "1")).finish().exits(0);
    let seen = |options: &str| {
        let script = r#"printf "[%s]" "$OF_DAEMON" "$MINE" "$ADDED""#;
        let mut command = cluster.command(&format!("sbatch -W -o out {options} --wrap '{script}'"));
        Running::start(command.env("MINE", "a=b\n'ü' $x")).finish().exits(0);
        cluster.read("out")
    };
    assert_eq!(seen(""), "[][a=b\n'ü' $x][]");
    assert_eq!(seen("--export ALL,ADDED=1"), "[][a=b\n'ü' $x][1]");
    assert_eq!(seen("--export NONE"), "[][][]");
}

#[test]
fn it_ignores_no_signal_that_the_daemons_ignore() {
    let cluster = Cluster::up(ONE_NODE);
    for signal in ["XFSZ", "PIPE"] {
        let job = cluster.submit("", &format!("ulimit -c 0; kill -{signal} $$"));
        assert!(cluster.ending(job).starts_with("FAILED|0:"), "{signal}");
    }
}

#[test]
fn it_gets_its_directory_and_its_output_files() {
    let cluster = Cluster::up(ONE_NODE);
    let (script, work) = ("pwd -P; echo trouble >&2", cluster.work.display());
    let job = cluster.submit("--wait", script);
    assert_eq!(cluster.read(&format!("slurm-{job}.out")), format!("{work}\ntrouble\n"));

    fs::create_dir(cluster.work.join("sub dir")).unwrap();
    let job = cluster.submit("--wait -D 'sub dir' -J fit -o new/%x-%j.out -e %N.err", script);
    assert_eq!(cluster.read(&format!("sub dir/new/fit-{job}.out")), format!("{work}/sub dir\n"));
    assert_eq!(cluster.read("sub dir/n1.err"), "trouble\n");

    cluster.write("log", "an earlier and longer text\n");
    cluster.submit("--wait -o log", "echo one");
    cluster.submit("--wait -o log --open-mode append", "echo two");
    assert_eq!(cluster.read("log"), "one\ntwo\n");
}

#[test]
fn one_that_cannot_start_says_why_and_frees_its_node() {
    let cluster = Cluster::up(ONE_NODE);
    cluster.write("file", "");
    cluster.run("sbatch -W -c4 -o file/out --wrap true").exits(1).says(&["file/out"]);
    assert!(cluster.ending(1).starts_with("FAILED"));
    cluster.submit("--wait -c4", "true");
}

#[test]
fn it_gets_slurms_variables() {
    let cluster = Cluster::up(MIXED);
    let options = "-W -o out -J vars -N2 --ntasks-per-node 2 -c2 --mem 1G -w c[1-2]";
    let job = cluster.submit(options, "echo; env");
    let expected = format!(
        "SLURM_JOB_ID={job} SLURM_JOB_NAME=vars SLURM_CLUSTER_NAME=mixed SLURM_JOB_PARTITION=batch \
         SLURM_JOB_NODELIST=c[1-2] SLURM_JOB_NUM_NODES=2 SLURMD_NODENAME=c1 SLURM_CPUS_ON_NODE=4 \
         SLURM_TASKS_PER_NODE=2(x2) SLURM_CPUS_PER_TASK=2 SLURM_JOB_CPUS_PER_NODE=4(x2) \
         SLURM_MEM_PER_NODE=1024"
    );
    let environment = cluster.read("out");
    expected.split(' ').for_each(|pair| assert_has(&environment, &[&format!("\n{pair}\n")]));
    assert_has(&environment, &[&format!("\nSLURM_SUBMIT_DIR={}\n", cluster.work.display())]);
}

#[test]
fn it_sees_only_its_own_gpus_of_the_type_it_asked_for() {
    let cluster = Cluster::up(MIXED);
    let (_never, gate) = (cluster.gate("never"), cluster.gate("gate"));
    let submit = |options, gate| {
        let script = format!("echo \"[$CUDA_VISIBLE_DEVICES]\"; read _ < {gate}");
        cluster.submit(&format!("--mem 1G {options}"), &script)
    };
    let devices = |job| cluster.await_line(&format!("slurm-{job}.out"));
    assert_eq!(devices(submit("--gres gpu:v100:2", "gate")), "[2,3]");
    assert_eq!(devices(submit("--gpus a100:1", "never")), "[0]");
    assert_eq!(devices(submit("-w g1", "never")), "[]");

    // An A100 is free, and will not do.
    let waiting = submit("--gres gpu:v100:1", "never");
    assert_eq!(cluster.queued(waiting, "%T %r"), "PENDING Resources");
    gate.admit(1);
    assert_eq!(devices(waiting), "[2]");
    assert_eq!(devices(submit("--gres gpu:2", "never")), "[1,3]");
}

#[test]
fn shares_of_a_gpu_get_its_device_and_outlast_a_restart() {
    let cluster = Cluster::up(
        "nodes = [{ names = 'g[1-2]', cpus = 8, memory = 8000, gres = 'gpu:2,shard:8' }]",
    );
    let _never = cluster.gate("never");
    let start = |options: &str| {
        let show = "echo $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES $SLURM_SHARDS_ON_NODE";
        let job =
            cluster.submit(&format!("--mem 1G {options}"), &format!("{show}; read _ < never"));
        cluster.await_line(&format!("slurm-{job}.out"))
    };
    assert_eq!(start("--gres shard:2"), "g1 0 2");
    assert_eq!(start("--gres shard:1 --apart-from 1"), "g2 0 1");
    process::kill(cluster.controller());
    cluster.up_again();
    assert_eq!(start("--gres gpu:1 -w g1"), "g1 1");
    assert_eq!(start("--gres shard:2 -w g1"), "g1 0 2");
    let waiting = cluster.submit("--mem 1G --apart-from 1,2", "true");
    assert!(cluster.ok(&format!("duly why {waiting}")).contains("apart"));
    assert_eq!(cluster.queued(waiting, "%T"), "PENDING");
    cluster.ok("duly verify");
}

#[test]
fn a_daemon_does_not_outlive_its_script() {
    let cluster = Cluster::up(ONE_NODE);
    let (_never, gate) = (cluster.gate("never"), cluster.gate("gate"));
    let daemon = "setsid env -i /bin/sh -c 'echo $$ > daemon; read _ < never'";
    let job = cluster.submit("", &format!("({daemon} &); read _ < gate"));
    let daemon = process::parse(&cluster.await_line("daemon"));
    gate.admit(1);
    assert_eq!(cluster.ending(job), "COMPLETED|0:0");
    assert!(!process::is_alive(daemon));
}
