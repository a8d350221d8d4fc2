//! The thread that audits fairness. It reads published states and the history, so the engine never
//! waits for it.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use duly_lab::StoredChronicle;
use duly_lab::fairness::Drift;
use duly_store::{History, Location};
use tokio::sync::watch;

use super::papers::Papers;
use super::stepper::Published;
use super::{lower_priority, now};

/// A controller that has just started has better things to do.
const FIRST_AFTER: Duration = Duration::from_secs(10);
const BETWEEN_AUDITS: Duration = Duration::from_secs(3600);
/// It rests at least this many times as long as an audit took.
const REST_FOR_WORK: u32 = 100;

pub(super) struct Ombudsman {
    /// Its sender goes when the term ends.
    pub term: Receiver<()>,
    pub published: watch::Receiver<Published>,
    pub store: Location,
    pub papers: Papers,
}

impl Ombudsman {
    pub fn run(self) {
        lower_priority();
        let (mut rest, mut behind) = (FIRST_AFTER, Vec::new());
        while self.term.recv_timeout(rest) == Err(RecvTimeoutError::Timeout) {
            let began = Instant::now();
            match self.audit() {
                Ok(drift) => {
                    log(&drift, &behind);
                    behind = drift.falling_behind;
                }
                Err(cause) if self.is_wanted() => tracing::warn!("no fairness audit: {cause}"),
                Err(_) => return,
            }
            rest = BETWEEN_AUDITS.max(began.elapsed() * REST_FOR_WORK);
        }
    }

    fn is_wanted(&self) -> bool {
        self.published.has_changed().is_ok()
    }

    fn audit(&self) -> Result<Drift, Box<dyn std::error::Error>> {
        let Published { state, journal_length: length, .. } = self.published.borrow().clone();
        let (state, is_wanted) = (&state.as_of(now()), &|| self.is_wanted());
        let history = &History::at(&self.store)?;
        let drift = Drift::take(&StoredChronicle { history, state, length, is_wanted })?;
        self.papers.file(vec![drift.paper()?])?;
        Ok(drift)
    }
}

/// `behind` are those that have been named already.
fn log(drift: &Drift, behind: &[String]) {
    let groups = drift.audit.period.groups.iter();
    let new = groups.filter(|it| drift.newly_flagged.contains(&it.waits.name));
    for evidence in new.filter_map(|it| it.evidence()) {
        tracing::warn!("the fairness audit flags {}", evidence.escape_debug());
    }
    for group in drift.falling_behind.iter().filter(|it| !behind.contains(it)) {
        tracing::warn!("{group:?} waits longer than it did, and the cluster as a whole does not");
    }
    for group in &drift.cleared {
        tracing::info!("the fairness audit no longer flags {group:?}");
    }
}
