//! Admission: turning a command or a report into facts, or refusing it. Nothing here changes the
//! state.

mod again;
mod amend;
mod change;
mod check;
mod company;
mod components;
mod control;
mod coordinating;
mod cost;
mod dependency;
mod enqueue;
mod faults;
mod foresight;
mod guard;
mod impossible;
mod limit;
mod names;
mod promise;
mod registry;
mod reservation;
mod respond;
mod revive;
mod rights;
mod rules;
mod slices;
mod steer;
pub mod step;
mod submit;
mod terms;
mod wants;

use std::sync::Arc;

pub use again::{again, judge_again, promise_again, promise_unasked, treat_again};
pub(crate) use change::stop;
pub use change::{Changed, attempt_ended, attempt_ended_after_signal, change, component_failed};
pub use check::{MAX_DEPENDENCIES, MAX_TEXT_BYTES};
use components::check_room;
pub(crate) use components::{Crowding, crowding};
pub use control::{Controlled, control};
pub(crate) use cost::{check_cap, start_range};
pub use dependency::past_targets;
pub use enqueue::{Enqueued, enqueue, quote, trial};
pub use faults::{abandon_nodes, requeue_after_fault};
pub(crate) use impossible::why_never;
pub use respond::respond;
pub use revive::{control_with_past, last_attempts, past_for, revive_again};
pub use steer::reconfigure;
pub use submit::submit;

use crate::{ApplyError, Cluster, Fact, Policy, Run, State};

/// The facts that bring the state to this cluster and policy: none if it is there already.
/// A change that would take anything from a running job is refused, as is a new policy that does
/// not fit the cluster.
pub fn configure(state: &State, cluster: Cluster, policy: Policy) -> Result<Vec<Fact>, ApplyError> {
    let is_new_policy = **state.policy() != policy || state.policy_version() == 0;
    if is_new_policy {
        steer::check_fit(&policy, &cluster, state.registry())
            .map_err(|it| ApplyError(it.message))?;
    }
    let mut facts = Vec::new();
    if **state.cluster() != cluster {
        check_suspend_hooks(state, &cluster)?;
        let fact = Fact::Configured(Arc::new(cluster));
        let mut after = state.for_promises_alone();
        after.apply(state.now(), &fact)?;
        // A promised slot that the new cluster has no room for goes on record as lost.
        let has_slot =
            |state: &State, job| state.jobs_from(job).next().is_some_and(|it| it.1.is_some());
        let lost =
            state.promised.iter().filter(|job| has_slot(state, **job) && !has_slot(&after, **job));
        facts.extend(lost.map(|&job| Fact::SlotDropped { job }));
        facts.push(fact);
    }
    if is_new_policy {
        facts.push(Fact::PolicyActivated(Arc::new(policy)));
    }
    Ok(facts)
}

/// A node that has yet to hear of a suspension needs the hook to free the GPUs that the plan counts on.
fn check_suspend_hooks(state: &State, new: &Cluster) -> Result<(), ApplyError> {
    let has_hooks = |it: &Cluster| it.settings.preemption.suspend_hooks.is_some();
    let lends = |run: &Run| {
        run.suspension.is_some_and(|it| it.frees_gpus)
            && run.allocation.shares.iter().any(|share| !share.gpus.is_empty())
    };
    let mut running =
        state.running_jobs().filter(|_| has_hooks(state.cluster()) && !has_hooks(new));
    match running.find(|job| job.run.as_deref().is_some_and(lends)) {
        Some(job) => Err(ApplyError(format!(
            "job {} is suspended with its GPUs freed by the suspend hook, which would be gone",
            job.id
        ))),
        None => Ok(()),
    }
}
