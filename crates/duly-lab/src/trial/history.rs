//! A stretch of a cluster's record, as a workload.

use std::collections::BTreeMap;
use std::sync::Arc;

use duly_core::forecast::likely_run_time;
use duly_core::{
    ArraySpec, Ask, Basis, Component, Dependency, Ending, Fact, Job, JobFilter, JobId, JobQuery,
    JobSpec, Limit, NodeId, Outcome, PreemptMode, PromiseKind, Request, Run, Source, Span, State,
    StopCause, Submission, Submitted, Target, Time, Verdict,
};
use duly_store::StoreError;

use super::{Arrival, Course, Event, MOST_JOBS, Workload};
use crate::fork::{Act, Task, act_of};
use crate::{Chronicle, InquiryError, prose};

const PAGE: usize = 1024;

impl Workload {
    /// It opens with the cluster as it stood at `since`, or as far back as the record goes.
    pub fn of_history(
        chronicle: &dyn Chronicle,
        since: Option<Time>,
        until: Option<Time>,
    ) -> Result<Self, InquiryError> {
        Self::of_history_within(chronicle, since, until, MOST_JOBS)
    }

    pub fn of_history_within(
        chronicle: &dyn Chronicle,
        since: Option<Time>,
        until: Option<Time>,
        most_jobs: usize,
    ) -> Result<Self, InquiryError> {
        let since = since.max(chronicle.horizon()?.map(|it| it.since));
        let mut length = since.map_or(Ok(0), |since| chronicle.length_before(since))?;
        let mut state = chronicle.state_after(length)?;
        let open = |state: &State, at: Time| Reader::open(state, at.max(state.now()));
        let mut reader = since.filter(|_| state.job_count() > 0).map(|at| open(&state, at));
        loop {
            let page = chronicle.entries(length + 1, PAGE)?;
            let is_within = |at: Time| until.is_none_or(|until| at < until);
            let is_last = page.last().is_none_or(|entry| !is_within(entry.at));
            for entry in page.iter().take_while(|entry| is_within(entry.at)) {
                for fact in &entry.facts {
                    if reader.is_none() && matches!(fact, Fact::Submitted(_)) {
                        reader = Some(open(&state, entry.at));
                    }
                    reader.iter_mut().for_each(|it| it.note(&state, entry.at, entry.source, fact));
                    let applied = state.apply_and_forget(entry.at, fact);
                    applied.map_err(|cause| StoreError::Refused(cause.to_string()))?;
                }
                length += 1;
            }
            if reader.as_ref().is_some_and(|it| it.count + it.workload.events.len() > most_jobs) {
                return Err(InquiryError::Invalid(format!(
                    "the period has over {most_jobs} jobs and events, which is the most that can \
                     be played; shorten it with --since"
                )));
            }
            if is_last {
                break;
            }
        }
        let reader = reader.unwrap_or_else(|| open(&state, since.unwrap_or_default()));
        let present = chronicle.state().now();
        let mut workload = reader.finish(chronicle, &state)?;
        workload.ends =
            (state.job_count() > 0).then(|| until.map_or(present, |it| it.min(present)));
        Ok(workload)
    }
}

struct Reader {
    workload: Workload,
    /// Of jobs and tasks.
    count: usize,
    /// For each submission and component: its place among the jobs, and the component's offset.
    places: BTreeMap<JobId, (usize, u32)>,
    /// The tasks that have an id of their own.
    split: BTreeMap<JobId, Task>,
    /// What checkpointed jobs did in their earlier attempts.
    saved: BTreeMap<JobId, Span>,
    predicted: u64,
}

impl Reader {
    fn open(state: &State, begins: Time) -> Self {
        let workload = Workload {
            opening: Some(state.clone()),
            ..Workload::new((**state.cluster()).clone(), Vec::new(), begins)
        };
        let (places, split, saved) = Default::default();
        let mut reader = Self { workload, count: 0, places, split, saved, predicted: 0 };
        for (job, _) in state.jobs_from(JobId::MIN) {
            reader.carry(job);
        }
        reader.workload.jobs.sort_by_key(|job| (job.at, job.number));
        let numbers = reader.workload.jobs.iter().map(|job| JobId(job.number as u64));
        reader.places = numbers.zip((0..).map(|place| (place, 0))).collect();
        reader
    }

    fn carry(&mut self, job: &Job) {
        let (jobs, origin) = (&mut self.workload.jobs, job.origin());
        self.split.extend((job.id != origin).then(|| (job.id, Task::of(job))));
        let (place, _) = *self.places.entry(origin).or_insert_with(|| {
            let submission = bare(&job.spec, &job.request);
            let arrival = Arrival::new(origin.0 as i64, job.submitted, submission, Span::ZERO);
            jobs.push(Arrival { is_carried: true, ..arrival });
            (jobs.len() - 1, 0)
        });
        if let Some(tasks) = &job.tasks {
            let empty = || Box::new(ArraySpec { indexes: Default::default(), throttle: None });
            jobs[place].submission.array.get_or_insert_with(empty).indexes |= &tasks.indexes;
        }
        self.count += job.tasks.as_ref().map_or(1, |it| it.indexes.len() as usize);
    }

    /// Takes the state before the fact.
    fn note(&mut self, state: &State, at: Time, source: Source, fact: &Fact) {
        let name = |node: &NodeId| state.cluster().nodes[node.index()].name.clone();
        let event = match fact {
            Fact::Submitted(submitted) => return self.submit(at, submitted),
            Fact::TasksSplit { from, tasks, job } => {
                let origin = state.job(*from).map_or(*from, Job::origin);
                self.split.insert(*job, Task { origin, index: tasks.min().unwrap_or(0) });
                return;
            }
            Fact::Ended { job, ending } | Fact::Requeued { job, ending } => {
                let Some(job) = state.job(*job) else { return };
                self.end(state, job, ending);
                if job.run.is_some() { None } else { control(state, fact) }
            }
            Fact::Held { .. } | Fact::Released { .. } => control(state, fact),
            Fact::Amended(amended) => {
                let waiting = state.job(amended.job).filter(|job| job.run.is_none());
                if let Some((arrival, 0)) = waiting.and_then(|job| self.arrival(job.origin())) {
                    let Submission { spec, request, .. } = bare(&amended.spec, &amended.request);
                    (arrival.submission.spec, arrival.submission.request) = (spec, request);
                }
                return;
            }
            Fact::LimitChanged { job, limit, .. } => {
                if let Some((arrival, 0)) = state.job(*job).and_then(|it| self.arrival(it.origin()))
                {
                    arrival.submission.request.limit = Some(*limit);
                }
                return;
            }
            Fact::Promised { job, promise } if promise.basis == Basis::Asked => {
                let (by, contract) = (Some(promise.by), promise.contract.clone());
                let ask = Ask { by, is_external: promise.kind == PromiseKind::External, contract };
                Some(Event::Promise { job: self.origin(*job).0 as i64, ask })
            }
            Fact::NodeClosed { node, closure } => Some(Event::Close(name(node), closure.kind)),
            Fact::NodeOpened { node, .. } => Some(Event::Open(name(node))),
            Fact::NodeLost(node) => Some(Event::Lose(name(node))),
            Fact::NodeReady(node) => Some(Event::Regain(name(node))),
            Fact::Configured(cluster) => Some(Event::Configure(Arc::clone(cluster))),
            Fact::RegistryEdited { .. } | Fact::Reserved { .. } | Fact::Unreserved { .. } => {
                Some(Event::Site(fact.clone()))
            }
            _ => None,
        };
        self.workload.events.extend(event.filter(|_| source == Source::Input).map(|it| (at, it)));
    }

    fn origin(&self, id: JobId) -> JobId {
        self.split.get(&id).map_or(id, |task| task.origin)
    }

    fn arrival(&mut self, origin: JobId) -> Option<(&mut Arrival, u32)> {
        let (place, offset) = *self.places.get(&origin)?;
        Some((&mut self.workload.jobs[place], offset))
    }

    fn submit(&mut self, at: Time, submitted: &Submitted) {
        let Submitted { job, spec, request, held, array, dependency, .. } = submitted;
        self.count += array.as_ref().map_or(1, |it| it.indexes.len() as usize);
        let (bare, place) = (bare(spec, request), self.workload.jobs.len());
        if let Some(leader) = self.workload.jobs.last_mut().filter(|_| spec.is_follower()) {
            let components = &mut leader.submission.components;
            components.push(Component { spec: bare.spec, request: bare.request });
            self.places.insert(*job, (place - 1, components.len() as u32));
            return;
        }
        let dependency = dependency.as_ref().map(|it| Box::new(self.unjudged(it)));
        let submission = Submission { held: *held, array: array.clone(), dependency, ..bare };
        self.workload.jobs.push(Arrival::new(job.0 as i64, at, submission, Span::ZERO));
        self.places.insert(*job, (place, 0));
    }

    /// Tasks and components get other ids in a play, so terms name their submissions.
    fn unjudged(&self, dependency: &Dependency) -> Dependency {
        let mut dependency = dependency.clone();
        for term in &mut dependency.terms {
            term.verdict = Verdict::Open;
            let Target::Job(id) = term.target else { continue };
            let offset = self.places.get(&id).map_or(0, |(_, offset)| u64::from(*offset));
            term.target = match self.split.get(&id) {
                Some(task) => Target::Task(task.origin, task.index),
                None => Target::Job(JobId(id.0 - offset)),
            };
        }
        dependency
    }

    fn end(&mut self, state: &State, job: &Job, ending: &Ending) {
        let ran = job.run.as_ref().map(|run| run_time(run, ending.at));
        match (ran, ending.outcome) {
            (Some(ran), Outcome::Requeued(cause)) => {
                if matches!(cause, StopCause::Preempted { mode: PreemptMode::Checkpoint, .. }) {
                    let saved = self.saved.entry(job.id).or_default();
                    *saved = *saved + ran;
                }
            }
            (None, _) | (_, Outcome::Preempted { .. } | Outcome::NodeFailed) => {
                self.predict(state, job, ran.unwrap_or_default());
            }
            (Some(ran), outcome) => {
                let limit = job.request.time_limit();
                self.settle(job.id, Task::of(job), as_it_went(ran, outcome, limit));
            }
        }
    }

    /// For a job that did not run its course.
    fn predict(&mut self, state: &State, job: &Job, ran: Span) {
        let runs = likely_run_time(state, job.id, ran).unwrap_or(ran);
        let course = Course { runs, fails: false };
        let count = job.tasks.as_ref().map_or(1, |it| it.indexes.len());
        self.predicted += count;
        match self.arrival(job.origin()) {
            Some((arrival, _)) if count > 1 => arrival.course = course,
            _ => self.settle(job.id, Task::of(job), course),
        }
    }

    fn settle(&mut self, id: JobId, task: Task, mut course: Course) {
        course.runs = course.runs + self.saved.remove(&id).unwrap_or_default();
        let Some((arrival, offset)) = self.arrival(task.origin) else { return };
        match (&arrival.submission.array, offset) {
            (Some(_), _) => _ = arrival.courses.insert(task.index, course),
            (None, 0) => arrival.course = course,
            (None, offset) => _ = arrival.courses.insert(offset, course),
        }
    }

    /// Looks in later history for how long the jobs took that were still there.
    fn finish(mut self, chronicle: &dyn Chronicle, state: &State) -> Result<Workload, StoreError> {
        let left = || state.jobs_from(JobId::MIN).map(|(job, _)| job);
        for job in left() {
            let ran = job.run.as_ref().map(|run| run_time(run, chronicle.state().now()));
            let is_there = chronicle.state().job(job.id).is_some();
            self.predict(state, job, ran.filter(|_| is_there).unwrap_or_default());
        }
        if state.job_count() > 0 && state.now() < chronicle.state().now() {
            let jobs = left().map(|job| job.origin().into()).collect();
            let filter = JobFilter { jobs, ..JobFilter::default() };
            let query = JobQuery { filter, ended_since: Some(state.now()), ..JobQuery::default() };
            for job in chronicle.jobs(&query)? {
                let (Some(run), Some(ending)) = (&job.run, job.ending()) else { continue };
                let index = job.array.as_ref().and_then(|it| it.indexes.min()).unwrap_or(0);
                let ran = ending.at - (run.started + run.suspended_for);
                let course = as_it_went(ran, ending.outcome, job.request.time_limit());
                self.settle(job.id, Task { origin: job.origin(), index }, course);
                self.predicted = self.predicted.saturating_sub(1);
            }
        }
        if self.predicted > 0 {
            let jobs = prose::counted(self.predicted as usize, "job");
            let note =
                format!("A predicted run time stands in for {jobs} that did not run to an end.");
            self.workload.notes.push(note);
        }
        Ok(Workload { policy: (**state.policy()).clone(), ..self.workload })
    }
}

fn control(state: &State, fact: &Fact) -> Option<Event> {
    let Act::Control { action, jobs, .. } = act_of(state, fact)? else { return None };
    Some(Event::Control { action, job: jobs.id.0 as i64, tasks: jobs.tasks })
}

/// Without what only a real launch needs, or what the policy of the day added.
fn bare(spec: &JobSpec, request: &Request) -> Submission {
    Submission::new(JobSpec { program: None, treatment: None, ..spec.clone() }, request.clone())
}

fn run_time(run: &Run, until: Time) -> Span {
    let until = run.suspension.map_or(until, |it| it.since);
    (until - (run.started + run.suspended_for)).max(Span::ZERO)
}

/// A job that completed in the time that its launch took past its limit completes here too.
fn as_it_went(ran: Span, outcome: Outcome, limit: Limit) -> Course {
    let fails = outcome != Outcome::Completed;
    match limit {
        Limit::Finite(limit) if !fails => Course { runs: ran.min(limit), fails },
        _ => Course { runs: ran, fails },
    }
}
