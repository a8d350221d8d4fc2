//! The thread that audits each miss unasked. It reads published states and the history, so the
//! engine never waits for it, and it sleeps until a commit gives it something to look at.

use std::collections::BTreeSet;
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};

use duly_core::{Caller, Subject};
use duly_lab::{Chronicle, InquiryError, StoredChronicle, audit_if_missed, audits_left_over};
use duly_store::{History, Location};
use tokio::sync::{oneshot, watch};

use super::{lock, lower_priority, now};

use super::stepper::{Mailbox, Published};
use crate::{Call, Input};

/// What does not fit is found again when the controller next starts.
const MOST_WAITING: usize = 1_000_000;

/// Those whose promises may have been missed.
#[derive(Clone, Default)]
pub(super) struct Docket(Arc<Mutex<BTreeSet<Subject>>>);

impl Docket {
    pub fn add(&self, subjects: Vec<Subject>) {
        let mut waiting = lock(&self.0);
        let room = MOST_WAITING.saturating_sub(waiting.len());
        waiting.extend(subjects.into_iter().take(room));
    }

    fn take(&self) -> BTreeSet<Subject> {
        std::mem::take(&mut lock(&self.0))
    }
}

pub(super) struct Auditor {
    pub docket: Docket,
    /// Is told when the docket has grown.
    pub news: Receiver<()>,
    pub published: watch::Receiver<Published>,
    pub store: Location,
    pub mailbox: Mailbox,
    pub caller: Caller,
}

impl Auditor {
    /// Returns once the engine has stopped.
    pub fn run(self) {
        lower_priority();
        match self.read(audits_left_over) {
            Ok(subjects) => self.docket.add(subjects),
            Err(error) => tracing::warn!("earlier misses cannot be looked for: {error}"),
        }
        loop {
            // One that could not be stored is tried again with the next news.
            let unstored = self.docket.take().into_iter().filter(|subject| !self.audit(subject));
            self.docket.add(unstored.collect());
            if self.news.recv().is_err() {
                return;
            }
        }
    }

    fn read<T>(
        &self,
        read: impl FnOnce(&dyn Chronicle) -> Result<T, InquiryError>,
    ) -> Result<T, InquiryError> {
        let Published { state, journal_length: length, .. } = self.published.borrow().clone();
        let (state, is_wanted) = (&state.as_of(now()), &|| self.published.has_changed().is_ok());
        // A connection that stayed open would leave the log's files beside a stopped store.
        let history = &History::at(&self.store)?;
        read(&StoredChronicle { history, state, length, is_wanted })
    }

    /// Returns whether it is done with.
    fn audit(&self, subject: &Subject) -> bool {
        let finding = self.read(|chronicle| audit_if_missed(chronicle, subject));
        let failed =
            |error: &_| tracing::warn!("the miss of {subject:?} cannot be audited: {error}");
        let Ok(Some(finding)) = finding.inspect_err(failed) else { return true };
        let (ticket, answer) = oneshot::channel();
        let call = Call::Audit(Box::new(finding));
        self.mailbox.send(Input::Call { ticket, caller: self.caller.clone(), call });
        matches!(answer.blocking_recv(), Ok(Ok(_)))
    }
}
