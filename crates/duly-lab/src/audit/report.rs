//! What an audit found. Its sentences are made from this alone, so what is not here is not said.

use duly_core::{Limit, Outcome, Span, Time};
use duly_slurm::syntax::fold_hosts;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::case::About;
use super::evidence::{Evidence, Occupant};
use super::{Case, Cause, Fidelity};
use crate::chronicle::Roster;
use crate::fork::Passer;
use crate::{Stamp, Standing};

/// A slot that is further off waits for a job with no time limit.
pub(super) const FORESEEABLE: Span = Span::days(3660);

/// Stored audits are read back as this, so a field that is added needs a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "StoredAudit", description = "")]
pub struct Audit {
    #[serde(flatten)]
    pub party: Party,
    pub reservation: Option<String>,
    pub submitted: Stamp,
    pub by: Option<Stamp>,
    /// `by` is a promise's, and was not only asked about.
    pub promised: bool,
    pub started: Option<Stamp>,
    pub withdrawn: Option<Stamp>,
    pub withdrawal: Option<Withdrawal>,
    /// Before the time, it is `Open` if the unchanged fork starts it by then.
    pub outcome: Standing,
    /// It still waits.
    pub provisional: bool,
    pub replay_exact: bool,
    pub replay: ReplayCheck,
    pub causes: Vec<Cause>,
    pub joint_causes: Vec<Cause>,
    /// Without all the joint causes.
    pub joint_start: Option<Stamp>,
    /// If `duration` is to blame: what was wrong with the limits that mattered.
    pub limits: Option<Misjudged>,
    /// An act that was forced past a promise had effect while it waited.
    pub forced: bool,
    pub culprits: Vec<u64>,
    pub backfill: Backfill,
    pub blockers: Vec<Blocker>,
    pub counterfactuals: Vec<Counterfactual>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remedies: Vec<Remedy>,
    pub assumptions: Assumptions,
    /// How far it got, if not to the end.
    pub unfinished: Option<String>,
    pub work: u64,
    pub planner: String,
    /// It is the audit that was made at the time.
    pub stored: bool,
    pub for_account: Option<String>,
}

/// Why a job left the queue with no start.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Withdrawal {
    Owner,
    /// Somebody else cancelled it.
    Operator {
        name: Option<String>,
    },
    Deadline,
    Dependency,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Misjudged {
    TooLong,
    /// And extended.
    TooShort,
    Both,
}

/// A job. All is `None` for one that the reader may not know.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Party {
    pub job: Option<String>,
    pub id: Option<u64>,
    pub user: Option<String>,
    pub account: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReplayCheck {
    /// From the submission to the start.
    pub passes: u64,
    /// The first pass at which `decide` returns something else than was recorded.
    pub differs_at_entry: Option<u64>,
    pub reproduces_start: bool,
    /// In the unchanged fork.
    pub start: Option<Stamp>,
    /// `None` if only one of the fork and the record has a start.
    pub off_s: Option<f64>,
    /// Only if Slurm made the schedule.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub of_slurm: Option<Fidelity>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Backfill {
    /// How many jobs that it outranked started while it waited.
    pub jobs: usize,
    pub culprits: Vec<Stay>,
    /// The first job that takes their place, in the fork without them.
    pub stand_in: Option<StandIn>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StandIn {
    #[serde(flatten)]
    pub party: Party,
    pub started: Stamp,
}

/// A job's time on its nodes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stay {
    #[serde(flatten)]
    pub party: Party,
    pub nodes: String,
    pub started: Stamp,
    /// `None` if that was beyond what the audit read.
    pub released: Option<Stamp>,
    pub limit_s: Option<i64>,
    pub backfilled: bool,
    /// It passed the audited job under a promise of its own, and so not by backfill.
    #[serde(default)]
    pub promised: bool,
    /// If it passed the audited job: the start that the plan then had for that one.
    pub planned_then: Option<Stamp>,
}

/// Something that was in the way at the promised time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Blocker {
    Job(Stay),
    MoreJobs {
        count: usize,
    },
    Reservation {
        name: Option<String>,
        nodes: String,
        start: Stamp,
        end: Stamp,
    },
    /// The slot of another job's promise.
    Promise {
        #[serde(flatten)]
        party: Party,
        nodes: String,
        start: Stamp,
    },
    Nodes {
        nodes: String,
        state: String,
    },
    Outage {
        from: Stamp,
        until: Stamp,
    },
    Queue {
        ahead: usize,
    },
    /// Its own reason for waiting, as `squeue` names it.
    Reason {
        reason: String,
        detail: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Counterfactual {
    pub factor: Cause,
    /// `None` if it had not started where the fork ended.
    pub start: Option<Stamp>,
    pub keeps_promise: bool,
    /// If not, the factor changes nothing, and this is the unchanged fork.
    pub applies: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Remedy {
    /// With `start` if these alone are enough.
    RepairLimits {
        jobs: Vec<Padding>,
        start: Option<Stamp>,
    },
    RelaxPlacement {
        options: Vec<String>,
        start: Option<Stamp>,
    },
    KeepNodesClear {
        /// Some culprit was backfilled.
        #[serde(default)]
        from_backfill: bool,
    },
    PromiseAtSubmission,
    RunAsOwner,
    MoveReservations {
        names: Vec<String>,
    },
    RestoreService {
        nodes: Option<String>,
        outages: usize,
        late_jobs: usize,
    },
    RaiseQuota {
        limit: Option<String>,
    },
    ShortenGuaranteedRuntime,
    PromiseAfterDependency,
    RenegotiateBeforeForcing {
        by_uid: Option<u32>,
        by: Option<String>,
        at: Option<Stamp>,
    },
    RenegotiateBeforeCancelling,
    SellInstead {
        time: Stamp,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Padding {
    #[serde(flatten)]
    pub party: Party,
    pub limit_s: Option<i64>,
    pub ran_s: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Assumptions {
    /// The other jobs that ran in some fork for a predicted time.
    pub count: usize,
    /// The first of those that ran while it waited.
    pub jobs: Vec<Assumed>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Assumed {
    #[serde(flatten)]
    pub party: Party,
    pub seen_s: i64,
    /// `None` if it was taken never to end.
    pub assumed_s: Option<i64>,
}

impl Party {
    pub(crate) fn new(label: String, id: duly_core::JobId, spec: &duly_core::JobSpec) -> Self {
        Self {
            job: Some(label),
            id: Some(id.0),
            user: Some(spec.owner.name.to_string()),
            account: spec.account.as_deref().map(String::from),
        }
    }

    pub(crate) fn of(job: &duly_core::Job) -> Self {
        let index =
            job.tasks.as_ref().filter(|it| it.indexes.len() == 1).and_then(|it| it.indexes.min());
        let label =
            index.map_or(job.origin().to_string(), |index| format!("{}_{index}", job.origin()));
        Self::new(label, job.id, &job.spec)
    }
}

impl From<&Occupant> for Party {
    fn from(Occupant { task, id, is_task, spec, .. }: &Occupant) -> Self {
        let label =
            if *is_task { format!("{}_{}", task.origin, task.index) } else { id.to_string() };
        Self::new(label, *id, spec)
    }
}

impl From<&Passer> for StandIn {
    fn from(Passer { task, is_task, spec, started, .. }: &Passer) -> Self {
        let index = if *is_task { format!("_{}", task.index) } else { String::new() };
        let party = Party::new(format!("{}{index}", task.origin), task.origin, spec);
        Self { party, started: (*started).into() }
    }
}

impl Withdrawal {
    pub(super) fn of(case: &Case, evidence: &Evidence, roster: &Roster) -> Option<Self> {
        Some(match evidence.withdrawn.and(evidence.outcome)? {
            Outcome::Cancelled { by } if by == case.owner()?.uid => Self::Owner,
            Outcome::Cancelled { by } => Self::Operator { name: Some(roster.name(by, None)) },
            Outcome::Deadline => Self::Deadline,
            Outcome::DependencyFailed => Self::Dependency,
            _ => return None,
        })
    }
}

pub(super) fn seconds(limit: Limit) -> Option<i64> {
    if let Limit::Finite(limit) = limit { Some(limit.as_seconds()) } else { None }
}

impl From<&Occupant> for Stay {
    fn from(occupant: &Occupant) -> Self {
        Self {
            party: occupant.into(),
            nodes: fold_hosts(&occupant.nodes),
            started: occupant.started.into(),
            released: occupant.released.map(Into::into),
            limit_s: seconds(occupant.limit),
            backfilled: occupant.was_backfilled && !occupant.was_promised,
            promised: occupant.was_promised,
            planned_then: (occupant.planned_then)
                .filter(|planned| *planned - occupant.started < FORESEEABLE)
                .map(Into::into),
        }
    }
}

impl Audit {
    pub(super) fn opening(case: &Case, planner: &str) -> Self {
        let (party, reservation) = match &case.about {
            About::Job { label, id, spec, .. } => (Party::new(label.clone(), *id, spec), None),
            About::Reservation { name, .. } => (Party::default(), Some(name.to_string())),
        };
        Self {
            party,
            reservation,
            submitted: case.submitted.into(),
            by: case.by.map(Into::into),
            promised: case.is_promised,
            outcome: if case.by.is_some() { Standing::AtRisk } else { Standing::None },
            planner: planner.to_owned(),
            ..Self::default()
        }
    }

    /// Unless it `is_whole`, the evidence ends before the record does.
    pub(super) fn note_record(
        &mut self,
        case: &Case,
        evidence: &Evidence,
        now: Time,
        is_whole: bool,
    ) {
        let Evidence { started, withdrawn, .. } = *evidence;
        (self.started, self.withdrawn) = (started.map(Into::into), withdrawn.map(Into::into));
        self.provisional = started.or(withdrawn).is_none();
        let seen_until = if is_whole { now } else { evidence.last_entry };
        self.outcome = match case.deadline() {
            None => Standing::None,
            _ if case.is_in_time(started) => Standing::Kept,
            _ if case.is_void => Standing::Void,
            Some(deadline) if self.provisional && seen_until <= deadline => Standing::AtRisk,
            Some(_) => Standing::Missed,
        };
        self.replay.passes = evidence.passes;
        self.replay.differs_at_entry = evidence.first_difference.map(|(entry, _)| entry);
        self.backfill.jobs = evidence.passers().len();
    }

    pub(super) fn is_to_explain(&self) -> bool {
        matches!(self.outcome, Standing::Missed | Standing::AtRisk)
    }

    /// It left the queue before the time that it is held against.
    pub(super) fn left_early(&self) -> bool {
        self.withdrawn.zip(self.by).is_some_and(|(withdrawn, by)| withdrawn <= by)
    }

    pub fn blames(&self, cause: Cause) -> bool {
        self.causes.contains(&cause) || self.joint_causes.contains(&cause)
    }

    pub(super) fn counterfactual(&self, factor: Cause) -> Option<&Counterfactual> {
        self.counterfactuals.iter().find(|it| it.factor == factor)
    }
}
