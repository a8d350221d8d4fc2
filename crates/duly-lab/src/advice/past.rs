//! A user's like jobs, and what each is known to have needed.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use duly_core::telemetry::{Footprint, Probe, Reading};
use duly_core::{
    GPU, JobFilter, JobId, JobQuery, JobView, Name, Outcome, Phase, Request, ShareView, Sight,
    Span, Time, Usage,
};
use duly_store::StoreError;

use super::lines::gpus_of;
use super::tryout::Wish;
use crate::Chronicle;

pub(super) const HISTORY: Span = Span::days(90);
/// That completed, before anything is lowered.
pub(super) const FEWEST_RUNS: usize = 3;
/// The latest are kept.
const MOST_RUNS: usize = 5000;
/// Whole series are read for so many of the latest runs, if they are no wider than this.
const MOST_TRACED: usize = 10;
const MOST_TRACED_NODES: usize = 64;
/// Jobs get these for want of a name.
const NO_NAMES: [&str; 6] = ["", "wrap", "sbatch", "interactive", "bash", "sh"];

/// One attempt.
pub(super) struct Run {
    attempt: (JobId, u32),
    pub started: Time,
    pub ran: Span,
    /// It did all of its work in this one attempt. Of any other, the figures are lower bounds.
    pub is_complete: bool,
    pub outcome: Option<Outcome>,
    pub request: std::sync::Arc<Request>,
    pub partition: Name,
    pub shares: Vec<ShareView>,
    pub gpus: u64,
    /// With how much of the run that covers, it may still be only a lower bound.
    pub footprint: Option<Footprint>,
    /// For each of its nodes, or for none.
    pub series: Vec<Vec<Reading>>,
    /// The script's, and then each step's.
    pub usages: Vec<Usage>,
    pub has_steps: bool,
    was_suspended: bool,
}

pub(super) struct Past {
    pub runs: Vec<Run>,
}

impl Run {
    fn of(job: JobView, now: Time) -> Option<Self> {
        let over = match &job.phase {
            Phase::Ended(ending) => ending.at,
            Phase::Suspended(suspension) => suspension.since,
            _ => now,
        };
        let (outcome, usage) = job.ending().map(|it| (it.outcome, it.usage)).unzip();
        let run = job.run?;
        let of_steps = run.steps.iter().filter_map(|step| step.ending.as_ref()?.usage);
        Some(Self {
            attempt: (job.id, run.attempt),
            started: run.started,
            series: Vec::new(),
            ran: (over - run.suspended_for - run.started).max(Span::ZERO),
            is_complete: outcome == Some(Outcome::Completed) && job.restarts == 0,
            outcome,
            request: job.request,
            gpus: job.size.gpus,
            footprint: None,
            was_suspended: run.suspended_for > Span::ZERO,
            has_steps: run.steps.iter().next().is_some(),
            usages: usage.flatten().into_iter().chain(of_steps).collect(),
            partition: run.partition,
            shares: run.shares,
        })
    }

    /// With what it had saved in earlier slices.
    pub fn worked(&self) -> Span {
        self.ran + self.request.course().saved
    }

    fn trace(&mut self, chronicle: &dyn Chronicle) -> Result<(), StoreError> {
        let ((job, attempt), until) = (self.attempt, chronicle.state().now());
        let of = |share: &ShareView| {
            let probe = Probe::Job { job, attempt, node: share.node.clone() };
            chronicle.telemetry().series(&probe, self.started, until)
        };
        self.series = self.shares.iter().map(of).collect::<Result<_, _>>()?;
        if self.series.iter().all(Vec::is_empty) {
            self.series.clear();
        }
        Ok(())
    }

    /// If the readings cover most of the run.
    pub fn measured(&self) -> Option<&Footprint> {
        self.footprint.as_ref().filter(|it| it.measured.0 >= self.ran.0 / 2)
    }

    /// If all of its GPUs were of one kind.
    pub fn gpu_kind(&self) -> Option<&Name> {
        let pools = self.shares.iter().flat_map(|share| &share.pools);
        let mut kinds = pools.filter(|it| *it.name == *GPU && it.count > 0).map(|it| &it.kind);
        let first = kinds.next()?;
        first.as_ref().filter(|_| kinds.all(|it| it == first))
    }
}

/// `train-12` and `train-13` are one program.
fn stem(name: &str) -> String {
    name.replace(|it: char| it.is_ascii_digit(), "")
}

fn is_like(wish: &Wish, own_stem: &str, job: &JobView) -> bool {
    let (own, other) = (&wish.request, &*job.request);
    let layout = |it: &Request| (it.tasks.unwrap_or(it.min_nodes), it.tasks_per_node, it.min_nodes);
    let programs = wish.spec.program.as_ref().zip(job.spec.program.as_ref());
    let is_same_work = || match programs {
        _ if !NO_NAMES.contains(&own_stem) => true,
        Some((own, other)) if !wish.spec.is_interactive => own.script == other.script,
        _ => own.limit == other.limit_as_submitted(),
    };
    job.spec.is_interactive == wish.spec.is_interactive
        && layout(own) == layout(other)
        && stem(&job.spec.name) == own_stem
        && is_same_work()
}

impl Past {
    /// From the months on each side of `around`, with their footprints.
    pub fn read(
        chronicle: &dyn Chronicle,
        sight: &Sight,
        wish: &Wish,
        around: Time,
    ) -> Result<Self, StoreError> {
        let own_stem = stem(&wish.spec.name);
        let (mut namesakes, mut all) = (VecDeque::new(), VecDeque::new());
        chronicle.each_job(&query(wish, around), &mut |job| {
            if job.run.is_some() && is_like(wish, &own_stem, &job) && sight.sees_job(&job.spec) {
                if job.spec.name == wish.spec.name {
                    keep(&mut namesakes, job.clone());
                }
                keep(&mut all, job);
            }
            if chronicle.is_wanted() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        let completed = namesakes.iter().filter_map(JobView::ending);
        let is_enough =
            completed.filter(|it| it.outcome == Outcome::Completed).count() >= FEWEST_RUNS;
        let mut runs = Vec::new();
        for job in if is_enough { namesakes } else { all } {
            let attempt = job.run.as_ref().map_or(1, |run| run.attempt);
            let footprint = chronicle.telemetry().footprint(job.id, attempt)?;
            runs.extend(Run::of(job, chronicle.state().now()).map(|run| Run { footprint, ..run }));
        }
        let kind = gpus_of(&wish.request).and_then(|it| it.kind.as_ref());
        let is_telling = |run: &&mut Run| {
            run.is_complete
                && !run.was_suspended
                && run.gpus > 0
                && run.gpus == wish.size.gpus
                && (kind.is_none() || run.gpu_kind() == kind)
                && run.request.cpus_per_task == wish.request.cpus_per_task
                && run.shares.len() <= MOST_TRACED_NODES
        };
        let latest = runs.iter_mut().rev().filter(is_telling);
        latest.take(MOST_TRACED).try_for_each(|run| run.trace(chronicle))?;
        Ok(Self { runs })
    }

    /// A quick look at those of the very same name. `None` if they are many.
    pub fn glance(
        chronicle: &dyn Chronicle,
        sight: &Sight,
        wish: &Wish,
    ) -> Result<Option<Self>, StoreError> {
        let (now, own_stem) = (chronicle.state().now(), stem(&wish.spec.name));
        let mut query = query(wish, now);
        query.filter.names = vec![wish.spec.name.clone()];
        let (mut seen, mut runs) = (0, Vec::new());
        chronicle.each_job(&query, &mut |job| {
            if is_like(wish, &own_stem, &job) && sight.sees_job(&job.spec) {
                runs.extend(Run::of(job, now));
            }
            seen += 1;
            if seen < MOST_RUNS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        Ok((seen < MOST_RUNS).then_some(Self { runs }))
    }

    pub fn completed(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(|run| run.is_complete)
    }
}

fn query(wish: &Wish, around: Time) -> JobQuery {
    JobQuery {
        filter: JobFilter { users: vec![wish.spec.owner.uid], ..JobFilter::default() },
        ended_since: Some(around - HISTORY),
        submitted_until: Some(around + HISTORY),
        earlier_attempts: true,
    }
}

fn keep(jobs: &mut VecDeque<JobView>, job: JobView) {
    if jobs.len() == MOST_RUNS {
        jobs.pop_front();
    }
    jobs.push_back(job);
}
