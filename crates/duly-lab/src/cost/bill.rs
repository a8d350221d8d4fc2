//! One job's cost: what it has been billed, and the estimate for what waits or runs.

use duly_core::{
    Caller, CostOutlook, JobFilter, JobQuery, JobView, Money, Request, Sight, State, Time,
};
use duly_slurm::report::Named;
use duly_slurm::syntax::state_name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::report::sees_cost;
use super::{Sum, pricing};
use crate::card::no_such_job;
use crate::{Chronicle, InquiryError, Stamp};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JobCost {
    pub currency: String,
    /// For attempts that have ended.
    pub billed: Sum,
    /// For those that run, so far.
    pub running: Sum,
    /// For the whole of each attempt that runs, and the next of each task that waits.
    pub estimate: Option<Estimate>,
    /// For one attempt of one task.
    pub max_cost: Option<Sum>,
    /// It asked for the cheapest start that meets its deadline.
    pub cheapest: bool,
    /// Of budgets that it counts towards, while it waits or runs.
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "CostEstimate")]
pub struct Estimate {
    /// For its predicted run time, where and when it is expected to run.
    pub likely: Sum,
    /// At its time limit, on its cheapest hardware at the best time of the coming week.
    pub least_at_limit: Option<Sum>,
    /// On its dearest hardware at the worst time.
    pub most_at_limit: Option<Sum>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Bill {
    pub job: String,
    pub name: String,
    pub as_of: Stamp,
    /// Whether the policy in force has any.
    pub has_prices: bool,
    /// There is none for a job that has met no prices.
    pub cost: Option<JobCost>,
    /// In the order of their starts.
    pub attempts: Vec<BilledAttempt>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BilledAttempt {
    pub job: String,
    pub attempt: u32,
    pub state: String,
    pub started: Stamp,
    pub ended: Option<Stamp>,
    /// Its GPU types, or else the classes of its nodes.
    pub hardware: Vec<String>,
    /// So far, if it runs. There is none if it ran under no prices.
    pub cost: Option<Sum>,
}

fn cost_of(state: &State, record: &JobView) -> Option<Money> {
    match record.ending() {
        Some(_) => record.run.as_ref()?.cost,
        None => state.cost_so_far(state.job(record.id)?, state.now()),
    }
}

impl JobCost {
    /// Takes a job's records and earlier attempts. There is none if they have met no prices, or
    /// if their cost is private.
    pub fn of(state: &State, sight: &Sight, records: &[&JobView]) -> Option<Self> {
        let last = records.last().filter(|it| sees_cost(sight, &it.spec))?;
        let live = records.iter().filter(|it| it.ending().is_none()).map(|it| (it.id, None));
        let outlook = state.cost_outlook(sight.caller, &Vec::from_iter(live), state.now());
        let (mut is_priced, nothing) =
            (outlook.is_some(), || Self::nothing(&pricing(state).currency));
        let mut cost = outlook.as_ref().map_or_else(nothing, Self::from).asked_as(&last.request);
        for (record, amount) in records.iter().filter_map(|it| Some((it, cost_of(state, it)?))) {
            is_priced = true;
            if record.ending().is_some() { &mut cost.billed } else { &mut cost.running }
                .add(amount);
        }
        is_priced.then_some(cost)
    }

    pub(crate) fn asked_as(self, request: &Request) -> Self {
        let wants = request.wants();
        Self { max_cost: wants.max_cost.map(Sum), cheapest: wants.seeks_cheapest, ..self }
    }

    fn nothing(currency: &str) -> Self {
        let (billed, running, estimate, max_cost, cheapest, warnings) = Default::default();
        let currency = currency.to_owned();
        Self { currency, billed, running, estimate, max_cost, cheapest, warnings }
    }

    /// As a card has them, without the warnings.
    pub fn lines(&self) -> Vec<String> {
        let spell = |sum: Sum| sum.with(&self.currency);
        let is_billed = self.billed.0 > Money(0) || self.estimate.is_none();
        let lines = [
            is_billed.then(|| format!("{} billed", spell(self.billed))),
            (self.running.0 > Money(0))
                .then(|| format!("{} so far for what runs", spell(self.running))),
            self.estimate.map(|it| format!("likely {}", it.words(&self.currency))),
            self.max_cost.map(|cap| format!("capped at {} an attempt", spell(cap))),
            self.cheapest.then(|| "it asked for the cheapest start that meets its deadline".into()),
        ];
        lines.into_iter().flatten().collect()
    }

    /// What a submitter is told. `subject` is what to call the job.
    pub fn receipt(&self, subject: &str) -> Vec<String> {
        let estimate = self.estimate.map(|it| it.words(&self.currency));
        let estimate = estimate.map(|it| format!("{subject} likely cost {it}"));
        estimate.into_iter().chain(self.warnings.iter().cloned()).collect()
    }
}

impl From<&CostOutlook> for JobCost {
    fn from(CostOutlook { currency, estimate, warnings }: &CostOutlook) -> Self {
        let (least, most) = estimate.at_limit.map(|it| (Sum(it.0), Sum(it.1))).unzip();
        let likely = Sum(estimate.likely);
        Self {
            estimate: Some(Estimate { likely, least_at_limit: least, most_at_limit: most }),
            warnings: warnings.iter().map(ToString::to_string).collect(),
            ..Self::nothing(currency)
        }
    }
}

/// For a job that was only tried.
pub fn outlook_lines(outlook: Option<&CostOutlook>) -> Vec<String> {
    outlook.map(|it| JobCost::from(it).receipt("it would")).unwrap_or_default()
}

impl Estimate {
    fn words(self, currency: &str) -> String {
        let at_limit = match self.least_at_limit.zip(self.most_at_limit) {
            None => "it has no time limit".to_owned(),
            Some((least, most)) if least.to_string() == most.to_string() => {
                format!("{most} at its time limit")
            }
            Some((least, most)) => format!("{least} to {most} at its time limit"),
        };
        format!("{} ({at_limit})", self.likely.with(currency))
    }
}

impl Bill {
    pub fn of(chronicle: &dyn Chronicle, caller: &Caller, job: &str) -> Result<Self, InquiryError> {
        let named = Named::parse(job).map_err(|cause| InquiryError::Invalid(cause.to_string()))?;
        let state = chronicle.state();
        let sight = &state.sight(caller);
        let mut records = chronicle.jobs(&JobQuery {
            filter: JobFilter { jobs: vec![named.job.clone()], ..JobFilter::default() },
            ended_since: Some(Time::MIN),
            submitted_until: None,
            earlier_attempts: true,
        })?;
        records.retain(|it| !named.mistakes(it) && sight.sees_job(&it.spec));
        records.sort_by_key(|it| (it.run.as_ref().map_or(Time::MAX, |run| run.started), it.id));
        let unknown = || InquiryError::NotFound(no_such_job(chronicle, &named.spell()));
        let spec = &records.first().ok_or_else(unknown)?.spec;
        if !sees_cost(sight, spec) {
            return Err(InquiryError::Denied("what another user's job costs is private".into()));
        }
        let attempt = |record: &JobView| {
            let run = record.run.as_ref()?;
            Some(BilledAttempt {
                job: Named::of(record).spell(),
                attempt: run.attempt,
                state: state_name(record.status()).into(),
                started: Stamp(run.started),
                ended: record.ending().map(|it| Stamp(it.at)),
                hardware: run.provenance.hardware.iter().map(ToString::to_string).collect(),
                cost: cost_of(state, record).map(Sum),
            })
        };
        Ok(Self {
            job: named.spell(),
            name: spec.name.to_string(),
            as_of: Stamp(state.now()),
            has_prices: pricing(state).is_set(),
            cost: JobCost::of(state, sight, &Vec::from_iter(&records)),
            attempts: records.iter().filter_map(attempt).collect(),
        })
    }
}
