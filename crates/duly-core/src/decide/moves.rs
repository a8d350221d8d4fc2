//! Moving checkpointable jobs out of the way of one that waits.
//!
//! It comes after the walk, and takes only room that every slot can do without.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::pass::Pass;
use super::preempt::Victim;
use crate::plan::{Reach, Wish};
use crate::shape::Shape;
use crate::state::{MOVE_WINDOW, Rank};
use crate::{
    Allocation, Berth, Fact, Job, JobId, Limit, MoveOrder, Proportion, Resource, Share, Slot, Span,
    State, Stop, StopCause, Time, forecast,
};

/// Moves are sought for so many of the best jobs that hold a slot.
const MOST_HELPED: usize = 3;
const MOST_CANDIDATES: usize = 512;
const MOST_MOVED: usize = 64;
/// After each round, the jobs that had nowhere to go stay where they are.
const MOST_ROUNDS: usize = 4;

/// Moves that would let a job start sooner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clearing {
    pub start: Time,
    pub moves: Vec<MoveOrder>,
}

/// A running job that could be moved, as it would wait afterwards.
struct Mover<'s> {
    victim: Victim<'s>,
    rest: Arc<Shape>,
    /// From being told until it works again.
    pause: Span,
}

/// The moves that would help the job, whether or not the policy makes any, or has budget left.
pub(crate) fn clearing_for(state: &State, now: Time, id: JobId) -> Option<Clearing> {
    let rank = state.jobs.get(&id)?.waiting.as_ref()?.rank;
    (!state.movable.is_empty()).then_some(())?;
    let mut pass = Pass::new(state, now, None);
    pass.notes_slots = true;
    pass.plan_queue();
    pass.clearing(rank)
}

fn width(allocation: &Allocation) -> u64 {
    let gpus = |it: &Share| u64::from(it.gpus.len());
    allocation.shares.iter().map(|it| u64::from(it.cpus) + gpus(it)).sum()
}

impl<'s> Pass<'s> {
    #[cold]
    pub fn make_moves(&mut self) {
        let (state, now) = (self.state, self.plan.now);
        let packing = state.policy().economy.packing;
        if self.held.is_empty() || state.berths.values().any(|it| it.makes_way_for.is_some()) {
            return;
        }
        let next_round = state.moves.last().map(|last| last.at + packing.move_every.0);
        if let Some(time) = next_round.filter(|time| *time > now) {
            return self.wake_at(time);
        }
        let cpus = state.site.totals.get(&Resource::Cpu).copied().unwrap_or(0);
        let in_a_day = u128::from(cpus) * MOVE_WINDOW.as_seconds() as u128;
        let budget = in_a_day * u128::from(packing.move_budget.0) / u128::from(Proportion::WHOLE.0);
        let recent = || state.moves.iter().filter(|it| it.at + MOVE_WINDOW > now);
        let spent: u128 = recent().map(|it| u128::from(it.lost_cpu_s)).sum();

        for rank in Vec::from_iter(self.held.keys().copied().take(MOST_HELPED)) {
            let saved = (self.plan.clone(), self.pledges.clone());
            let Some(Clearing { moves, .. }) = self.clearing(rank) else { continue };
            if spent + moves.iter().map(|it| u128::from(it.lost_cpu_s)).sum::<u128>() > budget {
                (self.plan, self.pledges) = saved;
                recent().next().inspect(|oldest| self.wake_at(oldest.at + MOVE_WINDOW));
                continue;
            }
            moves.into_iter().for_each(|order| self.order(order, rank.job));
            // The next pass gives the job its new slot.
            return self.wake_at(now);
        }
    }

    fn order(&mut self, order: MoveOrder, by: JobId) {
        let (job, at) = (order.job, self.plan.now);
        let terms = self.state.job(job).and_then(|it| it.request.checkpointing());
        let grace = terms.map(|it| it.lead()).unwrap_or_default();
        let stop = Stop { cause: StopCause::Moved { by }, at, grace, requeue: true };
        let release_by = at + self.plan.site.stopping_time(grace);
        self.facts.push(Fact::MoveOrdered(Box::new(order)));
        self.facts.push(Fact::StopRequested { job, stop, release_by });
    }

    /// With an answer, the plan has the moves and the job's new slot. Without, it is as it was.
    fn clearing(&mut self, rank: Rank) -> Option<Clearing> {
        let state = self.state;
        // A task's start in this pass may have used up its array's throttle.
        self.may_start(state.job(rank.job)?).then_some(())?;
        let (old, shape) =
            (self.held.get(&rank)?.clone(), &*state.jobs.get(&rank.job)?.waiting.as_ref()?.shape);
        (!shape.key.is_of_components && old.start > self.plan.now + state.site.imminence())
            .then_some(())?;
        self.openings.forget();
        let running = state.movable.iter().filter_map(|id| state.job(*id));
        let movers = running.filter_map(|job| Some((job.id, self.as_mover(job)?)));
        let mut movers: BTreeMap<_, _> = movers.take(MOST_CANDIDATES).collect();
        for _ in 0..MOST_ROUNDS {
            (!movers.is_empty()).then_some(())?;
            let saved = self.plan.clone();
            match self.try_clearing(rank.job, shape, &old, &movers) {
                Ok(clearing) => return Some(clearing),
                Err(stuck) => {
                    self.plan = saved;
                    (!stuck.is_empty()).then_some(())?;
                    movers.retain(|id, _| !stuck.contains(id));
                }
            }
        }
        None
    }

    /// The error has the jobs without which another try might do.
    fn try_clearing(
        &mut self,
        id: JobId,
        shape: &Shape,
        old: &Slot,
        movers: &BTreeMap<JobId, Mover<'s>>,
    ) -> Result<Clearing, Vec<JobId>> {
        let (state, site) = (self.state, self.plan.site);
        let scope = shape.scopes.iter().find(|it| it.partition == old.allocation.partition);
        let latest = movers.values().map(|it| it.victim.leaves).max();
        let (&scope, latest) = scope.zip(latest).ok_or_else(Vec::new)?;
        let wish = Wish::new(shape, scope, shape.reach(None), old.start.min(latest + Span(1)));
        self.plan.unreserve(old, shape.window);
        let candidates = movers.values().map(|it| it.victim.clone()).collect();
        let (slot, victims) = self.slot_without(candidates, wish).ok_or_else(Vec::new)?;
        let moved: Vec<_> = victims.iter().filter_map(|it| movers.get(&it.job.id)).collect();

        // They might end by themselves well before their limits, which is all that the plan knows.
        let likely_end = |job: &Job| {
            let ran = job.run.as_ref()?.run_time(self.plan.now);
            Some(self.plan.now + Span(forecast::likely_run_time(state, job.id, ran)?.0 - ran.0))
        };
        let likely = moved.iter().map(|it| likely_end(it.victim.job).unwrap_or(Time::MAX)).max();
        let otherwise =
            old.start.min(likely.ok_or_else(Vec::new)?) + shape.lag(site, &old.allocation);
        let sooner = otherwise - (slot.start + shape.lag(site, &slot.allocation));
        let gain =
            (sooner.as_seconds().max(0) as u64).saturating_mul(shape.size.cpus + shape.size.gpus);
        let loss = moved.iter().fold(0, |sum, it| it.victim.loss.saturating_add(sum));
        self.unpledge(shape, old);
        let is_allowed = self.allows(shape, &slot);
        self.pledge(shape, old);
        if gain <= loss || moved.len() > MOST_MOVED || !is_allowed {
            return Err(Vec::new());
        }

        victims.iter().for_each(|victim| self.count_on(victim, 1));
        self.plan.reserve(&slot, shape.window);
        let (mut moves, mut stuck) = (Vec::new(), Vec::new());
        for mover in moved {
            match self.rehouse(mover, id) {
                Some(order) => moves.push(order),
                None => stuck.push(mover.victim.job.id),
            }
        }
        if stuck.is_empty() { Ok(Clearing { start: slot.start, moves }) } else { Err(stuck) }
    }

    /// Lays in a berth that is free from now, so that the job goes on as soon as it has saved. It
    /// is as large as the job's old place, and no slower.
    fn rehouse(&mut self, Mover { victim, rest, pause }: &Mover, by: JobId) -> Option<MoveOrder> {
        let (site, now, old) =
            (self.plan.site, self.plan.now, &victim.job.run.as_ref()?.allocation);
        let scope = *rest.scopes.iter().find(|scope| scope.partition == old.partition)?;
        let (span, lag) = (victim.notice + rest.window, rest.lag(site, old));
        let mut nodes = site.partition(old.partition).nodes.clone();
        nodes.retain(|node| rest.tastes.as_ref().is_none_or(|it| it.lag_on(site, *node) <= lag));
        let wish = Wish::new(rest, scope, Reach { span, ..rest.reach(None) }, now + Span(1));
        let slot = self.search.earliest(&self.plan, wish, &nodes)?;
        let (was, is) = (site.size_of(old), site.size_of(&slot.allocation));
        let is_alike = (was.nodes, was.tasks) == (is.nodes, is.tasks);
        (is_alike && self.clears_promises(rest, &slot, &[])).then_some(())?;
        self.plan.reserve(&slot, span);
        let berth = Berth { slot, until: now + span, makes_way_for: Some(by) };
        let lost_cpu_s = was.cpus.saturating_mul(pause.as_seconds() as u64);
        Some(MoveOrder { job: victim.job.id, berth, lost_cpu_s })
    }

    fn as_mover(&mut self, job: &'s Job) -> Option<Mover<'s>> {
        let (state, site, now) = (self.state, self.plan.site, self.plan.now);
        let (run, terms) = (job.run.as_deref()?, job.request.checkpointing()?);
        let is_tied = !job.spec.is_requeueable()
            || job.hold.is_some()
            || job.has_deadline()
            || job.request.reservation.is_some()
            || self.claimed.contains_key(&job.id)
            || state.has_promised_dependents(job);
        (!is_tied).then_some(())?;
        let (slices, ran) = (site.policy.economy.slices, run.run_time(now));
        let least = slices.least.0.max(terms.least_slice.unwrap_or_default());
        let least = least.max(site.guaranteed_runtime(&job.spec));
        if ran < least {
            self.wake_at(now + Span(least.0 - ran.0));
            return None;
        }
        let notice = site.stopping_time(terms.lead());
        let pause = terms.lead() + slices.restore.0 + site.cluster.settings.margins.launch;
        (now + notice + pause < run.release_by).then_some(())?;
        let left =
            job.request.time_limit().finite().map(|it| Span(it.0 - ran.0) + slices.restore.0);
        let left = left.map_or(Limit::Unlimited, Limit::Finite).min(job.request.time_limit());
        let whole = state.queue.shape(Arc::clone(&job.request), &job.spec, site);
        let rest = site.shape(whole.key_with_limit(left).keeping(state.company_of(job)));
        let opening = self.openings.get(&self.plan, run.allocation.partition, Span::ZERO);
        let has_place = rest.request.shards().is_some() || opening.might_hold(&rest);
        let loss =
            width(&run.allocation).saturating_mul(pause.as_seconds() as u64).saturating_add(1);
        let victim = Victim::moving(job, run, terms.lead(), (notice, now + notice), loss);
        has_place.then_some(Mover { victim, rest, pause })
    }
}
