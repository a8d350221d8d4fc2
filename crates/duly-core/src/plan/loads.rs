//! Every node's load, with an outline of each by which a search passes over most nodes unread.

use std::ops::Index;
use std::sync::Arc;

use smallvec::SmallVec;

use super::load::{Load, STEPS};
use crate::shape::Bulk;
use crate::{NodeId, Time};

/// A change copies one block, and the list of all.
const BLOCK: usize = u32::BITS as usize;
/// With fewer loads than this, reading each costs less than keeping outlines.
const LEAST_OUTLINED: usize = 4;

/// One for each node, and a last for the licences.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Loads {
    blocks: Arc<SmallVec<[Arc<Block>; 1]>>,
    len: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Block {
    loads: SmallVec<[Arc<Load>; BLOCK]>,
    outlines: Option<Box<Outlines>>,
}

/// By columns, since a search reads one or two of them for every node.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Outlines {
    /// A bit for each node that takes work and has a CPU free.
    open: u32,
    /// And for each whose room is told in full by its [`Bulk`].
    simple: u32,
    free: [Bulk; BLOCK],
    first_change: [Time; BLOCK],
    /// For each of [`Load::steps`].
    freed: [[Time; BLOCK]; STEPS],
}

impl Outlines {
    const NONE: Self = Self {
        open: 0,
        simple: 0,
        free: [Bulk::NONE; BLOCK],
        first_change: [Time::MAX; BLOCK],
        freed: [[Time::MAX; BLOCK]; STEPS],
    };

    fn note(&mut self, place: usize, load: &Load) {
        let set = |bits: &mut u32, is_set: bool| {
            *bits = *bits & !(1 << place) | u32::from(is_set) << place
        };
        self.free[place] = load.bulk_now();
        set(&mut self.open, load.takes_work() && self.free[place].cpus > 0);
        set(&mut self.simple, load.is_simple());
        self.first_change[place] = load.first_change().unwrap_or(Time::MAX);
        self.freed.iter_mut().zip(load.steps()).for_each(|(column, time)| column[place] = time);
    }
}

impl Index<usize> for Loads {
    type Output = Load;

    #[inline]
    fn index(&self, index: usize) -> &Load {
        &self.blocks[index / BLOCK].loads[index % BLOCK]
    }
}

impl FromIterator<Load> for Loads {
    fn from_iter<T: IntoIterator<Item = Load>>(loads: T) -> Self {
        let loads = Vec::from_iter(loads.into_iter().map(Arc::new));
        let block = |part: &[Arc<Load>]| {
            let mut outlines = (loads.len() >= LEAST_OUTLINED).then(|| Box::new(Outlines::NONE));
            for (place, load) in part.iter().enumerate() {
                outlines.iter_mut().for_each(|it| it.note(place, load));
            }
            Arc::new(Block { loads: part.into(), outlines })
        };
        Self { blocks: Arc::new(loads.chunks(BLOCK).map(block).collect()), len: loads.len() }
    }
}

impl Loads {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn iter(&self) -> impl Iterator<Item = &Load> {
        self.blocks.iter().flat_map(|block| &block.loads).map(|load| &**load)
    }

    #[inline]
    pub fn edit<T>(&mut self, node: NodeId, change: impl FnOnce(&mut Load) -> T) -> T {
        let (block, place) = (node.index() / BLOCK, node.index() % BLOCK);
        let Block { loads, outlines } = Arc::make_mut(&mut Arc::make_mut(&mut self.blocks)[block]);
        let value = change(Arc::make_mut(&mut loads[place]));
        outlines.iter_mut().for_each(|it| it.note(place, &loads[place]));
        value
    }

    pub(super) fn is_outlined(&self) -> bool {
        self.len >= LEAST_OUTLINED
    }

    /// Each with its first node.
    fn outlines(&self) -> impl Iterator<Item = (u32, &Outlines)> {
        (0..).step_by(BLOCK).zip(self.blocks.iter().filter_map(|it| it.outlines.as_deref()))
    }

    /// Visits the nodes where a job still runs that should have been gone by `now`.
    pub(super) fn each_overdue(&self, now: Time, mut visit: impl FnMut(NodeId)) {
        if !self.is_outlined() {
            let is_overdue = |it: &usize| self[*it].first_change().is_some_and(|time| time <= now);
            return (0..self.len).filter(is_overdue).for_each(|it| visit(NodeId(it as u32)));
        }
        for (first, outlines) in self.outlines() {
            let changes = (first..).zip(&outlines.first_change).filter(|(_, time)| **time <= now);
            changes
                .filter(|(it, _)| (*it as usize) < self.len)
                .for_each(|(it, _)| visit(NodeId(it)));
        }
    }

    /// The outlined nodes that take work and have a CPU free, with their room and whether that is simple.
    pub(super) fn open(&self) -> impl Iterator<Item = (NodeId, Bulk, bool)> {
        self.outlines().flat_map(|(first, outlines)| {
            let rest =
                std::iter::successors(Some(outlines.open), |it| Some(it & it.wrapping_sub(1)));
            rest.take_while(|it| *it != 0).map(u32::trailing_zeros).map(move |place| {
                (
                    NodeId(first + place),
                    outlines.free[place as usize],
                    outlines.simple >> place & 1 == 1,
                )
            })
        })
    }

    /// No time before this has those of the node's [`Load::steps`] free.
    #[inline]
    pub(super) fn not_before(&self, node: NodeId, (cpus, counted): (usize, Option<usize>)) -> Time {
        let outlines = self.blocks[node.index() / BLOCK].outlines.as_deref();
        let at =
            |step: usize| outlines.map_or(Time::MIN, |it| it.freed[step][node.index() % BLOCK]);
        counted.map_or(Time::MIN, at).max(at(cpus))
    }
}
