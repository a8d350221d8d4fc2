use std::collections::BTreeSet;

use super::{
    ClosureKind, Dataset, JobId, Launching, Limit, Memory, Name, NodeRules, PreemptMode,
    Preemption, Private, PromiseSettings, Span, Weights,
};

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
    /// Each comes before its parent. A node is under one of them at most.
    pub switches: Vec<Switch>,
    /// Counted for the whole cluster. They have no kinds.
    pub licences: Vec<Pool>,
    pub datasets: Vec<Dataset>,
    pub settings: Settings,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Switch {
    pub name: Name,
    /// A position in [`Cluster::switches`].
    pub parent: Option<u32>,
    /// Those that are plugged into it, ascending.
    pub nodes: Vec<NodeId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub name: Name,
    pub cpus: u32,
    pub memory_mib: u64,
    /// GPUs are numbered from 0 across the pools named [`GPU`], in this order.
    pub pools: Vec<Pool>,
    pub features: Vec<Name>,
    /// Its class, for speeds, prices and reruns. Without it, its features are.
    pub hardware: Option<Name>,
    pub zones: Vec<Name>,
    /// Of each GPU, by type. An entry with no type is for those that have none of their own.
    pub gpu_memory_mib: Vec<(Option<Name>, u64)>,
    /// Among nodes that would do, a job takes the lightest.
    pub weight: u32,
    pub sockets: Option<Sockets>,
    /// Takes effect when the configuration first says so. An operator can open the node again.
    pub declared_closed: Option<(ClosureKind, Name)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sockets {
    pub count: u32,
    pub cores_each: u32,
    pub threads_a_core: u32,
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
    pub state: PartitionState,
    /// Only reports heed it.
    pub is_hidden: bool,
    /// Jobs of a higher tier rank first, whatever their priority.
    pub tier: u16,
    /// Its part in the multifactor priority, against the highest of any partition.
    pub job_factor: u16,
    pub min_nodes: u32,
    pub max_nodes: Option<u32>,
    /// Every job here takes whole nodes.
    pub is_exclusive: bool,
    /// For a job that names none. It beats the cluster's.
    pub default_memory: Memory,
    /// For a job that asks for GPUs and not for CPUs.
    pub default_cpus_per_gpu: Option<u32>,
    pub access: Access,
    /// A QOS whose limits hold for all jobs here, beside those of their own.
    pub qos: Option<Name>,
    /// For its jobs as victims. Without it, the cluster's holds.
    pub preempt_mode: Option<PreemptMode>,
    /// From a victim being told until TERM.
    pub grace: Span,
    /// With none, a job is billed for its CPUs.
    pub billing: Weights,
    pub launching: Launching,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PartitionState {
    #[default]
    Up,
    /// It accepts jobs, and starts none.
    Down,
    /// It starts the jobs that it has, and accepts no more.
    Draining,
    /// It does neither.
    Inactive,
}

/// Who may submit to a partition. A list of the allowed that is empty allows all. An account
/// includes those beneath it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Access {
    pub allowed_groups: Vec<Name>,
    pub allowed_accounts: Vec<Name>,
    pub denied_accounts: Vec<Name>,
    pub allowed_qos: Vec<Name>,
    pub denied_qos: Vec<Name>,
}

impl Access {
    pub(crate) fn admits_all(&self) -> bool {
        let Self { allowed_groups, allowed_accounts, denied_accounts, allowed_qos, denied_qos } =
            self;
        [allowed_groups, allowed_accounts, denied_accounts, allowed_qos, denied_qos]
            .iter()
            .all(|list| list.is_empty())
    }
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
    pub accounting: Accounting,
    pub preemption: Preemption,
    /// Whether a batch job that does not say may be requeued.
    pub requeues: bool,
    /// Cancel every job whose dependency can never hold, as if it had asked for that.
    pub cancels_failed_dependents: bool,
    /// The longest that a job waits for its count of switches.
    pub max_switch_wait: Span,
    pub promises: PromiseSettings,
    /// Whether a live cluster makes forecasts.
    pub forecasts: bool,
    /// The MPI wiring of a step that names none.
    pub default_mpi: Option<Name>,
    /// The resource limits, such as `MEMLOCK`, that a job takes from its node and not its submitter.
    pub withheld_limits: Vec<Name>,
    pub private_data: BTreeSet<Private>,
    /// For mail to a bare user name.
    pub mail_domain: Option<Name>,
    pub on_nodes: NodeRules,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accounting {
    /// A job's owner must be a member of its account.
    pub requires_membership: bool,
    /// A job's QOS must be one that the membership is granted.
    pub requires_granted_qos: bool,
    /// Without it, usage never decays.
    pub half_life: Option<Span>,
    /// Bill the heaviest of a job's resources on nodes, and not their sum. Licences are added.
    pub bills_heaviest: bool,
}

impl Default for Accounting {
    fn default() -> Self {
        Self {
            requires_membership: false,
            requires_granted_qos: false,
            half_life: Some(Span::days(7)),
            bills_heaviest: false,
        }
    }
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
            accounting: Accounting::default(),
            preemption: Preemption::default(),
            requeues: true,
            cancels_failed_dependents: false,
            max_switch_wait: Span::minutes(5),
            promises: PromiseSettings::default(),
            forecasts: true,
            default_mpi: None,
            withheld_limits: vec!["MEMLOCK".into()],
            private_data: BTreeSet::new(),
            mail_domain: None,
            on_nodes: NodeRules::default(),
        }
    }
}

impl Cluster {
    /// With no switches or licences, and the default settings.
    pub fn new(name: Name, nodes: Vec<Node>, partitions: Vec<Partition>) -> Self {
        Self {
            name,
            nodes,
            partitions,
            switches: Vec::new(),
            licences: Vec::new(),
            datasets: Vec::new(),
            settings: Settings::default(),
        }
    }
}

impl Partition {
    /// Open to all, with no limits.
    pub fn new(name: Name, nodes: Vec<NodeId>) -> Self {
        Self {
            name,
            nodes,
            is_default: false,
            max_time: Limit::Unlimited,
            default_time: None,
            state: PartitionState::Up,
            is_hidden: false,
            tier: 1,
            job_factor: 1,
            min_nodes: 0,
            max_nodes: None,
            is_exclusive: false,
            default_memory: Memory::Unspecified,
            default_cpus_per_gpu: None,
            access: Access::default(),
            qos: None,
            preempt_mode: None,
            grace: Span::ZERO,
            billing: Weights::new(),
            launching: Launching::default(),
        }
    }
}

impl Node {
    pub fn new(name: Name, cpus: u32, memory_mib: u64) -> Self {
        let (pools, features) = (Vec::new(), Vec::new());
        Self {
            name,
            cpus,
            memory_mib,
            pools,
            features,
            hardware: None,
            zones: Vec::new(),
            gpu_memory_mib: Vec::new(),
            weight: 1,
            sockets: None,
            declared_closed: None,
        }
    }

    /// It is 1 where the node's CPUs are its cores, whatever threads they have.
    pub fn threads_a_core(&self) -> u32 {
        let cores = |it: &Sockets| u64::from(it.count) * u64::from(it.cores_each);
        self.sockets.filter(|it| cores(it) < self.cpus.into()).map_or(1, |it| it.threads_a_core)
    }

    pub fn gpu_pools(&self) -> impl Iterator<Item = &Pool> {
        self.pools.iter().filter(|pool| *pool.name == *GPU)
    }

    pub fn gpu_count(&self) -> u64 {
        self.gpu_pools().map(|pool| pool.count).sum()
    }
}
