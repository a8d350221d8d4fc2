//! A model of an agent and its supervisors. Its attempts are on disk, and outlive the agent.

use std::collections::BTreeMap;

use duly_core::{Exit, JobView, Limit, Name, Span, Time};
use duly_wire::{Attempt, Cause, Finished, Hello, Order, OrderKind};

use crate::work::Script;

pub struct Process {
    /// An attempt that was stopped before its launch came has none.
    pub job: Option<JobView>,
    pub ends: Time,
    pub cause: Cause,
    pub exit: Exit,
    is_reported: bool,
}

pub struct Node {
    pub name: Name,
    pub attempts: BTreeMap<Attempt, Process>,
    /// Every launch that started a process, with its script.
    pub starts: Vec<(Attempt, Script)>,
    forgotten_as_of: u64,
}

impl Node {
    pub fn new(name: Name) -> Self {
        Self { name, attempts: BTreeMap::new(), starts: Vec::new(), forgotten_as_of: 0 }
    }

    pub fn crash_agent(&mut self) {
        self.forgotten_as_of = 0;
    }

    pub fn hello(&mut self, now: Time) -> Hello {
        self.attempts.values_mut().for_each(|process| process.is_reported = false);
        let running =
            self.attempts.iter().filter(|(_, it)| it.ends > now).map(|(attempt, _)| *attempt);
        Hello { node: self.name.clone(), running: running.collect(), ended: self.news(now) }
    }

    pub fn news(&mut self, now: Time) -> Vec<Finished> {
        let ended = self.attempts.iter_mut().filter(|(_, it)| it.ends <= now && !it.is_reported);
        let report = |(attempt, process): (&Attempt, &mut Process)| {
            process.is_reported = true;
            let Process { ends, cause, exit, .. } = *process;
            Finished { attempt: *attempt, ago: now - ends, cause, exit, usage: None, note: None }
        };
        ended.map(report).collect()
    }

    pub fn obey(&mut self, order: Order, now: Time) {
        let stopped = |job, ends| Process {
            job,
            ends,
            cause: Cause::Stopped,
            exit: Exit { code: 0, signal: 15 },
            is_reported: false,
        };
        match order.kind {
            OrderKind::Launch(launch) => {
                if order.as_of < self.forgotten_as_of || self.attempts.contains_key(&launch.attempt)
                {
                    return;
                }
                let script = Script::decode(&launch.script);
                let (ends, cause, exit) = match launch.job.request.time_limit() {
                    Limit::Finite(limit) if limit < script.runs => {
                        (now + limit + launch.grace, Cause::TimedOut, Exit { code: 0, signal: 9 })
                    }
                    _ => (
                        now + script.runs,
                        Cause::Exited,
                        Exit { code: script.exit_code, signal: 0 },
                    ),
                };
                self.starts.push((launch.attempt, script));
                let process =
                    Process { job: Some(launch.job), ends, cause, exit, is_reported: false };
                self.attempts.insert(launch.attempt, process);
            }
            OrderKind::Stop(attempt) => {
                let process = self.attempts.entry(attempt).or_insert_with(|| stopped(None, now));
                let gone = now + Span::seconds(2);
                if process.ends > gone {
                    *process = stopped(process.job.take(), gone);
                }
            }
            OrderKind::Signal(..) => {}
            OrderKind::Forget(attempt) => {
                let forgotten = self.attempts.remove(&attempt);
                assert!(
                    forgotten.is_none_or(|it| it.ends <= now),
                    "{attempt:?} is forgotten as it runs"
                );
                self.forgotten_as_of = self.forgotten_as_of.max(order.as_of);
            }
        }
    }
}
