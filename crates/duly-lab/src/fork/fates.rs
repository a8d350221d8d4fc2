//! How long each job really took, as far as the record shows.

use std::collections::BTreeMap;

use duly_core::forecast::likely_time_to_finish;
use duly_core::{
    Job, JobId, JobView, Limit, Margins, Outcome, PreemptMode, Request, Run, Span, State, Stop,
    StopCause, TaskSet, Time,
};

use crate::simulation::saving::restoring;
pub(super) use crate::simulation::saving::run_time;

/// A job, or one task of an array. Unlike a task's id, this is the same in every fork.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Task {
    pub origin: JobId,
    /// 0 for a plain job.
    pub index: u32,
}

impl Task {
    /// The first that the record stands for.
    pub fn of(job: &Job) -> Self {
        let index = job.tasks.as_ref().and_then(|tasks| tasks.indexes.min());
        Self { origin: job.origin(), index: index.unwrap_or(0) }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Attempt {
    pub number: u32,
    /// From launch to release, without suspensions.
    pub ran: Span,
    pub limit: Limit,
    /// What was left of the job's own, if a slice had less.
    pub uncut: Limit,
    /// What it first spent on reading its checkpoint back.
    pub restored: Span,
    /// The run time at which the end of its slice, or a move, tells it to save.
    pub signalled: Option<Span>,
    /// `None` while it runs.
    pub outcome: Option<Outcome>,
    /// From its last process being gone until its release.
    pub lag: Span,
    pub launch_took: Option<Span>,
    /// From being told to end until its release.
    pub stop_took: Option<Span>,
    /// How far it was past an earlier limit, and still there, when that was changed.
    pub overstayed: Span,
    /// When it was last suspended.
    pub paused: Option<Time>,
    /// From being suspended until its release, if it ended so.
    pub lingered: Option<Span>,
    /// With the number of that entry.
    pub released: Option<(Time, u64)>,
}

impl Attempt {
    pub fn running(state: &State, job: &Job, run: &Run, now: Time) -> Self {
        let mut attempt = Self::new(state, run.attempt, run_time(run, now), &job.request, None);
        attempt.note_move(run.stop, run.started + run.suspended_for);
        attempt
    }

    pub fn finished(state: &State, job: &JobView) -> Option<Self> {
        let (run, ending) = (job.run.as_ref()?, job.ending()?);
        let ran = ending.at - (run.started + run.suspended_for);
        let mut attempt = Self::new(state, run.attempt, ran, &job.request, Some(ending.outcome));
        attempt.note_move(run.stop, run.started + run.suspended_for);
        Some(attempt)
    }

    fn note_move(&mut self, stop: Option<Stop>, since: Time) {
        let order = stop.filter(|it| matches!(it.cause, StopCause::Moved { .. }));
        self.signalled = order.map(|it| it.at - since).or(self.signalled);
    }

    fn new(
        state: &State,
        number: u32,
        ran: Span,
        request: &Request,
        outcome: Option<Outcome>,
    ) -> Self {
        let (lag, launch_took, stop_took, overstayed, paused, lingered, released) =
            Default::default();
        Self {
            number,
            ran,
            limit: request.time_limit(),
            uncut: request.uncut_limit(),
            restored: restoring(state, request),
            signalled: request.save_after(),
            outcome,
            lag,
            launch_took,
            stop_took,
            overstayed,
            paused,
            lingered,
            released,
        }
    }

    /// The work that it did, which is below zero if it ended while it was restoring.
    fn work(&self) -> Span {
        let until = match self.signalled {
            Some(signal) if self.has_left_on_signal() => signal,
            Some(signal) if !self.has_run_its_course() => signal.min(self.ran),
            _ => self.ran,
        };
        Span(until.0 - self.restored.0)
    }

    /// That can be early, by a node that has not heard of a suspension.
    pub fn has_left_on_signal(&self) -> bool {
        self.has_saved_on_signal() || self.has_lost_slice()
    }

    /// Predictions are for the work that is left after these.
    fn has_saved_on_signal(&self) -> bool {
        use StopCause::{Moved, SliceEnded};
        matches!(self.outcome, Some(Outcome::Requeued(Moved { .. } | SliceEnded)))
    }

    pub fn has_lost_slice(&self) -> bool {
        self.outcome == Some(Outcome::Requeued(StopCause::SliceLost))
    }

    pub fn has_run_its_course(&self) -> bool {
        use Outcome::{Completed, Failed, LaunchFailed, OutOfMemory, TimedOut};
        matches!(self.outcome, Some(Completed | Failed | TimedOut | LaunchFailed | OutOfMemory))
    }

    pub fn overrun(&self) -> Span {
        match self.limit {
            Limit::Finite(limit) => Span(self.ran.0 - limit.0).max(Span::ZERO),
            Limit::Unlimited => Span::ZERO,
        }
    }

    /// As it would have gone with no launch and no clean-up later than the margins allow.
    fn punctual(mut self, margins: Margins) -> Self {
        let lag = if self.lag > slack(margins.cleanup) { self.lag } else { Span::ZERO };
        let launch = self.launch_took.filter(|took| *took > slack(margins.launch));
        self.ran = Span(self.ran.0 - lag.0 - launch.unwrap_or_default().0).max(Span::ZERO);
        if self.overrun() > slack(margins.total()) {
            self.ran = Span(self.ran.0 - self.overrun().0);
        }
        self.lag = Span(self.lag.0 - lag.0);
        self.launch_took = launch.map(|_| Span::ZERO).or(self.launch_took);
        self.stop_took = self.stop_took.map(|took| Span(took.0 - lag.0).max(Span::ZERO));
        self.outcome = match self.outcome {
            Some(Outcome::LaunchFailed) => Some(Outcome::Failed),
            outcome => outcome,
        };
        self
    }
}

/// A delay is late only past its margin. No machine is quicker than a second every time.
pub(super) fn slack(margin: Span) -> Span {
    margin.max(Span::seconds(1))
}

/// What a job has yet to do from the start of its present or next attempt, which takes `at_least`.
fn likely_work(state: &State, job: &Job, at_least: Span) -> Option<Span> {
    let time = likely_time_to_finish(state, job.id, at_least)?;
    Some(Span(time.0 - restoring(state, &job.request).0).max(Span::ZERO))
}

pub(super) fn is_checkpoint(outcome: Outcome) -> bool {
    let Outcome::Requeued(cause) = outcome else { return false };
    matches!(
        cause,
        StopCause::Preempted { mode: PreemptMode::Checkpoint, .. }
            | StopCause::Moved { .. }
            | StopCause::SliceEnded
    )
}

/// What one attempt in a fork is to do.
pub(super) struct Course {
    /// Its work, with what was done before its checkpoints. `None` if nothing says that it ever ends.
    pub whole: Option<Span>,
    /// `None` if `whole` is a prediction.
    pub outcome: Option<Outcome>,
    /// How far past its limit it may hold on.
    pub overrun: Span,
    /// The recorded attempt of the same number, or else the last.
    pub like: Option<Attempt>,
}

#[derive(Debug, Default)]
struct Fate {
    attempts: Vec<Attempt>,
    /// For one that has not run its course.
    likely: Option<Span>,
}

impl Fate {
    /// The last that it had, with the time that slices and moves had used of it by then.
    fn limit(&self) -> Option<Limit> {
        let (last, earlier) = self.attempts.split_last()?;
        let saved = earlier.iter().filter(|it| it.has_saved_on_signal());
        let used = saved.fold(Span::ZERO, |sum, it| sum + it.work());
        Some(last.uncut.finite().map_or(Limit::Unlimited, |left| Limit::Finite(left + used)))
    }

    /// A job that was requeued after its end began anew. These are the attempts between two such
    /// beginnings that have the number, or else the last.
    fn life_with(&self, number: u32) -> &[Attempt] {
        let is_end = |it: &Attempt| !matches!(it.outcome, Some(Outcome::Requeued(_)));
        let lives = || self.attempts.split_inclusive(is_end);
        let own = lives().find(|life| life.last().is_some_and(|last| number <= last.number));
        own.or_else(|| lives().next_back()).unwrap_or_default()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Fates {
    known: BTreeMap<Task, Fate>,
    /// The predictions for the submissions that lost a task before it started.
    withdrawn: BTreeMap<JobId, Option<Span>>,
    /// Predicts for those that had still not started.
    pub(super) last: State,
}

impl Fates {
    /// The state must still have a record of the task's submission.
    pub(super) fn add(&mut self, task: Task, attempt: Attempt, state: &State) {
        let fate = self.known.entry(task).or_default();
        if fate.attempts.last().is_some_and(|last| last.number >= attempt.number) {
            return;
        }
        if !attempt.has_run_its_course() {
            let record = state.records_of(task.origin).next();
            let saved = fate.attempts.iter().filter(|it| it.has_saved_on_signal());
            let saved = saved.fold(Span::ZERO, |sum, it| sum + it.work());
            let likely = record.and_then(|job| likely_work(state, job, attempt.ran));
            fate.likely = likely.map(|rest| saved + rest);
        }
        fate.attempts.push(attempt);
    }

    pub(super) fn attempt_mut(&mut self, task: Task, number: u32) -> Option<&mut Attempt> {
        self.known.get_mut(&task)?.attempts.iter_mut().find(|it| it.number == number)
    }

    pub(super) fn withdraw(&mut self, job: &Job, state: &State) {
        self.withdrawn.insert(job.origin(), likely_work(state, job, Span::ZERO));
    }

    fn guess(&self, origin: JobId) -> Option<Span> {
        match self.last.records_of(origin).next() {
            Some(job) => likely_work(&self.last, job, Span::ZERO),
            None => *self.withdrawn.get(&origin)?,
        }
    }

    /// With `punctual`, nothing is later than those margins allow.
    pub(super) fn course(&self, task: Task, number: u32, punctual: Option<Margins>) -> Course {
        let Some(fate) = self.known.get(&task) else {
            let whole = self.guess(task.origin);
            return Course { whole, outcome: None, overrun: Span::ZERO, like: None };
        };
        let mut course =
            Course { whole: fate.likely, outcome: None, overrun: Span::ZERO, like: None };
        let (mut saved, mut seen, mut seen_of_this) = (Span::ZERO, Span::ZERO, Span::ZERO);
        for attempt in fate.life_with(number) {
            let attempt = punctual.map_or(*attempt, |margins| attempt.punctual(margins));
            // One that was cut short would have gone on, so it does not end at the same instant.
            let more = Span(i64::from(!attempt.has_run_its_course()));
            let attempt_reached = saved + attempt.work() + more;
            if attempt.has_run_its_course() {
                (course.whole, course.outcome) = (Some(attempt_reached), attempt.outcome);
            }
            seen = seen.max(attempt_reached);
            if attempt.number == number {
                seen_of_this = attempt_reached;
            }
            if course.like.is_none_or(|like| like.number != number) {
                course.like = Some(attempt);
                course.overrun = Attempt { ran: attempt.ran + more, ..attempt }
                    .overrun()
                    .max(attempt.overstayed);
            }
            if attempt.outcome.is_some_and(is_checkpoint) {
                saved = saved + attempt.work().max(Span::ZERO);
            }
        }
        let least = if course.outcome.is_some() { seen_of_this } else { seen };
        Course { whole: course.whole.map(|whole| whole.max(least)), ..course }
    }

    /// The longest real run time of these tasks, in whole seconds, as a limit. `asked` stands for
    /// those that have none.
    pub fn true_limit(&self, origin: JobId, indexes: Option<&TaskSet>, asked: Limit) -> Limit {
        let of = |span: Option<Span>| {
            let rounded = span.map(|it| Span::seconds((it + Span(999)).as_seconds().max(1)));
            rounded.map_or(Limit::Unlimited, Limit::Finite)
        };
        let all = Task { origin, index: 0 }..=Task { origin, index: u32::MAX };
        let known: Vec<_> = (self.known.range(all))
            .filter(|(task, _)| indexes.is_none_or(|indexes| indexes.contains(task.index)))
            .flat_map(|(task, fate)| Some((task, fate, fate.limit()?)))
            .map(|(task, fate, limit)| {
                let restored = fate.attempts.first().map(|it| it.restored).unwrap_or_default();
                let courses = fate.attempts.iter().map(|it| self.course(*task, it.number, None));
                courses
                    .map(|course| of(course.whole.map(|work| restored + work)))
                    .fold(of(Some(Span::ZERO)), Limit::max)
                    .min(limit)
            })
            .collect();
        let has_others = (known.len() as u64) < indexes.map_or(1, TaskSet::len);
        let guessed = has_others.then(|| of(self.guess(origin)).min(asked));
        known.into_iter().chain(guessed).max().unwrap_or(asked)
    }

    /// How long it was seen to run in its last attempt.
    pub fn seen(&self, task: Task) -> Span {
        self.known.get(&task).and_then(|it| it.attempts.last()).map_or(Span::ZERO, |it| it.ran)
    }

    /// The tasks with a launch or a clean-up that was late, or that failed.
    pub fn late(&self, margins: Margins) -> impl Iterator<Item = Task> {
        let is_late = move |it: &Attempt| {
            let punctual = it.punctual(margins);
            (punctual.ran, punctual.outcome) != (it.ran, it.outcome)
        };
        let late = self.known.iter().filter(move |(_, fate)| fate.attempts.iter().any(is_late));
        late.map(|(task, _)| *task)
    }
}
