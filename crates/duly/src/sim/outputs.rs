//! What a simulation leaves: its summary, its jobs' times, and perhaps the run itself.

use std::fs::{self, File};
use std::io::BufWriter;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use duly_core::{Span, State};
use duly_lab::{JobTimes, Recorder, Summary, rough_length, write_jobs};

use super::Arguments;
use super::saving::Saving;
use crate::error::{OnFile, Result};
use crate::terminal::{print, say, shell_word};

pub struct Outputs {
    saving: Option<Saving>,
    jobs: Option<(PathBuf, File)>,
    is_json: bool,
}

impl Outputs {
    /// They are opened first, so that a bad path costs no long run.
    pub fn open(arguments: &Arguments) -> Result<Self> {
        let create = |path| create_output(path, &arguments.workload);
        Ok(Self {
            saving: arguments.save.clone().map(Saving::begin).transpose()?,
            jobs: arguments.jobs_out.clone().map(create).transpose()?,
            is_json: arguments.json,
        })
    }

    pub fn recorder(&mut self) -> Option<&mut dyn Recorder> {
        self.saving.as_mut()?.recorder()
    }

    pub fn finish(
        self,
        summary: &Summary,
        jobs: impl Iterator<Item = JobTimes>,
        state: &State,
    ) -> Result<()> {
        if let Some((path, file)) = self.jobs {
            write_jobs(jobs, &mut BufWriter::new(file)).cannot("write", &path)?;
        }
        let saved = self.saving.map(|saving| saving.finish(state.clone())).transpose()?;
        print(&if self.is_json {
            serde_json::to_string_pretty(summary)? + "\n"
        } else {
            table(summary)
        })?;
        if let Some(dir) = saved {
            say(format!("Saved. To list its jobs: duly sacct --dir {} -X", shell_word(&dir)));
        }
        Ok(())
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

fn table(summary: &Summary) -> String {
    let clock = |seconds| rough_length(Span::seconds(seconds));
    let mut rows = vec![
        ("policy", summary.policy.escape_debug().to_string()),
        ("processors", summary.processors.to_string()),
        ("jobs run", summary.jobs.to_string()),
        ("backfilled", summary.backfilled.to_string()),
        ("mean wait", clock(summary.mean_wait_s.round() as i64)),
        ("median wait", clock(summary.median_wait_s)),
        ("p99 wait", clock(summary.p99_wait_s)),
        ("longest wait", clock(summary.max_wait_s)),
        ("mean turnaround", clock(summary.mean_turnaround_s.round() as i64)),
        ("p99 turnaround", clock(summary.p99_turnaround_s)),
        ("max turnaround", clock(summary.max_turnaround_s)),
        ("mean slowdown", format!("{:.2}", summary.mean_bounded_slowdown)),
        ("utilisation", format!("{:.1}%", summary.utilisation * 100.0)),
    ];
    rows.extend(
        summary.gpu_utilisation.map(|it| ("GPU utilisation", format!("{:.1}%", it * 100.0))),
    );
    if let Some(score) = summary.forecasts {
        let percent = |part: f64| format!("{:.1}%", part * 100.0);
        rows.extend([
            ("p50 held", percent(score.p50_held)),
            ("p90 held", percent(score.p90_held)),
            ("mean p50 error", clock(score.mean_p50_error_s.round() as i64)),
        ]);
    }
    let counts = [
        ("slices", summary.slices),
        ("moves", summary.moves),
        ("records dropped", summary.dropped as u64),
        ("never started", summary.never_started as u64),
    ];
    rows.extend(
        counts
            .into_iter()
            .filter(|(_, count)| *count > 0)
            .map(|(name, count)| (name, count.to_string())),
    );
    rows.iter().map(|(name, value)| format!("{name:<16}{value}\n")).collect()
}
