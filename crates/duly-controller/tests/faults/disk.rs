//! The real store, with commits that fail on demand.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use duly_core::{BlobId, Entry, JobId, JobQuery, JobView, SubmissionKey, Uid};
use duly_store::{Batch, Kind, Recovered, Snapshot, SqliteStore, Store, StoreError};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Trouble {
    #[default]
    None,
    Full,
    /// The commit lands, and is reported to have failed.
    Uncertain,
}

pub struct Inner {
    pub store: SqliteStore,
    pub trouble: Trouble,
    pub failures: u64,
}

#[derive(Clone)]
pub struct Disk(pub Rc<RefCell<Inner>>);

impl Disk {
    /// It is a simulation's store only so as not to wait for the disk.
    pub fn open(dir: &Path) -> Self {
        let store = SqliteStore::open(dir, Kind::Simulation).unwrap();
        Self(Rc::new(RefCell::new(Inner { store, trouble: Trouble::None, failures: 0 })))
    }
}

impl Store for Disk {
    fn recover(&mut self) -> Result<Recovered, StoreError> {
        self.0.borrow_mut().store.recover()
    }

    fn commit(&mut self, first_seq: u64, batch: &Batch) -> Result<(), StoreError> {
        let inner = &mut *self.0.borrow_mut();
        if inner.trouble != Trouble::Full {
            inner.store.commit(first_seq, batch).unwrap();
        }
        inner.failures += u64::from(inner.trouble != Trouble::None);
        if inner.trouble == Trouble::None { Ok(()) } else { Err(StoreError::Full) }
    }

    fn job_for_key(&self, owner: Uid, key: SubmissionKey) -> Result<Option<JobId>, StoreError> {
        self.0.borrow().store.job_for_key(owner, key)
    }

    fn blob(&self, id: BlobId) -> Result<Vec<u8>, StoreError> {
        self.0.borrow().store.blob(id)
    }

    fn finished(&self, query: &JobQuery) -> Result<Vec<JobView>, StoreError> {
        self.0.borrow().store.finished(query)
    }

    fn entries(&self, from_seq: u64, limit: usize) -> Result<Vec<Entry>, StoreError> {
        self.0.borrow().store.entries(from_seq, limit)
    }

    fn write_snapshot_part(&mut self, snapshot: &mut Snapshot) -> Result<bool, StoreError> {
        let inner = &mut *self.0.borrow_mut();
        match inner.trouble {
            Trouble::Full => Err(StoreError::Full),
            _ => inner.store.write_snapshot_part(snapshot),
        }
    }
}
