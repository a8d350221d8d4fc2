//! How long a job takes to start on an idle cluster, against the least that it could take: one
//! durable write and the start of a shell. The two are measured in turn, so both meet the same load.

use std::error::Error;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{CWD, Mode, mkfifoat};
use tempfile::TempDir;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const MOST_RATIO: f64 = 10.0;
const WARM_UP_ROUNDS: usize = 10;
const ROUNDS: usize = 200;
const PATIENCE: Timespec = Timespec { tv_sec: 30, tv_nsec: 0 };
const SCRIPT: &str = "#!/bin/sh\necho > began\n";

struct Bench {
    /// The FIFO to which the script's first line writes.
    began: File,
    journal: File,
    root: TempDir,
}

impl Bench {
    fn new() -> Result<Self> {
        // Beside the build, since the system's temporary directory may be in memory.
        let root = TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?;
        let path = |name| root.path().join(name);
        fs::write(path("job.sh"), SCRIPT)?;
        mkfifoat(CWD, path("began"), Mode::RUSR | Mode::WUSR)?;
        let bench = Self {
            began: File::options().read(true).write(true).open(path("began"))?,
            journal: File::options().create(true).append(true).open(path("journal"))?,
            root,
        };
        output(bench.command(env!("CARGO_BIN_EXE_duly")).args(["up", "--detach"]))?;
        Ok(bench)
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let root = self.root.path();
        let mut command = Command::new(root.join("cluster/bin").join(program));
        command.current_dir(root).env("DULY_DIR", root.join("cluster")).stdin(Stdio::null());
        command
    }

    fn bare(&mut self) -> Result<Duration> {
        let start = Instant::now();
        self.journal.write_all(SCRIPT.as_bytes())?;
        self.journal.sync_all()?;
        self.until_first_line("/bin/sh", start)
    }

    fn sbatch(&mut self) -> Result<Duration> {
        let taken = self.until_first_line("sbatch", Instant::now())?;
        // The next round finds the cluster idle.
        let start = Instant::now();
        while !output(self.command("squeue").arg("--noheader"))?.is_empty() {
            if start.elapsed() > PATIENCE.try_into()? {
                return Err("the job has not ended".into());
            }
        }
        Ok(taken)
    }

    fn until_first_line(&mut self, program: &str, start: Instant) -> Result<Duration> {
        let mut child = self.command(program).arg("job.sh").stdout(Stdio::null()).spawn()?;
        let has_begun = poll(&mut [PollFd::new(&self.began, PollFlags::IN)], Some(&PATIENCE))? > 0;
        let taken = start.elapsed();
        if !child.wait()?.success() || !has_begun {
            return Err(format!("{program} did not run the script").into());
        }
        self.began.read_exact(&mut [0])?;
        Ok(taken)
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        if let Err(error) = output(self.command(env!("CARGO_BIN_EXE_duly")).arg("down")) {
            eprintln!("{error}");
        }
    }
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output()?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into()),
    }
}

/// Prints a row, and returns the median in milliseconds.
fn report(what: &str, mut times: Vec<Duration>) -> f64 {
    times.sort_unstable();
    let [median, p90] = [50, 90].map(|rank| times[times.len() * rank / 100].as_secs_f64() * 1e3);
    println!("{what:<28} median {median:>7.3} ms   p90 {p90:>7.3} ms");
    median
}

fn main() -> Result<ExitCode> {
    let mut bench = Bench::new()?;
    let rounds = (0..WARM_UP_ROUNDS + ROUNDS).map(|_| Ok((bench.bare()?, bench.sbatch()?)));
    let rounds = rounds.collect::<Result<Vec<_>>>()?;
    let (bare, sbatch) = rounds.into_iter().skip(WARM_UP_ROUNDS).unzip();

    println!("Time to a script's first line, over {ROUNDS} rounds");
    let bare = report("durable write and /bin/sh", bare);
    let ratio = report("sbatch", sbatch) / bare;
    println!("ratio of medians {ratio:.2} (at most {MOST_RATIO})");
    Ok(if ratio <= MOST_RATIO { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
