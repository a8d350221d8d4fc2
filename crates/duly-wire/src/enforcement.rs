//! What the policy has a node hold one job to, beyond the site's confinement.

use std::fmt;

use duly_core::{DISK_BANDWIDTH, Economy, Excess, GPU, Node, PoolShare, Request, Span};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Enforcement {
    /// For a job that has a share of a GPU. Without it, its use is not watched.
    pub gpu_memory: Option<GpuMemoryRule>,
    /// On each of the node's disks, in each direction.
    pub disk_mib_per_s: Option<u64>,
    /// Of the job's whole GPUs here, if the node declares the memory of each.
    pub smallest_gpu_mib: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GpuMemoryRule {
    /// If not, a job that is over its share is only warned.
    pub stops: bool,
    pub grace: Span,
}

/// A job's use of a shared GPU's memory, beyond its share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GpuExcess {
    pub used_mib: u64,
    pub share_mib: u64,
}

impl Enforcement {
    /// `held` is what the job has of the node's pools.
    pub fn of(request: &Request, node: &Node, held: &[PoolShare], economy: &Economy) -> Self {
        let (wants, rules) = (request.wants(), economy.gpu_memory);
        let excess = if wants.gpu_memory_mib.is_some() { rules.asked } else { rules.shards };
        let rule = GpuMemoryRule { stops: excess == Excess::Stop, grace: rules.grace.0 };
        let is_counted =
            economy.bandwidth.enabled && node.pools.iter().any(|it| *it.name == *DISK_BANDWIDTH);
        let disk = wants.bandwidth.iter().find(|it| *it.channel == *DISK_BANDWIDTH);
        let gpus =
            held.iter().map(|it| &node.pools[it.pool as usize]).filter(|it| *it.name == *GPU);
        Self {
            gpu_memory: (excess != Excess::Ignore && request.shards().is_some()).then_some(rule),
            disk_mib_per_s: disk.filter(|it| is_counted && !it.is_inferred).map(|it| it.mib_per_s),
            smallest_gpu_mib: gpus.map(|pool| node.memory_of(pool)).min().flatten(),
        }
    }
}

/// `3072 MiB in use, share 2048 MiB`
impl fmt::Display for GpuExcess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} MiB in use, share {} MiB", self.used_mib, self.share_mib)
    }
}

#[cfg(test)]
mod tests {
    use duly_core::{Flow, GresRequest, Per, Pool, SHARD};

    use super::*;

    #[test]
    fn asked_memory_and_bare_shards_each_have_their_own_rule() {
        let (node, mut economy) = (Node::new("g".into(), 1, 1), Economy::default());
        let stops = |request: &Request, economy: &Economy| {
            Enforcement::of(request, &node, &[], economy).gpu_memory.map(|rule| rule.stops)
        };
        let shard = GresRequest { name: SHARD.into(), kind: None, count: 1, per: Per::Node };
        let shards = Request { gres: vec![shard], ..Request::default() };
        let mut asked = shards.clone();
        asked.change_wants(|wants| wants.gpu_memory_mib = Some(1024));
        let all =
            |economy: &Economy| [&asked, &shards, &Request::default()].map(|it| stops(it, economy));
        assert_eq!(all(&economy), [Some(true), Some(false), None]);
        (economy.gpu_memory.asked, economy.gpu_memory.shards) = (Excess::Ignore, Excess::Stop);
        assert_eq!(all(&economy), [None, Some(true), None]);
    }

    #[test]
    fn a_disk_is_limited_only_to_what_the_job_said_and_the_plan_counts() {
        let limit = |is_inferred, is_declared: bool, is_enabled| {
            let (mut request, mut economy) = (Request::default(), Economy::default());
            let flow = Flow { channel: DISK_BANDWIDTH.into(), mib_per_s: 20, is_inferred };
            request.change_wants(|wants| wants.bandwidth.push(flow));
            let mut node = Node::new("n".into(), 1, 1);
            let pool = Pool { name: DISK_BANDWIDTH.into(), kind: None, count: 500 };
            node.pools.extend(is_declared.then_some(pool));
            economy.bandwidth.enabled = is_enabled;
            Enforcement::of(&request, &node, &[], &economy).disk_mib_per_s
        };
        assert_eq!(limit(false, true, true), Some(20));
        let others =
            [limit(true, true, true), limit(false, false, true), limit(false, true, false)];
        assert_eq!(others, [None; 3]);
    }
}
