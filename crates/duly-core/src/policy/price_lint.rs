//! Prices and budgets that are valid, and yet apply to nothing.

use std::collections::BTreeSet;

use super::{PolicyError, Price, Pricing};
use crate::{Cluster, Name, Node, Registry, Resource, Time};

impl Pricing {
    pub(super) fn warnings(
        &self,
        now: Time,
        site: Option<(&Cluster, &Registry)>,
    ) -> Vec<PolicyError> {
        let stock = site.filter(|_| self.is_set()).map(|(cluster, all)| Stock::of(cluster, all));
        let of_prices = self.prices.iter().map(|price| {
            let is_over = price.during.as_ref().is_some_and(|window| {
                !self.is_in_force(price, now) && window.next_change(&self.zone, now).is_none()
            });
            let over = is_over.then(|| "is in force at no time to come".to_owned());
            let all = stock.iter().flat_map(|it| it.misfits(price)).chain(over);
            all.map(|words| format!("a price {words}")).collect::<Vec<_>>()
        });
        let of_budgets = self.budgets.iter().map(|budget| {
            // Until a site has accounts of its own, any name is a label that a job may bear.
            let accounts = site.map(|(_, all)| &all.accounts).filter(|it| it.len() > 1);
            let lacking = accounts.filter(|it| !it.contains_key(&*budget.account));
            let words = lacking.map(|it| lacks("account", &budget.account, it.keys()));
            Vec::from_iter(words.map(|words| format!("a budget {words}")))
        });
        let placed = of_prices.chain(of_budgets).zip(&self.offsets).flat_map(|(all, offset)| {
            all.into_iter().map(|message| PolicyError { offset: *offset, message })
        });
        placed.collect()
    }
}

/// The names that a price may have.
struct Stock<'a> {
    resources: BTreeSet<Name>,
    hardware: BTreeSet<Name>,
    registry: &'a Registry,
}

impl<'a> Stock<'a> {
    fn of(cluster: &Cluster, registry: &'a Registry) -> Self {
        let nodes = || cluster.nodes.iter();
        let counted = nodes().flat_map(|node| &node.pools).map(|pool| pool.name.clone());
        let licences = cluster.licences.iter().map(|it| format!("licence:{}", it.name).into());
        let basics = ["cpu", "memory", "node"].map(Name::from);
        let types = nodes().flat_map(|node| &node.pools).filter_map(|pool| pool.kind.clone());
        let features = nodes().flat_map(|node| node.features.iter().cloned());
        Self {
            resources: counted.chain(licences).chain(basics).collect(),
            hardware: types.chain(features).chain(nodes().map(Node::class)).collect(),
            registry,
        }
    }

    /// In words that go on from "a price".
    fn misfits(&self, price: &Price) -> Vec<String> {
        let resource = price.resource.as_deref().filter(|it| !self.resources.contains(*it));
        let resource = resource.map(|it| lacks("resource", it, self.resources.iter()));
        let hardware = price.hardware.iter().flat_map(|names| names.exact());
        let hardware = hardware.filter(|it| !self.hardware.contains(*it));
        let hardware = hardware.map(|it| lacks("hardware", it, self.hardware.iter()));
        let qos = price.qos.iter().flat_map(|names| names.exact());
        let qos = qos.filter(|it| self.registry.lacks_qos(it));
        let qos = qos.map(|it| lacks("QOS", it, self.registry.qos.keys()));
        let is_void =
            matches!(price.priced(), Some(Resource::Licence(_))) && price.hardware.is_some();
        let void = is_void.then(|| "names hardware for a licence, which is on none".to_owned());
        resource.into_iter().chain(hardware).chain(qos).chain(void).collect()
    }
}

fn lacks<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a Name>) -> String {
    let nearest = known.min_by_key(|it| strsim::levenshtein(name, it));
    let hint = nearest.map(|it| format!("; the nearest is {it:?}")).unwrap_or_default();
    format!("names the {what} {name:?}, which this cluster lacks{hint}")
}
