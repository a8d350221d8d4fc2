//! What a job is kept to.
//!
//! Where `duly doctor` says that the host cannot enforce a limit, as without root, each test checks
//! that the job runs free of it. So the doctor is held to its word either way.

pub mod gpus;
mod memory;
mod shared_gpus;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use rustix::process::{Signal, kill_process};
use serde_json::Value;

use crate::harness::hosts::Site;
use crate::harness::{Cluster, ONE_NODE, STRANGERS, assert_has, is_root, process, until};

const SRUN: &str = "$DULY_DIR/bin/srun";

fn doctor(cluster: &Cluster) -> Value {
    serde_json::from_str(&cluster.ok("duly doctor --json")).unwrap()
}

pub fn enforces(cluster: &Cluster, limit: &str) -> bool {
    let found = &doctor(cluster)["limits"][limit];
    let is_enforced = found["standing"] == "enforced";
    assert!(is_enforced || found["remedy"].is_string(), "{found}");
    if !is_enforced {
        eprintln!("this host does not enforce {limit}: {found}");
    }
    is_enforced
}

#[test]
fn jobs_keep_to_cores_of_their_own_and_a_suspended_one_lends_them() {
    // With no nodes declared, the one node is this machine.
    let cluster = Cluster::up("");
    let cpus = doctor(&cluster)["hardware"]["cpus"].as_u64().unwrap();
    let _never = cluster.gate("never");
    let allowed = |job| {
        let status = format!("/proc/{}/status", cluster.script_pid(job).as_raw_nonzero());
        let status = fs::read_to_string(status).unwrap();
        status.lines().find_map(|it| it.strip_prefix("Cpus_allowed_list:\t")).unwrap().to_owned()
    };
    let first = cluster.launch("", "nproc > count; read _ < never");
    assert_eq!(cluster.await_line("count"), "1");
    let own = allowed(first);
    if cpus > 1 {
        let script = format!("taskset -c {own} true 2>&-; echo $?; {SRUN} --cpu-bind=cores nproc");
        cluster.submit("--wait -o out", &script);
        let left = if enforces(&cluster, "cores") { 1 } else { 0 };
        assert_eq!(cluster.read("out"), format!("{left}\n1\n"));
    }
    cluster.ok(&format!("scontrol suspend {first}"));
    let second = cluster.launch("", "read _ < never");
    assert_eq!(allowed(second), own);
    if cpus > 1 {
        cluster.ok(&format!("scontrol resume {first}"));
        until("the first job has moved", || allowed(first) != own);
    }
}

#[test]
fn a_job_has_no_more_processes_than_the_site_allows() {
    let cluster = Cluster::up(&format!("[confinement]\nmax_processes = 8\n{ONE_NODE}"));
    let script = "for n in $(seq 20); do sleep 200 & echo $n > started; done";
    cluster.ending(cluster.submit("", script));
    let most = if enforces(&cluster, "processes") { "7\n" } else { "20\n" };
    assert_eq!(cluster.read("started"), most);
}

#[test]
fn a_job_is_kept_to_the_disk_bandwidth_that_it_asked_for() {
    let cluster = Cluster::up(&format!("{ONE_NODE}bandwidth = {{ disk = '500M' }}\n"));
    let _never = cluster.gate("never");
    let limits = |options: &str| {
        let pid = cluster.script_pid(cluster.launch(options, "read _ < never"));
        let cgroups = fs::read_to_string(process::entry(pid, "cgroup")).unwrap();
        let own = cgroups.lines().filter_map(|line| Some(line.split_once(":/")?.1));
        let read = |path: &str| {
            let unified = format!("/sys/fs/cgroup/{path}/io.max");
            let legacy =
                |way| format!("/sys/fs/cgroup/blkio/{path}/blkio.throttle.{way}_bps_device");
            [unified, legacy("read"), legacy("write")]
                .map(|it| fs::read_to_string(it).unwrap_or_default())
                .concat()
        };
        own.filter(|path| path.contains("duly-job-")).map(read).collect::<String>()
    };
    let (asked, silent) = (limits("--mem=50 --bandwidth=disk=20M"), limits("--mem=50"));
    let is_limited = asked.matches(&(20 << 20).to_string()).count() >= 2;
    assert_eq!((is_limited, &*silent), (enforces(&cluster, "disks"), ""), "{asked}");
}

#[test]
fn a_private_tmp_is_shared_by_the_jobs_steps_and_gone_however_it_ends() {
    let base = tempfile::tempdir_in("/var/tmp").unwrap();
    fs::set_permissions(base.path(), Permissions::from_mode(0o777)).unwrap();
    let (work, kept) = (base.path().display(), base.path().join("kept"));
    let cluster =
        Cluster::up(&format!("[confinement]\nprivate_tmp = true\ntmp_base = {kept:?}\n{ONE_NODE}"));
    let is_private = enforces(&cluster, "private_tmp");
    let name = base.path().file_name().unwrap().display();
    let files = format!("/tmp/{name} /dev/shm/{name}");
    let line = format!(
        "sbatch -W -D {work} -o out --wrap 'touch {files}; {SRUN} ls {files}; ln -s {work} /tmp/{name}.link; rm /tmp/{name}'"
    );
    if is_root() { cluster.run_as(STRANGERS[0], &line) } else { cluster.run(&line) }.exits(0);
    assert_eq!(fs::read_to_string(base.path().join("out")).unwrap().lines().count(), 2);
    for left in [format!("/dev/shm/{name}"), format!("/tmp/{name}.link")] {
        assert_eq!(fs::remove_file(left).is_err(), is_private);
    }
    let remaining = || fs::read_dir(&kept).map_or(0, Iterator::count);
    assert_eq!(remaining(), 0);

    let job =
        cluster.submit(&format!("--no-requeue -D {work} -o out"), "echo $PPID > pid; sleep 200");
    let pid = || fs::read_to_string(base.path().join("pid")).unwrap_or_default();
    until("the job runs", || pid().ends_with('\n'));
    assert_eq!(remaining(), usize::from(is_private));
    kill_process(process::parse(&pid()), Signal::KILL).unwrap();
    assert_has(&cluster.ending(job), &["NODE_FAIL"]);
    assert_eq!(remaining(), 0);
}

#[test]
fn the_doctor_says_what_is_not_enforced_and_how_to_mend_it() {
    let cluster = Cluster::new();
    let alone = cluster.ok("duly doctor");
    assert_has(&alone, &["started from here, with the default configuration", "\n  memory = "]);
    // What it prints of the machine can be pasted in.
    let machine = alone.split_once("[[nodes]]:").unwrap().1;
    cluster.configure(format!("[[nodes]]\nnames = 'n[1-2]'\n{machine}")).exits(0);
    let report = cluster.run("duly doctor --strict");
    assert_has(
        &report.exits(1).out,
        &["The agent of node n1:", "cores        not enforced", "to mend it: "],
    );

    let free = Cluster::new();
    let mut command = free.command("duly doctor");
    let report = crate::harness::Running::start(command.env("DULY_CGROUPS", "off")).finish();
    assert_has(&report.exits(0).out, &["memory       not enforced  no cgroups are in use"]);
    for (table, cause) in [
        ("memory_percent = 0", "from 1 to 10000"),
        ("max_processes = 'many'", "or \"unlimited\""),
        ("tmp_base = 'here'", "absolute path"),
    ] {
        free.configure(format!("[confinement]\n{table}\n")).is_refusal(&["cluster.toml:2", cause]);
    }
}

#[test]
fn a_host_with_less_than_declared_is_drained_until_the_declaration_fits() {
    let site = Site::up(&["head", "n1"], "[[nodes]]\nnames = 'n1'\ncpus = 1\nmemory = 200\n");
    let head = site.host("head");
    let declare = |keys: &str| {
        site.write("cluster.toml", format!("[[nodes]]\nnames = 'n1'\nmemory = 200\n{keys}\n"));
        head.ok("scontrol reconfigure");
    };
    let node = || head.ok("sinfo -h -o '%T %E'");
    let cpus = duly_node::hardware::usable_cpus().len();
    declare(&format!("cpus = {}\ngres = 'gpu:64'", cpus + 1));
    until("the node is drained", || node().starts_with("drained"));
    let lacks = format!("less than declared: {cpus} of {} CPUs, ", cpus + 1);
    assert_has(&node(), &[&lacks, " of 64 GPUs"]);
    assert_has(&site.host("n1").run("duly doctor --strict").exits(1).out, &[&lacks]);
    declare("cpus = 1");
    until("the node is open", || node().starts_with("idle"));
}
