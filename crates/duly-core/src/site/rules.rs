//! The limits that bear on one job.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Site;
use crate::{
    Bearing, Extent, FairTerms, GPU, Gauge, Holder, JobSpec, Measure, Name, PartitionId, Quota,
    ROOT_ACCOUNT, Resource, Shares, SizeBound, Tab, Time, Touch, WHOLE_WEIGHT,
};

/// What sets a job apart from others with the same request. Jobs with no limits share one, so
/// that they stay twins whoever owns them.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Grant {
    pub qos: Option<Name>,
    pub rules: Vec<Rule>,
    pub is_shut_out: bool,
    pub size_bound: Option<Box<SizeBound>>,
    pub is_urgent: bool,
    pub urgent_since: Option<Time>,
    pub turns: Option<Box<Turns>>,
}

/// What may put a job behind others that it outranks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Turns {
    pub cap: Option<Cap>,
    pub equal: Option<(Tab, Gauge)>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Cap {
    pub holder: Holder,
    pub quota: Quota,
}

impl Grant {
    fn with_terms(mut self, spec: &JobSpec, terms: &FairTerms) -> Self {
        self.rules.extend(terms.quotas.iter().map(|Quota { counting, measure, limit }| Rule {
            holder: counting.holder(spec),
            extent: counting.per,
            measure: measure.clone(),
            limit: *limit,
            partition: None,
        }));
        let cap =
            terms.flood_cap.clone().map(|it| Cap { holder: it.counting.holder(spec), quota: it });
        let equal = terms.equal_access.clone().map(|gauge| (gauge.tab(spec), gauge));
        self.turns = (cap.is_some() || equal.is_some()).then(|| Box::new(Turns { cap, equal }));
        (self.is_urgent, self.urgent_since) = (terms.is_urgent, terms.urgent_since);
        self.is_shut_out = terms.is_shut_out;
        self.size_bound = terms.size_bound.clone().map(Box::new);
        self
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Rule {
    pub holder: Holder,
    pub extent: Extent,
    pub measure: Measure,
    pub limit: u64,
    /// With one, it holds only there.
    pub partition: Option<PartitionId>,
}

/// It stands among the rules that touch a job, and no file can give a rule such a name.
const POOLS: &str = "@pools";

impl JobSpec {
    /// For a job that was promised a start before there were pools. As with any of its terms, a
    /// review ends this once the job waits with no promise.
    pub(crate) fn spare_from_pools(&mut self) {
        let effects = "its start was promised first, so its account's pool does not bind it".into();
        let touches = &mut Arc::make_mut(self.treatment.get_or_insert_default()).touches;
        touches.retain(|it| *it.rule != *POOLS);
        touches.insert(0, Touch { rule: POOLS.into(), effects, bearing: Bearing::Holds });
    }

    fn is_spared_from_pools(&self) -> bool {
        self.touches().iter().any(|it| *it.rule == *POOLS && it.bearing == Bearing::Holds)
    }

    pub(crate) fn named_account(&self) -> Name {
        self.account.clone().unwrap_or_else(|| ROOT_ACCOUNT.into())
    }

    pub(crate) fn is_requeueable(&self) -> bool {
        !self.is_interactive && self.requeue != Some(false)
    }
}

impl Site {
    /// A name that is no account's is only a label, and the root pays.
    pub fn charged_account(&self, spec: &JobSpec) -> Name {
        let known = spec.account.as_ref().filter(|it| self.registry.accounts.contains_key(*it));
        known.cloned().unwrap_or_else(|| ROOT_ACCOUNT.into())
    }

    /// The accounts whose budgets a job counts towards: its own and those above it. A mere label
    /// counts only if it has a budget, since users can make up any number of them.
    pub fn payers(&self, spec: &JobSpec) -> BTreeSet<Name> {
        let own = spec.named_account();
        let has_budget = self.pricing().budgets.iter().any(|budget| budget.account == *own);
        self.registry
            .lineage(&own)
            .map(|(name, _)| name.clone())
            .chain(has_budget.then(|| own.clone()))
            .collect()
    }

    fn membership(&self, spec: &JobSpec) -> Holder {
        Holder::Member { account: self.charged_account(spec), user: spec.owner.name.clone() }
    }

    fn in_qos(&self, spec: &JobSpec, qos: &Name, extent: Extent) -> Holder {
        let qos = qos.clone();
        match extent {
            Extent::Group | Extent::EachJob => Holder::Qos(qos),
            Extent::EachUser => Holder::QosUser { qos, user: spec.owner.name.clone() },
            Extent::EachAccount => Holder::QosAccount { qos, account: self.charged_account(spec) },
        }
    }

    /// Everything that a job's use counts towards, in any of these partitions.
    pub fn holders(
        &self,
        spec: &JobSpec,
        partitions: impl Iterator<Item = PartitionId>,
    ) -> BTreeSet<Holder> {
        let account = self.charged_account(spec);
        let accounts =
            self.registry.lineage(&account).map(|(name, _)| Holder::Account(name.clone()));
        let qos = partitions.filter_map(|id| self.partition(id).qos.as_ref()).chain(&spec.qos);
        let in_qos = qos.flat_map(|qos| {
            [Extent::Group, Extent::EachUser, Extent::EachAccount]
                .map(|it| self.in_qos(spec, qos, it))
        });
        accounts.chain(in_qos).chain([self.membership(spec)]).collect()
    }

    pub fn usage_factor(&self, qos: Option<&Name>) -> u64 {
        self.qos(qos).map_or(WHOLE_WEIGHT, |qos| qos.usage_factor)
    }

    pub fn grant(&self, spec: &JobSpec, partitions: &[Name]) -> Option<Grant> {
        let grant = self.keeps_books.then(|| self.grant_of_registry(spec, partitions));
        match spec
            .fair_terms()
            .filter(|it| it.is_urgent || it.is_counted() || it.size_bound.is_some())
        {
            Some(terms) => Some(grant.unwrap_or_default().with_terms(spec, terms)),
            None => grant,
        }
    }

    fn grant_of_registry(&self, spec: &JobSpec, partitions: &[Name]) -> Grant {
        let mut rules = Vec::new();
        let partitions = partitions.iter().filter_map(|name| self.partition_id(name));
        let of_partitions =
            partitions.filter_map(|id| Some((self.partition(id).qos.as_ref()?, Some(id))));
        let own = spec.qos.iter().map(|qos| (qos, None));
        for (name, partition) in
            own.chain(of_partitions.filter(|(qos, _)| Some(*qos) != spec.qos.as_ref()))
        {
            for ((extent, measure), &limit) in
                self.qos(Some(name)).into_iter().flat_map(|qos| &qos.limits)
            {
                let holder = self.in_qos(spec, name, *extent);
                rules.push(Rule {
                    holder,
                    extent: *extent,
                    measure: measure.clone(),
                    limit,
                    partition,
                });
            }
        }
        self.add_account_rules(spec, &mut rules);
        Grant { qos: spec.qos.clone(), rules, ..Grant::default() }
    }

    fn add_account_rules(&self, spec: &JobSpec, rules: &mut Vec<Rule>) {
        let (account, member) = (self.charged_account(spec), self.membership(spec));
        let own = self.registry.members.get(&(account.clone(), spec.owner.name.clone()));
        let above = self
            .registry
            .lineage(&account)
            .map(|(name, it)| (Holder::Account(name.clone()), &it.terms));
        let mut settled = BTreeSet::new();
        for (group, terms) in own.map(|terms| (member.clone(), terms)).into_iter().chain(above) {
            for (key @ (extent, measure), &limit) in &terms.limits {
                let holder = match extent {
                    Extent::Group => group.clone(),
                    // The nearest value is the one that holds.
                    Extent::EachUser | Extent::EachJob if settled.insert(key) => member.clone(),
                    _ => continue,
                };
                rules.push(Rule {
                    holder,
                    extent: *extent,
                    measure: measure.clone(),
                    limit,
                    partition: None,
                });
            }
        }
        if self.policy.has_pools && !spec.is_spared_from_pools() {
            self.add_pool_rules(&account, rules);
        }
    }

    /// Each account on the way down from the root keeps to its part of its parent's pool.
    fn add_pool_rules(&self, account: &Name, rules: &mut Vec<Rule>) {
        let count = |shares| if let Shares::Count(count) = shares { u128::from(count) } else { 0 };
        let lineage: Vec<_> = self.registry.lineage(account).collect();
        for resource in [Resource::Cpu, Resource::Gres(GPU.into(), None)] {
            let Some(mut limit) = self.totals.get(&resource).copied() else { continue };
            let divided = lineage
                .iter()
                .rev()
                .filter(|(_, it)| it.parent.is_some() && it.terms.shares != Shares::Parent);
            for (name, own) in divided {
                let siblings = self.registry.accounts.values().filter(|it| it.parent == own.parent);
                let all: u128 = siblings.map(|it| count(it.terms.shares)).sum();
                limit = (u128::from(limit) * count(own.terms.shares)).checked_div(all).unwrap_or(0)
                    as u64;
                let (holder, measure) =
                    (Holder::Account((*name).clone()), Measure::Amount(resource.clone()));
                rules.push(Rule { holder, extent: Extent::Group, measure, limit, partition: None });
            }
        }
    }
}
