//! Slices and moves in experiments.

use std::fs;

use serde_json::Value;

use crate::compare::{json_of, refusal, swf, with_files};
use crate::{duly, repository};

const NO_SLICES: &str = include_str!("../../../../examples/policies/no-slices.toml");
const FOUR_NODES: &str = "policy = 'easy'\n[[nodes]]\nnames = 'n[1-4]'\ncpus = 1\nmemory = '1G'\n";

fn of_each<'a>(comparison: &'a Value, field: &str) -> Vec<&'a Value> {
    comparison["policies"].as_array().unwrap().iter().map(|it| &it[field]).collect()
}

#[test]
fn a_traces_long_jobs_can_be_made_checkpointable() {
    let jobs = [[0, 7200, 2, 7200], [0, 3600, 4, 3600], [0, 14_400, 2, 18_000]];
    let dir = with_files(&[("t.swf", &swf(4, jobs)), ("off.toml", NO_SLICES)]);
    let line = "sim t.swf --policy easy --checkpointable-over 1h --jobs-out jobs.csv";
    let summary = json_of(dir.path(), line);
    // It works for 7,140 s, is back at 10,800, restores for 60, and does the other 7,260.
    assert_eq!((&summary["slices"], &summary["max_turnaround_s"]), (&1.into(), &18_120.into()));
    let rows = fs::read_to_string(dir.path().join("jobs.csv")).unwrap();
    assert!(rows.ends_with("2,0,7200,10800,,,\n3,0,0,18120,,,\n"), "{rows}");

    let line = "policy compare t.swf --policy off.toml --policy easy --checkpointable-over";
    let turnarounds = |over: &str| {
        let comparison = json_of(dir.path(), &format!("{line} {over}"));
        Vec::from_iter(of_each(&comparison, "max_turnaround_s").iter().map(|it| it.as_f64()))
    };
    assert_eq!(turnarounds("1h"), [Some(25_200.0), Some(18_120.0)]);
    assert_eq!(turnarounds("5h"), [Some(25_200.0); 2]);
    assert!(refusal(dir.path(), &format!("{line} 60")).contains("with its unit"));
}

#[test]
fn a_record_gives_a_sliced_jobs_whole_limit_and_work() {
    let day = "09:00 sbatch -N2 -t 2:00:00\n09:00 sbatch -N4 -t 1:00:00\n\
        09:00 sbatch -N2 -t 2:01:00\n09:00 sbatch -N4 -t 1:00:00\n\
        09:01 runs=6:00:00 sbatch -t 7:00:00 --checkpointable\n\
        09:01 runs=3:00:00 saves=no sbatch -t 4:00:00 --checkpointable\n";
    let dir = with_files(&[("day", day), ("c.toml", FOUR_NODES), ("off.toml", NO_SLICES)]);
    let recorded = json_of(dir.path(), "sim day --config c.toml --save run");
    assert_eq!(recorded["slices"], 3);
    let compare = |what: &str| {
        json_of(dir.path(), &format!("policy compare {what} --policy easy --policy off.toml"))
    };
    let (of_record, of_scenario) = (compare("run"), compare("day --config c.toml"));
    for field in ["slices", "mean_turnaround_s", "max_turnaround_s", "failed_cpu_hours"] {
        assert_eq!(of_each(&of_record, field), of_each(&of_scenario, field), "{field}");
    }
    assert_eq!(*of_each(&of_record, "mean_turnaround_s")[0], recorded["mean_turnaround_s"]);
    // Whole, it runs from 15:01 until 21:01.
    assert_eq!(*of_each(&of_record, "max_turnaround_s")[1], 12.0 * 3600.0);

    // The period ends in the first slice, so the rest of the work is found in later history.
    let early = compare("run --until 2030-01-01T10:00");
    assert_eq!(of_each(&early, "max_turnaround_s")[1], of_each(&of_record, "max_turnaround_s")[1]);
}

#[test]
fn other_hardware_keeps_its_zones_its_data_and_its_gpu_memory() {
    let cluster = "[[nodes]]\nnames = 'us'\ncpus = 1\nmemory = '1G'\n\
        [[nodes]]\nnames = 'eu[1-2]'\ncpus = 1\nmemory = '1G'\nzones = ['eu']\n\
        gres = 'gpu:1'\ngpu_memory = '80G'\n\
        [[datasets]]\nname = 'd'\nsize = '100G'\nnodes = 'eu[1-2]'\nonly_in = ['eu']\n";
    let day = "09:00 runs=60 sbatch -t 2:00:00 --data=d --gpu-mem=60G -a 1-2\n";
    let dir = with_files(&[("day", day), ("c.toml", cluster)]);
    let hours = |change: &str| {
        let line = format!("policy compare day --config c.toml --policy easy {change}");
        of_each(&json_of(dir.path(), &line), "max_turnaround_s")[0].as_f64().unwrap() / 3600.0
    };
    assert_eq!(hours("--remove-nodes eu2 --add-nodes 1:us"), 2.0);
    assert_eq!(hours("--remove-nodes eu2 --add-nodes 1:eu1"), 1.0);
}

/// With moves over without: the mean wait of the whole-node jobs, and the mean turnaround of all.
fn with_moves(workload: &str) -> (f64, f64) {
    let dir = repository().join("examples/defragmentation");
    let line = "--config cluster.toml --policy default --policy moves.toml --by user";
    let comparison = json_of(&dir, &format!("policy compare {workload} {line}"));
    let ratio = |all: Vec<&Value>| all[1].as_f64().unwrap() / all[0].as_f64().unwrap();
    let of_wide = of_each(&comparison, "waits_by").into_iter().map(|by| {
        let mut users = by["user"].as_array().unwrap().iter();
        &users.find(|it| it["name"] == "pretrain").unwrap()["mean_wait_s"]
    });
    (ratio(of_wide.collect()), ratio(of_each(&comparison, "mean_turnaround_s")))
}

#[test]
fn moves_gain_where_small_jobs_scatter_and_lose_nothing_where_they_do_not() {
    let (wait, turnaround) = with_moves("scattered.scenario");
    assert!(wait < 0.7 && turnaround < 0.97, "{wait} and {turnaround}");
    let (wait, turnaround) = with_moves("brief.scenario");
    assert!(wait <= 1.0 && turnaround <= 1.0, "{wait} and {turnaround}");
}

#[test]
fn days_of_slices_and_moves_are_verified_and_replay_exactly() {
    let example = repository().join("examples/defragmentation");
    let text = |name| fs::read_to_string(example.join(name)).unwrap();
    let [day, cluster, policy] = ["brief.scenario", "cluster.toml", "moves.toml"].map(text);
    let dir = with_files(&[("day", &day), ("c.toml", &cluster), ("p.toml", &policy)]);
    let line = "sim day --config c.toml --policy p.toml --save run --jobs-out jobs.csv";
    let summary = json_of(dir.path(), line);
    assert!(summary["slices"].as_u64() > Some(0) && summary["moves"].as_u64() > Some(0));
    let verified = duly(dir.path(), &["verify", "--dir", "run"]);
    assert_eq!(verified.code, 0, "{}", verified.out);

    let rows = fs::read_to_string(dir.path().join("jobs.csv")).unwrap();
    let wait = |row: &str| {
        let cells: Vec<i64> = row.split(',').take(3).map(|it| it.parse().unwrap()).collect();
        (cells[2] - cells[1], cells[0])
    };
    let mut waits: Vec<_> = rows.lines().skip(1).map(wait).collect();
    waits.sort_unstable();
    for (_, job) in waits.iter().rev().take(3) {
        let line = format!("audit {job} --by 2030-01-01T00:00 --dir run");
        assert_eq!(json_of(dir.path(), &line)["replay_exact"], true, "job {job}");
    }
}
