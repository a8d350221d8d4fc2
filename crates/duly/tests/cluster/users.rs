//! Who a job runs as, and who may do what.
//!
//! Only root can act as other users. Without root, each test checks what keeps them out.

use std::fs;
use std::os::unix::fs::MetadataExt;

use nix::unistd::{User, geteuid};

use crate::harness::{Cluster, ONE_NODE, Running, STRANGERS, is_root};

const ALICE: u32 = STRANGERS[0];
const BOB: u32 = STRANGERS[1];

fn mode(cluster: &Cluster, name: &str) -> u32 {
    fs::metadata(cluster.dir.join(name)).unwrap().mode() & 0o777
}

#[test]
fn a_job_runs_as_its_submitter_whatever_the_environment_claims() {
    let cluster = Cluster::up(ONE_NODE);
    let line = "sbatch -W -o out --wrap 'echo $(id -u) $SLURM_JOB_UID $SLURM_JOB_USER; id -G'";
    let (uid, mut command) = match is_root() {
        true => (ALICE, cluster.command_as(ALICE, line)),
        false => (geteuid().as_raw(), cluster.command(line)),
    };
    command.envs(["USER", "LOGNAME", "SLURM_JOB_USER"].map(|name| (name, "root")));
    Running::start(command.env("SLURM_JOB_UID", "0")).finish().exits(0);

    let name = User::from_uid(uid.into()).unwrap().map_or(uid.to_string(), |user| user.name);
    let output = cluster.read("out");
    let (identity, groups) = output.split_once('\n').unwrap();
    assert_eq!(identity, format!("{uid} {uid} {name}"));
    assert!(!is_root() || groups == format!("{ALICE}\n"), "it kept root's groups: {groups}");
    assert_eq!(fs::metadata(cluster.work.join("out")).unwrap().uid(), uid);
    assert_eq!(cluster.accounted(1, "uid,user"), format!("{uid}|{name}"));
}

#[test]
fn one_user_cannot_touch_or_read_anothers_job() {
    let cluster = Cluster::up(ONE_NODE);
    assert_eq!([mode(&cluster, "store"), mode(&cluster, "store/duly.db")], [0o700, 0o600]);
    if !is_root() {
        assert_eq!([mode(&cluster, "."), mode(&cluster, "controller.sock")], [0o700, 0o600]);
        return;
    }
    let _never = cluster.gate("never");
    cluster.run_as(ALICE, "sbatch --wrap 'echo $0 > script; read _ < never # secret'").exits(0);
    cluster.run_as(ALICE, "sbatch --hold --wrap true").exits(0);
    let script = cluster.await_line("script");
    let (database, dir) = (cluster.dir.join("store/duly.db"), cluster.dir.display());

    let attempts = [
        ("scancel 1".to_owned(), "permission denied"),
        ("scancel --batch --signal KILL 1".to_owned(), "permission denied"),
        ("scontrol release 2".to_owned(), "permission denied"),
        ("scontrol write batch_script 1 -".to_owned(), "not yours"),
        (format!("sh -c 'cat {script}'"), "Permission denied"),
        (format!("sh -c 'cat {}'", database.display()), "Permission denied"),
        ("duly down".to_owned(), &format!("{dir} belongs to user 0")),
    ];
    for (line, cause) in attempts {
        let outcome = cluster.run_as(BOB, &line);
        assert!(outcome.says(&[cause]).code != Some(0) && outcome.out.is_empty(), "{outcome:?}");
    }
    _ = cluster.run_as(BOB, &format!("scancel --user {ALICE}"));
    assert_eq!(cluster.run_as(BOB, "squeue -h -S i -o %T").exits(0).out, "RUNNING\nPENDING\n");

    assert!(cluster.run_as(ALICE, "scontrol write batch_script 1 -").out.contains("secret"));
    cluster.run_as(ALICE, "scancel 1").exits(0);
    assert!(cluster.ending(1).starts_with(&format!("CANCELLED by {ALICE}|")));
    cluster.ok("scontrol hold 2");
    assert_ne!(cluster.run_as(ALICE, "scontrol release 2").code, Some(0));
    cluster.ok("scancel 2");
    assert!(cluster.ending(2).starts_with("CANCELLED by 0|"));
}

#[test]
fn output_goes_only_where_the_submitter_can_write() {
    let cluster = Cluster::up(ONE_NODE);
    cluster.write("kept", "kept\n");
    cluster.ok("sh -c 'chmod 444 kept'");
    let line = "sbatch -W -o kept --wrap 'echo lost'";
    let outcome = if is_root() { cluster.run_as(ALICE, line) } else { cluster.run(line) };
    outcome.exits(1).says(&["kept", "Permission denied"]);
    assert_eq!(cluster.read("kept"), "kept\n");
}

#[test]
fn a_cluster_that_is_not_roots_serves_its_owner_alone() {
    let own = Cluster::up(ONE_NODE);
    if !is_root() {
        assert_eq!(mode(&own, "controller.sock"), 0o600);
        own.submit("--wait", "true");
        return;
    }
    let alices = Cluster::owned_by(ALICE, &own.dir.join("bin/duly"));
    alices.configure(ONE_NODE).exits(0);
    alices.submit("--wait -o out", "id -u");
    assert_eq!(alices.read("out"), format!("{ALICE}\n"));

    alices.run_as(BOB, "sbatch --wrap true").is_refusal(&["Permission denied"]);
    // The socket's mode does not stop root, so this is the controller's own check.
    for line in ["sbatch --wrap true", "squeue"] {
        alices.run_as(0, line).is_refusal(&[&format!("serves only user {ALICE}")]);
    }
    assert_eq!(alices.submit("", "true"), 2);
}
