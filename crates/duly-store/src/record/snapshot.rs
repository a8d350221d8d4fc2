//! A state, cut into parts of bounded size.

use std::collections::HashMap;
use std::sync::Arc;

use duly_core::{Array, Header, Job, JobId, NodeId, Posted, Slot, State, Time};
use prost::Message;

use super::Sharing;
use super::anomaly::AnomalyRecord;
use super::cluster::ClusterRecord;
use super::envelope::Place;
use super::fairness::ChargeRecord;
use super::field::{records, required, texts};
use super::forecast::ForecastRecord;
use super::job::{ArrayRecord, JobRecord};
use super::learned::LearnedRecord;
use super::policy::PolicyRecord;
use super::purse::PurseRecord;
use super::registry::RegistryRecord;
use super::reservation::{ClosureRecord, ReservationRecord};
use super::slicing::{BerthRecord, MoveChargeRecord};
use super::spec::SpecRecord;
use super::steering::SteeringRecord;
use super::treatment::RuleReviewRecord;
use super::usage::{MeterRecord, RankingRecord};
use crate::error::{Fallible, Fault};

/// A part is closed once it holds this many jobs and arrays, or this many bytes.
const PART_ITEMS: usize = 500;
const PART_BYTES: usize = 1 << 20;

message!(PartRecord {
    /// In the first part only.
    1 => header: Option<HeaderRecord> [message, optional],
    2 => arrays: Vec<ArrayRecord> [message, repeated],
    3 => specs: Vec<SpecRecord> [message, repeated],
    4 => jobs: Vec<JobRecord> [message, repeated],
    5 => is_last: bool [bool],
    /// Those of this part's jobs.
    6 => forecasts: Vec<ForecastRecord> [message, repeated],
    7 => outdated_forecasts: Vec<ForecastRecord> [message, repeated],
});

message!(HeaderRecord {
    1 => now_ms: i64 [int64],
    2 => next_job: u64 [uint64],
    3 => cluster: Option<ClusterRecord> [message, optional],
    4 => ready_nodes: Vec<bool> [bool, repeated],
    5 => policy: Option<PolicyRecord> [message, optional],
    6 => policy_version: u32 [uint32],
    7 => plan_is_loose: bool [bool],
    8 => away_nodes: Vec<AwayRecord> [message, repeated],
    75 => pressed_nodes: Vec<u32> [uint32, repeated],
    9 => closures: Vec<ClosureRecord> [message, repeated],
    10 => registry: Option<RegistryRecord> [message, optional],
    11 => reservations: Vec<ReservationRecord> [message, repeated],
    12 => meters: Vec<MeterRecord> [message, repeated],
    45 => charges: Vec<ChargeRecord> [message, repeated],
    80 => anomalies: Vec<AnomalyRecord> [message, repeated],
    13 => ranking: Option<RankingRecord> [message, optional],
    14 => learned: Option<LearnedRecord> [message, optional],
    15 => awaited_reservations: Vec<String> [string, repeated],
    16 => review: Option<RuleReviewRecord> [message, optional],
    17 => berths: Vec<BerthRecord> [message, repeated],
    18 => moves: Vec<MoveChargeRecord> [message, repeated],
    19 => purse: Option<PurseRecord> [message, optional],
    55 => steering: Option<SteeringRecord> [message, optional],
});

message!(AwayRecord {
    1 => node: u32 [uint32],
    2 => back_by_ms: i64 [int64],
});

/// Where the next part begins.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor {
    pub part: u32,
    array: Option<JobId>,
    job: Option<JobId>,
}

impl Cursor {
    pub const START: Self = Self { part: 0, array: Some(JobId::MIN), job: Some(JobId::MIN) };

    pub fn is_at_end(self) -> bool {
        self.array.is_none() && self.job.is_none()
    }
}

/// The part at `cursor` of the state after `length` entries, and the cursor after it.
pub(crate) fn encode_part(state: &State, length: u64, cursor: Cursor) -> (Vec<u8>, Cursor) {
    let header = (cursor.part == 0).then(|| {
        let mut header = state.header();
        header.learned.board = Default::default();
        header.into()
    });
    let mut part = PartRecord { header, ..PartRecord::default() };
    let mut next = Cursor { part: cursor.part + 1, array: None, job: None };
    let mut bytes = 0;
    for array in cursor.array.into_iter().flat_map(|first| state.arrays_from(first)) {
        if part.is_full(bytes) {
            next.array = Some(array.id);
            break;
        }
        let record = ArrayRecord::from(array);
        bytes += record.encoded_len();
        part.arrays.push(record);
    }
    let mut spec_positions = HashMap::new();
    for (job, slot) in cursor.job.into_iter().flat_map(|first| state.jobs_from(first)) {
        if part.is_full(bytes) {
            next.job = Some(job.id);
            break;
        }
        let spec = *spec_positions.entry(Arc::as_ptr(&job.spec)).or_insert_with(|| {
            let record = SpecRecord::from(&*job.spec);
            bytes += record.encoded_len();
            part.specs.push(record);
            part.specs.len() as u32 - 1
        });
        let record = JobRecord::new(job, slot, spec);
        bytes += record.encoded_len();
        part.jobs.push(record);
        if let Some(Posted { forecast, is_outdated }) = state.board().get(job.id) {
            let list = if is_outdated { &mut part.outdated_forecasts } else { &mut part.forecasts };
            list.push((&(job.id, forecast)).into());
        }
    }
    part.is_last = next.is_at_end();
    (Place::SnapshotPart { length, part: cursor.part }.seal(&part), next)
}

impl PartRecord {
    fn is_full(&self, bytes: usize) -> bool {
        self.arrays.len() + self.jobs.len() >= PART_ITEMS || bytes >= PART_BYTES
    }
}

/// One part, decoded. It needs nothing of the others.
pub(crate) struct Part {
    header: Option<Header>,
    arrays: Vec<Array>,
    jobs: Vec<(Job, Option<Slot>)>,
    forecasts: Vec<(JobId, Posted)>,
    is_last: bool,
}

impl Part {
    pub fn decode(length: u64, part: u32, record: &[u8], sharing: &mut Sharing) -> Fallible<Self> {
        Place::SnapshotPart { length, part }.open(record, |part: PartRecord| {
            let specs = part.specs.into_iter().map(|spec| spec.load(sharing));
            let specs = specs.collect::<Fallible<Vec<_>>>()?;
            let posted = |is_outdated| {
                move |it: ForecastRecord| {
                    it.load().map(|(job, forecast)| (job, Posted { forecast, is_outdated }))
                }
            };
            let forecasts = part.forecasts.into_iter().map(posted(false));
            let forecasts = forecasts.chain(part.outdated_forecasts.into_iter().map(posted(true)));
            Ok(Self {
                header: part.header.map(|it| it.load(sharing)).transpose()?,
                arrays: part.arrays.into_iter().map(ArrayRecord::load).collect::<Fallible<_>>()?,
                jobs: part
                    .jobs
                    .into_iter()
                    .map(|it| it.load(&specs, sharing))
                    .collect::<Fallible<_>>()?,
                forecasts: forecasts.collect::<Fallible<_>>()?,
                is_last: part.is_last,
            })
        })
    }
}

/// Gathers a snapshot's parts, in order.
#[derive(Default)]
pub(crate) struct Restoration {
    length: u64,
    pub parts: u32,
    is_whole: bool,
    header: Option<Header>,
    arrays: Vec<Array>,
    jobs: Vec<(Job, Option<Slot>)>,
}

impl Restoration {
    pub fn new(length: u64) -> Self {
        Self { length, ..Self::default() }
    }

    pub fn add(&mut self, part: Part) {
        self.header = part.header.or(self.header.take());
        if let Some(header) = &mut self.header {
            part.forecasts.into_iter().for_each(|(job, it)| header.learned.board.post(job, it));
        }
        self.arrays.extend(part.arrays);
        self.jobs.extend(part.jobs);
        (self.parts, self.is_whole) = (self.parts + 1, part.is_last);
    }

    pub fn finish(self) -> Fallible<State> {
        let damaged = |cause: String| {
            Fault::Damaged(format!("the snapshot at entry {} {cause}", self.length))
        };
        let Some(header) = self.header.filter(|_| self.is_whole) else {
            return Err(damaged(format!("lacks its part {}", self.parts)));
        };
        State::restore(header, self.arrays, self.jobs)
            .map_err(|error| damaged(format!("is not a valid state: {error}")))
    }
}

impl From<Header> for HeaderRecord {
    fn from(header: Header) -> Self {
        Self {
            now_ms: header.now.0,
            next_job: header.next_job.0,
            cluster: Some((&*header.cluster).into()),
            ready_nodes: header.ready_nodes,
            away_nodes: header
                .away_nodes
                .iter()
                .map(|(node, time)| AwayRecord { node: node.0, back_by_ms: time.0 })
                .collect(),
            pressed_nodes: header.pressed_nodes.iter().map(|node| node.0).collect(),
            policy: Some((&*header.policy).into()),
            policy_version: header.policy_version,
            steering: (header.steering != Default::default()).then(|| (&*header.steering).into()),
            plan_is_loose: header.plan_is_loose,
            closures: header
                .closures
                .iter()
                .map(|(node, it)| ClosureRecord::new(*node, it))
                .collect(),
            registry: Some((&*header.registry).into()),
            reservations: records(header.reservations.iter().map(Arc::as_ref)),
            anomalies: records(header.anomalies.iter().map(Arc::as_ref)),
            meters: records(&header.meters),
            charges: records(&header.charges),
            ranking: Some((&header.ranking).into()),
            review: (header.review != Default::default()).then(|| (&header.review).into()),
            learned: Some((&header.learned).into()),
            awaited_reservations: texts(&header.awaited_reservations),
            berths: header.berths.iter().map(|(job, it)| BerthRecord::new(*job, it)).collect(),
            moves: records(&header.moves),
            purse: (header.purse != Default::default()).then(|| (&header.purse).into()),
        }
    }
}

impl HeaderRecord {
    fn load(self, sharing: &mut Sharing) -> Fallible<Header> {
        Ok(Header {
            now: Time(self.now_ms),
            next_job: JobId(self.next_job),
            cluster: required(self.cluster, "cluster")?.load(sharing)?,
            ready_nodes: self.ready_nodes,
            away_nodes: self
                .away_nodes
                .iter()
                .map(|it| (NodeId(it.node), Time(it.back_by_ms)))
                .collect(),
            pressed_nodes: self.pressed_nodes.into_iter().map(NodeId).collect(),
            policy: required(self.policy, "policy")?.load(sharing)?,
            policy_version: self.policy_version,
            steering: self.steering.unwrap_or_default().load(sharing)?,
            plan_is_loose: self.plan_is_loose,
            closures: self
                .closures
                .into_iter()
                .map(|it| it.load(sharing))
                .collect::<Fallible<_>>()?,
            registry: required(self.registry, "accounts")?.load(sharing)?,
            reservations: self.reservations.into_iter().map(|it| it.load(sharing)).collect(),
            meters: self.meters.into_iter().map(|it| it.load(sharing)).collect::<Fallible<_>>()?,
            charges: self
                .charges
                .into_iter()
                .map(|it| it.load(sharing))
                .collect::<Fallible<_>>()?,
            anomalies: self
                .anomalies
                .into_iter()
                .map(|it| it.load(sharing))
                .collect::<Fallible<_>>()?,
            ranking: required(self.ranking, "ranking")?.load(sharing),
            review: self.review.unwrap_or_default().load(),
            learned: self.learned.unwrap_or_default().load(sharing)?,
            awaited_reservations: sharing.names(&self.awaited_reservations),
            berths: self.berths.into_iter().map(BerthRecord::load).collect::<Fallible<_>>()?,
            moves: self.moves.into_iter().map(MoveChargeRecord::load).collect(),
            purse: self.purse.unwrap_or_default().load(sharing),
        })
    }
}
