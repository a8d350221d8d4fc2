//! The policy in force, its rules that fail, and where a rollout stands.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use duly_core::{Bearing, Caller, Change, JobQuery, Rollout, Span, Stage, Uid, admit};
use duly_store::StoreError;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::reading::{Reading, Verdict};
use super::warden::Assessment;
use super::{partition_words, strings};
use crate::prose::{Page, counted};
use crate::{Chronicle, InquiryError, Stamp, job_label, rough_length};

/// Failures are looked for in the jobs that wait or run, and in so many that ended so lately.
const LOOK_BACK: Span = Span::days(7);
const MOST_JOBS: usize = 200_000;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub version: u32,
    pub policy: String,
    /// It is not the one that the configuration gives.
    pub overrides_configuration: bool,
    pub rollout: Option<Progress>,
    pub failures: Vec<RuleFailure>,
    /// Each names what has left the cluster since the policy came in.
    pub defaults_not_given: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    candidate: String,
    baseline_version: u32,
    partitions: Vec<String>,
    stage: String,
    since: Stamp,
    earliest_end: Stamp,
    min_jobs: u32,
    assessment: Option<Assessment>,
    /// Why the guards cannot judge, or cannot do what they ask for.
    held_up: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RuleFailure {
    rule: String,
    jobs: usize,
    /// One of them, with its cause.
    job: String,
    cause: String,
}

impl Status {
    pub fn of(chronicle: &dyn Chronicle, judges: bool) -> Result<Self, InquiryError> {
        let state = chronicle.state();
        let (policy, configured) = (state.policy(), state.steering().configured.as_ref());
        let mistakes = policy.mistakes(state.cluster(), state.registry());
        Ok(Self {
            version: state.policy_version(),
            policy: policy.name.to_string(),
            overrides_configuration: configured.is_some_and(|text| *text != policy.text),
            rollout: state.rollout().map(|it| Progress::of(chronicle, it, judges)).transpose()?,
            failures: if judges { failures(chronicle)? } else { Vec::new() },
            defaults_not_given: mistakes.into_iter().map(|it| it.message).collect(),
        })
    }

    pub fn text(&self, zone: &TimeZone) -> String {
        let mut page = Page::default();
        self.write(&mut page, zone);
        page.finish()
    }

    pub(crate) fn write(&self, page: &mut Page, zone: &TimeZone) {
        let (policy, version) = (&self.policy, self.version);
        let overrides =
            if self.overrides_configuration { ", in the place of the configuration's" } else { "" };
        let elsewhere = match &self.rollout {
            Some(it) if it.stage == "partitions" => {
                format!(" outside {}", partition_words(&it.partitions))
            }
            _ => String::new(),
        };
        page.paragraph(&format!(
            "Version {version}: policy {policy} is in force{elsewhere}{overrides}."
        ));
        self.rollout.iter().for_each(|it| it.write(page, zone));
        let words = |RuleFailure { rule, jobs, job, cause }: &RuleFailure| {
            format!("{rule}, on {}, such as job {job}: {cause}", counted(*jobs, "job"))
        };
        page.list("Rules whose expressions have failed", self.failures.iter().map(words));
        page.list("Defaults that are not given", self.defaults_not_given.iter().cloned());
    }
}

fn failures(chronicle: &dyn Chronicle) -> Result<Vec<RuleFailure>, StoreError> {
    let (state, mut found, mut seen) = (chronicle.state(), BTreeMap::new(), 0);
    let book = &state.policy().book;
    if book.rules.is_empty() {
        return Ok(Vec::new());
    }
    let query = JobQuery { ended_since: Some(state.now() - LOOK_BACK), ..JobQuery::default() };
    chronicle.each_job(&query, &mut |job| {
        for touch in job.spec.touches() {
            if let Bearing::Failed(cause) = &touch.bearing
                && book.rule(&touch.rule).is_some()
            {
                let first = || RuleFailure {
                    rule: touch.rule.to_string(),
                    jobs: 0,
                    job: job_label(&job),
                    cause: cause.to_string(),
                };
                found.entry(touch.rule.clone()).or_insert_with(first).jobs += 1;
            }
        }
        seen += 1;
        if seen < MOST_JOBS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    Ok(found.into_values().collect())
}

impl Progress {
    fn of(chronicle: &dyn Chronicle, rollout: &Rollout, judges: bool) -> Result<Self, StoreError> {
        let state = chronicle.state();
        let (assessment, held_up) = match judges.then(|| Assessment::of(chronicle, rollout)) {
            None => (None, None),
            Some(Err(InquiryError::Store(error))) => return Err(error),
            Some(Err(error)) => (None, Some(error.to_string())),
            Some(Ok(assessment)) => {
                let refusal = assessment.steer(rollout, state.policy_version()).and_then(|steer| {
                    let change = Change::Steer(Box::new(steer));
                    admit::change(state, state.now(), &Caller::owner(Uid(0)), change).err()
                });
                (Some(assessment), refusal.map(|it| it.message))
            }
        };
        let stage = match rollout.stage {
            Stage::Shadow => "shadow",
            Stage::Partitions => "partitions",
            Stage::Everywhere => "everywhere",
        };
        Ok(Self {
            candidate: rollout.canary.candidate.name.to_string(),
            baseline_version: rollout.baseline_version,
            partitions: strings(&rollout.canary.partitions),
            stage: stage.to_owned(),
            since: Stamp(rollout.since),
            earliest_end: Stamp(rollout.since + rollout.guards.stage_length.0),
            min_jobs: rollout.guards.min_jobs,
            assessment,
            held_up,
        })
    }

    fn write(&self, page: &mut Page, zone: &TimeZone) {
        let chosen = partition_words(&self.partitions);
        let (place, next) = match &*self.stage {
            "shadow" if self.partitions.is_empty() => ("in shadow".into(), "go everywhere".into()),
            "shadow" => ("in shadow".into(), format!("go to {chosen}")),
            "partitions" => (format!("in force in {chosen}"), "go everywhere".into()),
            _ => ("in force everywhere".to_owned(), "be rolled out for good".to_owned()),
        };
        page.paragraph(&format!(
            "Policy {} has been {place} since {}, with version {} as its baseline. Unless a guard trips, it is to {next} at {}, if by then it has had {}.",
            self.candidate,
            self.since.local(zone),
            self.baseline_version,
            self.earliest_end.local(zone),
            counted(self.min_jobs as usize, "job"),
        ));
        if let Some(Assessment { since, until, jobs, refused, readings }) = &self.assessment {
            let head = ["guard", "figure", "candidate", "baseline", "limit", ""];
            let row = |it: &Reading| {
                let values = [it.candidate, it.baseline, it.limit].map(|value| it.spell(value));
                let verdict = match it.verdict {
                    Verdict::Passes => String::new(),
                    Verdict::Unclear => "unclear".to_owned(),
                    Verdict::Trips => "trips".to_owned(),
                };
                [it.guard.clone(), it.figure.clone()]
                    .into_iter()
                    .chain(values)
                    .chain([verdict])
                    .collect()
            };
            let heading = format!(
                "So far, {} over {}",
                counted(*jobs, "job"),
                rough_length(until.0 - since.0)
            );
            page.table(
                &heading,
                [head.map(String::from).to_vec()].into_iter().chain(readings.iter().map(row)),
            );
            if *refused > 0 {
                page.note(&format!("The candidate would have refused {refused} more."));
            }
        }
        self.held_up.iter().for_each(|cause| page.paragraph(&format!("It is held up: {cause}.")));
    }
}
