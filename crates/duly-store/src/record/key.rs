//! The job that a submission key was given.

use duly_core::{JobId, SubmissionKey, Uid};

use super::envelope::Place;
use crate::error::Fallible;

message!(KeyRecord {
    1 => job: u64 [uint64],
});

pub(crate) fn encode_keyed_job(owner: Uid, key: SubmissionKey, job: JobId) -> Vec<u8> {
    Place::Key(owner, key).seal(&KeyRecord { job: job.0 })
}

pub(crate) fn decode_keyed_job(owner: Uid, key: SubmissionKey, record: &[u8]) -> Fallible<JobId> {
    Place::Key(owner, key).open(record, |record: KeyRecord| Ok(JobId(record.job)))
}
