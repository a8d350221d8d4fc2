//! The price list.

use duly_core::{Price, Pricing, State, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Sum, pricing};
use crate::Stamp;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PriceList {
    pub as_of: Stamp,
    pub currency: String,
    /// Of the prices' days and hours, and of the budgets' periods.
    pub time_zone: String,
    /// When a price next comes into force, or goes out of it.
    pub next_change: Option<Stamp>,
    /// Whether a job may ask for its cheapest start.
    pub offers_cheapest: bool,
    /// For each resource the last `per_hour` that applies holds, times each `factor` that does.
    pub prices: Vec<PriceRow>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PriceRow {
    /// A factor with none is for all.
    pub resource: Option<String>,
    /// For one unit, which for memory is a GiB.
    pub per_hour: Option<Sum>,
    pub factor: Option<Sum>,
    pub hardware: Option<Vec<String>>,
    pub qos: Option<Vec<String>>,
    pub during: Option<String>,
    pub in_force: bool,
}

impl PriceList {
    pub fn of(state: &State) -> Self {
        let (now, pricing) = (state.now(), pricing(state));
        Self {
            as_of: Stamp(now),
            currency: pricing.currency.to_string(),
            time_zone: pricing.zone_name().to_owned(),
            next_change: pricing.next_change(now).map(Stamp),
            offers_cheapest: pricing.is_set() && pricing.offers_cheapest,
            prices: pricing.prices.iter().map(|it| PriceRow::of(pricing, it, now)).collect(),
        }
    }
}

impl PriceRow {
    pub(crate) fn of(pricing: &Pricing, price: &Price, now: Time) -> Self {
        Self {
            resource: price.resource.clone(),
            per_hour: price.per_hour.map(|it| Sum(it.0)),
            factor: price.factor.map(|it| Sum(it.0)),
            hardware: price.hardware.as_ref().map(|it| it.0.clone()),
            qos: price.qos.as_ref().map(|it| it.0.clone()),
            during: price.hours(),
            in_force: pricing.is_in_force(price, now),
        }
    }

    /// What it is for, how much it is, and where it applies.
    pub fn cells(&self) -> [String; 3] {
        let resource = match self.resource.as_deref() {
            Some("memory") => "memory (GiB)",
            other => other.unwrap_or("everything"),
        };
        let amount = match self.per_hour {
            Some(price) => format!("{} an hour", price.exact()),
            None => format!("times {}", self.factor.unwrap_or_default().exact()),
        };
        let terms = [
            self.hardware.as_ref().map(|names| format!("on {}", names.join(" or "))),
            self.qos.as_ref().map(|names| format!("in QOS {}", names.join(" or "))),
            self.during.clone(),
        ];
        [resource.to_owned(), amount, Vec::from_iter(terms.into_iter().flatten()).join(", ")]
    }
}
