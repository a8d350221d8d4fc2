//! Finding the earliest time at which a job fits, and where.
//!
//! The search sweeps forward in time. Each node is looked at again only when it could take more
//! of the job than it last offered, so the cost follows the changes up to the answer.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use smallvec::SmallVec;

use super::packing::{self, Room, Seat};
use super::seats::Sitter;
use super::{CPUS, FIRST_POOL, Load, MEMORY, Plan, Reach, nearness};
use crate::shape::{Cost, Fit, Offer, Offers, Portion, Scope, Shape};
use crate::{Allocation, Company, GpuPart, GpuSet, NodeId, Slot, Span, Time};

/// Buffers that one pass uses for all of its searches.
#[derive(Default)]
pub(crate) struct Search {
    candidates: SmallVec<[Candidate; 1]>,
    /// When to look at a candidate again.
    agenda: BinaryHeap<Reverse<(Time, usize)>>,
    /// The candidates that were looked at for the present time.
    fresh: SmallVec<[usize; 2]>,
    offers: Offers,
    tally: Tally,
    pub(super) few: Vec<NodeId>,
    /// What victims would lose on each node, while a search counts on preempting them.
    pub lost_work: BTreeMap<NodeId, u64>,
}

struct Candidate {
    node: NodeId,
    /// What it offered at `seen`. Until its turn on the agenda, it offers no more than this.
    portion: Option<Portion>,
    seen: Time,
}

/// The sum of the candidates' offers.
#[derive(Default)]
struct Tally {
    nodes: i64,
    tasks: i64,
    gpus: i64,
}

impl Tally {
    fn count(&mut self, portion: Option<Portion>, sign: i64) {
        if let Some(portion) = portion {
            self.nodes += sign;
            self.tasks += sign * i64::from(portion.tasks);
            self.gpus += sign * i64::from(portion.gpus);
        }
    }

    fn might_hold(&self, shape: &Shape) -> bool {
        let spread = &shape.spread;
        self.nodes >= spread.min_nodes.into()
            && self.tasks >= spread.total.tasks.into()
            && self.gpus >= spread.total.gpus.into()
    }
}

/// What is being searched for: a start from now and from `from`, and before `before`.
#[derive(Clone, Copy)]
pub(crate) struct Wish<'a> {
    pub shape: &'a Shape,
    pub scope: Scope,
    pub reach: Reach,
    pub from: Time,
    pub before: Time,
    /// Whether it may count on suspending others.
    pub may_suspend: bool,
    /// Of a range of nodes, it takes no more than it must.
    pub takes_fewest: bool,
}

impl<'a> Wish<'a> {
    pub fn new(shape: &'a Shape, scope: Scope, reach: Reach, before: Time) -> Self {
        Self {
            shape,
            scope,
            reach,
            from: Time::MIN,
            before,
            may_suspend: true,
            takes_fewest: false,
        }
    }
}

struct Quest<'a, 's> {
    plan: &'a Plan<'s>,
    shape: &'a Shape,
    scope: Scope,
    reach: Reach,
    before: Time,
    takes_fewest: bool,
    company: Option<&'a Company>,
    shards: Option<GpuPart>,
    /// The CPUs and the memory that it leaves beside each free GPU.
    spared: Option<(u64, u64)>,
}

impl Quest<'_, '_> {
    fn node(&self, node: NodeId) -> Option<(&Load, &Fit)> {
        Some((self.plan.load(node), self.shape.fit(self.plan.site.class_of(node))?))
    }

    /// The first time from `from` that the node's reservations allow.
    fn allowed(&self, node: NodeId, from: Time) -> Option<Time> {
        self.plan.site.calendar.next_start(node, self.shape.reservation, from, self.reach)
    }

    fn offer(&self, node: NodeId, start: Time) -> Option<Portion> {
        let (load, fit) = self.node(node).filter(|_| self.allowed(node, start) == Some(start))?;
        let end = self.reach.end(start);
        if load.is_plain_for(self.company) && self.spared.is_none() {
            return fit.offer(self.scope.useful, |track| load.free_during(track, start, end));
        }
        let joined = self.joinable(node, start).map(|(sitter, _)| sitter.gpu_track());
        let spared = self.spared_on(node, start, end);
        let free = |track: usize| {
            let free = load.free_during(track, start, end).max((joined == Some(track)).into());
            free.saturating_sub(spared.get(track).copied().unwrap_or(0))
        };
        fit.offer(self.scope.useful, free).filter(|_| load.welcomes(self.company, start, end))
    }

    /// By track. No GPU is kept more than its even part of the node.
    fn spared_on(&self, node: NodeId, start: Time, end: Time) -> [u64; FIRST_POOL] {
        let (own, mut spared) = (self.plan.site.node(node), [0; FIRST_POOL]);
        if let Some((cpus, memory_mib)) = self.spared.filter(|_| own.gpu_count() > 0)
            && self.plan.is_kept_for_gpus(node)
        {
            let free = Room::of(own, self.plan.load(node), start, end).whole_gpus;
            spared[CPUS] = free * cpus.min(u64::from(own.cpus) / own.gpu_count());
            spared[MEMORY] = free * memory_mib.min(own.memory_mib / own.gpu_count());
        }
        spared
    }

    /// For a job with a share of a GPU, if it would have no more than that on the node.
    fn seat(&self, node: NodeId) -> Option<Seat> {
        let (part, (load, fit)) = (self.shards?, self.node(node)?);
        if let Some((sitter, device)) = self.joinable(node, self.plan.now) {
            return Some(Seat {
                taken: sitter.sharding.milli(sitter.shards),
                left: load.left_of_gpu(device)?,
            });
        }
        let mut usable = self
            .plan
            .site
            .node(node)
            .shardings()
            .filter(|it| fit.draws_on(FIRST_POOL + it.gpu_pool as usize));
        usable.find_map(|it| Some(Seat { taken: it.milli(part.on(&it)?), left: it.milli(it.each) }))
    }

    /// A GPU that is shared already can be joined only by a job that starts now.
    fn joinable(&self, node: NodeId, start: Time) -> Option<(Sitter<'_>, u32)> {
        let shards = self.shards.filter(|_| start == self.plan.now)?;
        let (load, fit) = self.node(node)?;
        load.joinable(fit, (self.company, shards), (start, self.reach.end(start)))
    }

    /// No time before this, from `from` on, lets the node take the portion. The bound is exact
    /// unless a need draws on several pools, a GPU can be joined, or something is kept for GPUs.
    fn earliest(&self, node: NodeId, portion: Portion, mut from: Time) -> Option<Time> {
        loop {
            let free = self.earliest_free(node, portion, from)?;
            let load = self.plan.load(node);
            let welcome = match load.is_plain_for(self.company) {
                true => free,
                false => load.next_welcome(self.company, (free, self.before), self.reach)?,
            };
            from = self.allowed(node, welcome).filter(|time| *time < self.before)?;
            if from == free {
                return Some(from);
            }
        }
    }

    fn earliest_free(&self, node: NodeId, portion: Portion, from: Time) -> Option<Time> {
        if self.joinable(node, from).is_some() {
            return Some(from);
        }
        let (load, fit) = self.node(node)?;
        let (mut start, mut agreed) = (from, 0);
        for need in fit.needs.iter().cycle() {
            if agreed == fit.needs.len() {
                break;
            }
            if let Some(track) = need.only_track() {
                let fits =
                    load.earliest(track, start, self.before, self.reach, need.amount(portion))?;
                if fits > start {
                    (start, agreed) = (fits, 0);
                }
            }
            agreed += 1;
        }
        Some(start)
    }

    /// The next time at which the candidate might offer more than it did.
    fn next_gain(&self, candidate: &Candidate) -> Option<Time> {
        let (load, fit) = self.node(candidate.node)?;
        let mut wanted = self.scope.useful;
        match candidate.portion {
            Some(portion) if portion == fit.most => return None,
            Some(portion) if portion.gpus == fit.most.gpus => wanted.tasks = portion.tasks + 1,
            _ => {}
        }
        let allowed = self.allowed(candidate.node, candidate.seen)?;
        let from = if allowed > candidate.seen { allowed } else { load.next_rise(candidate.seen)? };
        self.earliest(candidate.node, wanted, from)
    }
}

impl Search {
    /// The earliest slot on `nodes`, which are ascending.
    #[inline]
    pub fn earliest(&mut self, plan: &Plan, wish: Wish, nodes: &[NodeId]) -> Option<Slot> {
        match wish.shape.cost_cap {
            None => self.soonest(plan, wish, nodes),
            Some(cap) => self.affordable(plan, wish, nodes, cap),
        }
    }

    /// Whatever it costs.
    pub fn soonest(&mut self, plan: &Plan, wish: Wish, nodes: &[NodeId]) -> Option<Slot> {
        if wish.shape.licences.is_empty() {
            return self.sweep_few(plan, wish, nodes, plan.now.max(wish.from));
        }
        let (partition, licences) = (wish.scope.partition, wish.shape.licences.clone());
        let licences = Allocation { partition, shares: Default::default(), licences };
        let mut from = plan.now.max(wish.from);
        loop {
            from = plan.earliest_for(&licences, from, wish.reach)?;
            let slot = self.sweep_few(plan, wish, nodes, from)?;
            if std::mem::replace(&mut from, slot.start) == slot.start {
                return Some(slot);
            }
        }
    }

    pub(super) fn sweep(
        &mut self,
        plan: &Plan,
        wish: Wish,
        nodes: &[NodeId],
        from: Time,
    ) -> Option<Slot> {
        let Wish { shape, scope, reach, before, takes_fewest, .. } = wish;
        let (company, shards) = (shape.key.company.as_deref(), shape.request.gpu_part());
        let spared = shape.spares_gpus.then(|| plan.beside_a_gpu()).flatten();
        let mut quest =
            Quest { plan, shape, scope, reach, before, takes_fewest, company, shards, spared };
        self.enlist(&mut quest, nodes, from);
        while let Some(&Reverse((start, _))) = self.agenda.peek() {
            self.fresh.clear();
            while let Some(&Reverse((time, index))) = self.agenda.peek()
                && time == start
            {
                self.agenda.pop();
                self.look(&quest, index, start);
            }
            if let Some(allocation) = self.try_at(&quest, start) {
                return Some(Slot { start, allocation });
            }
            for &index in &self.fresh {
                let gain = quest.next_gain(&self.candidates[index]);
                self.agenda.extend(gain.map(|time| Reverse((time, index))));
            }
        }
        None
    }

    fn enlist(&mut self, quest: &mut Quest, nodes: &[NodeId], from: Time) {
        self.candidates.clear();
        self.agenda.clear();
        self.tally = Tally::default();
        let (plan, shape, useful) = (quest.plan, quest.shape, quest.scope.useful);
        let only_required = shape.required.len() >= shape.spread.max_nodes as usize;
        for &node in nodes {
            let ruled_out = shape.excludes(node) || (only_required && !shape.requires(node));
            let from = plan
                .load(node)
                .usable_from(plan.now)
                .map(|it| it.max(from))
                .filter(|from| !ruled_out && *from < quest.before);
            let Some(time) = from.and_then(|from| quest.earliest(node, useful, from)) else {
                continue;
            };
            // Once one node can take the whole job, no later time is of interest.
            if shape.spread.max_nodes == 1 && time + Span(1) < quest.before {
                let is_exact = quest.offer(node, time).is_some();
                quest.before = if is_exact { time + Span(1) } else { quest.before };
            }
            self.agenda.push(Reverse((time, self.candidates.len())));
            self.candidates.push(Candidate { node, portion: None, seen: Time::MIN });
        }
    }

    fn look(&mut self, quest: &Quest, index: usize, start: Time) {
        let candidate = &mut self.candidates[index];
        if candidate.seen != start {
            self.tally.count(candidate.portion, -1);
            candidate.portion = quest.offer(candidate.node, start);
            candidate.seen = start;
            self.tally.count(candidate.portion, 1);
            self.fresh.push(index);
        }
    }

    fn try_at(&mut self, quest: &Quest, start: Time) -> Option<Allocation> {
        let Quest { plan, shape, scope, .. } = quest;
        if !self.tally.might_hold(shape) {
            return None;
        }
        self.offers.clear();
        for index in 0..self.candidates.len() {
            let Candidate { node, portion: Some(_), .. } = self.candidates[index] else { continue };
            let (load, fit) = quest.node(node)?;
            // An older offer may since have run into a slot or a reservation, or was for now only.
            if load.has_slots()
                || !plan.site.calendar.on(node).is_empty()
                || quest.shards.is_some()
                || quest.spared.is_some()
            {
                self.look(quest, index, start);
            }
            let cost = Cost {
                lost_work: self.lost_work.get(&node).copied().unwrap_or(0),
                dislike: shape
                    .tastes
                    .as_ref()
                    .map(|it| it.dislike(plan.site, node))
                    .unwrap_or_default(),
                is_crowded: (fit.squeezed.iter()).any(|&(track, rate)| {
                    load.free_during(track, start, quest.reach.end(start)) < rate
                }),
                wastes_gpu: quest.shards.is_some() && quest.seat(node).is_none(),
                opens_gpu: quest.shards.is_some() && quest.joinable(node, start).is_none(),
                weight: fit.weight,
                strands_gpus: fit.strands_gpus,
                free_cpus: load.free_now(CPUS) as u32,
                ..Cost::default()
            };
            let offer = |portion| Offer { node, portion, is_required: shape.requires(node), cost };
            if let Some(portion) = self.candidates[index].portion {
                self.offers.push(offer(portion));
            }
        }
        let spread = if quest.takes_fewest { shape.spread.on_fewest_nodes() } else { shape.spread };
        // Closeness is not worth more victims, unless the job asked for it.
        let seeks_closeness = self.lost_work.is_empty() || shape.request.switches.is_some();
        let is_close =
            !plan.site.switch_of.is_empty() && shape.spread.max_nodes > 1 && seeks_closeness;
        let widest = plan.site.partition(scope.partition).max_nodes.unwrap_or(u32::MAX);
        let choose = |offers: &mut Offers| {
            let is_chosen = match is_close {
                true => shape.choose_close(plan.site, &spread, offers),
                false => spread.choose(offers, shape.request.required_nodes.len()),
            };
            is_chosen && offers.len() <= widest as usize
        };
        let end = quest.reach.end(start);
        if self.offers.len() > 1 && start == plan.now && plan.site.policy.economy.packs() {
            packing::weigh(plan, shape, &mut self.offers, end, |node| quest.seat(node));
        }
        let is_near = quest.company.filter(|it| it.seeks_any()).is_some_and(|company| {
            nearness::measure(plan, company, &mut self.offers, start, end);
            self.lost_work.is_empty()
                && nearness::choose_near(&mut self.offers, spread.wanted_nodes as usize, choose)
        });
        let is_liked = !is_near
            && shape.tastes.is_some()
            && self.lost_work.is_empty()
            && nearness::choose_liked(&mut self.offers, spread.wanted_nodes as usize, choose);
        if !is_near && !is_liked && !choose(&mut self.offers) {
            return None;
        }
        let free = |node, track| plan.load(node).free_during(track, start, end);
        let mut allocation = shape.allocate(plan.site, scope.partition, &self.offers, free);
        if quest.shards.is_some() {
            for share in allocation.iter_mut().flat_map(|it| &mut it.shares) {
                if let Some((sitter, device)) = quest.joinable(share.node, start) {
                    share.take_shards(plan.site.node(share.node), sitter.sharding, sitter.shards);
                    share.gpus = GpuSet(1 << device);
                }
            }
        }
        allocation
    }
}
