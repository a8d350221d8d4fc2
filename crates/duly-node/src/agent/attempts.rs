//! The attempts that a node knows of, and what each order does to them.
//!
//! An end that the agent itself declares is kept in memory only. The next agent either finds the
//! claim and declares it again, or finds none and knows that the script has never run.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::time::Duration;

use duly_core::{Ailment, Name, Span};
use duly_wire::step::server::probe;
use duly_wire::{Attempt, Cause, Finished, Hello, Launch, Order, OrderKind, Report};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::task::JoinSet;

use super::AgentConfig;
use super::checks::Checks;
use super::diagnoses::{Diagnoses, Teller};
use super::gpu_watch::GpuWatch;
use super::sampler::Sampler;
use super::supervisors::Supervisor;
use crate::control::Instruction;
use crate::launcher::unreleased;
use crate::spool::{Ended, Spool};
use crate::stuck;

/// How long other jobs wait for a suspension. It is longer than a hook may take.
const SUSPENSION_PATIENCE: Duration = Duration::from_secs(72);

pub struct Attempts {
    config: AgentConfig,
    spool: Spool,
    /// For the greeting, on a real host.
    pub hardware: Option<duly_wire::Hardware>,
    pub sampler: Sampler,
    pub gpu_watch: GpuWatch,
    running: BTreeMap<Attempt, Supervisor>,
    /// Those of the running ones whose supervisor has answered. The script's is asked only on an order.
    up: BTreeSet<Attempt>,
    ended: BTreeMap<Attempt, Ended>,
    /// Those of the running ones that have an early result. To the controller they have ended.
    stuck: BTreeMap<Attempt, Name>,
    checks: Checks,
    teller: Teller,
    awaited: JoinSet<News>,
    /// How many suspensions are under way.
    suspensions: usize,
    /// The orders that wait for those, and any later ones about the same attempts.
    held: Vec<OrderKind>,
    reports: VecDeque<Report>,
    /// The `as_of` of the newest `Forget`. An older order may be about an attempt that is forgotten.
    forgotten_as_of: u64,
}

/// What a supervisor has done.
#[expect(clippy::large_enum_variant, reason = "most are ends, which a box would only slow")]
enum News {
    CameUp(Attempt, io::Result<()>),
    Suspended,
    Ended(Ended),
    /// One of them has left an early result, or word of its release.
    Rang(pipe::Receiver),
}

impl Attempts {
    pub fn recover(spool: Spool, config: AgentConfig) -> io::Result<Self> {
        let found = spool.attempts()?;
        let checks = Checks::start(&config, &spool);
        let bell = stuck::open_bell(spool.path()).and_then(pipe::Receiver::from_file);
        let mut attempts = Self {
            teller: checks.diagnoses.teller(),
            checks,
            stuck: BTreeMap::new(),
            config,
            spool,
            hardware: None,
            sampler: Sampler::default(),
            gpu_watch: GpuWatch::default(),
            running: BTreeMap::new(),
            up: BTreeSet::new(),
            ended: BTreeMap::new(),
            awaited: JoinSet::new(),
            suspensions: 0,
            held: Vec::new(),
            reports: VecDeque::new(),
            forgotten_as_of: 0,
        };
        for attempt in found {
            let dir = attempts.spool.attempt(attempt);
            // The rest is read only after this: a supervisor that is dead changes nothing more.
            let supervisor = Supervisor::adopt(&dir)?;
            if !supervisor.was_found_dead() {
                attempts.watch(attempt, supervisor);
            } else if let Some(mut ended) =
                dir.read_result().ok().filter(|it| stuck::reason(it).is_none())
            {
                attempts.sampler.readings.close(&mut ended);
                attempts.ended.insert(attempt, ended);
            } else if dir.is_claimed() {
                attempts.watch(attempt, supervisor);
            } else {
                // Its script has never run, so the controller may order it again.
                attempts.erase(attempt);
            }
        }
        attempts.find_stuck();
        match bell {
            Ok(bell) => attempts.listen(bell),
            Err(error) => tracing::warn!("an unkillable process will go unnoticed: {error}"),
        }
        Ok(attempts)
    }

    pub fn diagnoses(&self) -> Diagnoses {
        self.checks.diagnoses.clone()
    }

    fn listen(&mut self, mut bell: pipe::Receiver) {
        self.awaited.spawn(async move {
            if !matches!(bell.read(&mut [0; 256]).await, Ok(1..)) {
                std::future::pending::<()>().await;
            }
            News::Rang(bell)
        });
    }

    fn find_stuck(&mut self) {
        for &attempt in self.running.keys() {
            if let Ok(mut ended) = self.spool.attempt(attempt).read_result()
                && let Some(reason) = stuck::reason(&ended)
                && self.stuck.insert(attempt, reason.clone()).is_none()
            {
                // A stop that has a note would be taken for the node's own doing.
                ended.finished.note.take_if(|_| ended.finished.cause == Cause::Stopped);
                ended.finished.diagnosis = None;
                self.up.remove(&attempt);
                self.reports.push_back(Report::Finished(report(&ended)));
                self.ended.insert(attempt, ended);
            }
        }
        self.diagnose_stuck();
    }

    fn diagnose_stuck(&self) {
        let reason = self.stuck.values().next().map(ToString::to_string);
        // Only a release ends the processes that a launch layer runs.
        let held = || self.running.keys().find_map(|it| unreleased(&self.spool.attempt(*it)));
        self.diagnoses().set(Ailment::Unkillable, reason.or_else(held));
    }

    /// Drops the held orders: the controller repeats those that still stand.
    pub fn hello(&mut self) -> Hello {
        self.held.clear();
        // No order of an earlier link can come now, and this journal may be a restored, shorter one.
        self.forgotten_as_of = 0;
        while let Some(Ok(news)) = self.awaited.try_join_next() {
            self.take_in(news);
        }
        self.reports = self.up.iter().copied().map(Report::Up).collect();
        Hello {
            node: self.config.node.clone(),
            running: self
                .running
                .keys()
                .filter(|it| !self.stuck.contains_key(it))
                .copied()
                .collect(),
            diagnoses: self.teller.all(),
            hardware: self.hardware.clone(),
            ended: self.ended.values().map(report).collect(),
        }
    }

    /// It is safe to cancel.
    pub async fn next_report(&mut self) -> Report {
        loop {
            if let Some(report) = self.sampler.take_report() {
                return report;
            }
            // A node is drained before it frees resources, and opened only after all its other news.
            let unsaid = self.teller.next_unsaid(!self.reports.is_empty()).map(Report::Diagnosis);
            if let Some(report) = unsaid.or_else(|| self.reports.pop_front()) {
                return report;
            }
            tokio::select! {
                Some(news) = self.awaited.join_next() => match news {
                    Ok(news) => self.take_in(news),
                    Err(error) => tracing::error!("a supervisor is no longer watched: {error}"),
                },
                () = self.teller.changed() => {}
                news = self.sampler.advance(&self.spool, &self.running) => {
                    news.into_iter().for_each(|(to, it)| self.tell(to, Instruction::Gpus(it)));
                }
            }
        }
    }

    fn take_in(&mut self, news: News) {
        match news {
            News::CameUp(attempt, Ok(())) if self.running.contains_key(&attempt) => {
                self.up.insert(attempt);
                self.reports.push_back(Report::Up(attempt));
            }
            // Its end is reported instead.
            News::CameUp(..) => {}
            News::Suspended => {
                self.suspensions -= 1;
                std::mem::take(&mut self.held).into_iter().for_each(|it| self.carry_out(it));
            }
            News::Ended(ended) => self.record(ended),
            News::Rang(bell) => {
                self.find_stuck();
                self.listen(bell);
            }
        }
    }

    pub fn obey(&mut self, order: Order) {
        let is_late = order.as_of < self.forgotten_as_of;
        match order.kind {
            OrderKind::Launch(_) if is_late => {}
            OrderKind::Stop(attempt, _) if is_late && !self.running.contains_key(&attempt) => {}
            OrderKind::Forget(_) => {
                self.forgotten_as_of = self.forgotten_as_of.max(order.as_of);
                self.carry_out(order.kind);
            }
            kind => self.carry_out(kind),
        }
    }

    fn carry_out(&mut self, order: OrderKind) {
        let Some(attempt) = subject(&order) else {
            if let OrderKind::Examine(examination) = order {
                self.sampler.follow(&examination);
                self.checks.examine(*examination);
            }
            return;
        };
        let is_behind = self.held.iter().any(|held| subject(held) == Some(attempt));
        match order {
            OrderKind::Stop(_, order) => {
                self.held.retain(|held| subject(held) != Some(attempt));
                if self.running.contains_key(&attempt) {
                    self.tell(attempt, Instruction::Stop(order));
                } else if !self.report_again(attempt) {
                    // If its launch is still on the way, that finds it ended.
                    self.record(Ended::bare(attempt, Cause::Stopped, None));
                }
            }
            OrderKind::Forget(_) => {
                self.held.retain(|held| subject(held) != Some(attempt));
                if !self.stuck.contains_key(&attempt) && self.ended.remove(&attempt).is_some() {
                    self.erase(attempt);
                }
            }
            _ if is_behind => self.held.push(order),
            OrderKind::Launch(_) | OrderKind::Resume(_) if self.suspensions > 0 => {
                self.held.push(order);
            }
            OrderKind::Launch(launch) => self.launch(&launch),
            OrderKind::Begin(_) => self.tell(attempt, Instruction::Begin),
            OrderKind::Suspend(_, hooks) => {
                self.tell(attempt, Instruction::Suspend(hooks));
                self.suspensions += 1;
                let dir = self.spool.attempt(attempt);
                self.awaited.spawn_blocking(move || {
                    // A supervisor that is gone, or silent, is no reason to wait any longer.
                    let _ = probe(dir.path(), Some(SUSPENSION_PATIENCE));
                    News::Suspended
                });
            }
            OrderKind::Resume(_) => self.tell(attempt, Instruction::Resume),
            OrderKind::Signal(_, signal) => self.tell(attempt, Instruction::Signal(signal)),
            OrderKind::Limit(_, limit) => self.tell(attempt, Instruction::Limit(limit)),
            OrderKind::Confirm(_) if self.running.contains_key(&attempt) => self.await_up(attempt),
            OrderKind::Confirm(_) | OrderKind::Examine(_) => {}
        }
    }

    fn launch(&mut self, launch: &Launch) {
        let attempt = launch.attempt;
        if self.running.contains_key(&attempt) || self.report_again(attempt) {
            return;
        }
        match Supervisor::start(&self.config, &self.spool.attempt(attempt), launch) {
            Ok(supervisor) => {
                self.sampler.readings.open(attempt);
                self.gpu_watch.add(launch);
                self.watch(attempt, supervisor);
            }
            Err(note) => self.record(Ended::bare(attempt, Cause::LaunchFailed, Some(note))),
        }
    }

    fn watch(&mut self, attempt: Attempt, supervisor: Supervisor) {
        let (job, node) = (attempt.job.0, &*self.config.node);
        tracing::info!(event = "job_supervised", job, node, "a job has a supervisor here");
        let dir = self.spool.attempt(attempt);
        let outcome = supervisor.clone().outcome(attempt, dir.clone(), self.config.layout.clone());
        self.awaited.spawn(async { News::Ended(outcome.await) });
        self.running.insert(attempt, supervisor);
        if !dir.script().exists() {
            self.await_up(attempt);
        }
    }

    fn await_up(&mut self, attempt: Attempt) {
        let dir = self.spool.attempt(attempt);
        self.awaited.spawn_blocking(move || News::CameUp(attempt, probe(dir.path(), None)));
    }

    fn tell(&self, attempt: Attempt, instruction: Instruction) {
        if let Some(Err(error)) = self.running.get(&attempt).map(|to| to.tell(&instruction)) {
            let (job, node) = (attempt.job.0, &*self.config.node);
            tracing::warn!(
                event = "supervisor_lost",
                job,
                node,
                "cannot reach a supervisor: {error}"
            );
        }
    }

    /// The controller evidently lacks the result. Returns whether there is one.
    fn report_again(&mut self, attempt: Attempt) -> bool {
        let ended = self.ended.get(&attempt);
        self.reports.extend(ended.map(report).map(Report::Finished));
        ended.is_some()
    }

    fn record(&mut self, mut ended: Ended) {
        self.sampler.readings.close(&mut ended);
        let finished = report(&ended);
        let (job, node, cause) = (finished.attempt.job.0, &*self.config.node, finished.cause);
        match finished.note.as_deref() {
            Some(note) => {
                tracing::warn!(event = "job_left", job, node, ?cause, note, "a job is over here")
            }
            None => tracing::info!(event = "job_left", job, node, ?cause, "a job is over here"),
        }
        self.checks.look_after_job(matches!(cause, Cause::LaunchFailed | Cause::Lost));
        self.stuck.remove(&finished.attempt);
        self.running.remove(&finished.attempt);
        if self.checks.diagnoses.has(Ailment::Unkillable) {
            self.diagnose_stuck();
        }
        self.up.remove(&finished.attempt);
        self.ended.insert(finished.attempt, ended);
        self.reports.push_back(Report::Finished(finished));
    }

    fn erase(&self, attempt: Attempt) {
        let dir = self.spool.attempt(attempt);
        if let Err(error) = dir.remove() {
            tracing::warn!("cannot remove {}: {error}", dir.path().display());
        }
    }
}

fn subject(order: &OrderKind) -> Option<Attempt> {
    match order {
        OrderKind::Examine(_) => None,
        OrderKind::Launch(launch) => Some(launch.attempt),
        OrderKind::Begin(attempt)
        | OrderKind::Stop(attempt, _)
        | OrderKind::Suspend(attempt, _)
        | OrderKind::Resume(attempt)
        | OrderKind::Signal(attempt, _)
        | OrderKind::Limit(attempt, _)
        | OrderKind::Confirm(attempt)
        | OrderKind::Forget(attempt) => Some(*attempt),
    }
}

fn report(ended: &Ended) -> Finished {
    let ago = ended.at.elapsed().unwrap_or_default().as_millis();
    Finished {
        ago: Span(ago.try_into().unwrap_or(i64::MAX)),
        totals: None,
        ..ended.finished.clone()
    }
}
