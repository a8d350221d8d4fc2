//! The one scheduler. It reads the state and returns facts.

mod lasting;
mod pass;
mod walk;

use pass::Pass;

use crate::{Ending, Fact, Outcome, State, Time};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decision {
    /// To be applied in order, at the time of the pass.
    pub facts: Vec<Fact>,
    /// When to decide again if nothing else happens. It may be at once.
    pub next: Option<Time>,
}

/// Makes one pass at `now`, which must not be before the state's last fact.
pub fn decide(state: &State, now: Time) -> Decision {
    // These ends change where other jobs stand, so nothing is planned until they are applied.
    if !state.doomed.is_empty() {
        let end = |&job| Fact::Ended { job, ending: Ending::bare(now, Outcome::DependencyFailed) };
        return Decision { facts: state.doomed.iter().map(end).collect(), next: Some(now) };
    }
    let next_timer = state.timers.iter().map(|(time, _)| *time).find(|time| *time > now);
    let has_due_timer = state.timers.get_min().is_some_and(|(time, _)| *time <= now);
    if state.queue.is_empty() && state.slots.is_empty() && !has_due_timer {
        return Decision { facts: Vec::new(), next: next_timer };
    }
    let mut pass = Pass::new(state, now, next_timer);
    pass.admit_due_timers();
    if state.policy.persist {
        pass.keep_lasting_slots();
    }
    pass.walk_queue();
    pass.finish()
}
