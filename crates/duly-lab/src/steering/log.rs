//! The policy's versions and the steps of rollouts, from the journal.

use std::sync::Arc;

use duly_core::{Entry, Fact, JobView, Policy, PolicyEvent, Rollout, Source, Steered, Time};
use duly_store::StoreError;
use duly_store::mention::POLICY;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{partition_words, strings};
use crate::chronicle::Roster;
use crate::prose::Page;
use crate::{Chronicle, InquiryError, Stamp};

/// Of the entries from the instant of a start on.
const MOST_AT_ONCE: usize = 4096;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Log {
    /// The one in force.
    pub version: u32,
    /// Newest first.
    pub events: Vec<Event>,
    pub events_left_out: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// The one that it made, if any.
    pub version: Option<u32>,
    pub time: Stamp,
    pub event: Kind,
    pub policy: String,
    /// In the stage for partitions.
    pub partitions: Vec<String>,
    pub restores: Option<u32>,
    pub author: Option<String>,
    pub by_guards: bool,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Configured,
    Applied,
    RolledBack,
    Shadow,
    Partitions,
    Everywhere,
    Completed,
    Abandoned,
}

/// One version, with what it takes to compare it and to bring it back.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct VersionText {
    pub version: u32,
    /// Of a version for some partitions, the candidate's.
    pub text: String,
    pub partitions: Vec<String>,
    /// Where a rollback from it leads.
    pub previous: Option<u32>,
}

/// The version under which a decision was made.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct VersionNote {
    pub version: u32,
    pub name: String,
}

struct Version {
    at: Time,
    policy: Arc<Policy>,
    previous: Option<u32>,
}

/// Oldest first, so version 1 is at position 0.
#[derive(Default)]
struct Record {
    versions: Vec<Version>,
    events: Vec<Event>,
    rollout: Option<Rollout>,
}

impl Record {
    fn read(chronicle: &dyn Chronicle) -> Result<Self, StoreError> {
        let (mut record, roster) = (Self::default(), Roster::new(chronicle));
        chronicle.each_of_course(&POLICY, &mut |entry| record.note(&entry, &roster))?;
        Ok(record)
    }

    fn version(&self, number: u32) -> Option<&Version> {
        self.versions.get(number.checked_sub(1)? as usize)
    }

    fn note(&mut self, Entry { at, facts, .. }: &Entry, roster: &Roster) {
        let (mut activated, mut steered) = (None, None::<&Steered>);
        for fact in facts {
            match fact {
                Fact::PolicyActivated(policy) => activated = Some(policy),
                Fact::Steered(it) => steered = Some(it),
                _ => {}
            }
        }
        let restores = steered.and_then(|it| it.restores);
        let old_rollout = self.rollout.take();
        self.rollout = steered.and_then(|it| it.steering.rollout.clone());
        if let Some(policy) = activated {
            // Rolling back twice goes further back, and never to half of a rollout.
            let previous = match (restores, &old_rollout) {
                (Some(restored), _) => self.version(restored).and_then(|it| it.previous),
                (None, Some(rollout)) => Some(rollout.baseline_version),
                (None, None) => Some(self.versions.len() as u32).filter(|last| *last > 0),
            };
            self.versions.push(Version { at: *at, policy: Arc::clone(policy), previous });
        }
        let event = steered.map_or(Kind::Configured, |it| it.event.into());
        let is_of_candidate = !matches!(event, Kind::Configured | Kind::Applied | Kind::RolledBack);
        let rollout = self.rollout.as_ref().or(old_rollout.as_ref()).filter(|_| is_of_candidate);
        let in_force = self.versions.last().map(|it| &it.policy);
        let policy = rollout.map(|it| &it.canary.candidate).or(in_force);
        let partitions = rollout.filter(|_| event == Kind::Partitions);
        let author = steered.and_then(|it| match &it.author {
            Some(name) => Some(name.to_string()),
            None => it.by.map(|uid| roster.name(uid, None)),
        });
        self.events.push(Event {
            version: activated.map(|_| self.versions.len() as u32),
            time: Stamp(*at),
            event,
            policy: policy.map(|it| it.name.to_string()).unwrap_or_default(),
            partitions: partitions.map(|it| strings(&it.canary.partitions)).unwrap_or_default(),
            restores,
            author,
            by_guards: steered.is_some_and(|it| it.by.is_none()),
            reason: steered.map_or("The configuration gave it.", |it| &it.reason).to_owned(),
        });
    }
}

impl From<PolicyEvent> for Kind {
    fn from(event: PolicyEvent) -> Self {
        match event {
            PolicyEvent::Configured => Self::Configured,
            PolicyEvent::Applied => Self::Applied,
            PolicyEvent::RolledBack => Self::RolledBack,
            PolicyEvent::Shadow => Self::Shadow,
            PolicyEvent::Partitions => Self::Partitions,
            PolicyEvent::Everywhere => Self::Everywhere,
            PolicyEvent::Completed => Self::Completed,
            PolicyEvent::Abandoned => Self::Abandoned,
        }
    }
}

impl Log {
    pub fn of(chronicle: &dyn Chronicle, most: usize) -> Result<Self, StoreError> {
        let events = Record::read(chronicle)?.events;
        Ok(Self {
            version: chronicle.state().policy_version(),
            events_left_out: events.len().saturating_sub(most),
            events: events.into_iter().rev().take(most).collect(),
        })
    }

    pub fn text(&self, zone: &TimeZone) -> String {
        let mut page = Page::default();
        for event in &self.events {
            let version = event.version.map(|it| format!("Version {it}: ")).unwrap_or_default();
            let in_force = if event.version == Some(self.version) { " (in force)" } else { "" };
            let author = match &event.author {
                Some(author) => format!(", by {author}"),
                None if event.by_guards => ", by the guards".to_owned(),
                None => String::new(),
            };
            page.paragraph(&format!("{version}{}{in_force}", event.words()));
            page.note(&format!("{}{author}", event.time.local(zone)));
            event.reason.lines().for_each(|line| page.note(line));
        }
        if self.events_left_out > 0 {
            page.paragraph(&format!("{} earlier; -n shows more.", self.events_left_out));
        }
        page.finish()
    }
}

impl Event {
    pub fn words(&self) -> String {
        let policy = &self.policy;
        match self.event {
            Kind::Configured => format!("{policy}, from the configuration"),
            Kind::Applied => format!("{policy}, applied"),
            Kind::RolledBack => {
                format!("{policy}, rolled back to version {}", self.restores.unwrap_or_default())
            }
            Kind::Shadow => format!("Rollout of {policy} begun in shadow"),
            Kind::Partitions => {
                format!("{policy}, rolled out to {}", partition_words(&self.partitions))
            }
            Kind::Everywhere => format!("{policy}, rolled out everywhere"),
            Kind::Completed => format!("Rollout of {policy} completed"),
            Kind::Abandoned => format!("Rollout of {policy} stopped in shadow"),
        }
    }
}

impl VersionText {
    pub fn of(chronicle: &dyn Chronicle, number: Option<u32>) -> Result<Self, InquiryError> {
        let (record, last) = (Record::read(chronicle)?, chronicle.state().policy_version());
        let version = number.unwrap_or(last);
        let Some(Version { policy, previous, .. }) = record.version(version) else {
            let message = format!("there is no version {version}; the last is {last}");
            return Err(InquiryError::NotFound(message));
        };
        let canary = policy.canary.as_deref();
        Ok(Self {
            version,
            text: canary.map_or(policy, |it| &it.candidate).text.to_string(),
            partitions: canary.map(|it| strings(&it.partitions)).unwrap_or_default(),
            previous: *previous,
        })
    }
}

/// The one in force for the job's pass. An activation at the same instant may have come after it.
pub(crate) fn version_that_started(
    chronicle: &dyn Chronicle,
    job: &JobView,
) -> Result<Option<VersionNote>, StoreError> {
    let Some(started) = job.run.as_ref().map(|run| run.started) else { return Ok(None) };
    let record = Record::read(chronicle)?;
    let mut version = record.versions.partition_point(|it| it.at <= started) as u32;
    let is_tie = version > 1 && record.version(version).is_some_and(|it| it.at == started);
    if is_tie && chronicle.horizon()?.is_none_or(|it| it.since <= started) {
        let is_own = |fact: &Fact| matches!(fact, Fact::Started(it) if it.job == job.id);
        let entries = chronicle.entries(chronicle.length_before(started)? + 1, MOST_AT_ONCE)?;
        let own = entries.iter().find(|entry| entry.facts.iter().any(is_own));
        if let Some(Source::Pass { policy_version }) = own.map(|entry| entry.source) {
            version = policy_version;
        }
    }
    let name = |it: &Version| it.policy.over(&job.request.partitions).name.to_string();
    Ok(record.version(version).map(|it| VersionNote { version, name: name(it) }))
}
