//! Keeping promises. Their slots are laid before anything else, and all else plans around them.
//!
//! A slot may lie over guests that its own job can preempt. No other job counts on those leaving,
//! so every promise still holds whichever of the others is withdrawn.

mod ahead;
mod cover;
mod find;
mod quote;
mod ready;
mod repair;
mod turn;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use cover::preempting_scope;
pub(crate) use quote::{late_promises, promised_slot, quote, quote_from, unsettled_promises};
pub(crate) use ready::Unbounded;

use super::pass::{Extra, Pass};
use crate::books::Quotas;
use crate::plan::Plan;
use crate::shape::Shape;
use crate::state::{Rank, Standing};
use crate::{Fact, Job, Promise, Reason, Slot, Span, Time};

/// A budget comes back by decay, which is no event.
const RETRY_AFTER: Span = Span::minutes(5);

#[derive(Default)]
pub(super) struct Promises<'s> {
    /// By rank.
    jobs: Vec<Assured<'s>>,
    pub quotas: Quotas,
    /// Running jobs and promised slots alone, with no hope that a victim will leave. It is kept
    /// only where jobs are preempted: elsewhere the pass's own plan is at least as strict.
    pub firm: Option<Plan<'s>>,
    /// How often this pass has tried to put a job ahead of promised slots.
    tries: u32,
}

/// A job that waits under a promise.
struct Assured<'s> {
    job: &'s Job,
    promise: &'s Promise,
    rank: Rank,
    shape: &'s Shape,
    standing: Standing,
    /// By when it will be eligible, if that is sure.
    ready: Option<Time>,
    /// The last start that keeps the promise.
    latest: Time,
    /// As the state has it.
    old: Option<&'s Slot>,
    /// As it is laid in the plan.
    slot: Option<Cow<'s, Slot>>,
    has_started: bool,
    has_tasks_left: bool,
}

impl Assured<'_> {
    fn start(&self) -> Option<Time> {
        self.slot.as_ref().map(|slot| slot.start)
    }

    fn is_late(&self) -> bool {
        self.start().is_none_or(|start| start > self.latest)
    }

    fn is_eligible(&self, now: Time) -> bool {
        match self.standing {
            Standing::Queued => true,
            Standing::Timed(time) => time <= now,
            Standing::Doomed | Standing::KeptBack(_) => false,
        }
    }
}

impl Promises<'_> {
    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    pub fn slot_of(&self, rank: Rank) -> Option<&Slot> {
        self.jobs[self.position(rank)?].slot.as_deref()
    }

    /// For a job that starts in a slice, and leaves its slot laid in.
    pub fn note_start(&mut self, rank: Rank) {
        if let Some(index) = self.position(rank) {
            self.jobs[index].has_started = true;
        }
    }

    pub fn position(&self, rank: Rank) -> Option<usize> {
        self.jobs.binary_search_by_key(&rank, |it| it.rank).ok()
    }
}

impl<'s> Pass<'s> {
    /// Comes before the rest of the pass.
    pub fn keep_promises(&mut self) {
        let state = self.state;
        self.lay_promises(None);
        if state.plan_is_loose {
            self.facts.extend((!state.site.slots_persist()).then_some(Fact::PlanCompressed));
        }
        self.tell_victims_of_promises();
        for index in 0..self.promises.jobs.len() {
            self.start_if_due(index);
            let Assured { rank, standing, old, .. } = self.promises.jobs[index];
            // With a slot, it is in no lane.
            if standing == Standing::Queued && old.is_some() {
                self.extras.push(Reverse(Extra { turn: rank, leads_twins: false }));
            }
        }
        self.make_firm_plan();
    }

    fn make_firm_plan(&mut self) {
        self.promises.firm = self.state.may_have_victims().then(|| self.plan.clone());
    }

    /// Lays each promise's slot, after replanning those that no longer stand. The quota of a
    /// `newcomer` is followed too.
    fn lay_promises(&mut self, newcomer: Option<&Shape>) {
        let (state, now) = (self.state, self.plan.now);
        let launch = state.cluster().settings.margins.launch;
        let assured = |id| {
            let record = state.jobs.get(id)?;
            let (job, waiting) = (&record.job, record.waiting.as_ref()?);
            let promise = job.promise.as_deref()?;
            Some(Assured {
                job,
                promise,
                rank: waiting.rank,
                shape: &waiting.shape,
                standing: waiting.standing,
                ready: ready::by(state, now, job, waiting).ok(),
                latest: promise.by.min(job.last_start().unwrap_or(Time::MAX)) - launch,
                old: state.slots.get(&waiting.rank).map(|held| &held.slot),
                slot: None,
                has_started: false,
                has_tasks_left: false,
            })
        };
        let mut jobs: Vec<_> = state.promised.iter().filter_map(assured).collect();
        jobs.sort_unstable_by_key(|it| it.rank);
        self.promises.quotas =
            Quotas::new(state, now, jobs.iter().map(|it| it.shape).chain(newcomer));
        self.promises.jobs = jobs;
        self.lay_or_repair();
        self.move_up_late_promises();
    }

    fn lay(&mut self, index: usize, slot: Option<Cow<'s, Slot>>) {
        let shape = self.promises.jobs[index].shape;
        slot.iter().for_each(|slot| self.book(shape, slot, true));
        self.promises.jobs[index].slot = slot;
    }

    fn lift(&mut self, index: usize) -> Option<Cow<'s, Slot>> {
        let slot = self.promises.jobs[index].slot.take()?;
        self.book(self.promises.jobs[index].shape, &slot, false);
        Some(slot)
    }

    pub(super) fn book(&mut self, shape: &Shape, slot: &Slot, is_taken: bool) {
        let Promises { quotas, firm, .. } = &mut self.promises;
        quotas.take_for(self.plan.site, shape, slot, if is_taken { 1 } else { -1 });
        for plan in firm.iter_mut().chain([&mut self.plan]) {
            match is_taken {
                true => plan.reserve(slot, shape.window),
                false => plan.unreserve(slot, shape.window),
            }
        }
    }

    fn start_if_due(&mut self, index: usize) {
        let (assured, now) = (&self.promises.jobs[index], self.plan.now);
        let Assured { job, rank, shape, .. } = *assured;
        let is_due = |slot: &Slot| {
            slot.start <= now
                && slot.allocation.shares.iter().all(|it| self.plan.load(it.node).takes_work())
        };
        if !assured.slot.as_deref().is_some_and(is_due)
            || !assured.is_eligible(now)
            || !self.may_start(job)
        {
            return;
        }
        let Some(slot) = self.lift(index) else { return };
        self.pledge(shape, &slot);
        self.promises.jobs[index].has_started = true;
        let Slot { start, allocation } = slot.into_owned();
        if self.start(job, rank, rank, shape, allocation, start + shape.window) {
            self.promises.jobs[index].has_tasks_left = true;
            self.lapse(rank);
        }
    }

    /// Writes what has become of each promise and its slot.
    pub fn record_promises(&mut self) {
        let (now, launch) = (self.plan.now, self.state.cluster().settings.margins.launch);
        let jobs = std::mem::take(&mut self.promises.jobs);
        let mut void = BTreeSet::new();
        for assured in &jobs {
            let job = assured.job.id;
            // The start of any task keeps an array's promise.
            if assured.has_started || self.has_started_task_of(assured.job) {
                continue;
            }
            if assured.standing == Standing::KeptBack(Reason::DependencyFailed)
                && now <= assured.promise.by
            {
                void.insert(job);
                continue;
            }
            let has_moved = !matches!(assured.slot, Some(Cow::Borrowed(_)))
                && assured.slot.as_deref() != assured.old;
            match assured.slot.as_deref() {
                Some(slot) => {
                    self.facts
                        .extend(has_moved.then(|| Fact::SlotHeld { job, slot: slot.clone() }));
                    // One that is due waits for a node or a dependency, and then is missed.
                    self.wake_at(if slot.start > now {
                        slot.start
                    } else {
                        slot.start + launch + Span(1)
                    });
                    let away = slot
                        .allocation
                        .shares
                        .iter()
                        .filter_map(|it| self.plan.load(it.node).back_by);
                    away.filter(|time| *time > now).min().inspect(|time| self.wake_at(*time));
                }
                None if has_moved => self.lapse(assured.rank),
                None => {}
            }
            if assured.slot.is_none() && assured.ready.is_some() && assured.shape.has_limits() {
                self.wake_at(now + RETRY_AFTER);
            }
            let is_at_risk = assured.is_late();
            let is_news = is_at_risk != assured.promise.is_at_risk;
            self.facts.extend(is_news.then_some(Fact::PromiseRisk { job, is_at_risk }));
            // The next pass replans a late job's dependents.
            if is_news {
                self.wake_at(now);
            }
            // A later one tells a new slot's victims. Until it is imminent a slot can move back and
            // forth, so asking for that pass any sooner could keep time from going on.
            let moved =
                assured.slot.as_deref().filter(|_| has_moved && self.promises.firm.is_some());
            if let Some(slot) = moved.filter(|it| preempting_scope(assured.shape, it).is_some()) {
                self.wake_at(now.max(slot.start - self.plan.site.imminence()));
            }
        }
        if !void.is_empty() {
            self.state.add_promised_dependents(&mut void);
            self.facts.extend(void.into_iter().map(|job| Fact::PromiseVoided { job }));
            self.wake_at(now);
        }
    }
}
