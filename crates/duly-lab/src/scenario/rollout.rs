//! A rollout's guards in virtual time. They take none here.

use duly_core::{Caller, Change, Span, Time, Uid, admit};
use duly_slurm::report::acts_in;

use super::controller::Controller;
use crate::{InquiryError, SimError, look_at_rollout, next_look};

/// After the last line, a stage that outlasts its length is watched for so long.
const LONGEST_OVERTIME: Span = Span::days(2);

impl Controller<'_> {
    pub fn advance_to(&mut self, time: Time) -> Result<(), SimError> {
        while let Some(due) = self.next_look().filter(|due| *due <= time) {
            self.look(due)?;
        }
        self.live_until(time)
    }

    /// Plays on until the rollout is over, or no job is left that could let it go on.
    pub fn see_rollout_out(&mut self) -> Result<(), SimError> {
        let last_line = self.simulation.now();
        while let Some(due) = self.next_look() {
            self.look(due)?;
            let state = self.simulation.state();
            let Some(rollout) = state.rollout() else { break };
            let end = rollout.since + rollout.guards.stage_length.0;
            let is_over = due >= end && due > rollout.since;
            if is_over && (state.job_count() == 0 || due > end.max(last_line) + LONGEST_OVERTIME) {
                break;
            }
        }
        Ok(())
    }

    fn next_look(&self) -> Option<Time> {
        self.simulation.state().rollout().map(|rollout| next_look(rollout, self.looked))
    }

    /// What cannot be judged, or is refused, is tried again at the next look.
    fn look(&mut self, now: Time) -> Result<(), SimError> {
        self.live_until(now)?;
        self.looked = now;
        let steer = match look_at_rollout(&self.chronicle()) {
            Ok(Some(steer)) => Box::new(steer),
            Err(InquiryError::Store(error)) => return Err(error.into()),
            Ok(None) | Err(_) => return Ok(()),
        };
        let (state, caller) = (self.simulation.state(), &Caller::owner(Uid(0)));
        let Ok(changed) = admit::change(state, now, caller, Change::Steer(steer)) else {
            return Ok(());
        };
        let acts = acts_in(state, caller, &changed.facts);
        self.simulation.input(changed.facts)?;
        acts.into_iter().try_for_each(|act| self.simulation.note(act))
    }
}
