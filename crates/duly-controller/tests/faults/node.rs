//! A model of an agent and its supervisors. Its attempts are on disk, and outlive the agent.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{Ailment, Exit, JobView, Limit, Name, PreemptMode, ShareView, Span, Time};
use duly_wire::{Attempt, Cause, Finished, Hello, Launch, Order, OrderKind, Report};
use duly_wire::{Diagnosis, StopOrder, StopReason};

use crate::economy::{FUSSY, SLOW};
use crate::work::{Habit, Script};

/// From TERM, or from a checkpoint's signal, until the processes are gone.
const DYING: Span = Span::seconds(2);
const BY_SIGNAL: Exit = Exit { code: 0, signal: 10 };

/// One node's part of an attempt.
pub struct Process {
    /// An attempt that was stopped before its launch came has none.
    pub job: Option<JobView>,
    position: usize,
    script: Option<Script>,
    pub limit: Limit,
    grace: Span,
    /// In a slice: when on its clock it is told to save.
    save_at: Option<Span>,
    has_asked_for_requeue: bool,
    /// How it exits when it is stopped.
    last_exit: Exit,
    /// On its clock, before `clock_started`.
    counted: Span,
    /// Absent until it begins, and while it is suspended.
    clock_started: Option<Time>,
    has_begun: bool,
    stopped: Time,
    pub is_suspended: bool,
    pub has_lent_gpus: bool,
    is_to_say_up: bool,
    has_said_up: bool,
    is_reported: bool,
    /// How the node has failed it.
    mishap: Option<Mishap>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mishap {
    Prolog,
    Epilog,
    PowerCut,
}

impl Process {
    fn unlaunched(stopped: Time) -> Self {
        Self {
            job: None,
            position: 0,
            script: None,
            limit: Limit::Unlimited,
            grace: Span::ZERO,
            save_at: None,
            has_asked_for_requeue: false,
            last_exit: Exit { code: 0, signal: 15 },
            counted: Span::ZERO,
            is_to_say_up: false,
            clock_started: None,
            has_begun: false,
            stopped,
            is_suspended: false,
            has_lent_gpus: false,
            has_said_up: false,
            is_reported: false,
            mishap: None,
        }
    }

    fn new(launch: Launch, script: Option<Script>) -> Self {
        let (limit, grace) = (launch.job.request.time_limit(), launch.grace);
        let is_to_say_up = !launch.leads();
        let save_at = launch.job.request.save_after();
        let (job, position) = (Some(launch.job), launch.share as usize);
        Self {
            job,
            position,
            script,
            limit,
            grace,
            save_at,
            is_to_say_up,
            ..Self::unlaunched(Time::MAX)
        }
    }

    /// When on its clock it is told to save for the end of a slice, and what it then does.
    fn told(&self) -> Option<(Span, Habit)> {
        let (script, at) = (self.script?, self.save_at?);
        (at < script.runs).then_some((at, script.when_told))
    }

    fn was_told_by(&self, time: Time) -> bool {
        let shown = self.counted + self.clock_started.map_or(Span::ZERO, |since| time - since);
        self.told().is_some_and(|(at, _)| at <= shown)
    }

    /// A slice never grows, so a new limit is the whole job's.
    fn change_limit(&mut self, limit: Limit, now: Time) {
        if std::mem::replace(&mut self.limit, limit) != limit && !self.was_told_by(now) {
            self.save_at = None;
        }
    }

    /// Whether it has exited with work left to do, as one that is done would.
    fn has_saved(&self) -> bool {
        self.end().1 == Cause::Exited && matches!(self.told(), Some((_, Habit::Saves)))
    }

    /// How it ends if it is left alone, and after how much more time on its clock.
    fn fate(&self) -> Option<(Span, Cause, Exit)> {
        let (total, cause, exit) = match (self.limit, self.script, self.told()) {
            (.., Some((at, Habit::Saves))) => (at + DYING, Cause::Exited, Exit::default()),
            (.., Some((at, Habit::Dies))) => (at, Cause::Exited, BY_SIGNAL),
            (Limit::Finite(limit), script, _) if script.is_none_or(|it| limit < it.runs) => {
                (limit + self.grace, Cause::TimedOut, Exit { code: 0, signal: 9 })
            }
            (_, script, _) => {
                (script?.runs, Cause::Exited, Exit { code: script?.exit_code, signal: 0 })
            }
        };
        Some((Span(total.0 - self.counted.0).max(Span::ZERO), cause, exit))
    }

    pub fn share(&self) -> Option<&ShareView> {
        Some(&self.job.as_ref()?.run.as_ref().unwrap().shares[self.position])
    }

    fn is_alive(&self, now: Time) -> bool {
        self.end().0 > now
    }

    fn end(&self) -> (Time, Cause, Exit) {
        let own = self.clock_started.zip(self.fate());
        let cause = match self.mishap {
            Some(Mishap::Prolog) => Cause::LaunchFailed,
            Some(Mishap::PowerCut) => Cause::Lost,
            Some(Mishap::Epilog) | None => Cause::Stopped,
        };
        own.map(|(since, (left, cause, exit))| (since + left, cause, exit))
            .filter(|(at, ..)| *at <= self.stopped)
            .unwrap_or((self.stopped, cause, self.last_exit))
    }

    /// Brings its clock in line with whether it runs.
    fn set_clock(&mut self, now: Time) {
        self.counted = self.counted + self.clock_started.map_or(Span::ZERO, |since| now - since);
        self.clock_started = (self.has_begun && !self.is_suspended).then_some(now);
    }

    fn stop(&mut self, order: StopOrder, now: Time) {
        let checkpoints = !self.is_suspended
            && matches!(order.reason, StopReason::Preempted { mode: PreemptMode::Checkpoint, .. });
        let is_moved = !self.is_suspended && matches!(order.reason, StopReason::Moved { .. });
        let habit =
            self.script.filter(|_| is_moved && self.stopped == Time::MAX).map(|it| it.when_told);
        match habit {
            Some(Habit::Saves | Habit::Requeues) => self.last_exit = Exit::default(),
            Some(Habit::Dies) => self.last_exit = BY_SIGNAL,
            Some(Habit::Ignores) | None => {}
        }
        let is_quick = checkpoints || habit.is_some_and(|it| it != Habit::Ignores);
        let grace = if is_quick { Span::ZERO } else { order.grace };
        self.stopped = self.stopped.min(now + grace + DYING);
    }
}

pub struct Node {
    pub name: Name,
    is_slow: bool,
    pub attempts: BTreeMap<Attempt, Process>,
    /// Every launch that started a supervisor, with the script if it was to run here.
    pub starts: Vec<(Attempt, Option<Script>)>,
    /// The attempts that saved at the end of a slice, and exited.
    pub saves: BTreeSet<Attempt>,
    /// The attempts that reached their time limit here.
    pub timeouts: Vec<Attempt>,
    /// The attempts whose resources the controller knowingly gives away while they may be in use.
    pub excused: BTreeSet<Attempt>,
    /// The attempts for which an order to stop is on its way here, or has come.
    pub doomed: BTreeSet<Attempt>,
    /// The attempts of which it was asked whether they are up.
    pub confirmations: BTreeSet<Attempt>,
    /// The attempts that it has failed.
    pub failed: BTreeSet<Attempt>,
    /// What befalls the next launch.
    pub next_mishap: Option<Mishap>,
    /// Until then it cannot reach the controller.
    pub cut_off_until: Time,
    /// Until then its health check fails.
    pub sick_until: Time,
    said_sick: bool,
    forgotten_as_of: u64,
}

impl Node {
    pub fn new(node: &duly_core::Node) -> Self {
        let (starts, timeouts) = (Vec::new(), Vec::new());
        Self {
            name: node.name.clone(),
            is_slow: node.hardware.as_deref() == Some(SLOW),
            saves: BTreeSet::new(),
            attempts: BTreeMap::new(),
            starts,
            timeouts,
            excused: BTreeSet::new(),
            doomed: BTreeSet::new(),
            confirmations: BTreeSet::new(),
            failed: BTreeSet::new(),
            next_mishap: None,
            cut_off_until: Time::MIN,
            sick_until: Time::MIN,
            said_sick: false,
            forgotten_as_of: 0,
        }
    }

    pub fn crash_agent(&mut self) {
        self.forgotten_as_of = 0;
        self.attempts
            .values_mut()
            .for_each(|it| it.is_to_say_up = it.job.is_some() && it.script.is_none());
    }

    pub fn lose_power(&mut self, now: Time) {
        for (attempt, process) in self.attempts.iter_mut().filter(|(_, it)| it.is_alive(now)) {
            (process.stopped, process.mishap) = (now, Some(Mishap::PowerCut));
            self.failed.insert(*attempt);
        }
        self.crash_agent();
    }

    /// The attempts whose scripts have just saved, and now ask to be requeued.
    pub fn requeues(&mut self, now: Time) -> Vec<Attempt> {
        let asks = |(attempt, it): (&Attempt, &mut Process)| {
            let is_due = it.told()?.1 == Habit::Requeues && it.is_alive(now) && it.was_told_by(now);
            (is_due && !std::mem::replace(&mut it.has_asked_for_requeue, true)).then_some(*attempt)
        };
        self.attempts.iter_mut().filter_map(asks).collect()
    }

    fn diagnosis(&mut self, now: Time) -> Diagnosis {
        self.said_sick = now < self.sick_until;
        Diagnosis { ailment: Ailment::Check, reason: self.said_sick.then(|| "sick".into()) }
    }

    /// What the controller answers for.
    pub fn counted(&self, now: Time) -> impl Iterator<Item = (Attempt, &Process)> {
        self.alive(now).filter(|(attempt, _)| !self.excused.contains(attempt))
    }

    pub fn alive(&self, now: Time) -> impl Iterator<Item = (Attempt, &Process)> {
        self.attempts.iter().filter(move |(_, it)| it.is_alive(now)).map(|(id, it)| (*id, it))
    }

    pub fn hello(&mut self, now: Time) -> Hello {
        for process in self.attempts.values_mut() {
            (process.has_said_up, process.is_reported) = (false, false);
        }
        let running = self.alive(now).map(|(attempt, _)| attempt).collect();
        let diagnoses = vec![self.diagnosis(now)];
        Hello { node: self.name.clone(), running, diagnoses, ended: self.ends(now), hardware: None }
    }

    pub fn news(&mut self, now: Time) -> Vec<Report> {
        let mut reports: Vec<_> = self.ends(now).into_iter().map(Report::Finished).collect();
        for (attempt, process) in &mut self.attempts {
            if process.is_to_say_up && process.is_alive(now) && !process.has_said_up {
                process.has_said_up = true;
                reports.push(Report::Up(*attempt));
            }
        }
        if self.said_sick != (now < self.sick_until) {
            reports.push(Report::Diagnosis(self.diagnosis(now)));
        }
        reports
    }

    fn ends(&mut self, now: Time) -> Vec<Finished> {
        let ended = self.attempts.iter_mut().filter(|(_, it)| !it.is_alive(now) && !it.is_reported);
        let report = |(&attempt, process): (&Attempt, &mut Process)| {
            process.is_reported = true;
            let (at, cause, exit) = process.end();
            self.timeouts.extend((cause == Cause::TimedOut).then_some(attempt));
            self.saves.extend(process.has_saved().then_some(attempt));
            let ailment = match process.mishap {
                Some(Mishap::Prolog) => Some(Ailment::Prolog),
                Some(Mishap::Epilog) => Some(Ailment::Epilog),
                Some(Mishap::PowerCut) | None => None,
            };
            let diagnosis =
                ailment.map(|ailment| Diagnosis { ailment, reason: Some("hook".into()) });
            Finished {
                attempt,
                ago: now - at,
                cause,
                exit,
                diagnosis,
                usage: None,
                note: None,
                memory_kills: None,
                gpu_excess: None,
                was_told_to_save: process.was_told_by(at),
                step_ends: Vec::new(),
                container_digest: None,
                extras: None,
                totals: None,
            }
        };
        ended.map(report).collect()
    }

    pub fn obey(&mut self, order: Order, now: Time) {
        match order.kind {
            OrderKind::Launch(launch) if order.as_of >= self.forgotten_as_of => {
                self.launch(*launch, now)
            }
            OrderKind::Launch(_) | OrderKind::Signal(..) | OrderKind::Examine(_) => {}
            OrderKind::Limit(attempt, limit) => {
                self.change(attempt, now, |it| it.change_limit(limit, now))
            }
            OrderKind::Confirm(attempt) => {
                self.confirmations.insert(attempt);
                self.change(attempt, now, |it| (it.is_to_say_up, it.has_said_up) = (true, false));
            }
            OrderKind::Begin(attempt) => self.change(attempt, now, |it| it.has_begun = true),
            OrderKind::Stop(attempt, order) => {
                self.attempts.entry(attempt).or_insert_with(|| Process::unlaunched(now));
                self.change(attempt, now, |it| it.stop(order, now));
            }
            OrderKind::Suspend(attempt, hooks) => self.change(attempt, now, |it| {
                it.has_lent_gpus |= !it.is_suspended && hooks.is_some();
                it.is_suspended = true;
            }),
            OrderKind::Resume(attempt) => self.change(attempt, now, |it| {
                (it.is_suspended, it.has_lent_gpus) = (false, false);
            }),
            OrderKind::Forget(attempt) => {
                let runs = self.attempts.remove(&attempt).is_some_and(|it| it.is_alive(now));
                assert!(!runs, "{attempt:?} is forgotten as it runs");
                self.forgotten_as_of = self.forgotten_as_of.max(order.as_of);
            }
        }
    }

    fn launch(&mut self, launch: Launch, now: Time) {
        let attempt = launch.attempt;
        if self.attempts.contains_key(&attempt) {
            return;
        }
        let script = launch.leads().then(|| {
            let (whole, saved) =
                (Script::decode(&launch.script), launch.job.request.course().saved);
            let is_slowed = self.is_slow && *launch.job.spec.name == *FUSSY;
            let runs = if is_slowed { Span(4 * whole.runs.0) } else { whole.runs };
            Script { runs: Span(runs.0 - saved.0).max(Span(1)), ..whole }
        });
        let mut process = Process::new(launch, script);
        process.mishap = self.next_mishap.take();
        if process.mishap == Some(Mishap::Prolog) {
            process.stopped = now;
            self.failed.insert(attempt);
            self.attempts.insert(attempt, process);
            return;
        }
        assert_eq!(process.share().unwrap().node, self.name);
        self.starts.push((attempt, script));
        self.attempts.insert(attempt, process);
        self.change(attempt, now, |it| it.has_begun = script.is_some());
    }

    fn change(&mut self, attempt: Attempt, now: Time, change: impl FnOnce(&mut Process)) {
        if let Some(process) = self.attempts.get_mut(&attempt).filter(|it| it.is_alive(now)) {
            change(process);
            process.set_clock(now);
        }
    }
}
