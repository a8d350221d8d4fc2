//! The facts of the journal, as they are stored.

mod convert;

use super::allocation::{AllocationRecord, SlotRecord};
use super::anomaly::AnomalyRecord;
use super::cluster::ClusterRecord;
use super::ending::EndingRecord;
use super::field::LimitRecord;
use super::forecast::{ForecastRecord, ForetellingRecord};
use super::policy::PolicyRecord;
use super::preemption::{StopRecord, SuspensionRecord};
use super::promise::{FindingRecord, PromiseRecord};
use super::registry::EditRecord;
use super::reservation::{ClosureRecord, ReservationRecord};
use super::slicing::{MoveOrderRecord, SlicedRecord};
use super::steering::SteeredRecord;
use super::step::StepRecord;
use super::submitted::{AmendedRecord, RevivedRecord, SubmittedRecord};
use super::treatment::ReviewedRecord;
use super::wants::FlowRecord;

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct FactRecord {
    #[prost(oneof = "Variant")]
    #[prost(tags = "1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,\
                    28,29,30,31,32,33,34,35,36,37,38,39,40,41,42,43,44,45,46,47,55,65,66,75,80")]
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
    Configured(Box<ConfiguredRecord>),
    #[prost(message, tag = 16)]
    PolicyActivated(Box<PolicyActivatedRecord>),
    #[prost(message, tag = 17)]
    NodeClosed(ClosureRecord),
    #[prost(message, tag = 18)]
    NodeOpened(NodeOpenedRecord),
    #[prost(message, tag = 19)]
    RegistryEdited(RegistryEditedRecord),
    #[prost(message, tag = 20)]
    Reserved(Box<ReservedRecord>),
    #[prost(message, tag = 21)]
    Unreserved(UnreservedRecord),
    #[prost(message, tag = 22)]
    StopRequested(StopRequestedRecord),
    #[prost(message, tag = 23)]
    Requeued(EndedRecord),
    #[prost(message, tag = 24)]
    Suspended(SuspendedRecord),
    #[prost(message, tag = 25)]
    Resumed(ResumedRecord),
    #[prost(message, tag = 26)]
    StepStarted(Box<StepStartedRecord>),
    #[prost(message, tag = 27)]
    StepEnded(StepEndedRecord),
    #[prost(message, tag = 28)]
    Reranked(RerankedRecord),
    #[prost(message, tag = 29)]
    SwitchWaitEnded(JobFactRecord),
    #[prost(message, tag = 30)]
    Launched(JobFactRecord),
    #[prost(message, tag = 31)]
    LimitChanged(LimitChangedRecord),
    #[prost(message, tag = 32)]
    Promised(Box<PromisedRecord>),
    #[prost(message, tag = 33)]
    PromiseRisk(PromiseRiskRecord),
    #[prost(message, tag = 34)]
    PromiseVoided(JobFactRecord),
    #[prost(message, tag = 35)]
    Forced(ForcedRecord),
    #[prost(message, tag = 36)]
    ReservationReady(ReservationReadyRecord),
    #[prost(message, tag = 37)]
    Forecasted(ForecastedRecord),
    #[prost(message, tag = 38)]
    Audited(Box<FindingRecord>),
    #[prost(message, tag = 80)]
    Noticed(Box<AnomalyRecord>),
    #[prost(message, tag = 39)]
    LimitCut(LimitCutRecord),
    #[prost(message, tag = 40)]
    Amended(Box<AmendedRecord>),
    #[prost(message, tag = 41)]
    Throttled(ThrottledRecord),
    #[prost(message, tag = 42)]
    Revived(Box<RevivedRecord>),
    #[prost(message, tag = 65)]
    NextId(JobFactRecord),
    #[prost(message, tag = 66)]
    Foretold(ForetoldRecord),
    #[prost(message, tag = 43)]
    Acted(Box<ActedRecord>),
    #[prost(message, tag = 44)]
    Reviewed(Box<ReviewedRecord>),
    #[prost(message, tag = 45)]
    Sliced(Box<SlicedRecord>),
    #[prost(message, tag = 46)]
    MoveOrdered(Box<MoveOrderRecord>),
    #[prost(message, tag = 47)]
    Gauged(GaugedRecord),
    #[prost(message, tag = 55)]
    Steered(Box<SteeredRecord>),
    #[prost(message, tag = 75)]
    NodePressure(NodePressureRecord),
}

message!(ActedRecord {
    1 => by: u32 [uint32],
    2 => host: Option<String> [string, optional],
    3 => action: String [string],
    4 => subject: String [string],
    5 => info: String [string],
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
    5 => step: u32 [uint32],
});

message!(NodeFactRecord {
    1 => node: u32 [uint32],
});

message!(NodePressureRecord {
    1 => node: u32 [uint32],
    2 => is_pressed: bool [bool],
});

message!(ConfiguredRecord {
    1 => cluster: Option<ClusterRecord> [message, optional],
});

message!(PolicyActivatedRecord {
    1 => policy: Option<PolicyRecord> [message, optional],
});

message!(NodeOpenedRecord {
    1 => node: u32 [uint32],
    2 => by: u32 [uint32],
});

message!(RegistryEditedRecord {
    1 => edits: Vec<EditRecord> [message, repeated],
    2 => by: u32 [uint32],
});

message!(ReservedRecord {
    1 => reservation: Option<ReservationRecord> [message, optional],
    2 => by: u32 [uint32],
});

message!(UnreservedRecord {
    1 => name: String [string],
    2 => by: Option<u32> [uint32, optional],
});

message!(StopRequestedRecord {
    1 => job: u64 [uint64],
    2 => stop: Option<StopRecord> [message, optional],
    3 => release_by_ms: i64 [int64],
});

message!(SuspendedRecord {
    1 => job: u64 [uint64],
    2 => suspension: Option<SuspensionRecord> [message, optional],
});

message!(ResumedRecord {
    1 => job: u64 [uint64],
    2 => release_by_ms: i64 [int64],
});

message!(StepStartedRecord {
    1 => job: u64 [uint64],
    2 => step: Option<StepRecord> [message, optional],
});

message!(StepEndedRecord {
    1 => job: u64 [uint64],
    2 => number: u32 [uint32],
    3 => ending: Option<EndingRecord> [message, optional],
});

message!(RerankedRecord {
    1 => begins_sweep: bool [bool],
    2 => priorities: Vec<PriorityRecord> [message, repeated],
    3 => next: Option<u64> [uint64, optional],
});

message!(PriorityRecord {
    1 => job: u64 [uint64],
    2 => priority: u32 [uint32],
});

message!(LimitChangedRecord {
    1 => job: u64 [uint64],
    2 => limit: Option<LimitRecord> [message, optional],
    3 => by: u32 [uint32],
});

message!(LimitCutRecord {
    1 => job: u64 [uint64],
    2 => limit_ms: i64 [int64],
});

message!(GaugedRecord {
    1 => job: u64 [uint64],
    2 => flows: Vec<FlowRecord> [message, repeated],
});

message!(ThrottledRecord {
    1 => array: u64 [uint64],
    2 => throttle: Option<u32> [uint32, optional],
    3 => by: u32 [uint32],
});

message!(PromisedRecord {
    1 => job: u64 [uint64],
    2 => promise: Option<PromiseRecord> [message, optional],
});

message!(PromiseRiskRecord {
    1 => job: u64 [uint64],
    2 => is_at_risk: bool [bool],
});

message!(ForcedRecord {
    1 => by: u32 [uint32],
    2 => broken: Vec<u64> [uint64, repeated],
});

message!(ReservationReadyRecord {
    1 => name: String [string],
});

message!(ForetoldRecord {
    1 => jobs: Vec<ForetellingRecord> [message, repeated],
});

message!(ForecastedRecord {
    1 => forecasts: Vec<ForecastRecord> [message, repeated],
});
