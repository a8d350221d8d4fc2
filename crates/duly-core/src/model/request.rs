use super::{Name, Neighbours, Node, Span, Wants};

/// Everything that decides where and when a job fits. Jobs with equal requests are twins.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Request {
    /// Without it: `tasks_per_node`, or one, on each node.
    pub tasks: Option<u32>,
    /// `None` asks for the partition's default, which admission fills in.
    pub limit: Option<Limit>,
    /// The limit may be cut as far as this, if the job can then start at once.
    pub least_limit: Option<Span>,
    pub cpus_per_task: u32,
    /// It uses only this many of each core's threads, and holds the rest idle.
    pub threads_per_core: Option<u32>,
    /// On each node, where that is more than its tasks take.
    pub least_cpus: Option<u32>,
    /// With `tasks`, the most on any one node.
    pub tasks_per_node: Option<u32>,
    pub min_nodes: u32,
    pub max_nodes: Option<u32>,
    pub memory: Memory,
    /// Takes every CPU and counted resource of each of its nodes.
    pub exclusive: bool,
    /// Any one of these will do. Empty asks for the default, which admission fills in.
    pub partitions: Vec<Name>,
    pub gres: Vec<GresRequest>,
    pub features: Features,
    pub required_nodes: Vec<Name>,
    pub excluded_nodes: Vec<Name>,
    /// CPUs for each GPU, where that is more than its tasks take. Admission fills in the
    /// partition's default if `cpus_per_task` is 1.
    pub cpus_per_gpu: Option<u32>,
    /// Each name with a count.
    pub licences: Vec<(Name, u64)>,
    pub reservation: Option<Name>,
    pub switches: Option<Switches>,
    pub neighbours: Option<Box<Neighbours>>,
    /// Never an empty one.
    pub wants: Option<Box<Wants>>,
}

/// The most switches that a job's nodes may be plugged into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Switches {
    pub count: u32,
    /// After being eligible for this long it takes any nodes. The site's most bounds it.
    pub max_wait: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Limit {
    Finite(Span),
    Unlimited,
}

/// Amounts are in MiB.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Memory {
    /// Admission fills in the site's default. If there is none, the job holds no memory.
    Unspecified,
    PerNode(u64),
    PerCpu(u64),
    PerGpu(u64),
    /// All that each of its nodes has.
    All,
}

/// A request for a counted resource. One job names each resource once.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GresRequest {
    pub name: Name,
    /// Without it, any kind will do.
    pub kind: Option<Name>,
    pub count: u64,
    pub per: Per,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Per {
    Node,
    Task,
    /// Spread over the job's nodes, at least one on each. For GPUs only.
    Job,
}

/// A node must have every feature of at least one of these lists. With no list, any node will do.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Features(pub Vec<Vec<Name>>);

impl Limit {
    pub fn finite(self) -> Option<Span> {
        match self {
            Self::Finite(span) => Some(span),
            Self::Unlimited => None,
        }
    }
}

impl Features {
    pub fn allow(&self, offered: &[Name]) -> bool {
        self.0.is_empty() || self.0.iter().any(|all| all.iter().all(|one| offered.contains(one)))
    }
}

impl Default for Request {
    fn default() -> Self {
        Self {
            tasks: None,
            limit: None,
            least_limit: None,
            threads_per_core: None,
            least_cpus: None,
            cpus_per_task: 1,
            tasks_per_node: None,
            min_nodes: 1,
            max_nodes: None,
            memory: Memory::Unspecified,
            exclusive: false,
            partitions: Vec::new(),
            gres: Vec::new(),
            features: Features::default(),
            required_nodes: Vec::new(),
            excluded_nodes: Vec::new(),
            cpus_per_gpu: None,
            licences: Vec::new(),
            reservation: None,
            switches: None,
            neighbours: None,
            wants: None,
        }
    }
}

impl Request {
    pub fn time_limit(&self) -> Limit {
        self.limit.unwrap_or(Limit::Unlimited)
    }

    /// The shortest limit that it could be given.
    pub fn least_time_limit(&self) -> Limit {
        self.time_limit().min(self.least_limit.map_or(Limit::Unlimited, Limit::Finite))
    }

    /// The CPUs that one task holds on this node, with the threads that it leaves idle.
    pub fn cpus_held_per_task(&self, node: &Node) -> u64 {
        let (cpus, threads) = (u64::from(self.cpus_per_task), node.threads_a_core());
        match self.threads_per_core.filter(|used| (1..threads).contains(used)) {
            Some(used) => cpus.div_ceil(used.into()) * u64::from(threads),
            None => cpus,
        }
    }
}
