//! GPUs that are divided into shards.

use std::ops::Range;

use super::{GPU, GresRequest, Node, Request};

/// The counted resource whose units are equal parts of a node's GPUs.
pub const SHARD: &str = "shard";

/// Whose jobs a job may share a GPU with. The least is the strictest.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Deserialize,
    schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Circle {
    /// Nobody's: it has the GPU to itself.
    Never,
    /// Its own user's.
    User,
    /// Its own account's.
    Account,
    /// Anybody's.
    #[default]
    Anybody,
}

/// How one of a node's pools of shards lies on its GPUs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sharding {
    /// A position in the node's `pools`, as is `gpu_pool`.
    pub pool: u32,
    pub gpu_pool: u32,
    pub devices: Range<u32>,
    /// The shards of one GPU.
    pub each: u64,
    /// Of one GPU, if the node declares it.
    pub memory_mib: Option<u64>,
}

/// What a job asks of one GPU on each node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GpuPart {
    pub shards: u64,
    pub memory_mib: Option<u64>,
}

impl GpuPart {
    /// The shards that this comes to there, if a GPU has so many.
    pub fn on(self, sharding: &Sharding) -> Option<u64> {
        let for_memory = match self.memory_mib {
            None => 0,
            Some(mib) => {
                let all = sharding.memory_mib.filter(|all| *all >= mib.max(1))?;
                (u128::from(mib) * u128::from(sharding.each)).div_ceil(all.into()) as u64
            }
        };
        Some(self.shards.max(for_memory)).filter(|shards| *shards <= sharding.each)
    }
}

impl Sharding {
    /// So many shards, in thousandths of a GPU.
    pub fn milli(&self, shards: u64) -> u32 {
        (shards.min(self.each) * 1000 / self.each) as u32
    }
}

impl Node {
    pub fn shardings(&self) -> impl Iterator<Item = Sharding> {
        (0..self.pools.len() as u32).filter_map(|pool| self.sharding(pool))
    }

    /// Shards lie on the GPUs of their own type. Where all GPUs are alike, neither need have one.
    fn sharding(&self, pool: u32) -> Option<Sharding> {
        let shards = Some(&self.pools[pool as usize]).filter(|it| *it.name == *SHARD)?;
        let (are_alike, mut first) = (self.gpu_pools().count() == 1, 0);
        for (gpu_pool, gpus) in (0..).zip(&self.pools).filter(|(_, it)| *it.name == *GPU) {
            let devices = first..first + gpus.count as u32;
            let lacks_type = gpus.kind.is_none() || shards.kind.is_none();
            if gpus.kind == shards.kind || (are_alike && lacks_type) {
                let each = shards.count.checked_div(gpus.count).filter(|each| *each > 0)?;
                return Some(Sharding {
                    pool,
                    gpu_pool,
                    devices,
                    each,
                    memory_mib: self.memory_of(gpus),
                });
            }
            first = devices.end;
        }
        None
    }

    /// Those of the type that is wanted, whatever their size.
    pub(crate) fn shardings_for(&self, wanted: &GresRequest) -> impl Iterator<Item = Sharding> {
        let is_typed = |pool: u32| self.pools[pool as usize].kind == wanted.kind;
        self.shardings()
            .filter(move |it| wanted.kind.is_none() || is_typed(it.pool) || is_typed(it.gpu_pool))
    }

    pub(crate) fn check_shards(&self) -> Result<(), String> {
        let mut divided: Vec<_> = self.shardings().map(|it| it.gpu_pool).collect();
        divided.sort_unstable();
        divided.dedup();
        let declared = self.pools.iter().filter(|it| *it.name == *SHARD && it.count > 0);
        if divided.len() == declared.count() {
            return Ok(());
        }
        Err(format!(
            "the shards of node {} do not divide its GPUs: declare at least one for each GPU, and \
             with several types of GPU say whose they are, as in gpu:a100:2,shard:a100:8",
            self.name
        ))
    }
}

impl Request {
    pub fn gpu_part(&self) -> Option<GpuPart> {
        Some(GpuPart { shards: self.shards()?, memory_mib: self.wants().gpu_memory_mib })
    }

    /// The fewest shards of one GPU that it holds on each node. An exclusive job holds whole GPUs instead.
    pub fn shards(&self) -> Option<u64> {
        let wanted = self.gres.iter().find(|gres| *gres.name == *SHARD)?;
        (!self.exclusive).then_some(wanted.count)
    }
}
