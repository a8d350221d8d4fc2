//! Cancelling by a filter in a deep queue. A reader finds the jobs, and the engine gets them a few at
//! a time, so that other commands and refills go on between.

use duly_core::{Caller, Control, JobFilter, JobId, State, Status};
use duly_wire::Fault;

use super::Front;
use crate::Call;

const AT_ONCE: usize = 1000;

/// Only a cancellation is split: other actions are refused whole if they would break a promise. With
/// no job named, it has no problem to report either.
pub(super) fn is_large(control: &Control, state: &State) -> bool {
    control.action == duly_core::Action::Cancel
        && control.filter.jobs.is_empty()
        && state.job_count() > AT_ONCE
}

impl Front {
    /// The waiting jobs go first, or they would start in the place of the others. The newest go first,
    /// so that no dependent is released by its target's end. Those submitted meanwhile stay.
    pub(super) async fn cancel_in_parts(
        &self,
        caller: Caller,
        control: Control,
    ) -> Result<(), Fault> {
        let last = self.state().next_job_id();
        let may_wait = control.filter.statuses.is_empty()
            || control.filter.statuses.contains(&Status::Waiting);
        let waiting = JobFilter { statuses: vec![Status::Waiting], ..control.filter.clone() };
        for filter in may_wait.then_some(waiting).into_iter().chain([control.filter.clone()]) {
            let (state, wanted, asker) = (self.state(), filter.clone(), caller.clone());
            let find = move || -> Vec<JobId> {
                let found = state.might_pass(&wanted).filter(|job| job.origin() < last);
                found
                    .filter(|job| asker.may_control(state.registry(), &job.spec))
                    .map(|job| job.id)
                    .collect()
            };
            // In a command's turn, so that the caller's own long reads cannot hold it up.
            let found = super::blocking(self.commands.turn(&caller, 0).await?, find).await?;
            for part in found.rchunks(AT_ONCE) {
                let jobs = part.iter().map(|id| (*id).into()).collect();
                let control =
                    Control { filter: JobFilter { jobs, ..filter.clone() }, ..control.clone() };
                self.call(caller.clone(), Call::Control(control)).await?;
            }
        }
        Ok(())
    }
}
