//! A request worked out against the hardware, once for all of its twins.

mod fit;
mod recent;
mod spread;

use std::sync::Arc;

pub(crate) use fit::{Bulk, Fit, Need, Portion};
pub(crate) use recent::{Recent, ShapeKey};
use smallvec::SmallVec;
pub(crate) use spread::{Offer, Spread};

use crate::hardware::Hardware;
use crate::plan::{Reach, capacity};
use crate::{
    Allocation, GPU, Limit, Memory, Name, NodeId, PartitionId, Per, Reason, Request, Size, Span,
    Time,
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
    /// Ascending, as is `excluded`.
    pub required: Vec<NodeId>,
    pub excluded: Vec<NodeId>,
    /// By class of node.
    fits: SmallVec<[Option<Fit>; 1]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scope {
    pub partition: PartitionId,
    /// A node that offers less is of no use, whatever the others offer.
    pub useful: Portion,
}

impl Shape {
    fn new(key: ShapeKey, hardware: &Hardware) -> Self {
        let request = Arc::clone(&key.request);
        let ids = |names: &[Name]| {
            let mut ids: Vec<_> = names.iter().filter_map(|name| hardware.node_id(name)).collect();
            ids.sort_unstable();
            ids
        };
        let spread = Spread::new(&request);
        let fit = |node| Fit::new(&request, node, spread.least, spread.most);
        let fits: SmallVec<_> = hardware.classes().map(fit).collect();
        let bulks = fits.iter().flatten().map(|fit: &Fit| fit.bulk(spread.least));
        let size = nominal_size(&request, &spread);
        let mut shape = Self {
            window: match request.time_limit() {
                Limit::Finite(limit) => limit + hardware.cluster.settings.margins.total(),
                Limit::Unlimited => FOREVER,
            },
            size,
            least_on_a_node: bulks.reduce(Bulk::least).unwrap_or_default(),
            least_cpus_in_all: size.cpus,
            scopes: SmallVec::new(),
            obstacle: None,
            required: ids(&request.required_nodes),
            excluded: ids(&request.excluded_nodes),
            fits,
            spread,
            request,
            key,
        };
        shape.find_scopes(hardware);
        shape
    }

    fn find_scopes(&mut self, hardware: &Hardware) {
        let mut obstacle = Reason::TooWide;
        let request = Arc::clone(&self.request);
        for partition in request.partitions.iter().filter_map(|it| hardware.partition_id(it)) {
            let Some(allocation) = self.place_on_idle(hardware, partition, |_| true) else {
                continue;
            };
            if self.scopes.is_empty() {
                self.size = hardware.size_of(&allocation);
            }
            if request.time_limit() > hardware.cluster.partitions[partition.index()].max_time {
                obstacle = Reason::TooLong;
            } else {
                self.scopes.push(Scope { partition, useful: self.useful(hardware, partition) });
            }
        }
        self.obstacle = self.scopes.is_empty().then_some(obstacle);
    }

    /// What one node must take when all the others that the job may use are as full as can be.
    fn useful(&self, hardware: &Hardware, partition: PartitionId) -> Portion {
        let least = |part: fn(Portion) -> u32| {
            let (mut sum, mut largest, mut smallest) = (0, 0, u64::MAX);
            for group in hardware.groups(partition) {
                if let Some(fit) = self.fit(group.class) {
                    let each = u64::from(part(fit.most));
                    sum += each * group.nodes.len() as u64;
                    (largest, smallest) = (largest.max(each), smallest.min(each));
                }
            }
            let others = (sum - smallest).min(largest * u64::from(self.spread.max_nodes - 1));
            let rest = u64::from(part(self.spread.total)).saturating_sub(others) as u32;
            rest.max(part(self.spread.least))
        };
        Portion { tasks: least(|it| it.tasks), gpus: least(|it| it.gpus) }
    }

    pub fn fit(&self, class: usize) -> Option<&Fit> {
        self.fits[class].as_ref()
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
        hardware: &Hardware,
        partition: PartitionId,
        usable: impl Fn(NodeId) -> bool,
    ) -> Option<Allocation> {
        let spread = Spread { wanted_nodes: self.spread.min_nodes, ..self.spread };
        let mut offers = Vec::new();
        for group in hardware.groups(partition) {
            let Some(fit) = self.fit(group.class) else { continue };
            let (portion, cost) = (fit.most, fit.strands_gpus.into());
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
        let idle = |node, track| capacity(hardware.node(node), track);
        spread.choose(&mut offers, self.request.required_nodes.len()).then_some(())?;
        self.allocate(hardware, partition, &offers, idle)
    }

    /// The resources for the chosen offers, given what is `free` on each track of each node.
    pub fn allocate(
        &self,
        hardware: &Hardware,
        partition: PartitionId,
        offers: &[Offer],
        free: impl Fn(NodeId, usize) -> u64,
    ) -> Option<Allocation> {
        let mut shares = SmallVec::with_capacity(offers.len());
        for offer in offers {
            let fit = self.fit(hardware.class_of(offer.node))?;
            shares.push(fit.share(offer.node, offer.portion, |track| free(offer.node, track)));
        }
        Some(Allocation { partition, shares, licences: Vec::new() })
    }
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

impl Hardware {
    pub fn shape(&self, key: ShapeKey) -> Arc<Shape> {
        self.recent.get_or_make(key, |key| Shape::new(key, self))
    }

    pub fn size_of(&self, allocation: &Allocation) -> Size {
        let mut size = Size { nodes: allocation.shares.len() as u32, ..Size::default() };
        for share in &allocation.shares {
            let pools = &self.node(share.node).pools;
            let gpus = share.pools.iter().filter(|it| *pools[it.pool as usize].name == *GPU);
            size.tasks = size.tasks.saturating_add(share.tasks);
            size.cpus += u64::from(share.cpus);
            size.memory_mib += share.memory_mib;
            size.gpus += gpus.map(|it| it.count).sum::<u64>();
        }
        size
    }
}
