//! The verifier's own account of the cluster, and how each fact changes it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use duly_core::{
    Allocation, Cluster, Fact, JobId, MoveCharge, Name, NodeId, PartitionId, Slot, Span, StopCause,
    Suspension, Time,
};

use super::berths::HeldBerth;
use super::company::Residents;
use super::fairness::{Tabs, Turn};
use super::guarantees::Promises;
use super::jobs::{HeldSlot, Job, Queue, Run};
use super::kin::Kin;
use super::limits::Tally;
use super::shards::Seat;
use super::site::{NodeState, Site};
use super::stock::{Claims, Stock, carried};
use super::{Broken, Rule};

#[derive(Default)]
pub struct Books {
    pub now: Time,
    pub last_job: Option<JobId>,
    pub site: Site,
    pub stock: Stock,
    pub jobs: HashMap<JobId, Job>,
    running: BTreeSet<JobId>,
    pub suspended: usize,
    pub queue: Queue,
    pub kin: Kin,
    pub residents: Residents,
    pub promises: Promises,
    pub tally: Tally,
    pub tabs: Tabs,
    pub berths: BTreeMap<JobId, HeldBerth>,
    /// Those of the last day, in order.
    pub moves: Vec<MoveCharge>,
    /// Whether any job has been sliced or moved.
    pub has_had_returns: bool,
    /// Whether waiting jobs may have been given bandwidth by their like jobs, which no fact says.
    pub has_gauged: bool,
    /// The datasets of finished jobs, which they must have again if they are requeued.
    pub finished_data: HashMap<JobId, Vec<Name>>,
    /// Whether jobs could fit on the usable nodes. It is cleared when those change.
    pub fits: RefCell<HashMap<(JobId, PartitionId), Option<bool>>>,
    pub pass: Pass,
    /// By the entry at hand.
    pub broken: Vec<Broken>,
}

/// What the entry at hand has done that is judged at its end.
#[derive(Default)]
pub struct Pass {
    /// Or resumed.
    pub started: Vec<JobId>,
    /// The components that it started for the first time in their attempts.
    pub components: Vec<JobId>,
    /// Where it started or planned a job.
    pub partitions: BTreeSet<PartitionId>,
    /// Those of the last pass, if it was full. This one answers for them.
    pub unfinished: BTreeSet<PartitionId>,
    /// Where one of its starts did away with a slot, which only the next pass can give to another.
    pub vacated: BTreeSet<PartitionId>,
    /// Each victim, and the job that it made way for.
    pub preemptions: Vec<(JobId, JobId)>,
    pub turns: Vec<Turn>,
    /// The array record that a task was last split from, and that task.
    pub split: Option<(JobId, JobId)>,
    pub sliced: Vec<JobId>,
    pub moved: Vec<JobId>,
    /// What each job had before it was started, or its slot was changed.
    pub old_slots: BTreeMap<JobId, Option<HeldSlot>>,
}

impl Books {
    /// A fact that is refused here changes nothing.
    pub fn apply(&mut self, fact: &Fact) -> Result<(), Broken> {
        match fact {
            Fact::Configured(cluster) => self.configure(cluster),
            Fact::PolicyActivated(policy) => {
                self.site.policy = Arc::clone(policy);
                self.fits.get_mut().clear();
                self.jobs.values_mut().for_each(|job| job.priority = self.site.first_priority(job));
                self.drop_berths_on(|_| true);
                self.line_up();
            }
            Fact::RegistryEdited { edits, .. } => {
                self.site.edit_registry(edits);
                self.line_up();
            }
            Fact::Reserved { reservation, .. } => {
                self.site.reserve(reservation);
                self.drop_berths_on(|node| reservation.nodes.contains(node));
                self.drop_plain_slots();
            }
            Fact::Unreserved { name, .. } => {
                self.site.reservations.remove(name);
                self.drop_plain_slots();
            }
            Fact::NodeReady(node) => self.node(*node)?.is_ready = true,
            Fact::NodePressure { node, .. } => _ = self.node(*node)?,
            Fact::NodeLost(node) => {
                self.promises.excuse_all();
                self.node(*node)?.is_ready = false
            }
            Fact::NodeClosed { node, closure } => {
                self.promises.excuse_all();
                self.node(*node)?.closed_for = Some(closure.reason.clone())
            }
            Fact::NodeOpened { node, .. } => self.node(*node)?.closed_for = None,
            Fact::Submitted(submitted) => self.submit(submitted)?,
            Fact::TasksSplit { from, tasks, job } => self.split(*from, tasks, *job)?,
            Fact::Held { job, .. } => {
                self.queue.drop_slot(&mut self.stock, *job);
                self.alter(*job, |job| job.is_held = true)?;
            }
            Fact::Released { job, .. } => self.alter(*job, |job| job.is_held = false)?,
            Fact::SwitchWaitEnded { job } => {
                self.drop_plain_slot(*job);
                self.alter(*job, |job| job.minds_switches = false)?;
            }
            Fact::Reranked { priorities, .. } => {
                for (job, priority) in priorities {
                    self.alter(*job, |job| job.priority = *priority)?;
                }
            }
            Fact::SlotHeld { job, slot } => {
                self.note_old_slot(*job);
                self.hold_slot(*job, slot)?;
                self.check_zones(*job, "has a slot", &slot.allocation);
                self.pass.partitions.insert(slot.allocation.partition);
            }
            Fact::SlotDropped { job } if self.berths.contains_key(job) => _ = self.drop_berth(*job),
            Fact::SlotDropped { job } => {
                self.note_old_slot(*job);
                self.queue.drop_slot(&mut self.stock, *job);
                self.promises.touch(*job);
            }
            Fact::Started(started) => self.start(started)?,
            Fact::StopRequested { job, stop, release_by } => {
                if let StopCause::Preempted { by, .. } = stop.cause {
                    self.check_preemption(*job, by)?;
                }
                self.note_move(*job, stop)?;
                self.alter_run(*job, |run| (run.release_by, run.is_leaving) = (*release_by, true))?;
            }
            Fact::Suspended { job, suspension } => {
                if self.running(*job)?.1.suspension.is_none() {
                    suspension.by.map(|by| self.check_preemption(*job, by)).transpose()?;
                    let suspension = Suspension { since: self.now, ..*suspension };
                    self.alter_run(*job, |run| run.suspension = Some(suspension))?;
                }
            }
            Fact::Resumed { job, release_by } => {
                let suspension = self.running(*job)?.1.suspension;
                let since = suspension.ok_or_else(|| disorder(*job, "is not suspended"))?.since;
                let pause = self.now - since;
                self.queue.drop_slot(&mut self.stock, *job);
                self.pass.started.push(*job);
                self.alter_run(*job, |run| {
                    (run.suspension, run.release_by) = (None, *release_by);
                    (run.was_suspended, run.suspended_for) = (true, run.suspended_for + pause);
                })?;
            }
            Fact::Requeued { job, ending } => self.requeue(*job, ending)?,
            Fact::Sliced(sliced) => self.slice(sliced)?,
            Fact::MoveOrdered(order) => self.order_move(order)?,
            Fact::Gauged { .. } => self.has_gauged = true,
            Fact::Revived(revived) => self.revive(revived)?,
            Fact::Ended { job, ending } => self.end(*job, ending)?,
            Fact::LimitChanged { job, limit, .. } => self.change_limit(*job, *limit)?,
            Fact::LimitCut { job, limit } => self.cut_limit(*job, *limit)?,
            Fact::Reviewed(reviewed) => self.review(reviewed)?,
            Fact::Amended(amended) => self.amend(amended)?,
            Fact::Throttled { array, throttle, .. } => {
                for waiting in self.kin.set_throttle(*array, *throttle) {
                    self.drop_plain_slot(waiting);
                }
            }
            Fact::Promised { job, promise } => {
                let is_first = |it: &Job| {
                    (it.attempts == 0 && !self.kin.has_run(it)) || self.promises.has(*job)
                };
                if self.waiting(*job).is_ok_and(|it| is_first(it) && it.spec.part.is_none()) {
                    self.queue.drop_slot(&mut self.stock, *job);
                    self.promises.make(*job, promise);
                }
            }
            Fact::PromiseVoided { job } => {
                self.queue.drop_slot(&mut self.stock, *job);
                self.promises.close(*job);
            }
            Fact::Forced { .. } => self.promises.excuse_all(),
            Fact::CancelRequested { job, .. } => {
                let margins = self.site.cluster.settings.margins;
                let gone_by = self.now + (margins.grace + margins.cleanup).max(Span(1));
                self.alter_run(*job, |run| {
                    (run.release_by, run.is_leaving) = (run.release_by.min(gone_by), true)
                })?;
            }
            Fact::Launched { .. }
            | Fact::PromiseRisk { .. }
            | Fact::ReservationReady { .. }
            | Fact::Forecasted(_)
            | Fact::NextId(_)
            | Fact::Foretold(_)
            | Fact::Audited(_)
            | Fact::Noticed(_)
            | Fact::Steered(_)
            | Fact::Acted(_) => {}
            Fact::Signalled { job, .. }
            | Fact::StepStarted { job, .. }
            | Fact::StepEnded { job, .. } => drop(self.running(*job)?),
            Fact::BecameEligible { .. } | Fact::PlanCompressed => {}
        }
        Ok(())
    }

    pub fn job(&self, id: JobId) -> Result<&Job, Broken> {
        self.jobs.get(&id).ok_or_else(|| disorder(id, "neither waits nor runs"))
    }

    pub fn waiting(&self, id: JobId) -> Result<&Job, Broken> {
        Some(self.job(id)?)
            .filter(|job| job.run.is_none())
            .ok_or_else(|| disorder(id, "runs already"))
    }

    pub fn running(&self, id: JobId) -> Result<(&Job, &Run), Broken> {
        let job = self.job(id)?;
        Ok((job, job.run.as_ref().ok_or_else(|| disorder(id, "is not running"))?))
    }

    pub fn claims(&self, job: JobId, allocation: &Allocation) -> Result<Claims, Broken> {
        let has_partition = allocation.partition.index() < self.site.cluster.partitions.len();
        let claims = self.stock.claims(allocation).filter(|_| has_partition);
        claims.ok_or_else(|| (Rule::Capacity, format!("job {job} is given what the cluster lacks")))
    }

    pub fn node(&mut self, id: NodeId) -> Result<&mut NodeState, Broken> {
        self.fits.get_mut().clear();
        let state = self.site.nodes.get_mut(id.index());
        state.ok_or_else(|| (Rule::Order, format!("there is no node number {}", id.0)))
    }

    /// Takes a job out of every index, changes it, and puts it back.
    pub fn alter(&mut self, id: JobId, change: impl FnOnce(&mut Job)) -> Result<(), Broken> {
        let mut job = self.remove(id)?;
        change(&mut job);
        self.insert(job);
        Ok(())
    }

    pub fn alter_run(&mut self, id: JobId, change: impl FnOnce(&mut Run)) -> Result<(), Broken> {
        self.running(id)?;
        self.alter(id, |job| job.run.as_mut().map_or((), change))
    }

    pub fn insert(&mut self, job: Job) {
        self.site.has_had_urgency |= job.spec.is_urgent();
        self.has_had_returns |= super::slices::course(&job.request).whole.is_some();
        self.tabs.count(&self.site, &job, false);
        self.residents.count(&job, true);
        self.queue.join(&self.site, &job);
        if let Some(run) = &job.run {
            self.running.insert(job.id);
            self.suspended += usize::from(run.suspension.is_some());
            self.tally.count(&self.site, &job, false);
            self.broken.extend(self.stock.take(job.id, run).err().map(|it| (Rule::Capacity, it)));
        }
        self.jobs.insert(job.id, job);
    }

    pub fn remove(&mut self, id: JobId) -> Result<Job, Broken> {
        let job = self.jobs.remove(&id).ok_or_else(|| disorder(id, "neither waits nor runs"))?;
        self.tabs.count(&self.site, &job, true);
        self.residents.count(&job, false);
        match &job.run {
            None => self.queue.leave(&self.site, &job),
            Some(run) => {
                self.running.remove(&id);
                self.suspended -= usize::from(run.suspension.is_some());
                self.tally.count(&self.site, &job, true);
                self.stock.give_back(id, run);
            }
        }
        Ok(job)
    }

    /// After a change that drops all slots, and that may move any rank or limit.
    fn line_up(&mut self) {
        self.drop_plain_slots();
        self.queue.lines = vec![BTreeSet::new(); self.site.cluster.partitions.len()];
        self.tally = Tally::default();
        for job in self.jobs.values() {
            self.queue.join(&self.site, job);
            self.tally.count(&self.site, job, false);
        }
    }

    pub fn configure(&mut self, cluster: &Arc<Cluster>) {
        let running: Vec<_> =
            self.running.clone().into_iter().flat_map(|id| self.remove(id)).collect();
        self.drop_berths_on(|_| true);
        let promised = self.queue.drop_slots(&mut self.stock);
        // A controller that is started on a new configuration takes it, whatever it breaks.
        self.promises.excuse_all();
        let old = self.site.configure(cluster);
        self.stock = Stock::new(cluster);
        self.pass.partitions.clear();
        self.pass.unfinished.clear();
        self.fits.get_mut().clear();
        self.line_up();
        for (job, Slot { start, allocation }) in promised {
            let allocation = carried(&allocation, &old, cluster, |name| self.site.node_id(name));
            let is_legal = |it: &Allocation| {
                self.jobs
                    .get(&job)
                    .is_some_and(|job| self.site.check_zones(&job.request, it).is_ok())
            };
            if let Some(allocation) = allocation.filter(is_legal) {
                self.carry_slot(job, &Slot { start, allocation });
            }
        }
        for mut job in running {
            let Some(run) = &mut job.run else { continue };
            let allocation =
                carried(&run.allocation, &old, cluster, |name| self.site.node_id(name));
            match allocation.and_then(|it| Some((self.stock.claims(&it)?, it))) {
                Some(carried) => {
                    (run.claims, run.allocation) = carried;
                    run.seats = Seat::all_of(cluster, &run.allocation);
                    let (id, allocation) = (job.id, run.allocation.clone());
                    self.insert(job);
                    self.check_zones(id, "runs on under a new configuration", &allocation);
                }
                None => {
                    let message = format!("job {} runs on what the cluster no longer has", job.id);
                    self.broken.push((Rule::Capacity, message));
                }
            }
        }
    }
}

pub fn disorder(job: JobId, fault: &str) -> Broken {
    (Rule::Order, format!("job {job} {fault}"))
}
