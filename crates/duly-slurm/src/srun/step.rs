//! From options, and the job that a step is to run in, to what the step asks for.

use std::collections::BTreeSet;

use duly_core::admit::step::{StepAmount, StepRefusal, StepRequest};
use duly_core::{Cluster, GPU, JobId, JobView, Memory, Name, Per, Request, ShareView, Submission};

use super::distribution::Distribution;
use super::inherited::Inheritance;
use super::{Placed, TaskKey, error, words};
use crate::Failure;
use crate::sbatch::Key;
use crate::sbatch::choices::Choices;
use crate::syntax::digits;

/// What the options say of a step. The rest comes from its job.
#[derive(Debug)]
pub(super) struct Wishes {
    name: Name,
    asked: Request,
    gpus: Option<(u32, Per)>,
    tasks_per_gpu: Option<u32>,
    pub distribution: Distribution,
    /// How many of the job's nodes to pass over.
    relative: usize,
    states_cpus: bool,
    /// `SRUN_CPUS_PER_TASK`, if a count that was typed has put it aside and that is worth saying.
    overridden_cpus: Option<u32>,
    /// Its counts of tasks were typed, and are not the job's own.
    states_tasks: bool,
    /// The job's `--ntasks-per-node`, if a count of tasks that was typed has put it aside.
    dropped_per_node: Option<u32>,
    /// It inherits the job's count of nodes, so a smaller count of tasks earns a warning.
    inherits_nodes: bool,
    /// It takes the fewest nodes that hold its tasks, unless it names a count.
    is_frugal: bool,
    /// It says how it uses a core's threads, so the job's way does not hold.
    states_threads: bool,
    exact: bool,
    overlap: bool,
    overcommit: bool,
}

impl Wishes {
    pub fn read(
        choices: &Choices,
        submission: &Submission,
        inheritance: &Inheritance,
        distribution: &Distribution,
    ) -> Result<Self, Failure> {
        let asked = submission.request.clone();
        let gpus = asked.gres.iter().find(|gres| *gres.name == *GPU);
        let gpus = gpus.map(|it| (u32::try_from(it.count).unwrap_or(u32::MAX), it.per));
        let declines_gpus = [Key::Gres, Key::Gpus, Key::GpusPerNode, Key::GpusPerTask]
            .into_iter()
            .filter_map(|key| choices.last(key).map(|choice| choice.given.text()))
            .any(|text| text == "none" || text == "0" || text.ends_with(":0"));
        let relative = choices
            .specification(Key::Relative, |text| digits(text).ok_or("write a count of nodes"))?;
        let states_cpus = choices.has(Key::CpusPerTask);
        let is_exact = choices.has(Key::Exact) || choices.has(Key::Exclusive) || states_cpus;
        let is_typed = |key| choices.last(key).is_some_and(|choice| choice.is_typed());
        if relative.is_some() && (is_typed(Key::Nodelist) || is_typed(Key::Exclude)) {
            return Err(error("-r,--relative not allowed with -w,--nodelist or -x,--exclude."));
        }
        let present = inheritance.around.present_job();
        let present = present.and_then(|id| digits(id.to_str()?)).map(JobId);
        // A launcher's daemons take nothing from the ranks that they start.
        let is_launcher = choices.has(Key::Task(TaskKey::ExternalLauncher));
        let is_dropped = is_typed(Key::Ntasks) && !choices.has(Key::NtasksPerNode);
        let is_overridden = is_typed(Key::CpusPerTask) && !choices.has(Key::Quiet);
        let cpus = inheritance.variable("SRUN_CPUS_PER_TASK").filter(|_| is_overridden);
        let per_node = inheritance.variable("SLURM_NTASKS_PER_NODE").filter(|_| is_dropped);
        Ok(Self {
            dropped_per_node: per_node.and_then(|count| digits(count.to_str()?)),
            name: submission.spec.name.clone(),
            asked,
            gpus: gpus.or(declines_gpus.then_some((0, Per::Node))),
            relative: relative.unwrap_or(0),
            states_cpus,
            overridden_cpus: cpus.and_then(|count| digits(count.to_str()?)),
            states_tasks: is_typed(Key::Ntasks) || is_typed(Key::NtasksPerNode),
            tasks_per_gpu: choices.count(Key::NtasksPerGpu)?,
            distribution: distribution.clone(),
            inherits_nodes: inheritance.job == present
                && inheritance.variable("SLURM_JOB_NUM_NODES").is_some(),
            is_frugal: distribution.packs || inheritance.divides_job(),
            states_threads: [Key::Hint, Key::ThreadsPerCore, Key::NtasksPerCore]
                .into_iter()
                .any(is_typed),
            exact: is_exact && !choices.has(Key::Whole) && !is_launcher,
            overlap: choices.has(Key::Overlap) || is_launcher,
            overcommit: choices.has(Key::Overcommit) || is_launcher,
        })
    }

    /// The step that is the whole of a job that was made for it.
    pub fn filling(&self, job: &JobView, cluster: &Cluster) -> StepRequest {
        let shares = job.run.iter().flat_map(|run| &run.shares);
        let tasks = match self.overcommit {
            true => self.asked.tasks,
            false => self.tasks_for_cpus(shares, job, cluster).or(Some(job.size.tasks)),
        };
        self.distribute(StepRequest {
            tasks,
            min_nodes: job.size.nodes,
            tasks_per_node: self.asked.tasks_per_node,
            cpus_per_task: self.cpus_held(self.asked.cpus_per_task, job, cluster),
            gpus: self.gpus.filter(|(_, per)| *per == Per::Task),
            overcommit: self.overcommit,
            ..StepRequest::new(job.id, self.name.clone())
        })
    }

    /// Any other step may use all of its job's.
    pub fn names_memory(&self) -> bool {
        !matches!(self.asked.memory, Memory::Unspecified | Memory::All)
    }

    /// `earlier` are the step's other components, whose nodes in the same job it keeps off.
    pub fn within(
        &self,
        job: &JobView,
        earlier: &[Placed],
        cluster: &Cluster,
    ) -> Result<(StepRequest, Vec<String>), Failure> {
        let (asked, mut warnings) = (&self.asked, Vec::new());
        let shares = job.run.as_ref().map_or(&[][..], |run| &run.shares);
        let taken = earlier.iter().filter(|it| it.job.id == job.id).flat_map(|it| &it.step.shares);
        let mut excluded_nodes: Vec<_> = taken.map(|share| share.node.clone()).collect();
        let (wanted, held, taken) = (asked.min_nodes, shares.len(), excluded_nodes.len());
        if taken > 0 && taken + wanted as usize > held {
            return Err(error(format!(
                "Allocation failure of {wanted} nodes: job size of {held}, already allocated \
                 {taken} nodes to previous components."
            )));
        }
        self.check_relative(held)?;
        self.check_gpus(job)?;
        self.check_data(job)?;
        excluded_nodes.extend(asked.excluded_nodes.iter().cloned());
        excluded_nodes.extend(shares.iter().take(self.relative).map(|it| it.node.clone()));
        let mut usable: Vec<_> = shares.iter().collect();
        usable.retain(|share| !excluded_nodes.contains(&share.node));
        let (min_nodes, max_nodes) = self.node_range(job, usable.len() as u32, &mut warnings)?;
        if asked.required_nodes.len() >= max_nodes as usize {
            usable.retain(|share| asked.required_nodes.contains(&share.node));
        }
        usable.truncate(max_nodes as usize);
        let (tasks, gpus) = self.counts(&usable, max_nodes);
        let tasks = tasks.or_else(|| self.tasks_for_cpus(usable.iter().copied(), job, cluster));
        if let Some(before) = self.overridden_cpus.filter(|it| *it < asked.cpus_per_task) {
            warnings.push(format!(
                "srun: Job step's --cpus-per-task value exceeds that of job ({} > {before}). Job \
                 step may never run.",
                asked.cpus_per_task
            ));
        }
        if let Some((each, tasks)) = self.dropped_per_node.zip(tasks)
            && tasks > each
            && tasks != each.saturating_mul(min_nodes)
        {
            warnings.push(format!(
                "srun: Warning: can't honor --ntasks-per-node set to {each} which doesn't match the \
                 requested tasks {tasks} with the number of requested nodes {min_nodes}. Ignoring \
                 --ntasks-per-node."
            ));
        }
        // The job's own tasks go where the job has their CPUs.
        let is_the_jobs = tasks == Some(job.size.tasks) && min_nodes == job.size.nodes;
        let cpus_per_task = match is_the_jobs && !self.states_cpus && !self.exact {
            true => job.request.cpus_per_task,
            false => asked.cpus_per_task,
        };
        let request = StepRequest {
            tasks,
            min_nodes,
            max_nodes: Some(max_nodes),
            tasks_per_node: asked.tasks_per_node,
            cpus_per_task: self.cpus_held(cpus_per_task, job, cluster),
            gpus,
            memory: asked.memory,
            required_nodes: asked.required_nodes.clone(),
            excluded_nodes,
            exact: self.exact,
            overlap: self.overlap,
            overcommit: self.overcommit,
            ..StepRequest::new(job.id, self.name.clone())
        };
        Ok((self.distribute(request), warnings))
    }

    /// `held` is the job's count of nodes.
    fn check_relative(&self, held: usize) -> Result<(), Failure> {
        let (asked, relative) = (&self.asked, self.relative);
        let (source, nodes) = match asked.max_nodes {
            Some(_) => ("--nodes", asked.min_nodes as usize),
            None if self.inherits_nodes && !self.is_frugal => {
                ("SLURM_JOB_NUM_NODES", asked.tasks.map_or(held, |it| held.min(it as usize)))
            }
            None => return Ok(()),
        };
        if relative == 0 || relative.saturating_add(nodes) <= held {
            return Ok(());
        }
        Err(error(format!(
            "--relative and {source} option incompatible with count of allocated nodes \
             ({relative}+{nodes}>{held})"
        )))
    }

    /// The job's nodes were chosen with no regard to any other dataset's zones.
    fn check_data(&self, job: &JobView) -> Result<(), Failure> {
        let held = &job.request.wants().data;
        match self.asked.wants().data.iter().find(|name| !held.contains(name)) {
            Some(name) => Err(error(format!("job {} does not use dataset {name}", job.id))
                .because("a step may name only its job's; give --data to sbatch or salloc")),
            None => Ok(()),
        }
    }

    /// Where the step and its job count GPUs in the same way, the error has both counts.
    fn check_gpus(&self, job: &JobView) -> Result<(), Failure> {
        let Some((asked, per)) = self.gpus else { return Ok(()) };
        let (asked, shares) = (u64::from(asked), job.run.iter().flat_map(|run| &run.shares));
        // A job with whole nodes holds more than it asked for.
        let on_nodes = shares.map(|share| u64::from(share.gpus.len()));
        let (name, held) = match per {
            Per::Node => ("gres_per_node", on_nodes.max().unwrap_or(0)),
            Per::Job => ("gres", on_nodes.sum()),
            _ => return Ok(()),
        };
        let is_alike = job.request.gres.iter().any(|it| *it.name == *GPU && it.per == per);
        if !is_alike || asked <= held {
            return Ok(());
        }
        let refusal = StepRefusal::TooLarge { what: StepAmount::Gpus, asked, held };
        let mut failure = words::step_refused(job.id, &refusal);
        let line = format!("{name}=gpu:{asked} is more than the job's {name}=gpu:{held}");
        failure.lines.insert(0, format!("srun: error: Step requested {line}"));
        Err(failure)
    }

    fn node_range(
        &self,
        job: &JobView,
        usable: u32,
        warnings: &mut Vec<String>,
    ) -> Result<(u32, u32), Failure> {
        let asked = &self.asked;
        Ok(match (asked.max_nodes, asked.required_nodes.len()) {
            (Some(_), _) if asked.min_nodes > job.size.nodes => {
                let (held, asked) = (job.size.nodes, asked.min_nodes);
                return Err(error(format!("Only allocated {held} nodes asked for {asked}")));
            }
            (Some(max), _) if self.is_frugal && asked.tasks.is_some() => (asked.min_nodes, max),
            // A range takes as many nodes as it can.
            (Some(max), _) => (asked.min_nodes.max(max.min(usable)), max),
            (None, 0) if self.is_frugal && asked.tasks.is_some() => (1, usable.max(1)),
            (None, 0) => {
                let (all, tasks) = (usable.max(1), asked.tasks.unwrap_or(u32::MAX));
                if tasks < all && self.inherits_nodes {
                    warnings.push(format!(
                        "srun: Warning: can't run {tasks} processes on {all} nodes, setting nnodes \
                         to {tasks}"
                    ));
                }
                let spread_gpus =
                    self.gpus.or(self.gpus_for_tasks()).filter(|(_, per)| *per == Per::Job);
                let most = all.min(tasks).min(spread_gpus.map_or(all, |(count, _)| count.max(1)));
                (most, most)
            }
            (None, named) => (named as u32, named as u32),
        })
    }

    /// What `--ntasks-per-gpu` makes of a count of tasks that was typed.
    fn gpus_for_tasks(&self) -> Option<(u32, Per)> {
        let (tasks, each) =
            self.asked.tasks.filter(|_| self.states_tasks).zip(self.tasks_per_gpu)?;
        Some((tasks.div_ceil(each), Per::Job))
    }

    /// The step's tasks and GPUs. `shares` are the job's on the nodes that it is likely to get.
    fn counts(&self, shares: &[&ShareView], nodes: u32) -> (Option<u32>, Option<(u32, Per)>) {
        let tasks = match (self.asked.tasks, self.asked.tasks_per_node, self.tasks_per_gpu) {
            (Some(all), Some(each), _) if !self.states_tasks => {
                Some(all.min(each.saturating_mul(nodes)))
            }
            (_, None, Some(each)) if !self.states_tasks => {
                let gpus = match self.gpus {
                    Some((count, Per::Job)) => count,
                    Some((count, _)) => count.saturating_mul(shares.len() as u32),
                    None => shares.iter().map(|share| share.gpus.len()).sum(),
                };
                Some(gpus.saturating_mul(each)).filter(|it| *it > 0).or(self.asked.tasks)
            }
            (tasks, ..) => tasks,
        };
        (tasks, self.gpus.or(self.gpus_for_tasks()))
    }

    /// With `--cpus-per-task` and no count of tasks, there are as many as the CPUs hold.
    fn tasks_for_cpus<'a>(
        &self,
        shares: impl Iterator<Item = &'a ShareView>,
        job: &JobView,
        cluster: &Cluster,
    ) -> Option<u32> {
        let asked = &self.asked;
        if !self.states_cpus || asked.tasks.is_some() || asked.tasks_per_node.is_some() {
            return None;
        }
        let each = self.cpus_held(asked.cpus_per_task, job, cluster).max(1);
        shares.map(|share| (share.cpus / each).max(1)).reduce(u32::saturating_add)
    }

    /// A task's CPUs with the threads that it leaves idle, on the job's node where they are fewest.
    fn cpus_held(&self, cpus_per_task: u32, job: &JobView, cluster: &Cluster) -> u32 {
        let source = if self.states_threads { &self.asked } else { &*job.request };
        let Some(threads) = source.threads_per_core else { return cpus_per_task };
        let request =
            Request { cpus_per_task, threads_per_core: Some(threads), ..Request::default() };
        let names: BTreeSet<_> =
            job.run.iter().flat_map(|run| &run.shares).map(|it| &it.node).collect();
        let nodes = cluster.nodes.iter().filter(|node| names.contains(&node.name));
        let held = nodes.map(|node| request.cpus_held_per_task(node)).min();
        held.and_then(|held| held.try_into().ok()).unwrap_or(cpus_per_task)
    }

    fn distribute(&self, request: StepRequest) -> StepRequest {
        let request = StepRequest { tasks_a_turn: self.distribution.tasks_a_turn(), ..request };
        let Some(hosts) = self.distribution.hosts() else { return request };
        // The list decides, wherever the job has its CPUs.
        let overcommit = request.overcommit || !request.exact;
        StepRequest {
            required_nodes: hosts.into(),
            tasks: Some(hosts.len() as u32),
            overcommit,
            ..request
        }
    }
}
