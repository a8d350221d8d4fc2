use std::sync::Arc;

use duly_core::{Canary, Guards, Length, Rollout, Span, Steered, Steering, Time, Tolerance, Uid};

use super::Sharing;
use super::field::{required, text, texts};
use super::policy::PolicyRecord;
use crate::error::Fallible;

message!(SteeredRecord {
    1 => event: u32 [uint32],
    2 => restores: Option<u32> [uint32, optional],
    3 => by: Option<u32> [uint32, optional],
    4 => author: Option<String> [string, optional],
    5 => reason: String [string],
    6 => steering: Option<SteeringRecord> [message, optional],
});

message!(SteeringRecord {
    1 => configured: Option<String> [string, optional],
    2 => rollout: Option<RolloutRecord> [message, optional],
});

message!(RolloutRecord {
    1 => baseline: Option<PolicyRecord> [message, optional],
    2 => candidate: Option<PolicyRecord> [message, optional],
    3 => partitions: Vec<String> [string, repeated],
    4 => baseline_version: u32 [uint32],
    5 => guards: Option<GuardsRecord> [message, optional],
    6 => stage: u32 [uint32],
    7 => since_ms: i64 [int64],
});

message!(
    /// A guard with no percentage is off.
    GuardsRecord {
        1 => stage_length_ms: i64 [int64],
        2 => min_jobs: u32 [uint32],
        3 => tail_wait_percent: Option<u32> [uint32, optional],
        4 => utilisation_percent: Option<u32> [uint32, optional],
        5 => fairness_percent: Option<u32> [uint32, optional],
        6 => missed_promises: u32 [uint32],
        7 => wait_slack_ms: i64 [int64],
        65 => refusals_percent: Option<u32> [uint32, optional],
        66 => stranded_percent: Option<u32> [uint32, optional],
    }
);

codes!(event_code, load_event, PolicyEvent {
    1 => Configured, 2 => Applied, 3 => RolledBack, 4 => Shadow, 5 => Partitions, 6 => Everywhere,
    7 => Completed, 8 => Abandoned,
});

codes!(stage_code, load_stage, Stage { 1 => Shadow, 2 => Partitions, 3 => Everywhere, });

impl From<&Steered> for SteeredRecord {
    fn from(steered: &Steered) -> Self {
        Self {
            event: event_code(steered.event),
            restores: steered.restores,
            by: steered.by.map(|uid| uid.0),
            author: steered.author.as_ref().map(text),
            reason: text(&steered.reason),
            steering: Some((&*steered.steering).into()),
        }
    }
}

impl SteeredRecord {
    pub fn load(self, sharing: &mut Sharing) -> Fallible<Steered> {
        Ok(Steered {
            event: load_event(self.event)?,
            restores: self.restores,
            by: self.by.map(Uid),
            author: self.author.map(Into::into),
            reason: self.reason.into(),
            steering: self.steering.unwrap_or_default().load(sharing)?,
        })
    }
}

impl From<&Steering> for SteeringRecord {
    fn from(Steering { configured, rollout }: &Steering) -> Self {
        Self {
            configured: configured.as_ref().map(text),
            rollout: rollout.as_ref().map(Into::into),
        }
    }
}

impl SteeringRecord {
    pub fn load(self, sharing: &mut Sharing) -> Fallible<Arc<Steering>> {
        let rollout = self.rollout.map(|it| it.load(sharing)).transpose()?;
        Ok(Arc::new(Steering { configured: self.configured.map(Into::into), rollout }))
    }
}

impl From<&Rollout> for RolloutRecord {
    fn from(Rollout { canary, baseline_version, guards, stage, since }: &Rollout) -> Self {
        Self {
            baseline: Some((&*canary.baseline).into()),
            candidate: Some((&*canary.candidate).into()),
            partitions: texts(&*canary.partitions),
            baseline_version: *baseline_version,
            guards: Some(GuardsRecord {
                stage_length_ms: guards.stage_length.0.0,
                min_jobs: guards.min_jobs,
                tail_wait_percent: guards.tail_wait.0,
                utilisation_percent: guards.utilisation.0,
                fairness_percent: guards.fairness.0,
                refusals_percent: guards.refusals.0,
                stranded_percent: guards.stranded.0,
                missed_promises: guards.missed_promises,
                wait_slack_ms: guards.wait_slack.0.0,
            }),
            stage: stage_code(*stage),
            since_ms: since.0,
        }
    }
}

impl RolloutRecord {
    fn load(self, sharing: &mut Sharing) -> Fallible<Rollout> {
        let guards = required(self.guards, "guards")?;
        Ok(Rollout {
            canary: Canary {
                partitions: sharing.names(&self.partitions),
                baseline: required(self.baseline, "baseline")?.load(sharing)?,
                candidate: required(self.candidate, "candidate")?.load(sharing)?,
            },
            baseline_version: self.baseline_version,
            guards: Guards {
                stage_length: Length(Span(guards.stage_length_ms)),
                min_jobs: guards.min_jobs,
                tail_wait: Tolerance(guards.tail_wait_percent),
                utilisation: Tolerance(guards.utilisation_percent),
                fairness: Tolerance(guards.fairness_percent),
                refusals: Tolerance(guards.refusals_percent),
                stranded: Tolerance(guards.stranded_percent),
                missed_promises: guards.missed_promises,
                wait_slack: Length(Span(guards.wait_slack_ms)),
            },
            stage: load_stage(self.stage)?,
            since: Time(self.since_ms),
        })
    }
}
