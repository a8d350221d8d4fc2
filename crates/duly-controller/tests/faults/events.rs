//! What the test must meet, or else it could pass by avoiding it.

use std::sync::Arc;

use duly_core::*;

use crate::economy::BULKY;

pub const EVENTS: &[&str] = &[
    "controller crash",
    "crash before the answers",
    "agent crash",
    "lost message",
    "late message",
    "repeated message",
    "failed commit",
    "retry of an accepted job",
    "restore",
    "restore from a snapshot",
    "completed",
    "timed out",
    "cancelled while running",
    "dependency failed",
    "requeued after its end",
    "accounts edited under running jobs",
    "reconfigured under running jobs",
    "rolled out to a partition",
    "matched against rules again",
    "start under a rule",
    "refused over a limit",
    "waited for a limit",
    "waited for a licence",
    "waited for a reservation to pass",
    "waited for maintenance",
    "start under multifactor",
    "start within a pool",
    "start on several nodes",
    "start with a licence",
    "start within a reservation",
    "start of a later attempt",
    "priorities refreshed",
    "gave up on its switches",
    "preempted by tier",
    "preempted by QOS",
    "preempted after a guaranteed runtime",
    "preempted by cancelling",
    "preempted by requeueing",
    "preempted by checkpoint",
    "preempted by suspending",
    "suspended with its GPUs lent",
    "suspended by an operator",
    "resumed",
    "requeued on request",
    "stopped by a node set down",
    "node drained",
    "closed for silence",
    "closed for its check",
    "closed for a prolog",
    "closed for an epilog",
    "held after its prolog",
    "power cut",
    "node opened",
    "node under pressure",
    "recurring reservation",
    "reservation deleted",
    "reservation over",
    "step started",
    "step on several nodes",
    "step ended",
    "guarantee",
    "external promise",
    "promise at risk",
    "promise no longer at risk",
    "owner told of a risk",
    "promised job launched",
    "promised task launched",
    "forced past a promise",
    "past its deadline",
    "limit of a running job changed",
    "limit of a waiting job changed",
    "limit cut to start",
    "running job amended",
    "waiting job amended",
    "start of a component",
    "component preempted",
    "ended with its leader",
    "slice",
    "slice with a berth",
    "slice of a task",
    "slice beside a guarantee",
    "slice ended",
    "slice ended by its own requeue",
    "slice lost by ignoring the signal",
    "slice lost by dying of the signal",
    "start after a slice",
    "move",
    "start in a berth",
    "berth given up",
    "waited by choice",
    "start on a share of a GPU's memory",
    "start with bandwidth",
    "start with inferred bandwidth",
    "start with learned speeds",
    "start within its zones",
    "start on listed hardware",
    "start under a cap on cost",
    "cheapest start",
    "refused as too dear",
    "refused for its zones",
];

pub fn of_result(job: &JobView) -> Option<&'static str> {
    match job.ending()?.outcome {
        Outcome::Completed => Some("completed"),
        Outcome::TimedOut => Some("timed out"),
        Outcome::Cancelled { .. } if job.run.is_some() => Some("cancelled while running"),
        Outcome::DependencyFailed => Some("dependency failed"),
        Outcome::Deadline => Some("past its deadline"),
        _ => None,
    }
}

pub fn of_wait(job: &JobView) -> Option<&'static str> {
    let Phase::Waiting { reason, .. } = job.phase else { return None };
    match reason {
        Reason::OverLimit => Some("waited for a limit"),
        Reason::Licences => Some("waited for a licence"),
        Reason::Reserved => Some("waited for a reservation to pass"),
        Reason::Maintenance => Some("waited for maintenance"),
        _ => None,
    }
}

/// `state` is the one before the entry. A job waits by choice if it would start at once without its
/// data, which may be used anywhere.
pub fn of_pass(state: &State, entry: &Entry) -> Option<&'static str> {
    let could_start = |job: &Job| {
        let (mut state, mut request) = (state.clone(), Request::clone(&job.request));
        request.change_wants(|wants| wants.data.clear());
        let (spec, request, priority) = (Arc::clone(&job.spec), Arc::new(request), job.priority);
        let amended =
            Amended { job: job.id, spec, request, priority, dependency: None, by: Uid(0) };
        state.apply(entry.at, &Fact::Amended(Box::new(amended))).unwrap();
        let facts = decide(&state, entry.at).facts;
        facts.iter().any(|it| matches!(it, Fact::Started(it) if it.job == job.id))
    };
    let mut planned = entry.facts.iter().filter_map(|fact| match fact {
        Fact::SlotHeld { job, .. } if entry.source != Source::Input => state.job(*job),
        _ => None,
    });
    let has_chosen =
        planned.any(|job| job.request.wants().data == [BULKY.into()] && could_start(job));
    has_chosen.then_some("waited by choice")
}

/// `state` is the one before the fact.
pub fn of_fact(state: &State, fact: &Fact) -> Vec<&'static str> {
    let has_running_jobs = || state.jobs_from(JobId::MIN).any(|(job, _)| job.run.is_some());
    let only = |event| vec![event];
    let is_follower = |job| state.job(job).unwrap().spec.is_follower();
    match fact {
        Fact::RegistryEdited { .. } if has_running_jobs() => {
            only("accounts edited under running jobs")
        }
        Fact::Configured(_) if has_running_jobs() => only("reconfigured under running jobs"),
        Fact::PolicyActivated(it) if it.canary.is_some() => only("rolled out to a partition"),
        Fact::Reviewed(it) if !it.jobs.is_empty() => only("matched against rules again"),
        Fact::Started(started) if is_follower(started.job) => only("start of a component"),
        Fact::Started(started) => of_start(state, started),
        Fact::Reranked { priorities, .. } if !priorities.is_empty() => only("priorities refreshed"),
        Fact::SwitchWaitEnded { .. } => only("gave up on its switches"),
        Fact::StopRequested { job, stop, .. } => match stop.cause {
            StopCause::Preempted { .. } if is_follower(*job) => only("component preempted"),
            StopCause::Preempted { mode, .. } => of_preemption(state, *job, mode),
            StopCause::Asked { .. } => only("requeued on request"),
            StopCause::NodeDown => only("stopped by a node set down"),
            StopCause::LeaderEnded => only("ended with its leader"),
            StopCause::Moved { .. } => only("move"),
            StopCause::SliceEnded | StopCause::SliceLost => {
                unreachable!("only outcomes have these")
            }
        },
        Fact::Sliced(sliced) => {
            let mut jobs = state.jobs_from(JobId::MIN).map(|(job, _)| job);
            let is_guaranteed = |job: &Job| {
                job.id != sliced.job
                    && job.run.is_none()
                    && job.promise.as_ref().is_some_and(|it| it.kind == PromiseKind::Guaranteed)
            };
            those_that_hold([
                (true, "slice"),
                (sliced.berth.is_some(), "slice with a berth"),
                (state.job(sliced.job).unwrap().tasks.is_some(), "slice of a task"),
                (jobs.any(is_guaranteed), "slice beside a guarantee"),
            ])
        }
        Fact::Requeued { job, ending } => {
            let is_stopped = state.job(*job).unwrap().run.as_ref().unwrap().stop.is_some();
            match (ending.outcome, ending.exit.signal) {
                (Outcome::Requeued(StopCause::SliceEnded), _) if is_stopped => {
                    only("slice ended by its own requeue")
                }
                (Outcome::Requeued(StopCause::SliceEnded), _) => only("slice ended"),
                (Outcome::Requeued(StopCause::SliceLost), 10) => {
                    only("slice lost by dying of the signal")
                }
                (Outcome::Requeued(StopCause::SliceLost), _) => {
                    only("slice lost by ignoring the signal")
                }
                _ => Vec::new(),
            }
        }
        Fact::SlotDropped { job } if state.header().berths.iter().any(|it| it.0 == *job) => {
            only("berth given up")
        }
        Fact::Submitted(it) if it.request.wants().seeks_cheapest => only("cheapest start"),
        Fact::Suspended { job, suspension } => {
            let mut events = match suspension.by {
                Some(_) => of_preemption(state, *job, PreemptMode::Suspend),
                None => only("suspended by an operator"),
            };
            let has_gpus = state.view(*job).unwrap().size.gpus > 0;
            events.extend(
                (suspension.frees_gpus && has_gpus).then_some("suspended with its GPUs lent"),
            );
            events
        }
        Fact::Resumed { .. } => only("resumed"),
        Fact::NodeClosed { closure: Closure { ailment: Some(ailment), .. }, .. } => match ailment {
            Ailment::Silence => only("closed for silence"),
            Ailment::Check => only("closed for its check"),
            Ailment::Prolog => only("closed for a prolog"),
            Ailment::Epilog => only("closed for an epilog"),
            _ => Vec::new(),
        },
        Fact::Amended(it) if it.spec.labels.get(Labels::HELD_AFTER_PROLOG).is_some() => {
            only("held after its prolog")
        }
        Fact::NodeClosed { closure, .. } if closure.kind == ClosureKind::Drained => {
            only("node drained")
        }
        Fact::NodeOpened { .. } => only("node opened"),
        Fact::NodePressure { is_pressed: true, .. } => only("node under pressure"),
        Fact::Reserved { reservation, .. } if reservation.repeat.is_some() => {
            only("recurring reservation")
        }
        Fact::Unreserved { by: Some(_), .. } => only("reservation deleted"),
        Fact::Unreserved { by: None, .. } => only("reservation over"),
        Fact::StepStarted { step, .. } if step.shares.len() > 1 => only("step on several nodes"),
        Fact::StepStarted { .. } => only("step started"),
        Fact::StepEnded { .. } => only("step ended"),
        Fact::Promised { promise, .. } => match promise.kind {
            PromiseKind::Guaranteed => only("guarantee"),
            PromiseKind::External => only("external promise"),
        },
        Fact::PromiseRisk { is_at_risk: true, .. } => only("promise at risk"),
        Fact::PromiseRisk { .. } => only("promise no longer at risk"),
        Fact::Launched { job } => match state.job(*job).unwrap().tasks {
            Some(_) => only("promised task launched"),
            None => only("promised job launched"),
        },
        Fact::LimitCut { .. } => only("limit cut to start"),
        Fact::Amended(amended) => match state.job(amended.job).unwrap().run {
            Some(_) => only("running job amended"),
            None => only("waiting job amended"),
        },
        Fact::Revived(_) => only("requeued after its end"),
        Fact::Forced { .. } => only("forced past a promise"),
        Fact::LimitChanged { job, .. } => match state.job(*job).unwrap().run {
            Some(_) => only("limit of a running job changed"),
            None => only("limit of a waiting job changed"),
        },
        _ => Vec::new(),
    }
}

fn those_that_hold<const N: usize>(events: [(bool, &'static str); N]) -> Vec<&'static str> {
    events.into_iter().filter_map(|(holds, event)| holds.then_some(event)).collect()
}

fn of_start(state: &State, started: &Started) -> Vec<&'static str> {
    let job = state.job(started.job).unwrap();
    let (wants, economy) = (job.request.wants(), &state.policy().economy);
    let flows = || wants.bandwidth.iter().filter(|_| economy.bandwidth.enabled);
    those_that_hold([
        (job.request.course().saves > 0, "start after a slice"),
        (started.reason == StartReason::Moved, "start in a berth"),
        (
            job.request.gpu_part().is_some_and(|it| it.memory_mib.is_some()),
            "start on a share of a GPU's memory",
        ),
        (flows().any(|it| !it.is_inferred), "start with bandwidth"),
        (flows().any(|it| it.is_inferred), "start with inferred bandwidth"),
        (!wants.paces.is_empty(), "start with learned speeds"),
        (wants.data.iter().any(|it| **it != *BULKY), "start within its zones"),
        (!wants.hardware.is_empty(), "start on listed hardware"),
        (wants.max_cost.is_some() && economy.cost.is_set(), "start under a cap on cost"),
        (state.policy().order == Order::Multifactor, "start under multifactor"),
        (state.policy().has_pools, "start within a pool"),
        (job.spec.treatment.is_some(), "start under a rule"),
        (started.allocation.shares.len() > 1, "start on several nodes"),
        (!started.allocation.licences.is_empty(), "start with a licence"),
        (job.request.reservation.is_some(), "start within a reservation"),
        (job.restarts > 0, "start of a later attempt"),
    ])
}

fn of_preemption(state: &State, victim: JobId, mode: PreemptMode) -> Vec<&'static str> {
    let by = state.cluster().settings.preemption.by;
    let terms = state.view(victim).unwrap().preemptible;
    those_that_hold([
        (by == Some(PreemptBy::Tier), "preempted by tier"),
        (by == Some(PreemptBy::Qos), "preempted by QOS"),
        (
            terms.is_some_and(|it| it.guaranteed_runtime > Span::ZERO),
            "preempted after a guaranteed runtime",
        ),
        (mode == PreemptMode::Cancel, "preempted by cancelling"),
        (mode == PreemptMode::Requeue, "preempted by requeueing"),
        (mode == PreemptMode::Checkpoint, "preempted by checkpoint"),
        (mode == PreemptMode::Suspend, "preempted by suspending"),
    ])
}
