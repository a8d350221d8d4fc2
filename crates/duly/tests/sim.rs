//! `duly sim`, through the real binary.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Half of the machine is busy, a wide job is next, and two narrow ones follow.
const BACKFILL: &str = "\
; MaxProcs: 4
; UnixStartTime: 1893456000
11 0 -1 100 2 -1 -1 2 100 -1 1 1 1 -1 -1 -1 -1 -1
12 10 -1 50 4 -1 -1 4 50 -1 1 2 1 -1 -1 -1 -1 -1
13 20 -1 30 1 -1 -1 1 81 -1 1 3 1 -1 -1 -1 -1 -1
14 20 -1 30 1 -1 -1 1 80 -1 1 3 1 -1 -1 -1 -1 -1
15 30 -1 -1 1 -1 -1 1 80 -1 5 3 1 -1 -1 -1 -1 -1
";

fn folder(files: &[(&str, &str)]) -> TempDir {
    let dir = TempDir::new().unwrap();
    files.iter().for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
    dir
}

fn run(dir: &TempDir, arguments: &str) -> Output {
    let mut duly = Command::new(env!("CARGO_BIN_EXE_duly"));
    duly.args(arguments.split(' ')).current_dir(dir).env_clear().env("TZ", "UTC").output().unwrap()
}

fn duly(dir: &TempDir, arguments: &str) -> String {
    let output = run(dir, arguments);
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn starts(dir: &TempDir, options: &str) -> Vec<String> {
    duly(dir, &format!("sim t.swf --jobs-out jobs.csv {options}"));
    let csv = fs::read_to_string(dir.path().join("jobs.csv")).unwrap();
    csv.lines().skip(1).map(|row| row.split(',').nth(2).unwrap().to_owned()).collect()
}

#[test]
fn a_trace_gives_its_jobs_and_a_summary() {
    let dir = folder(&[("t.swf", BACKFILL)]);
    let summary: Value =
        serde_json::from_str(&duly(&dir, "sim t.swf --policy easy --json --jobs-out jobs.csv"))
            .unwrap();
    assert_eq!(
        fs::read_to_string(dir.path().join("jobs.csv")).unwrap(),
        "job,submit,start,end,promised,p50,p90\n11,0,0,100,,,\n12,10,100,150,,,\n13,20,150,180,,,\n14,20,20,50,,,\n"
    );
    let expected = json!({
        "policy": "easy", "processors": 4, "jobs": 4, "dropped": 1, "never_started": 0, "backfilled": 1,
        "mean_wait_s": 55.0, "median_wait_s": 90, "p99_wait_s": 130, "max_wait_s": 130,
        "mean_turnaround_s": 107.5, "p99_turnaround_s": 160, "max_turnaround_s": 160, "slices": 0, "moves": 0,
        "mean_bounded_slowdown": summary["mean_bounded_slowdown"], "utilisation": summary["utilisation"],
    });
    assert_eq!(summary, expected);
    let table = duly(&dir, "sim t.swf --policy easy");
    for row in ["mean wait       55 s", "mean slowdown   2.53", "utilisation     63.9%"] {
        assert!(table.contains(row), "{table}");
    }
}

fn rows(dir: &TempDir, arguments: &str) -> Vec<String> {
    duly(dir, &format!("sim {arguments} --jobs-out jobs.csv"));
    let csv = fs::read_to_string(dir.path().join("jobs.csv")).unwrap();
    csv.lines().skip(1).map(String::from).collect()
}

#[test]
fn forecasts_and_promises_are_written_beside_the_starts() {
    let dir = folder(&[("t.swf", BACKFILL)]);
    assert_eq!(
        rows(&dir, "t.swf --policy easy --forecast"),
        [
            "11,0,0,100,,0,0",
            "12,10,100,150,,100,100",
            "13,20,150,180,,150,150",
            "14,20,20,50,,20,20"
        ]
    );
    assert_eq!(rows(&dir, "t.swf --policy guaranteed")[1], "12,10,100,150,100,,");
    let table = duly(&dir, "sim t.swf --forecast");
    assert!(table.contains("policy          default") && table.contains("p90 held  "), "{table}");
}

#[test]
fn forecasts_change_no_start_and_know_nothing_of_the_future() {
    let trace = random_trace(5);
    let dir = folder(&[("t.swf", &trace)]);
    assert_eq!(starts(&dir, "--forecast"), starts(&dir, "--policy default"));

    let cells = |row: &String| row.split(',').map(|it| it.parse().unwrap_or(-1)).collect();
    let play = || rows(&dir, "t.swf --forecast").iter().map(cells).collect::<Vec<Vec<i64>>>();
    let first = play();
    let cut = first[first.len() / 2][1];
    let stretched = trace.lines().map(|line| {
        let mut fields: Vec<_> = line.split(' ').collect();
        if first.iter().any(|job| job[0].to_string() == fields[0] && job[3] > cut) {
            fields[3] = fields[8];
        }
        fields.join(" ") + "\n"
    });
    fs::write(dir.path().join("t.swf"), stretched.collect::<String>()).unwrap();
    let second = play();
    assert_ne!(first, second);
    for (before, after) in first.iter().zip(&second).filter(|(job, _)| job[1] <= cut) {
        assert_eq!(before[5..], after[5..]);
    }
}

#[test]
fn a_scenario_follows_each_forecast_as_it_changes() {
    let day = "09:00 runs=5:00:00 sbatch -t 5:00:00 --expected-time 1h\n09:01 sbatch -t 10\n\
        09:02 squeue --start -h -O StartTime,SafeStart\n12:00 squeue --start -h -o %S\n\
        12:01 sbatch --test-only -t 20\n";
    let config = "[[nodes]]\nnames = 'n1'\ncpus = 1\nmemory = '1G'\n";
    let dir = folder(&[("day.scenario", day), ("c.toml", config)]);
    let out = duly(&dir, "sim day.scenario --config c.toml --forecast");
    let wanted =
        ["T10:00:00 2030-01-01T11:00:00", "%S\n2030-01-01T14:00:00", "at 2030-01-01T14:10:00"];
    assert!(wanted.iter().all(|part| out.contains(part)), "{out}");
    let second = &rows(&dir, "day.scenario --config c.toml --forecast")[1];
    assert_eq!(second, "2,32460,50400,51000,,36000,39600");
}

#[test]
fn a_policy_is_named_or_read_from_a_file() {
    let strict = "\u{feff}name = 'mine'\r\n[queue]\r\norder = 'submission'\r\n[plan]\r\nslots = 1\r\nbackfill = false";
    let dir = folder(&[("t.swf", BACKFILL), ("mine.toml", strict)]);
    assert_eq!(starts(&dir, "--policy fcfs"), ["0", "100", "150", "150"]);
    assert_eq!(starts(&dir, "--policy mine.toml"), ["0", "100", "150", "150"]);
    assert_eq!(starts(&dir, "--policy sjf"), ["0", "100", "150", "20"]);
}

#[test]
fn a_config_gives_the_nodes_and_the_policy() {
    let config = "policy = 'fcfs'\n[[nodes]]\nnames = 'n[1-3]'\ncpus = 1\nmemory = '1G'\n";
    let dir = folder(&[("t.swf", BACKFILL), ("c.toml", config)]);
    assert_eq!(starts(&dir, "--config c.toml"), ["0", "", "20", "50"]);
    let said = String::from_utf8(run(&dir, "sim t.swf --config c.toml").stderr).unwrap();
    assert!(said.contains("the first is 12: the job asks for 4 tasks"), "{said}");
}

#[test]
fn sacct_reads_a_saved_run() {
    let dir = folder(&[("t.swf", BACKFILL)]);
    duly(&dir, "sim t.swf --save run");
    assert_eq!(
        duly(&dir, "sacct --dir run -nPX -u user3 -o JobID,JobName,User,State,Start,Elapsed,NCPUS"),
        "3|13|user3|COMPLETED|2030-01-01T00:02:30|00:00:30|1\n4|14|user3|COMPLETED|2030-01-01T00:00:20|00:00:30|1\n"
    );
    assert_eq!(duly(&dir, "sacct --dir run -nX").lines().count(), 4);
}

#[test]
fn bad_input_is_named_and_destroys_nothing() {
    let dir = folder(&[
        ("t.swf", BACKFILL),
        ("bad.swf", &BACKFILL.replace(" 81 ", " soon ")),
        ("sizeless.swf", &BACKFILL.replace("MaxProcs", "Note")),
        ("empty.swf", ""),
        ("bad.toml", "name = 'x'\n[queue]\norder = 'random'\n"),
    ]);
    duly(&dir, "sim t.swf --save run");
    for (arguments, cause) in [
        ("sim bad.swf", "bad.swf:5: field 9 (requested time) is \"soon\""),
        ("sim sizeless.swf", "MaxProcs"),
        ("sim empty.swf", "empty.swf: it has no job records"),
        ("sim absent.swf", "cannot read absent.swf"),
        ("sim t.swf --policy eazy", "conservative, default, easy, fcfs"),
        ("sim t.swf --policy bad.toml", "bad.toml:3: unknown variant `random`"),
        ("sim t.swf --jobs-out t.swf", "it is the workload"),
        ("sim t.swf --save run", "already holds"),
        ("sim t.swf --save other --jobs-out absent/jobs.csv", "cannot write absent/jobs.csv"),
        ("up --dir run --detach", "saved simulation"),
    ] {
        let output = run(&dir, arguments);
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && said.contains(cause), "{arguments}: {said}");
    }
    assert_eq!(fs::read_to_string(dir.path().join("t.swf")).unwrap(), BACKFILL);
    assert_eq!(fs::read_dir(dir.path().join("other")).unwrap().count(), 0);
    assert_eq!(duly(&dir, "sacct --dir run -nX").lines().count(), 4);
}

/// Coarse times make many events fall on one instant, where their order matters.
fn random_trace(seed: u64) -> String {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let (size, mut submit) = (random.random_range(4..=64), 0);
    let mut text = format!("; MaxProcs: {size}\n");
    for number in 1..=400 {
        submit += 10 * random.random_range(0..4);
        let limit = 10 * random.random_range(1..=12);
        let run = 10 * random.random_range(0..=12);
        let width = random.random_range(1..=size + 1).min(random.random_range(1..=size + 1));
        writeln!(
            text,
            "{number} {submit} -1 {run} {width} -1 -1 {width} {limit} -1 1 1 1 -1 -1 -1 -1 -1"
        )
        .unwrap();
    }
    text
}

const PRINT_REFERENCE_STARTS: &str = "
import sys, reference
for policy in reference.POLICIES.values():
    size, jobs = reference.load(sys.argv[1])
    reference.simulate(policy(size), jobs)
    print(*(job.start for job in jobs))
";

#[test]
fn every_start_equals_the_reference_simulators() {
    for seed in 0..12 {
        let dir = folder(&[("t.swf", &random_trace(seed))]);
        let mut python = Command::new("python3");
        python.args(["-B", "-c", PRINT_REFERENCE_STARTS]).arg(dir.path().join("t.swf"));
        let output = python
            .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches"))
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let ours = ["fcfs", "easy", "conservative"]
            .map(|it| starts(&dir, &format!("--policy {it}")).join(" "));
        assert_eq!(
            String::from_utf8(output.stdout).unwrap().lines().collect::<Vec<_>>(),
            ours,
            "seed {seed}"
        );
    }
}

#[test]
fn a_saved_trace_passes_verify_under_every_policy() {
    let dir = folder(&[("t.swf", &random_trace(99))]);
    for policy in ["conservative", "default", "easy", "fcfs", "multifactor", "sjf", "static"] {
        duly(&dir, &format!("sim t.swf --policy {policy} --save {policy}"));
        let result: Value =
            serde_json::from_str(&duly(&dir, &format!("verify --dir {policy} --json"))).unwrap();
        assert!(result["passed"] == true && result["entries"].as_u64() > Some(700), "{result}");
    }
}

const LAB: &str = "\
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
PreemptExemptTime=00:30:00
DefMemPerCPU=100
NodeName=n1 CPUs=2 RealMemory=1000
PartitionName=own Nodes=n1 PriorityTier=2 PreemptMode=OFF Default=YES
PartitionName=guest Nodes=n1 PriorityTier=1
";

const DAY: &str = "\
# A guest makes way, and starts over.
09:00 user=gus runs=1:00:00 sbatch -p guest -n2 -t 2:00:00 -J 'long run'
09:10 user=ann runs=10 sbatch -n2 -t 20  # the owner
09:15 duly card 1
09:15 squeue -h -u ann -o '%i %T %S'
09:16 user=ann scancel 1
11:00 user=ann sbatch -t 5 -d afterok:2 --array=0-1
1-00:00:30 sbatch --hold
";

fn card(dir: &TempDir, job: &str) -> Value {
    serde_json::from_str(&duly(dir, &format!("card {job} --dir run --json"))).unwrap()
}

#[test]
fn a_scenario_prints_its_reports_and_its_refusals_and_goes_on() {
    let saved_on_windows = format!("\u{feff}{}", DAY.trim_end().replace('\n', "\r\n"));
    let dir = folder(&[("day", DAY), ("dos", &saved_on_windows), ("slurm.conf", LAB)]);
    let output = run(&dir, "sim day --config slurm.conf --jobs-out jobs.csv");
    let (printed, said) =
        (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
    assert!(output.status.success(), "{said}");
    for part in [
        "once it has run for 30 min",
        "safe until  2030-01-01 09:30:00",
        "2 PENDING 2030-01-01T09:30",
        "jobs run        4",
    ] {
        assert!(printed.contains(part), "{part}: {printed}");
    }
    for part in [
        "day:6: refused: 09:16 user=ann scancel 1",
        "permission denied",
        "job 5 still PENDING (JobHeldUser)",
    ] {
        assert!(said.contains(part), "{part}: {said}");
    }
    let csv = fs::read_to_string(dir.path().join("jobs.csv")).unwrap();
    assert!(
        csv.contains("\n1,32400,32400,38400,,,\n2,33000,34200,34800,,,\n")
            && csv.ends_with("5,86430,,,,,\n"),
        "{csv}"
    );
    assert_eq!(duly(&dir, "sim dos --config slurm.conf"), printed);
    let summary: Value =
        serde_json::from_str(&duly(&dir, "sim day --config slurm.conf --json")).unwrap();
    assert_eq!((&summary["jobs"], &summary["never_started"]), (&json!(4), &json!(1)));
}

#[test]
fn a_saved_run_has_a_card_for_each_job_and_task() {
    let dir = folder(&[("day", DAY), ("slurm.conf", LAB)]);
    duly(&dir, "sim day --config slurm.conf --save run");
    let guest = card(&dir, "1");
    for (pointer, wanted) in [
        ("/name", json!("long run")),
        ("/state", json!("COMPLETED")),
        ("/started", json!("2030-01-01T09:00:00Z")),
        ("/ended", json!("2030-01-01T10:40:00Z")),
        ("/restarts", json!(1)),
        ("/attempts/0/preempted_by", json!(2)),
        ("/attempts/1/started", json!("2030-01-01T09:40:00Z")),
        ("/allocation/0/cpus", json!(2)),
        ("/promise", json!("none")),
        ("/forecasts", json!([])),
    ] {
        assert_eq!(guest.pointer(pointer), Some(&wanted), "{guest:#}");
    }
    assert!(duly(&dir, "card 1 --dir run").contains("preempted by job 2, and requeued"));
    assert_eq!(card(&dir, "3_0")["job"], "3_0");
    assert_eq!(card(&dir, "5")["reason"], "JobHeldUser");
    assert_eq!(duly(&dir, "sacct --dir run -nPX -j 5 -o State"), "PENDING\n");
    for (arguments, cause) in [
        ("card 6 --dir run", "there is no job 6"),
        ("card 3_2 --dir run", "there is no job 3_2"),
        ("card 3_[0-1] --dir run", "one task"),
        ("card 1 --dir absent", "duly up"),
        ("verify --dir absent", "duly up"),
    ] {
        let output = run(&dir, arguments);
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && said.contains(cause), "{arguments}: {said}");
    }
}

#[test]
fn a_suspended_jobs_clock_stops_and_a_checkpointed_one_keeps_its_progress() {
    let day = "09:00 runs=60 sbatch -p guest -n2 -t 90 --signal=USR1@60\n09:40 runs=10 sbatch -n2 -t 20\n";
    let checkpoints = "[preemption]\nby = 'tier'\nmode = 'checkpoint'\n[[nodes]]\nnames = 'n1'\ncpus = 2\nmemory = '1G'\n\
        [[partitions]]\nname = 'own'\nnodes = 'n1'\ntier = 2\ndefault = true\n[[partitions]]\nname = 'guest'\nnodes = 'n1'\n";
    for (config, restarts) in [(&*LAB.replace("REQUEUE", "SUSPEND,GANG"), 0), (checkpoints, 1)] {
        let dir = folder(&[("day", day), ("config", config)]);
        duly(&dir, "sim day --config config --save run");
        let guest = card(&dir, "1");
        assert_eq!(
            (&guest["ended"], &guest["restarts"]),
            (&json!("2030-01-01T10:10:00Z"), &json!(restarts))
        );
    }
}

#[test]
fn a_run_ends_though_passes_would_go_on() {
    let day = "00:00 scontrol create reservation starttime=now+1hour duration=60 flags=daily nodes=n1 users=root\n\
        00:01 sbatch -t 2-0\n00:02 sbatch -t 10 --begin=now+100days\n";
    let dir = folder(&[("day", day), ("slurm.conf", LAB)]);
    duly(&dir, "sim day --config slurm.conf --save run");
    assert_eq!(
        (&card(&dir, "1")["state"], &card(&dir, "2")["state"]),
        (&json!("PENDING"), &json!("COMPLETED"))
    );
}

#[test]
fn a_bad_scenario_is_refused_by_its_line() {
    for (text, cause) in [
        ("09:00 squeue\n9:61 squeue", "day:2: \"9:61\" is not a time"),
        ("4000-00:00 squeue", "within 3660 days"),
        ("# nothing\n", "no commands"),
        ("09:00 user=ann", "day:1: there is no command"),
        ("09:00 saves=maybe sbatch", "neither yes nor no"),
        ("09:00 saves=no squeue", "saves= goes with sbatch only"),
        ("09:00 usr=ann sbatch", "neither user= nor runs="),
        ("09:00 runs=soon sbatch", "not a length of time"),
        ("09:00 runs=5 squeue", "sbatch only"),
        ("09:00 sbatch -J 'open", "left open"),
    ] {
        let output =
            run(&folder(&[("day", text), ("slurm.conf", LAB)]), "sim day --config slurm.conf");
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && said.contains(cause), "{text}: {said}");
    }
    let said = run(&folder(&[("day", DAY)]), "sim day").stderr;
    assert!(String::from_utf8(said).unwrap().contains("--config"));
}
