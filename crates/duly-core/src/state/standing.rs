//! Whether a waiting job may start, and if not, why.
//!
//! One function both keeps a job out of the queue and gives the reason, so the two cannot differ.

use std::ops::Bound;
use std::sync::Arc;

use super::{ApplyError, Rank, Record, State, Waiting};
use crate::judge::Ruling;
use crate::shape::Shape;
use crate::{Job, JobId, Reason, TaskSet, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    Queued,
    /// It waits only for this time.
    Timed(Time),
    /// Its dependency can never hold, and it asked to be cancelled then.
    Doomed,
    KeptBack(Reason),
}

impl State {
    pub(crate) fn is_first_of_its_name(&self, job: &Job) -> bool {
        let (uid, name) = (job.spec.owner.uid, &job.spec.name);
        let first = self.namesakes.key_from(Bound::Included(&(uid, Arc::clone(name), JobId::MIN)));
        first.is_none_or(|first| (first.0, &first.1, first.2) >= (uid, name, job.origin()))
    }

    fn ruling(&self, job: &Job) -> Ruling {
        job.dependency.as_ref().map_or(Ruling::Met(Time::MIN, None), |dependency| {
            dependency.rule(job, dependency.singleton && self.is_first_of_its_name(job), self.now)
        })
    }

    /// The tasks that may start, if its dependency lets only some of them.
    pub(crate) fn ready_tasks(&self, job: &Job) -> Option<TaskSet> {
        match self.ruling(job) {
            Ruling::Met(_, tasks) => tasks,
            Ruling::Open | Ruling::Failed => Some(TaskSet::new()),
        }
    }

    /// The job's standing, and since when it has been eligible. It can become eligible only at
    /// `now`, which is `None` when a stored state is read back as it was.
    pub(super) fn assess(
        &self,
        job: &Job,
        shape: &Shape,
        now: Option<Time>,
    ) -> (Standing, Option<Time>) {
        let cancels = job.dependency.as_ref().is_some_and(|it| it.cancel_if_failed);
        let kept_back = |reason| (Standing::KeptBack(reason), None);
        let from = match (self.ruling(job), job.hold) {
            (Ruling::Failed, _) if cancels => return (Standing::Doomed, None),
            (_, Some(hold)) => return kept_back(Reason::Held(hold)),
            (Ruling::Failed, _) => return kept_back(Reason::DependencyFailed),
            (Ruling::Open, _) => return kept_back(Reason::Dependency),
            (Ruling::Met(from, _), _) => from.max(job.spec.begin.unwrap_or(Time::MIN)),
        };
        let eligible = job.eligible.filter(|_| from <= self.now).or(now.filter(|now| from <= *now));
        let array = job.tasks.as_ref().and_then(|tasks| self.arrays.get(&tasks.array));
        let standing = match (eligible, shape.obstacle) {
            (_, Some(obstacle)) => Standing::KeptBack(obstacle),
            (None, _) => Standing::Timed(from),
            _ if array.is_some_and(|it| it.headroom() == 0) => {
                Standing::KeptBack(Reason::ArrayThrottle)
            }
            _ => Standing::Queued,
        };
        (standing, eligible)
    }

    /// Brings a job's standing up to date, if it waits.
    pub(super) fn reassess(&mut self, id: JobId) {
        self.reassess_at(id, Some(self.now));
    }

    /// `now` is as for `assess`.
    pub(super) fn reassess_at(&mut self, id: JobId, now: Option<Time>) {
        let Some(Record { job, waiting: Some(old) }) = self.jobs.get(&id).map(|it| &**it) else {
            return;
        };
        let (standing, eligible) = self.assess(job, &old.shape, now);
        if (standing, eligible) == (old.standing, job.eligible) {
            return;
        }
        let (was_eligible, count) = (job.eligible, i128::from(job.count()));
        let (old, new) = (old.clone(), Waiting { standing, ..old.clone() });
        self.unlist(&old, was_eligible);
        self.list(&new, eligible);
        self.count_waiting(&old, -count);
        self.count_waiting(&new, count);
        if let Some(record) = self.record_mut(id) {
            record.job.eligible = eligible;
            record.waiting = Some(new);
        }
    }

    pub(super) fn list(&mut self, waiting: &Waiting, eligible: Option<Time>) {
        if waiting.standing == Standing::Queued
            && !(self.is_promised(waiting.rank.job) && self.slots.contains_key(&waiting.rank))
        {
            self.queue.insert(&waiting.shape, waiting.rank);
        }
        self.list_beside_lane(waiting, eligible);
    }

    pub(super) fn list_beside_lane(&mut self, waiting: &Waiting, eligible: Option<Time>) {
        let id = waiting.rank.job;
        match waiting.standing {
            Standing::Queued => {
                self.switch_wait(waiting, eligible).map(|wait| self.switch_waits.insert(wait));
            }
            Standing::Timed(time) => drop(self.timers.insert((time, id))),
            Standing::Doomed => drop(self.doomed.insert(id)),
            Standing::KeptBack(_) => {}
        }
    }

    /// A job that leaves the queue loses its slot, unless that is promised.
    pub(super) fn unlist(&mut self, waiting: &Waiting, eligible: Option<Time>) {
        let id = waiting.rank.job;
        match waiting.standing {
            Standing::Queued => {
                self.queue.remove(&waiting.shape, waiting.rank);
                self.switch_wait(waiting, eligible).map(|wait| self.switch_waits.remove(&wait));
                if !self.is_promised(id) && self.slots.remove(&waiting.rank).is_some() {
                    self.loosen_plan();
                }
            }
            Standing::Timed(time) => drop(self.timers.remove(&(time, id))),
            Standing::Doomed => drop(self.doomed.remove(&id)),
            Standing::KeptBack(_) => {}
        }
    }

    fn switch_wait(&self, waiting: &Waiting, eligible: Option<Time>) -> Option<(Time, JobId)> {
        let (own, most) =
            (waiting.shape.request.switches?.max_wait, self.cluster().settings.max_switch_wait);
        Some((eligible? + own.map_or(most, |own| own.min(most)), waiting.rank.job))
    }

    /// It keeps its slot.
    pub(super) fn set_priority(&mut self, id: JobId, priority: u32) -> Result<(), ApplyError> {
        let old = self.waiting(id)?.1.clone();
        let Some(Record { job, waiting: Some(waiting) }) = self.record_mut(id) else {
            return Ok(());
        };
        job.priority = priority;
        waiting.rank = Rank::of(job, old.shape.class);
        let rank = waiting.rank;
        let slot = self.slots.remove(&old.rank);
        if old.standing == Standing::Queued && (slot.is_none() || !self.slot_lasts(id)) {
            self.queue.remove(&old.shape, old.rank);
            self.queue.insert(&old.shape, rank);
        }
        self.slots.extend(slot.map(|slot| (rank, slot)));
        Ok(())
    }

    /// A job with a lasting slot is in no lane. Components are planned together, in each pass.
    pub(crate) fn slot_lasts(&self, id: JobId) -> bool {
        (self.site.slots_persist() && !self.is_part(id)) || self.is_promised(id)
    }

    pub(super) fn loosen_plan(&mut self) {
        self.plan_is_loose =
            (self.site.slots_persist() && !self.slots.is_empty()) || !self.promised.is_empty();
    }
}
