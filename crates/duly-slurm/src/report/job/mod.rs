//! A job as `squeue`, `sacct` and `scontrol` all describe it.

mod getters;
mod request;

use duly_core::{
    Exit, GPU, Hold, JobView, Limit, Outcome, Phase, Planned, Reason, ShareView, Span, Time,
};

pub use getters::*;
pub use request::*;

use super::engine::Value;
use super::tres::Tres;
use crate::{labels, syntax};

#[derive(Clone)]
pub struct JobRow {
    pub job: JobView,
    /// Stands for the run of the job's script, which accounting lists as the step `batch`.
    pub is_step: bool,
}

/// One row for each job, in the order of submission and then of array index.
pub fn rows(mut jobs: Vec<JobView>) -> Vec<JobRow> {
    jobs.sort_by_cached_key(rank);
    jobs.into_iter().map(JobRow::from).collect()
}

fn rank(job: &JobView) -> i128 {
    let index = job.array.as_ref().and_then(|array| array.indexes.min());
    i128::from(job.origin().0) << 32 | i128::from(index.unwrap_or(0))
}

/// Counted between the whole seconds that reports show, so that start, end and length agree.
pub fn between(start: Time, end: Time) -> Span {
    Span::seconds((end.as_seconds() - start.as_seconds()).max(0))
}

pub fn exit_text(exit: Exit) -> Value<'static> {
    format!("{}:{}", exit.code, exit.signal).into()
}

impl From<JobView> for JobRow {
    fn from(job: JobView) -> Self {
        Self { job, is_step: false }
    }
}

impl JobRow {
    pub fn state(&self) -> &'static str {
        syntax::state_name(self.job.status())
    }

    pub fn state_code(&self) -> &'static str {
        syntax::state_code(self.job.status())
    }

    pub fn reason(&self) -> &'static str {
        match &self.job.phase {
            Phase::Waiting { reason, .. } => match reason {
                Reason::Resources => "Resources",
                Reason::Priority => "Priority",
                Reason::Held(Hold::User) => "JobHeldUser",
                Reason::Held(Hold::Operator) => "JobHeldAdmin",
                Reason::BeginTime => "BeginTime",
                Reason::Dependency => "Dependency",
                Reason::DependencyFailed => "DependencyNeverSatisfied",
                Reason::ArrayThrottle => "JobArrayTaskLimit",
                Reason::TooLong => "PartitionTimeLimit",
                Reason::TooWide => "PartitionConfig",
                Reason::NodesUnavailable => "ReqNodeNotAvail",
            },
            Phase::Running | Phase::Stopping { .. } => "None",
            Phase::Ended(ending) => match ending.outcome {
                Outcome::Completed | Outcome::Cancelled { .. } => "None",
                Outcome::Failed => "NonZeroExitCode",
                Outcome::LaunchFailed => "JobLaunchFailure",
                Outcome::TimedOut => "TimeLimit",
                Outcome::DependencyFailed => "DependencyNeverSatisfied",
                Outcome::NodeFailed => "NodeDown",
            },
        }
    }

    /// Only a waiting job has a place in the queue.
    pub fn priority(&self) -> u32 {
        if let Phase::Waiting { priority, .. } = self.job.phase { priority } else { 0 }
    }

    pub fn planned(&self) -> Option<&Planned> {
        if let Phase::Waiting { planned, .. } = &self.job.phase { planned.as_ref() } else { None }
    }

    /// A job that was cancelled while it waited starts and ends at one instant, as in Slurm.
    pub fn started(&self) -> Option<Time> {
        self.job.run.as_ref().map(|run| run.started).or(self.ended())
    }

    pub fn ended(&self) -> Option<Time> {
        self.job.ending().map(|ending| ending.at)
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

    pub fn expected_end(&self) -> Option<Time> {
        self.ended().or_else(|| Some(self.expected_start()? + self.limit()?))
    }

    pub fn elapsed(&self, now: Time) -> Span {
        self.started().map_or(Span::ZERO, |start| between(start, self.ended().unwrap_or(now)))
    }

    pub fn limit(&self) -> Option<Span> {
        match self.job.request.time_limit() {
            Limit::Finite(span) => Some(span),
            Limit::Unlimited => None,
        }
    }

    /// Rounds up.
    pub fn limit_minutes(&self) -> Option<i64> {
        self.limit().map(|limit| (limit.as_seconds() + 59) / 60)
    }

    pub fn exit(&self) -> Exit {
        /// What Slurm shows for a script that never ran. With `0:0`, tools would see a success.
        const NEVER_RAN: Exit = Exit { code: 0, signal: 53 };
        match self.job.ending() {
            Some(it) if it.outcome == Outcome::LaunchFailed && it.exit == Exit::default() => {
                NEVER_RAN
            }
            ending => ending.map(|it| it.exit).unwrap_or_default(),
        }
    }

    /// The exit as `wait(2)` packs it.
    pub fn wait_status(&self) -> u32 {
        u32::from(self.exit().code) << 8 | u32::from(self.exit().signal)
    }

    /// The script's step has the first node only.
    pub fn shares(&self) -> &[ShareView] {
        let shares = self.job.run.as_ref().map_or(&[][..], |run| &run.shares);
        if self.is_step { shares.get(..1).unwrap_or_default() } else { shares }
    }

    pub fn has_step(&self) -> bool {
        self.job.run.is_some() && self.job.spec.program.is_some()
    }

    pub fn batch_host(&self) -> Option<&str> {
        self.shares().first().map(|share| &*share.node)
    }

    pub fn cpus(&self) -> u64 {
        let of_step = self.shares().first().filter(|_| self.is_step);
        of_step.map_or(self.job.size.cpus, |share| share.cpus.into())
    }

    /// What it got or, before it starts, the least that it could get.
    pub fn tres(&self) -> Tres<'_> {
        let mut tres = Tres { is_billed: !self.is_step, ..Tres::default() };
        for share in self.shares() {
            tres.add_node(
                share.cpus,
                share.memory_mib,
                share.pools.iter().map(|it| (it, it.count)),
            );
        }
        if self.shares().is_empty() {
            let size = self.job.size;
            (tres.cpus, tres.memory_mib, tres.nodes) =
                (size.cpus, size.memory_mib, size.nodes.into());
            for asked in self.job.request.gres.iter().filter(|asked| *asked.name != *GPU) {
                tres.gres.insert(&asked.name, total(asked, size));
            }
            tres.gres.insert(GPU, size.gpus);
        }
        tres
    }

    pub fn label(&self, key: &str) -> Value<'_> {
        Value::typed(labels::get(&self.job.spec, key))
    }
}
