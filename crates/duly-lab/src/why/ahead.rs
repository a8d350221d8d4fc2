//! Which factor puts each job ahead.

use std::collections::BTreeSet;

use duly_core::forecast::likely_run_time;
use duly_core::{Job, JobFilter, JobId, Lead, Order, PriorityRow, ROOT_ACCOUNT, Slot, Span, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::audit::Party;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Ahead {
    #[serde(flatten)]
    pub party: Party,
    pub factor: Factor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Factor {
    /// It is outranked, and its promised slot comes first.
    Promise,
    Tier,
    Urgency,
    Preemption,
    EqualAccess,
    /// Points from the rules of the policy.
    Rule,
    Age,
    Nice,
    TimeLimit,
    PredictedRunTime,
    FairShare,
    Qos,
    Size,
    Partition,
    Resources,
}

impl Factor {
    pub fn words(self) -> &'static str {
        match self {
            Self::Promise => "it is promised a start, and its slot comes first",
            Self::Tier => "its partition is of a higher tier",
            Self::Preemption => "its QOS may preempt more",
            Self::Urgency => "a rule makes it urgent",
            Self::EqualAccess => "a rule gives equal access, and its owner has used less lately",
            Self::Rule => "rules give it more points",
            Self::Age => "it has waited longer",
            Self::Nice => "its nice value is lower",
            Self::TimeLimit => "its time limit is shorter",
            Self::PredictedRunTime => "it is predicted to be shorter",
            Self::FairShare => "its owner has used less of their share",
            Self::Qos => "its QOS has a higher priority",
            Self::Size => "its size is favoured",
            Self::Partition => "its partition has a higher priority",
            Self::Resources => "the resources that it asks for are favoured",
        }
    }
}

/// Those that outrank it, the best first, and then those that go first under a promise.
/// With `is_delayed`, more than running jobs is in the way of its slot.
pub(super) fn all(state: &State, own: &Job, slot: Option<&Slot>, is_delayed: bool) -> Vec<JobId> {
    let is_earlier = |other: &Slot| slot.is_none_or(|own| other.start < own.start);
    let earlier = || state.held_slots().filter(|(_, other)| is_earlier(other));
    let mut ahead = state.jobs_ahead_of(own.id);
    if own.promise.is_some() && slot.is_some() {
        let earlier: BTreeSet<_> = earlier().map(|(id, _)| id).collect();
        ahead.retain(|id| earlier.contains(id));
    }
    let usable = state.nodes_of_use_to(own.id);
    let promised = earlier().filter(|(id, other)| {
        is_delayed
            && state.job(*id).is_some_and(|job| job.promise.is_some())
            && state.lead_over(own.id, *id).is_some()
            && other.allocation.shares.iter().any(|it| usable.binary_search(&it.node).is_ok())
    });
    ahead.extend(promised.map(|(id, _)| id));
    ahead
}

pub(super) fn explain(state: &State, own: &Job, ahead: &[JobId]) -> Vec<Ahead> {
    let explain = |id: &JobId| {
        let job = state.job(*id)?;
        let factor = match state.lead_over(job.id, own.id) {
            None => Factor::Promise,
            Some(Lead::Arrival | Lead::Priority) if passes_cap_by_promise(state, job, own) => {
                Factor::Promise
            }
            Some(Lead::Tier) => Factor::Tier,
            Some(Lead::Preemption) => Factor::Preemption,
            Some(Lead::Urgency) => Factor::Urgency,
            Some(Lead::EqualAccess) => Factor::EqualAccess,
            Some(Lead::Arrival) => Factor::Age,
            Some(Lead::Priority) => in_priority(state, job, own),
        };
        Some(Ahead { party: Party::of(job), factor })
    };
    ahead.iter().filter_map(explain).collect()
}

/// Its rank would not put it ahead of a rival, were it over its cap on floods.
fn passes_cap_by_promise(state: &State, job: &Job, own: &Job) -> bool {
    let start = |job: &Job| state.jobs_from(job.id).next().and_then(|(_, slot)| Some(slot?.start));
    job.promise.is_some()
        && job.spec.fair_terms().is_some_and(|it| it.flood_cap.is_some())
        && start(job).is_some_and(|start_of_it| start(own).is_none_or(|own| start_of_it < own))
}

fn in_priority(state: &State, job: &Job, own: &Job) -> Factor {
    let is_favoured = job.spec.points_by_rule() > own.spec.points_by_rule();
    match state.policy().over(&own.request.partitions).order {
        Order::Submission | Order::ShortestLimit if is_favoured => Factor::Rule,
        Order::Submission => Factor::Nice,
        Order::ShortestLimit if job.request.time_limit() < own.request.time_limit() => {
            Factor::TimeLimit
        }
        Order::ShortestLimit => Factor::Nice,
        Order::Multifactor => weightiest(state, job, own).unwrap_or(Factor::Age),
        Order::Predicted => in_predicted_order(state, job, own),
    }
}

/// The factor that gives it the most points over the other.
fn weightiest(state: &State, job: &Job, own: &Job) -> Option<Factor> {
    let filter = JobFilter { jobs: vec![job.id.into(), own.id.into()], ..JobFilter::default() };
    let view = state.priorities_view(state.now(), &filter);
    let weights = view.weights?;
    let points = |row: &PriorityRow| {
        let plain = [
            (Factor::Age, f64::from(weights.age) * row.age),
            (Factor::FairShare, f64::from(weights.fair_share) * row.fair_share),
            (Factor::Size, f64::from(weights.size) * row.size),
            (Factor::Partition, f64::from(weights.partition) * row.partition_factor),
            (Factor::Qos, f64::from(weights.qos) * row.qos_factor),
        ];
        let rest = row.weighted_sum(&weights) - plain.iter().map(|(_, points)| points).sum::<f64>();
        let by_rule = state.job(row.job).map_or(0, |it| it.spec.points_by_rule()) as f64;
        plain.into_iter().chain([
            (Factor::Resources, rest),
            (Factor::Nice, -f64::from(row.nice)),
            (Factor::Rule, by_rule),
        ])
    };
    let row = |id| view.rows.iter().find(|row| row.job == id);
    let leads = points(row(job.id)?).zip(points(row(own.id)?));
    let leads = leads.map(|((factor, theirs), (_, ours))| (factor, theirs - ours));
    leads
        .filter(|(_, lead)| *lead > 0.0)
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(factor, _)| factor)
}

fn in_predicted_order(state: &State, job: &Job, own: &Job) -> Factor {
    let qos = |job: &Job| Some(state.registry().qos.get(job.spec.qos.as_ref()?)?.priority);
    let bands = state.header().ranking.fair_shares;
    let overuse = |job: &Job| {
        let account = job.spec.account.clone().unwrap_or_else(|| ROOT_ACCOUNT.into());
        let of = |user| bands.get(&(account.clone(), user)).copied();
        of(job.spec.owner.name.clone()).or_else(|| of("".into())).unwrap_or(0)
    };
    let runs = |job: &Job| likely_run_time(state, job.id, Span::ZERO);
    if qos(job).unwrap_or(0) > qos(own).unwrap_or(0) {
        Factor::Qos
    } else if overuse(job) < overuse(own) {
        Factor::FairShare
    } else if job.spec.points_by_rule() > own.spec.points_by_rule() {
        Factor::Rule
    } else if job.spec.nice < own.spec.nice {
        Factor::Nice
    } else if job.origin() > own.origin() || runs(job) < runs(own) {
        Factor::PredictedRunTime
    } else {
        Factor::Age
    }
}
