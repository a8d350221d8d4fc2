//! Slices, moves, and the berths that are kept for them.

use duly_core::{Berth, JobId, MoveCharge, MoveOrder, Sliced, Span, Time};

use super::allocation::SlotRecord;
use super::field::required;
use crate::error::Fallible;

message!(SlicedRecord {
    1 => job: u64 [uint64],
    2 => limit_ms: i64 [int64],
    3 => berth: Option<SlotRecord> [message, optional],
});

message!(BerthRecord {
    1 => job: u64 [uint64],
    2 => slot: Option<SlotRecord> [message, optional],
    3 => until_ms: i64 [int64],
    4 => makes_way_for: Option<u64> [uint64, optional],
});

message!(MoveOrderRecord {
    1 => berth: Option<BerthRecord> [message, optional],
    2 => lost_cpu_s: u64 [uint64],
});

message!(MoveChargeRecord {
    1 => at_ms: i64 [int64],
    2 => lost_cpu_s: u64 [uint64],
});

impl From<&Sliced> for SlicedRecord {
    fn from(Sliced { job, limit, berth }: &Sliced) -> Self {
        Self { job: job.0, limit_ms: limit.0, berth: berth.as_ref().map(Into::into) }
    }
}

impl SlicedRecord {
    pub fn load(self) -> Fallible<Box<Sliced>> {
        let berth = self.berth.map(SlotRecord::load).transpose()?;
        Ok(Box::new(Sliced { job: JobId(self.job), limit: Span(self.limit_ms), berth }))
    }
}

impl BerthRecord {
    pub fn new(job: JobId, Berth { slot, until, makes_way_for }: &Berth) -> Self {
        Self {
            job: job.0,
            slot: Some(slot.into()),
            until_ms: until.0,
            makes_way_for: makes_way_for.map(|job| job.0),
        }
    }

    pub fn load(self) -> Fallible<(JobId, Berth)> {
        let berth = Berth {
            slot: required(self.slot, "berth's slot")?.load()?,
            until: Time(self.until_ms),
            makes_way_for: self.makes_way_for.map(JobId),
        };
        Ok((JobId(self.job), berth))
    }
}

impl From<&MoveOrder> for MoveOrderRecord {
    fn from(&MoveOrder { job, ref berth, lost_cpu_s }: &MoveOrder) -> Self {
        Self { berth: Some(BerthRecord::new(job, berth)), lost_cpu_s }
    }
}

impl MoveOrderRecord {
    pub fn load(self) -> Fallible<Box<MoveOrder>> {
        let (job, berth) = required(self.berth, "berth")?.load()?;
        Ok(Box::new(MoveOrder { job, berth, lost_cpu_s: self.lost_cpu_s }))
    }
}

impl From<&MoveCharge> for MoveChargeRecord {
    fn from(&MoveCharge { at, lost_cpu_s }: &MoveCharge) -> Self {
        Self { at_ms: at.0, lost_cpu_s }
    }
}

impl MoveChargeRecord {
    pub fn load(self) -> MoveCharge {
        MoveCharge { at: Time(self.at_ms), lost_cpu_s: self.lost_cpu_s }
    }
}
