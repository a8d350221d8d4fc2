//! The sizes that one job could run at: on more nodes than it needs, or on nodes of another kind.

use std::collections::BTreeMap;

use super::Site;
use crate::shape::{Fit, Portion, Shape};
use crate::{Node, NodeTake, Size, SizeBound};

/// So many counts of nodes above the fewest are each tried. Beyond those they double.
const TRIED_ONE_BY_ONE: u32 = 4;

pub(super) struct Leeway<'a> {
    shape: &'a Shape,
    /// One node for each amount that the job could take of one.
    kinds: BTreeMap<NodeTake, (&'a Fit, &'a Node)>,
    most_nodes: u32,
}

impl<'a> Leeway<'a> {
    /// `None` for a job with only one size.
    pub fn of(site: &'a Site, shape: &'a Shape) -> Option<Self> {
        let (spread, mut kinds, mut usable) = (shape.spread, BTreeMap::new(), 0);
        for partition in shape.request.partitions.iter().filter_map(|it| site.partition_id(it)) {
            let mut count = 0;
            for group in site.groups(partition) {
                let Some((fit, first)) = shape.fit(group.class).zip(group.nodes.first()) else {
                    continue;
                };
                let node = site.node(*first);
                kinds.insert(fit.take(node, spread.least), (fit, node));
                count += group.nodes.len() as u32;
            }
            usable = count.max(usable);
        }
        // Only tasks or GPUs that are asked for as a whole can be spread further.
        let is_by_node = spread.total == Portion::default();
        let most_nodes =
            usable.min(if is_by_node { spread.wanted_nodes } else { spread.max_nodes });
        (kinds.len() > 1 || most_nodes > shape.size.nodes).then_some(Self {
            shape,
            kinds,
            most_nodes,
        })
    }

    fn size(&self, (fit, node): (&Fit, &Node), nodes: u32) -> Size {
        let spread = self.shape.spread;
        let tasks = spread.total.tasks.max(nodes.saturating_mul(spread.least.tasks));
        fit.size_on(node, nodes, Portion { tasks, ..spread.total })
    }

    /// Forgets all but the largest kind of node, and returns the job's least size on that.
    pub fn assume_largest(&mut self) -> Option<Size> {
        let (take, kind) = self.kinds.pop_last()?;
        self.kinds = [(take, kind)].into();
        Some(self.size(kind, self.shape.size.nodes))
    }

    /// What keeps the job to the sizes that will do, unless all will.
    pub fn bound(&self, mut will_do: impl FnMut(Size) -> bool) -> Option<SizeBound> {
        let fewest = self.shape.size.nodes;
        let (allowed, barred): (Vec<_>, Vec<_>) = (self.kinds.iter())
            .partition(|(_, kind)| self.kinds.len() == 1 || will_do(self.size(**kind, fewest)));
        let (mut good, mut bad) = (fewest, None::<u32>);
        while good < bad.map_or(self.most_nodes, |bad| bad - 1) {
            let next = match bad {
                Some(bad) => good.midpoint(bad),
                None if good - fewest < TRIED_ONE_BY_ONE => good + 1,
                None => good.saturating_mul(2).min(self.most_nodes),
            };
            match allowed.iter().all(|(_, kind)| will_do(self.size(**kind, next))) {
                true => good = next,
                false => bad = Some(next),
            }
        }
        let barred = barred.into_iter().map(|(take, _)| *take).collect();
        Some(SizeBound { most_nodes: bad.map(|_| good), barred })
            .filter(|it| *it != SizeBound::default())
    }
}
