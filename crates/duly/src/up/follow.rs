//! Showing a job through to its end: its state on standard error, its output on standard output.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use duly_core::{JobFilter, JobId, JobQuery, JobView, Phase, Status};
use duly_slurm::job_files;
use duly_slurm::syntax::{fold_hosts, state_name};
use duly_wire::{Client, Layout, Until};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use super::count;
use crate::error::{Error, Result};
use crate::terminal::say;

/// Returns the job's records once it has ended.
pub fn follow(layout: &Layout, client: &mut Client, id: JobId) -> Result<Vec<JobView>> {
    let live = client.jobs(&JobQuery { filter: JobFilter::for_job(id), ..JobQuery::default() })?;
    if !live.is_empty() && live.iter().all(|job| matches!(job.phase, Phase::Waiting { .. })) {
        say(format!("Job {id} is waiting. `duly squeue` says why."));
    }
    let begun = client.wait(id, Until::Started)?;
    let ended = match &begun[..] {
        [job] if job.array.is_none() => {
            if let Some(run) = &job.run {
                say(format!(
                    "Job {id} started on {}.",
                    fold_hosts(run.shares.iter().map(|it| &it.node))
                ));
            }
            show_output_until_end(layout, job)?
        }
        _ => {
            say(format!("The tasks of array {id} have begun to run."));
            client.wait(id, Until::Ended)?
        }
    };
    report_end(id, &ended);
    Ok(ended)
}

fn show_output_until_end(layout: &Layout, job: &JobView) -> Result<Vec<JobView>> {
    let (layout, id) = (layout.clone(), job.id);
    let (has_ended, ending) = io::pipe()?;
    let waiter = thread::spawn(move || {
        let _closes_when_done = ending;
        Client::connect(&layout)?.wait(id, Until::Ended)
    });
    let submitted = SystemTime::UNIX_EPOCH + Duration::from_millis(job.submitted.0.unsigned_abs());
    let mut tail = job_files(job).map(|files| Tail { path: files.stdout, submitted, file: None });
    // Where the system has no watch to spare, or cannot see the writes, the output comes at the end.
    let mut changes =
        inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok().map(File::from);
    let mut is_over = false;
    while let Some(tail) = &mut tail {
        changes.iter().for_each(|changes| tail.watch(changes));
        tail.copy_news();
        if is_over {
            break;
        }
        let mut watched = vec![PollFd::new(&has_ended, PollFlags::IN)];
        watched.extend(changes.as_ref().map(|changes| PollFd::new(changes, PollFlags::IN)));
        rustix::io::retry_on_intr(|| poll(&mut watched, None))?;
        is_over = !watched[0].revents().is_empty();
        _ = changes.as_mut().map(|changes| changes.read(&mut [0; 4096]));
    }
    Ok(waiter.join().map_err(|_| Error::new("waiting for the job failed"))??)
}

struct Tail {
    path: PathBuf,
    submitted: SystemTime,
    file: Option<File>,
}

impl Tail {
    /// The file's directory may be yet to be made.
    fn watch(&self, changes: &File) {
        if let Some(dir) = self.path.ancestors().skip(1).find(|dir| dir.is_dir()) {
            _ = inotify::add_watch(changes, dir, WatchFlags::CREATE | WatchFlags::MODIFY);
        }
    }

    fn copy_news(&mut self) {
        if self.file.is_none() {
            self.file = open_if_written_since(&self.path, self.submitted);
        }
        if let Some(file) = &mut self.file {
            // The job goes on whether or not anyone reads this.
            _ = io::copy(file, &mut io::stdout());
            _ = io::Write::flush(&mut io::stdout());
        }
    }
}

/// An earlier job may have left a file of the same name.
fn open_if_written_since(path: &Path, time: SystemTime) -> Option<File> {
    /// File times come from a clock that ticks more coarsely.
    const TICK: Duration = Duration::from_millis(10);
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
    let metadata = file.metadata().ok()?;
    (metadata.is_file() && metadata.modified().ok()? + TICK >= time).then_some(file)
}

fn last_lines(path: &Path) -> Vec<String> {
    const MOST_BYTES: u64 = 2048;
    const MOST_LINES: usize = 10;
    let mut bytes = Vec::new();
    if let Some(mut file) = open_if_written_since(path, SystemTime::UNIX_EPOCH) {
        // A shorter file stays at its start.
        _ = file.seek(SeekFrom::End(-(MOST_BYTES as i64)));
        _ = file.take(MOST_BYTES).read_to_end(&mut bytes);
    }
    let mut lines: Vec<_> = String::from_utf8_lossy(&bytes).lines().map(String::from).collect();
    lines.split_off(lines.len().saturating_sub(MOST_LINES))
}

fn report_end(id: JobId, records: &[JobView]) {
    match records {
        [job] if job.array.is_none() => {
            let Some(ending) = job.ending() else { return };
            let detail = match (&ending.note, ending.exit.signal) {
                (Some(note), _) => format!(": {note}"),
                (None, 0) => format!(", exit code {}", ending.exit.code),
                (None, signal) => format!(", signal {signal}"),
            };
            say(format!("Job {id} ended as {}{detail}.", state_name(job.status())));
        }
        _ => {
            let tasks =
                |job: &JobView| job.array.as_ref().map_or(1, |array| array.indexes.len() as usize);
            let completed = records.iter().filter(|job| job.status() == Status::Completed);
            let (completed, all) =
                (completed.map(tasks).sum::<usize>(), records.iter().map(tasks).sum());
            say(format!("Array {id} ended: {completed} of {} completed.", count(all, "task")));
        }
    }
    let ran = records
        .iter()
        .filter(|job| job.run.is_some() && job.ending().is_some_and(|it| it.note.is_none()));
    // The first that failed, or else the first.
    let telling = ran.min_by_key(|job| job.status() == Status::Completed);
    if let Some((job, files)) = telling.and_then(|job| Some((job, job_files(job)?))) {
        let index = job.array.as_ref().and_then(|array| array.indexes.min());
        let whose = index.map_or("Its".to_owned(), |index| format!("Task {index}'s"));
        if job.status() != Status::Completed && (index.is_some() || files.stderr != files.stdout) {
            say(format!(
                "{whose} last errors, with exit code {}:",
                job.ending().map_or(0, |it| it.exit.code)
            ));
            last_lines(&files.stderr).iter().for_each(|line| say(format!("  {line}")));
        }
        say(format!("{whose} output is in {}", files.stdout.display()));
        if files.stderr != files.stdout {
            say(format!("{whose} errors are in {}", files.stderr.display()));
        }
    }
}
