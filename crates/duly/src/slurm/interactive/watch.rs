//! Seeing a step's tasks to their end: their exits, signals for them, and the reasons to stop them.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use duly_core::{
    Ending, Exit, JobId, JobView, Name, Outcome, Phase, PreemptMode, Span, Step, TaskSet,
};
use duly_slurm::srun::{Conduct, Interrupt, MpiType, Placed, Srun, words};
use duly_slurm::{DueTo, preemption_notice};
use duly_wire::step::{Request, TaskExit};
use duly_wire::{StopOrder, StopReason};
use nix::sys::signal::Signal;

use super::allocation::Desk;
use super::inbox::{Closing, News};
use super::launch::{Launched, Member};
use super::tally::{Tally, cancelled, worse};
use super::tty::{RawTerminal, window_size};
use crate::slurm::session;

/// Tasks that fail within this time share a line. News of a job's stop comes within it too.
const SETTLING: Duration = Duration::from_millis(200);
/// A second Ctrl-C within this time stops the step.
const DOUBLE_PRESS: Duration = Duration::from_secs(1);
const FAILED: Exit = Exit { code: 1, signal: 0 };

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    ReportFailures,
    /// This command has had TERM or HUP. If its job is being stopped, so have the tasks.
    PassOn(u8),
    TimeLimit,
    Stragglers,
    Kill,
}

pub struct Watch<'a> {
    desk: &'a mut Desk,
    conduct: &'a Conduct,
    /// Between TERM and KILL.
    grace: Span,
    /// Those of the first component, which speaks for all.
    job: &'a JobView,
    step: &'a Step,
    /// Those that have not closed their links.
    open: BTreeMap<usize, Member>,
    terminal: Option<RawTerminal>,
    timers: BTreeMap<Timer, Instant>,
    /// By node, exit code and signal.
    unreported: BTreeMap<(Name, u8, u8), TaskSet>,
    last_reported: Option<Exit>,
    exited: TaskSet,
    /// One for each component.
    tallies: Vec<Tally>,
    /// Set once the step is being stopped.
    outcome: Option<Outcome>,
    last_interrupt: Option<Instant>,
    /// Set in a preemption's grace time, which begins with TERM for the steps.
    preempted_by: Option<JobId>,
    /// Whether the job is this command's own, so that nothing else speaks for it.
    owns_job: bool,
    mpi: MpiType,
    /// From a rank that has aborted the step.
    abort_code: Option<u8>,
}

impl<'a> Watch<'a> {
    pub fn new(
        desk: &'a mut Desk,
        srun: &'a Srun,
        grace: Span,
        placed: &'a [Placed],
        Launched { members, terminal, mpi }: Launched,
    ) -> Self {
        let (timers, unreported, exited, outcome, last_interrupt) = Default::default();
        Self {
            desk,
            conduct: &srun.conduct,
            grace,
            job: &placed[0].job,
            step: &placed[0].step,
            open: members.into_iter().enumerate().collect(),
            terminal,
            timers,
            unreported,
            last_reported: None,
            exited,
            tallies: vec![Tally::default(); placed.len()],
            outcome,
            last_interrupt,
            preempted_by: None,
            owns_job: srun.job.is_none(),
            mpi,
            abort_code: None,
        }
    }

    /// Gives the command's exit, and each component's ending.
    pub fn run(mut self) -> (Exit, Vec<Ending>) {
        if let Some(limit) = self.conduct.time_limit {
            self.set(Timer::TimeLimit, duration(limit));
        }
        while !self.open.is_empty() {
            let next = self.timers.iter().map(|(timer, at)| (*at, *timer)).min();
            match (self.desk.inbox.next(next.map(|(at, _)| at)), next) {
                (Some(News::Signal(signal)), _) => self.signalled(signal),
                (Some(News::Exited { node, task }), _) => self.task_exited(node, &task),
                (Some(News::Closed { node, cause }), _) => self.closed(node, cause),
                (Some(News::Stopping(order)), _) => self.job_stopping(order),
                (Some(News::Message(text)), _) if self.owns_job => {
                    self.say(format!("srun: {text}"))
                }
                (Some(News::OutputFailed(error)), _) => self.output_failed(&error),
                (Some(News::Aborted { code, message }), _) => self.aborted(code, &message),
                (None, Some((_, timer))) => self.ring(timer),
                _ => {}
            }
        }
        self.report_failures();
        let worst = self.tallies.iter().map(|tally| tally.worst).fold(Exit::default(), worse);
        // As under Slurm, only PMIx passes an abort's code on.
        let aborted = self.abort_code.filter(|_| self.mpi == MpiType::Pmix);
        let endings = self.tallies.iter().map(|tally| tally.ending(self.outcome)).collect();
        (aborted.map_or(worst, |code| Exit { code, signal: 0 }), endings)
    }

    fn signalled(&mut self, signal: Signal) {
        match (signal, self.conduct.interrupt) {
            (Signal::SIGWINCH, _) => {
                let size = window_size().filter(|_| self.terminal.is_some());
                size.into_iter().for_each(|size| self.send(&Request::Resize(size)));
            }
            (Signal::SIGTERM | Signal::SIGHUP, _) => {
                self.set(Timer::PassOn(signal as u8), SETTLING)
            }
            (Signal::SIGINT, Interrupt::Report | Interrupt::Quit) => self.interrupted(),
            _ => self.send(&Request::Signal(signal as u8)),
        }
    }

    fn interrupted(&mut self) {
        let before = self.last_interrupt.replace(Instant::now());
        if self.outcome.is_some() {
            self.inform("forcing job termination");
            self.send(&Request::Kill);
        } else if self.conduct.interrupt == Interrupt::Quit
            || before.is_some_and(|before| before.elapsed() < DOUBLE_PRESS)
        {
            self.inform(format!("sending Ctrl-C to {}", self.name()));
            self.stop(Signal::SIGINT as u8, cancelled());
        } else {
            self.inform("interrupt (one more within 1 sec to abort)");
            self.report_states();
        }
    }

    fn task_exited(&mut self, node: usize, task: &TaskExit) {
        let Some(member) = self.open.get_mut(&node) else { return };
        member.running.remove(task.rank);
        self.tallies[member.component].add(task, member.share);
        let alike = (member.node.clone(), task.exit.code, task.exit.signal);
        if let Some(wait) = self.conduct.straggling.filter(|_| self.exited.is_empty()) {
            self.set(Timer::Stragglers, wait);
        }
        self.exited.insert(task.rank);
        if task.exit == Exit::default() {
            return;
        }
        let is_terminated = words::exit_status(task.exit) == 128 + Signal::SIGTERM as u8;
        if let Some(by) = self.preempted_by.filter(|_| is_terminated && self.outcome.is_none()) {
            self.outcome = Some(Outcome::Preempted { by });
            self.announce_stop(Some(DueTo::Preemption));
        }
        self.unreported.entry(alike).or_default().insert(task.rank);
        self.set(Timer::ReportFailures, SETTLING);
        if self.conduct.kills_on_bad_exit && self.outcome.is_none() && self.has_running() {
            self.report_failures();
            self.announce_termination();
            self.stop(Signal::SIGTERM as u8, cancelled());
        }
    }

    fn closed(&mut self, node: usize, cause: Closing) {
        let Some(lost) = self.open.remove(&node).filter(|it| !it.running.is_empty()) else {
            return;
        };
        self.tallies[lost.component].worsen(FAILED);
        if self.outcome.is_some() {
            return;
        }
        let outcome = match cause {
            Closing::Refused(reason) => self.refused(&lost, reason),
            Closing::Ended => self.lost(&lost, "the job's supervisor there has ended"),
            Closing::Broken(error) => self.lost(&lost, error),
        };
        self.stop(Signal::SIGKILL as u8, outcome);
        self.tallies[lost.component].was_spared = false;
    }

    fn refused(&mut self, Member { node, .. }: &Member, reason: String) -> Outcome {
        let step = self.name();
        self.say(format!("srun: error: Task launch for {step} failed on node {node}: {reason}"));
        self.desk.refusal = Some(reason);
        Outcome::LaunchFailed
    }

    fn lost(&self, Member { node, running, .. }: &Member, cause: impl Display) -> Outcome {
        self.say(format!("srun: error: {node}: {}: lost", words::task_list(running)));
        self.say(format!("duly: {node}: {cause}"));
        Outcome::NodeFailed
    }

    /// The nodes signal the tasks themselves.
    fn job_stopping(&mut self, order: StopOrder) {
        if let StopReason::Preempted { by, mode } = order.reason
            && mode != PreemptMode::Checkpoint
            && self.preempted_by.replace(by).is_none()
            && self.owns_job
        {
            self.say(preemption_notice(self.job.id, by, order.grace));
        }
        if order.grace > Span::ZERO || self.outcome.is_some() {
            return;
        }
        let (outcome, due_to) = match order.reason {
            StopReason::TimeLimit => (Outcome::TimedOut, Some(DueTo::TimeLimit)),
            StopReason::Preempted { by, .. } => {
                (Outcome::Preempted { by }, Some(DueTo::Preemption))
            }
            StopReason::NodeDown => (Outcome::NodeFailed, Some(DueTo::NodeFailure)),
            StopReason::Requeued | StopReason::SliceOver | StopReason::Moved { .. } => {
                (cancelled(), Some(DueTo::Requeue))
            }
            StopReason::Cancelled | StopReason::Over => (cancelled(), None),
        };
        self.outcome = Some(outcome);
        if order.reason == StopReason::Cancelled {
            self.announce_abort();
        }
        self.announce_stop(due_to);
    }

    fn aborted(&mut self, code: i32, message: &str) {
        if self.outcome.is_some() {
            return;
        }
        self.announce_abort();
        // Open MPI has said it all itself, and sends only this.
        session::say_notes(Some(message).filter(|it| !["", "N/A"].contains(it)));
        self.abort_code = Some(code as u8).filter(|code| *code > 0);
        self.stop(Signal::SIGKILL as u8, cancelled());
    }

    fn output_failed(&mut self, error: &io::Error) {
        if error.kind() == ErrorKind::BrokenPipe {
            return self.stop(Signal::SIGPIPE as u8, cancelled());
        }
        self.say(format!("srun: error: Unable to write the tasks' output: {error}"));
        self.tallies[0].worsen(FAILED);
    }

    fn ring(&mut self, timer: Timer) {
        self.timers.remove(&timer);
        match timer {
            Timer::ReportFailures => self.report_failures(),
            Timer::Kill => self.send(&Request::Kill),
            _ if self.outcome.is_some() => {}
            Timer::PassOn(signal) => self.stop(signal, cancelled()),
            Timer::TimeLimit => match self.time_left() {
                Some(left) => self.set(Timer::TimeLimit, left),
                None => self.stop(Signal::SIGTERM as u8, Outcome::TimedOut),
            },
            Timer::Stragglers => {
                let waited = self.conduct.straggling.unwrap_or_default().as_secs();
                self.inform(format!("First task exited {waited}s ago"));
                self.report_states();
                self.announce_termination();
                self.announce_abort();
                self.stop(Signal::SIGKILL as u8, cancelled());
            }
        }
    }

    /// Of the step's own limit. Its clock stands while the job is suspended.
    fn time_left(&mut self) -> Option<Duration> {
        let (now, job) = (session::now(), self.desk.view(self.job.id)?);
        let suspended = |job: &JobView| job.run.as_ref().map_or(0, |run| run.suspended_for.0);
        let until = if let Phase::Suspended(pause) = job.phase { pause.since } else { now };
        let used = until.0 - self.step.started.0 - (suspended(&job) - suspended(self.job));
        Some(duration(Span(self.conduct.time_limit?.0 - used))).filter(|left| *left > SETTLING)
    }

    /// Sends the signal, and KILL after the cluster's grace time.
    fn stop(&mut self, signal: u8, outcome: Outcome) {
        if self.outcome.is_some() {
            return;
        }
        self.outcome = Some(outcome);
        if self.has_running() {
            self.tallies.iter_mut().for_each(|tally| tally.was_spared = true);
            for member in self.open.values().filter(|member| !member.running.is_empty()) {
                self.tallies[member.component].was_spared = false;
            }
        }
        // A reader that has gone is no news.
        if signal != Signal::SIGPIPE as u8 && self.has_running() {
            self.announce_stop((outcome == Outcome::TimedOut).then_some(DueTo::TimeLimit));
        }
        self.send(&Request::Signal(signal));
        self.set(Timer::Kill, duration(self.grace));
    }

    fn announce_termination(&self) {
        self.inform(format!("launch/slurm: _step_signal: Terminating {}", self.name()));
    }

    fn announce_abort(&self) {
        let seconds = duration(self.grace).as_secs() + 2;
        self.inform(format!(
            "Job step aborted: Waiting up to {seconds} seconds for job step to finish."
        ));
    }

    fn announce_stop(&self, due_to: Option<DueTo>) {
        self.say(words::step_stopped(self.job.id, self.step, session::now(), due_to));
    }

    fn report_failures(&mut self) {
        for ((node, code, signal), ranks) in std::mem::take(&mut self.unreported) {
            // These are how a step ends when its user, or its reader, has had enough.
            let is_expected = [Signal::SIGINT as u8, Signal::SIGPIPE as u8].contains(&signal);
            let exit = Exit { code, signal };
            let is_repeat = self.last_reported.replace(exit) == Some(exit) && self.conduct.is_terse;
            if !(is_repeat || is_expected && self.outcome.is_some()) {
                self.say(words::task_failure(&node, &ranks, exit));
            }
        }
    }

    fn report_states(&self) {
        let running = self.open.values().fold(TaskSet::new(), |all, here| all | &here.running);
        for (ranks, state) in [(&running, "running"), (&self.exited, "exited")] {
            if !ranks.is_empty() {
                self.inform(format!("{} {}: {state}", self.name(), words::task_list(ranks)));
            }
        }
    }

    fn has_running(&self) -> bool {
        self.open.values().any(|member| !member.running.is_empty())
    }

    /// A timer that is set already stays as it is.
    fn set(&mut self, timer: Timer, after: Duration) {
        self.timers.entry(timer).or_insert(Instant::now() + after);
    }

    /// A link that fails is about to be reported as closed.
    fn send(&self, request: &Request) {
        self.open.values().for_each(|member| _ = member.link.send(request.clone()));
    }

    fn name(&self) -> String {
        format!("StepId={}.{}", self.job.id, self.step.number)
    }

    fn inform(&self, text: impl Display) {
        if !self.desk.quiet {
            self.say(format!("srun: {text}"));
        }
    }

    fn say(&self, line: String) {
        match &self.terminal {
            Some(terminal) => terminal.cooked(|| session::say(line)),
            None => session::say(line),
        }
    }
}

fn duration(span: Span) -> Duration {
    Duration::from_millis(span.0.try_into().unwrap_or(0))
}
