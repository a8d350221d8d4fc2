//! Jobs that can save their work and go on later: in slices, or on other nodes.

use super::{Exit, JobId, JobSpec, Limit, Request, Slot, Span, Time, Warning};

/// Success, `EX_TEMPFAIL`, and what programs that were written for HTCondor exit with to be run again.
const STATUSES_OF_A_SAVE: [u8; 3] = [0, 75, 85];

/// A checkpointable job's terms, and how far it has got. Only `least_slice` is the submitter's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Checkpointing {
    /// It counts where it is longer than the policy's.
    pub least_slice: Option<Span>,
    /// What tells it to save: its own warning signal, or else the policy's.
    pub signal: Option<Warning>,
    pub course: Course,
}

/// What slices and moves have done to a job so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Course {
    /// Its limit before the first of them. The request has what is left.
    pub whole: Option<Limit>,
    /// While it runs in a slice: what is left of its limit. The request has the slice's length.
    pub uncut: Option<Limit>,
    /// How often it has saved and stopped.
    pub saves: u32,
    /// The run time that is behind it, less what restoring costs.
    pub saved: Span,
    /// It once failed to save, so it is neither sliced nor moved again.
    pub has_lost_slice: bool,
}

/// Resources that are kept for a running job's next attempt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Berth {
    pub slot: Slot,
    pub until: Time,
    /// For a move. Without it, this is the slot that the job held when its slice began.
    pub makes_way_for: Option<JobId>,
}

/// What one move took of the budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MoveCharge {
    pub at: Time,
    pub lost_cpu_s: u64,
}

impl Checkpointing {
    pub fn new(least_slice: Option<Span>) -> Self {
        Self { least_slice, ..Self::default() }
    }

    /// From the signal until it must be gone.
    pub fn lead(&self) -> Span {
        Span::seconds(self.signal.map_or(0, |it| it.lead_s.into()))
    }

    /// Whether a script that was told to save, and then ended so, is taken to have saved.
    pub fn is_saved_by(&self, exit: Exit) -> bool {
        exit.signal == 0 && STATUSES_OF_A_SAVE.contains(&exit.code)
    }
}

impl Request {
    pub fn checkpointing(&self) -> Option<&Checkpointing> {
        self.wants.as_ref()?.checkpointing.as_ref()
    }

    /// That of a job that cannot be checkpointed is empty.
    pub fn course(&self) -> Course {
        self.checkpointing().map(|it| it.course).unwrap_or_default()
    }

    pub fn is_in_slice(&self) -> bool {
        self.checkpointing().is_some_and(|it| it.course.uncut.is_some())
    }

    /// What is left of its limit, from the start of this attempt or the next.
    pub fn uncut_limit(&self) -> Limit {
        self.checkpointing().and_then(|it| it.course.uncut).unwrap_or(self.time_limit())
    }

    pub fn limit_as_submitted(&self) -> Option<Limit> {
        self.checkpointing().and_then(|it| it.course.whole).or(self.limit)
    }

    /// In a slice: the run time at which it is told to save.
    pub fn save_after(&self) -> Option<Span> {
        let terms = self.checkpointing().filter(|it| it.course.uncut.is_some())?;
        Some(Span(self.time_limit().finite()?.0 - terms.lead().0).max(Span::ZERO))
    }

    /// The signal that an attempt gets before its limit. A job that named none gets one only in a
    /// slice, or it would save and exit at the end of its time, and seem to have finished.
    pub fn warning(&self, spec: &JobSpec) -> Option<Warning> {
        let of_slice = self.checkpointing().filter(|it| it.course.uncut.is_some());
        of_slice.and_then(|it| it.signal).or(spec.warning)
    }

    /// Whether it may be sliced or moved. Saving and restoring could take a job past a cap on cost.
    pub fn may_be_interrupted(&self) -> bool {
        self.wants.as_ref().is_some_and(|wants| {
            wants.max_cost.is_none()
                && !wants.seeks_cheapest
                && wants.checkpointing.is_some_and(|it| !it.course.has_lost_slice)
        })
    }

    /// A new limit is for the whole job. A slice that is shorter runs on. Returns the attempt's.
    pub fn set_limit(&mut self, limit: Limit) -> Limit {
        let slice = Some(self.time_limit()).filter(|own| self.is_in_slice() && *own < limit);
        self.change_course(|course| course.uncut = slice.and(Some(limit)));
        *self.limit.insert(slice.unwrap_or(limit))
    }

    pub(crate) fn change_course(&mut self, change: impl FnOnce(&mut Course)) {
        if let Some(terms) = self.wants.as_mut().and_then(|it| it.checkpointing.as_mut()) {
            change(&mut terms.course);
        }
    }
}
