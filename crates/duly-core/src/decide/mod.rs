//! The one scheduler. It reads the state and returns facts.

mod lasting;
mod pass;
mod place;
mod preempt;
mod resume;
mod walk;

use pass::Pass;

use crate::{Ending, Fact, Outcome, State, Time, priority};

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
        && !has_due_timer
    {
        return Decision { facts, next };
    }
    let mut pass = Pass::new(state, now, next);
    pass.admit_due_timers();
    if state.site.slots_persist() {
        pass.keep_lasting_slots();
    }
    pass.earmark_won_slots();
    pass.walk_queue();
    pass.finish()
}

/// What changes where jobs stand. Nothing is planned until it has been applied.
fn housekeeping(state: &State, now: Time) -> Decision {
    if !state.doomed.is_empty() {
        let end = |&job| Fact::Ended { job, ending: Ending::bare(now, Outcome::DependencyFailed) };
        return Decision { facts: state.doomed.iter().map(end).collect(), next: None };
    }
    let (mut facts, mut next) = (Vec::new(), None);
    let mut wake_at = |time: Option<Time>| next = next.into_iter().chain(time).min();
    if !state.timers.is_empty() {
        wake_at(state.timers.iter().map(|(time, _)| *time).find(|time| *time > now));
    }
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
