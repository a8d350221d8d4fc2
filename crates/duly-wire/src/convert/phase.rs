use duly_core::{
    Detail, Ending, Exit, Extreme, Hold, Outcome, Phase, Planned, Reason, Span, TaskSpread, Time,
    Uid, Usage,
};

use super::telemetry::{from_boxed, to_boxed};
use super::{Decoded, EMPTY, Wire, byte, unknown};
use crate::pb;

impl Wire for Phase {
    type Message = pb::job::Phase;

    fn to_wire(&self) -> Self::Message {
        match self {
            Self::Waiting { reason, priority, planned, detail, forecast } => {
                Self::Message::Waiting(pb::Waiting {
                    reason: reason.to_wire(),
                    priority: *priority,
                    planned: planned.to_wire(),
                    detail: detail.to_wire(),
                    forecast: forecast.to_wire(),
                })
            }
            Self::Running => Self::Message::Running(EMPTY),
            Self::Suspended(suspension) => Self::Message::Suspended(suspension.to_wire()),
            Self::Stopping { by } => Self::Message::StoppingBy(by.0),
            Self::Ended(ending) => Self::Message::Ended(ending.to_wire()),
        }
    }

    fn from_wire(message: Self::Message) -> Decoded<Self> {
        Ok(match message {
            Self::Message::Waiting(waiting) => Self::Waiting {
                reason: Wire::from_wire(waiting.reason)?,
                priority: waiting.priority,
                planned: Wire::from_wire(waiting.planned)?,
                detail: Wire::from_wire(waiting.detail)?,
                forecast: Wire::from_wire(waiting.forecast)?,
            },
            Self::Message::Running(_) => Self::Running,
            Self::Message::Suspended(suspension) => Self::Suspended(Wire::from_wire(suspension)?),
            Self::Message::StoppingBy(uid) => Self::Stopping { by: Uid(uid) },
            Self::Message::Ended(ending) => Self::Ended(Wire::from_wire(ending)?),
        })
    }
}

impl Wire for Reason {
    type Message = i32;

    fn to_wire(&self) -> i32 {
        i32::from(match self {
            Self::Resources => pb::Reason::Resources,
            Self::Priority => pb::Reason::Priority,
            Self::Held(Hold::User) => pb::Reason::HeldByUser,
            Self::Held(Hold::Operator) => pb::Reason::HeldByOperator,
            Self::BeginTime => pb::Reason::BeginTime,
            Self::Dependency => pb::Reason::Dependency,
            Self::DependencyFailed => pb::Reason::DependencyFailed,
            Self::ArrayThrottle => pb::Reason::ArrayThrottle,
            Self::TooLong => pb::Reason::TooLong,
            Self::TooWide => pb::Reason::TooWide,
            Self::NodesUnavailable => pb::Reason::NodesUnavailable,
            Self::OverLimit => pb::Reason::OverLimit,
            Self::Licences => pb::Reason::Licences,
            Self::ReservationAhead => pb::Reason::ReservationAhead,
            Self::ReservationGone => pb::Reason::ReservationGone,
            Self::Reserved => pb::Reason::Reserved,
            Self::Maintenance => pb::Reason::Maintenance,
            Self::PartitionDown => pb::Reason::PartitionDown,
        })
    }

    fn from_wire(number: i32) -> Decoded<Self> {
        Ok(match pb::Reason::try_from(number).unwrap_or_default() {
            pb::Reason::Unspecified => return Err(unknown("reason to wait", number)),
            pb::Reason::Resources => Self::Resources,
            pb::Reason::Priority => Self::Priority,
            pb::Reason::HeldByUser => Self::Held(Hold::User),
            pb::Reason::HeldByOperator => Self::Held(Hold::Operator),
            pb::Reason::BeginTime => Self::BeginTime,
            pb::Reason::Dependency => Self::Dependency,
            pb::Reason::DependencyFailed => Self::DependencyFailed,
            pb::Reason::ArrayThrottle => Self::ArrayThrottle,
            pb::Reason::TooLong => Self::TooLong,
            pb::Reason::TooWide => Self::TooWide,
            pb::Reason::NodesUnavailable => Self::NodesUnavailable,
            pb::Reason::OverLimit => Self::OverLimit,
            pb::Reason::Licences => Self::Licences,
            pb::Reason::ReservationAhead => Self::ReservationAhead,
            pb::Reason::ReservationGone => Self::ReservationGone,
            pb::Reason::Reserved => Self::Reserved,
            pb::Reason::Maintenance => Self::Maintenance,
            pb::Reason::PartitionDown => Self::PartitionDown,
        })
    }
}

impl Wire for Detail {
    type Message = pb::waiting::Detail;

    fn to_wire(&self) -> Self::Message {
        match self {
            Self::Breach(breach) => Self::Message::Breach(Box::new(breach.to_wire())),
            Self::Nodes(nodes) => {
                Self::Message::Unavailable(pb::NodeList { names: nodes.to_wire() })
            }
            Self::Neighbours(cause) => Self::Message::Neighbours(cause.to_wire()),
            Self::NeverFits(cause) => Self::Message::NeverFits(cause.to_wire()),
            Self::Switches { most, wait } => {
                Self::Message::SwitchWait(pb::SwitchWait { most: *most, wait_ms: wait.0 })
            }
            Self::InTheWay { reservation, start, longest_limit, has_no_gap } => {
                Self::Message::InTheWay(pb::InTheWay {
                    reservation: reservation.to_wire(),
                    start: start.0,
                    longest_limit_ms: longest_limit.to_wire(),
                    has_no_gap: *has_no_gap,
                })
            }
        }
    }

    fn from_wire(message: Self::Message) -> Decoded<Self> {
        Ok(match message {
            Self::Message::Breach(breach) => Self::Breach(Wire::from_wire(*breach)?),
            Self::Message::Unavailable(nodes) => Self::Nodes(Wire::from_wire(nodes.names)?),
            Self::Message::Neighbours(cause) => Self::Neighbours(cause.into()),
            Self::Message::NeverFits(cause) => Self::NeverFits(cause.into()),
            Self::Message::SwitchWait(it) => {
                Self::Switches { most: it.most, wait: Span(it.wait_ms) }
            }
            Self::Message::InTheWay(message) => Self::InTheWay {
                reservation: message.reservation.into(),
                start: Time(message.start),
                longest_limit: message.longest_limit_ms.map(Span),
                has_no_gap: message.has_no_gap,
            },
        })
    }
}

impl Wire for Planned {
    type Message = pb::Planned;

    fn to_wire(&self) -> pb::Planned {
        pb::Planned { start: self.start.map(|time| time.0), nodes: self.nodes.to_wire() }
    }

    fn from_wire(message: pb::Planned) -> Decoded<Self> {
        Ok(Self { start: message.start.map(Time), nodes: Wire::from_wire(message.nodes)? })
    }
}

impl Wire for Ending {
    type Message = pb::Ending;

    fn to_wire(&self) -> pb::Ending {
        pb::Ending {
            at: self.at.0,
            outcome: Some(self.outcome.to_wire()),
            exit: Some(self.exit.to_wire()),
            usage: self.usage.to_wire(),
            spread: to_boxed(self.spread.as_deref()),
            note: self.note.to_wire(),
            container_digest: self.container_digest.to_wire(),
        }
    }

    fn from_wire(message: pb::Ending) -> Decoded<Self> {
        Ok(Self {
            at: Time(message.at),
            outcome: Wire::required(message.outcome, "job's outcome")?,
            exit: Wire::required(message.exit, "exit status")?,
            usage: Wire::from_wire(message.usage)?,
            spread: from_boxed(message.spread)?,
            note: message.note.map(Into::into),
            container_digest: message.container_digest.map(Into::into),
        })
    }
}

impl Wire for Outcome {
    type Message = pb::ending::Outcome;

    fn to_wire(&self) -> Self::Message {
        match self {
            Self::Completed => Self::Message::Completed(EMPTY),
            Self::Failed => Self::Message::Failed(EMPTY),
            Self::LaunchFailed => Self::Message::LaunchFailed(EMPTY),
            Self::TimedOut => Self::Message::TimedOut(EMPTY),
            Self::OutOfMemory => Self::Message::OutOfMemory(EMPTY),
            Self::Cancelled { by } => Self::Message::CancelledBy(by.0),
            Self::DependencyFailed => Self::Message::DependencyFailed(EMPTY),
            Self::Deadline => Self::Message::Deadline(EMPTY),
            Self::NodeFailed => Self::Message::NodeFailed(EMPTY),
            Self::Preempted { by } => Self::Message::PreemptedBy(by.0),
            Self::Requeued(cause) => Self::Message::Requeued(cause.to_wire()),
        }
    }

    fn from_wire(message: Self::Message) -> Decoded<Self> {
        Ok(match message {
            Self::Message::Completed(_) => Self::Completed,
            Self::Message::Failed(_) => Self::Failed,
            Self::Message::LaunchFailed(_) => Self::LaunchFailed,
            Self::Message::TimedOut(_) => Self::TimedOut,
            Self::Message::OutOfMemory(_) => Self::OutOfMemory,
            Self::Message::CancelledBy(uid) => Self::Cancelled { by: Uid(uid) },
            Self::Message::DependencyFailed(_) => Self::DependencyFailed,
            Self::Message::Deadline(_) => Self::Deadline,
            Self::Message::NodeFailed(_) => Self::NodeFailed,
            Self::Message::PreemptedBy(job) => Self::Preempted { by: Wire::from_wire(job)? },
            Self::Message::Requeued(cause) => Self::Requeued(Wire::from_wire(cause)?),
        })
    }
}

impl Wire for Exit {
    type Message = pb::Exit;

    fn to_wire(&self) -> pb::Exit {
        pb::Exit { code: self.code.into(), signal: self.signal.into() }
    }

    fn from_wire(message: pb::Exit) -> Decoded<Self> {
        Ok(Self { code: byte(message.code, "exit code")?, signal: byte(message.signal, "signal")? })
    }
}

impl Wire for Usage {
    type Message = pb::Usage;

    fn to_wire(&self) -> pb::Usage {
        pb::Usage {
            user_cpu_ms: self.user_cpu.0,
            system_cpu_ms: self.system_cpu.0,
            max_rss_kib: self.max_rss_kib,
        }
    }

    fn from_wire(message: pb::Usage) -> Decoded<Self> {
        Ok(Self {
            user_cpu: Span(message.user_cpu_ms),
            system_cpu: Span(message.system_cpu_ms),
            max_rss_kib: message.max_rss_kib,
        })
    }
}

record!(Extreme, Extreme { amount, rank, node });
record!(TaskSpread, TaskSpread { tasks, total_rss_kib } required {
    least_rss_kib: "least memory", most_rss_kib: "most memory",
    least_cpu_ms: "least CPU time", most_cpu_ms: "most CPU time"
} later { extras });
