//! One step's tasks on this node, and their traffic with `srun`.

use std::collections::HashMap;
use std::os::fd::AsFd;
use std::time::Instant;

use duly_core::{Exit, Usage};
use duly_slurm::srun::words;
use duly_wire::step::server::Call;
use duly_wire::step::{Event, NO_STEP, Request, Run, Stream, Task, TaskExit, TaskSample};
use rustix::event::PollFlags;

use super::clock::{after, has_passed};
use super::connection::Connection;
use super::cores::Cores;
use super::inbox::{Interests, Ready};
use super::member::{CHUNK_BYTES, Member, Role, epilogs_of};
use super::mpi::MpiServer;
use super::step_memory::StepMemory;
use crate::launcher::{Failure, Job, Reach, Sockets};
use crate::process::{Family, Reaped, sys};

/// The most that an unprivileged process can make a pipe hold, by default.
const LARGEST_PIPE_BYTES: usize = 1 << 20;
/// What a terminal takes for the end of input.
const END_OF_TEXT: u8 = 4;

pub struct Step {
    pub number: u32,
    pub link: Connection,
    unstarted: Vec<Task>,
    tasks: Vec<Member>,
    mpi: Option<MpiServer>,
    /// What some task has not yet been given.
    input: Option<Vec<u8>>,
    has_input_ended: bool,
    holds_output: bool,
    memory: StepMemory,
}

impl Step {
    pub fn new(run: Run, mut link: Connection) -> Self {
        let Run { step: number, tasks: unstarted, mpi, memory_mib } = run;
        let mpi = mpi.and_then(|mpi| {
            MpiServer::new(mpi, unstarted.len()).map_err(|failure| link.refuse(failure)).ok()
        });
        let (tasks, input, has_input_ended, holds_output) = Default::default();
        Self {
            number,
            link,
            unstarted,
            tasks,
            mpi,
            input,
            has_input_ended,
            holds_output,
            memory: StepMemory::new(memory_mib),
        }
    }

    pub fn is_waiting(&self) -> bool {
        !self.unstarted.is_empty()
    }

    /// Whether there is nothing more to do or to say.
    pub fn is_over(&self) -> bool {
        let is_serving = self.mpi.as_ref().is_some_and(|mpi| !mpi.is_over());
        let is_busy = self.is_waiting() || self.is_running() || is_serving;
        self.link.is_closed() || !(is_busy || self.link.has_unsent())
    }

    fn is_running(&self) -> bool {
        self.tasks.iter().any(|task| task.is_running)
    }

    /// Those of its tasks, for as long as any of them runs.
    pub fn pids(&self) -> Vec<i32> {
        let tasks = if self.is_running() { &self.tasks[..] } else { &[] };
        tasks.iter().map(|task| task.process.pid).collect()
    }

    pub fn signal(&self, job: &impl Job, signal: i32) {
        if self.is_running() {
            job.signal(signal, Reach::Tasks(&self.pids()));
        }
    }

    /// Under MPI it must be called until it has worked, as the tasks wait for their server.
    pub fn start(&mut self, job: &impl Job, cores: &mut Cores) {
        let prepared = self.mpi.as_mut().map(|mpi| mpi.prepare(job, &mut self.unstarted));
        let Some(sockets) = prepared.unwrap_or(Ok(Some(Vec::new()))).transpose() else {
            return;
        };
        let mut sockets = self.memory.confine(job, self.number).and(sockets);
        cores.keep_to(job.enclosure().and_then(|it| it.cpus()));
        for (local, mut task) in std::mem::take(&mut self.unstarted).into_iter().enumerate() {
            let (rank, seats);
            (rank, (task.binding, seats)) = (task.rank, cores.grant(&task.binding));
            let started = sockets.as_mut().map_err(|failure| failure.clone()).and_then(|all| {
                let sockets = all.get_mut(local).map(std::mem::take).unwrap_or_default();
                job.start_task(&task, &sockets, self.memory.limit())
            });
            match started {
                Ok(process) => {
                    let role = Role::Task { local, epilogs: epilogs_of(task), _seats: seats };
                    self.tasks.push(Member::new(rank, process, role));
                }
                Err(failure) => {
                    let (exit, usage) = (Exit { code: 1, signal: 0 }, Usage::default());
                    let failure = Some(failure);
                    let exit = TaskExit { rank, exit, usage, extras: None, failure };
                    self.link.send(&Event::Exited(exit));
                }
            }
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        let epilogs = self.tasks.iter().filter_map(Member::deadline);
        epilogs.chain(self.mpi.as_ref().and_then(MpiServer::deadline)).min()
    }

    /// Takes its running tasks' out of `all`.
    pub fn samples(&self, all: &mut HashMap<Family, TaskSample>) -> Vec<TaskSample> {
        let is_shown = |task: &&Member| {
            self.number != NO_STEP && task.is_running && matches!(task.role, Role::Task { .. })
        };
        let sample = |task: &Member| {
            let sample = all.remove(&Some(task.process.pid))?;
            Some(TaskSample { step: Some(self.number), rank: task.rank, ..sample })
        };
        self.tasks.iter().filter(is_shown).filter_map(sample).collect()
    }

    pub fn read(&mut self, job: &impl Job, ready: &Ready) {
        self.link.read(ready);
        self.mpi.iter_mut().for_each(|mpi| mpi.hear(job, ready, &mut self.link));
    }

    pub fn flush(&mut self) {
        let has_ranks = self.is_running();
        self.mpi.iter_mut().for_each(|mpi| mpi.flush(has_ranks));
        self.link.flush();
    }

    /// Kills what is left of it.
    pub fn dismiss(self, job: &impl Job) {
        if self.is_running() {
            job.settle(&self.pids(), true);
            self.signal(job, libc::SIGKILL);
        }
        self.mpi.into_iter().for_each(|mpi| mpi.dismiss(job));
    }

    pub fn interests<'a>(&'a self, interests: &mut Interests<'a>) {
        self.link.interests(interests);
        self.mpi.iter().for_each(|mpi| mpi.interests(&self.link, interests));
        for task in &self.tasks {
            let streams = &task.process.streams;
            if !self.link.is_backed_up() && !self.holds_output {
                let outputs = streams.stdout.iter().chain(&streams.stderr);
                interests.extend(outputs.map(|output| (output.as_fd(), PollFlags::IN)));
            }
            if self.input.as_ref().is_some_and(|input| task.given < input.len()) {
                interests.extend(streams.stdin.iter().map(|stdin| (stdin.as_fd(), PollFlags::OUT)));
            }
        }
    }

    pub fn serve(&mut self, job: &impl Job, ready: &Ready) {
        while let Some(call) = self.link.next_call() {
            self.obey(job, call);
        }
        self.give_input();
        for task in &mut self.tasks {
            task.forward(&mut self.link, CHUNK_BYTES, |pipe| ready.has(pipe));
            if let Role::Epilog { deadline, .. } = &mut task.role
                && task.is_running
                && has_passed(*deadline)
            {
                *deadline = None;
                job.signal(libc::SIGKILL, Reach::Tasks(&[task.process.pid]));
            }
        }
    }

    fn obey(&mut self, job: &impl Job, call: Call) {
        let Call::Step(request) = call else { return self.link.refuse("this link runs a step") };
        let signal = match request {
            Request::Run(_) => return self.link.refuse("this link runs a step already"),
            Request::Input(_) if self.input.is_some() || self.has_input_ended => {
                return self.link.refuse("input has come out of turn");
            }
            Request::Input(bytes) => {
                self.tasks.iter_mut().for_each(|task| task.given = 0);
                self.input = Some(bytes);
                return self.give_input();
            }
            Request::Peer { from, bytes } => {
                return self.mpi.as_mut().map_or((), |mpi| mpi.pass_on(from, bytes));
            }
            Request::HoldOutput(is_held) => return self.holds_output = is_held,
            Request::EndInput => return self.has_input_ended = true,
            Request::Resize(size) => {
                let terminals = self.tasks.iter().flat_map(|task| &task.process.streams.terminal);
                return terminals.for_each(|terminal| sys::resize(terminal.as_fd(), size));
            }
            Request::Signal(number) => number.into(),
            Request::Kill => libc::SIGKILL,
        };
        if self.is_waiting() && matches!(signal, libc::SIGKILL | libc::SIGTERM | libc::SIGINT) {
            self.link.refuse("the step was ended before its tasks had started");
        }
        self.signal(job, signal);
    }

    fn give_input(&mut self) {
        if self.is_waiting() {
            return;
        }
        if let Some(input) = &self.input {
            if self.tasks.iter_mut().map(|task| task.give(input)).filter(|all| !all).count() > 0 {
                return;
            }
            self.input = None;
            self.link.send(&Event::InputTaken);
        }
        for task in self.tasks.iter_mut().filter(|_| self.has_input_ended) {
            let streams = &mut task.process.streams;
            if let (Some(stdin), Some(_)) = (streams.stdin.take(), &streams.terminal) {
                // A terminal that is too full to take it is not being read.
                let _ = rustix::io::write(stdin, &[END_OF_TEXT]);
            }
        }
    }

    /// Returns whether the child was one of its tasks.
    pub fn note_exit(&mut self, job: &impl Job, child: &Reaped) -> bool {
        let is_child = |task: &Member| task.is_running && task.process.pid == child.pid;
        let Some(at) = self.tasks.iter().position(is_child) else { return false };
        let task = &mut self.tasks[at];
        task.forward(&mut self.link, LARGEST_PIPE_BYTES, |_| true);
        (task.is_running, task.process.streams.stdin) = (false, None);
        let Some(mut exit) = self.conclude(job, at, child) else { return true };
        self.give_input();
        if !self.is_running() {
            let pids = Vec::from_iter(self.tasks.iter().map(|task| task.process.pid));
            job.settle(&pids, true).add_to(&mut exit);
            job.signal(libc::SIGKILL, Reach::Tasks(&pids));
            for mut task in self.tasks.drain(..) {
                task.forward(&mut self.link, LARGEST_PIPE_BYTES, |_| true);
            }
            self.tell_of_memory_kills(job, exit.rank);
        }
        self.link.send(&Event::Exited(exit));
        true
    }

    /// The exit that is to be reported, unless that must wait for an epilog.
    fn conclude(&mut self, job: &impl Job, at: usize, child: &Reaped) -> Option<TaskExit> {
        let member = &mut self.tasks[at];
        let (rank, failure) = (member.rank, member.process.failure());
        let used = job.settle(&[child.pid], false);
        let (exit, mut rest) = match &mut member.role {
            Role::Task { local, epilogs, .. } => {
                self.mpi.iter_mut().for_each(|mpi| mpi.note_exit(*local, child.exit));
                // The kernel does not say whom it killed. A shell passes the signal on as a status.
                let was_killed = words::exit_status(child.exit) == 128 + libc::SIGKILL as u8;
                let lacked_memory = was_killed && self.memory.kills(job).is_some();
                let exit = if lacked_memory { Exit::OUT_OF_MEMORY } else { child.exit };
                let (usage, extras) = (used.usage, Some(Box::new(used.extras)));
                (TaskExit { rank, exit, usage, extras, failure }, std::mem::take(epilogs))
            }
            Role::Epilog { exit, rest, .. } => {
                let (mut exit, rest) = (exit.clone(), std::mem::take(rest));
                used.add_to(&mut exit);
                let status = i32::from(child.exit.code) << 8 | i32::from(child.exit.signal);
                if status != 0 {
                    self.blame_epilog(rank, if failure.is_some() { -1 } else { status }, failure);
                }
                (exit, rest)
            }
        };
        while let Some((epilog, time)) = rest.pop() {
            match job.start_task(&epilog, &Sockets::default(), None) {
                Ok(process) => {
                    let role = Role::Epilog { exit, deadline: after(time), rest };
                    self.tasks.push(Member::new(rank, process, role));
                    return None;
                }
                Err(failure) => self.blame_epilog(rank, -1, Some(failure)),
            }
        }
        Some(exit)
    }

    /// Adds to the standard error of a task that runs. Returns whether there is one.
    pub fn tell(&mut self, text: &str) -> bool {
        let task = self.tasks.iter().find(|task| task.is_running && self.number != NO_STEP);
        let Some(rank) = task.map(|task| task.rank) else { return false };
        self.link.send(&Event::Output { rank, stream: Stream::Stderr, bytes: text.into() });
        true
    }

    fn tell_of_memory_kills(&mut self, job: &impl Job, rank: u32) {
        let kills = self.memory.kills(job).filter(|_| self.number != NO_STEP);
        if let Some((enclosure, kills)) = job.enclosure().zip(kills) {
            let bytes = enclosure.memory_notice(&self.number.to_string(), kills).into();
            self.link.send(&Event::Output { rank, stream: Stream::Stderr, bytes });
        }
    }

    /// The task's own exit status stands.
    fn blame_epilog(&mut self, rank: u32, status: i32, cause: Option<Failure>) {
        let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
        let bytes = format!("slurmstepd: error: TaskEpilog failed status={status}{cause}\n").into();
        self.link.send(&Event::Output { rank, stream: Stream::Stderr, bytes });
    }
}
