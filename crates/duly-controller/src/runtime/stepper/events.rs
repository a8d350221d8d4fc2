//! The log's lines about jobs, nodes and policy, from what a commit held. Each has an `event` to
//! search by. What users wrote goes only in fields, which both formats escape.

use duly_core::{ClosureKind, Fact, JobView, NodeId, Outcome, StartReason, State, StopCause};
use duly_slurm::syntax::{fold_hosts, state_name};
use duly_store::Batch;
use tracing::{debug, info, warn};

const LOST_SLICE: Outcome = Outcome::Requeued(StopCause::SliceLost);

/// `state` is the one after the batch.
pub(super) fn log(batch: &Batch, state: &State) {
    batch.finished.iter().for_each(log_end);
    batch.entries.iter().flat_map(|entry| &entry.facts).for_each(|fact| log_fact(fact, state));
}

fn log_fact(fact: &Fact, state: &State) {
    let name = |node: NodeId| state.cluster().nodes.get(node.index()).map_or("", |it| &*it.name);
    match fact {
        Fact::Submitted(it) => {
            let (user, name) = (&*it.spec.owner.name, &*it.spec.name);
            debug!(event = "job_submitted", job = it.job.0, user, name, "a job was submitted");
        }
        Fact::Started(it) => info!(
            event = "job_started",
            job = it.job.0,
            attempt = it.attempt,
            user = state.job(it.job).map(|job| &*job.spec.owner.name),
            node = fold_hosts(it.allocation.shares.iter().map(|share| name(share.node))),
            backfilled = it.reason == StartReason::Backfill,
            "a job started"
        ),
        Fact::Sliced(it) => {
            let slice_s = it.limit.as_seconds();
            info!(event = "job_sliced", job = it.job.0, slice_s, "a job got a slice");
        }
        Fact::MoveOrdered(it) => {
            let for_job = it.berth.makes_way_for.map(|job| job.0);
            info!(event = "job_moved", job = it.job.0, for_job, "a job was told to move");
        }
        Fact::Requeued { job, ending } if ending.outcome == LOST_SLICE => {
            warn!(event = "slice_lost", job = job.0, "a job did not save when it was told to")
        }
        Fact::Suspended { job, suspension } => {
            let for_job = suspension.by.map(|it| it.0);
            info!(event = "job_suspended", job = job.0, for_job, "a job was suspended");
        }
        Fact::Resumed { job, .. } => info!(event = "job_resumed", job = job.0, "a job was resumed"),
        Fact::PromiseRisk { job, is_at_risk: true } => {
            warn!(event = "promise_at_risk", job = job.0, "a promise is at risk")
        }
        Fact::PromiseRisk { job, is_at_risk: false } => {
            info!(event = "promise_safe", job = job.0, "a promise is no longer at risk")
        }
        Fact::Forced { by, broken } => broken.iter().for_each(|job| {
            warn!(
                event = "promise_forced",
                job = job.0,
                uid = by.0,
                "an act was forced past a promise"
            )
        }),
        Fact::NodeReady(node) => {
            info!(event = "node_ready", node = name(*node), "a node is in touch")
        }
        Fact::NodeLost(node) => {
            warn!(event = "node_lost", node = name(*node), "a node is out of touch")
        }
        Fact::NodePressure { node, is_pressed: true } => {
            warn!(event = "node_pressed", node = name(*node), "a node is under pressure")
        }
        Fact::NodePressure { node, is_pressed: false } => {
            info!(event = "node_relieved", node = name(*node), "a node is no longer under pressure")
        }
        Fact::NodeClosed { node, closure } => {
            let (node, reason, uid) = (name(*node), &*closure.reason, closure.by.0);
            match closure.kind {
                ClosureKind::Drained => {
                    warn!(event = "node_drained", node, reason, uid, "a node was drained")
                }
                ClosureKind::Down => {
                    warn!(event = "node_down", node, reason, uid, "a node was set down")
                }
            }
        }
        Fact::NodeOpened { node, by } => {
            info!(event = "node_resumed", node = name(*node), uid = by.0, "a node was resumed")
        }
        Fact::PolicyActivated(policy) => {
            let (policy, version) = (&*policy.name, state.policy_version());
            info!(event = "policy_activated", policy, version, "a policy was activated");
        }
        _ => {}
    }
}

fn log_end(record: &JobView) {
    let Some(ending) = record.ending() else { return };
    let is_requeued = matches!(ending.outcome, Outcome::Requeued(_));
    info!(
        event = if is_requeued { "job_requeued" } else { "job_ended" },
        job = record.id.0,
        attempt = record.run.as_ref().map(|run| run.attempt),
        user = &*record.spec.owner.name,
        node = record.run.as_ref().map(|run| fold_hosts(run.shares.iter().map(|it| &*it.node))),
        state = state_name(record.status()),
        exit_code = ending.exit.code,
        signal = ending.exit.signal,
        note = ending.note.as_deref(),
        "a job {}",
        if is_requeued { "was requeued" } else { "ended" }
    );
}
