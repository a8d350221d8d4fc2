//! What a placement would strand: free GPUs and CPUs that the usual jobs could no longer use.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::{CPUS, FIRST_POOL, Load, MEMORY, Plan};
use crate::learned::WHOLE_GPU;
use crate::shape::{Offers, Portion, Shape, Waste};
use crate::{GPU, JobKind, Node, NodeId, Share, Time, Usual};

/// What is free on one node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Room {
    pub cpus: u64,
    memory_mib: u64,
    pub whole_gpus: u64,
    /// The thousandths that are left of each shared GPU, ascending.
    parts: SmallVec<[u32; 4]>,
}

/// A job's share of a GPU, and what that GPU has left before it comes. Both are in thousandths.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Seat {
    pub taken: u32,
    pub left: u32,
}

impl Room {
    pub fn of(node: &Node, load: &Load, start: Time, end: Time) -> Self {
        let free = |track| load.free_during(track, start, end);
        let gpus = (FIRST_POOL..).zip(&node.pools).filter(|(_, pool)| *pool.name == *GPU);
        let mut parts = load.left_of_shared_gpus();
        parts.sort_unstable();
        let whole_gpus = gpus.map(|(track, _)| free(track)).sum();
        Self { cpus: free(CPUS), memory_mib: free(MEMORY), whole_gpus, parts }
    }

    pub fn idle(node: &Node) -> Self {
        let (cpus, memory_mib, whole_gpus) = (node.cpus.into(), node.memory_mib, node.gpu_count());
        Self { cpus, memory_mib, whole_gpus, parts: SmallVec::new() }
    }

    pub fn gpu_milli(&self) -> u64 {
        self.whole_gpus * u64::from(WHOLE_GPU) + u64::from(self.parts.iter().sum::<u32>())
    }

    pub fn holds(&self, kind: &JobKind) -> bool {
        self.cpus >= kind.cpus.into()
            && self.memory_mib >= kind.memory_mib
            && (self.whole_gpus * u64::from(WHOLE_GPU) >= kind.gpu_milli.into()
                || self.parts.last().is_some_and(|part| *part >= kind.gpu_milli))
    }

    /// The thousandths of its free GPUs that such a job could not use.
    pub fn gpu_lost_to(&self, kind: &JobKind) -> u64 {
        match kind.gpu_milli > 0 && self.holds(kind) {
            true => self.parts.iter().filter(|part| **part < kind.gpu_milli).sum::<u32>().into(),
            false => self.gpu_milli(),
        }
    }

    /// Of GPUs and of CPUs, summed over the usual jobs.
    fn stranded(&self, usual: &Usual) -> (i64, i64) {
        let (mut gpus, mut cpus) = (0, 0);
        for (kind, count) in usual.kinds.iter() {
            gpus += i64::from(*count) * self.gpu_lost_to(kind) as i64;
            if kind.gpu_milli == 0 && !self.holds(kind) {
                cpus += i64::from(*count) * self.cpus as i64;
            }
        }
        (gpus, cpus)
    }

    fn without(&self, node: &Node, share: &Share, seat: Option<Seat>) -> Self {
        let mut rest = self.clone();
        rest.cpus = self.cpus.saturating_sub(share.cpus.into());
        rest.memory_mib = self.memory_mib.saturating_sub(share.memory_mib);
        let gpus = share.pools.iter().filter(|it| *node.pools[it.pool as usize].name == *GPU);
        let joined = seat.and_then(|seat| self.parts.iter().position(|part| *part == seat.left));
        match joined {
            Some(place) => drop(rest.parts.remove(place)),
            None => rest.whole_gpus = self.whole_gpus.saturating_sub(gpus.map(|it| it.count).sum()),
        }
        rest.parts.extend(seat.map(|it| it.left.saturating_sub(it.taken)));
        rest.parts.sort_unstable();
        rest
    }
}

/// Gives each offer what it would add to the waste, for a job that runs from now until `end`.
pub(super) fn weigh(
    plan: &Plan,
    shape: &Shape,
    offers: &mut Offers,
    end: Time,
    seat_on: impl Fn(NodeId) -> Option<Seat>,
) {
    let (site, spread, usual) = (plan.site, &shape.spread, plan.usual);
    let (minds_racks, mut racks) = (usual.has_wide_jobs(), BTreeMap::new());
    let part = |all: u32, least: u32| all.div_ceil(spread.min_nodes).max(least);
    let tasks = part(spread.total.tasks, spread.least.tasks);
    let gpus = part(spread.total.gpus, spread.least.gpus);
    // Most nodes are in one of a few states.
    let mut known = BTreeMap::new();
    for offer in offers {
        let (node, load, class) =
            (site.node(offer.node), plan.load(offer.node), site.class_of(offer.node));
        let Some(fit) = shape.fit(class) else { continue };
        let key = (class, Room::of(node, load, plan.now, end), seat_on(offer.node));
        offer.cost.waste = *known.entry(key).or_insert_with_key(|(_, room, seat)| {
            let portion = Portion {
                tasks: tasks.min(offer.portion.tasks),
                gpus: gpus.min(offer.portion.gpus),
            };
            let share = fit.share(offer.node, portion, |it| load.free_during(it, plan.now, end));
            let (before, after) =
                (room.stranded(usual), room.without(node, &share, *seat).stranded(usual));
            let added = |more: i64| more.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
            Waste {
                gpus: added(after.0 - before.0),
                free_gpu_milli: room.gpu_milli() as u32,
                cpus: added(after.1 - before.1),
            }
        });
        if let Some(&Some(rack)) = site.switch_of.get(offer.node.index()).filter(|_| minds_racks) {
            let nodes = &site.cluster.switches[rack as usize].nodes;
            offer.cost.rack = *racks.entry(rack).or_insert_with(|| idle_among(plan, nodes));
        }
    }
}

/// Whether all of these nodes are idle, and how many are.
pub(crate) fn idle_among(plan: &Plan, nodes: &[NodeId]) -> (bool, u16) {
    let is_idle = |node: &&NodeId| {
        let load = plan.load(**node);
        load.takes_work() && load.free_now(CPUS) == u64::from(plan.site.node(**node).cpus)
    };
    let idle = nodes.iter().filter(is_idle).count();
    (idle > 0 && idle == nodes.len(), idle.try_into().unwrap_or(u16::MAX))
}
