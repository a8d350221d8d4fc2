//! What a call carries besides the core's own types.

use std::time::SystemTime;

use duly_core::admit::step::StepRefusal;
use duly_core::{Ending, JobId, JobView, Name, Step, Submission, SubmissionKey, Uid};

use crate::DecodeError;
use crate::convert::submit;

/// Who is at the other end of a connection, by the word of this kernel or of that host's agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    pub uid: Uid,
    pub gid: u32,
    /// Without it, the caller is on the controller's own machine.
    pub via: Option<Host>,
}

/// A machine that has joined the cluster, by its certificate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    /// A compute host has its node's name.
    pub name: Name,
    /// Whether its agent may speak for root and for those who have a role.
    pub is_trusted: bool,
}

/// A submission with the content that it runs. It needs a key and a program.
///
/// The owner, the groups and the blob ids do not travel. A server sees the [`Peer`] as the
/// owner, with an empty name, and blob ids of zero.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubmitRequest {
    pub submission: Submission,
    pub script: Vec<u8>,
    pub environment: Vec<u8>,
}

impl SubmitRequest {
    /// As it would arrive over a socket from `peer`, for one that came another way.
    pub fn as_sent_by(&self, peer: &Peer) -> Result<Self, DecodeError> {
        submit::decode(submit::encode(self)?, peer)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    Started,
    Ended,
}

/// A new step, with its job as it then stands.
pub type StepVerdict = Result<(JobView, Step), StepRefusal>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StepEnd {
    pub job: JobId,
    pub attempt: u32,
    pub number: u32,
    pub ending: Ending,
}

/// What a check of the whole journal found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verification {
    pub entries: u64,
    /// How many came before those, and were not checked.
    pub pruned: u64,
    pub violations: Vec<Violation>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub entry: u64,
    pub rule: String,
    pub message: String,
}

/// A new key: 48 bits of time, which keep the store's index of keys in order, and 80 random bits.
pub fn fresh_key() -> SubmissionKey {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let mut key = [0; 16];
    key[..6].copy_from_slice(&now.as_millis().to_be_bytes()[10..]);
    if getrandom::fill(&mut key[6..]).is_err() {
        // A key has to be unique, not secret.
        key[6..10].copy_from_slice(&now.subsec_nanos().to_be_bytes());
        key[10..14].copy_from_slice(&std::process::id().to_be_bytes());
    }
    SubmissionKey(key)
}
