//! The plan of one pass: every node's resources over time, with the slots laid in.
//!
//! It borrows the state's loads and copies a node only when it changes it.

mod afford;
mod holding;
mod load;
mod loads;
mod nearness;
mod openings;
mod packing;
mod search;
mod seats;
mod shortlist;
mod tenants;
mod track;
mod vacancies;

use std::cell::OnceCell;

pub(crate) use holding::{divide, each_held, each_share, kept_until, licence_node};
pub(crate) use load::{CPUS, FIRST_POOL, Load, MEMORY, capacity};
pub(crate) use loads::Loads;
pub(crate) use openings::Openings;
pub(crate) use packing::{Room, idle_among};
pub(crate) use search::{Search, Wish};
use smallvec::SmallVec;
pub(crate) use track::{Reach, Track};
use vacancies::Vacancies;

use crate::site::Site;
use crate::{Allocation, NodeId, Resource, Share, Slot, Span, State, Time, Usual};

#[derive(Clone)]
pub(crate) struct Plan<'s> {
    pub site: &'s Site,
    pub now: Time,
    pub usual: &'s Usual,
    state_loads: &'s Loads,
    drafts: Vec<Draft>,
    /// For each node, one more than its place among the drafts. It is empty until there is one.
    places: SmallVec<[u32; 4]>,
    /// How many jobs have been started on it.
    starts: usize,
    vacancies: OnceCell<Vacancies>,
    nodes_kept_for_gpus: OnceCell<usize>,
    beside_a_gpu: OnceCell<Option<(u64, u64)>>,
}

/// A copy of a load that the pass has changed.
#[derive(Clone)]
struct Draft {
    node: NodeId,
    load: Load,
    /// It may have room at times when the state's load has none, so its outline says nothing.
    has_gained: bool,
}

impl<'s> Plan<'s> {
    pub fn of(state: &'s State, now: Time) -> Self {
        let mut plan = Self {
            site: &state.site,
            now,
            usual: &state.learned.usual,
            state_loads: &state.loads,
            drafts: Vec::new(),
            places: SmallVec::new(),
            starts: 0,
            vacancies: OnceCell::new(),
            nodes_kept_for_gpus: OnceCell::new(),
            beside_a_gpu: OnceCell::new(),
        };
        let patience = state.cluster().settings.margins.cleanup.max(Span::seconds(1));
        state.loads.each_overdue(now, |node| {
            plan.draft(node).load.postpone(now, |due| expected_release(due, now, patience))
        });
        plan
    }

    /// CPUs are kept only beside the first GPUs, as many as the usual jobs would hold if they
    /// filled the cluster. Beside any more they would only stand idle.
    pub fn is_kept_for_gpus(&self, node: NodeId) -> bool {
        let count = || {
            let cpus = self.site.totals.get(&Resource::Cpu).copied().unwrap_or(0);
            let wanted = self.usual.gpus_beside(cpus);
            self.site.gpus_through.partition_point(|gpus| *gpus <= wanted)
        };
        node.index() < *self.nodes_kept_for_gpus.get_or_init(count)
    }

    pub fn take_as_usual(&mut self, usual: &'s Usual) {
        self.usual = usual;
        (self.vacancies, self.nodes_kept_for_gpus, self.beside_a_gpu) = Default::default();
    }

    fn beside_a_gpu(&self) -> Option<(u64, u64)> {
        *self.beside_a_gpu.get_or_init(|| self.usual.beside_a_gpu(self.now))
    }

    #[inline]
    fn drafted(&self, node: NodeId) -> Option<&Draft> {
        self.drafts.get((*self.places.get(node.index())? as usize).wrapping_sub(1))
    }

    #[inline]
    pub fn load(&self, node: NodeId) -> &Load {
        self.drafted(node).map_or_else(|| &self.state_loads[node.index()], |it| &it.load)
    }

    pub fn starts(&self) -> usize {
        self.starts
    }

    fn has_gained(&self, node: NodeId) -> bool {
        self.drafted(node).is_some_and(|it| it.has_gained)
    }

    fn draft(&mut self, node: NodeId) -> &mut Draft {
        self.places.resize(self.state_loads.len(), 0);
        let place = &mut self.places[node.index()];
        if *place == 0 {
            let load = self.state_loads[node.index()].clone();
            self.drafts.push(Draft { node, load, has_gained: false });
            *place = self.drafts.len() as u32;
        }
        &mut self.drafts[*place as usize - 1]
    }

    /// A small cluster has none: each of its nodes is read.
    fn vacancies(&self) -> Option<&Vacancies> {
        self.state_loads.is_outlined().then(|| self.vacancies.get_or_init(|| Vacancies::of(self)))
    }

    /// If not, no job can start there now.
    pub fn may_be_vacant(&self, node: NodeId) -> bool {
        self.vacancies().is_none_or(|it| it.has(node))
    }

    /// Whether so many are free now on these nodes, which are ascending.
    pub fn has_cpus_free(&self, nodes: &[NodeId], cpus: u64) -> bool {
        let free = |node: &NodeId| self.load(*node).free_now(CPUS);
        let Some(vacancies) = self.vacancies() else {
            return nodes.iter().map(free).sum::<u64>() >= cpus;
        };
        let own = vacancies.iter().map(|it| &it.node).filter(|it| nodes.binary_search(it).is_ok());
        own.map(free)
            .try_fold(cpus, |lacking, free| lacking.checked_sub(free).filter(|it| *it > 0))
            .is_none()
    }

    /// For any change but a start or a slot, which can only take room.
    pub fn change(&mut self, allocation: &Allocation, change: impl Fn(&mut Load, &Share)) {
        self.vacancies.take();
        each_share(self.site, allocation, |share| {
            let draft = self.draft(share.node);
            draft.has_gained = true;
            change(&mut draft.load, share)
        });
    }

    pub fn reserve(&mut self, slot: &Slot, window: Span) {
        each_share(self.site, &slot.allocation, |share| {
            self.draft(share.node).load.reserve(share, slot.start, slot.start + window);
            self.vacancies.get_mut().into_iter().for_each(|it| it.note_slot(share.node));
        });
    }

    pub fn unreserve(&mut self, slot: &Slot, window: Span) {
        each_share(self.site, &slot.allocation, |share| {
            self.draft(share.node).load.unreserve(share, slot.start, slot.start + window)
        });
    }

    pub fn pick_gpus(&self, allocation: &mut Allocation, end: Time) {
        for share in allocation.shares.iter_mut().filter(|share| !share.pools.is_empty()) {
            let (load, node) = (self.load(share.node), self.site.node(share.node));
            share.gpus =
                load.pick_gpus(node, share, (self.now, end), self.site.policy.economy.packs());
        }
    }

    /// Takes the resources from now until `end`.
    pub fn occupy(&mut self, allocation: &Allocation, end: Time) {
        self.starts += 1;
        each_share(self.site, allocation, |share| self.draft(share.node).load.occupy(share, end));
        if let Some(mut vacancies) = self.vacancies.take() {
            allocation.shares.iter().for_each(|share| vacancies.note_start(self, share.node));
            self.vacancies = vacancies.into();
        }
    }

    pub fn has_room(&self, allocation: &Allocation, start: Time, end: Time) -> bool {
        let mut has_room = true;
        each_share(self.site, allocation, |it| {
            has_room = has_room && self.load(it.node).has_room(it, start, end)
        });
        has_room
    }

    /// Whether a slot that is not laid in could be, for what is left of it.
    pub fn can_keep(&self, slot: &Slot, window: Span) -> bool {
        let start = slot.start.max(self.now);
        let is_usable = |share: &Share| {
            self.load(share.node).usable_from(self.now).is_some_and(|from| from <= start)
        };
        slot.allocation.shares.iter().all(is_usable)
            && self.has_room(&slot.allocation, start, slot.start + window)
    }

    /// The first time from `from` at which these very resources stay free.
    pub fn earliest_for(
        &self,
        allocation: &Allocation,
        mut from: Time,
        reach: Reach,
    ) -> Option<Time> {
        loop {
            let mut later = Some(from);
            each_share(self.site, allocation, |share| {
                later = later.and_then(|time| self.load(share.node).not_before(share, time, reach));
            });
            if std::mem::replace(&mut from, later?) == from {
                return Some(from);
            }
        }
    }

    pub fn is_overbooked(&self) -> bool {
        self.drafts.iter().map(|it| &it.load).any(|it| it.has_slots() && it.is_overbooked(self.now))
    }

    /// Whether every slot lies on ready nodes that have room for it.
    pub fn is_sound(&self) -> bool {
        let mut booked = self.drafts.iter().map(|it| &it.load).filter(|load| load.has_slots());
        booked.all(|load| load.takes_work() && !load.is_overbooked(self.now))
    }
}

/// When to expect resources that were `due` back and are still held. The wait doubles each time
/// that it is outlasted, so a stuck job causes few replans.
pub(crate) fn expected_release(due: Time, now: Time, mut patience: Span) -> Time {
    while due + patience <= now && patience < Span(i64::MAX) {
        patience = patience + patience;
    }
    due + patience
}
