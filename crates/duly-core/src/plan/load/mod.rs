//! One node's resources over time.

mod company;

use company::Lodgers;
use smallvec::SmallVec;

use super::track::{Reach, Track};
use crate::shape::Bulk;
use crate::{GPU, GpuSet, Node, PoolShare, Share, Span, Time};

/// A node's tracks are its CPUs, its memory, and then its pools in order.
pub(crate) const CPUS: usize = 0;
pub(crate) const MEMORY: usize = 1;
pub(crate) const FIRST_POOL: usize = 2;
const CPU_STEPS: usize = 8;
pub(super) const STEPS: usize = CPU_STEPS + 4;

pub(crate) fn capacity(node: &Node, track: usize) -> u64 {
    match track {
        CPUS => node.cpus.into(),
        MEMORY => node.memory_mib,
        pool => node.pools[pool - FIRST_POOL].count,
    }
}

/// In the state, a load holds running jobs only. A pass adds slots to its own copy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Load {
    pub is_ready: bool,
    /// For a node that was lost: until when the plan counts on its return.
    pub back_by: Option<Time>,
    pub is_closed: bool,
    pub used_gpus: GpuSet,
    /// In a pass: the devices that suspended jobs need back, and when the first will.
    pub awaited_gpus: Option<(GpuSet, Time)>,
    /// With none, what is free can only grow.
    slots: u32,
    tracks: SmallVec<[Track; 2]>,
    lodgers: Option<Box<Lodgers>>,
}

fn amounts(share: &Share) -> impl Iterator<Item = (usize, i64)> {
    let pools = share.pools.iter().map(|it| (FIRST_POOL + it.pool as usize, it.count as i64));
    let basics = [(CPUS, share.cpus.into()), (MEMORY, share.memory_mib as i64)];
    basics.into_iter().chain(pools).filter(|(_, amount)| *amount > 0)
}

/// A node's GPUs are taken to hang on its sockets in order, and in equal numbers.
fn socket_of(node: &Node, gpu: u64) -> Option<u64> {
    let sockets = u64::from(node.sockets?.count);
    node.gpu_count().is_multiple_of(sockets).then(|| gpu * sockets / node.gpu_count())
}

impl Load {
    pub fn idle(node: &Node, is_ready: bool) -> Self {
        let tracks = (0..FIRST_POOL + node.pools.len()).map(|it| Track::new(capacity(node, it)));
        Self {
            is_ready,
            back_by: None,
            awaited_gpus: None,
            is_closed: false,
            used_gpus: GpuSet::default(),
            slots: 0,
            tracks: tracks.collect(),
            lodgers: Lodgers::of(node),
        }
    }

    /// The first time for which work may be planned here.
    pub fn usable_from(&self, now: Time) -> Option<Time> {
        match (self.is_closed, self.is_ready) {
            (true, _) => None,
            (false, true) => Some(now),
            (false, false) => self.back_by.filter(|time| *time > now),
        }
    }

    pub fn takes_work(&self) -> bool {
        self.is_ready && !self.is_closed
    }

    /// The least that is free from `start` up to `end`, in the rough.
    pub fn bulk(&self, start: Time, end: Time) -> Bulk {
        let free = |track| self.free_during(track, start, end);
        let counted = (FIRST_POOL..self.tracks.len()).map(free).sum();
        Bulk { cpus: free(CPUS), memory_mib: free(MEMORY), counted }
    }

    /// A time from `from` on before which the share cannot fit. It fits then if that is `from`.
    pub fn not_before(&self, share: &Share, from: Time, reach: Reach) -> Option<Time> {
        let from = amounts(share).try_fold(from, |from, (track, amount)| {
            self.earliest(track, from, Time::MAX, reach, amount as u64)
        })?;
        self.next_welcome(share.company.0.as_deref(), (from, Time::MAX), reach)
    }

    pub fn free_now(&self, track: usize) -> u64 {
        self.tracks[track].free_now().max(0) as u64
    }

    /// As [`Track::work_left`].
    pub fn work_left(&self, track: usize, now: Time, span: Span) -> u128 {
        self.tracks[track].work_left(now, span)
    }

    pub fn has_slots(&self) -> bool {
        self.slots > 0
    }

    /// The least of a track that is free from `start` up to `end`.
    pub fn free_during(&self, track: usize, start: Time, end: Time) -> u64 {
        let track = &self.tracks[track];
        let least = if self.has_slots() { track.least(start, end) } else { track.free_at(start) };
        least.max(0) as u64
    }

    pub fn earliest(
        &self,
        track: usize,
        from: Time,
        before: Time,
        reach: Reach,
        amount: u64,
    ) -> Option<Time> {
        // Without slots, what is free at the start stays free.
        let reach = if self.has_slots() { reach } else { Reach::lasting(Span::ZERO) };
        self.tracks[track].earliest(from, before, reach, amount.try_into().ok()?)
    }

    pub fn next_rise(&self, after: Time) -> Option<Time> {
        let rise = self.tracks.iter().filter_map(|track| track.next_rise(after)).min();
        match &self.lodgers {
            None => rise,
            // One job can take another's place with no change in the amounts.
            Some(lodgers) => rise.into_iter().chain(lodgers.next_change(after)).min(),
        }
    }

    pub fn has_room_now(&self, share: &Share) -> bool {
        amounts(share).all(|(track, amount)| self.tracks[track].free_now() >= amount)
            && self.has_devices_now(share)
    }

    pub fn has_room(&self, share: &Share, start: Time, end: Time) -> bool {
        amounts(share).all(|(track, amount)| self.tracks[track].least(start, end) >= amount)
            && (self.is_plain_for(share.company.0.as_deref()) || self.can_lodge(share, start, end))
    }

    pub fn is_overbooked(&self, from: Time) -> bool {
        self.tracks.iter().any(|track| track.least(from, Time::MAX) < 0)
            || self.lodgers.as_ref().is_some_and(|it| it.is_overbooked(from, &self.tracks[CPUS]))
    }

    /// Calls `take` for each track that the share holds some of, with the amount.
    #[inline]
    fn hold(&mut self, share: &Share, take: impl Fn(&mut Track, i64)) {
        amounts(share).for_each(|(track, amount)| take(&mut self.tracks[track], amount));
        if !self.is_plain_for(share.company.0.as_deref()) {
            self.lodge(share, take);
        }
    }

    pub fn occupy(&mut self, share: &Share, end: Time) {
        self.hold(share, |track, amount| track.occupy(end, amount));
        self.used_gpus.0 |= share.gpus.0;
    }

    pub fn vacate(&mut self, share: &Share, end: Time) {
        self.hold(share, |track, amount| track.occupy(end, -amount));
        self.used_gpus.0 = (self.used_gpus.0 & !share.gpus.0) | self.shared_gpus().0;
    }

    pub fn reserve(&mut self, share: &Share, start: Time, end: Time) {
        self.hold(share, |track, amount| track.reserve(start, end, amount));
        self.slots += 1;
    }

    pub fn unreserve(&mut self, share: &Share, start: Time, end: Time) {
        self.hold(share, |track, amount| track.reserve(start, end, -amount));
        self.slots -= 1;
    }

    /// Counts on a running job's share being free from `start` rather than from `end`, or with a
    /// `sign` of -1 no longer.
    pub fn free_early(&mut self, share: &Share, start: Time, end: Time, sign: i32) {
        self.hold(share, |track, amount| track.reserve(start, end, -amount * i64::from(sign)));
        self.slots = self.slots.saturating_add_signed(sign);
    }

    pub(super) fn first_change(&self) -> Option<Time> {
        self.tracks.iter().filter_map(Track::first_change).min()
    }

    pub(super) fn bulk_now(&self) -> Bulk {
        let counted = (FIRST_POOL..self.tracks.len()).map(|track| self.free_now(track)).sum();
        Bulk { cpus: self.free_now(CPUS), memory_mib: self.free_now(MEMORY), counted }
    }

    pub(super) fn is_simple(&self) -> bool {
        self.lodgers.is_none() && self.tracks.len() <= FIRST_POOL + 1
    }

    /// When running jobs leave 1, 2, 4 and so on of its CPUs free, and then of its counted resources.
    /// With several pools, the second is not worked out.
    pub(super) fn steps(&self) -> [Time; STEPS] {
        let mut steps = [Time::MAX; STEPS];
        if !self.is_closed && (self.is_ready || self.back_by.is_some()) {
            let (cpus, counted) = steps.split_at_mut(CPU_STEPS);
            self.tracks[CPUS].doublings(cpus);
            match &self.tracks[FIRST_POOL..] {
                [] => {}
                [only] => only.doublings(counted),
                _ => counted.fill(Time::MIN),
            }
        }
        steps
    }

    /// The highest steps that it takes to have so much.
    pub(super) fn steps_under(bulk: Bulk) -> (usize, Option<usize>) {
        let doublings = |amount: u64| amount.checked_ilog2().map(|it| it as usize);
        let counted = doublings(bulk.counted).map(|it| (CPU_STEPS + it).min(STEPS - 1));
        (doublings(bulk.cpus).unwrap_or(0).min(CPU_STEPS - 1), counted)
    }

    pub fn postpone(&mut self, now: Time, later: impl Fn(Time) -> Time) {
        let postpone = |track: &mut Track| track.postpone(now, &later);
        match &mut self.lodgers {
            None => self.tracks.iter_mut().for_each(postpone),
            Some(lodgers) => lodgers.postpone(&mut self.tracks, postpone),
        }
    }

    pub fn pick_gpus(
        &self,
        node: &Node,
        share: &Share,
        (now, end): (Time, Time),
        packs: bool,
    ) -> GpuSet {
        match self.pick_seat(share, now, end) {
            None => self.pick_free(node, &share.pools, end, packs),
            Some(Ok(device)) => GpuSet(1 << device),
            Some(Err(pool)) => self.pick_free(node, &[PoolShare { pool, count: 1 }], end, packs),
        }
    }

    /// The lowest free devices of each GPU pool that is drawn on. Those that are awaited go to jobs
    /// that end in time, and to others only if there is no choice. With `packs`, the devices are
    /// those of the fullest socket that has enough.
    fn pick_free(&self, node: &Node, pools: &[PoolShare], end: Time, packs: bool) -> GpuSet {
        let (awaited, from) = self.awaited_gpus.unwrap_or_default();
        let preferred = if end <= from { awaited.0 } else { !awaited.0 };
        let preferred = preferred & !self.lodgers.as_ref().map_or(0, |it| it.gpus_spoken_for().0);
        let (mut picked, mut first) = (0, 0);
        for (index, pool) in (0..).zip(&node.pools).filter(|(_, pool)| *pool.name == *GPU) {
            let wanted = pools.iter().find(|it| it.pool == index).map_or(0, |it| it.count);
            let free = (first..first + pool.count).filter(|gpu| self.used_gpus.0 >> gpu & 1 == 0);
            let is_preferred = |gpu: &u64| preferred >> gpu & 1 == 1;
            let mut free: SmallVec<[u64; 8]> = free.collect();
            let socket = |gpu: u64| socket_of(node, gpu).filter(|_| packs);
            let mates = free.iter().filter(|gpu| is_preferred(gpu));
            let beside = |own| mates.clone().filter(|gpu| socket(**gpu) == own).count() as u64;
            let roomy = mates.clone().map(|gpu| (beside(socket(*gpu)), socket(*gpu)));
            let best = roomy.filter(|(count, _)| *count >= wanted).min().map(|(_, socket)| socket);
            free.sort_by_key(|gpu| (!is_preferred(gpu), Some(socket(*gpu)) != best));
            picked = free.iter().take(wanted as usize).fold(picked, |set, gpu| set | 1 << gpu);
            first += pool.count;
        }
        GpuSet(picked)
    }
}
