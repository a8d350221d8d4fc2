//! Who holds the shards of a node's GPUs over time.
//!
//! A shared GPU is taken from its pool for as long as anybody is seated on it. Shards that name no
//! device yet take a GPU for themselves, so a slot never counts on another job's being there.

use std::collections::BTreeMap;

use super::load::FIRST_POOL;
use super::tenants::overlap;
use super::track::Track;
use crate::{Circle, GpuSet, Node, Sharding, Share, Sharer, Time};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Seats {
    shardings: Vec<Sharding>,
    /// By device. Each track begins at 0, and is below it by the shards that are held.
    held: BTreeMap<(u32, Option<Sharer>), Track>,
}

/// Some shards for somebody, on any one of some GPUs.
#[derive(Clone, Copy)]
pub(crate) struct Sitter<'a> {
    pub sharding: &'a Sharding,
    pub shards: u64,
    pub sharer: Option<&'a Sharer>,
}

impl Sitter<'_> {
    pub fn gpu_track(self) -> usize {
        FIRST_POOL + self.sharding.gpu_pool as usize
    }

    /// One that shares with nobody fills its GPU.
    fn taken(self) -> i64 {
        let is_alone = self.sharer.is_some_and(|it| it.circle == Circle::Never);
        (if is_alone { self.sharding.each } else { self.shards }) as i64
    }
}

fn go_together(one: Option<&Sharer>, other: Option<&Sharer>) -> bool {
    one.zip(other).is_none_or(|(one, other)| one.goes_with(other))
}

fn sitter_of<'a>(shardings: &'a [Sharding], share: &'a Share) -> Option<Sitter<'a>> {
    let sharer = share.company.0.as_ref().and_then(|it| it.sharer.as_ref());
    shardings.iter().find_map(|sharding| {
        let held = share.pools.iter().find(|it| it.pool == sharding.pool)?;
        Some(Sitter { sharding, shards: held.count, sharer })
    })
}

impl Seats {
    pub fn of(node: &Node) -> Self {
        Self { shardings: node.shardings().collect(), held: BTreeMap::new() }
    }

    pub fn shardings(&self) -> &[Sharding] {
        &self.shardings
    }

    /// `None` for a share with no shards.
    pub fn sitter<'a>(&'a self, share: &'a Share) -> Option<Sitter<'a>> {
        sitter_of(&self.shardings, share)
    }

    fn on(&self, device: u32) -> impl Iterator<Item = (Option<&Sharer>, &Track)> + Clone {
        let own = self.held.range((device, None)..(device + 1, None));
        own.map(|((_, sharer), track)| (sharer.as_ref(), track))
    }

    fn all_on(&self, device: u32) -> Track {
        let mut all = Track::default();
        self.on(device).for_each(|(_, track)| all.add(track, 1));
        all
    }

    fn devices(&self, counts: impl Fn(&Track) -> bool) -> GpuSet {
        let held = self.held.iter().filter(|(_, track)| counts(track));
        GpuSet(held.fold(0, |set, ((device, _), _)| set | 1 << device))
    }

    /// Those that running jobs share.
    pub fn in_use(&self) -> GpuSet {
        self.devices(|track| track.free_now() < 0)
    }

    /// With those that slots name.
    pub fn spoken_for(&self) -> GpuSet {
        self.devices(|_| true)
    }

    /// `tracks` are the node's own.
    pub fn hold(&mut self, share: &Share, tracks: &mut [Track], take: impl Fn(&mut Track, i64)) {
        let Some(sitter) = sitter_of(&self.shardings, share) else { return };
        let (gpus, taken) = (&mut tracks[sitter.gpu_track()], sitter.taken());
        let Some(device) = share.gpus.iter().next() else { return take(gpus, 1) };
        let key = (device, sitter.sharer.cloned());
        gpus.add(&self.all_on(device).while_short(), -1);
        let mut own = self.held.remove(&key).unwrap_or_default();
        take(&mut own, taken);
        self.held.extend((own != Track::default()).then_some((key, own)));
        gpus.add(&self.all_on(device).while_short(), 1);
    }

    /// Changes every track of the node. Who leaves a GPU last may differ afterwards.
    pub fn change_all(&mut self, tracks: &mut [Track], change: impl Fn(&mut Track)) {
        self.count_gpus(tracks, -1);
        tracks.iter_mut().chain(self.held.values_mut()).for_each(change);
        self.count_gpus(tracks, 1);
    }

    fn count_gpus(&self, tracks: &mut [Track], sign: i64) {
        for sharding in &self.shardings {
            let gpus = &mut tracks[FIRST_POOL + sharding.gpu_pool as usize];
            sharding.devices.clone().for_each(|it| gpus.add(&self.all_on(it).while_short(), sign));
        }
    }

    /// The shards that would be left beside it now, or `None` if it has too few.
    pub fn spare_now(&self, sitter: Sitter, device: u32) -> Option<i64> {
        let held: i64 = self.on(device).map(|(_, track)| track.free_now()).sum();
        let spare = sitter.sharding.each as i64 + held - sitter.taken();
        (spare >= 0 && sitter.sharding.devices.contains(&device)).then_some(spare)
    }

    /// The thousandths of the device that nobody holds now.
    pub fn left_milli(&self, device: u32) -> Option<u32> {
        let sharding = self.shardings.iter().find(|it| it.devices.contains(&device))?;
        let held: i64 = self.on(device).map(|(_, track)| track.free_now()).sum();
        Some(sharding.milli(sharding.each.saturating_add_signed(held)))
    }

    /// Whether the device has nobody that it may not be with, from `start` up to `end`.
    pub fn welcomes(&self, sitter: Sitter, device: u32, start: Time, end: Time) -> bool {
        let mut present = self.on(device).filter(|(_, track)| track.least(start, end) < 0);
        present.all(|(other, _)| go_together(sitter.sharer, other))
    }

    pub fn has_seat(&self, sitter: Sitter, device: u32, start: Time, end: Time) -> bool {
        sitter.sharding.each as i64 + self.all_on(device).least(start, end) >= sitter.taken()
            && self.welcomes(sitter, device, start, end)
    }

    /// Whether the pool can do without the device until `end`. Where it is overbooked, a slot
    /// counts on some job's leaving, which must not be made vain.
    pub fn can_keep(&self, device: u32, gpus: &Track, start: Time, end: Time) -> bool {
        let mut others = gpus.clone();
        others.add(&self.all_on(device).while_short(), -1);
        others.least(start, end) >= 1
    }

    /// The fullest of the shared GPUs that it could join now and keep until `end`.
    pub fn joinable(&self, sitter: Sitter, gpus: &Track, now: Time, end: Time) -> Option<u32> {
        let roomy = self.in_use().iter().filter_map(|it| Some((self.spare_now(sitter, it)?, it)));
        let open = roomy.filter(|&(_, device)| {
            self.has_seat(sitter, device, now, end) && self.can_keep(device, gpus, now, end)
        });
        open.min().map(|(_, device)| device)
    }

    pub fn is_overbooked(&self, from: Time) -> bool {
        let is_overbooked = |device, each: u64| {
            let mut rest = self.on(device);
            while let Some((one, own)) = rest.next() {
                let mut rivals = rest.clone().filter(|(other, _)| !go_together(one, *other));
                if rivals.any(|(_, theirs)| overlap(own, theirs, from)) {
                    return true;
                }
            }
            self.all_on(device).least(from, Time::MAX) < -(each as i64)
        };
        let mut shardings = self.shardings.iter();
        shardings.any(|it| it.devices.clone().any(|device| is_overbooked(device, it.each)))
    }
}
