//! Old readings are blended into longer ones, and at last deleted. In a crowded file all ages are
//! halved together, so the newest keep their detail and footprints still outlast their series.

use std::collections::BTreeSet;

use duly_core::{Span, Time};
use rusqlite::Connection;

use super::blend::blend;
use super::file::Opened;
use super::writer::begin;
use crate::error::{Fallible, Fault};
use crate::record::{decode_reading, encode_reading};

/// For each level, how long its rows are kept, and the stretches into which they are then blended.
const LEVELS: [(Span, Option<Span>); 3] = [
    (Span::minutes(120), Some(Span::minutes(5))),
    (Span::days(2), Some(Span::minutes(60))),
    (Span::days(30), None),
];
const FOOTPRINTS_KEPT: Span = Span::days(400);
/// For one step, of each kind.
const ROWS_AT_ONCE: i64 = 128;
/// Until there have been so many halvings, the readings of this last while are left as they are.
const RECENT: (u32, Span) = (13, Span::minutes(10));
/// After so many, every age is nothing.
const MOST_HALVINGS: u32 = 40;

pub(super) fn make_room(opened: &Opened, now: Time, most_pages: i64) -> Fallible<()> {
    let mut halvings = 0;
    while halvings <= MOST_HALVINGS
        && opened.number("page_count")? - opened.number("freelist_count")? > most_pages
    {
        halvings += u32::from(!step(&opened.db, now, halvings)?);
    }
    Ok(())
}

/// Returns whether it found anything to do.
pub(super) fn step(db: &Connection, now: Time, halvings: u32) -> Fallible<bool> {
    // The last also takes what is dated in the future, after the clock has been set back.
    let cutoff = |kept: Span| match halvings {
        MOST_HALVINGS => i64::MAX,
        _ if halvings < RECENT.0 => (now - Span(kept.0 >> halvings).max(RECENT.1)).0,
        _ => (now - Span(kept.0 >> halvings)).0,
    };
    let writing = begin(db)?;
    let mut has_worked = false;
    for (level, (kept, stretch)) in (0..).zip(LEVELS) {
        has_worked |= thin(&writing, level, cutoff(kept), stretch)?;
    }
    let delete = "DELETE FROM courses WHERE (job, attempt, node) IN
        (SELECT job, attempt, node FROM courses WHERE at_ms < ?1 ORDER BY at_ms LIMIT ?2)";
    has_worked |= db.prepare_cached(delete)?.execute((cutoff(FOOTPRINTS_KEPT), ROWS_AT_ONCE))? > 0;
    writing.commit()?;
    Ok(has_worked)
}

fn thin(db: &Connection, level: i64, cutoff: i64, stretch: Option<Span>) -> Fallible<bool> {
    let oldest = "SELECT job, attempt, node, at_ms FROM readings
        WHERE level = ?1 AND at_ms < ?2 ORDER BY at_ms LIMIT ?3";
    let oldest: Vec<(i64, u32, String, i64)> = db
        .prepare_cached(oldest)?
        .query_map((level, cutoff, ROWS_AT_ONCE), |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    let take = "DELETE FROM readings
        WHERE job = ?1 AND attempt = ?2 AND node = ?3 AND at_ms BETWEEN ?4 AND ?5
        RETURNING level, at_ms, record";
    let mut take = db.prepare_cached(take)?;
    let mut put =
        db.prepare_cached("INSERT INTO readings VALUES (?1, ?2, ?3, ?4, ?5, NULL, ?6)")?;
    let mut done = BTreeSet::new();
    for (job, attempt, node, at) in &oldest {
        // Stretches lie on the clock's grid, so that series can be set side by side.
        let length = stretch.map_or(1, |it| it.0);
        let first = at.saturating_sub(at.rem_euclid(length));
        if !done.insert((job, attempt, node, first)) {
            continue;
        }
        let last = first.saturating_add(length - 1).min(cutoff.saturating_sub(1));
        let records: Vec<(i64, i64, Vec<u8>)> = take
            .query_map((job, attempt, node, first, last), |row| row.try_into())?
            .collect::<Result<_, _>>()?;
        // It would be named again without end.
        if records.iter().all(|it| (it.0, it.1) != (level, *at)) {
            return Err(Fault::damaged("its index names a reading that is not there"));
        }
        let readings = Vec::from_iter(records.iter().filter_map(|it| decode_reading(&it.2).ok()));
        if stretch.is_some() && !readings.is_empty() {
            let reading = blend(&readings);
            put.execute((job, attempt, node, reading.at.0, level + 1, encode_reading(&reading)))?;
        }
    }
    Ok(!oldest.is_empty())
}
