//! Choosing nodes from those on offer, and dividing a job among them.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::Dislike;
use super::fit::Portion;
use crate::{NodeId, Per, Request};

/// How a job may be divided among nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spread {
    /// What its nodes must hold between them. With no tasks here, each node takes `least`.
    pub total: Portion,
    pub least: Portion,
    pub most: Portion,
    pub min_nodes: u32,
    /// It takes up to this many if they are there, even where fewer would do.
    pub wanted_nodes: u32,
    pub max_nodes: u32,
}

/// What one node can take.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Offer {
    pub node: NodeId,
    pub portion: Portion,
    pub is_required: bool,
    pub cost: Cost,
}

pub(crate) type Offers = SmallVec<[Offer; 1]>;

/// What speaks against a node, weightiest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cost {
    /// What its victims would lose.
    pub lost_work: u64,
    pub distance: Distance,
    pub dislike: Dislike,
    /// It would get less bandwidth than its like jobs have used.
    pub is_crowded: bool,
    /// The job asks for a share, and the node has only whole GPUs for it.
    pub wastes_gpu: bool,
    /// The job's shards would take a GPU that is not shared yet.
    pub opens_gpu: bool,
    pub weight: u32,
    pub strands_gpus: bool,
    pub waste: Waste,
    /// The fullest node first: that packs a job that starts now, and leaves idle nodes to backfill
    /// when it starts later.
    pub free_cpus: u32,
    /// Whether its switch's nodes are all idle, and how many are, where wide jobs may want them.
    pub rack: (bool, u16),
}

/// What a job would add to that which the usual jobs cannot use, summed over those.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Waste {
    pub gpus: i32,
    /// Of nodes that are alike in that, the one with the least left keeps others whole.
    pub free_gpu_milli: u32,
    pub cpus: i32,
}

/// From the jobs that a job would like to be near.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Distance {
    #[default]
    SameNode,
    SameSwitch,
    Far,
}

impl Spread {
    pub fn new(request: &Request) -> Self {
        let whole_job = request.gres.iter().find(|gres| gres.per == Per::Job);
        let gpus = whole_job.map_or(0, |gres| u32::try_from(gres.count).unwrap_or(u32::MAX));
        let (total, least, most) = match (request.tasks, request.tasks_per_node) {
            (Some(tasks), each) => (tasks, 1, each.unwrap_or(tasks).min(tasks)),
            (None, each) => (0, each.unwrap_or(1), each.unwrap_or(1)),
        };
        // Each node takes at least one task, and one of the GPUs.
        let bounds = [request.max_nodes, request.tasks, whole_job.and(Some(gpus))];
        let max_nodes = bounds.into_iter().flatten().min().unwrap_or(u32::MAX);
        let min_nodes = request.min_nodes.max(request.required_nodes.len() as u32);
        Self {
            total: Portion { tasks: total, gpus },
            least: Portion { tasks: least, gpus: gpus.min(1) },
            most: Portion { tasks: most, gpus },
            min_nodes,
            wanted_nodes: request.max_nodes.map_or(min_nodes, |_| max_nodes),
            max_nodes,
        }
    }

    pub fn on_fewest_nodes(self) -> Self {
        Self { wanted_nodes: self.min_nodes, ..self }
    }

    /// Cuts `offers` down to the nodes to use, in order, each with its portion of the job.
    /// Returns false, and leaves them in any order, if they cannot hold it.
    pub fn choose(&self, offers: &mut Offers, required: usize) -> bool {
        let mut pinned = 0;
        for index in 0..offers.len() {
            if offers[index].is_required {
                offers.swap(pinned, index);
                pinned += 1;
            }
        }
        if pinned < required || offers.len() < self.min_nodes as usize {
            return false;
        }
        if let [only] = offers[..] {
            let is_enough = self.max_nodes > 0 && covers(only.portion, self.total);
            is_enough.then(|| self.divide(offers));
            return is_enough;
        }
        let count = (self.evenly(offers, pinned))
            .or_else(|| self.largest_first(offers, pinned))
            .or_else(|| self.by_shortfall(offers, pinned));
        let Some(count) = count.filter(|count| *count <= self.max_nodes as usize) else {
            return false;
        };
        offers.truncate(count);
        offers.sort_unstable_by_key(|offer| offer.node);
        self.divide(offers);
        true
    }

    fn left_after(&self, taken: &[Offer]) -> Portion {
        taken.iter().fold(self.total, |left, offer| less(left, offer.portion))
    }

    /// Moves to the front the cheapest nodes that can each take an equal part.
    fn evenly(&self, offers: &mut [Offer], pinned: usize) -> Option<usize> {
        let count = offers.len().min(self.wanted_nodes as usize).max(pinned);
        let left = self.left_after(&offers[..pinned]);
        let Some(last) = (count - pinned).checked_sub(1) else {
            return (left == Portion::default()).then_some(count);
        };
        let parts = last as u32 + 1;
        let each = Portion { tasks: left.tasks.div_ceil(parts), gpus: left.gpus.div_ceil(parts) };
        let key = |offer: &Offer| (!covers(offer.portion, each), offer.cost, offer.node);
        let (_, dearest, _) = offers[pinned..].select_nth_unstable_by_key(last, key);
        covers(dearest.portion, each).then_some(count)
    }

    /// Moves to the front as few nodes as will do. The last is the cheapest that takes the rest.
    fn largest_first(&self, offers: &mut [Offer], pinned: usize) -> Option<usize> {
        let size = |it: &Offer| (Reverse((it.portion.tasks, it.portion.gpus)), it.cost, it.node);
        offers[pinned..].sort_unstable_by_key(size);
        let wanted = offers.len().min(self.wanted_nodes as usize);
        let mut left = self.left_after(&offers[..pinned]);
        for next in pinned..offers.len().min(self.max_nodes as usize) {
            if next + 1 >= wanted && covers(offers[next].portion, left) {
                let enough = (next..offers.len()).filter(|it| covers(offers[*it].portion, left));
                let cheapest = enough.min_by_key(|it| (offers[*it].cost, offers[*it].node))?;
                offers.swap(next, cheapest);
                return Some(next + 1);
            }
            left = less(left, offers[next].portion);
        }
        None
    }

    /// For a job that needs both tasks and GPUs in all: each next node is the one that makes up
    /// most of what is lacking of the two.
    fn by_shortfall(&self, offers: &mut [Offer], pinned: usize) -> Option<usize> {
        let wanted = offers.len().min(self.wanted_nodes as usize);
        let mut left = Some(self.left_after(&offers[..pinned])).filter(|_| self.total.gpus > 0)?;
        for next in pinned..offers.len().min(self.max_nodes as usize) {
            let part = |offered: u32, left: u32| {
                (u64::from(offered.min(left)) << 16) / u64::from(left.max(1))
            };
            let gain =
                |it: &Offer| part(it.portion.tasks, left.tasks) + part(it.portion.gpus, left.gpus);
            let best = (next..offers.len()).min_by_key(|it| {
                (Reverse(gain(&offers[*it])), offers[*it].cost, offers[*it].node)
            })?;
            offers.swap(next, best);
            left = less(left, offers[next].portion);
            if left == Portion::default() && next + 1 >= wanted {
                return Some(next + 1);
            }
        }
        None
    }

    /// Tasks fill the nodes in order. GPUs are spread as evenly as the nodes allow.
    fn divide(&self, chosen: &mut [Offer]) {
        let count = chosen.len() as u32;
        let mut tasks = self.total.tasks.saturating_sub(count);
        for offer in chosen.iter_mut() {
            let more = tasks.min(offer.portion.tasks - self.least.tasks);
            offer.portion.tasks = self.least.tasks + more;
            tasks -= more;
        }
        if self.total.gpus > 0 {
            chosen.sort_unstable_by_key(|offer| (offer.portion.gpus, Reverse(offer.node)));
            let mut gpus = self.total.gpus;
            for (offer, nodes_left) in chosen.iter_mut().zip((1..=count).rev()) {
                offer.portion.gpus = offer.portion.gpus.min(gpus / nodes_left);
                gpus -= offer.portion.gpus;
            }
            chosen.sort_unstable_by_key(|offer| offer.node);
        }
    }
}

fn covers(offered: Portion, wanted: Portion) -> bool {
    offered.tasks >= wanted.tasks && offered.gpus >= wanted.gpus
}

fn less(total: Portion, part: Portion) -> Portion {
    Portion {
        tasks: total.tasks.saturating_sub(part.tasks),
        gpus: total.gpus.saturating_sub(part.gpus),
    }
}
