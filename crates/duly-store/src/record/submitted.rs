use duly_core::{
    Amended, ArraySpec, JobId, Omitted, Revived, SubmissionKey, Submitted, Tasks, Time, Uid,
};

use super::Sharing;
use super::dependency::DependencyRecord;
use super::field::{fixed, load_tasks, required, task_bytes};
use super::job::{ArrayRecord, hold_code, load_hold};
use super::request::request_bytes;
use super::spec::SpecRecord;
use crate::error::Fallible;

message!(SubmittedRecord {
    1 => job: u64 [uint64],
    2 => key: Option<Vec<u8>> [bytes = "vec", optional],
    3 => spec: Option<SpecRecord> [message, optional],
    4 => request: Vec<u8> [bytes = "vec"],
    5 => held: bool [bool],
    6 => array: Option<ArraySpecRecord> [message, optional],
    7 => dependency: Option<DependencyRecord> [message, optional],
    8 => priority: u32 [uint32],
    65 => omitted: u32 [uint32],
});

message!(ArraySpecRecord {
    1 => indexes: Vec<u8> [bytes = "vec"],
    2 => throttle: Option<u32> [uint32, optional],
});

impl From<&Submitted> for SubmittedRecord {
    fn from(submitted: &Submitted) -> Self {
        Self {
            job: submitted.job.0,
            key: submitted.key.map(|key| key.0.into()),
            spec: Some((&*submitted.spec).into()),
            request: request_bytes(&submitted.request),
            omitted: omitted_bits(submitted.omitted),
            held: submitted.held,
            priority: submitted.priority,
            array: submitted.array.as_ref().map(|array| ArraySpecRecord {
                indexes: task_bytes(&array.indexes),
                throttle: array.throttle,
            }),
            dependency: submitted.dependency.as_deref().map(Into::into),
        }
    }
}

impl SubmittedRecord {
    pub fn load(self, sharing: &mut Sharing) -> Fallible<Submitted> {
        Ok(Submitted {
            job: JobId(self.job),
            key: self.key.map(|key| fixed(&key, "key").map(SubmissionKey)).transpose()?,
            spec: required(self.spec, "job")?.load(sharing)?,
            request: sharing.request(self.request)?,
            omitted: load_omitted(self.omitted),
            held: self.held,
            priority: self.priority,
            array: self.array.map(ArraySpecRecord::load).transpose()?,
            dependency: self.dependency.map(DependencyRecord::load).transpose()?,
        })
    }
}

fn omitted_bits(Omitted { limit, memory, partition, qos, account }: Omitted) -> u32 {
    (0..).zip([limit, memory, partition, qos, account]).map(|(bit, it)| u32::from(it) << bit).sum()
}

fn load_omitted(bits: u32) -> Omitted {
    let [limit, memory, partition, qos, account] = [0, 1, 2, 3, 4].map(|bit| bits >> bit & 1 == 1);
    Omitted { limit, memory, partition, qos, account }
}

impl ArraySpecRecord {
    fn load(self) -> Fallible<Box<ArraySpec>> {
        Ok(Box::new(ArraySpec { indexes: load_tasks(&self.indexes)?, throttle: self.throttle }))
    }
}

message!(AmendedRecord {
    1 => job: u64 [uint64],
    2 => spec: Option<SpecRecord> [message, optional],
    3 => request: Vec<u8> [bytes = "vec"],
    4 => priority: u32 [uint32],
    5 => dependency: Option<DependencyRecord> [message, optional],
    6 => by: u32 [uint32],
});

impl From<&Amended> for AmendedRecord {
    fn from(amended: &Amended) -> Self {
        Self {
            job: amended.job.0,
            spec: Some((&*amended.spec).into()),
            request: request_bytes(&amended.request),
            priority: amended.priority,
            dependency: amended.dependency.as_deref().map(Into::into),
            by: amended.by.0,
        }
    }
}

impl AmendedRecord {
    pub fn load(self, sharing: &mut Sharing) -> Fallible<Box<Amended>> {
        Ok(Box::new(Amended {
            job: JobId(self.job),
            spec: required(self.spec, "job")?.load(sharing)?,
            request: sharing.request(self.request)?,
            priority: self.priority,
            dependency: self.dependency.map(DependencyRecord::load).transpose()?,
            by: Uid(self.by),
        }))
    }
}

message!(RevivedRecord {
    1 => job: u64 [uint64],
    2 => spec: Option<SpecRecord> [message, optional],
    3 => request: Vec<u8> [bytes = "vec"],
    4 => submitted_ms: i64 [int64],
    5 => priority: u32 [uint32],
    6 => restarts: u32 [uint32],
    7 => hold: Option<u32> [uint32, optional],
    8 => array_id: Option<u64> [uint64, optional],
    9 => indexes: Option<Vec<u8>> [bytes = "vec", optional],
    10 => array: Option<ArrayRecord> [message, optional],
    11 => dependency: Option<DependencyRecord> [message, optional],
    12 => by: u32 [uint32],
});

impl From<&Revived> for RevivedRecord {
    fn from(revived: &Revived) -> Self {
        Self {
            job: revived.job.0,
            spec: Some((&*revived.spec).into()),
            request: request_bytes(&revived.request),
            submitted_ms: revived.submitted.0,
            priority: revived.priority,
            restarts: revived.restarts,
            hold: revived.hold.map(hold_code),
            array_id: revived.tasks.as_ref().map(|tasks| tasks.array.0),
            indexes: revived.tasks.as_ref().map(|tasks| task_bytes(&tasks.indexes)),
            array: revived.array.as_ref().map(Into::into),
            dependency: revived.dependency.as_deref().map(Into::into),
            by: revived.by.0,
        }
    }
}

impl RevivedRecord {
    pub fn load(self, sharing: &mut Sharing) -> Fallible<Box<Revived>> {
        let tasks = match self.array_id.map(JobId) {
            Some(array) => {
                Some(Tasks { array, indexes: load_tasks(&required(self.indexes, "tasks")?)? })
            }
            None => None,
        };
        Ok(Box::new(Revived {
            job: JobId(self.job),
            spec: required(self.spec, "job")?.load(sharing)?,
            request: sharing.request(self.request)?,
            submitted: Time(self.submitted_ms),
            priority: self.priority,
            restarts: self.restarts,
            hold: self.hold.map(load_hold).transpose()?,
            tasks,
            array: self.array.map(ArrayRecord::load).transpose()?,
            dependency: self.dependency.map(DependencyRecord::load).transpose()?,
            by: Uid(self.by),
        }))
    }
}
