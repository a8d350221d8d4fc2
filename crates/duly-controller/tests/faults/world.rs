//! The controller, its nodes, its clients and the network between them.

use std::collections::BTreeMap;

use duly_controller::{Answer, Call, Engine, Input, LinkId, Output};
use duly_core::*;
use duly_store::Store;
use duly_wire::{Fault, Hello, Order, Report, SubmitRequest};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;

use crate::checks::{self, Shadow};
use crate::disk::{Disk, Trouble};
use crate::node::Node;
use crate::work;

pub const EVENTS: [&str; 14] = [
    "controller crash",
    "crash before the answers",
    "agent crash",
    "lost message",
    "late message",
    "repeated message",
    "failed commit",
    "retry of an accepted job",
    "restore",
    "restore from a snapshot",
    "completed",
    "timed out",
    "cancelled while running",
    "dependency failed",
];

const TICKS_WITH_FAULTS: u32 = 900;
const MOST_TICKS: u32 = 20_000;
const USUAL_DELAY: Span = Span(50);
const SNAPSHOT_INTERVAL: u64 = 40;
const OPERATOR: Caller = Caller { uid: Uid(0), is_operator: true };

#[derive(Clone)]
enum Message {
    Hello(Hello),
    Report(Report),
    /// The controller learns that the link is broken.
    HungUp,
    Order(Order),
    /// The agent does.
    Broken,
}

struct Controller {
    engine: Engine<Disk>,
    disk: Disk,
}

pub struct World {
    random: ChaCha8Rng,
    now: Time,
    has_faults: bool,
    dir: TempDir,
    cluster: Cluster,
    controller: Option<Controller>,
    shadow: Option<Shadow>,
    nodes: Vec<Node>,
    /// For each node, its agent's link.
    links: Vec<Option<LinkId>>,
    links_made: u64,
    network: Vec<(Time, LinkId, Message)>,
    /// Submissions that have had no final answer, and so are sent again.
    unanswered: Vec<SubmitRequest>,
    accepted: BTreeMap<JobId, Submission>,
    seen: BTreeMap<&'static str, u64>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let cluster = work::cluster(&mut random);
        Self {
            random,
            now: Time(1_900_000_000_000),
            has_faults: true,
            dir: TempDir::new().unwrap(),
            controller: None,
            shadow: None,
            nodes: cluster.nodes.iter().map(|node| Node::new(node.name.clone())).collect(),
            links: vec![None; cluster.nodes.len()],
            links_made: 0,
            network: Vec::new(),
            unanswered: Vec::new(),
            accepted: BTreeMap::new(),
            seen: BTreeMap::new(),
            cluster,
        }
    }

    /// Returns how often each event came about.
    pub fn play(mut self) -> BTreeMap<&'static str, u64> {
        (0..TICKS_WITH_FAULTS).for_each(|_| self.tick(None));
        self.has_faults = false;
        assert!((0..MOST_TICKS).any(|_| self.drain()), "the queue never drains");

        let Controller { engine, disk } = self.controller.take().unwrap();
        Shadow { state: State::default(), length: 0 }.follow(&disk, engine.state());
        for job in checks::everything_is_accounted_for(&disk, &self.accepted, &self.nodes) {
            match job.ending().unwrap().outcome {
                Outcome::Completed => self.note("completed"),
                Outcome::TimedOut => self.note("timed out"),
                Outcome::Cancelled { .. } if job.run.is_some() => {
                    self.note("cancelled while running")
                }
                Outcome::DependencyFailed => self.note("dependency failed"),
                _ => {}
            }
        }
        self.seen
    }

    /// One tick with no faults. Only what can never start is cancelled, so a job that the
    /// scheduler has overlooked fails the test. Returns whether all is over.
    fn drain(&mut self) -> bool {
        let state =
            self.controller.as_ref().map(|it| it.engine.state().clone()).unwrap_or_default();
        let unblock = |job: JobView| {
            let action = match job.phase {
                Phase::Waiting { reason: Reason::Held(_), .. } => Action::Release,
                Phase::Waiting { reason: Reason::DependencyFailed, .. } => Action::Cancel,
                _ => return None,
            };
            let named = JobRef { id: job.origin(), tasks: job.array.map(|array| array.indexes) };
            Some(Control {
                action,
                filter: JobFilter { jobs: vec![named], ..JobFilter::default() },
            })
        };
        let control = state.views(&JobQuery::default()).find_map(unblock);
        self.tick(control);
        self.controller.as_ref().is_some_and(|it| it.engine.state().job_count() == 0)
            && self.unanswered.is_empty()
            && self.nodes.iter().all(|node| node.attempts.is_empty())
    }

    fn note(&mut self, event: &'static str) {
        *self.seen.entry(event).or_default() += 1;
    }

    fn fault(&mut self, event: &'static str, one_in: u32) -> bool {
        let happens = self.has_faults && self.random.random_ratio(1, one_in);
        if happens {
            self.note(event);
        }
        happens
    }

    fn tick(&mut self, control: Option<Control>) {
        let longest = if self.has_faults { 4000 } else { 30_000 };
        self.now = self.now + Span(self.random.random_range(0..longest));
        if self.fault("controller crash", 120) {
            self.crash_controller();
        }
        if self.controller.is_none() && self.random.random_ratio(1, 6) {
            self.start_controller();
        }
        (0..self.nodes.len()).for_each(|node| self.run_agent(node));
        let mut inputs = self.deliver();
        inputs.extend(self.calls(control));
        self.step(inputs);
        checks::nothing_is_over_allocated(&self.cluster, &self.nodes, self.now);
    }

    fn crash_controller(&mut self) {
        self.controller = None;
        // Orders that have left may still arrive.
        self.network.retain(|(.., message)| matches!(message, Message::Order(_) | Message::Broken));
        for link in self.links.clone().into_iter().flatten() {
            self.send_surely(link, Message::Broken);
        }
    }

    fn start_controller(&mut self) {
        let disk = Disk::open(self.dir.path());
        let mut engine = Engine::recover(disk.clone(), self.now, SNAPSHOT_INTERVAL).unwrap();
        if engine.state().policy_version() == 0 || self.random.random_ratio(1, 5) {
            engine
                .configure(self.now, self.cluster.clone(), work::policy(&mut self.random))
                .unwrap();
        }
        self.controller = Some(Controller { engine, disk });
    }

    fn run_agent(&mut self, node: usize) {
        let link = self.links[node];
        match link {
            Some(link) if self.fault("agent crash", 150) => {
                self.nodes[node].crash_agent();
                self.hang_up(node, link);
            }
            Some(link) => {
                for finished in self.nodes[node].news(self.now) {
                    self.send(link, Message::Report(Report::Finished(finished)));
                }
            }
            None if self.controller.is_some() && self.random.random_ratio(1, 4) => {
                self.links_made += 1;
                let (link, hello) = (LinkId(self.links_made), self.nodes[node].hello(self.now));
                self.links[node] = Some(link);
                self.network.push((self.now, link, Message::Hello(hello)));
            }
            None => {}
        }
    }

    fn hang_up(&mut self, node: usize, link: LinkId) {
        self.links[node] = None;
        self.send_surely(link, Message::HungUp);
    }

    fn send_surely(&mut self, link: LinkId, message: Message) {
        let is_late = self.fault("late message", 6);
        let delay = if is_late { Span(self.random.random_range(0..60_000)) } else { Span::ZERO };
        self.network.push((self.now + USUAL_DELAY + delay, link, message));
    }

    /// A stream that loses a message is broken, and its ends find that out in time.
    fn send(&mut self, link: LinkId, message: Message) {
        if self.fault("lost message", 25) {
            return self.send_surely(link, Message::Broken);
        }
        if self.fault("repeated message", 8) {
            self.send_surely(link, message.clone());
        }
        // A message that is overtaken may be ignored, which is a loss too.
        self.send_surely(link, message);
        if self.network.last().is_some_and(|(at, ..)| *at > self.now + USUAL_DELAY) {
            self.network.push((self.now + Span::minutes(2), link, Message::Broken));
        }
    }

    fn deliver(&mut self) -> Vec<Input<Option<SubmitRequest>>> {
        self.network.sort_by_key(|(at, ..)| *at);
        let due = self.network.partition_point(|(at, ..)| *at <= self.now);
        let mut inputs = Vec::new();
        for (_, link, message) in self.network.drain(..due).collect::<Vec<_>>() {
            let node = self.links.iter().position(|it| *it == Some(link));
            match (message, node) {
                (Message::Hello(hello), _) => inputs.push(Input::Attached(link, hello)),
                (Message::Report(report), _) => inputs.push(Input::Reported(link, report)),
                (Message::HungUp, _) => inputs.push(Input::Detached(link)),
                (Message::Order(order), Some(node)) => self.nodes[node].obey(order, self.now),
                (Message::Broken, Some(node)) => self.hang_up(node, link),
                (Message::Order(_) | Message::Broken, None) => {}
            }
        }
        inputs
    }

    fn calls(&mut self, mut control: Option<Control>) -> Vec<Input<Option<SubmitRequest>>> {
        let known: Vec<_> = self.accepted.keys().copied().collect();
        while self.has_faults && self.random.random_ratio(1, 12) {
            self.unanswered.push(work::submission(&mut self.random, self.now, &known));
        }
        if self.has_faults && self.random.random_ratio(1, 20) {
            control = work::control(&mut self.random, &known);
        }
        let mut requests = self.unanswered.clone();
        if self.fault("repeated message", 8) {
            requests.extend(self.unanswered.first().cloned());
        }
        let submit = |request: SubmitRequest| {
            let caller = Caller { uid: request.submission.spec.owner.uid, is_operator: false };
            Input::Call {
                ticket: Some(request.clone()),
                caller,
                call: Call::Submit(Box::new(request)),
            }
        };
        let control = control.map(|it| Input::Call {
            ticket: None,
            caller: OPERATOR,
            call: Call::Control(it),
        });
        requests.into_iter().map(submit).chain(control).collect()
    }

    fn step(&mut self, inputs: Vec<Input<Option<SubmitRequest>>>) {
        let Some(Controller { engine, disk }) = &mut self.controller else { return };
        if inputs.is_empty() && engine.next_step().is_none_or(|time| time > self.now) {
            return;
        }
        let was = disk.0.borrow().trouble;
        disk.0.borrow_mut().trouble = match self.random.random_range(0..40) {
            _ if !self.has_faults => Trouble::None,
            0 => Trouble::Uncertain,
            1 => Trouble::Full,
            2..30 if was == Trouble::Full => Trouble::Full,
            _ => Trouble::None,
        };
        // Now and then the machine's clock is behind.
        let clock = self.now
            - Span::seconds(if self.has_faults && self.random.random_ratio(1, 50) {
                30
            } else {
                0
            });
        let issued_before = engine.state().clone();
        let outputs =
            engine.step(if inputs_carry_ages(&inputs) { self.now } else { clock }, inputs).unwrap();
        engine.advance_snapshot();
        self.check_restore();
        if self.fault("crash before the answers", 150) {
            return self.crash_controller();
        }
        for output in outputs {
            match output {
                Output::Order(link, order) => self.send(link, Message::Order(order)),
                Output::Close(link) => self.send_surely(link, Message::Broken),
                Output::Answer(Some(request), answer) => self.hear(request, answer, &issued_before),
                Output::Answer(None, _) => {}
            }
        }
    }

    fn check_restore(&mut self) {
        let Some(Controller { engine, disk }) = &mut self.controller else { return };
        self.shadow.iter_mut().for_each(|shadow| shadow.follow(disk, engine.state()));
        let failures = std::mem::take(&mut disk.0.borrow_mut().failures);
        let restored = self.random.random_ratio(1, 30).then(|| disk.recover().unwrap());
        (0..failures).for_each(|_| self.note("failed commit"));
        if let Some(restored) = restored {
            self.note(if restored.facts_since_snapshot < restored.length {
                "restore from a snapshot"
            } else {
                "restore"
            });
            self.shadow = Some(Shadow { state: restored.state, length: restored.length });
        }
    }

    fn hear(&mut self, request: SubmitRequest, answer: Result<Answer, Fault>, before: &State) {
        let submission = request.submission;
        match answer {
            _ if self.fault("lost message", 10) => return,
            Err(Fault::Storage(_)) => return,
            Ok(Answer::Submitted(Ok(job))) => {
                if before.has_issued(job) {
                    self.note("retry of an accepted job");
                }
                let first = self.accepted.entry(job).or_insert_with(|| submission.clone());
                assert_eq!(first.key, submission.key, "id {job} was issued twice");
            }
            Ok(Answer::Submitted(Err(_))) => {}
            other => panic!("{other:?}"),
        }
        self.unanswered.retain(|other| other.submission.key != submission.key);
    }
}

/// An end is dated by the controller's clock, so the checks on run times need that to be right.
fn inputs_carry_ages<T>(inputs: &[Input<T>]) -> bool {
    inputs.iter().any(|input| matches!(input, Input::Attached(..) | Input::Reported(..)))
}
