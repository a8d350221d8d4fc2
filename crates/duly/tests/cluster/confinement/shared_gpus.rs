//! MIG instances, and shares of a GPU's memory, as the stand-in for NVML tells of them.

use rustix::process::Signal;

use super::SRUN;
use super::gpus::{install_nvml, make_device};
use crate::harness::{Cluster, Outcome, Running, assert_has, process, until};

/// No driver has it.
const CAPABILITIES_MAJOR: u32 = 4000;
const CAPABILITIES: &str = "config 1\nmonitor 2\ngpu201/gi1/access 12\ngpu201/gi1/ci0/access 13\n\
    gpu201/gi7/access 66\ngpu201/gi7/ci0/access 67\ngpu201/gi8/access 75\ngpu201/gi8/ci0/access 76\n";

fn with_nvml(cluster: &Cluster, has_mig: bool, line: &str) -> Outcome {
    let mut command = cluster.command(line);
    command.env("LD_LIBRARY_PATH", &cluster.work).env("FAKE_XID", cluster.work.join("xid"));
    command.env("FAKE_HOLDERS", cluster.work.join("holders"));
    if has_mig {
        let library = cluster.work.join("libnvidia-ml.so.1");
        command.env("FAKE_MIG", &cluster.work).env("LD_PRELOAD", library);
    }
    Running::start(&mut command).finish()
}

#[test]
fn mig_instances_are_found_and_a_job_can_open_only_its_own() {
    let cluster = Cluster::new();
    install_nvml(&cluster);
    cluster.write("devices", format!("{CAPABILITIES_MAJOR} nvidia-caps\n"));
    cluster.write("mig-minors", CAPABILITIES);
    for minor in [2, 12, 13, 66, 67, 75, 76] {
        make_device(&cluster, &format!("cap{minor}"), CAPABILITIES_MAJOR, minor);
    }
    cluster.write("cluster.toml", "[telemetry]\ninterval = '200ms'\n");
    with_nvml(&cluster, true, "duly up --detach --config cluster.toml").exits(0);
    let report = with_nvml(&cluster, true, "duly doctor").out;
    let keys = [
        "gres = \"gpu:1,gpu:1g.5gb:2,gpu:3g.20gb:1\"",
        "gpu_memory = \"40G,1g.5gb:4864M,3g.20gb:19968M\"",
    ];
    assert_has(&report, &keys);
    let is_fenced = report.contains("gpus         enforced");

    let open = "for it in a b cap*; do cat $it 2>&1 | grep -q 'not permitted' || printf $it,; done";
    cluster.write("look", format!("{open}; echo \" $CUDA_VISIBLE_DEVICES $DULY_GPU_MEMORY_MIB\""));
    for (options, devices, variables) in [
        ("--gres=gpu:3g.20gb:1", "a,cap12,cap13,", "MIG-12 19968"),
        ("--gres=gpu:1g.5gb:2", "a,cap66,cap67,cap75,cap76,", "MIG-10,MIG-13 4864"),
        ("--gpu-mem=30G", "b,", "GPU-2 40960"),
    ] {
        cluster.submit(&format!("-W -o out {options}"), &format!("sh look; {SRUN} sh look"));
        let wanted = format!("{} {variables}\n", if is_fenced { devices } else { "" });
        let out = cluster.read("out");
        assert_eq!(out.matches(&wanted).count(), 2, "{options}: {out}");
        assert!(!is_fenced || out == wanted.repeat(2), "{options}: {out}");
    }

    let _never = cluster.gate("never");
    let job = cluster.launch("--gres=gpu:1g.5gb:1", "read _ < never");
    let used = || cluster.run(&format!("sstat -nP -j {job}.batch -o tresusageintot")).out;
    until("sstat has the instance's memory", || used().contains("gres/gpumem=1G"));
    assert!(!used().contains("gpuutil"), "{}", used());
}

#[test]
fn a_job_with_whole_gpus_is_told_the_declared_memory_of_its_smallest() {
    let cluster = Cluster::up(
        "[[nodes]]\nnames = 'g[1-2]'\ncpus = 4\nmemory = '1G'\ngres = 'gpu:a100:2,gpu:t4:1'\n\
         gpu_memory = { a100 = '80G', t4 = '16G' }\n",
    );
    for (options, mib) in [
        ("--gres=gpu:a100:1", "81920"),
        ("--gres=gpu:2 --gpu-mem=40G", "81920"),
        ("--gres=gpu:3", "16384"),
        ("", "unset"),
    ] {
        cluster.write("look", "echo ${DULY_GPU_MEMORY_MIB-unset}");
        cluster.submit(&format!("-W -o out {options}"), &format!("sh look; {SRUN} sh look"));
        assert_eq!(cluster.read("out"), format!("{mib}\n{mib}\n"), "{options}");
    }
}

#[test]
fn a_job_over_its_share_is_warned_and_stopped_with_no_controller_and_no_telemetry() {
    let cluster = Cluster::new();
    install_nvml(&cluster);
    cluster
        .write("policy.toml", "name = 'p'\nextends = 'default'\n[gpu_memory]\ngrace = '500ms'\n");
    cluster.write(
        "cluster.toml",
        "policy = 'policy.toml'\n[telemetry]\ninterval = 0\n[[nodes]]\nnames = 'g1'\ncpus = 4\n\
         memory = '1G'\ngres = 'gpu:1,shard:8'\ngpu_memory = '40G'\n",
    );
    with_nvml(&cluster, false, "duly up --detach --config cluster.toml").exits(0);
    assert_has(&with_nvml(&cluster, false, "duly doctor").out, &["gpu_memory   enforced"]);
    let gate = cluster.gate("gate");
    let launch = |name: &str, options: &str| {
        let script =
            format!("echo $DULY_GPU_MEMORY_MIB; sleep 200 & echo $! > {name}.pid; read _ < gate");
        let job = cluster.launch(&format!("--mem=100 -o {name} {options}"), &script);
        (job, cluster.script_pid(job), cluster.await_line(&format!("{name}.pid")))
    };
    let greedy = launch("greedy", "--gpu-mem=8G");
    let modest = launch("modest", "--gpu-mem=10G");
    let bare = launch("bare", "--gres=shard:1");
    let step = cluster.start("srun --mem=100 --gpu-mem=5G sh -c 'echo $$ > step.pid; sleep 200'");
    let task = cluster.await_line("step.pid");

    process::signal(cluster.controller(), Signal::STOP);
    let (script, child) = (greedy.1.as_raw_nonzero(), &greedy.2);
    let holders =
        format!("{script} 6000\n{child} 6000\n{} 10240\n{} 5121\n{task} 5500\n", modest.2, bare.2);
    cluster.write("holders.new", holders);
    std::fs::rename(cluster.work.join("holders.new"), cluster.work.join("holders")).unwrap();
    process::await_end(greedy.1);
    process::signal(cluster.controller(), Signal::CONT);

    let amounts = "GPU memory on g1: 12000 MiB in use, share 10240 MiB";
    assert_eq!(cluster.ending(greedy.0), "OUT_OF_MEMORY|0:125");
    assert_eq!(cluster.accounted(greedy.0, "systemcomment"), format!("out of {amounts}"));
    let [warning, stop] =
        ["is over its share of", "ran out of"].map(|it| format!("{it} {amounts};"));
    assert_has(&cluster.read("greedy"), &["10240\n", &warning, &stop]);
    step.finish().says(&["is over its share", "ran out of GPU memory on g1: 5500 MiB in use"]);

    until("the job with bare shards is warned", || {
        cluster.read("bare").contains("5121 MiB in use")
    });
    gate.admit(2);
    assert_eq!([modest.0, bare.0].map(|job| cluster.ending(job)), ["COMPLETED|0:0"; 2]);
    assert_eq!((&*cluster.read("modest"), cluster.read("bare").lines().count()), ("10240\n", 2));
}
