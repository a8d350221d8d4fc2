//! Adding readings, and keeping their file within its bound.

use std::fs;
use std::path::{Path, PathBuf};

use duly_core::telemetry::{Probe, Reading};
use duly_core::{JobId, Span, Time};
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};

use super::file::{self, Opened, key_of};
use super::thinning;
use crate::StoreError;
use crate::error::Fallible;
use crate::record::{decode_course, encode_course, encode_reading};
use crate::sqlite::with_suffix;

const PAGE_BYTES: u64 = 4096;
/// So many go into one transaction, after room has been made.
const READINGS_AT_ONCE: usize = 512;
const SPARE_PAGES: i64 = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Measured {
    pub probe: Probe,
    /// One that spans no time only adds its peak to the footprint.
    pub reading: Reading,
    /// After this it no longer stands for the present.
    pub fresh_until: Time,
    /// How many the attempt runs on.
    pub nodes: u32,
}

/// It opens the file, or makes it, when it first has something to do.
pub struct TelemetryWriter {
    path: PathBuf,
    opened: Option<Opened>,
    /// What the file has of this job and later ones is of an earlier store in this directory.
    first_unissued: Option<JobId>,
}

impl TelemetryWriter {
    pub fn new(dir: &Path, next_job: JobId) -> Self {
        let path = file::path_in(dir);
        let path = std::path::absolute(&path).unwrap_or(path);
        Self { path, opened: None, first_unissued: Some(next_job) }
    }

    /// After an error some may be lost. A damaged file is put aside, and the next call makes another.
    pub fn add(
        &mut self,
        all: &[Measured],
        now: Time,
        max_size_mib: u64,
    ) -> Result<(), StoreError> {
        let most_pages = (max_size_mib.saturating_mul(1 << 20) / PAGE_BYTES) as i64;
        self.work(|opened| {
            let limit = |pages: i64| opened.db.pragma_update(None, "max_page_count", pages);
            for some in all.chunks(READINGS_AT_ONCE) {
                // A file that is full, as after the bound was lowered, needs pages to be thinned.
                limit(most_pages.max(opened.number("page_count")? + SPARE_PAGES))?;
                // The rest is for these readings, and for the pages that thinning itself takes.
                thinning::make_room(opened, now, most_pages / 4 * 3)?;
                limit(most_pages)?;
                let writing = begin(&opened.db)?;
                some.iter().try_for_each(|measured| insert(&writing, measured))?;
                writing.commit()?;
            }
            if opened.number("page_count")? > most_pages {
                opened.db.prepare("PRAGMA incremental_vacuum")?.query_map([], |_| Ok(()))?.count();
            }
            Ok(())
        })
    }

    /// Does a bounded share of thinning what has grown old. Returns whether more is due.
    pub fn thin(&mut self, now: Time) -> Result<bool, StoreError> {
        match self.path.exists() {
            true => self.work(|opened| thinning::step(&opened.db, now, 0)),
            false => Ok(false),
        }
    }

    fn work<T>(&mut self, work: impl FnOnce(&Opened) -> Fallible<T>) -> Result<T, StoreError> {
        let outcome = self.open().and_then(|opened| {
            let done = work(&opened)?;
            self.opened = Some(opened);
            Ok(done)
        });
        let outcome = outcome.map_err(|fault| match fault.in_file(&self.path) {
            // No write here conflicts with a file that is sound.
            StoreError::Refused(cause) => StoreError::Damaged { file: self.path.clone(), cause },
            error => error,
        });
        if matches!(outcome, Err(StoreError::Damaged { .. })) {
            _ = fs::rename(&self.path, with_suffix(&self.path, ".damaged"));
        }
        outcome
    }

    fn open(&mut self) -> Fallible<Opened> {
        let kept = self.opened.take().filter(|it| it.is_at(&self.path));
        let opened = kept.map_or_else(|| Opened::for_writing(&self.path), Ok)?;
        if let Some(job) = self.first_unissued {
            opened.db.execute("DELETE FROM readings WHERE job >= ?1", [job.0 as i64])?;
            opened.db.execute("DELETE FROM courses WHERE job >= ?1", [job.0 as i64])?;
            self.first_unissued = None;
        }
        Ok(opened)
    }
}

pub(super) fn begin(db: &Connection) -> Fallible<Transaction<'_>> {
    Ok(Transaction::new_unchecked(db, TransactionBehavior::Immediate)?)
}

fn insert(db: &Connection, measured: &Measured) -> Fallible<()> {
    let Measured { probe, reading, fresh_until, nodes } = measured;
    let (job, attempt, node) = key_of(probe);
    if reading.span > Span::ZERO {
        db.prepare_cached("INSERT OR REPLACE INTO readings VALUES (?1, ?2, ?3, ?4, 0, ?5, ?6)")?
            .execute((job, attempt, node, reading.at.0, fresh_until.0, encode_reading(reading)))?;
    }
    if matches!(probe, Probe::Job { .. }) {
        let record: Option<Vec<u8>> = db
            .prepare_cached(
                "SELECT record FROM courses WHERE job = ?1 AND attempt = ?2 AND node = ?3",
            )?
            .query_row((job, attempt, node), |row| row.get(0))
            .optional()?;
        // One that is damaged begins anew, and says how little of the run it covers.
        let mut course = record.and_then(|it| decode_course(&it).ok()).unwrap_or_default();
        course.nodes = *nodes;
        course.add(reading);
        db.prepare_cached("INSERT OR REPLACE INTO courses VALUES (?1, ?2, ?3, ?4, ?5)")?
            .execute((job, attempt, node, reading.at.0, encode_course(&course)))?;
    }
    Ok(())
}
