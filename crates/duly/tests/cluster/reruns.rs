//! Manifests and reruns of real jobs.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::harness::{Cluster, STRANGERS, assert_has, is_root};

const SCRIPT: &str =
    "#!/bin/sh\nDB=postgres://ada:hunter2@db/x\necho \"$1 $3 $HF_TOKEN $SEED $DB\"\n";

fn config(hardware: &str, version: &str) -> String {
    format!(
        "nodes = [{{ names = 'n1', cpus = 2, memory = '1G', hardware = '{hardware}' }}]\n\
         datasets = [{{ name = 'genome', version = '{version}', size = '1G', nodes = 'n1' }}]"
    )
}

#[test]
fn a_rerun_has_what_the_job_had_and_an_export_lacks_its_secrets() {
    let cluster = Cluster::up(&config("icelake", "v1"));
    cluster.write("job.sh", SCRIPT);
    fs::create_dir(cluster.work.join("first")).unwrap();
    let out = cluster.work.join("out");
    cluster.ok(&format!(
        "sbatch --wait --data=genome -D first -o {} --export=HF_TOKEN=opensesame,SEED=7 job.sh 'a b' --password swordfish",
        out.display()
    ));
    let (line, secrets) = (
        "a b swordfish opensesame 7 postgres://ada:hunter2@db/x\n",
        ["hunter2", "opensesame", "swordfish"],
    );
    assert_eq!(cluster.read("out"), line);

    assert_has(&cluster.ok("duly manifest 1 --with-secrets"), &secrets);
    let receipt = cluster.ok("duly manifest 1 --export m.json");
    assert_has(&receipt, &["variable HF_TOKEN", "argument 3", "submit line", "script line 2"]);
    let mode = fs::metadata(cluster.work.join("m.json")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    cluster.run("duly manifest 1 --export job.sh").is_refusal(&["job.sh", "exists"]);
    assert_eq!(cluster.read("job.sh"), SCRIPT);
    assert_eq!(cluster.ok("duly manifest 1 --export -"), cluster.read("m.json").trim_end());
    for shown in [
        cluster.read("m.json"),
        cluster.ok("duly manifest 1"),
        cluster.ok("duly manifest 1 --json"),
    ] {
        assert!(secrets.iter().all(|it| !shown.contains(it)), "{shown}");
    }
    let manifest: Value = serde_json::from_str(&cluster.read("m.json")).unwrap();
    assert_eq!(manifest["program"]["environment"]["SEED"], "7");
    assert_eq!(
        manifest["runs"][0]["datasets"],
        json!([{"name": "genome", "version": "v1", "size_mib": 1024}])
    );
    assert_eq!(manifest["changes"], json!([]));
    if is_root() {
        let seen = cluster.run_as(STRANGERS[0], "duly manifest 1 --with-secrets");
        assert_has(&seen.exits(0).out, &["hardware icelake", "only its owner"]);
        assert!(secrets.iter().all(|it| !seen.out.contains(it)), "{}", seen.out);
        cluster.run_as(STRANGERS[0], "duly rerun 1").is_refusal(&["not yours"]);
    }

    cluster.write("job.sh", "#!/bin/sh\necho edited\n");
    assert_has(
        &cluster.ok("duly rerun 1"),
        &["Submitted job 2", "job.sh is not what", "output is added"],
    );
    assert_eq!(cluster.ending(2), "COMPLETED|0:0");
    assert_eq!(cluster.read("out"), line.repeat(2));

    cluster.configure(config("genoa", "v2")).exits(0);
    fs::remove_dir(cluster.work.join("first")).unwrap();
    cluster
        .run("duly rerun 1")
        .exits(1)
        .says(&["icelake, which the cluster no longer has", "--any-hardware"]);
    let trial: Value =
        serde_json::from_str(&cluster.ok("duly rerun 1 --any-hardware --dry-run --json")).unwrap();
    let subjects =
        Vec::from_iter(trial["changes"].as_array().unwrap().iter().map(|it| &it["subject"]));
    assert_eq!(subjects, ["script_file", "work_dir", "dataset", "hardware"]);
    for place in ["first", "job.sh"] {
        let line = format!("duly rerun 1 --any-hardware -D {place}");
        cluster.run(&line).is_refusal(&[place, "names no directory"]);
    }
    assert_has(
        &cluster.ok("duly rerun 1 --any-hardware -D ."),
        &["Submitted job 3", "the working directory was", "was version v1 of 1G"],
    );
    assert_eq!(cluster.ending(3), "COMPLETED|0:0");
    assert_eq!(cluster.read("out"), line.repeat(3));

    cluster.ok("srun true");
    cluster.run("duly rerun 4").is_refusal(&["no script"]);
}
