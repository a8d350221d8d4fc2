//! An attempt's result: the final one, and the early one beside a process that will not die.

use duly_core::{Exit, Span};
use duly_wire::{Cause, Layout, Totals};

use super::{LIFELINE_PATIENCE, Watch};
use crate::launcher::{Failure, Job, runs_script};
use crate::spool::Ended;
use crate::supervisor::callers::Lifeline;
use crate::supervisor::clock::after;
use crate::supervisor::inbox::Inbox;
use crate::{DIR_VARIABLE, process, site, stuck};

const RETRY_EARLY_RESULT: Span = Span::seconds(5);

impl<J: Job> Watch<'_, J> {
    /// Lets the job end without what has outlived KILL. That is still watched.
    pub(super) fn give_up(&mut self) {
        self.deadline = None;
        if self.empty_since.is_some() {
            return;
        }
        let mut pids = self.job.pids();
        if pids.is_empty() {
            // A tracer can keep one that has ended from being reaped.
            pids.extend(process::descendants().map(|process| process.pid));
        }
        let mut ended = Ended::bare(self.launch.attempt, self.cause, None);
        ended.finished.exit = match self.callers.lifeline {
            Lifeline::Released(exit) => exit,
            _ => self.job.script_exit().unwrap_or(Exit { code: 0, signal: libc::SIGKILL as u8 }),
        };
        ended.finished.gpu_excess = self.gpu_excess;
        ended.finished.was_told_to_save = self.was_told_to_save;
        ended.finished.step_ends = self.callers.step_ends();
        ended.finished.container_digest = self.job.container_digest();
        if stuck::give_up(self.dir, ended, &pids).is_err() {
            self.deadline = after(RETRY_EARLY_RESULT);
            return;
        }
        let layout = std::env::var_os(DIR_VARIABLE).map(Layout::new);
        site::run_for_unkillable(self.launch, &pids, layout.as_ref());
    }

    pub(super) fn finish(self, inbox: &Inbox) -> Result<Ended, Failure> {
        let memory_kills = self.job.enclosure().and_then(|it| it.memory_kills());
        // It also finds the script's peak, so it is taken even where nobody keeps readings.
        let totals =
            Totals { elapsed: self.limit.clock.shown(), memory_kib: None, ..self.job.totals() };
        let (container_digest, step_ends) = (self.job.container_digest(), self.callers.step_ends());
        let (mut exit, used) = self.job.finish()?;
        let mut note = inbox.note().filter(|_| self.cause == Cause::Stopped);
        match (self.callers.lifeline, self.cause) {
            (Lifeline::Released(status), _) => exit = status,
            (Lifeline::Dropped, Cause::Exited) => {
                exit = Exit { code: 0, signal: libc::SIGHUP as u8 };
                note = Some("the command that held it went away".into());
            }
            (Lifeline::Awaited, Cause::Exited) => {
                let seconds = LIFELINE_PATIENCE.as_seconds();
                return Err(format!("no srun or salloc took it up within {seconds} seconds"));
            }
            _ => {}
        }
        // A node that only waited for the order to stop does not make the job any longer.
        let idle_since = self.empty_since.filter(|_| !self.launch.leads() && note.is_none());
        let mut ended = Ended::bare(self.launch.attempt, self.cause, note);
        (ended.finished.exit, ended.finished.usage) = (exit, used.as_ref().map(|it| it.usage));
        ended.finished.extras =
            used.filter(|_| runs_script(self.launch)).map(|it| it.extras.into());
        ended.finished.totals = self.launch.rules.sampling.interval.map(|_| totals.into());
        (ended.finished.memory_kills, ended.finished.gpu_excess) = (memory_kills, self.gpu_excess);
        ended.finished.container_digest = container_digest;
        ended.finished.was_told_to_save = self.was_told_to_save;
        ended.finished.step_ends = step_ends;
        ended.at = idle_since.unwrap_or(ended.at);
        Ok(ended)
    }
}
