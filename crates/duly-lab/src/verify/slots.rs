//! Slots, and the changes that a promised one outlasts.

use std::sync::Arc;

use duly_core::{JobId, Limit, Slot, Span};

use super::shards::Seat;
use super::slices::{change_course, course};
use super::stock::Claims;
use super::{Books, Broken};

/// What a job with no limit is planned for.
const FOREVER: Span = Span::days(365_000);

impl Books {
    pub(super) fn claims_of_slot(&self, job: JobId, slot: &Slot) -> Result<Claims, Broken> {
        let mut claims = self.claims(job, &slot.allocation)?;
        // Shards that name no device are planned as a whole GPU.
        let seats = Seat::all_of(&self.site.cluster, &slot.allocation);
        let unnamed = seats.iter().filter(|it| it.device.is_none());
        claims.extend(unnamed.map(|it| (self.stock.gpu_counter(it), 1)));
        Ok(claims)
    }

    pub(super) fn hold_slot(&mut self, job: JobId, slot: &Slot) -> Result<(), Broken> {
        let window = self.site.window(&self.job(job)?.request);
        let claims = self.claims_of_slot(job, slot)?;
        self.queue.hold_slot(&mut self.stock, job, slot, window, claims);
        if self.promises.has(job) {
            self.queue.slots.entry(job).and_modify(|held| held.promised = Some(slot.clone()));
            self.promises.touch(job);
        }
        Ok(())
    }

    pub(super) fn carry_slot(&mut self, job: JobId, slot: &Slot) {
        _ = self.hold_slot(job, slot);
        self.queue.slots.entry(job).and_modify(|held| held.is_carried = true);
    }

    /// A promised slot is laid again, for its job as that now is.
    pub(super) fn drop_plain_slot(&mut self, job: JobId) {
        let promised = self.queue.slots.get(&job).and_then(|held| held.promised.clone());
        self.queue.drop_slot(&mut self.stock, job);
        promised.inspect(|slot| self.carry_slot(job, slot));
    }

    pub(super) fn drop_plain_slots(&mut self) {
        for (job, slot) in self.queue.drop_slots(&mut self.stock) {
            self.carry_slot(job, &slot);
        }
    }

    pub(super) fn change_limit(&mut self, id: JobId, limit: Limit) -> Result<(), Broken> {
        let (now, margins) = (self.now, self.site.cluster.settings.margins);
        let (stopping, margins) = ((margins.grace + margins.cleanup).max(Span(1)), margins.total());
        let window =
            |limit| if let Limit::Finite(limit) = limit { limit + margins } else { FOREVER };
        let request = &self.job(id)?.request;
        let is_raised = limit > course(request).uncut.unwrap_or(request.time_limit());
        self.alter(id, |job| {
            let old = job.request.time_limit();
            // The new limit is the whole job's, and a slice that is shorter stays as it is.
            let stays_sliced = course(&job.request).uncut.is_some() && old < limit;
            let request = Arc::make_mut(&mut job.request);
            change_course(request, |course| course.uncut = stays_sliced.then_some(limit));
            let limit = *request.limit.insert(if stays_sliced { old } else { limit });
            if let Some(run) = job.run.as_mut().filter(|run| !run.is_leaving) {
                let gone_by = run.suspension.map_or(now, |it| it.since) + stopping;
                run.release_by =
                    (run.release_by + window(limit) - window(old)).max(run.release_by.min(gone_by));
            }
        })?;
        self.fits.get_mut().clear();
        if is_raised {
            self.drop_berth(id);
        }
        self.drop_plain_slot(id);
        Ok(())
    }
}
