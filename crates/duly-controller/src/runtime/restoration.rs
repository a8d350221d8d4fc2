//! Restoring a backup, without undoing what must never be undone: the job ids that were given out,
//! and the hosts that were revoked.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use duly_core::{Cluster, Entry, Fact, JobId, Name, Source, State, Time};
use duly_store::upkeep::{self, Backup};
use duly_store::{Batch, History, Location, Recovered, StoreError};

use super::hosts::book::{self, Book};
use super::{now, owner};

/// How many ids are passed over when nothing says how many were given out after the backup.
pub const JOB_ID_GAP: u64 = 1_000_000;

pub struct Restoration<'a> {
    pub file: &'a Path,
    pub store: &'a Location,
    /// The store that the cluster was last running on. It is only read.
    pub replaced: Option<&'a Location>,
    /// Fail, and do not go without it, if it cannot be read.
    pub needs_replaced: bool,
    pub next_job: Option<JobId>,
}

pub struct Restored {
    pub backup: Recovered,
    pub predecessor: Predecessor,
    pub next_job: JobId,
    /// The hosts that were revoked or joined after the backup.
    pub excluded: BTreeSet<Name>,
    /// How many hosts are members.
    pub hosts: usize,
}

/// What was learnt from the store that is replaced.
pub enum Predecessor {
    Absent,
    Unreadable(StoreError),
    /// Its journal does not go on from the backup's, so another's may have.
    Unrelated,
    /// Its journal goes on from the backup's, up to this time.
    Continues(Time),
}

/// All that could be read of it, since damage to one part may have spared another.
struct Later {
    predecessor: Predecessor,
    next_job: JobId,
    book: Book,
}

impl Restoration<'_> {
    pub fn carry_out(&self) -> Result<Restored, StoreError> {
        let mut learnt = None;
        let backup = upkeep::restore(self.file, self.store, |backup| {
            let later = self.read_replaced(backup)?;
            let (state, book) = (&backup.recovered.state, Book::read(&backup.papers)?);
            let (next_job, at) = (self.next_job(state, &later)?, now().max(state.now()));
            let (papers, excluded) = book.restored(&later.book, at);
            let hosts = book.members.keys().filter(|it| !excluded.contains(*it)).count();
            let entries = self.entries(&backup.recovered, next_job, at)?;
            learnt = Some((later.predecessor, next_job, excluded, hosts));
            Ok(Batch { entries, papers, ..Batch::default() })
        })?;
        let (predecessor, next_job, excluded, hosts) = learnt.ok_or(StoreError::Abandoned)?;
        Ok(Restored { backup, predecessor, next_job, excluded, hosts })
    }

    fn read_replaced(&self, backup: &Backup) -> Result<Later, StoreError> {
        let mut later =
            Later { predecessor: Predecessor::Absent, next_job: JobId::MIN, book: Book::default() };
        let Some(replaced) = self.replaced else { return Ok(later) };
        let mut read = || {
            let history = History::at(replaced)?;
            let hosts = history.papers(book::PREFIX).and_then(|it| Book::read(&it));
            let hosts = hosts.map(|book| later.book = book);
            let state = history.state()?;
            later.next_job = state.next_job_id();
            hosts?;
            Ok(match goes_on_from(&history, &state, backup)? {
                true => Predecessor::Continues(state.now()),
                false => Predecessor::Unrelated,
            })
        };
        later.predecessor = match read() {
            Err(error) if self.needs_replaced => return Err(error),
            Err(StoreError::Absent { .. }) => Predecessor::Absent,
            read => read.unwrap_or_else(Predecessor::Unreadable),
        };
        Ok(later)
    }

    fn next_job(&self, backup: &State, later: &Later) -> Result<JobId, StoreError> {
        let least = backup.next_job_id().max(later.next_job);
        match (self.next_job, &later.predecessor) {
            (Some(id), _) if id < least => Err(StoreError::Unusable(format!(
                "the next job id must be at least {least}, since lower ones were given out"
            ))),
            (Some(id), _) => Ok(id),
            (None, Predecessor::Continues(_)) => Ok(least),
            (None, _) => Ok(JobId(least.0.saturating_add(JOB_ID_GAP))),
        }
    }

    /// A higher `first_job_id` moves the next id up, and putting the old one back leaves it there.
    fn entries(&self, backup: &Recovered, next: JobId, at: Time) -> Result<Vec<Entry>, StoreError> {
        let (mut state, mut facts) = (backup.state.clone(), Vec::new());
        if next > state.next_job_id() {
            let mut raised = Cluster::clone(state.cluster());
            raised.settings.first_job_id = next;
            facts.extend([Arc::new(raised), Arc::clone(state.cluster())].map(Fact::Configured));
        }
        let info = format!("Entry={} NextJobId={next}", backup.length);
        let act = owner().act("Restore Store", &self.file.to_string_lossy(), &info);
        facts.push(Fact::Acted(Box::new(act)));
        let entry = |fact| {
            let unfit =
                |cause| StoreError::Unusable(format!("{next} cannot be the next id: {cause}"));
            state.apply(at, &fact).map_err(unfit)?;
            Ok(Entry { at, source: Source::Input, facts: vec![fact] })
        };
        facts.into_iter().map(entry).collect()
    }
}

fn goes_on_from(history: &History, state: &State, backup: &Backup) -> Result<bool, StoreError> {
    let Recovered { state: earlier, length, .. } = &backup.recovered;
    match history.entries(*length, 1) {
        // It has outlived the backup's last entry, which is all that can be known.
        Err(StoreError::Pruned(_)) => Ok(state.cluster().name == earlier.cluster().name),
        entries => Ok(entries?.pop() == backup.last_entry),
    }
}
