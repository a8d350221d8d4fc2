//! A scenario's world beneath a play: its jobs slow each other, and their bandwidth is gauged.
//! No findings are made.

use std::ffi::OsString;

use duly_core::{State, Time};

use crate::world::{Setting, World};
use crate::{Readings, Recorder, SimError, Simulation};

#[derive(Default)]
pub(super) struct Surroundings {
    pub world: World,
    readings: Readings,
}

impl Surroundings {
    /// What names a job, or a node that is gone, is passed over.
    pub fn set(&mut self, state: &State, words: &[OsString]) {
        _ = Setting::parse(words).and_then(|setting| self.world.set(setting, state, None));
    }

    /// As the simulation's own, with the world's steps up to `time` and at it.
    pub fn advance_to<R: Recorder>(
        &mut self,
        simulation: &mut Simulation<R>,
        time: Time,
    ) -> Result<(), SimError> {
        while let Some(due) = self.world.next_step(simulation).filter(|due| *due <= time) {
            self.step(simulation, due)?;
        }
        simulation.advance_to(time)
    }

    /// Plays on while a job is left to end.
    pub fn see_out<R: Recorder>(&mut self, simulation: &mut Simulation<R>) -> Result<(), SimError> {
        while let Some(due) = self.world.next_step(simulation)
            && simulation.is_busy()
        {
            self.step(simulation, due)?;
        }
        Ok(())
    }

    fn step<R: Recorder>(
        &mut self,
        simulation: &mut Simulation<R>,
        now: Time,
    ) -> Result<(), SimError> {
        simulation.advance_to(now)?;
        if self.world.takes_survey(simulation.state(), now) {
            let gauged = World::gauge(simulation.state(), now, &self.readings)?;
            if !gauged.is_empty() {
                simulation.input(gauged)?;
            }
        }
        for (job, lost) in self.world.step(simulation.state(), now, &mut self.readings) {
            simulation.set_back(job, lost);
        }
        Ok(())
    }
}
