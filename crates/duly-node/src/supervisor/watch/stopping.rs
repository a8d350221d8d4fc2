//! When a job's processes are asked to end, and when they are made to.

use std::time::Instant;

use duly_core::{Limit, PreemptMode, Signal, SignalScope, Span};
use duly_slurm::preemption_notice;
use duly_wire::{Cause, StopOrder, StopReason};

use super::{Stage, Watch};
use crate::launcher::{Job, Reach};
use crate::supervisor::clock::{after, has_passed};
use crate::supervisor::notices::{notice, write_stop_file};

/// What a script leaves behind has this long to end by itself, as a `tee` of its output does.
const SETTLING: Span = Span(250);
/// It then gets TERM, and this long before KILL. The job's grace time bounds the two together.
const STRAGGLERS_GRACE: Span = Span(1000);

impl<J: Job> Watch<'_, J> {
    fn enter(&mut self, stage: Stage, length: Span) {
        (self.stage, self.deadline) = (stage, after(length));
    }

    /// For a job that is over by itself.
    pub(super) fn settle(&mut self) {
        // A checkpointed job that exits in time has been cut short of nothing.
        if let Stage::Grace(reason @ StopReason::Preempted { mode, .. }) = self.stage
            && mode != PreemptMode::Checkpoint
        {
            self.job.announce(&notice(self.launch, reason));
        }
        self.note_failed_save();
        self.enter(Stage::Settling, SETTLING.min(self.launch.grace));
    }

    pub(super) fn stop(&mut self, order: StopOrder) {
        let is_first = self.stage == Stage::Running;
        // A suspended job has no CPUs to use a grace time with.
        let grace = if self.suspension.is_wanted() { Span::ZERO } else { order.grace };
        if !is_first && after(grace).is_none_or(|new| self.deadline.is_some_and(|it| it <= new)) {
            return;
        }
        self.cause = Cause::Stopped;
        self.enter(Stage::Grace(order.reason), grace);
        if !is_first || self.suspension.is_wanted() {
            return;
        }
        let grace = self.time_left().map_or(grace, |left| left.min(grace));
        if grace > Span::ZERO {
            write_stop_file(self.dir, self.launch, order.reason, grace);
            self.callers.tell_of_stop(StopOrder { grace, ..order });
        }
        let warning = self.launch.job.spec.warning.map(|warning| warning.signal);
        self.signals.extend(match order.reason {
            StopReason::Preempted { mode: PreemptMode::Checkpoint, .. } => warning,
            StopReason::Moved { .. } => {
                let terms = self.launch.job.request.checkpointing();
                terms.and_then(|it| it.signal).map(|warning| warning.signal)
            }
            StopReason::Preempted { by, .. } if grace > Span::ZERO => {
                self.job.announce(&(preemption_notice(self.launch.job.id, by, grace) + "\n"));
                Some(Signal { number: libc::SIGTERM as u8, scope: SignalScope::Steps })
            }
            _ => None,
        });
    }

    /// A job that has had its warning gets another only if the new limit puts that ahead again.
    pub(super) fn change_limit(&mut self, limit: Limit) {
        if !self.limit.change(limit) || !self.limit.is_warned || self.stage != Stage::Running {
            return;
        }
        match self.limit.left_after_warning() {
            Some(left) => write_stop_file(self.dir, self.launch, StopReason::TimeLimit, left),
            None => {
                self.limit.is_warned = false;
                // A file that stays only tells of a stop too early.
                _ = std::fs::remove_file(self.dir.stop_file());
            }
        }
    }

    pub(super) fn limit_deadline(&self) -> Option<Instant> {
        self.limit.deadline().filter(|_| self.is_working())
    }

    pub(super) fn warning_deadline(&self) -> Option<Instant> {
        self.limit.warning_deadline().filter(|_| self.stage == Stage::Running)
    }

    fn time_left(&self) -> Option<Span> {
        let left = self.limit_deadline()?.saturating_duration_since(Instant::now());
        left.as_millis().try_into().ok().map(Span)
    }

    pub(super) fn keep_time(&mut self) {
        if has_passed(self.warning_deadline()) {
            self.limit.is_warned = true;
            self.was_told_to_save |= self.limit.ends_slice();
            let left = self.time_left().unwrap_or_default();
            write_stop_file(self.dir, self.launch, self.limit.reason(), left);
            self.signals.extend(self.limit.warning_signal());
        }
        let is_due = has_passed(self.deadline) || has_passed(self.limit_deadline());
        self.tell_of_failed_save();
        match self.stage {
            _ if !is_due => {}
            Stage::Running => {
                self.cause = Cause::TimedOut;
                self.announce_and_terminate(self.limit.reason());
            }
            Stage::Grace(reason) => self.announce_and_terminate(reason),
            Stage::Settling => {
                let grace = self.launch.grace;
                self.terminate(STRAGGLERS_GRACE.min(Span(grace.0 - SETTLING.min(grace).0)));
            }
            Stage::Terminating => {
                self.enter(Stage::Killing, self.launch.rules.health.unkillable_after);
            }
            Stage::Killing => self.give_up(),
        }
    }

    pub(super) fn announce_and_terminate(&mut self, reason: StopReason) {
        write_stop_file(self.dir, self.launch, reason, self.launch.grace);
        self.callers.tell_of_stop(StopOrder::at_once(reason));
        self.job.announce(&notice(self.launch, reason));
        self.terminate(self.launch.grace);
    }

    /// A stopped process acts on TERM only once it runs again. TERM goes first, or such a process
    /// could wake and start another that misses it.
    fn terminate(&mut self, grace: Span) {
        self.suspension.abandon();
        self.send_signals();
        self.job.signal(libc::SIGTERM, Reach::All);
        self.job.signal(libc::SIGCONT, Reach::All);
        self.enter(Stage::Terminating, grace);
    }
}
