//! What the site asks of each node. The core only carries it.

use std::path::Path;

use super::Span;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeRules {
    pub confinement: Confinement,
    pub health: Health,
    pub launchers: Launchers,
    pub sampling: Sampling,
}

/// What a job is kept to, on a node that can do so.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Confinement {
    pub cores: bool,
    pub memory: bool,
    /// The limit, as a share of the job's memory.
    pub memory_percent: u32,
    /// The swap that it may use besides, likewise. Without it, any amount.
    pub swap_percent: Option<u32>,
    pub devices: bool,
    /// For each job on each node, threads included.
    pub max_processes: Option<u32>,
    /// Each job has a `/tmp` and a `/dev/shm` of its own.
    pub private_tmp: bool,
    /// Where those `/tmp` are kept. Without it, in the node's own.
    pub tmp_base: Option<Box<Path>>,
}

impl Confinement {
    pub const MAX_PERCENT: u32 = 10_000;
    /// The kernel's own bound on process ids.
    pub const MAX_PROCESSES: u32 = 1 << 22;
}

impl Default for Confinement {
    fn default() -> Self {
        Self {
            cores: true,
            memory: true,
            memory_percent: 100,
            swap_percent: Some(0),
            devices: true,
            max_processes: None,
            private_tmp: false,
            tmp_base: None,
        }
    }
}

/// The site's programs, and when a node is taken out of service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Health {
    pub prolog: Option<Box<Path>>,
    pub epilog: Option<Box<Path>>,
    pub task_prolog: Option<Box<Path>>,
    pub task_epilog: Option<Box<Path>>,
    /// For a prolog or an epilog.
    pub hook_timeout: Span,
    /// Whether a job that is requeued because its prolog failed is held too.
    pub holds_after_prolog: bool,
    pub check: Option<Box<Path>>,
    pub check_interval: Span,
    /// Without it, the check must drain the node by itself.
    pub check_drains: bool,
    /// How long a node may be silent before it is set down. Without it, none ever is.
    pub silence: Option<Span>,
    /// Whether a node that was set down for silence opens when it is back.
    pub returns_to_service: bool,
    /// How long a process may outlive KILL before its node is drained.
    pub unkillable_after: Span,
    /// It is told of such a process.
    pub unkillable_program: Option<Box<Path>>,
    /// How many users' jobs must fail in a row on a node to set it aside.
    pub set_aside_after: Option<u32>,
}

impl Health {
    /// The longest that any of its times may be.
    pub const MAX_SPAN: Span = Span::days(1);

    /// Each with its name in a `slurm.conf`.
    pub fn programs_mut(&mut self) -> [(&'static str, &mut Option<Box<Path>>); 6] {
        [
            ("Prolog", &mut self.prolog),
            ("Epilog", &mut self.epilog),
            ("TaskProlog", &mut self.task_prolog),
            ("TaskEpilog", &mut self.task_epilog),
            ("HealthCheckProgram", &mut self.check),
            ("UnkillableStepProgram", &mut self.unkillable_program),
        ]
    }

    pub fn has_job_hooks(&self) -> bool {
        [&self.prolog, &self.epilog, &self.task_prolog, &self.task_epilog]
            .iter()
            .any(|program| program.is_some())
    }
}

impl Default for Health {
    fn default() -> Self {
        Self {
            prolog: None,
            epilog: None,
            task_prolog: None,
            task_epilog: None,
            hook_timeout: Span::minutes(5),
            holds_after_prolog: true,
            check: None,
            check_interval: Span::minutes(5),
            check_drains: true,
            silence: Some(Span::minutes(5)),
            returns_to_service: true,
            unkillable_after: Span::minutes(1),
            unkillable_program: None,
            set_aside_after: Some(5),
        }
    }
}

/// The programs through which jobs can be launched.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launchers {
    pub oci_runtime: Option<Box<Path>>,
    pub image_runtime: Option<Box<Path>>,
    pub external: Option<Box<Path>>,
}

/// How nodes and jobs are measured, and what becomes of the readings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampling {
    /// Without it, agents take no readings.
    pub interval: Option<Span>,
    /// The part of the time that a node's tasks must stall for it to be under pressure. Without it,
    /// none ever is.
    pub pressure_percent: Option<u32>,
    /// Of the file that keeps the readings.
    pub max_size_mib: u64,
}

impl Sampling {
    pub const SHORTEST_INTERVAL: Span = Span(50);
    pub const LONGEST_INTERVAL: Span = Span::days(1);

    /// Zero means no readings.
    pub fn checked_interval(span: Span) -> Result<Option<Span>, &'static str> {
        match span {
            Span::ZERO => Ok(None),
            _ if (Self::SHORTEST_INTERVAL..=Self::LONGEST_INTERVAL).contains(&span) => {
                Ok(Some(span))
            }
            _ => Err("it must be from 50 ms to one day, or 0 for no readings"),
        }
    }

    /// How long a reading stands for the present. Two in a row may be lost, and the next be late.
    pub fn freshness(interval: Span) -> Span {
        interval + interval + interval + Span::seconds(2)
    }
}

impl Default for Sampling {
    fn default() -> Self {
        Self { interval: Some(Span::seconds(10)), pressure_percent: Some(40), max_size_mib: 1024 }
    }
}
