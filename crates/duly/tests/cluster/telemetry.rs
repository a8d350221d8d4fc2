//! What agents measure of real processes, where it is kept, and what is made of it.

use std::fs;

use duly_core::telemetry::{Footprint, Probe, Reading};
use duly_core::{JobId, NodeId, Span, Time};
use duly_store::{History, Location};
use rustix::process::Signal;

use crate::confinement::{enforces, gpus};
use crate::database::Postgres;
use crate::failover::await_successor;
use crate::harness::{Cluster, ONE_NODE, Running, STRANGERS, assert_has, is_root, process, until};

const OFTEN: &str = "[telemetry]\ninterval = '100ms'\n";
const SPIN: &str = "until [ -e stop ]; do :; done";
const MIB_KIB: u64 = 1024;

fn history(cluster: &Cluster) -> History {
    let mut store = Location::of(&cluster.dir.join("store")).unwrap();
    store.keep_telemetry_in(cluster.dir.join("store"));
    History::at(&store).unwrap()
}

fn on(job: u64, node: &str) -> Probe {
    Probe::Job { job: JobId(job), attempt: 1, node: node.into() }
}

fn latest(history: &History, probe: &Probe) -> Option<Reading> {
    history.telemetry().latest(probe, duly_wire::now()).unwrap()
}

#[track_caller]
fn await_reading(cluster: &Cluster, probe: &Probe, is_it: impl Fn(&Reading) -> bool) -> Reading {
    let (history, mut found) = (history(cluster), None);
    until("there is such a reading", || {
        found = latest(&history, probe).filter(&is_it);
        found.is_some()
    });
    found.unwrap()
}

#[track_caller]
fn await_footprint(cluster: &Cluster, job: u64) -> Footprint {
    let history = history(cluster);
    let find = || history.telemetry().footprint(JobId(job), 1).unwrap();
    until("there is a footprint", || find().is_some());
    find().unwrap()
}

#[test]
fn a_job_its_ranks_and_its_node_are_measured_with_any_cgroups_or_none() {
    for cgroups in ["v2", "v1", "off"] {
        let cluster = Cluster::new();
        cluster.write("cluster.toml", format!("{OFTEN}{ONE_NODE}"));
        let mut up = cluster.command("duly up --detach --config cluster.toml");
        Running::start(up.env("DULY_CGROUPS", cgroups)).finish().exits(0);
        let hoard = "dd if=/dev/zero bs=30M count=1 2>&- | sleep 200";
        cluster.write("task", format!("if [ $SLURM_PROCID = 0 ]; then {SPIN}; else {hoard}; fi"));
        let job = cluster.launch("-n2", "$DULY_DIR/bin/srun sh task");

        let reading = await_reading(&cluster, &on(job, "n1"), |it| match it.ranks[..] {
            [busy, full] => {
                busy.cpu_milli > Some(50)
                    && (full.rank, full.cpu_milli) == (1, Some(0))
                    && full.memory_kib > Some(30 * MIB_KIB)
                    && it.load.cpu_milli > Some(50)
                    && it.load.memory_kib > Some(28 * MIB_KIB)
            }
            _ => false,
        });
        cluster.write("stop", "");
        assert_eq!((reading.load.received_bytes_per_s, &reading.gpus[..]), (None, &[][..]));
        assert!(cgroups == "v2" || reading.load.cpu_stall_permille.is_none(), "{reading:?}");
        let node = await_reading(&cluster, &Probe::Node("n1".into()), |_| true).load;
        assert!(node.cpu_milli.is_some() && node.memory_kib > reading.load.memory_kib, "{node:?}");

        cluster.ok(&format!("scancel {job}"));
        cluster.ending(job);
        let footprint = await_footprint(&cluster, job);
        assert!(footprint.load.peak_memory_kib > Some(30 * MIB_KIB), "{cgroups}: {footprint:?}");
        assert!(footprint.load.cpu_milli > Some(0) && footprint.gpus_used.is_none());
    }
}

#[test]
fn a_job_that_ends_before_its_first_reading_has_its_peak_and_its_traffic() {
    let cluster = Cluster::up(&format!("[telemetry]\ninterval = '1h'\n{ONE_NODE}"));
    let pair = "dd if=/dev/zero bs=40M count=1 | dd bs=40M iflag=fullblock of=/dev/null";
    let job = cluster.submit("-W", pair);
    let sacct = |step: String, fields| {
        let line = cluster.ok(&format!("sacct -nP --noconvert -j {step} -o {fields}"));
        Vec::from_iter(line.split('|').map(|it| it.parse::<u64>().unwrap() >> 20))
    };
    // Only a cgroup knows that the two were at their largest together.
    let peak_mib = if enforces(&cluster, "memory") { 76..100 } else { 40..100 };
    let figures = sacct(format!("{job}.batch"), "maxrss,maxdiskread,avediskwrite");
    assert!(peak_mib.contains(&figures[0]) && figures[1..] == [80, 80], "{figures:?}");
    let peak_kib = await_footprint(&cluster, job).load.peak_memory_kib;
    assert_eq!(peak_kib.map(|it| it / MIB_KIB), Some(figures[0]));

    cluster
        .ok("srun -n2 sh -c 'dd if=/dev/zero of=/dev/null bs=2M count=$((1 + 2 * SLURM_PROCID))'");
    let step = format!("{}.0", job + 1);
    assert_eq!(sacct(step.clone(), "maxdiskwrite,avediskwrite"), [6, 4]);
    let who = cluster.ok(&format!("sacct -nP -j {step} -o maxdiskwritetask,tresusageoutmintask"));
    assert_eq!(who, "1|fs/disk=0");
}

#[test]
fn only_a_job_with_its_own_network_has_traffic_of_its_own() {
    let cluster = Cluster::up(&format!("{OFTEN}{ONE_NODE}"));
    let call = "while :; do busybox nc 127.0.0.1 9 2>&-; sleep 0.05; done";
    let job = cluster.launch("--isolate-network", call);
    await_reading(&cluster, &on(job, "n1"), |it| it.load.sent_bytes_per_s > Some(0));
}

#[test]
fn gpus_reach_the_reports_and_are_missing_while_nvml_is_silent() {
    let cluster = gpus::configured(Cluster::new(), "", OFTEN);
    let gate = cluster.gate("gate");
    let job = cluster.launch("-G2", "$DULY_DIR/bin/srun sh -c 'read _ < gate'");
    let sstat = |field| cluster.run(&format!("sstat -nP -j {job}.0 -o {field}")).out;
    let both = "gres/gpumem=3G,gres/gpuutil=80,";
    until("sstat has the GPUs", || sstat("tresusageintot").contains(both));
    let reading = await_reading(&cluster, &on(job, "g1"), |it| !it.gpus.is_empty());
    let figures = Vec::from_iter(reading.gpus.iter().map(|it| (it.busy_permille, it.memory_mib)));
    assert_eq!(figures, [(Some(800), Some(3072)), (Some(0), Some(0))]);

    cluster.write("blind", "");
    until("sstat has no GPUs", || !sstat("tresusageintot").contains("gres/"));
    assert_has(&sstat("tresusageinmax"), &[both]);
    gate.admit(1);
    cluster.ending(job);
    assert_has(&cluster.ok(&format!("sacct -nP -j {job}.0 -o tresusageinave")), &[both]);
    let lines = "GPUs Utilized: 1 of 2\nGPU Efficiency: 40.00%\nGPU Memory Utilized: 3.00 GB (";
    assert_has(&cluster.ok(&format!("seff {job}")), &[lines]);

    let [unseen, plain] = ["-W -G1", "-W"].map(|options| cluster.submit(options, "true"));
    let missing = "GPUs Utilized: N/A of 1\nGPU Efficiency: N/A\nGPU Memory Utilized: N/A";
    assert_has(&cluster.ok(&format!("seff {unseen}")), &[missing]);
    assert!(!cluster.ok(&format!("seff {plain}")).contains("GPU"));
    if is_root() {
        assert_has(&cluster.run_as(STRANGERS[0], &format!("seff {job}")).out, &[lines]);
        let private = format!("private_data = ['jobs']\n{}", cluster.read("cluster.toml"));
        cluster.write("cluster.toml", private);
        cluster.ok("scontrol reconfigure");
        cluster.run_as(STRANGERS[0], &format!("seff {job}")).exits(2).says(&["Job not found."]);
    }
}

#[test]
fn new_work_keeps_off_a_node_under_pressure_until_its_readings_go_stale() {
    let nodes = ONE_NODE.replace("'n1'", "'n[1-2]'");
    let cluster = Cluster::up(&format!("{OFTEN}pressure_percent = 20\n{nodes}"));
    let cpu = duly_node::hardware::usable_cpus()[0];
    let crowd = format!("for _ in 1 2; do taskset -c {cpu} sh -c '{SPIN}' & done; sleep 200");
    let node_of = |options: &str| cluster.ok(&format!("srun {options} printenv SLURMD_NODENAME"));
    let hog = cluster.launch("-w n1", &crowd);
    let is_pressed = || history(&cluster).state().unwrap().is_pressed(NodeId(0));
    if await_reading(&cluster, &on(hog, "n1"), |_| true).load.cpu_stall_permille.is_none() {
        eprintln!("this host counts no stalls for a job, so pressure must stay unknown");
        return assert_eq!((is_pressed(), &*node_of("")), (false, "n1"));
    }
    until("n1 is under pressure", is_pressed);
    assert_eq!(["", "-w n1"].map(node_of), ["n2", "n1"]);

    process::signal(cluster.agent("n1"), Signal::STOP);
    cluster.write("stop", "");
    until("the pressure has lapsed", || !is_pressed());
    assert_eq!(latest(&history(&cluster), &Probe::Node("n1".into())), None);
    process::signal(cluster.agent("n1"), Signal::CONT);
    cluster.ok("duly verify");
}

#[test]
fn a_damaged_file_and_a_killed_agent_cost_only_readings() {
    let cluster = Cluster::new();
    cluster.configure(format!("{OFTEN}{ONE_NODE}")).exits(0);
    cluster.ok("duly down");
    let file = cluster.dir.join("store/telemetry.db");
    fs::write(&file, [0x55; 8192]).unwrap();
    cluster.up_again();
    let (gate, began) = (cluster.gate("gate"), duly_wire::now());
    let job = cluster.launch("", "read _ < gate");
    let first = await_reading(&cluster, &on(job, "n1"), |it| it.at > began + Span(500));
    assert!(file.with_extension("db.damaged").exists());

    process::kill(cluster.agent("n1"));
    cluster.up_again();
    let back = duly_wire::now();
    await_reading(&cluster, &on(job, "n1"), |it| it.at > back);
    gate.admit(1);
    assert_eq!(cluster.ending(job), "COMPLETED|0:0");
    let series =
        history(&cluster).telemetry().series(&on(job, "n1"), Time::MIN, Time::MAX).unwrap();
    let covered = series.iter().fold(Span::ZERO, |sum, it| sum + it.span);
    assert!(series.contains(&first) && covered <= duly_wire::now() - began, "{series:?}");
}

#[test]
fn on_postgresql_a_standby_in_the_same_directory_goes_on_with_the_readings() {
    let (cluster, url) = (Cluster::new(), Postgres::shared().new_database());
    cluster.write("cluster.toml", format!("{OFTEN}{ONE_NODE}"));
    cluster.ok(&format!("duly up --detach --config cluster.toml --controllers 2 --store '{url}'"));
    let job = cluster.launch("", "sleep 200");
    let before = await_reading(&cluster, &on(job, "n1"), |_| true);
    let first = cluster.controller();
    process::signal(first, Signal::TERM);
    await_successor(&cluster, first);
    let since = duly_wire::now();
    let after = await_reading(&cluster, &on(job, "n1"), |it| it.at > since);
    assert!(await_footprint(&cluster, job).measured >= before.span + after.span);
}

#[test]
fn a_bad_setting_is_refused_at_its_line() {
    let cluster = Cluster::new();
    for (key, cause) in [
        ("interval = '5ms'", "from 50 ms to one day"),
        ("interval = 30", "needs a unit"),
        ("pressure_percent = 101", "from 1 to 100"),
        ("max_size = 0", "from 1M to 1T"),
    ] {
        cluster.configure(format!("[telemetry]\n{key}\n")).is_refusal(&["cluster.toml:2", cause]);
    }
}
