//! The thread that keeps the store within its retention.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use duly_core::Span;
use duly_store::Location;
use duly_store::upkeep::{self, Pruned};

use super::{lower_priority, now};

/// It prunes this many times in the journal's retention, and within these bounds.
const ROUNDS: i64 = 4;
const BETWEEN_ROUNDS: (Span, Span) = (Span::seconds(1), Span::days(1));
/// So that a controller that is restarted every day prunes too.
const FIRST_ROUND_AFTER: Span = Span::minutes(10);

#[derive(Clone, Copy)]
pub struct Retention {
    pub journal: Span,
    /// Of finished jobs, with their scripts and environments. It is no shorter than the journal's.
    pub history: Option<Span>,
}

/// Returns once the `term` is over.
pub(super) fn run(term: Receiver<()>, store: Location, retention: Retention) {
    lower_priority();
    let between = Span(retention.journal.0 / ROUNDS).clamp(BETWEEN_ROUNDS.0, BETWEEN_ROUNDS.1);
    let mut pause = between.min(FIRST_ROUND_AFTER);
    while term.recv_timeout(Duration::from_millis(pause.0.unsigned_abs()))
        == Err(RecvTimeoutError::Timeout)
    {
        pause = between;
        let history = retention.history.map(|kept| now() - kept);
        match upkeep::retain(&store, now() - retention.journal, history) {
            Ok(Pruned { entries, blobs, jobs, .. }) => {
                tracing::info!(event = "store_pruned", entries, blobs, jobs, "the store was pruned")
            }
            Err(error) => {
                tracing::warn!(event = "prune_failed", "the store was not pruned: {error}")
            }
        }
    }
}
