//! The world's steps, and the surveys of its readings, in virtual time.

use duly_core::{Fact, Time, Uid, admit};
use duly_slurm::report::acts_in;

use super::controller::Controller;
use crate::SimError;
use crate::anomaly::survey;
use crate::world::World;

impl Controller<'_> {
    /// As the simulation's own `advance_to`, with the steps up to `time` and at it.
    pub fn live_until(&mut self, time: Time) -> Result<(), SimError> {
        while let Some(due) = self.world.next_step(&mut self.simulation).filter(|due| *due <= time)
        {
            self.step(due)?;
        }
        self.simulation.advance_to(time)
    }

    /// Plays on while a job is left to end, and then until the last findings have ended.
    pub fn see_world_out(&mut self) -> Result<(), SimError> {
        while let Some(due) = self.world.next_step(&mut self.simulation) {
            let state = self.simulation.state();
            let is_closing =
                state.anomalies().next().is_some() && state.running_jobs().next().is_none();
            if !is_closing && !self.simulation.is_busy() {
                break;
            }
            self.step(due)?;
        }
        Ok(())
    }

    fn step(&mut self, now: Time) -> Result<(), SimError> {
        self.simulation.advance_to(now)?;
        if self.world.takes_survey(self.simulation.state(), now) {
            self.survey(now)?;
            let readings = &self.simulation.recorder().memory.readings;
            let gauged = World::gauge(self.simulation.state(), now, readings)?;
            if !gauged.is_empty() {
                self.simulation.input(gauged)?;
            }
        }
        let state = self.simulation.state().clone();
        let readings = &mut self.simulation.recorder_mut().memory.readings;
        for (job, lost) in self.world.step(&state, now, readings) {
            self.simulation.set_back(job, lost);
        }
        Ok(())
    }

    fn survey(&mut self, now: Time) -> Result<(), SimError> {
        let (state, caller) = (self.simulation.state(), duly_core::Caller::owner(Uid(0)));
        let facts = admit::respond(state, now, caller.uid, survey(&self.chronicle())?);
        let mut notes = acts_in(state, &caller, &facts);
        match facts.iter().all(|it| matches!(it, Fact::Noticed(it) if !it.bears_on_placement())) {
            true => notes.extend(facts),
            false => self.simulation.input(facts)?,
        }
        notes.into_iter().try_for_each(|fact| self.simulation.note(fact))
    }
}
