//! When Duly takes a node out of service, and when it puts it back.
//!
//! A node's closure follows from what is known of it. An operator's closure, and one that only an
//! operator can lift, is left as it is.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{
    Ailment, ApplyError, Closure, ClosureKind, Exit, Fact, Name, NodeId, Span, State, Time, Uid,
    admit,
};
use duly_wire::{Cause, Diagnosis, Examination, Finished, OrderKind};

use super::draft::Draft;
use super::links::Links;
use super::parts::nodes_of;
use super::silences::Silences;
use super::streaks::Streaks;

const MAX_REASON_CHARS: usize = 300;
/// A job that fails after running this long says nothing about its node.
const SOON: Span = Span::minutes(1);
/// At most one node in so many is set aside at a time, though one always may be.
const NODES_FOR_EACH_SET_ASIDE: usize = 10;

#[derive(Default)]
pub(super) struct Health {
    /// For the nodes that are in touch.
    diagnoses: BTreeMap<Name, BTreeMap<Ailment, Option<Name>>>,
    pub silences: Silences,
    streaks: Streaks,
}

impl Links {
    /// For a passing ailment of a node that is in touch. It holds until that link ends.
    pub fn diagnose(&mut self, node: &Name, Diagnosis { ailment, reason }: Diagnosis) {
        if ailment.is_passing() && ailment != Ailment::Silence {
            let reason = reason.as_deref().map(presentable);
            let known = self.health.diagnoses.entry(node.clone()).or_default();
            if known.insert(ailment, reason.clone()) != Some(reason) {
                self.news.changed.insert(node.clone());
            }
        }
    }

    pub(super) fn begin_care(&mut self, node: &Name, diagnoses: Vec<Diagnosis>) {
        self.health.silences.end(node);
        self.health.diagnoses.remove(node);
        diagnoses.into_iter().for_each(|diagnosis| self.diagnose(node, diagnosis));
        self.news.examinations.entry(node.clone()).or_default();
    }

    pub(super) fn end_care(&mut self, node: &Name, clock: Time) {
        self.health.diagnoses.remove(node);
        self.health.silences.begin(node, clock);
    }

    /// For a controller that has just begun to listen, or has a new configuration.
    pub(super) fn follow_rules(&mut self, state: &State, clock: Time) {
        let (cluster, Health { diagnoses, silences, streaks }) =
            (state.cluster(), &mut self.health);
        silences.patience = cluster.settings.on_nodes.health.silence;
        let known = silences.counted().chain(diagnoses.keys());
        let removed: Vec<_> = known.filter(|it| state.node_id(it).is_none()).cloned().collect();
        for node in removed {
            silences.end(&node);
            diagnoses.remove(&node);
            streaks.clear(&node);
        }
        for node in cluster.nodes.iter().map(|node| &node.name) {
            self.news.changed.insert(node.clone());
            if self.of(node).is_some() {
                self.news.examinations.entry(node.clone()).or_default();
            } else if !self.health.silences.counts(node) {
                self.health.silences.begin(node, clock);
            }
        }
    }

    /// A node that an operator has opened starts with a clean slate, and is looked at again.
    pub fn heed_openings(&mut self, draft: &Draft, first_entry: usize, clock: Time) {
        let mut cluster_is_new = false;
        for fact in draft.batch.entries[first_entry..].iter().rev().flat_map(|it| &it.facts) {
            // Earlier facts number the nodes otherwise, and every node is looked at again anyway.
            cluster_is_new |= matches!(fact, Fact::Configured(_));
            let Fact::NodeOpened { node, .. } = fact else { continue };
            let node = draft.state.cluster().nodes.get(node.index()).filter(|_| !cluster_is_new);
            let Some(node) = node.map(|node| &node.name) else { continue };
            self.health.streaks.clear(node);
            self.news.incidents.remove(node);
            self.news.changed.insert(node.clone());
            match self.of(node) {
                Some(_) => _ = self.news.examinations.insert(node.clone(), true),
                None => self.health.silences.begin(node, clock),
            }
        }
    }

    /// For a failed prolog or epilog, which drains the node whatever became of the attempt.
    pub(super) fn note_incident(&mut self, node: &Name, finished: &Finished) {
        if let Some(Diagnosis { ailment, reason: Some(reason) }) = &finished.diagnosis
            && matches!(ailment, Ailment::Prolog | Ailment::Epilog)
        {
            self.news.incidents.entry(node.clone()).or_insert((*ailment, presentable(reason)));
            self.news.changed.insert(node.clone());
        }
    }

    /// For the first news of a current attempt's end on this node.
    pub(super) fn note_outcome(&mut self, state: &State, node: &Name, end: &Finished, at: Time) {
        let job = state.job(end.attempt.job);
        let Some((job, run)) = job.and_then(|job| Some((job, job.run.as_deref()?))) else { return };
        let Some(enough) = state.cluster().settings.on_nodes.health.set_aside_after else { return };
        let (owner, streaks) = (job.spec.owner.uid, &mut self.health.streaks);
        let is_alone = run.allocation.shares.len() == 1 && job.spec.part.is_none();
        let has_failed = match end.cause {
            Cause::Exited if end.exit == Exit::default() => {
                return nodes_of(state, run).for_each(|node| streaks.note_success(node, owner));
            }
            // Its own limit would have stopped it anywhere.
            Cause::Exited if end.memory_kills.is_some() || end.gpu_excess.is_some() => false,
            Cause::Exited => is_alone && at <= run.started + SOON,
            cause => cause == Cause::LaunchFailed && end.diagnosis.is_none(),
        };
        let was_to_save = job.request.save_after().is_some_and(|it| at >= run.started + it);
        if !has_failed || was_to_save || run.stop.is_some() || run.cancelled_by.is_some() {
            return;
        }
        let jobs = streaks.note_failure(node, owner, job.id);
        if jobs.len() >= enough as usize {
            let ids: Vec<_> = jobs.iter().map(ToString::to_string).collect();
            let (count, ids) = (ids.len(), ids.join(","));
            let reason = presentable(&format!("Jobs of {count} users failed in a row: {ids}"));
            self.news.incidents.entry(node.clone()).or_insert((Ailment::Failures, reason));
            self.news.changed.insert(node.clone());
        }
    }

    /// Closes and opens nodes, and stops the jobs of silent ones. A repeat adds nothing.
    pub fn record_health(&self, draft: &mut Draft) -> Result<(), ApplyError> {
        let changed = self.news.changed.iter();
        let nodes: BTreeSet<_> =
            changed.filter_map(|name| Some((draft.state.node_id(name)?, name))).collect();
        for (node, name) in nodes {
            let mut facts = Vec::from_iter(self.change_due(&draft.state, draft.now, node, name));
            if self.health.silences.is_silent(name) {
                facts.extend(admit::abandon_nodes(&draft.state, draft.now, &[node]));
            }
            draft.record(facts)?;
        }
        Ok(())
    }

    fn change_due(&self, state: &State, now: Time, node: NodeId, name: &Name) -> Option<Fact> {
        let present = state.closure(node);
        let held_for = match present {
            Some(closure) => Some(closure.ailment.filter(|ailment| ailment.is_passing())?),
            None => None,
        };
        let close = |kind, ailment, reason: &Name| {
            let (reason, ailment) = (reason.clone(), Some(ailment));
            let is_new = present.is_none_or(|it| (it.ailment, &it.reason) != (ailment, &reason));
            let closure = Closure { kind, reason, by: Uid(0), at: now, ailment };
            is_new.then_some(Fact::NodeClosed { node, closure })
        };
        if let Some((ailment, reason)) = self.news.incidents.get(name)
            && (*ailment != Ailment::Failures || can_spare(state, node))
        {
            return close(ClosureKind::Drained, *ailment, reason);
        }
        let known = self.health.diagnoses.get(name);
        match held_for {
            Some(Ailment::Silence) => {
                let returns = state.cluster().settings.on_nodes.health.returns_to_service;
                (returns && self.is_fit(name)).then_some(())?;
            }
            Some(ailment) => {
                if let Some(reason) = known?.get(&ailment)? {
                    return close(ClosureKind::Drained, ailment, reason);
                }
            }
            None if self.health.silences.is_silent(name) => {
                return close(ClosureKind::Down, Ailment::Silence, &"Not responding".into());
            }
            None => {}
        }
        match known.into_iter().flatten().find_map(|(it, reason)| Some((*it, reason.as_ref()?))) {
            Some((ailment, reason)) => close(ClosureKind::Drained, ailment, reason),
            None => present.map(|_| Fact::NodeOpened { node, by: Uid(0) }),
        }
    }
}

pub(super) fn examination(state: &State, is_resumed: bool) -> OrderKind {
    let (on_nodes, is_only_node) =
        (&state.cluster().settings.on_nodes, state.cluster().nodes.len() == 1);
    let (rules, interval) = (on_nodes.health.clone(), on_nodes.sampling.interval);
    OrderKind::Examine(Box::new(Examination { rules, is_resumed, interval, is_only_node }))
}

/// Failures are only a sign, so they never close much of a cluster, nor its last open node.
fn can_spare(state: &State, node: NodeId) -> bool {
    let count = state.cluster().nodes.len();
    let others = || (0..).map(NodeId).take(count).filter(|other| *other != node);
    let closures = others().filter_map(|other| state.closure(other));
    let aside = closures.filter(|closure| closure.ailment == Some(Ailment::Failures)).count();
    aside < (count / NODES_FOR_EACH_SET_ASIDE).max(1)
        && others().any(|other| state.is_ready(other) && state.closure(other).is_none())
}

/// A node's words reach every user's terminal.
fn presentable(reason: &str) -> Name {
    let plain = reason.chars().map(|letter| if letter.is_control() { ' ' } else { letter });
    plain.take(MAX_REASON_CHARS).collect::<String>().into()
}
