//! `duly store restore`.

use std::path::PathBuf;

use duly_controller::{JOB_ID_GAP, Predecessor, Restoration, Restored};
use duly_core::JobId;
use duly_slurm::syntax::fold_hosts;
use duly_store::{Database, Location};
use duly_wire::Layout;

use super::{Place, describe, explain, stamp};
use crate::error::Result;
use crate::terminal::say_notes;

#[derive(clap::Args)]
pub struct Arguments {
    file: PathBuf,
    #[command(flatten)]
    place: Place,
    /// The store that the cluster last ran on, which is only read [default: the one that DIR holds
    /// or names if --store is another, or else DIR/store.old]
    #[arg(long, value_name = "PATH|URL")]
    replaces: Option<String>,
    /// The id of the next job [default: the replaced store's, or else a million past the backup's]
    #[arg(long, value_name = "ID")]
    next_job_id: Option<u64>,
}

pub fn run(layout: &Layout, arguments: Arguments) -> Result<String> {
    let Arguments { file, place, replaces, next_job_id } = arguments;
    let store = place.find(layout)?;
    let replaced = match &replaces {
        Some(url) if url.contains("://") => Some(Location::Postgres(Database::parse(url)?)),
        Some(dir) => Some(Location::of(dir.as_ref())?),
        None => [layout.store(), layout.store().with_extension("old")]
            .iter()
            .filter(|dir| dir.exists())
            .filter_map(|dir| Location::of(dir).ok())
            .find(|it| *it != store),
    };
    let restoration = Restoration {
        file: &file,
        store: &store,
        replaced: replaced.as_ref(),
        needs_replaced: replaces.is_some(),
        next_job: next_job_id.map(JobId),
    };
    let restored = restoration.carry_out().map_err(explain)?;
    say_notes(notes(&restoration, &restored));
    let (backup, next_job) = (describe(&restored.backup), restored.next_job);
    Ok(format!("Restored {backup} to {store}. The next job id is {next_job}.\n"))
}

fn notes(asked: &Restoration, restored: &Restored) -> Vec<String> {
    let replaced = asked.replaced.map(Location::to_string).unwrap_or_default();
    let mut notes = vec![match &restored.predecessor {
        Predecessor::Continues(until) => {
            format!("job ids and revocations up to {} are taken from {replaced}", stamp(*until))
        }
        Predecessor::Absent => "no replaced store was found; --replaces names one".into(),
        Predecessor::Unreadable(error) => format!("the replaced store cannot be read: {error}"),
        Predecessor::Unrelated => format!("{replaced} does not go on from this backup"),
    }];
    if !matches!(restored.predecessor, Predecessor::Continues(_)) {
        if asked.next_job.is_none() {
            notes
                .push(format!("{JOB_ID_GAP} job ids are passed over, in case they were given out"));
        }
        if restored.hosts > 0 {
            let advice =
                "a host that was revoked since may be a member again: see `duly host list`";
            notes.push(advice.into());
        }
    }
    if !restored.excluded.is_empty() {
        let hosts = fold_hosts(&restored.excluded);
        notes.push(format!("revoked or joined since, and kept out until joined again: {hosts}"));
    }
    notes
}
