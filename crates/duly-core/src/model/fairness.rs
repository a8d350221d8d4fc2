//! What rules say of one job's quotas, urgency and turn.

use super::{
    Amounts, Extent, GPU, Holder, Job, JobSpec, Measure, Name, PreemptMode, Resource, SHARD, Span,
    Time,
};

/// A part of a [`Treatment`](super::Treatment). It has the rules' numbers, so that a later policy
/// changes nothing for a job until that is reviewed.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FairTerms {
    pub quotas: Vec<Quota>,
    /// At all times to come, it is over some rule's quota by itself.
    pub is_shut_out: bool,
    pub size_bound: Option<SizeBound>,
    /// It binds only while others wait.
    pub flood_cap: Option<Quota>,
    pub equal_access: Option<Gauge>,
    pub is_urgent: bool,
    /// When a change of policy let it preempt. Its urgency stops no attempt that had begun by then.
    pub urgent_since: Option<Time>,
    /// What its urgency is paid from.
    pub budget: Option<UrgentBudget>,
    pub yielding: Option<Yielding>,
    pub boost: Option<Boost>,
}

/// Keeps a job whose size can vary to the sizes at which the rules treat it as they have.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SizeBound {
    pub most_nodes: Option<u32>,
    /// It runs on no node of which it would take one of these.
    pub barred: Vec<NodeTake>,
}

/// The least that a job takes of one node. With `--exclusive` or `--mem=0`, that depends on the node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeTake {
    pub gpus: u64,
    pub memory_mib: u64,
    pub cpus: u64,
}

/// Which of a rule's jobs are counted together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Counting {
    pub rule: Name,
    pub per: Extent,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quota {
    pub counting: Counting,
    pub measure: Measure,
    pub limit: u64,
}

/// The use of a resource within a sliding window, in amount times seconds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Gauge {
    pub counting: Counting,
    pub resource: Resource,
    pub window: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UrgentBudget {
    pub gauge: Gauge,
    pub most_s: u64,
    /// What each of the job's tasks sets aside until it is over.
    pub cost_s: u64,
}

/// How a job can be preempted. What is not said is as the configuration has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Yielding {
    pub mode: PreemptMode,
    pub grace: Option<Span>,
    pub guaranteed_runtime: Option<Span>,
}

/// Points that grow in steps as the last start that meets the job's deadline comes near.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Boost {
    pub within: Span,
    pub most_points: u32,
    /// How many steps the job has had.
    pub steps: u32,
}

/// One holder's reading of a gauge.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tab {
    pub holder: Holder,
    pub resource: Resource,
    /// It is of a budget for urgent work, and not of equal access.
    pub is_of_budget: bool,
}

/// What attempts that are over have used. It counts until its window has passed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Charge {
    pub tab: Tab,
    pub until: Time,
    pub amount_s: u64,
}

impl FairTerms {
    /// Whether a running job's use counts towards anything that holds others back.
    pub fn is_counted(&self) -> bool {
        !self.quotas.is_empty() || self.flood_cap.is_some() || self.equal_access.is_some()
    }
}

/// For a rule, a GPU that the job has a share of counts as one.
pub(crate) fn amount_by_rule(amounts: &Amounts, resource: &Resource) -> u64 {
    let is = |resource: &Resource, wanted: &str| matches!(resource, Resource::Gres(name, None) if **name == *wanted);
    let is_shared = is(resource, GPU) && amounts.keys().any(|it| is(it, SHARD));
    amounts.get(if is_shared { &Resource::Node } else { resource }).copied().unwrap_or(0)
}

impl Quota {
    /// What a job takes of it by running.
    pub(crate) fn asked(&self, amounts: &Amounts) -> u64 {
        match &self.measure {
            Measure::Amount(resource) => amount_by_rule(amounts, resource),
            other => u64::from(*other == Measure::RunningJobs),
        }
    }
}

impl Counting {
    pub fn holder(&self, spec: &JobSpec) -> Holder {
        let rule = self.rule.clone();
        match self.per {
            Extent::EachUser => Holder::RuleUser { rule, user: spec.owner.name.clone() },
            Extent::EachAccount => Holder::RuleAccount { rule, account: spec.named_account() },
            Extent::Group | Extent::EachJob => Holder::Rule(rule),
        }
    }
}

impl Holder {
    pub fn rule(&self) -> Option<&Name> {
        match self {
            Self::Rule(rule) | Self::RuleUser { rule, .. } | Self::RuleAccount { rule, .. } => {
                Some(rule)
            }
            _ => None,
        }
    }
}

impl Gauge {
    /// A window slides in so many steps, which bounds what is kept of the past.
    pub const SLICES: i64 = 24;

    pub fn tab(&self, spec: &JobSpec) -> Tab {
        let (holder, resource) = (self.counting.holder(spec), self.resource.clone());
        Tab { holder, resource, is_of_budget: false }
    }
}

impl UrgentBudget {
    pub fn tab(&self, spec: &JobSpec) -> Tab {
        Tab { is_of_budget: true, ..self.gauge.tab(spec) }
    }
}

impl Boost {
    pub const STEPS: u32 = 10;

    pub fn points(self) -> i64 {
        i64::from(self.most_points) * i64::from(self.steps) / i64::from(Self::STEPS)
    }

    fn stride(self) -> i64 {
        (self.within.0 / i64::from(Self::STEPS)).max(1)
    }
}

impl JobSpec {
    pub fn fair_terms(&self) -> Option<&FairTerms> {
        self.treatment.as_ref().map(|it| &it.fair)
    }

    pub(crate) fn quotas(&self) -> &[Quota] {
        self.fair_terms().map_or(&[], |terms| &terms.quotas)
    }

    pub fn is_urgent(&self) -> bool {
        self.fair_terms().is_some_and(|it| it.is_urgent)
    }

    /// No rule makes an urgent job preemptible, but one can protect it.
    pub(crate) fn yielding(&self) -> Option<Yielding> {
        let terms = self.fair_terms()?;
        terms.yielding.filter(|it| !terms.is_urgent || it.mode == PreemptMode::Off)
    }
}

impl Job {
    /// With the time of its first step.
    fn boost(&self) -> Option<(Boost, Time)> {
        let boost = self.spec.fair_terms()?.boost?;
        let last_start = self.last_start().into_iter().chain(self.last_start_by_rule()).min()?;
        Some((boost, last_start - boost.within))
    }

    pub(crate) fn next_boost(&self) -> Option<Time> {
        let (boost, begins) = self.boost().filter(|(it, _)| it.steps < Boost::STEPS)?;
        Some(begins + Span(boost.stride() * i64::from(boost.steps)))
    }

    pub(crate) fn boost_steps_due(&self, now: Time) -> u32 {
        self.boost().filter(|(_, begins)| *begins <= now).map_or(0, |(boost, begins)| {
            ((now - begins).0 / boost.stride()).saturating_add(1).min(Boost::STEPS.into()) as u32
        })
    }
}
