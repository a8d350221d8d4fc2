//! The cluster in totals. They cost the nodes and the running jobs, and nothing for those that wait.

use std::ops::AddAssign;

use crate::state::Standing;
use crate::{Bet, ClosureKind, Job, JobId, Node, NodeView, State, Time};

/// Of waiting records, the most that a search for the oldest passes over.
const MOST_PASSED_OVER: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Census {
    pub all: Headcount,
    /// In the order of the cluster's. A node counts in each of its partitions, and a waiting job
    /// in the first that could hold it.
    pub partitions: Vec<Headcount>,
    /// The waiting jobs that hold a slot.
    pub planned: u64,
    /// Those that have a promise, and those of them whose promise is at risk.
    pub promised: u64,
    pub at_risk: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Headcount {
    /// At their smallest sizes.
    pub waiting: Demand,
    /// Those of them that nothing but other jobs keeps back.
    pub ready: Demand,
    /// The waiting jobs, in the order of [`Hindrance::ALL`].
    pub hindered: [u64; Hindrance::ALL.len()],
    /// Without the suspended.
    pub running: Demand,
    pub suspended: u64,
    /// In the order of [`NodeState::ALL`].
    pub nodes: [u64; NodeState::ALL.len()],
    /// All that the nodes have.
    pub capacity: Supply,
    /// What is held on them, by the jobs of any partition.
    pub used: Supply,
    /// What is not held, on those that take work.
    pub free: Supply,
}

/// Each task of an array is one job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    pub jobs: u64,
    pub cpus: u64,
    pub memory_mib: u64,
    pub gpus: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Supply {
    pub cpus: u64,
    pub memory_mib: u64,
    pub gpus: u64,
}

/// What keeps a waiting job out of the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hindrance {
    /// It waits for resources, for its turn, or for room under a limit.
    None,
    Held,
    Dependency,
    /// Its begin time, or a dependency's delay.
    Time,
    Throttle,
    /// It is over a limit all by itself.
    Limit,
    PartitionDown,
    /// It cannot start unless it or the cluster is changed.
    Impossible,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeState {
    Idle,
    Mixed,
    Allocated,
    Draining,
    Drained,
    Down,
    /// Its agent is out of touch, and it has not been closed.
    Unreachable,
}

impl Hindrance {
    pub const ALL: [Self; 8] = [
        Self::None,
        Self::Held,
        Self::Dependency,
        Self::Time,
        Self::Throttle,
        Self::Limit,
        Self::PartitionDown,
        Self::Impossible,
    ];

    pub fn word(self) -> &'static str {
        match self {
            Self::None => "ready",
            Self::Held => "held",
            Self::Dependency => "dependency",
            Self::Time => "begin_time",
            Self::Throttle => "array_throttle",
            Self::Limit => "limit",
            Self::PartitionDown => "partition_down",
            Self::Impossible => "impossible",
        }
    }
}

impl NodeState {
    pub const ALL: [Self; 7] = [
        Self::Idle,
        Self::Mixed,
        Self::Allocated,
        Self::Draining,
        Self::Drained,
        Self::Down,
        Self::Unreachable,
    ];

    pub fn of(node: &Node, view: &NodeView) -> Self {
        match (view.closure.as_ref().map(|it| it.kind), view.used_cpus) {
            (Some(ClosureKind::Down), _) => Self::Down,
            (Some(ClosureKind::Drained), 0) => Self::Drained,
            (Some(ClosureKind::Drained), _) => Self::Draining,
            _ if !view.is_ready => Self::Unreachable,
            (None, 0) => Self::Idle,
            (None, used) if used < node.cpus => Self::Mixed,
            (None, _) => Self::Allocated,
        }
    }

    pub fn takes_work(self) -> bool {
        matches!(self, Self::Idle | Self::Mixed | Self::Allocated)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Mixed => "mixed",
            Self::Allocated => "allocated",
            Self::Draining => "draining",
            Self::Drained => "drained",
            Self::Down => "down",
            Self::Unreachable => "unreachable",
        }
    }
}

impl Headcount {
    pub fn hindered_by(&self, hindrance: Hindrance) -> u64 {
        self.hindered[hindrance as usize]
    }

    pub fn nodes_in(&self, state: NodeState) -> u64 {
        self.nodes[state as usize]
    }

    fn add_node(&mut self, node: &Node, view: &NodeView) {
        let state = NodeState::of(node, view);
        let all =
            Supply { cpus: node.cpus.into(), memory_mib: node.memory_mib, gpus: node.gpu_count() };
        let used = Supply {
            cpus: view.used_cpus.into(),
            memory_mib: view.used_memory_mib,
            gpus: view.used_gpus.len().into(),
        };
        self.nodes[state as usize] += 1;
        self.capacity += all;
        self.used += used;
        if state.takes_work() {
            self.free += Supply {
                cpus: all.cpus.saturating_sub(used.cpus),
                memory_mib: all.memory_mib.saturating_sub(used.memory_mib),
                gpus: all.gpus.saturating_sub(used.gpus),
            };
        }
    }
}

impl Census {
    fn count(&mut self, partition: Option<usize>, add: impl Fn(&mut Headcount)) {
        add(&mut self.all);
        partition.and_then(|it| self.partitions.get_mut(it)).into_iter().for_each(add);
    }
}

impl State {
    pub fn census(&self) -> Census {
        let (cluster, views) = (self.cluster(), self.cluster_view().nodes);
        let mut census = Census {
            all: Headcount::default(),
            partitions: vec![Headcount::default(); cluster.partitions.len()],
            planned: self.slots.len() as u64,
            promised: self.promised.len() as u64,
            at_risk: self.backlog.at_risk,
        };
        cluster.nodes.iter().zip(&views).for_each(|(node, view)| census.all.add_node(node, view));
        for (partition, count) in cluster.partitions.iter().zip(&mut census.partitions) {
            for node in &partition.nodes {
                count.add_node(&cluster.nodes[node.index()], &views[node.index()]);
            }
        }
        for ((partition, hindrance), demand) in self.backlog.rows() {
            census.count(partition.map(|it| it.index()), |count| {
                count.waiting += demand;
                count.hindered[hindrance as usize] += demand.jobs;
                if hindrance == Hindrance::None {
                    count.ready += demand;
                }
            });
        }
        for run in self.running_jobs().filter_map(|job| job.run.as_ref()) {
            let size = self.site.size_of(&run.allocation);
            let (cpus, memory_mib, gpus) = (size.cpus, size.memory_mib, size.gpus);
            census.count(Some(run.allocation.partition.index()), |count| match run.suspension {
                Some(_) => count.suspended += 1,
                None => count.running += Demand { jobs: 1, cpus, memory_mib, gpus },
            });
        }
        census
    }

    /// The census's `waiting` and `ready` alone, at next to no cost.
    pub fn waiting_and_ready(&self) -> (Demand, Demand) {
        let (mut waiting, mut ready) = (Demand::default(), Demand::default());
        for ((_, hindrance), demand) in self.backlog.rows() {
            waiting += demand;
            if hindrance == Hindrance::None {
                ready += demand;
            }
        }
        (waiting, ready)
    }

    /// The jobs that may start and have not run yet, in order of submission. It looks at only the
    /// oldest of those that wait, and so finds none behind very many that are held.
    pub fn oldest_ready(&self) -> impl Iterator<Item = &Job> {
        let waiting = self.jobs.values().filter_map(|it| Some((&it.job, it.waiting.as_ref()?)));
        let oldest = waiting.take(MOST_PASSED_OVER);
        oldest
            .filter(|(job, it)| it.standing == Standing::Queued && job.restarts == 0)
            .map(|(job, _)| job)
    }

    /// A waiting job's first forecast, if it is among those whose outcomes are learned from.
    pub fn bet_on(&self, job: JobId) -> Option<Bet> {
        self.learned.calibration.bets.get(&job).copied()
    }

    /// Undoes [`as_of`](Self::as_of), given the time of the last fact.
    pub fn as_recorded(&self, at: Time) -> Self {
        Self { now: at, ..self.clone() }
    }
}

impl AddAssign for Demand {
    fn add_assign(&mut self, more: Self) {
        self.jobs = self.jobs.saturating_add(more.jobs);
        self.cpus = self.cpus.saturating_add(more.cpus);
        self.memory_mib = self.memory_mib.saturating_add(more.memory_mib);
        self.gpus = self.gpus.saturating_add(more.gpus);
    }
}

impl AddAssign for Supply {
    fn add_assign(&mut self, more: Self) {
        self.cpus = self.cpus.saturating_add(more.cpus);
        self.memory_mib = self.memory_mib.saturating_add(more.memory_mib);
        self.gpus = self.gpus.saturating_add(more.gpus);
    }
}
