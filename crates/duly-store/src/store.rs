//! What a controller needs of any store.

use std::fmt;

use std::sync::mpsc::{self, Receiver};

use duly_core::{BlobId, Entry, JobId, JobQuery, JobView, State, SubmissionKey, Time, Uid};

use crate::StoreError;
use crate::record::{self, Cursor};

pub fn blob_id(content: &[u8]) -> BlobId {
    BlobId(blake3::hash(content).into())
}

/// What a store records. It is fixed when the store is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Live,
    /// Written without waiting for the disk, because it can be run again.
    Simulation,
    /// What a Slurm did, from an export of its accounting.
    Imported,
    /// What a Slurm did, as it was watched.
    Observed,
}

impl Kind {
    /// No controller serves it, so it is read from its files.
    pub fn is_saved(self) -> bool {
        self != Self::Live
    }

    /// Slurm made its decisions.
    pub fn is_foreign(self) -> bool {
        matches!(self, Self::Imported | Self::Observed)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Live => "a live cluster",
            Self::Simulation => "a saved simulation",
            Self::Imported => "a history imported from Slurm",
            Self::Observed => "a record of an observed Slurm",
        })
    }
}

/// Something that every controller of a cluster must know and that no decision reads, such as a key.
/// It replaces the paper of its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Paper {
    pub name: String,
    /// Without it, the paper is deleted.
    pub content: Option<Vec<u8>>,
}

/// What one commit makes durable: all of it, or none.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub entries: Vec<Entry>,
    /// Each with its [`blob_id`].
    pub blobs: Vec<(BlobId, Vec<u8>)>,
    /// The jobs that these entries finish, and the attempts that they requeue. No two in a store
    /// have the same `id` and `restarts`.
    pub finished: Vec<JobView>,
    pub papers: Vec<Paper>,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
            && self.blobs.is_empty()
            && self.finished.is_empty()
            && self.papers.is_empty()
    }
}

#[derive(Debug)]
pub struct Recovered {
    pub state: State,
    /// How many entries the journal has.
    pub length: u64,
    pub facts_since_snapshot: u64,
}

/// Where a pruned journal begins to be whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Horizon {
    /// The state after this many entries is stored, and so are the last of them and all later ones.
    pub length: u64,
    /// No entry of this time or later is gone.
    pub since: Time,
}

/// The first whole second that is kept.
impl fmt::Display for Horizon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match jiff::Timestamp::from_second(self.since.0.saturating_add(999).div_euclid(1000)) {
            Ok(time) => write!(f, "{time}"),
            Err(_) => write!(f, "entry {}", self.length),
        }
    }
}

/// A state on its way into a store, part by part.
#[derive(Debug)]
pub struct Snapshot {
    pub(crate) state: State,
    pub(crate) length: u64,
    pub(crate) cursor: Cursor,
    /// Given by the store with the first part.
    pub(crate) id: Option<i64>,
    /// The parts in order, if another thread makes them.
    encoded: Option<Receiver<(Vec<u8>, Cursor)>>,
}

impl Snapshot {
    /// `state` is the result of the journal's first `length` entries, which must all be committed.
    pub fn new(state: State, length: u64) -> Self {
        Self { state, length, cursor: Cursor::START, id: None, encoded: None }
    }

    /// The same, with its parts encoded a little ahead on a thread of their own, if one can be had.
    pub fn encoded_aside(state: State, length: u64) -> Self {
        const PARTS_AHEAD: usize = 4;
        let ((sender, parts), own) = (mpsc::sync_channel(PARTS_AHEAD), state.clone());
        let encode = move || {
            let mut cursor = Cursor::START;
            while !cursor.is_at_end() {
                let part = record::encode_part(&own, length, cursor);
                cursor = part.1;
                sender.send(part).ok()?;
            }
            Some(())
        };
        let thread = std::thread::Builder::new().name("snapshot".into()).spawn(encode);
        Self { encoded: thread.ok().map(|_| parts), ..Self::new(state, length) }
    }

    /// The part at the cursor, and the cursor after it.
    pub(crate) fn part(&self) -> (Vec<u8>, Cursor) {
        let made = self.encoded.as_ref().and_then(|parts| parts.recv().ok());
        // One whose write failed is gone from the line.
        let made = made.filter(|(_, next)| next.part == self.cursor.part + 1);
        made.unwrap_or_else(|| record::encode_part(&self.state, self.length, self.cursor))
    }
}

pub trait Store {
    /// The newest complete snapshot with the later entries applied. After a failed commit, this
    /// tells whether it was kept.
    fn recover(&mut self) -> Result<Recovered, StoreError>;

    /// While this is on, lookups may share one view of the store, which makes each cheaper. A write
    /// turns it off.
    fn share_reads(&self, _is_on: bool) {}

    /// Makes the batch durable in one transaction. Its entries are numbered from `first_seq`, which
    /// must be one more than the journal's length.
    fn commit(&mut self, first_seq: u64, batch: &Batch) -> Result<(), StoreError>;

    /// The job that this user first submitted with this key.
    fn job_for_key(&self, owner: Uid, key: SubmissionKey) -> Result<Option<JobId>, StoreError>;

    /// The content, checked against its hash.
    fn blob(&self, id: BlobId) -> Result<Vec<u8>, StoreError>;

    /// The finished jobs that the query selects, by origin, first task and attempt. There are none
    /// without `ended_since`.
    fn finished(&self, query: &JobQuery) -> Result<Vec<JobView>, StoreError>;

    /// At most `limit` entries, from number `from_seq` on. The first is number 1.
    fn entries(&self, from_seq: u64, limit: usize) -> Result<Vec<Entry>, StoreError>;

    /// Does a bounded share of writing a snapshot and of clearing older ones away, and says whether
    /// all is done. Commits may come between calls. After an error, call it again or drop the
    /// snapshot. Beginning another snapshot abandons this one.
    fn write_snapshot_part(&mut self, snapshot: &mut Snapshot) -> Result<bool, StoreError>;
}
