//! What the record shows of a wait: who ran meanwhile, who passed, and who came later and went ahead.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use duly_core::{
    Allocation, Fact, Job, JobId, JobSpec, Limit, Name, Outcome, PROBATION, StartReason, State,
    Subject, TaskSet, Time, Uid,
};

use super::Case;
use super::case::About;
use crate::fork::{Halt, Reel, Task};
use crate::simulation::saving::whole_limit;

/// One attempt that ran while the subject waited.
pub(super) struct Occupant {
    pub task: Task,
    pub id: JobId,
    pub is_task: bool,
    pub spec: Arc<JobSpec>,
    pub limit: Limit,
    pub nodes: Vec<Name>,
    pub cpus: u64,
    pub started: Time,
    pub released: Option<Time>,
    /// It ran already when the subject was submitted.
    pub was_there: bool,
    /// The subject outranked it when it started.
    pub has_passed: bool,
    pub was_backfilled: bool,
    /// It had a promised slot, before the subject's own.
    pub was_promised: bool,
    /// The subject's own slot, when it started.
    pub planned_then: Option<Time>,
}

pub(super) struct Evidence<'a> {
    case: &'a Case,
    is_waiting: bool,
    /// The submissions that it depends on, however far back. They neither pass nor outrank it.
    ancestors: BTreeSet<JobId>,
    /// The later arrivals that have not outranked it so far.
    behind: BTreeSet<JobId>,
    /// Positions in `occupants`.
    running: BTreeMap<JobId, usize>,
    pub occupants: Vec<Occupant>,
    /// The later arrivals that outranked it, with their tasks.
    pub outranking: BTreeMap<JobId, TaskSet>,
    pub usable: BTreeSet<Name>,
    pub got: Vec<Name>,
    /// Who forced an act meanwhile, and when.
    pub forced: Vec<(Uid, Time)>,
    /// As of the promised time or, with none, of the submission.
    pub at_deadline: Option<State>,
    pub started: Option<Time>,
    pub withdrawn: Option<Time>,
    /// How its waiting record ended.
    pub outcome: Option<Outcome>,
    pub last_entry: Time,
    /// These two count up to its start.
    pub passes: u64,
    pub first_difference: Option<(u64, Time)>,
}

/// The waiting record that the case is about.
pub(super) fn waiting_record<'s>(case: &Case, state: &'s State) -> Option<&'s Job> {
    let holds_it = |job: &&Job| match (&job.tasks, case.index) {
        (Some(tasks), Some(index)) => tasks.indexes.contains(index),
        _ => true,
    };
    state.records_of(case.origin()?).take_while(|job| job.run.is_none()).find(holds_it)
}

impl<'a> Evidence<'a> {
    pub fn new(case: &'a Case) -> Self {
        Self {
            case,
            is_waiting: true,
            ancestors: BTreeSet::new(),
            behind: BTreeSet::new(),
            running: BTreeMap::new(),
            occupants: Vec::new(),
            outranking: BTreeMap::new(),
            usable: BTreeSet::new(),
            got: Vec::new(),
            forced: Vec::new(),
            at_deadline: None,
            started: None,
            withdrawn: None,
            outcome: None,
            last_entry: case.submitted,
            passes: 0,
            first_difference: None,
        }
    }

    /// How far forks are played: past the start by as long again as it waited.
    pub fn horizon(&self) -> Option<Time> {
        let late = self.started.map(|start| start + (start - self.case.submitted) + PROBATION);
        late.or(self.cancelled_early_by().and(self.case.deadline())).or(self.withdrawn)
    }

    /// Who cancelled it before its time, if that was not its owner.
    pub fn cancelled_early_by(&self) -> Option<Uid> {
        let Some(Outcome::Cancelled { by }) = self.outcome else { return None };
        (self.withdrawn? <= self.case.deadline()? && by != self.case.owner()?.uid).then_some(by)
    }

    pub fn gather(&mut self, reel: &mut Reel, now: Time) -> Result<(), Halt> {
        let (case, mut is_first) = (self.case, true);
        let focus = case.by.unwrap_or(case.submitted);
        while let Some(at) = reel.peek()?.filter(|at| self.horizon().is_none_or(|it| *at <= it)) {
            if at > focus.max(case.submitted) {
                self.at_deadline.get_or_insert_with(|| reel.state.as_of(focus));
            }
            let (was_waiting, mut has_reranked, mut arrivals) =
                (self.is_waiting, false, Vec::new());
            reel.advance(|state, at, fact| {
                match fact {
                    Fact::Submitted(submitted) => arrivals.push(submitted.job),
                    Fact::Revived(it) => {
                        arrivals.push(it.tasks.as_ref().map_or(it.job, |it| it.array))
                    }
                    Fact::Reranked { .. }
                    | Fact::PolicyActivated(_)
                    | Fact::Reviewed(_)
                    | Fact::Configured(_)
                    | Fact::RegistryEdited { .. }
                    | Fact::Amended(_)
                    | Fact::LimitChanged { .. } => has_reranked = true,
                    _ => {}
                }
                self.see(state, at, fact);
            })?;
            if std::mem::take(&mut is_first) {
                self.open(&reel.state);
            }
            if was_waiting {
                (self.passes, self.first_difference) = (reel.passes, reel.first_difference);
                self.rank(&reel.state, arrivals, has_reranked);
            }
            (self.started, self.last_entry) = (reel.starts.of(&case.subject), at);
            if self.started.is_none() && self.withdrawn.is_none() && !self.is_there(&reel.state) {
                self.withdrawn = Some(at);
            }
            self.is_waiting = self.started.or(self.withdrawn).is_none();
        }
        self.at_deadline.get_or_insert_with(|| reel.state.as_of(focus.min(now)));
        Ok(())
    }

    fn is_there(&self, state: &State) -> bool {
        match &self.case.subject {
            Subject::Job(_) => waiting_record(self.case, state).is_some(),
            Subject::Reservation(name) => state.reservation(name).is_some(),
        }
    }

    /// Comes after the first entry.
    fn open(&mut self, state: &State) {
        let own = waiting_record(self.case, state);
        self.usable = match &self.case.about {
            About::Reservation { nodes, .. } => nodes.iter().cloned().collect(),
            About::Job { .. } => (own.iter().flat_map(|job| state.nodes_of_use_to(job.id)))
                .map(|node| state.cluster().nodes[node.index()].name.clone())
                .collect(),
        };
        let mut unvisited: Vec<_> = own.into_iter().collect();
        while let Some(job) = unvisited.pop() {
            for term in job.dependency.iter().flat_map(|it| &it.terms) {
                let id = term.target.id();
                if self.ancestors.insert(state.job(id).map_or(id, Job::origin)) {
                    unvisited.extend(state.records_of(id).next());
                }
            }
        }
        self.ancestors.extend(self.case.origin());
        for job in state.running_jobs() {
            job.run.iter().for_each(|run| self.add(state, job, &run.allocation, run.started));
        }
        self.occupants.iter_mut().for_each(|it| it.was_there = true);
    }

    fn add(&mut self, state: &State, job: &Job, allocation: &Allocation, started: Time) {
        let (nodes, shares) = (&state.cluster().nodes, &allocation.shares);
        self.running.insert(job.id, self.occupants.len());
        self.occupants.push(Occupant {
            task: Task::of(job),
            id: job.id,
            is_task: job.tasks.is_some(),
            spec: Arc::clone(&job.spec),
            limit: whole_limit(&job.request),
            nodes: shares.iter().map(|it| nodes[it.node.index()].name.clone()).collect(),
            cpus: shares.iter().map(|it| u64::from(it.cpus)).sum(),
            started,
            released: None,
            was_there: false,
            has_passed: false,
            was_backfilled: false,
            was_promised: false,
            planned_then: None,
        });
    }

    fn see(&mut self, state: &State, at: Time, fact: &Fact) {
        if let Fact::Ended { job, ending } = fact
            && self.is_waiting
            && waiting_record(self.case, state).is_some_and(|own| own.id == *job)
        {
            self.outcome = Some(ending.outcome);
        }
        match fact {
            Fact::Ended { job, .. } | Fact::Requeued { job, .. } => {
                self.running.remove(job).inspect(|it| self.occupants[*it].released = Some(at));
            }
            Fact::Forced { by, .. } if self.is_waiting => self.forced.push((*by, at)),
            Fact::Started(started) if self.is_waiting => {
                let Some(job) = state.job(started.job) else { return };
                let task = Task::of(job);
                self.add(state, job, &started.allocation, at);
                let is_own = Some(task.origin) == self.case.origin();
                if is_own && self.case.index.is_none_or(|index| index == task.index) {
                    self.running.remove(&job.id);
                    self.got = self.occupants.pop().map(|it| it.nodes).unwrap_or_default();
                    self.is_waiting = false;
                } else if let Some(occupant) = self.occupants.last_mut() {
                    let own = waiting_record(self.case, state);
                    occupant.was_backfilled = started.reason == StartReason::Backfill;
                    occupant.has_passed = !self.ancestors.contains(&task.origin)
                        && own.is_some_and(|own| state.lead_over(own.id, job.id).is_some());
                    if occupant.has_passed {
                        let planned = |job: &Job| Some(state.jobs_from(job.id).next()?.1?.start);
                        occupant.planned_then = own.and_then(planned);
                        let is_before = |start| occupant.planned_then.is_none_or(|own| start < own);
                        occupant.was_promised =
                            job.promise.is_some() && planned(job).is_some_and(is_before);
                        self.outranking
                            .entry(task.origin)
                            .and_modify(|it| _ = it.remove(task.index));
                    }
                }
            }
            _ => {}
        }
    }

    fn rank(&mut self, state: &State, mut arrivals: Vec<JobId>, has_reranked: bool) {
        let Some(own) = waiting_record(self.case, state) else { return };
        if has_reranked {
            arrivals.extend(std::mem::take(&mut self.behind));
        }
        for origin in arrivals.into_iter().filter(|origin| *origin != own.origin()) {
            let waiting = || state.records_of(origin).take_while(|job| job.run.is_none());
            if waiting().any(|job| state.lead_over(job.id, own.id).is_some()) {
                let tasks = self.outranking.entry(origin).or_default();
                waiting().for_each(|job| match &job.tasks {
                    Some(own) => *tasks |= &own.indexes,
                    None => _ = tasks.insert(0),
                });
            } else if waiting().next().is_some() {
                self.behind.insert(origin);
            }
        }
    }

    /// The first attempt of each that passed it.
    pub fn passers(&self) -> Vec<&Occupant> {
        let mut seen = BTreeSet::new();
        self.occupants.iter().filter(|it| it.has_passed && seen.insert(it.task)).collect()
    }

    pub fn is_in_reach(&self, occupant: &Occupant) -> bool {
        occupant.nodes.iter().any(|node| self.usable.contains(node))
    }
}

impl Occupant {
    pub fn runs_at(&self, time: Time) -> bool {
        self.started <= time && self.released.is_none_or(|released| released > time)
    }
}
