//! Which agents are in touch, and what they have said that is not yet on disk.
//!
//! News stays here until a commit holds it, so a full disk delays it and loses none.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{ApplyError, Ending, Fact, Job, NodeId, Outcome, Run, Span, State, Time, Uid};
use duly_wire::{Attempt, Cause, Finished, Hello, Report};

use super::draft::Draft;

/// One connection of one agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(pub u64);

#[derive(Default)]
pub(super) struct Links {
    by_node: BTreeMap<NodeId, LinkId>,
    by_link: BTreeMap<LinkId, NodeId>,
    pub news: News,
}

#[derive(Default)]
pub(super) struct News {
    /// The nodes whose link has come or gone.
    changed: BTreeSet<NodeId>,
    /// What runs on each node that has just attached.
    pub greetings: BTreeMap<NodeId, BTreeSet<Attempt>>,
    /// Each with the time at which it ended.
    pub ends: Vec<(NodeId, Finished, Time)>,
}

impl Links {
    /// No agent is in touch yet, whatever the stored state says.
    pub fn after_restart(state: &State) -> Self {
        let changed = (0..).take(state.cluster().nodes.len()).map(NodeId).collect();
        Self { news: News { changed, ..News::default() }, ..Self::default() }
    }

    pub fn count(&self) -> usize {
        self.by_node.len()
    }

    pub fn of(&self, node: NodeId) -> Option<LinkId> {
        self.by_node.get(&node).copied()
    }

    /// Whether there is something to record even with no input.
    pub fn has_news(&self) -> bool {
        !self.news.ends.is_empty() || !self.news.changed.is_empty()
    }

    /// Returns a link to close.
    pub fn attach(
        &mut self,
        state: &State,
        link: LinkId,
        hello: Hello,
        now: Time,
    ) -> Option<LinkId> {
        let Some(node) = state.node_id(&hello.node) else { return Some(link) };
        let replaced = self.by_node.insert(node, link).filter(|old| *old != link);
        replaced.map(|old| self.by_link.remove(&old));
        self.by_link.insert(link, node);
        self.news.changed.insert(node);
        self.news.greetings.insert(node, hello.running.into_iter().collect());
        hello.ended.into_iter().for_each(|finished| self.note_end(node, finished, now));
        replaced
    }

    pub fn report(&mut self, link: LinkId, report: Report, now: Time) {
        let Report::Finished(finished) = report;
        if let Some(&node) = self.by_link.get(&link) {
            self.note_end(node, finished, now);
        }
    }

    pub fn note_end(&mut self, node: NodeId, finished: Finished, now: Time) {
        let at = now - finished.ago.max(Span::ZERO);
        self.news.ends.push((node, finished, at));
    }

    pub fn detach(&mut self, link: LinkId) {
        if let Some(node) = self.by_link.remove(&link) {
            self.by_node.remove(&node);
            self.news.changed.insert(node);
            self.news.greetings.remove(&node);
        }
    }

    /// Turns the news into facts. It stays until [`Self::take_news`].
    pub fn record(&self, draft: &mut Draft) -> Result<(), ApplyError> {
        for (node, finished, at) in &self.news.ends {
            let job = finished.attempt.job;
            if let Some(run) = run_of(&draft.state, *node, finished.attempt) {
                let ending = ending(finished, run, *at);
                draft.record(vec![Fact::Ended { job, ending }])?;
            }
        }
        for (node, running) in &self.news.greetings {
            let unlaunched = |job: &&Job| attempt_of(job).is_some_and(|it| !running.contains(&it));
            let withdrawn = draft.state.scripts_on(*node).filter(unlaunched).filter_map(|job| {
                let by: Uid = job.run.as_ref()?.cancelled_by?;
                Some(Fact::Ended {
                    job: job.id,
                    ending: Ending::bare(draft.now, Outcome::Cancelled { by }),
                })
            });
            draft.record(withdrawn.collect())?;
        }

        let changes = self.news.changed.iter().filter_map(|&node| {
            match (self.by_node.contains_key(&node), draft.state.is_ready(node)) {
                (true, false) => Some(Fact::NodeReady(node)),
                (false, true) => Some(Fact::NodeLost(node)),
                _ => None,
            }
        });
        draft.record(changes.collect())
    }

    /// To be called once the news is on disk.
    pub fn take_news(&mut self) -> News {
        std::mem::take(&mut self.news)
    }
}

pub(super) fn attempt_of(job: &Job) -> Option<Attempt> {
    Some(Attempt { job: job.id, number: job.run.as_ref()?.attempt })
}

/// The run, if it is this attempt and its script is on this node. An agent speaks for no other.
pub(super) fn run_of(state: &State, node: NodeId, attempt: Attempt) -> Option<&Run> {
    let run = state.job(attempt.job)?.run.as_deref()?;
    (run.attempt == attempt.number && run.allocation.script_node() == Some(node)).then_some(run)
}

fn ending(finished: &Finished, run: &Run, at: Time) -> Ending {
    let outcome = match (finished.cause, run.cancelled_by) {
        (Cause::Exited, _) if finished.exit == Default::default() => Outcome::Completed,
        (Cause::Exited, _) => Outcome::Failed,
        (Cause::TimedOut, _) => Outcome::TimedOut,
        (Cause::LaunchFailed, _) => Outcome::LaunchFailed,
        (Cause::Stopped, Some(by)) => Outcome::Cancelled { by },
        (Cause::Stopped, None) | (Cause::Lost, _) => Outcome::NodeFailed,
    };
    let Finished { exit, usage, note, .. } = finished.clone();
    Ending { at: at.max(run.started), outcome, exit, usage, note }
}
