//! What the tasks of a step, or of one component of it, have come to.

use duly_core::{Ending, Exit, Outcome, Span, TaskSpread, Uid, Usage};
use duly_slurm::srun::words;
use duly_wire::step::TaskExit;
use nix::sys::signal::Signal;

use crate::slurm::session;

#[derive(Clone, Default)]
pub struct Tally {
    pub worst: Exit,
    usage: Usage,
    spread: Option<TaskSpread>,
    /// Its tasks had all ended when other components were stopped.
    pub was_spared: bool,
}

impl Tally {
    /// `node` is a position in the step's shares.
    pub fn add(&mut self, task: &TaskExit, node: u32) {
        let own = TaskSpread::of_one(task.usage, task.extras.as_deref(), task.rank, node);
        self.spread = self.spread.as_ref().map(|others| others.join(&own)).or(Some(own));
        let (total, used) = (&mut self.usage, task.usage);
        total.user_cpu = Span(total.user_cpu.0.saturating_add(used.user_cpu.0));
        total.system_cpu = Span(total.system_cpu.0.saturating_add(used.system_cpu.0));
        total.max_rss_kib = total.max_rss_kib.max(used.max_rss_kib);
        self.worsen(task.exit);
    }

    pub fn worsen(&mut self, exit: Exit) {
        self.worst = worse(self.worst, exit);
    }

    /// `stop` is why the step was stopped, if it was.
    pub fn ending(&self, stop: Option<Outcome>) -> Ending {
        let is_killed = [Signal::SIGINT, Signal::SIGKILL, Signal::SIGTERM]
            .into_iter()
            .any(|signal| signal as u8 == self.worst.signal);
        let own = match self.worst == Exit::default() {
            true => Outcome::Completed,
            false if self.worst == Exit::OUT_OF_MEMORY => Outcome::OutOfMemory,
            false if is_killed => cancelled(),
            false => Outcome::Failed,
        };
        // A kill for memory is the cause of any stop that follows it.
        let outcome =
            stop.filter(|_| !self.was_spared && own != Outcome::OutOfMemory).unwrap_or(own);
        Ending {
            exit: self.worst,
            usage: Some(self.usage),
            spread: self.spread.clone().map(Box::new),
            ..Ending::bare(session::now(), outcome)
        }
    }
}

pub fn worse(one: Exit, other: Exit) -> Exit {
    std::cmp::max_by_key(one, other, |exit| words::exit_status(*exit))
}

pub fn cancelled() -> Outcome {
    Outcome::Cancelled { by: Uid(rustix::process::geteuid().as_raw()) }
}
