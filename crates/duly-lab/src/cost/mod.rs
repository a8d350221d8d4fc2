//! What jobs have cost and will, and how budgets stand: the documents of `duly cost`.

mod bill;
mod budgets;
mod export;
mod prices;
mod report;
mod text;

use std::borrow::Cow;
use std::fmt;

pub use bill::{Bill, JobCost, outlook_lines};
pub use budgets::{BudgetRow, Budgets};
use duly_core::{Caller, Money, Pricing, State};
pub use prices::{PriceList, PriceRow};
pub use report::{CostReport, CostRow, Grouping, MOST_ROWS, ReportQuery};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::inquiry::document;
use crate::{Chronicle, InquiryError};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum CostQuery {
    Report(ReportQuery),
    /// `JOB`, a whole array, or `JOB_INDEX`.
    Job(String),
    Budgets,
    Prices,
}

impl CostQuery {
    pub(crate) fn answer(
        &self,
        chronicle: &dyn Chronicle,
        caller: &Caller,
    ) -> Result<Vec<u8>, InquiryError> {
        match self {
            Self::Report(query) => document(CostReport::of(chronicle, caller, query)?),
            Self::Job(job) => document(Bill::of(chronicle, caller, job)?),
            Self::Budgets => document(Budgets::of(chronicle.state(), caller)),
            Self::Prices => document(PriceList::of(chronicle.state())),
        }
    }
}

/// In a document it is a number, in whole units of the currency.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sum(pub Money);

impl Sum {
    pub fn with(self, currency: &str) -> String {
        format!("{self} {currency}").trim_end().to_owned()
    }

    /// With every digit, as a price needs, and at least two after the point.
    pub fn exact(self) -> String {
        let text = format!("{}.{:06}", self.0.0 / Money::UNIT, self.0.0 % Money::UNIT);
        text[..text.trim_end_matches('0').len().max(text.len() - 4)].to_owned()
    }

    fn add(&mut self, amount: Money) {
        self.0 = self.0 + amount;
    }
}

impl fmt::Display for Sum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Sum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.0.as_units())
    }
}

impl<'de> Deserialize<'de> for Sum {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let millionths = f64::deserialize(deserializer)? * Money::UNIT as f64;
        Ok(Self(Money(millionths.round() as u64)))
    }
}

impl JsonSchema for Sum {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Sum".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "number", "minimum": 0})
    }
}

fn pricing(state: &State) -> &Pricing {
    &state.policy().economy.cost
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_keeps_every_digit_in_a_document_and_in_a_price() {
        for (millionths, exact) in [(0, "0.00"), (12_500, "0.0125"), (10_100_001, "10.100001")] {
            let sum = Sum(Money(millionths));
            let json = serde_json::to_string(&sum).unwrap();
            assert_eq!((serde_json::from_str(&json).ok(), &*sum.exact()), (Some(sum), exact));
        }
    }
}
