//! The thread that watches a rollout. It reads published states and the history, so the engine
//! never waits for it, and it sleeps while there is no rollout.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use duly_core::{Change, Span, Steer, Time};
use duly_lab::{InquiryError, StoredChronicle, look_at_rollout, next_look};
use duly_store::{History, Location};
use tokio::sync::{oneshot, watch};

use super::stepper::{Mailbox, Published};
use super::{lower_priority, now, owner};
use crate::{Answer, Call, Input};

/// It rests at least this many times as long as a look took.
const REST_FOR_WORK: i64 = 4;
/// A sleep does not follow the wall clock, which may be set forward meanwhile.
const LONGEST_SLEEP: Span = Span::minutes(1);

pub(super) struct Warden {
    /// Is told when a rollout enters a stage.
    pub news: Receiver<()>,
    pub published: watch::Receiver<Published>,
    pub store: Location,
    pub mailbox: Mailbox,
}

impl Warden {
    /// Returns once the engine has stopped.
    pub fn run(self) {
        lower_priority();
        let (mut looked, mut rested, mut last_trouble) = (Time::MIN, Time::MIN, None);
        loop {
            let rollout = self.published.borrow().state.rollout().cloned();
            let left = rollout.map(|it| next_look(&it, looked).max(rested) - now());
            if left.is_some_and(|left| left <= Span::ZERO) {
                looked = now();
                let trouble = self.look().err();
                if let Some(cause) = trouble.as_ref().filter(|_| trouble != last_trouble) {
                    tracing::warn!("the rollout is held up: {cause}");
                }
                (rested, last_trouble) =
                    (now() + Span((now() - looked).0 * REST_FOR_WORK), trouble);
            } else if self.sleep(left) == Err(RecvTimeoutError::Disconnected) {
                return;
            }
        }
    }

    fn sleep(&self, length: Option<Span>) -> Result<(), RecvTimeoutError> {
        match length.map(|it| it.min(LONGEST_SLEEP).0.unsigned_abs()) {
            Some(millis) => self.news.recv_timeout(Duration::from_millis(millis)),
            None => Ok(self.news.recv()?),
        }
    }

    fn judge(&self) -> Result<Option<Steer>, InquiryError> {
        let Published { state, journal_length: length, .. } = self.published.borrow().clone();
        let (state, is_wanted) = (&state.as_of(now()), &|| self.published.has_changed().is_ok());
        let history = &History::at(&self.store)?;
        look_at_rollout(&StoredChronicle { history, state, length, is_wanted })
    }

    fn look(&self) -> Result<(), String> {
        let Some(steer) = self.judge().map_err(|error| error.to_string())? else { return Ok(()) };
        let (reason, (ticket, answer)) = (steer.reason.clone(), oneshot::channel());
        let call = Call::Change(Change::Steer(Box::new(steer)));
        self.mailbox.send(Input::Call { ticket, caller: owner(), call });
        match answer.blocking_recv() {
            Ok(Ok(Answer::Changed(Err(refusal)))) => return Err(refusal.message),
            Ok(Err(fault)) => return Err(fault.to_string()),
            Ok(Ok(_)) => tracing::info!("the rollout's guards have acted: {reason:?}"),
            // The engine has stopped.
            Err(_) => {}
        }
        Ok(())
    }
}
