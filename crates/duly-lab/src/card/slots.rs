//! The trace of a job's planned slot: when it was for, where, and what moved it.

use duly_core::{Cluster, Entry, Fact, JobId, NodeId, Outcome, Private, Sight, Slot, Source, Span};
use duly_slurm::syntax::fold_hosts;
use duly_store::StoreError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Chronicle, Stamp};

/// The first is shown, and then the last ones.
const MOST_SLOTS: usize = 32;
/// How far back the inputs of a pass are looked for.
const ENTRIES_BEFORE: u64 = 16;
const MOST_CAUSES: usize = 2;
/// A slot further off than this waits for a job with no time limit.
const FORESEEABLE: Span = Span::days(100 * 365);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(super) struct SlotNote {
    pub at: Stamp,
    /// There is none behind a job with no time limit.
    pub start: Option<Stamp>,
    /// There are none if it lost its slot.
    pub nodes: Option<String>,
    pub cause: String,
}

/// Also says whether some were left out. `entries` are those about the job.
pub(super) fn trace(
    chronicle: &dyn Chronicle,
    sight: &Sight,
    job: JobId,
    entries: &[(u64, Entry)],
) -> Result<(Vec<SlotNote>, bool), StoreError> {
    let last_in = |entry: &'_ Entry| -> Option<Option<Slot>> {
        entry.facts.iter().rev().find_map(|fact| match fact {
            Fact::SlotHeld { job: id, slot } if *id == job => Some(Some(slot.clone())),
            Fact::SlotDropped { job: id } if *id == job => Some(None),
            _ => None,
        })
    };
    let mut moves: Vec<_> =
        entries.iter().filter_map(|(seq, entry)| Some((*seq, entry.at, last_in(entry)?))).collect();
    // A change to the site drops every slot, and most are then planned where they were.
    moves.dedup_by(|later, earlier| later.2 == earlier.2);
    let has_more = moves.len() > MOST_SLOTS;
    if has_more {
        moves.drain(1..=moves.len() - MOST_SLOTS);
    }
    let pruned = chronicle.pruned_length()?;
    let note = |(seq, at, slot): (u64, _, Option<Slot>)| {
        let cluster = chronicle.cluster_after(seq)?;
        let first = seq.saturating_sub(ENTRIES_BEFORE).max(pruned + 1).min(seq);
        let recent = chronicle.entries(first, (seq - first + 1) as usize)?;
        let names = |slot: &Slot| {
            fold_hosts(slot.allocation.shares.iter().map(|it| node_name(&cluster, it.node)))
        };
        Ok(SlotNote {
            at: Stamp(at),
            start: slot.as_ref().map(|it| it.start).filter(|it| *it - at < FORESEEABLE).map(Stamp),
            nodes: slot.as_ref().map(names),
            cause: cause(sight, job, &cluster, &recent),
        })
    };
    Ok((moves.into_iter().map(note).collect::<Result<_, StoreError>>()?, has_more))
}

fn node_name(cluster: &Cluster, node: NodeId) -> &str {
    cluster.nodes.get(node.index()).map_or("?", |node| &node.name)
}

/// From the inputs that the last of `recent` followed at once. Those about the job come first.
fn cause(sight: &Sight, job: JobId, cluster: &Cluster, recent: &[Entry]) -> String {
    let Some((last, before)) = recent.split_last() else { return String::new() };
    let inputs =
        before.iter().rev().take_while(|it| it.at == last.at && last.source != Source::Input);
    let facts = [last].into_iter().chain(inputs).flat_map(|entry| &entry.facts);
    let mut causes: Vec<_> = facts.filter_map(|fact| describe(sight, job, cluster, fact)).collect();
    causes.sort_by_key(|(rank, _)| *rank);
    causes.dedup();
    let Some(&(best, _)) = causes.first() else {
        return "time passed, and the plan was made again".into();
    };
    causes.retain(|(rank, _)| *rank == best);
    let named: Vec<_> = causes.iter().take(MOST_CAUSES).map(|(_, words)| &**words).collect();
    match causes.len() - named.len() {
        0 => named.join(", and "),
        more => format!("{}, and {more} more", named.join(", ")),
    }
}

/// With a rank that is lower the more surely it moves this job's slot.
fn describe(sight: &Sight, job: JobId, cluster: &Cluster, fact: &Fact) -> Option<(u8, String)> {
    let of = |id: &JobId, what: &str| match *id == job {
        true => (0, format!("it {what}")),
        false if sight.hides(Private::Jobs) => (1, format!("another job {what}")),
        false => (1, format!("job {id} {what}")),
    };
    let hides_nodes = sight.hides_any(&[Private::Nodes, Private::Events]);
    let of_node = |node: &NodeId, what: &str| match hides_nodes {
        true => (1, format!("a node {what}")),
        false => (1, format!("node {} {what}", node_name(cluster, *node))),
    };
    let of_reservation = |name: &str, what: &str| match sight.sees_reservation(name) {
        true => (1, format!("reservation {name} {what}")),
        false => (1, format!("a reservation {what}")),
    };
    Some(match fact {
        Fact::Submitted(submitted) => of(&submitted.job, "was submitted"),
        Fact::Promised { job, .. } => of(job, "was promised a start"),
        Fact::Held { job, .. } => of(job, "was held"),
        Fact::Released { job, .. } => of(job, "was released"),
        Fact::BecameEligible { job } => of(job, "became eligible"),
        Fact::SwitchWaitEnded { job } => of(job, "stopped waiting for its switches"),
        Fact::LimitChanged { job, .. } => of(job, "got another time limit"),
        Fact::Amended(amended) => of(&amended.job, "was changed"),
        Fact::Throttled { array, .. } => of(array, "got another throttle"),
        Fact::Revived(revived) => of(&revived.job, "was requeued"),
        Fact::Requeued { job, .. } => of(job, "was requeued"),
        Fact::Ended { job, ending } if !matches!(ending.outcome, Outcome::Cancelled { .. }) => {
            of(job, "ended")
        }
        Fact::Ended { job, .. } | Fact::CancelRequested { job, .. } => of(job, "was cancelled"),
        Fact::NodeReady(node) => of_node(node, "came back"),
        Fact::NodeLost(node) => of_node(node, "was lost"),
        Fact::NodeClosed { node, .. } => of_node(node, "was taken out of service"),
        Fact::NodeOpened { node, .. } => of_node(node, "was put back in service"),
        Fact::Reserved { reservation, .. } => of_reservation(&reservation.name, "was set"),
        Fact::Unreserved { name, .. } => of_reservation(name, "went"),
        Fact::Configured(_) => (1, "the cluster was reconfigured".into()),
        Fact::PolicyActivated(_) => (1, "the policy changed".into()),
        Fact::Reviewed(it) if !it.jobs.is_empty() => (1, "the rules in force changed".into()),
        Fact::RegistryEdited { .. } => (1, "accounts or limits changed".into()),
        Fact::Suspended { job, .. } => (2, of(job, "was suspended").1),
        Fact::Resumed { job, .. } => (2, of(job, "was resumed").1),
        Fact::StopRequested { job, .. } => (2, of(job, "was told to stop").1),
        Fact::Reranked { priorities, .. } if !priorities.is_empty() => {
            (3, "priorities changed".into())
        }
        Fact::Started(started) => (4, of(&started.job, "started").1),
        _ => return None,
    })
}
