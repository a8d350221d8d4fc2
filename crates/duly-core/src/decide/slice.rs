//! Filling the gaps that whole jobs have left with slices of checkpointable ones.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use super::pass::Pass;
use crate::plan::{Reach, Wish};
use crate::shape::{MAX_LIMIT, Scope, Shape};
use crate::state::{Rank, Standing};
use crate::{Allocation, Fact, Job, Limit, PartitionId, Sliced, Slot, Span, Time};

/// Each try looks for nodes with a longer gap than the last one found.
const MOST_TRIES: usize = 8;
/// How many jobs in one pass may be turned away for a cause that their twins need not share.
const MOST_DECLINED: u32 = 100;

enum Offered {
    /// It has started, or has no task left that may.
    Taken,
    Declined,
    NoGap,
}

impl Pass<'_> {
    #[cold]
    pub fn fill_gaps_with_slices(&mut self) {
        let state = self.state;
        self.openings.forget();
        let partitions = (0..state.cluster().partitions.len() as u32).map(PartitionId);
        let free = partitions.map(|it| self.openings.get(&self.plan, it, Span::ZERO).total_cpus());
        let Some(room) = free.max().filter(|cpus| *cpus > 0) else { return };

        let may_fit =
            |shape: &Shape| shape.least_slice.is_some() && shape.least_cpus_in_all <= room;
        let heads = state.queue.heads().filter(|(_, shape)| may_fit(shape));
        let mut turns: BinaryHeap<_> = heads.map(|(rank, _)| Reverse((rank, true))).collect();
        let lasting = state.slots.iter().filter(|(rank, _)| state.slot_lasts(rank.job));
        turns.extend(lasting.filter(|it| may_fit(&it.1.shape)).map(|it| Reverse((*it.0, false))));
        let started = self.facts.iter().filter_map(|fact| match fact {
            Fact::Started(started) => Some(started.job),
            _ => None,
        });
        let (started, mut declined) = (started.collect::<BTreeSet<_>>(), 0);

        while let Some(Reverse((rank, leads_twins))) = turns.pop() {
            let Some(record) = state.jobs.get(&rank.job) else { continue };
            let Some(waiting) = record.waiting.as_ref() else { continue };
            let offered = match started.contains(&rank.job) {
                true => Offered::Taken,
                false if waiting.standing != Standing::Queued => Offered::Declined,
                false => self.offer_slices(&record.job, rank, &waiting.shape),
            };
            declined += u32::from(matches!(offered, Offered::Declined));
            if leads_twins && !matches!(offered, Offered::NoGap) && declined <= MOST_DECLINED {
                turns.extend(
                    state.queue.next_twin(&waiting.shape, rank).map(|it| Reverse((it, true))),
                );
            }
        }
    }

    /// To the job, or to one task of an array after another.
    fn offer_slices(&mut self, job: &Job, rank: Rank, shape: &Shape) -> Offered {
        let (site, now) = (self.plan.site, self.plan.now);
        if !self.state.is_free_to_slice(job) {
            return Offered::Declined;
        }
        let own = self.held.get(&rank).or(self.promises.slot_of(rank)).cloned();
        while self.may_start(job) {
            let end = own.as_ref().map_or(Time::MAX, |slot| slot.start);
            let gap = shape.scopes.iter().find_map(|scope| self.gap(shape, *scope, end));
            let Some((allocation, limit)) = gap else {
                return if own.is_some() { Offered::Declined } else { Offered::NoGap };
            };
            let (cut, slot) =
                (shape.with_limit(site, Limit::Finite(limit)), Slot { start: now, allocation });
            if self.is_capped(rank.class(), shape)
                || !self.allows(&cut, &slot)
                || !self.clears_promises(&cut, &slot, &[])
            {
                return Offered::NoGap;
            }
            self.pledge(&cut, &slot);
            let id = self.take_task(job);
            let lasts = self.state.slot_lasts(id) || self.berthed.contains(&id);
            let berth = own.clone().filter(|_| id == job.id && lasts);
            self.facts.push(Fact::Sliced(Box::new(Sliced { job: id, limit, berth })));
            let reason = self.start_reason(rank, shape, slot.allocation.partition);
            self.launch(id, job, rank, &cut, (slot.allocation, now + cut.window, reason));
            if id == job.id {
                self.promises.note_start(rank);
                if own.is_some() {
                    // The slot that it gives up is another's now.
                    self.wake_at(now);
                }
                break;
            }
        }
        Offered::Taken
    }

    /// Where the job could run longest from now and be gone by `end`, and for how long. There is
    /// none if it could run whole, since something other than room then keeps it back.
    fn gap(&mut self, shape: &Shape, scope: Scope, end: Time) -> Option<(Allocation, Span)> {
        let (site, now, least) = (self.plan.site, self.plan.now, shape.least_slice?);
        let margins = site.cluster.settings.margins.total();
        let (mut window, whole) = (least + margins, shape.window.min(MAX_LIMIT));
        if !site.policy_in(scope.partition).backfill
            || !self.openings.get(&self.plan, scope.partition, window).might_hold(shape)
        {
            return None;
        }
        let mut best = None;
        for _ in 0..MOST_TRIES {
            let wish = Wish::new(shape, scope, Reach::lasting(window), now + Span(1));
            let nodes = &site.partition(scope.partition).nodes;
            let Some(slot) = self.search.earliest(&self.plan, wish, nodes) else { break };
            let lasts = self.free_for(shape, &slot.allocation, window, whole)?;
            best = Some((slot.allocation, lasts));
            window = lasts + Span(1);
        }
        let (allocation, lasts) = best?;
        let limit = Span::seconds(Span(lasts.min(end - now).0 - margins.0).as_seconds());
        (limit >= least + shape.lag(site, &allocation)).then_some((allocation, limit))
    }

    /// How long resources that are free for `fits` stay so, unless that is for `whole`.
    fn free_for(&self, shape: &Shape, held: &Allocation, fits: Span, whole: Span) -> Option<Span> {
        let is_free = |span: i64| self.suits(shape, held, self.plan.now + Span(span));
        let (mut fits, mut too_long) = (fits.0, Some(whole.0).filter(|it| !is_free(*it))?);
        while too_long - fits > 1 {
            let middle = fits + (too_long - fits) / 2;
            *if is_free(middle) { &mut fits } else { &mut too_long } = middle;
        }
        Some(Span(fits))
    }
}
