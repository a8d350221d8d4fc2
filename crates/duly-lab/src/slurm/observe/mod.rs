//! Following a live Slurm. Each round asks it how things stand, and writes down the difference.

mod arrays;
mod catch_up;
mod queue;
mod site;

use std::collections::HashMap;

use duly_core::{Entry, Fact, Foretelling, Hold, JobId, JobView, Span, Time};
use duly_store::{Batch, Recovered, Snapshot, Store, StoreError};
use serde::Serialize;
use site::Survey;

use super::row::{Fate, Row};
use super::scribe::{Lenience, Scribe};
use crate::{Recorder, SimError, Stamp, counted};

/// The record stays this far behind, so that it gets each second whole, and clocks may differ a little.
const SETTLING: Span = Span::seconds(2);
/// How long the record waits to learn how a job that is completing has ended.
const COMPLETING: Span = Span::minutes(1);
const ROUNDS_BETWEEN_SURVEYS: u64 = 20;
const FACTS_BETWEEN_SNAPSHOTS: u64 = 5_000;
/// Slurm's ids are below this.
const SPARE_IDS: JobId = JobId(1 << 32);

/// Runs one of Slurm's commands, with times as seconds since 1970, and gives its output.
pub trait Slurm {
    fn ask(&mut self, program: &str, arguments: &[&str]) -> Result<String, String>;
}

#[derive(Debug, thiserror::Error)]
pub enum ObserveError {
    /// Nothing was written, and a later round may do better.
    #[error("{0}")]
    Slurm(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<SimError> for ObserveError {
    fn from(error: SimError) -> Self {
        match error {
            SimError::Store(error) => error.into(),
            SimError::Apply(error) => {
                Self::Slurm(format!("Slurm's reports do not add up: {error}"))
            }
        }
    }
}

/// What one round wrote down.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Round {
    /// How far the record now reaches.
    pub until: Stamp,
    pub submitted: u64,
    pub started: u64,
    pub ended: u64,
    pub predictions: u64,
    /// The records in Slurm's queue.
    pub waiting: u64,
    pub running: u64,
    pub notes: Vec<String>,
}

/// All that it must remember is in the store, so a new one goes on where another stopped.
pub struct Observer {
    /// Between the cells of Slurm's answers. No user must be able to guess it.
    separator: String,
    survey: Option<Survey>,
    rounds: u64,
    told: HashMap<JobId, Foretelling>,
}

impl Recorder for Batch {
    fn record(&mut self, entry: Entry, finished: &mut Vec<JobView>) -> Result<(), SimError> {
        self.entries.push(entry);
        self.finished.append(finished);
        Ok(())
    }
}

impl Observer {
    pub fn new(separator: String) -> Self {
        Self { separator, survey: None, rounds: 0, told: HashMap::new() }
    }

    /// `now` is from before the first question. It makes one commit, or none if it fails.
    pub fn round(
        &mut self,
        slurm: &mut dyn Slurm,
        store: &mut impl Store,
        present: &mut Recovered,
        now: Time,
    ) -> Result<Round, ObserveError> {
        let mut batch = Batch::default();
        let mut scribe = Scribe::new(present.state.clone(), &mut batch, SPARE_IDS);
        scribe.lenience = Some(Lenience::default());
        let mut round = Round::default();
        let followed = self.follow(slurm, store, &mut scribe, now, &mut round.notes);
        // Slurm may come back with another configuration.
        followed.inspect_err(|_| (self.survey, self.told) = Default::default())?;
        let (state, skipped) = (scribe.state, scribe.lenience.unwrap_or_default().skipped);
        round.notes.extend(skipped.first().map(|first| {
            let reports = counted(skipped.len() as u64, "report");
            format!(
                "the record passes over {reports} of Slurm's that it cannot hold, such as: {first}"
            )
        }));
        let committed = store.commit(present.length + 1, &batch);
        committed.inspect_err(|_| (self.survey, self.told) = Default::default())?;
        for fact in batch.entries.iter().flat_map(|entry| &entry.facts) {
            present.facts_since_snapshot += 1;
            match fact {
                Fact::Submitted(_) => round.submitted += 1,
                Fact::Started(_) => round.started += 1,
                Fact::Ended { .. } => round.ended += 1,
                Fact::Foretold(all) => round.predictions += all.len() as u64,
                _ => {}
            }
        }
        round.running = state.running_jobs().count() as u64;
        (round.until, round.waiting) =
            (Stamp(state.now()), state.job_count() as u64 - round.running);
        (present.state, present.length) = (state, present.length + batch.entries.len() as u64);
        let due = FACTS_BETWEEN_SNAPSHOTS.max(4 * present.state.job_count() as u64);
        if present.facts_since_snapshot >= due {
            let mut snapshot = Snapshot::new(present.state.clone(), present.length);
            while !store.write_snapshot_part(&mut snapshot)? {}
            present.facts_since_snapshot = 0;
        }
        self.rounds += 1;
        Ok(round)
    }

    fn follow(
        &mut self,
        slurm: &mut dyn Slurm,
        store: &impl Store,
        scribe: &mut Scribe,
        now: Time,
        notes: &mut Vec<String>,
    ) -> Result<(), ObserveError> {
        let now = Time::from_seconds(now.as_seconds());
        let queue = queue::list(slurm, &self.separator, notes).map_err(ObserveError::Slurm)?;
        let mut ask =
            |what| slurm.ask("scontrol", &["-a", "-o", "show", what]).map_err(ObserveError::Slurm);
        let (nodes, reservations) = (ask("node")?, ask("reservation")?);
        let earlier = self.survey.take();
        let is_due = self.rounds.is_multiple_of(ROUNDS_BETWEEN_SURVEYS);
        let survey = match earlier.clone().filter(|_| !is_due) {
            Some(survey) => survey,
            None => Survey::take(slurm, &nodes).map_err(ObserveError::Slurm)?,
        };
        let is_first = scribe.state.policy_version() == 0;
        let own = &scribe.state.cluster().name;
        if !is_first && *own != survey.cluster.name {
            let cause =
                format!("the record is of the cluster {own}, and this is {}", survey.cluster.name);
            return Err(ObserveError::Slurm(cause));
        }
        let may_have_missed = !is_first && now - scribe.state.now() >= survey.lists_for;
        let look = catch_up::Look { queue, down: site::down_nodes(&nodes), may_have_missed };
        let mut rows = catch_up::news(slurm, &self.separator, store, scribe, look, notes)?;
        let until = reach(&mut rows, now);
        queue::look_up_shares(slurm, &mut rows, until);

        let first = rows.iter().map(|row| row.submit).fold(until, Time::min);
        let since = if is_first { first } else { scribe.state.now() };
        if earlier.is_none_or(|earlier| earlier.text != survey.text) {
            notes.extend(survey.notes.iter().cloned());
            let fact = Fact::Configured(survey.cluster.clone().into());
            match scribe.state.clone().apply_and_forget(since, &fact) {
                Ok(()) => {
                    scribe.configure(since, survey.cluster.clone(), Some(survey.policy.clone()))?
                }
                Err(cause) => {
                    notes.push(format!("the record keeps its nodes as they were: {cause}"))
                }
            }
        }
        // What was suspended made room for what started.
        for row in rows.iter().filter(|row| row.live.as_ref().is_some_and(|it| it.is_suspended)) {
            let job = scribe.find(row).map(|job| job.id);
            job.into_iter().try_for_each(|job| scribe.suspend(since, job))?;
        }
        let draft = scribe.draft((**scribe.state.cluster()).clone(), &rows, until);
        notes.extend(draft.notes.iter().cloned());
        scribe.configure(since, draft.cluster.clone(), None)?;
        scribe.transcribe(&mut rows, &draft, &|_| {})?;
        site::note_nodes(scribe, &nodes, until)?;
        site::note_reservations(scribe, &reservations, until)?;
        self.align(scribe, &mut rows, until, now)?;
        site::restore_sizes(scribe, &survey.cluster, until)?;
        self.survey = Some(survey);
        Ok(())
    }

    /// Brings what waits and runs up to date in all that has no time of its own.
    fn align(
        &mut self,
        scribe: &mut Scribe,
        rows: &mut [Row],
        until: Time,
        now: Time,
    ) -> Result<(), ObserveError> {
        let (mut priorities, mut news, mut told) = (Vec::new(), Vec::new(), HashMap::new());
        for place in 0..rows.len() {
            let row = &rows[place];
            if row.fate != Fate::Unfinished || row.live.is_none() || row.submit > until {
                continue;
            }
            if row.id != row.origin && row.start.is_none() {
                scribe.isolate(until, rows, place)?;
            }
            let row = &rows[place];
            let Some((job, live)) = scribe.find(row).zip(row.live.as_deref()) else { continue };
            let (id, by, mut facts) = (job.id, job.spec.owner.uid, Vec::new());
            if job.run.is_some() != row.start.is_some() {
                continue;
            }
            let limit = row.time_limit(&scribe.state);
            if limit != job.request.time_limit() {
                facts.push(Fact::LimitChanged { job: id, limit, by });
            }
            if job.run.is_none() {
                if row.eligible.is_none() && job.hold.is_none() {
                    facts.push(Fact::Held { job: id, hold: Hold::User, by });
                }
                priorities.extend((row.priority != job.priority).then_some((id, row.priority)));
                let (nodes, reason) = (live.planned_nodes.clone(), live.reason.clone());
                let said = Foretelling { job: id, at: now, start: live.predicted, nodes, reason };
                let is_same = |old: &Foretelling| Foretelling { at: now, ..old.clone() } == said;
                if !self.told.get(&id).is_some_and(is_same) {
                    news.push(said.clone());
                }
                told.insert(id, said);
            }
            scribe.write(until, facts)?;
            scribe.amend(until, row, id)?;
            match live.is_suspended {
                true => scribe.suspend(until, id)?,
                false => scribe.resume(until, id)?,
            }
        }
        if !priorities.is_empty() {
            scribe.write(
                until,
                vec![Fact::Reranked { begins_sweep: false, priorities, next: None }],
            )?;
        }
        self.told = told;
        Ok(scribe.write(until, vec![Fact::Foretold(news)])?)
    }
}

/// How far the record can go. A job that has been completing for too long is taken to be over.
fn reach(rows: &mut [Row], now: Time) -> Time {
    let mut until = now - SETTLING;
    for row in rows.iter_mut().filter(|row| row.live.as_ref().is_some_and(|it| it.is_completing)) {
        let Some(end) = row.end.filter(|end| now - *end < COMPLETING) else { continue };
        // Slurm lists only the nodes that are not done with it yet, so its start must wait too.
        let unknown_from = if row.has_begun { end } else { row.start.unwrap_or(end) };
        until = until.min(unknown_from - Span::seconds(1));
    }
    until
}
