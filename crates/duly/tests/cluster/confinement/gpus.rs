//! GPUs, as a stand-in for NVIDIA's library tells of them. The kernel's fences are real.

use std::process::Command;

use rustix::fs::{CWD, FileType, Mode, makedev, mknodat};

use super::{SRUN, doctor};
use crate::harness::{Cluster, Running, is_root, until};
use crate::health::program;

/// No driver is behind these files, so an opening that is allowed fails in another way.
const DENIED: &str =
    "for gpu in a b; do cat $gpu 2>&1 | grep -q 'not permitted' && printf no-$gpu,; done";

fn with_two_gpus(cgroups: &str) -> Cluster {
    configured(Cluster::new(), cgroups, "")
}

/// Only root can.
pub fn make_device(cluster: &Cluster, name: &str, major: u32, minor: u32) {
    if is_root() {
        let (path, kind) = (cluster.work.join(name), FileType::CharacterDevice);
        mknodat(CWD, path, kind, Mode::RUSR, makedev(major, minor)).unwrap();
    }
}

/// The stand-in, and the files `a` and `b` of its GPUs.
pub fn install_nvml(cluster: &Cluster) {
    make_device(cluster, "a", 195, 201);
    make_device(cluster, "b", 195, 200);
    cluster.write("nvml.c", include_str!("nvml.c"));
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-o", "libnvidia-ml.so.1", "nvml.c"]);
    Running::start(compiler.current_dir(&cluster.work)).finish().exits(0);
}

pub fn configured(cluster: Cluster, cgroups: &str, tables: &str) -> Cluster {
    install_nvml(&cluster);
    let cpus = doctor(&cluster)["hardware"]["cpus"].clone();
    cluster.write(
        "cluster.toml",
        format!(
            "[[nodes]]\nnames = 'g1'\ncpus = {cpus}\nmemory = '1G'\ngres = 'gpu:a:1,gpu:b:1'\n{tables}"
        ),
    );
    let mut up = cluster.command("duly up --detach --config cluster.toml");
    up.env("LD_LIBRARY_PATH", &cluster.work).env("FAKE_XID", cluster.work.join("xid"));
    up.env("FAKE_BLIND", cluster.work.join("blind"));
    Running::start(up.env("DULY_CGROUPS", cgroups)).finish().exits(0);
    cluster
}

/// The doctor's, with the stand-in in sight.
fn report(cluster: &Cluster) -> String {
    let mut doctor = cluster.command("duly doctor");
    Running::start(doctor.env("LD_LIBRARY_PATH", &cluster.work)).finish().out
}

#[test]
fn a_job_can_open_only_its_own_gpus_and_numbers_them_from_0() {
    for cgroups in ["v2", "v1", "off"] {
        let cluster = with_two_gpus(cgroups);
        let report = report(&cluster);
        assert!(report.contains("GPU 1: Fake 1, /dev/nvidia200"), "{report:?}");
        let is_fenced = report.contains(&format!("gpus         enforced      cgroup {cgroups}"));
        eprintln!("with cgroups {cgroups}, GPUs are fenced off: {is_fenced}");
        cluster.write("look", format!("{DENIED}; echo $CUDA_VISIBLE_DEVICES"));
        let seen = |options: &str| {
            cluster.submit(&format!("-W -o out {options}"), &format!("sh look; {SRUN} sh look"));
            let out = cluster.read("out");
            let (script, task) = out.trim_end_matches('\n').split_once('\n').unwrap_or_default();
            assert_eq!(script, task);
            script.to_owned()
        };
        let wanted = if is_fenced { ["no-a,0", "no-a,no-b,", "0,1"] } else { ["1", "", "0,1"] };
        assert_eq!(["--gres=gpu:b:1", "", "--gres=gpu:2"].map(seen), wanted, "{cgroups}");
    }
}

#[test]
fn an_external_launcher_is_no_way_round_a_jobs_cores_and_gpus() {
    let cluster = Cluster::new();
    let adapter = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/launcher/adapter.py");
    program(&cluster, "adapter", &format!("exec python3 {adapter}"));
    program(&cluster, "look", &format!("({DENIED}; echo $CUDA_VISIBLE_DEVICES $(nproc)) >> seen"));
    let tables = "[launchers]\nexternal = 'adapter'
        [[partitions]]\nname = 'vendor'\nexternal_launcher = true";
    let cluster = configured(cluster, "", tables);
    cluster.ok("srun -p vendor --gres=gpu:b:1 --task-prolog=look --task-epilog=look ./look");
    let is_fenced = report(&cluster).contains("gpus         enforced");
    let each = if is_fenced { "no-a,0 1\n" } else { "1 1\n" };
    assert_eq!(cluster.read("seen"), each.repeat(3));
}

#[test]
fn each_task_can_have_the_gpu_that_is_closest_to_it() {
    let cluster = with_two_gpus("");
    let cpus = duly_node::hardware::usable_cpus();
    for cpu in [0, 1].into_iter().filter(|cpu| cpus.contains(cpu)) {
        let bind = format!("--cpu-bind=map_cpu:{cpu} --gpu-bind=closest");
        let line = format!(
            "srun --exclusive -G2 -n1 -c{} {bind} printenv CUDA_VISIBLE_DEVICES",
            cpus.len()
        );
        assert_eq!(cluster.ok(&line), cpu.to_string());
    }
    assert_eq!(
        cluster.ok("srun -G2 --gpu-bind=closest sh -c 'env | grep -c DULY_CLOSEST; true'"),
        "0"
    );
}

#[test]
fn a_fatal_error_drains_the_node_and_one_that_any_program_can_cause_does_not() {
    let cluster = with_two_gpus("");
    let befall = |xid: &str| {
        cluster.write("xid", xid);
        until("the agent has heard of it", || !cluster.has("xid"));
    };
    // The agent has dealt with each before it takes the next.
    ["31", "13", "43", "109"].into_iter().for_each(befall);
    cluster.submit("--wait", "true");
    befall("79");
    let node = || cluster.ok("sinfo -h -o '%T %E'");
    until("the node is drained", || node().starts_with("drained"));
    assert!(node().contains("GPU 1: Xid 79, it has fallen off the bus"), "{}", node());
    cluster.ok("scontrol update nodename=g1 state=resume");
    cluster.submit("--wait", "true");
}
