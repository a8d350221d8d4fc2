//! What a row's job asked for, as far as Slurm's reports tell.

use std::num::NonZeroU32;

use duly_core::{
    Ending, GPU, GpuSet, GresRequest, JobSpec, Labels, Limit, Memory, Name, Per, Request, State,
    Step, StepShare,
};
use duly_slurm::syntax::{expand_hosts, parse_features};

use super::floor::part_of;
use super::row::{CPUS, GPUS, MEMORY, Row, StepRow};

impl Row {
    pub fn spec(&self) -> JobSpec {
        JobSpec {
            account: self.account.clone(),
            qos: self.qos.clone(),
            part: self.part,
            priority: NonZeroU32::new(self.priority),
            requeue: Some(true),
            ..JobSpec::new(self.owner.clone(), self.name.clone())
        }
    }

    pub fn time_limit(&self, state: &State) -> Limit {
        let own = self.partitions.split(',').next();
        let partition = || state.cluster().partitions.iter().find(|it| Some(&*it.name) == own);
        self.limit.or_else(|| Some(partition()?.max_time)).unwrap_or(Limit::Unlimited)
    }

    /// Slurm does not report tasks, so it has one for each CPU.
    pub fn request(&self, state: &State) -> Request {
        let (cpus, memory) = (self.amounts[CPUS], self.amounts[MEMORY]);
        let gpus = self.asked_gpus.map_or(self.amounts[GPUS], u64::from);
        let live = self.live.as_deref();
        let most = if gpus > 0 { cpus.min(gpus) } else { cpus };
        let nodes = u64::from(self.least_nodes).clamp(1, most.max(1));
        // A job that waits shows the fewest nodes that would do.
        let is_fixed =
            nodes == u64::from(self.node_count) && (self.start.is_some() || live.is_some());
        let exclusive = live.is_some_and(|it| it.is_exclusive);
        let mut partitions: Vec<Name> = self.partitions.split(',').map(Into::into).collect();
        partitions.dedup();
        let has_kind = |kind: &Name| {
            let mut pools = state.cluster().nodes.iter().flat_map(|node| node.gpu_pools());
            pools.any(|pool| pool.kind.as_ref() == Some(kind))
        };
        let (count, per) = match is_fixed && gpus.is_multiple_of(nodes) {
            true => (gpus / nodes, Per::Node),
            false => (gpus, Per::Job),
        };
        let kind = self.gpu_kind.clone().filter(has_kind);
        let required = live.map(|it| &it.required_nodes).filter(|it| it.len() as u64 <= nodes);
        let features = self.features.as_ref().and_then(|it| parse_features(it).ok());
        Request {
            tasks: Some(cpus.max(1) as u32),
            limit: Some(self.time_limit(state)),
            min_nodes: nodes as u32,
            max_nodes: is_fixed.then_some(nodes as u32),
            memory: match memory {
                0 => Memory::Unspecified,
                _ if exclusive || (is_fixed && nodes == 1) => {
                    Memory::PerNode((memory / nodes).max(1))
                }
                _ => Memory::PerCpu((memory / cpus.max(1)).max(1)),
            },
            exclusive,
            partitions,
            gres: Vec::from_iter((gpus > 0).then(|| GresRequest {
                name: GPU.into(),
                kind,
                count,
                per,
            })),
            features: features
                .filter(|it| it.0.iter().map(Vec::len).sum::<usize>() < 512)
                .unwrap_or_default(),
            required_nodes: required.cloned().unwrap_or_default(),
            reservation: live.and_then(|it| it.reservation.clone()),
            ..Request::default()
        }
    }
}

impl StepRow {
    /// It runs on `first_node` unless it lists its own.
    pub fn step(&self, number: u32, first_node: &Name) -> Step {
        let listed = self.nodes.as_ref().and_then(|list| expand_hosts(list).ok());
        let nodes: Vec<Name> = match listed {
            Some(names) => names.into_iter().map(Into::into).collect(),
            None => vec![first_node.clone()],
        };
        let share = |(place, node): (usize, &Name)| StepShare {
            node: node.clone(),
            tasks: part_of(self.tasks.into(), nodes.len(), place) as u32,
            cpus: part_of(self.cpus.into(), nodes.len(), place) as u32,
            memory_mib: 0,
            gpus: GpuSet::default(),
        };
        Step {
            number,
            key: 0,
            name: self.name.clone(),
            started: self.start,
            shares: nodes.iter().enumerate().map(share).collect(),
            overlaps: true,
            labels: Labels::default(),
            ending: None,
        }
    }

    pub fn ending(&self) -> Option<Ending> {
        self.end.map(|(at, outcome)| Ending { exit: self.exit, ..Ending::bare(at, outcome) })
    }
}
