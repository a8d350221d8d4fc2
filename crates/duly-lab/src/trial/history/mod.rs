//! A stretch of a cluster's record, as a workload.

mod work;

use std::collections::BTreeMap;
use std::sync::Arc;

use duly_core::{
    ArraySpec, Ask, Basis, Component, Dependency, Fact, Job, JobId, JobSpec, NodeId, PromiseKind,
    Request, Revived, Source, Span, State, Submission, Submitted, Target, Time, Verdict,
};
use duly_store::StoreError;
use work::Earlier;

use super::amendments::Amendments;
use super::{Arrival, Event, MOST_JOBS, OfSlurm, Workload};
use crate::fork::{Act, Task, act_of};
use crate::simulation::saving::whole_limit;
use crate::{Chronicle, InquiryError, prose, slurm};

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
        let is_foreign = chronicle.is_foreign();
        let open = |state: &State, at: Time| Reader::open(state, at.max(state.now()), is_foreign);
        let mut reader = since.filter(|_| state.job_count() > 0).map(|at| open(&state, at));
        loop {
            let page = chronicle.entries(length + 1, PAGE)?;
            let is_within = |at: Time| until.is_none_or(|until| at < until);
            let is_last = page.last().is_none_or(|entry| !is_within(entry.at));
            for entry in page.iter().take_while(|entry| is_within(entry.at)) {
                // A play has only the CPUs that exist.
                let is_real = !slurm::is_enlargement(&entry.facts);
                for fact in &entry.facts {
                    if reader.is_none() && matches!(fact, Fact::Submitted(_)) {
                        reader = Some(open(&state, entry.at));
                    }
                    reader
                        .iter_mut()
                        .filter(|_| is_real)
                        .for_each(|it| it.note(&state, entry.at, entry.source, fact));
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
    earlier: BTreeMap<JobId, Earlier>,
    predicted: u64,
    overran: usize,
    amendments: Amendments,
    /// The records that came back after their end, each with its own place among the jobs.
    revived: BTreeMap<JobId, usize>,
}

impl Reader {
    fn open(state: &State, begins: Time, is_foreign: bool) -> Self {
        let workload = Workload {
            opening: Some(state.clone()),
            of_slurm: is_foreign.then(OfSlurm::default),
            ..Workload::new((**state.cluster()).clone(), Vec::new(), begins)
        };
        let (count, places, split, earlier, predicted, overran, amendments, revived) =
            Default::default();
        let mut reader = Self {
            workload,
            count,
            places,
            split,
            earlier,
            predicted,
            overran,
            amendments,
            revived,
        };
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
            jobs.push(Arrival { is_carried: true, slurms_priority: job.priority, ..arrival });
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
                self.revived.extend(self.revived.get(from).map(|place| (*job, *place)));
                return;
            }
            Fact::Revived(revived) if self.workload.of_slurm.is_some() => {
                return self.revive(at, revived);
            }
            Fact::Started(started) => {
                if let Some(job) = state
                    .job(started.job)
                    .filter(|job| job.restarts == 0 || self.revived.contains_key(&job.id))
                {
                    self.note_wait(
                        job.submitted,
                        at - job.eligible.unwrap_or(job.submitted).min(at),
                    );
                }
                return;
            }
            Fact::Reranked { priorities, .. } if self.workload.of_slurm.is_some() => {
                for (id, priority) in priorities.iter().filter(|(_, priority)| *priority > 0) {
                    let arrival = self.arrival(*id, self.origin(*id));
                    arrival.into_iter().for_each(|(it, _)| it.slurms_priority = *priority);
                }
                return;
            }
            Fact::Ended { job, ending } | Fact::Requeued { job, ending } => {
                let Some(job) = state.job(*job) else { return };
                self.end(state, job, ending);
                if matches!(fact, Fact::Ended { .. }) {
                    self.earlier.remove(&job.id);
                }
                if job.run.is_some() { None } else { control(state, fact) }
            }
            Fact::Held { .. } | Fact::Released { .. } => control(state, fact),
            Fact::Amended(amended) => {
                let waiting = state.job(amended.job).filter(|job| job.run.is_none());
                return waiting.into_iter().for_each(|job| {
                    self.amend(job, Some(&amended.spec), as_stated(&amended.request))
                });
            }
            Fact::LimitChanged { job, limit, .. } => {
                let Some(job) = state.job(*job) else { return };
                let mut request = Request::clone(&job.request);
                request.set_limit(*limit);
                return self.amend(job, None, as_stated(&request));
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

    /// The submission of the record `id`, and its offset among the components.
    fn arrival(&mut self, id: JobId, origin: JobId) -> Option<(&mut Arrival, u32)> {
        let revived = self.revived.get(&id).map(|place| (*place, 0));
        let (place, offset) = revived.or_else(|| self.places.get(&origin).copied())?;
        Some((&mut self.workload.jobs[place], offset))
    }

    fn note_wait(&mut self, submitted: Time, wait: Span) {
        let at = submitted.max(self.workload.begins);
        self.workload.of_slurm.iter_mut().for_each(|it| it.waits.push((at, wait)));
    }

    /// A job is submitted as it ended up. Without `spec`, only its time limit has changed.
    fn amend(&mut self, job: &Job, spec: Option<&JobSpec>, request: Request) {
        let Some((arrival, offset)) = self.arrival(job.id, job.origin()) else { return };
        let all = arrival.submission.array.as_ref().map(|it| &it.indexes);
        if arrival.is_carried || all != job.tasks.as_ref().map(|it| &it.indexes) {
            return self.amendments.note(job, request);
        }
        let Submission { spec: own_spec, request: own, components, .. } = &mut arrival.submission;
        let (own_spec, own) = match offset.checked_sub(1) {
            Some(place) => {
                let Component { spec, request } = &mut components[place as usize];
                (spec, request)
            }
            None => (own_spec, own),
        };
        match spec {
            Some(spec) => Submission { spec: *own_spec, request: *own, .. } = bare(spec, &request),
            None => own.limit = request.limit,
        }
        if !self.revived.contains_key(&job.id) {
            self.amendments.forget(job.origin());
        }
    }

    /// Slurm requeued it after its end, gave its id to another job, or listed it late.
    fn revive(&mut self, at: Time, revived: &Revived) {
        let Revived { job, spec, request, hold, tasks, priority, .. } = revived;
        let origin = tasks.as_ref().map_or(*job, |it| it.array);
        let array = tasks
            .as_ref()
            .map(|it| Box::new(ArraySpec { indexes: it.indexes.clone(), throttle: None }));
        let submission = Submission { held: hold.is_some(), array, ..bare(spec, request) };
        let arrival = Arrival::new(origin.0 as i64, at, submission, Span::ZERO);
        self.count += arrival.count();
        self.revived.insert(*job, self.workload.jobs.len());
        self.workload.jobs.push(Arrival { slurms_priority: *priority, ..arrival });
    }

    fn submit(&mut self, at: Time, submitted: &Submitted) {
        let Submitted { job, spec, request, held, array, dependency, .. } = submitted;
        self.count += array.as_ref().map_or(1, |it| it.indexes.len() as usize);
        let (mut bare, place) = (bare(spec, request), self.workload.jobs.len());
        submitted.omitted.take_out(Arc::make_mut(&mut bare.spec), &mut bare.request);
        if let Some(leader) = self.workload.jobs.last_mut().filter(|_| spec.is_follower()) {
            let components = &mut leader.submission.components;
            components.push(Component { spec: bare.spec, request: bare.request });
            self.places.insert(*job, (place - 1, components.len() as u32));
            return;
        }
        let dependency = dependency.as_ref().map(|it| Box::new(self.unjudged(it)));
        let submission = Submission { held: *held, array: array.clone(), dependency, ..bare };
        let arrival = Arrival::new(job.0 as i64, at, submission, Span::ZERO);
        self.workload.jobs.push(Arrival { slurms_priority: submitted.priority, ..arrival });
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

    fn finish(mut self, chronicle: &dyn Chronicle, state: &State) -> Result<Workload, StoreError> {
        self.settle_the_rest(chronicle, state)?;
        if self.predicted > 0 {
            let jobs = prose::counted(self.predicted as usize, "job");
            let note =
                format!("A predicted run time stands in for {jobs} that did not run to an end.");
            self.workload.notes.push(note);
        }
        let Self { mut workload, places, amendments, overran, .. } = self;
        if overran > 0 {
            let jobs = prose::counted(overran, "job");
            workload.notes.push(format!("The record lets {jobs} run over a minute past the time limit, and so does each play."));
        }
        for (origin, event) in amendments.into_events() {
            let at = places.get(&origin).map(|(place, _)| workload.jobs[*place].at);
            workload.events.extend(at.map(|at| (at.max(workload.begins), event)));
        }
        workload.events.sort_by_key(|(at, _)| *at);
        workload.policy = (**state.policy()).clone();
        if chronicle.is_foreign() {
            workload.notes.extend(slurm::notes_of(chronicle)?);
            let opened = workload.opening.as_ref().map_or(workload.begins, State::now);
            if let Some(real) = slurm::real_cluster(chronicle, opened)? {
                workload.cluster = (*real).clone();
            }
            workload
                .part_from_priorities()
                .map_err(|cause| StoreError::Refused(cause.to_string()))?;
        }
        Ok(workload)
    }
}

fn control(state: &State, fact: &Fact) -> Option<Event> {
    let Act::Control { action, jobs, .. } = act_of(state, fact)? else { return None };
    Some(Event::Control { action, job: jobs.id.0 as i64, tasks: jobs.tasks })
}

/// Without what only a real launch needs, or what the policy of the day added.
fn bare(spec: &JobSpec, request: &Request) -> Submission {
    Submission::new(
        JobSpec { program: None, treatment: None, ..spec.clone() },
        request.as_submitted(),
    )
}

/// For a request that somebody has changed, whose limit is for the work that slices have left.
fn as_stated(request: &Request) -> Request {
    let limit = request.limit.and(Some(whole_limit(request)));
    Request { limit, ..request.as_submitted() }
}
