//! The engine's thread. Whatever arrives during one commit goes into the next, which is what
//! makes commits group.

mod cycles;
mod events;
mod pulse;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use duly_core::{Span, State};
use duly_store::Store;
use duly_wire::{Fault, Hello, Order};
use tokio::sync::{mpsc::UnboundedSender, oneshot, watch};

pub(super) use self::cycles::Cycles;
use self::pulse::Pulse;
use super::auditor::Docket;
use super::notifier::Notifier;
use super::now;
use crate::engine::Returning;
use crate::{Answer, Engine, EngineError, Input, LinkId, Output};

/// The most inputs in one step, so that a flood cannot put a commit off.
const MAX_BATCH: usize = 4096;
/// A sleep does not follow the wall clock, which may be set forward meanwhile.
const LONGEST_SLEEP: Span = Span::minutes(1);

pub(super) type Ticket = oneshot::Sender<Result<Answer, Fault>>;

enum Message {
    Input(Input<Ticket>),
    Attach(LinkId, Hello, UnboundedSender<Order>),
    HangUp,
    Close,
}

/// What readers see. It is all on disk.
#[derive(Clone)]
pub(super) struct Published {
    pub state: State,
    pub journal_length: u64,
    pub has_every_agent: bool,
    pub returning: Returning,
    /// The store is away, and may be ahead of this.
    pub is_in_doubt: bool,
    /// The same in all that are published.
    pub cycles: Arc<Cycles>,
    pub pulse: Arc<Pulse>,
}

/// Once the engine has stopped, messages are dropped, and so are their tickets.
#[derive(Clone)]
pub(super) struct Mailbox(mpsc::Sender<Message>);

impl Mailbox {
    pub fn send(&self, input: Input<Ticket>) {
        _ = self.0.send(Message::Input(input));
    }

    pub fn attach(&self, link: LinkId, hello: Hello, orders: UnboundedSender<Order>) {
        _ = self.0.send(Message::Attach(link, hello, orders));
    }

    /// Ends every agent's link.
    pub fn hang_up(&self) {
        _ = self.0.send(Message::HangUp);
    }

    pub fn close(&self) {
        _ = self.0.send(Message::Close);
    }
}

pub(super) struct Stepper<S> {
    engine: Engine<S>,
    messages: mpsc::Receiver<Message>,
    published: watch::Sender<Published>,
    cycles: Arc<Cycles>,
    pulse: Arc<Pulse>,
    links: HashMap<LinkId, UnboundedSender<Order>>,
    /// Wakes the forecaster.
    changes: mpsc::SyncSender<()>,
    /// With what wakes the auditor.
    docket: (Docket, mpsc::SyncSender<()>),
    /// Wakes the warden.
    stages: mpsc::SyncSender<()>,
}

fn publish(engine: &Engine<impl Store>, cycles: &Arc<Cycles>, pulse: &Arc<Pulse>) -> Published {
    Published {
        state: engine.state().clone(),
        journal_length: engine.journal_length(),
        has_every_agent: engine.has_every_agent(),
        returning: engine.returning().clone(),
        is_in_doubt: engine.is_in_doubt(),
        cycles: Arc::clone(cycles),
        pulse: Arc::clone(pulse),
    }
}

/// After a change of policy, the old state may be the last to hold a record for every job.
fn let_go(old: Published, new: &State) {
    const MANY_JOBS: usize = 20_000;
    if old.state.job_count() >= MANY_JOBS && old.state.policy_version() != new.policy_version() {
        // If there is no thread, it is dropped here.
        _ = std::thread::Builder::new().name("clearing".into()).spawn(|| drop(old));
    }
}

impl<S: Store> Stepper<S> {
    pub fn new(
        mut engine: Engine<S>,
        changes: mpsc::SyncSender<()>,
        docket: (Docket, mpsc::SyncSender<()>),
        stages: mpsc::SyncSender<()>,
    ) -> (Self, Mailbox, watch::Receiver<Published>) {
        let (mailbox, messages) = mpsc::channel();
        let cycles = Arc::new(Cycles::new(engine.state(), now()));
        let pulse = Arc::new(Pulse::new(now()));
        engine.time_with(pulse::stopwatch);
        let (published, reader) = watch::channel(publish(&engine, &cycles, &pulse));
        (
            Self {
                engine,
                messages,
                published,
                cycles,
                pulse,
                links: HashMap::new(),
                changes,
                docket,
                stages,
            },
            Mailbox(mailbox),
            reader,
        )
    }

    pub fn run(mut self, notifier: Notifier) -> Result<(), EngineError> {
        let mut has_chores = false;
        while let Some(inputs) = self.gather(has_chores) {
            self.pulse.wake();
            let now = now();
            let is_due = self.engine.next_step().is_some_and(|time| time <= now);
            if !inputs.is_empty() || is_due {
                let (changes, began) = (self.engine.changes(), Instant::now());
                let outputs = self.engine.step(now, inputs)?;
                let effort = self.engine.take_effort();
                self.pulse.note(now, &effort, &self.engine);
                if !self.engine.is_halted() && !self.engine.is_in_doubt() {
                    self.pulse.note_answers(&outputs);
                }
                if is_due || self.engine.changes() > changes {
                    let tally = self.engine.take_tally();
                    self.cycles.record(now, began.elapsed(), tally, self.engine.state());
                }
                // First, so that whoever gets an answer can read its effect.
                let previous =
                    self.published.send_replace(publish(&self.engine, &self.cycles, &self.pulse));
                outputs.into_iter().for_each(|output| self.deliver(output, &notifier));
                let stage = |state: &State| state.rollout().map(|it| (it.stage, it.since));
                if stage(&previous.state) != stage(self.engine.state()) {
                    _ = self.stages.try_send(());
                }
                let_go(previous, self.engine.state());
                if self.engine.changes() > changes {
                    _ = self.changes.try_send(());
                }
                let subjects = self.engine.take_docket();
                if !subjects.is_empty() {
                    self.docket.0.add(subjects);
                    _ = self.docket.1.try_send(());
                }
                effort.recorded.iter().for_each(|batch| events::log(batch, self.engine.state()));
            }
            has_chores = self.engine.advance_snapshot();
        }
        Ok(())
    }

    /// Sleeps until there is input or a step is due. `None` means that it is time to stop.
    fn gather(&mut self, has_chores: bool) -> Option<Vec<Input<Ticket>>> {
        self.pulse.rest(now(), self.engine.next_step());
        let due = if has_chores {
            Some(Span::ZERO)
        } else {
            self.engine.next_step().map(|it| it - now())
        };
        let first = match due.map(|due| due.clamp(Span::ZERO, LONGEST_SLEEP).0 as u64) {
            Some(millis) => self.messages.recv_timeout(Duration::from_millis(millis)),
            None => self.messages.recv().map_err(RecvTimeoutError::from),
        };
        if matches!(first, Err(RecvTimeoutError::Disconnected)) {
            return None;
        }
        let messages = first.into_iter().chain(self.messages.try_iter()).take(MAX_BATCH);
        let mut inputs = Vec::new();
        for message in messages {
            match message {
                Message::Input(input) => {
                    if let Input::Detached(link) = &input {
                        self.links.remove(link);
                    }
                    inputs.push(input);
                }
                Message::Attach(link, hello, orders) => {
                    self.links.insert(link, orders);
                    inputs.push(Input::Attached(link, hello));
                }
                Message::HangUp => self.links.clear(),
                Message::Close => return None,
            }
        }
        Some(inputs)
    }

    /// A caller or an agent that has gone needs nothing more.
    fn deliver(&mut self, output: Output<Ticket>, notifier: &Notifier) {
        match output {
            Output::Answer(ticket, answer) => drop(ticket.send(answer)),
            Output::Order(link, order) => drop(self.links.get(&link).map(|it| it.send(order))),
            Output::Close(link) => drop(self.links.remove(&link)),
            Output::AtRisk(job) => notifier.tell(&job),
        }
    }
}
