//! What admission asks of the plan: the earliest slot that can be promised, and which promises
//! the plan cannot hold.

use std::collections::{BTreeMap, BTreeSet};

use super::super::pass::Pass;
use super::find::Bounds;
use super::ready::{self, Unbounded};
use crate::plan::Wish;
use crate::shape::{FOREVER, Shape};
use crate::state::Rank;
use crate::{JobId, Limit, Resource, Size, Slot, Span, State, Time};

/// How many of the jobs ahead are planned one by one. In a deeper queue, their work is summed.
const PLANNED_AHEAD: usize = 200;

/// Each with its promised time.
pub(crate) fn late_promises(state: &State, now: Time) -> BTreeMap<JobId, Time> {
    if state.promised.is_empty() {
        return BTreeMap::new();
    }
    let mut pass = Pass::new(state, now, None);
    pass.lay_promises(None);

    let late = pass.promises.jobs.iter().filter(|it| it.is_late());
    late.map(|it| (it.job.id, it.promise.by)).collect()
}

/// Those that are late and, unless slots `may_move`, those whose slots would.
pub(crate) fn unsettled_promises(state: &State, now: Time, may_move: bool) -> BTreeSet<JobId> {
    let mut pass = Pass::new(state, now, None);
    pass.lay_promises(None);
    let jobs = pass.promises.jobs.iter();
    let unsettled = jobs.filter(|it| it.is_late() || (!may_move && it.slot.as_deref() != it.old));
    unsettled.map(|it| it.job.id).collect()
}

/// The slot that the next pass would give a promised job.
pub(crate) fn promised_slot(state: &State, now: Time, id: JobId) -> Option<Slot> {
    let mut pass = Pass::new(state, now, None);
    pass.lay_promises(None);
    let assured = pass.promises.jobs.iter().find(|it| it.job.id == id)?;
    assured.slot.as_deref().cloned()
}

/// The earliest slot for a waiting job with no promise, behind every job that outranks it.
pub(crate) fn quote(state: &State, now: Time, id: JobId) -> Result<Slot, Unbounded> {
    quote_from(state, now, id, Time::MIN)
}

pub(crate) fn quote_from(
    state: &State,
    now: Time,
    id: JobId,
    from: Time,
) -> Result<Slot, Unbounded> {
    let record = state.jobs.get(&id).ok_or(Unbounded::NoPlace)?;
    let (job, waiting) = (&record.job, record.waiting.as_ref().ok_or(Unbounded::NoPlace)?);
    let (shape, ready) = (&*waiting.shape, ready::by(state, now, job, waiting)?);
    let mut pass = Pass::new(state, now, None);
    pass.lay_promises(Some(shape));
    pass.make_firm_plan();
    pass.lay_berths();
    let from = from.max(ready).max(pass.plan_jobs_ahead(waiting.rank, shape)?);
    let mut bounds = Bounds { job, shape, from, before: Time::MAX, old_start: None, class: None };
    // The jobs ahead may have counted on victims that this one cannot.
    if let Some(firm) = pass.promises.firm.take() {
        bounds.from = pass.find(bounds).ok_or(Unbounded::NoPlace)?.0.start;
        pass.promises.firm = Some(firm.clone());
        if let Some((slot, _)) = pass.find(bounds) {
            return foreseeable(slot, now);
        }
        (pass.plan, pass.claimed) = (firm, BTreeMap::new());
    }
    foreseeable(pass.find(bounds).ok_or(Unbounded::NoPlace)?.0, now)
}

fn foreseeable(slot: Slot, now: Time) -> Result<Slot, Unbounded> {
    (slot.start - now < Span(FOREVER.0 / 2)).then_some(slot).ok_or(Unbounded::Endless)
}

impl Pass<'_> {
    /// Returns the time before which those that are too many to plan leave no room.
    fn plan_jobs_ahead(&mut self, rank: Rank, own: &Shape) -> Result<Time, Unbounded> {
        let (state, site) = (self.state, self.plan.site);
        if site.slots_persist() {
            let others =
                state.slots.iter().filter(|(it, _)| **it != rank && !state.is_promised(it.job));
            others.for_each(|(_, held)| self.plan.reserve(&held.slot, held.shape.window));
        }
        let nodes_of = |shape: &Shape| -> Vec<_> {
            shape.scopes.iter().map(|it| &site.partition(it.partition).nodes).collect()
        };
        let own_nodes = nodes_of(own);
        let competes = |shape: &Shape| {
            let is_own = |node| own_nodes.iter().any(|own| own.binary_search(node).is_ok());
            let shares_nodes = shape.reservation == own.reservation
                && nodes_of(shape).into_iter().flatten().any(is_own);
            shares_nodes
                || shape
                    .licences
                    .iter()
                    .any(|it| own.licences.iter().any(|own| own.pool == it.pool))
        };
        let mut ahead = Vec::new();
        for (head, shape) in state.queue.heads().take_while(|(head, _)| *head < rank) {
            if competes(shape) {
                let lane =
                    std::iter::successors(Some(head), |it| state.queue.next_twin(shape, *it));
                let lane = lane.take_while(|it| *it < rank).filter(|it| !state.is_promised(it.job));
                ahead.extend(lane.map(|it| (it, shape)));
            }
        }
        ahead.sort_unstable_by_key(|(rank, _)| *rank);

        let (mut count, mut work, mut has_endless) = (0, 0_u128, false);
        for (rank, shape) in ahead {
            let tasks = state.job(rank.job).and_then(|job| job.tasks.as_ref());
            let tasks = tasks.map_or(1, |tasks| tasks.indexes.len() as usize);
            (count..PLANNED_AHEAD).take(tasks).for_each(|_| self.plan_one_ahead(shape));
            count += tasks;
            has_endless |= count > PLANNED_AHEAD && shape.request.time_limit() == Limit::Unlimited;
            work += tasks as u128 * self.share_of_time(shape.size, shape.window, own);
        }
        if count > PLANNED_AHEAD {
            // The jobs ahead can use none of what runs there, or is promised.
            let (now, partition) = (self.plan.now, own.scopes.first().map(|scope| scope.partition));
            let running = state
                .running_jobs()
                .filter_map(|job| job.run.as_ref())
                .map(|run| (&run.allocation, run.release_by - now));
            let promised = self
                .promises
                .jobs
                .iter()
                .filter_map(|it| Some((&it.slot.as_ref()?.allocation, it.shape.window)));
            let taken = running.chain(promised).filter(|(it, left)| {
                Some(it.partition) == partition && *left < Span(FOREVER.0 / 2)
            });
            work += taken
                .map(|(it, left)| self.share_of_time(site.size_of(it), left, own))
                .sum::<u128>();
        }
        match (count > PLANNED_AHEAD, has_endless) {
            (_, true) => Err(Unbounded::Endless),
            (true, _) => Ok(self.plan.now + Span(work.try_into().unwrap_or(i64::MAX))),
            (false, _) => Ok(Time::MIN),
        }
    }

    /// For how many milliseconds the job would fill `own`'s partition, by its scarcest resource.
    fn share_of_time(&self, size: Size, length: Span, own: &Shape) -> u128 {
        let site = self.plan.site;
        let Some(scope) = own.scopes.first() else { return 0 };
        let totals = &site.partition_totals[scope.partition.index()];
        let gpus = Resource::Gres(crate::GPU.into(), None);
        let amounts =
            [(Resource::Cpu, size.cpus), (Resource::Memory, size.memory_mib), (gpus, size.gpus)];
        let time = |(resource, amount): (Resource, u64)| {
            let total = *totals.get(&resource)?;
            (u128::from(amount.min(total)) * length.0.max(0) as u128).checked_div(total.into())
        };
        amounts.into_iter().filter_map(time).max().unwrap_or(0)
    }

    fn plan_one_ahead(&mut self, shape: &Shape) {
        let mut best = None;
        for &scope in shape.scopes.iter().filter(|scope| scope.class == shape.class) {
            let before = best.as_ref().map_or(Time::MAX, |(slot, _): &(Slot, _)| slot.start);
            let wish =
                Wish { from: self.plan.now, ..Wish::new(shape, scope, shape.reach(None), before) };
            best = self.find_nodes(wish, false).or(best);
        }
        let Some((slot, victims)) = best else { return };
        for mut victim in victims {
            victim.leaves = victim.leaves.max(slot.start);
            self.count_on(&victim, 1);
            self.claimed.insert(victim.job.id, victim.leaves);
        }
        self.plan.reserve(&slot, shape.window);
    }
}
