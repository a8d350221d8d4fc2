//! Folding one fact into the state.

use std::sync::Arc;

use super::{ArrayRecord, HeldSlot, Record, Standing, State, Waiting};
use crate::plan::Load;
use crate::{
    Array, Closure, Fact, Hold, Job, JobId, JobKind, JobView, Limit, NodeId, Order, Progress, Run,
    Slot, Span, Submitted, TaskSet, Tasks, Time, priority,
};

/// How long the plan counts on a lost node's return, so that a restart costs no job its slot.
const AWAY_FOR: Span = Span::minutes(1);

/// A fact that cannot have happened in this state. The state should not be used after it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ApplyError(pub(crate) String);

impl ApplyError {
    pub(super) fn not_running(job: JobId) -> Self {
        Self(format!("job {job} is not running"))
    }

    pub(super) fn unknown(job: JobId) -> Self {
        Self(format!("job {job} is neither waiting nor running"))
    }
}

impl State {
    /// Returns the job or the attempt that the fact finished, for history.
    pub fn apply(&mut self, at: Time, fact: &Fact) -> Result<Option<JobView>, ApplyError> {
        let mut finished = None;
        self.fold(at, fact, Some(&mut finished)).map(|()| finished)
    }

    /// The same for a caller that keeps no history, and so need not pay for it.
    pub fn apply_and_forget(&mut self, at: Time, fact: &Fact) -> Result<(), ApplyError> {
        self.fold(at, fact, None)
    }

    fn fold(
        &mut self,
        at: Time,
        fact: &Fact,
        finished: Option<&mut Option<JobView>>,
    ) -> Result<(), ApplyError> {
        if at < self.now {
            return Err(ApplyError(format!(
                "time runs backwards, from {} to {}",
                self.now.0, at.0
            )));
        }
        self.now = at;
        self.learn(fact);
        match fact {
            Fact::Configured(cluster) => *self = self.reconfigured(cluster)?,
            Fact::PolicyActivated(policy) => *self = self.under_policy(policy)?,
            Fact::Steered(steered) => self.steering = Arc::clone(&steered.steering),
            Fact::NodeReady(node) => self.set_ready(*node, true)?,
            Fact::NodeLost(node) => self.set_ready(*node, false)?,
            Fact::NodePressure { node, is_pressed } => self.set_pressed(*node, *is_pressed)?,
            Fact::Submitted(submitted) => self.submit(submitted)?,
            Fact::TasksSplit { from, tasks, job } => self.split(*from, tasks, *job)?,
            Fact::Held { job, hold, .. } => self.set_hold(*job, Some(*hold))?,
            Fact::Released { job, .. } => self.set_hold(*job, None)?,
            Fact::CancelRequested { job, by } => {
                let gone_by = at + self.site.stopping_time(Span::ZERO);
                self.change_run(*job, |run| {
                    (run.cancelled_by, run.release_by) = (Some(*by), run.release_by.min(gone_by))
                })?
            }
            Fact::Signalled { job, .. } => drop(self.run_mut(*job)?),
            Fact::Ended { job, ending } => self.finish(*job, ending, finished)?,
            Fact::BecameEligible { job } => self.reassess(*job),
            Fact::SlotHeld { job, slot } => self.hold_slot(*job, slot)?,
            Fact::SlotDropped { job } if self.berths.contains_key(job) => _ = self.drop_berth(*job),
            Fact::SlotDropped { job } => self.drop_slot(*job)?,
            Fact::PlanCompressed => self.plan_is_loose = false,
            Fact::NodeClosed { node, closure } => self.set_closure(*node, Some(closure.clone()))?,
            Fact::NodeOpened { node, .. } => self.set_closure(*node, None)?,
            Fact::RegistryEdited { edits, .. } => *self = self.with_edits(edits)?,
            Fact::Reserved { reservation, .. } => {
                *self = self.with_reservation(&reservation.name, Some(reservation))?
            }
            Fact::Unreserved { name, .. } => *self = self.with_reservation(name, None)?,
            Fact::StopRequested { job, stop, release_by } => {
                self.request_stop(*job, *stop, *release_by)?
            }
            Fact::Requeued { job, ending } => self.requeue(*job, ending, finished)?,
            Fact::Revived(revived) => self.revive(revived)?,
            Fact::Suspended { job, suspension } => self.suspend(*job, *suspension)?,
            Fact::Resumed { job, release_by } => self.resume(*job, *release_by)?,
            Fact::StepStarted { job, step } => self.start_step(*job, step)?,
            Fact::StepEnded { job, number, ending } => self.end_step(*job, *number, ending)?,
            Fact::Reranked { begins_sweep, priorities, next } => {
                self.rerank(*begins_sweep, priorities, *next)?
            }
            Fact::Reviewed(reviewed) => self.take_review(reviewed)?,
            Fact::SwitchWaitEnded { job } => {
                self.change_waiting(*job, |job| Arc::make_mut(&mut job.request).switches = None)?
            }
            Fact::Launched { job } => {
                let run = self.record_mut(*job).and_then(|record| record.job.run.as_mut());
                run.into_iter().for_each(|run| run.awaits_launch = false);
            }
            Fact::Forced { .. } | Fact::Forecasted(_) | Fact::Audited(_) | Fact::Acted(_) => {}
            Fact::Noticed(anomaly) => self.notice(anomaly),
            Fact::NextId(id) => self.next_job = *id,
            Fact::Foretold(_) => {}
            Fact::LimitChanged { job, limit, .. } => self.change_limit(*job, *limit)?,
            Fact::LimitCut { job, limit } => self.change_limit(*job, Limit::Finite(*limit))?,
            Fact::Sliced(sliced) => self.slice(sliced)?,
            Fact::MoveOrdered(order) => self.order_move(order)?,
            Fact::Gauged { .. } => {}
            Fact::Amended(amended) => self.amend(amended)?,
            Fact::Throttled { array, throttle, .. } => self.set_throttle(*array, *throttle)?,
            Fact::Promised { job, promise } => self.make_promise(*job, promise)?,
            Fact::PromiseRisk { job, is_at_risk } => self.set_risk(*job, *is_at_risk)?,
            Fact::PromiseVoided { job } => self.set_promise(*job, None)?,
            Fact::ReservationReady { name } => drop(self.awaited.remove(name)),
            Fact::Started(started) => {
                let run = Run {
                    attempt: started.attempt,
                    started: at,
                    release_by: started.release_by,
                    allocation: started.allocation.clone(),
                    cancelled_by: None,
                    stop: None,
                    suspension: None,
                    suspended_for: Span::ZERO,
                    steps: Default::default(),
                    awaits_launch: self.starts_under_promise(started.job),
                    policy_version: self.policy_version,
                    datasets: Vec::new(),
                };
                self.start(started.job, run)?;
            }
        }
        Ok(())
    }

    pub(super) fn waiting(&self, id: JobId) -> Result<(&Job, &Waiting), ApplyError> {
        match self.jobs.get(&id).map(|record| &**record) {
            Some(Record { job, waiting: Some(waiting) }) => Ok((job, waiting)),
            _ => Err(ApplyError(format!("job {id} is not waiting"))),
        }
    }

    pub(super) fn edit_load(
        &mut self,
        node: NodeId,
        change: impl FnOnce(&mut Load),
    ) -> Result<(), ApplyError> {
        let is_node = node.index() < self.site.cluster.nodes.len();
        let edited = is_node.then(|| self.loads.edit(node, change));
        edited.ok_or_else(|| ApplyError(format!("there is no node {}", node.0)))
    }

    pub(super) fn set_closure(
        &mut self,
        node: NodeId,
        closure: Option<Closure>,
    ) -> Result<(), ApplyError> {
        self.edit_load(node, |load| load.is_closed = closure.is_some())?;
        match closure {
            Some(closure) => drop(self.closures.insert(node, closure)),
            None => {
                self.closures.remove(&node);
                self.loosen_plan();
            }
        }
        Ok(())
    }

    fn rerank(
        &mut self,
        begins_sweep: bool,
        priorities: &[(JobId, u32)],
        next: Option<JobId>,
    ) -> Result<(), ApplyError> {
        if begins_sweep {
            self.ranking.swept = Some(self.now);
            self.ranking.fair_shares = Arc::new(self.fair_shares(self.now));
        }
        self.ranking.cursor = next.map(|next| (next, self.now));
        priorities.iter().try_for_each(|(job, priority)| self.set_priority(*job, *priority))
    }

    pub(super) fn set_pressed(&mut self, node: NodeId, is_pressed: bool) -> Result<(), ApplyError> {
        self.edit_load(node, |_| {})?;
        _ = if is_pressed { self.pressed.insert(node) } else { self.pressed.remove(&node) };
        Ok(())
    }

    fn set_ready(&mut self, node: NodeId, is_ready: bool) -> Result<(), ApplyError> {
        let now = self.now;
        self.edit_load(node, |load| {
            if std::mem::replace(&mut load.is_ready, is_ready) != is_ready {
                load.back_by = (!is_ready).then(|| now + AWAY_FOR);
            }
        })?;
        if is_ready {
            self.loosen_plan();
        }
        Ok(())
    }

    pub(super) fn issue(&mut self, id: JobId) -> Result<(), ApplyError> {
        if id < self.next_job || id >= JobId::MAX {
            return Err(ApplyError(format!("job id {id} is not free")));
        }
        self.next_job = JobId(id.0 + 1);
        Ok(())
    }

    fn submit(&mut self, submitted: &Submitted) -> Result<(), ApplyError> {
        let id = submitted.job;
        submitted.request.check().map_err(|cause| ApplyError(format!("job {id}: {cause}")))?;
        self.issue(id)?;
        let tasks = submitted.array.as_ref().map(|spec| {
            let progress = Progress { all: spec.indexes.clone(), ..Progress::default() };
            let array = Array { id, throttle: spec.throttle, progress };
            self.arrays.insert(id, Arc::new(ArrayRecord::new(array)));
            Box::new(Tasks { array: id, indexes: spec.indexes.clone() })
        });
        let job = Job {
            id,
            spec: Arc::clone(&submitted.spec),
            request: Arc::clone(&submitted.request),
            submitted: self.now,
            eligible: None,
            hold: submitted.held.then_some(Hold::User),
            tasks,
            priority: submitted.priority,
            restarts: 0,
            dependency: submitted.dependency.clone(),
            promise: None,
            run: None,
        };
        self.enter(job);
        // One node with no GPU leaves nothing to choose.
        if self.cluster().nodes.len() > 1
            || self.cluster().nodes.iter().any(|it| !it.pools.is_empty())
        {
            let (job, waiting) = self.waiting(id)?;
            let (kind, tasks) = (JobKind::of(&waiting.shape, &self.site), job.count());
            self.learned.usual.add(kind, tasks);
        }
        self.review_components(id, submitted.spec.part);
        Ok(())
    }

    /// For a job that is new, or is back from history.
    pub(super) fn enter(&mut self, job: Job) {
        self.join_namesakes(&job);
        self.note_naming(&job, true);
        self.books.count_submitted(&self.site, &job, 1);
        if self.site.policy.ranks_any_by(Order::Multifactor) {
            let member = priority::factor_key(&self.site, &job.spec);
            // A newcomer has no factor until a sweep, so one is due.
            self.ranking.swept.take_if(|_| !self.ranking.fair_shares.contains_key(&member));
        }
        self.add_waiting(job, Some(self.now));
    }

    fn split(&mut self, from: JobId, indexes: &TaskSet, id: JobId) -> Result<(), ApplyError> {
        let (source, waiting) = self.waiting(from)?;
        let waiting = waiting.clone();
        let is_part = |tasks: &&Tasks| {
            (1..tasks.indexes.len()).contains(&indexes.len()) && indexes.is_subset(&tasks.indexes)
        };
        let Some(Tasks { array, .. }) = source.tasks.as_deref().filter(is_part) else {
            return Err(ApplyError(format!("job {from} does not have those tasks to spare")));
        };
        let job = Job {
            id,
            spec: Arc::clone(&source.spec),
            request: Arc::clone(&source.request),
            tasks: Some(Box::new(Tasks { array: *array, indexes: indexes.clone() })),
            dependency: source.dependency.as_ref().map(|it| Box::new(it.narrowed(indexes))),
            promise: None,
            run: None,
            ..*source
        };
        self.issue(id)?;
        if let Some(tasks) = self.record_mut(from).and_then(|record| record.job.tasks.as_mut()) {
            tasks.indexes -= indexes;
        }
        self.count_waiting(&waiting, -i128::from(indexes.len()));
        self.note_naming(&job, true);
        self.add_waiting(job, Some(self.now));
        self.reassess(from);
        Ok(())
    }

    fn set_hold(&mut self, id: JobId, hold: Option<Hold>) -> Result<(), ApplyError> {
        self.record_mut(id).ok_or_else(|| ApplyError::unknown(id))?.job.hold = hold;
        self.reassess(id);
        Ok(())
    }

    pub(crate) fn hold_slot(&mut self, id: JobId, slot: &Slot) -> Result<(), ApplyError> {
        self.check_allocation(id, &slot.allocation)?;
        let (_, waiting) = self.waiting(id)?;
        if waiting.standing != Standing::Queued && !self.is_promised(id) {
            return Err(ApplyError(format!("job {id} may not start, so it cannot hold a slot")));
        }
        let rank = waiting.rank;
        if let Some(held) = self.slots.get_mut(&rank) {
            held.slot.clone_from(slot);
            held.slot.allocation.note_company(held.shape.key.company.as_ref());
            return Ok(());
        }
        let shape = Arc::clone(&self.waiting(id)?.1.shape);
        if self.slot_lasts(id) {
            self.queue.remove(&shape, rank);
        }
        let mut slot = slot.clone();
        slot.allocation.note_company(shape.key.company.as_ref());
        self.slots.insert(rank, HeldSlot { shape, slot });
        Ok(())
    }

    /// An earlier fact of the same pass may have taken the job out of the queue, slot and all.
    pub(super) fn drop_slot(&mut self, id: JobId) -> Result<(), ApplyError> {
        let Waiting { rank, standing, .. } = *self.waiting(id)?.1;
        if let Some(held) = self.slots.remove(&rank) {
            if standing == Standing::Queued {
                self.queue.insert(&held.shape, rank);
            }
            self.loosen_plan();
        }
        Ok(())
    }
}
