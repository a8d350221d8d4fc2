//! The controller's logic, with no clock, socket or thread of its own.
//!
//! Each step takes the inputs that have gathered, turns them into facts, makes passes, and commits
//! everything at once. Only then does it say what to answer and what to order.

mod calls;
mod doubt;
mod draft;
mod effort;
mod ends;
mod health;
mod launches;
mod links;
mod machines;
mod orders;
mod parts;
mod restored;
mod returning;
mod rule_failures;
mod silences;
mod snapshots;
mod streaks;
mod tally;

use duly_core::admit::step::StepRequest;
use duly_core::{
    Act, ApplyError, Caller, Change, Cluster, Control, Fact, Finding, Forecast, Job, JobId, Name,
    Policy, Problem, Receipt, Refusal, Span, State, Subject, Time, admit,
};
use duly_store::{Paper, Recovered, Store, StoreError};
use duly_wire::{Fault, Hello, Order, Report, StepEnd, StepVerdict, SubmitRequest};

use draft::Draft;
pub(crate) use effort::Effort;
pub use links::LinkId;
use links::Links;
pub(crate) use returning::Returning;
use rule_failures::RuleFailures;
use snapshots::Snapshots;
pub(crate) use tally::Tally;

/// How long after a failed commit to try again unasked.
const RETRY_AFTER: Span = Span::seconds(1);
/// The most passes in one step: one, and those that are asked for at once.
const MAX_PASSES: usize = 5;
/// A step that has this many facts leaves any further pass to the next.
const ENOUGH_FACTS: u64 = 1000;

pub enum Input<T> {
    /// The ticket comes back with the answer.
    Call {
        ticket: T,
        caller: Caller,
        call: Call,
    },
    Attached(LinkId, Hello),
    Reported(LinkId, Report),
    Detached(LinkId),
}

pub enum Call {
    /// With its owner and its blob ids filled in.
    Submit(Box<SubmitRequest>),
    Control(Control),
    StartStep(Box<StepRequest>),
    EndStep(StepEnd),
    Change(Change),
    /// From the controller's own forecaster. It brings about no pass.
    Forecast(Vec<(JobId, Forecast)>),
    /// From its own auditor. Nor does this.
    Audit(Box<Finding>),
    /// From its own surveyor: all the trouble that the telemetry shows.
    Survey(Vec<duly_core::Anomaly>),
    /// From its own surveyor: the bandwidth that these jobs' like jobs are found to use.
    Gauge(Vec<(JobId, Vec<duly_core::Flow>)>),
    /// From its own collector: for each node, whether it is under pressure.
    Pressure(Vec<(Name, bool)>),
    /// From the controller itself.
    File(Vec<Paper>),
    /// An act that has no fact of its own, with the papers that it changes.
    Record(Box<Act>, Vec<Paper>),
    /// Cancels the running jobs, and starts and accepts no more.
    Halt,
    /// Undoes a halt, so that a stop that fails leaves the cluster working.
    Resume,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Submitted(Result<JobId, Refusal>),
    Controlled(Vec<Problem>),
    StepStarted(Box<StepVerdict>),
    Changed(Result<Receipt, Refusal>),
    Done,
}

pub enum Output<T> {
    Answer(T, Result<Answer, Fault>),
    Order(LinkId, Order),
    /// The link has been replaced, or names no node of this cluster.
    Close(LinkId),
    /// The job's promise has turned at risk, and its owner is to be told.
    AtRisk(Box<Job>),
}

/// The engine cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("this configuration cannot take effect now: {0}")]
    Configuration(ApplyError),
    #[error("a fault in Duly made a fact that does not apply, and nothing of it was kept: {0}")]
    Bug(#[from] ApplyError),
}

pub struct Engine<S> {
    store: S,
    /// As on disk. A step works on a copy.
    state: State,
    journal_length: u64,
    /// Counts the commits that had more than forecasts.
    changes: u64,
    /// Those whose promises may have been missed since this was last taken.
    docket: Vec<Subject>,
    /// What has been committed since this was last taken.
    tally: Tally,
    effort: Effort,
    stopwatch: fn() -> std::time::Duration,
    rule_failures: RuleFailures,
    links: Links,
    is_halted: bool,
    next_pass: Option<Time>,
    /// Set while commits fail.
    retry_at: Option<Time>,
    /// Set while the store is away, so that `state` may be behind it.
    doubt: Option<StoreError>,
    epoch: u64,
    /// The time of the backup that the store was last restored from.
    backed_up: Option<Time>,
    snapshots: Snapshots,
}

impl<S: Store> Engine<S> {
    pub fn recover(mut store: S, now: Time, snapshot_interval: u64) -> Result<Self, EngineError> {
        let recovered = store.recover()?;
        Ok(Self::succeed(store, recovered, 0, now, snapshot_interval))
    }

    /// Takes over under `epoch`. `recovered` must reach the end of the store's journal.
    pub fn succeed(
        store: S,
        recovered: Recovered,
        epoch: u64,
        now: Time,
        snapshot_interval: u64,
    ) -> Self {
        Self {
            store,
            epoch,
            doubt: None,
            backed_up: None,
            links: Links::after_restart(&recovered.state, now),
            state: recovered.state,
            journal_length: recovered.length,
            changes: 0,
            docket: Vec::new(),
            tally: Tally::default(),
            effort: Effort::default(),
            stopwatch: Default::default,
            rule_failures: RuleFailures::default(),
            is_halted: false,
            next_pass: Some(now),
            retry_at: None,
            snapshots: Snapshots::new(snapshot_interval, recovered.facts_since_snapshot),
        }
    }

    /// Comes before the first step. Any but a cluster's first configuration is the caller's act.
    pub fn configure(
        &mut self,
        now: Time,
        caller: &Caller,
        cluster: Cluster,
        policy: Policy,
    ) -> Result<(), EngineError> {
        let facts = admit::reconfigure(&self.state, caller, cluster, policy);
        let facts = facts.map_err(EngineError::Configuration)?;
        let mut draft = Draft::new(&self.state, now);
        match self.state.policy_version() {
            0 => draft.record(facts)?,
            _ => calls::record_acts(&mut draft, caller, facts)?,
        }
        self.commit(&draft)??;
        self.links = Links::after_restart(&self.state, now);
        Ok(())
    }

    /// Makes no more passes.
    pub fn halt(&mut self) {
        self.is_halted = true;
    }

    /// What is on disk.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// It grows when the state changes by more than forecasts.
    pub fn changes(&self) -> u64 {
        self.changes
    }

    /// How many entries led to the state.
    pub fn journal_length(&self) -> u64 {
        self.journal_length
    }

    pub fn take_docket(&mut self) -> Vec<Subject> {
        std::mem::take(&mut self.docket)
    }

    pub(crate) fn take_tally(&mut self) -> Tally {
        std::mem::take(&mut self.tally)
    }

    pub(crate) fn returning(&self) -> &Returning {
        &self.links.returning
    }

    pub fn has_every_agent(&self) -> bool {
        self.links.count() == self.state.cluster().nodes.len()
    }

    /// When to step again if there is no input.
    pub fn next_step(&self) -> Option<Time> {
        let next_pass = self.next_pass.filter(|_| !self.is_halted);
        self.retry_at.or(self.links.next_news().into_iter().chain(next_pass).min())
    }

    pub fn step<T>(
        &mut self,
        now: Time,
        inputs: Vec<Input<T>>,
    ) -> Result<Vec<Output<T>>, EngineError> {
        if let Some(cause) = self.settle_doubt(now)? {
            return Ok(inputs.into_iter().filter_map(|it| doubt::turn_away(it, &cause)).collect());
        }
        let mut draft = Draft::new(&self.state, now);
        let (mut outputs, mut calls) = (Vec::new(), Vec::new());
        for input in inputs {
            match input {
                Input::Call { ticket, caller, call } => calls.push((ticket, caller, call)),
                Input::Attached(link, hello) => {
                    let node = hello.node.clone();
                    outputs.extend(
                        self.links.attach(&self.state, link, hello, draft.now).map(Output::Close),
                    );
                    self.lose_unreported(&node, draft.now);
                }
                Input::Reported(link, report) => {
                    self.links.report(&self.state, link, report, draft.now);
                }
                Input::Detached(link) => self.links.detach(link, now),
            }
        }

        self.links.expire(&self.state, now);
        self.links.record_launches(&mut draft)?;
        self.links.record_ends(&mut draft)?;
        self.links.record(&mut draft)?;
        self.links.record_health(&mut draft)?;
        let first_call = draft.batch.entries.len();
        let mut answers = Vec::with_capacity(calls.len());
        self.store.share_reads(calls.len() > 1);
        for (ticket, caller, call) in calls {
            answers.push((ticket, self.answer(&mut draft, &caller, call)?));
        }
        self.store.share_reads(false);
        self.links.heed_openings(&draft, first_call, now);
        self.links.record_health(&mut draft)?;
        self.links.record_ends(&mut draft)?;
        let began = (self.stopwatch)();
        let next_pass = self.make_passes(&mut draft)?;
        let decided = (self.stopwatch)();

        let failure = self.commit(&draft)?.err();
        let commit = (!draft.batch.is_empty()).then(|| (self.stopwatch)() - decided);
        match &failure {
            None => {
                (self.next_pass, self.retry_at) = (next_pass, None);
                self.store.share_reads(true);
                outputs
                    .extend(self.orders(&draft).into_iter().map(|(to, it)| Output::Order(to, it)));
                self.store.share_reads(false);
                outputs.extend(draft.put_at_risk().map(|job| Output::AtRisk(job.clone().into())));
                if draft.facts().any(|fact| matches!(fact, Fact::Configured(_))) {
                    let removed = self.links.reconfigure(&self.state);
                    outputs.extend(removed.into_iter().map(Output::Close));
                }
            }
            Some(error) => {
                if self.retry_at.replace(now + RETRY_AFTER).is_none() {
                    tracing::error!("nothing can be recorded for now: {error}");
                }
            }
        }
        if self.doubt.is_some() {
            self.retry_at = Some(now + RETRY_AFTER);
            outputs.extend(self.links.all().map(Output::Close));
        }
        outputs.extend(answers.into_iter().map(|(ticket, answer)| match &failure {
            Some(error) => Output::Answer(ticket, Err(self.fault_of(error))),
            None => Output::Answer(ticket, answer),
        }));
        let passes = draft.has_passed.then(|| decided - began);
        self.effort = Effort { passes, commit, recorded: failure.is_none().then_some(draft.batch) };
        Ok(outputs)
    }

    /// Returns when the next is due.
    fn make_passes(&self, draft: &mut Draft) -> Result<Option<Time>, ApplyError> {
        let mut next = if draft.has_news() { Some(draft.now) } else { self.next_pass };
        for _ in 0..MAX_PASSES {
            let is_enough = draft.has_passed && draft.fact_count() >= ENOUGH_FACTS;
            if self.is_halted || is_enough || next.is_none_or(|time| time > draft.now) {
                break;
            }
            next = draft.pass()?;
            // A victim that no node has launched is gone at once.
            if self.links.record_ends(draft)? {
                next = Some(draft.now);
            }
        }
        Ok(next)
    }

    /// The inner error means that nothing was recorded, and that the engine can go on.
    fn commit(&mut self, draft: &Draft) -> Result<Result<(), StoreError>, EngineError> {
        if draft.batch.is_empty() {
            return Ok(Ok(()));
        }
        let entries = draft.batch.entries.iter();
        self.docket
            .extend(entries.flat_map(|entry| duly_lab::subjects_to_audit(&self.state, entry)));
        let length = self.journal_length + draft.batch.entries.len() as u64;
        if let Err(error) = self.store.commit(self.journal_length + 1, &draft.batch) {
            if error == StoreError::Deposed {
                return Err(error.into());
            }
            // The write may have landed all the same. Only the store can say.
            let recovered = match self.store.recover() {
                Err(away @ StoreError::Away(_)) => return Ok(Err(self.doubt.insert(away).clone())),
                recovered => recovered?,
            };
            (self.state, self.journal_length) = (recovered.state, recovered.length);
            // Papers alone leave no trace in the length, and may be written twice.
            if recovered.length != length || draft.batch.entries.is_empty() {
                return Ok(Err(error));
            }
        } else {
            (self.state, self.journal_length) = (draft.state.clone(), length);
        }
        self.tally.count(&draft.batch, &draft.state);
        self.rule_failures.log(draft);
        self.changes += u64::from(draft.has_news());
        self.snapshots.note_commit(&self.state, length, draft.fact_count());
        Ok(Ok(()))
    }

    /// Writes a bounded part of a snapshot, if one is due. Returns whether more is to come.
    pub fn advance_snapshot(&mut self) -> bool {
        self.doubt.is_none() && self.snapshots.advance(&mut self.store)
    }
}
