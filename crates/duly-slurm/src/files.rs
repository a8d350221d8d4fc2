//! A job's standard files, and what the node itself writes to them.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use duly_core::{Exit, JobId, JobView, Limit, Span, Time};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::syntax::signal_name;

/// The name under which a node keeps and runs its copy of a script.
pub const SCRIPT_FILE_NAME: &str = "slurm_script";

const NULL_DEVICE: &str = "/dev/null";
/// What `%a` gives where there is no one task.
const NO_TASK: u32 = u32::MAX - 1;
const MAX_PADDING: usize = 10;

/// Absolute paths. `stderr` equals `stdout` where the streams are merged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobFiles {
    pub stdin: PathBuf,
    pub stdout: PathBuf,
    pub stderr: PathBuf,
}

/// `None` for a simulated job. Until the job has a node, `%N` stays as it is.
pub fn job_files(job: &JobView) -> Option<JobFiles> {
    let program = job.spec.program.as_ref()?;
    let path = |pattern: &Path| {
        if pattern.as_os_str().eq_ignore_ascii_case("none") {
            return NULL_DEVICE.into();
        }
        program.work_dir.join(OsString::from_vec(expand(pattern.as_os_str().as_bytes(), job, None)))
    };
    let default = if job.array.is_some() { "slurm-%A_%a.out" } else { "slurm-%j.out" };
    let stdout = path(program.stdout.as_deref().unwrap_or(Path::new(default)));
    Some(JobFiles {
        stdin: path(program.stdin.as_deref().unwrap_or(Path::new(NULL_DEVICE))),
        stderr: program.stderr.as_deref().map_or_else(|| stdout.clone(), path),
        stdout,
    })
}

/// One task of a step.
#[derive(Clone, Copy)]
pub(crate) struct TaskPlace<'a> {
    pub step: u32,
    pub rank: u32,
    /// Its node's position in the step.
    pub node_id: u32,
    pub node: &'a str,
}

pub(crate) fn task_file(pattern: &Path, job: &JobView, task: &TaskPlace) -> PathBuf {
    OsString::from_vec(expand(pattern.as_os_str().as_bytes(), job, Some(task))).into()
}

/// Without `task`, it is for the job's script.
fn expand(pattern: &[u8], job: &JobView, task: Option<&TaskPlace>) -> Vec<u8> {
    let mut name = Vec::new();
    let mut rest = pattern;
    // One backslash anywhere turns every symbol off.
    let has_symbols = !pattern.contains(&b'\\');
    while let [byte, tail @ ..] = rest {
        rest = tail;
        match (byte, tail) {
            (b'\\', [b'\\', after @ ..]) | (b'%', [b'%', after @ ..])
                if *byte == b'\\' || has_symbols =>
            {
                name.push(*byte);
                rest = after;
            }
            (b'\\', _) => {}
            (b'%', _) if has_symbols => match read_symbol(tail, job, task) {
                Some((value, after)) => {
                    name.extend(value.bytes());
                    rest = after;
                }
                None => name.push(b'%'),
            },
            _ => name.push(*byte),
        }
    }
    name
}

/// Reads a width and a letter, and returns their value and what follows them.
fn read_symbol<'a>(
    text: &'a [u8],
    job: &JobView,
    task: Option<&TaskPlace>,
) -> Option<(String, &'a [u8])> {
    let (digits, rest) = text.split_at(text.iter().position(|byte| !byte.is_ascii_digit())?);
    let width =
        digits.iter().fold(0, |width, it| (width * 10 + usize::from(it - b'0')).min(MAX_PADDING));
    let number = |value: u64| format!("{value:0width$}");
    let (letter, rest) = rest.split_first()?;
    let value = match (letter, task) {
        (b'J', Some(task)) => format!("{}.{}", number(job.id.0), task.step),
        (b's', Some(task)) => number(task.step.into()),
        (b't', Some(task)) => number(task.rank.into()),
        (b'n', Some(task)) => number(task.node_id.into()),
        (b'N', Some(task)) => task.node.to_owned(),
        (b'j' | b'J', _) => number(job.id.0),
        (b'A', _) => number(job.origin().0),
        (b'a', _) => {
            let single = job.array.as_ref().filter(|array| array.indexes.len() == 1);
            number(single.and_then(|array| array.indexes.min()).unwrap_or(NO_TASK).into())
        }
        (b'n' | b't', _) => number(0),
        (b'N', _) => job.run.as_ref()?.shares.first()?.node.to_string(),
        (b's', _) => "batch".to_owned(),
        (b'u', _) => job.spec.owner.name.to_string(),
        (b'x', _) => job.spec.name.to_string(),
        _ => return None,
    };
    Some((value, rest))
}

/// Why a job is stopped, unless it was cancelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DueTo {
    TimeLimit,
    Preemption,
    Requeue,
    NodeFailure,
}

impl DueTo {
    /// What follows the time in a notice.
    fn words(self) -> &'static str {
        match self {
            Self::TimeLimit => " DUE TO TIME LIMIT",
            Self::Preemption => " DUE TO PREEMPTION",
            Self::Requeue => " DUE TO JOB REQUEUE",
            Self::NodeFailure => " DUE TO NODE FAILURE",
        }
    }
}

/// The line, with its newline, that goes to the standard error of a job that is stopped.
pub fn stop_notice(job: &JobView, at: Time, due_to: Option<DueTo>) -> String {
    let node = job.run.as_ref().and_then(|run| run.shares.first()).map_or("", |share| &share.node);
    notice(&format!("JOB {}", job.id), node, at, due_to) + "\n"
}

/// Duly's own line for a job that is to be cancelled or requeued for another, after its `grace`.
pub fn preemption_notice(job: JobId, by: JobId, grace: Span) -> String {
    let course = match grace.0.saturating_add(999) / 1000 {
        ..=0 => String::new(),
        seconds => format!(": its steps get TERM now, and the whole job in {seconds} s"),
    };
    format!("duly: job {job} is preempted by job {by}{course}")
}

/// Why a job that still ran when its time was up has lost its slice.
pub const LATE_SAVE: &str = "it was told to save, and did not exit in time";

/// Why a script that ended so, after it was told to save, has lost its slice.
pub fn failed_save(exit: Exit) -> String {
    let Exit { code, signal } = exit;
    match signal_name(signal) {
        _ if exit == Exit::OUT_OF_MEMORY => "it was told to save, and ran out of memory".to_owned(),
        _ if signal == 0 => {
            format!("it was told to save, and exited with status {code}, not 0, 75 or 85")
        }
        Some(name) => format!("it was told to save, and was killed by signal {name}"),
        None => format!("it was told to save, and was killed by signal {signal}"),
    }
}

/// For an attempt that has lost its slice. How a late one exits is Duly's doing, and no cause.
pub fn lost_slice_cause(job: &JobView) -> String {
    let Some((run, ending)) = job.run.as_ref().zip(job.ending()) else { return LATE_SAVE.into() };
    let ran = Limit::Finite(ending.at - (run.started + run.suspended_for));
    let is_late = ran >= job.request.time_limit()
        || run.stop.is_some_and(|stop| stop.grace > Span::ZERO && ending.at > stop.at + stop.grace)
        || job.request.checkpointing().is_some_and(|terms| terms.is_saved_by(ending.exit));
    match &ending.note {
        Some(note) => note.to_string(),
        None if is_late => LATE_SAVE.into(),
        None => failed_save(ending.exit),
    }
}

/// Duly's own line, with its newline, for a job that did not save for a slice's end or a move.
pub fn lost_slice_notice(job: JobId, cause: &str) -> String {
    format!(
        "duly: job {job} has lost this slice: {cause}. It is requeued, and will not be sliced or \
         moved again\n"
    )
}

/// `what` is a job or a step, and `node` is its first.
pub(crate) fn notice(what: &str, node: &str, at: Time, due_to: Option<DueTo>) -> String {
    let at = TimeZone::system().to_datetime(Timestamp::from_millisecond(at.0).unwrap_or_default());
    let at = at.strftime("%Y-%m-%dT%H:%M:%S");
    let cause = due_to.map_or("", DueTo::words);
    format!("slurmstepd: error: *** {what} ON {node} CANCELLED AT {at}{cause} ***")
}
