//! History from its end, with one row for each job or array.

use duly_core::{JobId, JobView, Uid};

use super::db::{Db, Value, values};
use super::{finished, search};
use crate::error::Fallible;
use crate::record::Sharing;

/// A large array's other rows are skipped, and not read.
const ROWS_AT_ONCE: u32 = 64;

const LAST_ROWS: &str = "SELECT origin, first_task, id, restarts FROM history
    INDEXED BY history_by_origin WHERE origin < ?1
    ORDER BY origin DESC, first_task DESC, id DESC, restarts DESC LIMIT ?2";
const OF_USER: &str = "SELECT DISTINCT origin FROM history
    INDEXED BY history_by_user WHERE uid = ?1 AND origin < ?2 ORDER BY origin DESC LIMIT ?3";
const OF_NAME: &str = "SELECT DISTINCT origin FROM history
    INDEXED BY history_by_name WHERE name = ?1 AND origin < ?2 ORDER BY origin DESC LIMIT ?3";

/// The jobs that an index of history can pick out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Among<'a> {
    All,
    OwnedBy(Uid),
    Named(&'a str),
}

pub fn list(db: &dyn Db, among: Among, before: JobId, count: usize) -> Fallible<Vec<JobView>> {
    let mut before = i64::try_from(before.0).unwrap_or(i64::MAX);
    let last_rows =
        |before: i64, count: u32| db.all(LAST_ROWS, &values![before, count], search::position);
    let mut positions = Vec::new();
    let index = match among {
        Among::All => None,
        Among::OwnedBy(uid) => Some((OF_USER, Value::from(uid.0))),
        Among::Named(name) => Some((OF_NAME, Value::from(search::key(name)))),
    };
    if let Some((sql, key)) = index {
        let values = [key, Value::from(before), Value::from(count as u64)];
        for origin in db.all(sql, &values, |row| row.integer(0))? {
            positions.extend(last_rows(origin + 1, 1)?);
        }
    }
    while index.is_none() && positions.len() < count {
        let mut rows = last_rows(before, ROWS_AT_ONCE)?;
        rows.dedup_by_key(|row| row.0);
        match rows.last() {
            Some(last) if last.0 < before => before = last.0,
            _ => break,
        }
        positions.extend(rows);
    }
    positions.truncate(count);
    finished::read(db, &positions, true, &mut Sharing::default())
}
