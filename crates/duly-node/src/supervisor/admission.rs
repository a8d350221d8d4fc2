//! Which steps are refused, and what a caller may decide about the others.

use std::io;
use std::os::unix::net::UnixListener;

use duly_wire::step::{COMPANION, Input, MAX_TASKS, NO_STEP, Output, Run, SiteHooks, Task};
use rustix::net::{Shutdown, shutdown};

use super::connection::Connection;
use crate::launcher::Failure;

/// Until a task is executed, this is the supervisor's program.
pub const OWN_PROGRAM: &str = "/proc/self/exe";
pub const JOB_IS_ENDING: &str = "the job is ending";

/// The step as it is to run.
pub fn vet(mut run: Run, site_hooks: &SiteHooks) -> Result<Run, Failure> {
    if run.tasks.len() > MAX_TASKS {
        return Err(format!("a step may have {MAX_TASKS} tasks on one node"));
    }
    if run.step == NO_STEP {
        let tasks = run.tasks.into_iter().map(errand).collect::<Result<_, _>>()?;
        return Ok(Run { step: NO_STEP, tasks, ..Run::default() });
    }
    run.tasks.iter_mut().for_each(|task| task.site_hooks = site_hooks.clone());
    Ok(run)
}

/// It passes by the job's launcher and the site's hooks, so it takes nothing that could choose its
/// code: no program, no hook and no variable.
fn errand(Task { rank, program, arguments, umask, .. }: Task) -> Result<Task, Failure> {
    if !program.is_empty() {
        return Err("a program can run only in a step".into());
    }
    Ok(Task {
        rank,
        program: OWN_PROGRAM.into(),
        arguments: [vec![COMPANION.into()], arguments].concat(),
        work_dir: "/".into(),
        umask,
        is_helper: true,
        stdin: Input::Pipe,
        stdout: Output::Pipe,
        ..Task::default()
    })
}

/// Closes the attempt's socket, and tells those who wait there why.
pub fn turn_away(reason: &str) -> io::Result<()> {
    let listener = UnixListener::from(rustix::stdio::stdout().try_clone_to_owned()?);
    // From now on nobody can join them.
    shutdown(&listener, Shutdown::Read)?;
    while let Ok((stream, _)) = listener.accept() {
        Connection::new(stream).refuse(reason);
    }
    Ok(())
}
