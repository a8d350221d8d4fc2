//! A job as `squeue`, `sacct` and `scontrol` all describe it.

mod getters;
mod named;
mod reason;
mod request;
mod steps;
pub mod wants;

use std::collections::BTreeMap;

use duly_core::{
    Ending, Exit, Forecast, GPU, JobRef, JobView, Memory, Name, Outcome, Phase, Planned, Reason,
    ShareView, Size, Span, Status, StopCause, Suspension, Time,
};

pub use getters::*;
pub use named::{Named, is_meant, references};
pub use reason::HELD_AT_RESTART;
pub use request::*;
pub use steps::StepList;

use self::steps::Part;
use super::engine::Value;
use super::tres::Tres;
use crate::{labels, syntax};

#[derive(Clone)]
pub struct JobRow {
    pub job: JobView,
    /// It was requeued after this ending.
    pub was_revived: bool,
    part: Part,
}

/// One row for each record, in the order of submission, of array index and of attempt.
pub fn rows(mut jobs: Vec<JobView>) -> Vec<JobRow> {
    jobs.sort_by_cached_key(|job| (rank(job), job.ending().is_none(), job.restarts));
    let mut last = BTreeMap::new();
    for job in jobs.iter().filter(|job| job.restarts > 0) {
        let restarts = last.entry(job.id).or_insert(0);
        *restarts = job.restarts.max(*restarts);
    }
    let row = |job: JobView| JobRow {
        was_revived: job.status() != Status::Requeued && last.get(&job.id) > Some(&job.restarts),
        ..job.into()
    };
    jobs.into_iter().map(row).collect()
}

fn rank(job: &JobView) -> i128 {
    let index = job.array.as_ref().and_then(|array| array.indexes.min());
    i128::from(job.origin().0) << 32 | i128::from(index.unwrap_or(0))
}

/// Names this record and no other.
pub fn reference_to(job: &JobView) -> JobRef {
    match job.spec.part {
        Some(part) => {
            JobRef { id: part.leader(job.id), tasks: Some([u32::from(part.offset)].into()) }
        }
        None => JobRef { id: job.origin(), tasks: job.array.as_ref().map(|it| it.indexes.clone()) },
    }
}

/// As in `7`, `7_2` and `7_[3-9]` or, for a heterogeneous job, `7+1`.
pub fn spell_reference(job: &JobRef, is_heterogeneous: bool) -> String {
    let Some(tasks) = &job.tasks else { return job.id.to_string() };
    let (id, list) = (job.id, syntax::format_tasks(tasks));
    match tasks.len() {
        _ if is_heterogeneous => format!("{id}+{list}"),
        1 => format!("{id}_{list}"),
        _ => format!("{id}_[{list}]"),
    }
}

/// Counted between the whole seconds that reports show, so that start, end and length agree.
pub fn between(start: Time, end: Time) -> Span {
    Span::seconds((end.as_seconds() - start.as_seconds()).max(0))
}

pub fn exit_text(exit: Exit) -> Value<'static> {
    format!("{}:{}", exit.code, exit.signal).into()
}

/// The exit as `wait(2)` packs it.
pub fn wait_status(exit: Exit) -> u32 {
    u32::from(exit.code) << 8 | u32::from(exit.signal)
}

impl From<JobView> for JobRow {
    fn from(job: JobView) -> Self {
        Self { job, was_revived: false, part: Part::Whole }
    }
}

impl JobRow {
    pub fn state(&self) -> &'static str {
        syntax::state_name(self.status())
    }

    pub fn state_code(&self) -> &'static str {
        syntax::state_code(self.status())
    }

    /// Only a waiting job has a place in the queue. Others show a priority that was set.
    pub fn priority(&self) -> u32 {
        if let Phase::Waiting { priority, .. } = self.job.phase {
            priority
        } else {
            self.job.spec.priority.map_or(0, Into::into)
        }
    }

    pub fn planned(&self) -> Option<&Planned> {
        if let Phase::Waiting { planned, .. } = &self.job.phase { planned.as_ref() } else { None }
    }

    pub fn forecast(&self) -> Option<&Forecast> {
        if let Phase::Waiting { forecast, .. } = &self.job.phase {
            forecast.as_deref()
        } else {
            None
        }
    }

    /// Its forecast, unless that is only its begin time rounded up.
    pub fn likely_start(&self) -> Option<Time> {
        let begin = self.job.spec.begin.map(|begin| begin..begin + Span::seconds(1));
        let p50 = self.forecast().map(|forecast| forecast.p50);
        p50.map(|p50| begin.filter(|it| it.contains(&p50)).map_or(p50, |it| it.start))
            .or_else(|| self.expected_start())
    }

    /// A job that was cancelled while it waited starts and ends at one instant, as in Slurm.
    pub fn started(&self) -> Option<Time> {
        let of_job = self.job.run.as_ref().map(|run| run.started);
        self.step().map(|step| step.started).or(of_job).or(self.ended())
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.step().map_or(self.job.ending(), |step| step.ending.as_ref())
    }

    pub fn ended(&self) -> Option<Time> {
        self.ending().or(self.job.ending()).map(|ending| ending.at)
    }

    pub fn expected_start(&self) -> Option<Time> {
        match &self.job.phase {
            Phase::Waiting { planned: Some(planned), .. } => planned.start,
            Phase::Waiting { reason: Reason::BeginTime, .. } => {
                self.job.eligible.or(self.job.spec.begin)
            }
            _ => self.started(),
        }
    }

    /// All that is known of the start of a job that waits for more than its begin time.
    pub fn begin_ahead(&self, now: Time) -> Option<Time> {
        self.job.spec.begin.filter(|begin| *begin > now)
    }

    pub fn expected_end(&self) -> Option<Time> {
        self.end_after(self.expected_start())
    }

    pub fn end_after(&self, start: Option<Time>) -> Option<Time> {
        self.ended().or_else(|| Some(start? + self.limit()? + self.once_suspended()))
    }

    /// Leaves out the time that the job was suspended. A numbered step keeps no count of that.
    pub fn elapsed(&self, now: Time) -> Span {
        let Some(start) = self.started() else { return Span::ZERO };
        let whole = between(start, self.ended().unwrap_or(now));
        Span(whole.0.saturating_sub(self.suspended(now).0).max(0))
    }

    /// In all, in whole seconds.
    pub fn suspended(&self, now: Time) -> Span {
        if self.step().is_some() {
            return Span::ZERO;
        }
        self.once_suspended() + self.suspension().map_or(Span::ZERO, |it| between(it.since, now))
    }

    fn once_suspended(&self) -> Span {
        Span::seconds(self.job.run.as_ref().map_or(0, |run| run.suspended_for.as_seconds()))
    }

    pub fn suspension(&self) -> Option<Suspension> {
        if let Phase::Suspended(suspension) = self.job.phase { Some(suspension) } else { None }
    }

    /// When it was told to make way.
    pub fn preempted(&self) -> Option<Time> {
        let stop = self.job.run.as_ref()?.stop;
        let stopped = stop.filter(|it| matches!(it.cause, StopCause::Preempted { .. }));
        let suspended = self.suspension().filter(|it| it.by.is_some());
        stopped.map(|it| it.at).or(suspended.map(|it| it.since))
    }

    /// When its guaranteed runtime is over, if it has started and can be preempted.
    pub fn preemptible_from(&self) -> Option<Time> {
        let (run, terms) = self.job.run.as_ref().zip(self.job.preemptible)?;
        let has_none = terms.guaranteed_runtime == Span::ZERO;
        let wait = terms.guaranteed_runtime + run.suspended_for;
        Some(if has_none { run.started } else { run.started + wait })
    }

    pub fn limit(&self) -> Option<Span> {
        self.job.request.time_limit().finite()
    }

    /// Rounds up.
    pub fn limit_minutes(&self) -> Option<i64> {
        self.limit().map(|limit| (limit.as_seconds() + 59) / 60)
    }

    pub fn exit(&self) -> Exit {
        /// What Slurm shows for a script that never ran. With `0:0`, tools would see a success.
        const NEVER_RAN: Exit = Exit { code: 0, signal: 53 };
        match self.ending() {
            Some(it) if it.outcome == Outcome::LaunchFailed && it.exit == Exit::default() => {
                NEVER_RAN
            }
            Some(it) if it.outcome == Outcome::OutOfMemory => Exit::OUT_OF_MEMORY,
            ending => ending.map(|it| it.exit).unwrap_or_default(),
        }
    }

    pub fn wait_status(&self) -> u32 {
        wait_status(self.exit())
    }

    /// The script's step has the first node only, and a numbered step has shares of its own.
    pub fn shares(&self) -> &[ShareView] {
        let shares = self.job.run.as_ref().map_or(&[][..], |run| &run.shares);
        match self.part {
            Part::Whole => shares,
            Part::Script => shares.get(..1).unwrap_or_default(),
            Part::Step(_) => &[],
        }
    }

    pub fn node_names(&self) -> impl Iterator<Item = &Name> {
        let of_step = self.step().into_iter().flat_map(|step| &step.shares).map(|it| &it.node);
        self.shares().iter().map(|share| &share.node).chain(of_step)
    }

    pub fn batch_host(&self) -> Option<&str> {
        self.shares().first().map(|share| &*share.node)
    }

    /// What it got or, before it starts, what it asks for.
    pub fn size(&self) -> Size {
        if self.job.run.is_some() { self.job.size } else { self.asked() }
    }

    /// Only what its tasks need. Whole nodes, `--mincpus` and GPUs may bring it more.
    pub fn asked(&self) -> Size {
        let (size, request) = (self.job.size, &self.job.request);
        let (nodes, tasks) = match request.tasks {
            Some(tasks) => (size.nodes, tasks),
            None => {
                let named = request.required_nodes.len() as u32;
                let nodes = request.min_nodes.max(named).max(1).min(size.nodes);
                (nodes, nodes.saturating_mul(request.tasks_per_node.unwrap_or(1)))
            }
        };
        let cpus = size.cpus.min(u64::from(tasks) * u64::from(request.cpus_per_task));
        let memory_mib = match request.memory {
            Memory::PerCpu(mib) => mib.saturating_mul(cpus),
            Memory::PerNode(mib) => mib.saturating_mul(nodes.into()),
            _ => size.memory_mib,
        };
        let billing = if size.billing == size.cpus { cpus } else { size.billing };
        Size { nodes, cpus, memory_mib, billing, ..size }
    }

    pub fn cpus(&self) -> u64 {
        if self.is_step() { self.tres().cpus } else { self.size().cpus }
    }

    pub fn tasks(&self) -> u64 {
        match &self.part {
            Part::Whole => self.counted(labels::TASKS).unwrap_or(self.job.size.tasks).into(),
            Part::Script => 1,
            Part::Step(step) => step.shares.iter().map(|share| u64::from(share.tasks)).sum(),
        }
    }

    /// What it got or, before it starts, what it asks for.
    pub fn tres(&self) -> Tres<'_> {
        if self.job.run.is_none() {
            return self.asked_tres();
        }
        let mut tres = Tres::default();
        if !self.is_step() {
            (tres.billing, tres.licences) = (self.job.size.billing, &self.job.request.licences);
        }
        for share in self.step().into_iter().flat_map(|step| &step.shares) {
            tres.add_node(share.cpus, share.memory_mib, std::iter::empty());
            *tres.gres.entry(GPU).or_default() += share.gpus.iter().count() as u64;
        }
        for share in self.shares() {
            tres.add_node(
                share.cpus,
                share.memory_mib,
                share.pools.iter().map(|it| (it, it.count)),
            );
        }
        tres
    }

    pub fn asked_tres(&self) -> Tres<'_> {
        let (size, mut tres) = (self.asked(), Tres::default());
        (tres.billing, tres.licences) = (size.billing, &self.job.request.licences);
        (tres.cpus, tres.memory_mib, tres.nodes) = (size.cpus, size.memory_mib, size.nodes.into());
        for asked in self.job.request.gres.iter().filter(|asked| *asked.name != *GPU) {
            tres.gres.insert(&asked.name, total(asked, size));
        }
        tres.gres.insert(GPU, size.gpus);
        tres
    }

    /// A label that holds a count.
    pub fn counted(&self, key: &str) -> Option<u32> {
        labels::get(&self.job.spec, key)?.parse().ok()
    }

    pub fn label(&self, key: &str) -> Value<'_> {
        Value::typed(labels::get(&self.job.spec, key))
    }
}
