//! The nodes on which a job could start now. It errs only on the generous side.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::Plan;
use crate::NodeId;
use crate::shape::{Bulk, Shape};

/// Among fewer, telling twins apart would save nothing.
const LEAST_TWINNED: usize = 8;

#[derive(Clone)]
pub(super) struct Vacancies {
    /// Ascending.
    nodes: Vec<Vacancy>,
    families: BTreeMap<Likeness, u32>,
    sum: OnceCell<Sum>,
}

#[derive(Clone, Copy)]
pub(super) struct Vacancy {
    pub node: NodeId,
    pub free: Bulk,
    /// The nodes of one are alike to any job that has no tastes, and differ only in their numbers.
    family: Option<u32>,
}

/// Its class, its switch, whether it keeps CPUs for GPUs, and what is free.
type Likeness = (usize, Option<u32>, bool, [u64; 3]);

/// What is free on some nodes, summed up so that most shapes are turned away at a glance.
#[derive(Clone, Default)]
pub(crate) struct Sum {
    pub total_cpus: u64,
    nodes: usize,
    /// What is free on the nodes that no other node matches in every respect.
    roomiest: SmallVec<[Bulk; 1]>,
}

impl Sum {
    pub fn add(&mut self, free: Bulk) {
        self.nodes += 1;
        self.total_cpus = self.total_cpus.saturating_add(free.cpus);
        if !self.roomiest.iter().any(|other| other.covers(free)) {
            self.roomiest.retain(|other| !free.covers(*other));
            self.roomiest.push(free);
        }
    }

    /// `least` is what it takes of each of its nodes.
    pub fn might_hold(&self, shape: &Shape, least: Bulk) -> bool {
        self.total_cpus >= shape.least_cpus_in_all
            && self.nodes >= shape.spread.min_nodes as usize
            && self.roomiest.iter().any(|free| free.covers(least))
    }
}

impl Vacancies {
    pub fn of(plan: &Plan) -> Self {
        let vacancy = |(node, free, is_simple): (_, _, bool)| Vacancy {
            node,
            free,
            family: is_simple.then_some(0),
        };
        let mut nodes = Vec::from_iter(plan.state_loads.open().map(vacancy));
        let mut gained = Vec::new();
        for draft in &plan.drafts {
            let free = if draft.has_gained { Bulk::BOUNDLESS } else { draft.load.bulk_now() };
            match nodes.binary_search_by_key(&draft.node, |it| it.node) {
                Ok(at) => {
                    nodes[at].free = free;
                    nodes[at].family.take_if(|_| draft.has_gained || draft.load.has_slots());
                }
                Err(_)
                    if draft.has_gained && draft.node.index() < plan.site.cluster.nodes.len() =>
                {
                    gained.push(Vacancy { node: draft.node, free, family: None })
                }
                Err(_) => {}
            }
        }
        if !gained.is_empty() {
            nodes.append(&mut gained);
            nodes.sort_by_key(|it| it.node);
        }
        let (has_twins, mut families, mut last) =
            (nodes.len() >= LEAST_TWINNED, BTreeMap::new(), None);
        for it in &mut nodes {
            let own =
                it.family.filter(|_| has_twins).and_then(|_| likeness(plan, it.node, it.free));
            it.family = own.map(|own| match last {
                Some((other, family)) if other == own => family,
                _ => last.insert((own, family_of(&mut families, own))).1,
            });
        }
        Self { nodes, families, sum: OnceCell::new() }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Vacancy> {
        self.nodes.iter().filter(|it| it.free.cpus > 0)
    }

    pub fn sum(&self) -> &Sum {
        self.sum.get_or_init(|| {
            let mut sum = Sum::default();
            self.iter().for_each(|it| sum.add(it.free));
            sum
        })
    }

    fn place(&self, node: NodeId) -> Option<usize> {
        self.nodes.binary_search_by_key(&node, |it| it.node).ok()
    }

    pub fn has(&self, node: NodeId) -> bool {
        self.place(node).is_some_and(|at| self.nodes[at].free.cpus > 0)
    }

    /// A job has started there.
    pub fn note_start(&mut self, plan: &Plan, node: NodeId) {
        let Some(at) = self.place(node).filter(|at| self.nodes[*at].free != Bulk::BOUNDLESS) else {
            return;
        };
        let (it, load) = (&mut self.nodes[at], plan.load(node));
        it.free = load.bulk_now();
        let own =
            it.family.filter(|_| load.is_simple()).and_then(|_| likeness(plan, node, it.free));
        it.family = own.map(|own| family_of(&mut self.families, own));
        self.sum.take();
    }

    pub fn note_slot(&mut self, node: NodeId) {
        self.place(node).into_iter().for_each(|at| self.nodes[at].family = None);
    }

    /// Those with room for `least` that are `allowed`. Of each family only the first `most` are taken.
    pub fn list(
        &self,
        least: Bulk,
        most: u32,
        allowed: impl Fn(NodeId) -> bool,
        into: &mut Vec<NodeId>,
    ) {
        let mut wanted: SmallVec<[u32; 32]> = smallvec::smallvec![most; self.families.len()];
        for it in &self.nodes {
            let left = it.family.map(|family| &mut wanted[family as usize]);
            if left.as_deref() != Some(&0) && it.free.covers(least) && allowed(it.node) {
                into.push(it.node);
                left.into_iter().for_each(|left| *left -= 1);
            }
        }
    }
}

fn likeness(plan: &Plan, node: NodeId, free: Bulk) -> Option<Likeness> {
    let site = plan.site;
    site.calendar.on(node).is_empty().then(|| {
        let switch = site.switch_of.get(node.index()).copied().flatten();
        (
            site.class_of(node),
            switch,
            plan.is_kept_for_gpus(node),
            [free.cpus, free.memory_mib, free.counted],
        )
    })
}

fn family_of(families: &mut BTreeMap<Likeness, u32>, likeness: Likeness) -> u32 {
    let next = families.len() as u32;
    *families.entry(likeness).or_insert(next)
}
