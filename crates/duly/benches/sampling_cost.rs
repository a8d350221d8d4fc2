//! What it costs a node to have 50 jobs measured: the CPU time of its agent and of their supervisors,
//! against the time that passes. Each job is a script with three processes, which sleep.

use std::error::Error;
use std::fs;
use std::process::{Command, ExitCode, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use duly_core::telemetry::Probe;
use duly_core::{JobId, Time};
use duly_store::History;
use tempfile::TempDir;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const JOBS: u64 = 50;
const MOST_PERCENT: f64 = 1.0;
const MEASURED_FOR: Duration = Duration::from_secs(40);
const PATIENCE: Duration = Duration::from_secs(60);
const SCRIPT: &str = "sleep 600 & sleep 600 & echo $PPID > supervisor-$SLURM_JOB_ID; wait";

struct Bench(TempDir);

impl Bench {
    fn up(telemetry: &str) -> Result<Self> {
        let bench = Self(TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?);
        let node = format!("[[nodes]]\nnames = 'n1'\ncpus = {JOBS}\nmemory = '50G'");
        fs::write(
            bench.0.path().join("cluster.toml"),
            format!("[telemetry]\n{telemetry}\n{node}"),
        )?;
        bench.duly(&["up", "--detach", "--config", "cluster.toml"])?;
        for _ in 0..JOBS {
            bench.duly(&["sbatch", "--mem=100M", "--wrap", SCRIPT])?;
        }
        Ok(bench)
    }

    fn duly(&self, arguments: &[&str]) -> Result<()> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_duly"));
        command.current_dir(self.0.path()).env("DULY_DIR", self.0.path().join("cluster"));
        let output = command.args(arguments).stdin(Stdio::null()).output()?;
        match output.status.success() {
            true => Ok(()),
            false => {
                Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into())
            }
        }
    }

    fn await_pid(&self, file: &str) -> Result<u32> {
        let began = Instant::now();
        loop {
            match fs::read_to_string(self.0.path().join(file)) {
                Ok(text) if text.ends_with('\n') => return Ok(text.trim().parse()?),
                _ if began.elapsed() > PATIENCE => return Err(format!("no {file}").into()),
                _ => sleep(Duration::from_millis(20)),
            }
        }
    }

    /// The agent's and the supervisors' parts of one core, in percent, and the fewest readings of a job.
    fn measure(&self) -> Result<([f64; 2], usize)> {
        let agent = self.await_pid("cluster/nodes/n1/agent.pid")?;
        let supervisors = (1..=JOBS).map(|job| self.await_pid(&format!("supervisor-{job}")));
        let supervisors = supervisors.collect::<Result<Vec<_>>>()?;
        let used = || -> Result<[f64; 2]> {
            Ok([all_threads(agent)?, supervisors.iter().map(one_thread).sum::<Result<f64>>()?])
        };
        let (since, began, before) = (duly_wire::now(), Instant::now(), used()?);
        sleep(MEASURED_FOR);
        let (after, passed) = (used()?, began.elapsed().as_secs_f64());

        let (history, mut fewest) =
            (History::open(&self.0.path().join("cluster/store"))?, usize::MAX);
        for job in (1..=JOBS).map(JobId) {
            let probe = Probe::Job { job, attempt: 1, node: "n1".into() };
            fewest = fewest.min(history.telemetry().series(&probe, since, Time::MAX)?.len());
        }
        Ok(([0, 1].map(|at| 100.0 * (after[at] - before[at]) / passed), fewest))
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        if let Err(error) = self.duly(&["down"]) {
            eprintln!("{error}");
        }
    }
}

/// In seconds, to the hundredth. It counts threads that have ended too.
fn all_threads(pid: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let ticks = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
    ticks.map(|it| Ok(it.parse::<f64>()? / 100.0)).sum()
}

/// In seconds, to the nanosecond.
fn one_thread(pid: &u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/schedstat"))?;
    Ok(stat.split(' ').next().unwrap_or_default().parse::<f64>()? / 1e9)
}

/// Prints a row, and returns its total and the fewest readings of a job.
fn report(what: &str, telemetry: &str) -> Result<(f64, usize)> {
    let ([agent, supervisors], readings) = Bench::up(telemetry)?.measure()?;
    let total = agent + supervisors;
    println!(
        "{what:<22} agent {agent:.2}%   supervisors {supervisors:.2}%   in all {total:.2}%   \
         {readings} readings a job"
    );
    Ok((total, readings))
}

fn main() -> Result<ExitCode> {
    println!("CPU time with {JOBS} jobs over {} s, as a part of one core", MEASURED_FOR.as_secs());
    report("no readings", "interval = 0")?;
    let (total, readings) = report("the default interval", "")?;
    println!("the target is under {MOST_PERCENT}% in all");
    Ok(if total < MOST_PERCENT && readings >= 3 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
