//! What it takes to write down a start that another scheduler decided.

use crate::{JobId, Limit, Span, StartReason, State};

impl State {
    /// How long the plan keeps resources for a job with this limit.
    pub fn window(&self, limit: Limit) -> Span {
        self.site.window(limit)
    }

    /// What it would be if this waiting job started now in the partition.
    pub fn reason_for_start(&self, id: JobId, partition: &str) -> StartReason {
        let own = self.jobs.get(&id).and_then(|record| record.waiting.as_ref());
        let is_ahead = |rank| own.is_some_and(|own| rank < own.rank);
        let origin = |id| self.job(id).map(|job| job.origin());
        let mut ahead = self.queue.heads().take_while(|(rank, _)| is_ahead(*rank));
        let passes = ahead.any(|(rank, shape)| {
            shape.request.partitions.iter().any(|name| **name == *partition)
                && origin(rank.job) != origin(id)
        });
        if passes { StartReason::Backfill } else { StartReason::InTurn }
    }
}
