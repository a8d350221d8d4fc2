//! A controller among several on one database. It follows the journal until the lease falls to it,
//! leads until it loses that, and then follows again.

mod keeper;
mod seat;
mod standby;
mod termination;

use std::thread;
use std::time::Duration;

use duly_store::{Database, Lease, Location, Member, PostgresStore, StoreError};
use duly_wire::Fault;

use super::term::{self, End};
use super::{ControllerError, Options, SNAPSHOT_INTERVAL, Web, now};
use crate::{Engine, EngineError};
use keeper::Keeper;
pub use seat::MAX_SEATS;
use seat::Seat;
use standby::Standby;
use termination::Termination;

/// A dead leader is replaced this long after it last renewed, by the database's clock.
const LEASE: Duration = Duration::from_secs(3);
const AFTER_FALSE_START: Duration = Duration::from_millis(200);

pub(super) fn run(
    database: &Database,
    mut options: Options,
    on_ready: impl FnOnce(),
) -> Result<(), ControllerError> {
    let seat = Seat::take(&options.layout)?;
    let address = options.listening.as_ref().map(|it| it.advertised.join(","));
    let member = Member { name: seat.name.clone(), address };
    let mut lease = Lease::new(database, member);
    if !options.awaits_store {
        lease.members()?;
    }
    let termination = Termination::listen()?;
    let web = Web::start(&options);
    let _own_port = web.as_ref().and_then(Web::stand_by);
    let mut on_ready = Some(on_ready);
    let mut say_ready = || on_ready.take().into_iter().for_each(|say| say());
    loop {
        let mut standby = Standby::new(Location::Postgres(database.clone()));
        let defers = options.defers;
        let stands_by = || {
            if !std::mem::replace(&mut options.keep_stored_setup, true) {
                tracing::info!("another controller leads, so --config is not applied");
            }
            say_ready();
        };
        let turn = standby.await_turn(&mut lease, defers, &termination, stands_by)?;
        let Some(epoch) = turn else { return Ok(()) };
        tracing::info!("{} leads, in epoch {epoch}", seat.name);
        let keeper = Keeper::start(lease, epoch, &options, termination.clone())?;
        let mut is_set_up = false;
        let lead = || {
            let store = PostgresStore::open(database, epoch)?;
            let mut engine =
                Engine::succeed(store, standby.finish()?, epoch, now(), SNAPSHOT_INTERVAL);
            term::set_up(&mut engine, &options)?;
            is_set_up = true;
            term::serve(engine, options.clone(), keeper.tenure(), web.as_ref(), || {
                keeper.mind_socket();
                say_ready();
            })
        };
        let end = lead();
        lease = keeper.resign()?;
        match end {
            Ok(End::Stopped) => return Ok(()),
            Ok(End::Replaced) => tracing::warn!("{} no longer leads", seat.name),
            Ok(End::Alone) => {
                tracing::warn!("no node reaches {}, so it leaves the lead to a standby", seat.name);
                thread::sleep(LEASE);
            }
            Err(error) if is_passing(&error) => {
                tracing::warn!("the lead is given up: {error}");
                thread::sleep(AFTER_FALSE_START);
            }
            Err(error) => return Err(error),
        }
        // Until then this is still its start, and the lease that it finds taken may be its own.
        if is_set_up {
            (options.keep_stored_setup, options.defers) = (true, true);
        }
    }
}

/// Whether the database went away, or another took over, as the term began.
fn is_passing(error: &ControllerError) -> bool {
    match error {
        ControllerError::Store(error) | ControllerError::Engine(EngineError::Store(error)) => {
            matches!(error, StoreError::Away(_) | StoreError::Deposed)
        }
        ControllerError::Unrecorded(fault) => {
            matches!(fault, Fault::Unavailable(_) | Fault::Storage(_) | Fault::DatabaseAway(_))
        }
        _ => false,
    }
}
