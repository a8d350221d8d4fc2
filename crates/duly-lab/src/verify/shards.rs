//! Shares of GPUs: each lies on one device, which is never overfull and never whole as well.

use std::collections::BTreeMap;

use duly_core::{Allocation, Cluster, GPU, JobId, Node, NodeId, Pool, Request, SHARD, Share, Time};

use super::jobs::Run;
use super::stock::Stock;
use super::wants::{accepts_pool, gpu_memory_mib};

/// A run's shards on one node.
#[derive(Clone)]
pub struct Seat {
    pub node: NodeId,
    /// A slot may name none.
    pub device: Option<u32>,
    /// The position of its GPUs among the node's pools.
    pub gpu_pool: usize,
    pub shards: u64,
    /// What one of those GPUs has.
    pub most: u64,
}

/// The jobs on one shared GPU, each with its shards and, unless it is suspended, its release time.
pub type Sharers = BTreeMap<JobId, (u64, Option<Time>)>;

impl Seat {
    pub fn of(node: &Node, share: &Share) -> Option<Self> {
        let pool = |position: u32| node.pools.get(position as usize);
        let mut held = share.pools.iter().filter_map(|it| Some((pool(it.pool)?, it.count)));
        let (declared, shards) = held.find(|(pool, _)| *pool.name == *SHARD)?;
        let mut gpus = node.pools.iter().enumerate().filter(|(_, pool)| *pool.name == *GPU);
        let (gpu_pool, gpus) =
            gpus.clone().find(|(_, it)| it.kind == declared.kind).or_else(|| gpus.next())?;
        let (device, most) = (share.gpus.iter().next(), declared.count.checked_div(gpus.count)?);
        Some(Self { node: share.node, device, gpu_pool, shards, most })
    }

    pub fn all_of(cluster: &Cluster, allocation: &Allocation) -> Vec<Self> {
        let seat = |share: &Share| Self::of(cluster.nodes.get(share.node.index())?, share);
        allocation.shares.iter().filter_map(seat).collect()
    }
}

/// `None` for a job that rightly has no shards. One that asks for GPU memory may have a whole GPU.
pub fn check(request: &Request, node: &Node, share: &Share) -> Option<Result<(), &'static str>> {
    let wanted = request.gres.iter().find(|it| *it.name == *SHARD);
    let asked_mib = request.wants().gpu_memory_mib;
    let has_whole_gpu = || {
        let mut pools = share.pools.iter().map(|it| &node.pools[it.pool as usize]);
        pools.any(|it| *it.name == *GPU && accepts_pool(request, node, it))
    };
    let (wanted, seat) = match (wanted, Seat::of(node, share)) {
        (None, None) => return None,
        (Some(wanted), Some(seat)) if !request.exclusive => (wanted, seat),
        (_, Some(_)) => return Some(Err("it has shards that it did not ask for")),
        (Some(_), None) if asked_mib.is_none() && !request.exclusive => {
            return Some(Err("it has no shards"));
        }
        (Some(_), None) => {
            return (!has_whole_gpu()).then_some(Err("it has no GPU that it accepts"));
        }
    };
    let own = &node.pools[seat.gpu_pool];
    let held_mib = u128::from(gpu_memory_mib(node, own).unwrap_or(0)) * u128::from(seat.shards)
        / u128::from(seat.most.max(1));
    let gpus = |pools: &[Pool]| -> u64 {
        pools.iter().filter(|it| *it.name == *GPU).map(|it| it.count).sum()
    };
    let numbers = gpus(&node.pools[..seat.gpu_pool])..gpus(&node.pools[..=seat.gpu_pool]);
    let mut pools = share.pools.iter().map(|it| &node.pools[it.pool as usize]);
    let is_of_type = wanted.kind.is_none()
        || node.pools[seat.gpu_pool].kind == wanted.kind
        || pools.clone().any(|it| *it.name == *SHARD && it.kind == wanted.kind);
    Some(if seat.shards < wanted.count || !is_of_type {
        Err("it has too few shards of the type that it asked for")
    } else if held_mib < asked_mib.unwrap_or(0).into() {
        Err("its shards come to too little GPU memory")
    } else if !accepts_pool(request, node, own) {
        Err("it has no GPU that it accepts")
    } else if share.gpus.len() != 1
        || !share.gpus.iter().all(|it| numbers.contains(&it.into()))
        || pools.any(|it| *it.name == *GPU)
    {
        Err("its shards are not on just one of their GPUs")
    } else {
        Ok(())
    })
}

impl Stock {
    /// Seats a run, even if that is too much, and says what is wrong then.
    pub fn seat(&mut self, job: JobId, run: &Run) -> Result<(), String> {
        let release = run.suspension.is_none().then_some(run.release_by);
        let mut verdict = Ok(());
        for seat in &run.seats {
            let Some(device) = seat.device else { continue };
            let is_whole = self.gpus[seat.node.index()] >> device & 1 == 1
                && !self.shared.contains_key(&(seat.node, device));
            let used = self.reseat(seat, device, |all| _ = all.insert(job, (seat.shards, release)));
            if is_whole {
                verdict = Err(format!("job {job} shares GPU {device}, which another job holds"));
            } else if used > seat.most.into() {
                let most = seat.most;
                verdict = Err(format!(
                    "with job {job}, {used} of {most} shards of GPU {device} are in use"
                ));
            }
        }
        verdict
    }

    pub fn unseat(&mut self, job: JobId, run: &Run) {
        for seat in &run.seats {
            seat.device.map(|device| self.reseat(seat, device, |all| _ = all.remove(&job)));
        }
    }

    /// A shared GPU counts as one of its pool, held by the last of its jobs to leave. Returns the
    /// shards that are then in use.
    fn reseat(&mut self, seat: &Seat, device: u32, change: impl FnOnce(&mut Sharers)) -> u128 {
        let last = |all: &Sharers| all.iter().filter_map(|(job, it)| Some((it.1?, *job))).max();
        let position = self.gpu_counter(seat);
        let counter = &mut self.counters[position];
        let mut all = self.shared.remove(&(seat.node, device)).unwrap_or_default();
        counter.used -= u128::from(!all.is_empty());
        last(&all).map(|last| counter.releases.remove(&last));
        change(&mut all);
        counter.used += u128::from(!all.is_empty());
        counter.releases.extend(last(&all).map(|last| (last, 1)));
        let used = all.values().map(|(shards, _)| u128::from(*shards)).sum();
        self.gpus[seat.node.index()] &= !(1 << device);
        if !all.is_empty() {
            self.gpus[seat.node.index()] |= 1 << device;
            self.shared.insert((seat.node, device), all);
        }
        used
    }

    /// The shared GPUs that the job is the last to leave, as claims on their pools.
    pub fn kept_by(&self, job: JobId, run: &Run) -> impl Iterator<Item = (usize, u64)> {
        let (pools, key) = (run.seats.iter().map(|it| self.gpu_counter(it)), (run.release_by, job));
        pools.filter(move |it| self.counters[*it].releases.contains_key(&key)).map(|it| (it, 1))
    }
}
