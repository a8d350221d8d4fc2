//! The one scheduler. It reads the state and returns facts.

mod berths;
mod choose;
mod lasting;
mod moves;
mod pass;
mod place;
mod preempt;
mod pressure;
mod promise;
mod resume;
mod returning;
mod review;
mod shorten;
mod slice;
mod together;
mod turns;
mod walk;

pub use moves::Clearing;
pub(crate) use moves::clearing_for;
use pass::Pass;
pub(crate) use promise::{Unbounded, late_promises, promised_slot, quote, quote_from};
pub(crate) use together::{could_start_together, slots_together};

use crate::{Ending, Fact, Name, Outcome, Span, State, StopCause, Time, admit, priority};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decision {
    /// To be applied in order, at the time of the pass.
    pub facts: Vec<Fact>,
    /// When to decide again if nothing else happens. It may be at once.
    pub next: Option<Time>,
}

/// Makes one pass at `now`, which must not be before the state's last fact.
pub fn decide(state: &State, now: Time) -> Decision {
    let Decision { facts, next } = housekeeping(state, now);
    if !facts.is_empty() {
        return Decision { facts, next: Some(now) };
    }
    let has_due_timer = state.timers.get_min().is_some_and(|(time, _)| *time <= now);
    if state.queue.is_empty()
        && state.slots.is_empty()
        && state.resumable.is_empty()
        && state.promised.is_empty()
        && !has_due_timer
    {
        return Decision { facts, next };
    }
    let mut pass = Pass::new(state, now, next);
    pass.plan_queue();
    if state.queue.has_checkpointable() && !pass.is_cut_short() {
        pass.fill_gaps_with_slices();
    }
    if !(state.pressed.is_empty() && state.avoided.is_empty()) {
        pass.move_starts_off_pressure();
    }
    if !state.movable.is_empty() && state.policy().economy.packing.moves && !pass.is_cut_short() {
        pass.make_moves();
    }
    pass.finish()
}

impl Pass<'_> {
    /// Gives whole jobs their starts and their slots.
    #[inline]
    fn plan_queue(&mut self) {
        let state = self.state;
        self.admit_due_timers();
        if !state.promised.is_empty() {
            self.keep_promises();
        }
        if !state.berths.is_empty() {
            self.lay_berths();
        }
        if state.site.slots_persist() {
            self.keep_lasting_slots();
        }
        if !self.berthed.is_empty() {
            self.start_moved_jobs();
        }
        self.earmark_won_slots();
        self.walk_queue();
    }
}

/// What changes where jobs stand. Nothing is planned until it has been applied.
fn housekeeping(state: &State, now: Time) -> Decision {
    if !state.doomed.is_empty() || state.deadlines.get_min().is_some_and(|(time, _)| *time < now) {
        return Decision { facts: withdrawals(state, now), next: None };
    }
    let (mut facts, mut next) = (Vec::new(), None);
    if !state.orphans.is_empty() {
        facts = end_orphans(state, now);
        if !facts.is_empty() {
            return Decision { facts, next };
        }
    }
    let mut wake_at = |time: Option<Time>| next = next.into_iter().chain(time).min();
    match review::review(state, now) {
        Ok(step) => return Decision { facts: vec![step], next: None },
        Err(time) => wake_at(time),
    }
    if !state.timers.is_empty() {
        wake_at(state.timers.iter().map(|(time, _)| *time).find(|time| *time > now));
    }
    wake_at(state.deadlines.get_min().map(|(time, _)| *time + Span(1)));
    if !state.switch_waits.is_empty() {
        let over = state.switch_waits.iter().take_while(|(time, _)| *time <= now);
        facts.extend(over.map(|&(_, job)| Fact::SwitchWaitEnded { job }));
        wake_at(state.switch_waits.get_min().map(|(time, _)| *time));
    }
    match priority::sweep(state, now) {
        Ok(step) => facts.push(step),
        Err(time) => wake_at(time),
    }
    for reservation in &state.site.calendar.reservations {
        if state.awaited.contains(&reservation.name) {
            if reservation.start > now {
                wake_at(Some(reservation.start));
            } else if reservation.nodes.iter().all(|node| is_clear(state, node, &reservation.name))
            {
                facts.push(Fact::ReservationReady { name: reservation.name.clone() });
            }
        }
        match reservation.occurrence_after(now) {
            // A job with no slot has no start to be woken for.
            Some((start, end)) if !state.queue.is_empty() => {
                wake_at(Some(if start > now { start } else { end }))
            }
            Some((_, end)) => wake_at(reservation.repeat.is_none().then_some(end)),
            None => facts.push(Fact::Unreserved { name: reservation.name.clone(), by: None }),
        }
    }
    Decision { facts, next }
}

/// Ends the jobs whose dependency can never hold, or else those that are past their deadline.
fn withdrawals(state: &State, now: Time) -> Vec<Fact> {
    let end = |job, outcome| Fact::Ended { job, ending: Ending::bare(now, outcome) };
    if state.doomed.is_empty() {
        let overdue = state.deadlines.iter().take_while(|(time, _)| *time < now);
        return overdue.map(|(_, job)| end(*job, Outcome::Deadline)).collect();
    }
    let doom = |&job| {
        let promise = state.job(job).and_then(|job| job.promise.as_ref());
        let void = promise.filter(|it| now <= it.by).map(|_| Fact::PromiseVoided { job });
        void.into_iter().chain([end(job, Outcome::DependencyFailed)])
    };
    state.doomed.iter().flat_map(doom).collect()
}

/// A heterogeneous job ends with its leader, and starts whole or not at all.
fn end_orphans(state: &State, now: Time) -> Vec<Fact> {
    let orphans = state.orphans.iter().filter_map(|id| state.job(*id));
    let ends = orphans.filter_map(|job| match job.run {
        Some(_) => admit::stop(&state.site, job, StopCause::LeaderEnded, now),
        None => {
            let cancelled = Ending::bare(now, Outcome::Cancelled { by: job.spec.owner.uid });
            let note = Some("another component of its heterogeneous job had ended".into());
            Some(Fact::Ended { job: job.id, ending: Ending { note, ..cancelled } })
        }
    });
    ends.collect()
}

/// Whether the node is in service, and runs only jobs of the reservation.
fn is_clear(state: &State, node: &str, reservation: &Name) -> bool {
    state.node_id(node).is_some_and(|node| {
        state.loads[node.index()].takes_work()
            && state.jobs_on(node).all(|job| job.request.reservation.as_ref() == Some(reservation))
    })
}
