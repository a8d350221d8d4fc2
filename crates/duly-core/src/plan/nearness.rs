//! Preferring nodes that are near other jobs. It never makes a job wait.

use std::collections::BTreeSet;

use super::Plan;
use crate::shape::{Distance, Offers};
use crate::{Company, NodeId, Time};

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

/// Cuts `offers` down to what `choose` takes from the near ones alone, if those will do and it gets
/// its `wanted` count of nodes as far as there are any. Otherwise it leaves them as they were.
pub(super) fn choose_near(
    offers: &mut Offers,
    wanted: usize,
    choose: impl Fn(&mut Offers) -> bool,
) -> bool {
    let mut near = offers.clone();
    near.retain(|it| it.is_required || it.cost.distance < Distance::Far);
    let will_do = near.len() >= wanted.min(offers.len()) && choose(&mut near);
    if will_do {
        *offers = near;
    }
    will_do
}
