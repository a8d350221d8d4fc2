//! Follows a simulation's facts, and keeps each job's result.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use duly_core::{
    Entry, Fact, Job, JobId, JobView, Outcome, PreemptMode, Refusal, Span, StartReason, State,
    StopCause, TaskSet, Time,
};
use duly_store::StoreError;

use super::results::Stint;
use super::{Arrival, Fate, Held, JobResult, Results, Setup, Workload};
use crate::told::Tellings;
use crate::{Recorder, SimError};

const ENTRIES_BETWEEN_REPORTS: u64 = 512;

pub(super) struct Watcher<'a> {
    setup: Setup<'a>,
    pub jobs: Vec<JobResult>,
    /// The row of the next `Submitted`.
    pub next_row: usize,
    /// Each submission's first row, and its tasks.
    origins: BTreeMap<JobId, (usize, Option<Box<TaskSet>>)>,
    running: BTreeMap<JobId, Attempt>,
    /// What the last entry did, and only the state after it tells the rest of.
    starts: Vec<(JobId, StartReason)>,
    is_reconfigured: bool,
    /// The submissions that others depend on, and their finished records.
    pub awaited: BTreeSet<JobId>,
    pub past: BTreeMap<JobId, Vec<JobView>>,
    has_dependencies: bool,
    stints: Vec<Stint>,
    capacity: Vec<(Time, Held)>,
    tellings: Tellings,
    entries: u64,
    unreported_ends: u64,
}

struct Attempt {
    row: usize,
    /// Unless it is suspended.
    since: Option<Time>,
    ran: Span,
}

impl<'a> Watcher<'a> {
    pub fn new(workload: &Workload, setup: Setup<'a>) -> Self {
        let mut jobs = Vec::with_capacity(workload.job_count());
        for arrival in &workload.jobs {
            let counts = arrival.at.max(workload.begins) >= workload.counts_from;
            jobs.extend(std::iter::repeat_n(blank(arrival, counts), arrival.count()));
        }
        Self {
            jobs,
            next_row: 0,
            origins: BTreeMap::new(),
            running: BTreeMap::new(),
            starts: Vec::new(),
            is_reconfigured: true,
            awaited: BTreeSet::new(),
            past: BTreeMap::new(),
            has_dependencies: workload.jobs.iter().any(|it| it.submission.dependency.is_some()),
            stints: Vec::new(),
            capacity: Vec::new(),
            tellings: Tellings::new(workload.begins, setup.forecasts),
            entries: 0,
            unreported_ends: 0,
            setup,
        }
    }

    /// For a submission that is in the opening state.
    pub fn carry(&mut self, arrival: &Arrival, row: usize, state: &State, now: Time) {
        let origin = JobId(arrival.number as u64);
        let tasks = arrival.submission.array.as_ref().map(|it| Box::new(it.indexes.clone()));
        self.origins.insert(origin, (row, tasks));
        for job in state.records_of(origin) {
            let Some(row) = self.rows_of(job).next() else { continue };
            self.jobs[row].promised = job.promise.as_ref().map(|it| it.by);
            self.jobs[row].counts &= job.run.is_none() && job.restarts == 0;
            if job.run.is_some() {
                self.start(job, StartReason::InTurn, state, now);
            }
        }
    }

    fn rows_of<'j>(&'j self, job: &'j Job) -> impl Iterator<Item = usize> + 'j {
        self.origins.get(&job.origin()).into_iter().flat_map(move |(first, all)| {
            let indexes = job.tasks.iter().flat_map(|tasks| tasks.indexes.iter());
            let ranks = indexes.filter_map(move |it| all.as_ref()?.rank(it).checked_sub(1));
            ranks.chain(all.is_none().then_some(0)).map(move |rank| first + rank as usize)
        })
    }

    fn start(&mut self, job: &Job, reason: StartReason, state: &State, now: Time) {
        let row = self.rows_of(job).next();
        let (Some(row), Some(run)) = (row, &job.run) else { return };
        let (result, cluster) = (&mut self.jobs[row], state.cluster());
        result.held = Held::of_allocation(&run.allocation, cluster);
        result.slices += u32::from(job.request.is_in_slice());
        if result.started.is_none() {
            (result.id, result.started, result.fate) = (Some(job.id), Some(now), Fate::Ran);
            result.eligible = job.eligible.unwrap_or(job.submitted).min(now);
            result.spec = Arc::clone(&job.spec);
            result.partition =
                Some(cluster.partitions[run.allocation.partition.index()].name.clone());
            result.was_backfilled = reason == StartReason::Backfill;
        }
        let since = run.suspension.is_none().then_some(now);
        self.running.insert(job.id, Attempt { row, since, ran: Span::ZERO });
    }

    fn pause(&mut self, id: JobId, now: Time) -> Option<&mut JobResult> {
        let attempt = self.running.get_mut(&id)?;
        let result = &mut self.jobs[attempt.row];
        if let Some(from) = attempt.since.take() {
            self.stints.push(Stint { from, until: now, held: result.held });
            (attempt.ran, result.ran) = (attempt.ran + (now - from), result.ran + (now - from));
        }
        Some(result)
    }

    fn end(&mut self, id: JobId, outcome: Outcome, now: Time) {
        self.pause(id, now);
        let Some(Attempt { row, ran, .. }) = self.running.remove(&id) else {
            let waiting = self.first_of(id).filter(|it| it.ended.is_none());
            return waiting.into_iter().for_each(|it| it.ended = Some(now));
        };
        let job = &mut self.jobs[row];
        match outcome {
            Outcome::Requeued(StopCause::Preempted { mode: PreemptMode::Checkpoint, .. }) => {
                job.preemptions += 1;
            }
            Outcome::Requeued(StopCause::Preempted { .. }) | Outcome::Preempted { .. } => {
                job.preemptions += 1;
                job.lost_to_preemption = job.lost_to_preemption + ran;
            }
            Outcome::Requeued(StopCause::NodeDown | StopCause::SliceLost) | Outcome::NodeFailed => {
                job.lost_to_failure = job.lost_to_failure + ran;
            }
            _ => {}
        }
        if matches!(outcome, Outcome::Preempted { .. } | Outcome::NodeFailed) {
            job.fate = Fate::Killed;
        }
        if !matches!(outcome, Outcome::Requeued(_)) {
            job.ended = Some(now);
            self.unreported_ends += 1;
        }
    }

    /// An array's promise is for its first task.
    fn first_of(&mut self, id: JobId) -> Option<&mut JobResult> {
        self.jobs.get_mut(self.origins.get(&id)?.0)
    }

    fn note(&mut self, fact: &Fact, now: Time) {
        match fact {
            Fact::Submitted(it) => {
                let tasks = it.array.as_ref().map(|array| Box::new(array.indexes.clone()));
                self.origins.insert(it.job, (self.next_row, tasks));
                self.next_row += 1;
            }
            Fact::Started(it) => self.starts.push((it.job, it.reason)),
            Fact::Ended { job, ending } | Fact::Requeued { job, ending } => {
                self.end(*job, ending.outcome, now);
            }
            Fact::Suspended { job, suspension } => {
                let count = u32::from(suspension.by.is_some());
                self.pause(*job, now).into_iter().for_each(|it| it.preemptions += count);
            }
            Fact::MoveOrdered(order) => {
                self.running.get(&order.job).inspect(|it| self.jobs[it.row].moves += 1);
            }
            Fact::Resumed { job, .. } => {
                self.running.entry(*job).and_modify(|it| it.since = Some(now));
            }
            Fact::Promised { job, promise } => {
                self.first_of(*job).into_iter().for_each(|it| it.promised = Some(promise.by));
            }
            Fact::PromiseVoided { job } => {
                self.first_of(*job).into_iter().for_each(|it| it.promised = None);
            }
            Fact::Configured(_) => self.is_reconfigured = true,
            _ => {}
        }
    }

    pub fn finish(
        mut self,
        workload: &Workload,
        state: State,
        first_refusal: Option<(i64, Refusal)>,
    ) -> Results {
        for (job, _) in state.jobs_from(JobId::MIN) {
            self.pause(job.id, state.now());
            for row in self.rows_of(job).collect::<Vec<_>>() {
                let result = &mut self.jobs[row];
                if result.started.is_none() {
                    result.fate = Fate::NeverStarted;
                }
            }
        }
        (self.setup.keep_going)(self.unreported_ends);
        let (from, last_submission) = workload.period();
        let last_end = self.stints.iter().map(|it| it.until).fold(last_submission, Time::max);
        let Self { jobs, stints, capacity, tellings, .. } = self;
        let period = (from, workload.ends.unwrap_or(last_end).max(last_submission));
        Results { jobs, first_refusal, state, period, stints, capacity, tellings }
    }
}

impl Recorder for Watcher<'_> {
    fn record(&mut self, entry: Entry, finished: &mut Vec<JobView>) -> Result<(), SimError> {
        self.tellings.note(&entry);
        entry.facts.iter().for_each(|fact| self.note(fact, entry.at));
        for job in finished.iter().filter(|it| self.awaited.contains(&it.origin())) {
            if job.ending().is_some_and(|it| !matches!(it.outcome, Outcome::Requeued(_))) {
                self.past.entry(job.origin()).or_default().push(job.clone());
            }
        }
        self.entries += 1;
        if self.entries.is_multiple_of(ENTRIES_BETWEEN_REPORTS)
            && !(self.setup.keep_going)(std::mem::take(&mut self.unreported_ends))
        {
            return Err(StoreError::Abandoned.into());
        }
        self.setup.recorder.as_mut().map_or(Ok(()), |next| next.record(entry, finished))
    }

    fn keeps_history(&self) -> bool {
        self.has_dependencies || self.setup.recorder.is_some()
    }

    fn reached(&mut self, state: &State) {
        while let Some((id, reason)) = self.starts.pop() {
            state.job(id).into_iter().for_each(|job| self.start(job, reason, state, state.now()));
        }
        if std::mem::take(&mut self.is_reconfigured) {
            self.capacity.push((state.now(), Held::of_cluster(state.cluster())));
        }
        self.setup.recorder.iter_mut().for_each(|next| next.reached(state));
    }
}

fn blank(arrival: &Arrival, counts: bool) -> JobResult {
    JobResult {
        number: arrival.number,
        id: None,
        spec: Arc::clone(&arrival.submission.spec),
        counts,
        fate: Fate::Withdrawn,
        submitted: arrival.at,
        eligible: arrival.at,
        started: None,
        ended: None,
        promised: None,
        partition: None,
        held: Held::default(),
        ran: Span::ZERO,
        lost_to_preemption: Span::ZERO,
        lost_to_failure: Span::ZERO,
        preemptions: 0,
        slices: 0,
        moves: 0,
        was_backfilled: false,
    }
}
