//! The core in virtual time, with jobs that take as long as they are told to.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use duly_core::forecast::Forecaster;
use duly_core::{
    ApplyError, Caller, Cluster, Ending, Entry, Fact, Job, JobId, JobView, Limit, NodeId, Outcome,
    Policy, PreemptMode, Refusal, Source, Span, State, StopCause, Submission, Time, admit, decide,
};
use duly_store::StoreError;

use crate::hope::last_hope;

/// The run time of a job that takes exactly its limit. With no limit, it never ends by itself.
pub const WHOLE_LIMIT: Span = Span(i64::MAX);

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

/// What a job does if nothing stops it. The core never sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Course {
    pub runs: Span,
    pub fails: bool,
    /// How long it is let run past its limit.
    pub overruns: Span,
}

impl Course {
    pub fn completing(runs: Span) -> Self {
        Self { runs, fails: false, overruns: Span::ZERO }
    }
}

/// A submission, and one of its tasks or else all that have no course of their own.
pub(crate) type Coursed = (JobId, Option<u32>);

/// How a running job will end if nothing else happens to it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum End {
    Completes,
    Fails,
    TimesOut,
    /// It exits as soon as it is told to.
    Obeys,
}

/// At each instant, jobs end first, then come the caller's commands, and then one pass.
pub struct Simulation<R> {
    state: State,
    recorder: R,
    now: Time,
    next_pass: Option<Time>,
    /// How long each submission's jobs really take, from the first id on. The core never sees it.
    run_times: Vec<Span>,
    first_job: JobId,
    /// These beat `run_times`.
    courses: BTreeMap<Coursed, Course>,
    /// What checkpointed jobs have done in their earlier attempts.
    progress: BTreeMap<JobId, Span>,
    /// The time that each attempt has lost to contention and to faults.
    setbacks: BTreeMap<(JobId, u32), Span>,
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
        let mut simulation =
            Self { first_job, ..Self::resume(state, now, BTreeMap::new(), recorder) };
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
            first_job: state.next_job_id(),
            courses,
            state,
            recorder,
            now,
            next_pass: None,
            run_times: Vec::new(),
            progress: BTreeMap::new(),
            setbacks: BTreeMap::new(),
            ends: BinaryHeap::new(),
            has_interrupted: false,
            finished: Vec::new(),
            forecaster: None,
        };
        running.into_iter().for_each(|job| simulation.schedule_end(job));
        simulation
    }

    /// For a job that has not started.
    pub(crate) fn set_course(&mut self, of: Coursed, course: Course) {
        self.courses.insert(of, course);
    }

    /// A running job takes so much longer.
    pub(crate) fn set_back(&mut self, id: JobId, by: Span) {
        if let Some(run) = self.state.job(id).and_then(|job| job.run.as_ref()) {
            let lost = self.setbacks.entry((id, run.attempt)).or_default();
            (*lost, self.has_interrupted) = (*lost + by, true);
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
        self.run_times.resize(self.position(job) + count, runs);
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
            let ended = |outcome| Fact::Ended { job, ending: Ending::bare(at, outcome) };
            let fact = match end {
                End::Completes => ended(Outcome::Completed),
                End::Fails => ended(Outcome::Failed),
                End::TimesOut => ended(Outcome::TimedOut),
                End::Obeys => {
                    admit::attempt_ended(&self.state, job, Ending::bare(at, Outcome::NodeFailed))
                }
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
            if let Fact::Requeued { job, ending } = fact {
                self.keep_progress(*job, ending.outcome);
            }
            match self.recorder.keeps_history() {
                true => self.finished.extend(self.state.apply(self.now, fact)?),
                false => self.state.apply_and_forget(self.now, fact)?,
            }
            match fact {
                Fact::Started(started) => self.schedule_end(started.job),
                Fact::Revived(revived) => _ = self.progress.remove(&revived.job),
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

    /// A job that is requeued in any other way loses what it did since its last checkpoint.
    fn keep_progress(&mut self, id: JobId, outcome: Outcome) {
        if let Outcome::Requeued(StopCause::Preempted { mode: PreemptMode::Checkpoint, .. }) =
            outcome
            && let Some(run) = self.state.job(id).and_then(|job| job.run.as_ref())
        {
            let until = run.suspension.map_or(self.now, |suspension| suspension.since);
            let done = self.progress.entry(id).or_default();
            *done = *done + (until - (run.started + run.suspended_for));
        }
    }

    fn schedule_end(&mut self, id: JobId) {
        if let Some((at, end)) = self.end_of(id) {
            self.ends.push(Reverse((at, id, end)));
        }
    }

    fn end_of(&self, id: JobId) -> Option<(Time, End)> {
        let job = self.state.job(id)?;
        let run = job.run.as_ref()?;
        if run.cancelled_by.is_some() || run.stop.is_some() {
            return Some((self.now, End::Obeys));
        }
        let limit = match job.request.time_limit() {
            Limit::Finite(limit) => limit,
            Limit::Unlimited => WHOLE_LIMIT,
        };
        let Course { runs, fails, overruns } = self.course_of(job);
        let limit = limit + overruns;
        let runs = if runs == WHOLE_LIMIT { limit } else { runs };
        if runs == WHOLE_LIMIT || run.suspension.is_some() {
            return None;
        }
        let runs = self.setbacks.get(&(id, run.attempt)).map_or(runs, |lost| runs + *lost);
        let left =
            self.progress.get(&id).map_or(runs, |done| Span(runs.0 - done.0).max(Span::ZERO));
        let own = if fails { End::Fails } else { End::Completes };
        let end = if limit < left { End::TimesOut } else { own };
        Some((self.now.max(run.started + run.suspended_for + left.min(limit)), end))
    }

    fn course_of(&self, job: &Job) -> Course {
        let (origin, index) = (job.origin(), job.tasks.as_ref().and_then(|it| it.indexes.min()));
        let own = self.courses.get(&(origin, index)).or_else(|| self.courses.get(&(origin, None)));
        let plain = || Course::completing(self.run_times[self.position(origin)]);
        own.copied().unwrap_or_else(plain)
    }

    fn position(&self, job: JobId) -> usize {
        (job.0 - self.first_job.0) as usize
    }
}
