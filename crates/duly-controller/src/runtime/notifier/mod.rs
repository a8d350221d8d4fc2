//! Tells owners that their promises are at risk, by mail and by webhook, and sends the mail that
//! jobs ask for.
//!
//! Each way has a thread and a queue of its own, so a slow one holds up neither the other nor the
//! engine. After a restart, or a full queue, what is still to be told is read from the state.

mod job_mail;
mod mail;
mod notice;
mod shelf;
mod told;
mod webhook;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use duly_core::{Job, JobId, Name, PromiseSettings};
use tokio::sync::watch;

use super::papers::Papers;
use super::stepper::Published;
use super::{ControllerError, now};
pub(super) use mail::mail_finding;
use notice::Notice;
use told::Told;

const MAX_QUEUED: usize = 1024;
/// For one try.
const TIME_LIMIT: Duration = Duration::from_secs(20);
const PAUSES: [Duration; 3] =
    [Duration::from_secs(1), Duration::from_secs(5), Duration::from_secs(25)];

/// One way to reach an owner.
struct Way {
    name: &'static str,
    target: fn(&PromiseSettings) -> Option<Name>,
    send: fn(&str, &Notice) -> Result<(), String>,
}

const WAYS: [Way; 2] = [
    Way { name: "mail", target: |it| it.mail_program.clone(), send: mail::send },
    Way { name: "webhook", target: |it| it.webhook.clone(), send: webhook::send },
];

/// Its threads end once it is dropped.
pub(super) struct Notifier(Vec<(SyncSender<Job>, Arc<AtomicBool>)>);

struct Courier {
    way: Way,
    published: watch::Receiver<Published>,
    told: Told<Papers>,
    /// The queue lacks some promise that is at risk.
    is_behind: Arc<AtomicBool>,
}

impl Notifier {
    pub fn start(
        papers: &Papers,
        published: &watch::Receiver<Published>,
    ) -> Result<Self, ControllerError> {
        let start = |way: Way| {
            let (queue, jobs) = mpsc::sync_channel(MAX_QUEUED);
            let (name, is_behind) = (way.name, Arc::new(AtomicBool::new(true)));
            let told = Told::open(papers.clone(), name, now())?;
            let courier =
                Courier { way, published: published.clone(), told, is_behind: is_behind.clone() };
            thread::Builder::new().name(name.into()).spawn(move || courier.run(&jobs))?;
            Ok((queue, is_behind))
        };
        job_mail::start(papers, published.clone())?;
        WAYS.into_iter().map(start).collect::<Result<_, _>>().map(Self)
    }

    /// Never waits. The state in which the promise is at risk must have been published.
    pub fn tell(&self, job: &Job) {
        for (queue, is_behind) in &self.0 {
            if queue.try_send(job.clone()).is_err() {
                is_behind.store(true, Ordering::SeqCst);
                // The courier may have emptied the queue meanwhile, and must wake.
                _ = queue.try_send(job.clone());
            }
        }
    }
}

impl Courier {
    fn run(mut self, jobs: &Receiver<Job>) {
        loop {
            if self.is_behind.swap(false, Ordering::SeqCst) {
                self.all_at_risk().iter().for_each(|job| self.deliver(job));
            }
            match jobs.recv() {
                Ok(job) => self.deliver(&job),
                Err(_) => return,
            }
        }
    }

    fn all_at_risk(&self) -> Vec<Job> {
        let state = self.published.borrow().state.clone();
        if (self.way.target)(&state.cluster().settings.promises).is_none() {
            return Vec::new();
        }
        let is_at_risk =
            |job: &&Job| job.run.is_none() && job.promise.as_ref().is_some_and(|it| it.is_at_risk);
        state.jobs_from(JobId::MIN).map(|(job, _)| job).filter(is_at_risk).cloned().collect()
    }

    fn deliver(&mut self, job: &Job) {
        let Some(promise) = job.promise.as_deref() else { return };
        if self.told.has_lately(job.id, promise.by, now()) {
            return;
        }
        let mut pauses = PAUSES.into_iter();
        loop {
            let cluster = Arc::clone(self.published.borrow().state.cluster());
            let Some(target) = (self.way.target)(&cluster.settings.promises) else { return };
            let notice = Notice { cluster: &cluster, job, promise };
            let Err(cause) = (self.way.send)(&target, &notice) else {
                return self.told.note(job.id, promise.by, now());
            };
            let failure = format!("the {} about job {} failed: {cause}", self.way.name, job.id);
            let Some(pause) = pauses.next() else {
                return tracing::error!("{failure}; its owner was not told of the risk this way");
            };
            tracing::warn!("{failure}; it is tried again in {} s", pause.as_secs());
            thread::sleep(pause);
        }
    }
}
