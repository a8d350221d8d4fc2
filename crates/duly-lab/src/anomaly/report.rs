//! `duly findings`: what was found, as one caller may see it.

use std::collections::BTreeMap;
use std::sync::Arc;

use duly_core::{
    Anomaly, AnomalyKind, Caller, Deed, Entry, Fact, Figure, JobId, Party, Private, Quantity,
    Sight, State, Subject,
};
use duly_slurm::report::Named;
use duly_slurm::syntax::fold_hosts;
use duly_store::mention::ANOMALIES;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::words;
use crate::{Chronicle, InquiryError, Stamp, find_job};

/// Of those that have ended, the latest.
const MOST_ENDED: usize = 100;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FindingsQuery {
    /// Only those that name this job, any task of this array, or the task `JOB_INDEX`.
    pub job: Option<String>,
    /// Only those on this node.
    pub node: Option<String>,
    /// Leaves out those that have ended, and then reads no history.
    pub is_open_only: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Findings {
    pub as_of: Stamp,
    /// How long trouble must last to be found.
    pub window_s: i64,
    /// Those that are open, the widest kinds first. Then up to 100 that have ended, the latest first.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "TelemetryFinding")]
pub struct Finding {
    pub kind: AnomalyKind,
    pub headline: String,
    /// For the kinds that are about one job.
    pub job: Option<Involved>,
    /// The switch or the node, for the kinds that are about one.
    pub place: Option<String>,
    /// A host list.
    pub nodes: Option<String>,
    pub since: Stamp,
    pub found: Stamp,
    /// When the evidence was taken.
    pub measured: Stamp,
    pub ended: Option<Stamp>,
    pub evidence: Vec<Evidence>,
    /// The jobs that it has slowed.
    pub affected: Vec<Involved>,
    /// How many more of those are private.
    pub hidden_affected: usize,
    /// The jobs that probably cause it, the likeliest first.
    pub neighbours: Vec<Involved>,
    pub hidden_neighbours: usize,
    pub responses: Vec<Response>,
    /// New work keeps off its nodes where it can.
    pub is_avoided: bool,
    /// When its job will be cancelled, if the GPUs are still idle.
    pub reclaim_at: Option<Stamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "FindingEvidence")]
pub struct Evidence {
    pub quantity: Quantity,
    pub value: u64,
    /// That of the siblings, or its own before.
    pub usual: Option<u64>,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Involved {
    /// `7` or `7_3`.
    pub job: String,
    pub id: u64,
    pub user: String,
    pub evidence: Option<Evidence>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "FindingResponse")]
pub struct Response {
    pub at: Stamp,
    pub deed: Deed,
    pub text: String,
}

impl Findings {
    pub fn of(
        chronicle: &dyn Chronicle,
        caller: &Caller,
        query: &FindingsQuery,
    ) -> Result<Self, InquiryError> {
        let state = chronicle.state();
        let sight = &state.sight(caller);
        let job = query.job.as_deref().map(|it| chosen(chronicle, sight, it)).transpose()?;
        let node = query.node.as_deref();
        node.map(|it| check_node(state, sight, it)).transpose()?;
        let subject = job.map_or(ANOMALIES, |(id, _)| Subject::Job(id));
        let entries =
            if query.is_open_only { Vec::new() } else { chronicle.entries_about(&subject)? };
        let is_wanted = |it: &&Arc<Anomaly>| {
            let names = |(id, is_whole): (JobId, bool)| {
                it.parties().any(|party| party.job == id || (is_whole && party.origin() == id))
            };
            job.is_none_or(names) && node.is_none_or(|node| it.nodes.iter().any(|it| **it == *node))
        };
        let shown = |it: &Arc<Anomaly>| Finding::of(it, sight);
        let open = state.anomalies().filter(is_wanted).filter_map(shown);
        let ended = ended(&entries).filter(is_wanted).filter_map(shown).take(MOST_ENDED);
        Ok(Self::listing(state, open.chain(ended).collect()))
    }

    /// Those that are open. It reads only the state, which has a bounded number.
    pub fn open(state: &State, caller: &Caller) -> Self {
        let sight = &state.sight(caller);
        Self::listing(state, state.anomalies().filter_map(|it| Finding::of(it, sight)).collect())
    }

    /// How many of each kind are open. It names nobody.
    pub fn counts(state: &State) -> BTreeMap<AnomalyKind, usize> {
        let mut counts = BTreeMap::from(AnomalyKind::ALL.map(|kind| (kind, 0)));
        state.anomalies().for_each(|it| *counts.entry(it.kind).or_default() += 1);
        counts
    }

    fn listing(state: &State, findings: Vec<Finding>) -> Self {
        let window_s = state.policy().book.findings.window().as_seconds();
        Self { as_of: Stamp(state.now()), window_s, findings }
    }
}

/// The latest first. The record of an end has all that the earlier ones had.
fn ended(entries: &[(u64, Entry)]) -> impl Iterator<Item = &Arc<Anomaly>> {
    entries.iter().rev().flat_map(|(_, entry)| &entry.facts).filter_map(|fact| match fact {
        Fact::Noticed(anomaly) if anomaly.ended.is_some() => Some(anomaly),
        _ => None,
    })
}

/// Its id, and whether that stands for a whole array if it is one's.
fn chosen(
    chronicle: &dyn Chronicle,
    sight: &Sight,
    job: &str,
) -> Result<(JobId, bool), InquiryError> {
    let named = Named::parse(job).map_err(|cause| InquiryError::Invalid(cause.to_string()))?;
    let (record, _) = find_job(chronicle, job)?;
    match sight.sees_job(&record.spec) {
        true => Ok((record.id, named.job.tasks.is_none())),
        false => Err(InquiryError::NotFound(format!("there is no job {}", named.spell()))),
    }
}

fn check_node(state: &State, sight: &Sight, node: &str) -> Result<(), InquiryError> {
    if sight.hides(Private::Nodes) {
        return Err(InquiryError::Denied("only an operator may list a node's findings".into()));
    }
    let unknown = || InquiryError::NotFound(format!("there is no node {}", node.escape_debug()));
    state.node_id(node).map(drop).ok_or_else(unknown)
}

impl Finding {
    /// There is none if the caller may not know of it.
    pub fn of(anomaly: &Anomaly, sight: &Sight) -> Option<Self> {
        let is_own = |it: &Party| it.uid == sight.caller.uid;
        let sees = |it: &&Party| is_own(it) || sight.sees_jobs_of(&it.user, it.account.as_deref());
        let hides_nodes = sight.hides(Private::Nodes) && anomaly.job.is_none();
        if anomaly.job.iter().any(|it| !sees(&it))
            || (hides_nodes && !anomaly.parties().any(is_own))
        {
            return None;
        }
        let listed = |all: &[Party]| Vec::from_iter(all.iter().filter(sees).map(Involved::of));
        let (affected, neighbours) = (listed(&anomaly.affected), listed(&anomaly.neighbours));
        let response = |&(at, deed): &(_, Deed)| Response {
            at: Stamp(at),
            deed,
            text: words::deed(deed).to_owned(),
        };
        Some(Self {
            kind: anomaly.kind,
            headline: words::headline(anomaly),
            job: anomaly.job.as_ref().map(Involved::of),
            place: anomaly.place.as_deref().map(Into::into),
            nodes: (!hides_nodes && !anomaly.nodes.is_empty()).then(|| fold_hosts(&anomaly.nodes)),
            since: Stamp(anomaly.since),
            found: Stamp(anomaly.found),
            measured: Stamp(anomaly.measured),
            ended: anomaly.ended.map(Stamp),
            evidence: anomaly.evidence.iter().map(Evidence::of).collect(),
            hidden_affected: anomaly.affected.len() - affected.len(),
            hidden_neighbours: anomaly.neighbours.len() - neighbours.len(),
            affected,
            neighbours,
            responses: anomaly.responses.iter().map(response).collect(),
            is_avoided: anomaly.is_avoided,
            reclaim_at: anomaly.reclaim_at.filter(|_| anomaly.ended.is_none()).map(Stamp),
        })
    }

    /// For a card, which has read the entries about its job.
    pub(crate) fn all_of(
        state: &State,
        sight: &Sight,
        job: JobId,
        entries: &[(u64, Entry)],
    ) -> Vec<Self> {
        let all = state.anomalies().chain(ended(entries));
        let own = all.filter(|it| it.parties().any(|party| party.job == job));
        own.filter_map(|it| Self::of(it, sight)).take(MOST_ENDED).collect()
    }
}

impl Involved {
    fn of(party: &Party) -> Self {
        Self {
            job: words::label(party),
            id: party.job.0,
            user: party.user.to_string(),
            evidence: party.figure.as_ref().map(Evidence::of),
        }
    }
}

impl Evidence {
    fn of(figure: &Figure) -> Self {
        let Figure { quantity, value, usual } = *figure;
        Self { quantity, value, usual, text: words::figure(figure) }
    }
}
