use duly_core::{
    Action, Control, JobFilter, JobQuery, JobRef, Problem, ProblemKind, Signal, SignalScope,
    Status, Time, Uid,
};

use super::{Decoded, EMPTY, Wire, byte};
use crate::{Until, pb};

enumeration!(SignalScope, SignalScope, "scope of a signal": Steps, Script, All);
enumeration!(Until, Until, "moment to wait for": Started, Ended);
enumeration!(ProblemKind, ProblemKind, "kind of problem":
    UnknownJob, AlreadyFinished, NotPermitted, NotRunning);
enumeration!(Status, JobStatus, "job state":
    Waiting, Running, Stopping, Completed, Failed, TimedOut, Cancelled, NodeFailed);

impl Wire for Control {
    type Message = pb::Control;

    fn to_wire(&self) -> pb::Control {
        pb::Control { action: Some(self.action.to_wire()), filter: Some(self.filter.to_wire()) }
    }

    fn from_wire(message: pb::Control) -> Decoded<Self> {
        Ok(Self {
            action: Wire::required(message.action, "action")?,
            filter: Wire::required(message.filter, "choice of jobs")?,
        })
    }
}

impl Wire for Action {
    type Message = pb::control::Action;

    fn to_wire(&self) -> Self::Message {
        match self {
            Self::Cancel => Self::Message::Cancel(EMPTY),
            Self::Hold => Self::Message::Hold(EMPTY),
            Self::UserHold => Self::Message::UserHold(EMPTY),
            Self::Release => Self::Message::Release(EMPTY),
            Self::Signal(signal) => Self::Message::Signal(signal.to_wire()),
        }
    }

    fn from_wire(message: Self::Message) -> Decoded<Self> {
        Ok(match message {
            Self::Message::Cancel(_) => Self::Cancel,
            Self::Message::Hold(_) => Self::Hold,
            Self::Message::UserHold(_) => Self::UserHold,
            Self::Message::Release(_) => Self::Release,
            Self::Message::Signal(signal) => Self::Signal(Wire::from_wire(signal)?),
        })
    }
}

impl Wire for Signal {
    type Message = pb::Signal;

    fn to_wire(&self) -> pb::Signal {
        pb::Signal { number: self.number.into(), scope: self.scope.to_wire() }
    }

    fn from_wire(message: pb::Signal) -> Decoded<Self> {
        Ok(Self { number: byte(message.number, "signal")?, scope: Wire::from_wire(message.scope)? })
    }
}

impl Wire for Problem {
    type Message = pb::Problem;

    fn to_wire(&self) -> pb::Problem {
        pb::Problem { job: self.job.0, kind: self.kind.to_wire() }
    }

    fn from_wire(message: pb::Problem) -> Decoded<Self> {
        Ok(Self { job: Wire::from_wire(message.job)?, kind: Wire::from_wire(message.kind)? })
    }
}

impl Wire for JobQuery {
    type Message = pb::JobQuery;

    fn to_wire(&self) -> pb::JobQuery {
        pb::JobQuery {
            filter: Some(self.filter.to_wire()),
            ended_since: self.ended_since.map(|time| time.0),
            submitted_until: self.submitted_until.map(|time| time.0),
        }
    }

    fn from_wire(message: pb::JobQuery) -> Decoded<Self> {
        Ok(Self {
            filter: Wire::required(message.filter, "choice of jobs")?,
            ended_since: message.ended_since.map(Time),
            submitted_until: message.submitted_until.map(Time),
        })
    }
}

impl Wire for JobFilter {
    type Message = pb::JobFilter;

    fn to_wire(&self) -> pb::JobFilter {
        pb::JobFilter {
            jobs: self.jobs.to_wire(),
            users: self.users.iter().map(|uid| uid.0).collect(),
            names: self.names.to_wire(),
            partitions: self.partitions.to_wire(),
            accounts: self.accounts.to_wire(),
            qos: self.qos.to_wire(),
            statuses: self.statuses.to_wire(),
            nodes: self.nodes.to_wire(),
        }
    }

    fn from_wire(message: pb::JobFilter) -> Decoded<Self> {
        Ok(Self {
            jobs: Wire::from_wire(message.jobs)?,
            users: message.users.into_iter().map(Uid).collect(),
            names: Wire::from_wire(message.names)?,
            partitions: Wire::from_wire(message.partitions)?,
            accounts: Wire::from_wire(message.accounts)?,
            qos: Wire::from_wire(message.qos)?,
            statuses: Wire::from_wire(message.statuses)?,
            nodes: Wire::from_wire(message.nodes)?,
        })
    }
}

impl Wire for JobRef {
    type Message = pb::JobRef;

    fn to_wire(&self) -> pb::JobRef {
        pb::JobRef { id: self.id.0, tasks: self.tasks.to_wire() }
    }

    fn from_wire(message: pb::JobRef) -> Decoded<Self> {
        Ok(Self { id: Wire::from_wire(message.id)?, tasks: Wire::from_wire(message.tasks)? })
    }
}
