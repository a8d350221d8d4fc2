use duly_core::{Condition, Dependency, JobId, Join, Span, Target, Term, Time, Verdict};

use super::{Decoded, EMPTY, Wire, present};
use crate::pb;

enumeration!(Join, Join, "way to join dependencies": All, Any);

impl Wire for Dependency {
    type Message = pb::Dependency;

    fn to_wire(&self) -> pb::Dependency {
        pb::Dependency {
            join: self.join.to_wire(),
            terms: self.terms.to_wire(),
            singleton: self.singleton,
            cancel_if_failed: self.cancel_if_failed,
        }
    }

    fn from_wire(message: pb::Dependency) -> Decoded<Self> {
        Ok(Self {
            join: Wire::from_wire(message.join)?,
            terms: Wire::from_wire(message.terms)?,
            singleton: message.singleton,
            cancel_if_failed: message.cancel_if_failed,
        })
    }
}

impl Wire for Term {
    type Message = pb::Term;

    fn to_wire(&self) -> pb::Term {
        let target = match self.target {
            Target::Job(_) => pb::term::Target::Job(EMPTY),
            Target::Array(_) => pb::term::Target::Array(EMPTY),
            Target::Task(_, index) => pb::term::Target::Task(index),
        };
        pb::Term {
            condition: Some(self.condition.to_wire()),
            id: self.target.id().0,
            target: Some(target),
            verdict: Some(self.verdict.to_wire()),
        }
    }

    fn from_wire(message: pb::Term) -> Decoded<Self> {
        let id = JobId::from_wire(message.id)?;
        Ok(Self {
            condition: Wire::required(message.condition, "dependency's condition")?,
            target: match present(message.target, "dependency's target")? {
                pb::term::Target::Job(_) => Target::Job(id),
                pb::term::Target::Array(_) => Target::Array(id),
                pb::term::Target::Task(index) => Target::Task(id, index),
            },
            verdict: Wire::required(message.verdict, "dependency's verdict")?,
        })
    }
}

impl Wire for Condition {
    type Message = pb::term::Condition;

    fn to_wire(&self) -> Self::Message {
        match self {
            Self::Begun(delay) => Self::Message::BegunMs(delay.0),
            Self::Ended => Self::Message::Ended(EMPTY),
            Self::Succeeded => Self::Message::Succeeded(EMPTY),
            Self::Failed => Self::Message::Failed(EMPTY),
            Self::SameIndexSucceeded => Self::Message::SameIndexSucceeded(EMPTY),
        }
    }

    fn from_wire(message: Self::Message) -> Decoded<Self> {
        Ok(match message {
            Self::Message::BegunMs(ms) => Self::Begun(Span(ms)),
            Self::Message::Ended(_) => Self::Ended,
            Self::Message::Succeeded(_) => Self::Succeeded,
            Self::Message::Failed(_) => Self::Failed,
            Self::Message::SameIndexSucceeded(_) => Self::SameIndexSucceeded,
        })
    }
}

impl Wire for Verdict {
    type Message = pb::term::Verdict;

    fn to_wire(&self) -> Self::Message {
        match self {
            Self::Open => Self::Message::Open(EMPTY),
            Self::Met(at) => Self::Message::MetAt(at.0),
            Self::Failed => Self::Message::Never(EMPTY),
            Self::ByTask { met, failed } => Self::Message::ByTask(pb::TaskVerdicts {
                met: Some(met.to_wire()),
                failed: Some(failed.to_wire()),
            }),
        }
    }

    fn from_wire(message: Self::Message) -> Decoded<Self> {
        Ok(match message {
            Self::Message::Open(_) => Self::Open,
            Self::Message::MetAt(ms) => Self::Met(Time(ms)),
            Self::Message::Never(_) => Self::Failed,
            Self::Message::ByTask(tasks) => Self::ByTask {
                met: Wire::required(tasks.met, "set of released tasks")?,
                failed: Wire::required(tasks.failed, "set of failed tasks")?,
            },
        })
    }
}
