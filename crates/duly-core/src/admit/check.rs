//! Whether a submission makes sense, on any cluster.

use crate::shape::{MAX_LIMIT, Spread};
use crate::site::{MAX_NODES, MAX_POOLS, repeated};
use crate::{GPU, JobSpec, Limit, Memory, Per, Request, Span};

/// The most terms in one job's dependency.
pub const MAX_DEPENDENCIES: usize = 10_000;

/// The most text that one job keeps in memory: its name, paths, arguments and labels together.
pub const MAX_TEXT_BYTES: usize = 1 << 20;

const MAX_NAME_BYTES: usize = 1024;
const MAX_LIST: usize = 1024;

fn require(holds: bool, cause: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(cause()) }
}

impl Request {
    pub(crate) fn check(&self) -> Result<(), String> {
        let counts = [
            (self.tasks, "tasks"),
            (self.tasks_per_node, "tasks on a node"),
            (Some(self.cpus_per_task), "CPUs for a task"),
            (Some(self.min_nodes), "nodes"),
            (self.threads_per_core, "threads of a core"),
            (self.switches.map(|switches| switches.count), "switches"),
        ];
        for (count, what) in counts {
            require(count != Some(0), || format!("a job cannot ask for no {what}"))?;
        }
        if let Limit::Finite(limit) = self.time_limit() {
            require(Span::ZERO < limit && limit <= MAX_LIMIT, || {
                let days = MAX_LIMIT.0 / Span::days(1).0;
                format!("a time limit must be above zero and at most {days} days, or unlimited")
            })?;
        }
        require(self.least_limit.is_none_or(|it| Span::ZERO < it && it <= MAX_LIMIT), || {
            "a least time limit must be above zero, and no longer than a limit may be".to_owned()
        })?;
        let features: usize = self.features.0.iter().map(|all| all.len().max(1)).sum();
        require(self.partitions.len().max(features) <= MAX_LIST, || {
            format!("a job may name at most {MAX_LIST} partitions or features")
        })?;
        require(self.required_nodes.len().max(self.excluded_nodes.len()) <= MAX_NODES, || {
            format!("a job may name at most {MAX_NODES} nodes")
        })?;
        if let Some(name) = repeated(self.licences.iter().map(|(name, _)| name)) {
            return Err(format!("the job asks for licence {name} twice"));
        }
        self.check_gres()?;
        self.check_company()?;
        self.check_wants()?;
        let Spread { min_nodes, max_nodes, .. } = Spread::new(self);
        require(min_nodes <= max_nodes, || {
            format!(
                "the job asks for at least {min_nodes} nodes, but its node, task or GPU count \
                 allows at most {max_nodes}"
            )
        })
    }

    fn check_gres(&self) -> Result<(), String> {
        require(self.gres.len() <= MAX_POOLS, || {
            format!("a job may ask for at most {MAX_POOLS} counted resources")
        })?;
        if let Some(name) = repeated(self.gres.iter().map(|gres| &gres.name)) {
            return Err(format!("the job asks for {name} twice; ask for one kind, in one way"));
        }
        for gres in &self.gres {
            let name = &gres.name;
            require(gres.count > 0, || format!("a job cannot ask for no {name}"))?;
            require(gres.per != Per::Job || **name == *GPU, || {
                format!("{name} can be asked for by node or by task, but not for the whole job")
            })?;
        }
        let has_gpus = self.gres.iter().any(|gres| *gres.name == *GPU);
        require(has_gpus || !matches!(self.memory, Memory::PerGpu(_)), || {
            "the job asks for memory for each GPU, but for no GPU".to_owned()
        })
    }
}

impl JobSpec {
    pub(super) fn check(&self) -> Result<(), String> {
        let names = [Some(&self.name), self.account.as_ref(), self.qos.as_ref()];
        require(names.into_iter().flatten().all(|name| name.len() <= MAX_NAME_BYTES), || {
            format!("a job's name, account or QOS may have at most {MAX_NAME_BYTES} bytes")
        })?;
        // An argument counts for its pointer too, so that a million empty ones are not free.
        let piece = |bytes: usize| bytes + size_of::<Box<str>>();
        let mut bytes: usize = self.labels.bytes();
        if let Some(program) = &self.program {
            let optional = [&program.source, &program.stdin, &program.stdout, &program.stderr];
            let paths = optional.into_iter().flatten().chain([&program.work_dir]);
            bytes += paths.map(|path| path.as_os_str().len()).sum::<usize>();
            bytes += program.arguments.iter().map(|argument| piece(argument.len())).sum::<usize>();
        }
        require(bytes <= MAX_TEXT_BYTES, || {
            format!(
                "the job's arguments and options take {bytes} bytes; the limit is {MAX_TEXT_BYTES}"
            )
        })
    }
}
