//! Who a job runs as, and who may do what.
//!
//! Only root can act as other users. Without root, each test checks what keeps them out.

use std::fs;
use std::os::unix::fs::MetadataExt;

use nix::unistd::{User, geteuid};

use crate::harness::{ADA, BEN, Cluster, ONE_NODE, PHYSICISTS, Running, STRANGERS, is_root};

const ALICE: u32 = STRANGERS[0];
const BOB: u32 = STRANGERS[1];

fn mode(cluster: &Cluster, name: &str) -> u32 {
    fs::metadata(cluster.dir.join(name)).unwrap().mode() & 0o777
}

/// Without root it is `None`, once it is clear that nobody else can call.
pub fn with_named_users(config: &str, wrapper: &str) -> Option<Cluster> {
    if !is_root() {
        assert_eq!(mode(&Cluster::up(config), "controller.sock"), 0o600);
    }
    is_root().then(|| Cluster::with_named_users(config, wrapper))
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
        ("scontrol update jobid=1 timelimit=1".to_owned(), "permission denied"),
        ("scontrol update jobid=2 stdout=mine".to_owned(), "permission denied"),
        ("scontrol requeue 1".to_owned(), "permission denied"),
        ("scontrol notify 1 hello".to_owned(), "permission denied"),
        ("srun --jobid 1 --overlap id".to_owned(), "permission denied"),
        ("scontrol write batch_script 1 -".to_owned(), "not yours"),
        ("sacct -j 1 --env-vars".to_owned(), "not yours"),
        (format!("sh -c 'cat {script}'"), "Permission denied"),
        (format!("sh -c 'cat {}'", database.display()), "Permission denied"),
        ("duly down".to_owned(), &format!("{dir} belongs to user 0")),
    ];
    for (line, cause) in attempts {
        let outcome = cluster.run_as(BOB, &line);
        assert!(outcome.says(&[cause]).code != Some(0) && outcome.out.is_empty(), "{outcome:?}");
    }
    assert_eq!(cluster.run_as(BOB, "sstat -n -j 1.batch").says(&["permission denied"]).out, "");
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

#[test]
fn an_output_path_that_links_to_roots_file_is_not_written() {
    let cluster = Cluster::up(ONE_NODE);
    let run = |line: &str| if is_root() { cluster.run_as(ALICE, line) } else { cluster.run(line) };
    // To anybody but root, the machine's own files are root's.
    let (kept, absent) = match is_root() {
        true => (cluster.dir.join("kept"), cluster.dir.join("absent")),
        false => ("/etc/passwd".into(), "/etc/duly-absent".into()),
    };
    if is_root() {
        fs::write(&kept, "kept\n").unwrap();
    }
    let content = fs::read(&kept).unwrap();
    let (to, nowhere) = (kept.display(), absent.display());
    run(&format!("sh -c 'ln -s {to} link; ln -s {nowhere} dangling'")).exits(0);
    for line in [
        "sbatch -W -o link --wrap 'echo lost'",
        "sbatch -W -o /dev/null -e link --open-mode append --wrap 'echo lost >&2'",
        "sbatch -W -o dangling --wrap 'echo lost'",
        "srun -o link echo lost",
    ] {
        assert_ne!(run(line).says(&["Permission denied"]).code, Some(0));
    }
    assert!(fs::read(&kept).unwrap() == content && !absent.exists());
}

#[test]
fn names_and_groups_come_from_the_name_service() {
    let config = format!("{ONE_NODE}[[partitions]]\nname = 'lab'\nallow_groups = ['physicists']\n");
    let Some(cluster) = with_named_users(&config, "") else { return };
    cluster.ok_as(
        ADA,
        "sbatch -W -o out --wrap 'echo $SLURM_JOB_USER $(id -G); $DULY_DIR/bin/srun id -G'",
    );
    assert_eq!(cluster.read("out"), format!("ada {ADA} {PHYSICISTS}\n{ADA} {PHYSICISTS}\n"));
    cluster.run_as(BEN, "sbatch --wrap true").is_refusal(&["the groups of user ben"]);
}

#[test]
fn a_home_that_root_cannot_read_works() {
    // Without these two, root is to other people's files what it is on NFS with `root_squash`.
    let squashed = "setpriv --bounding-set -dac_override,-dac_read_search";
    let Some(cluster) = with_named_users(ONE_NODE, squashed) else { return };
    cluster.ok_as(ADA, "sh -c 'mkdir -m 700 ada; echo secret > ada/in'");
    assert_ne!(cluster.run(&format!("sh -c '{squashed} cat ada/in'")).code, Some(0));
    cluster.ok_as(
        ADA,
        "sbatch -W -D ada -i in -o logs/out --wrap 'cat; $DULY_DIR/bin/srun -o task cat in'",
    );
    assert_eq!([cluster.read("ada/logs/out"), cluster.read("ada/task")], ["secret\n"; 2]);
}

#[test]
fn locked_memory_is_all_that_the_node_can_give_unless_the_site_carries_it_over() {
    let cluster = Cluster::new();
    let most = cluster.ok("sh -c 'ulimit -l unlimited 2> /dev/null; ulimit -Hl'");
    let locked = |config: &str| {
        cluster.write("cluster.toml", format!("{config}\n{ONE_NODE}"));
        let duly = env!("CARGO_BIN_EXE_duly");
        cluster.ok(&format!("sh -c 'ulimit -Sl 32; {duly} up --detach --config cluster.toml'"));
        let sbatch = "ulimit -Sl 16; . $DULY_DIR/env; sbatch -W -o out --wrap";
        cluster.write("job.sh", format!("{sbatch} 'ulimit -Sl; srun sh -c \"ulimit -Sl\"'"));
        cluster.ok("sh job.sh");
        cluster.read("out")
    };
    assert_eq!(locked(""), format!("{most}\n{most}\n"));
    assert_eq!(locked("withheld_limits = []"), "16\n16\n");
    // Nor does a submitter get it lifted by keeping theirs back.
    cluster.submit("-W -o out --propagate=NONE", "ulimit -Sl");
    assert_eq!(cluster.read("out"), "32\n");
}

#[test]
fn no_submitted_limit_takes_a_job_above_its_agents_hard_one() {
    let cluster = Cluster::new();
    cluster.write("cluster.toml", ONE_NODE);
    let duly = env!("CARGO_BIN_EXE_duly");
    cluster.ok(&format!("sh -c 'ulimit -t 7000; {duly} up --detach --config cluster.toml'"));
    let options = "-W -o out --export=ALL,SLURM_RLIMIT_CPU=unlimited";
    let line = format!("sbatch {options} --wrap 'ulimit -t 7001 2>&-; ulimit -St; ulimit -Ht'");
    let ran = if is_root() { cluster.run_as(ALICE, &line) } else { cluster.run(&line) };
    ran.exits(0);
    assert_eq!(cluster.read("out"), "7000\n7000\n");
}
