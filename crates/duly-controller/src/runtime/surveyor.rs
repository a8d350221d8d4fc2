//! The thread that looks for stragglers and anomalies, and gauges jobs' bandwidth. It reads published
//! states and the telemetry, so the engine never waits for it, and it calls on the engine only with news.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use duly_core::{Anomaly, Caller, Deed, Span, State, Time, admit};
use duly_lab::anomaly::{Finding, between_surveys, has_something_to_survey, survey};
use duly_lab::{StoredChronicle, gauge};
use duly_store::{History, Location, StoreError};
use jiff::tz::TimeZone;
use tokio::sync::{oneshot, watch};

use super::notifier::mail_finding;
use super::stepper::{Mailbox, Published};
use super::{lower_priority, now, owner};
use crate::{Call, Input};

/// It rests at least this many times as long as a survey took.
const REST_FOR_WORK: i64 = 4;
/// A new policy may have a shorter window.
const LONGEST_SLEEP: Span = Span::minutes(1);

pub(super) struct Surveyor {
    /// Its other end is dropped with the term.
    pub term: Receiver<Infallible>,
    pub published: watch::Receiver<Published>,
    pub store: Location,
    pub mailbox: Mailbox,
}

impl Surveyor {
    /// Returns once the term is over.
    pub fn run(self) {
        lower_priority();
        let (mut looked, mut rested, mut last_trouble) = (now(), Time::MIN, None);
        loop {
            let between = between_surveys(&self.published.borrow().state);
            // The clock may have been set back.
            looked = looked.min(now());
            let left = (looked + between).max(rested) - now();
            if left > Span::ZERO {
                let nap = Duration::from_millis(left.min(LONGEST_SLEEP).0.unsigned_abs());
                match self.term.recv_timeout(nap) {
                    Err(RecvTimeoutError::Timeout) => continue,
                    _ => return,
                }
            }
            looked = now();
            let trouble = self.look().err().filter(|it| *it != StoreError::Abandoned);
            if let Some(cause) = trouble.as_ref().filter(|_| trouble != last_trouble) {
                tracing::warn!("the telemetry cannot be surveyed: {cause}");
            }
            (rested, last_trouble) = (now() + Span((now() - looked).0 * REST_FOR_WORK), trouble);
        }
    }

    fn look(&self) -> Result<(), StoreError> {
        let Published { state, journal_length: length, .. } = self.published.borrow().clone();
        if !has_something_to_survey(&state) {
            return Ok(());
        }
        let (state, is_wanted) = (&state.as_of(now()), &|| self.published.has_changed().is_ok());
        let history = &History::at(&self.store)?;
        let chronicle = &StoredChronicle { history, state, length, is_wanted };
        let news = gauge(chronicle)?;
        if !news.is_empty() {
            self.call(Call::Gauge(news));
        }
        let seen = survey(chronicle)?;
        if admit::respond(state, state.now(), owner().uid, seen.clone()).is_empty() {
            return Ok(());
        }
        if self.call(Call::Survey(seen)) {
            let after = self.published.borrow().state.clone();
            after.anomalies().for_each(|it| announce(state, it));
        }
        Ok(())
    }

    /// Whether it was recorded. If not, the next survey sees the same again.
    fn call(&self, call: Call) -> bool {
        let (ticket, answer) = oneshot::channel();
        self.mailbox.send(Input::Call { ticket, caller: owner(), call });
        matches!(answer.blocking_recv(), Ok(Ok(_)))
    }
}

/// Logs what is new since `before`, and mails a job's owner of what touches the job.
fn announce(before: &State, anomaly: &Arc<Anomaly>) {
    let (known, caller) = (before.anomaly(&anomaly.key()), owner());
    if known == Some(anomaly) {
        return;
    }
    let Some(finding) = Finding::of(anomaly, &before.sight(&caller)) else { return };
    let (kind, job) = (anomaly.kind.name(), anomaly.job.as_ref().map(|it| it.job.0));
    let node = &*duly_slurm::syntax::fold_hosts(&anomaly.nodes);
    if known.is_none() {
        tracing::warn!(event = "finding", kind, job, node, "found: {}", finding.headline);
    }
    let is_new = |deed| known.is_none_or(|it| it.time_of(deed) != anomaly.time_of(deed));
    for response in finding.responses.iter().filter(|it| is_new(it.deed)) {
        tracing::info!(
            event = "finding_response",
            kind,
            job,
            node,
            "{}: {}",
            finding.headline,
            response.text
        );
        let word = match response.deed {
            Deed::Warned => "Idle GPUs",
            Deed::Reclaimed => "Reclaimed",
            Deed::Requeued => "Straggler requeued",
            _ => continue,
        };
        let Some(job) = anomaly.job.as_ref().and_then(|it| before.job(it.job)) else { continue };
        // The owner learns only what they could ask for.
        let reader = Caller::user(job.spec.owner.uid);
        let own = Finding::of(anomaly, &before.sight(&reader));
        let lines = own.map(|it| it.lines(&TimeZone::system())).unwrap_or_default();
        mail_finding(before.cluster(), job, word, &lines);
    }
}
