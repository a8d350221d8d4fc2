//! How a job is told why it is being stopped.

use std::time::{SystemTime, UNIX_EPOCH};

use duly_core::{PreemptMode, Span, Time};
use duly_slurm::{DueTo, LATE_SAVE, lost_slice_notice, stop_notice};
use duly_wire::{Launch, StopReason};

use crate::complain;
use crate::spool::AttemptDir;

/// `left` is the time until the next and harder signal.
pub fn write_stop_file(dir: &AttemptDir, launch: &Launch, reason: StopReason, left: Span) {
    let (reason, mode, by) = match reason {
        StopReason::Over => return,
        StopReason::Cancelled => ("cancelled", "", None),
        StopReason::TimeLimit => ("time-limit", "", None),
        StopReason::Requeued => ("requeued", "", None),
        StopReason::SliceOver => ("slice-over", "checkpoint", None),
        StopReason::Moved { by } => ("moved", "checkpoint", Some(by.to_string())),
        StopReason::NodeDown => ("node-down", "", None),
        StopReason::Preempted { by, mode } => ("preempted", mode_word(mode), Some(by.to_string())),
    };
    let (by, deadline) = (by.unwrap_or_default(), (now() + left).as_seconds());
    let text = format!("REASON={reason}\nMODE={mode}\nBY_JOB={by}\nDEADLINE={deadline}\n");
    if let Err(error) = dir.write_stop_file(&text, launch.job.spec.owner.uid) {
        complain(format_args!("cannot write {:?}: {error}", dir.stop_file()));
    }
}

fn mode_word(mode: PreemptMode) -> &'static str {
    match mode {
        PreemptMode::Off => "off",
        PreemptMode::Cancel => "cancel",
        PreemptMode::Requeue => "requeue",
        PreemptMode::Suspend => "suspend",
        PreemptMode::Checkpoint => "checkpoint",
    }
}

/// The line for the job's standard error.
pub fn notice(launch: &Launch, reason: StopReason) -> String {
    let due_to = match reason {
        StopReason::Cancelled | StopReason::Over => None,
        StopReason::TimeLimit => Some(DueTo::TimeLimit),
        StopReason::Preempted { .. } => Some(DueTo::Preemption),
        StopReason::Requeued => Some(DueTo::Requeue),
        StopReason::NodeDown => Some(DueTo::NodeFailure),
        StopReason::SliceOver | StopReason::Moved { .. } => {
            return lost_slice_notice(launch.job.id, LATE_SAVE);
        }
    };
    stop_notice(&launch.job, now(), due_to)
}

fn now() -> Time {
    let since = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    Time(since.as_millis().try_into().unwrap_or(i64::MAX))
}
