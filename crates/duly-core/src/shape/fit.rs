//! What a request takes from one class of node.

use smallvec::SmallVec;

use crate::plan::{CPUS, FIRST_POOL, MEMORY, capacity};
use crate::{
    Flow, GPU, GpuPart, GresRequest, Memory, Node, NodeId, NodeTake, Per, Pool, PoolShare, Request,
    SHARD, Sharding, Share, Size,
};

/// A part of a job: some of its tasks, and some of the GPUs that it asked for as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Portion {
    pub tasks: u32,
    pub gpus: u32,
}

/// A node's resources in the rough, with all of its counted resources as one number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Bulk {
    pub cpus: u64,
    pub memory_mib: u64,
    pub counted: u64,
}

impl Bulk {
    pub const NONE: Self = Self { cpus: 0, memory_mib: 0, counted: 0 };
    pub const BOUNDLESS: Self = Self { cpus: u64::MAX, memory_mib: u64::MAX, counted: u64::MAX };

    pub fn covers(self, other: Self) -> bool {
        self.cpus >= other.cpus
            && self.memory_mib >= other.memory_mib
            && self.counted >= other.counted
    }

    pub fn of(share: &Share) -> Self {
        let counted = share.pools.iter().map(|it| it.count).sum();
        Self { cpus: share.cpus.into(), memory_mib: share.memory_mib, counted }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            cpus: self.cpus + other.cpus,
            memory_mib: self.memory_mib + other.memory_mib,
            counted: self.counted + other.counted,
        }
    }

    pub fn least(self, other: Self) -> Self {
        Self {
            cpus: self.cpus.min(other.cpus),
            memory_mib: self.memory_mib.min(other.memory_mib),
            counted: self.counted.min(other.counted),
        }
    }
}

/// An amount that grows with the portion, drawn from any of some tracks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Need {
    /// A bit for each track.
    tracks: u64,
    base: u64,
    per_task: u64,
    per_gpu: u64,
}

impl Need {
    fn of(track: usize) -> Self {
        Self { tracks: 1 << track, ..Self::default() }
    }

    fn counted(wanted: &GresRequest, tracks: u64, unit: u64) -> Self {
        let (need, amount) =
            (Self { tracks, ..Self::default() }, wanted.count.saturating_mul(unit));
        match wanted.per {
            Per::Node => Self { base: amount, ..need },
            Per::Task => Self { per_task: amount, ..need },
            Per::Job => Self { per_gpu: unit, ..need },
        }
    }

    pub fn cpus(request: &Request, node: &Node) -> Self {
        Self { per_task: request.cpus_held_per_task(node), ..Self::of(CPUS) }
    }

    pub fn memory(request: &Request, node: &Node) -> Self {
        let none = Self::of(MEMORY);
        match request.memory {
            Memory::Unspecified => none,
            Memory::All => Self { base: node.memory_mib, ..none },
            Memory::PerNode(mib) => Self { base: mib, ..none },
            Memory::PerCpu(mib) => {
                Self { per_task: mib.saturating_mul(request.cpus_per_task.into()), ..none }
            }
            Memory::PerGpu(mib) => match request.gres.iter().find(|it| *it.name == *GPU) {
                Some(gpus) => Self::counted(gpus, none.tracks, mib),
                None => none,
            },
        }
    }

    /// The CPUs that go with the job's GPUs, and their memory. A node gives the larger of these and
    /// of what the tasks take.
    pub fn for_gpus(request: &Request) -> impl Iterator<Item = Self> {
        let gpus = request.gres.iter().find(|it| *it.name == *GPU).zip(request.cpus_per_gpu);
        let mib = if let Memory::PerCpu(mib) = request.memory { mib } else { 0 };
        gpus.into_iter().flat_map(move |(gpus, cpus)| {
            [(CPUS, cpus.into()), (MEMORY, mib.saturating_mul(cpus.into()))]
                .map(|(track, each)| Self::counted(gpus, 1 << track, each))
        })
    }

    /// The least CPUs on a node, and their memory.
    pub fn for_floor(request: &Request) -> impl Iterator<Item = Self> {
        let mib = if let Memory::PerCpu(mib) = request.memory { mib } else { 0 };
        request.least_cpus.map(u64::from).into_iter().flat_map(move |cpus| {
            [(CPUS, cpus), (MEMORY, mib.saturating_mul(cpus))]
                .map(|(track, base)| Self { base, ..Self::of(track) })
        })
    }

    /// Shards are planned as the whole GPU that they lie on.
    pub fn gres(request: &Request, wanted: &GresRequest, node: &Node) -> Self {
        let is_typed = |pool: &Pool| wanted.kind.is_none() || pool.kind == wanted.kind;
        let pools = (FIRST_POOL..)
            .zip(&node.pools)
            .filter(|(_, pool)| *pool.name != *GPU || request.accepts_gpus(node, pool));
        if *wanted.name == *SHARD {
            let part = GpuPart { shards: wanted.count, memory_mib: request.wants().gpu_memory_mib };
            let will_do = |(track, pool): &(usize, &Pool)| {
                let lies_here = |it: &Sharding| FIRST_POOL + it.gpu_pool as usize == *track;
                match node.shardings().any(|it| lies_here(&it)) {
                    true => node
                        .shardings_for(wanted)
                        .any(|it| lies_here(&it) && part.on(&it).is_some()),
                    false => part.memory_mib.is_some() && *pool.name == *GPU && is_typed(pool),
                }
            };
            let tracks = pools.filter(will_do).fold(0, |all, (track, _)| all | 1 << track);
            return Self { tracks, base: 1, ..Self::default() };
        }
        let matching = pools.filter(|(_, pool)| pool.name == wanted.name && is_typed(pool));
        Self::counted(wanted, matching.fold(0, |tracks, (track, _)| tracks | 1 << track), 1)
    }

    /// A node that declares none of it counts none.
    fn bandwidth(flow: &Flow, node: &Node) -> Option<Self> {
        let (track, pool) =
            (FIRST_POOL..).zip(&node.pools).find(|(_, it)| it.name == flow.channel)?;
        Some(Self { base: flow.counted_of(pool.count), ..Self::of(track) })
    }

    fn tracks(self) -> impl Iterator<Item = usize> {
        let without_lowest = |rest: &u64| Some(rest & rest.wrapping_sub(1));
        std::iter::successors(Some(self.tracks), without_lowest)
            .take_while(|rest| *rest != 0)
            .map(|rest| rest.trailing_zeros() as usize)
    }

    pub fn only_track(self) -> Option<usize> {
        self.tracks.is_power_of_two().then(|| self.tracks.trailing_zeros() as usize)
    }

    pub fn amount(self, portion: Portion) -> u64 {
        let for_tasks = self.per_task.saturating_mul(portion.tasks.into());
        let for_gpus = self.per_gpu.saturating_mul(portion.gpus.into());
        self.base.saturating_add(for_tasks).saturating_add(for_gpus)
    }

    /// How much of it an idle node has.
    pub fn supply(self, node: &Node) -> u64 {
        self.tracks().map(|track| capacity(node, track)).sum()
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Fit {
    pub needs: SmallVec<[Need; 2]>,
    /// The largest portion that an idle node can take.
    pub most: Portion,
    /// The job asks for no GPU, and would take CPUs that the node's GPUs may need.
    pub strands_gpus: bool,
    pub weight: u32,
    /// The pools that it takes GPUs from, in the order in which it does.
    pub gpu_tracks: Vec<usize>,
    /// The bandwidths of which it is planned for less than it would use, and what it would.
    pub squeezed: Vec<(usize, u64)>,
}

impl Fit {
    /// `None` if the node could not take even the `least` portion.
    pub fn new(
        request: &Request,
        flows: &[Flow],
        node: &Node,
        least: Portion,
        most: Portion,
    ) -> Option<Self> {
        if !request.features.allow(&node.features) || request.hardware_rank(node, None).is_none() {
            return None;
        }
        let memory = Need::memory(request, node);
        let counted = request.gres.iter().map(|wanted| Need::gres(request, wanted, node));
        let needs = [Need::cpus(request, node), memory]
            .into_iter()
            .chain(Need::for_gpus(request))
            .chain(Need::for_floor(request))
            .chain(counted)
            .chain(
                flows
                    .iter()
                    .filter(|it| it.is_on_nodes())
                    .filter_map(|it| Need::bandwidth(it, node)),
            );
        let (needs, strands_gpus) = (needs.collect(), node.gpu_count() > 0 && !request.uses_gpus());
        let pools = (FIRST_POOL..).zip(&node.pools);
        let squeezed = flows.iter().filter_map(|flow| {
            let (track, pool) = pools.clone().find(|(_, it)| it.name == flow.channel)?;
            let rate = flow.mib_per_s.min(pool.count);
            (flow.counted_of(pool.count) < rate).then_some((track, rate))
        });
        let (squeezed, gpu_tracks) = (squeezed.collect(), Vec::new());
        let mut fit = Self { needs, most, strands_gpus, weight: node.weight, gpu_tracks, squeezed };
        let mut gpus: Vec<_> =
            pools.filter(|(track, it)| *it.name == *GPU && fit.draws_on(*track)).collect();
        // The best liked, then for a share one with shards, and then the smallest that will do.
        let memory_of = |pool| request.wants().gpu_memory_mib.and(node.memory_of(pool));
        let is_shared =
            |track: usize| node.shardings().any(|it| FIRST_POOL + it.gpu_pool as usize == track);
        gpus.sort_by_key(|&(track, pool)| {
            (
                request.hardware_rank(node, Some(pool)),
                request.shards().is_some() && !is_shared(track),
                memory_of(pool),
            )
        });
        fit.gpu_tracks = gpus.into_iter().map(|(track, _)| track).collect();
        fit.most = fit.offer(least, |track| capacity(node, track))?;
        if request.exclusive {
            let whole = |track| Need { base: capacity(node, track), ..Need::of(track) };
            let memory = match request.memory {
                Memory::PerCpu(mib) => Need {
                    base: mib.saturating_mul(node.cpus.into()).min(node.memory_mib),
                    ..whole(MEMORY)
                },
                _ => memory,
            };
            let pools = (FIRST_POOL..).zip(&node.pools).filter(|(_, it)| *it.name != *SHARD);
            let pools = pools.map(|(track, _)| whole(track));
            fit.needs = [whole(CPUS), memory].into_iter().chain(pools).collect();
        }
        fit.needs.retain(|need| need.amount(Portion { tasks: 1, gpus: 1 }) > 0);
        Some(fit)
    }

    /// The largest portion that fits in what is `free`, unless that is under `least`.
    pub fn offer(&self, least: Portion, free: impl Fn(usize) -> u64) -> Option<Portion> {
        let mut offer = self.most;
        for need in &self.needs {
            let spare = need.tracks().map(&free).sum::<u64>().checked_sub(need.base)?;
            let cap = |count: u32, each: u64| {
                spare.checked_div(each).map_or(count, |fitting| fitting.min(count.into()) as u32)
            };
            offer.tasks = cap(offer.tasks, need.per_task);
            offer.gpus = cap(offer.gpus, need.per_gpu);
            if offer.tasks < least.tasks || offer.gpus < least.gpus {
                return None;
            }
        }
        Some(offer)
    }

    pub fn draws_on(&self, track: usize) -> bool {
        self.needs.iter().any(|need| need.tracks >> track & 1 == 1)
    }

    pub fn bulk(&self, portion: Portion) -> Bulk {
        let mut bulk = Bulk::default();
        for need in &self.needs {
            let amount = need.amount(portion);
            match need.only_track() {
                Some(CPUS) => bulk.cpus = bulk.cpus.max(amount),
                Some(MEMORY) => bulk.memory_mib = bulk.memory_mib.max(amount),
                _ => bulk.counted += amount,
            }
        }
        bulk
    }

    /// Of a job that has `all` on so many nodes of this class.
    pub fn size_on(&self, node: &Node, nodes: u32, all: Portion) -> Size {
        let mut size = Size { nodes, tasks: all.tasks, ..Size::default() };
        for need in &self.needs {
            let on_others = need.base.saturating_mul(nodes.saturating_sub(1).into());
            let amount = need.amount(all).saturating_add(on_others);
            match need.tracks().next() {
                Some(CPUS) => size.cpus = size.cpus.max(amount),
                Some(MEMORY) => size.memory_mib = size.memory_mib.max(amount),
                Some(track) if *node.pools[track - FIRST_POOL].name == *GPU => {
                    size.gpus = size.gpus.saturating_add(amount)
                }
                _ => {}
            }
        }
        size
    }

    pub fn take(&self, node: &Node, least: Portion) -> NodeTake {
        let Size { cpus, memory_mib, gpus, .. } = self.size_on(node, 1, least);
        NodeTake { gpus, memory_mib, cpus }
    }

    /// The resources for a portion that is known to fit in what is `free`.
    pub fn share(&self, node: NodeId, portion: Portion, free: impl Fn(usize) -> u64) -> Share {
        let mut share = Share { tasks: portion.tasks, ..Share::nothing_of(node) };
        for need in &self.needs {
            let mut left = need.amount(portion);
            let is_of_gpus = need.only_track().is_none()
                && self.gpu_tracks.first().is_some_and(|it| need.tracks >> it & 1 == 1);
            for (place, track) in need.tracks().enumerate() {
                let track = if is_of_gpus { self.gpu_tracks[place] } else { track };
                let count = if need.only_track().is_some() { left } else { left.min(free(track)) };
                left -= count;
                match track {
                    CPUS => share.cpus = share.cpus.max(count as u32),
                    MEMORY => share.memory_mib = share.memory_mib.max(count),
                    _ if count == 0 => {}
                    _ => share.pools.push(PoolShare { pool: (track - FIRST_POOL) as u32, count }),
                }
            }
        }
        share.pools.sort_unstable_by_key(|it| it.pool);
        share
    }
}
