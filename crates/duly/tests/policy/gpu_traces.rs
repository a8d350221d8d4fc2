//! The forms of the Philly and Alibaba traces, with made-up rows.

use std::fs;

use serde_json::json;

use crate::compare::{json_of, refusal, with_files};

const PHILLY: &str = "timestamp,duration,num_gpus,gpu_time,cluster
2017-10-19 07:01:00,600.0,1,600.0,aa11
2017-10-19 07:00:00,3600.0,12,43200.0,bb22
2017-10-19 07:00:30,0.0,1,0.0,aa11
2017-10-19 07:00:10,1800.0,8,14400.0,bb22
";

const NODES: &str = "sn,cpu_milli,memory_mib,gpu,model\nn0,32000,262144,0,\nn1,8000,65536,1,T4\n";
const PODS: &str = "\
name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,pod_phase,creation_time,deletion_time,scheduled_time
p0,1500,1024,1,500,,LS,Running,0,1000,0
p1,1000,1024,1,500,,BE,Failed,0,1100,100
p2,1000,1024,1,500,T4|V100M16,BE,Running,10,1010,10
p3,1000,1024,1,1000,,LS,Pending,20,30,
p4,20000,1024,0,0,,LS,Running,30,130,30
";

#[test]
fn philly_plays_the_same_after_a_spreadsheet() {
    let mangled = PHILLY.replace(',', ";").replace(".0", ",0").replace("2017-10-19", "19.10.2017");
    let mangled = format!("\u{feff}Jobs;;\n\n{mangled};;;;\n").replace('\n', "\r\n");
    let dir = with_files(&[("clean.csv", PHILLY), ("mangled.csv", &mangled)]);
    for name in ["clean.csv", "mangled.csv"] {
        let line = format!("policy compare {name} --policy fcfs --policy easy --remove-nodes 1");
        let report = json_of(dir.path(), &line);
        let workload = &report["workload"];
        assert_eq!([&workload["jobs"], &workload["dropped"], &workload["gpus"]], [3, 1, 16]);
        let mean = |place: usize| report["policies"][place]["mean_wait_s"].as_f64().unwrap();
        assert_eq!((mean(0), mean(1)), ((3590.0 + 3540.0) / 3.0, 3590.0 / 3.0), "{name}");
        assert_eq!(report["policies"][0]["waits_by"]["account"][1]["name"], "bb22");
    }
}

#[test]
fn alibabas_pods_share_a_gpu() {
    let dir = with_files(&[("x-pods.csv", PODS), ("x-nodes.csv", NODES)]);
    let summary =
        json_of(dir.path(), "sim x-pods.csv --policy easy --jobs-out jobs.csv --save run");
    assert_eq!((&summary["dropped"], &summary["gpu_utilisation"]), (&json!(1), &json!(0.75)));
    let jobs = fs::read_to_string(dir.path().join("jobs.csv")).unwrap();
    let rows: Vec<_> = jobs.lines().skip(1).collect();
    assert_eq!(rows, ["1,0,0,1000,,,", "2,0,0,1000,,,", "3,10,1000,2000,,,", "5,30,30,130,,,"]);
    json_of(dir.path(), "verify --dir run");
}

#[test]
fn faults_are_named_with_their_row() {
    for (text, cause) in [
        (PHILLY.replace("duration", "length"), "t.csv:1: the column duration is missing"),
        (PHILLY.replace("3600.0", "long"), "t.csv:3: duration is \"long\""),
        (PHILLY.replace("3600.0", "\"3,600\""), "thousands or decimals"),
        (PHILLY.replace("2017-10-19", "09/10/2017"), "--date-order"),
        (format!("{PHILLY}Total,6000,22,58200,\n"), "t.csv:6: this is a row of totals"),
        (PODS.to_owned(), "name it with --nodes"),
        (NODES.to_owned(), "lists nodes, and no jobs"),
    ] {
        let said = refusal(with_files(&[("t.csv", &text)]).path(), "sim t.csv");
        assert!(said.contains(cause), "{said}");
    }
}
