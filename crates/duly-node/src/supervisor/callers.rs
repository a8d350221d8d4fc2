//! Whoever is connected to the attempt's socket: steps, an interactive job's lifeline, and the agent.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

use duly_core::{Exit, GpuSet, Span, TaskSample, Uid};
use duly_slurm::report::harmless;
use duly_wire::step::server::{Call, samples_frame};
use duly_wire::step::{Event, Request, SiteHooks};
use duly_wire::{Launch, StepEnd, StopOrder, StopReason, Totals};
use rustix::event::PollFlags;
use rustix::net::sockopt::socket_peercred;

use super::admission::{JOB_IS_ENDING, vet};
use super::connection::Connection;
use super::cores::Cores;
use super::inbox::{Interests, Ready};
use super::step::Step;
use crate::launcher::{Job, Reach};
use crate::process::Reaped;

const MAX_CONNECTIONS: usize = 2048;
/// They travel in one message, with the attempt's result.
const MAX_STEP_ENDS: usize = 2048;
const MAX_NOTE_CHARS: usize = 200;
const MAX_MESSAGE_CHARS: usize = 1000;
/// Without it, running out of file descriptors would make the supervisor spin.
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

pub struct Callers {
    listener: UnixListener,
    paused_until: Option<Instant>,
    owner: Uid,
    /// They have not yet said what they want.
    newcomers: Vec<Connection>,
    probes: Vec<Connection>,
    /// They have their answers, and have not taken all of them.
    samplers: Vec<Connection>,
    steps: Vec<Step>,
    has_new_step: bool,
    /// By the step's number. The controller may not have heard of them.
    step_ends: BTreeMap<u32, StepEnd>,
    cores: Cores,
    site_hooks: SiteHooks,
    pub lifeline: Lifeline,
    /// The latest, for those who come after it.
    stop: Option<StopOrder>,
    /// How long the job has run, and whether it is suspended.
    pub clock: (Span, bool),
}

pub enum Lifeline {
    Unwanted,
    Awaited,
    Held(Connection),
    Released(Exit),
    Dropped,
}

/// What becomes of a step that has asked to run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Admission {
    Open,
    Paused,
    Closed,
}

impl Callers {
    /// The agent passes the listening socket as the supervisor's standard output.
    pub fn open(launch: &Launch) -> io::Result<Self> {
        let socket = File::from(rustix::stdio::stdout().try_clone_to_owned()?);
        if !socket.metadata()?.file_type().is_socket() {
            return Err(io::Error::other("the agent has passed none"));
        }
        let spec = &launch.job.spec;
        let is_held = spec.is_interactive && launch.leads();
        let share = launch.own_share();
        Ok(Self {
            listener: OwnedFd::from(socket).into(),
            paused_until: None,
            owner: spec.owner.uid,
            newcomers: Vec::new(),
            probes: Vec::new(),
            samplers: Vec::new(),
            steps: Vec::new(),
            has_new_step: false,
            step_ends: BTreeMap::new(),
            site_hooks: SiteHooks::of(&launch.rules.health),
            cores: Cores::new(share.map_or(0, |share| share.cpus)),
            lifeline: if is_held { Lifeline::Awaited } else { Lifeline::Unwanted },
            stop: None,
            clock: (Span::ZERO, false),
        })
    }

    pub fn interests(&self) -> Interests<'_> {
        let mut interests = Interests::new();
        if self.paused_until.is_none() {
            interests.push((self.listener.as_fd(), PollFlags::IN));
        }
        self.newcomers.iter().chain(&self.samplers).for_each(|link| link.interests(&mut interests));
        self.steps.iter().for_each(|step| step.interests(&mut interests));
        if let Lifeline::Held(link) = &self.lifeline {
            link.interests(&mut interests);
        }
        interests
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.steps.iter().filter_map(Step::deadline).chain(self.paused_until).min()
    }

    pub fn serve(&mut self, job: &impl Job, ready: &Ready, admission: Admission) {
        self.steps.iter_mut().for_each(|step| step.read(job, ready));
        self.samplers.iter_mut().for_each(|link| link.read(ready));
        if let Lifeline::Held(link) = &mut self.lifeline {
            link.read(ready);
        }
        for mut newcomer in std::mem::take(&mut self.newcomers) {
            newcomer.read(ready);
            match newcomer.next_call() {
                Some(call) => self.admit(job, newcomer, call),
                None if newcomer.is_closed() => {}
                None => self.newcomers.push(newcomer),
            }
        }
        for step in &mut self.steps {
            match admission {
                _ if !step.is_waiting() || step.link.is_closed() => {}
                Admission::Open => step.start(job, &mut self.cores),
                Admission::Paused => {}
                Admission::Closed => step.link.refuse(JOB_IS_ENDING),
            }
            step.serve(job, ready);
        }
        if let Lifeline::Held(link) = &mut self.lifeline {
            match link.next_call() {
                Some(Call::Release(exit)) => self.lifeline = Lifeline::Released(exit),
                None if !link.is_closed() => {}
                Some(_) | None => self.lifeline = Lifeline::Dropped,
            }
        }
        self.paused_until.take_if(|until| *until <= Instant::now());
        if ready.has(&self.listener) {
            self.accept();
        }
    }

    fn accept(&mut self) {
        match self.listener.accept() {
            Ok((stream, _)) => {
                let is_allowed = self.is_allowed(&stream);
                let mut newcomer = Connection::new(stream);
                if !is_allowed {
                    newcomer.refuse("only the job's owner may use it");
                } else if self.newcomers.len() + self.samplers.len() + self.steps.len()
                    >= MAX_CONNECTIONS
                {
                    newcomer.refuse(format!("a job may run {MAX_CONNECTIONS} steps on one node"));
                } else {
                    self.newcomers.push(newcomer);
                }
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(_) => self.paused_until = Some(Instant::now() + PAUSE_AFTER_FAILED_ACCEPT),
        }
    }

    fn is_allowed(&self, stream: &UnixStream) -> bool {
        socket_peercred(stream).is_ok_and(|it| it.uid.is_root() || it.uid.as_raw() == self.owner.0)
    }

    fn admit(&mut self, job: &impl Job, mut link: Connection, call: Call) {
        let is_single =
            matches!(call, Call::Probe | Call::Sample | Call::Notify(_) | Call::Deposit(_));
        if let Some(order) = self.stop.filter(|_| !is_single) {
            link.send(&Event::Stopping(order));
        }
        match call {
            Call::Step(Request::Run(run)) => match vet(run, &self.site_hooks) {
                Ok(run) => {
                    self.has_new_step = true;
                    self.steps.push(Step::new(run, link));
                }
                Err(failure) => link.refuse(failure),
            },
            Call::Hold if matches!(self.lifeline, Lifeline::Awaited) => {
                self.lifeline = Lifeline::Held(link);
            }
            Call::Hold => link.refuse("the job is not waiting here for a command to hold it"),
            Call::Probe => self.probes.push(link),
            Call::Sample => {
                let mut all = job.measure();
                let mut samples = Vec::from_iter(all.remove(&None));
                samples.extend(self.steps.iter().flat_map(|step| step.samples(&mut all)));
                let ((elapsed, is_suspended), totals) = (self.clock, job.totals());
                let gpus = if is_suspended { GpuSet::default() } else { totals.gpus };
                self.answer(link, &samples, Some(Totals { elapsed, gpus, ..totals }));
            }
            Call::Notify(text) => {
                self.notify(job, &text);
                self.answer(link, &[], None);
            }
            Call::Deposit(end) => {
                self.keep(end);
                self.answer(link, &[], None);
            }
            Call::Step(_) | Call::Release(_) => link.refuse("nothing runs on this link"),
        }
    }

    /// The oldest go first, since the controller is likeliest to have had them.
    fn keep(&mut self, mut end: StepEnd) {
        let cut = |note: &str| note.chars().take(MAX_NOTE_CHARS).collect::<String>().into();
        (end.ending.note, end.ending.container_digest) =
            (end.ending.note.as_deref().map(cut), None);
        self.step_ends.entry(end.number).or_insert(end);
        if self.step_ends.len() > MAX_STEP_ENDS {
            self.step_ends.pop_first();
        }
    }

    pub fn step_ends(&self) -> Vec<StepEnd> {
        self.step_ends.values().cloned().collect()
    }

    fn answer(&mut self, mut link: Connection, samples: &[TaskSample], totals: Option<Totals>) {
        match samples_frame(samples, totals) {
            Ok(frame) => link.send_frame(frame),
            Err(error) => link.refuse(error),
        }
        self.samplers.push(link);
    }

    /// A script has it on its standard error. `salloc` hears on its lifeline, and `srun` on its step's
    /// link. Nothing piles up for one that does not read.
    fn notify(&mut self, job: &impl Job, text: &str) {
        let text: String = harmless(text).chars().take(MAX_MESSAGE_CHARS).collect();
        if matches!(self.lifeline, Lifeline::Unwanted) {
            return job.announce(&format!("slurmstepd: error: {text}\n"));
        }
        let message = Event::Message(text);
        self.links().filter(|link| !link.is_backed_up()).for_each(|link| link.send(&message));
    }

    /// For a node with no script: on the standard error of a step, or else to whoever holds the job.
    pub fn tell(&mut self, text: &str) {
        if !self.steps.iter_mut().any(|step| step.tell(&format!("duly: {text}\n"))) {
            self.links().for_each(|link| link.send(&Event::Message(text.to_owned())));
        }
    }

    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }

    /// Whether a step has come since the last call.
    pub fn take_news_of_steps(&mut self) -> bool {
        std::mem::take(&mut self.has_new_step)
    }

    pub fn has_probes(&self) -> bool {
        !self.probes.is_empty()
    }

    pub fn answer_probes(&mut self) {
        self.probes.drain(..).for_each(Connection::answer_probe);
    }

    pub fn note_exit(&mut self, job: &impl Job, child: &Reaped) {
        self.steps.iter_mut().any(|step| step.note_exit(job, child));
    }

    /// To every step, or to the one with this number.
    pub fn signal(&self, job: &impl Job, signal: i32, number: Option<u32>) {
        let steps = self.steps.iter().filter(|step| number.is_none_or(|it| it == step.number));
        job.signal(signal, Reach::Tasks(&steps.flat_map(Step::pids).collect::<Vec<_>>()));
    }

    /// It leaves at once, so that `srun` hears before it is signalled itself.
    pub fn tell_of_stop(&mut self, order: StopOrder) {
        self.stop = Some(order);
        for link in self.links() {
            link.send(&Event::Stopping(order));
            link.flush();
        }
    }

    /// So that `srun` can tell `scancel JOB.STEP` from a task that was killed in another way.
    pub fn tell_of_cancelled_step(&mut self, number: u32) {
        let order = StopOrder { reason: StopReason::Cancelled, grace: Span::ZERO };
        for step in self.steps.iter_mut().filter(|step| step.number == number) {
            step.link.send(&Event::Stopping(order));
            step.link.flush();
        }
    }

    /// Sends what can be sent, kills the steps whose links have closed, and drops those that are over.
    pub fn flush(&mut self, job: &impl Job) {
        self.links().for_each(Connection::flush);
        self.steps.iter_mut().for_each(Step::flush);
        self.steps.extract_if(.., |step| step.is_over()).for_each(|step| step.dismiss(job));
        self.samplers.retain_mut(|link| {
            link.flush();
            link.received().is_empty() && link.has_unsent()
        });
    }

    fn links(&mut self) -> impl Iterator<Item = &mut Connection> {
        let lifeline = match &mut self.lifeline {
            Lifeline::Held(link) => Some(link),
            _ => None,
        };
        self.steps.iter_mut().map(|step| &mut step.link).chain(lifeline)
    }
}
