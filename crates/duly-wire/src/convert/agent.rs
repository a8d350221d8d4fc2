use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use duly_core::{Limit, PreemptMode, Span, SuspendHooks};

use super::telemetry::{from_boxed, to_boxed};
use super::{Decoded, Wire, present, unknown};
use crate::version::Versions;
use crate::{
    Attempt, Cause, DecodeError, Examination, Finished, Hello, Launch, Order, OrderKind, Report,
    StopOrder, StopReason, pb,
};

enumeration!(Cause, Cause, "cause of a job's end": Exited, TimedOut, Stopped, LaunchFailed, Lost);

impl Wire for Attempt {
    type Message = pb::Attempt;

    fn to_wire(&self) -> pb::Attempt {
        pb::Attempt { job: self.job.0, number: self.number }
    }

    fn from_wire(message: pb::Attempt) -> Decoded<Self> {
        Ok(Self { job: Wire::from_wire(message.job)?, number: message.number })
    }
}

impl Wire for Hello {
    type Message = pb::Report;

    fn to_wire(&self) -> pb::Report {
        let hello = pb::Hello {
            protocol_version: Versions::OWN.newest,
            oldest_version: Some(Versions::OWN.oldest),
            node: self.node.to_wire(),
            running: self.running.to_wire(),
            diagnoses: self.diagnoses.to_wire(),
            ended: self.ended.to_wire(),
            hardware: self.hardware.to_wire(),
        };
        pb::Report { kind: Some(pb::report::Kind::Hello(hello)) }
    }

    fn from_wire(message: pb::Report) -> Decoded<Self> {
        let Some(pb::report::Kind::Hello(hello)) = message.kind else {
            return Err(DecodeError("an agent must begin with a hello".into()));
        };
        let newest = hello.protocol_version;
        Versions { oldest: hello.oldest_version.unwrap_or(newest), newest }
            .check("agent", "controller")?;
        Ok(Self {
            node: hello.node.into(),
            running: Wire::from_wire(hello.running)?,
            diagnoses: Wire::from_wire(hello.diagnoses)?,
            ended: Wire::from_wire(hello.ended)?,
            hardware: Wire::from_wire(hello.hardware)?,
        })
    }
}

impl Wire for Report {
    type Message = pb::Report;

    fn to_wire(&self) -> pb::Report {
        let kind = match self {
            Self::Up(attempt) => pb::report::Kind::Up(attempt.to_wire()),
            Self::Diagnosis(diagnosis) => pb::report::Kind::Diagnosis(diagnosis.to_wire()),
            Self::Finished(finished) => pb::report::Kind::Finished(finished.to_wire()),
            Self::Measured(all) => {
                pb::report::Kind::Measured(pb::Measurements { measurements: all.to_wire() })
            }
        };
        pb::Report { kind: Some(kind) }
    }

    fn from_wire(message: pb::Report) -> Decoded<Self> {
        match present(message.kind, "agent's report")? {
            pb::report::Kind::Finished(finished) => Wire::from_wire(finished).map(Self::Finished),
            pb::report::Kind::Up(attempt) => Wire::from_wire(attempt).map(Self::Up),
            pb::report::Kind::Diagnosis(it) => Wire::from_wire(it).map(Self::Diagnosis),
            pb::report::Kind::Measured(it) => Wire::from_wire(it.measurements).map(Self::Measured),
            pb::report::Kind::Hello(_) => Err(DecodeError("the agent said hello twice".into())),
        }
    }
}

impl Wire for Finished {
    type Message = pb::Finished;

    fn to_wire(&self) -> pb::Finished {
        pb::Finished {
            attempt: Some(self.attempt.to_wire()),
            ago_ms: self.ago.0,
            cause: self.cause.to_wire(),
            exit: Some(self.exit.to_wire()),
            diagnosis: self.diagnosis.to_wire(),
            usage: self.usage.to_wire(),
            note: self.note.to_wire(),
            memory_kills: self.memory_kills.to_wire(),
            gpu_excess: self.gpu_excess.to_wire(),
            was_told_to_save: self.was_told_to_save,
            step_ends: self.step_ends.to_wire(),
            container_digest: self.container_digest.to_wire(),
            extras: to_boxed(self.extras.as_deref()),
            totals: to_boxed(self.totals.as_deref()),
        }
    }

    fn from_wire(message: pb::Finished) -> Decoded<Self> {
        Ok(Self {
            attempt: Wire::required(message.attempt, "attempt")?,
            ago: Span(message.ago_ms),
            cause: Wire::from_wire(message.cause)?,
            exit: Wire::required(message.exit, "exit status")?,
            diagnosis: Wire::from_wire(message.diagnosis)?,
            usage: Wire::from_wire(message.usage)?,
            note: message.note.map(Into::into),
            memory_kills: Wire::from_wire(message.memory_kills)?,
            gpu_excess: Wire::from_wire(message.gpu_excess)?,
            was_told_to_save: message.was_told_to_save,
            step_ends: Wire::from_wire(message.step_ends)?,
            container_digest: message.container_digest.map(Into::into),
            extras: from_boxed(message.extras)?,
            totals: from_boxed(message.totals)?,
        })
    }
}

impl Wire for Order {
    type Message = pb::Order;

    fn to_wire(&self) -> pb::Order {
        let kind = match &self.kind {
            OrderKind::Launch(launch) => pb::order::Kind::Launch(Box::new(launch.to_wire())),
            OrderKind::Begin(attempt) => pb::order::Kind::Begin(attempt.to_wire()),
            OrderKind::Stop(attempt, order) => pb::order::Kind::Stop(pb::StopAttempt {
                attempt: Some(attempt.to_wire()),
                order: Some(order.to_wire()),
            }),
            OrderKind::Suspend(attempt, hooks) => pb::order::Kind::Suspend(pb::SuspendAttempt {
                attempt: Some(attempt.to_wire()),
                suspend_hook: hooks.as_ref().map(|it| it.suspend.as_os_str().as_bytes().into()),
                resume_hook: hooks.as_ref().map(|it| it.resume.as_os_str().as_bytes().into()),
            }),
            OrderKind::Resume(attempt) => pb::order::Kind::Resume(attempt.to_wire()),
            OrderKind::Signal(attempt, signal) => pb::order::Kind::Signal(pb::SignalOrder {
                attempt: Some(attempt.to_wire()),
                signal: Some(signal.to_wire()),
            }),
            OrderKind::Limit(attempt, limit) => pb::order::Kind::Limit(pb::LimitOrder {
                attempt: Some(attempt.to_wire()),
                limit_ms: if let Limit::Finite(span) = limit { Some(span.0) } else { None },
            }),
            OrderKind::Confirm(attempt) => pb::order::Kind::Confirm(attempt.to_wire()),
            OrderKind::Examine(it) => pb::order::Kind::Examine(Examination::to_wire(it)),
            OrderKind::Forget(attempt) => pb::order::Kind::Forget(attempt.to_wire()),
        };
        pb::Order { as_of: self.as_of, epoch: self.epoch, kind: Some(kind) }
    }

    fn from_wire(message: pb::Order) -> Decoded<Self> {
        let kind = match present(message.kind, "order")? {
            pb::order::Kind::Launch(launch) => OrderKind::Launch(Wire::from_wire(*launch)?),
            pb::order::Kind::Begin(attempt) => OrderKind::Begin(Wire::from_wire(attempt)?),
            pb::order::Kind::Stop(stop) => OrderKind::Stop(
                Wire::required(stop.attempt, "attempt")?,
                Wire::required(stop.order, "order to stop")?,
            ),
            pb::order::Kind::Suspend(order) => {
                let path = |bytes: Vec<u8>| Path::new(OsStr::from_bytes(&bytes)).into();
                let hooks = order.suspend_hook.map(path).zip(order.resume_hook.map(path));
                OrderKind::Suspend(
                    Wire::required(order.attempt, "attempt")?,
                    hooks.map(|(suspend, resume)| SuspendHooks { suspend, resume }),
                )
            }
            pb::order::Kind::Resume(attempt) => OrderKind::Resume(Wire::from_wire(attempt)?),
            pb::order::Kind::Signal(order) => OrderKind::Signal(
                Wire::required(order.attempt, "attempt")?,
                Wire::required(order.signal, "signal")?,
            ),
            pb::order::Kind::Limit(order) => OrderKind::Limit(
                Wire::required(order.attempt, "attempt")?,
                order.limit_ms.map_or(Limit::Unlimited, |ms| Limit::Finite(Span(ms))),
            ),
            pb::order::Kind::Confirm(attempt) => OrderKind::Confirm(Wire::from_wire(attempt)?),
            pb::order::Kind::Examine(it) => OrderKind::Examine(Examination::from_wire(it)?.into()),
            pb::order::Kind::Forget(attempt) => OrderKind::Forget(Wire::from_wire(attempt)?),
        };
        Ok(Self { as_of: message.as_of, epoch: message.epoch, kind })
    }
}

impl Wire for StopOrder {
    type Message = pb::StopOrder;

    fn to_wire(&self) -> pb::StopOrder {
        let (reason, by_job) = match self.reason {
            StopReason::Cancelled => (pb::StopReason::Cancelled, 0),
            StopReason::TimeLimit => (pb::StopReason::TimeLimit, 0),
            StopReason::Requeued => (pb::StopReason::Requeued, 0),
            StopReason::SliceOver => (pb::StopReason::SliceOver, 0),
            StopReason::Moved { by } => (pb::StopReason::Moved, by.0),
            StopReason::NodeDown => (pb::StopReason::NodeDown, 0),
            StopReason::Over => (pb::StopReason::Over, 0),
            StopReason::Preempted { by, mode } => match mode {
                PreemptMode::Requeue => (pb::StopReason::PreemptRequeue, by.0),
                PreemptMode::Checkpoint => (pb::StopReason::PreemptCheckpoint, by.0),
                // The other two stop no job.
                PreemptMode::Cancel | PreemptMode::Off | PreemptMode::Suspend => {
                    (pb::StopReason::PreemptCancel, by.0)
                }
            },
        };
        pb::StopOrder { reason: reason.into(), grace_ms: self.grace.0, by_job }
    }

    fn from_wire(message: pb::StopOrder) -> Decoded<Self> {
        let by = Wire::from_wire(message.by_job)?;
        let preempted = |mode| StopReason::Preempted { by, mode };
        let reason = match message.reason() {
            pb::StopReason::Cancelled => StopReason::Cancelled,
            pb::StopReason::TimeLimit => StopReason::TimeLimit,
            pb::StopReason::Requeued => StopReason::Requeued,
            pb::StopReason::SliceOver => StopReason::SliceOver,
            pb::StopReason::Moved => StopReason::Moved { by },
            pb::StopReason::NodeDown => StopReason::NodeDown,
            pb::StopReason::Over => StopReason::Over,
            pb::StopReason::PreemptCancel => preempted(PreemptMode::Cancel),
            pb::StopReason::PreemptRequeue => preempted(PreemptMode::Requeue),
            pb::StopReason::PreemptCheckpoint => preempted(PreemptMode::Checkpoint),
            pb::StopReason::Unspecified => return Err(unknown("reason to stop", message.reason)),
        };
        Ok(Self { reason, grace: Span(message.grace_ms) })
    }
}

impl Wire for Launch {
    type Message = pb::Launch;

    fn to_wire(&self) -> pb::Launch {
        pb::Launch {
            attempt: Some(self.attempt.to_wire()),
            share: self.share,
            cluster: self.cluster.to_wire(),
            job: Some(self.job.to_wire()),
            script: self.script.clone(),
            environment: self.environment.clone(),
            components: self.components.to_wire(),
            withheld_limits: self.withheld_limits.to_wire(),
            launching: Some(self.launching.to_wire()),
            rules: Some(self.rules.to_wire()),
            declared: self.declared.to_wire(),
            enforcement: Some(self.enforcement.to_wire()),
            grace_ms: self.grace.0,
        }
    }

    fn from_wire(message: pb::Launch) -> Decoded<Self> {
        Ok(Self {
            components: Wire::from_wire(message.components)?,
            withheld_limits: Wire::from_wire(message.withheld_limits)?,
            launching: Option::from_wire(message.launching)?.unwrap_or_default(),
            rules: Option::from_wire(message.rules)?.unwrap_or_default(),
            declared: Wire::from_wire(message.declared)?,
            enforcement: Wire::or_usual(message.enforcement)?,
            attempt: Wire::required(message.attempt, "attempt")?,
            share: message.share,
            cluster: message.cluster.into(),
            job: Wire::required(message.job, "job to launch")?,
            script: message.script,
            environment: message.environment,
            grace: Span(message.grace_ms),
        })
    }
}
