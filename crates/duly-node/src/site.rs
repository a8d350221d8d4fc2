//! The site's prolog, epilog and other programs. They run as the agent's user, with no shell and
//! with nothing from the environment of either the agent or the job.

use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{fs, io};

use duly_core::{Ailment, Exit, Span};
use duly_slurm::hook_variables;
use duly_wire::{Diagnosis, Launch, Layout};

use crate::launcher::CONTEXT_VARIABLE;
use crate::process::{run_timed, sys};
use crate::{DIR_VARIABLE, complain};

pub const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// A job's text that is longer is left out. It could otherwise keep the prolog from starting, and
/// so drain the node.
const MAX_VALUE_BYTES: usize = 8 << 10;
/// The job's supervisor does nothing else meanwhile.
const UNKILLABLE_PATIENCE: Span = Span::minutes(1);

/// `layout` is the cluster's directory, whose commands the program may use.
pub fn command(program: &Path, layout: Option<&Layout>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", SYSTEM_PATH).current_dir("/");
    if let Some(layout) = layout {
        let mut path = OsString::from(layout.bin());
        path.extend([":", SYSTEM_PATH].map(OsString::from));
        command.env("PATH", path).env(DIR_VARIABLE, layout.dir());
    }
    command.stdin(Stdio::null()).stdout(io::stderr());
    sys::tether(&mut command);
    command
}

/// Says why the node is to be drained, if it is.
pub fn run_prolog(launch: &Launch, layout: Option<&Layout>) -> Option<Diagnosis> {
    let failure = run(launch.rules.health.prolog.as_deref()?, launch, None, layout).err()?;
    Some(diagnosis(Ailment::Prolog, launch, &failure))
}

/// Likewise. `exit` is the script's.
pub fn run_epilog(launch: &Launch, exit: Exit, layout: Option<&Layout>) -> Option<Diagnosis> {
    let failure = run(launch.rules.health.epilog.as_deref()?, launch, Some(exit), layout).err()?;
    Some(diagnosis(Ailment::Epilog, launch, &failure))
}

/// Tells the site of processes that have outlived KILL. Whatever comes of it is only logged.
pub fn run_for_unkillable(launch: &Launch, pids: &[i32], layout: Option<&Layout>) {
    let rules = &launch.rules.health;
    let Some(program) = &rules.unkillable_program else { return };
    let mut command = command(program, layout);
    command.envs(variables(launch, None)).env_remove(CONTEXT_VARIABLE);
    command.env("DULY_JOB_PIDS", Vec::from_iter(pids.iter().map(i32::to_string)).join(" "));
    let limit = rules.hook_timeout.min(UNKILLABLE_PATIENCE);
    if let Err(mishap) = run_timed(&mut command, limit, |_| true) {
        complain(format_args!("for job {}, {} {mishap}", launch.job.id, program.display()));
    }
}

fn variables(launch: &Launch, exit: Option<Exit>) -> Vec<(&'static str, OsString)> {
    let mut variables = hook_variables(&launch.job, &launch.cluster, launch.share as usize, exit);
    variables.retain(|(_, value)| value.len() <= MAX_VALUE_BYTES && !value.as_bytes().contains(&0));
    variables
}

/// It begins with Slurm's words, which sites' scripts look for.
pub fn diagnosis(ailment: Ailment, launch: &Launch, failure: &str) -> Diagnosis {
    let hook = if ailment == Ailment::Prolog { "Prolog" } else { "Epilog" };
    let reason = format!("{hook} error (job {}): {failure}", launch.job.id);
    Diagnosis { ailment, reason: Some(reason.into()) }
}

/// The timeout is for all the programs together. The first that fails is the last to run.
fn run(
    pattern: &Path,
    launch: &Launch,
    exit: Option<Exit>,
    layout: Option<&Layout>,
) -> Result<(), String> {
    let variables = variables(launch, exit);
    let (began, limit) = (Instant::now(), launch.rules.health.hook_timeout);
    let run_one = |(position, program): (usize, PathBuf)| {
        let spent = if position == 0 { 0 } else { began.elapsed().as_millis() as i64 };
        let mut command = command(&program, layout);
        run_timed(command.envs(variables.iter().cloned()), Span(limit.0 - spent), |_| true)
            .map_err(|mishap| format!("{} {mishap}", program.display()))
    };
    let outcome =
        programs(pattern).and_then(|all| all.into_iter().enumerate().try_for_each(run_one));
    outcome.inspect_err(|failure| complain(format_args!("for job {}, {failure}", launch.job.id)))
}

/// A file's name may be a pattern. As in Slurm, it must match, and the matches run last to first.
fn programs(pattern: &Path) -> Result<Vec<PathBuf>, String> {
    let name = pattern.file_name().unwrap_or_default().as_bytes();
    let wildcard = CString::new(name).ok().filter(|_| name.iter().any(|it| b"*?[".contains(it)));
    let Some((dir, wildcard)) = pattern.parent().zip(wildcard) else {
        return Ok(vec![pattern.into()]);
    };
    let matches = |entry: &fs::DirEntry| {
        let name = CString::new(entry.file_name().as_bytes());
        name.is_ok_and(|name| sys::matches_pattern(&wildcard, &name))
    };
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut found: Vec<_> = entries.filter(matches).map(|entry| entry.path()).collect();
    found.sort_by(|one, other| other.cmp(one));
    if found.is_empty() { Err(format!("{} matches no file", pattern.display())) } else { Ok(found) }
}
