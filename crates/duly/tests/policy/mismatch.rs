//! Audits of exports that lack what really happened. Those in `slurm/` are from Slurm 22.05.8.

use serde_json::{Value, json};

use crate::import::{Record, export};

/// A job was backfilled, and a node was drained as well. Later one job was suspended for another.
const DRAINED: &str = include_str!("slurm/drained-sacct.txt");
/// A wide job was submitted held, released, and then passed by backfill.
const HELD: &str = include_str!("slurm/held-sacct.txt");
const FOUR_NODES: &str = "SelectType=select/cons_tres\nGresTypes=gpu\nNodeName=n[1-2] CPUs=4 RealMemory=8000\n\
                          NodeName=n[3-4] CPUs=4 RealMemory=8000 Gres=gpu:2\n\
                          PartitionName=batch Nodes=n[1-4] Default=YES\n";

fn on_four_nodes(export: &str) -> (Record, Value) {
    let dir = crate::compare::with_files(&[("four.conf", FOUR_NODES)]);
    Record::of(export, &["--config", dir.path().join("four.conf").to_str().unwrap()])
}

fn audit(record: &Record, job: u64, by: &str) -> Value {
    record.json(&format!("audit {job} --by {by}"))
}

#[test]
fn a_job_that_only_the_replay_starts_counts_against_it() {
    let (record, _) = on_four_nodes(DRAINED);
    let audit = audit(&record, 5000005, "uts1798692780");
    let fidelity = &audit["replay"]["of_slurm"];
    assert_eq!(audit["causes"], json!(["unexplained"]), "{audit}");
    assert_eq!(["starts", "worst_off_s", "margin_s"].map(|it| &fidelity[it]), [2, 52, 52]);
}

#[test]
fn the_worst_start_sets_the_margin_however_many_are_close() {
    let rows = [
        "1 COMPLETED 0 0 10 120 4 n1",
        "2 COMPLETED 1 60 70 180 8 n[1-2]",
        "3 COMPLETED 2 2 60 90 2 n2",
        "4 COMPLETED 2 2 3 1 1 n2",
        "5 COMPLETED 2 2 3 1 1 n2",
        "6 COMPLETED 11 55 56 1 4 n1",
    ];
    let (record, _) = Record::of(export(&rows), &["--config", "slurm.conf"]);
    let audit = audit(&record, 2, "2030-01-14T09:30");
    let fidelity = &audit["replay"]["of_slurm"];
    assert_eq!(["starts", "close_starts", "margin_s"].map(|it| &fidelity[it]), [4, 3, 44 * 60]);
    assert_eq!(audit["causes"], json!(["unexplained"]));
}

#[test]
fn an_unknown_priority_is_not_the_lowest() {
    let (record, summary) = on_four_nodes(HELD);
    assert!(summary["notes"].to_string().contains("priority of 1 job is unknown"), "{summary}");
    let unknown = audit(&record, 5000039, "uts1798692837");
    assert_eq!(unknown["causes"], json!(["unexplained"]), "{unknown}");
    assert_eq!(unknown["replay"]["of_slurm"]["unranked"], 1);
    // This is the priority that `squeue` showed.
    let (record, _) = on_four_nodes(&HELD.replace("|0|wideheld", "|5333|wideheld"));
    assert_eq!(audit(&record, 5000039, "uts1798692837")["causes"][0], "backfill");
}

#[test]
fn a_suspension_enlarges_no_node_and_is_no_run_time() {
    let (record, summary) = on_four_nodes(DRAINED);
    assert!(!summary["notes"].to_string().contains("enlarged"), "{summary}");
    let jobs = record.jobs("JobID,ElapsedRaw,Suspended");
    assert_eq!(jobs[4..], ["5000008|40|00:00:51", "5000009|11|00:00:00"]);

    // The same while it is still suspended.
    let ended = "COMPLETED|0:0|1798692816|1798692816|1798692817|1798692908|40|";
    let still = DRAINED.replace(ended, "SUSPENDED|0:0|1798692816|1798692816|1798692817|Unknown|5|");
    let (record, summary) = on_four_nodes(&still);
    assert!(!summary["notes"].to_string().contains("enlarged"), "{summary}");
    assert_eq!(record.jobs("JobID,State")[4], "5000008|SUSPENDED");
}

#[test]
fn an_oversubscribed_node_is_larger_only_for_that_time_and_never_in_a_play() {
    let rows = [
        "1 COMPLETED 0 0 10 120 4 n1",
        "2 COMPLETED 1 60 70 180 8 n[1-2]",
        "3 COMPLETED 2 2 60 90 4 n2",
        "4 COMPLETED 300 300 310 10 8 n[1-2]",
        "5 COMPLETED 300 300 310 10 8 n[1-2]",
    ];
    let (record, _) = Record::of(export(&rows), &["--config", "slurm.conf"]);
    let audit = audit(&record, 2, "2030-01-14T09:30");
    assert_eq!(audit["causes"], json!(["backfill", "duration"]), "{audit}");
    let compared = record.json("policy compare --policy easy --since 2030-01-14T12:00");
    assert_eq!(compared["workload"]["cpus"], 8);
    assert_eq!(compared["policies"][0]["max_wait_s"], 600.0);
    let within = record.json("policy compare --policy easy --since 2030-01-14T14:05");
    assert_eq!(within["workload"]["cpus"], 8);
    for notes in [&audit["replay"]["of_slurm"]["notes"], &compared["workload"]["notes"]] {
        assert!(notes.to_string().contains("enlarged"), "{notes}");
    }
}
