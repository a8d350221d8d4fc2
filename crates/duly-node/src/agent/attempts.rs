//! The attempts that a node knows of, and what each order does to them.
//!
//! An end that the agent itself declares is kept in memory only. The next agent either finds the
//! claim and declares it again, or finds none and knows that the script has never run.

use std::collections::BTreeMap;
use std::io;

use duly_core::Span;
use duly_wire::{Attempt, Cause, Finished, Hello, Launch, Order, OrderKind};
use tokio::task::JoinSet;

use super::AgentConfig;
use super::supervisors::Supervisor;
use crate::control::Instruction;
use crate::spool::{Ended, Spool};

pub struct Attempts {
    config: AgentConfig,
    spool: Spool,
    running: BTreeMap<Attempt, Supervisor>,
    ended: BTreeMap<Attempt, Ended>,
    /// One for each running attempt.
    outcomes: JoinSet<Ended>,
    /// The `as_of` of the newest `Forget`. An older order may be about an attempt that is forgotten.
    forgotten_as_of: u64,
}

impl Attempts {
    pub fn recover(spool: Spool, config: AgentConfig) -> io::Result<Self> {
        let found = spool.attempts()?;
        let mut attempts = Self {
            config,
            spool,
            running: BTreeMap::new(),
            ended: BTreeMap::new(),
            outcomes: JoinSet::new(),
            forgotten_as_of: 0,
        };
        for attempt in found {
            let dir = attempts.spool.attempt(attempt);
            // The rest is read only after this: a supervisor that is dead changes nothing more.
            let supervisor = Supervisor::adopt(&dir)?;
            if !supervisor.was_found_dead() {
                attempts.watch(attempt, supervisor);
            } else if let Ok(ended) = dir.read_result() {
                attempts.ended.insert(attempt, ended);
            } else if dir.is_claimed() {
                attempts.watch(attempt, supervisor);
            } else {
                // Its script has never run, so the controller may order it again.
                attempts.erase(attempt);
            }
        }
        Ok(attempts)
    }

    pub fn hello(&mut self) -> Hello {
        while let Some(Ok(ended)) = self.outcomes.try_join_next() {
            self.record(ended);
        }
        Hello {
            node: self.config.node.clone(),
            running: self.running.keys().copied().collect(),
            ended: self.ended.values().map(report).collect(),
        }
    }

    /// It is safe to cancel.
    pub async fn next_end(&mut self) -> Finished {
        loop {
            match self.outcomes.join_next().await {
                Some(Ok(ended)) => return self.record(ended),
                Some(Err(error)) => tracing::error!("a supervisor is no longer watched: {error}"),
                None => std::future::pending().await,
            }
        }
    }

    /// Returns a result that the controller evidently lacks.
    pub fn obey(&mut self, order: Order) -> Option<Finished> {
        let is_late = order.as_of < self.forgotten_as_of;
        match order.kind {
            OrderKind::Launch(_) if is_late => None,
            OrderKind::Launch(launch) => self.launch(&launch),
            OrderKind::Stop(attempt) if self.running.contains_key(&attempt) => {
                self.tell(attempt, Instruction::Stop);
                None
            }
            OrderKind::Stop(_) if is_late => None,
            // If its launch is still on the way, that finds it ended.
            OrderKind::Stop(attempt) => (self.ended.get(&attempt).map(report))
                .or_else(|| Some(self.record(Ended::bare(attempt, Cause::Stopped, None)))),
            OrderKind::Signal(attempt, signal) => {
                self.tell(attempt, Instruction::Signal(signal));
                None
            }
            OrderKind::Forget(attempt) => {
                self.forgotten_as_of = self.forgotten_as_of.max(order.as_of);
                if self.ended.remove(&attempt).is_some() {
                    self.erase(attempt);
                }
                None
            }
        }
    }

    fn launch(&mut self, launch: &Launch) -> Option<Finished> {
        let attempt = launch.attempt;
        if self.running.contains_key(&attempt) || self.ended.contains_key(&attempt) {
            return self.ended.get(&attempt).map(report);
        }
        match Supervisor::start(&self.config, &self.spool.attempt(attempt), launch) {
            Ok(supervisor) => {
                self.watch(attempt, supervisor);
                None
            }
            Err(note) => Some(self.record(Ended::bare(attempt, Cause::LaunchFailed, Some(note)))),
        }
    }

    fn watch(&mut self, attempt: Attempt, supervisor: Supervisor) {
        tracing::debug!("job {} is supervised", attempt.job);
        self.outcomes.spawn(supervisor.clone().outcome(attempt, self.spool.attempt(attempt)));
        self.running.insert(attempt, supervisor);
    }

    fn tell(&self, attempt: Attempt, instruction: Instruction) {
        if let Some(Err(error)) = self.running.get(&attempt).map(|to| to.tell(instruction)) {
            tracing::warn!("cannot reach the supervisor of job {}: {error}", attempt.job);
        }
    }

    fn record(&mut self, ended: Ended) -> Finished {
        let finished = report(&ended);
        let (job, cause) = (finished.attempt.job, finished.cause);
        match &finished.note {
            Some(note) => tracing::warn!("job {job} has ended ({cause:?}): {note}"),
            None => tracing::debug!("job {job} has ended ({cause:?})"),
        }
        self.running.remove(&finished.attempt);
        self.ended.insert(finished.attempt, ended);
        finished
    }

    fn erase(&self, attempt: Attempt) {
        let dir = self.spool.attempt(attempt);
        if let Err(error) = dir.remove() {
            tracing::warn!("cannot remove {}: {error}", dir.path().display());
        }
    }
}

fn report(ended: &Ended) -> Finished {
    let ago = ended.at.elapsed().unwrap_or_default().as_millis();
    Finished { ago: Span(ago.try_into().unwrap_or(i64::MAX)), ..ended.finished.clone() }
}
