//! What a job would rather have, of the nodes that it could use.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Shape;
use crate::plan::FIRST_POOL;
use crate::site::Site;
use crate::{Allocation, Name, Node, NodeId, Pool, Share, Span};

/// A job is planned on so many sets of nodes at most, to see where it ends first.
const MOST_TIERS: usize = 4;

/// How much a job dislikes a node, weightiest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Dislike {
    pub is_unpreferred: bool,
    /// How much longer it would run there than on the best, with fetching its data.
    pub lag_s: u32,
    /// Where the hardware stands in its list.
    pub rank: u8,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Tastes {
    by_class: Vec<Dislike>,
    /// For each dataset: the seconds that fetching it takes, and the nodes that need not.
    transfers: Vec<(u32, Arc<[NodeId]>)>,
    /// Some of the lags that it could have, ascending. The least and the greatest are there.
    pub tiers: Vec<Span>,
}

impl Tastes {
    /// `None` if all of the shape's nodes are alike to it.
    pub(super) fn of(shape: &Shape, site: &Site) -> Option<Box<Self>> {
        let (request, economy) = (&shape.request, &site.policy.economy);
        let wants = request.wants.as_deref()?;
        let fastest = wants.paces.iter().map(|it| it.run_s).min().unwrap_or(0);
        let of_class = |(class, node): (usize, &Node)| {
            let gpus = shape.first_gpus(site, class);
            let lag_s = shape.run_s_on(site, class).map_or(0, |run_s| run_s - fastest);
            let is_unpreferred = !wants.prefer.allow(&node.features);
            let rank = request.hardware_rank(node, gpus).unwrap_or(0) as u8;
            match economy.hardware.prefer {
                true => Dislike { is_unpreferred, lag_s, rank },
                false => Dislike { lag_s, ..Dislike::default() },
            }
        };
        let datasets = wants.data.iter().filter_map(|name| site.dataset(name));
        let transfers = datasets.filter(|_| economy.data.locality).map(|(dataset, holders)| {
            (dataset.transfer_time().as_seconds() as u32, Arc::clone(holders))
        });
        let by_class = site.classes().enumerate().map(of_class).collect();
        let mut tastes = Self { by_class, transfers: transfers.collect(), tiers: Vec::new() };

        let is_of_use = |node: &&NodeId| shape.could_use(site, **node);
        let nodes = shape.scopes.iter().flat_map(|it| &site.partition(it.partition).nodes);
        let all: BTreeSet<_> =
            nodes.filter(is_of_use).map(|it| tastes.dislike(site, *it)).collect();
        let lags = Vec::from_iter(BTreeSet::from_iter(all.iter().map(|it| it.lag_s)));
        let kept = lags.iter().take(MOST_TIERS - 1).chain(lags.last());
        tastes.tiers = kept.map(|it| Span::seconds((*it).into())).collect();
        tastes.tiers.dedup();
        (all.len() > 1).then(|| Box::new(tastes))
    }

    pub fn dislike(&self, site: &Site, node: NodeId) -> Dislike {
        let own = self.by_class[site.class_of(node)];
        let missing = self.transfers.iter().filter(|it| it.1.binary_search(&node).is_err());
        Dislike { lag_s: missing.fold(own.lag_s, |sum, it| sum.saturating_add(it.0)), ..own }
    }

    pub fn lag_on(&self, site: &Site, node: NodeId) -> Span {
        Span::seconds(self.dislike(site, node).lag_s.into())
    }
}

impl Shape {
    /// Whether it can end sooner by starting later.
    pub fn is_choosy(&self) -> bool {
        self.tastes.as_ref().is_some_and(|it| it.tiers.len() > 1)
    }

    /// A job goes at the pace of its slowest node.
    pub fn lag(&self, site: &Site, allocation: &Allocation) -> Span {
        let lag = |it: &Share| Some(self.tastes.as_ref()?.lag_on(site, it.node));
        allocation.shares.iter().filter_map(lag).max().unwrap_or_default()
    }

    pub fn could_use(&self, site: &Site, node: NodeId) -> bool {
        self.fit(site.class_of(node)).is_some() && !self.excludes(node)
    }

    /// The pool that it takes its GPUs from on such a node, while that has any.
    fn first_gpus<'s>(&self, site: &'s Site, class: usize) -> Option<&'s Pool> {
        let track = self.fit(class)?.gpu_tracks.first()?;
        Some(&site.sample(class).pools[track - FIRST_POOL])
    }

    /// What it would have on such a node, if it could run there.
    pub fn hardware_on<'s>(&self, site: &'s Site, class: usize) -> Option<&'s Name> {
        self.fit(class)?;
        let gpu_type = self.first_gpus(site, class).and_then(|pool| pool.kind.as_ref());
        Some(gpu_type.unwrap_or(&site.class_names[class]))
    }

    /// How long its like jobs run on such a node, if that is known and heeded.
    fn run_s_on(&self, site: &Site, class: usize) -> Option<u32> {
        let name = self.hardware_on(site, class).filter(|_| site.policy.economy.heeds_speeds())?;
        self.request.wants().paces.iter().find(|it| it.hardware == *name).map(|it| it.run_s)
    }

    /// In thousandths: how many times as fast it runs on such a node as on the slowest that it could.
    pub fn speedup_on(&self, site: &Site, class: usize) -> u64 {
        let classes = self.scopes.iter().flat_map(|it| site.groups(it.partition));
        let slowest = classes.filter_map(|group| self.run_s_on(site, group.class)).max();
        let both = slowest.zip(self.run_s_on(site, class));
        both.map_or(1000, |(slowest, own)| u64::from(slowest) * 1000 / u64::from(own.max(1)))
    }
}
