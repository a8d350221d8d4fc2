//! Plays each `scenarios/*/*.scenario` through the real binary, on the cluster that is beside it.
//!
//! Every run must pass `duly verify`, and three kinds of comment say what else must hold:
//!
//! - `#expect JOB KEY=VALUE...`: the job's card says so at the end or, for `causes`,
//!   `joint_causes` and `culprits`, its audit does.
//! - `#refused TEXT`: some refusal has this text. Any other refusal is a failure.
//! - `#prints TEXT`: some command printed this text. A run of spaces counts as one.
//!
//! `#policy FILE` plays it under that policy, by its path from the repository's root.
//! `SCENARIO=WORD` plays only the files whose paths have that word.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use jiff::Timestamp;
use serde_json::Value;
use tempfile::TempDir;

const EPOCH_S: i64 = 1_893_456_000;
/// Leaves room for the margins around a time limit.
const TOLERANCE_S: i64 = 90;

#[test]
fn every_scenario_meets_its_expectations() {
    let word = std::env::var("SCENARIO").unwrap_or_default();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scenarios");
    let files = |dir: &Path| fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let mut scenarios: Vec<PathBuf> =
        files(&root).filter(|it| it.is_dir()).flat_map(|it| files(&it)).collect();
    let name = |path: &Path| path.strip_prefix(&root).unwrap().display().to_string();
    scenarios.retain(|path| name(path).ends_with(".scenario") && name(path).contains(&word));
    scenarios.sort();
    assert!(!scenarios.is_empty(), "no scenario has {word:?} in its path");
    let named = |path: &PathBuf| {
        let name = name(path);
        check(path).into_iter().map(move |failure| format!("{name}: {failure}"))
    };
    let failures: Vec<_> = scenarios.iter().flat_map(named).collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn each_kind_of_expectation_can_fail() {
    let dir = TempDir::new().unwrap();
    fs::write(
        dir.path().join("cluster.toml"),
        "[[nodes]]\nnames = 'n1'\ncpus = 1\nmemory = '1G'\n",
    )
    .unwrap();
    let scenario = dir.path().join("wrong.scenario");
    let text = "09:00 sbatch -t 10\n09:01 sbatch -p absent\n09:02 squeue -o nothing\n\
        #expect 1 started=09:02 ended=09:10 state=FAILED nodes=n2 restarts=1 absent colour=red\n\
        #expect 2 state=PENDING\n#refused unheard\n#prints squeue\n";
    fs::write(&scenario, text).unwrap();
    let failures = check(&scenario);
    let wanted = [
        "absent", "unheard", "squeue", "started", "state", "nodes", "restarts", "absent", "colour",
        "job 2",
    ];
    assert_eq!(failures.len(), wanted.len(), "{failures:#?}");
    assert!(failures.iter().zip(wanted).all(|(it, word)| it.contains(word)), "{failures:#?}");
}

fn duly(dir: &Path, arguments: &[&str]) -> Output {
    let mut duly = Command::new(env!("CARGO_BIN_EXE_duly"));
    duly.args(arguments).current_dir(dir).env_clear().env("TZ", "UTC").output().unwrap()
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// All that is wrong.
fn check(path: &Path) -> Vec<String> {
    let (dir, file) = (path.parent().unwrap(), path.file_name().unwrap().to_str().unwrap());
    let config = if dir.join("slurm.conf").exists() { "slurm.conf" } else { "cluster.toml" };
    let scratch = TempDir::new().unwrap();
    let saved = scratch.path().to_str().unwrap();
    let scenario = fs::read_to_string(path).unwrap();
    let comments = |kind| scenario.lines().filter_map(move |line| line.trim().strip_prefix(kind));
    let policy = comments("#policy ").next();
    let policy = policy.map(|it| format!("--policy={}/../../{it}", env!("CARGO_MANIFEST_DIR")));
    let arguments = ["sim", file, "--config", config, "--save", saved].into_iter();
    let run = duly(dir, &arguments.chain(policy.as_deref()).collect::<Vec<_>>());
    if !run.status.success() {
        return vec![format!("duly sim failed: {}", text(&run.stderr))];
    }
    let mut failures = Vec::new();
    let verified = duly(dir, &["verify", "--dir", saved]);
    if !verified.status.success() {
        failures.push(format!(
            "duly verify failed:\n{}{}",
            text(&verified.stdout),
            text(&verified.stderr)
        ));
    }

    let refusals = refusals(file, &text(&run.stderr));
    let has = |text: &str, part| squeezed(text).contains(&squeezed(part));
    let unforeseen = refusals.iter().filter(|it| !comments("#refused ").any(|part| has(it, part)));
    failures.extend(unforeseen.cloned());
    let unmet = comments("#refused ").filter(|part| !refusals.iter().any(|it| has(it, part)));
    failures.extend(unmet.map(|part| format!("no refusal has {part:?}")));

    let stdout = text(&run.stdout);
    let printed =
        stdout.lines().filter(|line| !line.starts_with("$ ")).collect::<Vec<_>>().join("\n");
    let unprinted: Vec<_> = comments("#prints ").filter(|part| !has(&printed, part)).collect();
    failures.extend((!unprinted.is_empty()).then(|| format!("{unprinted:?} is not in:\n{stdout}")));

    for expectation in comments("#expect ") {
        let mut words = expectation.split_whitespace();
        let job = words.next().unwrap();
        let answer = duly(dir, &["card", job, "--dir", saved, "--json"]);
        let card = serde_json::from_slice(&answer.stdout).map_err(|_| text(&answer.stderr));
        let audit = || duly(dir, &["audit", job, "--dir", saved, "--json"]);
        let wrong = words.filter_map(|pair| match pair.split_once('=') {
            Some((key @ ("causes" | "joint_causes" | "culprits"), wanted)) => {
                compare_audit(&audit(), key, wanted).err()
            }
            _ => compare(&card, pair).err(),
        });
        failures.extend(wrong.map(|failure| format!("job {job}: {failure}")));
    }
    failures
}

/// Each is said on lines that start with its place in the file.
fn refusals(file: &str, said: &str) -> Vec<String> {
    let mut by_line = BTreeMap::<usize, String>::new();
    for line in said.lines().filter_map(|line| line.strip_prefix(&format!("duly: {file}:"))) {
        let (number, words) = line.split_once(':').unwrap();
        *by_line.entry(number.parse().unwrap()).or_insert(format!("line {number}:")) += words;
    }
    by_line.into_values().collect()
}

fn compare(card: &Result<Value, String>, pair: &str) -> Result<(), String> {
    let (key, wanted) = pair.split_once('=').unwrap_or((pair, ""));
    let card = match (key, card) {
        ("absent", Err(said)) if said.contains("there is no job") => return Ok(()),
        ("absent", Ok(_)) => return Err("it should be absent, and was accepted".to_owned()),
        (_, card) => card.as_ref()?,
    };
    let got = match card.get(key).ok_or(format!("a card has no {key}"))? {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let holds = match (key, got.parse::<Timestamp>()) {
        ("submitted" | "eligible" | "promised" | "planned" | "started" | "ended", Ok(time)) => {
            seconds(wanted).is_some_and(|it| (time.as_second() - it).abs() <= TOLERANCE_S)
        }
        // Some reasons go on, after a comma, to name nodes.
        ("reason", _) => got.split(',').next() == Some(wanted),
        _ => got == wanted,
    };
    if holds { Ok(()) } else { Err(format!("{key} is {got}, and should be {wanted}")) }
}

fn compare_audit(answer: &Output, key: &str, wanted: &str) -> Result<(), String> {
    let audit: Value = serde_json::from_slice(&answer.stdout).map_err(|_| text(&answer.stderr))?;
    let members = audit[key].as_array().into_iter().flatten();
    let got: BTreeSet<_> = members.map(|it| it.to_string().replace('"', "")).collect();
    let is_wanted = got == wanted.split_terminator(',').map(String::from).collect();
    match is_wanted && audit["replay_exact"] == true {
        true => Ok(()),
        false => Err(format!("{key} should be {wanted:?}, by an exact replay, in {audit:#}")),
    }
}

/// Of `[DAYS-]HH:MM[:SS]`, since 1970.
fn seconds(clock: &str) -> Option<i64> {
    let (days, rest) = clock.split_once('-').unwrap_or(("0", clock));
    let fields = [days].into_iter().chain(rest.split(':')).zip([86_400, 3600, 60, 1]);
    let since: Option<i64> =
        fields.map(|(field, unit)| Some(field.parse::<i64>().ok()? * unit)).sum();
    Some(EPOCH_S + since?)
}
