//! Which agents are in touch, and what they have said that is not yet on disk.
//!
//! News stays here until a commit holds it, so a full disk delays it and loses none. Nodes go by
//! name, because a new configuration numbers them anew.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{Ailment, ApplyError, Fact, JobId, Name, Span, State, Time};
use duly_wire::{Attempt, Finished, Hello, OrderKind, Report, StopOrder, StopReason};

use super::draft::Draft;
use super::health::Health;
use super::parts::{Parts, attempt_of, is_current_on};
use super::returning::Returning;

/// A live agent is back sooner than this after its link, or the controller, has gone.
pub(super) const RETURN_WITHIN: Span = Span::seconds(3);

/// One connection of one agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(pub u64);

#[derive(Default)]
pub(super) struct Links {
    by_node: BTreeMap<Name, LinkId>,
    by_link: BTreeMap<LinkId, Name>,
    /// The nodes that have only just gone, and until when each is expected back.
    expected: BTreeMap<Name, Time>,
    /// The attempts that still run on a node although the state has given them up.
    stale: BTreeMap<Name, BTreeSet<Attempt>>,
    pub returning: Returning,
    pub health: Health,
    pub parts: Parts,
    /// As each node last told of it.
    pub hardware: BTreeMap<Name, Option<duly_wire::Hardware>>,
    pub news: News,
}

#[derive(Default)]
pub(super) struct News {
    /// The nodes whose link has come or gone, or of whose health something was learnt.
    pub changed: BTreeSet<Name>,
    /// What drains a node until an operator opens it.
    pub incidents: BTreeMap<Name, (Ailment, Name)>,
    /// The nodes that are to look at themselves, and whether an operator has opened each.
    pub examinations: BTreeMap<Name, bool>,
    /// The jobs of which something was learnt.
    pub jobs: BTreeSet<JobId>,
    /// About attempts that the state does not have on those nodes.
    pub strays: Vec<(Name, OrderKind)>,
}

impl Links {
    /// No agent is in touch yet, whatever the stored state says.
    pub fn after_restart(state: &State, clock: Time) -> Self {
        let expected = node_names(state).map(|node| (node, clock + RETURN_WITHIN)).collect();
        let returning = Returning::after_restart(state, clock);
        let mut links = Self { expected, returning, ..Self::default() };
        links.follow_rules(state, clock);
        links
    }

    pub fn count(&self) -> usize {
        self.by_node.len()
    }

    pub fn all(&self) -> impl Iterator<Item = LinkId> {
        self.by_link.keys().copied()
    }

    pub fn of(&self, node: &str) -> Option<LinkId> {
        self.by_node.get(node).copied()
    }

    pub fn is_out_of_touch(&self, node: &str) -> bool {
        !self.by_node.contains_key(node) && !self.expected.contains_key(node)
    }

    /// Whether it is in touch, and nothing stale holds what new jobs would be given.
    pub fn is_fit(&self, node: &str) -> bool {
        self.by_node.contains_key(node) && self.stale.get(node).is_none_or(BTreeSet::is_empty)
    }

    /// When there is something to look at even with no input.
    pub fn next_news(&self) -> Option<Time> {
        let has_news = !self.news.jobs.is_empty() || !self.news.changed.is_empty();
        let timers = self.expected.values().copied().chain(self.health.silences.next_due());
        has_news.then_some(Time::MIN).or_else(|| timers.min())
    }

    /// Returns a link to close.
    pub fn attach(
        &mut self,
        state: &State,
        link: LinkId,
        hello: Hello,
        now: Time,
    ) -> Option<LinkId> {
        let Hello { node, running, diagnoses, ended, hardware } = hello;
        let Some(id) = state.node_id(&node) else { return Some(link) };
        let replaced = self.by_node.insert(node.clone(), link).filter(|old| *old != link);
        replaced.map(|old| self.by_link.remove(&old));
        self.by_link.insert(link, node.clone());
        self.expected.remove(&node);
        self.returning.welcome(&node);
        self.news.changed.insert(node.clone());
        self.begin_care(&node, diagnoses);
        self.hardware.insert(node.clone(), hardware);
        self.compare_hardware(state, &node);

        let running = BTreeSet::from_iter(running);
        for attempt in state.jobs_on(id).filter_map(attempt_of) {
            self.parts.greet(attempt, &node, running.contains(&attempt));
            self.news.jobs.insert(attempt.job);
        }
        let stop = |attempt| OrderKind::Stop(attempt, StopOrder::at_once(StopReason::Over));
        let strays = running.into_iter().filter(|attempt| !is_current_on(state, &node, *attempt));
        let strays: BTreeSet<_> = strays.collect();
        self.news.strays.extend(strays.iter().map(|attempt| (node.clone(), stop(*attempt))));
        self.stale.insert(node.clone(), strays);
        ended.into_iter().for_each(|finished| self.note_end(state, &node, finished, now));
        replaced
    }

    pub fn report(&mut self, state: &State, link: LinkId, report: Report, now: Time) {
        let Some(node) = self.by_link.get(&link).cloned() else { return };
        match report {
            Report::Up(attempt) => self.note_up(attempt, &node),
            Report::Finished(finished) => self.note_end(state, &node, finished, now),
            Report::Diagnosis(diagnosis) => self.diagnose(&node, diagnosis),
            // The runtime takes these off the link.
            Report::Measured(_) => {}
        }
    }

    fn note_up(&mut self, attempt: Attempt, node: &str) {
        if let Some(part) = self.parts.get_mut(attempt, node) {
            part.is_up = true;
            self.news.jobs.insert(attempt.job);
        }
    }

    pub fn note_end(&mut self, state: &State, node: &Name, finished: Finished, now: Time) {
        let attempt = finished.attempt;
        if is_current_on(state, node, attempt) {
            let at = now - finished.ago.max(Span::ZERO);
            if self.parts.result(attempt, node).is_none() {
                self.note_incident(node, &finished);
                self.note_outcome(state, node, &finished, at);
                self.parts.entry(attempt, node).result = Some((finished, at));
            }
            self.news.jobs.insert(attempt.job);
        } else {
            self.note_incident(node, &finished);
            if self.stale.get_mut(node).is_some_and(|stale| stale.remove(&attempt)) {
                self.news.changed.insert(node.clone());
            }
            self.news.strays.push((node.clone(), OrderKind::Forget(attempt)));
        }
    }

    pub fn detach(&mut self, link: LinkId, clock: Time) {
        if let Some(node) = self.by_link.remove(&link) {
            self.by_node.remove(&node);
            self.stale.remove(&node);
            self.end_care(&node, clock);
            self.expected.insert(node.clone(), clock + RETURN_WITHIN);
            self.news.changed.insert(node);
        }
    }

    /// Stops expecting the nodes that have not come back in time.
    pub fn expire(&mut self, state: &State, clock: Time) {
        self.expected.retain(|node, until| {
            if let Some(id) = state.node_id(node).filter(|_| *until <= clock) {
                self.news.jobs.extend(state.jobs_on(id).map(|job| job.id));
            }
            *until > clock
        });
        for node in self.health.silences.advance(clock) {
            let jobs = state.node_id(&node).into_iter().flat_map(|id| state.jobs_on(id));
            self.news.jobs.extend(jobs.map(|job| job.id));
            self.news.changed.insert(node);
        }
    }

    /// Follows a new configuration. Returns the links of the nodes that it has removed.
    pub fn reconfigure(&mut self, state: &State) -> Vec<LinkId> {
        let is_removed = |node: &Name| state.node_id(node).is_none();
        let removed = self.by_link.iter().filter(|(_, node)| is_removed(node));
        let removed = removed.map(|(link, _)| *link).collect();
        self.by_link.retain(|_, node| !is_removed(node));
        self.by_node.retain(|node, _| !is_removed(node));
        self.stale.retain(|node, _| !is_removed(node));
        self.follow_rules(state, state.now());
        self.hardware.retain(|node, _| !is_removed(node));
        for node in Vec::from_iter(self.by_node.keys().cloned()) {
            self.compare_hardware(state, &node);
        }
        removed
    }

    /// Records which nodes are ready. The news stays until [`Self::take_news`].
    pub fn record(&self, draft: &mut Draft) -> Result<(), ApplyError> {
        let mut changed: Vec<_> = (self.news.changed.iter())
            .filter_map(|name| Some((draft.state.node_id(name)?, self.is_fit(name))))
            .collect();
        changed.sort_unstable();
        changed.retain(|(node, is_fit)| *is_fit != draft.state.is_ready(*node));
        let fact = |(node, is_fit)| {
            if is_fit { Fact::NodeReady(node) } else { Fact::NodeLost(node) }
        };
        draft.record(changed.into_iter().map(fact).collect())
    }

    /// To be called once the news is on disk.
    pub fn take_news(&mut self) -> News {
        std::mem::take(&mut self.news)
    }
}

fn node_names(state: &State) -> impl Iterator<Item = Name> {
    state.cluster().nodes.iter().map(|node| node.name.clone())
}
