//! Keeping a job's nodes close together in the tree of switches.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Offer, Offers, Shape, Spread};
use crate::site::Site;

/// What the offers beneath one switch add up to.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Sum {
    required: usize,
    tasks: u64,
    gpus: u64,
    nodes: usize,
}

impl Sum {
    fn of(offers: &[Offer]) -> Self {
        let one = |it: &Offer| Self {
            required: it.is_required.into(),
            tasks: it.portion.tasks.into(),
            gpus: it.portion.gpus.into(),
            nodes: 1,
        };
        offers.iter().map(one).fold(Self::default(), Self::plus)
    }

    fn plus(self, other: Self) -> Self {
        Self {
            required: self.required + other.required,
            tasks: self.tasks + other.tasks,
            gpus: self.gpus + other.gpus,
            nodes: self.nodes + other.nodes,
        }
    }
}

impl Shape {
    /// Cuts `offers` down to the nodes to use: beneath the lowest and fullest switch that holds the
    /// job, and there on as few switches as will do. Returns false if there are none.
    pub fn choose_close(&self, site: &Site, spread: &Spread, offers: &mut Offers) -> bool {
        let switches = &site.cluster.switches;
        let (required, most) =
            (self.request.required_nodes.len(), self.request.switches.map(|it| it.count));
        // With a count of switches to keep to, a range of nodes settles for fewer.
        let nodes = if most.is_some() {
            spread.min_nodes as usize
        } else {
            offers.len().min(spread.wanted_nodes as usize)
        };
        let might_hold = |sum: Sum| {
            sum.required >= required
                && sum.nodes >= nodes
                && sum.tasks >= spread.total.tasks.into()
                && sum.gpus >= spread.total.gpus.into()
        };
        let mut by_switch = BTreeMap::<Option<u32>, Vec<Offer>>::new();
        offers
            .iter()
            .for_each(|it| by_switch.entry(site.switch_of[it.node.index()]).or_default().push(*it));
        let mut groups: Vec<_> =
            by_switch.iter().map(|(switch, offers)| (Sum::of(offers), *switch, offers)).collect();
        groups.sort_by_key(|(sum, switch, _)| (Reverse(*sum), *switch));

        let path =
            |switch: Option<u32>| std::iter::successors(switch, |it| switches[*it as usize].parent);
        let mut beneath = BTreeMap::<u32, (usize, Sum)>::new();
        for (sum, switch, _) in &groups {
            for (height, above) in path(*switch).enumerate() {
                let entry = beneath.entry(above).or_default();
                *entry = (entry.0.max(height), entry.1.plus(*sum));
            }
        }
        let mut tops: Vec<_> =
            beneath.into_iter().filter(|(_, (_, sum))| might_hold(*sum)).collect();
        tops.sort_by_key(|(switch, (height, sum))| (*height, *sum, *switch));

        // Last of all, the whole cluster, which may have several trees and nodes outside them.
        for top in tops.into_iter().map(|(switch, _)| Some(switch)).chain([None]) {
            let under = groups
                .iter()
                .filter(|(_, switch, _)| top.is_none_or(|top| path(*switch).any(|it| it == top)));
            let mut total = Sum::default();
            offers.clear();
            for (sum, _, group) in under.take(most.map_or(usize::MAX, |most| most as usize)) {
                offers.extend_from_slice(group);
                total = total.plus(*sum);
                if might_hold(total) && spread.choose(offers, required) {
                    return true;
                }
            }
        }
        false
    }
}
