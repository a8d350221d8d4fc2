//! Waiting and running jobs, as a snapshot holds them.

use std::sync::Arc;

use duly_core::{Array, Job, JobId, JobSpec, Progress, Run, Slot, Span, Tasks, Time, Uid};

use super::Sharing;
use super::allocation::{AllocationRecord, SlotRecord, load_allocation};
use super::dataset::{DatasetUseRecord, load_uses};
use super::dependency::DependencyRecord;
use super::field::{load_tasks, records, required, task_bytes};
use super::preemption::{StopRecord, SuspensionRecord};
use super::promise::PromiseRecord;
use super::request::request_bytes;
use super::step::{StepRecord, load_steps};
use crate::error::Fallible;

message!(JobRecord {
    1 => id: u64 [uint64],
    /// A position in the part's `specs`, which the tasks of an array share.
    2 => spec: u32 [uint32],
    3 => request: Vec<u8> [bytes = "vec"],
    4 => submitted_ms: i64 [int64],
    5 => eligible_ms: Option<i64> [int64, optional],
    6 => hold: Option<u32> [uint32, optional],
    7 => tasks: Option<TasksRecord> [message, optional],
    8 => dependency: Option<DependencyRecord> [message, optional],
    9 => run: Option<RunRecord> [message, optional],
    10 => slot: Option<SlotRecord> [message, optional],
    11 => priority: u32 [uint32],
    12 => restarts: u32 [uint32],
    13 => promise: Option<PromiseRecord> [message, optional],
});

message!(TasksRecord {
    1 => array: u64 [uint64],
    2 => indexes: Vec<u8> [bytes = "vec"],
});

message!(RunRecord {
    1 => attempt: u32 [uint32],
    2 => started_ms: i64 [int64],
    3 => release_by_ms: i64 [int64],
    4 => allocation: Option<AllocationRecord> [message, optional],
    5 => cancelled_by: Option<u32> [uint32, optional],
    6 => stop: Option<StopRecord> [message, optional],
    7 => suspension: Option<SuspensionRecord> [message, optional],
    8 => suspended_for_ms: i64 [int64],
    9 => steps: Vec<StepRecord> [message, repeated],
    10 => awaits_launch: bool [bool],
    11 => policy_version: u32 [uint32],
    12 => datasets: Vec<DatasetUseRecord> [message, repeated],
});

message!(ArrayRecord {
    1 => id: u64 [uint64],
    2 => throttle: Option<u32> [uint32, optional],
    3 => all: Vec<u8> [bytes = "vec"],
    4 => begun: Vec<u8> [bytes = "vec"],
    5 => last_begun_ms: i64 [int64],
    6 => succeeded: Vec<u8> [bytes = "vec"],
    7 => failed: Vec<u8> [bytes = "vec"],
});

codes!(hold_code, load_hold, Hold { 1 => User, 2 => Operator, });

impl JobRecord {
    pub fn new(job: &Job, slot: Option<&Slot>, spec: u32) -> Self {
        Self {
            id: job.id.0,
            spec,
            request: request_bytes(&job.request),
            submitted_ms: job.submitted.0,
            eligible_ms: job.eligible.map(|time| time.0),
            hold: job.hold.map(hold_code),
            priority: job.priority,
            restarts: job.restarts,
            tasks: job.tasks.as_ref().map(|tasks| TasksRecord {
                array: tasks.array.0,
                indexes: task_bytes(&tasks.indexes),
            }),
            dependency: job.dependency.as_deref().map(Into::into),
            promise: job.promise.as_deref().map(Into::into),
            run: job.run.as_ref().map(|run| RunRecord {
                attempt: run.attempt,
                started_ms: run.started.0,
                release_by_ms: run.release_by.0,
                allocation: Some((&run.allocation).into()),
                cancelled_by: run.cancelled_by.map(|uid| uid.0),
                stop: run.stop.map(Into::into),
                suspension: run.suspension.map(Into::into),
                suspended_for_ms: run.suspended_for.0,
                steps: records(&run.steps),
                awaits_launch: run.awaits_launch,
                policy_version: run.policy_version,
                datasets: records(&run.datasets),
            }),
            slot: slot.map(Into::into),
        }
    }

    pub fn load(
        self,
        specs: &[Arc<JobSpec>],
        sharing: &mut Sharing,
    ) -> Fallible<(Job, Option<Slot>)> {
        let job = Job {
            id: JobId(self.id),
            spec: required(specs.get(self.spec as usize), "job's description")?.clone(),
            request: sharing.request(self.request)?,
            submitted: Time(self.submitted_ms),
            eligible: self.eligible_ms.map(Time),
            hold: self.hold.map(load_hold).transpose()?,
            priority: self.priority,
            restarts: self.restarts,
            tasks: self.tasks.map(TasksRecord::load).transpose()?,
            dependency: self.dependency.map(DependencyRecord::load).transpose()?,
            promise: self.promise.map(PromiseRecord::load).transpose()?,
            run: self.run.map(|run| run.load(sharing)).transpose()?,
        };
        Ok((job, self.slot.map(SlotRecord::load).transpose()?))
    }
}

impl TasksRecord {
    fn load(self) -> Fallible<Box<Tasks>> {
        Ok(Box::new(Tasks { array: JobId(self.array), indexes: load_tasks(&self.indexes)? }))
    }
}

impl RunRecord {
    fn load(self, sharing: &mut Sharing) -> Fallible<Box<Run>> {
        Ok(Box::new(Run {
            attempt: self.attempt,
            started: Time(self.started_ms),
            release_by: Time(self.release_by_ms),
            allocation: load_allocation(self.allocation)?,
            cancelled_by: self.cancelled_by.map(Uid),
            stop: self.stop.map(StopRecord::load).transpose()?,
            suspension: self.suspension.map(SuspensionRecord::load),
            suspended_for: Span(self.suspended_for_ms),
            steps: load_steps(self.steps, sharing)?,
            awaits_launch: self.awaits_launch,
            policy_version: self.policy_version,
            datasets: load_uses(self.datasets, sharing),
        }))
    }
}

impl From<&Array> for ArrayRecord {
    fn from(Array { id, throttle, progress }: &Array) -> Self {
        Self {
            id: id.0,
            throttle: *throttle,
            all: task_bytes(&progress.all),
            begun: task_bytes(&progress.begun),
            last_begun_ms: progress.last_begun.0,
            succeeded: task_bytes(&progress.succeeded),
            failed: task_bytes(&progress.failed),
        }
    }
}

impl ArrayRecord {
    pub fn load(self) -> Fallible<Array> {
        let progress = Progress {
            all: load_tasks(&self.all)?,
            begun: load_tasks(&self.begun)?,
            last_begun: Time(self.last_begun_ms),
            succeeded: load_tasks(&self.succeeded)?,
            failed: load_tasks(&self.failed)?,
        };
        Ok(Array { id: JobId(self.id), throttle: self.throttle, progress })
    }
}
