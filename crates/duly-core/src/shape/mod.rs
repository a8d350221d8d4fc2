//! A request worked out against the site, once for all of its twins.

mod compact;
mod fit;
mod recent;
mod scope;
mod spread;
mod tastes;

use std::sync::Arc;

pub(crate) use fit::{Bulk, Fit, Need, Portion};
pub(crate) use recent::{Recent, ShapeKey};
pub(crate) use scope::Scope;
use smallvec::SmallVec;
pub(crate) use spread::{Cost, Distance, Offer, Offers, Spread, Waste};
pub(crate) use tastes::{Dislike, Tastes};

use crate::books::Asking;
use crate::plan::{Reach, capacity};
use crate::site::{Class, Footing, Site, Turns};
use crate::{
    Allocation, Amounts, Breach, GPU, Limit, Memory, Money, Name, NodeId, PartitionId, Per,
    PoolShare, Reason, Request, Size, Span, Time,
};

/// The longest time limit, short of none.
pub const MAX_LIMIT: Span = Span::days(36_500);

/// How long the plan takes a job with no limit to run.
pub(crate) const FOREVER: Span = Span::days(365_000);

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub key: ShapeKey,
    pub request: Arc<Request>,
    /// How long it needs its resources: its limit and the margins.
    pub window: Span,
    pub spread: Spread,
    /// Its smallest size.
    pub size: Size,
    pub least_on_a_node: Bulk,
    pub least_cpus_in_all: u64,
    /// The partitions that could hold it. If none could, `obstacle` says why.
    pub scopes: SmallVec<[Scope; 1]>,
    pub obstacle: Option<Reason>,
    /// For the obstacle `OverLimit`.
    pub breach: Option<Box<Breach>>,
    /// The highest of its scopes'.
    pub class: Class,
    /// What its smallest size comes to, where any books are kept of it.
    pub amounts: Amounts,
    /// Those that it asks for and that the cluster has enough of, ascending.
    pub licences: Vec<PoolShare>,
    /// A position in the calendar.
    pub reservation: Option<usize>,
    /// Ascending, as is `excluded`.
    pub required: Vec<NodeId>,
    pub excluded: Vec<NodeId>,
    pub tastes: Option<Box<Tastes>>,
    /// If it may run in slices.
    pub least_slice: Option<Span>,
    /// If there are prices.
    pub cost_cap: Option<Money>,
    /// It leaves beside free GPUs what they need.
    pub spares_gpus: bool,
    /// By class of node.
    fits: SmallVec<[Option<Fit>; 1]>,
}

impl Shape {
    fn new(key: ShapeKey, site: &Site) -> Self {
        let request = Arc::clone(&key.request);
        let ids = |names: &[Name]| {
            let mut ids: Vec<_> = names.iter().filter_map(|name| site.node_id(name)).collect();
            ids.sort_unstable();
            ids
        };
        let mut spread = Spread::new(&request);
        let named = request.partitions.iter().filter_map(|name| site.partition_id(name));
        let widest = named.map(|id| site.partition(id).max_nodes.unwrap_or(u32::MAX)).max();
        let bound = key.grant.as_ref().and_then(|it| it.size_bound.as_deref());
        let widest = widest.into_iter().chain(bound.and_then(|it| it.most_nodes)).min();
        spread.max_nodes = spread.max_nodes.min(widest.unwrap_or(u32::MAX).max(spread.min_nodes));
        spread.wanted_nodes = spread.wanted_nodes.min(spread.max_nodes);
        let (economy, wants) = (&site.policy.economy, request.wants());
        let flows = if economy.bandwidth.enabled { &wants.bandwidth[..] } else { &[] };
        let licences = (0..).zip(&site.cluster.licences).filter_map(|(pool, licence)| {
            let asked =
                request.licences.iter().find(|(name, _)| *name == licence.name).map(|it| it.1);
            let flow = || flows.iter().find(|it| it.channel == licence.name && !it.is_on_nodes());
            let count =
                asked.or_else(|| Some(flow()?.counted_of(licence.count).min(licence.count)))?;
            (1..=licence.count).contains(&count).then_some(PoolShare { pool, count })
        });
        let reservation =
            request.reservation.as_ref().and_then(|name| site.calendar.position(name));
        let mut excluded = ids(&request.excluded_nodes);
        if let Some(own) = reservation {
            let nodes = (0..site.cluster.nodes.len() as u32).map(NodeId);
            excluded.extend(nodes.filter(|node| !site.calendar.on(*node).contains(&own)));
            excluded.sort_unstable();
        }
        if !wants.data.is_empty() {
            let nodes = (0..site.cluster.nodes.len() as u32).map(NodeId);
            excluded.extend(nodes.filter(|node| site.forbids(&request, *node).is_some()));
            excluded.sort_unstable();
        }
        let fit = |node| {
            Fit::new(&request, flows, node, spread.least, spread.most).filter(|fit| {
                bound.is_none_or(|it| !it.barred.contains(&fit.take(node, spread.least)))
            })
        };
        let fits: SmallVec<_> = site.classes().map(fit).collect();
        let bulks = fits.iter().flatten().map(|fit: &Fit| fit.bulk(spread.least));
        let size = nominal_size(&request, &spread);
        let mut shape = Self {
            window: site.window(request.time_limit()),
            size,
            least_on_a_node: bulks.reduce(Bulk::least).unwrap_or_default(),
            least_cpus_in_all: size.cpus,
            scopes: SmallVec::new(),
            obstacle: None,
            required: ids(&request.required_nodes),
            excluded,
            breach: None,
            class: Class::default(),
            amounts: Amounts::new(),
            licences: licences.collect(),
            reservation,
            tastes: None,
            least_slice: least_slice(&request, site),
            cost_cap: wants.max_cost.filter(|_| economy.cost.is_set()),
            spares_gpus: false,
            fits,
            spread,
            request,
            key,
        };
        shape.find_scopes(site);
        shape.tastes = Tastes::of(&shape, site);
        shape.spares_gpus = economy.keeps_for_gpus() && shape.could_keep_off_gpus(site);
        shape
    }

    /// Whether it could use nodes with GPUs, and needs neither those nor their GPUs.
    fn could_keep_off_gpus(&self, site: &Site) -> bool {
        let has_none = |node| site.node(node).gpu_count() == 0;
        self.fits.iter().flatten().any(|fit| fit.strands_gpus)
            && self
                .scopes
                .iter()
                .all(|it| self.place_on_idle(site, it.partition, has_none).is_some())
    }

    pub fn key_with_limit(&self, limit: Limit) -> ShapeKey {
        let request = Request { limit: Some(limit), ..(*self.request).clone() };
        ShapeKey::new(Arc::new(request), self.key.grant.as_deref().cloned(), false)
    }

    pub fn with_limit(&self, site: &Site, limit: Limit) -> Arc<Self> {
        site.shape(self.key_with_limit(limit).keeping(self.key.company.clone()))
    }

    pub fn qos(&self) -> Option<&Name> {
        self.key.grant.as_ref()?.qos.as_ref()
    }

    pub fn footing(&self) -> Footing<'_> {
        self.key.grant.as_deref().map_or_else(Footing::default, |grant| Footing {
            qos: grant.qos.as_ref(),
            is_urgent: grant.is_urgent,
            urgent_since: grant.urgent_since,
        })
    }

    pub fn turns(&self) -> Option<&Turns> {
        self.key.grant.as_ref()?.turns.as_deref()
    }

    pub fn has_limits(&self) -> bool {
        self.key.grant.as_ref().is_some_and(|grant| !grant.rules.is_empty())
    }

    /// `None` if no limit bears on it.
    pub fn asking<'a>(
        &'a self,
        site: &'a Site,
        partition: PartitionId,
        amounts: &'a Amounts,
    ) -> Option<Asking<'a>> {
        let grant = self.key.grant.as_deref().filter(|_| self.has_limits())?;
        Some(Asking { site, grant, partition, amounts, limit: self.request.time_limit() })
    }

    pub fn fit(&self, class: usize) -> Option<&Fit> {
        self.fits[class].as_ref()
    }

    /// What a node must have free to take this portion, whatever its class.
    pub fn least_for(&self, portion: Portion) -> Bulk {
        if portion == self.spread.least {
            return self.least_on_a_node;
        }
        self.fits
            .iter()
            .flatten()
            .map(|fit| fit.bulk(portion))
            .reduce(Bulk::least)
            .unwrap_or_default()
    }

    pub fn excludes(&self, node: NodeId) -> bool {
        self.excluded.binary_search(&node).is_ok()
    }

    pub fn requires(&self, node: NodeId) -> bool {
        self.required.binary_search(&node).is_ok()
    }

    /// A job with no limit may never end, so it passes no slot that it is not ahead of already.
    /// `old_start` is that of the slot that it is moving up from.
    pub fn reach(&self, old_start: Option<Time>) -> Reach {
        let least_end = match self.request.time_limit() {
            Limit::Finite(_) => Time::MIN,
            Limit::Unlimited => old_start.map_or(Time::MAX, |start| start + self.window),
        };
        Reach { span: self.window, least_end }
    }

    /// Where it would go, on its fewest nodes, if the `usable` nodes of the partition were idle.
    pub fn place_on_idle(
        &self,
        site: &Site,
        partition: PartitionId,
        usable: impl Fn(NodeId) -> bool,
    ) -> Option<Allocation> {
        let spread = self.spread.on_fewest_nodes();
        let mut offers = Offers::new();
        for group in site.groups(partition) {
            let Some(fit) = self.fit(group.class) else { continue };
            let (portion, cost) = (
                fit.most,
                Cost { weight: fit.weight, strands_gpus: fit.strands_gpus, ..Cost::default() },
            );
            let for_tasks = spread.total.tasks.div_ceil(portion.tasks);
            let for_gpus = spread.total.gpus.div_ceil(portion.gpus.max(1));
            let enough = spread.wanted_nodes.max(for_tasks).max(for_gpus) as usize;
            let allowed = |node: &&NodeId| usable(**node) && !self.excludes(**node);
            let required = self.required.iter().filter(|it| group.nodes.binary_search(it).is_ok());
            let others = group.nodes.iter().filter(|node| !self.requires(**node));
            for &node in required.filter(allowed).chain(others.filter(allowed).take(enough)) {
                offers.push(Offer { node, portion, is_required: self.requires(node), cost });
            }
        }
        let idle = |node, track| capacity(site.node(node), track);
        spread.choose(&mut offers, self.request.required_nodes.len()).then_some(())?;
        self.allocate(site, partition, &offers, idle)
    }

    /// The resources for the chosen offers, given what is `free` on each track of each node.
    pub fn allocate(
        &self,
        site: &Site,
        partition: PartitionId,
        offers: &[Offer],
        free: impl Fn(NodeId, usize) -> u64,
    ) -> Option<Allocation> {
        let mut shares = SmallVec::with_capacity(offers.len());
        for offer in offers {
            let fit = self.fit(site.class_of(offer.node))?;
            shares.push(fit.share(offer.node, offer.portion, |track| free(offer.node, track)));
        }
        let mut allocation = Allocation { partition, shares, licences: self.licences.clone() };
        if let Some(part) = self.request.gpu_part() {
            for share in &mut allocation.shares {
                let node = site.node(share.node);
                let is_held = |pool| share.pools.iter().any(|it| it.pool == pool);
                let sharding = node.shardings().find(|it| is_held(it.gpu_pool));
                if let Some((count, sharding)) = sharding.and_then(|it| Some((part.on(&it)?, it))) {
                    share.take_shards(node, &sharding, count);
                }
            }
        }
        if self.key.company.is_some() {
            allocation.note_company(self.key.company.as_ref());
        }
        Some(allocation)
    }
}

/// A slice does at least as much work as saving and restoring cost.
fn least_slice(request: &Request, site: &Site) -> Option<Span> {
    let slices = site.policy.economy.slices;
    let terms =
        request.checkpointing().filter(|_| slices.enabled && request.may_be_interrupted())?;
    let cost = terms.lead() + slices.restore.0;
    let least = slices.least.0.max(terms.least_slice.unwrap_or_default()).max(cost + cost);
    (Limit::Finite(least) < request.time_limit()).then_some(least)
}

/// The size as asked for, which stands where no node could hold the job.
fn nominal_size(request: &Request, spread: &Spread) -> Size {
    let nodes = spread.min_nodes;
    let tasks = request.tasks.unwrap_or(nodes.saturating_mul(spread.least.tasks));
    let cpus = u64::from(tasks) * u64::from(request.cpus_per_task);
    let gpus = request.gres.iter().find(|gres| *gres.name == *GPU).map_or(0, |gres| {
        gres.count.saturating_mul(match gres.per {
            Per::Node => nodes.into(),
            Per::Task => tasks.into(),
            Per::Job => 1,
        })
    });
    let memory_mib = match request.memory {
        Memory::Unspecified | Memory::All => 0,
        Memory::PerNode(mib) => mib.saturating_mul(nodes.into()),
        Memory::PerCpu(mib) => mib.saturating_mul(cpus),
        Memory::PerGpu(mib) => mib.saturating_mul(gpus),
    };
    Size { nodes, tasks, cpus, memory_mib, gpus, billing: cpus }
}

impl Site {
    pub fn shape(&self, key: ShapeKey) -> Arc<Shape> {
        self.recent.get_or_make(key, |key| Shape::new(key, self))
    }
}
