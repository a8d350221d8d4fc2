//! Making room for a job by preempting others: where, whom, and when to tell them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::pass::Pass;
use crate::plan::{Plan, Wish, divide, kept_until};
use crate::shape::{Bulk, Portion, Shape};
use crate::site::Site;
use crate::state::{HeldSlot, Rank};
use crate::{
    Allocation, Fact, Job, JobId, NodeId, PreemptBy, PreemptMode, Preemptible, Run, Slot, Span,
    Stop, StopCause, Suspension, Time,
};

/// A running job that could make way.
#[derive(Clone)]
pub(super) struct Victim<'s> {
    pub job: &'s Job,
    terms: Preemptible,
    /// What it would give up, and what it would go on holding if it is suspended.
    freed: Allocation,
    pub kept: Option<Allocation>,
    /// From being told until it has.
    pub notice: Span,
    /// When it would have given that up.
    pub leaves: Time,
    /// When the plan has it back as things stand.
    pub release_by: Time,
    /// CPUs and GPUs times the seconds of work that it would lose, and one for the trouble.
    pub loss: u64,
}

impl<'s> Victim<'s> {
    /// One that saves, and goes on elsewhere.
    pub fn moving(
        job: &'s Job,
        run: &Run,
        grace: Span,
        (notice, leaves): (Span, Time),
        loss: u64,
    ) -> Self {
        let terms =
            Preemptible { mode: PreemptMode::Checkpoint, guaranteed_runtime: Span::ZERO, grace };
        let freed = Allocation { licences: Vec::new(), ..run.allocation.clone() };
        Self { job, terms, freed, kept: None, notice, leaves, release_by: run.release_by, loss }
    }

    /// As it would be if no other slot counted on it.
    pub fn unclaimed(&self, site: &Site) -> Self {
        let Some(run) = &self.job.run else { return self.clone() };
        let frees_gpus = site.cluster.settings.preemption.suspend_hooks.is_some();
        let is_suspended = self.terms.mode == PreemptMode::Suspend;
        let kept = is_suspended.then(|| divide(site, &run.allocation, frees_gpus).1);
        Self { kept, release_by: run.release_by, ..self.clone() }
    }

    /// Makes a plan count on it leaving, or with a `sign` of -1 no longer.
    pub fn count_in(&self, plan: &mut Plan, sign: i32) {
        let Self { leaves, release_by, .. } = *self;
        plan.change(&self.freed, |load, share| load.free_early(share, leaves, release_by, sign));
        let until = kept_until(plan.now);
        self.kept.iter().for_each(|kept| {
            plan.change(kept, |load, share| match sign > 0 {
                true => load.reserve(share, release_by, until),
                false => load.unreserve(share, release_by, until),
            });
        });
    }

    fn loss_for_each_cpu(&self) -> u64 {
        self.loss / self.freed.shares.iter().map(|share| u64::from(share.cpus)).sum::<u64>().max(1)
    }

    pub fn shares_a_node(&self, slot: &Slot) -> bool {
        let nodes = &slot.allocation.shares;
        self.freed
            .shares
            .iter()
            .any(|own| nodes.binary_search_by_key(&own.node, |it| it.node).is_ok())
    }
}

impl<'s> Pass<'s> {
    /// The earliest slot that preemption would win, with the victims that it needs.
    /// The plan is left as it was.
    pub fn slot_by_preempting(&mut self, wish: Wish) -> Option<(Slot, Vec<Victim<'s>>)> {
        let state = self.state;
        let running = state.guests.iter().filter_map(|id| state.job(*id));
        self.slot_without(running.filter_map(|job| self.as_victim(job, wish)).collect(), wish)
    }

    /// The same, if any of the candidates could be made to leave.
    pub fn slot_without(
        &mut self,
        candidates: Vec<Victim<'s>>,
        wish: Wish,
    ) -> Option<(Slot, Vec<Victim<'s>>)> {
        let state = self.state;
        if candidates.is_empty() {
            return None;
        }
        self.search.lost_work = self.lost_work(wish.shape, &candidates);
        candidates.iter().for_each(|victim| self.count_on(victim, 1));
        let slot = self.search.earliest(
            &self.plan,
            wish,
            &state.site.partition(wish.scope.partition).nodes,
        );
        self.search.lost_work.clear();
        let (near, far): (Vec<_>, _) = candidates
            .into_iter()
            .partition(|it| slot.as_ref().is_some_and(|slot| it.shares_a_node(slot)));
        far.iter().for_each(|victim| self.count_on(victim, -1));
        let slot = slot?;
        let victims = self.fewest(near, &slot, wish.reach.end(slot.start));
        Some((slot, victims))
    }

    pub fn as_victim(&self, job: &'s Job, wish: Wish) -> Option<Victim<'s>> {
        let (site, now, run) = (self.plan.site, self.plan.now, job.run.as_deref()?);
        let own = (wish.scope.partition, wish.shape.footing());
        let terms_of = |job: &Job, run: &Run| {
            let has_right = site.may_preempt(own, &job.spec, run);
            has_right.then(|| site.preemptible(&job.spec, run.allocation.partition))?
        };
        let mut terms = terms_of(job, run)?;
        let mut unprotected = run.started + run.suspended_for + terms.guaranteed_runtime;
        // Its components would go with it, so each has a say.
        for other in self.state.components(job) {
            let Some(run) = other.run.as_deref().filter(|run| !run.is_leaving()) else { continue };
            let theirs = terms_of(other, run)?;
            if run.suspension.is_some() && run.run_time(now) < theirs.guaranteed_runtime {
                return None;
            }
            unprotected =
                unprotected.max(run.started + run.suspended_for + theirs.guaranteed_runtime);
            terms.grace = terms.grace.max(theirs.grace);
        }
        let is_suspended = terms.mode == PreemptMode::Suspend;
        if is_suspended && !wish.may_suspend {
            return None;
        }
        let notice = if is_suspended { Span::ZERO } else { site.stopping_time(terms.grace) };
        let leaves = now.max(unprotected) + notice;
        // One that a later slot counts on can still be had sooner.
        let claimed = self.claimed.get(&job.id).copied();
        let release_by = claimed.unwrap_or(run.release_by);
        let nodes = &site.partition(own.0).nodes;
        let is_in_reach =
            run.allocation.shares.iter().any(|share| nodes.binary_search(&share.node).is_ok());
        if leaves >= release_by.min(wish.before) || !is_in_reach {
            return None;
        }
        let (freed, kept) = match is_suspended {
            true => {
                let (freed, kept) = divide(site, &run.allocation, self.suspension_frees_gpus());
                // What it keeps must not be what a better job's slot counts on.
                let may_keep =
                    claimed.is_some() || self.plan.has_room(&kept, release_by, kept_until(now));
                may_keep.then_some((freed, claimed.is_none().then_some(kept)))?
            }
            false => (Allocation { licences: Vec::new(), ..run.allocation.clone() }, None),
        };
        Some(Victim {
            job,
            terms,
            freed,
            kept,
            notice,
            leaves,
            release_by,
            loss: loss(run, terms, now),
        })
    }

    /// A job with no slot has no start to be woken for, and yet may find a victim then.
    pub fn wake_at_next_unprotected(&mut self) {
        let (state, now) = (self.state, self.plan.now);
        let unprotected = |id: &JobId| {
            let job = state.job(*id)?;
            let run = job.run.as_ref()?;
            let terms = state.site.preemptible(&job.spec, run.allocation.partition)?;
            Some(run.started + run.suspended_for + terms.guaranteed_runtime)
                .filter(|time| *time > now)
        };
        state.guests.iter().filter_map(unprotected).min().inspect(|time| self.wake_at(*time));
    }

    /// Under preemption by QOS or rule, a job can outrank another and have no right to its victims. So
    /// a slot that victims are leaving for is laid in first, or they might have gone in vain.
    pub fn earmark_won_slots(&mut self) {
        let (state, site) = (self.state, self.plan.site);
        if site.cluster.settings.preemption.by != Some(PreemptBy::Qos) && !site.has_urgency {
            return;
        }
        for (rank, HeldSlot { shape, slot }) in &state.slots {
            let is_imminent =
                (self.plan.now..=self.plan.now + site.imminence()).contains(&slot.start);
            if is_imminent
                && !state.is_promised(rank.job)
                && !state.is_part(rank.job)
                && site.has_prey(slot.allocation.partition, shape.footing())
                && self.plan.can_keep(slot, shape.window)
            {
                self.plan.reserve(slot, shape.window);
                self.earmarked.insert(*rank);
            }
        }
    }

    pub fn lift_earmark(&mut self, rank: Rank) {
        if let Some(held) = self.earmarked.take(&rank).and_then(|rank| self.state.slots.get(&rank))
        {
            self.plan.unreserve(&held.slot, held.shape.window);
            self.openings.forget();
        }
    }

    fn suspension_frees_gpus(&self) -> bool {
        self.plan.site.cluster.settings.preemption.suspend_hooks.is_some()
    }

    pub fn count_on(&mut self, victim: &Victim, sign: i32) {
        victim.count_in(&mut self.plan, sign);
    }

    /// For each node, about what it would cost to make room there for its part of the job.
    fn lost_work(&self, shape: &Shape, candidates: &[Victim]) -> BTreeMap<NodeId, u64> {
        let mut on_node = BTreeMap::<NodeId, Vec<(&Victim, Bulk)>>::new();
        for victim in candidates {
            victim
                .freed
                .shares
                .iter()
                .for_each(|it| on_node.entry(it.node).or_default().push((victim, Bulk::of(it))));
        }
        let (now, spread) = (self.plan.now, &shape.spread);
        let cost = |(node, mut victims): (NodeId, Vec<(&Victim, Bulk)>)| {
            let fit = shape.fit(self.plan.site.class_of(node))?;
            let part = |all: u32, least: u32, most: u32| {
                all.div_ceil(spread.min_nodes).max(least).min(most)
            };
            let tasks = part(spread.total.tasks, spread.least.tasks, fit.most.tasks);
            let needed = fit.bulk(Portion {
                tasks,
                gpus: part(spread.total.gpus, spread.least.gpus, fit.most.gpus),
            });
            let mut free = self.plan.load(node).bulk(now, now + shape.window);
            let alone = victims
                .iter()
                .filter(|(_, bulk)| free.plus(*bulk).covers(needed))
                .map(|(it, _)| it.loss)
                .min();
            victims.sort_by_key(|(victim, _)| victim.loss_for_each_cpu());
            let mut together = 0_u64;
            for (victim, bulk) in victims {
                if !free.covers(needed) {
                    (free, together) = (free.plus(bulk), together.saturating_add(victim.loss));
                }
            }
            Some((node, together.min(alone.unwrap_or(u64::MAX))))
        };
        on_node.into_iter().filter_map(cost).collect()
    }

    /// Spares all that the slot can do without, the dearest first. Dearest is taken both in all and
    /// for each CPU, and the cheaper outcome is kept. The plan counts on each of the candidates
    /// before, and on none after.
    pub fn fewest(
        &mut self,
        mut candidates: Vec<Victim<'s>>,
        slot: &Slot,
        end: Time,
    ) -> Vec<Victim<'s>> {
        let mut best: Option<(u64, Vec<JobId>)> = None;
        for dearness in [|it: &Victim| it.loss, |it: &Victim| it.loss_for_each_cpu()] {
            candidates.sort_by_key(|victim| (Reverse(dearness(victim)), victim.job.id));
            let (mut needed, mut spared) = (Vec::new(), Vec::new());
            for victim in &candidates {
                self.count_on(victim, -1);
                if self.plan.has_room(&slot.allocation, slot.start, end) {
                    spared.push(victim);
                } else {
                    self.count_on(victim, 1);
                    needed.push(victim);
                }
            }
            spared.into_iter().for_each(|victim| self.count_on(victim, 1));
            let loss = needed.iter().fold(0, |sum, it| it.loss.saturating_add(sum));
            if best.as_ref().is_none_or(|(least, _)| loss < *least) {
                best = Some((loss, needed.iter().map(|victim| victim.job.id).collect()));
            }
        }
        candidates.iter().for_each(|victim| self.count_on(victim, -1));
        candidates.retain(|victim| {
            best.as_ref().is_some_and(|(_, needed)| needed.contains(&victim.job.id))
        });
        candidates
    }

    /// Plans the victims' leaving for the slot's start. Each is told only when it must be for
    /// that, so none goes for a job that still waits for something else.
    pub fn claim(&mut self, victims: Vec<Victim<'s>>, start: Time, by: JobId) {
        let now = self.plan.now;
        for mut victim in victims {
            victim.leaves = victim.leaves.max(start);
            self.count_on(&victim, 1);
            self.claimed.insert(victim.job.id, victim.leaves);
            let (job, Preemptible { mode, grace, .. }) = (victim.job.id, victim.terms);
            if victim.leaves - victim.notice > now {
                self.wake_at(victim.leaves - victim.notice);
            } else if mode == PreemptMode::Suspend {
                let frees_gpus = self.suspension_frees_gpus();
                self.note_suspension(&victim);
                self.plan.change(&victim.freed, |load, share| load.used_gpus.0 &= !share.gpus.0);
                let suspension =
                    Suspension { since: now, by: Some(by), is_held: false, frees_gpus };
                self.facts.push(Fact::Suspended { job, suspension });
                // Its return is planned by the next pass.
                self.wake_at(now);
            } else {
                let stop = Stop {
                    cause: StopCause::Preempted { by, mode },
                    at: now,
                    grace,
                    requeue: mode != PreemptMode::Cancel,
                };
                self.facts.push(Fact::StopRequested { job, stop, release_by: victim.leaves });
            }
        }
    }
}

fn loss(run: &Run, terms: Preemptible, now: Time) -> u64 {
    let lost = match terms.mode {
        PreemptMode::Suspend => Span::ZERO,
        PreemptMode::Checkpoint => terms.grace.min(run.run_time(now)),
        _ => run.run_time(now),
    };
    let width: u64 =
        run.allocation.shares.iter().map(|it| u64::from(it.cpus) + u64::from(it.gpus.len())).sum();
    width.saturating_mul(lost.as_seconds().max(0) as u64).saturating_add(1)
}
