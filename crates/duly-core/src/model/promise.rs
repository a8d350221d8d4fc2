//! Starts that somebody was told.

use super::{JobId, Name, Span, Time, Uid};

/// A job that the cluster fails this soon after its start has not had its promise kept.
pub const PROBATION: Span = Span::minutes(5);

/// A deadline for a job's start. For an array, it is for its first task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Promise {
    pub by: Time,
    pub kind: PromiseKind,
    pub basis: Basis,
    pub made: Time,
    pub made_by: Uid,
    pub contract: Option<Name>,
    /// The plan has no slot for it in time.
    pub is_at_risk: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PromiseKind {
    /// The plan held it when it was made.
    Guaranteed,
    /// It was made elsewhere, and is recorded whether or not it can be kept.
    External,
}

/// How a promise came about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    Asked,
    /// The job must end by a time.
    Deadline,
    /// Its QOS, its account or a rule promises such jobs a start.
    Standing,
    /// The policy does.
    Policy,
}

/// A request for a promise.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ask {
    /// Without it, the earliest that can be guaranteed.
    pub by: Option<Time>,
    pub is_external: bool,
    pub contract: Option<Name>,
}

/// What a QOS, an account or a membership is granted. The nearest that is set holds, the QOS first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PromiseTerms {
    pub may_ask: Option<bool>,
    /// Every job is promised a start this soon.
    pub start_within: Option<Span>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PromiseSettings {
    /// Anybody may ask for a guarantee, unless their terms say otherwise.
    pub are_open_to_all: bool,
    /// The most guarantees that one user, who is no operator, may have open.
    pub most_open: u32,
    /// These two tell an owner of a promise at risk. The core never reads them.
    pub mail_program: Option<Name>,
    pub webhook: Option<Name>,
}

impl Default for PromiseSettings {
    fn default() -> Self {
        Self { are_open_to_all: true, most_open: 10, mail_program: None, webhook: None }
    }
}

/// What a submitter says of time, beside the limit. Few jobs say anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timing {
    /// A hint at its run time.
    pub expected: Option<Span>,
    /// It is withdrawn once its limit would take it past this.
    pub deadline: Option<Time>,
}

/// What a promise is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Job(JobId),
    /// Its first start.
    Reservation(Name),
}

/// The audit of a miss, as it is kept. The core never reads it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub subject: Subject,
    /// The promised time that was missed.
    pub by: Time,
    /// The version of Duly whose planner made the replays.
    pub planner: Name,
    /// What `duly audit --json` printed then.
    pub report: Name,
}
