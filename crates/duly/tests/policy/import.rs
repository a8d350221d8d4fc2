//! `duly import`. `slurm/sacct.txt` is what Slurm 22.05.8 printed, in two calls.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Said, duly};

const REAL: &str = include_str!("slurm/sacct.txt");
pub const CONF: &str = "ClusterName=lab\nSelectType=select/cons_tres\nSelectTypeParameters=CR_CPU\n\
                    NodeName=n[1-2] CPUs=4\nPartitionName=batch Nodes=n[1-2] Default=YES\n";
const HEADER: &str = "JobID|User|State|Submit|Start|End|Timelimit|NCPUS|NodeList";

pub struct Record(pub TempDir);

impl Record {
    fn try_of(export: impl AsRef<[u8]>, options: &[&str]) -> (Self, Said) {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("jobs.txt"), export).unwrap();
        fs::write(dir.path().join("slurm.conf"), CONF).unwrap();
        let said =
            duly(dir.path(), &[&["import", "jobs.txt", "--save", "r", "--json"], options].concat());
        (Self(dir), said)
    }

    /// With its summary.
    pub fn of(export: impl AsRef<[u8]>, options: &[&str]) -> (Self, Value) {
        let (record, said) = Self::try_of(export, options);
        assert_eq!(said.code, 0, "{}", said.err);
        (record, serde_json::from_str(&said.out).unwrap())
    }

    pub fn run(&self, line: &str) -> Said {
        duly(self.0.path(), &Vec::from_iter(line.split(' ').chain(["--dir", "r"])))
    }

    pub fn out(&self, line: &str) -> String {
        let said = self.run(line);
        assert_eq!(said.code, 0, "{line}: {}", said.err);
        said.out
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.out(&format!("{line} --json"))).unwrap()
    }

    pub fn jobs(&self, columns: &str) -> Vec<String> {
        let listed = self.out(&format!("sacct -a -D -X -n -P -o {columns}"));
        let mut lines: Vec<_> = listed.lines().map(String::from).collect();
        lines.sort();
        lines
    }
}

/// Each row is `JOB STATE SUBMIT START END LIMIT CPUS NODES`, with times in minutes after nine.
pub fn export(rows: &[&str]) -> String {
    let time = |minutes: &str| match minutes.parse::<u32>() {
        Ok(it) => format!("2030-01-14T{:02}:{:02}:00", 9 + it / 60, it % 60),
        Err(_) => "Unknown".to_owned(),
    };
    let line = |row: &&str| {
        let [job, state, submit, start, end, limit, cpus, nodes] =
            row.split(' ').collect::<Vec<_>>()[..]
        else {
            panic!("{row}");
        };
        let times = [submit, start, end].map(time).join("|");
        format!("{job}|ada|{state}|{times}|{limit}|{cpus}|{nodes}\n")
    };
    format!("{HEADER}\n{}", rows.iter().map(line).collect::<String>())
}

fn refusal(export: impl AsRef<[u8]>) -> String {
    let (record, said) = Record::try_of(export, &[]);
    assert_eq!(said.code, 1, "{}", said.out);
    assert!(!record.0.path().join("r/store").exists());
    said.err
}

#[test]
fn a_real_export_comes_back_as_slurm_printed_it() {
    let (record, summary) = Record::of(REAL, &[]);
    let counts = ["jobs", "earlier_attempts", "steps", "waiting", "rows_left_out"];
    assert_eq!(counts.map(|it| summary[it].as_u64().unwrap()), [24, 1, 2, 7, 0]);
    let rows = REAL.lines().map(|line| line.split('|').collect::<Vec<_>>());
    let ran = rows.filter(|cells| !cells[0].contains('.') && cells[12].starts_with("20"));
    let mut printed: Vec<_> =
        ran.map(|it| [0, 1, 8, 9, 12, 13, 16, 21].map(|at| it[at]).join("|")).collect();
    printed.sort();
    let mut listed = record.jobs("JobID,JobIDRaw,State,ExitCode,Start,End,NCPUS,NodeList");
    listed.retain(|line| !line.contains("None assigned"));
    assert_eq!(listed, printed);

    let steps = record.out("sacct -n -P -j 5000001 -o JobID,JobName,State");
    assert!(steps.starts_with("5000001|a?b, `c`|COMPLETED\n"), "{steps}");
    assert!(steps.ends_with("5000001.0|true|COMPLETED\n5000001.1|false|FAILED\n"), "{steps}");
    assert_eq!(record.json("card 5000001")["name"], "a|b, `c`");
    let card = record.json("card 5000003");
    assert_eq!((&card["restarts"], &card["size"]["gpus"]), (&json!(1), &json!(1)));
    assert_eq!(card["started"], "2026-12-30T01:30:27Z");
    assert_eq!(record.json("card 5000016")["eligible"], "2026-12-30T01:34:14Z");
    assert_eq!(record.json("card 5000005_2")["state"], "CANCELLED");
    assert!(record.out("why 5000004_3").contains("in Slurm's queue"));
    assert_eq!(record.out("sacct -n -X -P -j 5000001 -o Priority"), "12000\n");
    let verify = record.run("verify");
    assert!(verify.code == 1 && verify.err.contains("none of its decisions"), "{}", verify.err);
}

#[test]
fn a_spreadsheet_changes_nothing() {
    let clean = "JobID|JobName|User|State|ExitCode|Submit|Start|End|Timelimit|NCPUS|NodeList\n\
        5000001|a;b|ada|FAILED|3:0|2030-01-02T09:00:05|2030-01-02T09:00:07|2030-01-02T13:30:00|12:00:00|4|n[1,3]\n\
        5000001.0|x||FAILED|3:0|2030-01-02T09:00:07|2030-01-02T09:00:07|2030-01-02T13:30:00||4|n[1,3]\n\
        5000002|b|bo|PENDING|0:0|2030-01-14T00:10:00|Unknown|Unknown|00:30:00|1|None assigned\n";
    let german = "\u{feff}Jobs im Januar;;\r\n;;\r\n\
        NCPUS;JobID;Job Name;User;State;ExitCode;Submit;Start;End;Timelimit;NodeList;;\r\n\
        1,0;5.000.002;b;bo;PENDING;00:00;14.01.2030 00:10:00;Unknown;Unknown;00:30:00;None assigned;;\r\n;;;\r\n\
        4,0;5000001;\"a;b\";ada;FAILED;03:00;02.01.2030 09:00:05;02.01.2030 09:00:07;02.01.2030 13:30:00;12:00:00;n[1,3];;\r\n\
        4,0;5000001;x;;FAILED;03:00;02.01.2030 09:00:07;02.01.2030 09:00:07;02.01.2030 13:30:00;;n[1,3];;\r\n";
    let american = "JobID,JobName,User,State,ExitCode,Submit,Start,End,Timelimit,NCPUS,NodeList\r\
        \"5,000,001\",a;b,ada,FAILED,3:00:00 AM,1/2/2030 9:00:05 AM,1/2/2030 9:00:07 AM,1/2/2030 1:30:00 PM,12:00:00 PM,4,\"n[1,3]\"\r\
        5000001,x,,FAILED,3:00:00 AM,1/2/2030 9:00:07 AM,1/2/2030 9:00:07 AM,1/2/2030 1:30:00 PM,,4,\"n[1,3]\"\r\
        5000002.0,b,bo,PENDING,12:00:00 AM,1/14/2030 12:10:00 AM,Unknown,Unknown,12:30:00 AM,1,None assigned";
    let utf16 = format!("\u{feff}{}", clean.replace('|', "\t"));
    let utf16: Vec<_> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let listed = |export: &[u8]| {
        let (record, summary) = Record::of(export, &[]);
        (summary, record.out("sacct -a -P -o JobID,JobName,User,State,ExitCode,Submit,Start,End,Timelimit,NCPUS,NodeList"))
    };
    let expected = listed(clean.as_bytes());
    assert!(clean.lines().take(2).all(|line| expected.1.contains(line)), "{}", expected.1);
    // A spreadsheet that does not split the lines quotes them, and the header or not.
    let quoted =
        |skipped| {
            let lines = clean.lines().enumerate();
            String::from_iter(lines.map(|(at, it)| {
                if at < skipped { format!("{it}\n") } else { format!("\"{it}\"\n") }
            }))
        };
    for export in [quoted(0), quoted(1)] {
        assert_eq!(listed(export.as_bytes()), expected, "{export}");
    }
    let (record, summary) = Record::of(clean.replace("|3:0|", "|0,086805556|"), &[]);
    assert_eq!(record.jobs("JobID,State")[0], "5000001|FAILED");
    assert!(summary["notes"].to_string().contains("2 rows with an ExitCode"), "{summary}");
    let (unquoted, with_ends) = (clean.replace('|', ","), clean.replace('\n', "|\n"));
    for export in
        [german.as_bytes(), american.as_bytes(), &utf16, unquoted.as_bytes(), with_ends.as_bytes()]
    {
        assert_eq!(listed(export), expected, "{}", String::from_utf8_lossy(export));
    }
}

#[test]
fn what_is_ambiguous_or_missing_is_named() {
    let with = |time: &str, limit: &str| {
        format!("{HEADER}\n7|ada|COMPLETED|{time}|{time}|{time}|{limit}|1|n1\n").replace('|', ";")
    };
    let unclear = with("01/02/2030 09:00:00", "01:00:00");
    for (export, words) in [
        (
            unclear.clone(),
            "jobs.txt:2: the date \"01/02/2030 09:00:00\" may have its day or its month",
        ),
        (with("26/12/31 09:00:00", "01:00:00"), "its day or its year first"),
        (with("26-12-31 09:00:00", "01:00:00"), "add --date-order dmy or ymd"),
        (with("2030-01-02 09:00", "01:00:00"), "has lost its seconds"),
        (with("2030-01-02 09:00:00", "1:30"), "may be hours and minutes"),
        (with("47485,375", "01:00:00"), "a spreadsheet's number"),
        (
            "JobID|State|Start|End|NCPUS\n".into(),
            "lacks the columns Submit and Timelimit (or TimelimitRaw)",
        ),
        ("JobID   State   Submit\n".into(), "give sacct -P"),
        (format!("{HEADER}\n"), "it has no jobs"),
        (String::new(), "it is empty"),
    ] {
        let said = refusal(&export);
        assert!(said.contains(words), "{export}: {said}");
    }
    let (_, summary) = Record::of(with("26/12/31 09:00:00", "01:00:00"), &["--date-order", "ymd"]);
    assert_eq!(summary["since"], "2026-12-31T09:00:00Z");
    let (_, summary) = Record::of(unclear, &["--date-order", "dmy", "--timezone", "Europe/Oslo"]);
    assert_eq!(summary["since"], "2030-02-01T08:00:00Z");
}

#[test]
fn rows_that_are_left_out_are_counted_with_their_reasons() {
    let mut rows = export(&[
        "1 RUNNING 0 1 - 60 1 n1",
        "1 COMPLETED 0 1 9 60 1 n1",
        "2 COMPLETED 5 1 9 60 1 n1",
        "3 ASLEEP 0 1 9 60 1 n1",
        "4 ASLEEP 0 1 9 60 1 n1",
        "5.0 COMPLETED 0 1 9 60 1 n1",
    ]);
    rows += "6|ada|COMPL";
    let (record, summary) = Record::of(rows, &[]);
    let reasons = summary["left_out"].as_array().unwrap().iter();
    let reasons: Vec<_> =
        reasons.map(|it| json!([it["reason"], it["rows"], it["first_line"]])).collect();
    assert_eq!(
        json!(reasons),
        json!([
            ["its State cannot be read", 2, 5],
            ["it has too few cells", 1, 8],
            ["it is a step, and its job is not there", 1, 7],
            ["its Submit, Start and End are out of order", 1, 4],
            ["its job is listed twice", 1, 2],
        ])
    );
    assert_eq!(record.jobs("JobID,State"), ["1|COMPLETED"]);
}

#[test]
fn ids_may_come_in_any_order_and_jobs_may_come_back() {
    let rows = [
        "90 NODE_FAIL 0 0 5 60 1 n1",
        "90 FAILED 5 7 8 60 1 n2",
        "90 PENDING 6 - - 60 1 ",
        "90 COMPLETED 7 21 22 60 1 n2",
        "3_1 COMPLETED 1 1 2 60 1 n1",
        "3_2 TIMEOUT 1 2 3 1 1 n1",
        "3_[2-4] PENDING 1 - - 60 1 ",
        "4 RUNNING 2 4 - 60 1 n1",
    ];
    let (record, _) = Record::of(export(&rows), &[]);
    assert!(record.out("why 3").replace('\n', " ").contains("`duly audit 3_3`"));
    assert_eq!(
        record.jobs("JobID,State,Timelimit"),
        [
            "3_1|COMPLETED|01:00:00",
            "3_2|TIMEOUT|00:01:00",
            "3_[3-4]|PENDING|01:00:00",
            "4|RUNNING|01:00:00",
            "90|COMPLETED|01:00:00",
            "90|FAILED|01:00:00",
            "90|REQUEUED|01:00:00"
        ]
    );
}

#[test]
fn a_wide_job_gives_way_on_one_node_before_that_is_enlarged() {
    let mut rows = vec!["1 COMPLETED 0 0 9 60 4 n[1-2]", "2 COMPLETED 1 1 9 60 3 n1"];
    let (record, summary) = Record::of(export(&rows), &["--config", "slurm.conf"]);
    let shares = &record.json("card 1")["allocation"];
    assert_eq!([&shares[0]["cpus"], &shares[1]["cpus"]], [1, 3]);
    assert!(!summary["notes"].to_string().contains("enlarged"), "{summary}");
    rows.push("3 COMPLETED 2 2 9 60 2 n2");
    let (_, summary) = Record::of(export(&rows), &["--config", "slurm.conf"]);
    assert!(summary["notes"].to_string().contains("for that time): n2"), "{summary}");
}

#[test]
fn an_audit_names_only_a_cause_that_the_mismatch_cannot_overturn() {
    let audit = |start: &str, by: &str| {
        let wide = format!("2 COMPLETED 1 {start} 200 180 8 n[1-2]");
        let rows = ["1 COMPLETED 0 0 10 120 4 n1", &wide, "3 COMPLETED 2 3 60 90 4 n2"];
        let (record, _) = Record::of(export(&rows), &["--config", "slurm.conf"]);
        record.out(&format!("promise 2 --external --start-by 2030-01-14T{by}"));
        assert_eq!(record.run("ledger check").code, 1);
        assert!(record.out("audit 2").contains("Slurm made this schedule"));
        record.json("audit 2")
    };
    // The replay waits for Slurm's backfill of job 3, and not for its start of job 2.
    let clear = audit("61", "09:30");
    assert_eq!(
        (&clear["causes"], &clear["culprits"]),
        (&json!(["backfill", "duration"]), &json!([3]))
    );
    assert_eq!((&clear["replay_exact"], &clear["replay"]["off_s"]), (&json!(false), &json!(60.0)));
    let fidelity = json!({"starts": 1, "close_starts": 1, "worst_off_s": 60, "unranked": 0, "overran": 0, "margin_s": 60,
        "notes": ["On import: with no priorities, jobs are taken to rank by submission."]});
    assert_eq!(clear["replay"]["of_slurm"], fidelity);
    // Something that the export lacks kept it back for half an hour more.
    for by in ["09:30", "10:10"] {
        assert_eq!(audit("90", by)["causes"], json!(["unexplained"]));
    }
}

#[test]
fn an_export_and_its_record_are_workloads() {
    let rows = [
        "1 COMPLETED 0 0 10 120 4 n1",
        "2 COMPLETED 1 60 70 180 8 n[1-2]",
        "3 COMPLETED 2 2 60 90 4 n2",
    ];
    let (record, _) = Record::of(export(&rows), &["--config", "slurm.conf"]);
    for source in ["", " jobs.txt --config slurm.conf"] {
        let compared = record.json(&format!("policy compare{source} --policy easy --policy fcfs"));
        let longest = [0, 1].map(|it| compared["policies"][it]["max_wait_s"].as_f64());
        assert_eq!(longest, [Some(59.0 * 60.0), Some(18.0 * 60.0)], "{source}");
    }
    assert_eq!(record.json("sim jobs.txt --policy fcfs")["max_wait_s"], 18 * 60);
}
