//! What a load does beyond counting: for co-location, and for shared GPUs.

use smallvec::SmallVec;

use super::{CPUS, Load};
use crate::plan::seats::{Seats, Sitter};
use crate::plan::tenants::Tenants;
use crate::plan::track::{Reach, Track};
use crate::shape::Fit;
use crate::{Clash, Company, GpuPart, GpuSet, Node, Share, Time};

/// A load has it only if its node has shards, or a job with some company is on it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Lodgers {
    tenants: Tenants,
    seats: Seats,
}

impl Lodgers {
    pub fn of(node: &Node) -> Option<Box<Self>> {
        // The licences are a node with no CPUs, and their names mean nothing.
        let seats = Some(Seats::of(node)).filter(|it| node.cpus > 0 && !it.shardings().is_empty());
        Some(Box::new(Self { tenants: Tenants::default(), seats: seats? }))
    }

    pub fn postpone(&mut self, tracks: &mut [Track], postpone: impl Fn(&mut Track)) {
        self.tenants.tracks_mut().for_each(&postpone);
        self.seats.change_all(tracks, postpone);
    }

    pub fn is_overbooked(&self, from: Time, cpus: &Track) -> bool {
        self.tenants.clash_from(from, cpus) || self.seats.is_overbooked(from)
    }

    pub fn next_change(&self, after: Time) -> Option<Time> {
        self.tenants.next_change(after)
    }

    pub fn gpus_spoken_for(&self) -> GpuSet {
        self.seats.spoken_for()
    }
}

impl Load {
    /// Whether amounts are all that matters for a job with this company.
    #[inline]
    pub fn is_plain_for(&self, company: Option<&Company>) -> bool {
        self.lodgers.is_none() && company.is_none()
    }

    /// Whether a job here bears on others by more than its amounts.
    pub fn has_lodgers(&self) -> bool {
        !self.tenants().is_empty() || !self.shared_gpus().is_empty()
    }

    pub fn shared_gpus(&self) -> GpuSet {
        self.lodgers.as_ref().map(|it| it.seats.in_use()).unwrap_or_default()
    }

    /// In thousandths.
    pub fn left_of_gpu(&self, device: u32) -> Option<u32> {
        self.lodgers.as_ref()?.seats.left_milli(device)
    }

    pub fn left_of_shared_gpus(&self) -> SmallVec<[u32; 4]> {
        self.shared_gpus().iter().filter_map(|device| self.left_of_gpu(device)).collect()
    }

    fn tenants(&self) -> &Tenants {
        self.lodgers.as_ref().map_or(Tenants::NONE, |it| &it.tenants)
    }

    fn seated<'a>(&'a self, share: &'a Share) -> Option<(&'a Seats, Sitter<'a>)> {
        let seats = &self.lodgers.as_ref()?.seats;
        Some((seats, seats.sitter(share)?))
    }

    #[cold]
    pub(super) fn lodge(&mut self, share: &Share, take: impl Fn(&mut Track, i64)) {
        let Lodgers { tenants, seats } = &mut **self.lodgers.get_or_insert_default();
        if let Some(company) = share.company.0.as_ref().filter(|it| it.is_marked())
            && share.cpus > 0
        {
            tenants.hold(company, share.cpus, &take);
        }
        seats.hold(share, &mut self.tracks, take);
        self.lodgers.take_if(|it| it.tenants.is_empty() && it.seats.shardings().is_empty());
    }

    fn rivals(&self, company: Option<&Company>) -> Option<Track> {
        self.tenants().rivals(company.unwrap_or(Company::PLAIN), &self.tracks[CPUS])
    }

    /// Whether no job that it may not be with is here from `start` up to `end`.
    pub fn welcomes(&self, company: Option<&Company>, start: Time, end: Time) -> bool {
        self.rivals(company).is_none_or(|held| held.least(start, end) >= 0)
    }

    /// The first time, from `from` and before `before`, at which it `welcomes` the job.
    pub fn next_welcome(
        &self,
        company: Option<&Company>,
        (from, before): (Time, Time),
        reach: Reach,
    ) -> Option<Time> {
        self.rivals(company).map_or(Some(from), |held| held.earliest(from, before, reach, 0))
    }

    pub fn clash_now<'a>(&'a self, company: Option<&'a Company>) -> Option<Clash<'a>> {
        self.tenants().clash_now(company.unwrap_or(Company::PLAIN), &self.tracks[CPUS])
    }

    pub fn attracts(&self, company: &Company, start: Time, end: Time) -> bool {
        self.tenants().attract(company, start, end)
    }

    #[cold]
    pub(super) fn can_lodge(&self, share: &Share, start: Time, end: Time) -> bool {
        let has_gpu = |(seats, sitter): (&Seats, Sitter)| {
            let gpus = &self.tracks[sitter.gpu_track()];
            match share.gpus.iter().next() {
                None => gpus.least(start, end) >= 1,
                Some(device) => {
                    seats.has_seat(sitter, device, start, end)
                        && seats.can_keep(device, gpus, start, end)
                }
            }
        };
        (share.cpus == 0 || self.welcomes(share.company.0.as_deref(), start, end))
            && self.seated(share).is_none_or(has_gpu)
    }

    /// Whether the devices that it names are free or, for its shards, have room.
    pub(super) fn has_devices_now(&self, share: &Share) -> bool {
        let Some((seats, sitter)) = self.seated(share) else {
            return self.used_gpus.0 & share.gpus.0 == 0;
        };
        let is_free = self.used_gpus.0 & share.gpus.0 == 0 && self.free_now(sitter.gpu_track()) > 0;
        (is_free || seats.in_use().0 & share.gpus.0 != 0)
            && share.gpus.iter().all(|device| seats.spare_now(sitter, device).is_some())
    }

    /// One for each pool of shards that would do for a job.
    fn sitters<'a>(
        &'a self,
        fit: &Fit,
        company: Option<&'a Company>,
        part: GpuPart,
    ) -> impl Iterator<Item = (&'a Seats, Sitter<'a>)> {
        let sharer = company.and_then(|it| it.sharer.as_ref());
        let all = self.lodgers.iter().map(|it| &it.seats).flat_map(move |seats| {
            seats.shardings().iter().filter_map(move |it| {
                Some((seats, Sitter { sharding: it, shards: part.on(it)?, sharer }))
            })
        });
        all.filter(move |(_, sitter)| fit.draws_on(sitter.gpu_track()))
    }

    /// A shared GPU that a job could join now, and keep until `end`.
    pub fn joinable<'a>(
        &'a self,
        fit: &Fit,
        (company, part): (Option<&'a Company>, GpuPart),
        (now, end): (Time, Time),
    ) -> Option<(Sitter<'a>, u32)> {
        self.sitters(fit, company, part).find_map(|(seats, sitter)| {
            Some((sitter, seats.joinable(sitter, &self.tracks[sitter.gpu_track()], now, end)?))
        })
    }

    /// Whether a GPU that would do is shared now by a job that it may not share with.
    pub fn turns_away(&self, fit: &Fit, company: Option<&Company>, now: Time) -> bool {
        self.sitters(fit, company, GpuPart { shards: 1, memory_mib: None }).any(
            |(seats, sitter)| {
                let mut shared =
                    seats.in_use().iter().filter(|it| sitter.sharding.devices.contains(it));
                shared.any(|device| !seats.welcomes(sitter, device, now, now))
            },
        )
    }

    /// For shards: the device that their slot names, or else a shared one, or else the pool to take
    /// a free one from.
    pub(super) fn pick_seat(
        &self,
        share: &Share,
        now: Time,
        end: Time,
    ) -> Option<Result<u32, u32>> {
        let (seats, sitter) = self.seated(share)?;
        let whole = self.used_gpus.0 & !seats.in_use().0;
        let named = (share.gpus.iter().next())
            .filter(|it| whole >> it & 1 == 0 && seats.has_seat(sitter, *it, now, end));
        let shared = || seats.joinable(sitter, &self.tracks[sitter.gpu_track()], now, end);
        Some(named.or_else(shared).ok_or(sitter.sharding.gpu_pool))
    }
}
