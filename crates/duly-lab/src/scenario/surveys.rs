//! The world's steps, and the surveys of its readings, in virtual time.

use duly_core::{Fact, Time, Uid, admit};
use duly_slurm::report::acts_in;

use super::controller::Controller;
use crate::SimError;
use crate::anomaly::{between_surveys, survey};
use crate::world::World;

#[derive(Default)]
pub struct Surveys {
    pub world: World,
    /// The next of each is no earlier.
    step: Time,
    survey: Time,
}

impl Controller<'_> {
    /// As the simulation's own `advance_to`, with the steps up to `time` and at it.
    pub fn live_until(&mut self, time: Time) -> Result<(), SimError> {
        while let Some(due) = self.next_step().filter(|due| *due <= time) {
            self.step(due)?;
        }
        self.simulation.advance_to(time)
    }

    /// Plays on while a job is left to end, and then until the last findings have ended.
    pub fn see_world_out(&mut self) -> Result<(), SimError> {
        while let Some(due) = self.next_step() {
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

    /// While nothing is measured, it waits for the next thing that happens.
    fn next_step(&mut self) -> Option<Time> {
        let (state, Surveys { world, step, .. }) = (self.simulation.state(), &self.surveys);
        let due = world.is_alive().then(|| self.simulation.now().max(*step))?;
        match world.is_loaded(state) || state.anomalies().next().is_some() {
            true => Some(due),
            false => Some(self.simulation.next_event()?.max(due)),
        }
    }

    fn step(&mut self, now: Time) -> Result<(), SimError> {
        self.simulation.advance_to(now)?;
        if now >= self.surveys.survey {
            self.surveys.survey = now + between_surveys(self.simulation.state());
            self.survey(now)?;
        }
        let state = self.simulation.state().clone();
        let readings = &mut self.simulation.recorder_mut().memory.readings;
        for (job, lost) in self.surveys.world.step(&state, now, readings) {
            self.simulation.set_back(job, lost);
        }
        self.surveys.step = now + World::step_length(&state);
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
