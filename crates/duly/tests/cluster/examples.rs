//! The example clusters do what their READMEs say.

use std::fs;
use std::path::Path;

use crate::harness::{Cluster, assert_has, until};

/// Brings up the example, with two jobs of its `filler` script at work.
fn filled(example: &str, config: &str, filler: &str) -> Cluster {
    let cluster = Cluster::new();
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(example);
    for file in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), cluster.work.join(file.file_name())).unwrap();
    }
    let up = cluster.run(&format!("duly up --detach --config {config} {filler} {filler}"));
    assert!(!up.exits(0).err.contains("duly: "), "{}", up.err);
    cluster.await_line("slurm-1.out");
    cluster.await_line("slurm-2.out");
    cluster
}

fn submit_and_wait(cluster: &Cluster, script: &str) -> String {
    cluster.ok(&format!("sh -c '. $DULY_DIR/env && sbatch --wait {script}'"));
    cluster.read("slurm-3.out")
}

#[test]
fn in_the_lab_one_guest_makes_way_for_the_owner_and_runs_again() {
    let cluster = filled("lab", "slurm.conf", "guest.sh");
    assert_has(&submit_and_wait(&cluster, "owner.sh"), &["guest RUNNING", "guest PENDING"]);
    let outputs = || cluster.read("slurm-1.out") + &cluster.read("slurm-2.out");
    until("a guest runs again", || outputs().contains("Attempt 2"));
    assert_eq!(outputs().matches("Attempt").count(), 3);
    cluster.ok("duly verify");
}

#[test]
fn batch_work_saves_itself_for_urgent_training_and_goes_on() {
    let cluster = filled("gpu-cluster", "cluster.toml", "batch.sh");
    let ranks = ["Rank 0 trains on GPUs 0,1,2,3 of gpu1", "Rank 1 trains on GPUs 0,1,2,3 of gpu2"];
    assert_has(&submit_and_wait(&cluster, "train.sh"), &ranks);
    for job in [1, 2] {
        let output = || cluster.read(&format!("slurm-{job}.out"));
        until("the batch job runs again", || output().matches("From step").count() == 2);
        let step = cluster.await_line(&format!("checkpoint-{job}"));
        let after: String = output().lines().skip(1).collect();
        assert_has(&after, &[&format!("Saved step {step}."), &format!("From step {step},")]);
    }
    cluster.ok("duly verify");
}
