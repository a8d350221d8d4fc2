//! Numbering a step's tasks, and what each is told of its place.

use std::collections::BTreeMap;

use duly_core::{GpuSet, JobView, Name, Step, StepShare};

use super::{Route, Srun};
use crate::Failure;
use crate::files::TaskPlace;
use crate::sbatch::choices::Choices;
use crate::sbatch::{Environment, Key, Surroundings};
use crate::syntax::{digits, fold_hosts};
use crate::variables::{Variables, fold_counts, list};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodePlan {
    pub node: Name,
    /// What all of its tasks get.
    pub environment: Environment,
    pub tasks: Vec<TaskPlan>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskPlan {
    pub rank: u32,
    /// Added to its node's environment.
    pub variables: Vec<(String, String)>,
    /// Standard input, output and error.
    pub routes: [Route; 3],
}

#[derive(Debug)]
pub(super) struct Arrangement {
    /// How many tasks a node takes in its turn. Without it, all of its own.
    plane: Option<u32>,
    binding: Binding,
    preserves_counts: bool,
    /// What the tasks take from `srun`.
    environment: Environment,
}

/// Which of the step's GPUs on its node a task sees.
#[derive(Debug)]
enum Binding {
    All,
    /// So many GPUs for each task.
    PerTask(usize),
    /// One GPU for so many tasks.
    Single(usize),
    /// A position for each task in turn.
    Map(Vec<usize>),
}

impl Arrangement {
    pub fn read(choices: &Choices, around: &Surroundings, in_job: bool) -> Result<Self, Failure> {
        let per_task = choices.text(Key::GpusPerTask)?;
        let per_task = per_task.and_then(|text| digits(text.rsplit(':').next()?));
        let implied = per_task.filter(|count| *count > 0).map_or(Binding::All, Binding::PerTask);
        Ok(Self {
            plane: choices.specification(Key::Distribution, plane)?.flatten(),
            binding: choices.specification(Key::GpuBind, Binding::parse)?.unwrap_or(implied),
            preserves_counts: choices.has(Key::PreserveEnv),
            environment: Environment::for_step(choices, around, in_job),
        })
    }

    /// The numbers of each node's tasks.
    fn ranks(&self, shares: &[StepShare]) -> Vec<Vec<u32>> {
        let mut ranks = vec![Vec::new(); shares.len()];
        let (mut next, total) = (0, shares.iter().map(|share| share.tasks).sum::<u32>());
        while next < total {
            for (taken, share) in ranks.iter_mut().zip(shares) {
                let turn = (share.tasks - taken.len() as u32).min(self.plane.unwrap_or(u32::MAX));
                taken.extend(next..next + turn);
                next += turn;
            }
        }
        ranks
    }
}

/// Only the first level, which is about nodes, counts.
fn plane(text: &str) -> Result<Option<u32>, &'static str> {
    match text.split([':', ',']).next().unwrap_or_default().to_ascii_lowercase().as_str() {
        "block" | "*" | "pack" | "nopack" => Ok(None),
        "cyclic" => Ok(Some(1)),
        method => {
            let size = method.strip_prefix("plane=").and_then(digits).filter(|size| *size > 0);
            size.map(Some).ok_or("write block, cyclic or plane=SIZE")
        }
    }
}

impl Binding {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.strip_prefix("verbose,").unwrap_or(text);
        let count = |text| digits(text).filter(|count| *count > 0);
        let binding = match text.split_once(':').unwrap_or((text, "")) {
            ("none" | "closest" | "verbose", "") => Some(Self::All),
            ("per_task", gpus) => count(gpus).map(Self::PerTask),
            ("single", tasks) => count(tasks).map(Self::Single),
            ("map_gpu", list) => list.split(',').map(digits).collect::<Option<_>>().map(Self::Map),
            _ => None,
        };
        binding.ok_or("write none, closest, per_task:GPUS, single:TASKS or map_gpu:0,1,...")
    }

    /// Where there are too few to go round, tasks share them.
    fn pick(&self, gpus: GpuSet, local_id: usize) -> GpuSet {
        let devices: Vec<_> = gpus.iter().collect();
        let (first, count) = match self {
            Self::All => return gpus,
            Self::PerTask(count) => (local_id * count.min(&devices.len()), *count),
            Self::Single(tasks) => (local_id / tasks, 1),
            Self::Map(positions) => (positions[local_id % positions.len()], 1),
        };
        let first = first.checked_rem(devices.len()).unwrap_or(0);
        let picked = devices.iter().cycle().skip(first).take(count.min(devices.len()));
        GpuSet(picked.fold(0, |set, device| set | 1 << device))
    }
}

pub(super) fn plan(srun: &Srun, job: &JobView, step: &Step, cluster: &str) -> Vec<NodePlan> {
    let arrangement = &srun.arrangement;
    let mut common = arrangement.environment.clone();
    common.extend(step_variables(arrangement, job, step, cluster));
    let job_shares = job.run.iter().flat_map(|run| &run.shares);
    let job_gpus: BTreeMap<_, _> = job_shares.map(|share| (&share.node, share.gpus)).collect();
    let nodes = (0..).zip(&step.shares).zip(arrangement.ranks(&step.shares));
    let plan = |((node_id, share), ranks): ((u32, &StepShare), Vec<u32>)| {
        let mut here = Variables::default();
        here.set(&["SLURMD_NODENAME"], &share.node);
        here.set_some("HOSTNAME", common.has("HOSTNAME").then_some(&share.node));
        here.set(&["SLURM_NODEID"], node_id);
        here.set(&["SLURM_GTIDS"], list(ranks.iter()));
        here.set(&["SLURM_CPUS_ON_NODE"], share.cpus);
        if !share.gpus.is_empty() {
            here.set(&["SLURM_STEP_GPUS"], list(share.gpus.iter()));
            here.set(&["SLURM_GPUS_ON_NODE"], share.gpus.len());
        }
        let of_job = job_gpus.get(&share.node).filter(|gpus| !gpus.is_empty());
        here.set_some("SLURM_JOB_GPUS", of_job.map(|gpus| list(gpus.iter())));
        let task = |(local_id, rank)| {
            let mut own = Variables::default();
            own.set(&["SLURM_PROCID"], rank);
            own.set(&["SLURM_LOCALID"], local_id);
            own.devices(arrangement.binding.pick(share.gpus, local_id));
            let place = TaskPlace { step: step.number, rank, node_id, node: &share.node };
            let routes = srun.streams.routes(job, srun.work_dir(), &place);
            TaskPlan { rank, variables: own.0, routes }
        };
        let mut environment = common.clone();
        environment.extend(here);
        let tasks = ranks.into_iter().enumerate().map(task).collect();
        NodePlan { node: share.node.clone(), environment, tasks }
    };
    nodes.map(plan).collect()
}

fn step_variables(
    arrangement: &Arrangement,
    job: &JobView,
    step: &Step,
    cluster: &str,
) -> Variables {
    let mut variables = Variables::of_job(job, cluster);
    let tasks: u32 = step.shares.iter().map(|share| share.tasks).sum();
    let layout = fold_counts(step.shares.iter().map(|share| share.tasks));
    variables.set(&["SLURM_STEP_ID", "SLURM_STEPID"], step.number);
    variables.set(&["SLURM_STEP_NODELIST"], fold_hosts(step.shares.iter().map(|it| &it.node)));
    variables.set(&["SLURM_STEP_NUM_NODES"], step.shares.len());
    variables.set(&["SLURM_STEP_NUM_TASKS"], tasks);
    variables.set(&["SLURM_STEP_TASKS_PER_NODE"], &layout);
    if !arrangement.preserves_counts {
        variables.set(&["SLURM_NNODES"], step.shares.len());
        variables.set(&["SLURM_NTASKS", "SLURM_NPROCS"], tasks);
        variables.set(&["SLURM_TASKS_PER_NODE"], &layout);
    }
    if arrangement.environment.has("SLURM_NTASKS_PER_NODE") {
        variables.0.retain(|(name, _)| name != "SLURM_NTASKS_PER_NODE");
    }
    variables
}
