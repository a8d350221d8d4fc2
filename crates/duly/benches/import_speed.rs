//! `duly import` of a million jobs against that of 100,000, as whole commands in one run. Exits 1
//! if the larger takes over 12 times as long, or 1 GiB of memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Instant;

use jiff::Timestamp;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

const SIZES: [u64; 2] = [100_000, 1_000_000];
const ROUNDS: usize = 3;
const MOST_RATIO: f64 = 12.0;
const MOST_MIB: u64 = 1024;
const NODES: u32 = 500;
const HEADER: &str = "JobID|JobIDRaw|User|UID|Account|Partition|QOS|State|ExitCode|Submit|Eligible|\
                      Start|End|TimelimitRaw|NCPUS|NTasks|ReqNodes|AllocTRES|NodeList|Priority|JobName";

/// Each job has a `.batch` row and a step. A tenth of the submissions are arrays of ten tasks, and a
/// twentieth of the jobs are on four nodes.
fn write_export(path: &Path, jobs: u64) -> io::Result<()> {
    let (mut out, mut random) = (BufWriter::new(File::create(path)?), ChaCha8Rng::seed_from_u64(1));
    writeln!(out, "{HEADER}")?;
    let mut free: BinaryHeap<_> = (1..=NODES).map(|node| Reverse((0, node))).collect();
    let text =
        |time| Timestamp::from_second(time).unwrap_or_default().strftime("%FT%T").to_string();
    let (mut submit, mut id) = (1_900_000_000_i64, 1);
    while id <= jobs {
        submit += random.random_range(0..19);
        let tasks = if random.random_bool(0.1) { 10.min(jobs + 1 - id) } else { 1 };
        let (origin, user) = (id, random.random_range(0..300));
        for task in 1..=tasks {
            let label = if tasks > 1 { format!("{origin}_{task}") } else { origin.to_string() };
            let raw = if task == tasks { origin } else { origin + task };
            let width = if random.random_bool(0.05) { 4 } else { 1 };
            let nodes: Vec<_> = (0..width).filter_map(|_| free.pop()).map(|it| it.0).collect();
            let start = nodes.iter().map(|it| it.0).fold(submit, i64::max);
            let end = start + random.random_range(1..3600);
            free.extend(nodes.iter().map(|(_, node)| Reverse((end, *node))));
            let list: Vec<_> = nodes.iter().map(|(_, node)| format!("n{node}")).collect();
            let (list, cpus) = (list.join(","), width * random.random_range(1..=64));
            let tres = format!("cpu={cpus},mem={}M,node={width}", cpus * 2000);
            let (submit, start, end, account) = (text(submit), text(start), text(end), user % 40);
            writeln!(
                out,
                "{label}|{raw}|user{user}|{}|lab{account}|batch|normal|COMPLETED|0:0|{submit}|{submit}|\
                 {start}|{end}|60|{cpus}||{width}|{tres}|{list}|1000|run-{origin}",
                1000 + user
            )?;
            for step in ["batch", "0"] {
                writeln!(
                    out,
                    "{label}.{step}|{raw}.{step}|||lab{account}|||COMPLETED|0:0|{start}|{start}|\
                     {start}|{end}||{cpus}|1|{width}|{tres}|{list}||solver"
                )?;
            }
        }
        id += tasks;
    }
    out.flush()
}

/// Its seconds.
fn import(export: &Path, jobs: u64) -> f64 {
    let (saved, began) = (export.with_extension("saved"), Instant::now());
    let mut command = Command::new(env!("CARGO_BIN_EXE_duly"));
    command.arg("import").arg(export).arg("--save").arg(&saved).arg("--json").env("TZ", "UTC");
    let (output, took) = (command.output().expect("the command starts"), began.elapsed());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let summary: Value = serde_json::from_slice(&output.stdout).expect("the command prints JSON");
    assert_eq!([&summary["jobs"], &summary["steps"]], [jobs, jobs]);
    assert_eq!(summary["rows_left_out"], 0);
    fs::remove_dir_all(saved).expect("the record can be removed");
    took.as_secs_f64()
}

/// Of the largest child so far.
#[allow(unsafe_code)]
fn peak_mib() -> u64 {
    // SAFETY: all zeroes are a valid `rusage`, and the call only writes to it.
    let usage = unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage>();
        assert_eq!(libc::getrusage(libc::RUSAGE_CHILDREN, &raw mut usage), 0);
        usage
    };
    usage.ru_maxrss.unsigned_abs() >> 10
}

fn main() -> ExitCode {
    let scratch = tempfile::tempdir().expect("there is a directory for temporary files");
    let export = scratch.path().join("jobs.txt");
    let [small, large] = SIZES.map(|jobs| {
        write_export(&export, jobs).expect("the export is written");
        // Other work on the machine only ever adds time.
        let best = (0..ROUNDS).map(|_| import(&export, jobs)).fold(f64::INFINITY, f64::min);
        println!("{jobs:>9} jobs  {best:6.2} s  {:5} MiB", peak_mib());
        best
    });
    println!(
        "ratio {:.1}, of at most {MOST_RATIO}; memory must be under {MOST_MIB} MiB",
        large / small
    );
    if large / small <= MOST_RATIO && peak_mib() < MOST_MIB {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
