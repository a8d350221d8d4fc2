//! From options, and the job that a step is to run in, to what the step asks for.

use duly_core::admit::step::StepRequest;
use duly_core::{GPU, JobId, JobView, Name, Per, Request, Submission};

use crate::Failure;
use crate::sbatch::choices::Choices;
use crate::sbatch::{Key, Surroundings};
use crate::syntax::digits;

/// What the options say of a step. The rest comes from its job.
#[derive(Debug)]
pub(super) struct Wishes {
    name: Name,
    asked: Request,
    gpus: Option<(u32, Per)>,
    /// How many of the job's nodes to pass over.
    relative: usize,
    states_cpus: bool,
    /// Its counts of tasks were typed, and are not the job's own.
    states_tasks: bool,
    /// It inherits the job's count of nodes, so a smaller count of tasks earns a warning.
    inherits_nodes: bool,
    exact: bool,
    overlap: bool,
    overcommit: bool,
}

impl Wishes {
    pub fn read(
        choices: &Choices,
        submission: &Submission,
        around: &Surroundings,
        job: Option<JobId>,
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
        let present = around.present_job().and_then(|id| digits(id.to_str()?)).map(JobId);
        Ok(Self {
            name: submission.spec.name.clone(),
            asked,
            gpus: gpus.or(declines_gpus.then_some((0, Per::Node))),
            relative: relative.unwrap_or(0),
            states_cpus,
            states_tasks: is_typed(Key::Ntasks) || is_typed(Key::NtasksPerNode),
            inherits_nodes: job == present && around.variable("SLURM_JOB_NUM_NODES").is_some(),
            exact: is_exact && !choices.has(Key::Whole),
            overlap: choices.has(Key::Overlap),
            overcommit: choices.has(Key::Overcommit),
        })
    }

    /// The step that is the whole of a job that was made for it.
    pub fn filling(&self, job: &JobView) -> StepRequest {
        let tasks = if self.overcommit { self.asked.tasks } else { Some(job.size.tasks) };
        StepRequest {
            tasks,
            min_nodes: job.size.nodes,
            tasks_per_node: self.asked.tasks_per_node,
            cpus_per_task: self.asked.cpus_per_task,
            gpus: self.gpus.filter(|(_, per)| *per == Per::Task),
            overcommit: self.overcommit,
            ..StepRequest::new(job.id, self.name.clone())
        }
    }

    pub fn within(&self, job: &JobView) -> Result<(StepRequest, Vec<String>), Failure> {
        let (asked, mut warnings) = (&self.asked, Vec::new());
        let shares = job.run.as_ref().map_or(&[][..], |run| &run.shares);
        let mut excluded_nodes = asked.excluded_nodes.clone();
        excluded_nodes.extend(shares.iter().take(self.relative).map(|it| it.node.clone()));
        let usable = shares.iter().filter(|it| !excluded_nodes.contains(&it.node)).count();
        let (min_nodes, max_nodes) = match (asked.max_nodes, asked.required_nodes.len()) {
            (Some(_), _) if asked.min_nodes > job.size.nodes => {
                let (held, asked) = (job.size.nodes, asked.min_nodes);
                let line = format!("Only allocated {held} nodes asked for {asked}");
                return Err(Failure::error(1, "srun", line));
            }
            // Without a count of tasks, a range takes as many nodes as it can.
            (Some(max), _) if asked.tasks.is_none() => {
                (asked.min_nodes.max(max.min(usable as u32)), max)
            }
            (Some(max), _) => (asked.min_nodes, max),
            (None, 0) => {
                let (all, tasks) = (usable.max(1) as u32, asked.tasks.unwrap_or(u32::MAX));
                if tasks < all && self.inherits_nodes {
                    warnings.push(format!(
                        "srun: Warning: can't run {tasks} processes on {all} nodes, setting nnodes \
                         to {tasks}"
                    ));
                }
                let spread_gpus = self.gpus.filter(|(_, per)| *per == Per::Job);
                let most = all.min(tasks).min(spread_gpus.map_or(all, |(count, _)| count.max(1)));
                (most, most)
            }
            (None, named) => (named as u32, named as u32),
        };
        let tasks = match (asked.tasks, asked.tasks_per_node) {
            (Some(all), Some(each)) if !self.states_tasks => {
                Some(all.min(each.saturating_mul(max_nodes)))
            }
            (tasks, _) => tasks,
        };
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
            cpus_per_task,
            gpus: self.gpus,
            memory: asked.memory,
            required_nodes: asked.required_nodes.clone(),
            excluded_nodes,
            exact: self.exact,
            overlap: self.overlap,
            overcommit: self.overcommit,
            ..StepRequest::new(job.id, self.name.clone())
        };
        Ok((request, warnings))
    }
}
