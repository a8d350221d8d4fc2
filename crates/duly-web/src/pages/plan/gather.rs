//! The work on some nodes in a stretch of time: history's, the running jobs' and the slots'.

use std::ops::ControlFlow;
use std::sync::Arc;

use duly_core::{
    Allocation, GPU, Job, JobId, JobQuery, JobSpec, JobView, Name, Node, NodeId, Run, Share, State,
    Time,
};
use duly_lab::{InquiryError, job_label};
use duly_store::Place;

use crate::pages::chart::Axis;
use crate::pages::nodes::out_of_service;
use crate::pages::visit::Visit;

/// Of finished jobs, and of slots.
pub(super) const MOST_READ: usize = 30_000;
const MOST_OCCURRENCES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Measure {
    Cpus,
    Gpus,
}

/// In the order in which they are stacked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Running,
    Backfilled,
    Promised,
    Planned,
    Reserved,
    Closed,
}

pub(super) enum Holder {
    /// With what follows `/jobs/` in its address.
    Job(String, Arc<JobSpec>),
    /// Whatever has no page, or is not the reader's to know.
    Other(String),
}

pub(super) struct Block {
    pub kind: Kind,
    pub from: Time,
    pub until: Time,
    pub holder: Holder,
    /// How much it has of each row.
    pub amounts: Vec<(usize, u64)>,
}

pub(super) struct Sheet<'a> {
    /// As of the moment that is shown.
    pub state: &'a State,
    pub axis: Axis,
    pub measure: Measure,
    /// Ascending.
    pub rows: Vec<NodeId>,
    pub blocks: Vec<Block>,
    /// There was more than [`MOST_READ`].
    pub is_cut: bool,
}

impl Kind {
    pub const ALL: [Self; 6] = [
        Self::Running,
        Self::Backfilled,
        Self::Promised,
        Self::Planned,
        Self::Reserved,
        Self::Closed,
    ];

    /// Its class, and its name.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Running => ("running", "Started in turn"),
            Self::Backfilled => ("backfilled", "Backfilled"),
            Self::Promised => ("promised", "Promised"),
            Self::Planned => ("planned", "Planned"),
            Self::Reserved => ("reserved", "Reserved"),
            Self::Closed => ("closed", "Out of service"),
        }
    }

    pub fn takes_whole_nodes(self) -> bool {
        self >= Self::Reserved
    }
}

impl Measure {
    pub fn of(self, node: &Node) -> u64 {
        match self {
            Self::Cpus => node.cpus.into(),
            Self::Gpus => node.gpu_count(),
        }
    }

    pub fn noun(self) -> &'static str {
        if self == Self::Cpus { "CPU" } else { "GPU" }
    }

    /// A slot counts GPUs and a start names them.
    fn in_share(self, node: &Node, share: &Share) -> u64 {
        let pools = share.pools.iter().filter(|it| *node.pools[it.pool as usize].name == *GPU);
        match self {
            Self::Cpus => share.cpus.into(),
            Self::Gpus => pools.map(|it| it.count).sum::<u64>().max(share.gpus.len().into()),
        }
    }
}

impl<'a> Sheet<'a> {
    pub fn gather(
        visit: &Visit,
        state: &'a State,
        (axis, measure): (Axis, Measure),
        rows: Vec<NodeId>,
    ) -> Result<Self, InquiryError> {
        let mut sheet = Self { state, axis, measure, rows, blocks: Vec::new(), is_cut: false };
        sheet.add_whole_nodes(visit);
        sheet.add_finished(visit)?;
        for job in state.running_jobs() {
            job.run.iter().for_each(|run| sheet.add_running(visit, job, run));
        }
        sheet.is_cut |= state.held_slots().nth(MOST_READ).is_some();
        for (id, slot) in state.held_slots().take(MOST_READ) {
            let Some(job) = state.job(id) else { continue };
            let kind = if job.promise.is_some() { Kind::Promised } else { Kind::Planned };
            let until = slot.start + state.window(job.request.time_limit());
            let amounts = sheet.amounts(&slot.allocation);
            sheet.add(
                kind,
                (slot.start, until),
                holder(visit, live_label(state, job), &job.spec),
                amounts,
            );
        }
        Ok(sheet)
    }

    pub fn node(&self, row: usize) -> &'a Node {
        &self.state.cluster().nodes[self.rows[row].index()]
    }

    pub fn capacity(&self, row: usize) -> u64 {
        self.measure.of(self.node(row))
    }

    fn row_named(&self, name: &str) -> Option<usize> {
        self.rows.binary_search(&self.state.node_id(name)?).ok()
    }

    fn add(
        &mut self,
        kind: Kind,
        (from, until): (Time, Time),
        holder: Holder,
        mut amounts: Vec<(usize, u64)>,
    ) {
        amounts.retain(|it| it.1 > 0);
        if from.max(self.axis.from) < until.min(self.axis.until) && !amounts.is_empty() {
            self.blocks.push(Block { kind, from, until, holder, amounts });
        }
    }

    fn amounts(&self, allocation: &Allocation) -> Vec<(usize, u64)> {
        let amount = |share: &Share| {
            let row = self.rows.binary_search(&share.node).ok()?;
            Some((row, self.measure.in_share(self.node(row), share)))
        };
        allocation.shares.iter().filter_map(amount).collect()
    }

    fn add_running(&mut self, visit: &Visit, job: &Job, run: &Run) {
        let until = run.suspension.map_or(run.release_by.max(self.state.now()), |it| it.since);
        let (kind, amounts) =
            (kind_of_start(visit, job.id, run.attempt), self.amounts(&run.allocation));
        let holder = holder(visit, live_label(self.state, job), &job.spec);
        self.add(kind, (run.started, until), holder, amounts);
    }

    fn add_finished(&mut self, visit: &Visit) -> Result<(), InquiryError> {
        let query = JobQuery {
            ended_since: Some(self.axis.from),
            earlier_attempts: true,
            ..JobQuery::default()
        };
        let (then, is_in_order, mut read) = (self.state.now(), !visit.chronicle.is_foreign(), 0);
        visit.chronicle.each_ended_after(&query, Place::default(), &mut |job| {
            read += usize::from(job.submitted <= then);
            self.is_cut |= read > MOST_READ;
            if self.is_cut || (is_in_order && !self.state.has_issued(job.origin())) {
                return ControlFlow::Break(());
            }
            // One that ended later is among those that run.
            if let (Some(run), Some(ending)) = (&job.run, job.ending().filter(|it| it.at <= then)) {
                let amount = |share: &duly_core::ShareView| {
                    let held =
                        if self.measure == Measure::Cpus { share.cpus } else { share.gpus.len() };
                    Some((self.row_named(&share.node)?, held.into()))
                };
                let amounts = run.shares.iter().filter_map(amount).collect();
                let kind = kind_of_start(visit, job.id, run.attempt);
                self.add(
                    kind,
                    (run.started, ending.at),
                    holder(visit, label(&job), &job.spec),
                    amounts,
                );
            }
            ControlFlow::Continue(())
        })?;
        Ok(())
    }

    fn add_whole_nodes(&mut self, visit: &Visit) {
        let (state, axis) = (self.state, self.axis);
        for it in state.reservations() {
            let rows = it.nodes.iter().filter_map(|name: &Name| self.row_named(name));
            let amounts: Vec<_> = rows.map(|row| (row, self.capacity(row))).collect();
            let name = match visit.sight.sees_reservation_for(&it.users, &it.accounts) {
                true => format!("Reservation {}", it.name),
                false => "A reservation".to_owned(),
            };
            let first = it.occurrence_after(axis.from);
            let all = std::iter::successors(first, |last| it.occurrence_after(last.1));
            for times in all.take_while(|it| it.0 < axis.until).take(MOST_OCCURRENCES) {
                self.add(Kind::Reserved, times, Holder::Other(name.clone()), amounts.clone());
            }
        }
        for row in 0..self.rows.len() {
            let node = self.rows[row];
            let Some(word) = out_of_service(state.closure(node), state.is_ready(node)) else {
                continue;
            };
            let is_draining = word == "Drained" && state.jobs_on(node).next().is_some();
            let word = if is_draining { "Draining" } else { word };
            let since = state.closure(node).map_or(state.now(), |it| it.at);
            let amounts = vec![(row, self.capacity(row))];
            self.add(Kind::Closed, (since, Time::MAX), Holder::Other(word.to_owned()), amounts);
        }
    }
}

fn kind_of_start(visit: &Visit, job: JobId, attempt: u32) -> Kind {
    if visit.look.trends.was_backfilled(job, attempt) { Kind::Backfilled } else { Kind::Running }
}

/// A task is `7_3`, and several go by their array.
fn label(job: &JobView) -> String {
    match &job.array {
        Some(array) if array.indexes.len() > 1 => array.id.to_string(),
        _ => job_label(job),
    }
}

fn live_label(state: &State, job: &Job) -> String {
    let task = job.tasks.as_ref().and_then(|_| state.view(job.id));
    task.map_or_else(|| job.id.to_string(), |it| label(&it))
}

fn holder(visit: &Visit, label: String, spec: &Arc<JobSpec>) -> Holder {
    match visit.sight.sees_job(spec) {
        true => Holder::Job(label, Arc::clone(spec)),
        false => Holder::Other("Someone else's job".to_owned()),
    }
}
