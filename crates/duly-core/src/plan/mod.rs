//! The plan of one pass: every node's resources over time, with the slots laid in.
//!
//! It borrows the state's loads and copies a node only when it changes it.

mod afford;
mod holding;
mod load;
mod nearness;
mod openings;
mod packing;
mod search;
mod seats;
mod tenants;
mod track;

use std::cell::OnceCell;
use std::sync::Arc;

pub(crate) use holding::{divide, each_held, each_share, kept_until, licence_node};
pub(crate) use load::{CPUS, FIRST_POOL, Load, MEMORY, capacity};
pub(crate) use openings::Openings;
pub(crate) use packing::{Room, idle_in_racks};
pub(crate) use search::{Search, Wish};
use smallvec::SmallVec;
pub(crate) use track::{Reach, Track};

use crate::site::Site;
use crate::{Allocation, Node, NodeId, Share, Slot, Span, State, Time, Usual};

#[derive(Clone)]
pub(crate) struct Plan<'s> {
    pub site: &'s Site,
    pub now: Time,
    pub usual: &'s Usual,
    loads: SmallVec<[Draft<'s>; 4]>,
    /// How many jobs have been started on it.
    starts: usize,
    nodes_kept_for_gpus: OnceCell<usize>,
}

/// A load that is copied on its first change. Unlike a `Cow`, it is small while borrowed.
#[derive(Clone)]
struct Draft<'s> {
    original: &'s Load,
    copy: Option<Box<Load>>,
}

impl Draft<'_> {
    fn get(&self) -> &Load {
        self.copy.as_deref().unwrap_or(self.original)
    }

    fn edit(&mut self) -> &mut Load {
        self.copy.get_or_insert_with(|| Box::new(self.original.clone()))
    }
}

impl<'s> Plan<'s> {
    pub fn of(state: &'s State, now: Time) -> Self {
        match state.loads.len() {
            // An iterator is dear to open, and a small cluster's passes are many and short.
            count @ ..=8 => Self::new(state, (0..count).map(|it| &state.loads[it]), now),
            _ => Self::new(state, state.loads.iter(), now),
        }
    }

    fn new(state: &'s State, loads: impl Iterator<Item = &'s Arc<Load>>, now: Time) -> Self {
        let (site, usual) = (&*state.site, &state.learned.usual);
        let patience = site.cluster.settings.margins.cleanup.max(Span::seconds(1));
        let view = |load: &'s Arc<Load>| {
            let mut load = Draft { original: load, copy: None };
            if load.get().has_overdue(now) {
                load.edit().postpone(now, |due| expected_release(due, now, patience));
            }
            load
        };
        let loads = loads.map(view).collect();
        Self { site, now, usual, loads, starts: 0, nodes_kept_for_gpus: OnceCell::new() }
    }

    /// CPUs are kept only beside the first GPUs, as many as the usual jobs would hold if they
    /// filled the cluster. Beside any more they would only stand idle.
    pub fn is_kept_for_gpus(&self, node: NodeId) -> bool {
        let count = || {
            let nodes = &self.site.cluster.nodes;
            let wanted = self.usual.gpus_beside(nodes.iter().map(|it| u64::from(it.cpus)).sum());
            let less =
                |left: &mut u64, it: &Node| left.checked_sub(it.gpu_count()).map(|it| *left = it);
            nodes.iter().scan(wanted, less).count()
        };
        node.index() < *self.nodes_kept_for_gpus.get_or_init(count)
    }

    pub fn load(&self, node: NodeId) -> &Load {
        self.loads[node.index()].get()
    }

    pub fn change(&mut self, allocation: &Allocation, change: impl Fn(&mut Load, &Share)) {
        each_share(self.site, allocation, |share| {
            change(self.loads[share.node.index()].edit(), share)
        });
    }

    pub fn reserve(&mut self, slot: &Slot, window: Span) {
        self.change(&slot.allocation, |load, share| {
            load.reserve(share, slot.start, slot.start + window)
        });
    }

    pub fn unreserve(&mut self, slot: &Slot, window: Span) {
        self.change(&slot.allocation, |load, share| {
            load.unreserve(share, slot.start, slot.start + window)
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
        self.change(allocation, |load, share| load.occupy(share, end));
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
        self.loads.iter().map(Draft::get).any(|it| it.has_slots() && it.is_overbooked(self.now))
    }

    /// Whether every slot lies on ready nodes that have room for it.
    pub fn is_sound(&self) -> bool {
        let mut booked = self.loads.iter().map(Draft::get).filter(|load| load.has_slots());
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
