use super::{JobId, Limit, Name, Span};

/// The one counted resource whose units are numbered devices.
pub const GPU: &str = "gpu";

/// A node's position in [`Cluster::nodes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

/// A partition's position in [`Cluster::partitions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PartitionId(pub u32);

impl NodeId {
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl PartitionId {
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// The hardware and its division, as configured.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cluster {
    pub name: Name,
    pub nodes: Vec<Node>,
    pub partitions: Vec<Partition>,
    pub settings: Settings,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub name: Name,
    pub cpus: u32,
    pub memory_mib: u64,
    /// GPUs are numbered from 0 across the pools named [`GPU`], in this order.
    pub pools: Vec<Pool>,
    pub features: Vec<Name>,
}

/// Interchangeable units of one counted resource on one node, such as four `gpu`s of kind `a100`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pool {
    pub name: Name,
    pub kind: Option<Name>,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    pub name: Name,
    /// Ascending.
    pub nodes: Vec<NodeId>,
    pub is_default: bool,
    pub max_time: Limit,
    /// The limit of a job that names none; without it, `max_time`.
    pub default_time: Option<Limit>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub first_job_id: JobId,
    /// Array indexes must be below this.
    pub max_array_size: u32,
    /// The memory of a job that names none; without it, such a job holds no memory.
    pub default_memory_per_cpu_mib: Option<u64>,
    /// Refuse a job that is too wide or too long for its partition, instead of letting it wait.
    pub refuse_oversized: bool,
    pub margins: Margins,
}

/// What the plan allows for around a job's time limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Margins {
    pub launch: Span,
    /// Between TERM and KILL.
    pub grace: Span,
    pub cleanup: Span,
}

impl Margins {
    /// The longest that any one of them may be.
    pub const MAX: Span = Span::days(1);
    pub const NONE: Self = Self { launch: Span::ZERO, grace: Span::ZERO, cleanup: Span::ZERO };

    pub fn total(self) -> Span {
        self.launch + self.grace + self.cleanup
    }
}

impl Default for Margins {
    fn default() -> Self {
        Self { launch: Span::seconds(2), grace: Span::seconds(30), cleanup: Span::seconds(3) }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            first_job_id: JobId(1),
            max_array_size: 1_000_001,
            default_memory_per_cpu_mib: None,
            refuse_oversized: true,
            margins: Margins::default(),
        }
    }
}

impl Node {
    pub fn gpu_pools(&self) -> impl Iterator<Item = &Pool> {
        self.pools.iter().filter(|pool| *pool.name == *GPU)
    }

    pub fn gpu_count(&self) -> u64 {
        self.gpu_pools().map(|pool| pool.count).sum()
    }
}
