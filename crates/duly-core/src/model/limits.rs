use std::collections::BTreeMap;

use super::{Name, Resource};

/// Every limit that is set is enforced.
pub type Limits = BTreeMap<(Extent, Measure), u64>;

/// Whose use a limit counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Extent {
    /// All jobs of the QOS, of the membership, or of the account and those beneath it.
    Group,
    /// Each user's jobs. Set on an account, it holds for each membership beneath it that has no
    /// nearer value.
    EachUser,
    /// Each account's jobs. For a QOS only.
    EachAccount,
    /// One job. Set on an account, it is inherited as `EachUser` is.
    EachJob,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Measure {
    RunningJobs,
    /// Jobs that wait or run. Each task of an array is one.
    SubmittedJobs,
    /// A job's time limit, in minutes. For `EachJob` only.
    WallMinutes,
    /// Held at once.
    Amount(Resource),
    /// Amount times minutes. For `EachJob`, over its limit. Otherwise a budget: what was spent, as
    /// it has decayed, and what running jobs may yet spend.
    Minutes(Resource),
}

/// Something whose use is counted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Holder {
    /// With all that is beneath it.
    Account(Name),
    Member {
        account: Name,
        user: Name,
    },
    Qos(Name),
    QosUser {
        qos: Name,
        user: Name,
    },
    QosAccount {
        qos: Name,
        account: Name,
    },
    /// The jobs that a policy's rule counts.
    Rule(Name),
    RuleUser {
        rule: Name,
        user: Name,
    },
    RuleAccount {
        rule: Name,
        account: Name,
    },
}

/// A limit that a job would pass. Its `Display` says so in plain words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Breach {
    pub holder: Holder,
    pub extent: Extent,
    pub measure: Measure,
    pub limit: u64,
    /// By other jobs, those that hold a slot included.
    pub used: u64,
    pub asked: u64,
    pub waiting_helps: bool,
}
