//! The site's task epilog, which follows a batch script as it does a task.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::time::Instant;

use duly_core::Exit;
use duly_slurm::{is_stale_variable, job_variables};
use duly_wire::Launch;
use duly_wire::step::{Output, SiteHooks, Task};

use super::clock::{after, has_passed};
use super::member::epilogs_of;
use crate::launcher::{Job, Reach, Sockets, entries};
use crate::process::Reaped;

#[derive(Default)]
pub enum ScriptEpilog {
    #[default]
    Due,
    /// The deadline is gone once it has been killed.
    Running {
        pid: i32,
        deadline: Option<Instant>,
    },
    Over,
}

impl ScriptEpilog {
    /// For each look at a job whose script has ended. Returns whether the epilog still runs.
    pub fn advance(&mut self, job: &impl Job, launch: &Launch, reaped: &[Reaped]) -> bool {
        match self {
            Self::Due => *self = Self::start(job, launch).unwrap_or(Self::Over),
            Self::Running { pid, deadline } => match reaped.iter().find(|it| it.pid == *pid) {
                Some(Reaped { exit: Exit { code, signal }, .. }) => {
                    let status = i32::from(*code) << 8 | i32::from(*signal);
                    if status != 0 {
                        job.announce(&format!(
                            "slurmstepd: error: TaskEpilog failed status={status}\n"
                        ));
                    }
                    *self = Self::Over;
                }
                None if has_passed(*deadline) => {
                    *deadline = None;
                    job.signal(libc::SIGKILL, Reach::Tasks(&[*pid]));
                }
                None => {}
            },
            Self::Over => {}
        }
        matches!(self, Self::Running { .. })
    }

    pub fn deadline(&self) -> Option<Instant> {
        if let Self::Running { deadline, .. } = self { *deadline } else { None }
    }

    fn start(job: &impl Job, launch: &Launch) -> Option<Self> {
        launch.rules.health.task_epilog.as_ref().filter(|_| job.has_launched())?;
        let program = launch.job.spec.program.as_ref()?;
        let submitted = entries(&launch.environment).filter(|(name, _)| !is_stale_variable(name));
        let submitted =
            submitted.map(|(name, it)| (OsString::from_vec(name), OsString::from_vec(it)));
        let gpus = job.enclosure().into_iter().flat_map(|it| it.script_variables());
        let own = job_variables(&launch.job, &launch.cluster).into_iter();
        let own = own.chain(gpus.map(|(name, it)| (name.to_owned(), it)));
        let script = Task {
            environment: submitted.chain(own.map(|(name, it)| (name.into(), it.into()))).collect(),
            work_dir: program.work_dir.to_path_buf(),
            umask: program.umask,
            stderr: Output::None,
            site_hooks: SiteHooks::of(&launch.rules.health),
            ..Task::default()
        };
        let (epilog, time) = epilogs_of(script).pop()?;
        let blame = |it: &String| job.announce(&format!("duly: TaskEpilog has not run: {it}\n"));
        let process = job.start_task(&epilog, &Sockets::default(), None).inspect_err(blame).ok()?;
        Some(Self::Running { pid: process.pid, deadline: after(time) })
    }
}
