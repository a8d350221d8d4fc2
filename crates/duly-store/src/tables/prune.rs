//! Deleting the old routine of the journal, and perhaps the scripts that go with it, beside a writer.
//!
//! Each transaction is short and leaves a sound store, so a pruning that is cut off is finished by
//! the next. Only one may run at a time.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::thread;
use std::time::Instant;

use duly_core::{BlobId, Entry, Fact, JobId, JobQuery, JobSpec, Subject, Time};

use super::db::{Access, Db};
use super::{blobs, finished, horizon, journal, mentions, snapshots};
use crate::error::Fallible;
use crate::record::Sharing;
use crate::{Horizon, Recovered, Snapshot};

const DELETED_AT_ONCE: u64 = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pruned {
    /// There is none if nothing was ever old enough.
    pub horizon: Option<Horizon>,
    pub entries: u64,
    pub blobs: u64,
    /// Rows of history.
    pub jobs: u64,
}

/// What is to go.
#[derive(Clone, Copy)]
pub struct Cut {
    pub before: Time,
    pub scripts: Scripts,
    /// The jobs that ended before this go too, but for those that had a promise. The scripts that
    /// go are then only theirs.
    pub history_before: Option<Time>,
}

/// What becomes of the scripts and environments of the jobs that ended in the part that is pruned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scripts {
    /// So each job's manifest stays whole, and it can run again.
    Keep,
    Delete,
}

pub struct Pruner<'a, Turn> {
    pub db: &'a dyn Db,
    /// What it returns is held during each write.
    pub take_turn: &'a dyn Fn() -> Fallible<Turn>,
}

impl<Turn> Pruner<'_, Turn> {
    pub fn prune(&self, Cut { before, scripts, history_before }: Cut) -> Fallible<Pruned> {
        let mut horizon = horizon::read(self.db)?;
        self.delete_stray_parts()?;
        if let Some(next) = self.next_horizon(horizon.map_or(0, |it| it.length), before)? {
            self.move_horizon(next)?;
            self.delete_stray_parts()?;
            horizon = Some(next);
        }
        let Some(Horizon { length, since }) = horizon else {
            return Ok(Pruned { horizon, entries: 0, blobs: 0, jobs: 0 });
        };
        let entries = self.delete_entries(length)?;
        let history_before = history_before.map(|time| time.min(since));
        let jobs = history_before.map_or(Ok(0), |time| self.delete_history(time))?;
        let since = history_before.unwrap_or(since);
        let blobs = if scripts == Scripts::Delete { self.delete_blobs(since)? } else { 0 };
        Ok(Pruned { horizon, entries, blobs, jobs })
    }

    /// The ledger needs the attempts of promised jobs.
    fn delete_history(&self, before: Time) -> Fallible<u64> {
        let promised = mentions::promised(self.db, Time::MIN, Time::MAX, u64::MAX)?;
        let is_promised = |id| promised.binary_search(&Subject::Job(id)).is_ok();
        let (mut after, mut count) = (finished::Ended::BEFORE_ALL, 0);
        loop {
            let mut page = finished::ended_before(self.db, before, after, DELETED_AT_ONCE)?;
            let Some(last) = page.last() else { return Ok(count) };
            after = *last;
            page.retain(|it| !it.ids().into_iter().any(is_promised));
            count += page.len() as u64;
            self.write(|| page.iter().try_for_each(|it| it.delete(self.db)))?;
        }
    }

    /// Afterwards it leaves the store to the writer for as long as it had it.
    fn write<T>(&self, write: impl FnOnce() -> Fallible<T>) -> Fallible<T> {
        let (turn, began) = ((self.take_turn)()?, Instant::now());
        let value = self.db.transaction(Access::Write, write)?;
        drop(turn);
        thread::sleep(began.elapsed());
        Ok(value)
    }

    /// At the last entry that came before the time, if that is later than number `after`.
    fn next_horizon(&self, after: u64, before: Time) -> Fallible<Option<Horizon>> {
        let (mut least, mut most, mut found) = (after + 1, journal::length(self.db)?, None);
        while least <= most {
            let length = least.midpoint(most);
            match journal::entries(self.db, length, 1)?.first() {
                Some(entry) if entry.at < before => {
                    found = Some(Horizon { length, since: Time(entry.at.0 + 1) });
                    least = length + 1;
                }
                _ => most = length - 1,
            }
        }
        Ok(found)
    }

    /// All that is kept rests on the new snapshot, so it is read back before it counts.
    fn move_horizon(&self, next: Horizon) -> Fallible<()> {
        let (db, length, id) = (self.db, next.length, -next.length.cast_signed());
        let mut snapshot = Snapshot::new(journal::state_after(db, length, &|| true)?, length);
        while !snapshot.cursor.is_at_end() {
            snapshot.cursor = self.write(|| snapshots::write_part(db, id, &snapshot))?;
        }
        drop(snapshot);
        snapshots::read_parts(db, id, length, &mut Sharing::default())?.finish()?;
        self.write(|| {
            snapshots::declare_whole(db, id, length)?;
            snapshots::forget_before(db, length)?;
            horizon::write(db, next)
        })
    }

    /// The writer clears away its own.
    fn delete_stray_parts(&self) -> Fallible<()> {
        while !self.write(|| snapshots::delete_some_stray_parts(self.db, i64::MIN, 0))? {}
        Ok(())
    }

    /// The first entry stays, to date the cluster, and so does number `end`.
    fn delete_entries(&self, end: u64) -> Fallible<u64> {
        let (mut after, mut count) = (1, 0);
        loop {
            let mut page = journal::those_left(self.db, after, end, DELETED_AT_ONCE)?;
            let Some((last, _)) = page.last() else { return Ok(count) };
            after = *last;
            page.retain(|(_, entry)| entry.facts.iter().all(is_routine));
            count += page.len() as u64;
            self.write(|| {
                page.iter().try_for_each(|(seq, it)| journal::delete(self.db, *seq, it))
            })?;
        }
    }

    /// All but those of jobs that had not finished by `since`.
    fn delete_blobs(&self, since: Time) -> Fallible<u64> {
        let db = self.db;
        let Recovered { state, length, .. } = journal::recover(db)?;
        let mut used = Used { ids: HashSet::new(), length };
        state.jobs_from(JobId::MIN).for_each(|(job, _)| used.note(&job.spec));
        drop(state);
        let recent =
            JobQuery { ended_since: Some(since), earlier_attempts: true, ..JobQuery::default() };
        finished::each(db, &recent, finished::MOST_SORTED, |job| {
            used.note(&job.spec);
            ControlFlow::Continue(())
        })?;
        let (mut after, mut count) = (None, 0);
        loop {
            let mut page = blobs::ids_after(db, after, DELETED_AT_ONCE)?;
            let Some(last) = page.last() else { return Ok(count) };
            after = Some(*last);
            used.catch_up(db)?;
            self.write(|| {
                // A job that comes now may have the very script that is about to go.
                journal::lock(db)?;
                used.catch_up(db)?;
                page.retain(|id| !used.ids.contains(id));
                page.iter().try_for_each(|id| blobs::delete(db, *id))
            })?;
            count += page.len() as u64;
        }
    }
}

/// The blobs that are needed, as of the journal's first `length` entries.
struct Used {
    ids: HashSet<BlobId>,
    length: u64,
}

impl Used {
    fn note(&mut self, spec: &JobSpec) {
        self.ids.extend(spec.program.iter().flat_map(|it| [it.script, it.environment]));
    }

    fn catch_up(&mut self, db: &dyn Db) -> Fallible<()> {
        let (after, last) = (self.length, journal::length(db)?);
        self.length = last;
        journal::each(db, after, last, &mut Sharing::default(), |_, Entry { facts, .. }| {
            for fact in &facts {
                match fact {
                    Fact::Submitted(it) => self.note(&it.spec),
                    Fact::Revived(it) => self.note(&it.spec),
                    Fact::Amended(it) => self.note(&it.spec),
                    _ => {}
                }
            }
            Ok(())
        })
    }
}

/// Promises, reservations, configurations, nodes' events and people's acts are not routine, and
/// neither is a new kind of fact until it is listed here.
fn is_routine(fact: &Fact) -> bool {
    matches!(
        fact,
        Fact::Submitted(_)
            | Fact::TasksSplit { .. }
            | Fact::BecameEligible { .. }
            | Fact::SwitchWaitEnded { .. }
            | Fact::Reranked { .. }
            | Fact::Reviewed(_)
            | Fact::Forecasted(_)
            | Fact::Noticed(_)
            | Fact::SlotHeld { .. }
            | Fact::SlotDropped { .. }
            | Fact::PlanCompressed
            | Fact::Started(_)
            | Fact::LimitCut { .. }
            | Fact::Sliced(_)
            | Fact::MoveOrdered(_)
            | Fact::Gauged { .. }
            | Fact::StepStarted { .. }
            | Fact::StepEnded { .. }
            | Fact::Suspended { .. }
            | Fact::Resumed { .. }
            | Fact::StopRequested { .. }
            | Fact::Requeued { .. }
            | Fact::Ended { .. }
    )
}
