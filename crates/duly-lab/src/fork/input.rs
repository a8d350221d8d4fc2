//! Which facts of an input go on a tape, and as what.

use duly_core::{Action, ClosureKind, Fact, Hold, JobId, JobRef, Outcome, State, StopCause, Uid};

use super::{Act, Task};

/// Takes the state before the fact. `None` is for what follows from something else, or changes no decision.
pub(crate) fn act_of(state: &State, fact: &Fact) -> Option<Act> {
    let whom = |id: &JobId| {
        let job = state.job(*id)?;
        // A leader's bare id would name all of its components.
        let alone = job.spec.part.filter(|part| part.offset == 0).map(|_| [0].into());
        Some(JobRef {
            id: job.origin(),
            tasks: job.tasks.as_ref().map(|it| it.indexes.clone()).or(alone),
        })
    };
    let control = |action, job, by: Uid| Some(Act::Control { action, by, jobs: whom(job)? });
    match fact {
        Fact::Submitted(submitted) => Some(Act::Submit(Box::new(submitted.clone()))),
        Fact::Revived(revived) => Some(Act::Revive(revived.clone())),
        Fact::Held { job, hold: Hold::User, by } => control(Action::UserHold, job, *by),
        Fact::Held { job, by, .. } => control(Action::Hold, job, *by),
        Fact::Released { job, by } => control(Action::Release, job, *by),
        Fact::CancelRequested { job, by } => control(Action::Cancel, job, *by),
        Fact::StopRequested { job, stop, release_by } => match stop.cause {
            StopCause::Asked { by } => control(Action::Requeue, job, by),
            StopCause::NodeDown => {
                let job = state.job(*job)?;
                let shares = &job.run.as_ref()?.allocation.shares;
                let nodes: Vec<_> = shares.iter().map(|it| it.node).collect();
                let mut closures = nodes.iter().filter_map(|node| state.closure(*node));
                // A node that is set down stops its jobs in the fork too.
                let follows = closures.any(|closure| closure.kind == ClosureKind::Down);
                let stop = Some((*stop, *release_by));
                (!follows).then(|| Act::Lose { task: Task::of(job), nodes, stop })
            }
            _ => None,
        },
        Fact::Suspended { job, suspension } => {
            control(if suspension.is_held { Action::Suspend } else { Action::Resume }, job, Uid(0))
        }
        Fact::Ended { job: id, ending } => {
            let job = state.job(*id)?;
            match (&job.run, ending.outcome) {
                (None, Outcome::Cancelled { by }) => control(Action::Cancel, id, by),
                (None, _) => control(Action::Cancel, id, Uid(0)),
                (Some(run), Outcome::NodeFailed) if run.stop.is_none() => {
                    let nodes = run.allocation.shares.iter().map(|it| it.node).collect();
                    Some(Act::Lose { task: Task::of(job), nodes, stop: None })
                }
                _ => None,
            }
        }
        Fact::Amended(amended) => {
            Some(Act::About { jobs: whom(&amended.job)?, fact: fact.clone() })
        }
        Fact::Throttled { array, .. } => {
            Some(Act::About { jobs: (*array).into(), fact: fact.clone() })
        }
        Fact::LimitChanged { job, .. } | Fact::Gauged { job, .. } => {
            Some(Act::About { jobs: whom(job)?, fact: fact.clone() })
        }
        Fact::Promised { job, .. }
        | Fact::PromiseRisk { job, .. }
        | Fact::PromiseVoided { job }
        | Fact::SlotHeld { job, .. }
        | Fact::SlotDropped { job } => {
            let mut jobs = whom(job)?;
            jobs.tasks.take_if(|_| jobs.id == *job);
            Some(Act::About { jobs, fact: fact.clone() })
        }
        Fact::Noticed(anomaly) if anomaly.bears_on_placement() => Some(Act::Site(fact.clone())),
        Fact::Configured(_)
        | Fact::PolicyActivated(_)
        | Fact::NodeReady(_)
        | Fact::NodeLost(_)
        | Fact::NodePressure { .. }
        | Fact::NodeClosed { .. }
        | Fact::NodeOpened { .. }
        | Fact::RegistryEdited { .. }
        | Fact::Reserved { .. }
        | Fact::Unreserved { .. } => Some(Act::Site(fact.clone())),
        _ => None,
    }
}
