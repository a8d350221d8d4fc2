//! What the engine's thread is about, left where it can be read while that thread is stuck.
//! Nothing polls: a stall shows as a step that has not ended, or one that has not begun in time.

use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use duly_core::{Span, Time};
use duly_store::Store;
use duly_web::Vitals;
use duly_wire::Fault;

use crate::engine::Effort;
use crate::runtime::lock;
use crate::{Answer, Engine, Output};

/// A failed commit or look-up counts for this long, or until one succeeds. An idle cluster may make none.
const FAILURE_COUNTS_FOR: Duration = Duration::from_secs(30);

pub(in crate::runtime) struct Pulse(Mutex<Signs>);

struct Signs {
    vitals: Vitals,
    busy_since: Option<Instant>,
    failed_at: Option<Instant>,
    unanswered_at: Option<Instant>,
}

pub(super) fn stopwatch() -> Duration {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed()
}

impl Pulse {
    pub(super) fn new(now: Time) -> Self {
        let vitals = Vitals { began: now, due: Some(now), ..Vitals::default() };
        Self(Mutex::new(Signs { vitals, busy_since: None, failed_at: None, unanswered_at: None }))
    }

    pub(super) fn wake(&self) {
        lock(&self.0).busy_since = Some(Instant::now());
    }

    pub(super) fn note(&self, now: Time, effort: &Effort, engine: &Engine<impl Store>) {
        let Signs { vitals, failed_at, .. } = &mut *lock(&self.0);
        if let Some(took) = effort.passes {
            vitals.passes.add(took);
            vitals.last_pass = Some(now);
        }
        match (effort.commit, &effort.recorded) {
            (None, _) => {}
            (Some(took), Some(_)) => {
                vitals.commits.add(took);
                (vitals.last_commit, *failed_at) = (Some(now), None);
            }
            (Some(_), None) => {
                vitals.failed_commits += 1;
                *failed_at = Some(Instant::now());
            }
        }
        (vitals.is_in_doubt, vitals.is_halted) = (engine.is_in_doubt(), engine.is_halted());
        vitals.agents = engine.agent_count() as u64;
    }

    /// The engine gives up on a silent database just as it would count as stuck, so only the answers
    /// show that no job can be submitted. It must not be halted, which makes it unavailable too.
    pub(super) fn note_answers<T>(&self, outputs: &[Output<T>]) {
        for output in outputs {
            lock(&self.0).unanswered_at = match output {
                Output::Answer(_, Err(Fault::DatabaseAway(cause) | Fault::Unavailable(cause))) => {
                    tracing::error!("a call failed: {cause}");
                    Some(Instant::now())
                }
                Output::Answer(_, Ok(Answer::Submitted(_))) => None,
                _ => continue,
            };
        }
    }

    pub(super) fn rest(&self, now: Time, due: Option<Time>) {
        let mut signs = lock(&self.0);
        (signs.busy_since, signs.vitals.due) = (None, due.map(|due| due.max(now)));
    }

    /// All that the engine knows of them.
    pub fn vitals(&self, now: Time) -> Vitals {
        let signs = lock(&self.0);
        let busy_for = signs.busy_since.map_or(0, |since| since.elapsed().as_millis());
        let is_recent = |at: Instant| at.elapsed() < FAILURE_COUNTS_FOR;
        Vitals {
            now,
            busy_for: Span(busy_for as i64),
            is_failing: signs.failed_at.is_some_and(is_recent),
            is_unanswered: signs.unanswered_at.is_some_and(is_recent),
            ..signs.vitals.clone()
        }
    }
}
