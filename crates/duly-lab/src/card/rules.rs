//! The policy's rules that have touched a job.

use duly_core::{Bearing, JobSpec, Touch};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleNote {
    pub name: String,
    /// As the policy's file had them.
    pub effects: String,
    pub applies: bool,
    /// Why one of its expressions failed on this job.
    pub failure: Option<String>,
}

impl RuleNote {
    pub fn all_of(spec: &JobSpec) -> Vec<Self> {
        let note = |Touch { rule, effects, bearing }: &Touch| Self {
            name: rule.to_string(),
            effects: effects.to_string(),
            applies: *bearing == Bearing::Holds,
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
            None => format!("{name}, which no longer applies: {effects}"),
        }
    }
}
