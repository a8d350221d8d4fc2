//! The parts of a card.

use duly_core::{
    ForecastCause, JobView, Outcome, Phase, PreemptMode, RunView, ShareView, StopCause,
};
use duly_slurm::syntax::{fold_hosts, state_name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::words;
use crate::Stamp;
use crate::chronicle::Roster;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(super) struct Size {
    pub nodes: u32,
    pub tasks: u32,
    pub cpus: u64,
    pub memory_mib: u64,
    pub gpus: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(super) struct Share {
    pub node: String,
    pub tasks: u32,
    pub cpus: u32,
    pub memory_mib: u64,
    pub gres: Vec<Gres>,
    pub gpu_devices: Vec<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(super) struct Gres {
    pub name: String,
    pub kind: Option<String>,
    pub count: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(super) struct Attempt {
    pub attempt: u32,
    pub state: String,
    pub started: Stamp,
    pub ended: Option<Stamp>,
    pub nodes: String,
    pub suspended_s: i64,
    pub exit_code: Option<u8>,
    pub signal: Option<u8>,
    pub preempted_by: Option<u64>,
    pub outcome: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(super) struct Preemption {
    pub mode: String,
    pub guaranteed_runtime_s: i64,
    pub grace_s: i64,
    /// When its guaranteed runtime is over. That is unknown while a suspension puts it off.
    pub from: Option<Stamp>,
    pub terms: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(super) struct Forecast {
    pub at: Stamp,
    pub p50: Stamp,
    pub p90: Stamp,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Cause {
    First,
    EarlyEnds,
    LongRuns,
    Arrivals,
    ClusterChanged,
    JobChanged,
    /// It is Slurm's own prediction.
    Slurm,
}

pub(super) fn nodes_of(run: &RunView) -> String {
    fold_hosts(run.shares.iter().map(|share| &share.node))
}

impl From<duly_core::Size> for Size {
    fn from(duly_core::Size { nodes, tasks, cpus, memory_mib, gpus, .. }: duly_core::Size) -> Self {
        Self { nodes, tasks, cpus, memory_mib, gpus }
    }
}

impl From<&ShareView> for Share {
    fn from(share: &ShareView) -> Self {
        let gres = share.pools.iter().map(|pool| Gres {
            name: pool.name.to_string(),
            kind: pool.kind.as_deref().map(Into::into),
            count: pool.count,
        });
        Self {
            node: share.node.to_string(),
            tasks: share.tasks,
            cpus: share.cpus,
            memory_mib: share.memory_mib,
            gres: gres.collect(),
            gpu_devices: share.gpus.iter().collect(),
        }
    }
}

impl Attempt {
    pub fn of(record: &JobView, roster: &Roster) -> Option<Self> {
        let (run, ending) = (record.run.as_ref()?, record.ending());
        let preempted_by = match (ending.map(|it| it.outcome), run.stop.map(|it| it.cause)) {
            (
                Some(
                    Outcome::Preempted { by } | Outcome::Requeued(StopCause::Preempted { by, .. }),
                ),
                _,
            )
            | (None, Some(StopCause::Preempted { by, .. })) => Some(by.0),
            _ => None,
        };
        Some(Self {
            attempt: run.attempt,
            state: state_name(record.status()).into(),
            started: Stamp(run.started),
            ended: ending.map(|it| Stamp(it.at)),
            nodes: nodes_of(run),
            suspended_s: run.suspended_for.as_seconds(),
            exit_code: ending.map(|it| it.exit.code),
            signal: ending.map(|it| it.exit.signal),
            // Slurm does not record for whom.
            preempted_by: preempted_by.filter(|job| *job > 0),
            outcome: words::outcome(record, roster),
        })
    }
}

impl Preemption {
    pub fn of(job: &JobView) -> Option<Self> {
        let terms = job.preemptible?;
        let from =
            job.run.as_ref().map(|run| run.started + run.suspended_for + terms.guaranteed_runtime);
        let is_known = |from: &_| !matches!(job.phase, Phase::Suspended(it) if it.since < *from);
        let mode = match terms.mode {
            PreemptMode::Off => "off",
            PreemptMode::Cancel => "cancel",
            PreemptMode::Requeue => "requeue",
            PreemptMode::Suspend => "suspend",
            PreemptMode::Checkpoint => "checkpoint",
        };
        Some(Self {
            mode: mode.into(),
            guaranteed_runtime_s: terms.guaranteed_runtime.as_seconds(),
            grace_s: terms.grace.as_seconds(),
            from: from.filter(is_known).map(Stamp),
            terms: terms.to_string(),
        })
    }
}

impl From<&duly_core::Forecast> for Forecast {
    fn from(forecast: &duly_core::Forecast) -> Self {
        let cause = match forecast.cause {
            ForecastCause::First => Cause::First,
            ForecastCause::EarlyEnds => Cause::EarlyEnds,
            ForecastCause::LongRuns => Cause::LongRuns,
            ForecastCause::Arrivals => Cause::Arrivals,
            ForecastCause::ClusterChanged => Cause::ClusterChanged,
            ForecastCause::JobChanged => Cause::JobChanged,
        };
        Self { at: Stamp(forecast.at), p50: Stamp(forecast.p50), p90: Stamp(forecast.p90), cause }
    }
}

impl Cause {
    pub fn words(self) -> &'static str {
        match self {
            Self::First => "the first forecast",
            Self::EarlyEnds => "jobs ended early",
            Self::LongRuns => "jobs run longer than predicted",
            Self::Arrivals => "jobs arrived that go first",
            Self::ClusterChanged => "the cluster changed",
            Self::JobChanged => "the job changed",
            Self::Slurm => "as Slurm predicted",
        }
    }
}
