//! Restoring a backup, without undoing what must never be undone: the job ids that were given out,
//! the hosts that were revoked, and the jobs that ran.

mod sequels;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use duly_core::{
    Action, ApplyError, Cluster, Control, Entry, Fact, Hold, JobFilter, JobId, JobRef, Name,
    Source, Span, State, Time, admit,
};
use duly_store::upkeep::{self, Backup};
use duly_store::{Batch, History, Location, Paper, Recovered, StoreError};

use super::hosts::book::{self, Book};
use super::{now, owner};
use sequels::Sequels;

/// How many ids are passed over when nothing says how many were given out after the backup.
pub const JOB_ID_GAP: u64 = 1_000_000;
/// The time of the backup that the store was last restored from.
const BACKED_UP: &str = "restore/backed-up";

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
    /// The jobs that ran at the backup, and have the ends that the replaced store gives them.
    pub ended: Vec<JobId>,
    /// The jobs that have started or ended since, and must not just run again.
    pub held: Vec<JobRef>,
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
    sequels: Sequels,
}

/// What is committed after the backup's last entry, and the state that this leads to.
struct Addendum {
    state: State,
    batch: Batch,
}

impl Restoration<'_> {
    pub fn carry_out(&self) -> Result<Restored, StoreError> {
        if let Some(replaced) = self.replaced.filter(|it| upkeep::is_led(it)) {
            return Err(StoreError::Unusable(format!(
                "a controller is still running on {replaced}, and would give out the same job ids: \
                 stop every controller first"
            )));
        }
        let mut learnt = None;
        let backup = upkeep::restore(self.file, self.store, |backup| {
            let later = self.read_replaced(backup)?;
            let (state, book) = (&backup.recovered.state, Book::read(&backup.papers)?);
            // Whatever starts from here on is later than all that the backup has.
            let at = now().max(state.now() + Span(1));
            let (mut papers, excluded) = book.restored(&later.book, at);
            papers.extend(super::tokens::voided(&backup.papers));
            let content = Some(state.now().0.to_le_bytes().into());
            papers.push(Paper { name: BACKED_UP.into(), content });
            let hosts = book.members.keys().filter(|it| !excluded.contains(*it)).count();
            let Addendum { state, batch } = self.addendum(&backup.recovered, &later, at)?;
            learnt = Some((later, state.next_job_id(), excluded, hosts));
            Ok(Batch { papers, ..batch })
        })?;
        let (later, next_job, excluded, hosts) = learnt.ok_or(StoreError::Abandoned)?;
        let Later { predecessor, sequels: Sequels { ends, waiting, running }, .. } = later;
        let ended = ends.into_iter().map(|(job, _)| job).collect();
        let waiting = waiting.into_iter().map(|(_, part)| part);
        let held = running.into_iter().map(JobRef::from).chain(waiting).collect();
        Ok(Restored { backup, predecessor, next_job, excluded, hosts, ended, held })
    }

    fn read_replaced(&self, backup: &Backup) -> Result<Later, StoreError> {
        let mut later = Later {
            predecessor: Predecessor::Absent,
            next_job: JobId::MIN,
            book: Book::default(),
            sequels: Sequels::default(),
        };
        let Some(replaced) = self.replaced else { return Ok(later) };
        let mut read = || {
            let history = History::at(replaced)?;
            let hosts = history.papers(book::PREFIX).and_then(|it| Book::read(&it));
            let hosts = hosts.map(|book| later.book = book);
            let state = history.state()?;
            later.next_job = state.next_job_id();
            hosts?;
            if !goes_on_from(&history, &state, backup)? {
                return Ok(Predecessor::Unrelated);
            }
            later.sequels = Sequels::read(&backup.recovered.state, &state, &history)?;
            Ok(Predecessor::Continues(state.now()))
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

    fn addendum(
        &self,
        backup: &Recovered,
        later: &Later,
        at: Time,
    ) -> Result<Addendum, StoreError> {
        let next = self.next_job(&backup.state, later)?;
        let mut added = Addendum { state: backup.state.clone(), batch: Batch::default() };
        let unfit = |cause| StoreError::Unusable(format!("the backup cannot be amended: {cause}"));
        for (job, ending) in later.sequels.ends.iter().cloned() {
            // At its own time, so that nobody is charged for the time since.
            let time = ending.at.clamp(added.state.now(), at);
            added.record(time, vec![Fact::Ended { job, ending }]).map_err(unfit)?;
        }
        added.skip_to(next, at).map_err(|cause| {
            StoreError::Unusable(format!("{next} cannot be the next id: {cause}"))
        })?;
        added.hold(&later.sequels, at).map_err(unfit)?;
        let info = format!("Entry={} NextJobId={}", backup.length, added.state.next_job_id());
        let act = owner().act("Restore Store", &self.file.to_string_lossy(), &info);
        added.record(at, vec![Fact::Acted(Box::new(act))]).map_err(unfit)?;
        Ok(added)
    }
}

impl Addendum {
    fn record(&mut self, at: Time, facts: Vec<Fact>) -> Result<(), ApplyError> {
        for fact in &facts {
            self.batch.finished.extend(self.state.apply(at, fact)?);
        }
        if !facts.is_empty() {
            self.batch.entries.push(Entry { at, source: Source::Input, facts });
        }
        Ok(())
    }

    /// A higher `first_job_id` moves the next id up, and putting the old one back leaves it there.
    fn skip_to(&mut self, next: JobId, at: Time) -> Result<(), ApplyError> {
        if next > self.state.next_job_id() {
            let cluster = Arc::clone(self.state.cluster());
            let mut raised = Cluster::clone(&cluster);
            raised.settings.first_job_id = next;
            self.record(at, vec![Fact::Configured(Arc::new(raised))])?;
            self.record(at, vec![Fact::Configured(cluster)])?;
        }
        Ok(())
    }

    /// Some tasks of an array get a record of their own for it, and so an id.
    fn hold(&mut self, sequels: &Sequels, at: Time) -> Result<(), ApplyError> {
        let (caller, state) = (owner(), self.state.clone());
        let is_free = |job: JobId| state.job(job).is_some_and(|it| it.hold.is_none());
        let waiting = sequels.waiting.iter().filter(|(job, _)| is_free(*job));
        let jobs: Vec<_> = waiting.map(|(_, part)| part.clone()).collect();
        // An empty filter would select every job.
        if !jobs.is_empty() {
            let filter = JobFilter { jobs, ..JobFilter::default() };
            let control = Control { action: Action::Hold, filter, is_forced: true };
            self.record(at, admit::control(&state, at, &caller, &control).facts)?;
        }
        let held = |job| Fact::Held { job, hold: Hold::Operator, by: caller.uid };
        self.record(
            at,
            sequels.running.iter().copied().filter(|it| is_free(*it)).map(held).collect(),
        )
    }
}

/// If the store was ever restored from one.
pub(super) fn time_of_backup(store: &Location) -> Result<Option<Time>, StoreError> {
    let papers = History::at(store)?.papers(BACKED_UP)?;
    let bytes = papers.get(BACKED_UP).and_then(|it| it[..].try_into().ok());
    Ok(bytes.map(i64::from_le_bytes).map(Time))
}

fn goes_on_from(history: &History, state: &State, backup: &Backup) -> Result<bool, StoreError> {
    let Recovered { state: earlier, length, .. } = &backup.recovered;
    match history.entries(*length, 1) {
        // It has outlived the backup's last entry, which is all that can be known.
        Err(StoreError::Pruned(_)) => Ok(state.cluster().name == earlier.cluster().name),
        entries => Ok(entries?.pop() == backup.last_entry),
    }
}
