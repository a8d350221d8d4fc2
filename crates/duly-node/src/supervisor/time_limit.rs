//! When a job reaches its time limit, and when it is to be warned of that.

use std::time::Instant;

use duly_core::{Limit, Signal, Span, Warning};
use duly_wire::{Launch, StopReason};

use super::clock::Clock;

/// A warning that is due from the start waits this long, for the script to have set its trap.
const EARLIEST_WARNING: Span = Span::seconds(2);

pub struct TimeLimit {
    pub clock: Clock,
    limit: Limit,
    own_warning: Option<Warning>,
    /// While the limit is that of a slice: what tells the job to save.
    slice_warning: Option<Warning>,
    pub is_warned: bool,
}

impl TimeLimit {
    pub fn of(launch: &Launch) -> Self {
        let (request, spec) = (&launch.job.request, &launch.job.spec);
        Self {
            clock: Clock::default(),
            limit: request.time_limit(),
            own_warning: spec.warning,
            slice_warning: request.warning(spec).filter(|_| request.is_in_slice()),
            is_warned: false,
        }
    }

    /// Returns whether it is new. A slice never grows, so a new limit is the whole job's.
    pub fn change(&mut self, limit: Limit) -> bool {
        let is_new = std::mem::replace(&mut self.limit, limit) != limit;
        self.slice_warning.take_if(|_| is_new);
        is_new
    }

    pub fn ends_slice(&self) -> bool {
        self.slice_warning.is_some()
    }

    pub fn reason(&self) -> StopReason {
        if self.ends_slice() { StopReason::SliceOver } else { StopReason::TimeLimit }
    }

    pub fn warning_signal(&self) -> Option<Signal> {
        self.warning().map(|warning| warning.signal)
    }

    fn warning(&self) -> Option<Warning> {
        self.slice_warning.or(self.own_warning)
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
        self.limit.finite()
    }

    /// On the job's own clock.
    fn warning_time(&self) -> Option<Span> {
        let length = self.length()?;
        let lead = Span::seconds(self.warning()?.lead_s.into());
        let due = Span(length.0.saturating_sub(lead.0));
        Some(due.max(EARLIEST_WARNING.min(Span(length.0 / 2))))
    }
}
