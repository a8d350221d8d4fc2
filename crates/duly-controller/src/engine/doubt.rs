//! The engine while its store is away, and may hold a commit that the state lacks.
//!
//! It decides nothing then, and keeps no link: agents hold their news until they greet it again, or
//! greet another leader.

use duly_core::Time;
use duly_store::{Store, StoreError};
use duly_wire::Fault;

use super::links::Links;
use super::{Call, Engine, EngineError, Input, Output, RETRY_AFTER};

impl<S: Store> Engine<S> {
    pub fn is_in_doubt(&self) -> bool {
        self.doubt.is_some()
    }

    /// Rebuilds the state if it is time to try. Returns why the doubt lasts, if it does.
    pub(super) fn settle_doubt(&mut self, now: Time) -> Result<Option<StoreError>, EngineError> {
        if self.doubt.is_none() || self.retry_at.is_some_and(|time| now < time) {
            return Ok(self.doubt.clone());
        }
        match self.store.recover() {
            Ok(recovered) => {
                tracing::info!("the store is back");
                (self.state, self.journal_length) = (recovered.state, recovered.length);
                self.links = Links::after_restart(&self.state, now);
                self.changes += 1;
                (self.doubt, self.retry_at, self.next_pass) = (None, None, Some(now));
            }
            Err(away @ StoreError::Away(_)) => {
                (self.doubt, self.retry_at) = (Some(away), Some(now + RETRY_AFTER));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(self.doubt.clone())
    }

    /// For the calls of a commit that failed.
    pub(super) fn fault_of(&self, error: &StoreError) -> Fault {
        match (&self.doubt, error) {
            (None, StoreError::Away(_)) | (Some(_), _) => Fault::Unavailable(error.to_string()),
            (None, _) => Fault::Storage(error.to_string()),
        }
    }
}

/// For a call of which nothing was recorded.
pub(super) fn unrecorded(cause: &StoreError) -> Fault {
    match cause {
        StoreError::Away(_) => Fault::DatabaseAway(cause.to_string()),
        _ => Fault::Storage(cause.to_string()),
    }
}

/// The steps of running jobs are told to try again. Any other call has simply failed.
pub(super) fn turn_away<T>(input: Input<T>, cause: &StoreError) -> Option<Output<T>> {
    match input {
        Input::Call { ticket, call: Call::StartStep(_) | Call::EndStep(_), .. } => {
            Some(Output::Answer(ticket, Err(Fault::Unavailable(cause.to_string()))))
        }
        Input::Call { ticket, .. } => Some(Output::Answer(ticket, Err(unrecorded(cause)))),
        Input::Attached(link, _) => Some(Output::Close(link)),
        Input::Reported(..) | Input::Detached(_) => None,
    }
}
