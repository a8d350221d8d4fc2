//! Playing a stretch of a cluster's record again, with something changed.
//!
//! A [`Reel`] reads the journal once, and makes a [`Tape`] of what came from outside. A [`Fork`]
//! plays that tape under a [`Twist`], and leaves every decision to `decide`.

mod acts;
mod ends;
mod fates;
mod foreign;
mod input;
mod neighbours;
mod origin;
mod other_policy;
mod passers;
mod reel;
mod revive;
mod service;
mod starts;
mod tape;
mod twist;
mod work;

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{Fact, Job, JobId, JobView, Outcome, PROBATION, Span, State, Time, decide};
use ends::Ends;
pub(crate) use fates::Task;
use foreign::FirstStart;
pub(crate) use input::act_of;
pub(crate) use passers::Passer;
pub(crate) use reel::Reel;
pub(crate) use service::{Service, Wait};
pub(crate) use starts::Starts;
pub(crate) use tape::{Act, Tape};
pub(crate) use twist::{Constraint, Limits, Setting, Twist, Undo};
pub(crate) use work::Halt;
pub use work::Work;

use crate::simulation::saving::{kept_until, restoring};

pub(crate) struct Fork<'a> {
    tape: &'a Tape,
    twist: &'a Twist,
    state: State,
    now: Time,
    /// The tape's next event.
    cursor: usize,
    next_pass: Option<Time>,
    ends: Ends,
    /// Arrays split otherwise here, so ids can differ from the record's. Only those that do are in.
    own_ids: BTreeMap<JobId, JobId>,
    recorded_ids: BTreeMap<JobId, JobId>,
    /// What checkpointed jobs have done in their earlier attempts.
    progress: BTreeMap<Task, Span>,
    /// The finished records that a later submission depends on, by origin.
    past: BTreeMap<JobId, Vec<JobView>>,
    /// CPUs times milliseconds, of the attempts that have ended.
    spent: i128,
    /// Each task's first start, if those are noted.
    every_start: Option<BTreeMap<Task, FirstStart>>,
    pub starts: Starts,
    /// The tasks that ran here for a predicted time, each with that time.
    pub assumed: BTreeMap<Task, Option<Span>>,
    /// The submission whose `passers` are noted.
    pub minded: Option<JobId>,
    pub passers: Vec<Passer>,
    service: Option<Box<Service>>,
}

impl<'a> Fork<'a> {
    pub fn new(tape: &'a Tape, twist: &'a Twist, work: &Work) -> Result<Self, Halt> {
        work.spend(tape.start.job_count() as u64)?;
        let mut fork = Self::from_state(tape, twist, origin::twisted(tape, twist)?);
        for origin in twist.absent.keys().filter(|id| tape.start.has_issued(**id)) {
            fork.remove_absent(*origin)?;
        }
        Ok(fork)
    }

    /// Begins from `state`, in the place of the tape's own.
    pub fn from_state(tape: &'a Tape, twist: &'a Twist, state: State) -> Self {
        let running: BTreeSet<_> = state.running_jobs().map(|job| job.id).collect();
        let mut fork = Self {
            tape,
            twist,
            now: tape.begins.max(state.now()),
            state,
            cursor: 0,
            next_pass: Some(tape.begins),
            ends: Ends::default(),
            own_ids: BTreeMap::new(),
            recorded_ids: BTreeMap::new(),
            progress: BTreeMap::new(),
            past: tape.finished_before.clone(),
            spent: 0,
            every_start: None,
            starts: tape.watched.clone(),
            assumed: BTreeMap::new(),
            minded: None,
            passers: Vec::new(),
            service: None,
        };
        fork.spent = -fork.cpu_ms();
        running.into_iter().for_each(|job| fork.schedule_end(job));
        fork
    }

    /// Plays until all that is watched has started for good, or else up to and including `until`.
    pub fn play_for_starts(&mut self, until: Time, work: &Work) -> Result<(), Halt> {
        while self.step(self.starts.last().map_or(until, |last| last + PROBATION), work)? {}
        Ok(())
    }

    pub fn play_until(&mut self, until: Time, work: &Work) -> Result<(), Halt> {
        while self.step(until, work)? {}
        self.now = self.now.max(until);
        Ok(())
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// What jobs have held since the fork began, in CPUs times milliseconds.
    pub fn cpu_ms(&self) -> i128 {
        self.spent + self.state.running_jobs().map(|job| self.held_by(job)).sum::<i128>()
    }

    fn held_by(&self, job: &Job) -> i128 {
        let Some(run) = &job.run else { return 0 };
        let cpus: i128 = run.allocation.shares.iter().map(|it| i128::from(it.cpus)).sum();
        cpus * i128::from(fates::run_time(run, self.now).0)
    }

    /// What is due at one instant goes in the order of the record, and a last pass follows it.
    fn step(&mut self, until: Time, work: &Work) -> Result<bool, Halt> {
        let tape = self.tape;
        let event = tape.events.get(self.cursor);
        let input = event.map(|event| (event.at, event.number));
        let end = self.ends.next();
        let pass = self
            .next_pass
            .map(|due| (tape.first_chance(due.max(self.now), self.twist.has_no_faults), u64::MAX));
        let next = [end, input, pass].into_iter().flatten().min();
        let Some((at, _)) = next.filter(|(at, _)| *at <= until) else { return Ok(false) };
        self.now = self.now.max(at);
        work.spend(1)?;
        match event {
            _ if next == end => self.end_next()?,
            Some(event) if next == input => {
                self.cursor += 1;
                self.enact(event, work)?;
            }
            _ => self.pass(work)?,
        }
        Ok(true)
    }

    fn pass(&mut self, work: &Work) -> Result<(), Halt> {
        let decision = decide(&self.state, self.now);
        work.spend_on_pass(&self.state, &decision)?;
        if self.tape.is_foreign {
            return self.apply_at_slurms_pace(&decision);
        }
        decision.facts.iter().try_for_each(|fact| self.apply(fact))?;
        self.next_pass = decision.next;
        Ok(())
    }

    fn apply(&mut self, fact: &Fact) -> Result<(), Halt> {
        if let Some(service) = &mut self.service {
            service.see(&self.state, self.now, fact, &self.recorded_ids);
        }
        if let Fact::Ended { job, ending } | Fact::Requeued { job, ending } = fact {
            self.note_end(*job, ending.outcome);
        }
        if let Fact::Started(started) = fact {
            self.passers.extend(self.passer(started.job, &started.allocation));
        }
        if let Some(view) = self.state.apply(self.now, fact)?
            && matches!(fact, Fact::Ended { .. })
            && self.tape.awaited.contains(&self.recorded_id(view.origin()))
        {
            self.past.entry(view.origin()).or_default().push(view);
        }
        self.next_pass = Some(self.now);
        match fact {
            Fact::Started(started) => self.note_start(started.job)?,
            Fact::CancelRequested { job, .. }
            | Fact::StopRequested { job, .. }
            | Fact::Suspended { job, .. }
            | Fact::Resumed { job, .. }
            | Fact::LimitChanged { job, .. } => self.schedule_end(*job),
            Fact::ReservationReady { name } => self.starts.note_ready(name, self.now),
            _ => {}
        }
        Ok(())
    }

    /// For a recorded fact that may make no sense here.
    fn apply_if_it_can(&mut self, fact: &Fact) -> Result<(), Halt> {
        match self.state.clone().apply(self.now, fact) {
            Ok(_) => self.apply(fact),
            Err(_) => Ok(()),
        }
    }

    fn note_end(&mut self, id: JobId, outcome: Outcome) {
        let Some(job) = self.state.job(id) else { return };
        let Some(run) = &job.run else { return };
        let task = self.task_of(job);
        self.spent += self.held_by(job);
        self.starts.note_end(task, self.now, outcome);
        if let Some(ran) = kept_until(job, run, outcome, self.now) {
            let work = Span(ran.0 - restoring(&self.state, &job.request).0).max(Span::ZERO);
            let done = self.progress.entry(task).or_default();
            *done = *done + work;
        }
        self.ends.cancel(id);
    }

    fn note_own_id(&mut self, recorded: JobId, own: JobId) {
        if own != recorded {
            self.own_ids.insert(recorded, own);
            self.recorded_ids.insert(own, recorded);
        }
    }

    fn own_id(&self, recorded: JobId) -> JobId {
        self.own_ids.get(&recorded).copied().unwrap_or(recorded)
    }

    fn recorded_id(&self, own: JobId) -> JobId {
        self.recorded_ids.get(&own).copied().unwrap_or(own)
    }

    fn task_of(&self, job: &Job) -> Task {
        Task { origin: self.recorded_id(job.origin()), ..Task::of(job) }
    }
}
