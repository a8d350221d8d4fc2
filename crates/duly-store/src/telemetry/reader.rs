//! Reading the file of readings. No report fails for it: what is absent, damaged or of a newer
//! release is missing, and the writer is the one who complains.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use duly_core::telemetry::{Footprint, Probe, Reading};
use duly_core::{JobId, Time};
use rusqlite::Params;

use super::file::{self, Opened, key_of};
use super::{Telemetry, blend};
use crate::StoreError;
use crate::error::Fallible;
use crate::record::{decode_course, decode_reading};

/// Of one series. With more, the newest are given.
const MOST_READINGS: i64 = 100_000;

#[derive(Debug)]
pub(crate) struct StoredTelemetry {
    path: Option<PathBuf>,
    opened: RefCell<Option<Opened>>,
}

impl StoredTelemetry {
    pub fn new(dir: Option<&Path>) -> Self {
        let path = dir.and_then(|dir| std::path::absolute(file::path_in(dir)).ok());
        Self { path, opened: RefCell::new(None) }
    }

    fn records<T>(
        &self,
        query: &str,
        values: impl Params,
        decode: fn(&[u8]) -> Fallible<T>,
    ) -> Vec<T> {
        let Some(path) = &self.path else { return Vec::new() };
        let read = || -> Fallible<Vec<Vec<u8>>> {
            let kept = self.opened.take().filter(|it| it.is_at(path));
            let opened = kept.map_or_else(|| Opened::for_reading(path), Ok)?;
            let mut statement = opened.db.prepare_cached(query)?;
            let records =
                statement.query_map(values, |row| row.get(0))?.collect::<Result<_, _>>()?;
            drop(statement);
            self.opened.replace(Some(opened));
            Ok(records)
        };
        read().unwrap_or_default().iter().filter_map(|record| decode(record).ok()).collect()
    }
}

impl Telemetry for StoredTelemetry {
    fn series(&self, probe: &Probe, since: Time, until: Time) -> Result<Vec<Reading>, StoreError> {
        let query = "SELECT record FROM readings
            WHERE job = ?1 AND attempt = ?2 AND node = ?3 AND at_ms > ?4 AND at_ms <= ?5
            ORDER BY at_ms DESC LIMIT ?6";
        let (job, attempt, node) = key_of(probe);
        let values = (job, attempt, node, since.0, until.0, MOST_READINGS);
        let mut readings = self.records(query, values, decode_reading);
        readings.reverse();
        Ok(readings)
    }

    fn latest(&self, probe: &Probe, now: Time) -> Result<Option<Reading>, StoreError> {
        let query = "SELECT record FROM (
                SELECT record, fresh_until_ms FROM readings
                WHERE job = ?1 AND attempt = ?2 AND node = ?3 ORDER BY at_ms DESC LIMIT 1
            ) WHERE fresh_until_ms >= ?4";
        let (job, attempt, node) = key_of(probe);
        Ok(self.records(query, (job, attempt, node, now.0), decode_reading).pop())
    }

    fn footprint(&self, job: JobId, attempt: u32) -> Result<Option<Footprint>, StoreError> {
        let query = "SELECT record FROM courses WHERE job = ?1 AND attempt = ?2";
        Ok(blend::footprint(&self.records(query, (job.0 as i64, attempt), decode_course)))
    }
}
