//! Choosing where a job ends first, which need not be where it starts first.

use super::pass::Pass;
use super::place::Place;
use crate::plan::{CPUS, Reach, Room, Wish};
use crate::shape::Shape;
use crate::site::Class;
use crate::state::Rank;
use crate::{NodeId, Slot, Span, Time};

/// How many jobs in one pass may hold a slot beyond the policy's count, in the place of a start.
const MOST_WAITING_BY_CHOICE: u32 = 64;
/// In each lane, so many of the jobs that wait for fast hardware are counted.
const MOST_RIVALS: usize = 64;

impl<'s> Pass<'s> {
    /// A better place than the earliest, if there is one. A job that gives up a start for it holds
    /// a slot whatever the policy's count, or it would have given that up for nothing.
    #[cold]
    pub fn choose(
        &mut self,
        turn: Rank,
        rank: Rank,
        shape: &Shape,
        found: &Place,
    ) -> Option<Place<'s>> {
        let (site, now, reach) = (self.plan.site, self.plan.now, shape.reach(None));
        let may_wait = turn == rank && self.waiting_by_choice < MOST_WAITING_BY_CHOICE;
        let (slot, is_counted) = match found {
            // With victims too, or it would preempt each job that takes the place that it passed up.
            Place::At { slot, is_counted, .. } => {
                let (end, is_now) =
                    (slot.start + shape.lag(site, &slot.allocation), slot.start == now);
                let before = if may_wait || !is_now { Time::MAX } else { now + Span(1) };
                let mut better = self.ending_sooner(shape, Some(turn.class()), reach, before, end);
                better.take_if(|it| {
                    it.start > slot.start && self.is_out_of_patience(rank, shape, it, slot)
                });
                let chosen = better.as_ref().unwrap_or(slot);
                let modest =
                    (chosen.start == now).then(|| self.sparing_rivals(turn, shape, chosen));
                let backfills = site.policy_in(chosen.allocation.partition).backfill;
                (modest.flatten().or(better)?, *is_counted && !(is_now && backfills))
            }
            Place::Nowhere if may_wait && shape.is_choosy() => {
                let planned = self.state.slots.get(&rank)?.slot.start.max(now) + site.imminence();
                let kept =
                    self.ending_sooner(shape, Some(turn.class()), reach, planned, Time::MAX)?;
                site.policy_in(kept.allocation.partition).backfill.then_some((kept, false))?
            }
            _ => return None,
        };
        self.waiting_by_choice += u32::from(slot.start > now && !is_counted);
        Some(Place::At { slot, victims: Vec::new(), is_counted })
    }

    /// A job that its cap on cost keeps from an earlier slot takes none of its partition's, and holds
    /// up no queue. Otherwise anybody could have a wide job go unprotected until the night.
    #[cold]
    pub fn stand_aside_for_price(&mut self, shape: &Shape, found: Place<'s>) -> Place<'s> {
        let (site, now) = (self.plan.site, self.plan.now);
        if matches!(&found, Place::At { slot, .. } if slot.start == now) {
            return found;
        }
        let limit = shape.request.time_limit().finite();
        limit.and_then(|it| site.pricing().next_turn(now, it)).inspect(|turn| self.wake_at(*turn));
        let Place::At { slot, victims, is_counted: true } = found else { return found };
        let partition = slot.allocation.partition;
        let scope = shape.scopes.iter().find(|scope| scope.partition == partition);
        // Waiting for cheaper nodes is waiting for resources, as any job does.
        let nodes = Vec::from_iter(slot.allocation.shares.iter().map(|share| share.node));
        let wish = scope.map(|scope| Wish::new(shape, *scope, shape.reach(None), slot.start));
        if wish.and_then(|wish| self.search.soonest(&self.plan, wish, &nodes)).is_none() {
            return Place::At { slot, victims, is_counted: true };
        }
        if !site.policy_in(partition).backfill || self.waiting_by_choice >= MOST_WAITING_BY_CHOICE {
            return Place::OverLimit;
        }
        self.waiting_by_choice += 1;
        Place::At { slot, victims, is_counted: false }
    }

    /// What is kept for GPUs is free again once no job has used any for a while.
    pub fn wake_when_gpus_are_forgotten(&mut self, found: &Place) {
        let (now, forgotten) = (self.plan.now, self.plan.usual.gpus_wanted_until());
        if forgotten > now && !matches!(found, Place::At { slot, .. } if slot.start == now) {
            self.wake_at(forgotten);
        }
    }

    /// Whether the job has had its good slot put off, and would by then have waited longer in all
    /// than that slot saves. Otherwise better jobs could keep it beside idle nodes for ever.
    fn is_out_of_patience(&self, rank: Rank, shape: &Shape, good: &Slot, earliest: &Slot) -> bool {
        let (site, state) = (self.plan.site, self.state);
        let lag = |slot: &Slot| shape.lag(site, &slot.allocation);
        let is_put_off = state.slots.get(&rank).is_some_and(|old| {
            lag(&old.slot) <= lag(good)
                && good.start > old.slot.start.max(self.plan.now) + site.imminence()
        });
        let since = state.job(rank.job).and_then(|job| job.eligible).unwrap_or(self.plan.now);
        is_put_off && good.start + lag(good) >= since + lag(earliest)
    }

    /// Of the slots that start before `before`, the one whose start and lag come to the least, if
    /// that is before `end`.
    pub fn ending_sooner(
        &mut self,
        shape: &Shape,
        class: Option<Class>,
        reach: Reach,
        before: Time,
        mut end: Time,
    ) -> Option<Slot> {
        let (site, tastes, mut best) = (self.plan.site, shape.tastes.as_deref()?, None);
        let scopes = shape.scopes.iter().filter(|it| class.is_none_or(|class| it.class == class));
        for (&scope, &lag) in scopes.flat_map(|it| tastes.tiers.iter().map(move |lag| (it, lag))) {
            let wish = Wish::new(shape, scope, reach, before.min(end - lag));
            if wish.before <= self.plan.now {
                continue;
            }
            let mut nodes = site.partition(scope.partition).nodes.clone();
            nodes.retain(|node| tastes.lag_on(site, *node) <= lag);
            let found = self.search.earliest(&self.plan, wish, &nodes);
            if let Some(slot) = found.filter(|slot| self.may_take(shape, slot)) {
                end = slot.start + shape.lag(site, &slot.allocation);
                best = Some(slot);
            }
        }
        best
    }

    fn may_take(&mut self, shape: &Shape, slot: &Slot) -> bool {
        self.allows(shape, slot)
            && (slot.start > self.plan.now || self.clears_promises(shape, slot, &[]))
    }

    /// Another start at once, if this one would take hardware that is scarce from jobs behind it
    /// that gain more there.
    fn sparing_rivals(&mut self, turn: Rank, shape: &Shape, slot: &Slot) -> Option<Slot> {
        let (state, site, now) = (self.state, self.plan.site, self.plan.now);
        let first = slot.allocation.shares.first()?.node;
        let (class, partition) = (site.class_of(first), slot.allocation.partition);
        let (own, hardware) = (shape.speedup_on(site, class), shape.hardware_on(site, class)?);
        let uses_gpus = shape.request.uses_gpus();
        let units = |it: &Shape| if uses_gpus { it.size.gpus.max(1) } else { it.size.cpus };
        let is_keener = |other: &Shape| {
            let mut partitions = other.scopes.iter().map(|it| &site.partition(it.partition).nodes);
            other.speedup_on(site, class) * 10 > own * 11
                && other.request.uses_gpus() == uses_gpus
                && other.could_use(site, first)
                && partitions.any(|nodes| nodes.binary_search(&first).is_ok())
        };
        let behind = |other: &Shape| {
            let next = |after: &Rank| state.queue.next_twin(other, *after);
            let first = next(&turn).filter(|it| !state.is_held_back(now, it.job));
            std::iter::successors(first, next).take(MOST_RIVALS).count() as u64
        };
        let rivals = state.queue.choosy().filter(|other| is_keener(other));
        let wanted: u64 = rivals.map(|other| behind(other) * units(other)).sum();
        (wanted > 0).then_some(())?;

        let is_such =
            |node: &NodeId| shape.hardware_on(site, site.class_of(*node)) == Some(hardware);
        let (such, others): (Vec<_>, Vec<_>) =
            site.partition(partition).nodes.iter().copied().partition(is_such);
        let free = |node: NodeId| match self.plan.load(node) {
            load if !load.takes_work() => 0,
            load if uses_gpus => Room::of(site.node(node), load, now, now).gpu_milli() / 1000,
            load => load.free_now(CPUS),
        };
        (wanted + units(shape) > such.into_iter().map(free).sum()).then_some(())?;
        let scope = *shape.scopes.iter().find(|scope| scope.partition == partition)?;
        let wish = Wish::new(shape, scope, shape.reach(None), now + Span(1));
        let other = self.search.earliest(&self.plan, wish, &others)?;
        // It is not sent where it would run out of time.
        let fastest = shape.request.wants().paces.iter().map(|it| it.run_s).min().unwrap_or(0);
        let run = Span::seconds(fastest.into()) + shape.lag(site, &other.allocation);
        // Nor away from its data. A mere preference gives way, or every job would have one.
        let fetching = |slot: &Slot| -> i64 {
            site.dataset_uses(&shape.request, &slot.allocation).iter().map(|it| it.transfer.0).sum()
        };
        let loses_nothing = fetching(&other) <= fetching(slot);
        (run < shape.window && loses_nothing && self.may_take(shape, &other)).then_some(other)
    }
}
