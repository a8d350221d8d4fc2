//! Who may preempt whom, and on what terms.

use std::collections::{BTreeMap, BTreeSet};

use super::Site;
use crate::{
    Cluster, JobSpec, Name, Partition, PartitionId, Policy, PreemptBy, PreemptMode, Preemptible,
    Qos, Registry, Run, Span, Time,
};

/// Ranks ahead of any priority. A job is always in a higher class than its victims, or a requeued
/// victim could take its place again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Class {
    pub tier: u16,
    /// The length of the longest chain of QOS that its own may preempt. An urgent job's has
    /// `URGENT` too.
    depth: u16,
}

const URGENT: u16 = 1 << 15;

impl Class {
    pub fn is_urgent(self) -> bool {
        self.depth >= URGENT
    }
}

/// What bears on a job's class and its rights, beside its partition.
#[derive(Clone, Copy, Default)]
pub(crate) struct Footing<'a> {
    pub qos: Option<&'a Name>,
    pub is_urgent: bool,
    pub urgent_since: Option<Time>,
}

impl JobSpec {
    pub(crate) fn footing(&self) -> Footing<'_> {
        let urgent_since = self.fair_terms().and_then(|it| it.urgent_since);
        Footing { qos: self.qos.as_ref(), is_urgent: self.is_urgent(), urgent_since }
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Pecking {
    depths: BTreeMap<Name, u16>,
    /// The QOS that another may preempt.
    preyed_on: BTreeSet<Name>,
    /// For each partition, whether it shares a node with one of a higher tier.
    is_outranked: Vec<bool>,
    longest_grace: Span,
}

impl Pecking {
    pub fn new(cluster: &Cluster, registry: &Registry, policy: &Policy) -> Self {
        let graces = (cluster.partitions.iter().map(|it| it.grace))
            .chain(registry.qos.values().filter_map(|it| it.grace))
            .chain(policy.book.longest_grace());
        let longest_grace = graces.max().unwrap_or_default();
        let Some(by) = cluster.settings.preemption.by else {
            let longest_grace = if policy.book.has_urgency() { longest_grace } else { Span::ZERO };
            return Self { longest_grace, ..Self::default() };
        };
        let mut top_tier = vec![0; cluster.nodes.len()];
        for partition in &cluster.partitions {
            for node in &partition.nodes {
                top_tier[node.index()] = partition.tier.max(top_tier[node.index()]);
            }
        }
        let is_outranked =
            |it: &Partition| it.nodes.iter().any(|node| top_tier[node.index()] > it.tier);
        Self {
            depths: if by == PreemptBy::Qos { depths(registry) } else { BTreeMap::new() },
            preyed_on: registry.qos.values().flat_map(|qos| qos.preempts.iter().cloned()).collect(),
            is_outranked: cluster.partitions.iter().map(is_outranked).collect(),
            longest_grace,
        }
    }
}

fn depths(registry: &Registry) -> BTreeMap<Name, u16> {
    let mut depths = BTreeMap::<Name, u16>::new();
    for _ in 0..registry.qos.len() {
        let below = |name: &Name| depths.get(name).copied().unwrap_or(0).saturating_add(1);
        let deeper = |(name, qos): (&Name, &Qos)| {
            Some((name.clone(), qos.preempts.iter().map(below).max()?))
        };
        let next = registry.qos.iter().filter_map(deeper).collect();
        if std::mem::replace(&mut depths, next) == depths {
            break;
        }
    }
    depths
}

impl Site {
    pub fn qos(&self, name: Option<&Name>) -> Option<&Qos> {
        self.registry.qos.get(name?)
    }

    pub fn class(&self, partition: PartitionId, Footing { qos, is_urgent, .. }: Footing) -> Class {
        let depth = qos.and_then(|qos| self.pecking.depths.get(qos)).copied().unwrap_or(0);
        let depth = depth.min(URGENT - 1) | if is_urgent { URGENT } else { 0 };
        Class { tier: self.partition(partition).tier, depth }
    }

    /// Whether such a job could have any victim at all.
    pub fn has_prey(&self, partition: PartitionId, footing: Footing) -> bool {
        match self.cluster.settings.preemption.by {
            _ if footing.is_urgent => true,
            None => false,
            Some(PreemptBy::Qos) => self.class(partition, footing).depth > 0,
            Some(PreemptBy::Tier) => {
                let mut others = self.cluster.partitions.iter().zip(&self.pecking.is_outranked);
                others.any(|(other, is_outranked)| {
                    *is_outranked && other.tier < self.partition(partition).tier
                })
            }
        }
    }

    /// The job is given with its partition.
    pub fn may_preempt(&self, job: (PartitionId, Footing), victim: &JobSpec, run: &Run) -> bool {
        let tier = |id| self.partition(id).tier;
        let (tier, victims_tier) = (tier(job.0), tier(run.allocation.partition));
        let is_urgent = job.1.is_urgent && job.1.urgent_since.is_none_or(|it| it < run.started);
        if is_urgent && victim.yielding().is_some() && tier >= victims_tier {
            return true;
        }
        match self.cluster.settings.preemption.by {
            None => false,
            Some(PreemptBy::Tier) => tier > victims_tier,
            Some(PreemptBy::Qos) => {
                let names = self.qos(job.1.qos).zip(victim.qos.as_ref());
                names.is_some_and(|(qos, name)| qos.preempts.contains(name))
                    && (tier, is_urgent) >= (victims_tier, victim.is_urgent())
            }
        }
    }

    /// The mode that the configuration gives a job, if it lets any other preempt it.
    fn configured_mode(&self, spec: &JobSpec, id: PartitionId) -> Option<PreemptMode> {
        let settings = &self.cluster.settings.preemption;
        let (is_prey, own_mode) = match settings.by? {
            PreemptBy::Tier => (self.pecking.is_outranked[id.index()], None),
            PreemptBy::Qos => (
                spec.qos.as_ref().is_some_and(|name| self.pecking.preyed_on.contains(name)),
                self.qos(spec.qos.as_ref()).and_then(|qos| qos.preempt_mode),
            ),
        };
        is_prey.then(|| own_mode.or(self.partition(id).preempt_mode).unwrap_or(settings.mode))
    }

    /// What a rule says takes the place of what the configuration does.
    pub fn preemptible(&self, spec: &JobSpec, id: PartitionId) -> Option<Preemptible> {
        let by_rule = spec.yielding();
        let mode = by_rule.map(|it| it.mode).or_else(|| self.configured_mode(spec, id))?;
        let (settings, partition) = (&self.cluster.settings.preemption, self.partition(id));
        let qos = self.qos(spec.qos.as_ref());
        let mode = match mode {
            PreemptMode::Off => return None,
            // A heterogeneous job's components could not be sure to go on together.
            PreemptMode::Suspend if spec.part.is_some() && spec.is_requeueable() => {
                PreemptMode::Requeue
            }
            PreemptMode::Suspend if spec.part.is_some() => PreemptMode::Cancel,
            PreemptMode::Requeue | PreemptMode::Checkpoint if !spec.is_requeueable() => {
                PreemptMode::Cancel
            }
            PreemptMode::Checkpoint if spec.warning.is_none() => PreemptMode::Requeue,
            PreemptMode::Requeue if settings.checkpoints_if_warned && spec.warning.is_some() => {
                PreemptMode::Checkpoint
            }
            mode => mode,
        };
        let grace = by_rule.and_then(|it| it.grace).or(qos.and_then(|qos| qos.grace));
        let grace = match (mode, grace.unwrap_or(partition.grace), spec.warning) {
            (PreemptMode::Suspend, ..) => Span::ZERO,
            (PreemptMode::Checkpoint, Span::ZERO, Some(warning)) => {
                Span::seconds(warning.lead_s.into())
            }
            (_, grace, _) => grace,
        };
        Some(Preemptible { mode, guaranteed_runtime: self.guaranteed_runtime(spec), grace })
    }

    /// How long the job runs before it may be preempted or moved.
    pub fn guaranteed_runtime(&self, spec: &JobSpec) -> Span {
        let by_rule = spec.yielding().and_then(|it| it.guaranteed_runtime);
        let own = by_rule.or_else(|| self.qos(spec.qos.as_ref())?.guaranteed_runtime);
        own.unwrap_or(self.cluster.settings.preemption.guaranteed_runtime)
    }

    /// From a job being told to end until its resources are back.
    pub fn stopping_time(&self, grace: Span) -> Span {
        let margins = self.cluster.settings.margins;
        // Never nothing: the resources are not free until the end is a fact.
        (grace + margins.grace + margins.cleanup).max(Span(1))
    }

    /// A slot that is no further off than this is as good as started.
    pub fn imminence(&self) -> Span {
        self.stopping_time(self.pecking.longest_grace.max(Span::minutes(1)))
    }
}
