//! What a record of Slurm's says of itself. It is kept in the journal, as acts of nobody's.

use std::sync::Arc;

use duly_core::{Act, Cluster, Fact, Time, Uid};
use duly_store::{StoreError, mention};

use crate::Chronicle;

const NOTE: &str = "Import note";
const ENLARGE: &str = "Enlarge nodes";

fn act(action: &str, info: &str) -> Fact {
    let info = String::from_iter(info.chars().take(Act::MAX_CHARS)).into();
    let (action, subject) = (action.into(), "record".into());
    Fact::Acted(Box::new(Act { by: Uid(0), host: None, action, subject, info }))
}

pub(super) fn note(text: &str) -> Fact {
    act(NOTE, text)
}

/// Comes first in an entry whose cluster has CPUs that do not exist.
pub(super) fn enlargement() -> Fact {
    act(ENLARGE, "jobs held more CPUs at once than their nodes have")
}

pub(crate) fn is_enlargement(facts: &[Fact]) -> bool {
    matches!(facts.first(), Some(Fact::Acted(act)) if *act.action == *ENLARGE)
}

/// The cluster as of `time`, without what it was enlarged by just then.
pub(crate) fn real_cluster(
    chronicle: &dyn Chronicle,
    time: Time,
) -> Result<Option<Arc<Cluster>>, StoreError> {
    let mut real = None;
    chronicle.each_of_course(&mention::SITE, &mut |entry| {
        for fact in entry.facts.iter().filter(|_| entry.at <= time && !is_enlargement(&entry.facts))
        {
            if let Fact::Configured(cluster) = fact {
                real = Some(Arc::clone(cluster));
            }
        }
    })?;
    Ok(real)
}

/// What the import left out or assumed, a sentence each.
pub(crate) fn notes_of(chronicle: &dyn Chronicle) -> Result<Vec<String>, StoreError> {
    let mut notes = Vec::new();
    chronicle.each_of_course(&mention::SITE, &mut |entry| {
        notes.extend(entry.facts.iter().filter_map(|fact| match fact {
            Fact::Acted(act) if *act.action == *NOTE => Some(format!("On import: {}.", act.info)),
            _ => None,
        }));
    })?;
    Ok(notes)
}
