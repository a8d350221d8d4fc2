//! A finished job or an earlier attempt at one, as history holds it.

use duly_core::{
    ArrayView, Ending, GpuSet, GpuShare, JobId, JobView, Money, Phase, Provenance, RunView,
    ShareView, Size, Span, Time,
};

use super::Sharing;
use super::cluster::PoolRecord;
use super::dataset::{DatasetUseRecord, load_uses};
use super::dependency::DependencyRecord;
use super::ending::{EndingRecord, load_ending};
use super::envelope::Place;
use super::field::{load_tasks, records, required, task_bytes, text, texts};
use super::preemption::{PreemptibleRecord, StopRecord};
use super::request::request_bytes;
use super::spec::SpecRecord;
use super::step::{StepRecord, load_steps};
use crate::error::Fallible;

message!(FinishedRecord {
    1 => spec: Option<SpecRecord> [message, optional],
    2 => request: Vec<u8> [bytes = "vec"],
    3 => size: Option<SizeRecord> [message, optional],
    4 => submitted_ms: i64 [int64],
    5 => eligible_ms: Option<i64> [int64, optional],
    6 => array: Option<ArrayViewRecord> [message, optional],
    7 => dependency: Option<DependencyRecord> [message, optional],
    8 => run: Option<RunViewRecord> [message, optional],
    9 => ending: Option<EndingRecord> [message, optional],
    10 => preemptible: Option<PreemptibleRecord> [message, optional],
});

message!(SizeRecord {
    1 => nodes: u32 [uint32],
    2 => tasks: u32 [uint32],
    3 => cpus: u64 [uint64],
    4 => memory_mib: u64 [uint64],
    5 => gpus: u64 [uint64],
    6 => billing: u64 [uint64],
});

message!(ArrayViewRecord {
    1 => id: u64 [uint64],
    2 => indexes: Vec<u8> [bytes = "vec"],
    3 => throttle: Option<u32> [uint32, optional],
    4 => count: u32 [uint32],
    5 => min: u32 [uint32],
    6 => max: u32 [uint32],
    7 => step: u32 [uint32],
});

message!(RunViewRecord {
    1 => attempt: u32 [uint32],
    2 => started_ms: i64 [int64],
    3 => partition: String [string],
    4 => shares: Vec<ShareViewRecord> [message, repeated],
    5 => stop: Option<StopRecord> [message, optional],
    6 => suspended_for_ms: i64 [int64],
    7 => steps: Vec<StepRecord> [message, repeated],
    8 => policy_version: u32 [uint32],
    9 => hardware: Vec<String> [string, repeated],
    10 => datasets: Vec<DatasetUseRecord> [message, repeated],
    11 => cost: Option<u64> [uint64, optional],
});

message!(ShareViewRecord {
    1 => node: String [string],
    2 => tasks: u32 [uint32],
    3 => cpus: u32 [uint32],
    4 => memory_mib: u64 [uint64],
    5 => pools: Vec<PoolRecord> [message, repeated],
    6 => gpu_bits: u64 [uint64],
    7 => gpu_share: Option<GpuShareRecord> [message, optional],
});

message!(GpuShareRecord {
    1 => shards: u64 [uint64],
    2 => of: u64 [uint64],
    3 => memory_mib: Option<u64> [uint64, optional],
});

pub(crate) fn encode_finished(job: &JobView, ending: &Ending) -> Vec<u8> {
    let Size { nodes, tasks, cpus, memory_mib, gpus, billing } = job.size;
    Place::Finished { job: job.id, restarts: job.restarts }.seal(&FinishedRecord {
        spec: Some((&*job.spec).into()),
        request: request_bytes(&job.request),
        size: Some(SizeRecord { nodes, tasks, cpus, memory_mib, gpus, billing }),
        submitted_ms: job.submitted.0,
        eligible_ms: job.eligible.map(|time| time.0),
        array: job.array.as_deref().map(Into::into),
        dependency: job.dependency.as_deref().map(Into::into),
        run: job.run.as_ref().map(Into::into),
        ending: Some(ending.into()),
        preemptible: job.preemptible.map(Into::into),
    })
}

pub(crate) fn decode_finished(
    id: JobId,
    restarts: u32,
    record: &[u8],
    sharing: &mut Sharing,
) -> Fallible<JobView> {
    Place::Finished { job: id, restarts }.open(record, |record: FinishedRecord| {
        let SizeRecord { nodes, tasks, cpus, memory_mib, gpus, billing } =
            required(record.size, "size")?;
        Ok(JobView {
            id,
            spec: required(record.spec, "description")?.load(sharing)?,
            request: sharing.request(record.request)?,
            size: Size { nodes, tasks, cpus, memory_mib, gpus, billing },
            submitted: Time(record.submitted_ms),
            eligible: record.eligible_ms.map(Time),
            array: record.array.map(ArrayViewRecord::load).transpose()?,
            dependency: record.dependency.map(DependencyRecord::load).transpose()?,
            restarts,
            preemptible: record.preemptible.map(PreemptibleRecord::load).transpose()?,
            run: record.run.map(|run| run.load(sharing)).transpose()?,
            phase: Phase::Ended(load_ending(record.ending)?),
        })
    })
}

impl From<&ArrayView> for ArrayViewRecord {
    fn from(array: &ArrayView) -> Self {
        let &ArrayView { id, ref indexes, throttle, count, min, max, step } = array;
        Self { id: id.0, indexes: task_bytes(indexes), throttle, count, min, max, step }
    }
}

impl ArrayViewRecord {
    fn load(self) -> Fallible<Box<ArrayView>> {
        let Self { id, indexes, throttle, count, min, max, step } = self;
        let indexes = load_tasks(&indexes)?;
        Ok(Box::new(ArrayView { id: JobId(id), indexes, throttle, count, min, max, step }))
    }
}

impl From<&RunView> for RunViewRecord {
    fn from(run: &RunView) -> Self {
        Self {
            attempt: run.attempt,
            started_ms: run.started.0,
            partition: text(&run.partition),
            shares: records(&run.shares),
            stop: run.stop.map(Into::into),
            suspended_for_ms: run.suspended_for.0,
            steps: records(&run.steps),
            policy_version: run.provenance.policy_version,
            hardware: texts(&run.provenance.hardware),
            datasets: records(&run.provenance.datasets),
            cost: run.cost.map(|it| it.0),
        }
    }
}

impl RunViewRecord {
    fn load(self, sharing: &mut Sharing) -> Fallible<RunView> {
        Ok(RunView {
            attempt: self.attempt,
            started: Time(self.started_ms),
            partition: sharing.name(&self.partition),
            shares: self.shares.into_iter().map(|share| share.load(sharing)).collect(),
            stop: self.stop.map(StopRecord::load).transpose()?,
            suspended_for: Span(self.suspended_for_ms),
            steps: load_steps(self.steps, sharing)?,
            provenance: Provenance {
                policy_version: self.policy_version,
                hardware: sharing.names(&self.hardware),
                datasets: load_uses(self.datasets, sharing),
            },
            cost: self.cost.map(Money),
        })
    }
}

impl From<&ShareView> for ShareViewRecord {
    fn from(share: &ShareView) -> Self {
        Self {
            node: text(&share.node),
            tasks: share.tasks,
            cpus: share.cpus,
            memory_mib: share.memory_mib,
            pools: records(&share.pools),
            gpu_bits: share.gpus.0,
            gpu_share: share.gpu_share.map(|GpuShare { shards, of, memory_mib }| GpuShareRecord {
                shards,
                of,
                memory_mib,
            }),
        }
    }
}

impl ShareViewRecord {
    fn load(self, sharing: &mut Sharing) -> ShareView {
        ShareView {
            node: sharing.name(&self.node),
            tasks: self.tasks,
            cpus: self.cpus,
            memory_mib: self.memory_mib,
            pools: self.pools.into_iter().map(|pool| pool.load(sharing)).collect(),
            gpus: GpuSet(self.gpu_bits),
            gpu_share: self.gpu_share.map(|GpuShareRecord { shards, of, memory_mib }| GpuShare {
                shards,
                of,
                memory_mib,
            }),
        }
    }
}
