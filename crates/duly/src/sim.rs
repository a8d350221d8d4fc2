//! `duly sim`: plays a trace in virtual time.

use std::fs::{self, File};
use std::io::{BufReader, BufWriter};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use duly_core::{Margins, State};
use duly_lab::{Recorder, Replay, Saver, Summary, Trace, read_swf, replay, trace_node, write_jobs};
use duly_store::{Kind, SqliteStore, StoreError};
use duly_wire::Layout;
use indicatif::{ProgressBar, ProgressStyle};

use crate::config::{self, Defaults};
use crate::error::{Error, OnFile, Result};
use crate::terminal::{print, say, shell_word};

#[derive(clap::Args)]
pub struct Arguments {
    /// A trace in the Standard Workload Format, plain or gzipped
    workload: PathBuf,
    /// conservative, easy, fcfs, sjf or a policy file [default: the config's, or easy]
    #[arg(long, value_name = "NAME|FILE")]
    policy: Option<PathBuf>,
    /// The cluster to play it on [default: one node of the trace's MaxProcs CPUs, no margins]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Save the run, for `sacct --dir DIR`
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Write each job's times as CSV
    #[arg(long, value_name = "FILE")]
    jobs_out: Option<PathBuf>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { workload, policy, config, save, jobs_out, json } = arguments;
    let policy = policy.map(|name| config::load_policy(&name, Path::new(""))).transpose()?;
    let trace = read_trace(&workload)?;
    let node = trace_node(&trace).ok_or_else(|| {
        Error::at(&workload, 1, "the header does not give the machine's size")
            .hint("add a line such as `; MaxProcs: 128`, or declare nodes with --config")
    });
    let margins = if config.is_some() { Margins::default() } else { Margins::NONE };
    let (cluster, configured) = config::load(config.as_deref(), Defaults { node, margins })?;

    // Both outputs are opened first, so that a bad path costs no long run.
    let mut saving = save.map(Saving::begin).transpose()?;
    let jobs_out = jobs_out.map(|path| create_output(path, &workload)).transpose()?;
    let bar = progress_bar(trace.jobs.len());
    let schedule = replay(Replay {
        trace: &trace,
        cluster,
        policy: policy.unwrap_or(configured),
        recorder: saving
            .as_mut()
            .and_then(|it| it.saver.as_mut())
            .map(|it| it as &mut dyn Recorder),
        progress: &|finished| bar.set_position(finished),
    });
    bar.finish_and_clear();
    let schedule = schedule?;

    if let Some((number, refusal)) = &schedule.first_refusal {
        say(format!("duly: the cluster refused some jobs; the first is {number}: {refusal}"));
    }
    let summary = Summary::of(&trace, &schedule)
        .ok_or_else(|| Error::new("no job could run on this cluster"))?;
    if let Some((path, file)) = jobs_out {
        write_jobs(&trace, &schedule, &mut BufWriter::new(file)).cannot("write", &path)?;
    }
    let saved = saving.map(|saving| saving.finish(schedule.state)).transpose()?;
    print(&if json { serde_json::to_string_pretty(&summary)? + "\n" } else { table(&summary) })?;
    if let Some(dir) = saved {
        say(format!("Saved. To list its jobs: duly sacct --dir {} -X", shell_word(&dir)));
    }
    Ok(())
}

fn read_trace(path: &Path) -> Result<Trace> {
    let file = BufReader::with_capacity(1 << 16, File::open(path).cannot("read", path)?);
    let trace = read_swf(file).map_err(|error| Error::at(path, error.line, error))?;
    match (trace.jobs.len(), trace.dropped) {
        (0, 0) => Err("it has no job records".to_owned()).cannot("play", path),
        (0, dropped) => Err(format!(
            "each of its {dropped} records lacks a width, run time or time limit, or is wider than MaxProcs"
        ))
        .cannot("play", path),
        _ => Ok(trace),
    }
}

fn create_output(path: PathBuf, workload: &Path) -> Result<(PathBuf, File)> {
    let identity = |path: &Path| {
        fs::metadata(path).ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()))
    };
    if identity(&path).is_some_and(|output| identity(workload) == Some(output)) {
        return Err("it is the workload").cannot("write", &path);
    }
    let file = File::create(&path).cannot("write", &path)?;
    Ok((path, file))
}

/// A run is written beside its final place, so that one which is cut short never passes for whole.
struct Saving {
    dir: PathBuf,
    draft: PathBuf,
    saver: Option<Saver<SqliteStore>>,
}

impl Saving {
    fn begin(dir: PathBuf) -> Result<Self> {
        let store = Layout::new(&dir).store();
        if store.symlink_metadata().is_ok() {
            return Err(Error::new(format!(
                "{} already holds a cluster or a saved run",
                dir.display()
            ))
            .hint("name another directory, or remove this one"));
        }
        let draft = store.with_extension("partial");
        // Opening it fails if another run is writing it. Otherwise it is what an interrupted one left.
        if draft.exists()
            && !matches!(SqliteStore::open(&draft, Kind::Simulation), Err(StoreError::InUse))
        {
            fs::remove_dir_all(&draft).cannot("remove", &draft)?;
        }
        let saver = Some(Saver::new(SqliteStore::open(&draft, Kind::Simulation)?));
        Ok(Self { dir, draft, saver })
    }

    fn finish(mut self, state: State) -> Result<PathBuf> {
        self.saver.take().map(|saver| saver.finish(state)).transpose()?;
        fs::rename(&self.draft, Layout::new(&self.dir).store())
            .cannot("save the run in", &self.dir)?;
        Ok(self.dir.clone())
    }
}

impl Drop for Saving {
    fn drop(&mut self) {
        self.saver = None;
        _ = fs::remove_dir_all(&self.draft);
    }
}

/// It shows only on a terminal.
fn progress_bar(jobs: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{bar:40} {human_pos} of {human_len} jobs, {eta} left");
    ProgressBar::new(jobs as u64).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

fn table(summary: &Summary) -> String {
    let clock = |seconds: i64| match (
        seconds / 86_400,
        seconds / 3600 % 24,
        seconds / 60 % 60,
        seconds % 60,
    ) {
        (0, 0, 0, seconds) => format!("{seconds} s"),
        (0, 0, minutes, seconds) => format!("{minutes} min {seconds} s"),
        (0, hours, minutes, _) => format!("{hours} h {minutes} min"),
        (days, hours, ..) => format!("{days} d {hours} h"),
    };
    let mut rows = vec![
        ("policy", summary.policy.escape_debug().to_string()),
        ("processors", summary.processors.to_string()),
        ("jobs run", summary.jobs.to_string()),
        ("backfilled", summary.backfilled.to_string()),
        ("mean wait", clock(summary.mean_wait_s.round() as i64)),
        ("median wait", clock(summary.median_wait_s)),
        ("p99 wait", clock(summary.p99_wait_s)),
        ("longest wait", clock(summary.max_wait_s)),
        ("mean slowdown", format!("{:.2}", summary.mean_bounded_slowdown)),
        ("utilisation", format!("{:.1}%", summary.utilisation * 100.0)),
    ];
    let left_out = [("records dropped", summary.dropped), ("never started", summary.never_started)];
    rows.extend(
        left_out
            .into_iter()
            .filter(|(_, count)| *count > 0)
            .map(|(name, count)| (name, count.to_string())),
    );
    rows.iter().map(|(name, value)| format!("{name:<16}{value}\n")).collect()
}
