//! Telling a checkpointable job that it did not save when it was asked to.

use duly_slurm::{failed_save, lost_slice_notice};
use duly_wire::StopReason;

use super::{Stage, Watch};
use crate::launcher::Job;
use crate::supervisor::clock::has_passed;

impl<J: Job> Watch<'_, J> {
    /// For a script that has just ended. One that has saved is told nothing, so that its output is
    /// the same as in one run.
    pub(super) fn note_failed_save(&mut self) {
        let was_told = match self.stage {
            Stage::Running => self.limit.is_warned && self.limit.ends_slice(),
            stage => matches!(stage, Stage::Grace(StopReason::Moved { .. })),
        };
        let terms = self.launch.job.request.checkpointing().filter(|_| was_told);
        let exit = self.job.script_exit();
        self.failed_save = exit.filter(|exit| terms.is_some_and(|it| !it.is_saved_by(*exit)));
    }

    /// Only once the job has settled: a script that requeues itself can exit before that order comes.
    pub(super) fn tell_of_failed_save(&mut self) {
        let is_due = self.stage != Stage::Settling || has_passed(self.deadline);
        if let Some(exit) = self.failed_save.take_if(|_| is_due) {
            self.job.announce(&lost_slice_notice(self.launch.job.id, &failed_save(exit)));
        }
    }
}
