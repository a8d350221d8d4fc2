//! The attempts that a restored backup has as running.
//!
//! A node that has nothing of an attempt has usually never launched it. Of these it may as well have
//! been told to forget the result, so none of them is ever launched.

use duly_core::{Exit, Name, Time};
use duly_store::Store;
use duly_wire::{Cause, Finished};

use super::Engine;
use super::parts::attempt_of;

const NOTE: &str = "its node no longer had it when the store was restored from a backup";

impl<S: Store> Engine<S> {
    /// Comes before the first greeting. All later attempts must start after `backed_up`.
    pub fn note_restore(&mut self, backed_up: Time) {
        self.backed_up = Some(backed_up);
    }

    /// For a node that has just greeted. Such an attempt ends when it was last known to run.
    pub(super) fn lose_unreported(&mut self, node: &Name, now: Time) {
        let Some((backed_up, id)) = self.backed_up.zip(self.state.node_id(node)) else { return };
        let jobs = self.state.jobs_on(id);
        let old = jobs.filter(|job| job.run.as_ref().is_some_and(|run| run.started <= backed_up));
        for attempt in old.filter_map(attempt_of) {
            if self.links.parts.get(attempt, node).is_none() {
                let finished = Finished {
                    attempt,
                    ago: now - backed_up,
                    cause: Cause::Lost,
                    exit: Exit::default(),
                    diagnosis: None,
                    usage: None,
                    note: Some(NOTE.into()),
                    memory_kills: None,
                    gpu_excess: None,
                    was_told_to_save: false,
                    step_ends: Vec::new(),
                    container_digest: None,
                    extras: None,
                    totals: None,
                };
                self.links.note_end(&self.state, node, finished, now);
            }
        }
    }
}
