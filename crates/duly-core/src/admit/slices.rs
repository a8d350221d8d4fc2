//! Telling a job that has saved from one that has finished, or has lost its slice.

use crate::{Ending, Job, Outcome, Run, Stop, StopCause};

/// Why the attempt is to be followed by another, if a slice or a move is the cause. A job that
/// exits cleanly after its signal is taken to have saved, since running it again loses nothing.
pub(super) fn interruption(
    job: &Job,
    run: &Run,
    ending: &Ending,
    was_signalled: bool,
) -> Option<StopCause> {
    let terms = job.request.checkpointing().filter(|_| run.cancelled_by.is_none())?;
    // One that its node lost track of has a note.
    let has_exited = ending.note.is_none() && terms.is_saved_by(ending.exit);
    let saved_or_lost =
        |has_saved, cause| Some(if has_saved { cause } else { StopCause::SliceLost });
    // A node that has not heard of a suspension keeps its clock running, so its word counts too.
    let is_sure = was_signalled || ending.outcome == Outcome::TimedOut;
    let was_told =
        |time| job.request.save_after().is_some_and(|it| is_sure || run.run_time(time) >= it);
    match (run.stop, ending.outcome) {
        (Some(Stop { cause: cause @ StopCause::Moved { .. }, at, grace, .. }), outcome) => {
            // It may have ended by itself before the order reached it.
            (outcome == Outcome::NodeFailed).then_some(())?;
            saved_or_lost(has_exited && ending.at <= at + grace, cause)
        }
        // Scripts that were written for Slurm save, and then requeue themselves.
        (Some(Stop { cause: StopCause::Asked { by }, at, .. }), Outcome::Failed)
            if by == job.spec.owner.uid && was_told(at) =>
        {
            Some(StopCause::SliceEnded)
        }
        (Some(Stop { cause: StopCause::Asked { by }, at, .. }), Outcome::NodeFailed) => {
            (by == job.spec.owner.uid && was_told(at) && ending.note.is_none())
                .then_some(StopCause::SliceEnded)
        }
        _ if !job.spec.is_requeueable() || !was_told(ending.at) => None,
        // It may have saved and exited before an order to stop could reach it.
        (_, Outcome::Completed | Outcome::Failed) => {
            saved_or_lost(has_exited, StopCause::SliceEnded)
        }
        (_, Outcome::TimedOut) => Some(StopCause::SliceLost),
        _ => None,
    }
}
