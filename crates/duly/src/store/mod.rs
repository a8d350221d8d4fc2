//! `duly store`: backups, restores, the move to PostgreSQL, and pruning.

mod restore;

use std::path::PathBuf;
use std::time::Duration;

use duly_core::Time;
use duly_slurm::syntax::parse_past_time;
use duly_store::upkeep::{self, Pruned, Scripts};
use duly_store::{Database, Location, Recovered, Standing, StoreError};
use duly_wire::Layout;
use jiff::tz::TimeZone;
use serde_json::json;

use crate::error::{Error, Result};
use crate::slurm::session;
use crate::terminal::{print, shell_word};

/// A standby asks for the lease several times a second.
const GONE_AFTER: Duration = Duration::from_secs(10);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy the store, running or not, to a new file
    Backup {
        file: PathBuf,
        #[command(flatten)]
        place: Place,
    },
    /// Make a store from a backup, in a directory or a database that has none
    ///
    /// Job ids go on beyond those that were given out since, revoked hosts stay revoked, and jobs
    /// that have run since do not run again, as far as the store that it replaces can still be read.
    Restore(restore::Arguments),
    /// Move a stopped controller's store from SQLite to an empty PostgreSQL database
    Migrate {
        /// The database, as postgres://USER@HOST/NAME
        #[arg(long, value_name = "URL")]
        to: String,
    },
    /// Show the controllers that share a PostgreSQL store, and which of them leads
    Controllers {
        /// Print them as JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        place: Place,
    },
    /// Delete old journal entries, and keep accounting, manifests and the ledger
    ///
    /// It cannot be undone. Afterwards audits, sreport and `duly verify` reach back only to that time.
    Prune {
        /// A time in the past, such as 2026-01-01 or now-90days
        #[arg(long, value_name = "TIME")]
        before: String,
        /// Also delete the scripts and environments of the jobs that had ended, which then cannot run again
        #[arg(long)]
        scripts: bool,
        #[command(flatten)]
        place: Place,
    },
}

#[derive(clap::Args)]
pub struct Place {
    /// A PostgreSQL database [default: the store that DIR holds or names]
    #[arg(long, value_name = "URL")]
    store: Option<String>,
}

impl Place {
    /// The URL is not left to `clap`, whose complaint would show its password.
    fn find(&self, layout: &Layout) -> Result<Location> {
        Ok(match &self.store {
            Some(url) => Location::Postgres(Database::parse(url)?),
            None => Location::of(&layout.store())?,
        })
    }
}

pub fn run(layout: &Layout, command: Command) -> Result<()> {
    print(&match command {
        Command::Backup { file, place } => {
            let copied = upkeep::backup(&place.find(layout)?, &file).map_err(explain)?;
            format!("Backed up {} to {}.\n", describe(&copied), shell_word(&file))
        }
        Command::Restore(arguments) => restore::run(layout, arguments)?,
        Command::Migrate { to } => {
            let database = Database::parse(&to)?;
            let old = upkeep::migrate(&layout.store(), &database).map_err(explain)?;
            format!("The store is now {database}. The old one is kept as {}.\n", shell_word(&old))
        }
        Command::Controllers { json, place } => controllers(&place.find(layout)?, json)?,
        Command::Prune { before, scripts, place } => {
            let scripts = if scripts { Scripts::Delete } else { Scripts::Keep };
            prune(&place.find(layout)?, &before, scripts)?
        }
    })
}

fn controllers(location: &Location, as_json: bool) -> Result<String> {
    let Location::Postgres(database) = location else {
        return Err(Error::new(format!(
            "{location} names no PostgreSQL store, so it has no standbys"
        ))
        .hint("name the controller's directory with --dir, or the database with --store"));
    };
    let all = database.members()?;
    let role = |it: &Standing| match it.is_leader {
        true => "leader",
        false if it.seen_ago < GONE_AFTER => "standby",
        false => "gone",
    };
    if as_json {
        let each = |it: &Standing| {
            json!({
                "name": it.member.name,
                "role": role(it),
                "address": it.member.address,
                "seen_ago_s": it.seen_ago.as_secs(),
                "reads_format": it.reads_format,
            })
        };
        return Ok(format!(
            "{:#}\n",
            json!({"controllers": all.iter().map(each).collect::<Vec<_>>()})
        ));
    }
    let line = |it: &Standing| {
        let address = it.member.address.as_ref().map(|it| format!(" at {it}")).unwrap_or_default();
        let (name, ago, format) = (&it.member.name, it.seen_ago.as_secs(), it.reads_format);
        format!("{:<8} {name}{address}, seen {ago}s ago, reads format {format}\n", role(it))
    };
    Ok(all.iter().map(line).collect())
}

fn prune(location: &Location, text: &str, scripts: Scripts) -> Result<String> {
    let now = session::now();
    let before = parse_past_time(text, now, &TimeZone::system())
        .map_err(|_| Error::new(format!("{text:?} is not a time")))
        .map_err(|error| error.hint("write a date, such as 2026-01-01, or now-90days"))?;
    if before > now {
        return Err(Error::new(format!("{text:?} is in the future")));
    }
    let Pruned { horizon, entries, blobs, .. } =
        upkeep::prune(location, before, scripts).map_err(explain)?;
    let blobs = match scripts {
        Scripts::Keep => String::new(),
        Scripts::Delete => format!(" and {blobs} scripts or environments"),
    };
    Ok(match horizon {
        None => "Nothing in the journal is that old.\n".into(),
        Some(horizon) => format!(
            "Pruned {entries} journal entries{blobs}. The journal is whole from {horizon}.\n"
        ),
    })
}

fn describe(Recovered { state, length, .. }: &Recovered) -> String {
    format!("the cluster as of journal entry {length} ({})", stamp(state.now()))
}

fn stamp(time: Time) -> jiff::Timestamp {
    jiff::Timestamp::from_second(time.as_seconds()).unwrap_or_default()
}

fn explain(error: StoreError) -> Error {
    let hint = match error {
        StoreError::InUse => "stop the controller first; running jobs go on without it",
        StoreError::Absent { .. } => "name the controller's directory with --dir",
        _ => return error.into(),
    };
    Error::new(error).hint(hint)
}
