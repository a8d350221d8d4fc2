//! Who leads, by the database's clock. Each statement is a transaction of its own, so a controller
//! that is paused holds no lock.

use std::time::Duration;

use super::session::readable_format;
use super::{Database, Purpose, Session};
use crate::StoreError;
use crate::error::Fallible;
use crate::record::FORMAT;
use crate::tables::db::{Db, values};

const RECORD_MEMBER: &str = "INSERT INTO members (name, address, reads_format, seen)
    VALUES (convert_from(?1, 'UTF8'), convert_from(?2, 'UTF8'), ?3, clock_timestamp())
    ON CONFLICT (name) DO UPDATE
    SET address = excluded.address, reads_format = excluded.reads_format, seen = excluded.seen";
/// A controller that was taken out of service must not hold back the format for ever.
const FORGET_MEMBERS: &str = "DELETE FROM members WHERE seen < now() - interval '7 days'";
/// A new epoch is on disk before anybody hears of it.
const TAKE: &str = "UPDATE lease
    SET epoch = greatest(epoch + 1, ceil(extract(epoch FROM clock_timestamp()))::bigint),
        holder = convert_from(?1, 'UTF8'),
        expires = clock_timestamp() + ?2 * interval '1 millisecond'
    WHERE expires <= clock_timestamp() AND format <= ?3
    RETURNING epoch, set_config('synchronous_commit', 'on', true)";
const RENEW: &str = "UPDATE lease
    SET expires = clock_timestamp() + ?2 * interval '1 millisecond',
        format = greatest(format, (SELECT min(reads_format) FROM members))
    WHERE epoch = ?1 AND holder IS NOT NULL RETURNING epoch";
const RELEASE: &str = "UPDATE lease SET holder = NULL, expires = '-infinity' WHERE epoch = ?1";
const MEMBERS: &str = "SELECT name, address, reads_format,
        coalesce(name = holder AND expires > clock_timestamp(), false)::integer,
        greatest(0, extract(epoch FROM clock_timestamp() - seen) * 1000)::bigint
    FROM members, lease ORDER BY name";

/// A controller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub name: String,
    /// Where agents on other hosts reach it.
    pub address: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    pub member: Member,
    /// It holds a lease that has not run out.
    pub is_leader: bool,
    /// The newest.
    pub reads_format: u32,
    pub seen_ago: Duration,
}

/// One controller's hand on the lease. It connects at its first call, and makes the tables then.
#[derive(Debug)]
pub struct Lease {
    session: Session,
    member: Member,
    reads_format: u32,
}

impl Lease {
    pub fn new(database: &Database, member: Member) -> Self {
        let session = Session::unconnected(database, Purpose::Lease);
        Self { session, member, reads_format: FORMAT.into() }
    }

    /// As another release would hold it.
    pub fn reading_format(self, reads_format: u32) -> Self {
        Self { reads_format, ..self }
    }

    /// The new epoch, if the lease had run out or was released. It is more than any earlier one,
    /// and at least the database's time in seconds, so it also grows across a restore.
    pub fn try_take(&mut self, ttl: Duration) -> Result<Option<u64>, StoreError> {
        self.run(|db| {
            self.record_member(db)?;
            let values = values![&*self.member.name, millis(ttl), self.reads_format];
            match db.one(TAKE, &values, |row| row.count(0))? {
                Some(epoch) => Ok(Some(epoch)),
                None => readable_format(db, self.reads_format).map(|_| None),
            }
        })
    }

    /// Whether the epoch still stands. It does so after its time too, until somebody takes the
    /// lease. This also raises the format to the newest that every member reads.
    pub fn renew(&mut self, epoch: u64, ttl: Duration) -> Result<bool, StoreError> {
        self.run(|db| {
            self.record_member(db)?;
            db.execute(FORGET_MEMBERS, &[])?;
            Ok(db.one(RENEW, &values![epoch, millis(ttl)], |_| Ok(()))?.is_some())
        })
    }

    /// Ends the epoch, if it still stands, so that a standby need not wait.
    pub fn release(&mut self, epoch: u64) -> Result<(), StoreError> {
        self.run(|db| db.each(RELEASE, &values![epoch], |_| Ok(())))
    }

    /// The newest format that the leader may write.
    pub fn format(&self) -> Result<u32, StoreError> {
        self.run(|db| readable_format(db, self.reads_format))
    }

    /// All that tried to take or renew the lease within a week, by name.
    pub fn members(&self) -> Result<Vec<Standing>, StoreError> {
        list_members(&self.session)
    }

    fn record_member(&self, db: &dyn Db) -> Fallible<()> {
        let Member { name, address } = &self.member;
        db.execute(RECORD_MEMBER, &values![&**name, address.as_deref(), self.reads_format])
    }

    fn run<T>(&self, work: impl FnOnce(&dyn Db) -> Fallible<T>) -> Result<T, StoreError> {
        self.session.run(|db| work(db))
    }
}

impl Database {
    /// As [`Lease::members`], for one who is no controller. It too makes the tables.
    pub fn members(&self) -> Result<Vec<Standing>, StoreError> {
        list_members(&Session::unconnected(self, Purpose::Lease))
    }
}

fn list_members(session: &Session) -> Result<Vec<Standing>, StoreError> {
    session.run(|connection| {
        let db: &dyn Db = connection;
        db.all(MEMBERS, &[], |row| {
            let address = row.text(1).ok().map(str::to_owned);
            Ok(Standing {
                member: Member { name: row.text(0)?.to_owned(), address },
                reads_format: row.count(2)?,
                is_leader: row.integer(3)? == 1,
                seen_ago: Duration::from_millis(row.count(4)?),
            })
        })
    })
}

fn millis(ttl: Duration) -> u32 {
    ttl.as_millis().try_into().unwrap_or(u32::MAX)
}
