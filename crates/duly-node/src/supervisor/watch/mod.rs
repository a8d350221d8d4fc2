//! The supervisor's loop: all that is due, each time that something happens.

mod ending;
mod gpu_share;
mod saving;
mod stopping;

use std::time::{Instant, SystemTime};

use duly_core::{Exit, Signal, SignalScope, Span};
use duly_wire::{Cause, GpuExcess, Launch, StopReason};
use rustix::event::PollFlags;

use super::callers::{Admission, Callers, Lifeline};
use super::clock::{Looks, after, has_passed};
use super::gpu_memory::GpuMemoryGuard;
use super::inbox::{Inbox, Ready};
use super::script_epilog::ScriptEpilog;
use super::suspension::Suspension;
use super::time_limit::TimeLimit;
use crate::control::Instruction;
use crate::launcher::{Failure, Job, Reach};
use crate::spool::{AttemptDir, Ended};

/// How long an interactive job waits for the command that is to hold it.
const LIFELINE_PATIENCE: Span = Span::seconds(30);
/// How long an `srun` has to take its tasks' last output once the job's processes are gone.
const LAST_WORDS: Span = Span::seconds(2);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Running,
    /// It has been told to stop, and TERM is still to come.
    Grace(StopReason),
    Settling,
    Terminating,
    Killing,
}

pub struct Watch<'a, J> {
    job: J,
    launch: &'a Launch,
    dir: &'a AttemptDir,
    callers: Callers,
    suspension: Suspension,
    script_epilog: ScriptEpilog,
    limit: TimeLimit,
    looks: Looks,
    gpu_guard: Option<GpuMemoryGuard>,
    /// If it is being stopped for that.
    gpu_excess: Option<GpuExcess>,
    /// For the end of its slice.
    was_told_to_save: bool,
    /// How the script ended in place of saving, until it has been told so.
    failed_save: Option<Exit>,
    /// Whether the script has started, here or on its own node.
    has_begun: bool,
    stage: Stage,
    /// When the stage is over.
    deadline: Option<Instant>,
    lifeline_deadline: Option<Instant>,
    cause: Cause,
    /// For the job, and not yet sent.
    signals: Vec<Signal>,
    /// Since when no process of the job is here.
    empty_since: Option<SystemTime>,
}

impl<'a, J: Job> Watch<'a, J> {
    pub fn new(job: J, callers: Callers, launch: &'a Launch, dir: &'a AttemptDir) -> Self {
        let share_mib = job.enclosure().and_then(|it| it.gpu_memory_mib());
        let terms = share_mib.zip(launch.enforcement.gpu_memory);
        Self {
            job,
            launch,
            dir,
            callers,
            suspension: Suspension::default(),
            script_epilog: ScriptEpilog::default(),
            limit: TimeLimit::of(launch),
            looks: Looks::new(),
            gpu_guard: terms.map(|(mib, rule)| GpuMemoryGuard::new(mib, rule)),
            gpu_excess: None,
            was_told_to_save: false,
            failed_save: None,
            has_begun: launch.leads(),
            stage: Stage::Running,
            deadline: None,
            lifeline_deadline: after(LIFELINE_PATIENCE),
            cause: Cause::Exited,
            signals: Vec::new(),
            empty_since: None,
        }
    }

    /// Returns when the job is over here, and no process of it is left.
    pub fn run(mut self, inbox: &mut Inbox) -> Result<Ended, Failure> {
        let mut ready = Ready::default();
        while !self.turn(inbox, &ready) {
            let mut interests = self.callers.interests();
            interests.extend(self.job.events().map(|it| (it, PollFlags::IN)));
            ready = inbox.wait(interests, self.next_deadline());
        }
        let deadline = after(LAST_WORDS);
        ready = Ready::default();
        loop {
            self.callers.serve(&self.job, &ready, Admission::Closed);
            self.callers.flush(&self.job);
            if !self.callers.has_steps() || has_passed(deadline) {
                return self.finish(inbox);
            }
            ready = inbox.wait(self.callers.interests(), deadline);
        }
    }

    /// Does all that is due. Returns whether the job is over.
    fn turn(&mut self, inbox: &mut Inbox, ready: &Ready) -> bool {
        // First of all, so that a job that has ended by itself is not taken for one that was stopped.
        self.reap();
        inbox.instructions.drain(..).for_each(|instruction| self.obey(instruction));
        self.suspension.advance(&self.job, self.launch);
        // The probes here were read before the instructions were, so they have overtaken none.
        if self.can_answer_probes() {
            self.callers.answer_probes();
        }
        self.callers.clock = (self.limit.clock.shown(), self.suspension.is_wanted());
        self.callers.serve(&self.job, ready, self.admission());
        self.has_begun |= self.callers.has_steps();
        self.limit.clock.set_running(self.has_begun && !self.suspension.is_wanted());
        let has_processes = self.reap();
        self.keep_time();
        if self.callers.take_news_of_steps() {
            self.looks.restart();
        }
        if self.looks.take_due() {
            self.job.measure();
        }
        // A hook is among the supervisor's descendants too, and no signal is meant for it.
        if self.suspension.is_settled() {
            self.send_signals();
        }
        if self.stage == Stage::Killing {
            self.job.kill();
        }
        self.callers.flush(&self.job);
        !has_processes && !self.is_working() && self.failed_save.is_none()
    }

    /// Returns whether any process is left.
    fn reap(&mut self) -> bool {
        let progress = self.job.progress();
        for child in &progress.reaped {
            self.suspension.note_exit(&self.job, self.launch, child);
            self.callers.note_exit(&self.job, child);
        }
        let is_let_go = match self.callers.lifeline {
            Lifeline::Released(_) | Lifeline::Dropped => true,
            Lifeline::Awaited => has_passed(self.lifeline_deadline),
            Lifeline::Unwanted | Lifeline::Held(_) => false,
        };
        let is_in_epilog = progress.has_script_ended
            && self.script_epilog.advance(&self.job, self.launch, &progress.reaped);
        let has_processes = progress.has_processes || is_in_epilog;
        if (progress.has_script_ended && !is_in_epilog || is_let_go) && self.is_working() {
            self.settle();
        }
        let was_empty = self.empty_since.unwrap_or_else(SystemTime::now);
        self.empty_since = (!has_processes).then_some(was_empty);
        has_processes
    }

    /// A probe asks whether the job is as it was ordered to be: running, or suspended.
    fn can_answer_probes(&self) -> bool {
        self.suspension.is_settled() && (self.job.has_launched() || self.suspension.is_wanted())
    }

    fn is_working(&self) -> bool {
        matches!(self.stage, Stage::Running | Stage::Grace(_))
    }

    fn admission(&self) -> Admission {
        match self.suspension.is_settled() && !self.suspension.is_wanted() {
            _ if !self.is_working() => Admission::Closed,
            true => Admission::Open,
            false => Admission::Paused,
        }
    }

    fn obey(&mut self, instruction: Instruction) {
        match instruction {
            Instruction::Begin => self.has_begun = true,
            Instruction::Stop(order) if self.is_working() => self.stop(order),
            Instruction::Stop(order) if order.reason == StopReason::Requeued => {
                self.failed_save = None;
            }
            Instruction::Stop(_) => {}
            Instruction::Suspend(hooks) => self.suspension.suspend(hooks),
            Instruction::Resume => self.suspension.resume(),
            // Only a resumption may let a suspended job run.
            Instruction::Signal(signal)
                if self.suspension.is_wanted() && i32::from(signal.number) == libc::SIGCONT => {}
            Instruction::Signal(signal) => self.signals.push(signal),
            Instruction::Limit(limit) => self.change_limit(limit),
            Instruction::Gpus(news) => self.job.note_gpus(&news),
            Instruction::GpuHolders(holders) => self.weigh_gpu_memory(&holders),
        }
    }

    fn send_signals(&mut self) {
        for Signal { number, scope } in self.signals.drain(..) {
            match scope {
                SignalScope::Steps => self.callers.signal(&self.job, number.into(), None),
                SignalScope::Step(step) => {
                    if i32::from(number) == libc::SIGKILL {
                        self.callers.tell_of_cancelled_step(step);
                    }
                    self.callers.signal(&self.job, number.into(), Some(step))
                }
                SignalScope::Script => self.job.signal(number.into(), Reach::Script),
                SignalScope::All => self.job.signal(number.into(), Reach::All),
            }
        }
    }

    fn next_deadline(&self) -> Option<Instant> {
        let is_awaited = matches!(self.callers.lifeline, Lifeline::Awaited) && self.is_working();
        let can_answer = self.callers.has_probes() && self.can_answer_probes();
        let deadlines = [
            self.deadline,
            self.limit_deadline(),
            self.warning_deadline(),
            self.lifeline_deadline.filter(|_| is_awaited),
            self.suspension.deadline(),
            self.script_epilog.deadline(),
            self.callers.deadline(),
            self.empty_since.is_none().then_some(self.looks.next),
            can_answer.then(Instant::now),
        ];
        deadlines.into_iter().flatten().min()
    }
}
