//! No act breaks a promise unawares.

use super::enqueue::with;
use crate::decide::late_promises;
use crate::{
    Caller, Control, Fact, JobId, Problem, ProblemKind, Refusal, RefusalKind, Sight, State, Time,
};

/// How many promises a refusal names.
const MOST_NAMED: usize = 20;

/// The promises that the plan holds now, and would not after these facts.
pub(super) fn broken_by(
    state: &State,
    now: Time,
    facts: &[Fact],
) -> Result<Vec<(JobId, Time)>, Refusal> {
    let makes_one = facts.iter().any(|fact| matches!(fact, Fact::Promised { .. }));
    if facts.is_empty() || (state.promised.is_empty() && !makes_one) {
        return Ok(Vec::new());
    }
    let rebuilds =
        facts.iter().all(is_of_site) && facts.iter().any(|it| !matches!(it, Fact::Steered(_)));
    let small = rebuilds.then(|| state.for_promises_alone());
    let mut late = late_promises(&with(small.as_ref().unwrap_or(state), now, facts)?, now);
    if !late.is_empty() {
        let before = late_promises(state, now);
        late.retain(|job, by| before.get(job) != Some(by));
    }
    Ok(late.into_iter().collect())
}

/// It names no job.
fn is_of_site(fact: &Fact) -> bool {
    matches!(
        fact,
        Fact::Configured(_)
            | Fact::PolicyActivated(_)
            | Fact::Steered(_)
            | Fact::RegistryEdited { .. }
            | Fact::Reserved { .. }
            | Fact::Unreserved { .. }
    )
}

pub(super) fn forced(caller: &Caller, broken: &[(JobId, Time)]) -> Fact {
    Fact::Forced { by: caller.uid, broken: broken.iter().map(|(job, _)| *job).collect() }
}

pub(super) fn refusal(broken: &[(JobId, Time)]) -> Refusal {
    refusal_with(broken, "an operator can do it with --force")
}

pub(super) fn refusal_of_policy(broken: &[(JobId, Time)]) -> Refusal {
    refusal_with(broken, "try again once those jobs have started")
}

fn refusal_with(broken: &[(JobId, Time)], advice: &str) -> Refusal {
    let named = broken.iter().take(MOST_NAMED).map(|(job, by)| format!("job {job} by {by}"));
    let more = (broken.len() > MOST_NAMED).then(|| format!("{} more", broken.len() - MOST_NAMED));
    let list = named.chain(more).collect::<Vec<_>>().join(", ");
    let message = format!("that would break the promise of a start for {list}; {advice}");
    Refusal::new(RefusalKind::BreaksPromises, message)
}

/// A promise that the caller may not know of goes under the first job that they named.
pub(super) fn problems(sight: &Sight, control: &Control, broken: &[(JobId, Time)]) -> Vec<Problem> {
    let named = control.filter.jobs.first().map_or(JobId::MIN, |it| it.id);
    let shown = broken.iter().map(|&(job, _)| if sight.hides_live(job) { named } else { job });
    let jobs = std::collections::BTreeSet::from_iter(shown);
    jobs.into_iter().map(|job| Problem { job, kind: ProblemKind::BreaksPromise }).collect()
}
