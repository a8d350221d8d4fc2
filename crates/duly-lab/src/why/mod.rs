//! Why a job waits, and what would start it sooner.

mod ahead;
mod idle;
mod running;
mod suggest;
mod text;
mod weighed;

use duly_core::{Caller, Detail, JobView, Phase, Private, Reason, Sight, Target};
use duly_slurm::report::reason_of;
use duly_slurm::syntax::{fold_hosts, state_name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub(crate) use suggest::slurm_time;

use crate::audit::{Party, named_job};
use crate::card::{RuleNote, SlurmPrediction, consequences};
use crate::{Chronicle, InquiryError, Stamp, job_label};

const MOST_NAMED: usize = 5;
const WAITS_UNDER_SLURM: &str = "in Slurm's queue, where the record ends";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Why {
    #[serde(flatten)]
    pub party: Party,
    pub now: Stamp,
    /// As Slurm names them.
    pub state: String,
    pub reason: Option<String>,
    /// Goes on from "it waits".
    pub waits_for: Option<String>,
    pub rules: Vec<RuleNote>,
    /// What follows from those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// By when a rule wants it done. That never withdraws it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule_deadline: Option<Stamp>,
    pub eligible: Option<Stamp>,
    pub started: Option<Stamp>,
    pub promised: Option<Stamp>,
    /// The plan has no slot for it by the promised time.
    pub at_risk: bool,
    /// It must end by then, and so start by `last_start`.
    pub deadline: Option<Stamp>,
    pub last_start: Option<Stamp>,
    pub planned: Option<Stamp>,
    pub planned_nodes: Option<String>,
    /// If nothing more arrives, and every job takes its predicted time.
    pub likely_start: Option<Stamp>,
    /// The running jobs on its planned nodes, the last to leave first.
    pub running: Vec<Running>,
    pub ahead_count: usize,
    /// The first of them.
    pub ahead: Vec<ahead::Ahead>,
    pub idle_nodes: Vec<idle::Idle>,
    /// What the plan weighs for it beside room.
    #[serde(default)]
    pub weighed: Vec<weighed::Weighed>,
    pub suggestions: Vec<suggest::Suggestion>,
    /// The last that it was seen to say, if Slurm schedules the job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slurm_prediction: Option<SlurmPrediction>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Running {
    #[serde(flatten)]
    pub party: Party,
    pub nodes: String,
    /// `None` if it has no time limit, or is suspended.
    pub ends_by: Option<Stamp>,
    /// The end of its guaranteed runtime, if the waiting job is to preempt it then.
    pub preemptible_from: Option<Stamp>,
}

pub fn why(chronicle: &dyn Chronicle, caller: &Caller, name: &str) -> Result<Why, InquiryError> {
    let (found, index) = named_job(chronicle, name)?;
    let state = chronicle.state();
    let sight = &state.sight(caller);
    let view = sight.job(state.view(found.id).unwrap_or(found.clone()));
    let view = view.ok_or_else(|| InquiryError::NotFound(format!("there is no job {name}")))?;
    let mut why = Why {
        party: Party::new(job_label(&found), view.id, &view.spec),
        now: state.now().into(),
        state: state_name(view.status()).to_owned(),
        started: view.run.as_ref().map(|run| run.started.into()),
        rules: RuleNote::all_of(&view.spec),
        ..Why::default()
    };
    let (Some(job), Phase::Waiting { reason, planned, detail, .. }) =
        (state.job(view.id), &view.phase)
    else {
        return Ok(why);
    };
    if chronicle.is_foreign() {
        let entries = chronicle.entries_about(&duly_core::Subject::Job(job.id))?;
        why.slurm_prediction = SlurmPrediction::all_of(job.id, &entries).pop();
        why.reason = why.slurm_prediction.as_ref().map(|it| it.reason.clone());
        why.promised = job.promise.as_ref().map(|promise| promise.by.into());
        why.waits_for = Some(WAITS_UNDER_SLURM.to_owned());
        return Ok(why);
    }
    let detail = detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
    why.reason = Some(reason_of(&view).to_string());
    why.eligible = view.eligible.map(Into::into);
    why.promised = job.promise.as_ref().map(|promise| promise.by.into());
    why.at_risk = job.promise.as_ref().is_some_and(|promise| promise.is_at_risk);
    why.deadline = job.spec.timing.as_ref().and_then(|it| it.deadline).map(Into::into);
    why.notes = consequences(&view, job.promise.as_ref().map(|promise| promise.by));
    why.rule_deadline =
        job.spec.treatment.as_ref().and_then(|it| it.deadline(job.submitted)).map(Into::into);
    why.last_start = job.last_start().map(Into::into);
    why.planned = planned.as_ref().and_then(|it| it.start).map(Into::into);
    why.planned_nodes = planned.as_ref().map(|it| fold_hosts(&it.nodes));
    let slot = state.jobs_from(job.id).next().and_then(|(_, slot)| slot);
    let (running, all_gone) = slot.map(|slot| running::awaited(state, job, slot)).unzip();
    why.running = running.unwrap_or_default();
    let is_queued = matches!(reason, Reason::Resources | Reason::Priority);
    let is_delayed = slot.zip(all_gone).is_none_or(|(slot, gone)| slot.start > gone);
    if view.eligible.is_some_and(|since| since <= state.now()) {
        let all = ahead::all(state, job, slot, is_queued && is_delayed);
        why.ahead_count = all.len();
        why.ahead = ahead::explain(state, job, &all[..all.len().min(MOST_NAMED)]);
        let awaits_nodes = is_queued
            || matches!(reason, Reason::NodesUnavailable | Reason::Reserved | Reason::Maintenance);
        why.idle_nodes = idle::explain(state, job, awaits_nodes);
    }
    why.conceal(sight);
    why.weighed = weighed::all(state, sight, job, is_queued);
    let closer =
        || weighed::by_choice(state, sight, job).or_else(|| why.in_the_way(&view, is_delayed));
    let closer = is_queued.then(closer).flatten();
    why.waits_for = Some(closer.unwrap_or_else(|| waits_for(*reason, &view)) + &detail);
    (why.likely_start, why.suggestions) = suggest::sooner(state, sight, job, index);
    Ok(why)
}

impl Why {
    fn conceal(&mut self, sight: &Sight) {
        self.running.iter_mut().for_each(|it| it.party.conceal(sight));
        self.ahead.iter_mut().for_each(|it| it.party.conceal(sight));
        self.idle_nodes.retain(|_| !sight.hides(Private::Nodes));
        for idle in &mut self.idle_nodes {
            match &mut idle.held {
                idle::Held::Job { party, .. } => party.conceal(sight),
                idle::Held::Reservation { name, .. } => {
                    name.take_if(|it| !sight.sees_reservation(it));
                }
                _ => {}
            }
        }
    }

    /// Slurm's reasons go by rank, which neither a promise nor a guaranteed runtime follows.
    fn in_the_way(&self, job: &JobView, is_delayed: bool) -> Option<String> {
        let guest = self.running.first().filter(|it| it.preemptible_from.is_some() && !is_delayed);
        Some(match (self.ahead.first(), guest) {
            (Some(first), _) if first.factor == ahead::Factor::Promise => {
                format!("behind {}, which goes first under a promise", first.party.words())
            }
            (None, Some(guest)) => {
                format!("for the guaranteed runtime of {} to end", guest.party.words())
            }
            (None, None) if self.promised.is_some() && self.planned_nodes.is_some() => {
                waits_for(Reason::Resources, job)
            }
            _ => return None,
        })
    }
}

fn is_over_flood_cap(job: &JobView) -> bool {
    let Phase::Waiting { detail: Some(detail), .. } = &job.phase else { return false };
    let Detail::Breach(breach) = &**detail else { return false };
    job.spec.fair_terms().and_then(|it| it.flood_cap.as_ref()).is_some_and(|cap| {
        cap.counting.holder(&job.spec) == breach.holder
            && (&cap.measure, cap.limit) == (&breach.measure, breach.limit)
    })
}

fn waits_for(reason: Reason, job: &JobView) -> String {
    let targets = || {
        let terms = job.dependency.iter().flat_map(|it| &it.terms);
        let unmet = terms.filter(|term| !matches!(term.verdict, duly_core::Verdict::Met(_)));
        let labels = unmet.take(MOST_NAMED).map(|term| match term.target {
            Target::Job(id) | Target::Array(id) => format!("job {id}"),
            Target::Task(id, index) => format!("job {id}_{index}"),
        });
        let namesake = job.dependency.as_ref().is_some_and(|it| it.singleton);
        let all: Vec<_> =
            labels.chain(namesake.then(|| "an earlier job of its name".to_owned())).collect();
        if all.is_empty() {
            "a delay after another job's start".to_owned()
        } else {
            crate::prose::listed(&all)
        }
    };
    match reason {
        Reason::Resources => "for resources: it is next, and what it needs is in use".to_owned(),
        Reason::Priority => "behind jobs that outrank it or hold a promise".to_owned(),
        Reason::Held(duly_core::Hold::User) => "because its owner has held it".to_owned(),
        Reason::Held(_) => "because an operator has held it".to_owned(),
        Reason::BeginTime => "for its begin time".to_owned(),
        Reason::Dependency => format!("for its dependency on {}", targets()),
        Reason::DependencyFailed => {
            format!("in vain: its dependency on {} can never hold", targets())
        }
        Reason::ArrayThrottle => {
            "because its array runs as many tasks as its throttle allows".to_owned()
        }
        Reason::TooLong => "in vain: its time limit is over its partition's".to_owned(),
        Reason::TooWide => "in vain: its partition could not hold it even if idle".to_owned(),
        Reason::NodesUnavailable => "for nodes that it needs".to_owned(),
        Reason::OverLimit if is_over_flood_cap(job) => {
            "because others wait, and it is over a cap on floods".to_owned()
        }
        Reason::OverLimit => "because of a limit".to_owned(),
        Reason::Licences => "for licences that are in use".to_owned(),
        Reason::ReservationAhead => "for its reservation to begin".to_owned(),
        Reason::ReservationGone => "in vain: its reservation is over, or was deleted".to_owned(),
        Reason::Reserved => "for reserved nodes".to_owned(),
        Reason::Maintenance => "because of maintenance".to_owned(),
        Reason::PartitionDown => "because its partition starts no jobs now".to_owned(),
    }
}
