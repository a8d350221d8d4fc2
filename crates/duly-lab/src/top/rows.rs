//! Windows on the jobs that wait and run.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use duly_core::{Job, JobId, JobView, Limit, Phase, Sight, State, Uid};
use duly_slurm::report::reason_of;
use duly_slurm::syntax::{fold_hosts, state_name};
use serde::{Deserialize, Serialize};

use super::{DEEPEST, LARGEST, window};
use crate::{Stamp, job_label};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rows<T> {
    /// How many there are in all. An array's waiting tasks are one row.
    pub count: usize,
    /// How many come before these.
    pub skipped: usize,
    pub rows: Vec<T>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobRow {
    pub job: String,
    pub user: String,
    pub name: String,
    pub partition: String,
    pub state: String,
    pub cpus: u64,
    pub gpus: u64,
    pub limit_s: Option<i64>,
    /// When it started or, if it waits, was submitted.
    pub since: Stamp,
    /// Those that it runs on, or is planned on.
    pub nodes: Option<String>,
    /// As `squeue` gives it.
    pub reason: Option<String>,
    pub likely: Option<Stamp>,
    pub planned: Option<Stamp>,
    pub promised: Option<Stamp>,
    pub is_at_risk: bool,
}

pub(super) fn waiting(
    state: &State,
    sight: &Sight,
    owner: Option<Uid>,
    wanted: &Range<usize>,
) -> Rows<JobRow> {
    let (count, ids) = match owner {
        Some(owner) => {
            let all = state.submissions_of(owner, "").flat_map(|(_, id)| state.records_of(id));
            let mut own: Vec<_> = all.filter(|job| job.run.is_none()).take(DEEPEST).collect();
            own.sort_unstable_by_key(|job| (job.eligible.is_none(), Reverse(job.priority), job.id));
            (own.len(), own.iter().map(|job| job.id).collect())
        }
        None => {
            let depth = wanted.start.saturating_add(wanted.len().min(LARGEST)).min(DEEPEST);
            (state.job_count() - state.running_jobs().count(), first_of_all(state, depth))
        }
    };
    show(state, sight, &ids, count, wanted)
}

fn first_of_all(state: &State, count: usize) -> Vec<JobId> {
    let mut ids = state.head_of_queue(count);
    // If those are too few, they are all that are in the queue, and the rest are soon found.
    let queued: BTreeSet<_> = ids.iter().copied().collect();
    let others = state.jobs_from(JobId::MIN).map(|(job, _)| job);
    let kept_back = others.filter(|job| job.run.is_none() && !queued.contains(&job.id));
    ids.extend(kept_back.map(|job| job.id).take(count - queued.len()));
    ids
}

pub(super) fn running(
    state: &State,
    sight: &Sight,
    owner: Option<Uid>,
    wanted: &Range<usize>,
) -> Rows<JobRow> {
    let own = state.running_jobs().filter(|job| owner.is_none_or(|it| it == job.spec.owner.uid));
    let mut ends: Vec<_> =
        own.filter_map(|job| Some((job.run.as_ref()?.release_by, job.id))).collect();
    ends.sort_unstable();
    let ids: Vec<_> = ends.into_iter().map(|(_, id)| id).collect();
    show(state, sight, &ids, ids.len(), wanted)
}

fn show(
    state: &State,
    sight: &Sight,
    ids: &[JobId],
    count: usize,
    wanted: &Range<usize>,
) -> Rows<JobRow> {
    let shown = window(wanted, ids.len());
    let views = state.views_of(&ids[shown.clone()]).filter_map(|view| sight.job(view));
    let rows = views.filter_map(|view| Some(JobRow::new(&view, state.job(view.id)?))).collect();
    Rows { count, skipped: shown.start, rows }
}

impl JobRow {
    fn new(view: &JobView, job: &Job) -> Self {
        let (planned, forecast) = match &view.phase {
            Phase::Waiting { planned, forecast, .. } => (planned.as_ref(), forecast.as_deref()),
            _ => (None, None),
        };
        let (run, promise) =
            (view.run.as_ref(), job.promise.as_ref().filter(|_| job.run.is_none()));
        let held = run.map(|run| fold_hosts(run.shares.iter().map(|it| &it.node)));
        Self {
            job: job_label(view),
            user: view.spec.owner.name.to_string(),
            name: view.spec.name.to_string(),
            partition: view.partitions().join(","),
            state: state_name(view.status()).to_owned(),
            cpus: view.size.cpus,
            gpus: view.size.gpus,
            limit_s: match view.request.time_limit() {
                Limit::Finite(limit) => Some(limit.as_seconds()),
                Limit::Unlimited => None,
            },
            since: Stamp(run.map_or(view.submitted, |run| run.started)),
            nodes: held.or_else(|| planned.map(|it| fold_hosts(&it.nodes))),
            reason: run.is_none().then(|| reason_of(view)),
            likely: forecast.map(|it| Stamp(it.p50)),
            planned: planned.and_then(|it| it.start).map(Stamp),
            promised: promise.map(|it| Stamp(it.by)),
            is_at_risk: promise.is_some_and(|it| it.is_at_risk),
        }
    }
}
