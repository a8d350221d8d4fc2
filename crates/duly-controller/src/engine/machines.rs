//! What follows from the nodes' hardware, and from what their kernels did.

use duly_core::{Ailment, Fact, Name, Outcome, State};
use duly_wire::{Attempt, Declared, Diagnosis, Enforcement};

use super::links::Links;
use super::parts::{attempt_of, nodes_of};

/// For the node with this share of an attempt.
pub fn enforcement(state: &State, attempt: Attempt, share: u32) -> Option<Enforcement> {
    let job = state.job(attempt.job)?;
    let share = job.run.as_ref()?.allocation.shares.get(share as usize)?;
    let node = &state.cluster().nodes[share.node.index()];
    Some(Enforcement::of(&job.request, node, &share.pools, &state.policy().economy))
}

impl Links {
    /// Drains a node that has less than declared, and opens it again once either has been mended.
    pub fn compare_hardware(&mut self, state: &State, node: &Name) {
        let declared = state.node_id(node).map(|id| &state.cluster().nodes[id.index()]);
        let found = self.hardware.get(node).and_then(Option::as_ref);
        if let Some((declared, found)) = declared.zip(found) {
            let reason = found.shortfall(declared).map(Into::into);
            self.diagnose(node, Diagnosis { ailment: Ailment::Hardware, reason });
        }
    }

    /// For the node with this share of an attempt. One that tells of no hardware is among the nodes
    /// of one machine, unless it is the only node.
    pub fn declared(&self, state: &State, attempt: Attempt, share: u32) -> Option<Declared> {
        let shares = &state.job(attempt.job)?.run.as_ref()?.allocation.shares;
        let nodes = &state.cluster().nodes;
        let node = &nodes[shares.get(share as usize)?.node.index()];
        let is_host = self.hardware.get(&node.name).is_some_and(Option::is_some);
        (is_host || nodes.len() == 1).then(|| Declared::of(node))
    }

    /// A kill for memory explains whatever the job then did: scripts seldom check, and the other
    /// ranks hang. An end that somebody ordered, or that a node caused, stands, and gets the note.
    pub fn mark_memory_kills(&self, state: &State, end: &mut Fact) -> Option<()> {
        let (Fact::Ended { job, ending } | Fact::Requeued { job, ending }) = end else {
            return None;
        };
        let job = state.job(*job)?;
        let (run, attempt) = (job.run.as_deref()?, attempt_of(job)?);
        let mut kills = nodes_of(state, run)
            .filter_map(|node| Some((node, self.parts.result(attempt, node)?.0.memory_kills?)));
        let (node, first) = kills.next()?;
        let others = match kills.count() {
            0 => String::new(),
            1 => "; and on 1 other node".to_owned(),
            count => format!("; and on {count} other nodes"),
        };
        let note = format!("out of memory on {node}: {first}{others}");
        if matches!(ending.outcome, Outcome::Completed | Outcome::Failed | Outcome::TimedOut) {
            (ending.outcome, ending.note) = (Outcome::OutOfMemory, Some(note.into()));
        } else {
            ending.note.get_or_insert(note.into());
        }
        Some(())
    }
}
