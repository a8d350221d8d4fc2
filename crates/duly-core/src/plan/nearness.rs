//! Preferring nodes that are near other jobs, or that a job likes. It never makes a job wait.

use std::collections::BTreeSet;

use super::Plan;
use crate::shape::{Distance, Offer, Offers};
use crate::{Company, NodeId, Time};

const MOST_LEVELS: usize = 8;

/// Gives each offer its distance from the jobs that are sought, as those run or are planned from
/// `start` up to `end`.
pub(super) fn measure(plan: &Plan, company: &Company, offers: &mut Offers, start: Time, end: Time) {
    let site = plan.site;
    let nodes = (0..site.cluster.nodes.len() as u32).map(NodeId);
    let sought: Vec<_> = nodes.filter(|it| plan.load(*it).attracts(company, start, end)).collect();
    let switch = |node: NodeId| site.switch_of.get(node.index()).copied().flatten();
    let switches: BTreeSet<_> = sought.iter().filter_map(|node| switch(*node)).collect();
    for offer in offers {
        offer.cost.distance = if sought.binary_search(&offer.node).is_ok() {
            Distance::SameNode
        } else if switch(offer.node).is_some_and(|it| switches.contains(&it)) {
            Distance::SameSwitch
        } else {
            Distance::Far
        };
    }
}

pub(super) fn choose_near(
    offers: &mut Offers,
    wanted: usize,
    choose: impl Fn(&mut Offers) -> bool,
) -> bool {
    choose_among(offers, |it| it.cost.distance < Distance::Far, wanted, choose)
}

/// A job that needs several nodes takes none that it likes less than it must.
pub(super) fn choose_liked(
    offers: &mut Offers,
    wanted: usize,
    choose: impl Fn(&mut Offers) -> bool,
) -> bool {
    let mut levels: BTreeSet<_> = offers.iter().map(|it| it.cost.dislike).collect();
    levels.pop_last();
    let mut levels = levels.into_iter().take(MOST_LEVELS);
    levels.any(|level| choose_among(offers, |it| it.cost.dislike <= level, wanted, &choose))
}

/// Cuts `offers` down to what `choose` takes from the good ones alone, if those will do and it gets
/// its `wanted` count of nodes as far as there are any. Otherwise it leaves them as they were.
fn choose_among(
    offers: &mut Offers,
    is_good: impl Fn(&Offer) -> bool,
    wanted: usize,
    choose: impl Fn(&mut Offers) -> bool,
) -> bool {
    let mut good = offers.clone();
    good.retain(|it| it.is_required || is_good(it));
    let will_do = good.len() >= wanted.min(offers.len()) && choose(&mut good);
    if will_do {
        *offers = good;
    }
    will_do
}
