//! The plan of one pass: every node's resources over time, with the slots laid in.
//!
//! It borrows the state's loads and copies a node only when it changes it.

mod load;
mod openings;
mod search;
mod track;

use std::sync::Arc;

pub(crate) use load::{CPUS, FIRST_POOL, Load, MEMORY, capacity};
pub(crate) use openings::Openings;
pub(crate) use search::Search;
use smallvec::SmallVec;
pub(crate) use track::Reach;

use crate::hardware::Hardware;
use crate::{Allocation, NodeId, Slot, Span, Time};

pub(crate) struct Plan<'s> {
    pub hardware: &'s Hardware,
    pub now: Time,
    loads: SmallVec<[Draft<'s>; 4]>,
    /// How many jobs have been started on it.
    starts: usize,
}

/// A load that is copied on its first change. Unlike a `Cow`, it is small while borrowed.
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
    pub fn new(
        hardware: &'s Hardware,
        loads: impl Iterator<Item = &'s Arc<Load>>,
        now: Time,
    ) -> Self {
        let patience = hardware.cluster.settings.margins.cleanup.max(Span::seconds(1));
        let view = |load: &'s Arc<Load>| {
            let mut load = Draft { original: load, copy: None };
            if load.get().has_overdue(now) {
                load.edit().postpone(now, |due| expected_release(due, now, patience));
            }
            load
        };
        Self { hardware, now, loads: loads.map(view).collect(), starts: 0 }
    }

    pub fn load(&self, node: NodeId) -> &Load {
        self.loads[node.index()].get()
    }

    pub fn reserve(&mut self, slot: &Slot, window: Span) {
        for share in &slot.allocation.shares {
            let load = self.loads[share.node.index()].edit();
            load.reserve(share, slot.start, slot.start + window);
        }
    }

    pub fn unreserve(&mut self, slot: &Slot, window: Span) {
        for share in &slot.allocation.shares {
            let load = self.loads[share.node.index()].edit();
            load.unreserve(share, slot.start, slot.start + window);
        }
    }

    /// Takes the resources from now until `end`, and picks the GPUs.
    pub fn occupy(&mut self, allocation: &mut Allocation, end: Time) {
        self.starts += 1;
        for share in &mut allocation.shares {
            let load = self.loads[share.node.index()].edit();
            share.gpus = load.pick_gpus(self.hardware.node(share.node), share);
            load.occupy(share, end);
        }
    }

    /// Whether a slot that is not laid in could be, for what is left of it.
    pub fn has_room(&self, slot: &Slot, window: Span) -> bool {
        slot.allocation.shares.iter().all(|share| {
            let load = self.load(share.node);
            let start = slot.start.max(self.now);
            load.usable_from(self.now).is_some_and(|from| from <= start)
                && load.has_room(share, start, slot.start + window)
        })
    }

    /// Whether every slot lies on ready nodes that have room for it.
    pub fn is_sound(&self) -> bool {
        let mut booked = self.loads.iter().map(Draft::get).filter(|load| load.has_slots());
        booked.all(|load| load.is_ready && !load.is_overbooked(self.now))
    }
}

/// When to expect resources that were `due` back and are still held. The wait doubles each time
/// that it is outlasted, so a stuck job causes few replans.
fn expected_release(due: Time, now: Time, mut patience: Span) -> Time {
    while due + patience <= now && patience < Span(i64::MAX) {
        patience = patience + patience;
    }
    due + patience
}
