//! A step's own memory limit, and the kills for memory that may be its tasks'.

use std::rc::Rc;

use duly_wire::MemoryKills;

use crate::confinement::Memory;
use crate::launcher::{Failure, Job};

pub struct StepMemory {
    wanted_mib: Option<u64>,
    limit: Option<Rc<Memory>>,
    /// With no limit of its own, it shares a count with the script and with other such steps.
    earlier_kills: u64,
}

impl StepMemory {
    pub fn new(wanted_mib: Option<u64>) -> Self {
        Self { wanted_mib, limit: None, earlier_kills: 0 }
    }

    /// For when the tasks are about to start.
    pub fn confine(&mut self, job: &impl Job, number: u32) -> Result<(), Failure> {
        if let Some((enclosure, mib)) = job.enclosure().zip(self.wanted_mib) {
            self.limit = enclosure.limit_step(number, mib)?;
        }
        self.earlier_kills = self.kills(job).map_or(0, |kills| kills.count);
        Ok(())
    }

    pub fn limit(&self) -> Option<&Memory> {
        self.limit.as_deref()
    }

    pub fn kills(&self, job: &impl Job) -> Option<MemoryKills> {
        let kills = job.enclosure()?.memory_kills_in(self.limit())?;
        let count = kills.count.saturating_sub(self.earlier_kills);
        (count > 0).then_some(MemoryKills { count, ..kills })
    }
}
