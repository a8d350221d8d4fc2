//! What a node's machine has, and what its kernel did to a job.

use std::collections::BTreeSet;
use std::fmt;

use duly_core::{Name, Node};
use prost::Message;

use crate::convert::Wire;
use crate::{DecodeError, Gpu, pb};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hardware {
    /// Those that the agent may use, neighbours together.
    pub cpus: Vec<Cpu>,
    pub memory_mib: u64,
    /// A GPU's position is its number in the cluster.
    pub gpus: Vec<Gpu>,
    /// Why there may be more GPUs than were found.
    pub gpu_trouble: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cpu {
    pub socket: u32,
    /// The lowest number among the threads of its core.
    pub core: u32,
    pub number: u32,
    /// Its NUMA node.
    pub domain: u32,
}

/// What the configuration says of a node that has its machine to itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Declared {
    pub cpus: u32,
    pub gpus: u32,
}

/// The processes that the kernel has killed for memory, in one job on one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryKills {
    pub count: u64,
    /// Under cgroup v2, Linux keeps it since 5.19.
    pub peak_kib: Option<u64>,
    pub limit_kib: Option<u64>,
    /// The step whose own peak and limit those are. Without it, they are the whole job's.
    pub step: Option<u32>,
}

impl Declared {
    pub fn of(node: &Node) -> Self {
        Self { cpus: node.cpus, gpus: node.gpu_count().try_into().unwrap_or(u32::MAX) }
    }
}

impl Hardware {
    pub fn sockets(&self) -> usize {
        self.distinct(|cpu| cpu.socket)
    }

    pub fn cores(&self) -> usize {
        self.distinct(|cpu| cpu.core)
    }

    pub fn domains(&self) -> usize {
        self.distinct(|cpu| cpu.domain)
    }

    fn distinct(&self, key: impl Fn(&Cpu) -> u32) -> usize {
        BTreeSet::from_iter(self.cpus.iter().map(key)).len()
    }

    /// What it lacks of the node as declared, in words. How cores lie on sockets takes nothing from a job.
    pub fn shortfall(&self, node: &Node) -> Option<String> {
        let cores = node.sockets.map_or(0, |it| u64::from(it.count) * u64::from(it.cores_each));
        let amounts = [
            (self.cpus.len() as u64, node.cpus.into(), "CPUs"),
            // Cores that are kept from jobs are in the layout, and may be kept from the agent too.
            (self.cores() as u64, cores.min((node.cpus / node.threads_a_core()).into()), "cores"),
            (self.memory_mib, node.memory_mib, "MiB of memory"),
            (self.gpus.len() as u64, node.gpu_count(), "GPUs"),
        ];
        let lacks = amounts.into_iter().filter(|(found, declared, _)| found < declared);
        let mut lacks: Vec<_> =
            lacks.map(|(found, declared, unit)| format!("{found} of {declared} {unit}")).collect();
        let lacks_gpus = (self.gpus.len() as u64) < node.gpu_count();
        // With one missing, the rest would be compared with others' declarations.
        if !lacks_gpus {
            lacks.extend(self.gpu_shortfalls(node));
        }
        let why = self.gpu_trouble.as_ref().filter(|_| lacks_gpus).map(|it| format!(" ({it})"));
        let (list, why) = (lacks.join(", "), why.unwrap_or_default());
        (!lacks.is_empty()).then(|| format!("it has less than declared: {list}{why}"))
    }

    pub fn encode(&self) -> Vec<u8> {
        self.to_wire().encode_to_vec()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        Self::required(pb::Hardware::decode(bytes).ok(), "hardware")
    }
}

/// `1 process killed, peak 100 MiB, limit 100 MiB`
impl fmt::Display for MemoryKills {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mib = |kib: u64| kib.saturating_add(512) / 1024;
        write!(f, "{} process{} killed", self.count, if self.count == 1 { "" } else { "es" })?;
        match self.peak_kib {
            Some(kib) => write!(f, ", peak {} MiB", mib(kib))?,
            None => f.write_str(", peak unknown")?,
        }
        match self.limit_kib {
            Some(kib) => write!(f, ", limit {} MiB", mib(kib))?,
            None => f.write_str(", no limit of its own")?,
        }
        self.step.map_or(Ok(()), |step| write!(f, " for step {step}"))
    }
}

#[cfg(test)]
mod tests {
    use duly_core::{GPU, Pool, Sockets};

    use super::*;

    #[test]
    fn a_shortfall_names_each_difference_and_nothing_else() {
        let cpu = |number| Cpu { socket: 0, core: number % 4, number, domain: 0 };
        let (cpus, gpu_trouble) = ((0..8).map(cpu).collect(), Some("no driver".into()));
        let hardware = Hardware { cpus, memory_mib: 1000, gpus: Vec::new(), gpu_trouble };
        let lacks = |cpus, mib, layout: [u32; 3], gpus| {
            let [count, cores_each, threads_a_core] = layout;
            let node = Node {
                sockets: Some(Sockets { count, cores_each, threads_a_core }),
                pools: vec![Pool { name: GPU.into(), kind: None, count: gpus }],
                ..Node::new("n".into(), cpus, mib)
            };
            hardware.shortfall(&node).map(|it| it.replace("it has less than declared: ", ""))
        };
        assert_eq!(lacks(8, 1000, [1, 4, 2], 0), None);
        assert_eq!(lacks(4, 1, [2, 2, 2], 0), None);
        assert_eq!(lacks(8, 1000, [1, 6, 2], 0), None);
        assert_eq!(lacks(8, 1000, [1, 8, 1], 0).unwrap(), "4 of 8 cores");
        assert_eq!(
            lacks(9, 1001, [1, 4, 2], 2).unwrap(),
            "8 of 9 CPUs, 1000 of 1001 MiB of memory, 0 of 2 GPUs (no driver)"
        );
    }
}
