//! Working out what resources cost over a stretch of time.

use std::collections::BTreeMap;

use super::Pricing;
use crate::{Money, Resource, Span, Time};

/// Past so many changes of price, the rest of a stretch costs what it has so far on average.
const MOST_CHANGES: usize = 1000;
const HOUR: Span = Span::minutes(60);

/// Some of one resource on one node, or of a licence.
pub(crate) struct Item<'a> {
    pub resource: Resource,
    /// In millionths of the unit that is priced.
    pub amount: u64,
    /// The names that its hardware goes by.
    pub hardware: Vec<&'a str>,
}

/// Which prices are in force when. Reading the calendar is most of a bill's work, so many bills share one.
pub(crate) struct Tariff<'a> {
    pricing: &'a Pricing,
    /// What each price is for.
    resources: Vec<Option<Resource>>,
    from: Time,
    /// Each has its end, and says of each price whether it is in force.
    spells: Vec<(Time, Vec<bool>)>,
}

impl Pricing {
    pub(crate) fn tariff(&self, from: Time, until: Time) -> Tariff<'_> {
        let (mut spells, mut time) = (Vec::new(), from);
        while time < until && spells.len() < MOST_CHANGES {
            let end = self.next_change(time).unwrap_or(Time::MAX);
            spells.push((end, self.prices.iter().map(|it| self.is_in_force(it, time)).collect()));
            time = end;
        }
        let resources = self.prices.iter().map(|price| price.priced()).collect();
        Tariff { pricing: self, resources, from, spells }
    }
}

impl Tariff<'_> {
    /// It reads the calendar again for a stretch that it does not cover.
    pub fn cost(&self, items: &[Item], qos: &str, from: Time, until: Time) -> Money {
        if until <= from {
            return Money(0);
        }
        let reach = self.spells.last().map_or(self.from, |(end, _)| *end);
        let is_whole = self.from <= from && until <= reach;
        if is_whole || (from == self.from && self.spells.len() == MOST_CHANGES) {
            return self.sum(&self.by_prices(items, qos), from, until);
        }
        self.pricing.tariff(from, until).cost(items, qos, from, until)
    }

    /// The amounts, by the positions of the prices that apply to them.
    fn by_prices(&self, items: &[Item], qos: &str) -> BTreeMap<Vec<usize>, u128> {
        let mut amounts = BTreeMap::new();
        for item in items {
            let applies = |at: &usize| {
                self.resources[*at].as_ref().is_none_or(|it| *it == item.resource)
                    && self.pricing.prices[*at].covers(&item.hardware, qos)
            };
            let prices: Vec<_> = (0..self.resources.len()).filter(applies).collect();
            *amounts.entry(prices).or_default() += u128::from(item.amount);
        }
        amounts
    }

    fn sum(&self, amounts: &BTreeMap<Vec<usize>, u128>, from: Time, until: Time) -> Money {
        let (mut time, mut sum) = (from, 0_u128);
        let first = self.spells.partition_point(|(end, _)| *end <= from);
        for (end, in_force) in &self.spells[first..] {
            let each = amounts.iter().map(|(own, amount)| self.hourly(own, in_force, *amount));
            let (hourly, end) = (each.fold(0, u128::saturating_add), until.min(*end));
            sum = sum.saturating_add(hourly.saturating_mul((end - time).0 as u128));
            time = end;
            if time == until {
                break;
            }
        }
        if time < until {
            sum = (sum / (time - from).0 as u128).saturating_mul((until - from).0 as u128);
        }
        Money((sum / (HOUR.0 as u128 * u128::from(Money::UNIT))).try_into().unwrap_or(u64::MAX))
    }

    /// In millionths of [`Money`]'s own unit.
    fn hourly(&self, own: &[usize], in_force: &[bool], amount: u128) -> u128 {
        let prices = own.iter().filter(|at| in_force[**at]).map(|at| &self.pricing.prices[*at]);
        let each = prices.clone().rev().find_map(|price| price.per_hour).map_or(0, |it| it.0.0);
        let factors = prices.filter_map(|price| price.factor);
        factors.fold(amount.saturating_mul(each.into()), |rate, factor| {
            rate.saturating_mul(factor.0.0.into()) / u128::from(Money::UNIT)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Policy;

    #[test]
    fn a_shared_tariff_bills_as_a_fresh_one_does_however_long_the_stretch() {
        let text = "name = 'p'\nextends = 'easy'\n[cost]\nprice = [\
            { resource = 'cpu', per_hour = 1 }, { factor = 0.5, during = { hours = '00:00-12:00' } }]";
        let policy = Policy::parse(text).unwrap();
        let items = [Item { resource: Resource::Cpu, amount: Money::UNIT, hardware: Vec::new() }];
        let hour = |count: i64| Time(count * HOUR.0);
        for (from, until, units) in [(6, 18, 9), (30, 54, 18), (5, 5, 0), (0, 24_000, 18_000)] {
            for (first, last) in [(from, until), (0, 48), (40, 41), (0, 0)] {
                let tariff = policy.economy.cost.tariff(hour(first), hour(last));
                let cost = tariff.cost(&items, "normal", hour(from), hour(until));
                assert_eq!(cost, Money(units * Money::UNIT), "{from} {until} {first} {last}");
            }
        }
    }
}
