//! A policy's sections on packing, slices, bandwidth, hardware, data and cost, as a diff shows them.

use duly_core::{Aligned, Economy, Excess, Length, Pricing, Time, align};

use crate::cost::{PriceRow, Sum};
use crate::rough_length;

pub(super) fn settings(economy: &Economy) -> Vec<(&'static str, String)> {
    let Economy { packing, slices, bandwidth, hardware, data, gpu_memory, cost } = economy;
    let length = |it: Length| rough_length(it.0);
    let excess = |it: Excess| format!("{it:?}").to_lowercase();
    vec![
        ("packing.enabled", economy.packs().to_string()),
        ("packing.moves", packing.moves.to_string()),
        ("packing.move_every", length(packing.move_every)),
        ("packing.move_budget", format!("{}%", f64::from(packing.move_budget.0) / 10_000.0)),
        ("slices.enabled", slices.enabled.to_string()),
        ("slices.least", length(slices.least)),
        ("slices.save", length(slices.save)),
        ("slices.restore", length(slices.restore)),
        ("bandwidth.enabled", bandwidth.enabled.to_string()),
        ("bandwidth.infer", economy.infers_bandwidth().to_string()),
        ("hardware.prefer", hardware.prefer.to_string()),
        ("hardware.speeds", economy.heeds_speeds().to_string()),
        ("hardware.keep_for_gpus", economy.keeps_for_gpus().to_string()),
        ("data.locality", data.locality.to_string()),
        ("gpu_memory.asked", excess(gpu_memory.asked)),
        ("gpu_memory.shards", excess(gpu_memory.shards)),
        ("gpu_memory.grace", length(gpu_memory.grace)),
        ("cost.currency", format!("{:?}", cost.currency)),
        ("cost.cheapest", cost.offers_cheapest.to_string()),
        ("time_zone", cost.zone_name().to_owned()),
    ]
}

/// The prices and budgets that were removed, and those that were added. The order of prices has
/// a meaning, so one that has moved is in both.
pub(super) fn cost_changes(old: &Pricing, new: &Pricing) -> (Vec<String>, Vec<String>) {
    let (old, new, mut changes) = (entries(old), entries(new), (Vec::new(), Vec::new()));
    for entry in align(&old, &new) {
        match entry {
            Aligned::Old(it) => changes.0.push(it.clone()),
            Aligned::New(it) => changes.1.push(it.clone()),
            Aligned::Both(_) => {}
        }
    }
    changes
}

fn entries(pricing: &Pricing) -> Vec<String> {
    let prices = pricing.prices.iter().map(|price| {
        let [resource, amount, terms] = PriceRow::of(pricing, price, Time(0)).cells();
        format!("price of {resource}: {amount} {terms}").trim_end().to_owned()
    });
    let budgets = pricing.budgets.iter().map(|it| {
        let (amount, level) = (Sum(it.amount.0).exact(), Sum(it.warning_level()).exact());
        let (period, refuses) = (it.period.name(), if it.refuse { ", refuses" } else { "" });
        format!("budget of {}: {amount} ({period}), warns at {level}{refuses}", it.account)
    });
    let mut budgets: Vec<_> = budgets.collect();
    budgets.sort_unstable();
    prices.chain(budgets).collect()
}
