//! One named rule: which jobs it matches, and what it sets.
//!
//! The comments on keys are the schema's descriptions, and so the reference's.

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::canary::Side;
use super::defaults::{Ceilings, Defaults};
use super::expression::{Condition, Expression, Points};
use super::fairness::{
    BoostKeys, BudgetKeys, EqualAccessKeys, FloodCapKeys, PreemptibleKeys, QuotaKeys,
};
use super::placement::{GpuSharing, Group, Solitude};
use super::profile::Profile;
use super::selector::Selector;
use super::value::Length;
use super::window::{Moment, Window};
use crate::{Bearing, Name, Time, Touch, Treatment};

/// The keys that say which jobs a rule is for. All others are its effects.
pub(super) const MATCHING_KEYS: [&str; 5] = ["name", "description", "match", "when", "during"];

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PolicyRule {
    /// It is shown on the card of each job that the rule touches. Up to 64 letters, digits, `-`,
    /// `_` and `.`.
    #[serde(deserialize_with = "shared_text")]
    #[schemars(with = "String")]
    pub name: Name,
    /// What it is for, for people to read.
    pub description: Option<String>,
    /// The rule is for the jobs that meet all of these. With none, it is for every job.
    #[serde(default, rename = "match")]
    pub(super) selector: Selector,
    /// The rule is only for the jobs that meet this condition, as well as its `match`.
    pub(super) when: Option<Condition>,
    /// The rule is in force only at these times.
    pub(super) during: Option<Window>,

    /// Points that count as `--nice` does, the other way. Those of several rules add up.
    pub(super) priority: Option<Points>,
    /// A standing promise: the job is promised a start this soon after it is submitted.
    start_within: Option<Length>,
    /// A deadline, counted from its submission. It is guaranteed a start in time to meet that, if
    /// the plan can hold one.
    pub(super) finish_within: Option<Length>,
    /// A deadline at a fixed time, or at the end of a day. It acts as `finish_within` does.
    pub(super) finish_by: Option<Moment>,
    /// Points that grow as the job's deadline comes near, whether that is its own or a rule's.
    pub(super) deadline_boost: Option<BoostKeys>,
    /// The job ranks ahead of all others in its tier, and may preempt those that a rule makes
    /// preemptible.
    pub(super) urgent: Option<bool>,
    /// A job that this does not cover is not urgent, and queues as any other.
    pub(super) urgent_budget: Option<BudgetKeys>,
    /// The job makes way for urgent ones, on these terms.
    pub(super) preemptible: Option<PreemptibleKeys>,
    /// The most that these jobs may hold at once. The quotas of several rules all hold.
    pub(super) quota: Option<QuotaKeys>,
    /// The most that one owner's jobs may take while another's wait.
    pub(super) flood_cap: Option<FloodCapKeys>,
    /// Of these jobs, those go first whose owner has used the least lately.
    pub(super) equal_access: Option<EqualAccessKeys>,
    /// What the job gets where it does not say, in the place of its partition's defaults.
    pub(super) defaults: Option<Defaults>,
    /// A job that asks for more than one of these is refused.
    pub(super) ceilings: Option<Ceilings>,
    /// The job is refused, with this message.
    pub(super) refuse: Option<String>,
    /// The job runs with no network but its own loopback.
    #[serde(default)]
    pub(crate) isolate_network: bool,
    /// The job prefers a node, or else a switch, with another of the rule's jobs that has the same
    /// user, account or user and name, or with any of them. It never waits for that.
    pub(super) together: Option<Group>,
    /// The job never runs on one node with another of the rule's jobs of its group, as `together`
    /// names groups.
    pub(super) apart: Option<Group>,
    /// The job shares a node only with the rule's jobs of its group, as `together` names groups, or
    /// with `job` with no other at all.
    pub(super) alone: Option<Solitude>,
    /// Who may share a GPU, and who gets a share for a whole one.
    pub(super) gpu_sharing: Option<GpuSharing>,
    /// An objective: 9 in 10 of these jobs should start within this.
    pub acceptable_wait: Option<Length>,

    /// Where it begins in its file, in bytes.
    #[serde(skip)]
    pub offset: usize,
    /// As its file has them.
    #[serde(skip)]
    pub effects: Name,
    /// During a rollout, for a rule that only one of the two policies has.
    #[serde(skip)]
    pub(super) side: Option<Side>,
}

fn shared_text<'de, D: Deserializer<'de>>(from: D) -> Result<Name, D::Error> {
    String::deserialize(from).map(Name::from)
}

impl PolicyRule {
    /// The error is the key that is wrong, and why.
    pub(super) fn check(&self) -> Result<(), (&'static str, &'static str)> {
        let is_plain = |it: char| it.is_alphanumeric() || "-_.".contains(it);
        if !(1..=64).contains(&self.name.chars().count()) || !self.name.chars().all(is_plain) {
            return Err(("name", "its name must have 1 to 64 letters, digits, '-', '_' and '.'"));
        }
        if self.refuse.as_ref().is_some_and(|it| it.trim().is_empty() || it.len() > 2000) {
            return Err(("refuse", "a refusal needs a message, of at most 2,000 bytes"));
        }
        self.check_fair_terms()?;
        self.check_placement()?;
        self.defaults.iter().try_for_each(Defaults::check).map_err(|cause| ("defaults", cause))
    }

    /// The error is why its condition failed.
    pub(super) fn matches(
        &self,
        zone: &TimeZone,
        now: Time,
        job: &Profile,
    ) -> Result<bool, String> {
        self.matches_if(job, || self.during.as_ref().is_none_or(|it| it.is_open(zone, now)))
    }

    pub(super) fn matches_if(
        &self,
        job: &Profile,
        is_in_force: impl FnOnce() -> bool,
    ) -> Result<bool, String> {
        if !self.selector.matches(job)
            || self.side.as_ref().is_some_and(|it| !it.has(job))
            || !is_in_force()
        {
            return Ok(false);
        }
        self.when.as_ref().map_or(Ok(true), |condition| condition.holds(job))
    }

    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let points = self.priority.iter().filter_map(|points| match points {
            Points::Worked(expression) => Some(expression),
            Points::Fixed(_) => None,
        });
        self.when.iter().map(|it| &it.0).chain(points)
    }

    pub(super) fn reads_size(&self) -> bool {
        self.selector.reads_size()
            || self.ceilings.is_some()
            || self.urgent_budget.is_some()
            || self.expressions().any(Expression::reads_size)
    }

    /// Sets all that it says, or fails and sets nothing.
    pub(super) fn treat(
        &self,
        zone: &TimeZone,
        job: &Profile,
        treatment: &mut Treatment,
    ) -> Result<(), String> {
        let points = self.priority.as_ref().map_or(Ok(0), |points| points.of(job))?;
        let span = |length: Option<Length>| length.map(|it| it.0);
        treatment.priority = treatment.priority.saturating_add(points);
        self.favour_fairly(&mut treatment.fair);
        treatment.start_within = span(self.start_within).or(treatment.start_within);
        treatment.finish_within = span(self.finish_within).or(treatment.finish_within);
        treatment.finish_by = self.finish_by.map(|it| it.end(zone)).or(treatment.finish_by);
        self.restrict(treatment);
        Ok(())
    }

    /// What holds even if an expression fails, so that making one fail wins a job nothing.
    pub(super) fn restrict(&self, treatment: &mut Treatment) {
        self.restrict_fairly(&mut treatment.fair);
        treatment.isolates_network |= self.isolate_network;
    }

    pub(super) fn touch(&self, bearing: Bearing) -> Touch {
        Touch { rule: self.name.clone(), effects: self.effects.clone(), bearing }
    }
}
