use duly_core::{Features, GresRequest, JobId, Memory, Neighbours, Request, Span, Switches};
use prost::Message;

use super::Sharing;
use super::field::{LimitRecord, records, text, texts, unknown};
use super::wants::WantsRecord;
use crate::error::Fallible;

message!(RequestRecord {
    1 => tasks: Option<u32> [uint32, optional],
    2 => limit: Option<LimitRecord> [message, optional],
    3 => cpus_per_task: u32 [uint32],
    4 => tasks_per_node: Option<u32> [uint32, optional],
    5 => min_nodes: u32 [uint32],
    6 => max_nodes: Option<u32> [uint32, optional],
    7 => memory_kind: u32 [uint32],
    8 => memory_mib: u64 [uint64],
    9 => exclusive: bool [bool],
    10 => partitions: Vec<String> [string, repeated],
    11 => gres: Vec<GresRecord> [message, repeated],
    12 => features: Vec<FeatureListRecord> [message, repeated],
    13 => required_nodes: Vec<String> [string, repeated],
    14 => excluded_nodes: Vec<String> [string, repeated],
    15 => cpus_per_gpu: Option<u32> [uint32, optional],
    16 => licences: Vec<LicenceRecord> [message, repeated],
    17 => reservation: Option<String> [string, optional],
    18 => switches: Option<SwitchesRecord> [message, optional],
    19 => least_limit_ms: Option<i64> [int64, optional],
    20 => threads_per_core: Option<u32> [uint32, optional],
    21 => least_cpus: Option<u32> [uint32, optional],
    22 => wants: Option<WantsRecord> [message, optional],
    50 => near: Vec<u64> [uint64, repeated],
    51 => apart_from: Vec<u64> [uint64, repeated],
});

message!(GresRecord {
    1 => name: String [string],
    2 => kind: Option<String> [string, optional],
    3 => count: u64 [uint64],
    4 => per: u32 [uint32],
});

message!(FeatureListRecord {
    1 => all: Vec<String> [string, repeated],
});

message!(LicenceRecord {
    1 => name: String [string],
    2 => count: u64 [uint64],
});

message!(SwitchesRecord {
    1 => count: u32 [uint32],
    2 => max_wait_ms: Option<i64> [int64, optional],
});

codes!(per_code, load_per, Per { 1 => Node, 2 => Task, 3 => Job, });

/// The code of its kind, and its MiB.
pub(super) fn memory_fields(memory: Memory) -> (u32, u64) {
    match memory {
        Memory::Unspecified => (0, 0),
        Memory::PerNode(mib) => (1, mib),
        Memory::PerCpu(mib) => (2, mib),
        Memory::PerGpu(mib) => (3, mib),
        Memory::All => (4, 0),
    }
}

pub(super) fn load_memory(kind: u32, mib: u64) -> Fallible<Memory> {
    Ok(match kind {
        0 => Memory::Unspecified,
        1 => Memory::PerNode(mib),
        2 => Memory::PerCpu(mib),
        3 => Memory::PerGpu(mib),
        4 => Memory::All,
        code => return Err(unknown("kind of memory request", code)),
    })
}

pub(super) fn feature_records(features: &Features) -> Vec<FeatureListRecord> {
    features.0.iter().map(|all| FeatureListRecord { all: texts(all) }).collect()
}

pub(super) fn load_features(lists: &[FeatureListRecord], sharing: &mut Sharing) -> Features {
    Features(lists.iter().map(|list| sharing.names(&list.all)).collect())
}

pub(super) fn request_bytes(request: &Request) -> Vec<u8> {
    let (memory_kind, memory_mib) = memory_fields(request.memory);
    let licences = request
        .licences
        .iter()
        .map(|(name, count)| LicenceRecord { name: text(name), count: *count });
    let named = |list: fn(&Neighbours) -> &[JobId]| {
        request.neighbours.as_deref().map_or(&[][..], list).iter().map(|id| id.0).collect()
    };
    let record = RequestRecord {
        near: named(|it| &it.near),
        apart_from: named(|it| &it.apart_from),
        tasks: request.tasks,
        limit: request.limit.map(Into::into),
        least_limit_ms: request.least_limit.map(|span| span.0),
        threads_per_core: request.threads_per_core,
        least_cpus: request.least_cpus,
        cpus_per_task: request.cpus_per_task,
        tasks_per_node: request.tasks_per_node,
        min_nodes: request.min_nodes,
        max_nodes: request.max_nodes,
        memory_kind,
        memory_mib,
        exclusive: request.exclusive,
        partitions: texts(&request.partitions),
        gres: records(&request.gres),
        features: feature_records(&request.features),
        wants: request.wants.as_deref().map(Into::into),
        required_nodes: texts(&request.required_nodes),
        excluded_nodes: texts(&request.excluded_nodes),
        cpus_per_gpu: request.cpus_per_gpu,
        licences: licences.collect(),
        reservation: request.reservation.as_ref().map(text),
        switches: request.switches.map(|it| SwitchesRecord {
            count: it.count,
            max_wait_ms: it.max_wait.map(|span| span.0),
        }),
    };
    record.encode_to_vec()
}

impl RequestRecord {
    pub fn load(self, sharing: &mut Sharing) -> Fallible<Request> {
        let [near, apart_from] =
            [self.near, self.apart_from].map(|ids| ids.into_iter().map(JobId).collect());
        let neighbours = Neighbours { near, apart_from, is_exempt: false };
        Ok(Request {
            neighbours: (neighbours != Neighbours::default()).then(|| Box::new(neighbours)),
            tasks: self.tasks,
            limit: self.limit.map(LimitRecord::load),
            least_limit: self.least_limit_ms.map(Span),
            threads_per_core: self.threads_per_core,
            least_cpus: self.least_cpus,
            cpus_per_task: self.cpus_per_task,
            tasks_per_node: self.tasks_per_node,
            min_nodes: self.min_nodes,
            max_nodes: self.max_nodes,
            memory: load_memory(self.memory_kind, self.memory_mib)?,
            exclusive: self.exclusive,
            partitions: sharing.names(&self.partitions),
            gres: self.gres.into_iter().map(|gres| gres.load(sharing)).collect::<Fallible<_>>()?,
            features: load_features(&self.features, sharing),
            wants: self.wants.map(|it| it.load(sharing)).transpose()?,
            required_nodes: sharing.names(&self.required_nodes),
            excluded_nodes: sharing.names(&self.excluded_nodes),
            cpus_per_gpu: self.cpus_per_gpu,
            licences: self.licences.iter().map(|it| (sharing.name(&it.name), it.count)).collect(),
            reservation: sharing.optional(self.reservation),
            switches: self
                .switches
                .map(|it| Switches { count: it.count, max_wait: it.max_wait_ms.map(Span) }),
        })
    }
}

impl From<&GresRequest> for GresRecord {
    fn from(gres: &GresRequest) -> Self {
        Self {
            name: text(&gres.name),
            kind: gres.kind.as_ref().map(text),
            count: gres.count,
            per: per_code(gres.per),
        }
    }
}

impl GresRecord {
    fn load(self, sharing: &mut Sharing) -> Fallible<GresRequest> {
        Ok(GresRequest {
            name: sharing.name(&self.name),
            kind: sharing.optional(self.kind),
            count: self.count,
            per: load_per(self.per)?,
        })
    }
}
