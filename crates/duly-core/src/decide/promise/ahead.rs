//! The jobs that a new promise must be planned behind.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::super::pass::Pass;
use super::ready::Unbounded;
use crate::plan::{CPUS, FIRST_POOL, MEMORY, Wish};
use crate::shape::{FOREVER, Shape};
use crate::state::Rank;
use crate::{GPU, Limit, Resource, Size, Slot, Span, Time};

/// How many of the jobs ahead are planned one by one. In a deeper queue, their work is summed.
const PLANNED_AHEAD: (usize, usize) = (10, 200);
/// Each costs a search, so on many nodes they are fewer: their count times the nodes' is at most this.
const NODES_SEARCHED: usize = 200_000;

/// The partition that work is measured against: its CPUs, memory and GPUs.
struct Capacity([u64; 3]);

impl Capacity {
    /// For how many milliseconds this work would fill it, by the scarcest resource.
    fn time_for(&self, work: [u128; 3]) -> u128 {
        let times =
            work.into_iter().zip(self.0).filter_map(|(work, all)| work.checked_div(all.into()));
        times.max().unwrap_or(0)
    }

    fn time_for_job(&self, size: Size, length: Span) -> u128 {
        let amounts = [size.cpus, size.memory_mib, size.gpus];
        let work = |it: usize| u128::from(amounts[it].min(self.0[it])) * length.0.max(0) as u128;
        self.time_for(std::array::from_fn(work))
    }
}

impl<'s> Pass<'s> {
    /// Returns the time before which those that are too many to plan leave no room.
    pub(super) fn plan_jobs_ahead(&mut self, rank: Rank, own: &Shape) -> Result<Time, Unbounded> {
        let (state, site) = (self.state, self.plan.site);
        if site.slots_persist() {
            let others =
                state.slots.iter().filter(|(it, _)| **it != rank && !state.is_promised(it.job));
            others.for_each(|(_, held)| self.plan.reserve(&held.slot, held.shape.window));
        }
        let competes = self.competes_with(own);
        let heads = state.queue.heads().take_while(|(head, _)| *head < rank);
        let lanes = Vec::from_iter(heads.filter(|(_, shape)| competes(shape)));
        let ahead = self.count_ahead(&lanes, rank, competes);
        let count = ahead.iter().map(|(_, jobs)| jobs).sum::<i128>() as usize;
        let planned = (NODES_SEARCHED / site.cluster.nodes.len().max(1))
            .clamp(PLANNED_AHEAD.0, PLANNED_AHEAD.1);
        let endless = self.plan_first(&lanes, rank, planned);
        if count <= planned {
            return Ok(Time::MIN);
        }
        let is_endless = |shape: &Shape| shape.request.time_limit() == Limit::Unlimited;
        if ahead.iter().filter(|(it, _)| is_endless(it)).map(|(_, jobs)| jobs).sum::<i128>()
            > endless
        {
            return Err(Unbounded::Endless);
        }
        let Some(partition) = own.scopes.first().map(|scope| scope.partition) else {
            return Ok(self.plan.now);
        };
        let totals = &site.partition_totals[partition.index()];
        let resources = [Resource::Cpu, Resource::Memory, Resource::Gres(GPU.into(), None)];
        let capacity = Capacity(resources.map(|it| totals.get(&it).copied().unwrap_or(0)));
        let waiting =
            ahead.iter().map(|(it, jobs)| capacity.time_for_job(it.size, it.window) as i128 * jobs);
        // The jobs ahead can use none of what runs there, or is promised.
        let promised = self.promises.jobs.iter().filter_map(|it| {
            let held =
                Some(&it.slot.as_ref()?.allocation).filter(|held| held.partition == partition)?;
            (it.shape.window < Span(FOREVER.0 / 2))
                .then(|| capacity.time_for_job(site.size_of(held), it.shape.window))
        });
        let running = capacity.time_for(self.work_running_on(&site.partition(partition).nodes));
        let work = waiting.sum::<i128>() as u128 + promised.sum::<u128>() + running;
        Ok(self.plan.now + Span(work.try_into().unwrap_or(i64::MAX)))
    }

    fn competes_with<'a>(&self, own: &'a Shape) -> impl Fn(&Shape) -> bool + use<'a> {
        let site = self.plan.site;
        let is_own = |node| {
            own.scopes
                .iter()
                .any(|it| site.partition(it.partition).nodes.binary_search(node).is_ok())
        };
        let overlaps =
            Vec::from_iter(site.cluster.partitions.iter().map(|it| it.nodes.iter().any(is_own)));
        move |shape| {
            let shares_nodes = shape.reservation == own.reservation
                && shape.scopes.iter().any(|it| overlaps[it.partition.index()]);
            shares_nodes
                || shape
                    .licences
                    .iter()
                    .any(|it| own.licences.iter().any(|own| own.pool == it.pool))
        }
    }

    /// Counts of jobs by shape, without reading them. An array's further tasks are added, and
    /// promised jobs taken off again, in rows of their own.
    fn count_ahead(
        &self,
        lanes: &[(Rank, &'s Shape)],
        rank: Rank,
        competes: impl Fn(&Shape) -> bool,
    ) -> Vec<(&'s Shape, i128)> {
        let state = self.state;
        let of_lanes =
            lanes.iter().map(|(_, it)| (*it, state.queue.twins_before(it, rank) as i128));
        let arrays = state
            .arrays
            .values()
            .flat_map(|array| &array.waiting)
            .filter(|id| !state.is_promised(**id));
        let corrections = arrays.chain(&state.promised).filter_map(|id| {
            let record = state.jobs.get(id)?;
            let it = record.waiting.as_ref().filter(|it| it.rank < rank && competes(&it.shape))?;
            let tasks =
                if record.job.promise.is_some() { 0 } else { i128::from(record.job.count()) };
            state.queue.holds(&it.shape, it.rank).then_some((&*it.shape, tasks - 1))
        });
        of_lanes.chain(corrections).collect()
    }

    /// Plans the first `most` in their order. Returns how many of them have no time limit.
    fn plan_first(&mut self, lanes: &[(Rank, &Shape)], rank: Rank, mut most: usize) -> i128 {
        let (state, mut endless) = (self.state, 0);
        let mut next: BinaryHeap<_> =
            lanes.iter().map(|(head, _)| *head).zip(0..).map(Reverse).collect();
        while let Some(Reverse((other, lane))) = next.pop().filter(|it| most > 0 && it.0.0 < rank) {
            let shape: &Shape = lanes[lane as usize].1;
            next.extend(state.queue.next_twin(shape, other).map(|twin| Reverse((twin, lane))));
            let job = state.job(other.job).filter(|job| job.promise.is_none());
            let tasks = job.map_or(0, |job| job.count() as usize).min(most);
            (0..tasks).for_each(|_| self.plan_one_ahead(shape));
            most -= tasks;
            endless +=
                if shape.request.time_limit() == Limit::Unlimited { tasks as i128 } else { 0 };
        }
        endless
    }

    fn work_running_on(&self, nodes: &[crate::NodeId]) -> [u128; 3] {
        let mut work = [0; 3];
        for &node in nodes {
            let left = |track| {
                self.state.loads[node.index()].work_left(track, self.plan.now, Span(FOREVER.0 / 2))
            };
            let gpus = (FIRST_POOL..)
                .zip(&self.plan.site.node(node).pools)
                .filter(|(_, it)| *it.name == *GPU);
            let own = [left(CPUS), left(MEMORY), gpus.map(|(track, _)| left(track)).sum()];
            work.iter_mut().zip(own).for_each(|(sum, own)| *sum += own);
        }
        work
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
