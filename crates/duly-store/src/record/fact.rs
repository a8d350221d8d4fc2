//! Journal entries.

use duly_core::{
    ArraySpec, Entry, Fact, JobId, NodeId, Signal, Source, Started, SubmissionKey, Submitted, Time,
    Uid,
};

use super::Sharing;
use super::allocation::{AllocationRecord, SlotRecord, load_allocation};
use super::cluster::{ClusterRecord, PolicyRecord};
use super::dependency::DependencyRecord;
use super::ending::{EndingRecord, load_ending};
use super::envelope::Place;
use super::field::{byte, fixed, load_tasks, records, required, task_bytes, unknown};
use super::job::{hold_code, load_hold};
use super::request::request_bytes;
use super::spec::SpecRecord;
use crate::error::Fallible;

message!(EntryRecord {
    1 => at_ms: i64 [int64],
    2 => source: u32 [uint32],
    3 => policy_version: u32 [uint32],
    4 => facts: Vec<FactRecord> [message, repeated],
});

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct FactRecord {
    #[prost(oneof = "Variant", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16")]
    variant: Option<Variant>,
}

/// Each variant is a message, so that each can gain fields. The commonest have one-byte tags.
#[derive(Clone, PartialEq, prost::Oneof)]
enum Variant {
    #[prost(message, tag = 1)]
    Submitted(Box<SubmittedRecord>),
    #[prost(message, tag = 2)]
    Started(StartedRecord),
    #[prost(message, tag = 3)]
    Ended(EndedRecord),
    #[prost(message, tag = 4)]
    SlotHeld(SlotHeldRecord),
    #[prost(message, tag = 5)]
    SlotDropped(JobFactRecord),
    #[prost(message, tag = 6)]
    PlanCompressed(PlanCompressedRecord),
    #[prost(message, tag = 7)]
    BecameEligible(JobFactRecord),
    #[prost(message, tag = 8)]
    TasksSplit(TasksSplitRecord),
    #[prost(message, tag = 9)]
    Held(HeldRecord),
    #[prost(message, tag = 10)]
    Released(ActRecord),
    #[prost(message, tag = 11)]
    CancelRequested(ActRecord),
    #[prost(message, tag = 12)]
    Signalled(SignalledRecord),
    #[prost(message, tag = 13)]
    NodeReady(NodeFactRecord),
    #[prost(message, tag = 14)]
    NodeLost(NodeFactRecord),
    #[prost(message, tag = 15)]
    Configured(ConfiguredRecord),
    #[prost(message, tag = 16)]
    PolicyActivated(PolicyActivatedRecord),
}

message!(SubmittedRecord {
    1 => job: u64 [uint64],
    2 => key: Option<Vec<u8>> [bytes = "vec", optional],
    3 => spec: Option<SpecRecord> [message, optional],
    4 => request: Vec<u8> [bytes = "vec"],
    5 => held: bool [bool],
    6 => array: Option<ArraySpecRecord> [message, optional],
    7 => dependency: Option<DependencyRecord> [message, optional],
});

message!(ArraySpecRecord {
    1 => indexes: Vec<u8> [bytes = "vec"],
    2 => throttle: Option<u32> [uint32, optional],
});

message!(StartedRecord {
    1 => job: u64 [uint64],
    2 => attempt: u32 [uint32],
    3 => allocation: Option<AllocationRecord> [message, optional],
    4 => release_by_ms: i64 [int64],
    5 => reason: u32 [uint32],
});

message!(EndedRecord {
    1 => job: u64 [uint64],
    2 => ending: Option<EndingRecord> [message, optional],
});

message!(SlotHeldRecord {
    1 => job: u64 [uint64],
    2 => slot: Option<SlotRecord> [message, optional],
});

message!(JobFactRecord {
    1 => job: u64 [uint64],
});

message!(PlanCompressedRecord {});

message!(TasksSplitRecord {
    1 => job: u64 [uint64],
    2 => from: u64 [uint64],
    3 => tasks: Vec<u8> [bytes = "vec"],
});

message!(HeldRecord {
    1 => job: u64 [uint64],
    2 => by: u32 [uint32],
    3 => hold: u32 [uint32],
});

message!(ActRecord {
    1 => job: u64 [uint64],
    2 => by: u32 [uint32],
});

message!(SignalledRecord {
    1 => job: u64 [uint64],
    2 => by: u32 [uint32],
    3 => number: u32 [uint32],
    4 => scope: u32 [uint32],
});

message!(NodeFactRecord {
    1 => node: u32 [uint32],
});

message!(ConfiguredRecord {
    1 => cluster: Option<ClusterRecord> [message, optional],
});

message!(PolicyActivatedRecord {
    1 => policy: Option<PolicyRecord> [message, optional],
});

codes!(reason_code, load_reason, StartReason { 1 => InTurn, 2 => Backfill, });
codes!(scope_code, load_scope, SignalScope { 1 => Steps, 2 => Script, 3 => All, });

pub(crate) fn encode_entry(seq: u64, entry: &Entry) -> Vec<u8> {
    let (source, policy_version) = match entry.source {
        Source::Input => (1, 0),
        Source::Pass { policy_version } => (2, policy_version),
    };
    let facts = records(&entry.facts);
    Place::Entry { seq }.seal(&EntryRecord { at_ms: entry.at.0, source, policy_version, facts })
}

pub(crate) fn decode_entry(seq: u64, record: &[u8], sharing: &mut Sharing) -> Fallible<Entry> {
    Place::Entry { seq }.open(record, |record: EntryRecord| {
        let source = match record.source {
            1 => Source::Input,
            2 => Source::Pass { policy_version: record.policy_version },
            code => return Err(unknown("source", code)),
        };
        let facts = record.facts.into_iter().map(|fact| fact.load(sharing));
        Ok(Entry { at: Time(record.at_ms), source, facts: facts.collect::<Fallible<_>>()? })
    })
}

impl From<&Fact> for FactRecord {
    fn from(fact: &Fact) -> Self {
        let variant = match fact {
            Fact::Configured(cluster) => {
                Variant::Configured(ConfiguredRecord { cluster: Some((&**cluster).into()) })
            }
            Fact::PolicyActivated(policy) => {
                Variant::PolicyActivated(PolicyActivatedRecord { policy: Some((&**policy).into()) })
            }
            Fact::NodeReady(node) => Variant::NodeReady(NodeFactRecord { node: node.0 }),
            Fact::NodeLost(node) => Variant::NodeLost(NodeFactRecord { node: node.0 }),
            Fact::Submitted(submitted) => Variant::Submitted(Box::new(submitted.into())),
            Fact::TasksSplit { from, tasks, job } => Variant::TasksSplit(TasksSplitRecord {
                job: job.0,
                from: from.0,
                tasks: task_bytes(tasks),
            }),
            Fact::Held { job, hold, by } => {
                Variant::Held(HeldRecord { job: job.0, by: by.0, hold: hold_code(*hold) })
            }
            Fact::Released { job, by } => Variant::Released(ActRecord { job: job.0, by: by.0 }),
            Fact::CancelRequested { job, by } => {
                Variant::CancelRequested(ActRecord { job: job.0, by: by.0 })
            }
            Fact::Signalled { job, signal, by } => Variant::Signalled(SignalledRecord {
                job: job.0,
                by: by.0,
                number: signal.number.into(),
                scope: scope_code(signal.scope),
            }),
            Fact::Ended { job, ending } => {
                Variant::Ended(EndedRecord { job: job.0, ending: Some(ending.into()) })
            }
            Fact::BecameEligible { job } => Variant::BecameEligible(JobFactRecord { job: job.0 }),
            Fact::SlotHeld { job, slot } => {
                Variant::SlotHeld(SlotHeldRecord { job: job.0, slot: Some(slot.into()) })
            }
            Fact::SlotDropped { job } => Variant::SlotDropped(JobFactRecord { job: job.0 }),
            Fact::PlanCompressed => Variant::PlanCompressed(PlanCompressedRecord {}),
            Fact::Started(started) => Variant::Started(StartedRecord {
                job: started.job.0,
                attempt: started.attempt,
                allocation: Some((&started.allocation).into()),
                release_by_ms: started.release_by.0,
                reason: reason_code(started.reason),
            }),
        };
        Self { variant: Some(variant) }
    }
}

impl FactRecord {
    fn load(self, sharing: &mut Sharing) -> Fallible<Fact> {
        Ok(match required(self.variant, "kind of fact")? {
            Variant::Configured(ConfiguredRecord { cluster }) => {
                Fact::Configured(required(cluster, "cluster")?.load(sharing)?)
            }
            Variant::PolicyActivated(PolicyActivatedRecord { policy }) => {
                Fact::PolicyActivated(required(policy, "policy")?.load()?)
            }
            Variant::NodeReady(NodeFactRecord { node }) => Fact::NodeReady(NodeId(node)),
            Variant::NodeLost(NodeFactRecord { node }) => Fact::NodeLost(NodeId(node)),
            Variant::Submitted(submitted) => Fact::Submitted(submitted.load(sharing)?),
            Variant::TasksSplit(TasksSplitRecord { job, from, tasks }) => {
                Fact::TasksSplit { from: JobId(from), tasks: load_tasks(&tasks)?, job: JobId(job) }
            }
            Variant::Held(HeldRecord { job, by, hold }) => {
                Fact::Held { job: JobId(job), hold: load_hold(hold)?, by: Uid(by) }
            }
            Variant::Released(ActRecord { job, by }) => {
                Fact::Released { job: JobId(job), by: Uid(by) }
            }
            Variant::CancelRequested(ActRecord { job, by }) => {
                Fact::CancelRequested { job: JobId(job), by: Uid(by) }
            }
            Variant::Signalled(SignalledRecord { job, by, number, scope }) => {
                let signal = Signal { number: byte(number, "signal")?, scope: load_scope(scope)? };
                Fact::Signalled { job: JobId(job), signal, by: Uid(by) }
            }
            Variant::Ended(EndedRecord { job, ending }) => {
                Fact::Ended { job: JobId(job), ending: load_ending(ending)? }
            }
            Variant::BecameEligible(JobFactRecord { job }) => {
                Fact::BecameEligible { job: JobId(job) }
            }
            Variant::SlotHeld(SlotHeldRecord { job, slot }) => {
                Fact::SlotHeld { job: JobId(job), slot: required(slot, "slot")?.load()? }
            }
            Variant::SlotDropped(JobFactRecord { job }) => Fact::SlotDropped { job: JobId(job) },
            Variant::PlanCompressed(PlanCompressedRecord {}) => Fact::PlanCompressed,
            Variant::Started(started) => Fact::Started(Started {
                job: JobId(started.job),
                attempt: started.attempt,
                allocation: load_allocation(started.allocation)?,
                release_by: Time(started.release_by_ms),
                reason: load_reason(started.reason)?,
            }),
        })
    }
}

impl From<&Submitted> for SubmittedRecord {
    fn from(submitted: &Submitted) -> Self {
        Self {
            job: submitted.job.0,
            key: submitted.key.map(|key| key.0.into()),
            spec: Some((&*submitted.spec).into()),
            request: request_bytes(&submitted.request),
            held: submitted.held,
            array: submitted.array.as_ref().map(|array| ArraySpecRecord {
                indexes: task_bytes(&array.indexes),
                throttle: array.throttle,
            }),
            dependency: submitted.dependency.as_deref().map(Into::into),
        }
    }
}

impl SubmittedRecord {
    fn load(self, sharing: &mut Sharing) -> Fallible<Submitted> {
        Ok(Submitted {
            job: JobId(self.job),
            key: self.key.map(|key| fixed(&key, "key").map(SubmissionKey)).transpose()?,
            spec: required(self.spec, "job")?.load(sharing)?,
            request: sharing.request(self.request)?,
            held: self.held,
            array: self.array.map(ArraySpecRecord::load).transpose()?,
            dependency: self.dependency.map(DependencyRecord::load).transpose()?,
        })
    }
}

impl ArraySpecRecord {
    fn load(self) -> Fallible<Box<ArraySpec>> {
        Ok(Box::new(ArraySpec { indexes: load_tasks(&self.indexes)?, throttle: self.throttle }))
    }
}
