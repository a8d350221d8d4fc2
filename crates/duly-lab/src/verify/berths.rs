//! Berths: what is kept for the next attempt of a job that is in a slice, or is being moved.

use duly_core::{JobId, Name, Slot, Time};

use super::stock::Claims;
use super::{Books, Broken};

/// The counters have it among their slots.
pub struct HeldBerth {
    pub slot: Slot,
    pub is_for_move: bool,
    claims: Claims,
}

impl Books {
    pub(super) fn hold_berth(
        &mut self,
        job: JobId,
        slot: &Slot,
        until: Time,
        is_for_move: bool,
    ) -> Result<(), Broken> {
        let claims = self.claims_of_slot(job, slot)?;
        self.check_zones(job, "has a berth", &slot.allocation);
        self.drop_berth(job);
        for &(position, amount) in &claims {
            self.stock.counters[position].slots.insert((slot.start, job), (until, amount));
        }
        self.berths.insert(job, HeldBerth { slot: slot.clone(), is_for_move, claims });
        Ok(())
    }

    pub(super) fn drop_berth(&mut self, job: JobId) -> Option<Slot> {
        let HeldBerth { slot, claims, .. } = self.berths.remove(&job)?;
        for (position, _) in claims {
            self.stock.counters[position].slots.remove(&(slot.start, job));
        }
        Some(slot)
    }

    pub(super) fn drop_berths_on(&mut self, is_one: impl Fn(&Name) -> bool) {
        let lies_there = |berth: &HeldBerth| {
            berth
                .slot
                .allocation
                .shares
                .iter()
                .any(|it| is_one(&self.site.cluster.nodes[it.node.index()].name))
        };
        let gone = self.berths.iter().filter(|(_, berth)| lies_there(berth)).map(|(job, _)| *job);
        Vec::from_iter(gone).into_iter().for_each(|job| _ = self.drop_berth(job));
    }

    /// For a job that waits again. After a slice it has its slot back. A move's berth stays, as
    /// does one that was promised.
    pub(super) fn return_to_berth(&mut self, id: JobId) -> Result<(), Broken> {
        let Some(berth) = self.berths.get(&id) else { return Ok(()) };
        let may_start = self.check_eligible(self.waiting(id)?).is_ok();
        let was_promised = self.site.policy.promises_all && !self.site.policy.persist;
        if (berth.is_for_move || was_promised) && may_start {
            return Ok(());
        }
        let slot = self.drop_berth(id).filter(|_| may_start);
        slot.map_or(Ok(()), |slot| self.hold_slot(id, &slot))
    }
}
