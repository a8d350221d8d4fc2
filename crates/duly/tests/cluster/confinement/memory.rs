//! Jobs that take more memory than they hold.

use super::{SRUN, enforces};
use crate::harness::{Cluster, FOUR_NODES, ONE_NODE, STRANGERS, assert_has, is_root};

const HOG: &str = "dd if=/dev/zero of=/dev/null bs=600M count=1 status=none";
const FIGURES: &str = "1 process killed, peak 100 MiB, limit 100 MiB";

#[test]
fn a_job_whose_child_is_killed_for_memory_ends_so_though_its_script_exits_0() {
    let cluster = Cluster::up(ONE_NODE);
    let script = format!("{HOG}; echo $?; exit 0");
    let waited = cluster.run(&format!("sbatch -W --mem=100M -o out --wrap '{script}'"));
    if !enforces(&cluster, "memory") {
        return assert_eq!((waited.code, &*cluster.read("out")), (Some(0), "0\n"));
    }
    waited.exits(1);
    let record = format!("out of memory on n1: {FIGURES}");
    assert_eq!(
        cluster.accounted(1, "state,exitcode,systemcomment"),
        format!("OUT_OF_MEMORY|0:125|{record}")
    );
    let notice = "Detected 1 oom-kill event(s) in StepId=1.batch.";
    assert_has(&cluster.read("out"), &["137\n", notice, FIGURES, "--mem"]);
    assert_has(
        &cluster.ok("scontrol show job 1"),
        &["JobState=OUT_OF_MEMORY Reason=OutOfMemory", &record],
    );
    assert_has(&cluster.ok("duly card 1"), &["ran out of memory", FIGURES]);
    assert_eq!(cluster.ok("sacct -Pn -s OOM -S now-1hour -E now+1hour -o jobid"), "1\n1.batch");

    // The limit is the job's own: one that holds enough, or none, is left alone.
    let small = HOG.replace("600M", "150M");
    cluster.submit("-W --mem=200M -d afternotok:1", &small);
    cluster.submit("-W", &small);
    cluster.ok("duly verify");
}

#[test]
fn a_task_that_is_killed_on_another_node_ends_its_step_and_its_job_so() {
    let cluster = Cluster::up(FOUR_NODES);
    cluster.write("task", format!("[ $SLURM_PROCID = 0 ] || exec {HOG}"));
    let job = cluster.submit("-N2 --mem=100M -o out", &format!("{SRUN} sh task; {SRUN} true"));
    let ending = cluster.ending(job);
    if !enforces(&cluster, "memory") {
        return assert_eq!(ending, "COMPLETED|0:0");
    }
    assert_eq!(ending, "OUT_OF_MEMORY|0:125");
    assert_eq!(
        cluster.ok("sacct -Pn -j 1.0,1.1 -o state,exitcode"),
        "OUT_OF_MEMORY|0:125\nCOMPLETED|0:0"
    );
    let said =
        ["srun: error: n2: task 1: Out Of Memory", "StepId=1.0.", &format!("on n2: {FIGURES}")];
    assert_has(&cluster.read("out"), &said);

    cluster.run(&format!("srun --mem=100M {HOG}")).exits(253).says(&["Out Of Memory", FIGURES]);
    assert_eq!(cluster.ending(2), "OUT_OF_MEMORY|0:125");
}

#[test]
fn a_step_is_kept_to_the_memory_that_it_names() {
    let cluster = Cluster::up(ONE_NODE);
    let hog = HOG.replace("600M", "150M");
    let steps = ["--mem=100M", "--mem=200M", "--exact", "--mem=0"];
    let script =
        steps.map(|options| format!("{SRUN} -n1 {options} {hog}; echo $? >> codes")).join("\n");
    // A variable sets no step's limit.
    let script = format!(
        "{script}\nunset SLURM_MEM_PER_NODE; SLURM_MEM_PER_CPU=100 {SRUN} -n1 {hog}; echo $? >> codes"
    );
    let ending = cluster.ending(cluster.submit("-n2 --mem=280M -o out", &script));
    if !enforces(&cluster, "memory") {
        return assert_eq!(ending, "COMPLETED|0:0");
    }
    assert_eq!(cluster.read("codes"), "253\n0\n0\n0\n0\n");
    let states = cluster.ok("sacct -Pn -j 1.0,1.1,1.2,1.3 -o state");
    assert_eq!(states, "OUT_OF_MEMORY\nCOMPLETED\nCOMPLETED\nCOMPLETED");
    let (out, figures) = (cluster.read("out"), format!("{FIGURES} for step 0"));
    assert_has(&out, &["StepId=1.0.", &format!("{figures}; ask for more")]);
    assert_eq!(out.matches("oom-kill").count(), 1, "{out}");
    // The job has the step's figures, though that one's cgroup is long gone.
    assert_eq!(ending, "OUT_OF_MEMORY|0:125");
    assert_has(&cluster.accounted(1, "systemcomment"), &[&figures]);
}

#[test]
fn an_ordinary_users_cluster_runs_jobs_and_says_whether_it_limits_them() {
    let roots = Cluster::up(ONE_NODE);
    let cluster = match is_root() {
        true => Cluster::owned_by(STRANGERS[0], &roots.dir.join("bin/duly")),
        false => Cluster::new(),
    };
    cluster.configure("[confinement]\nprivate_tmp = true\nmax_processes = 50\n").exits(0);
    let job = cluster
        .submit("--mem=100M -o out", &format!("nproc; {}; true", HOG.replace("600M", "150M")));
    let ending = if enforces(&cluster, "memory") { "OUT_OF_MEMORY|0:125" } else { "COMPLETED|0:0" };
    assert_eq!(cluster.ending(job), ending);
    assert!(cluster.read("out").starts_with("1\n") && !enforces(&cluster, "private_tmp"));
}
