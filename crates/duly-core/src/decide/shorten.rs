//! Starting a job at once with less than its limit, where it has said how little will do.

use std::sync::Arc;

use super::pass::Pass;
use super::place::Place;
use crate::shape::{MAX_LIMIT, Shape};
use crate::state::Rank;
use crate::{Job, Limit, Slot, Span, Time};

impl Pass<'_> {
    /// The shape with the longest limit that starts now, if its `whole` limit would have to wait.
    /// The cut limit is the least and some whole minutes.
    pub fn shorten(
        &mut self,
        turn: Rank,
        shape: &Shape,
        whole: &Place,
    ) -> Option<(Arc<Shape>, Slot)> {
        let is_due = |slot: &Slot, is_counted: bool| slot.start == self.plan.now || !is_counted;
        let starts =
            matches!(whole, Place::At { slot, is_counted, .. } if is_due(slot, *is_counted));
        let limit = match shape.request.time_limit() {
            Limit::Finite(limit) => limit,
            Limit::Unlimited => MAX_LIMIT,
        };
        let least = shape.request.least_limit.filter(|least| *least < limit && !starts)?;
        let mut best = self.start_with(turn, shape, least)?;
        let (mut fits, mut too_long) = (0, (limit.0 - least.0 - 1) / Span::minutes(1).0 + 1);
        while too_long - fits > 1 {
            let minutes = fits + (too_long - fits) / 2;
            match self.start_with(turn, shape, least + Span::minutes(minutes)) {
                Some(found) => (best, fits) = (found, minutes),
                None => too_long = minutes,
            }
        }
        Some(best)
    }

    fn start_with(&mut self, turn: Rank, shape: &Shape, limit: Span) -> Option<(Arc<Shape>, Slot)> {
        let shorter = shape.with_limit(self.plan.site, Limit::Finite(limit));
        let Place::At { slot, victims, .. } = self.place(turn, &shorter) else { return None };
        let is_now = slot.start == self.plan.now && victims.is_empty();
        (is_now && self.clears_promises(&shorter, &slot, &victims)).then_some((shorter, slot))
    }
}

/// The limit of a job that starts now in this shape, if that or its deadline gives it less than its own.
pub(super) fn cut_limit(job: &Job, shape: &Shape, now: Time) -> Option<Span> {
    let least = job.request.least_limit?;
    let deadline = job.spec.timing.as_ref().and_then(|timing| timing.deadline);
    let left = deadline.map(|it| Span::minutes((it - now).as_seconds() / 60).max(least));
    match shape.request.time_limit().min(left.map_or(Limit::Unlimited, Limit::Finite)) {
        Limit::Finite(limit) if Limit::Finite(limit) < job.request.time_limit() => Some(limit),
        _ => None,
    }
}
