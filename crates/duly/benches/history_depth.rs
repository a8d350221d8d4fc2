//! `sacct` on a live cluster with ten million finished jobs, against the same with 100,000. Exits 1 if
//! a narrow question takes over 3 times as long, or listing all needs over twice the memory. A number as
//! an argument stands for the ten million.

use std::error::Error;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;
use std::time::Instant;

use duly_core::{JobId, JobQuery, JobSpec, JobView, Phase, Span, Time, Uid, User};
use duly_store::{Batch, Kind, SqliteStore, Store};
use duly_wire::Layout;

const SIZES: [u64; 2] = [100_000, 10_000_000];
const USERS: u64 = 1000;
/// So ten million take four months.
const BETWEEN_ENDS: Span = Span::seconds(1);
const ROWS_IN_A_COMMIT: u64 = 100_000;
const ROUNDS: usize = 5;
const MOST_TIME_RATIO: f64 = 3.0;
const MOST_MEMORY_RATIO: f64 = 2.0;
const NARROW: [(&str, &str); 3] = [
    ("one job", "-j 50000"),
    ("one user's day", "-u 50007 -S now-1day"),
    ("everybody's hour", "-a -S now-1hour"),
];

type Fallible<T> = Result<T, Box<dyn Error>>;

fn duly(dir: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_duly"));
    command
        .arg("--dir")
        .arg(dir)
        .args(arguments.split(' '))
        .current_dir(dir.parent().unwrap_or(dir));
    command
}

fn run(dir: &Path, arguments: &str) -> Fallible<()> {
    let output = duly(dir, arguments).output()?;
    let failed = || format!("duly {arguments}: {}", String::from_utf8_lossy(&output.stderr)).into();
    output.status.success().then_some(()).ok_or_else(failed)
}

/// Copies of one real job, the last of which has just ended.
fn fill(dir: &Path, jobs: u64) -> Fallible<()> {
    let mut store = SqliteStore::open(&Layout::new(dir).store(), Kind::Live)?;
    let all = JobQuery { ended_since: Some(Time::MIN), ..JobQuery::default() };
    let (real, length) =
        (store.finished(&all)?.pop().ok_or("no job ran")?, store.recover()?.length);
    let copy = |id: u64| {
        let (mut job, earlier) = (real.clone(), Span(BETWEEN_ENDS.0 * (jobs - id) as i64));
        let uid = Uid((50_000 + id % USERS) as u32);
        let owner = User { uid, gid: uid.0, name: uid.0.to_string().into() };
        job.run.iter_mut().for_each(|run| run.started = run.started - earlier);
        if let Phase::Ended(ending) = &mut job.phase {
            ending.at = ending.at - earlier;
        }
        let spec = Arc::new(JobSpec { owner, ..(*real.spec).clone() });
        let (submitted, eligible) = (job.submitted - earlier, job.eligible.map(|it| it - earlier));
        JobView { id: JobId(id), spec, submitted, eligible, ..job }
    };
    for first in (1..=jobs).step_by(ROWS_IN_A_COMMIT as usize) {
        let finished = (first..=jobs).take(ROWS_IN_A_COMMIT as usize).map(copy).collect();
        store.commit(length + 1, &Batch { finished, ..Batch::default() })?;
    }
    Ok(())
}

fn peak_mib(pid: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", pid.trim())).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}

/// The narrow questions' milliseconds, and then the peak MiB of `sacct` as it lists all.
fn measure(dir: &Path, jobs: u64) -> Fallible<Vec<f64>> {
    let mut figures = Vec::new();
    for (_, options) in NARROW {
        let time = |_| {
            let began = Instant::now();
            run(dir, &format!("sacct {options}")).map(|()| began.elapsed().as_secs_f64() * 1000.0)
        };
        let times = (0..ROUNDS).map(time).collect::<Fallible<Vec<_>>>()?;
        figures.push(times.into_iter().fold(f64::MAX, f64::min));
    }
    let began = Instant::now();
    let mut sacct = duly(dir, "sacct -a -X -n -P -S now-365days").stdout(Stdio::piped()).spawn()?;
    let (mut rows, mut peak) = (0, 0.0);
    for line in BufReader::new(sacct.stdout.take().ok_or("no output")?).split(b'\n') {
        rows += line.map(|_| 1)?;
        if rows % 10_000 == 0 {
            peak = peak_mib(&sacct.id().to_string()).unwrap_or(peak);
        }
    }
    if !sacct.wait()?.success() || rows != jobs + 1 {
        return Err(format!("sacct listed {rows} of {} jobs", jobs + 1).into());
    }
    let controller = peak_mib(&std::fs::read_to_string(Layout::new(dir).controller_pid())?);
    let (took, controller) = (began.elapsed().as_secs_f64(), controller.unwrap_or(0.0));
    println!("all {jobs} jobs: {took:.1} s, with the controller's peak at {controller:.0} MiB");
    figures.push(peak);
    Ok(figures)
}

fn with_history(jobs: u64) -> Fallible<Vec<f64>> {
    let scratch = tempfile::tempdir()?;
    let (dir, first) = (&scratch.path().join("cluster"), jobs + 1);
    let config =
        format!("first_job_id = {first}\n[[nodes]]\nnames = 'n1'\ncpus = 1\nmemory = '1G'\n");
    std::fs::write(scratch.path().join("cluster.toml"), config)?;
    let up = "up --detach --config cluster.toml";
    run(dir, up)?;
    run(dir, "sbatch --wait --wrap true").and(run(dir, "down"))?;
    fill(dir, jobs)?;
    run(dir, up)?;
    let figures = measure(dir, jobs);
    run(dir, "down").and(figures)
}

fn main() -> Fallible<ExitCode> {
    let asked = std::env::args().find_map(|it| it.parse().ok());
    let large = asked.unwrap_or(SIZES[1]).max(SIZES[0]);
    let (small, large) = (with_history(SIZES[0])?, with_history(large)?);
    let narrow = NARROW.map(|(name, _)| (name, "ms", MOST_TIME_RATIO));
    let rows = narrow.into_iter().chain([("sacct's memory for all", "MiB", MOST_MEMORY_RATIO)]);
    let mut all_hold = true;
    for ((name, unit, most), (small, large)) in rows.zip(small.into_iter().zip(large)) {
        let ratio = large / small;
        println!(
            "{name}: {small:.1} and {large:.1} {unit}, a ratio of {ratio:.2} (at most {most})"
        );
        all_hold &= ratio <= most;
    }
    Ok(if all_hold { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
