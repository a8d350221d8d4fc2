//! The keys of a rule for quotas, urgency, preemption and fairness.
//!
//! The comments on keys are the schema's descriptions.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use super::value::{Length, Mebibytes};
use super::{Policy, PolicyRule, Rulebook};
use crate::{
    Boost, Cluster, Counting, Extent, FairTerms, GPU, Gauge, Holder, Measure, Name, PreemptMode,
    Quota, Resource, Span, UrgentBudget, Yielding,
};

const MOST_POINTS: u32 = 10_000_000;
const SHORTEST_WINDOW: Span = Span::minutes(1);
const LONGEST_GRACE: Span = Span::days(1);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Per {
    #[default]
    User,
    Account,
    Rule,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in { per = \"user\", gpus = 8 }")]
pub(super) struct QuotaKeys {
    /// It is for each user, for each account, or for all of the rule's jobs together. The default
    /// is `user`.
    #[serde(default)]
    per: Per,
    /// The most CPUs at once.
    cpus: Option<u32>,
    /// The most GPUs at once. A GPU that a job has a share of counts as one.
    gpus: Option<u32>,
    /// The most memory at once.
    memory: Option<Mebibytes>,
    /// The most nodes at once. A node counts once for each job on it.
    nodes: Option<u32>,
    /// The most jobs that run or are suspended.
    running_jobs: Option<u32>,
    /// The most jobs that wait or run. One more is refused. Each task of an array is a job.
    submitted_jobs: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in { gpus = 8 }")]
pub(super) struct FloodCapKeys {
    /// It is for each user, for each account, or for all of the rule's jobs together. The default
    /// is `user`.
    #[serde(default)]
    per: Per,
    /// The most CPUs while others wait. Give one of `cpus`, `gpus`, `nodes` and `running_jobs`.
    cpus: Option<u32>,
    /// The most GPUs while others wait.
    gpus: Option<u32>,
    /// The most nodes while others wait.
    nodes: Option<u32>,
    /// The most running jobs while others wait.
    running_jobs: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Used {
    #[default]
    Cpus,
    Gpus,
    Nodes,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in { to = \"gpus\", window = \"24h\" }")]
pub(super) struct EqualAccessKeys {
    /// It is among users or among accounts. The default is `user`.
    #[serde(default)]
    per: Per,
    /// What use is measured in, times time. The default is `cpus`.
    #[serde(default)]
    to: Used,
    /// For how long a job's use counts once it has ended. It must be given.
    window: Length,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in { gpu_hours = 8, window = \"24h\" }")]
pub(super) struct BudgetKeys {
    /// It is for each user, for each account, or for all of the rule's jobs together. The default
    /// is `user`.
    #[serde(default)]
    per: Per,
    /// The budget, in CPUs times hours. Give this or `gpu_hours`.
    cpu_hours: Option<NonZeroU32>,
    /// The budget, in GPUs times hours. It covers no job that takes no GPU.
    gpu_hours: Option<NonZeroU32>,
    /// For how long a job's use counts once it has ended. It must be given.
    window: Length,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    Requeue,
    Checkpoint,
    Suspend,
    Cancel,
    Off,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in { mode = \"requeue\", grace = \"2m\" }")]
pub(super) struct PreemptibleKeys {
    /// What happens to it. The default is `requeue`. With `off`, nothing preempts it.
    #[serde(default)]
    mode: Mode,
    /// From being told until TERM, a day at most. The default is its QOS's or its partition's.
    grace: Option<Length>,
    /// It is untouchable until it has run this long. The default is its QOS's or the cluster's.
    guaranteed_runtime: Option<Length>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in { within = \"6h\", points = 1000 }")]
pub(super) struct BoostKeys {
    /// It begins this long before the last start that meets the deadline. It must be given.
    within: Length,
    /// The most points, which it reaches in ten equal steps. It must be given.
    points: NonZeroU32,
}

fn gpus() -> Resource {
    Resource::Gres(GPU.into(), None)
}

fn given<const N: usize>(all: [(Measure, Option<u64>); N]) -> impl Iterator<Item = (Measure, u64)> {
    all.into_iter().filter_map(|(measure, limit)| Some((measure, limit?)))
}

impl QuotaKeys {
    pub fn limits(&self) -> impl Iterator<Item = (Measure, u64)> {
        given([
            (Measure::Amount(Resource::Cpu), self.cpus.map(u64::from)),
            (Measure::Amount(gpus()), self.gpus.map(u64::from)),
            (Measure::Amount(Resource::Memory), self.memory.map(|it| it.0)),
            (Measure::Amount(Resource::Node), self.nodes.map(u64::from)),
            (Measure::RunningJobs, self.running_jobs.map(u64::from)),
            (Measure::SubmittedJobs, self.submitted_jobs.map(u64::from)),
        ])
    }
}

impl FloodCapKeys {
    fn limits(&self) -> impl Iterator<Item = (Measure, u64)> {
        given([
            (Measure::Amount(Resource::Cpu), self.cpus.map(u64::from)),
            (Measure::Amount(gpus()), self.gpus.map(u64::from)),
            (Measure::Amount(Resource::Node), self.nodes.map(u64::from)),
            (Measure::RunningJobs, self.running_jobs.map(u64::from)),
        ])
    }
}

impl PolicyRule {
    pub(super) fn check_fair_terms(&self) -> Result<(), (&'static str, &'static str)> {
        let (budget, equal, boost) =
            (self.urgent_budget.as_ref(), self.equal_access.as_ref(), self.deadline_boost.as_ref());
        let windows = [
            ("urgent_budget", budget.map(|it| it.window)),
            ("equal_access", equal.map(|it| it.window)),
            ("deadline_boost", boost.map(|it| it.within)),
        ];
        let too_short = windows.iter().find(|(_, it)| it.is_some_and(|it| it.0 < SHORTEST_WINDOW));
        let preemptible = self.preemptible.as_ref();
        Err(if self.quota.as_ref().is_some_and(|it| it.limits().count() == 0) {
            ("quota", "a quota needs a limit, such as gpus = 8")
        } else if self.flood_cap.as_ref().is_some_and(|it| it.limits().count() != 1) {
            ("flood_cap", "a flood_cap needs exactly one of cpus, gpus, nodes and running_jobs")
        } else if budget.is_some() && self.urgent != Some(true) {
            ("urgent_budget", "an urgent_budget needs urgent = true in the same rule")
        } else if budget.is_some_and(|it| it.cpu_hours.is_some() == it.gpu_hours.is_some()) {
            ("urgent_budget", "an urgent_budget needs exactly one of cpu_hours and gpu_hours")
        } else if equal.is_some_and(|it| it.per == Per::Rule) {
            (
                "equal_access",
                "equal_access is among users or among accounts, so it cannot be per rule",
            )
        } else if let Some((key, _)) = too_short {
            (*key, "a window, or a boost's `within`, must be at least a minute")
        } else if boost.is_some_and(|it| it.points.get() > MOST_POINTS) {
            ("deadline_boost", "a deadline_boost may have at most 10,000,000 points")
        } else if preemptible.and_then(|it| it.grace).is_some_and(|it| it.0 > LONGEST_GRACE) {
            ("preemptible", "a grace time may be at most a day")
        } else if self.urgent == Some(true) && self.makes_preemptible() && budget.is_none() {
            (
                "preemptible",
                "no rule makes an urgent job preemptible, so give urgent or preemptible, and not both",
            )
        } else {
            return Ok(());
        })
    }

    pub(crate) fn makes_preemptible(&self) -> bool {
        self.preemptible.as_ref().is_some_and(|it| it.mode != Mode::Off)
    }

    fn counting(&self, per: Per) -> Counting {
        let per = match per {
            Per::User => Extent::EachUser,
            Per::Account => Extent::EachAccount,
            Per::Rule => Extent::Group,
        };
        Counting { rule: self.name.clone(), per }
    }

    fn yielding(&self) -> Option<Yielding> {
        let keys = self.preemptible.as_ref()?;
        let mode = match keys.mode {
            Mode::Requeue => PreemptMode::Requeue,
            Mode::Checkpoint => PreemptMode::Checkpoint,
            Mode::Suspend => PreemptMode::Suspend,
            Mode::Cancel => PreemptMode::Cancel,
            Mode::Off => PreemptMode::Off,
        };
        let span = |length: Option<Length>| length.map(|it| it.0);
        Some(Yielding {
            mode,
            grace: span(keys.grace),
            guaranteed_runtime: span(keys.guaranteed_runtime),
        })
    }

    pub(super) fn favour_fairly(&self, terms: &mut FairTerms) {
        if self.urgent == Some(true) {
            terms.is_urgent = true;
            terms.budget = self.urgent_budget.as_ref().map(|keys| {
                let resource = if keys.gpu_hours.is_some() { gpus() } else { Resource::Cpu };
                let hours = keys.gpu_hours.or(keys.cpu_hours).map_or(0, NonZeroU32::get);
                let (counting, window) = (self.counting(keys.per), keys.window.0);
                let gauge = Gauge { counting, resource, window };
                UrgentBudget { gauge, most_s: u64::from(hours) * 3600, cost_s: 0 }
            });
        }
        if let Some(BoostKeys { within, points }) = self.deadline_boost {
            terms.boost = Some(Boost { within: within.0, most_points: points.get(), steps: 0 });
        }
        terms.yielding = self.yielding().or(terms.yielding);
    }

    pub(super) fn restrict_fairly(&self, terms: &mut FairTerms) {
        let quota = |per, (measure, limit)| Quota { counting: self.counting(per), measure, limit };
        if let Some(keys) = &self.quota {
            terms.quotas.extend(keys.limits().map(|it| quota(keys.per, it)));
        }
        if let Some(keys) = &self.flood_cap {
            terms.flood_cap = keys.limits().next().map(|it| quota(keys.per, it));
        }
        if let Some(keys) = &self.equal_access {
            let resource = match keys.to {
                Used::Cpus => Resource::Cpu,
                Used::Gpus => gpus(),
                Used::Nodes => Resource::Node,
            };
            let (counting, window) = (self.counting(keys.per), keys.window.0);
            terms.equal_access = Some(Gauge { counting, resource, window });
        }
        if self.urgent == Some(false) {
            (terms.is_urgent, terms.budget) = (false, None);
        }
        if self.makes_preemptible() {
            terms.yielding = self.yielding();
        }
    }

    /// What it sets in vain, in words that go on from its name.
    pub(super) fn vain_terms(&self, policy: &Policy, cluster: Option<&Cluster>) -> Option<String> {
        let has_no_preemption = cluster.is_some_and(|it| it.settings.preemption.by.is_none());
        let words = if self.makes_preemptible() && has_no_preemption && !policy.book.has_urgency() {
            "makes jobs preemptible, but no rule makes any urgent and this cluster preempts none"
        } else if policy.promises_all && (self.flood_cap.is_some() || self.equal_access.is_some()) {
            "holds back no job that was promised a start, and this policy promises every job one"
        } else {
            return None;
        };
        Some(words.to_owned())
    }
}

/// What the rules do not impose in an audit's counterfactual.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Waiver {
    /// This user's jobs are under no quota or cap.
    pub quotas_of: Option<Name>,
    pub guaranteed_runtimes: bool,
}

impl Waiver {
    pub fn apply(&self, user: &Name, terms: &mut FairTerms) {
        if self.quotas_of.as_ref() == Some(user) {
            (terms.quotas, terms.flood_cap) = (Vec::new(), None);
        }
        if let Some(yielding) = terms.yielding.as_mut().filter(|_| self.guaranteed_runtimes) {
            yielding.guaranteed_runtime.take_if(|it| *it > Span::ZERO);
        }
    }
}

impl Rulebook {
    pub(crate) fn has_urgency(&self) -> bool {
        self.rules.iter().any(|rule| rule.urgent == Some(true))
    }

    /// Whether a newcomer, or a job further back, may have to displace a slot.
    pub(crate) fn displaces_slots(&self) -> bool {
        let displaces = |rule: &PolicyRule| {
            rule.flood_cap.is_some() || rule.equal_access.is_some() || rule.deadline_boost.is_some()
        };
        self.has_urgency() || self.rules.iter().any(displaces)
    }

    pub(crate) fn counts_use(&self) -> bool {
        self.rules.iter().any(|rule| {
            rule.quota.is_some() || rule.flood_cap.is_some() || rule.equal_access.is_some()
        })
    }

    pub(crate) fn longest_grace(&self) -> Option<Span> {
        self.rules.iter().filter_map(|rule| rule.yielding()?.grace).max()
    }

    /// Whether the holder's limits are a rule's that is in force only at times.
    pub(crate) fn limits_at_times(&self, holder: &Holder) -> bool {
        holder.rule().and_then(|name| self.rule(name)).is_some_and(|rule| rule.during.is_some())
    }

    /// `None` if no rule imposes what it waives.
    pub fn waiving(&self, waiver: Waiver) -> Option<Self> {
        let bears = |rule: &PolicyRule| {
            let runtime = rule.yielding().and_then(|it| it.guaranteed_runtime);
            (waiver.quotas_of.is_some() && (rule.quota.is_some() || rule.flood_cap.is_some()))
                || (waiver.guaranteed_runtimes && runtime > Some(Span::ZERO))
        };
        self.rules.iter().any(bears).then(|| Self { waiver, ..self.clone() })
    }
}
