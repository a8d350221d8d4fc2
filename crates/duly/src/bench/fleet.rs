//! The simulated nodes. Each has a link of its own and obeys as an agent does, but runs nothing: a
//! job lasts until it is told to end.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use duly_core::Name;
use duly_wire::{Attempt, Cause, Finished, Hello, Layout, Link, OrderKind, Report};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tokio::sync::{Notify, mpsc};

use crate::error::{Error, Result};

/// As a real agent's.
const FIRST_RETRY: Duration = Duration::from_millis(20);
const LONGEST_RETRY: Duration = Duration::from_secs(2);
/// A controller that leaves what is waited for as it is for so long has failed.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Fleet {
    nodes: Vec<mpsc::UnboundedSender<Cue>>,
    /// The attempts whose scripts run, each with its node. Some may have been stopped since.
    scripts: RefCell<Vec<(usize, Attempt)>>,
    random: RefCell<ChaCha8Rng>,
    linked: Cell<usize>,
    /// Counts of scripts that were launched, and of ends that were committed.
    pub started: Cell<u64>,
    pub accounted: Cell<u64>,
    /// How many ends are not yet committed.
    pub ending: Cell<usize>,
    /// How long after each end the next launch came to its node.
    refills: RefCell<Vec<Duration>>,
    /// For each node, the ends that no launch has followed yet.
    unfilled: RefCell<Vec<Vec<Instant>>>,
    pub news: Notify,
}

enum Cue {
    End(Attempt),
    Leave,
    Return,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Runs,
    /// Its script has exited, and the result is kept until the controller has it.
    Exited,
    Stopped,
}

struct Node {
    fleet: Rc<Fleet>,
    place: usize,
    name: Name,
    parts: BTreeMap<Attempt, Part>,
}

impl Fleet {
    pub fn start(layout: &Layout, names: impl Iterator<Item = Name>) -> Rc<Self> {
        let (nodes, cues): (_, Vec<_>) = names
            .map(|name| (mpsc::unbounded_channel(), name))
            .map(|((sender, cues), name)| (sender, (cues, name)))
            .unzip();
        let fleet = Rc::new(Self {
            unfilled: RefCell::new(vec![Vec::new(); cues.len()]),
            nodes,
            scripts: RefCell::default(),
            random: RefCell::new(ChaCha8Rng::seed_from_u64(2)),
            linked: Cell::new(0),
            started: Cell::new(0),
            accounted: Cell::new(0),
            ending: Cell::new(0),
            refills: RefCell::default(),

            news: Notify::new(),
        });
        for (place, (cues, name)) in cues.into_iter().enumerate() {
            let node = Node { fleet: Rc::clone(&fleet), place, name, parts: BTreeMap::new() };
            tokio::task::spawn_local(node.serve(layout.clone(), cues));
        }
        fleet
    }

    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    pub fn running(&self) -> usize {
        self.scripts.borrow().len()
    }

    pub async fn until(&self, what: &str, holds: impl Fn(&Self) -> bool) -> Result<()> {
        while !holds(self) {
            let news = tokio::time::timeout(PATIENCE, self.news.notified()).await;
            news.map_err(|_| Error::new(format!("the nodes waited in vain for {what}")))?;
        }
        Ok(())
    }

    pub async fn until_linked(&self) -> Result<()> {
        self.until("their links", |it| it.linked.get() == it.size()).await
    }

    /// The refills since the last call, and how long the ends that still lack one have waited.
    pub fn take_refills(&self) -> (Vec<Duration>, Vec<Duration>) {
        let mut unfilled = self.unfilled.borrow_mut();
        let waits = unfilled.iter_mut().flat_map(std::mem::take).map(|ended| ended.elapsed());
        (self.refills.take(), waits.collect())
    }

    /// Any running job is as likely as another to be the one.
    pub fn end_a_job(&self) {
        let mut scripts = self.scripts.borrow_mut();
        if scripts.is_empty() {
            return;
        }
        let chosen = self.random.borrow_mut().random_range(0..scripts.len());
        let (node, attempt) = scripts.swap_remove(chosen);
        self.ending.update(|it| it + 1);
        _ = self.nodes[node].send(Cue::End(attempt));
    }

    /// So many nodes lose power, with their jobs.
    pub fn lose(&self, count: usize) {
        self.nodes.iter().take(count).for_each(|node| _ = node.send(Cue::Leave));
    }

    pub fn bring_back(&self) {
        self.nodes.iter().for_each(|node| _ = node.send(Cue::Return));
    }

    fn settle_end(&self) {
        self.ending.update(|it| it - 1);
        self.news.notify_waiters();
    }
}

impl Node {
    async fn serve(mut self, layout: Layout, mut cues: mpsc::UnboundedReceiver<Cue>) -> Option<()> {
        let mut pause = FIRST_RETRY;
        loop {
            let Ok(link) = Box::pin(Link::open_with(&layout, || self.hello())).await else {
                tokio::time::sleep(pause).await;
                pause = LONGEST_RETRY.min(pause * 2);
                continue;
            };
            pause = FIRST_RETRY;
            self.fleet.linked.update(|it| it + 1);
            self.fleet.news.notify_waiters();
            let has_left = self.converse(link, &mut cues).await?;
            self.fleet.linked.update(|it| it - 1);
            if has_left {
                self.parts.clear();
                while !matches!(cues.recv().await?, Cue::Return) {}
            }
        }
    }

    fn hello(&self) -> Hello {
        let running = self.parts.iter().filter(|(_, it)| **it == Part::Runs).map(|(it, _)| *it);
        let ended = self.parts.iter().filter_map(|(attempt, part)| result(*attempt, *part));
        Hello {
            node: self.name.clone(),
            running: running.collect(),
            diagnoses: Vec::new(),
            ended: ended.collect(),
            hardware: None,
        }
    }

    /// Returns whether the node has left, and not the controller.
    async fn converse(
        &mut self,
        mut link: Link,
        cues: &mut mpsc::UnboundedReceiver<Cue>,
    ) -> Option<bool> {
        loop {
            let report = tokio::select! {
                order = link.next() => match order {
                    Ok(order) => self.obey(order.kind),
                    Err(_) => return Some(false),
                },
                cue = cues.recv() => match cue? {
                    Cue::End(attempt) => self.end_script(attempt),
                    Cue::Leave => return Some(true),
                    Cue::Return => None,
                },
            };
            report.into_iter().for_each(|it| link.send(it));
        }
    }

    fn end_script(&mut self, attempt: Attempt) -> Option<Report> {
        let report = self.end(attempt, Part::Exited);
        match report {
            Some(_) => self.fleet.unfilled.borrow_mut()[self.place].push(Instant::now()),
            None => self.fleet.settle_end(),
        }
        report
    }

    fn end(&mut self, attempt: Attempt, how: Part) -> Option<Report> {
        *self.parts.get_mut(&attempt).filter(|it| **it == Part::Runs)? = how;
        result(attempt, how).map(Report::Finished)
    }

    fn obey(&mut self, order: OrderKind) -> Option<Report> {
        let fleet = &*self.fleet;
        match order {
            OrderKind::Launch(launch) if !self.parts.contains_key(&launch.attempt) => {
                self.parts.insert(launch.attempt, Part::Runs);
                let ends = std::mem::take(&mut fleet.unfilled.borrow_mut()[self.place]);
                fleet.refills.borrow_mut().extend(ends.iter().map(Instant::elapsed));
                if !launch.leads() {
                    return Some(Report::Up(launch.attempt));
                }
                fleet.scripts.borrow_mut().push((self.place, launch.attempt));
                fleet.started.update(|it| it + 1);
                fleet.news.notify_waiters();
                None
            }
            OrderKind::Confirm(attempt) => Some(Report::Up(attempt)),
            OrderKind::Stop(attempt, _) => self.end(attempt, Part::Stopped),
            OrderKind::Forget(attempt) => {
                if self.parts.remove(&attempt) == Some(Part::Exited) {
                    fleet.accounted.update(|it| it + 1);
                    fleet.settle_end();
                }
                None
            }
            _ => None,
        }
    }
}

fn result(attempt: Attempt, part: Part) -> Option<Finished> {
    let cause = match part {
        Part::Runs => return None,
        Part::Exited => Cause::Exited,
        Part::Stopped => Cause::Stopped,
    };
    Some(Finished { usage: Some(Default::default()), ..Finished::bare(attempt, cause) })
}
