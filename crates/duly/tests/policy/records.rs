//! Records and exports as workloads: what is played is what happened.

use serde_json::{Value, json};

use crate::compare::{json_of, with_files};
use crate::duly;
use crate::import::{CONF, Record, export};

const CONFIG: [&str; 2] = ["--config", "slurm.conf"];

/// With one more column.
fn with(export: &str, column: &str, cells: &[&str]) -> String {
    let cells = [column].into_iter().chain(cells.iter().copied());
    export.lines().zip(cells).map(|(line, cell)| format!("{line}|{cell}\n")).collect()
}

fn figures(compared: &Value, key: &str) -> Vec<f64> {
    compared["policies"].as_array().unwrap().iter().map(|it| it[key].as_f64().unwrap()).collect()
}

#[test]
fn each_task_keeps_its_own_limit() {
    let rows = [
        "7_1 COMPLETED 0 0 100 120 4 n1",
        "7_2 COMPLETED 0 0 2 10 4 n2",
        "7_3 COMPLETED 0 2 150 180 4 n2",
        "7_4 COMPLETED 0 100 102 10 4 n1",
    ];
    let (record, _) = Record::of(export(&rows), &CONFIG);
    record.out("sim jobs.txt --config slurm.conf --policy fcfs --jobs-out out.csv");
    let played = std::fs::read_to_string(record.0.path().join("out.csv")).unwrap();
    let run_time = |line: &str| {
        let cells: Vec<i64> = line.split(',').take(4).map(|it| it.parse().unwrap()).collect();
        (cells[3] - cells[2]) / 60
    };
    assert_eq!(Vec::from_iter(played.lines().skip(1).map(run_time)), [100, 2, 148, 2]);
}

#[test]
fn so_does_a_task_or_a_running_job_of_dulys_own_whose_limit_was_changed() {
    let scenario = "
        09:00 user=root runs=1:00:00 sbatch -t 2:00:00 --array=1-2
        09:01 user=root scontrol update job 1_1 timelimit=10
        11:00 user=root runs=1:00:00 sbatch -t 10 -N 2
        11:01 user=root runs=0:01:00 sbatch -t 10 -N 2
        11:05 user=root scontrol update job 3 timelimit=120";
    let nodes = "[[nodes]]\nnames = 'n[1-2]'\ncpus = 1\nmemory = '1G'\n";
    let dir = with_files(&[("day.scenario", scenario), ("c.toml", nodes)]);
    json_of(dir.path(), "sim day.scenario --config c.toml --policy fcfs --save run");
    let early = json_of(dir.path(), "policy compare run --policy fcfs --until 2030-01-01T10:30");
    assert_eq!(figures(&early, "utilisation"), [70.0 / 120.0]);
    let late = json_of(dir.path(), "policy compare run --policy fcfs --since 2030-01-01T11:00:30");
    assert_eq!(figures(&late, "max_wait_s"), [59.0 * 60.0]);
}

#[test]
fn the_current_policy_has_slurms_priorities_and_no_other_does() {
    let rows = [
        "1 COMPLETED 0 0 10 20 8 n[1-2]",
        "2 COMPLETED 1 12 112 200 8 n[1-2]",
        "3 COMPLETED 2 10 12 200 8 n[1-2]",
    ];
    let (record, _) = Record::of(with(&export(&rows), "Priority", &["100", "10", "9000"]), &CONFIG);
    // From then on, the two that wait are in the opening state.
    for (since, jobs) in [("", 3.0), (" --since 2030-01-14T09:05", 2.0)] {
        let line = format!("policy compare --policy current --policy fcfs{since}");
        let compared = record.json(&line);
        assert_eq!(figures(&compared, "mean_wait_s"), [19.0 * 60.0 / jobs, 117.0 * 60.0 / jobs]);
        assert_eq!(compared["as_recorded"]["mean_wait_s"], 19.0 * 60.0 / jobs, "{since}");
        assert!(record.out(&line).contains("fcfs") && record.out(&line).contains("as recorded\n"));
    }
}

#[test]
fn a_job_that_ran_past_its_limit_does_so_again() {
    let rows = ["1 COMPLETED 0 0 60 10 8 n[1-2]", "2 COMPLETED 1 60 62 10 8 n[1-2]"];
    let (record, _) = Record::of(export(&rows), &CONFIG);
    let compared = record.json("policy compare --policy easy");
    assert_eq!(figures(&compared, "max_wait_s"), [59.0 * 60.0]);
    assert!(compared["workload"]["notes"].to_string().contains("lets 1 job run over a minute"));
    assert_eq!(record.json("audit 2 --by 2030-01-14T09:30")["replay"]["of_slurm"]["overran"], 1);
}

#[test]
fn pools_divide_the_cluster_among_an_exports_accounts() {
    let rows = [
        "1 COMPLETED 0 0 10 20 4 n1",
        "2 COMPLETED 0 0 10 20 4 n2",
        "3 COMPLETED 60 60 70 20 4 n1",
    ];
    let (record, _) = Record::of(with(&export(&rows), "Account", &["a", "a", "b"]), &CONFIG);
    for source in ["", " --config slurm.conf", " jobs.txt --config slurm.conf"] {
        let compared =
            record.json(&format!("policy compare{source} --policy easy --policy static"));
        assert_eq!(figures(&compared, "max_wait_s"), [0.0, 600.0], "{source}");
        assert!(compared["workload"]["notes"].to_string().contains("2 accounts were made"));
    }
    let (record, _) = Record::of(export(&rows), &CONFIG);
    assert!(record.out("policy compare --policy static").contains("There are not two accounts"));
}

#[test]
fn an_id_that_comes_again_loses_no_job_in_silence() {
    let requeued = ["7 FAILED 0 0 1 10 4 n1", "7 COMPLETED 2 2 9 10 8 n[1-2]"];
    let (record, _) = Record::of(export(&requeued), &CONFIG);
    assert_eq!(figures(&record.json("policy compare --policy easy"), "jobs"), [2.0]);
    let reused = ["7 COMPLETED 0 0 1 10 4 n1", "7 COMPLETED 600 600 609 10 8 n[1-2]"];
    let (record, summary) = Record::of(export(&reused), &CONFIG);
    assert_eq!([&summary["earlier_attempts"], &summary["rows_left_out"]], [0, 1]);
    let notes = &record.json("policy compare --policy easy")["workload"]["notes"];
    assert!(
        notes.to_string().contains("1 row left out, as a later job has the same id"),
        "{notes}"
    );
}

#[test]
fn compare_reads_an_export_as_import_does() {
    let jobs = with(&export(&["1 COMPLETED 0 1 9 60 1 n1"]), "JobName", &["gpu_time"]);
    let cut = jobs.replace("T09:", " 09:").replace(":00|", "|").replace('|', ";");
    let dir = with_files(&[("jobs.txt", &jobs), ("cut.csv", &cut)]);
    for source in ["jobs.txt", "cut.csv --whole-minutes"] {
        let line = format!("policy compare {source} --timezone Europe/Oslo --policy easy");
        assert_eq!(json_of(dir.path(), &line)["workload"]["since"], json!("2030-01-14T08:00:00Z"));
    }
}

#[test]
fn jobs_that_never_start_are_named_above_the_table() {
    let dir = with_files(&[
        ("jobs.txt", &export(&["1 COMPLETED 0 1 9 60 8 n[1-2]"])),
        ("slurm.conf", CONF),
    ]);
    let line = "policy compare jobs.txt --config slurm.conf --policy easy --remove-nodes 1";
    let page = duly(dir.path(), &Vec::from_iter(line.split(' '))).out;
    let words = Vec::from_iter(page.split_whitespace()).join(" ");
    assert!(words.contains("Under easy, 1 of the 1 job never start"), "{page}");
    assert!(words.contains("mean wait - 60.0 s median"), "{page}");
}
