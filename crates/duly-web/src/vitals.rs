//! What only a live controller knows of itself, and whether that means that it schedules.

use std::time::Duration;

use duly_core::{Span, Time};
use schemars::JsonSchema;
use serde::Serialize;

/// No step takes this long, and no pass is this late, unless something is wrong.
pub const STALLED_AFTER: Span = Span::seconds(10);

#[derive(Clone, Debug, Default)]
pub struct Vitals {
    pub now: Time,
    /// When this controller began to lead.
    pub began: Time,
    /// Its store admits standbys.
    pub has_rivals: bool,
    /// It could not renew its lease in time, so another may lead by now.
    pub has_lapsed: bool,
    /// It was told to start no job.
    pub is_halted: bool,
    pub is_handing_over: bool,
    /// For how long the engine has been at its present step. It is zero while the engine sleeps.
    pub busy_for: Span,
    /// When it is to step next. An idle cluster has no such time.
    pub due: Option<Time>,
    /// Its last commit failed.
    pub is_failing: bool,
    /// The store is away, and may hold a commit that the state lacks.
    pub is_in_doubt: bool,
    /// A command has just failed, as the store did not answer the engine's look-up.
    pub is_unanswered: bool,
    pub last_pass: Option<Time>,
    pub last_commit: Option<Time>,
    /// The passes of one step count as one.
    pub passes: Timings,
    pub commits: Timings,
    pub failed_commits: u64,
    /// The agents that are in touch.
    pub agents: u64,
    /// The commands' calls, by kind: how many, and how long they took in all.
    pub calls: Vec<(String, u64, Duration)>,
}

/// A histogram of how long something took.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Timings {
    /// One for each bound, and one for the rest.
    pub counts: [u64; Timings::BOUNDS.len() + 1],
    pub sum: Duration,
    pub last: Duration,
}

impl Timings {
    /// In seconds.
    pub const BOUNDS: [f64; 10] = [0.0001, 0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0];

    pub fn add(&mut self, took: Duration) {
        self.counts[Self::BOUNDS.partition_point(|bound| *bound < took.as_secs_f64())] += 1;
        (self.sum, self.last) = (self.sum.saturating_add(took), took);
    }
}

/// The answer of `/healthz` or `/readyz`. Anybody may read it, so it names nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Health {
    pub ok: bool,
    /// What is wrong, in words.
    pub problems: Vec<String>,
}

impl Health {
    pub fn of(problems: Vec<String>) -> Self {
        Self { ok: problems.is_empty(), problems }
    }

    /// In HTTP.
    pub fn status(&self) -> u16 {
        if self.ok { 200 } else { 503 }
    }
}

impl Vitals {
    /// By how much the next step is late.
    pub fn overdue(&self) -> Span {
        self.due.map_or(Span::ZERO, |due| (self.now - due).max(Span::ZERO))
    }

    pub fn lacks_store(&self) -> bool {
        self.is_in_doubt || self.has_lapsed || self.is_unanswered
    }

    /// It fails when scheduling has stalled.
    pub fn health(&self) -> Health {
        let (busy, late) = (self.busy_for.as_seconds(), self.overdue().as_seconds());
        let is_stuck = self.busy_for >= STALLED_AFTER;
        let problems = [
            is_stuck.then(|| format!("the engine has been at one step for {busy} s")),
            (!is_stuck && self.overdue() >= STALLED_AFTER)
                .then(|| format!("a pass is {late} s overdue")),
            self.lacks_store().then(|| "the store cannot be reached".into()),
            (self.is_failing && !self.is_in_doubt)
                .then(|| "the store takes no writes; the controller's log says why".into()),
        ];
        Health::of(problems.into_iter().flatten().collect())
    }

    /// It fails too when the controller is well, and is not to be given work.
    pub fn readiness(&self) -> Health {
        let mut problems = self.health().problems;
        problems.extend(self.is_halted.then(|| "the controller is halted".into()));
        problems.extend(self.is_handing_over.then(|| "the controller is stopping".into()));
        Health::of(problems)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_stall_is_ill_health() {
        let now = Time(0) + Span::days(9);
        let idle = Vitals { now, last_pass: Some(Time(0)), ..Vitals::default() };
        let busy = Vitals { busy_for: Span::seconds(9), due: Some(now), ..idle.clone() };
        let halted = Vitals { is_halted: true, ..idle.clone() };
        assert!(idle.readiness().ok && busy.readiness().ok && halted.health().ok);
        assert_eq!(halted.readiness().problems, ["the controller is halted"]);
        for (vitals, problem) in [
            (Vitals { busy_for: STALLED_AFTER, ..idle.clone() }, "at one step for 10 s"),
            (Vitals { due: Some(now - Span::minutes(1)), ..idle.clone() }, "60 s overdue"),
            (Vitals { is_failing: true, ..idle.clone() }, "takes no writes"),
            (Vitals { is_failing: true, is_in_doubt: true, ..idle.clone() }, "cannot be reached"),
            (Vitals { is_unanswered: true, ..idle.clone() }, "cannot be reached"),
            (Vitals { has_lapsed: true, ..idle.clone() }, "cannot be reached"),
        ] {
            let health = vitals.health();
            assert!(matches!(&health.problems[..], [it] if it.contains(problem)), "{health:?}");
            assert_eq!((health.status(), vitals.readiness().status()), (503, 503));
        }
    }
}
