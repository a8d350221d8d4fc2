//! Several controllers in one directory, on a PostgreSQL store.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use duly_store::{Database, Location};
use duly_wire::Layout;

use super::daemon::{Daemon, start_controller};
use crate::error::{Error, OnFile, Result};

/// Several leases, and time to load a large state.
const TAKEOVER_WITHIN: Duration = Duration::from_secs(30);
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

/// Remembers the store and the count that were asked for, so that a bare `duly up` restores them.
pub fn choose(layout: &Layout, url: Option<&str>, count: Option<u32>) -> Result<()> {
    if let Some(url) = url {
        let database = Database::parse(url)?;
        let is_running =
            Daemon::controller(layout).is_some() || !Daemon::controllers(layout).is_empty();
        if is_running && Location::of(&layout.store())? != Location::Postgres(database.clone()) {
            return Err(Error::new("the cluster is running on another store")
                .hint("`duly down` stops it, and `duly store migrate` moves it"));
        }
        // A mistyped address must not be remembered.
        database.members()?;
        Location::record(&layout.store(), &database)?;
    }
    match (count, Location::of(&layout.store())?) {
        (Some(2..), Location::Dir(_)) => Err(Error::new("a standby needs a PostgreSQL store")
            .hint("name one with --store postgres://USER@HOST/DATABASE")),
        (Some(count), Location::Postgres(_)) => {
            let file = count_file(layout);
            fs::write(&file, format!("{count}\n")).cannot("write", &file)
        }
        _ => Ok(()),
    }
}

fn count_file(layout: &Layout) -> PathBuf {
    layout.store().join("controllers")
}

/// While any controller lives, one of them soon leads.
pub fn await_leader(layout: &Layout) -> Result<Option<Daemon>> {
    let began = Instant::now();
    loop {
        let leader = Daemon::controller(layout);
        if leader.is_some() || Daemon::controllers(layout).is_empty() {
            return Ok(leader);
        }
        if began.elapsed() > TAKEOVER_WITHIN {
            return Err(Error::new("controllers are running here, and none has taken the lead")
                .hint(format!("see the logs in {}", layout.logs().display())));
        }
        thread::sleep(BETWEEN_LOOKS);
    }
}

/// Starts or stops standbys until there are as many as were asked for. Returns how many it started.
pub fn keep_count(layout: &Layout, program: &Path) -> Result<usize> {
    let text = fs::read_to_string(count_file(layout)).unwrap_or_default();
    let wanted = text.trim().parse::<usize>().unwrap_or(1).saturating_sub(1);
    let standbys = running(layout);
    stop(standbys.get(wanted..).unwrap_or_default())?;
    let missing = wanted.saturating_sub(standbys.len());
    (0..missing).try_for_each(|_| start_controller(layout, program, &[OsStr::new("--defer")]))?;
    Ok(missing)
}

pub fn running(layout: &Layout) -> Vec<Daemon> {
    let (leader, mut all) = (Daemon::controller(layout), Daemon::controllers(layout));
    all.retain(|it| leader.as_ref().is_none_or(|leader| !leader.is(it)));
    all
}

pub fn stop(standbys: &[Daemon]) -> Result<()> {
    standbys.iter().for_each(Daemon::terminate);
    match standbys.iter().all(Daemon::await_exit) {
        true => Ok(()),
        false => Err(Error::new("a standby controller has not stopped")),
    }
}
