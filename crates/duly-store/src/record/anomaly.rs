use std::sync::Arc;

use duly_core::{Anomaly, Figure, JobId, Party, Time, Uid};

use super::Sharing;
use super::field::{records, text, texts};
use crate::error::Fallible;

message!(AnomalyRecord {
    1 => kind: u32 [uint32],
    2 => job: Option<PartyRecord> [message, optional],
    3 => place: Option<String> [string, optional],
    4 => nodes: Vec<String> [string, repeated],
    5 => since_ms: i64 [int64],
    6 => found_ms: i64 [int64],
    7 => measured_ms: i64 [int64],
    8 => ended_ms: Option<i64> [int64, optional],
    9 => evidence: Vec<FigureRecord> [message, repeated],
    10 => affected: Vec<PartyRecord> [message, repeated],
    11 => neighbours: Vec<PartyRecord> [message, repeated],
    12 => responses: Vec<ResponseRecord> [message, repeated],
    13 => is_avoided: bool [bool],
    14 => reclaim_at_ms: Option<i64> [int64, optional],
});

message!(PartyRecord {
    1 => job: u64 [uint64],
    2 => attempt: u32 [uint32],
    3 => array: Option<u64> [uint64, optional],
    4 => index: u32 [uint32],
    5 => uid: u32 [uint32],
    6 => user: String [string],
    7 => account: Option<String> [string, optional],
    8 => figure: Option<FigureRecord> [message, optional],
});

message!(FigureRecord {
    1 => quantity: u32 [uint32],
    2 => value: u64 [uint64],
    3 => usual: Option<u64> [uint64, optional],
});

message!(ResponseRecord {
    1 => at_ms: i64 [int64],
    2 => deed: u32 [uint32],
});

codes!(kind_code, load_kind, AnomalyKind {
    1 => Switch, 2 => FileSystem, 3 => SlowNode, 4 => Straggler, 5 => SlowRank, 6 => IdleGpu,
});

codes!(quantity_code, load_quantity, Quantity {
    1 => CpuMilli, 2 => GpuBusyPermille, 3 => NetworkBytesPerS, 4 => StorageBytesPerS,
    5 => RunTimeS, 6 => PacePermille, 7 => CpuStallPermille, 8 => MemoryStallPermille,
    9 => IoStallPermille, 10 => Siblings, 11 => Rank, 12 => SlowedJobs, 13 => IdleGpus,
    14 => GpuMemoryMib,
});

codes!(deed_code, load_deed, Deed {
    1 => Avoided, 2 => Requeued, 3 => Warned, 4 => Reclaimed, 5 => TooManyAvoided,
    6 => RequeuedBefore, 7 => NotRequeueable, 8 => NotSlowed, 9 => Guaranteed, 10 => PartlyBusy,
});

impl From<&Anomaly> for AnomalyRecord {
    fn from(anomaly: &Anomaly) -> Self {
        let response =
            |&(at, deed): &(Time, _)| ResponseRecord { at_ms: at.0, deed: deed_code(deed) };
        Self {
            kind: kind_code(anomaly.kind),
            job: anomaly.job.as_ref().map(Into::into),
            place: anomaly.place.as_ref().map(text),
            nodes: texts(&anomaly.nodes),
            since_ms: anomaly.since.0,
            found_ms: anomaly.found.0,
            measured_ms: anomaly.measured.0,
            ended_ms: anomaly.ended.map(|it| it.0),
            evidence: records(&anomaly.evidence),
            affected: records(&anomaly.affected),
            neighbours: records(&anomaly.neighbours),
            responses: anomaly.responses.iter().map(response).collect(),
            is_avoided: anomaly.is_avoided,
            reclaim_at_ms: anomaly.reclaim_at.map(|it| it.0),
        }
    }
}

impl AnomalyRecord {
    pub fn load(self, sharing: &mut Sharing) -> Fallible<Arc<Anomaly>> {
        let response = |it: &ResponseRecord| Ok((Time(it.at_ms), load_deed(it.deed)?));
        let mut parties = |all: Vec<PartyRecord>| -> Fallible<Vec<Party>> {
            all.into_iter().map(|it| it.load(sharing)).collect()
        };
        let (affected, neighbours) = (parties(self.affected)?, parties(self.neighbours)?);
        Ok(Arc::new(Anomaly {
            kind: load_kind(self.kind)?,
            job: self.job.map(|it| it.load(sharing)).transpose()?,
            place: sharing.optional(self.place),
            nodes: sharing.names(&self.nodes),
            since: Time(self.since_ms),
            found: Time(self.found_ms),
            measured: Time(self.measured_ms),
            ended: self.ended_ms.map(Time),
            evidence: self.evidence.into_iter().map(FigureRecord::load).collect::<Fallible<_>>()?,
            affected,
            neighbours,
            responses: self.responses.iter().map(response).collect::<Fallible<_>>()?,
            is_avoided: self.is_avoided,
            reclaim_at: self.reclaim_at_ms.map(Time),
        }))
    }
}

impl From<&Party> for PartyRecord {
    fn from(party: &Party) -> Self {
        Self {
            job: party.job.0,
            attempt: party.attempt,
            array: party.task.map(|(array, _)| array.0),
            index: party.task.map_or(0, |(_, index)| index),
            uid: party.uid.0,
            user: text(&party.user),
            account: party.account.as_ref().map(text),
            figure: party.figure.as_ref().map(Into::into),
        }
    }
}

impl PartyRecord {
    fn load(self, sharing: &mut Sharing) -> Fallible<Party> {
        Ok(Party {
            job: JobId(self.job),
            attempt: self.attempt,
            task: self.array.map(|array| (JobId(array), self.index)),
            uid: Uid(self.uid),
            user: sharing.name(&self.user),
            account: sharing.optional(self.account),
            figure: self.figure.map(FigureRecord::load).transpose()?,
        })
    }
}

impl From<&Figure> for FigureRecord {
    fn from(&Figure { quantity, value, usual }: &Figure) -> Self {
        Self { quantity: quantity_code(quantity), value, usual }
    }
}

impl FigureRecord {
    fn load(self) -> Fallible<Figure> {
        Ok(Figure { quantity: load_quantity(self.quantity)?, value: self.value, usual: self.usual })
    }
}
