//! Finding, from indexes alone, the rows of history that a query may select.

use std::collections::BTreeMap;

use duly_core::{JobFilter, Name, Time};

use super::db::{Db, Row, Value, values};
use crate::error::Fallible;

/// A row's place in the order of reports: its origin, its first task, its id and its restarts.
pub(super) type Position = (i64, u32, i64, u32);

pub(super) const BEFORE_ALL: Position = (i64::MIN, 0, 0, 0);

/// PostgreSQL takes no `INDEXED BY`. The order in these two leaves it only the right index.
const BY_ID: &str = "SELECT origin, first_task, id, restarts FROM history
    WHERE id = ?1 AND ended_ms >= ?2 ORDER BY restarts";
const BY_ARRAY: &str = "SELECT origin, first_task, id, restarts FROM history
    INDEXED BY history_by_origin
    WHERE origin = ?1 AND ended_ms >= ?2 AND last_task >= ?3 AND first_task <= ?4
    ORDER BY first_task";
const BY_END: &str = "SELECT origin, first_task, id, restarts FROM history
    INDEXED BY history_by_end WHERE ended_ms >= ?1 LIMIT ?2";
const BY_USER: &str = "SELECT origin, first_task, id, restarts FROM history
    INDEXED BY history_by_user WHERE uid = ?1 AND ended_ms >= ?2 LIMIT ?3";
const BY_NAME: &str = "SELECT origin, first_task, id, restarts FROM history
    INDEXED BY history_by_name WHERE name = ?1 AND ended_ms >= ?2 LIMIT ?3";
const BY_ACCOUNT: &str = "SELECT origin, first_task, id, restarts FROM history
    INDEXED BY history_by_account WHERE account = ?1 AND ended_ms >= ?2 LIMIT ?3";
const IN_ORDER: &str = "SELECT origin, first_task, id, restarts FROM history
    INDEXED BY history_by_origin
    WHERE (origin, first_task, id, restarts) > (?1, ?2, ?3, ?4) AND ended_ms >= ?5
    ORDER BY origin, first_task, id, restarts LIMIT ?6";
pub(super) const RECORD: &str = "SELECT record FROM history WHERE id = ?1 AND restarts = ?2";
pub(super) const HAS_LATER: &str = "SELECT 1 FROM history WHERE id = ?1 AND restarts > ?2 LIMIT 1";

/// What the indexes hold of a name. PostgreSQL cannot index a long one.
pub(super) fn key(name: &str) -> &str {
    const MOST_BYTES: usize = 1024;
    (0..=name.len().min(MOST_BYTES)).rev().find_map(|end| name.get(..end)).unwrap_or_default()
}

/// The candidates from whichever index gives the fewest, in order. There is no answer if each gives
/// more than `most`: so wide a query is better served by [`next_in_order`].
pub(super) fn narrow(
    db: &dyn Db,
    filter: &JobFilter,
    since: Time,
    most: usize,
) -> Fallible<Option<Vec<Position>>> {
    let found = if filter.jobs.is_empty() {
        by_attributes(db, filter, since, most)?
    } else {
        Some(by_ids(db, filter, since)?)
    };
    Ok(found.map(|mut found| {
        found.sort_unstable();
        found.dedup();
        found
    }))
}

pub(super) fn next_in_order(
    db: &dyn Db,
    (origin, first_task, id, restarts): Position,
    since: Time,
    count: usize,
) -> Fallible<Vec<Position>> {
    db.all(IN_ORDER, &values![origin, first_task, id, restarts, since.0, count as u64], position)
}

fn by_ids(db: &dyn Db, filter: &JobFilter, since: Time) -> Fallible<Vec<Position>> {
    // Each id is looked up once, for the span of all the tasks that are named with it.
    let mut spans = BTreeMap::new();
    for job in &filter.jobs {
        let Ok(id) = i64::try_from(job.id.0) else { continue };
        let (low, high) = match &job.tasks {
            Some(tasks) => (tasks.min().unwrap_or(u32::MAX), tasks.max().unwrap_or(0)),
            None => (0, u32::MAX),
        };
        let span = spans.entry(id).or_insert((low, high));
        *span = (low.min(span.0), high.max(span.1));
    }
    let ids: Vec<_> = spans.keys().map(|id| values![*id, since.0]).collect();
    let arrays = spans.iter().map(|(id, (low, high))| values![*id, since.0, *low, *high]);
    let mut found = Vec::new();
    let mut keep = |_, row: Row<'_>| position(row).map(|it| found.push(it));
    db.each_of(BY_ID, &ids, &mut keep)?;
    db.each_of(BY_ARRAY, &arrays.collect::<Vec<_>>(), &mut keep)?;
    Ok(found)
}

fn by_attributes(
    db: &dyn Db,
    filter: &JobFilter,
    since: Time,
    most: usize,
) -> Fallible<Option<Vec<Position>>> {
    let mut fewest = Fewest { db, since, limit: most.saturating_add(1), found: None };
    fewest.consider(BY_USER, filter.users.iter().map(|uid| uid.0).collect())?;
    fewest.consider(BY_NAME, texts(&filter.names))?;
    fewest.consider(BY_ACCOUNT, texts(&filter.accounts))?;
    if filter.users.is_empty() && filter.names.is_empty() && filter.accounts.is_empty() {
        fewest.offer(db.all(BY_END, &values![since.0, fewest.limit as u64], position)?);
    }
    Ok(fewest.found)
}

fn texts(names: &[Name]) -> Vec<&str> {
    names.iter().map(|name| key(name)).collect()
}

struct Fewest<'a> {
    db: &'a dyn Db,
    since: Time,
    /// A search that finds this many is given up.
    limit: usize,
    found: Option<Vec<Position>>,
}

impl Fewest<'_> {
    fn consider<'v, T: Ord>(&mut self, sql: &str, mut values: Vec<T>) -> Fallible<()>
    where
        Value<'v>: From<T>,
    {
        if values.is_empty() {
            return Ok(());
        }
        values.sort_unstable();
        values.dedup();
        let mut found = Vec::new();
        for value in values {
            let room = Value::Integer((self.limit - found.len()) as i64);
            let values = [Value::from(value), Value::Integer(self.since.0), room];
            found.extend(self.db.all(sql, &values, position)?);
        }
        self.offer(found);
        Ok(())
    }

    fn offer(&mut self, found: Vec<Position>) {
        if found.len() < self.limit {
            self.limit = found.len();
            self.found = Some(found);
        }
    }
}

pub(super) fn position(row: Row<'_>) -> Fallible<Position> {
    Ok((row.integer(0)?, row.count(1)?, row.integer(2)?, row.count(3)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_query_scans_a_table_or_sorts() {
        let db = rusqlite::Connection::open_in_memory().unwrap();
        db.execute_batch(include_str!("schema.sql")).unwrap();
        let expected = [
            (BY_ID, "INDEX sqlite_autoindex_history_1 (id=?)"),
            (RECORD, "INDEX sqlite_autoindex_history_1 (id=? AND restarts=?)"),
            (HAS_LATER, "COVERING INDEX sqlite_autoindex_history_1 (id=? AND restarts>?)"),
            (BY_ARRAY, "COVERING INDEX history_by_origin (origin=? AND first_task<?)"),
            (BY_END, "COVERING INDEX history_by_end (ended_ms>?)"),
            (BY_USER, "COVERING INDEX history_by_user (uid=? AND ended_ms>?)"),
            (BY_NAME, "COVERING INDEX history_by_name (name=? AND ended_ms>?)"),
            (BY_ACCOUNT, "COVERING INDEX history_by_account (account=? AND ended_ms>?)"),
            (
                IN_ORDER,
                "COVERING INDEX history_by_origin ((origin,first_task,id,restarts)>(?,?,?,?))",
            ),
        ];
        for (sql, access) in expected {
            let mut explain = db.prepare(&format!("EXPLAIN QUERY PLAN {sql}")).unwrap();
            let steps = explain.raw_query().mapped(|row| row.get("detail"));
            let steps: Vec<String> = steps.map(Result::unwrap).collect();
            assert_eq!(steps, [format!("SEARCH history USING {access}")], "{sql}");
        }
    }
}
