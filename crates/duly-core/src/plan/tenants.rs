//! Who is on a node over time, as far as co-location must know.
//!
//! Each track here begins at 0, and is below it by what is held.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::track::Track;
use crate::{Clash, Company, Time};

/// Plain jobs are not listed: they hold the rest of the CPUs that are in use. A suspended job holds
/// none, and so is nobody's neighbour.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Tenants(BTreeMap<Arc<Company>, Presence>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Presence {
    jobs: Track,
    cpus: Track,
}

/// Whether both are short at some time from `from` on.
pub(super) fn overlap(one: &Track, other: &Track, from: Time) -> bool {
    let mut both = one.while_short();
    both.add(&other.while_short(), 1);
    both.least(from, Time::MAX) < -1
}

impl Tenants {
    pub const NONE: &'static Self = &Self(BTreeMap::new());

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn hold(&mut self, company: &Arc<Company>, cpus: u32, take: impl Fn(&mut Track, i64)) {
        let presence = self.0.entry(Arc::clone(company)).or_default();
        take(&mut presence.jobs, 1);
        take(&mut presence.cpus, cpus.into());
        if *presence == Presence::default() {
            self.0.remove(company);
        }
    }

    pub fn tracks_mut(&mut self) -> impl Iterator<Item = &mut Track> {
        self.0.values_mut().flat_map(|it| [&mut it.jobs, &mut it.cpus])
    }

    pub fn next_change(&self, after: Time) -> Option<Time> {
        self.0.values().filter_map(|it| it.cpus.next_change(after)).min()
    }

    /// The CPUs that are held by jobs that it may not be with, if there can be any. `cpus` is the
    /// node's own track.
    pub fn rivals(&self, company: &Company, cpus: &Track) -> Option<Track> {
        let minds_all = company.clash(Company::PLAIN).is_some();
        let mut held = minds_all.then(|| {
            let mut all = cpus.clone();
            all.add(&Track::new(cpus.free_at(Time::MAX) as u64), -1);
            all
        });
        for (other, presence) in &self.0 {
            if company.clash(other).is_some() != minds_all {
                held.get_or_insert_default().add(&presence.cpus, if minds_all { -1 } else { 1 });
            }
        }
        held
    }

    /// Why it may not be with some job that runs now.
    pub fn clash_now<'a>(&'a self, company: &'a Company, cpus: &Track) -> Option<Clash<'a>> {
        self.rivals(company, cpus).filter(|held| held.free_now() < 0)?;
        let running = self.0.iter().filter(|(_, it)| it.jobs.free_now() < 0);
        let mut others = running.map(|(other, _)| &**other).chain([Company::PLAIN]);
        others.find_map(|other| company.clash(other))
    }

    /// Whether jobs that may not be together are to be.
    pub fn clash_from(&self, from: Time, cpus: &Track) -> bool {
        self.0.iter().any(|(company, own)| {
            let Some(mut others) = self.rivals(company, cpus) else { return false };
            let minds_its_like = company.clash(company).is_some();
            if minds_its_like {
                others.add(&own.cpus, -1);
            }
            (minds_its_like && own.jobs.least(from, Time::MAX) < -1)
                || overlap(&own.cpus, &others, from)
        })
    }

    /// Whether a job that it would like to be near is here at some time from `start` up to `end`.
    pub fn attract(&self, company: &Company, start: Time, end: Time) -> bool {
        self.0.iter().any(|(other, it)| company.seeks(other) && it.jobs.least(start, end) < 0)
    }
}
