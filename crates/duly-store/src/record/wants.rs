//! What a job asks for beyond its amounts, and how far its slices have got.

use duly_core::{Checkpointing, Course, Flow, Money, Pace, Span, Wants};

use super::Sharing;
use super::field::{LimitRecord, records, text, texts};
use super::preemption::WarningRecord;
use super::request::{FeatureListRecord, feature_records, load_features};
use crate::error::Fallible;

message!(WantsRecord {
    1 => gpu_memory_mib: Option<u64> [uint64, optional],
    2 => hardware: Vec<String> [string, repeated],
    3 => prefer: Vec<FeatureListRecord> [message, repeated],
    4 => data: Vec<String> [string, repeated],
    5 => bandwidth: Vec<FlowRecord> [message, repeated],
    6 => checkpointing: Option<CheckpointingRecord> [message, optional],
    7 => max_cost: Option<u64> [uint64, optional],
    8 => seeks_cheapest: bool [bool],
    9 => paces: Vec<PaceRecord> [message, repeated],
});

message!(CheckpointingRecord {
    1 => least_slice_ms: Option<i64> [int64, optional],
    2 => signal: Option<WarningRecord> [message, optional],
    3 => whole: Option<LimitRecord> [message, optional],
    4 => uncut: Option<LimitRecord> [message, optional],
    5 => saves: u32 [uint32],
    6 => saved_ms: i64 [int64],
    7 => has_lost_slice: bool [bool],
});

message!(FlowRecord {
    1 => channel: String [string],
    2 => mib_per_s: u64 [uint64],
    3 => is_inferred: bool [bool],
});

message!(PaceRecord {
    1 => hardware: String [string],
    2 => run_s: u32 [uint32],
});

impl From<&Wants> for WantsRecord {
    fn from(wants: &Wants) -> Self {
        Self {
            gpu_memory_mib: wants.gpu_memory_mib,
            hardware: texts(&wants.hardware),
            prefer: feature_records(&wants.prefer),
            data: texts(&wants.data),
            bandwidth: records(&wants.bandwidth),
            checkpointing: wants.checkpointing.map(Into::into),
            max_cost: wants.max_cost.map(|it| it.0),
            seeks_cheapest: wants.seeks_cheapest,
            paces: records(&wants.paces),
        }
    }
}

impl WantsRecord {
    pub fn load(self, sharing: &mut Sharing) -> Fallible<Box<Wants>> {
        Ok(Box::new(Wants {
            gpu_memory_mib: self.gpu_memory_mib,
            hardware: sharing.names(&self.hardware),
            prefer: load_features(&self.prefer, sharing),
            data: sharing.names(&self.data),
            bandwidth: load_flows(self.bandwidth, sharing),
            checkpointing: self.checkpointing.map(CheckpointingRecord::load).transpose()?,
            max_cost: self.max_cost.map(Money),
            seeks_cheapest: self.seeks_cheapest,
            paces: load_paces(self.paces, sharing),
        }))
    }
}

impl From<Checkpointing> for CheckpointingRecord {
    fn from(Checkpointing { least_slice, signal, course }: Checkpointing) -> Self {
        let Course { whole, uncut, saves, saved, has_lost_slice } = course;
        Self {
            least_slice_ms: least_slice.map(|span| span.0),
            signal: signal.map(Into::into),
            whole: whole.map(Into::into),
            uncut: uncut.map(Into::into),
            saves,
            saved_ms: saved.0,
            has_lost_slice,
        }
    }
}

impl CheckpointingRecord {
    fn load(self) -> Fallible<Checkpointing> {
        Ok(Checkpointing {
            least_slice: self.least_slice_ms.map(Span),
            signal: self.signal.map(WarningRecord::load).transpose()?,
            course: Course {
                whole: self.whole.map(LimitRecord::load),
                uncut: self.uncut.map(LimitRecord::load),
                saves: self.saves,
                saved: Span(self.saved_ms),
                has_lost_slice: self.has_lost_slice,
            },
        })
    }
}

impl From<&Flow> for FlowRecord {
    fn from(&Flow { ref channel, mib_per_s, is_inferred }: &Flow) -> Self {
        Self { channel: text(channel), mib_per_s, is_inferred }
    }
}

pub(super) fn load_flows(records: Vec<FlowRecord>, sharing: &mut Sharing) -> Vec<Flow> {
    let load = |FlowRecord { channel, mib_per_s, is_inferred }| Flow {
        channel: sharing.name(&channel),
        mib_per_s,
        is_inferred,
    };
    records.into_iter().map(load).collect()
}

impl From<&Pace> for PaceRecord {
    fn from(pace: &Pace) -> Self {
        Self { hardware: text(&pace.hardware), run_s: pace.run_s }
    }
}

pub(super) fn load_paces(records: Vec<PaceRecord>, sharing: &mut Sharing) -> Vec<Pace> {
    let load = |it: PaceRecord| Pace { hardware: sharing.name(&it.hardware), run_s: it.run_s };
    records.into_iter().map(load).collect()
}
