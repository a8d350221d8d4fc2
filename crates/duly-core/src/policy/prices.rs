//! Prices and budgets.
//!
//! The comments on keys are the schema's descriptions, and so the reference's.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use toml::Spanned;

use super::value::spelling::*;
use super::value::{Names, Proportion};
use super::window::Window;
use crate::{Money, Name, Resource, Span, Time};

const MOST_PRICES: usize = 200;
const MOST_BUDGETS: usize = 2000;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CostKeys {
    /// What follows amounts in reports, as in `"EUR"`. Up to 16 characters.
    #[schemars(with = "Option<String>")]
    currency: Option<Spanned<String>>,
    /// A job may ask for the cheapest start that meets its deadline. The default is true.
    cheapest: Option<bool>,
    /// Up to 200. For each resource the last price that applies holds, times each factor that does.
    #[serde(default)]
    #[schemars(with = "Option<Vec<Price>>")]
    price: Vec<Spanned<Price>>,
    /// Up to 2,000.
    #[serde(default)]
    #[schemars(with = "Option<Vec<Budget>>")]
    budget: Vec<Spanned<Budget>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// `cpu`, `memory` (a GiB), `node`, `gpu`, `licence:NAME` or a counted resource. A share of a
    /// GPU costs its part of the GPU. A factor that names none is for all.
    pub resource: Option<String>,
    /// For one unit.
    pub per_hour: Option<Amount>,
    /// In the place of `per_hour`: multiplies the price, as `0.5` does for half.
    pub factor: Option<Amount>,
    /// Only on these GPU types, classes of node or features.
    pub hardware: Option<Names>,
    /// Only for jobs of these QOS.
    pub qos: Option<Names>,
    /// Only at these times.
    pub(super) during: Option<Window>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    /// It counts the jobs of this account, and of those beneath it.
    pub account: String,
    /// For one period.
    pub amount: Amount,
    /// By the calendar, in the policy's time zone. The default is `month`.
    #[serde(default)]
    pub period: BudgetPeriod,
    /// From this part on, submitters are warned. The default is 80%.
    warn_at: Option<Proportion>,
    /// A job is refused if what is left could not cover it. The default is false.
    #[serde(default)]
    pub refuse: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BudgetPeriod {
    #[default]
    Month,
    Quarter,
    Year,
    Total,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amount(pub Money);

impl Amount {
    fn read(value: &Value) -> Result<Self, String> {
        let units = value.as_float().or(value.as_integer().map(|it| it as f64));
        let amount = units.and_then(Money::from_units).map(Self);
        amount.ok_or_else(|| format!("{value} is not a number from 0 to 10^12, such as 2.50"))
    }
}

spelled!(Amount, { "title": "number", "type": "number", "minimum": 0 });

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pricing {
    pub currency: Name,
    pub offers_cheapest: bool,
    pub prices: Vec<Price>,
    pub budgets: Vec<Budget>,
    pub(super) zone: TimeZone,
    /// In the file: of each price, and then of each budget.
    pub(super) offsets: Vec<usize>,
}

impl Default for Pricing {
    fn default() -> Self {
        let (currency, prices, budgets, offsets) = Default::default();
        Self { currency, offers_cheapest: true, prices, budgets, zone: TimeZone::UTC, offsets }
    }
}

impl CostKeys {
    /// The error has the offset of what is wrong.
    pub fn checked(self, zone: TimeZone) -> Result<Pricing, (usize, &'static str)> {
        let is_odd = |text: &str| text.chars().count() > 16 || text.chars().any(char::is_control);
        if let Some(currency) = self.currency.as_ref().filter(|it| is_odd(it.get_ref())) {
            return Err((currency.span().start, "a currency has up to 16 plain characters"));
        }
        let extra = self.price.get(MOST_PRICES).map(Spanned::span);
        if let Some(extra) = extra.or(self.budget.get(MOST_BUDGETS).map(Spanned::span)) {
            return Err((extra.start, "a policy may have 200 prices and 2,000 budgets at most"));
        }
        for price in &self.price {
            price.get_ref().check().map_err(|cause| (price.span().start, cause))?;
        }
        let has_prices = self.price.iter().any(|it| it.get_ref().per_hour.is_some());
        let first =
            self.price.first().map(Spanned::span).or(self.budget.first().map(Spanned::span));
        if let Some(first) = first.filter(|_| !has_prices) {
            return Err((first.start, "factors and budgets need a price with per_hour"));
        }
        let spans =
            self.price.iter().map(Spanned::span).chain(self.budget.iter().map(Spanned::span));
        Ok(Pricing {
            offsets: spans.map(|it| it.start).collect(),
            currency: self.currency.map(|it| it.into_inner().into()).unwrap_or_default(),
            offers_cheapest: self.cheapest.unwrap_or(true),
            prices: self.price.into_iter().map(Spanned::into_inner).collect(),
            budgets: self.budget.into_iter().map(Spanned::into_inner).collect(),
            zone,
        })
    }
}

impl Price {
    fn check(&self) -> Result<(), &'static str> {
        match (self.resource.as_deref(), self.per_hour, self.factor) {
            (_, Some(_), Some(_)) | (_, None, None) => Err("a price needs per_hour or factor"),
            (None, Some(_), _) => Err("per_hour needs a resource, such as \"cpu\" or \"gpu\""),
            (Some(crate::SHARD), ..) => Err("shards cost their part of a GPU, so price \"gpu\""),
            (Some(name), ..) if name.contains(':') && !name.starts_with("licence:") => {
                Err("name the resource alone, and its type as hardware")
            }
            _ => Ok(()),
        }
    }

    pub fn priced(&self) -> Option<Resource> {
        self.resource.as_deref().map(super::file::resource)
    }

    pub fn hours(&self) -> Option<String> {
        self.during.as_ref().map(ToString::to_string)
    }

    pub(super) fn covers(&self, hardware: &[&str], qos: &str) -> bool {
        self.qos.as_ref().is_none_or(|names| names.has(qos))
            && self.hardware.as_ref().is_none_or(|it| hardware.iter().any(|own| it.has(own)))
    }
}

impl Budget {
    pub fn warning_level(&self) -> Money {
        let part = self.warn_at.map_or(800_000, |it| it.0);
        Money((u128::from(self.amount.0.0) * u128::from(part) / 1_000_000) as u64)
    }
}

impl BudgetPeriod {
    /// The first month of the period that has this one.
    pub(crate) fn first_month(self, month: i32) -> i32 {
        match self {
            Self::Month => month,
            Self::Quarter => month - month.rem_euclid(3),
            Self::Year => month - month.rem_euclid(12),
            Self::Total => i32::MIN,
        }
    }

    /// As a policy spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Month => "month",
            Self::Quarter => "quarter",
            Self::Year => "year",
            Self::Total => "total",
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Month => "this month",
            Self::Quarter => "this quarter",
            Self::Year => "this year",
            Self::Total => "in all",
        }
    }
}

impl Pricing {
    pub fn is_set(&self) -> bool {
        !self.prices.is_empty()
    }

    /// With the currency.
    pub fn spell(&self, amount: Money) -> String {
        format!("{amount} {}", self.currency).trim_end().to_owned()
    }

    /// Counted from January of the year 0.
    pub(crate) fn month(&self, time: Time) -> i32 {
        let date = Timestamp::from_millisecond(time.0).map(|it| self.zone.to_datetime(it));
        date.map_or(0, |it| i32::from(it.year()) * 12 + i32::from(it.month()) - 1)
    }

    /// Those whose hours have this time, in the file's order.
    pub fn in_force(&self, at: Time) -> impl Iterator<Item = &Price> {
        self.prices.iter().filter(move |price| self.is_in_force(price, at))
    }

    /// When the period began that `now` is in. A total has no beginning.
    pub fn period_start(&self, period: BudgetPeriod, now: Time) -> Option<Time> {
        let month = period.first_month(self.month(now));
        let day = Date::new(i16::try_from(month / 12).ok()?, (month % 12) as i8 + 1, 1).ok()?;
        Some(Time(self.zone.to_timestamp(day.at(0, 0, 0, 0)).ok()?.as_millisecond()))
    }

    pub fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or("UTC")
    }

    pub fn is_in_force(&self, price: &Price, at: Time) -> bool {
        price.during.as_ref().is_none_or(|window| window.is_open(&self.zone, at))
    }

    pub fn next_change(&self, after: Time) -> Option<Time> {
        let windows = self.prices.iter().filter_map(|price| price.during.as_ref());
        windows.filter_map(|window| window.next_change(&self.zone, after)).min()
    }

    /// The next start at which a run of this length begins or ends on a change of price. The cost is
    /// linear between two of these, so the cheapest start is one of them.
    pub(crate) fn next_turn(&self, after: Time, length: Span) -> Option<Time> {
        let ending = self.next_change(after + length).map(|change| change - length);
        self.next_change(after).into_iter().chain(ending).min()
    }
}
