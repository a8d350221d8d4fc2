//! What if the long jobs could save their work?

use duly_core::{Checkpointing, Limit, Span, Submission};

use super::Workload;
use crate::prose::counted;
use crate::rough_length;

/// Gives a job `--checkpointable` if its limit is over that or left to the defaults, unless that
/// would have it refused. Returns whether it did.
pub fn make_checkpointable(submission: &mut Submission, over: Span) -> bool {
    let Submission { spec, request, components, .. } = submission;
    let is_due = request.limit.is_none_or(|limit| limit > Limit::Finite(over))
        && request.checkpointing().is_none()
        && components.is_empty()
        && !spec.is_interactive
        && spec.requeue != Some(false);
    if is_due {
        request.change_wants(|wants| wants.checkpointing = Some(Checkpointing::default()));
    }
    is_due
}

impl Workload {
    /// The jobs of the opening state stay as they are.
    pub fn make_checkpointable(&mut self, over: Span) {
        let mut count = 0;
        for job in self.jobs.iter_mut().filter(|job| !job.is_carried) {
            count += if make_checkpointable(&mut job.submission, over) { job.count() } else { 0 };
        }
        let (jobs, over) = (counted(count, "job"), rough_length(over));
        self.notes.push(format!("With {jobs} made checkpointable, for a limit over {over}."));
    }
}
