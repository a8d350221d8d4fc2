//! What the last step cost and recorded, for metrics and the log. No decision reads it.

use std::time::Duration;

use duly_store::{Batch, Store};

use super::Engine;

#[derive(Default)]
pub(crate) struct Effort {
    /// How long its passes took, if it made any.
    pub passes: Option<Duration>,
    /// Likewise for its commit.
    pub commit: Option<Duration>,
    /// It is `None` if the commit failed.
    pub recorded: Option<Batch>,
}

impl<S: Store> Engine<S> {
    /// The stopwatch gives the time since some instant. Without one, nothing takes any time.
    pub(crate) fn time_with(&mut self, stopwatch: fn() -> Duration) {
        self.stopwatch = stopwatch;
    }

    pub(crate) fn take_effort(&mut self) -> Effort {
        std::mem::take(&mut self.effort)
    }

    pub(crate) fn agent_count(&self) -> usize {
        self.links.count()
    }

    pub(crate) fn is_halted(&self) -> bool {
        self.is_halted
    }
}
