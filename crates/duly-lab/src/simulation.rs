//! The core in virtual time, with jobs that take as long as they are told to.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use duly_core::{
    ApplyError, Caller, Cluster, Ending, Entry, Fact, JobId, JobView, Limit, NodeId, Outcome,
    Policy, Refusal, Source, Span, State, Submission, Time, admit, decide,
};
use duly_store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum SimError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the simulation cannot go on: {0}")]
    Apply(#[from] ApplyError),
}

/// Is told what a live cluster would write to its store.
pub trait Recorder {
    /// `finished` holds the jobs that the entry finished, and may be drained.
    fn record(&mut self, entry: Entry, finished: &mut Vec<JobView>) -> Result<(), SimError>;
}

/// At each instant, jobs end first, then come the caller's submissions, and then one pass.
pub struct Simulation<R> {
    state: State,
    recorder: R,
    now: Time,
    next_pass: Option<Time>,
    /// How long each submission's jobs really take, from the first id on. The core never sees it.
    run_times: Vec<Span>,
    ends: BinaryHeap<Reverse<(Time, JobId, bool)>>,
    finished: Vec<JobView>,
}

impl<R: Recorder> Simulation<R> {
    /// Begins with every node ready.
    pub fn new(cluster: Cluster, policy: Policy, now: Time, recorder: R) -> Result<Self, SimError> {
        let (state, nodes) = (State::default(), cluster.nodes.len());
        let mut facts = admit::configure(&state, cluster, policy)?;
        facts.extend((0..).take(nodes).map(|node| Fact::NodeReady(NodeId(node))));
        let mut simulation = Self {
            state,
            recorder,
            now,
            next_pass: None,
            run_times: Vec::new(),
            ends: BinaryHeap::new(),
            finished: Vec::new(),
        };
        simulation.input(facts)?;
        Ok(simulation)
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn submit(
        &mut self,
        submission: Submission,
        runs: Span,
    ) -> Result<Result<JobId, Refusal>, SimError> {
        let caller = Caller { uid: submission.spec.owner.uid, is_operator: false };
        let submitted = match admit::submit(&self.state, self.now, caller, submission, &[]) {
            Ok(submitted) => submitted,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let job = submitted.job;
        self.run_times.resize(self.position(job) + 1, runs);
        self.input(vec![Fact::Submitted(submitted)])?;
        Ok(Ok(job))
    }

    /// Plays everything before `time`, and the ends at it.
    pub fn advance_to(&mut self, time: Time) -> Result<(), SimError> {
        self.play_before(time)?;
        self.now = self.now.max(time);
        self.end_due_jobs()
    }

    /// Plays on until nothing more will happen.
    pub fn finish(mut self) -> Result<(State, R), SimError> {
        self.play_before(Time::MAX)?;
        Ok((self.state, self.recorder))
    }

    fn play_before(&mut self, time: Time) -> Result<(), SimError> {
        loop {
            let next_end = self.ends.peek().map(|Reverse((at, ..))| *at);
            match next_end.into_iter().chain(self.next_pass).min() {
                Some(next) if next < time => self.now = next,
                _ => return Ok(()),
            }
            self.end_due_jobs()?;
            self.pass()?;
        }
    }

    fn end_due_jobs(&mut self) -> Result<(), SimError> {
        while let Some(&Reverse((at, job, is_cut_short))) = self.ends.peek()
            && at <= self.now
        {
            self.ends.pop();
            let outcome = if is_cut_short { Outcome::TimedOut } else { Outcome::Completed };
            self.input(vec![Fact::Ended { job, ending: Ending::bare(at, outcome) }])?;
        }
        Ok(())
    }

    fn input(&mut self, facts: Vec<Fact>) -> Result<(), SimError> {
        self.next_pass = Some(self.now);
        self.apply(Source::Input, facts)
    }

    fn pass(&mut self) -> Result<(), SimError> {
        let decision = decide(&self.state, self.now);
        self.next_pass = decision.next;
        self.apply(Source::Pass { policy_version: self.state.policy_version() }, decision.facts)
    }

    fn apply(&mut self, source: Source, facts: Vec<Fact>) -> Result<(), SimError> {
        if facts.is_empty() {
            return Ok(());
        }
        for fact in &facts {
            if let Some(job) = self.state.apply(self.now, fact)? {
                self.finished.push(job);
            }
            if let Fact::Started(started) = fact {
                self.schedule_end(started.job);
            }
        }
        self.recorder.record(Entry { at: self.now, source, facts }, &mut self.finished)?;
        self.finished.clear();
        Ok(())
    }

    fn schedule_end(&mut self, id: JobId) {
        let Some(job) = self.state.job(id) else { return };
        let runs = self.run_times[self.position(job.origin())];
        let allowed = match job.request.time_limit() {
            Limit::Finite(limit) => runs.min(limit),
            Limit::Unlimited => runs,
        };
        self.ends.push(Reverse((self.now + allowed, id, allowed < runs)));
    }

    fn position(&self, job: JobId) -> usize {
        (job.0 - self.state.cluster().settings.first_job_id.0) as usize
    }
}
