//! The policy's rules that have touched a job.

use duly_core::{Bearing, JobSpec, JobView, Limit, Phase, Time, Touch};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::prose::counted;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RuleNote {
    pub name: String,
    /// As the policy's file had them.
    pub effects: String,
    pub applies: bool,
    /// It would apply at a size that the job is therefore kept from.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub bounds_size: bool,
    /// Why one of its expressions failed on this job.
    pub failure: Option<String>,
}

impl RuleNote {
    pub fn all_of(spec: &JobSpec) -> Vec<Self> {
        let note = |Touch { rule, effects, bearing }: &Touch| Self {
            name: rule.to_string(),
            effects: effects.to_string(),
            applies: *bearing == Bearing::Holds,
            bounds_size: *bearing == Bearing::Bounds,
            failure: if let Bearing::Failed(cause) = bearing {
                Some(cause.to_string())
            } else {
                None
            },
        };
        spec.touches().iter().map(note).collect()
    }

    pub fn words(&self) -> String {
        let Self { name, effects, .. } = self;
        match &self.failure {
            Some(cause) => {
                format!("{name} failed on this job, so only its restrictions hold: {cause}")
            }
            None if self.applies => format!("{name}: {effects}"),
            None if self.bounds_size => {
                format!("{name}, which would apply at another size: {effects}")
            }
            None => format!("{name}, which no longer applies: {effects}"),
        }
    }
}

/// What follows from its rules that they do not say themselves. `promised` is its promised start.
pub fn consequences(job: &JobView, promised: Option<Time>) -> Vec<String> {
    let Some(treatment) = &job.spec.treatment else { return Vec::new() };
    let mut all = Vec::new();
    if let Some(bound) = &treatment.fair.size_bound {
        let nodes =
            bound.most_nodes.map(|most| format!("on at most {}", counted(most as usize, "node")));
        let kinds = (!bound.barred.is_empty()).then(|| "on only some kinds of node".to_owned());
        let how = nodes.into_iter().chain(kinds).collect::<Vec<_>>().join(", and ");
        all.push(format!("it runs {how}, since the rules would treat another size otherwise"));
    }
    if !matches!(job.phase, Phase::Waiting { .. }) {
        return all;
    }
    if treatment.fair.urgent_since.is_some() {
        all.push(
            "its urgency came with a change of policy, so it stops no job that ran by then"
                .to_owned(),
        );
    }
    if treatment.start_within.is_some() && promised.is_none() && job.restarts == 0 {
        all.push(
            "it has no promise from start_within: a job gets that only as it is submitted or changed, \
             and not if it is held, has a dependency or is over its owner's quota of promises"
                .to_owned(),
        );
    }
    let deadline = treatment.deadline(job.submitted);
    let is_met = |deadline: Time| {
        promised.is_some_and(|start| job.request.time_limit() <= Limit::Finite(deadline - start))
    };
    if deadline.is_some_and(|it| !is_met(it)) {
        all.push("a start in time for its rule's deadline could not be guaranteed".to_owned());
    }
    all
}
