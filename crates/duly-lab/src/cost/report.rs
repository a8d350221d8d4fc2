//! What a period's attempts have cost, in groups. An attempt counts where it ended, as in budgets.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::ControlFlow;

use duly_core::{
    BudgetPeriod, Caller, JobFilter, JobQuery, JobSpec, JobView, Money, NORMAL_QOS, Private,
    ROOT_ACCOUNT, RunView, Sight, State, Status, Time,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Sum, pricing};
use crate::{Chronicle, InquiryError, Stamp};

pub const MOST_ROWS: usize = 200_000;

/// With only these, no view is made of the jobs that wait.
const ENDED: [Status; 9] = {
    use Status::*;
    [Completed, Failed, TimedOut, Cancelled, NodeFailed, Preempted, Requeued, Deadline, OutOfMemory]
};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "CostGrouping")]
pub enum Grouping {
    #[default]
    Account,
    User,
    Job,
    Qos,
    Partition,
    Hardware,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReportQuery {
    /// Without it, the start of the month in which the period ends, in the policy's zone.
    pub since: Option<Stamp>,
    pub until: Option<Stamp>,
    pub by: Grouping,
    /// Each with those beneath it.
    pub accounts: Vec<String>,
    pub users: Vec<String>,
    pub most_rows: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CostReport {
    pub as_of: Stamp,
    pub since: Stamp,
    pub until: Option<Stamp>,
    /// Whether the policy in force has any.
    pub has_prices: bool,
    pub currency: String,
    pub by: Grouping,
    /// Some usage may be kept from the caller, and is then not counted.
    pub is_partial: bool,
    /// Of every row, listed or not.
    pub total: CostRow,
    /// Those that ended in the period, and ran under no prices.
    pub unpriced_attempts: u64,
    /// The dearest first.
    pub rows: Vec<CostRow>,
    pub rows_left_out: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct CostRow {
    /// For a job, its id. An array is one job.
    pub name: String,
    /// These three are only in a report by job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job_name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    pub attempts: u64,
    /// For attempts that have ended.
    pub billed: Sum,
    /// For those that run, so far.
    pub running: Sum,
    /// Both together.
    pub cost: Sum,
}

impl Grouping {
    pub const ALL: [Self; 6] =
        [Self::Account, Self::User, Self::Job, Self::Qos, Self::Partition, Self::Hardware];

    pub fn word(self) -> &'static str {
        match self {
            Self::Account => "account",
            Self::User => "user",
            Self::Job => "job",
            Self::Qos => "qos",
            Self::Partition => "partition",
            Self::Hardware => "hardware",
        }
    }

    fn name_of(self, job: &JobView, run: &RunView) -> String {
        match self {
            Self::Account => account_of(&job.spec).to_owned(),
            Self::User => job.spec.owner.name.to_string(),
            Self::Job => job.origin().to_string(),
            Self::Qos => job.spec.qos.as_deref().unwrap_or(NORMAL_QOS).to_owned(),
            Self::Partition => run.partition.to_string(),
            Self::Hardware => run.provenance.hardware.join(","),
        }
    }
}

fn account_of(spec: &JobSpec) -> &str {
    spec.account.as_deref().unwrap_or(ROOT_ACCOUNT)
}

/// A job's cost is usage, as `PrivateData` counts it.
pub(super) fn sees_cost(sight: &Sight, spec: &JobSpec) -> bool {
    sight.caller.owns(spec) || sight.sees_usage(account_of(spec), Some(&spec.owner.name))
}

impl ReportQuery {
    fn counts(&self, state: &State, sight: &Sight, spec: &JobSpec) -> bool {
        let account = account_of(spec);
        let is_within = |top: &String| {
            top == account || state.registry().lineage(account).any(|(name, _)| **name == **top)
        };
        let tells_of_jobs = !matches!(self.by, Grouping::Account | Grouping::User);
        (self.accounts.is_empty() || self.accounts.iter().any(is_within))
            && (self.users.is_empty() || self.users.iter().any(|it| **it == *spec.owner.name))
            && sees_cost(sight, spec)
            && (!tells_of_jobs || sight.sees_job(spec))
    }
}

impl CostRow {
    fn add(&mut self, job: &JobView, cost: Money) {
        self.attempts += 1;
        self.cost.add(cost);
        if job.ending().is_some() { &mut self.billed } else { &mut self.running }.add(cost);
    }
}

impl CostReport {
    pub fn of(
        chronicle: &dyn Chronicle,
        caller: &Caller,
        query: &ReportQuery,
    ) -> Result<Self, InquiryError> {
        let state = chronicle.state();
        let (now, sight, pricing) = (state.now(), &state.sight(caller), pricing(state));
        let until = query.until.map_or(Time::MAX, |it| it.0);
        let last = now.min(until - duly_core::Span(1));
        let month = || pricing.period_start(BudgetPeriod::Month, last).unwrap_or(last);
        let since = query.since.map_or_else(month, |it| it.0);
        let (mut rows, mut total, mut unpriced) = (BTreeMap::new(), CostRow::default(), 0);
        let mut enter = |job: &JobView, cost: Money| {
            let Some(run) = &job.run else { return 0 };
            let row = rows.entry(query.by.name_of(job, run)).or_insert_with_key(|name: &String| {
                let of_job = |text: &str| (query.by == Grouping::Job).then(|| text.to_owned());
                CostRow {
                    name: name.clone(),
                    job_name: of_job(&job.spec.name),
                    user: of_job(&job.spec.owner.name),
                    account: of_job(account_of(&job.spec)),
                    ..CostRow::default()
                }
            });
            row.add(job, cost);
            total.add(job, cost);
            rows.len()
        };
        if (since..until).contains(&now) {
            let costs = state.running_costs(now, |job| query.counts(state, sight, &job.spec));
            let ids: Vec<_> = costs.iter().map(|(job, _)| job.id).collect();
            state.views_of(&ids).zip(&costs).for_each(|(job, (_, cost))| _ = enter(&job, *cost));
        }
        let ended = JobQuery {
            filter: JobFilter { statuses: ENDED.into(), ..JobFilter::default() },
            ended_since: Some(since),
            submitted_until: query.until.map(|it| it.0),
            earlier_attempts: true,
        };
        chronicle.each_job(&ended, &mut |job| {
            let is_within = job.ending().is_some_and(|it| (since..until).contains(&it.at));
            let run =
                job.run.as_ref().filter(|_| is_within && query.counts(state, sight, &job.spec));
            match run.map(|run| run.cost) {
                Some(Some(cost)) if enter(&job, cost) > MOST_ROWS => return ControlFlow::Break(()),
                Some(None) => unpriced += 1,
                _ => {}
            }
            ControlFlow::Continue(())
        })?;
        if rows.len() > MOST_ROWS {
            let cause =
                format!("the report would have over {MOST_ROWS} rows; take a shorter period");
            return Err(InquiryError::Invalid(cause));
        }
        let mut rows: Vec<_> = rows.into_values().collect();
        rows.sort_by_key(|row| Reverse(row.cost));
        let rows_left_out = rows.len().saturating_sub(query.most_rows) as u64;
        rows.truncate(query.most_rows);
        let hides_jobs =
            sight.hides(Private::Jobs) && !matches!(query.by, Grouping::Account | Grouping::User);
        Ok(Self {
            as_of: Stamp(now),
            since: Stamp(since),
            until: query.until,
            has_prices: pricing.is_set(),
            currency: pricing.currency.to_string(),
            by: query.by,
            is_partial: hides_jobs
                || sight.hides_any(&[Private::Usage, Private::Accounts, Private::Users]),
            total: CostRow { name: "total".to_owned(), ..total },
            unpriced_attempts: unpriced,
            rows,
            rows_left_out,
        })
    }
}
