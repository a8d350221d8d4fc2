//! How long each attempt really takes, and how it ends. The core never sees any of it.

use std::collections::BTreeMap;

use duly_core::{Job, JobId, Limit, Outcome, Run, Span, State, Stop, StopCause, Time};

use super::saving::{kept_until, restoring, saving, whole_limit};
use crate::world::Speeds;

/// The run time of a job that takes exactly its limit. With no limit, it never ends by itself.
pub const WHOLE_LIMIT: Span = Span(i64::MAX);

/// What a job does if nothing stops it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Course {
    pub runs: Span,
    pub fails: bool,
    /// How long it is let run past its limit.
    pub overruns: Span,
    /// Whether it heeds the signal that ends a slice or begins a move.
    pub saves: bool,
}

impl Course {
    pub fn completing(runs: Span) -> Self {
        Self { runs, fails: false, overruns: Span::ZERO, saves: true }
    }
}

/// A submission, and one of its tasks or else all that have no course of their own.
pub(crate) type Coursed = (JobId, Option<u32>);

/// How a running job will end if nothing else happens to it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum End {
    /// In a slice, this is also the exit of a job that has saved.
    Completes,
    Fails,
    TimesOut,
    /// It exits because it was told to.
    Obeys,
    /// It went on after it was told to save.
    IsKilled,
}

impl End {
    /// `NodeFailed` stands for a stop on an order.
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Completes => Outcome::Completed,
            Self::Fails => Outcome::Failed,
            Self::TimesOut => Outcome::TimedOut,
            Self::Obeys | Self::IsKilled => Outcome::NodeFailed,
        }
    }
}

/// How an attempt turns time into work. It is fixed when the attempt starts.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Tempo {
    /// What passes before any work is done.
    prelude: Span,
    /// What its work takes here, as a multiple of what its course says.
    stretch: f64,
    saving: Span,
}

impl Tempo {
    const PLAIN: Self = Self { prelude: Span::ZERO, stretch: 1.0, saving: Span::ZERO };

    fn time_for(self, work: Span) -> Span {
        self.prelude + Span((work.0 as f64 * self.stretch).round() as i64)
    }

    fn work_in(self, time: Span) -> Span {
        Span(((time.0 - self.prelude.0).max(0) as f64 / self.stretch).round() as i64)
    }
}

#[derive(Default)]
pub(super) struct Courses {
    /// How long each submission's jobs take, from the first id on.
    run_times: Vec<Span>,
    first_job: u64,
    /// These beat `run_times`.
    pub own: BTreeMap<Coursed, Course>,
    /// By submission, where the hardware matters.
    pub speeds: BTreeMap<JobId, Speeds>,
    /// The work that jobs have saved in their earlier attempts.
    progress: BTreeMap<JobId, Span>,
    /// The time that each attempt has lost to contention and to faults.
    setbacks: BTreeMap<(JobId, u32), Span>,
    /// Of the running jobs that have no plain one.
    tempos: BTreeMap<JobId, Tempo>,
}

impl Courses {
    pub fn new(first_job: JobId, own: BTreeMap<Coursed, Course>) -> Self {
        Self { first_job: first_job.0, own, ..Self::default() }
    }

    /// For a submission of `count` records, from `job` on.
    pub fn add(&mut self, job: JobId, count: usize, runs: Span) {
        self.run_times.resize(self.position(job) + count, runs);
    }

    /// All that an attempt's length depends on, beside its course: what it must restore and fetch,
    /// and where it runs. `None` is plain, which must be quick to tell.
    fn tempo_of(&self, state: &State, job: &Job, run: &Run) -> Option<Tempo> {
        let speeds = self.speeds.get(&job.origin());
        (job.request.wants.is_some() || speeds.is_some()).then_some(())?;
        let stretch = speeds.map_or(1.0, |it| it.on(state.cluster(), &run.allocation).recip());
        let fetching = run.datasets.iter().fold(Span::ZERO, |sum, it| sum + it.transfer);
        let prelude = restoring(state, &job.request) + fetching;
        Some(Tempo { prelude, stretch, saving: saving(state, &job.request) })
    }

    pub fn begin(&mut self, state: &State, job: &Job, run: &Run) {
        match self.tempo_of(state, job, run) {
            Some(tempo) => _ = self.tempos.insert(job.id, tempo),
            None => self.end(job.id),
        }
    }

    pub fn has_tempo(&self, id: JobId) -> bool {
        self.tempos.contains_key(&id)
    }

    pub fn end(&mut self, id: JobId) {
        if !self.tempos.is_empty() {
            self.tempos.remove(&id);
        }
    }

    pub fn set_back(&mut self, id: JobId, attempt: u32, by: Span) {
        let lost = self.setbacks.entry((id, attempt)).or_default();
        *lost = *lost + by;
    }

    pub fn start_over(&mut self, id: JobId) {
        self.progress.remove(&id);
    }

    /// For an attempt that is requeued. What it did since its last checkpoint is lost.
    pub fn keep_progress(&mut self, job: &Job, run: &Run, outcome: Outcome, now: Time) {
        let is_preempted = matches!(outcome, Outcome::Requeued(StopCause::Preempted { .. }));
        let kept = kept_until(job, run, outcome, now);
        if let Some(ran) = kept.filter(|_| is_preempted || self.course_of(job).saves) {
            let tempo = self.tempos.get(&job.id).unwrap_or(&Tempo::PLAIN);
            let lost = self.setbacks.get(&(job.id, run.attempt)).copied().unwrap_or_default();
            let done = self.progress.entry(job.id).or_default();
            *done = *done + tempo.work_in(Span(ran.0 - lost.0));
        }
    }

    pub fn end_of(&self, job: &Job, run: &Run, now: Time) -> Option<(Time, End)> {
        match run.stop {
            _ if run.cancelled_by.is_some() => Some((now, End::Obeys)),
            Some(stop @ Stop { cause: StopCause::Moved { .. }, .. }) => {
                self.end_of_move(job, run, stop).map(|(at, end)| (at.max(now), end))
            }
            Some(_) => Some((now, End::Obeys)),
            None => self.own_end(job, run).map(|(at, end)| (at.max(now), end)),
        }
    }

    #[cold]
    fn end_of_move(&self, job: &Job, run: &Run, stop: Stop) -> Option<(Time, End)> {
        let tempo = self.tempos.get(&job.id).unwrap_or(&Tempo::PLAIN);
        match self.course_of(job).saves {
            true => Some((stop.at + tempo.saving.min(stop.grace), End::Obeys)),
            false => {
                let killed = (stop.at + stop.grace, End::IsKilled);
                self.own_end(job, run).into_iter().chain([killed]).min()
            }
        }
    }

    fn own_end(&self, job: &Job, run: &Run) -> Option<(Time, End)> {
        let Course { runs, fails, overruns, saves } = self.course_of(job);
        let most = |limit: Limit| limit.finite().unwrap_or(WHOLE_LIMIT) + overruns;
        let (limit, tempo) = (most(job.request.time_limit()), self.tempos.get(&job.id));
        let work = if runs == WHOLE_LIMIT { most(whole_limit(&job.request)) } else { runs };
        let done = self.progress.get(&job.id).copied().unwrap_or_default();
        let mut left = Span(work.0 - done.0).max(Span::ZERO);
        match tempo {
            _ if work == WHOLE_LIMIT => left = WHOLE_LIMIT,
            Some(tempo) if runs == WHOLE_LIMIT => {
                left = tempo.time_for(left).min(most(job.request.uncut_limit()));
            }
            Some(tempo) => left = tempo.time_for(left),
            None => {}
        }
        if let Some(lost) = self.setbacks.get(&(job.id, run.attempt)).filter(|_| left < WHOLE_LIMIT)
        {
            left = (left + *lost).max(Span::ZERO);
        }
        let (length, end) = match tempo.filter(|_| saves).zip(job.request.save_after()) {
            Some((tempo, told)) if told <= left => (told + tempo.saving, End::Completes),
            _ if limit < left => (limit, End::TimesOut),
            _ => (left, if fails { End::Fails } else { End::Completes }),
        };
        (length < WHOLE_LIMIT && run.suspension.is_none())
            .then(|| (run.started + run.suspended_for + length, end))
    }

    fn course_of(&self, job: &Job) -> Course {
        let (origin, index) = (job.origin(), job.tasks.as_ref().and_then(|it| it.indexes.min()));
        let own = self.own.get(&(origin, index)).or_else(|| self.own.get(&(origin, None)));
        let plain = || Course::completing(self.run_times[self.position(origin)]);
        own.copied().unwrap_or_else(plain)
    }

    fn position(&self, job: JobId) -> usize {
        (job.0 - self.first_job) as usize
    }
}
