//! A job that is back from a slice keeps its age, and so may outrank those that were given slots
//! while it ran. It has its turn after them, so that its return delays no planned start.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::pass::{Extra, Pass};
use crate::Time;
use crate::shape::Shape;
use crate::state::{HeldSlot, Rank};

#[derive(Default)]
pub(super) struct Returning {
    /// Each with the turn that it waits for, and then the start that it had planned.
    waiting: BTreeSet<(Rank, Time, Extra)>,
    called: Option<Rank>,
}

impl Returning {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }
}

impl Pass<'_> {
    /// Returns whether the job's turn has been put off.
    #[cold]
    pub fn puts_off(&mut self, extra: Extra, shape: &Shape) -> bool {
        let (state, turn) = (self.state, extra.turn);
        if shape.request.course().whole.is_none() || self.returning.called.take() == Some(turn) {
            return false;
        }
        let own = state.slots.get(&turn).map_or(Time::MAX, |held| held.slot.start);
        let is_in_line = |held: &HeldSlot| {
            held.shape.reservation == shape.reservation
                && shape.scopes.iter().any(|it| it.partition == held.slot.allocation.partition)
        };
        let mut after = None;
        for (&rank, held) in state.slots.iter().rev().take_while(|(rank, _)| **rank > turn) {
            if rank.class() != turn.class() || held.slot.start >= own || state.slot_lasts(rank.job)
            {
                continue;
            }
            // To wait for another partition's turn would let every job of its own go first.
            match is_in_line(held) {
                true => after = after.max(Some(rank)),
                false => self.earmark(rank, held),
            }
        }
        // One that holds a slot may itself have been put off.
        let mut put_off = self.returning.waiting.iter().rev();
        let put_off = put_off.find(|(_, start, other)| {
            *start < own && state.slots.get(&other.turn).is_some_and(is_in_line)
        });
        let after = after.max(put_off.map(|(after, ..)| *after));
        after.is_some_and(|after| self.returning.waiting.insert((after, own, extra)))
    }

    /// Keeps a slot as it is until its job's turn.
    fn earmark(&mut self, rank: Rank, HeldSlot { shape, slot }: &HeldSlot) {
        let stands = slot.start >= self.plan.now && self.plan.can_keep(slot, shape.window);
        if stands && !shape.key.is_of_components && self.earmarked.insert(rank) {
            self.plan.reserve(slot, shape.window);
            self.openings.note_slot(slot.start);
        }
    }

    /// Gives a job its turn if the walk, which would go on with `next`, has passed all before it.
    #[cold]
    pub fn call_returning(&mut self, next: Option<Rank>) {
        let is_due = |(after, ..): &(Rank, _, _)| next.is_none_or(|next| *after < next);
        if self.returning.waiting.first().is_some_and(is_due)
            && let Some((.., extra)) = self.returning.waiting.pop_first()
        {
            self.returning.called = Some(extra.turn);
            self.extras.push(Reverse(extra));
        }
    }
}
