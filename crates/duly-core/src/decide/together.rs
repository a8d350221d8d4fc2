//! Planning a heterogeneous job: a place for each of its components, all at one time.

use super::pass::Pass;
use super::preempt::Victim;
use crate::plan::{Wish, licence_node};
use crate::shape::{Scope, Shape};
use crate::state::{HeldSlot, Rank, Standing};
use crate::{Job, JobId, NodeId, Slot, Span, State, Time};

/// After so many times have been tried one by one, the later ones are ever further apart.
const EXACT_TRIES: u32 = 32;
/// How many orders of the components are tried at one time.
const ORDERS: usize = 4;
/// How many components that can hold no slot are visited in vain in one pass. After that, only the
/// head of each lane is.
const MAX_VAIN_VISITS: u32 = 100;

#[derive(Clone, Copy)]
struct Member<'s> {
    job: &'s Job,
    rank: Rank,
    shape: &'s Shape,
    standing: Standing,
}

struct Placed<'s> {
    member: Member<'s>,
    slot: Slot,
    victims: Vec<Victim<'s>>,
}

impl<'s> Member<'s> {
    /// A suspension would start one component ahead of the others' victims leaving.
    fn wish(&self, scope: Scope, from: Time, before: Time) -> Wish<'s> {
        let wish = Wish::new(self.shape, scope, self.shape.reach(None), before);
        Wish { from, takes_fewest: true, may_suspend: false, ..wish }
    }

    /// In the lowest tier that it may run in.
    fn last_turn(&self) -> Rank {
        let lowest = self.shape.scopes.iter().map(|scope| scope.class).min();
        lowest.map_or(self.rank, |class| self.rank.in_class(class))
    }
}

/// `None` unless every component waits.
fn members(state: &State, id: JobId) -> Option<Vec<Member<'_>>> {
    let member = |id| {
        let record = state.jobs.get(&id)?;
        let it = record.waiting.as_ref()?;
        Some(Member { job: &record.job, rank: it.rank, shape: &it.shape, standing: it.standing })
    };
    state.job(id)?.spec.part?.members(id).map(member).collect()
}

/// A component that cannot start even alone says so itself, and is not judged here.
pub(crate) fn could_start_together(state: &State, now: Time, id: JobId) -> bool {
    members(state, id).is_some_and(|members| {
        members.iter().any(|it| it.shape.obstacle.is_some())
            || Pass::new(state, now, None).place_together(&members, Time::MAX).is_some()
    })
}

/// The components' earliest places, as if no other job waited.
pub(crate) fn slots_together(state: &State, now: Time, id: JobId) -> Option<Vec<(JobId, Slot)>> {
    let places = Pass::new(state, now, None).place_together(&members(state, id)?, Time::MAX)?;
    Some(places.into_iter().map(|place| (place.member.job.id, place.slot)).collect())
}

impl<'s> Pass<'s> {
    /// The job has the turn of its lowest component, so that a small one lifts no large one.
    /// Returns whether this one's twins are still worth a visit.
    pub fn visit_component(&mut self, turn: Rank, shape: &Shape) -> bool {
        let is_its_turn = |all: &Vec<Member>| {
            all.iter().all(|it| it.standing == Standing::Queued && it.last_turn() <= turn)
        };
        let members = members(self.state, turn.job).filter(is_its_turn);
        if members.is_some_and(|members| self.start_or_hold_together(turn, members))
            || self.has_slots_left(shape)
        {
            return true;
        }
        self.vain_visits += 1;
        self.vain_visits < MAX_VAIN_VISITS
    }

    fn has_slots_left(&mut self, shape: &Shape) -> bool {
        let site = self.plan.site;
        let mut partitions = shape.scopes.iter().map(|scope| scope.partition);
        partitions.all(|it| self.line(shape, it).slots < site.policy_in(it).slots)
    }

    fn start_or_hold_together(&mut self, turn: Rank, members: Vec<Member<'s>>) -> bool {
        let (state, now) = (self.state, self.plan.now);
        let has_slots_left = members.iter().all(|it| self.has_slots_left(it.shape));
        let before = if has_slots_left { Time::MAX } else { now + Span(1) };
        let mut scopes = members.iter().flat_map(|it| &it.shape.scopes);
        let may_try =
            has_slots_left || scopes.all(|it| state.site.policy_in(it.partition).backfill);
        let Some(places) = may_try.then(|| self.place_together(&members, before)).flatten() else {
            for Member { shape, .. } in members {
                shape.scopes.iter().for_each(|it| self.leave_waiting(turn, shape, it.partition));
            }
            return false;
        };
        let mut counted = Vec::new();
        for Placed { member: Member { job, rank, shape, .. }, slot, victims } in places {
            self.pledge(shape, &slot);
            if slot.start == now {
                self.start(job, turn, rank, shape, slot.allocation, now + shape.window);
                continue;
            }
            let line = (shape.reservation, slot.allocation.partition);
            let is_news = state.slots.get(&rank).is_none_or(|old| old.slot != slot);
            self.claim(victims, slot.start, job.id);
            self.plan.reserve(&slot, shape.window);
            self.hold(rank, shape, &slot, is_news, !counted.contains(&line));
            counted.push(line);
        }
        true
    }

    /// Lays in the slots that components held and still could, and returns them.
    pub fn lay_components(&mut self) -> Vec<&'s HeldSlot> {
        let state = self.state;
        let held = |id| state.slots.get(&state.jobs.get(id)?.waiting.as_ref()?.rank);
        let lay = |held: &&HeldSlot| {
            let stands = self.plan.can_keep(&held.slot, held.shape.window);
            stands.then(|| self.plan.reserve(&held.slot, held.shape.window)).is_some()
        };
        state.parts.iter().filter_map(held).filter(lay).collect()
    }

    /// A place for each member. The plan is left as it was.
    fn place_together(&mut self, members: &[Member<'s>], before: Time) -> Option<Vec<Placed<'s>>> {
        let now = self.plan.now;
        let mut from = now;
        for tries in 0..EXACT_TRIES * 8 {
            let alone =
                |it: &Member<'s>| Some(self.place_from(*it, from, before, None)?.slot.start);
            let latest = members.iter().map(alone).try_fold(from, |a, b| Some(a.max(b?)))?;
            if latest == from
                && let Some(places) = [true, false]
                    .into_iter()
                    .find_map(|is_apart| self.place_at(members, from, is_apart))
            {
                return Some(places);
            }
            let next = if latest > from { latest } else { self.next_release(members, from)? };
            let stride = if tries < EXACT_TRIES { 0 } else { (from - now).0 / 4 };
            from = next.max(from + Span(stride));
        }
        None
    }

    /// One that finds its place taken by the others chooses first in the next try.
    fn place_at(
        &mut self,
        members: &[Member<'s>],
        start: Time,
        is_apart: bool,
    ) -> Option<Vec<Placed<'s>>> {
        let mut order = members.to_vec();
        for _ in 0..ORDERS.min(members.len()) {
            let (mut placed, mut taken, claimed) = (Vec::new(), Vec::new(), self.claimed.clone());
            for &member in &order {
                let avoided = is_apart.then_some(&taken[..]);
                let Some(place) = self.place_from(member, start, start + Span(1), avoided) else {
                    break;
                };
                if start == self.plan.now && !self.clears_promises(member.shape, &place.slot, &[]) {
                    break;
                }
                self.try_out(&place, true);
                taken.extend(place.slot.allocation.shares.iter().map(|share| share.node));
                taken.sort_unstable();
                placed.push(place);
            }
            placed.iter().rev().for_each(|place| self.try_out(place, false));
            self.claimed = claimed;
            if placed.len() == members.len() {
                return Some(placed);
            }
            order[..=placed.len()].rotate_right(1);
        }
        None
    }

    /// Lays a place in, or lifts it again.
    fn try_out(&mut self, Placed { member, slot, victims }: &Placed, is_laid: bool) {
        for victim in victims {
            self.count_on(victim, if is_laid { 1 } else { -1 });
            self.claimed.insert(victim.job.id, victim.leaves);
        }
        self.book(member.shape, slot, is_laid);
        match is_laid {
            true => self.pledges.add_slot(self.plan.site, member.shape, slot),
            false => self.pledges.remove_slot(self.plan.site, member.shape, slot),
        }
    }

    /// The earliest on its fewest nodes, so as to leave the others room. Keeping off the `avoided`
    /// nodes is not worth a victim.
    fn place_from(
        &mut self,
        member: Member<'s>,
        from: Time,
        mut before: Time,
        avoided: Option<&[NodeId]>,
    ) -> Option<Placed<'s>> {
        let (shape, mut best) = (member.shape, None);
        for &scope in &shape.scopes {
            let mut wish = member.wish(scope, from, before);
            let mut nodes = self.plan.site.partition(scope.partition).nodes.clone();
            nodes.retain(|node| avoided.is_none_or(|it| it.binary_search(node).is_err()));
            let free = self.search.earliest(&self.plan, wish, &nodes);
            wish.before = free.as_ref().map_or(before, |slot| slot.start);
            let may_preempt = scope.may_preempt && avoided.is_none() && wish.before > from;
            let won = may_preempt.then(|| self.slot_by_preempting(wish)).flatten();
            let found = won.or(free.map(|slot| (slot, Vec::new())));
            if let Some((slot, mut victims)) = found.filter(|(slot, _)| self.allows(shape, slot)) {
                victims.iter_mut().for_each(|it| it.leaves = it.leaves.max(slot.start));
                before = slot.start;
                best = Some(Placed { member, slot, victims });
            }
        }
        best
    }

    /// When something that the members might use next comes free, or could be won.
    fn next_release(&self, members: &[Member], after: Time) -> Option<Time> {
        let (state, site) = (self.state, self.plan.site);
        let wishes = members.iter().flat_map(|member| {
            member.shape.scopes.iter().map(|scope| member.wish(*scope, after, Time::MAX))
        });
        let wishes: Vec<_> = wishes.collect();
        let mut partitions: Vec<_> = wishes.iter().map(|wish| wish.scope.partition).collect();
        partitions.sort_unstable();
        partitions.dedup();
        let nodes = partitions.into_iter().flat_map(|it| site.partition(it).nodes.iter().copied());
        let loads = nodes.chain([licence_node(site)]).map(|node| self.plan.load(node));
        // One that recurs would offer times for ever, so only its next end counts.
        let reservations = site.calendar.reservations.iter();
        let ends = reservations.filter_map(|it| Some(it.occurrence_after(self.plan.now)?.1));
        let wins = wishes.iter().filter(|wish| wish.scope.may_preempt).flat_map(|wish| {
            state
                .guests
                .iter()
                .filter_map(|id| Some(self.as_victim(state.job(*id)?, *wish)?.leaves))
        });
        let others = ends.chain(wins).filter(|time| *time > after);
        loads.filter_map(|load| load.next_rise(after)).chain(others).min()
    }
}
