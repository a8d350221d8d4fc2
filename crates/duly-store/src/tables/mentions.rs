//! The indexes of the journal: entries by subject, and promises by time.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{Entry, Fact, JobId, Name, Subject, Time};

use super::db::{Db, Row, values};
use crate::error::Fallible;
use crate::mention::{self, Topic};

/// Of a job's slots, and of its forecasts, only so many of the first and the last are found.
/// Of findings, only the last are.
const FIRST_FOUND: i64 = 100;
const LAST_FOUND: i64 = 400;
/// The topic of a new configuration, which is filed in block 0.
const CONFIGURATION: i64 = 0;

const FIRST: &str = "SELECT seq FROM mentions
    WHERE block = ?1 AND topic = ?2 AND (members & ?3) != 0 AND seq <= ?4
    ORDER BY seq LIMIT ?5";
const LAST: &str = "SELECT seq FROM mentions
    WHERE block = ?1 AND topic = ?2 AND (members & ?3) != 0 AND seq <= ?4
    ORDER BY seq DESC LIMIT ?5";

/// Its block, and its bit there.
fn place(job: JobId) -> (i64, i64) {
    ((job.0 >> 6).cast_signed(), 1 << (job.0 & 63))
}

/// The members of each block and topic, and the reservations.
fn of(entry: &Entry) -> (BTreeMap<(i64, i64), i64>, Vec<Name>) {
    let (mut blocks, mut names) = (BTreeMap::new(), Vec::new());
    mention::each(entry, |topic, subject| match subject {
        Subject::Job(job) => {
            let (block, bit) = place(job);
            *blocks.entry((block, topic as i64)).or_default() |= bit;
        }
        Subject::Reservation(name) => names.push(name),
    });
    if entry.facts.iter().any(|fact| matches!(fact, Fact::Configured(_))) {
        blocks.insert((0, CONFIGURATION), 1);
    }
    (blocks, names)
}

pub fn insert(db: &dyn Db, seq: u64, entry: &Entry) -> Fallible<()> {
    let (blocks, names) = of(entry);
    for ((block, topic), members) in blocks {
        let insert = "INSERT INTO mentions (block, topic, seq, members) VALUES (?1, ?2, ?3, ?4)";
        db.execute(insert, &values![block, topic, seq, members])?;
    }
    for name in names {
        db.execute(
            "INSERT INTO reservation_mentions (name, seq) VALUES (?1, ?2) ON CONFLICT DO NOTHING",
            &values![&*name, seq],
        )?;
    }
    for (by, subject) in mention::promises(entry) {
        let (job, reservation) = match &subject {
            Subject::Job(job) => (job.0, ""),
            Subject::Reservation(name) => (0, &**name),
        };
        db.execute(
            "INSERT INTO promises (by_ms, job, reservation, seq) VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT DO NOTHING",
            &values![by.0, job, reservation, seq],
        )?;
    }
    Ok(())
}

/// For an entry that has no promise and no reservation.
pub fn delete(db: &dyn Db, seq: u64, entry: &Entry) -> Fallible<()> {
    let delete = "DELETE FROM mentions WHERE block = ?1 AND topic = ?2 AND seq = ?3";
    let mut rows = of(entry).0.into_keys();
    rows.try_for_each(|(block, topic)| db.execute(delete, &values![block, topic, seq]))
}

/// In order, the numbers up to `length` of the entries about any of the subjects.
pub fn find(
    db: &dyn Db,
    subjects: &[Subject],
    topics: &[Topic],
    length: u64,
) -> Fallible<Vec<u64>> {
    let (mut blocks, mut names) = (BTreeMap::<_, i64>::new(), Vec::new());
    for subject in subjects {
        match subject {
            Subject::Job(job) => {
                let (block, bit) = place(*job);
                *blocks.entry(block).or_default() |= bit;
            }
            Subject::Reservation(name) => names.push(values![&**name, length]),
        }
    }
    let (mut firsts, mut lasts) = (Vec::new(), Vec::new());
    for (block, members) in blocks {
        for topic in topics {
            let taking = |most: i64| values![block, *topic as i64, members, length, most];
            match topic {
                Topic::Course => firsts.push(taking(i64::MAX)),
                Topic::Anomaly => lasts.push(taking(LAST_FOUND)),
                Topic::Slot | Topic::Forecast => {
                    firsts.push(taking(FIRST_FOUND));
                    lasts.push(taking(LAST_FOUND));
                }
            }
        }
    }
    let mut found = BTreeSet::new();
    let mut keep = |_, row: Row<'_>| row.count::<u64>(0).map(|seq| _ = found.insert(seq));
    let by_name = "SELECT seq FROM reservation_mentions WHERE name = ?1 AND seq <= ?2";
    db.each_of(by_name, &names, &mut keep)?;
    db.each_of(FIRST, &firsts, &mut keep)?;
    db.each_of(LAST, &lasts, &mut keep)?;
    Ok(found.into_iter().collect())
}

/// The number of the last entry, up to `length`, that configured the cluster.
pub fn configuration(db: &dyn Db, length: u64) -> Fallible<Option<u64>> {
    db.one(LAST, &values![0_i64, CONFIGURATION, 1_i64, length, 1_i64], |row| row.count(0))
}

pub fn promised(db: &dyn Db, since: Time, until: Time, length: u64) -> Fallible<Vec<Subject>> {
    let select =
        "SELECT job, reservation FROM promises WHERE by_ms >= ?1 AND by_ms < ?2 AND seq <= ?3";
    let mut found = db.all(select, &values![since.0, until.0, length], |row| {
        Ok(match row.text(1)? {
            "" => Subject::Job(JobId(row.count(0)?)),
            name => Subject::Reservation(name.into()),
        })
    })?;
    found.sort_unstable();
    found.dedup();
    Ok(found)
}
