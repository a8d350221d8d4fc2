//! Slots, and the changes that a promised one outlasts.

use std::sync::Arc;

use duly_core::{JobId, Limit, Slot, Span};

use super::shards::Seat;
use super::{Books, Broken};

/// What a job with no limit is planned for.
const FOREVER: Span = Span::days(365_000);

impl Books {
    pub(super) fn hold_slot(&mut self, job: JobId, slot: &Slot) -> Result<(), Broken> {
        let window = self.site.window(&self.job(job)?.request);
        let mut claims = self.claims(job, &slot.allocation)?;
        // Shards that name no device are planned as a whole GPU.
        let seats = Seat::all_of(&self.site.cluster, &slot.allocation);
        let unnamed = seats.iter().filter(|it| it.device.is_none());
        claims.extend(unnamed.map(|it| (self.stock.gpu_counter(it), 1)));
        self.queue.hold_slot(&mut self.stock, job, slot, window, claims);
        if self.promises.has(job) {
            self.queue.slots.entry(job).and_modify(|held| held.promised = Some(slot.clone()));
            self.promises.touch(job);
        }
        Ok(())
    }

    /// A promised slot is laid again, for its job as that now is.
    pub(super) fn drop_plain_slot(&mut self, job: JobId) {
        let promised = self.queue.slots.get(&job).and_then(|held| held.promised.clone());
        self.queue.drop_slot(&mut self.stock, job);
        promised.map(|slot| self.hold_slot(job, &slot));
    }

    pub(super) fn drop_plain_slots(&mut self) {
        for (job, slot) in self.queue.drop_slots(&mut self.stock) {
            _ = self.hold_slot(job, &slot);
        }
    }

    pub(super) fn change_limit(&mut self, id: JobId, limit: Limit) -> Result<(), Broken> {
        let (now, margins) = (self.now, self.site.cluster.settings.margins);
        let (stopping, margins) = ((margins.grace + margins.cleanup).max(Span(1)), margins.total());
        let window =
            |limit| if let Limit::Finite(limit) = limit { limit + margins } else { FOREVER };
        self.alter(id, |job| {
            let old = job.request.time_limit();
            Arc::make_mut(&mut job.request).limit = Some(limit);
            if let Some(run) = job.run.as_mut().filter(|run| !run.is_leaving) {
                let gone_by = run.suspension.map_or(now, |it| it.since) + stopping;
                run.release_by =
                    (run.release_by + window(limit) - window(old)).max(run.release_by.min(gone_by));
            }
        })?;
        self.fits.get_mut().clear();
        self.drop_plain_slot(id);
        Ok(())
    }
}
