//! A job that is back from a slice or a move keeps its rank, but may delay no planned start.

use duly_core::{JobId, Time};

use super::jobs::HeldSlot;
use super::slices::course;
use super::stock::Counter;
use super::{Books, Rule};

impl Books {
    pub(super) fn has_returned(&self, id: JobId) -> bool {
        self.jobs.get(&id).is_some_and(|job| course(&job.request).whole.is_some())
    }

    /// Comes before a pass changes the job's slot, or starts it.
    pub(super) fn note_old_slot(&mut self, id: JobId) {
        if self.has_had_returns {
            let old = self.queue.slots.get(&id).cloned();
            self.pass.old_slots.entry(id).or_insert(old);
        }
    }

    pub(super) fn check_returns(&mut self) {
        let changed = &self.pass.old_slots;
        let is_back = |id: &&JobId| self.has_returned(**id) && !self.pass.sliced.contains(id);
        let delay = changed.keys().filter(is_back).find_map(|&back| {
            let mut old = changed.iter().filter_map(|(id, old)| Some((*id, old.as_ref()?)));
            let (holder, _) = old.find(|(holder, old)| self.is_delayed_by(*holder, old, back))?;
            Some(format!("job {back} is back from a slice, and delays the start of job {holder}"))
        });
        self.broken.extend(delay.map(|message| (Rule::Slice, message)));
        self.pass.old_slots.clear();
    }

    /// Whether the holder has lost its `old` slot, for which nothing but the job that is `back`
    /// leaves it no room.
    fn is_delayed_by(&self, holder: JobId, old: &HeldSlot, back: JobId) -> bool {
        let (Ok(job), Some(other)) = (self.waiting(holder), self.jobs.get(&back)) else {
            return false;
        };
        let run = other.run.as_ref().map(|run| run.allocation.partition);
        let Some(partition) = run.or(self.queue.slots.get(&back).map(|it| it.partition)) else {
            return false;
        };
        // Its own start may have been planned first, and a higher tier passes any.
        let had_planned = self.pass.old_slots[&back].as_ref().map_or(Time::MAX, |it| it.start);
        let may_pass = had_planned <= old.start
            || self.site.rank(other, partition).class()
                > self.site.rank(job, old.partition).class();
        let start = old.start.max(self.now);
        let is_later = match self.queue.slots.get(&holder) {
            Some(new) => new.start > start,
            // Another may have taken its place among those that get a slot.
            None => self.pass.old_slots.iter().all(|(id, old)| *id == back || old.is_some()),
        };
        if holder == back || may_pass || !is_later || !self.waits_only_for_room(holder, old) {
            return false;
        }
        let end = start + self.site.window(&job.request);
        let has_room = |absent: &[JobId]| {
            old.claims.iter().all(|&(position, amount)| {
                let counter = &self.stock.counters[position];
                peak(counter, start, end, absent) + u128::from(amount) <= counter.capacity
            })
        };
        has_room(&[holder, back]) && !has_room(&[holder])
    }

    /// Whether nothing else can have cost the job that slot.
    fn waits_only_for_room(&self, id: JobId, old: &HeldSlot) -> bool {
        let (site, job) = (&self.site, &self.jobs[&id]);
        let mut nodes =
            site.partition(old.partition).nodes.iter().map(|it| &site.nodes[it.index()]);
        self.check_eligible(job).is_ok()
            && nodes.all(|it| it.is_ready && it.closed_for.is_none())
            && (job.spec.part.is_none() && job.spec.treatment.is_none())
            && super::limits::bounds(site, &job.spec, site.partition(old.partition)).is_empty()
            && job.request.wants().max_cost.is_none()
            && !self.may_choose(job)
            && !self.residents.is_minded
            && !(site.preempts() || site.policy.has_pools || self.has_overrun())
            && (self.promises.is_empty() && self.suspended == 0 && site.reservations.is_empty())
    }
}

/// The most that running jobs and slots hold from `start` until `end`, without the `absent`.
fn peak(counter: &Counter, start: Time, end: Time, absent: &[JobId]) -> u128 {
    let runs =
        counter.releases.iter().map(|(&(until, job), &amount)| (job, Time::MIN, until, amount));
    let slots =
        counter.slots.iter().map(|(&(from, job), &(until, amount))| (job, from, until, amount));
    let stays = |(job, from, until, _): &(JobId, Time, Time, u64)| {
        !absent.contains(job) && *from < end && *until > start
    };
    let steps = runs.chain(slots).filter(stays).flat_map(|(_, from, until, amount)| {
        [(from.max(start), i128::from(amount)), (until, -i128::from(amount))]
    });
    let mut steps: Vec<_> = steps.collect();
    steps.sort_unstable();
    let levels = steps.into_iter().scan(0, |level, (_, step)| {
        *level += step;
        Some(*level)
    });
    levels.max().unwrap_or(0).unsigned_abs()
}
