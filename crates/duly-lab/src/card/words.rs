//! Outcomes, sizes and lengths of time, in words.

use duly_core::{JobId, JobView, Outcome, Phase, PreemptMode, Span, StopCause};

use crate::chronicle::Roster;

/// What became of a job or an attempt, or is becoming of it.
pub(super) fn outcome(record: &JobView, roster: &Roster) -> String {
    let name = |uid| roster.name(uid, Some(&record.spec.owner));
    let stopped = |cause| match cause {
        StopCause::Preempted { by, mode: PreemptMode::Checkpoint } => {
            format!("checkpointed for job {by}")
        }
        StopCause::Preempted { by: JobId::MIN, .. } => "preempted".to_owned(),
        StopCause::Preempted { by, .. } => format!("preempted by job {by}"),
        StopCause::Asked { by } => format!("stopped by {}", name(by)),
        StopCause::NodeDown => "stopped as a node went down".to_owned(),
        StopCause::LeaderEnded => "stopped as its first component had ended".to_owned(),
        StopCause::Moved { by } => format!("moved to make room for job {by}"),
        StopCause::SliceEnded => "saved at the end of its slice".to_owned(),
        StopCause::SliceLost => "lost its slice by not saving when told to".to_owned(),
    };
    let ending = match (&record.phase, record.run.as_ref().and_then(|run| run.stop)) {
        (Phase::Ended(ending), _) => ending,
        (Phase::Stopping { by }, None) => return format!("being cancelled by {}", name(*by)),
        (_, Some(stop)) => return format!("being {}", stopped(stop.cause)),
        (Phase::Suspended(suspension), _) => {
            return suspension.by.map_or("suspended by an operator".to_owned(), |by| {
                format!("suspended for job {by}")
            });
        }
        (Phase::Running, _) => return "running".to_owned(),
        (Phase::Waiting { .. }, _) => return "waiting".to_owned(),
    };
    match ending.outcome {
        Outcome::Completed => "exited with status 0".to_owned(),
        Outcome::Failed if ending.exit.signal > 0 => {
            format!("ended by signal {}", ending.exit.signal)
        }
        Outcome::Failed => format!("exited with status {}", ending.exit.code),
        Outcome::LaunchFailed => "could not be launched".to_owned(),
        Outcome::TimedOut => "reached its time limit".to_owned(),
        Outcome::OutOfMemory => "ran out of memory".to_owned(),
        Outcome::Cancelled { by } => format!("cancelled by {}", name(by)),
        Outcome::DependencyFailed => "cancelled, as its dependency can never hold".to_owned(),
        Outcome::Deadline => "withdrawn, as it could not end by its deadline".to_owned(),
        Outcome::NodeFailed => "lost with its node".to_owned(),
        Outcome::Preempted { by: JobId::MIN } => "preempted".to_owned(),
        Outcome::Preempted { by } => format!("preempted by job {by}"),
        Outcome::Requeued(cause) => format!("{}, and requeued", stopped(cause)),
    }
}

/// `1 node`, `2 nodes`
pub fn counted(count: u64, unit: &str) -> String {
    format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
}

/// In its two largest units, as `3 min 20 s` or `2 d 5 h`.
pub fn rough_length(span: Span) -> String {
    let seconds = span.as_seconds();
    match (seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60) {
        (0, 0, 0, seconds) => format!("{seconds} s"),
        (0, 0, minutes, 0) => format!("{minutes} min"),
        (0, 0, minutes, seconds) => format!("{minutes} min {seconds} s"),
        (0, hours, 0, _) => format!("{hours} h"),
        (0, hours, minutes, _) => format!("{hours} h {minutes} min"),
        (days, 0, ..) => format!("{days} d"),
        (days, hours, ..) => format!("{days} d {hours} h"),
    }
}
