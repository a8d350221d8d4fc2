//! The controller, its nodes, its clients and the network between them.

use std::collections::BTreeMap;

use duly_controller::{Answer, Call, Engine, Input, LinkId, Output};
use duly_core::forecast::Forecaster;
use duly_core::*;
use duly_store::{History, Store};
use duly_wire::{Fault, Hello, Order, OrderKind, Report, SubmitRequest};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;

use crate::checks::{self, Shadow};
use crate::disk::{Disk, Trouble};
use crate::node::{Mishap, Node};
use crate::{economy, events, site, work};

const TICKS_WITH_FAULTS: u32 = 900;
const MOST_TICKS: u32 = 20_000;
const USUAL_DELAY: Span = Span(50);
const SNAPSHOT_INTERVAL: u64 = 40;
const OPERATOR: Caller = Caller::owner(Uid(0));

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
    seed: u64,
    random: ChaCha8Rng,
    now: Time,
    has_faults: bool,
    /// Its policy has every saving on, its jobs are made for them, and its operators leave them be more.
    is_thrifty: bool,
    dir: TempDir,
    hardware: Vec<duly_core::Node>,
    /// As last seen in the controller.
    state: State,
    controller: Option<Controller>,
    shadow: Option<Shadow>,
    nodes: Vec<Node>,
    /// For each node, its agent's link.
    links: Vec<Option<LinkId>>,
    links_made: u64,
    network: Vec<(Time, LinkId, Message)>,
    /// When the last order on each link arrives. After a loss, none does.
    last_orders: BTreeMap<LinkId, Option<Time>>,
    /// Submissions that have had no final answer, and so are sent again.
    unanswered: Vec<SubmitRequest>,
    accepted: BTreeMap<JobId, Submission>,
    seen: BTreeMap<&'static str, u64>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let is_thrifty = seed % 3 == 2;
        let hardware = site::hardware(&mut random, if is_thrifty { 3 } else { 1 });
        Self {
            seed,
            random,
            now: Time(1_900_000_000_000),
            has_faults: true,
            is_thrifty,
            dir: TempDir::new().unwrap(),
            controller: None,
            shadow: None,
            nodes: hardware.iter().map(Node::new).collect(),
            links: vec![None; hardware.len()],
            links_made: 0,
            network: Vec::new(),
            unanswered: Vec::new(),
            accepted: BTreeMap::new(),
            seen: BTreeMap::new(),
            hardware,
            state: State::default(),
            last_orders: BTreeMap::new(),
        }
    }

    /// Returns how often each event came about.
    pub fn play(mut self) -> BTreeMap<&'static str, u64> {
        (0..TICKS_WITH_FAULTS).for_each(|_| self.tick());
        self.has_faults = false;
        let has_drained = (0..MOST_TICKS).any(|_| {
            self.tick();
            self.is_over()
        });
        let left = || self.state.views(&JobQuery::default()).collect::<Vec<_>>();
        assert!(has_drained, "the queue never drains: {:?}", left());

        let Controller { engine, disk } = self.controller.take().unwrap();
        Shadow { state: State::default(), length: 0 }.follow(&disk, engine.state());
        let history = checks::everything_is_accounted_for(&disk, &self.accepted, &self.nodes);
        history.iter().filter_map(events::of_result).for_each(|event| self.note(event));
        checks::promised_launches_are_recorded(&disk, &self.nodes);
        checks::the_journal_is_sound(&disk).into_iter().for_each(|event| self.note(event));
        checks::waits_replay_exactly(&disk);
        std::mem::take(&mut self.seen)
    }

    fn is_over(&self) -> bool {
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

    fn tick(&mut self) {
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
        inputs.extend(self.calls());
        self.step(inputs);
        self.check_limits();
        self.nodes.iter_mut().for_each(|node| checks::excuse_unsuspended(&self.state, node));
        let licences = self.state.cluster().licences.first().map_or(0, |pool| pool.count);
        checks::nothing_is_over_allocated(&self.hardware, licences, &self.nodes, self.now);
    }

    /// A node that has heard all that was sent to it has each job's limit of the moment, and is
    /// closed if it is sick.
    fn check_limits(&self) {
        let is_settled = |link: &LinkId| {
            self.controller.as_ref().is_some_and(|it| it.disk.0.borrow().trouble == Trouble::None)
                && self.network.iter().all(|(_, on, _)| on != link)
        };
        for (node, link) in self.nodes.iter().zip(&self.links) {
            if link.as_ref().is_some_and(is_settled) {
                checks::limits_have_arrived(&self.state, node, self.now);
                checks::sickness_closes(&self.state, node, self.now);
            }
        }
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
            let cluster = match engine.state().policy_version() {
                0 => site::cluster(&mut self.random, &self.hardware),
                _ => Cluster::clone(engine.state().cluster()),
            };
            let policy = match self.is_thrifty {
                true => economy::thrifty_policy(&mut self.random, self.seed),
                false => site::policy(&mut self.random),
            };
            engine.configure(self.now, &OPERATOR, cluster, policy).unwrap();
        }
        self.state = engine.state().clone();
        self.controller = Some(Controller { engine, disk });
    }

    fn afflict(&mut self, node: usize) {
        let until = self.now + Span::seconds(self.random.random_range(30..200));
        if self.fault("node cut off", 1500) {
            self.nodes[node].cut_off_until = until;
        } else if self.fault("failed health check", 1500) {
            self.nodes[node].sick_until = until;
        } else if self.fault("failed prolog", 1500) {
            self.nodes[node].next_mishap = Some(Mishap::Prolog);
        } else if self.fault("failed epilog", 3000) {
            self.nodes[node].next_mishap = Some(Mishap::Epilog);
        } else if self.fault("power cut", 1500) {
            self.nodes[node].lose_power(self.now);
            self.links[node].into_iter().for_each(|link| self.hang_up(node, link));
        }
    }

    fn run_agent(&mut self, node: usize) {
        self.afflict(node);
        let link = self.links[node];
        match link {
            _ if self.now < self.nodes[node].cut_off_until => {
                link.into_iter().for_each(|link| self.hang_up(node, link));
            }
            Some(link) if self.fault("agent crash", 150) => {
                self.nodes[node].crash_agent();
                self.hang_up(node, link);
            }
            Some(link) => {
                for report in self.nodes[node].news(self.now) {
                    self.send_report(link, report);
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

    fn delay(&mut self) -> Span {
        let is_late = self.fault("late message", 6);
        USUAL_DELAY + if is_late { Span(self.random.random_range(0..60_000)) } else { Span::ZERO }
    }

    fn send_surely(&mut self, link: LinkId, message: Message) {
        let arrival = self.now + self.delay();
        self.network.push((arrival, link, message));
    }

    /// A stream that loses a message is broken, and its ends find that out in time.
    fn send_report(&mut self, link: LinkId, report: Report) {
        let message = Message::Report(report);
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

    /// Orders keep their order, on which a launch after a suspension relies. Only copies stray.
    fn send_order(&mut self, link: LinkId, order: Order) {
        if let OrderKind::Stop(attempt, _) = order.kind
            && let Some(node) = self.links.iter().position(|it| *it == Some(link))
        {
            self.nodes[node].doomed.insert(attempt);
        }
        let Some(last) = *self.last_orders.entry(link).or_insert(Some(self.now)) else { return };
        if self.fault("lost message", 25) {
            self.last_orders.insert(link, None);
            return self.send_surely(link, Message::Broken);
        }
        let arrival = last.max(self.now + self.delay());
        self.last_orders.insert(link, Some(arrival));
        self.network.push((arrival, link, Message::Order(order.clone())));
        if self.fault("repeated message", 8) {
            let may_stray = !matches!(
                order.kind,
                OrderKind::Suspend(..) | OrderKind::Resume(_) | OrderKind::Limit(..)
            );
            let delay = if may_stray { self.delay() } else { Span::ZERO };
            self.network.push((arrival + delay, link, Message::Order(order)));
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

    fn calls(&mut self) -> Vec<Input<Option<SubmitRequest>>> {
        let known: Vec<_> = self.accepted.keys().copied().collect();
        while self.has_faults && self.random.random_ratio(1, if self.is_thrifty { 18 } else { 12 })
        {
            let Self { random, now, state, is_thrifty, .. } = self;
            self.unanswered.push(work::submission(random, *now, state, &known, *is_thrifty));
        }
        let commands = if self.has_faults { self.commands(&known) } else { self.remedies() };
        let mut requests = self.unanswered.clone();
        if self.fault("repeated message", 8) {
            requests.extend(self.unanswered.first().cloned());
        }
        let submit = |request: SubmitRequest| {
            let caller = Caller::user(request.submission.spec.owner.uid);
            Input::Call {
                ticket: Some(request.clone()),
                caller,
                call: Call::Submit(Box::new(request)),
            }
        };
        let command = |call| Input::Call { ticket: None, caller: OPERATOR, call };
        let saved = self.nodes.iter_mut().flat_map(|node| node.requeues(self.now));
        let saved: Vec<_> = saved.collect();
        let own = saved.into_iter().filter_map(|attempt| {
            let job =
                self.state.view(attempt.job).filter(|it| it.restarts + 1 == attempt.number)?;
            let (caller, call) = work::own_requeue(job);
            Some(Input::Call { ticket: None, caller, call })
        });
        requests
            .into_iter()
            .map(submit)
            .chain(commands.into_iter().map(command))
            .chain(own)
            .collect()
    }

    /// What operators and running jobs ask for.
    fn commands(&mut self, known: &[JobId]) -> Vec<Call> {
        let Self { random, now, state, hardware, .. } = self;
        if state.policy_version() == 0 {
            return Vec::new();
        }
        let call = match random.random_range(0..120) {
            _ if state.registry().version == 0 => Some(Call::Change(site::first_accounts(random))),
            0..6 => work::control(random, known).map(Call::Control),
            6..9 => work::interruption(random, state).map(Call::Control),
            9 => work::revival(random, state, known).map(Call::Control),
            10..15 => Some(Call::Change(site::change(random, *now, state, hardware))),
            15..23 => work::step(random, *now, state),
            23..26 => {
                self.note_waits();
                None
            }
            26..28 => Some(Call::Forecast(Forecaster::at_submission().round(state, *now))),
            31..33 => work::promise(random, *now, known).map(Call::Change),
            28..31 => work::limit(random, state, known).map(Call::Change),
            33..38 => work::amendment(random, state, known)
                .map(|it| Call::Change(Change::Amend(it.into()))),
            38..41 => work::gauge(random, state),
            110..115 => {
                let nodes = hardware.iter().map(|node| (node.name.clone(), random.random()));
                Some(Call::Pressure(nodes.collect()))
            }
            117..120 => Some(Call::Change(site::steer(random, state))),
            _ => None,
        };
        let one_in = match &call {
            Some(Call::Change(Change::Configure { .. } | Change::Steer(_))) => 16,
            Some(Call::Change(Change::Registry { version: 1.., .. })) => 4,
            _ => 2,
        };
        let call = call.filter(|_| !self.is_thrifty || self.random.random_ratio(1, one_in));
        let is_forced = self.random.random_ratio(2, 3);
        call.into_iter().map(|call| if is_forced { work::forced(call) } else { call }).collect()
    }

    fn note_waits(&mut self) {
        let jobs: Vec<_> = self.state.views(&JobQuery::default()).collect();
        jobs.iter().filter_map(events::of_wait).for_each(|event| self.note(event));
    }

    /// What lets the queue drain, once the faults are over.
    fn remedies(&mut self) -> Vec<Call> {
        let relief = site::relief(&mut self.random, &self.state, &self.hardware);
        let everything = JobQuery::default();
        let is_idle =
            self.state.jobs_from(JobId::MIN).all(|(job, slot)| job.run.is_none() && slot.is_none());
        let unblocking = self
            .state
            .views(&everything)
            .filter_map(|job| work::unblocking(job, &self.accepted, is_idle));
        let calls = relief.map(Call::Change).into_iter().chain(unblocking.map(Call::Control));
        calls.map(work::forced).collect()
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
        let outputs =
            engine.step(if inputs_carry_ages(&inputs) { self.now } else { clock }, inputs).unwrap();
        engine.advance_snapshot();
        let before = std::mem::replace(&mut self.state, engine.state().clone());
        checks::excuse_abandoned(&before, &self.state, &mut self.nodes);
        self.check_restore();
        if self.fault("crash before the answers", 150) {
            return self.crash_controller();
        }
        for output in outputs {
            match output {
                Output::Order(link, order) => self.send_order(link, order),
                Output::Close(link) => self.send_surely(link, Message::Broken),
                Output::Answer(Some(request), answer) => self.hear(request, answer, &before),
                Output::Answer(None, _) => {}
                Output::AtRisk(job) => {
                    assert_eq!(self.state.job(job.id), Some(&*job), "the risk is not on disk");
                    self.note("owner told of a risk");
                }
            }
        }
    }

    fn check_restore(&mut self) {
        let Some(Controller { engine, disk }) = &mut self.controller else { return };
        self.shadow.iter_mut().for_each(|shadow| shadow.follow(disk, engine.state()));
        let failures = std::mem::take(&mut disk.0.borrow_mut().failures);
        let restored = self.random.random_ratio(1, 60).then(|| disk.recover().unwrap());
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
            Err(Fault::Storage(_) | Fault::DatabaseAway(_)) => return,
            Ok(Answer::Submitted(Ok(job))) => {
                if before.has_issued(job) {
                    self.note("retry of an accepted job");
                }
                let first = self.accepted.entry(job).or_insert_with(|| submission.clone());
                assert_eq!(first.key, submission.key, "id {job} was issued twice");
            }
            Ok(Answer::Submitted(Err(refusal))) => match refusal.kind {
                RefusalKind::OverLimit => self.note("refused over a limit"),
                RefusalKind::TooDear => self.note("refused as too dear"),
                RefusalKind::NoLegalNode => self.note("refused for its zones"),
                _ => {}
            },
            other => panic!("{other:?}"),
        }
        self.unanswered.retain(|other| other.submission.key != submission.key);
    }
}

impl Drop for World {
    /// Names a seed that fails, and shows its journal.
    fn drop(&mut self) {
        if std::thread::panicking()
            && let Ok(history) = History::open(self.dir.path())
        {
            println!("seed {} fails, with this journal:", self.seed);
            for (entry, number) in history.entries(1, usize::MAX).iter().flatten().zip(1..) {
                entry
                    .facts
                    .iter()
                    .for_each(|fact| println!("{number} at {}: {fact:?}", entry.at.0));
            }
        }
    }
}

/// An end is dated by the controller's clock, so the checks on run times need that to be right.
fn inputs_carry_ages<T>(inputs: &[Input<T>]) -> bool {
    inputs.iter().any(|input| matches!(input, Input::Attached(..) | Input::Reported(..)))
}
