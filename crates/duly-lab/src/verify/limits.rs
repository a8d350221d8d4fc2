//! What each account, user and QOS has running, against its limits.

use std::collections::BTreeMap;

use duly_core::{
    Allocation, Extent, GPU, Holder, JobSpec, Limit, Limits, Measure, Name, NodeTake, Partition,
    Quota, ROOT_ACCOUNT, Resource, Share,
};

use super::jobs::Job;
use super::site::Site;

/// A limit that bears on a job.
pub struct Bound<'a> {
    pub holder: Holder,
    pub extent: Extent,
    pub measure: &'a Measure,
    pub most: u64,
    /// It is a cap on floods, which binds only while others wait.
    pub is_soft: bool,
}

impl<'a> Bound<'a> {
    pub fn of_rule(quota: &'a Quota, spec: &JobSpec, is_soft: bool) -> Self {
        let Quota { counting, measure, limit } = quota;
        Self { holder: counting.holder(spec), extent: counting.per, measure, most: *limit, is_soft }
    }
}

/// Counts only what some limit is set on. Suspended jobs count for nothing.
#[derive(Default)]
pub struct Tally(BTreeMap<(Holder, Measure), u128>);

pub fn bounds<'a>(site: &'a Site, spec: &'a JobSpec, partition: &Partition) -> Vec<Bound<'a>> {
    let (registry, user) = (&site.registry, &spec.owner.name);
    let known = spec.account.clone().filter(|it| registry.accounts.contains_key(it));
    let account = known.unwrap_or_else(|| ROOT_ACCOUNT.into());
    let member = || Holder::Member { account: account.clone(), user: user.clone() };
    let mut bounds: Vec<Bound> = Vec::new();
    let mut add = |limits: &'a Limits, holder: &dyn Fn(Extent) -> Holder| {
        for ((extent, measure), most) in limits {
            let bound = Bound {
                holder: holder(*extent),
                extent: *extent,
                measure,
                most: *most,
                is_soft: false,
            };
            // A nearer value replaces an inherited one.
            if !bounds
                .iter()
                .any(|it| (&it.holder, it.extent, it.measure) == (&bound.holder, *extent, measure))
            {
                bounds.push(bound);
            }
        }
    };
    if let Some(terms) = registry.members.get(&(account.clone(), user.clone())) {
        add(&terms.limits, &|_| member());
    }
    for (name, above) in registry.lineage(&account) {
        add(&above.terms.limits, &|extent| match extent {
            Extent::Group => Holder::Account(name.clone()),
            _ => member(),
        });
    }
    let named: [Option<&Name>; 2] = [spec.qos.as_ref(), partition.qos.as_ref()];
    for (name, qos) in named.into_iter().flatten().filter_map(|it| registry.qos.get_key_value(it)) {
        add(&qos.limits, &|extent| match extent {
            Extent::Group | Extent::EachJob => Holder::Qos(name.clone()),
            Extent::EachUser => Holder::QosUser { qos: name.clone(), user: user.clone() },
            Extent::EachAccount => {
                Holder::QosAccount { qos: name.clone(), account: account.clone() }
            }
        });
    }
    if let Some(terms) = spec.fair_terms() {
        bounds.extend(terms.quotas.iter().map(|it| Bound::of_rule(it, spec, false)));
        bounds.extend(terms.flood_cap.iter().map(|it| Bound::of_rule(it, spec, true)));
    }
    bounds
}

/// `None` for what is not checked: submitted jobs, budgets and billing.
pub fn measured(
    site: &Site,
    job: &Job,
    allocation: &Allocation,
    (holder, measure): (&Holder, &Measure),
) -> Option<u128> {
    let (cluster, shares) = (&site.cluster, allocation.shares.iter());
    Some(match measure {
        Measure::RunningJobs => 1,
        Measure::WallMinutes => match job.request.time_limit() {
            Limit::Finite(limit) => (limit.as_seconds() / 60).unsigned_abs().into(),
            Limit::Unlimited => u64::MAX.into(),
        },
        Measure::Amount(Resource::Cpu) => shares.map(|it| u128::from(it.cpus)).sum(),
        Measure::Amount(Resource::Memory) => shares.map(|it| u128::from(it.memory_mib)).sum(),
        Measure::Amount(Resource::Node) => shares.len() as u128,
        // A rule counts a share of a GPU as one.
        Measure::Amount(Resource::Gres(..))
            if holder.rule().is_some() && job.request.shards().is_some() =>
        {
            shares.len() as u128
        }
        Measure::Amount(Resource::Gres(name, kind)) => shares
            .flat_map(|share| {
                let pools = &cluster.nodes[share.node.index()].pools;
                share.pools.iter().map(|it| (&pools[it.pool as usize], it.count))
            })
            .filter(|(pool, _)| pool.name == *name && (kind.is_none() || pool.kind == *kind))
            .map(|(_, count)| u128::from(count))
            .sum(),
        Measure::Amount(Resource::Licence(name)) => (allocation.licences.iter())
            .filter(|it| cluster.licences[it.pool as usize].name == *name)
            .map(|it| u128::from(it.count))
            .sum(),
        Measure::Amount(Resource::Billing) | Measure::SubmittedJobs | Measure::Minutes(_) => {
            return None;
        }
    })
}

fn check_size(site: &Site, job: &Job, allocation: &Allocation) -> Result<(), String> {
    let Some(bound) = job.spec.fair_terms().and_then(|it| it.size_bound.as_ref()) else {
        return Ok(());
    };
    let is_barred = |share: &Share| {
        let pools = &site.cluster.nodes[share.node.index()].pools;
        let gpus = share.pools.iter().filter(|it| *pools[it.pool as usize].name == *GPU);
        let (gpus, cpus) = (gpus.map(|it| it.count).sum(), share.cpus.into());
        job.request.exclusive
            && bound.barred.contains(&NodeTake { gpus, memory_mib: share.memory_mib, cpus })
    };
    let is_wider = bound.most_nodes.is_some_and(|most| allocation.shares.len() > most as usize);
    match is_wider || allocation.shares.iter().any(is_barred) {
        true => Err("it has a size that the rules keep it from".to_owned()),
        false => Ok(()),
    }
}

impl Tally {
    pub fn used(&self, bound: &Bound) -> u128 {
        let key = (bound.holder.clone(), bound.measure.clone());
        self.0.get(&key).copied().filter(|_| bound.extent != Extent::EachJob).unwrap_or(0)
    }

    /// Says which limit the job would pass by starting.
    pub fn check(&self, site: &Site, job: &Job, allocation: &Allocation) -> Result<(), String> {
        for bound in bounds(site, &job.spec, site.partition(allocation.partition)) {
            let asked =
                measured(site, job, allocation, (&bound.holder, bound.measure)).unwrap_or(0);
            let total = self.used(&bound) + asked;
            if !bound.is_soft && asked > 0 && total > bound.most.into() {
                let Bound { holder, measure, most, .. } = bound;
                return Err(format!(
                    "that makes {total} {measure} for {holder}, whose limit is {most}"
                ));
            }
        }
        check_size(site, job, allocation)
    }

    /// Adds a running job or, with `is_gone`, takes it off again.
    pub fn count(&mut self, site: &Site, job: &Job, is_gone: bool) {
        let Some(run) = job.run.as_ref().filter(|run| run.suspension.is_none()) else { return };
        let bounds = bounds(site, &job.spec, site.partition(run.allocation.partition));
        let shared = bounds.into_iter().filter(|bound| bound.extent != Extent::EachJob);
        let mut keys: Vec<_> = shared.map(|bound| (bound.holder, bound.measure.clone())).collect();
        keys.sort();
        keys.dedup();
        for key in keys {
            let amount = measured(site, job, &run.allocation, (&key.0, &key.1)).unwrap_or(0);
            let used = self.0.entry(key).or_default();
            *used = if is_gone { *used - amount } else { *used + amount };
        }
    }
}
