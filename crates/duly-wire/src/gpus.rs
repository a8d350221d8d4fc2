//! A machine's GPUs, and how they compare with what its node declares.

use std::path::Path;

use duly_core::{GPU, Name, Node, Pool};

use crate::Hardware;

/// A whole GPU, or one MIG instance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gpu {
    pub model: Name,
    /// A character device, with these numbers. A MIG instance has its parent's.
    pub file: Box<Path>,
    pub major: u32,
    pub minor: u32,
    /// Empty if that is not known.
    pub near_cpus: Vec<u32>,
    pub memory_mib: Option<u64>,
    /// Only on a machine with a GPU in MIG mode, where CUDA's numbers are not the node's.
    pub uuid: Option<Name>,
    pub mig: Option<MigInstance>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MigInstance {
    /// As in `1g.10gb`.
    pub profile: Name,
    /// The numbers of the capability devices that give access to it.
    pub major: u32,
    pub minors: Vec<u32>,
}

impl Gpu {
    pub fn profile(&self) -> Option<&Name> {
        self.mig.as_ref().map(|mig| &mig.profile)
    }

    /// GPUs are sold by a size that includes what ECC and the driver keep, so a tenth less will do.
    fn lacks_memory(&self, declared_mib: u64) -> Option<u64> {
        self.memory_mib.filter(|found| *found < declared_mib - declared_mib / 10)
    }

    /// A type that names no MIG profile may be any GPU's.
    fn belies(&self, kind: &str) -> bool {
        let names_profile = kind.ends_with("gb") && kind.contains("g.");
        names_profile && self.profile().is_none_or(|profile| !kind.ends_with(&**profile))
    }
}

impl Hardware {
    /// Whole GPUs have no type, and MIG instances have their profile's. Each pool comes with the
    /// memory of its smallest GPU.
    pub fn gpu_pools(&self) -> Vec<(Pool, Option<u64>)> {
        let pool = |alike: &[Gpu]| {
            let (kind, count) = (alike[0].profile().cloned(), alike.len() as u64);
            let least = alike.iter().map(|gpu| gpu.memory_mib).min().flatten();
            (Pool { name: GPU.into(), kind, count }, least)
        };
        self.gpus.chunk_by(|one, next| one.profile() == next.profile()).map(pool).collect()
    }

    /// The first GPU of each declared pool that is not of its profile, or has too little memory.
    pub(crate) fn gpu_shortfalls(&self, node: &Node) -> Vec<String> {
        let mut found = self.gpus.iter().enumerate();
        let shortfall = |pool: &Pool| {
            let own = Vec::from_iter(found.by_ref().take(pool.count as usize));
            own.into_iter().find_map(|(number, gpu)| {
                if let Some(kind) = pool.kind.as_ref().filter(|kind| gpu.belies(kind)) {
                    let real = gpu.profile().map_or("a whole one", |it| it);
                    return Some(format!("{real} in place of {kind} as GPU {number}"));
                }
                let declared = node.memory_of(pool)?;
                Some(format!("{} of {declared} MiB on GPU {number}", gpu.lacks_memory(declared)?))
            })
        };
        node.gpu_pools().filter_map(shortfall).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine() -> Hardware {
        let gpu = |(mib, profile): (u64, Option<&str>)| Gpu {
            model: "".into(),
            file: Path::new("/dev/null").into(),
            major: 195,
            minor: 0,
            near_cpus: Vec::new(),
            memory_mib: Some(mib),
            uuid: None,
            mig: profile.map(|it| MigInstance { profile: it.into(), major: 0, minors: Vec::new() }),
        };
        let small = (9728, Some("1g.10gb"));
        let gpus = [(81559, None), (40960, None), small, small].map(gpu).into();
        Hardware { gpus, ..Hardware::default() }
    }

    fn lacks(declared: &[(&str, u64, u64)]) -> String {
        let mut node = Node::new("g".into(), 0, 0);
        for &(kind, count, gib) in declared {
            node.pools.push(Pool { name: GPU.into(), kind: Some(kind.into()), count });
            node.gpu_memory_mib.push((Some(kind.into()), gib << 10));
        }
        machine().shortfall(&node).unwrap_or_default().replace("it has less than declared: ", "")
    }

    #[test]
    fn instances_are_pooled_by_profile_with_the_least_memory_of_each_pool() {
        let pools = machine().gpu_pools();
        let pools = pools.iter().map(|(pool, mib)| (pool.kind.as_deref(), pool.count, *mib));
        assert!(pools.eq([(None, 2, Some(40960)), (Some("1g.10gb"), 2, Some(9728))]));
    }

    #[test]
    fn a_nominal_size_passes_and_a_smaller_gpu_or_another_profile_does_not() {
        assert_eq!(lacks(&[("h100", 1, 80), ("a100", 1, 40), ("a100_1g.10gb", 2, 10)]), "");
        assert_eq!(lacks(&[("big", 2, 40), ("small", 2, 10)]), "");
        assert_eq!(
            lacks(&[("h100", 2, 80), ("2g.20gb", 2, 20)]),
            "40960 of 81920 MiB on GPU 1, 1g.10gb in place of 2g.20gb as GPU 2"
        );
        assert_eq!(lacks(&[("1g.10gb", 2, 10)]), "a whole one in place of 1g.10gb as GPU 0");
    }
}
