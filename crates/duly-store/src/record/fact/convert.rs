//! From a fact to its record, and back.

use duly_core::{Act, Fact, JobId, NodeId, Span, Started, Time, Uid};

use super::*;
use crate::error::Fallible;
use crate::record::Sharing;
use crate::record::allocation::load_allocation;
use crate::record::ending::load_ending;
use crate::record::field::{load_tasks, records, required, task_bytes, text};
use crate::record::job::{hold_code, load_hold};
use crate::record::preemption::{load_signal, signal_fields};
use crate::record::registry::load_edits;
use crate::record::wants::load_flows;

codes!(reason_code, load_reason, StartReason { 1 => InTurn, 2 => Backfill, 3 => Moved, });

impl From<&Fact> for FactRecord {
    fn from(fact: &Fact) -> Self {
        let variant = match fact {
            Fact::Configured(cluster) => Variant::Configured(Box::new(ConfiguredRecord {
                cluster: Some((&**cluster).into()),
            })),
            Fact::PolicyActivated(policy) => {
                let policy = Some((&**policy).into());
                Variant::PolicyActivated(Box::new(PolicyActivatedRecord { policy }))
            }
            Fact::Steered(steered) => Variant::Steered(Box::new((&**steered).into())),
            Fact::NodeReady(node) => Variant::NodeReady(NodeFactRecord { node: node.0 }),
            Fact::NodePressure { node, is_pressed } => {
                Variant::NodePressure(NodePressureRecord { node: node.0, is_pressed: *is_pressed })
            }
            Fact::NodeLost(node) => Variant::NodeLost(NodeFactRecord { node: node.0 }),
            Fact::Submitted(submitted) => Variant::Submitted(Box::new(submitted.into())),
            Fact::TasksSplit { from, tasks, job } => Variant::TasksSplit(TasksSplitRecord {
                job: job.0,
                from: from.0,
                tasks: task_bytes(tasks),
            }),
            Fact::Held { job, hold, by } => {
                Variant::Held(HeldRecord { job: job.0, by: by.0, hold: hold_code(*hold) })
            }
            Fact::Released { job, by } => Variant::Released(ActRecord { job: job.0, by: by.0 }),
            Fact::CancelRequested { job, by } => {
                Variant::CancelRequested(ActRecord { job: job.0, by: by.0 })
            }
            Fact::Signalled { job, signal, by } => {
                let (number, scope, step) = signal_fields(*signal);
                Variant::Signalled(SignalledRecord { job: job.0, by: by.0, number, scope, step })
            }
            Fact::Ended { job, ending } => {
                Variant::Ended(EndedRecord { job: job.0, ending: Some(ending.into()) })
            }
            Fact::BecameEligible { job } => Variant::BecameEligible(JobFactRecord { job: job.0 }),
            Fact::SlotHeld { job, slot } => {
                Variant::SlotHeld(SlotHeldRecord { job: job.0, slot: Some(slot.into()) })
            }
            Fact::SlotDropped { job } => Variant::SlotDropped(JobFactRecord { job: job.0 }),
            Fact::PlanCompressed => Variant::PlanCompressed(PlanCompressedRecord {}),
            Fact::Started(started) => Variant::Started(StartedRecord {
                job: started.job.0,
                attempt: started.attempt,
                allocation: Some((&started.allocation).into()),
                release_by_ms: started.release_by.0,
                reason: reason_code(started.reason),
            }),
            Fact::NodeClosed { node, closure } => {
                Variant::NodeClosed(ClosureRecord::new(*node, closure))
            }
            Fact::NodeOpened { node, by } => {
                Variant::NodeOpened(NodeOpenedRecord { node: node.0, by: by.0 })
            }
            Fact::RegistryEdited { edits, by } => {
                Variant::RegistryEdited(RegistryEditedRecord { edits: records(edits), by: by.0 })
            }
            Fact::Reserved { reservation, by } => Variant::Reserved(Box::new(ReservedRecord {
                reservation: Some((&**reservation).into()),
                by: by.0,
            })),
            Fact::Unreserved { name, by } => {
                Variant::Unreserved(UnreservedRecord { name: text(name), by: by.map(|uid| uid.0) })
            }
            Fact::StopRequested { job, stop, release_by } => {
                Variant::StopRequested(StopRequestedRecord {
                    job: job.0,
                    stop: Some((*stop).into()),
                    release_by_ms: release_by.0,
                })
            }
            Fact::Requeued { job, ending } => {
                Variant::Requeued(EndedRecord { job: job.0, ending: Some(ending.into()) })
            }
            Fact::Suspended { job, suspension } => Variant::Suspended(SuspendedRecord {
                job: job.0,
                suspension: Some((*suspension).into()),
            }),
            Fact::Resumed { job, release_by } => {
                Variant::Resumed(ResumedRecord { job: job.0, release_by_ms: release_by.0 })
            }
            Fact::StepStarted { job, step } => Variant::StepStarted(Box::new(StepStartedRecord {
                job: job.0,
                step: Some((&**step).into()),
            })),
            Fact::StepEnded { job, number, ending } => Variant::StepEnded(StepEndedRecord {
                job: job.0,
                number: *number,
                ending: Some(ending.into()),
            }),
            Fact::Reranked { begins_sweep, priorities, next } => {
                Variant::Reranked(RerankedRecord {
                    begins_sweep: *begins_sweep,
                    priorities: priorities
                        .iter()
                        .map(|&(job, priority)| PriorityRecord { job: job.0, priority })
                        .collect(),
                    next: next.map(|job| job.0),
                })
            }
            Fact::SwitchWaitEnded { job } => Variant::SwitchWaitEnded(JobFactRecord { job: job.0 }),
            Fact::Launched { job } => Variant::Launched(JobFactRecord { job: job.0 }),
            Fact::LimitChanged { job, limit, by } => Variant::LimitChanged(LimitChangedRecord {
                job: job.0,
                limit: Some((*limit).into()),
                by: by.0,
            }),
            Fact::LimitCut { job, limit } => {
                Variant::LimitCut(LimitCutRecord { job: job.0, limit_ms: limit.0 })
            }
            Fact::Sliced(sliced) => Variant::Sliced(Box::new((&**sliced).into())),
            Fact::MoveOrdered(order) => Variant::MoveOrdered(Box::new((&**order).into())),
            Fact::Gauged { job, flows } => {
                Variant::Gauged(GaugedRecord { job: job.0, flows: records(flows) })
            }
            Fact::Amended(amended) => Variant::Amended(Box::new((&**amended).into())),
            Fact::Revived(revived) => Variant::Revived(Box::new((&**revived).into())),
            Fact::Reviewed(reviewed) => Variant::Reviewed(Box::new((&**reviewed).into())),
            Fact::Throttled { array, throttle, by } => Variant::Throttled(ThrottledRecord {
                array: array.0,
                throttle: *throttle,
                by: by.0,
            }),
            Fact::Promised { job, promise } => Variant::Promised(Box::new(PromisedRecord {
                job: job.0,
                promise: Some((&**promise).into()),
            })),
            Fact::PromiseRisk { job, is_at_risk } => {
                Variant::PromiseRisk(PromiseRiskRecord { job: job.0, is_at_risk: *is_at_risk })
            }
            Fact::PromiseVoided { job } => Variant::PromiseVoided(JobFactRecord { job: job.0 }),
            Fact::Forced { by, broken } => Variant::Forced(ForcedRecord {
                by: by.0,
                broken: broken.iter().map(|job| job.0).collect(),
            }),
            Fact::ReservationReady { name } => {
                Variant::ReservationReady(ReservationReadyRecord { name: text(name) })
            }
            Fact::Forecasted(forecasts) => {
                Variant::Forecasted(ForecastedRecord { forecasts: records(forecasts) })
            }
            Fact::Audited(finding) => Variant::Audited(Box::new((&**finding).into())),
            Fact::Noticed(anomaly) => Variant::Noticed(Box::new((&**anomaly).into())),
            Fact::NextId(job) => Variant::NextId(JobFactRecord { job: job.0 }),
            Fact::Foretold(all) => Variant::Foretold(ForetoldRecord { jobs: records(all) }),
            Fact::Acted(act) => Variant::Acted(Box::new(ActedRecord {
                by: act.by.0,
                host: act.host.as_ref().map(text),
                action: text(&act.action),
                subject: text(&act.subject),
                info: text(&act.info),
            })),
        };
        Self { variant: Some(variant) }
    }
}

impl FactRecord {
    pub fn load(self, sharing: &mut Sharing) -> Fallible<Fact> {
        Ok(match required(self.variant, "kind of fact")? {
            Variant::Configured(it) => {
                Fact::Configured(required(it.cluster, "cluster")?.load(sharing)?)
            }
            Variant::PolicyActivated(it) => {
                Fact::PolicyActivated(required(it.policy, "policy")?.load(sharing)?)
            }
            Variant::Steered(it) => Fact::Steered(Box::new(it.load(sharing)?)),
            Variant::NodeReady(NodeFactRecord { node }) => Fact::NodeReady(NodeId(node)),
            Variant::NodePressure(NodePressureRecord { node, is_pressed }) => {
                Fact::NodePressure { node: NodeId(node), is_pressed }
            }
            Variant::NodeLost(NodeFactRecord { node }) => Fact::NodeLost(NodeId(node)),
            Variant::Submitted(submitted) => Fact::Submitted(submitted.load(sharing)?),
            Variant::TasksSplit(TasksSplitRecord { job, from, tasks }) => {
                Fact::TasksSplit { from: JobId(from), tasks: load_tasks(&tasks)?, job: JobId(job) }
            }
            Variant::Held(HeldRecord { job, by, hold }) => {
                Fact::Held { job: JobId(job), hold: load_hold(hold)?, by: Uid(by) }
            }
            Variant::Released(ActRecord { job, by }) => {
                Fact::Released { job: JobId(job), by: Uid(by) }
            }
            Variant::CancelRequested(ActRecord { job, by }) => {
                Fact::CancelRequested { job: JobId(job), by: Uid(by) }
            }
            Variant::Signalled(SignalledRecord { job, by, number, scope, step }) => {
                let signal = load_signal(number, scope, step)?;
                Fact::Signalled { job: JobId(job), signal, by: Uid(by) }
            }
            Variant::Ended(EndedRecord { job, ending }) => {
                Fact::Ended { job: JobId(job), ending: load_ending(ending)? }
            }
            Variant::BecameEligible(JobFactRecord { job }) => {
                Fact::BecameEligible { job: JobId(job) }
            }
            Variant::SlotHeld(SlotHeldRecord { job, slot }) => {
                Fact::SlotHeld { job: JobId(job), slot: required(slot, "slot")?.load()? }
            }
            Variant::SlotDropped(JobFactRecord { job }) => Fact::SlotDropped { job: JobId(job) },
            Variant::PlanCompressed(PlanCompressedRecord {}) => Fact::PlanCompressed,
            Variant::Started(started) => Fact::Started(Started {
                job: JobId(started.job),
                attempt: started.attempt,
                allocation: load_allocation(started.allocation)?,
                release_by: Time(started.release_by_ms),
                reason: load_reason(started.reason)?,
            }),
            Variant::NodeClosed(closure) => {
                let (node, closure) = closure.load(sharing)?;
                Fact::NodeClosed { node, closure }
            }
            Variant::NodeOpened(it) => Fact::NodeOpened { node: NodeId(it.node), by: Uid(it.by) },
            Variant::RegistryEdited(it) => {
                Fact::RegistryEdited { edits: load_edits(it.edits, sharing)?, by: Uid(it.by) }
            }
            Variant::Reserved(it) => Fact::Reserved {
                reservation: required(it.reservation, "reservation")?.load(sharing),
                by: Uid(it.by),
            },
            Variant::Unreserved(it) => {
                Fact::Unreserved { name: it.name.into(), by: it.by.map(Uid) }
            }
            Variant::StopRequested(it) => Fact::StopRequested {
                job: JobId(it.job),
                stop: required(it.stop, "order to stop")?.load()?,
                release_by: Time(it.release_by_ms),
            },
            Variant::Requeued(it) => {
                Fact::Requeued { job: JobId(it.job), ending: load_ending(it.ending)? }
            }
            Variant::Suspended(it) => Fact::Suspended {
                job: JobId(it.job),
                suspension: required(it.suspension, "suspension")?.load(),
            },
            Variant::Resumed(it) => {
                Fact::Resumed { job: JobId(it.job), release_by: Time(it.release_by_ms) }
            }
            Variant::StepStarted(it) => Fact::StepStarted {
                job: JobId(it.job),
                step: Box::new(required(it.step, "step")?.load(sharing)?),
            },
            Variant::StepEnded(it) => Fact::StepEnded {
                job: JobId(it.job),
                number: it.number,
                ending: load_ending(it.ending)?,
            },
            Variant::Reranked(it) => Fact::Reranked {
                begins_sweep: it.begins_sweep,
                priorities: it.priorities.iter().map(|it| (JobId(it.job), it.priority)).collect(),
                next: it.next.map(JobId),
            },
            Variant::SwitchWaitEnded(it) => Fact::SwitchWaitEnded { job: JobId(it.job) },
            Variant::Launched(it) => Fact::Launched { job: JobId(it.job) },
            Variant::LimitChanged(it) => Fact::LimitChanged {
                job: JobId(it.job),
                limit: required(it.limit, "time limit")?.load(),
                by: Uid(it.by),
            },
            Variant::LimitCut(it) => {
                Fact::LimitCut { job: JobId(it.job), limit: Span(it.limit_ms) }
            }
            Variant::Sliced(it) => Fact::Sliced(it.load()?),
            Variant::MoveOrdered(it) => Fact::MoveOrdered(it.load()?),
            Variant::Gauged(it) => {
                Fact::Gauged { job: JobId(it.job), flows: load_flows(it.flows, sharing) }
            }
            Variant::Amended(it) => Fact::Amended(it.load(sharing)?),
            Variant::Revived(it) => Fact::Revived(it.load(sharing)?),
            Variant::Reviewed(it) => Fact::Reviewed(it.load(sharing)?),
            Variant::Throttled(it) => {
                Fact::Throttled { array: JobId(it.array), throttle: it.throttle, by: Uid(it.by) }
            }
            Variant::Promised(it) => Fact::Promised {
                job: JobId(it.job),
                promise: required(it.promise, "promise")?.load()?,
            },
            Variant::PromiseRisk(it) => {
                Fact::PromiseRisk { job: JobId(it.job), is_at_risk: it.is_at_risk }
            }
            Variant::PromiseVoided(it) => Fact::PromiseVoided { job: JobId(it.job) },
            Variant::Forced(it) => {
                Fact::Forced { by: Uid(it.by), broken: it.broken.into_iter().map(JobId).collect() }
            }
            Variant::ReservationReady(it) => Fact::ReservationReady { name: it.name.into() },
            Variant::Forecasted(it) => Fact::Forecasted(
                it.forecasts.into_iter().map(ForecastRecord::load).collect::<Fallible<_>>()?,
            ),
            Variant::Audited(it) => Fact::Audited(it.load()),
            Variant::Noticed(it) => Fact::Noticed(it.load(sharing)?),
            Variant::NextId(it) => Fact::NextId(JobId(it.job)),
            Variant::Foretold(it) => Fact::Foretold(it.jobs.into_iter().map(Into::into).collect()),
            Variant::Acted(it) => Fact::Acted(Box::new(Act {
                by: Uid(it.by),
                host: sharing.optional(it.host),
                action: sharing.name(&it.action),
                subject: it.subject.into(),
                info: it.info.into(),
            })),
        })
    }
}
