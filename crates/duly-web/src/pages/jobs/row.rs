//! A job, or a whole array, as one row.

use std::ops::ControlFlow;

use duly_core::forecast::likely_finish;
use duly_core::{JobFilter, JobId, JobQuery, JobView, Phase, Status, Time};
use duly_lab::{InquiryError, Standing};
use duly_slurm::report::reason_of;
use duly_store::Place;
use maud::{Markup, html};

use crate::pages::address::Address;
use crate::pages::parts::{self, Tone, or_missing};
use crate::pages::visit::Visit;
use crate::pages::words;

/// A finished array with more records is not summed up in a list.
const MOST_RECORDS: usize = 256;

pub(in crate::pages) const HEADS: [&str; 8] =
    ["Job", "Name", "?User", "State", "?Size", "?Submitted", "Start", "End"];

pub(in crate::pages) struct Row {
    id: JobId,
    /// One that waits, if any does.
    job: JobView,
    pub tasks: Option<Tally>,
    started: Option<Time>,
    ended: Option<Time>,
    pub likely_finish: Option<Time>,
}

#[derive(Clone, Copy, Default)]
pub(in crate::pages) struct Tally {
    pub all: u64,
    pub running: u64,
    pub succeeded: u64,
    /// Or were cancelled.
    pub failed: u64,
    /// Not all of its finished records were read.
    pub is_partial: bool,
}

/// History has the components of a heterogeneous job together, under their leader.
pub(super) fn listed_as(job: &JobView) -> JobId {
    job.leader().unwrap_or(job.origin())
}

impl Row {
    /// There is none if it has finished, or is not the reader's to see.
    pub fn of_live(visit: &Visit, id: JobId) -> Option<Self> {
        let state = visit.state;
        let job = visit.sight.job(state.view(state.records_of(id).next()?.id)?)?;
        let starts = || state.records_of(id).filter_map(|it| Some(it.run.as_ref()?.started));
        let tasks = state.array(id).map(|array| Tally {
            all: array.progress.all.len(),
            running: starts().count() as u64,
            succeeded: array.progress.succeeded.len(),
            failed: array.progress.failed.len(),
            is_partial: false,
        });
        let started = starts().min();
        let is_overdue =
            matches!(&job.phase, Phase::Waiting { forecast: Some(it), .. } if it.p50 < visit.now);
        let likely_finish = likely_finish(state, id).filter(|_| started.is_some() || !is_overdue);
        Some(Self { id, job, tasks, started, ended: None, likely_finish })
    }

    pub fn of_finished(visit: &Visit, job: JobView) -> Result<Self, InquiryError> {
        let times =
            |job: &JobView| (job.run.as_ref().map(|run| run.started), job.ending().map(|it| it.at));
        let (id, (mut started, mut ended)) = (listed_as(&job), times(&job));
        let mut tasks =
            job.array.as_ref().map(|it| Tally { all: it.count.into(), ..Tally::default() });
        if let Some(tally) = &mut tasks {
            let (filter, mut read) = (JobFilter::for_job(id), 0);
            let query = JobQuery { filter, ended_since: Some(Time::MIN), ..JobQuery::default() };
            visit.chronicle.each_ended_after(&query, Place::default(), &mut |task| {
                let count = task.array.as_ref().map_or(1, |it| it.indexes.len());
                match task.status() {
                    Status::Completed => tally.succeeded += count,
                    _ => tally.failed += count,
                }
                let (start, end) = times(&task);
                (started, ended) = (started.into_iter().chain(start).min(), ended.max(end));
                read += 1;
                tally.is_partial = read > MOST_RECORDS;
                if tally.is_partial { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
        }
        let ended = ended.filter(|_| tasks.is_none_or(|it| !it.is_partial));
        Ok(Self { id, job, tasks, started, ended, likely_finish: None })
    }

    pub fn badge(&self) -> Markup {
        match self.tasks {
            Some(Tally { running: 1.., .. }) => parts::status_badge(Status::Running),
            Some(Tally { is_partial: true, .. }) => parts::badge(Tone::Grey, "Finished"),
            Some(Tally { failed: 1.., .. }) if self.job.ending().is_some() => {
                parts::badge(Tone::Amber, "Not all completed")
            }
            _ => parts::status_badge(self.job.status()),
        }
    }

    pub fn draw(&self, visit: &Visit) -> Markup {
        let (job, spec) = (&self.job, &self.job.spec);
        let promise = visit
            .state
            .job(job.id)
            .and_then(|it| it.promise.as_ref())
            .filter(|_| self.started.is_none());
        let foretold = |word: &str, time: Time| html! { span.soft title="Forecast" { (word) (visit.when(time)) } };
        // Until it is made again, a forecast says only what is still to come.
        let forecast = match &job.phase {
            Phase::Waiting { forecast: Some(it), .. } => {
                [("about ", it.p50), ("by about ", it.p90)]
                    .into_iter()
                    .find(|it| it.1 >= visit.now)
                    .map(|(word, time)| foretold(word, time))
            }
            _ => None,
        };
        let finish = self.likely_finish.map(|it| foretold("about ", it));
        html! {
            tr id={ "job-" (self.id.0) } class="job" {
                td { (parts::job_link(self.id)) }
                td {
                    (parts::name(&spec.name))
                    @if let Some(tasks) = self.tasks { small { (tasks.words()) } }
                }
                td.optional { a href=(Address::new("/jobs").with("uid", spec.owner.uid.0)) { (parts::name(&spec.owner.name)) } }
                td {
                    (self.badge())
                    @if let (Phase::Waiting { reason, .. }, None) = (&job.phase, self.started) {
                        span.soft.optional title=(reason_of(job)) { " " (words::reason(*reason)) }
                    }
                }
                td.optional { (words::size(&job.size)) @if self.tasks.is_some() { " each" } }
                td.optional { (visit.when(job.submitted)) }
                td.start {
                    (or_missing(self.started.map(|it| visit.when(it)).or(forecast)))
                    @if let Some(promise) = promise {
                        @let (standing, word) = match (promise.by < visit.now, promise.is_at_risk) {
                            (true, _) => (Standing::Missed, "was due"),
                            (_, true) => (Standing::AtRisk, "at risk for"),
                            _ => (Standing::Open, "by"),
                        };
                        " " (parts::promise_badge(standing, &format!("{word} {}", visit.clock(promise.by))))
                    }
                }
                td.end { (or_missing(self.ended.map(|it| visit.when(it)).or(finish))) }
            }
        }
    }
}

impl Tally {
    pub fn words(self) -> String {
        if self.is_partial {
            return words::counted(self.all, "task");
        }
        let more = [(self.running, "running"), (self.failed, "failed or cancelled")];
        let more = more
            .into_iter()
            .filter(|it| it.0 > 0)
            .map(|(count, word)| format!(", {} {word}", words::count(count)));
        format!(
            "{} of {} done{}",
            words::count(self.succeeded),
            words::counted(self.all, "task"),
            String::from_iter(more)
        )
    }
}
