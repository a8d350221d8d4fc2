//! What an allocation costs, and the least and the most that a job could.

use std::collections::BTreeMap;
use std::iter::successors;

use super::Site;
use crate::policy::{Item, Tariff};
use crate::shape::Shape;
use crate::{
    Allocation, GPU, Money, NORMAL_QOS, Name, Node, NodeId, Pricing, Resource, SHARD, Share, Span,
    Time,
};

/// Prices that go by days and hours have all had their turn in this time.
const WEEK: Span = Span::days(7);
const MOST_STARTS: usize = 64;
/// Of the classes of hardware that a job could use, so many are priced by themselves.
const MOST_CLASSES: usize = 16;

impl Site {
    pub fn pricing(&self) -> &Pricing {
        &self.policy.economy.cost
    }

    pub fn cost(&self, held: &Allocation, qos: Option<&Name>, from: Time, until: Time) -> Money {
        self.cost_under(&self.pricing().tariff(from, until), held, qos, (from, until))
    }

    pub(crate) fn cost_under(
        &self,
        tariff: &Tariff,
        held: &Allocation,
        qos: Option<&Name>,
        (from, until): (Time, Time),
    ) -> Money {
        tariff.cost(&self.all_items(held), qos.map_or(NORMAL_QOS, |it| it), from, until)
    }

    fn all_items(&self, held: &Allocation) -> Vec<Item<'_>> {
        let mut items: Vec<_> = held.shares.iter().flat_map(|share| self.items(share)).collect();
        items.extend(held.licences.iter().map(|it| Item {
            resource: Resource::Licence(self.cluster.licences[it.pool as usize].name.clone()),
            amount: it.count.saturating_mul(Money::UNIT),
            hardware: Vec::new(),
        }));
        items
    }

    fn items(&self, share: &Share) -> Vec<Item<'_>> {
        let node = self.node(share.node);
        let of_node = node.features.iter().chain([self.class_name(share.node)]);
        let item = |resource, amount, kind: Option<_>| {
            let kind = kind.or_else(|| self.gpu_type_of(share));
            Item {
                resource,
                amount,
                hardware: of_node.clone().chain(kind).map(|it| &**it).collect(),
            }
        };
        let whole = |count: u64| count.saturating_mul(Money::UNIT);
        let counted = share.pools.iter().map(|held| {
            let pool = &node.pools[held.pool as usize];
            match node.shardings().find(|it| *pool.name == *SHARD && it.pool == held.pool) {
                Some(it) => {
                    item(Resource::Gres(GPU.into(), None), whole(held.count) / it.each, None)
                }
                None => {
                    let resource = Resource::Gres(pool.name.clone(), None);
                    item(resource, whole(held.count), pool.kind.as_ref())
                }
            }
        });
        let basics = [
            item(Resource::Node, whole(1), None),
            item(Resource::Cpu, whole(share.cpus.into()), None),
            item(Resource::Memory, whole(share.memory_mib) / 1024, None),
        ];
        basics.into_iter().chain(counted).collect()
    }

    /// The nodes that the shape could use, in groups that the same prices cover. It is empty unless
    /// some price is for particular hardware.
    pub fn by_priced_hardware(&self, shape: &Shape, nodes: &[NodeId]) -> Vec<Vec<NodeId>> {
        let lists: Vec<_> =
            self.pricing().prices.iter().filter_map(|it| it.hardware.as_ref()).collect();
        let covering = |(class, node): (usize, &Node)| {
            let own = shape.hardware_on(self, class).filter(|_| !lists.is_empty())?;
            let names = || node.features.iter().chain([own, &self.class_names[class]]);
            Some(Vec::from_iter(lists.iter().map(|list| names().any(|name| list.has(name)))))
        };
        let by_class: Vec<_> = self.classes().enumerate().map(covering).collect();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for &node in nodes.iter().filter(|node| !shape.excludes(**node)) {
            by_class[self.class_of(node)]
                .iter()
                .for_each(|it| groups.entry(it).or_default().push(node));
        }
        groups.into_values().take(MOST_CLASSES).collect()
    }

    /// The starts at which a run of this length may be cheapest or dearest.
    pub fn priced_starts(&self, length: Span, from: Time, last: Time) -> Vec<Time> {
        let last = last.min(from + WEEK);
        let turns = successors(Some(from), |it| self.pricing().next_turn(*it, length));
        turns.take_while(|it| *it < last).take(MOST_STARTS).chain([last.max(from)]).collect()
    }

    /// Where the shape would go on an idle cluster: in each of its partitions, and there on each
    /// class of hardware that has a price of its own.
    pub fn priced_places(&self, shape: &Shape) -> Vec<Allocation> {
        let in_partition = |partition| {
            let groups = self.by_priced_hardware(shape, &self.partition(partition).nodes);
            let on_each = groups.into_iter().filter_map(move |nodes| {
                shape.place_on_idle(self, partition, |node| nodes.binary_search(&node).is_ok())
            });
            on_each.chain(shape.place_on_idle(self, partition, |_| true))
        };
        shape.scopes.iter().flat_map(|scope| in_partition(scope.partition)).collect()
    }

    /// The least and the most that a run of this length costs, if it starts from `from` to `last`.
    pub fn cost_range(
        &self,
        shape: &Shape,
        length: Span,
        (from, last): (Time, Time),
    ) -> Option<(Money, Money)> {
        let (starts, places) = (self.priced_starts(length, from, last), self.priced_places(shape));
        let tariff = &self.pricing().tariff(from, *starts.last()? + length);
        let qos = shape.qos().map_or(NORMAL_QOS, |it| it);
        let costs = places.iter().map(|place| self.all_items(place)).flat_map(|items| {
            starts.iter().map(move |start| tariff.cost(&items, qos, *start, *start + length))
        });
        costs.map(|it| (it, it)).reduce(|(least, most), (it, _)| (least.min(it), most.max(it)))
    }
}
