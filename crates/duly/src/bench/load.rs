//! The users: filling the queue, and keeping it full while jobs end.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use duly_core::{JobId, RefusalKind};
use duly_wire::{Layout, SubmitRequest, Submitter};
use tokio::sync::{Mutex, Semaphore};
use tokio::task::JoinSet;

use super::fleet::Fleet;
use super::workload::{self, USERS, Workload};
use crate::error::{Error, Result};

/// Each has one submission under way.
const CLIENTS: u64 = 400;
/// The controller bounds those from one address.
const MOST_HANDSHAKES: usize = 32;
/// A client is one user for at most so many submissions, and then connects as the next.
const LONGEST_STINT: u64 = 250;
/// At full speed so many ends are under way at once, and in a small cluster one for each eight nodes.
const MOST_ENDING: usize = 256;
const NODES_FOR_EACH_ENDING: usize = 8;
/// At a steady pace, there is one end for each node in this time.
const STEADY_TURNOVER: Duration = Duration::from_secs(10);
const LONGEST_BETWEEN_ENDS: Duration = Duration::from_millis(50);
/// The cost of a submission at depth is that of the last of these parts of the queue.
const PARTS: u64 = 4;

pub struct Load {
    pub workload: Workload,
    login: Layout,
    fleet: Rc<Fleet>,
    depth: u64,
    /// With those that are under way.
    submitted: Cell<u64>,
    next_user: Cell<u32>,
    promises_refused: Cell<u64>,
    is_wanted: Cell<bool>,
    handshakes: Semaphore,
}

#[derive(Clone, Copy)]
pub enum Pace {
    /// As fast as the controller accounts for them.
    Full,
    /// By the clock, whether or not it keeps up.
    Steady,
}

pub struct Filled {
    pub jobs: u64,
    pub took: Duration,
    /// The time for each of the last.
    pub each_at_depth: Duration,
}

pub struct Churned {
    pub ends: u64,
    /// The fewest of the ends, the starts and the submissions.
    pub lifecycles: u64,
    pub took: Duration,
    /// Ascending. An end that no launch had followed by the last commit counts with its age.
    pub refills: Vec<Duration>,
    pub refilled_part: f64,
    pub running: usize,
}

impl Load {
    pub fn new(workload: Workload, login: Layout, fleet: Rc<Fleet>, depth: u64) -> Rc<Self> {
        let (submitted, next_user, promises_refused, is_wanted) = Default::default();
        Rc::new(Self {
            workload,
            login,
            fleet,
            depth,
            submitted,
            next_user,
            promises_refused,
            is_wanted,
            handshakes: Semaphore::new(MOST_HANDSHAKES),
        })
    }

    pub fn promises_refused(&self) -> u64 {
        self.promises_refused.get()
    }

    fn waiting(&self) -> u64 {
        self.submitted.get().saturating_sub(self.fleet.started.get())
    }

    pub async fn fill(self: &Rc<Self>) -> Result<Filled> {
        let (began, deep) = (Instant::now(), self.depth - self.depth / PARTS);
        let mut clients = self.start_clients();
        let mut at_depth = (began, 0);
        while !clients.is_empty() {
            if self.waiting() < deep {
                at_depth = (Instant::now(), self.submitted.get());
            }
            let look_again = Duration::from_millis(10);
            if let Ok(Some(done)) = tokio::time::timeout(look_again, clients.join_next()).await {
                done??;
            }
        }
        let jobs = self.submitted.get();
        let each_at_depth = at_depth.0.elapsed().div_f64((jobs - at_depth.1).max(1) as f64);
        Ok(Filled { jobs, took: began.elapsed(), each_at_depth })
    }

    /// Ends jobs until `over` is ready.
    pub async fn churn(
        self: &Rc<Self>,
        pace: Pace,
        over: impl Future<Output = ()>,
    ) -> Result<Churned> {
        let (fleet, began) = (&self.fleet, Instant::now());
        let counts = || [fleet.accounted.get(), fleet.started.get(), self.submitted.get()];
        let before = counts();
        fleet.take_refills();
        self.is_wanted.set(true);
        let mut clients = self.start_clients();
        tokio::select! {
            () = over => {}
            ended = self.end_jobs(pace) => ended?,
            Some(done) = clients.join_next() => done??,
        }
        let (after, took) = (counts(), began.elapsed());
        let [ends, starts, submissions] = std::array::from_fn(|it| after[it] - before[it]);
        self.is_wanted.set(false);
        fleet.news.notify_waiters();
        fleet.until("the last ends to be recorded", |it| it.ending.get() == 0).await?;
        let (mut refills, unfilled) = fleet.take_refills();
        let refilled_part = refills.len() as f64 / (refills.len() + unfilled.len()).max(1) as f64;
        refills.extend(unfilled);
        refills.sort_unstable();
        while let Some(done) = clients.join_next().await {
            done??;
        }
        let (lifecycles, running) = (ends.min(starts).min(submissions), fleet.running());
        Ok(Churned { ends, lifecycles, took, refills, refilled_part, running })
    }

    /// At full speed, with nothing submitted.
    pub async fn end_jobs_for(&self, window: Duration) -> Result<()> {
        tokio::time::timeout(window, self.end_jobs(Pace::Full)).await.unwrap_or(Ok(()))?;
        self.fleet.until("the last ends to be recorded", |it| it.ending.get() == 0).await
    }

    /// It returns only if the controller fails.
    async fn end_jobs(&self, pace: Pace) -> Result<()> {
        let fleet = &self.fleet;
        let at_once = fleet.size().div_ceil(NODES_FOR_EACH_ENDING).min(MOST_ENDING);
        let has_room = |it: &Fleet| it.ending.get() < at_once && it.running() > 0;
        let mut ticks = tokio::time::interval(
            (STEADY_TURNOVER / fleet.size() as u32).min(LONGEST_BETWEEN_ENDS),
        );
        loop {
            match pace {
                Pace::Full => fleet.until("an end to be recorded", has_room).await?,
                Pace::Steady => drop(ticks.tick().await),
            }
            fleet.end_a_job();
        }
    }

    fn start_clients(self: &Rc<Self>) -> JoinSet<Result<()>> {
        let (mut clients, turn) = (JoinSet::new(), Rc::new(Mutex::new(())));
        for _ in 0..CLIENTS.min(self.depth) {
            clients.spawn_local(Rc::clone(self).act_as_users(Rc::clone(&turn)));
        }
        clients
    }

    /// Only the client that has the `turn` watches for room in the queue.
    async fn act_as_users(self: Rc<Self>, turn: Rc<Mutex<()>>) -> Result<()> {
        let longest = (self.depth / u64::from(USERS)).clamp(1, LONGEST_STINT);
        // The first stints differ in length, or all clients would connect at the same moments.
        let mut stint = 1 + u64::from(self.next_user.get()) % longest;
        loop {
            let (user, mut previous) =
                (self.next_user.replace((self.next_user.get() + 1) % USERS), None);
            let mut submitter = None;
            for _ in 0..std::mem::replace(&mut stint, longest) {
                let Some(number) = self.next_number(&turn).await else { return Ok(()) };
                let submitter = match &mut submitter {
                    Some(submitter) => submitter,
                    none => none.insert(self.connect(user).await?),
                };
                previous =
                    Some(self.submit(submitter, self.workload.job(number, user, previous)).await?);
            }
        }
    }

    async fn next_number(&self, turn: &Mutex<()>) -> Option<u64> {
        let _turn = turn.lock().await;
        while self.waiting() >= self.depth {
            self.is_wanted.get().then_some(())?;
            self.fleet.news.notified().await;
        }
        Some(self.take_number())
    }

    pub fn take_number(&self) -> u64 {
        self.submitted.replace(self.submitted.get() + 1)
    }

    pub async fn connect(&self, user: u32) -> Result<Submitter> {
        let (uid, _turn) = (workload::uid(user), self.handshakes.acquire().await?);
        Ok(Submitter::vouched(&self.login, uid, uid.0).await?)
    }

    /// One whose promise is refused goes again without.
    pub async fn submit(&self, submitter: &mut Submitter, mut job: SubmitRequest) -> Result<JobId> {
        loop {
            match submitter.submit(&job).await? {
                Err(it)
                    if it.kind == RefusalKind::CannotPromise
                        && job.submission.promise.is_some() =>
                {
                    job.submission.promise = None;
                    self.promises_refused.update(|it| it + 1);
                }
                verdict => return verdict.map_err(Error::new),
            }
        }
    }

    pub async fn submit_when_served(&self) -> Result<()> {
        let job = self.workload.job(self.take_number(), 0, None);
        self.submit(&mut self.connect(0).await?, job).await.map(drop)
    }
}
