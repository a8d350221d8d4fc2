use duly_core::Span;

use super::{Decoded, Wire, present};
use crate::{Attempt, Cause, DecodeError, Finished, Hello, Launch, Order, OrderKind, Report, pb};

/// Raised when a change to the link would mislead a peer that does not know of it.
const PROTOCOL_VERSION: u32 = 1;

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
            protocol_version: PROTOCOL_VERSION,
            node: self.node.to_wire(),
            running: self.running.to_wire(),
            ended: self.ended.to_wire(),
        };
        pb::Report { kind: Some(pb::report::Kind::Hello(hello)) }
    }

    fn from_wire(message: pb::Report) -> Decoded<Self> {
        let Some(pb::report::Kind::Hello(hello)) = message.kind else {
            return Err(DecodeError("an agent must begin with a hello".into()));
        };
        if hello.protocol_version != PROTOCOL_VERSION {
            return Err(DecodeError(format!(
                "the agent speaks protocol version {} and the controller {PROTOCOL_VERSION}; \
                 run the same release of Duly on both",
                hello.protocol_version
            )));
        }
        Ok(Self {
            node: hello.node.into(),
            running: Wire::from_wire(hello.running)?,
            ended: Wire::from_wire(hello.ended)?,
        })
    }
}

impl Wire for Report {
    type Message = pb::Report;

    fn to_wire(&self) -> pb::Report {
        let Self::Finished(finished) = self;
        pb::Report { kind: Some(pb::report::Kind::Finished(finished.to_wire())) }
    }

    fn from_wire(message: pb::Report) -> Decoded<Self> {
        match present(message.kind, "agent's report")? {
            pb::report::Kind::Finished(finished) => Wire::from_wire(finished).map(Self::Finished),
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
            usage: self.usage.to_wire(),
            note: self.note.to_wire(),
        }
    }

    fn from_wire(message: pb::Finished) -> Decoded<Self> {
        Ok(Self {
            attempt: Wire::required(message.attempt, "attempt")?,
            ago: Span(message.ago_ms),
            cause: Wire::from_wire(message.cause)?,
            exit: Wire::required(message.exit, "exit status")?,
            usage: Wire::from_wire(message.usage)?,
            note: message.note.map(Into::into),
        })
    }
}

impl Wire for Order {
    type Message = pb::Order;

    fn to_wire(&self) -> pb::Order {
        let kind = match &self.kind {
            OrderKind::Launch(launch) => pb::order::Kind::Launch(Box::new(launch.to_wire())),
            OrderKind::Stop(attempt) => pb::order::Kind::Stop(attempt.to_wire()),
            OrderKind::Signal(attempt, signal) => pb::order::Kind::Signal(pb::SignalOrder {
                attempt: Some(attempt.to_wire()),
                signal: Some(signal.to_wire()),
            }),
            OrderKind::Forget(attempt) => pb::order::Kind::Forget(attempt.to_wire()),
        };
        pb::Order { as_of: self.as_of, kind: Some(kind) }
    }

    fn from_wire(message: pb::Order) -> Decoded<Self> {
        let kind = match present(message.kind, "order")? {
            pb::order::Kind::Launch(launch) => OrderKind::Launch(Wire::from_wire(*launch)?),
            pb::order::Kind::Stop(attempt) => OrderKind::Stop(Wire::from_wire(attempt)?),
            pb::order::Kind::Signal(order) => OrderKind::Signal(
                Wire::required(order.attempt, "attempt")?,
                Wire::required(order.signal, "signal")?,
            ),
            pb::order::Kind::Forget(attempt) => OrderKind::Forget(Wire::from_wire(attempt)?),
        };
        Ok(Self { as_of: message.as_of, kind })
    }
}

impl Wire for Launch {
    type Message = pb::Launch;

    fn to_wire(&self) -> pb::Launch {
        pb::Launch {
            attempt: Some(self.attempt.to_wire()),
            cluster: self.cluster.to_wire(),
            job: Some(self.job.to_wire()),
            script: self.script.clone(),
            environment: self.environment.clone(),
            grace_ms: self.grace.0,
        }
    }

    fn from_wire(message: pb::Launch) -> Decoded<Self> {
        Ok(Self {
            attempt: Wire::required(message.attempt, "attempt")?,
            cluster: message.cluster.into(),
            job: Wire::required(message.job, "job to launch")?,
            script: message.script,
            environment: message.environment,
            grace: Span(message.grace_ms),
        })
    }
}
