//! One pass's working notes, and the facts that it writes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use smallvec::{SmallVec, smallvec};

use super::Decision;
use super::promise::Promises;
use super::returning::Returning;
use super::shorten::cut_limit;
use super::turns::Rear;
use crate::books::Pledges;
use crate::plan::{Openings, Plan, Search};
use crate::shape::Shape;
use crate::state::Rank;
use crate::{
    Allocation, Fact, Job, JobId, Limit, PartitionId, Slot, StartReason, Started, State, TaskSet,
    Time,
};

pub(super) struct Pass<'s> {
    pub state: &'s State,
    pub plan: Plan<'s>,
    pub search: Search,
    pub openings: Openings,
    /// One for each partition, and then one for each reservation.
    pub lines: SmallVec<[Line; 4]>,
    pub extras: BinaryHeap<Reverse<Extra>>,
    pub pledges: Pledges,
    pub promises: Promises<'s>,
    pub rear: Option<Box<Rear>>,
    /// The running jobs that a slot counts on preempting, each with when it will have left.
    pub claimed: BTreeMap<JobId, Time>,
    /// Slots that are laid in ahead of their jobs' turns.
    pub earmarked: BTreeSet<Rank>,
    /// The slots of jobs under limits that have a turn to come in a lower tier.
    pub upper_slots: BTreeMap<Rank, Slot>,
    pub vain_hunts: u32,
    pub vain_visits: u32,
    pub returning: Returning,
    pub waiting_by_choice: u32,
    /// The jobs whose berths are laid in, and those that have started in theirs. By the walk, the
    /// first has only jobs that wait.
    pub berthed: Vec<JobId>,
    pub moved: Vec<JobId>,
    /// The slots that this pass has given, if it `notes_slots` for slices or moves to work around.
    pub held: BTreeMap<Rank, Slot>,
    pub notes_slots: bool,
    /// Slots of the state that are dropped unless this pass renews them, by ascending rank.
    lapsing: SmallVec<[(Rank, bool); 4]>,
    pub facts: Vec<Fact>,
    next: Option<Time>,
    next_job: JobId,
    /// For each array record, the tasks that may start and that this pass has not yet started.
    unstarted: BTreeMap<JobId, Unstarted>,
    /// For each array, how many more tasks its throttle lets start.
    headroom: BTreeMap<JobId, usize>,
}

/// A job to visit that heads no lane, or that is suspended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Extra {
    pub turn: Rank,
    pub leads_twins: bool,
}

/// Who waits in one partition, or for one reservation.
#[derive(Clone, Default)]
pub(super) struct Line {
    pub slots: u32,
    /// The best job that this pass has left waiting.
    pub first_waiting: Option<Rank>,
}

struct Unstarted {
    ready: TaskSet,
    /// Ready or not.
    count: u64,
}

/// The slots that lapse unless a pass renews them.
fn passing_slots(state: &State) -> SmallVec<[(Rank, bool); 4]> {
    let lapsing = |rank: &Rank| (!state.slot_lasts(rank.job)).then_some((*rank, true));
    match state.slots.get_min() {
        _ if state.site.slots_persist() && state.parts.is_empty() => SmallVec::new(),
        None => SmallVec::new(),
        // It is the usual count, and an iterator is dear to open.
        Some((only, _)) if state.slots.len() == 1 => lapsing(only).into_iter().collect(),
        Some(_) => state.slots.keys().filter_map(lapsing).collect(),
    }
}

impl<'s> Pass<'s> {
    #[inline]
    pub fn new(state: &'s State, now: Time, next: Option<Time>) -> Self {
        let suspended = |id: &JobId| {
            let job = state.job(*id)?;
            let class =
                state.site.class(job.run.as_ref()?.allocation.partition, job.spec.footing());
            Some(Reverse(Extra { turn: Rank::of_suspended(job, class), leads_twins: false }))
        };
        let extras = match state.resumable.is_empty() {
            true => BinaryHeap::new(),
            false => state.resumable.iter().filter_map(suspended).collect(),
        };
        Self {
            state,
            plan: Plan::of(state, now),
            search: Search::default(),
            openings: Openings::default(),
            lines: smallvec![Line::default(); state.cluster().partitions.len() + state.site.calendar.reservations.len()],
            extras,
            pledges: Pledges::default(),
            promises: Promises::default(),
            rear: None,
            claimed: BTreeMap::new(),
            earmarked: BTreeSet::new(),
            upper_slots: BTreeMap::new(),
            vain_hunts: 0,
            vain_visits: 0,
            returning: Returning::default(),
            waiting_by_choice: 0,
            berthed: Vec::new(),
            moved: Vec::new(),
            held: BTreeMap::new(),
            notes_slots: !state.movable.is_empty() && state.policy().economy.packing.moves,
            lapsing: passing_slots(state),
            facts: Vec::new(),
            next,
            next_job: state.next_job,
            unstarted: BTreeMap::new(),
            headroom: BTreeMap::new(),
        }
    }

    pub fn finish(mut self) -> Decision {
        self.record_promises();
        self.state.spread_stops(&mut self.facts);
        if !self.earmarked.is_empty()
            || self.rear.as_ref().is_some_and(|it| it.needs_another_pass(&self.facts))
        {
            self.wake_at(self.plan.now);
        }
        let lapsed = self.lapsing.iter().filter(|(_, lapses)| *lapses);
        self.facts.extend(lapsed.map(|(rank, _)| Fact::SlotDropped { job: rank.job }));
        Decision { facts: self.facts, next: self.next }
    }

    /// A reservation's jobs compete only with each other, so they take no partition's slots or turn.
    pub fn line(&mut self, shape: &Shape, partition: PartitionId) -> &mut Line {
        let partitions = self.state.cluster().partitions.len();
        &mut self.lines[shape.reservation.map_or(partition.index(), |own| partitions + own)]
    }

    pub fn wake_at(&mut self, time: Time) {
        self.next = Some(self.next.map_or(time, |next| next.min(time)));
    }

    /// Drops a lasting slot, unless the pass goes on to give its job another.
    pub fn lapse(&mut self, rank: Rank) {
        let index = self.lapsing.partition_point(|(other, _)| *other < rank);
        self.lapsing.insert(index, (rank, true));
    }

    pub fn has_started_tasks(&self) -> bool {
        !self.headroom.is_empty()
    }

    pub fn has_started_task_of(&self, job: &Job) -> bool {
        let before = self.state.arrays.get(&job.origin()).filter(|_| job.tasks.is_some());
        before.zip(self.headroom.get(&job.origin())).is_some_and(|(it, now)| *now < it.headroom())
    }

    /// Takes the resources from now until `end`.
    pub fn occupy(&mut self, allocation: &Allocation, end: Time) {
        self.plan.occupy(allocation, end);
        self.promises.firm.iter_mut().for_each(|firm| firm.occupy(allocation, end));
    }

    fn spare_from_lapsing(&mut self, rank: Rank) {
        if let Ok(index) = self.lapsing.binary_search_by_key(&rank, |(rank, _)| *rank) {
            self.lapsing[index].1 = false;
        }
    }

    pub fn admit_due_timers(&mut self) {
        let (state, now) = (self.state, self.plan.now);
        if state.timers.is_empty() {
            return;
        }
        for &(_, job) in state.timers.iter().take_while(|(time, _)| *time <= now) {
            self.facts.push(Fact::BecameEligible { job });
            // It may now have a priority to refresh, or a wait for switches to time.
            self.wake_at(now);
            let waiting = state.jobs.get(&job).and_then(|record| record.waiting.as_ref());
            self.extras.extend(
                waiting.map(|waiting| Reverse(Extra { turn: waiting.rank, leads_twins: false })),
            );
        }
    }

    /// Whether the record has a task, or is a job, that may still start in this pass.
    pub fn may_start(&mut self, job: &Job) -> bool {
        let Some(tasks) = &job.tasks else { return !self.moved.contains(&job.id) };
        let state = self.state;
        let headroom = || state.arrays.get(&tasks.array).map_or(0, |array| array.headroom());
        let unstarted = || Unstarted {
            ready: state.ready_tasks(job).unwrap_or_else(|| tasks.indexes.clone()),
            count: tasks.indexes.len(),
        };
        *self.headroom.entry(tasks.array).or_insert_with(headroom) > 0
            && !self.unstarted.entry(job.id).or_insert_with(unstarted).ready.is_empty()
    }

    /// How many of its tasks may still start in this pass, once `may_start` has been asked.
    pub fn startable(&self, job: &Job) -> usize {
        let ready = self.unstarted.get(&job.id).map_or(1, |it| it.ready.len() as usize);
        ready.min(self.headroom.get(&job.origin()).copied().unwrap_or(1))
    }

    /// Starts a job, or an array record's next task, that `may_start`. Returns whether the record
    /// has tasks left.
    pub fn start(
        &mut self,
        job: &Job,
        turn: Rank,
        rank: Rank,
        shape: &Shape,
        allocation: Allocation,
        mut release_by: Time,
    ) -> bool {
        let id = self.take_task(job);
        if let Some(limit) = cut_limit(job, shape, self.plan.now) {
            self.facts.push(Fact::LimitCut { job: id, limit });
            release_by =
                release_by.min(self.plan.now + self.plan.site.window(Limit::Finite(limit)));
        }
        let reason = self.start_reason(turn, shape, allocation.partition);
        self.launch(id, job, rank, shape, (allocation, release_by, reason));
        id != job.id
    }

    pub fn start_reason(
        &mut self,
        turn: Rank,
        shape: &Shape,
        partition: PartitionId,
    ) -> StartReason {
        match self.line(shape, partition).first_waiting.is_some_and(|first| first < turn) {
            true => StartReason::Backfill,
            false => StartReason::InTurn,
        }
    }

    /// `id` comes from `take_task`.
    #[inline]
    pub fn launch(
        &mut self,
        id: JobId,
        job: &Job,
        rank: Rank,
        shape: &Shape,
        (mut allocation, release_by, reason): (Allocation, Time, StartReason),
    ) {
        self.plan.pick_gpus(&mut allocation, release_by);
        self.occupy(&allocation, release_by);
        let started =
            Started { job: id, attempt: job.restarts + 1, allocation, release_by, reason };
        self.facts.push(Fact::Started(started));
        let awaited = |id| self.state.dependents_of(id).next().is_some();
        let is_awaited =
            !self.state.dependents.is_empty() && (awaited(job.id) || awaited(job.origin()));
        // Others may now join its GPU.
        if is_awaited || shape.request.shards().is_some() {
            self.wake_at(self.plan.now);
        }
        if id == job.id {
            self.spare_from_lapsing(rank);
            if !self.held.is_empty() {
                self.held.remove(&rank);
            }
        }
    }

    /// The id under which the record's next task runs. The last one keeps the record's own.
    pub fn take_task(&mut self, job: &Job) -> JobId {
        let Some(unstarted) = self.unstarted.get_mut(&job.id) else { return job.id };
        let tasks: TaskSet = unstarted.ready.min().into_iter().collect();
        unstarted.ready.remove_smallest(1);
        unstarted.count -= 1;
        self.headroom.entry(job.origin()).and_modify(|headroom| *headroom -= 1);
        if unstarted.count == 0 {
            return job.id;
        }
        let id = self.next_job;
        self.next_job.0 += 1;
        self.facts.push(Fact::TasksSplit { from: job.id, tasks, job: id });
        id
    }

    /// Notes a slot that is laid in the plan, and writes a fact if it is news.
    pub fn hold(
        &mut self,
        rank: Rank,
        shape: &Shape,
        slot: &Slot,
        is_news: bool,
        is_counted: bool,
    ) {
        self.line(shape, slot.allocation.partition).slots += u32::from(is_counted);
        self.leave_waiting(rank, shape, slot.allocation.partition);
        self.wake_at(slot.start);
        if shape.scopes.len() > 1 && shape.has_limits() {
            self.upper_slots.insert(rank, slot.clone());
        }
        if self.notes_slots || shape.least_slice.is_some() {
            self.held.insert(rank, slot.clone());
        }
        self.spare_from_lapsing(rank);
        // Where every job may hold a slot, none is left to backfill.
        if self.state.site.policy.sides().any(|it| it.slots < u32::MAX) {
            self.openings.note_slot(slot.start);
        }
        if is_news {
            self.facts.push(Fact::SlotHeld { job: rank.job, slot: slot.clone() });
        }
    }

    pub fn leave_waiting(&mut self, rank: Rank, shape: &Shape, partition: PartitionId) {
        let first = &mut self.line(shape, partition).first_waiting;
        *first = Some(first.map_or(rank, |first| first.min(rank)));
    }
}
