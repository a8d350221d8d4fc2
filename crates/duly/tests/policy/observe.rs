//! `duly observe`. The files in `slurm/` are what Slurm 22.05.8 answered it. A line
//! `@ TIME STATUS COMMAND` begins each answer, and answers, lines and fields that tell nothing new are left out.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use duly_core::{Fact, Outcome, StopCause, Time, Uid};
use duly_lab::slurm::{Observer, Slurm};
use duly_store::{History, Kind, SqliteStore, Store};
use serde_json::{Value, json};

use crate::import::Record;

/// From `scripts/check-observe`, with Slurm's accounting of the same run.
const PLANTED: &str = include_str!("slurm/planted.txt");
const PLANTED_JOBS: &str = include_str!("slurm/planted-sacct.txt");
/// Arrays, a requeue, a suspension, a drained node and a reservation.
const BUSY: &str = include_str!("slurm/busy.txt");
const BUSY_JOBS: &str = include_str!("slurm/busy-sacct.txt");
/// A heterogeneous job, a job that is changed, a node that fails, and at last `scancel -u`.
const ROUGH: &str = include_str!("slurm/rough.txt");
const SEPARATOR: &str = "|~|";
const COLUMNS: &str = "JobID,State,ExitCode,Submit,Start,End,NodeList,NCPUS";

/// The last answer to each question.
#[derive(Default)]
struct Recorded(BTreeMap<String, Result<String, String>>);

impl Slurm for Recorded {
    fn ask(&mut self, program: &str, arguments: &[&str]) -> Result<String, String> {
        let about = arguments.iter().skip_while(|it| **it != "show").skip(1);
        let question = Vec::from_iter([&program].into_iter().chain(about).copied()).join(" ");
        self.0.get(&question).cloned().unwrap_or(Err(format!("{question} was not recorded")))
    }
}

/// Plays the rounds that `is_seen` passes, by their number. With `restarts`, each has a new observer.
fn observed(transcript: &str, restarts: bool, is_seen: impl Fn(usize) -> bool) -> Record {
    let record = Record(tempfile::tempdir().unwrap());
    let mut store = SqliteStore::open(&record.0.path().join("r/store"), Kind::Observed).unwrap();
    let (mut slurm, mut observer) = (Recorded::default(), Observer::new(SEPARATOR.into()));
    let mut present = store.recover().unwrap();
    let answers: Vec<_> =
        transcript.split("@ ").skip(1).map(|it| it.split_once('\n').unwrap()).collect();
    for (number, round) in answers.chunk_by(|_, next| !next.0.ends_with(" squeue")).enumerate() {
        for (head, text) in round {
            let [_, status, question] = head.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                panic!("{head}")
            };
            let answer = if status == "0" { Ok(text.to_string()) } else { Err(text.to_string()) };
            slurm.0.insert(question.to_owned(), answer);
        }
        if restarts {
            (observer, present) = (Observer::new(SEPARATOR.into()), store.recover().unwrap());
        }
        let now = Time::from_seconds(round[0].0.split(' ').next().unwrap().parse().unwrap());
        if is_seen(number) {
            let result = observer.round(&mut slurm, &mut store, &mut present, now);
            assert_eq!(result.is_ok(), slurm.0["squeue"].is_ok(), "round {number}: {result:?}");
        }
    }
    record
}

#[test]
fn the_card_has_slurms_predictions_and_the_audit_finds_the_planted_cause() {
    let record = observed(PLANTED, false, |_| true);
    let (imported, _) = Record::of(PLANTED_JOBS, &[]);
    assert_eq!(record.jobs(COLUMNS), imported.jobs(COLUMNS));
    for record in [&record, &imported] {
        record.out("promise 5000020 --external --start-by 2026-12-30T02:06:32");
        let audit = record.json("audit 5000020");
        assert_eq!(audit["causes"], json!(["backfill", "duration"]), "{audit}");
        assert_eq!(audit["culprits"], json!([5000021]));
        assert_eq!(record.json("ledger")["totals"]["missed"], 1);
    }
    let card = record.json("card 5000020");
    let said = card["slurm_predictions"].as_array().unwrap();
    assert!(
        said.iter().any(|it| it["start"] == "2026-12-30T02:31:08Z" && it["nodes"] == "n[1-4]"),
        "{card}"
    );
    assert_eq!((&card["forecasts"][0]["cause"], &card["policy"]), (&json!("slurm"), &Value::Null));
    assert!(record.out("card 5000020").contains("Slurm said"));
}

#[test]
fn a_restart_or_an_absence_loses_no_start_and_no_end() {
    // `sacct` lists by time no job that was never eligible, and it lumps cancelled tasks together.
    let ran = |record: &Record| {
        let mut jobs = record.jobs(COLUMNS);
        jobs.retain(|line| !line.contains("None assigned"));
        jobs
    };
    let (expected, steady) = (ran(&Record::of(BUSY_JOBS, &[]).0), observed(BUSY, false, |_| true));
    let last = BUSY.matches(" squeue\n").count() - 1;
    assert_eq!((ran(&steady), expected.len()), (expected.clone(), 10));
    assert_eq!(ran(&observed(BUSY, true, |_| true)), expected);
    assert_eq!(ran(&observed(BUSY, true, |round| round == 0 || round == last)), expected);

    assert_eq!(steady.json("card 5000025_4")["name"], "a|b\nc");
    assert_eq!(steady.json("card --reservation class")["nodes"], "n4");
    let card = steady.json("card 5000024");
    assert_eq!([&card["allocation"][0]["cpus"], &card["allocation"][1]["cpus"]], [2, 3]);
    assert!(card["attempts"][0]["suspended_s"].as_i64() > Some(0), "{card}");
    let entries =
        History::open(&steady.0.path().join("r/store")).unwrap().entries(1, 1000).unwrap();
    let events = entries.iter().flat_map(|entry| &entry.facts).filter_map(|fact| match fact {
        Fact::NodeClosed { node, closure } => Some((node.0, &*closure.reason)),
        Fact::NodeOpened { node, .. } => Some((node.0, "opened")),
        _ => None,
    });
    assert_eq!(events.collect::<Vec<_>>(), [(1, "bad fan"), (1, "opened")]);
}

#[test]
fn arrays_that_are_cancelled_by_user_keep_their_tasks() {
    for (restarts, skipped) in [(false, 99), (true, 99), (true, 4)] {
        let jobs = observed(ROUGH, restarts, |round| round != skipped).jobs("JobID,State,End");
        let arrays: Vec<_> = jobs.iter().filter(|it| it.as_str() < "5000004").collect();
        let expected = ["5000001_[1-9]", "5000002_[0-9]", "5000003_1", "5000003_[2-5%1]"];
        let expected = expected.map(|job| format!("{job}|CANCELLED by 0|2026-12-31T05:05:04"));
        assert_eq!(arrays, Vec::from_iter(&expected));
    }
    // One that saw only the end cannot know the tasks, and goes on.
    let late = observed(ROUGH, true, |round| round >= 4).jobs("JobID");
    assert_eq!(late[..3], ["5000001", "5000002", "5000003_1"]);
}

#[test]
fn a_requeued_task_that_squeue_merges_with_the_rest_is_there_once() {
    let (before, after) = ROUGH.split_once("@ 1798693504 0 squeue\n").unwrap();
    let after = after
        .lines()
        .filter(|line| !line.starts_with("5000009|") && !line.starts_with("5000003_1|"));
    let after = Vec::from_iter(after).join("\n").replace("|2-5%1|", "|1-5%1|");
    let record =
        observed(&format!("{before}@ 1798693504 0 squeue\n{after}\n"), false, |round| round < 4);
    let mut jobs = record.jobs("JobID,JobIDRaw,State");
    jobs.retain(|it| it.starts_with("5000003"));
    let expected = [
        "5000003_1|5000009|PENDING",
        "5000003_1|5000009|REQUEUED",
        "5000003_[2-5%1]|5000003|PENDING",
    ];
    assert_eq!(jobs, expected);
}

#[test]
fn components_failures_and_changes_are_recorded_as_such() {
    // The node was back before the next round. With no accounting, only one that stays down tells.
    let n2 = "NodeName=n2 CPUEfctv=4 AvailableFeatures=cpu Gres=(null) RealMemory=8000 State=";
    let without_accounting = ROUGH
        .replace(" 0 sacct\n", " 1 sacct\n")
        .replace(&format!("{n2}IDLE"), &format!("{n2}DOWN"));
    for transcript in [ROUGH, &without_accounting] {
        let record = observed(transcript, false, |_| true);
        let jobs = record.jobs("JobID,JobName,Account,Partition,NCPUS");
        for line in ["5000004|renamed|biology|gpu|3", "5000007+1|het|physics|gpu|2"] {
            assert!(jobs.iter().any(|it| it == line), "{line}: {jobs:?}");
        }
        let history = History::open(&record.0.path().join("r/store")).unwrap();
        let entries = history.entries(1, 1000).unwrap();
        let requeues =
            entries.iter().flat_map(|entry| &entry.facts).filter_map(|fact| match fact {
                Fact::Requeued { job, ending } => Some((job.0, ending.outcome)),
                _ => None,
            });
        let causes = [(5000005, StopCause::NodeDown), (5000006, StopCause::Asked { by: Uid(0) })];
        assert_eq!(Vec::from_iter(requeues), causes.map(|(job, it)| (job, Outcome::Requeued(it))));
    }
}

#[test]
fn a_row_that_cannot_be_read_or_held_costs_no_other_job() {
    let clean = observed(ROUGH, false, |_| true).jobs(COLUMNS);
    // For one round, a running job's state is a word that Duly does not know.
    let running = ROUGH.lines().find(|it| it.starts_with("5000009|")).unwrap();
    let (before, after) = ROUGH.rsplit_once(running).unwrap();
    let unread = format!("{before}{}{after}", running.replace("RUNNING", "DREAMING"));
    assert_eq!(observed(&unread, false, |_| true).jobs(COLUMNS), clean);
    // No request may name so many partitions.
    let partitions = Vec::from_iter((0..300).map(|it| format!("p{it}"))).join(",");
    let own = |line: &str| match line.starts_with("5000006|") {
        true => line.replace("|batch|", &format!("|{partitions}|")) + "\n",
        false => format!("{line}\n"),
    };
    let others = |jobs: Vec<String>| {
        Vec::from_iter(jobs.into_iter().filter(|it| !it.starts_with("5000006")))
    };
    let jobs = observed(&String::from_iter(ROUGH.lines().map(own)), false, |_| true).jobs(COLUMNS);
    assert_eq!(others(jobs), others(clean));
}

#[test]
fn the_command_outlasts_slurm_and_takes_a_promise_as_it_runs() {
    let record = Record(tempfile::tempdir().unwrap());
    let dir = record.0.path();
    let first = |question: &str| {
        let (_, rest) = PLANTED.split_once(&format!(" 0 {question}\n")).unwrap();
        rest.split("@ ").next().unwrap().to_owned()
    };
    for about in ["node", "reservation", "config", "partition"] {
        fs::write(dir.join(about), first(&format!("scontrol {about}"))).unwrap();
    }
    let job = "7|7|N/A|ada|5|5|lab|batch|normal|PENDING|Resources|1000000000|1000000000|9000000000|N/A|\
               5:00|cpu=1,node=1|N/A||n1||(null)|(null)|9|0|OK|1|N/A|$(touch pwned)|";
    fs::write(dir.join("queue"), job).unwrap();
    let squeue =
        "for last; do :; done\n[ -e down ] && rm down && exit 1\nsed \"s/|/${last##*:}/g\" queue";
    for (name, script) in [("squeue", squeue), ("scontrol", "for last; do :; done\ncat \"$last\"")]
    {
        fs::write(dir.join(name), format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(dir.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_duly"));
    command.args(["observe", "--save", "r", "--interval", "1", "--json"]).current_dir(dir);
    command.env("PATH", format!("{}:/usr/bin:/bin", dir.display()));
    let mut observer =
        Ending(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    let mut rounds = BufReader::new(observer.0.stdout.take().unwrap()).lines();
    let mut round = || serde_json::from_str::<Value>(&rounds.next().unwrap().unwrap()).unwrap();
    assert_eq!(round()["predictions"], 1);
    fs::write(dir.join("down"), "").unwrap();
    record.out("promise 7 --external --start-by 2001-09-10T00:00");
    let unseen = record.run("promise 8 --external --start-by 2001-09-10T00:00").err;
    assert!(unseen.contains("no job 8 in this record of Slurm's, which reaches to 20"), "{unseen}");
    let mut talk = BufReader::new(observer.0.stderr.take().unwrap()).lines();
    assert!(talk.any(|line| line.unwrap().contains("trying again in")));
    assert_eq!(round()["waiting"], 1);
    let card = record.json("card 7");
    assert_eq!((&card["promise"], &card["name"]), (&json!("missed"), &json!("$(touch pwned)")));
    assert!(
        record
            .out("why 7")
            .replace('\n', " ")
            .contains("Slurm said: no start within a year on n1 (Resources)")
    );
    assert!(record.run("observe --once").err.contains("something else is writing"));
}

/// Kills the observer when a test ends, however it ends.
struct Ending(std::process::Child);

impl Drop for Ending {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
