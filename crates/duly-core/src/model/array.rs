use super::{JobId, Time};

/// Array indexes.
pub type TaskSet = roaring::RoaringBitmap;

/// The part of an array that one job record stands for. Waiting tasks share a record; a running
/// one has its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tasks {
    pub array: JobId,
    pub indexes: TaskSet,
}

/// What an array's records share. It lasts until its last task ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    pub id: JobId,
    /// The most tasks that may run at once.
    pub throttle: Option<u32>,
    pub progress: Progress,
}

/// All that a dependency needs to know of its target. A plain job counts as the one task 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub all: TaskSet,
    /// Started, or cancelled before it could.
    pub begun: TaskSet,
    pub last_begun: Time,
    pub succeeded: TaskSet,
    pub failed: TaskSet,
}
