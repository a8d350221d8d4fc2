//! Telling a checkpointable job that it did not save when it was asked to.

use duly_slurm::lost_slice_notice;
use duly_wire::StopReason;

use super::{Stage, Watch};
use crate::launcher::Job;

impl<J: Job> Watch<'_, J> {
    /// For a script that has just ended. One that has saved is told nothing, so that its output is
    /// the same as in one run.
    pub(super) fn tell_if_killed_by_save_signal(&self) {
        let was_told = match self.stage {
            Stage::Running => self.limit.is_warned && self.limit.ends_slice(),
            stage => matches!(stage, Stage::Grace(StopReason::Moved { .. })),
        };
        let terms = self.launch.job.request.checkpointing().filter(|_| was_told);
        if terms.zip(self.job.script_exit()).is_some_and(|(terms, exit)| !terms.is_saved_by(exit)) {
            let cause = "it was killed instead of saving and exiting";
            self.job.announce(&lost_slice_notice(self.launch.job.id, cause));
        }
    }
}
