//! Stopping a job's processes and letting them go on, with the site's hooks around that.

use std::path::Path;
use std::time::Instant;

use duly_core::{Exit, Span, SuspendHooks};
use duly_wire::Launch;

use super::clock::{after, has_passed};
use crate::complain;
use crate::launcher::{Job, start_hook};
use crate::process::{Reaped, sys};

const HOOK_TIMEOUT: Span = Span::seconds(60);

#[derive(Default)]
pub struct Suspension {
    is_wanted: bool,
    /// Those of the latest order to suspend.
    hooks: Option<SuspendHooks>,
    stage: Stage,
}

#[derive(Default)]
enum Stage {
    #[default]
    Running,
    Suspending(Option<Hook>),
    /// With the hook that undoes the one that has run.
    Frozen(Option<Box<Path>>),
    Resuming(Option<Hook>),
    /// The job is ending, and must be able to run for that.
    Abandoned,
}

struct Hook {
    pid: i32,
    program: Box<Path>,
    /// Gone once it has been killed.
    deadline: Option<Instant>,
}

impl Suspension {
    pub fn suspend(&mut self, hooks: Option<SuspendHooks>) {
        if !self.is_wanted && !matches!(self.stage, Stage::Abandoned) {
            (self.is_wanted, self.hooks) = (true, hooks);
        }
    }

    pub fn resume(&mut self) {
        self.is_wanted = false;
    }

    pub fn is_wanted(&self) -> bool {
        self.is_wanted
    }

    /// Whether the processes are as they were last ordered to be.
    pub fn is_settled(&self) -> bool {
        match self.stage {
            Stage::Running | Stage::Abandoned => !self.is_wanted,
            Stage::Frozen(_) => self.is_wanted,
            Stage::Suspending(_) | Stage::Resuming(_) => false,
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        match &self.stage {
            Stage::Suspending(Some(hook)) | Stage::Resuming(Some(hook)) => hook.deadline,
            Stage::Suspending(None) | Stage::Resuming(None) => Some(Instant::now()),
            _ => None,
        }
    }

    pub fn advance(&mut self, job: &impl Job, launch: &Launch) {
        loop {
            self.stage = match &mut self.stage {
                Stage::Running if self.is_wanted => {
                    let program = self.hooks.as_ref().map(|hooks| &*hooks.suspend);
                    Stage::Suspending(Hook::start(program, job, launch))
                }
                Stage::Suspending(None) => {
                    job.freeze();
                    Stage::Frozen(self.hooks.as_ref().map(|hooks| hooks.resume.clone()))
                }
                Stage::Frozen(program) if !self.is_wanted => {
                    job.thaw();
                    Stage::Resuming(Hook::start(program.as_deref(), job, launch))
                }
                Stage::Resuming(None) => Stage::Running,
                Stage::Suspending(Some(hook)) | Stage::Resuming(Some(hook))
                    if has_passed(hook.deadline) =>
                {
                    return hook.kill();
                }
                _ => return,
            };
        }
    }

    /// A hook that fails is reported, and holds up nothing.
    pub fn note_exit(&mut self, job: &impl Job, launch: &Launch, child: &Reaped) {
        let (Stage::Suspending(hook) | Stage::Resuming(hook)) = &mut self.stage else { return };
        let Some(hook) = hook.take_if(|hook| hook.pid == child.pid) else { return };
        let how = match child.exit {
            Exit { code: 0, signal: 0 } => return,
            _ if hook.deadline.is_none() => format!("ran over {} s", HOOK_TIMEOUT.as_seconds()),
            Exit { code, signal: 0 } => format!("exited with status {code}"),
            Exit { signal, .. } => format!("was ended by signal {signal}"),
        };
        let failure = format!("the hook {:?} of job {} {how}", hook.program, launch.job.id);
        job.announce(&format!("duly: {failure}\n"));
        complain(failure);
    }

    pub fn abandon(&mut self) {
        if let Stage::Suspending(Some(hook)) | Stage::Resuming(Some(hook)) = &mut self.stage {
            hook.kill();
        }
        (self.is_wanted, self.stage) = (false, Stage::Abandoned);
    }
}

impl Hook {
    /// A job with no process on this node needs none.
    fn start(program: Option<&Path>, job: &impl Job, launch: &Launch) -> Option<Self> {
        let program = program?;
        let pids = Some(job.pids()).filter(|pids| !pids.is_empty())?;
        let started = start_hook(program, launch, &pids);
        let unstarted = |error: &_| complain(format_args!("cannot start {program:?}: {error}"));
        let pid = started.inspect_err(unstarted).ok()?;
        Some(Self { pid, program: program.into(), deadline: after(HOOK_TIMEOUT) })
    }

    /// It is an unreaped child, so the pid and the group are its own.
    fn kill(&mut self) {
        sys::kill(self.pid, libc::SIGKILL);
        sys::kill(-self.pid, libc::SIGKILL);
        self.deadline = None;
    }
}
