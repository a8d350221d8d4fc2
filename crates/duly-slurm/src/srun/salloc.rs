//! `salloc`'s command line.

use std::ffi::OsString;
use std::time::Duration;

use duly_core::JobView;

use super::{SALLOC, command, patience};
use crate::options::Stop;
use crate::sbatch::choices::{Choices, Origin};
use crate::sbatch::{self, Environment, Key, Prepared, Submitter, Surroundings};
use crate::syntax::parse_signal;
use crate::variables::Variables;

const DEFAULT_SHELL: &str = "/bin/sh";

#[derive(Debug)]
pub struct Salloc {
    pub prepared: Prepared,
    /// The program and its arguments. Empty with `--no-shell`.
    pub command: Vec<OsString>,
    /// The longest that it waits for resources.
    pub patience: Option<Duration>,
    /// The signal for the command if the job ends first.
    pub kill_signal: Option<u8>,
}

impl Salloc {
    pub fn parse(arguments: &[OsString], around: &Surroundings) -> Result<Self, Stop> {
        Self::read(arguments, around).map_err(|stop| Submitter::Salloc.reword_stop(stop))
    }

    fn read(arguments: &[OsString], around: &Surroundings) -> Result<Self, Stop> {
        let mut typed = SALLOC.parse(arguments)?;
        let mut command = command(&mut typed)?;
        let mut choices = Choices::default();
        choices.add(SALLOC.parse_variables(|name| around.variable(name))?, Origin::Variable);
        choices.add(typed, Origin::CommandLine);
        // A shell that reads from a terminal ignores TERM.
        let usual_signal = if command.is_empty() { "HUP" } else { "TERM" };
        let kill_signal = choices.specification(Key::KillCommand, |text| {
            parse_signal(if text.is_empty() { usual_signal } else { text })
        })?;
        let name = if choices.has(Key::NoShell) { "no-shell" } else { "interactive" };
        if choices.has(Key::NoShell) {
            command.clear();
        } else if command.is_empty() {
            let shell = around.variable("SHELL").filter(|shell| !shell.is_empty());
            command.push(shell.unwrap_or(DEFAULT_SHELL.into()));
        }
        let prepared =
            sbatch::interactive(Submitter::Salloc, &mut choices, around, arguments, name.into())?;
        Ok(Self { prepared, command, patience: patience(&choices)?, kill_signal })
    }

    /// The command's. It runs here, so it is told of no node.
    pub fn environment(&self, job: &JobView, cluster: &str) -> Environment {
        let mut environment = self.prepared.environment.clone();
        environment.extend(Variables::of_job(job, cluster));
        environment
    }
}
