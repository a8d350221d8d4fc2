//! The rows of finished jobs and of their earlier attempts.

use std::ops::ControlFlow;

use duly_core::{JobId, JobQuery, JobView, Status, Time};

use super::db::{Db, values};
use super::search::{self, Position};
use crate::error::{Fallible, Fault};
use crate::record::{self, Sharing};

/// The most rows that are put in order in memory, at 24 bytes each.
pub const MOST_SORTED: usize = 1_000_000;
const ROWS_READ_AT_ONCE: usize = 256;

/// A finished record's place in the order of history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub origin: u64,
    pub first_task: u32,
    pub id: u64,
}

impl Place {
    pub fn of(job: &JobView) -> Self {
        // Components are found as an array's tasks are.
        let offset = job.spec.part.map_or(0, |part| part.offset.into());
        Self {
            origin: job.submission().0,
            first_task: job.array.as_ref().and_then(|it| it.indexes.min()).unwrap_or(offset),
            id: job.id.0,
        }
    }
}

pub fn insert(db: &dyn Db, jobs: &[JobView]) -> Fallible<()> {
    const INSERT: &str = "INSERT INTO history
        (id, restarts, origin, first_task, last_task, ended_ms, uid, name, account, record)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)";
    for job in jobs {
        let refuse = |cause| Fault::refused(format!("job {} {cause}", job.id));
        let ending = job.ending().ok_or_else(|| refuse("has not finished"))?;
        let column = |id: JobId| i64::try_from(id.0).map_err(|_| refuse("has too large an id"));
        let tasks = job.array.as_ref().map(|array| &array.indexes);
        let Place { origin, first_task, .. } = Place::of(job);
        let record = record::encode_finished(job, ending);
        let row = values![
            column(job.id)?,
            job.restarts,
            column(JobId(origin))?,
            first_task,
            tasks.and_then(|tasks| tasks.max()).unwrap_or(first_task),
            ending.at.0,
            job.spec.owner.uid.0,
            search::key(&job.spec.name),
            job.spec.account.as_deref().map(search::key),
            &record[..],
        ];
        db.execute(INSERT, &row)?;
    }
    Ok(())
}

/// A row's place in the order of ends: its end, origin, first task, id and restarts.
#[derive(Clone, Copy)]
pub struct Ended([i64; 5]);

impl Ended {
    pub const BEFORE_ALL: Self = Self([i64::MIN; 5]);

    /// Its submission's, and its own.
    pub fn ids(self) -> [JobId; 2] {
        [self.0[1], self.0[3]].map(|id| JobId(id.cast_unsigned()))
    }

    pub fn delete(self, db: &dyn Db) -> Fallible<()> {
        db.execute(
            "DELETE FROM history WHERE id = ?1 AND restarts = ?2",
            &values![self.0[3], self.0[4]],
        )
    }
}

/// The next `count` of those that ended before the time.
pub fn ended_before(db: &dyn Db, before: Time, after: Ended, count: u64) -> Fallible<Vec<Ended>> {
    const SELECT: &str = "SELECT ended_ms, origin, first_task, id, restarts FROM history
        WHERE (ended_ms, origin, first_task, id, restarts) > (?1, ?2, ?3, ?4, ?5) AND ended_ms < ?6
        ORDER BY ended_ms, origin, first_task, id, restarts LIMIT ?7";
    let Ended([ended, origin, task, id, restarts]) = after;
    db.all(SELECT, &values![ended, origin, task, id, restarts, before.0, count], |row| {
        Ok(Ended([
            row.integer(0)?,
            row.integer(1)?,
            row.integer(2)?,
            row.integer(3)?,
            row.integer(4)?,
        ]))
    })
}

pub fn list(db: &dyn Db, query: &JobQuery, most_sorted: usize) -> Fallible<Vec<JobView>> {
    let mut jobs = Vec::new();
    each(db, query, most_sorted, |job| {
        jobs.push(job);
        ControlFlow::Continue(())
    })?;
    Ok(jobs)
}

/// No transaction is open while `visit` runs, so a slow reader never holds back a checkpoint.
/// That is safe because rows never change. One that retention takes meanwhile is left out.
pub fn each(
    db: &dyn Db,
    query: &JobQuery,
    most_sorted: usize,
    visit: impl FnMut(JobView) -> ControlFlow<()>,
) -> Fallible<()> {
    each_beyond(db, query, most_sorted, search::BEFORE_ALL, visit)
}

/// As `each`, for one page. It reads little of what lies before the place.
pub fn each_after(
    db: &dyn Db,
    query: &JobQuery,
    place: Place,
    visit: impl FnMut(JobView) -> ControlFlow<()>,
) -> Fallible<()> {
    const MOST_SORTED_FOR_A_PAGE: usize = 20_000;
    const LAST_ATTEMPT: u32 = u32::MAX;
    let column = |id| i64::try_from(id).unwrap_or(i64::MAX);
    let after = (column(place.origin), place.first_task, column(place.id), LAST_ATTEMPT);
    each_beyond(db, query, MOST_SORTED_FOR_A_PAGE, after, visit)
}

fn each_beyond(
    db: &dyn Db,
    query: &JobQuery,
    most_sorted: usize,
    mut after: Position,
    mut visit: impl FnMut(JobView) -> ControlFlow<()>,
) -> Fallible<()> {
    let Some(since) = query.ended_since else { return Ok(()) };
    let narrowed = search::narrow(db, &query.filter, since, most_sorted)?;
    let mut narrowed = narrowed
        .as_ref()
        .map(|found| found[found.partition_point(|it| *it <= after)..].chunks(ROWS_READ_AT_ONCE));
    let selector = query.filter.selector();
    let is_wanted = |job: &JobView| {
        query.submitted_until.is_none_or(|until| job.submitted <= until)
            && (query.earlier_attempts || job.status() != Status::Requeued)
    };
    let mut sharing = Sharing::default();
    loop {
        let positions = match &mut narrowed {
            Some(chunks) => chunks.next().unwrap_or_default().to_vec(),
            None => search::next_in_order(db, after, since, ROWS_READ_AT_ONCE)?,
        };
        match positions.last() {
            None => return Ok(()),
            Some(&last) if last > after => after = last,
            Some(_) => return Err(Fault::damaged("the index of history is out of order")),
        }
        let jobs = read(db, &positions, query.earlier_attempts, &mut sharing)?;
        let mut selected =
            jobs.into_iter().filter(is_wanted).filter_map(|job| selector.select(job));
        if selected.try_for_each(&mut visit).is_break() {
            return Ok(());
        }
    }
}

pub(super) fn read(
    db: &dyn Db,
    positions: &[Position],
    earlier_attempts: bool,
    sharing: &mut Sharing,
) -> Fallible<Vec<JobView>> {
    let mut wanted: Vec<_> = positions.iter().map(|&(_, _, id, restarts)| (id, restarts)).collect();
    let keys = |wanted: &[(i64, u32)]| -> Vec<_> {
        wanted.iter().map(|&(id, restarts)| values![id, restarts]).collect()
    };
    if !earlier_attempts {
        // A job that was requeued after its end has a last row that says nothing of that.
        let mut earlier = Vec::new();
        db.each_of(search::HAS_LATER, &keys(&wanted), |position, _| {
            earlier.push(wanted[position]);
            Ok(())
        })?;
        wanted.retain(|key| !earlier.contains(key));
    }
    let mut jobs = Vec::with_capacity(wanted.len());
    db.each_of(search::RECORD, &keys(&wanted), |position, row| {
        let (id, restarts) = wanted[position];
        let id = JobId(id.cast_unsigned());
        record::decode_finished(id, restarts, row.bytes(0)?, sharing).map(|job| jobs.push(job))
    })?;
    Ok(jobs)
}

#[cfg(test)]
mod tests {
    use duly_core::{JobFilter, Time};
    use rusqlite::Connection;

    use super::*;

    fn list(db: &dyn Db, since: Time, most_sorted: usize) -> Vec<JobView> {
        let query =
            JobQuery { ended_since: Some(since), earlier_attempts: true, ..JobQuery::default() };
        super::list(db, &query, most_sorted).unwrap()
    }

    #[test]
    fn a_query_too_wide_to_sort_gives_the_same_rows() {
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch(include_str!("../../tests/samples/format-1.sql")).unwrap();
        let samples = list(&db, Time::MIN, MOST_SORTED);
        let copies = samples.iter().cycle().zip(1_000..3_000);
        let copies: Vec<_> =
            copies.map(|(job, id)| JobView { id: JobId(id), ..job.clone() }).collect();
        insert(&db, &copies).unwrap();

        let latest = samples.iter().filter_map(|job| Some(job.ending()?.at)).max().unwrap();
        for (since, count) in [(Time::MIN, 2_017), (latest, 118)] {
            assert_eq!(search::narrow(&db, &JobFilter::default(), since, count - 1).unwrap(), None);
            let sorted = list(&db, since, count);
            assert_eq!(sorted.len(), count);
            assert!(list(&db, since, count - 1) == sorted);
        }
    }
}
