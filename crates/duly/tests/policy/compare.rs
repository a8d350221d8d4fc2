//! `duly policy compare`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::{duly, repository};

const TWO_NODES: &str = "[[nodes]]\nnames = 'n[1-2]'\ncpus = 1\nmemory = '1G'\n";

pub fn with_files(files: &[(&str, &str)]) -> TempDir {
    let dir = tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
    dir
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

pub fn json_of(dir: &Path, line: &str) -> Value {
    let said = duly(dir, &words(&format!("{line} --json")));
    assert_eq!(said.code, 0, "{line}: {}", said.err);
    serde_json::from_str(&said.out).unwrap()
}

pub fn refusal(dir: &Path, line: &str) -> String {
    let said = duly(dir, &words(line));
    assert_eq!((said.code, &*said.out), (1, ""), "{line}: {}", said.err);
    said.err
}

/// Each job is its submission, its run time, its width and its limit.
pub fn swf(processors: u32, jobs: impl IntoIterator<Item = [u64; 4]>) -> String {
    let record = |(number, [submit, runs, width, limit]): (u64, [u64; 4])| {
        let user = number % 3;
        format!("{number} {submit} 0 {runs} {width} 0 0 {width} {limit} 0 1 {user} 1 1 1 1 1 1\n")
    };
    format!("; MaxProcs: {processors}\n") + &(1..).zip(jobs).map(record).collect::<String>()
}

/// Each hour a short job comes behind a wide one that must wait, and only backfill lets it pass.
pub fn hourly(hours: u64) -> String {
    let hour = |hour: u64| {
        let (at, long) = (hour * 3600, 1000 + hour * 37 % 500);
        [[at, long, 3, 1500], [at + 1, 600, 4, 600], [at + 2, 60, 1, 100]]
    };
    swf(4, (0..hours).flat_map(hour))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn figures_equal_the_simulators_and_intervals_hold_them() {
    let dir = with_files(&[("t.swf", &hourly(50))]);
    let line = "policy compare t.swf --policy fcfs --policy easy --policy easy";
    let report = json_of(dir.path(), line);
    let policies = report["policies"].as_array().unwrap();
    for (policy, name) in policies.iter().zip(["fcfs", "easy"]) {
        let alone = json_of(dir.path(), &format!("sim t.swf --policy {name}"));
        assert_eq!(policy["name"], name);
        let waits = ["mean_wait_s", "median_wait_s", "p99_wait_s", "max_wait_s"];
        for key in waits.into_iter().chain(["jobs", "mean_bounded_slowdown", "utilisation"]) {
            assert!((number(&policy[key]) - number(&alone[key])).abs() < 1e-9, "{name} {key}");
        }
        let ([low, high], mean) = ([0, 1], number(&policy["mean_wait_s"]));
        let interval = &policy["intervals"]["mean_wait_s"];
        assert!(number(&interval[low]) < mean && mean < number(&interval[high]), "{interval}");
    }
    let change = &policies[1]["differences"]["mean_wait_s"];
    assert!(number(&change["interval"][1]) < 0.0, "{change}");
    assert_eq!((&policies[2]["name"], &report["blocks"]), (&json!("easy (2)"), &json!(5)));
    assert_eq!(report, json_of(dir.path(), line));

    // Only if each draw is the same for both can a policy not differ from itself.
    let twice = json_of(dir.path(), "policy compare t.swf --policy easy --policy easy");
    let change = &twice["policies"][1]["differences"]["mean_wait_s"];
    assert_eq!(*change, json!({ "value": 0.0, "interval": [0.0, 0.0] }));
}

#[test]
fn load_hardware_and_failures_change_the_play() {
    let trace = swf(2, (0..10).map(|hour| [hour * 3600, 1000, 2, 2000]));
    let dir = with_files(&[("t.swf", &trace)]);
    let with = |options: &str| {
        let line = format!("policy compare t.swf --policy easy {options}");
        json_of(dir.path(), &line)["policies"][0].take()
    };
    let doubled = with("--load 2");
    assert_eq!((&doubled["jobs"], number(&doubled["mean_wait_s"])), (&json!(20), 500.0));
    assert_eq!(with("--load 0.5")["jobs"], 5);
    assert_eq!(with("--load 2 --add-nodes 1")["max_wait_s"], 0.0);
    assert_eq!(with("--load 2 --cpus 4")["max_wait_s"], 0.0);
    assert_eq!(with("--cpus 1")["refused"], 10);
    assert_eq!(with("--since 1970-01-01T02:00 --until 1970-01-01T05:00")["jobs"], 3);

    // The first job loses 15 minutes on 2 CPUs, and starts over half an hour later.
    let failed = with("--outage machine@15m+30m");
    assert_eq!(failed["failed_cpu_hours"], 0.5);
    assert_eq!(
        (number(&failed["max_wait_s"]), number(&failed["max_total_wait_s"])),
        (100.0, 1800.0)
    );
    let random = with("--fail-every 20m --repair 1m");
    assert!(number(&random["failed_cpu_hours"]) > 0.0 && random["jobs"] == 10, "{random}");
}

#[test]
fn a_record_keeps_its_arrays_dependencies_holds_and_promises() {
    let scenario = "
        09:00 user=a runs=1:00:00 sbatch -t 2:00:00 --array=1-3
        09:01 user=b runs=0:10:00 sbatch -t 1:00:00 -d afterok:1 -N 2
        09:02 user=c runs=0:10:00 sbatch -t 1:00:00 -N 2 -J gone
        09:03 user=c runs=0:10:00 sbatch -t 1:00:00 -H -J held
        09:04 duly promise 5 --start-by 09:05 --external
        09:30 user=c scancel -n gone
        12:00 user=c scontrol release 6
        12:01 user=a runs=0:10:00 sbatch -t 1:00:00 -N 2
        12:02 duly promise 7 --start-by 12:05 --external";
    let dir = with_files(&[("day.scenario", scenario), ("c.toml", TWO_NODES)]);
    json_of(dir.path(), "sim day.scenario --config c.toml --policy fcfs --save run");
    let sources = [
        "day.scenario --config c.toml --policy fcfs",
        "run --policy current",
        "--dir run --policy fcfs",
    ];
    for source in sources {
        let policy =
            &json_of(dir.path(), &format!("policy compare {source} --by user"))["policies"][0];
        // The third task waits an hour, and the last job 9 minutes. The others wait for no node.
        let counts =
            ["jobs", "withdrawn", "promises", "promises_kept"].map(|key| number(&policy[key]));
        assert_eq!((&policy["name"], counts), (&json!("fcfs"), [6.0, 1.0, 2.0, 0.0]), "{source}");
        assert_eq!(policy["mean_wait_s"], (3600.0 + 540.0) / 6.0, "{source}");
        assert_eq!(policy["waits_by"]["user"][0]["jobs"], 4);
    }
    // Two tasks run at the opening. They have no wait, and still keep the third from starting.
    let later = json_of(dir.path(), "policy compare run --policy easy --since 2030-01-01T09:45");
    let policy = &later["policies"][0];
    assert_eq!((&policy["jobs"], &policy["max_wait_s"]), (&json!(4), &json!(3600.0)));
    let fewer = json_of(dir.path(), "policy compare run --policy easy --remove-nodes n2");
    assert_eq!(fewer["policies"][0]["refused"], 3);
}

#[test]
fn a_baseline_is_held_to_the_candidates_objectives_and_names_stay_text() {
    let policy = "name = '<script>\"x'\nextends = 'easy'\n[objectives]\ncpu_use = '1%'\n\
                  [[rule]]\nname = 'small'\nmatch = { max_cpus = 1 }\nacceptable_wait = '1m'\n";
    let dir = with_files(&[("t.swf", &hourly(3)), ("p.toml", policy)]);
    let report =
        json_of(dir.path(), "policy compare t.swf --policy fcfs --policy p.toml --html p.html");
    let verdicts = |place: usize| -> Vec<_> {
        let all = report["policies"][place]["objectives"].as_array().unwrap();
        all.iter().map(|it| (it["name"].as_str().unwrap(), it["is_met"] == true)).collect()
    };
    assert_eq!(verdicts(0), [("cpu_use", true), ("rule small", false)]);
    assert_eq!(verdicts(1), [("cpu_use", true), ("rule small", true)]);
    assert_eq!(report["blocks"], 0);

    let page = fs::read_to_string(dir.path().join("p.html")).unwrap();
    assert!(page.contains("&lt;script&gt;&quot;x") && page.contains("MISSED"));
    assert_eq!(page.matches("<svg").count(), 7);
    for absent in ["<script", "src=", "href=", "NaN"] {
        assert!(!page.contains(absent), "{absent}");
    }
}

#[test]
fn mistakes_are_named() {
    let dir = with_files(&[("t.swf", &hourly(2))]);
    for (options, cause) in [
        ("--load 0", "must be from 0.01 to 10"),
        ("--load NaN", "must be from 0.01 to 10"),
        ("--remove-nodes 1", "leaves no node"),
        ("--remove-nodes n9", "there is no node \"n9\"; the nodes are machine"),
        ("--add-nodes many", "is not COUNT or COUNT:NODE"),
        ("--cpus 0", "has no CPUs"),
        ("--fail-every 30", "with its unit"),
        ("--fail-every 0s", "give a longer time"),
        ("--outage machine", "is not NODES@AFTER+LENGTH"),
        ("--since 1999-01-01", "nothing to play"),
        ("--html t.swf", "one of the inputs"),
        ("--policy eazy", "the shipped policies are"),
    ] {
        let said = refusal(dir.path(), &format!("policy compare t.swf --policy easy {options}"));
        assert!(said.contains(cause), "{options}: {said}");
    }
    assert!(refusal(dir.path(), "policy compare --policy easy").contains("name a workload"));
}

#[test]
fn the_manuals_table_is_what_its_command_prints() {
    let manual = fs::read_to_string(repository().join("docs/experiments.md")).unwrap();
    let (_, section) = manual.split_once("## Four policies on urgent GPU work").unwrap();
    let command = section.split("```").nth(1).unwrap().replace('\\', "");
    let said = duly(&repository(), &words(command.trim().strip_prefix("sh\nduly").unwrap()));
    let (_, figures) = said.out.split_once("Figures:").unwrap();
    // Its rows as the manual has them, without their intervals.
    let mut table = String::new();
    for line in figures.trim().lines().skip(1).take_while(|line| !line.is_empty()) {
        let mut cells = line.split("  ").map(str::trim).filter(|it| !it.is_empty());
        let label = cells.next().unwrap();
        let cells: Vec<_> = cells.map(|it| it.split(" (").next().unwrap()).collect();
        let shown =
            ["mean wait", "longest wait", "GPU utilisation", "GPU hours lost to preemption"];
        if shown.contains(&label) || label.contains("urgent") {
            table += &format!("| {label} | {} |\n", cells.join(" | "));
        }
    }
    assert!(table.lines().count() == 5 && section.contains(&table), "it should say:\n{table}");
}
