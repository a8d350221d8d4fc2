//! Numbering a step's tasks, and what each is told of its place.

use std::collections::BTreeMap;
use std::ffi::OsString;

use duly_core::{Cluster, JobView, Memory, Name, NodeId, StepShare, Submission};

use super::cpus::{CpuBinding, Cpus};
use super::distribution::Distribution;
use super::environment::{devices, environment};
use super::gpus::GpuBinding;
use super::inherited::Inheritance;
use super::{Component, Placed, Route, Srun, TaskKey};
use crate::Failure;
use crate::files::TaskPlace;
use crate::sbatch::choices::{Choice, Choices};
use crate::sbatch::{Environment, Key};
use crate::syntax::{digits, fold_hosts};
use crate::variables::{CLOSEST_GPUS_VARIABLE, Variables, fold_counts, list};

/// One component's tasks on one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodePlan {
    /// A position in [`Srun::components`].
    pub component: usize,
    pub node: Name,
    /// What all of its tasks get.
    pub environment: Environment,
    /// Whether each task says which CPUs it has.
    pub reports_cpus: bool,
    /// What its tasks may use together, if the step has named its memory.
    pub memory_mib: Option<u64>,
    pub tasks: Vec<TaskPlan>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskPlan {
    /// It counts through all components.
    pub rank: u32,
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// The position of its program among the step's.
    pub application: u32,
    /// Added to its node's environment.
    pub variables: Vec<(String, String)>,
    /// Standard input, output and error.
    pub routes: [Route; 3],
    pub cpus: Cpus,
    /// Lines with which its standard error begins.
    pub remarks: Vec<String>,
}

#[derive(Debug)]
pub(super) struct Arrangement {
    distribution: Distribution,
    cpus: Option<CpuBinding>,
    cpus_per_task: Option<u32>,
    gpus: GpuBinding,
    preserves_counts: bool,
    /// The job's memory was asked for, and is no default of the site's.
    shows_memory: bool,
    /// For `SLURM_JOB_NAME`, which launchers read and so scripts change.
    name: OsString,
    /// The lists of GPUs in `srun`'s own environment.
    devices: Vec<(OsString, OsString)>,
    /// What the tasks take from `srun`.
    environment: Environment,
}

impl Arrangement {
    pub fn read(
        choices: &Choices,
        inheritance: &Inheritance,
        submission: &Submission,
        distribution: Distribution,
    ) -> Result<Self, Failure> {
        let mut environment = environment(choices, inheritance.around, inheritance.job.is_some());
        let threads = submission.request.threads_per_core;
        threads.inspect(|threads| environment.set("SLURM_THREADS_PER_CORE", threads.to_string()));
        // A job's hint binds no step, since a launcher's daemon may need all of the job's CPUs.
        let is_hinted = choices.each(&[Key::Hint, Key::ThreadsPerCore]).any(Choice::is_typed);
        let implied = threads.filter(|_| is_hinted).map(|_| CpuBinding::parse("threads"));
        let cpus = choices.read(Key::Task(TaskKey::CpuBind), CpuBinding::parse)?;
        let memory = ["SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU", "SLURM_MEM_PER_NODE"];
        let name = inheritance.variable("SLURM_JOB_NAME").filter(|_| !choices.has(Key::JobName));
        let per_task = choices.text(Key::GpusPerTask)?;
        let per_task = per_task.and_then(|text| digits(text.rsplit(':').next()?));
        let gpus = choices.read(Key::GpuBind, GpuBinding::parse)?;
        Ok(Self {
            distribution,
            cpus: cpus.or(implied.transpose()?),
            cpus_per_task: choices.count(Key::CpusPerTask)?,
            gpus: gpus.unwrap_or(GpuBinding::implied(per_task, choices.count(Key::NtasksPerGpu)?)),
            preserves_counts: choices.has(Key::PreserveEnv),
            shows_memory: submission.request.memory != Memory::Unspecified
                || memory.iter().any(|name| inheritance.variable(name).is_some()),
            name: name.unwrap_or_else(|| (*submission.spec.name).into()),
            devices: devices(choices, inheritance.around),
            environment,
        })
    }
}

pub(super) fn plan(
    srun: &Srun,
    placed: &[Placed],
    family: &[JobView],
    cluster: &Cluster,
) -> Result<Vec<NodePlan>, Failure> {
    let places = (0..).zip(&cluster.nodes).map(|(id, node)| (&node.name, NodeId(id))).collect();
    let mut planner = Planner {
        cluster,
        is_own_job: srun.job.is_none(),
        places,
        plans: Vec::new(),
        first_rank: 0,
    };
    for (position, (component, own)) in srun.components.iter().zip(placed).enumerate() {
        let arrangement = &component.arrangement;
        let mut common = arrangement.environment.clone();
        let mut variables = step_variables(arrangement, own, placed, family, &cluster.name);
        arrangement.distribution.describe(&own.step.shares, srun.job.is_some(), &mut variables);
        arrangement.cpus.iter().for_each(|binding| binding.describe(&mut variables));
        common.extend(variables);
        common.set("SLURM_JOB_NAME", &arrangement.name);
        planner.add(position, component, own, &common)?;
    }
    Ok(planner.plans)
}

struct Planner<'a> {
    cluster: &'a Cluster,
    /// The options for memory are then the job's, and not the step's.
    is_own_job: bool,
    places: BTreeMap<&'a Name, NodeId>,
    plans: Vec<NodePlan>,
    /// Of the next component.
    first_rank: u32,
}

impl Planner<'_> {
    fn add(
        &mut self,
        position: usize,
        component: &Component,
        Placed { job, step }: &Placed,
        common: &Environment,
    ) -> Result<(), Failure> {
        let arrangement = &component.arrangement;
        let count = step.shares.iter().map(|share| share.tasks).sum();
        component.programs.iter().try_for_each(|programs| programs.check(count))?;
        let names_memory = component.wishes.names_memory() && !self.is_own_job;
        let job_shares = job.run.iter().flat_map(|run| &run.shares);
        let job_gpus: BTreeMap<_, _> = job_shares.map(|share| (&share.node, share.gpus)).collect();
        let held = job.run.iter().flat_map(|run| &run.shares);
        let gpu_shares: BTreeMap<_, _> =
            held.filter_map(|it| Some((&it.node, it.gpu_share?))).collect();
        for (share, mut ranks) in
            step.shares.iter().zip(arrangement.distribution.ranks(&step.shares))
        {
            ranks.iter_mut().for_each(|rank| *rank += self.first_rank);
            let node_id = self.plans.len() as u32;
            let mut here = self.node_variables(share, node_id, &ranks);
            let part = gpu_shares.get(&share.node).filter(|_| !share.gpus.is_empty());
            here.set_some("SLURM_SHARDS_ON_NODE", part.map(|it| it.shards));
            here.set_some("HOSTNAME", common.has("HOSTNAME").then_some(&share.node));
            let of_job = job_gpus.get(&share.node).filter(|gpus| !gpus.is_empty());
            here.set_some("SLURM_JOB_GPUS", of_job.map(|gpus| list(gpus.iter())));
            let node = self.places.get(&share.node).map(|id| &self.cluster.nodes[id.index()]);
            let sockets = node.and_then(|node| node.sockets);
            let cpus_per_task = arrangement.cpus_per_task.unwrap_or_else(|| usual_cpus(job, share));
            let task = |(local_id, rank): (usize, u32)| {
                let (gpus, remarks) = arrangement.gpus.pick(share.gpus, rank, local_id);
                let mut own = Variables::default();
                own.set(&["SLURM_PROCID"], rank);
                own.set(&["SLURM_LOCALID"], local_id);
                own.set_some("SLURM_STEP_GPUS", (!gpus.is_empty()).then(|| list(gpus.iter())));
                own.devices(gpus);
                let is_closest = arrangement.gpus.is_closest() && !gpus.is_empty();
                own.set_some(CLOSEST_GPUS_VARIABLE, is_closest.then_some(1));
                let socket = arrangement.distribution.socket(
                    local_id as u32,
                    share.tasks,
                    sockets.map(|it| it.count),
                );
                let cpus =
                    arrangement.cpus.as_ref().map(|it| it.pick(local_id, cpus_per_task, socket));
                let place = TaskPlace { step: step.number, rank, node_id, node: &share.node };
                let (program, command) = component.command_of(rank);
                TaskPlan {
                    rank,
                    command,
                    application: position as u32 + program,
                    variables: own.0,
                    routes: component.streams.routes(job, &component.work_dir, &place),
                    cpus: cpus.unwrap_or(Cpus::Any),
                    remarks,
                }
            };
            let tasks = ranks.into_iter().enumerate().map(task).collect();
            let mut environment = common.clone();
            environment.extend(here);
            // Where the cluster gives out no GPUs, the choice of them is the user's.
            if job.size.gpus == 0 && node.is_some_and(|node| node.gpu_pools().next().is_none()) {
                arrangement.devices.iter().for_each(|(name, list)| environment.set(name, list));
            }
            self.plans.push(NodePlan {
                component: position,
                node: share.node.clone(),
                environment,
                reports_cpus: arrangement.cpus.as_ref().is_some_and(|it| it.is_verbose),
                memory_mib: names_memory.then_some(share.memory_mib),
                tasks,
            });
        }
        self.first_rank += count;
        Ok(())
    }

    fn node_variables(&self, share: &StepShare, node_id: u32, ranks: &[u32]) -> Variables {
        let mut here = Variables::default();
        here.set(&["SLURMD_NODENAME"], &share.node);
        here.set(&["SLURM_NODEID"], node_id);
        here.set(&["SLURM_GTIDS"], list(ranks.iter()));
        here.set(&["SLURM_CPUS_ON_NODE"], share.cpus);
        here.set_some("SLURM_GPUS_ON_NODE", Some(share.gpus.len()).filter(|count| *count > 0));
        let switches = &self.cluster.switches;
        let id = self.places.get(&share.node);
        let leaf =
            switches.iter().find(|it| id.is_some_and(|id| it.nodes.binary_search(id).is_ok()));
        let above = std::iter::successors(leaf, |it| switches.get(it.parent? as usize));
        let mut address: Vec<&str> = above.map(|switch| &*switch.name).collect();
        here.set(&["SLURM_TOPOLOGY_ADDR_PATTERN"], "switch.".repeat(address.len()) + "node");
        address.reverse();
        address.push(&share.node);
        here.set(&["SLURM_TOPOLOGY_ADDR"], address.join("."));
        here
    }
}

/// What the job meant each task to have, as far as the step's CPUs go.
fn usual_cpus(job: &JobView, share: &StepShare) -> u32 {
    let tasks = share.tasks.max(1);
    let for_gpus =
        job.request.cpus_per_gpu.map(|each| each.saturating_mul(share.gpus.len()) / tasks);
    for_gpus.unwrap_or(0).max(job.request.cpus_per_task).min(share.cpus / tasks).max(1)
}

/// A heterogeneous step is told of all its components as of one step of the leader.
fn step_variables(
    arrangement: &Arrangement,
    own: &Placed,
    placed: &[Placed],
    family: &[JobView],
    cluster: &str,
) -> Variables {
    let mut variables = Variables::of_job(&own.job, cluster);
    variables.0.retain(|(name, _)| arrangement.shows_memory || !name.starts_with("SLURM_MEM_PER_"));
    if let [leader, _, ..] = family {
        variables.0.extend(Variables::of_components(family, cluster).0);
        variables.set(&["SLURM_JOB_ID", "SLURM_JOBID"], leader.id);
    }
    if family.len() > 1 && placed.len() > 1 {
        let held = || placed.iter().flat_map(|it| &it.job.run).flat_map(|run| &run.shares);
        variables
            .set(&["SLURM_JOB_NODELIST", "SLURM_NODELIST"], fold_hosts(held().map(|it| &it.node)));
        variables.set(&["SLURM_JOB_NUM_NODES"], held().count());
        variables.set(&["SLURM_JOB_CPUS_PER_NODE"], fold_counts(held().map(|it| it.cpus)));
    }
    let shares = || placed.iter().flat_map(|it| &it.step.shares);
    let (nodes, tasks) = (shares().count(), shares().map(|share| share.tasks).sum::<u32>());
    let layout = fold_counts(shares().map(|share| share.tasks));
    variables.set(&["SLURM_STEP_ID", "SLURM_STEPID"], placed.first().unwrap_or(own).step.number);
    variables.set(&["SLURM_STEP_NODELIST"], fold_hosts(shares().map(|it| &it.node)));
    variables.set(&["SLURM_STEP_NUM_NODES"], nodes);
    variables.set(&["SLURM_STEP_NUM_TASKS"], tasks);
    variables.set(&["SLURM_STEP_TASKS_PER_NODE"], &layout);
    if !arrangement.preserves_counts {
        variables.set(&["SLURM_NNODES"], nodes);
        variables.set(&["SLURM_NTASKS", "SLURM_NPROCS"], tasks);
        variables.set(&["SLURM_TASKS_PER_NODE"], &layout);
    }
    if arrangement.environment.has("SLURM_NTASKS_PER_NODE") {
        variables.0.retain(|(name, _)| name != "SLURM_NTASKS_PER_NODE");
    }
    variables
}
