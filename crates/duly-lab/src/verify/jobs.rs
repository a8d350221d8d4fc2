//! The jobs that wait or run, and what each holds.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use duly_core::{
    Allocation, Dependency, JobId, JobSpec, PartitionId, Request, Slot, Span, Suspension, TaskSet,
    Time,
};

use super::shards::Seat;
use super::site::{Rank, Site};
use super::stock::{Claims, Kind, Stock};

pub struct Job {
    pub id: JobId,
    pub origin: JobId,
    pub spec: Arc<JobSpec>,
    pub request: Arc<Request>,
    pub priority: u32,
    pub is_held: bool,
    pub minds_switches: bool,
    /// How many have started.
    pub attempts: u32,
    pub tasks: Option<TaskSet>,
    pub dependency: Option<Box<Dependency>>,
    pub run: Option<Run>,
}

pub struct Run {
    pub started: Time,
    pub release_by: Time,
    pub allocation: Allocation,
    pub claims: Claims,
    pub seats: Vec<Seat>,
    pub suspension: Option<Suspension>,
    pub was_suspended: bool,
    /// It was cancelled or told to end.
    pub is_leaving: bool,
    /// In suspensions that are over.
    pub suspended_for: Span,
    /// How long it had run by then.
    pub told_to_move: Option<Span>,
}

impl Run {
    /// How long it has run by `time`, if it is not suspended or resumed before then.
    pub fn ran_by(&self, time: Time) -> Span {
        self.suspension.map_or(time, |it| it.since) - (self.started + self.suspended_for)
    }

    fn holds_whole_gpus(&self) -> bool {
        self.seats.is_empty() && self.holds(Kind::Gpus)
    }

    fn holds(&self, kind: Kind) -> bool {
        self.suspension.is_none_or(|suspension| match kind {
            Kind::Cpus => false,
            Kind::Gpus => !suspension.frees_gpus,
            Kind::Other => true,
        })
    }
}

impl Stock {
    /// Takes what the run holds, even if that is too much, and says what the first excess is.
    pub fn take(&mut self, job: JobId, run: &Run) -> Result<(), String> {
        let mut verdict = self.seat(job, run);
        for &(position, amount) in &run.claims {
            let counter = &mut self.counters[position];
            if run.suspension.is_none() {
                counter.releases.insert((run.release_by, job), amount);
            }
            if run.holds(counter.kind) {
                counter.used += u128::from(amount);
                if counter.used > counter.capacity && verdict.is_ok() {
                    let (used, name, capacity) = (counter.used, counter.name(), counter.capacity);
                    verdict =
                        Err(format!("with job {job}, {used} of {capacity} {name} are in use"));
                }
            }
        }
        for share in run.allocation.shares.iter().filter(|_| run.holds_whole_gpus()) {
            let used = &mut self.gpus[share.node.index()];
            if *used & share.gpus.0 != 0 && verdict.is_ok() {
                let device = (*used & share.gpus.0).trailing_zeros();
                verdict = Err(format!("job {job} is given GPU {device}, which another job holds"));
            }
            *used |= share.gpus.0;
        }
        verdict
    }

    pub fn give_back(&mut self, job: JobId, run: &Run) {
        self.unseat(job, run);
        for &(position, amount) in &run.claims {
            let counter = &mut self.counters[position];
            counter.releases.remove(&(run.release_by, job));
            if run.holds(counter.kind) {
                counter.used -= u128::from(amount);
            }
        }
        for share in run.allocation.shares.iter().filter(|_| run.holds_whole_gpus()) {
            self.gpus[share.node.index()] &= !share.gpus.0;
        }
    }
}

/// Who waits in each partition, and who holds a slot.
#[derive(Default)]
pub struct Queue {
    /// Held jobs are left out.
    pub lines: Vec<BTreeSet<Rank>>,
    pub slots: HashMap<JobId, HeldSlot>,
}

#[derive(Clone)]
pub struct HeldSlot {
    pub partition: PartitionId,
    pub start: Time,
    /// Kept only for a promise, whose slot outlasts changes to the site.
    pub promised: Option<Slot>,
    /// It has outlasted a change to its job or to the site, and keeps the terms that it was made on.
    pub is_carried: bool,
    pub claims: Claims,
}

impl Queue {
    pub fn join(&mut self, site: &Site, job: &Job) {
        if job.run.is_none() && !job.is_held {
            for partition in site.partitions_of(&job.request) {
                self.lines[partition.index()].insert(site.rank(job, partition));
            }
        }
    }

    pub fn leave(&mut self, site: &Site, job: &Job) {
        for partition in site.partitions_of(&job.request) {
            self.lines[partition.index()].remove(&site.rank(job, partition));
        }
    }

    pub fn hold_slot(
        &mut self,
        stock: &mut Stock,
        job: JobId,
        slot: &Slot,
        window: Span,
        claims: Claims,
    ) {
        self.drop_slot(stock, job);
        for &(position, amount) in &claims {
            stock.counters[position].slots.insert((slot.start, job), (slot.start + window, amount));
        }
        self.slots.insert(
            job,
            HeldSlot {
                partition: slot.allocation.partition,
                start: slot.start,
                promised: None,
                is_carried: false,
                claims,
            },
        );
    }

    /// Returns the partition that the slot was in.
    pub fn drop_slot(&mut self, stock: &mut Stock, job: JobId) -> Option<PartitionId> {
        let HeldSlot { partition, start, claims, .. } = self.slots.remove(&job)?;
        for (position, _) in claims {
            stock.counters[position].slots.remove(&(start, job));
        }
        Some(partition)
    }

    /// Returns those that were promised.
    pub fn drop_slots(&mut self, stock: &mut Stock) -> Vec<(JobId, Slot)> {
        let promised = |(job, held): (&JobId, &mut HeldSlot)| Some((*job, held.promised.take()?));
        let promised = self.slots.iter_mut().filter_map(promised).collect();
        for (position, _) in self.slots.drain().flat_map(|(_, held)| held.claims) {
            stock.counters[position].slots.clear();
        }
        promised
    }
}
