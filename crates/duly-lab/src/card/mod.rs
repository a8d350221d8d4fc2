//! A job's card: all that is known of it, on one screen or as JSON.

mod company;
mod cost;
mod parts;
mod receipt;
mod reservation;
mod rules;
mod slots;
mod slurm;
mod text;
mod timeline;
mod wants;
mod words;

use duly_core::{
    Caller, Fact, JobFilter, JobQuery, JobView, Phase, Private, Registry, Span, Subject, Time,
};
use duly_slurm::report::{Named, reason_of};
use duly_slurm::syntax::{fold_hosts, format_tasks, state_name};
use duly_store::StoreError;
use parts::{Attempt, Forecast, Preemption, Share, Size, nodes_of};
pub use reservation::ReservationCard;
pub use rules::{RuleNote, consequences};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use slots::SlotNote;
pub use slurm::SlurmPrediction;
pub use words::{counted, rough_length};

use crate::anomaly::Finding;
use crate::chronicle::Roster;
use crate::steering::{VersionNote, version_that_started};
use crate::{Chronicle, InquiryError, PromiseNote, Stamp, Standing, pledge};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Card {
    job: String,
    id: u64,
    name: String,
    user: String,
    account: Option<String>,
    qos: Option<String>,
    partition: String,
    state: String,
    reason: String,
    outcome: String,
    detail: Option<String>,
    notes: Vec<String>,
    rules: Vec<RuleNote>,
    /// The one that started its last attempt.
    policy: Option<VersionNote>,
    #[serde(flatten)]
    company: company::Company,
    #[serde(flatten)]
    wants: wants::Wants,
    time_limit_s: Option<i64>,
    as_of: Stamp,
    submitted: Stamp,
    eligible: Option<Stamp>,
    deadline: Option<Stamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rule_deadline: Option<Stamp>,
    promised: Option<Stamp>,
    promise: Standing,
    promises: Vec<PromiseNote>,
    planned: Option<Stamp>,
    planned_nodes: Option<String>,
    slots: Vec<SlotNote>,
    has_more_slots: bool,
    forecasts: Vec<Forecast>,
    /// Only if Slurm scheduled it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    slurm_predictions: Option<Vec<SlurmPrediction>>,
    started: Option<Stamp>,
    ended: Option<Stamp>,
    /// A change with which it would start now, and not after a long wait.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sooner: Option<String>,
    restarts: u32,
    size: Size,
    nodes: Option<String>,
    allocation: Vec<Share>,
    attempts: Vec<Attempt>,
    preemptible: Option<Preemption>,
    /// Where it has met prices.
    #[serde(default)]
    pub cost: Option<crate::cost::JobCost>,
    /// Those in the telemetry that name it.
    #[serde(default)]
    findings: Vec<Finding>,
}

/// The record of `JOB`, of the task `JOB_INDEX` or of the component `JOB+OFFSET`, and its earlier
/// attempts, oldest first.
///
/// An array's own id stands for the record that kept it: its waiting tasks, or its last one.
pub fn find_job(
    chronicle: &dyn Chronicle,
    job: &str,
) -> Result<(JobView, Vec<JobView>), InquiryError> {
    let typed = Named::parse(job).map_err(|cause| InquiryError::Invalid(cause.to_string()))?;
    let named = &typed.job;
    if named.tasks.as_ref().is_some_and(|tasks| tasks.len() != 1) {
        return Err(InquiryError::Invalid(format!("name one task, as in {}_1", named.id)));
    }
    let mut records = chronicle.jobs(&JobQuery {
        filter: JobFilter { jobs: vec![named.clone()], ..JobFilter::default() },
        ended_since: Some(Time::MIN),
        submitted_until: None,
        earlier_attempts: true,
    })?;
    records.retain(|it| !typed.mistakes(it) && (named.tasks.is_some() || it.id == named.id));
    records.sort_by_key(|it| it.restarts);
    let unknown = || InquiryError::NotFound(no_such_job(chronicle, &typed.spell()));
    let job = records.pop().ok_or_else(unknown)?;
    Ok((job, records))
}

/// A record of Slurm's may be behind it.
pub(crate) fn no_such_job(chronicle: &dyn Chronicle, label: &str) -> String {
    let until = crate::Stamp(chronicle.state().now());
    match chronicle.is_foreign() {
        true => {
            format!("there is no job {label} in this record of Slurm's, which reaches to {until}")
        }
        false => format!("there is no job {label}"),
    }
}

impl Card {
    pub fn of(chronicle: &dyn Chronicle, caller: &Caller, job: &str) -> Result<Self, InquiryError> {
        let (job, earlier) = find_job(chronicle, job)?;
        let (sight, id) = (&chronicle.state().sight(caller), job.id);
        let job = sight.job(job);
        let job = job.ok_or_else(|| InquiryError::NotFound(format!("there is no job {id}")))?;
        let subject = Subject::Job(job.id);
        let entries = chronicle.entries_about(&subject)?;
        let facts = || entries.iter().flat_map(|(_, entry)| &entry.facts);
        let is_promised =
            facts().any(|it| matches!(it, Fact::Promised { job: id, .. } if *id == job.id));
        let pledge = if is_promised { pledge(chronicle, &subject)? } else { None };
        let forecasts =
            facts().flat_map(|it| if let Fact::Forecasted(all) = it { &all[..] } else { &[] });
        let (slots, has_more_slots) = slots::trace(chronicle, sight, job.id, &entries)?;
        let roster = Roster::new(chronicle);
        let attempts: Vec<_> =
            earlier.iter().chain([&job]).filter_map(|it| Attempt::of(it, &roster)).collect();
        let (planned, detail) = match &job.phase {
            Phase::Waiting { planned, detail, .. } => {
                (planned.as_ref(), detail.as_ref().map(ToString::to_string))
            }
            Phase::Ended(ending) => (None, ending.note.as_deref().map(String::from)),
            _ => (None, None),
        };
        // They name the nearest account.
        let mut notes = match sight.hides(Private::Accounts) {
            true => Vec::new(),
            false => label_notes(chronicle.state().registry(), &job),
        };
        if let Some(horizon) = chronicle.horizon()?.filter(|it| job.submitted < it.since) {
            notes.push(format!("{}, with its slots and forecasts", StoreError::Pruned(horizon)));
        }
        notes.extend(consequences(&job, pledge.as_ref().map(|it| it.binding().promise.by)));
        let mut card = Self {
            job: Named::of(&job).spell(),
            id: job.id.0,
            name: job.spec.name.to_string(),
            user: job.spec.owner.name.to_string(),
            account: job.spec.account.as_deref().map(Into::into),
            qos: job.spec.qos.as_deref().map(Into::into),
            partition: job.partitions().join(","),
            state: state_name(job.status()).into(),
            reason: reason_of(&job),
            outcome: words::outcome(&job, &roster),
            detail,
            notes,
            rules: RuleNote::all_of(&job.spec),
            policy: version_that_started(chronicle, &job)?,
            company: company::Company::of(&job),
            wants: wants::Wants::of(&job),
            time_limit_s: job.request.time_limit().finite().map(Span::as_seconds),
            as_of: Stamp(chronicle.state().now()),
            submitted: Stamp(job.submitted),
            eligible: job.eligible.map(Stamp),
            deadline: job.spec.timing.as_ref().and_then(|timing| timing.deadline).map(Stamp),
            rule_deadline: job
                .spec
                .treatment
                .as_ref()
                .and_then(|it| it.deadline(job.submitted))
                .map(Stamp),
            promised: pledge.as_ref().map(|it| Stamp(it.binding().promise.by)),
            promise: pledge.as_ref().map_or(Standing::None, |it| it.standing()),
            promises: pledge.map(|it| it.notes(sight)).unwrap_or_default(),
            planned: planned.and_then(|it| it.start).map(Stamp),
            planned_nodes: planned.map(|it| fold_hosts(&it.nodes)),
            slots,
            has_more_slots,
            forecasts: forecasts.filter(|(id, _)| *id == job.id).map(|(_, it)| it.into()).collect(),
            slurm_predictions: None,
            started: attempts.first().map(|attempt| attempt.started),
            ended: job.ending().map(|ending| Stamp(ending.at)),
            sooner: crate::advice::idle_note(chronicle, sight, &job)?,
            restarts: job.restarts,
            size: job.size.into(),
            nodes: job.run.as_ref().map(nodes_of),
            allocation: job.run.iter().flat_map(|run| &run.shares).map(Into::into).collect(),
            attempts,
            preemptible: Preemption::of(&job),
            cost: cost::of(chronicle.state(), sight, &job, &earlier),
            findings: Finding::all_of(chronicle.state(), sight, job.id, &entries),
        };
        if chronicle.is_foreign() {
            card.credit_to_slurm(SlurmPrediction::all_of(job.id, &entries));
        }
        Ok(card)
    }

    pub fn last_promise(&self) -> Option<Standing> {
        Some(self.promises.last()?.promise)
    }

    pub fn planned(&self) -> Option<Stamp> {
        self.planned
    }
}

/// Notes an account or a QOS that is only a label. Once a site has its own, an ended job's may
/// instead have been deleted since.
fn label_notes(registry: &Registry, job: &JobView) -> Vec<String> {
    let is_bare = registry.accounts.len() <= 1 && registry.qos.len() <= 1;
    if is_bare || job.ending().is_none() { registry.label_notes(&job.spec) } else { Vec::new() }
}

/// `7`, `7_3` or `7_[4-9]`.
pub fn job_label(job: &JobView) -> String {
    match &job.array {
        None => job.id.to_string(),
        Some(array) if array.indexes.len() == 1 => {
            format!("{}_{}", array.id, format_tasks(&array.indexes))
        }
        Some(array) => format!("{}_[{}]", array.id, format_tasks(&array.indexes)),
    }
}
