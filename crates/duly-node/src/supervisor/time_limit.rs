//! When a job reaches its time limit, and when it is to be warned of that.

use std::time::Instant;

use duly_core::{Limit, Span};
use duly_wire::Launch;

use super::clock::Clock;

/// A warning that is due from the start waits this long, for the script to have set its trap.
const EARLIEST_WARNING: Span = Span::seconds(2);

pub struct TimeLimit {
    pub clock: Clock,
    limit: Limit,
    /// How long before the limit the job wants its warning.
    lead: Option<Span>,
    pub is_warned: bool,
}

impl TimeLimit {
    pub fn of(launch: &Launch) -> Self {
        let lead = launch.job.spec.warning.map(|warning| Span::seconds(warning.lead_s.into()));
        let limit = launch.job.request.time_limit();
        Self { clock: Clock::default(), limit, lead, is_warned: false }
    }

    /// Returns whether it is new.
    pub fn change(&mut self, limit: Limit) -> bool {
        std::mem::replace(&mut self.limit, limit) != limit
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.clock.reaches(self.length()?)
    }

    pub fn warning_deadline(&self) -> Option<Instant> {
        self.clock.reaches(self.warning_time().filter(|_| !self.is_warned)?)
    }

    /// The time that is left, if that for the warning has come.
    pub fn left_after_warning(&self) -> Option<Span> {
        let (length, shown) = (self.length()?, self.clock.shown());
        (self.warning_time()? <= shown).then(|| Span(length.0 - shown.0).max(Span::ZERO))
    }

    fn length(&self) -> Option<Span> {
        match self.limit {
            Limit::Finite(length) => Some(length),
            Limit::Unlimited => None,
        }
    }

    /// On the job's own clock.
    fn warning_time(&self) -> Option<Span> {
        let length = self.length()?;
        let due = Span(length.0.saturating_sub(self.lead?.0));
        Some(due.max(EARLIEST_WARNING.min(Span(length.0 / 2))))
    }
}
