//! What running jobs have cost so far, and what accounts have spent.

use duly_core::{JobId, Money, Purse, Time};

use super::Sharing;
use super::field::text;

message!(PurseRecord {
    1 => accrued: Vec<AccruedRecord> [message, repeated],
    2 => spent: Vec<SpentRecord> [message, repeated],
});

message!(AccruedRecord {
    1 => job: u64 [uint64],
    2 => amount: u64 [uint64],
    3 => as_of_ms: i64 [int64],
});

message!(SpentRecord {
    1 => account: String [string],
    2 => month: i32 [sint32],
    3 => amount: u64 [uint64],
});

impl From<&Purse> for PurseRecord {
    fn from(Purse { accrued, spent }: &Purse) -> Self {
        let accrued = accrued.iter().map(|(job, (amount, as_of))| AccruedRecord {
            job: job.0,
            amount: amount.0,
            as_of_ms: as_of.0,
        });
        let spent = spent.iter().map(|((account, month), amount)| SpentRecord {
            account: text(account),
            month: *month,
            amount: amount.0,
        });
        Self { accrued: accrued.collect(), spent: spent.collect() }
    }
}

impl PurseRecord {
    pub fn load(self, sharing: &mut Sharing) -> Purse {
        let accrued = |it: AccruedRecord| (JobId(it.job), (Money(it.amount), Time(it.as_of_ms)));
        let spent = |it: SpentRecord| ((sharing.name(&it.account), it.month), Money(it.amount));
        Purse {
            accrued: self.accrued.into_iter().map(accrued).collect(),
            spent: self.spent.into_iter().map(spent).collect(),
        }
    }
}
