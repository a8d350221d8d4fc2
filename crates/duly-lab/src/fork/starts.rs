//! When the jobs and reservations that are watched started, as a promise counts it.

use std::collections::BTreeMap;

use duly_core::{JobId, Name, Outcome, PROBATION, Span, StopCause, Subject, Time};

use super::Task;

#[derive(Clone, Debug, Default)]
pub(crate) struct Starts {
    /// By origin. Without an index, an array's first task counts.
    jobs: BTreeMap<JobId, Watch>,
    reservations: BTreeMap<Name, Option<Time>>,
    unstarted: usize,
    last: Option<Time>,
}

#[derive(Clone, Copy, Debug)]
struct Watch {
    index: Option<u32>,
    start: Option<Start>,
}

#[derive(Clone, Copy, Debug)]
struct Start {
    index: u32,
    placed: Time,
    /// When its program was running.
    at: Time,
}

impl Starts {
    pub fn watch(&mut self, subject: &Subject, index: Option<u32>) {
        let is_new = match subject {
            Subject::Job(id) => self.jobs.insert(*id, Watch { index, start: None }).is_none(),
            Subject::Reservation(name) => self.reservations.insert(name.clone(), None).is_none(),
        };
        self.unstarted += usize::from(is_new);
    }

    pub fn of(&self, subject: &Subject) -> Option<Time> {
        match subject {
            Subject::Job(id) => Some(self.jobs.get(id)?.start?.at),
            Subject::Reservation(name) => *self.reservations.get(name)?,
        }
    }

    pub(super) fn watches(&self, origin: JobId) -> bool {
        self.jobs.contains_key(&origin)
    }

    /// The last start, once there is none to wait for.
    pub fn last(&self) -> Option<Time> {
        self.last.filter(|_| self.unstarted == 0)
    }

    pub(super) fn note_start(&mut self, task: Task, at: Time, launch: Span) {
        let Some(watch) = self.jobs.get_mut(&task.origin) else { return };
        if watch.start.is_none() && watch.index.is_none_or(|index| index == task.index) {
            watch.start = Some(Start { index: task.index, placed: at, at: at + launch });
            (self.unstarted, self.last) = (self.unstarted - 1, Some(at + launch));
        }
    }

    /// For the attempt that got its nodes at `placed`.
    pub(super) fn note_launch(&mut self, task: Task, placed: Time, at: Time) {
        if let Some(start) = self.start_mut(task).filter(|start| start.placed == placed) {
            start.at = at;
            self.last = Some(at);
        }
    }

    /// A start that the cluster fails within minutes does not count.
    pub(super) fn note_end(&mut self, task: Task, at: Time, outcome: Outcome) {
        let has_failed = matches!(
            outcome,
            Outcome::NodeFailed | Outcome::LaunchFailed | Outcome::Requeued(StopCause::NodeDown)
        );
        let is_soon =
            |start: &mut Start| at <= start.at + PROBATION || outcome == Outcome::LaunchFailed;
        if has_failed && self.start_mut(task).is_some_and(is_soon) {
            self.jobs.entry(task.origin).and_modify(|watch| watch.start = None);
            self.unstarted += 1;
        }
    }

    pub(super) fn note_ready(&mut self, name: &Name, at: Time) {
        if let Some(ready @ None) = self.reservations.get_mut(name) {
            (*ready, self.unstarted, self.last) = (Some(at), self.unstarted - 1, Some(at));
        }
    }

    fn start_mut(&mut self, task: Task) -> Option<&mut Start> {
        self.jobs.get_mut(&task.origin)?.start.as_mut().filter(|it| it.index == task.index)
    }
}
