//! What has been used, and the standings that follow from it.

use std::sync::Arc;

use duly_core::{Holder, JobId, Meter, Ranking, Time};

use super::Sharing;
use super::field::{text, unknown};
use super::resource::{AmountRecord, amount_records, load_amounts};
use crate::error::Fallible;

message!(MeterRecord {
    1 => holder: u32 [uint32],
    /// Of the account or the QOS.
    2 => name: String [string],
    /// The user or the account within it.
    3 => within: String [string],
    4 => as_of_ms: i64 [int64],
    5 => spent: Vec<AmountRecord> [message, repeated],
});

message!(RankingRecord {
    1 => swept_ms: Option<i64> [int64, optional],
    2 => cursor: Option<SweepRecord> [message, optional],
    3 => fair_shares: Vec<FairShareRecord> [message, repeated],
});

message!(SweepRecord {
    1 => next_job: u64 [uint64],
    2 => stepped_ms: i64 [int64],
});

message!(FairShareRecord {
    1 => account: String [string],
    2 => user: String [string],
    3 => factor: u64 [uint64],
});

/// The code of its kind, its name, and the name within it.
pub(super) fn holder_fields(holder: &Holder) -> (u32, String, String) {
    let (code, name, within) = match holder {
        Holder::Account(account) => (1, account, None),
        Holder::Member { account, user } => (2, account, Some(user)),
        Holder::Qos(qos) => (3, qos, None),
        Holder::QosUser { qos, user } => (4, qos, Some(user)),
        Holder::QosAccount { qos, account } => (5, qos, Some(account)),
        Holder::Rule(rule) => (45, rule, None),
        Holder::RuleUser { rule, user } => (46, rule, Some(user)),
        Holder::RuleAccount { rule, account } => (47, rule, Some(account)),
    };
    (code, text(name), within.map(text).unwrap_or_default())
}

pub(super) fn load_holder(
    code: u32,
    name: &str,
    within: &str,
    sharing: &mut Sharing,
) -> Fallible<Holder> {
    let (name, within) = (sharing.name(name), sharing.name(within));
    Ok(match code {
        1 => Holder::Account(name),
        2 => Holder::Member { account: name, user: within },
        3 => Holder::Qos(name),
        4 => Holder::QosUser { qos: name, user: within },
        5 => Holder::QosAccount { qos: name, account: within },
        45 => Holder::Rule(name),
        46 => Holder::RuleUser { rule: name, user: within },
        47 => Holder::RuleAccount { rule: name, account: within },
        code => return Err(unknown("holder", code)),
    })
}

impl From<&(Holder, Meter)> for MeterRecord {
    fn from((holder, meter): &(Holder, Meter)) -> Self {
        let (holder, name, within) = holder_fields(holder);
        Self { holder, name, within, as_of_ms: meter.as_of.0, spent: amount_records(&meter.spent) }
    }
}

impl MeterRecord {
    pub fn load(self, sharing: &mut Sharing) -> Fallible<(Holder, Meter)> {
        let holder = load_holder(self.holder, &self.name, &self.within, sharing)?;
        Ok((
            holder,
            Meter { as_of: Time(self.as_of_ms), spent: load_amounts(self.spent, sharing)? },
        ))
    }
}

impl From<&Ranking> for RankingRecord {
    fn from(ranking: &Ranking) -> Self {
        let fair_shares = ranking.fair_shares.iter().map(|((account, user), &factor)| {
            FairShareRecord { account: text(account), user: text(user), factor }
        });
        Self {
            swept_ms: ranking.swept.map(|time| time.0),
            cursor: ranking
                .cursor
                .map(|(job, at)| SweepRecord { next_job: job.0, stepped_ms: at.0 }),
            fair_shares: fair_shares.collect(),
        }
    }
}

impl RankingRecord {
    pub fn load(self, sharing: &mut Sharing) -> Ranking {
        let fair_shares = self
            .fair_shares
            .iter()
            .map(|it| ((sharing.name(&it.account), sharing.name(&it.user)), it.factor));
        Ranking {
            swept: self.swept_ms.map(Time),
            cursor: self.cursor.map(|it| (JobId(it.next_job), Time(it.stepped_ms))),
            fair_shares: Arc::new(fair_shares.collect()),
        }
    }
}
