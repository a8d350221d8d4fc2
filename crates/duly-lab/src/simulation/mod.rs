//! The core in virtual time, with jobs that take as long as they are told to.

mod courses;
pub(crate) mod saving;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

pub(crate) use courses::Coursed;
pub use courses::{Course, WHOLE_LIMIT};
use courses::{Courses, End};
use duly_core::forecast::Forecaster;
use duly_core::{
    ApplyError, Caller, Cluster, Ending, Entry, Fact, Job, JobId, JobView, NodeId, Outcome, Policy,
    Refusal, Run, Source, Span, State, Submission, Time, admit, decide,
};
use duly_store::StoreError;

use crate::hope::last_hope;
use crate::world::Speeds;

pub(crate) const SIGKILL: u8 = 9;

#[derive(Debug, thiserror::Error)]
pub enum SimError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the simulation cannot go on: {0}")]
    Apply(#[from] ApplyError),
}

/// Is told what a live cluster would write to its store.
pub trait Recorder {
    /// `finished` holds the jobs and attempts that the entry finished, and may be drained.
    fn record(&mut self, entry: Entry, finished: &mut Vec<JobView>) -> Result<(), SimError>;

    /// If not, `finished` is always empty, which is quicker.
    fn keeps_history(&self) -> bool {
        true
    }

    /// Is told, after each entry, the state that it led to.
    fn reached(&mut self, _state: &State) {}
}

/// At each instant, jobs end first, then come the caller's commands, and then one pass.
pub struct Simulation<R> {
    state: State,
    recorder: R,
    now: Time,
    next_pass: Option<Time>,
    courses: Courses,
    ends: BinaryHeap<Reverse<(Time, JobId, End)>>,
    /// Some job has been stopped or suspended, so `ends` may hold times that no longer stand.
    has_interrupted: bool,
    finished: Vec<JobView>,
    forecaster: Option<Forecaster>,
}

impl<R: Recorder> Simulation<R> {
    /// Begins with every node ready.
    pub fn new(cluster: Cluster, policy: Policy, now: Time, recorder: R) -> Result<Self, SimError> {
        let (state, nodes) = (State::default(), cluster.nodes.len());
        let first_job = cluster.settings.first_job_id;
        let mut facts = admit::configure(&state, cluster, policy)?;
        facts.extend((0..).take(nodes).map(|node| Fact::NodeReady(NodeId(node))));
        let courses = Courses::new(first_job, BTreeMap::new());
        let mut simulation =
            Self { courses, ..Self::resume(state, now, BTreeMap::new(), recorder) };
        simulation.input(facts)?;
        Ok(simulation)
    }

    /// Goes on from a state. Each of its jobs must have a course.
    pub(crate) fn resume(
        state: State,
        now: Time,
        courses: BTreeMap<Coursed, Course>,
        recorder: R,
    ) -> Self {
        let running: Vec<_> = state.running_jobs().map(|job| job.id).collect();
        let mut simulation = Self {
            courses: Courses::new(state.next_job_id(), courses),
            state,
            recorder,
            now,
            next_pass: None,
            ends: BinaryHeap::new(),
            has_interrupted: false,
            finished: Vec::new(),
            forecaster: None,
        };
        running.into_iter().for_each(|job| simulation.note_start(job));
        simulation
    }

    /// For a job that has not started.
    pub(crate) fn set_course(&mut self, of: Coursed, course: Course) {
        self.courses.own.insert(of, course);
    }

    pub(crate) fn set_speeds(&mut self, submission: JobId, speeds: Speeds) {
        self.courses.speeds.insert(submission, speeds);
    }

    /// A running job takes so much longer.
    pub(crate) fn set_back(&mut self, id: JobId, by: Span) {
        if let Some(run) = self.state.job(id).and_then(|job| job.run.as_ref()) {
            self.courses.set_back(id, run.attempt, by);
            self.has_interrupted = true;
            self.schedule_end(id);
        }
    }

    /// Whether a job is left to end, or something is due at once.
    pub(crate) fn is_busy(&mut self) -> bool {
        self.next_end().is_some() || self.next_pass.is_some_and(|due| due <= self.now)
    }

    pub(crate) fn recorder_mut(&mut self) -> &mut R {
        &mut self.recorder
    }

    /// From now on, forecasts are made and recorded as on a live cluster. They take no time here.
    pub fn forecast_with(&mut self, forecaster: Forecaster) {
        self.forecaster = Some(forecaster);
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn recorder(&self) -> &R {
        &self.recorder
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// `past` holds the finished jobs that it depends on.
    pub fn submit(
        &mut self,
        caller: &Caller,
        submission: Submission,
        past: &[JobView],
        runs: Span,
    ) -> Result<Result<JobId, Refusal>, SimError> {
        let admit::Enqueued { job, facts } =
            match admit::enqueue(&self.state, self.now, caller, submission, past) {
                Ok(enqueued) => enqueued,
                Err(refusal) => return Ok(Err(refusal)),
            };
        let count = facts.iter().filter(|fact| matches!(fact, Fact::Submitted(_))).count();
        self.courses.add(job, count, runs);
        self.input(facts)?;
        Ok(Ok(job))
    }

    /// Records what a command or a node brought about.
    pub fn input(&mut self, facts: Vec<Fact>) -> Result<(), SimError> {
        self.next_pass = Some(self.now);
        self.apply(Source::Input, facts)
    }

    /// Records a fact that `decide` never reads. It brings about no pass.
    pub fn note(&mut self, fact: Fact) -> Result<(), SimError> {
        self.state.apply(self.now, &fact)?;
        let entry = Entry { at: self.now, source: Source::Input, facts: vec![fact] };
        self.recorder.record(entry, &mut self.finished)
    }

    /// Plays everything before `time`, and the ends at it.
    pub fn advance_to(&mut self, time: Time) -> Result<(), SimError> {
        self.play_before(time)?;
        self.forecast_before(time)?;
        self.now = self.now.max(time);
        self.end_due_jobs()
    }

    pub fn finish(mut self) -> Result<(State, R), SimError> {
        self.play_out()?;
        Ok(self.into_parts())
    }

    pub fn into_parts(self) -> (State, R) {
        (self.state, self.recorder)
    }

    /// Plays on until nothing more will happen. Passes alone may go on for ever, so once no job is
    /// left to end, they are played only while there is hope that another starts.
    pub fn play_out(&mut self) -> Result<(), SimError> {
        let mut deadline = None;
        while let Some(next) = self.next_event() {
            if self.next_end().is_some() {
                deadline = None;
            } else if next > self.now
                && next > *deadline.get_or_insert_with(|| last_hope(&self.state, self.now))
            {
                break;
            }
            self.play(next)?;
        }
        // What is noted now belongs with the last thing that happened.
        self.now = self.state.now();
        Ok(())
    }

    /// Plays on until no job is left to end.
    pub fn play_while_busy(&mut self) -> Result<(), SimError> {
        while let Some(next) = self.next_event()
            && (next <= self.now || self.next_end().is_some())
        {
            self.play(next)?;
        }
        Ok(())
    }

    fn play_before(&mut self, time: Time) -> Result<(), SimError> {
        while let Some(next) = self.next_event().filter(|next| *next < time) {
            self.play(next)?;
        }
        Ok(())
    }

    fn play(&mut self, instant: Time) -> Result<(), SimError> {
        self.forecast_before(instant)?;
        self.now = instant;
        self.end_due_jobs()?;
        let decision = decide(&self.state, self.now);
        self.next_pass = decision.next;
        self.apply(Source::Pass { policy_version: self.state.policy_version() }, decision.facts)
    }

    /// Nothing else happens before `time`, so the present instant has had all of its passes.
    fn forecast_before(&mut self, time: Time) -> Result<(), SimError> {
        while let Some(forecaster) = &mut self.forecaster
            && let Some(due) = forecaster.due().map(|due| due.max(self.now))
            && due < time
        {
            self.now = due;
            let forecasts = forecaster.round(&self.state, due);
            if !forecasts.is_empty() {
                self.note(Fact::Forecasted(forecasts))?;
            }
        }
        Ok(())
    }

    pub(crate) fn next_event(&mut self) -> Option<Time> {
        self.next_end().map(|(at, ..)| at).into_iter().chain(self.next_pass).min()
    }

    fn next_end(&mut self) -> Option<(Time, JobId, End)> {
        loop {
            let Reverse((at, job, end)) = *self.ends.peek()?;
            if !self.has_interrupted || self.end_of(job) == Some((at, end)) {
                return Some((at, job, end));
            }
            self.ends.pop();
        }
    }

    fn end_due_jobs(&mut self) -> Result<(), SimError> {
        while let Some((at, job, end)) = self.next_end().filter(|(at, ..)| *at <= self.now) {
            self.ends.pop();
            let mut ending = Ending::bare(at, end.outcome());
            ending.exit.signal = if end == End::IsKilled { SIGKILL } else { 0 };
            // Only an order or a slice can make more of an end than it is.
            let fact = match self.courses.has_tempo(job) || ending.outcome == Outcome::NodeFailed {
                true => admit::attempt_ended(&self.state, job, ending),
                false => Fact::Ended { job, ending },
            };
            self.input(vec![fact])?;
        }
        Ok(())
    }

    fn apply(&mut self, source: Source, facts: Vec<Fact>) -> Result<(), SimError> {
        if facts.is_empty() {
            return Ok(());
        }
        // Sweeps alone can go on for months, while a job waits in vain.
        if let Some(forecaster) = &mut self.forecaster
            && !matches!(facts[..], [Fact::Reranked { .. }])
        {
            forecaster.note_change();
        }
        for fact in &facts {
            if let Fact::Requeued { job, ending } = fact
                && let Some((job, run)) = running(&self.state, *job)
            {
                self.courses.keep_progress(job, run, ending.outcome, self.now);
            }
            match self.recorder.keeps_history() {
                true => self.finished.extend(self.state.apply(self.now, fact)?),
                false => self.state.apply_and_forget(self.now, fact)?,
            }
            match fact {
                Fact::Started(started) => self.note_start(started.job),
                Fact::Ended { job, .. } => self.courses.end(*job),
                Fact::Revived(revived) => self.courses.start_over(revived.job),
                Fact::CancelRequested { job, .. }
                | Fact::StopRequested { job, .. }
                | Fact::Suspended { job, .. }
                | Fact::LimitChanged { job, .. }
                | Fact::Resumed { job, .. } => {
                    self.has_interrupted = true;
                    self.schedule_end(*job);
                }
                _ => {}
            }
        }
        self.recorder.record(Entry { at: self.now, source, facts }, &mut self.finished)?;
        self.recorder.reached(&self.state);
        self.finished.clear();
        Ok(())
    }

    fn note_start(&mut self, id: JobId) {
        if let Some((job, run)) = running(&self.state, id) {
            self.courses.begin(&self.state, job, run);
            let end = self.courses.end_of(job, run, self.now);
            self.ends.extend(end.map(|(at, end)| Reverse((at, id, end))));
        }
    }

    fn schedule_end(&mut self, id: JobId) {
        if let Some((at, end)) = self.end_of(id) {
            self.ends.push(Reverse((at, id, end)));
        }
    }

    fn end_of(&self, id: JobId) -> Option<(Time, End)> {
        let (job, run) = running(&self.state, id)?;
        self.courses.end_of(job, run, self.now)
    }
}

fn running(state: &State, id: JobId) -> Option<(&Job, &Run)> {
    state.job(id).and_then(|job| Some((job, job.run.as_deref()?)))
}
