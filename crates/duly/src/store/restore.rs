//! `duly store restore`.

use std::path::{Path, PathBuf};

use duly_controller::{JOB_ID_GAP, Predecessor, Restoration, Restored};
use duly_core::{JobId, JobRef};
use duly_slurm::syntax::{fold_hosts, format_tasks};
use duly_store::{Database, Location};
use duly_wire::Layout;

use super::{Place, describe, explain, stamp};
use crate::error::{Error, Result};
use crate::terminal::{say_notes, shell_word};

/// The most jobs that one note names.
const MOST_NAMED: usize = 200;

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
        None => find_replaced(layout, &store)?,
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

fn find_replaced(layout: &Layout, store: &Location) -> Result<Option<Location>> {
    let other = |dir: &Path| Location::of(dir).ok().filter(|it| dir.exists() && it != store);
    if let Some(present) = other(&layout.store()) {
        return Ok(Some(present));
    }
    let old = layout.store().with_extension("old");
    // That is where a second `mv store store.old` puts it.
    let nested = old.join("store");
    if nested.exists() {
        let (old, nested) = (shell_word(&old), shell_word(&nested));
        return Err(Error::new(format!("{old} has a second store inside it, in {nested}"))
            .hint(format!("name the one that the cluster last ran on: --replaces {nested}")));
    }
    Ok(other(&old))
}

fn list(jobs: &[JobRef]) -> String {
    let name = |job: &JobRef| match &job.tasks {
        Some(tasks) => format!("{}_[{}]", job.id, format_tasks(tasks)),
        None => job.id.to_string(),
    };
    let named = Vec::from_iter(jobs.iter().take(MOST_NAMED).map(name)).join(",");
    match jobs.len().saturating_sub(MOST_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

fn notes(asked: &Restoration, restored: &Restored) -> Vec<String> {
    let replaced = asked.replaced.map(Location::to_string).unwrap_or_default();
    let mut notes = vec![match &restored.predecessor {
        Predecessor::Continues(until) => {
            format!(
                "job ids, ends and revocations up to {} are taken from {replaced}",
                stamp(*until)
            )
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
        if restored.backup.state.job_count() > 0 {
            let advice = "jobs that have run since may run again: \
                          `duly controller --halted` lets you look first";
            notes.push(advice.into());
        }
        if restored.hosts > 0 {
            let advice =
                "a host that was revoked since may be a member again: see `duly host list`";
            notes.push(advice.into());
        }
    }
    if !restored.ended.is_empty() {
        let jobs = list(&Vec::from_iter(restored.ended.iter().copied().map(JobRef::from)));
        notes.push(format!("running at the backup, and recorded as they have ended since: {jobs}"));
    }
    if !restored.held.is_empty() {
        let jobs = list(&restored.held);
        notes.push(format!("started or ended since, and held until released or cancelled: {jobs}"));
    }
    if !restored.excluded.is_empty() {
        let hosts = fold_hosts(&restored.excluded);
        notes.push(format!("revoked or joined since, and kept out until joined again: {hosts}"));
    }
    notes
}
