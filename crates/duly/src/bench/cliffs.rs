//! Events that could stall a controller. Each is timed, as is the longest that a submission waits
//! meanwhile.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use duly_core::{
    Action, ArraySpec, Change, ClosureKind, Control, JobFilter, JobId, JobQuery, Request, Status,
};
use duly_wire::{Client, ClientError, Layout};
use serde::Serialize;

use super::Rig;
use super::load::Pace;
use super::report::{millis, percentile, rate};
use super::workload::{USERS, uid};
use crate::error::Result;
use crate::terminal::say;

/// Of the readers in a storm, the first lists every job, and the others a user's or one, in turns.
const READERS: u32 = 16;
const TASKS_FOR_EACH_NODE: u32 = 10;
const NODES_FOR_EACH_LOST: usize = 10;
const BETWEEN_PROBES: Duration = Duration::from_millis(10);

#[derive(Serialize)]
pub struct Cliffs {
    array: Array,
    lost_nodes: Event,
    cancel_all: Event,
    rss_mib: u64,
}

#[derive(Serialize)]
pub struct Storm {
    calls_per_s: f64,
    rows_per_s: f64,
    ends_per_s: f64,
    refill_p99_ms: Option<f64>,
}

#[derive(Serialize)]
struct Array {
    tasks: u32,
    submit_ms: f64,
    starts_per_s: f64,
    running: Event,
    cancel: Event,
}

#[derive(Serialize)]
pub struct Event {
    took_ms: f64,
    longest_submission_ms: f64,
}

/// It leaves the cluster empty.
pub async fn run(rig: &Rig) -> Result<Cliffs> {
    say("Losing nodes, running a large array, and cancelling everything.".to_owned());
    let (lost_nodes, array) = (lose_nodes(rig).await?, array(rig).await?);
    // The probes are those of one more user.
    let everything = JobFilter { users: (0..USERS).map(uid).collect(), ..JobFilter::default() };
    let cancel_all = probed(rig, cancel(rig, everything)).await?;
    Ok(Cliffs { array, lost_nodes, cancel_all, rss_mib: rig.controller.peak_kib()? / 1024 })
}

#[derive(Default)]
struct Readers {
    is_over: AtomicBool,
    calls: AtomicU64,
    rows: AtomicU64,
}

impl Readers {
    fn read(
        &self,
        layout: &Layout,
        reader: u32,
        newest: u64,
    ) -> std::result::Result<(), ClientError> {
        // At a real site they are on other machines, and take none of the controller's cores.
        _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), 19);
        for call in (reader..).step_by(READERS as usize).take_while(|_| !self.is_over.load(Relaxed))
        {
            let filter = match (reader, call / READERS % 2) {
                (0, _) => JobFilter::default(),
                (_, 0) => JobFilter { users: vec![uid(call / 2 % USERS)], ..JobFilter::default() },
                _ => JobFilter::for_job(JobId(newest.saturating_sub(call.into()).max(1))),
            };
            let mut client = Client::connect(layout)?;
            client.outline()?;
            client.each_job(&JobQuery { filter, ..JobQuery::default() }, |jobs| {
                self.rows.fetch_add(jobs.len() as u64, Relaxed);
                if self.is_over.load(Relaxed) {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            })?;
            self.calls.fetch_add(1, Relaxed);
        }
        Ok(())
    }
}

pub async fn storm(rig: &Rig) -> Result<Storm> {
    say("The same, in a storm of squeue calls.".to_owned());
    let (readers, newest) = (Arc::new(Readers::default()), rig.load.take_number());
    let start = |reader| {
        let (readers, layout) = (Arc::clone(&readers), rig.controller.layout.clone());
        std::thread::spawn(move || readers.read(&layout, reader, newest))
    };
    let threads = Vec::from_iter((0..READERS).map(start));
    let churned = rig.churn(Pace::Steady).await;
    readers.is_over.store(true, Relaxed);
    let join = || threads.into_iter().filter_map(|it| it.join().ok()).collect();
    tokio::task::spawn_blocking::<_, std::result::Result<(), _>>(join).await??;
    let churned = churned?;
    Ok(Storm {
        calls_per_s: rate(readers.calls.load(Relaxed), churned.took),
        rows_per_s: rate(readers.rows.load(Relaxed), churned.took),
        ends_per_s: rate(churned.ends, churned.took),
        refill_p99_ms: percentile(&churned.refills, 99),
    })
}

/// Its tasks are the smallest of all jobs, so they take every gap, and each end starts dozens.
async fn array(rig: &Rig) -> Result<Array> {
    let (tasks, load) = (rig.fleet.size() as u32 * TASKS_FOR_EACH_NODE, &rig.load);
    let mut job = load.workload.job(load.take_number(), 0, None);
    job.submission.array =
        Some(Box::new(ArraySpec { indexes: (0..tasks).collect(), throttle: None }));
    job.submission.request = Request { limit: job.submission.request.limit, ..Request::default() };
    job.submission.promise = None;
    let mut submitter = load.connect(0).await?;
    let began = Instant::now();
    let id = load.submit(&mut submitter, job).await?;
    let submit_ms = millis(began.elapsed());
    let (began, before) = (Instant::now(), rig.fleet.started.get());
    let running = probed(rig, load.end_jobs_for(rig.window)).await?;
    Ok(Array {
        tasks,
        submit_ms,
        starts_per_s: rate(rig.fleet.started.get() - before, began.elapsed()),
        running,
        cancel: probed(rig, cancel(rig, JobFilter::for_job(id))).await?,
    })
}

/// They are set down at once, so that their jobs are requeued without the wait for their return.
async fn lose_nodes(rig: &Rig) -> Result<Event> {
    let count = rig.fleet.size().div_ceil(NODES_FOR_EACH_LOST);
    let nodes = Vec::from_iter(rig.load.workload.node_names().take(count));
    let (kind, reason) = (ClosureKind::Down, "A benchmark".into());
    let close = Change::CloseNodes { nodes: nodes.clone(), kind, reason };
    let loss = async {
        rig.fleet.lose(count);
        rig.controller.change(Change::Forced(Box::new(close))).await?;
        until_gone(rig, JobFilter { nodes: nodes.clone(), ..JobFilter::default() }).await
    };
    let event = probed(rig, loss).await?;
    rig.fleet.bring_back();
    rig.fleet.until_linked().await?;
    rig.controller.change(Change::OpenNodes(nodes)).await?;
    Ok(event)
}

async fn cancel(rig: &Rig, filter: JobFilter) -> Result<()> {
    let control = Control { action: Action::Cancel, filter: filter.clone(), is_forced: false };
    rig.controller.ask(move |client| client.control(&control)).await?;
    until_gone(rig, filter).await
}

/// Until no job that passes the filter holds anything.
async fn until_gone(rig: &Rig, filter: JobFilter) -> Result<()> {
    let filter = JobFilter { statuses: vec![Status::Running, Status::Stopping], ..filter };
    let query = JobQuery { filter, ..JobQuery::default() };
    let wait = move |client: &mut Client| {
        while !client.jobs(&query)?.is_empty() {
            std::thread::sleep(10 * BETWEEN_PROBES);
        }
        Ok(())
    };
    rig.controller.ask(wait).await
}

async fn probed(rig: &Rig, event: impl Future<Output = Result<()>>) -> Result<Event> {
    let (load, is_over) = (&rig.load, AtomicBool::new(false));
    let mut submitter = load.connect(USERS).await?;
    let timed = async {
        let began = Instant::now();
        let outcome = event.await;
        is_over.store(true, Relaxed);
        outcome.map(|()| began.elapsed())
    };
    let probes = async {
        let mut longest = Duration::ZERO;
        while !is_over.load(Relaxed) {
            let (mut job, began) =
                (load.workload.job(load.take_number(), USERS, None), Instant::now());
            (job.submission.held, job.submission.promise) = (true, None);
            load.submit(&mut submitter, job).await?;
            longest = longest.max(began.elapsed());
            tokio::time::sleep(BETWEEN_PROBES).await;
        }
        Ok(longest)
    };
    let (took, longest) = tokio::try_join!(timed, probes)?;
    Ok(Event { took_ms: millis(took), longest_submission_ms: millis(longest) })
}
