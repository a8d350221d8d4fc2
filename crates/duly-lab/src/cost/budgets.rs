//! How each budget stands in its present period.

use duly_core::{BudgetUse, Caller, Private, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Sum, pricing};
use crate::Stamp;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Budgets {
    pub as_of: Stamp,
    pub has_prices: bool,
    pub currency: String,
    /// Some may be kept from the caller.
    pub is_partial: bool,
    /// In the policy's order.
    pub budgets: Vec<BudgetRow>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BudgetRow {
    /// With those beneath it.
    pub account: String,
    /// `month`, `quarter`, `year` or `total`.
    pub period: String,
    /// When the present period began. A total has no beginning.
    pub since: Option<Stamp>,
    pub amount: Sum,
    pub warn_at: Sum,
    /// For attempts that have ended in the period.
    pub billed: Sum,
    /// For those that run, so far.
    pub running: Sum,
    pub left: Sum,
    /// `within`, `warning` or `spent`.
    pub state: String,
    /// A job that what is left could not cover is refused.
    pub refuses: bool,
}

impl Budgets {
    pub fn of(state: &State, caller: &Caller) -> Self {
        let (now, sight, pricing) = (state.now(), state.sight(caller), pricing(state));
        let row = |it: BudgetUse| BudgetRow {
            period: it.budget.period.name().to_owned(),
            since: pricing.period_start(it.budget.period, now).map(Stamp),
            amount: Sum(it.budget.amount.0),
            warn_at: Sum(it.budget.warning_level()),
            billed: Sum(it.spent),
            running: Sum(it.running),
            left: Sum(it.left()),
            state: it.level().word().to_owned(),
            refuses: it.budget.refuse,
            account: it.budget.account,
        };
        let all = state.budgets(now).into_iter();
        Self {
            as_of: Stamp(now),
            has_prices: pricing.is_set(),
            currency: pricing.currency.to_string(),
            is_partial: sight.hides_any(&[Private::Usage, Private::Accounts]),
            budgets: all.filter(|it| sight.sees_usage(&it.budget.account, None)).map(row).collect(),
        }
    }
}

impl BudgetRow {
    /// From 0, and over 1 once it is overspent.
    pub fn part_used(&self) -> f64 {
        let used = (self.billed.0 + self.running.0).as_units();
        if self.amount.0.0 == 0 { 1.0 } else { used / self.amount.0.as_units() }
    }
}
