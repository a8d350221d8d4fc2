//! How jobs are stopped and suspended.

use duly_core::{
    JobId, Preemptible, Preemption, Signal, SignalScope, Span, Stop, StopCause, SuspendHooks,
    Suspension, Time, Uid, Warning,
};

use super::field::{byte, load_path, path_bytes, required, short, unknown};
use crate::error::Fallible;

message!(PreemptionRecord {
    1 => by: Option<u32> [uint32, optional],
    2 => mode: u32 [uint32],
    3 => guaranteed_runtime_ms: i64 [int64],
    4 => checkpoints_if_warned: bool [bool],
    5 => suspend_hooks: Option<HooksRecord> [message, optional],
});

message!(HooksRecord {
    1 => suspend: Vec<u8> [bytes = "vec"],
    2 => resume: Vec<u8> [bytes = "vec"],
});

message!(PreemptibleRecord {
    1 => mode: u32 [uint32],
    2 => guaranteed_runtime_ms: i64 [int64],
    3 => grace_ms: i64 [int64],
});

message!(WarningRecord {
    1 => number: u32 [uint32],
    2 => scope: u32 [uint32],
    3 => step: u32 [uint32],
    4 => lead_s: u32 [uint32],
});

message!(StopRecord {
    1 => cause: Option<CauseRecord> [message, optional],
    2 => at_ms: i64 [int64],
    3 => grace_ms: i64 [int64],
    4 => requeue: bool [bool],
});

message!(CauseRecord {
    1 => kind: u32 [uint32],
    /// Or the job that it was moved for.
    2 => preempted_by: u64 [uint64],
    3 => mode: u32 [uint32],
    4 => asked_by: u32 [uint32],
});

message!(SuspensionRecord {
    1 => since_ms: i64 [int64],
    2 => by: Option<u64> [uint64, optional],
    3 => is_held: bool [bool],
    4 => frees_gpus: bool [bool],
});

codes!(by_code, load_by, PreemptBy { 1 => Tier, 2 => Qos, });
codes!(mode_code, load_mode, PreemptMode {
    1 => Off,
    2 => Cancel,
    3 => Requeue,
    4 => Suspend,
    5 => Checkpoint,
});

/// Its number, the code of its scope, and the step that the scope names.
pub(super) fn signal_fields(signal: Signal) -> (u32, u32, u32) {
    let (scope, step) = match signal.scope {
        SignalScope::Steps => (1, 0),
        SignalScope::Script => (2, 0),
        SignalScope::All => (3, 0),
        SignalScope::Step(step) => (4, step),
    };
    (signal.number.into(), scope, step)
}

pub(super) fn load_signal(number: u32, scope: u32, step: u32) -> Fallible<Signal> {
    let scope = match scope {
        1 => SignalScope::Steps,
        2 => SignalScope::Script,
        3 => SignalScope::All,
        4 => SignalScope::Step(step),
        code => return Err(unknown("SignalScope", code)),
    };
    Ok(Signal { number: byte(number, "signal")?, scope })
}

impl From<&Preemption> for PreemptionRecord {
    fn from(preemption: &Preemption) -> Self {
        Self {
            by: preemption.by.map(by_code),
            mode: mode_code(preemption.mode),
            guaranteed_runtime_ms: preemption.guaranteed_runtime.0,
            checkpoints_if_warned: preemption.checkpoints_if_warned,
            suspend_hooks: preemption.suspend_hooks.as_ref().map(|hooks| HooksRecord {
                suspend: path_bytes(&hooks.suspend),
                resume: path_bytes(&hooks.resume),
            }),
        }
    }
}

impl PreemptionRecord {
    pub fn load(self) -> Fallible<Preemption> {
        Ok(Preemption {
            by: self.by.map(load_by).transpose()?,
            mode: load_mode(self.mode)?,
            guaranteed_runtime: Span(self.guaranteed_runtime_ms),
            checkpoints_if_warned: self.checkpoints_if_warned,
            suspend_hooks: self.suspend_hooks.map(|hooks| SuspendHooks {
                suspend: load_path(hooks.suspend),
                resume: load_path(hooks.resume),
            }),
        })
    }
}

impl From<Preemptible> for PreemptibleRecord {
    fn from(Preemptible { mode, guaranteed_runtime, grace }: Preemptible) -> Self {
        Self {
            mode: mode_code(mode),
            guaranteed_runtime_ms: guaranteed_runtime.0,
            grace_ms: grace.0,
        }
    }
}

impl PreemptibleRecord {
    pub fn load(self) -> Fallible<Preemptible> {
        Ok(Preemptible {
            mode: load_mode(self.mode)?,
            guaranteed_runtime: Span(self.guaranteed_runtime_ms),
            grace: Span(self.grace_ms),
        })
    }
}

impl From<Warning> for WarningRecord {
    fn from(warning: Warning) -> Self {
        let (number, scope, step) = signal_fields(warning.signal);
        Self { number, scope, step, lead_s: warning.lead_s.into() }
    }
}

impl WarningRecord {
    pub fn load(self) -> Fallible<Warning> {
        Ok(Warning {
            signal: load_signal(self.number, self.scope, self.step)?,
            lead_s: short(self.lead_s, "time of warning")?,
        })
    }
}

impl From<Stop> for StopRecord {
    fn from(Stop { cause, at, grace, requeue }: Stop) -> Self {
        Self { cause: Some(cause.into()), at_ms: at.0, grace_ms: grace.0, requeue }
    }
}

impl StopRecord {
    pub fn load(self) -> Fallible<Stop> {
        Ok(Stop {
            cause: load_cause(self.cause)?,
            at: Time(self.at_ms),
            grace: Span(self.grace_ms),
            requeue: self.requeue,
        })
    }
}

impl From<StopCause> for CauseRecord {
    fn from(cause: StopCause) -> Self {
        let blank = Self::default();
        match cause {
            StopCause::Preempted { by, mode } => {
                Self { kind: 1, preempted_by: by.0, mode: mode_code(mode), ..blank }
            }
            StopCause::Asked { by } => Self { kind: 2, asked_by: by.0, ..blank },
            StopCause::NodeDown => Self { kind: 3, ..blank },
            StopCause::LeaderEnded => Self { kind: 4, ..blank },
            StopCause::Moved { by } => Self { kind: 5, preempted_by: by.0, ..blank },
            StopCause::SliceEnded => Self { kind: 6, ..blank },
            StopCause::SliceLost => Self { kind: 7, ..blank },
        }
    }
}

pub(super) fn load_cause(record: Option<CauseRecord>) -> Fallible<StopCause> {
    let CauseRecord { kind, preempted_by, mode, asked_by } = required(record, "cause of stopping")?;
    match kind {
        1 => Ok(StopCause::Preempted { by: JobId(preempted_by), mode: load_mode(mode)? }),
        2 => Ok(StopCause::Asked { by: Uid(asked_by) }),
        3 => Ok(StopCause::NodeDown),
        4 => Ok(StopCause::LeaderEnded),
        5 => Ok(StopCause::Moved { by: JobId(preempted_by) }),
        6 => Ok(StopCause::SliceEnded),
        7 => Ok(StopCause::SliceLost),
        code => Err(unknown("cause of stopping", code)),
    }
}

impl From<Suspension> for SuspensionRecord {
    fn from(Suspension { since, by, is_held, frees_gpus }: Suspension) -> Self {
        Self { since_ms: since.0, by: by.map(|job| job.0), is_held, frees_gpus }
    }
}

impl SuspensionRecord {
    pub fn load(self) -> Suspension {
        let Self { since_ms, by, is_held, frees_gpus } = self;
        Suspension { since: Time(since_ms), by: by.map(JobId), is_held, frees_gpus }
    }
}
