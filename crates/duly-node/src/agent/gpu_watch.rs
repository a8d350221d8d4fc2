//! Telling the supervisors of jobs on shared GPUs which processes hold those GPUs' memory.
//!
//! It has a thread of its own, so it needs neither the controller nor telemetry. A supervisor cannot
//! ask NVML itself: it forks, and so must keep to one thread.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use duly_wire::{Attempt, Gpu, Launch};

use crate::control::{self, GpuHolder, Instruction};
use crate::hardware::GpuLoads;
use crate::spool::Spool;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);
const LOOKS_IN_A_GRACE: u32 = 4;

#[derive(Default)]
pub struct GpuWatch(Option<Sender<Watched>>);

struct Watched {
    attempt: Attempt,
    gpu: u32,
    interval: Duration,
}

struct Watcher {
    spool: Spool,
    loads: GpuLoads,
    jobs: Vec<Watched>,
    /// Whether NVML failed in the last round, so that this is logged once.
    is_blind: bool,
}

impl GpuWatch {
    /// It takes up the attempts that an earlier agent launched.
    pub fn start(spool: &Spool, gpus: &[Gpu]) -> Self {
        let (sender, arrivals) = mpsc::channel();
        let (spool, loads) = (spool.clone(), GpuLoads::of(gpus));
        let watcher = Watcher { spool, loads, jobs: Vec::new(), is_blind: false };
        let thread = thread::Builder::new().name("gpu-memory".into());
        if let Err(error) = thread.spawn(move || watcher.run(&arrivals)) {
            tracing::warn!("jobs are not kept to their shares of GPU memory: {error}");
        }
        Self(Some(sender))
    }

    pub fn add(&self, launch: &Launch) {
        if let Some((sender, job)) = self.0.as_ref().zip(Watched::of(launch)) {
            // The lack of a thread has been logged.
            let _ = sender.send(job);
        }
    }
}

impl Watched {
    fn of(launch: &Launch) -> Option<Self> {
        let rule = launch.enforcement.gpu_memory.filter(|_| launch.declared.is_some())?;
        let share = launch.own_share().filter(|share| share.gpu_share.is_some())?;
        let grace = Duration::from_millis(rule.grace.0.try_into().unwrap_or(0));
        let interval = (grace / LOOKS_IN_A_GRACE).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
        Some(Self { attempt: launch.attempt, gpu: share.gpus.iter().next()?, interval })
    }
}

impl Watcher {
    fn run(mut self, arrivals: &Receiver<Watched>) {
        let earlier = self.spool.attempts().into_iter().flatten();
        let launches = earlier.filter_map(|it| self.spool.attempt(it).read_launch().ok());
        self.jobs = launches.filter_map(|launch| Watched::of(&launch)).collect();
        let mut last = Instant::now();
        loop {
            let arrival = match self.jobs.iter().map(|job| job.interval).min() {
                Some(interval) => arrivals.recv_timeout(interval.saturating_sub(last.elapsed())),
                None => arrivals.recv().map_err(RecvTimeoutError::from),
            };
            match arrival {
                Ok(job) => self.jobs.push(job),
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {
                    self.look();
                    last = Instant::now();
                }
            }
        }
    }

    /// It also forgets the jobs whose supervisors are gone.
    fn look(&mut self) {
        let mut news = BTreeMap::new();
        self.jobs.retain(|job| {
            let fifo = match control::connect(&self.spool.attempt(job.attempt).control()) {
                Ok(Some(fifo)) => fifo,
                other => return other.is_err(),
            };
            let holders = news.entry(job.gpu).or_insert_with(|| self.loads.holders(job.gpu));
            // Readings must not fill the FIFO of a busy supervisor, and crowd out a stop.
            let is_heard = rustix::io::ioctl_fionread(&fifo).is_ok_and(|unread| unread == 0);
            if let (Ok(holders), true) = (holders, is_heard) {
                let _ = Instruction::GpuHolders(largest(holders)).send(&fifo);
            }
            true
        });
        let trouble = news.iter().find_map(|(gpu, it)| Some((gpu, it.as_ref().err()?)));
        if let Some((gpu, error)) = trouble.filter(|_| !self.is_blind) {
            tracing::warn!("the shares of GPU {gpu}'s memory are not watched: NVML: {error}");
        }
        self.is_blind = trouble.is_some();
    }
}

fn largest(holders: &BTreeMap<u32, u64>) -> Vec<GpuHolder> {
    let holder =
        |(&pid, &mib): (_, &u64)| GpuHolder { pid, mib: mib.try_into().unwrap_or(u32::MAX) };
    let mut all = Vec::from_iter(holders.iter().map(holder));
    all.sort_by_key(|it| Reverse(it.mib));
    all.truncate(GpuHolder::MOST);
    all
}
