//! No job starts where and when it would cost more than its cap.

use duly_core::{
    Allocation, GPU, Limit, Money, NORMAL_QOS, Name, Node, Price, SHARD, Share, Span, Time,
};

use super::jobs::Job;
use super::shards::Seat;
use super::site::Site;
use super::wants::class_of;

/// Past so many changes of price in one run, the scheduler only estimates.
const MOST_CHANGES: usize = 1000;
/// The scheduler rounds shares and factors down, each by a millionth at most.
const ROUNDING: f64 = 1e-3;

/// So many units of one resource, as prices name it, on hardware that goes by these names.
struct Item {
    resource: String,
    units: f64,
    hardware: Vec<String>,
}

fn items_on(node: &Node, share: &Share) -> Vec<Item> {
    let seat = Seat::of(node, share);
    let pools = || share.pools.iter().map(|it| (&node.pools[it.pool as usize], it.count));
    let whole_gpus = pools().map(|(pool, _)| pool).filter(|pool| *pool.name == *GPU);
    let mut gpus = seat.iter().map(|it| &node.pools[it.gpu_pool]).chain(whole_gpus);
    let gpu_type = gpus.find_map(|pool| pool.kind.as_ref());
    let item = |resource: &str, units, kind: Option<&Name>| {
        let names = node.features.iter().chain(kind.or(gpu_type)).map(Name::to_string);
        let hardware = names.chain([class_of(node)]).collect();
        Item { resource: resource.to_owned(), units, hardware }
    };
    let counted =
        pools().map(|(pool, count)| match seat.as_ref().filter(|_| *pool.name == *SHARD) {
            Some(seat) => item(GPU, seat.shards as f64 / seat.most as f64, None),
            None => item(&pool.name, count as f64, pool.kind.as_ref()),
        });
    let basics =
        [("node", 1.0), ("cpu", share.cpus.into()), ("memory", share.memory_mib as f64 / 1024.0)];
    counted.chain(basics.map(|(resource, units)| item(resource, units, None))).collect()
}

/// The last price that applies, times each factor that does.
fn hourly(item: &Item, qos: &str, in_force: &[&Price]) -> f64 {
    let applies = |price: &&&Price| {
        price.resource.as_ref().is_none_or(|it| *it == item.resource)
            && price.qos.as_ref().is_none_or(|names| names.has(qos))
            && price.hardware.as_ref().is_none_or(|it| item.hardware.iter().any(|own| it.has(own)))
    };
    let own = in_force.iter().filter(applies);
    let each = own.clone().rev().find_map(|it| it.per_hour).map_or(0.0, |it| it.0.as_units());
    own.filter_map(|it| it.factor).fold(each * item.units, |rate, it| rate * it.0.as_units())
}

/// In whole units of the currency. It is `None` if prices change too often to tell.
fn cost(site: &Site, job: &Job, held: &Allocation, from: Time, length: Span) -> Option<f64> {
    let (cluster, pricing) = (&site.cluster, &site.policy.economy.cost);
    let on_nodes = held.shares.iter().flat_map(|it| items_on(&cluster.nodes[it.node.index()], it));
    let licences = held.licences.iter().map(|it| Item {
        resource: format!("licence:{}", cluster.licences[it.pool as usize].name),
        units: it.count as f64,
        hardware: Vec::new(),
    });
    let items: Vec<_> = on_nodes.chain(licences).collect();
    let qos = job.spec.qos.as_deref().unwrap_or(NORMAL_QOS);
    let (mut time, until, mut sum) = (from, from + length, 0.0);
    for _ in 0..MOST_CHANGES {
        let end = pricing.next_change(time).map_or(until, |change| change.min(until));
        let in_force: Vec<_> = pricing.in_force(time).collect();
        let rate: f64 = items.iter().map(|item| hourly(item, qos, &in_force)).sum();
        sum += rate * (end - time).0 as f64 / Span::minutes(60).0 as f64;
        if end == until {
            return Some(sum);
        }
        time = end;
    }
    None
}

/// A pass comes a little after the start that was `planned`, so the price of either will do.
pub fn check(
    site: &Site,
    job: &Job,
    held: &Allocation,
    (planned, now): (Time, Time),
) -> Result<(), String> {
    let pricing = &site.policy.economy.cost;
    let Some(cap) = job.request.wants().max_cost.filter(|_| !pricing.prices.is_empty()) else {
        return Ok(());
    };
    let Limit::Finite(limit) = job.request.time_limit() else {
        return Err("it has a cap on cost, and no time limit".to_owned());
    };
    let at = |start| cost(site, job, held, start, limit).unwrap_or(0.0);
    let least = at(now).min(at(planned));
    if least * (1.0 - ROUNDING) <= Money(cap.0.saturating_add(1)).as_units() {
        return Ok(());
    }
    Err(format!("at its time limit it costs {least:.2}, and its cap is {cap}"))
}
