//! `duly sim` against the reference simulator beside this file, on each trace in `DULY_TRACES`.
//! Both are timed as whole commands, in turn, and each keeps its best
//! time. Exits 1 if a target is missed or the two disagree.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::Value;

const TARGETS: [(&str, f64); 2] = [("easy", 3.0), ("conservative", 5.0)];
const MOST_ROUNDS: usize = 25;
/// No further round begins after this long.
const ENOUGH: Duration = Duration::from_secs(30);

fn timed(command: &mut Command, seconds: &mut Vec<f64>) -> Value {
    let began = Instant::now();
    let output = command.output().expect("the command starts");
    seconds.push(began.elapsed().as_secs_f64());
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).expect("the command prints JSON")
}

/// Other work on the machine only ever adds time.
fn best(seconds: Vec<f64>) -> f64 {
    seconds.into_iter().fold(f64::INFINITY, f64::min)
}

/// A version manager's wrapper would add its own start to the reference's time.
fn interpreter() -> String {
    let asked = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
    String::from_utf8_lossy(&asked.expect("python3 starts").stdout).trim_end().to_owned()
}

fn compare(trace: &Path, policy: &str, target: f64) -> bool {
    let mut reference = Command::new(interpreter());
    reference
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/reference.py"))
        .arg(trace)
        .arg(policy);
    let mut duly = Command::new(env!("CARGO_BIN_EXE_duly"));
    duly.arg("sim").arg(trace).args(["--json", "--policy", policy]);

    let (began, mut theirs, mut ours, mut agree) = (Instant::now(), Vec::new(), Vec::new(), true);
    while theirs.len() < MOST_ROUNDS && began.elapsed() < ENOUGH {
        let (expected, got) = (timed(&mut reference, &mut theirs), timed(&mut duly, &mut ours));
        agree &= ["jobs", "p99_wait_s", "max_wait_s"]
            .iter()
            .all(|key| expected[policy][key] == got[key]);
    }
    let (name, theirs, ours) =
        (trace.file_name().unwrap_or_default().display(), best(theirs), best(ours));
    let (ratio, remark) = (theirs / ours, if agree { "" } else { ", and the results differ" });
    println!(
        "{name:<32}{policy:<13}reference {theirs:7.2} s, duly {ours:6.2} s: {ratio:5.1} x (at least {target}){remark}"
    );
    agree && ratio >= target
}

fn main() -> ExitCode {
    let entries = env::var_os("DULY_TRACES").and_then(|dir| fs::read_dir(dir).ok());
    let is_trace =
        |path: &PathBuf| [".swf", ".swf.gz"].iter().any(|it| path.to_string_lossy().ends_with(it));
    let mut traces: Vec<_> =
        entries.into_iter().flatten().flatten().map(|it| it.path()).filter(is_trace).collect();
    if traces.is_empty() {
        eprintln!("set DULY_TRACES to the absolute path of a directory of .swf or .swf.gz traces");
        return ExitCode::FAILURE;
    }
    traces.sort();
    let mut is_met = true;
    for trace in &traces {
        for (policy, target) in TARGETS {
            is_met &= compare(trace, policy, target);
        }
    }
    ExitCode::from(u8::from(!is_met))
}
