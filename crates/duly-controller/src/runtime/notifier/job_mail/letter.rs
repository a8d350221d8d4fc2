//! The subjects and the variables that Slurm gives a mail program.

use duly_core::{Ending, JobView, Outcome, Span, Status, Time};
use duly_lab::job_label;
use duly_slurm::labels::COMMENT;
use duly_slurm::syntax::{fold_hosts, state_name};
use duly_slurm::{job_files, lost_slice_cause};
use nix::unistd::{Gid, Group};

use super::event::{Event, Wishes};
use crate::runtime::notifier::mail::{Letter, one_line, plain_name};

/// What Slurm reports of tasks that it stopped.
const KILL: u8 = 9;
const MOST_CHARS_OF_CAUSE: usize = 200;
const AFTER_LOSS: &str =
    "It runs again from its last save, if it has one, and will not be sliced or moved again";

type Variables = Vec<(&'static str, String)>;

/// How the tasks of an array ended.
#[derive(Default)]
pub struct Tally {
    /// The least and the greatest.
    codes: Option<(u8, u8)>,
    signal: u8,
    has_failed: bool,
    has_requeued: bool,
}

impl Tally {
    pub fn add(&mut self, task: &JobView) {
        let Some(ending) = task.ending() else { return };
        match ending.outcome {
            Outcome::Completed | Outcome::Failed | Outcome::LaunchFailed | Outcome::OutOfMemory => {
                let code = exit_code(ending);
                let (least, most) = self.codes.unwrap_or((code, code));
                self.codes = Some((least.min(code), most.max(code)));
                self.signal = self.signal.max(ending.exit.signal);
            }
            _ => self.signal = self.signal.max(KILL),
        }
        self.has_failed |= has_failed(task);
        self.has_requeued |= task.restarts > 0;
    }
}

/// A script that never ran has no code, one that ran out of memory may have 0, and that would read
/// as success.
fn exit_code(ending: &Ending) -> u8 {
    ending
        .exit
        .code
        .max(matches!(ending.outcome, Outcome::LaunchFailed | Outcome::OutOfMemory).into())
}

/// It holds a user's path, and sites' programs split subjects at commas and expand them in shells.
fn plain_cause(cause: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || " ._+-/:".contains(c) { c } else { '_' };
    let words = cause.split(" (os error").next().unwrap_or_default();
    words.chars().filter(|c| *c != '"').take(MOST_CHARS_OF_CAUSE).map(plain).collect()
}

fn has_failed(job: &JobView) -> bool {
    !matches!(job.status(), Status::Completed | Status::Cancelled)
}

/// A failure is told as an end to whoever asks only for ends.
fn end_word(has_failed: bool, wishes: Wishes) -> Option<String> {
    let failed = (has_failed && wishes.covers("FAIL")).then_some("Failed");
    failed.or(wishes.covers("END").then_some("Ended")).map(String::from)
}

fn word(event: Event) -> String {
    match event {
        Event::Began => "Began".to_owned(),
        Event::Ended => "Ended".to_owned(),
        Event::Requeued | Event::LostSlice => "Requeued".to_owned(),
        Event::InvalidDependency => "Invalid dependency".to_owned(),
        Event::Reached(100) => "Reached time limit".to_owned(),
        Event::Reached(percent) => format!("Reached {percent}% of time limit"),
    }
}

/// For a job, or for one task of an array. There is none for an end that is not asked for.
pub fn of_job(job: &JobView, event: Event, wishes: Wishes, now: Time) -> Option<Letter> {
    let word = match event {
        Event::Ended => end_word(has_failed(job), wishes)?,
        _ => word(event),
    };
    let (mut variables, mut detail) = (placement(job, event), String::new());
    match (event, &job.run) {
        (Event::Began, Some(run)) => {
            let queued = clock(run.started - job.submitted);
            detail = format!(", Queued time {queued}");
            variables.push(("SLURM_JOB_QUEUED_TIME", queued));
        }
        (Event::Began | Event::InvalidDependency, _) => {}
        (_, run) => {
            let until = job.ending().map_or(now, |ending| ending.at);
            let ran = run.as_ref().map(|run| until - (run.started + run.suspended_for));
            let ran = clock(ran.unwrap_or_default());
            detail = format!(", Run time {ran}");
            variables.push(("SLURM_JOB_RUN_TIME", ran));
        }
    }
    if let Some(ending) = job.ending().filter(|_| event == Event::Ended) {
        let (code, signal) = (exit_code(ending), ending.exit.signal);
        detail += &format!(", {}", state_name(job.status()));
        if ending.outcome == Outcome::LaunchFailed {
            let cause = ending.note.as_deref().unwrap_or("its node gave no cause");
            detail += &format!(", Launch failed: {}", plain_cause(cause));
        } else if signal == 0 || ending.outcome != Outcome::Failed {
            // The signal that Duly itself stops a job with is not the job's doing.
            detail += &format!(", ExitCode {code}");
        }
        variables.extend(exit_variables(code, signal));
    }
    let title = match &job.array {
        None => format!("Job_id={}", job.id),
        Some(array) => {
            let index = array.indexes.min().filter(|_| array.indexes.len() == 1);
            variables.extend(index.map(|index| ("SLURM_ARRAY_TASK_ID", index.to_string())));
            format!("Array Task Job_id={} ({})", job_label(job), job.id)
        }
    };
    let note = job.ending().filter(|_| event == Event::Ended).and_then(|it| it.note.as_deref());
    let (loss, why) = loss(job, event);
    Some(letter(job, &title, word, &(detail + loss), variables, why.as_deref().or(note)))
}

/// For the first time that this befalls any of an array's tasks.
pub fn of_array(task: &JobView, event: Event) -> Letter {
    let (loss, why) = loss(task, event);
    letter(task, &array_title(task), word(event), loss, placement(task, event), why.as_deref())
}

/// For the subject, and for the body.
fn loss(job: &JobView, event: Event) -> (&'static str, Option<String>) {
    match event {
        Event::LostSlice => {
            (", Slice lost", Some(format!("{}. {AFTER_LOSS}", lost_slice_cause(job))))
        }
        _ => ("", None),
    }
}

pub fn of_array_end(task: &JobView, tally: &Tally, wishes: Wishes) -> Option<Letter> {
    let (least, most) = tally.codes.unwrap_or_default();
    let mut detail = match (tally.signal, least, most) {
        (1.., ..) => format!(", Mixed, MaxSignal [{}]", tally.signal),
        (_, _, 0) => ", COMPLETED, ExitCode [0-0]".to_owned(),
        (_, 0, _) => format!(", Mixed, ExitCode [0-{most}]"),
        _ => format!(", FAILED, ExitCode [{least}-{most}]"),
    };
    if tally.has_requeued {
        detail += ", with requeued tasks";
    }
    let mut variables = placement(task, Event::Ended);
    variables.extend(exit_variables(most, 0));
    variables.push(("SLURM_JOB_EXIT_CODE_MIN", least.to_string()));
    let signal = Some(tally.signal).filter(|signal| *signal > 0);
    variables.extend(signal.map(|it| ("SLURM_JOB_TERM_SIGNAL_MAX", it.to_string())));
    let state = match (tally.has_failed, signal) {
        (true, _) => Status::Failed,
        (false, Some(_)) => Status::Cancelled,
        (false, None) => Status::Completed,
    };
    variables.push(("SLURM_JOB_STATE", state_name(state).to_owned()));
    let word = end_word(tally.has_failed, wishes)?;
    Some(letter(task, &array_title(task), word, &detail, variables, None))
}

fn array_title(task: &JobView) -> String {
    format!("Array Summary Job_id={0}_* ({0})", task.origin())
}

/// No user's text begins a line of the body, where `~` or `.` would be a command.
fn letter(
    job: &JobView,
    title: &str,
    word: String,
    detail: &str,
    mut variables: Variables,
    note: Option<&str>,
) -> Letter {
    let subject = format!("Slurm {title} Name={} {word}{detail}", plain_name(&job.spec));
    let reason = note.map(|note| format!("Reason: {}\n", one_line(note))).unwrap_or_default();
    variables.push(("SLURM_JOB_MAIL_TYPE", word));
    Letter { body: format!("{subject}\n{reason}"), subject, variables }
}

fn exit_variables(code: u8, signal: u8) -> [(&'static str, String); 4] {
    [
        ("SLURM_JOB_EXIT_CODE", (u32::from(code) << 8 | u32::from(signal)).to_string()),
        ("SLURM_JOB_EXIT_CODE2", format!("{code}:{signal}")),
        ("SLURM_JOB_EXIT_CODE_MAX", code.to_string()),
        ("SLURM_JOB_DERIVED_EC", "0".to_owned()),
    ]
}

/// Where the job stood at the event, though it may have moved on since.
fn placement(job: &JobView, event: Event) -> Variables {
    let state = match event {
        Event::Began | Event::Reached(_) => Status::Running,
        Event::Requeued | Event::LostSlice | Event::InvalidDependency => Status::Waiting,
        Event::Ended => job.status(),
    };
    let shares = job.run.as_ref().map_or(&[][..], |run| &run.shares);
    let nodes = (!shares.is_empty()).then(|| fold_hosts(shares.iter().map(|share| &share.node)));
    let mut variables = vec![
        ("SLURM_JOB_STATE", state_name(state).to_owned()),
        ("SLURM_JOB_PARTITION", job.partitions().join(",")),
        ("SLURM_JOB_RESTART_COUNT", job.restarts.to_string()),
        ("SLURM_JOB_NODELIST", nodes.unwrap_or_else(|| "(null)".to_owned())),
    ];
    if !shares.is_empty() {
        let runs = shares.chunk_by(|a, b| a.cpus == b.cpus).map(|run| match run.len() {
            1 => run[0].cpus.to_string(),
            count => format!("{}(x{count})", run[0].cpus),
        });
        variables.push(("SLURM_JOB_CPUS_PER_NODE", runs.collect::<Vec<_>>().join(",")));
        variables.push(("SLURM_JOB_NUM_NODES", shares.len().to_string()));
    }
    if let Some(array) = &job.array {
        variables.extend([
            ("SLURM_ARRAY_JOB_ID", array.id.to_string()),
            ("SLURM_ARRAY_TASK_COUNT", array.count.to_string()),
            ("SLURM_ARRAY_TASK_MIN", array.min.to_string()),
            ("SLURM_ARRAY_TASK_MAX", array.max.to_string()),
            ("SLURM_ARRAY_TASK_STEP", array.step.to_string()),
        ]);
    }
    if let Some((program, files)) = job.spec.program.as_ref().zip(job_files(job)) {
        let paths = [
            ("SLURM_JOB_WORK_DIR", &*program.work_dir),
            ("SLURM_JOB_STDIN", &files.stdin),
            ("SLURM_JOB_STDOUT", &files.stdout),
            ("SLURM_JOB_STDERR", &files.stderr),
        ];
        let count = if job.spec.is_interactive { 1 } else { paths.len() };
        variables.extend(
            paths.map(|(name, it)| (name, it.display().to_string())).into_iter().take(count),
        );
    }
    let group = Group::from_gid(Gid::from_raw(job.spec.owner.gid)).ok().flatten();
    variables.extend(group.map(|group| ("SLURM_JOB_GROUP", group.name)));
    variables.extend(job.spec.labels.get(COMMENT).map(|it| ("SLURM_JOB_COMMENT", it.to_owned())));
    variables
}

/// `[D-]HH:MM:SS`
fn clock(span: Span) -> String {
    let seconds = span.as_seconds().max(0);
    let time = format!("{:02}:{:02}:{:02}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    match seconds / 86_400 {
        0 => time,
        days => format!("{days}-{time}"),
    }
}
