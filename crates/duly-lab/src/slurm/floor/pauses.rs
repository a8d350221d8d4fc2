//! When the jobs that Slurm suspended were suspended.
//!
//! Only the total is known. It is spent where another job needs the CPUs, and the rest at the end.

use duly_core::{NodeId, Span, Time};

use super::Floor;
use crate::slurm::row::{CPUS, Row};
use crate::slurm::scribe::{Event, Kind};

pub(super) struct Pause {
    /// Of its time, as of its last suspension or return.
    left: Span,
    since: Option<Time>,
    /// All of its time is spent by then.
    last: Time,
    /// It runs again after `last`.
    returns: bool,
}

impl Pause {
    pub fn of(row: &Row, until: Time) -> Option<Self> {
        let (paused, start) = row.paused.zip(row.start)?;
        let last = row.end.unwrap_or(until);
        let left = last - (start + Span::seconds(paused.ran_s.into()));
        (left > Span::ZERO).then_some(Self { left, since: None, last, returns: paused.is_running })
    }

    pub fn is_suspended(&self) -> bool {
        self.since.is_some()
    }

    /// When it must be suspended, or must return.
    pub fn due(&self) -> Option<Time> {
        match self.since {
            None => (self.left > Span::ZERO).then(|| self.last - self.left),
            Some(since) => Some(since + self.left).filter(|it| *it < self.last || self.returns),
        }
    }
}

impl Floor {
    /// Does what is due before `time`.
    pub(super) fn pause_before(&mut self, time: Time) {
        while let Some(&(at, place)) = self.timers.first().filter(|(at, _)| *at < time) {
            self.timers.pop_first();
            self.toggle(at, place);
            self.close_spell(at);
        }
    }

    /// Suspends what may be, until the node has room.
    pub(super) fn make_way(&mut self, at: Time, node: NodeId, newcomer: usize) {
        for place in self.pausable[node.index()].clone() {
            let pause = self.running.get(&place).and_then(|it| it.pause.as_ref());
            let may = pause.is_some_and(|it| !it.is_suspended() && it.left > Span::ZERO);
            if may && place != newcomer && self.excess(node, CPUS) > 0 {
                self.toggle(at, place);
            }
        }
    }

    /// Lets those on the node return that have room, and time left to run.
    pub(super) fn let_back(&mut self, at: Time, node: NodeId) {
        for place in self.pausable[node.index()].clone() {
            let Some(tenant) = self.running.get(&place) else { continue };
            let is_early = |it: &Pause| it.since.is_some_and(|since| since + it.left < it.last);
            if tenant.pause.as_ref().is_some_and(is_early)
                && tenant.pieces.iter().all(|(node, own)| self.free(*node)[CPUS] >= own[CPUS])
            {
                self.toggle(at, place);
            }
        }
    }

    fn toggle(&mut self, at: Time, place: usize) {
        let Some(tenant) = self.running.get_mut(&place) else { return };
        let Some(pause) = &mut tenant.pause else { return };
        pause.due().map(|due| self.timers.remove(&(due, place)));
        match pause.since.take() {
            Some(since) => pause.left = Span(pause.left.0 - (at - since).0),
            None => pause.since = Some(at),
        }
        self.timers.extend(pause.due().map(|due| (due, place)));
        let cpus: Vec<_> =
            tenant.pieces.iter().map(|(node, own)| (*node, [own[CPUS], 0, 0])).collect();
        if pause.is_suspended() {
            self.vacate(cpus);
            return self.events.push(Event::new(at, place, Kind::Suspend));
        }
        for (node, amounts) in cpus {
            self.add(node, amounts);
            self.make_way(at, node, place);
            self.note_free(node);
            self.relieve(at, node, CPUS);
        }
        self.events.push(Event::new(at, place, Kind::Resume));
    }
}
