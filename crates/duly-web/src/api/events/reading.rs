//! Reading events from the journal, as one caller may see them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use duly_core::{Caller, Cluster, Fact, JobFilter, JobId, JobQuery, JobView, Private, Time};
use duly_lab::Chronicle;
use duly_store::StoreError;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::event::{About, Event, meaning};
use crate::problem::{Code, Problem};

const ENTRIES_AT_ONCE: usize = 1024;

/// A point in the journal: after an entry, or after one fact of it.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    pub entry: u64,
    fact: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::api) struct Events {
    pub(super) events: Vec<Event>,
    /// Where to go on, now or later.
    #[schemars(with = "String")]
    pub(super) next: Cursor,
    /// Whether the journal already goes on from there. A page may be short, or empty, and not the last.
    pub(super) more: bool,
}

impl Cursor {
    pub fn after_entry(entry: u64) -> Self {
        Self { entry, fact: None }
    }

    pub fn of(numbers: &[u64]) -> Option<Self> {
        Some(Self { entry: *numbers.first()?, fact: numbers.get(1).copied() })
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.entry)?;
        self.fact.map_or(Ok(()), |fact| write!(f, ".{fact}"))
    }
}

impl Serialize for Cursor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

pub(super) fn read(
    chronicle: &dyn Chronicle,
    caller: &Caller,
    after: Cursor,
    limit: usize,
) -> Result<Events, Problem> {
    if after.entry > chronicle.length() {
        return Err(Code::Refused.because(format!(
            "the journal does not reach to {after}; it may have been restored from a backup"
        )));
    }
    let first = (after.entry + u64::from(after.fact.is_none())).max(1);
    if let Some(horizon) = chronicle.horizon()?.filter(|it| after.entry < it.length) {
        return Err(StoreError::Pruned(horizon).into());
    }
    let entries = chronicle.entries(first, if limit == 0 { 0 } else { ENTRIES_AT_ONCE })?;
    let (mut found, mut next) = (Vec::new(), after);
    'entries: for (number, entry) in (first..).zip(&entries) {
        for (position, fact) in (0..).zip(&entry.facts) {
            let is_seen = number == after.entry && after.fact.is_some_and(|it| position <= it);
            let Some((kind, about)) = meaning(fact).filter(|_| !is_seen) else { continue };
            if found.len() == limit {
                break 'entries;
            }
            next = Cursor { entry: number, fact: Some(position) };
            found.push((Event::new(next, entry.at, kind, fact), about, fact, next));
        }
        next = Cursor::after_entry(number);
    }

    let ids = found.iter().filter_map(|it| if let About::Job(id) = it.1 { Some(id) } else { None });
    let jobs = look_up(chronicle, ids.collect())?;
    let (sight, mut events) = (chronicle.state().sight(caller), Vec::new());
    let mut cluster: Option<Arc<Cluster>> = None;
    for (mut event, about, fact, cursor) in found {
        let is_seen = match about {
            About::Job(id) => match jobs.get(&id) {
                Some(job) => {
                    event.describe_job(job, fact);
                    sight.sees_job(&job.spec)
                }
                None => !sight.hides(Private::Jobs),
            },
            About::Node(_) if sight.hides_any(&[Private::Nodes, Private::Events]) => false,
            About::Node(node) => {
                let then = match cluster.take() {
                    Some(cluster) => cluster,
                    None => chronicle.cluster_after(cursor.entry)?,
                };
                event.node = then.nodes.get(node.index()).map(|it| it.name.to_string());
                cluster = Some(then);
                true
            }
            About::Reservation(name) => match fact {
                Fact::Reserved { reservation: it, .. } => {
                    sight.sees_reservation_for(&it.users, &it.accounts)
                }
                _ => sight.sees_reservation(name),
            },
            About::Cluster => true,
        };
        // Nodes are numbered anew.
        if let Fact::Configured(configured) = fact {
            cluster = Some(Arc::clone(configured));
        }
        events.extend(is_seen.then_some(event));
    }
    Ok(Events { events, next, more: next.fact.is_some() || next.entry < chronicle.length() })
}

/// Each as it is now, or as it ended.
fn look_up(
    chronicle: &dyn Chronicle,
    ids: BTreeSet<JobId>,
) -> Result<BTreeMap<JobId, JobView>, StoreError> {
    let (live, ended): (BTreeSet<_>, BTreeSet<_>) =
        ids.into_iter().partition(|id| chronicle.state().job(*id).is_some());
    let mut jobs = BTreeMap::new();
    for (mut wanted, ended_since) in [(live, None), (ended, Some(Time::MIN))] {
        if wanted.is_empty() {
            continue;
        }
        let filter = JobFilter {
            jobs: wanted.iter().map(|id| (*id).into()).collect(),
            ..JobFilter::default()
        };
        chronicle.each_job(
            &JobQuery { filter, ended_since, ..JobQuery::default() },
            &mut |job| {
                if wanted.remove(&job.id) {
                    jobs.insert(job.id, job);
                }
                if wanted.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            },
        )?;
    }
    Ok(jobs)
}
