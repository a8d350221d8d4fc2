use duly_core::{
    PreemptBy, PreemptMode, Preemptible, Preemption, Stop, StopCause, SuspendHooks, Suspension,
    Uid, Warning,
};

use super::{Decoded, EMPTY, Wire, present};
use crate::pb::{self, stop_cause::Kind};

enumeration!(PreemptBy, PreemptBy, "ground for preemption": Tier, Qos);
enumeration!(PreemptMode, PreemptMode, "mode of preemption":
    Off, Cancel, Requeue, Suspend, Checkpoint);

record!(Preemption, Preemption { by, mode, checkpoints_if_warned, suspend_hooks }
    renamed { guaranteed_runtime: guaranteed_runtime_ms });
record!(SuspendHooks, SuspendHooks { suspend, resume });
record!(Preemptible, Preemptible { mode }
    renamed { guaranteed_runtime: guaranteed_runtime_ms, grace: grace_ms });
record!(Warning, Warning { lead_s } required { signal: "warning signal" });
record!(Stop, Stop { at, requeue } renamed { grace: grace_ms } required { cause: "stop's cause" });
record!(Suspension, Suspension { since, by, is_held, frees_gpus });

impl Wire for StopCause {
    type Message = pb::StopCause;

    fn to_wire(&self) -> pb::StopCause {
        let (kind, mode) = match self {
            Self::Preempted { by, mode } => (Kind::PreemptedBy(by.0), mode.to_wire()),
            Self::Asked { by } => (Kind::AskedBy(by.0), 0),
            Self::NodeDown => (Kind::NodeDown(EMPTY), 0),
            Self::LeaderEnded => (Kind::LeaderEnded(EMPTY), 0),
            Self::Moved { by } => (Kind::MovedBy(by.0), 0),
            Self::SliceEnded => (Kind::SliceEnded(EMPTY), 0),
            Self::SliceLost => (Kind::SliceLost(EMPTY), 0),
        };
        pb::StopCause { kind: Some(kind), mode }
    }

    fn from_wire(message: pb::StopCause) -> Decoded<Self> {
        Ok(match present(message.kind, "stop's cause")? {
            Kind::PreemptedBy(job) => {
                Self::Preempted { by: Wire::from_wire(job)?, mode: Wire::from_wire(message.mode)? }
            }
            Kind::AskedBy(uid) => Self::Asked { by: Uid(uid) },
            Kind::NodeDown(_) => Self::NodeDown,
            Kind::LeaderEnded(_) => Self::LeaderEnded,
            Kind::MovedBy(job) => Self::Moved { by: Wire::from_wire(job)? },
            Kind::SliceEnded(_) => Self::SliceEnded,
            Kind::SliceLost(_) => Self::SliceLost,
        })
    }
}
