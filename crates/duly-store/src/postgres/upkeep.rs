//! PostgreSQL's side of restores, migrations and pruning.

use super::session::{LOCKS, PRUNING};
use super::{Database, Purpose, Session};
use crate::error::Fault;
use crate::tables::copy::copy;
use crate::tables::db::{Access, Db};
use crate::tables::journal;
use crate::tables::prune::{Cut, Pruned, Pruner};
use crate::{Batch, StoreError};

/// Nobody can take the lease until the transaction ends, and whoever had it is deposed.
const END_EPOCH: &str = "UPDATE lease SET epoch = epoch + 1, holder = NULL
    WHERE expires <= clock_timestamp() RETURNING epoch";

/// Copies a store into an empty database, in one transaction.
pub fn fill(from: &dyn Db, database: &Database, sequel: &Batch) -> Result<(), StoreError> {
    Session::unconnected(database, Purpose::Upkeep).run(|connection| {
        let to: &dyn Db = connection;
        to.transaction(Access::Write, || {
            let is_free = to.one(END_EPOCH, &[], |_| Ok(()))?.is_some();
            if journal::length(to)? > 0 {
                return Err(Fault::unusable(format!("{database} holds a store already")));
            }
            if !is_free {
                return Err(Fault::unusable(format!("a controller is running on {database}")));
            }
            copy(from, to, sequel)
        })
    })
}

pub fn prune(database: &Database, cut: Cut) -> Result<Pruned, StoreError> {
    // Unlike the session below, this makes no tables where there are none.
    Session::open(database, Purpose::Read)?;
    Session::unconnected(database, Purpose::Upkeep).run(|connection| {
        let db: &dyn Db = connection;
        let lock = format!("SELECT 1 WHERE pg_try_advisory_lock({LOCKS}, {PRUNING})");
        if db.one(&lock, &[], |_| Ok(()))?.is_none() {
            return Err(Fault::unusable("the store is being pruned already".into()));
        }
        let pruned = Pruner { db, take_turn: &|| Ok(()) }.prune(cut)?;
        connection.script(format!("SELECT pg_advisory_unlock({LOCKS}, {PRUNING})"))?;
        Ok(pruned)
    })
}
