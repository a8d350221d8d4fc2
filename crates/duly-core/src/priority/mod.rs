//! A job's priority under each order.

mod fair_tree;
mod overuse;
mod predicted;
mod sweep;

use std::collections::BTreeMap;

pub(crate) use sweep::sweep;

use crate::shape::{MAX_LIMIT, Shape};
use crate::site::Site;
use crate::{
    AccountsView, JobFilter, JobId, JobSpec, Limit, Name, Order, PrioritiesView, PriorityRow,
    PriorityWeights, Request, Resource, Span, State, Time, WHOLE_WEIGHT,
};

/// By account and then user: a factor in billionths or, under the predicted order, a band of overuse.
pub(crate) type FairShares = BTreeMap<(Name, Name), u64>;

/// Leaves room below for the longest limit in seconds, and above for a negative nice value.
const BASE: i64 = 4_000_000_000;

fn less_nice(priority: i64, spec: &JobSpec) -> u32 {
    let own = (priority - spec.niceness()).clamp(1, u32::MAX.into()) as u32;
    spec.priority.map_or(own, u32::from)
}

/// Under an order that time does not move. Under one that it does, the lowest.
pub(crate) fn fixed(order: Order, spec: &JobSpec, request: &Request) -> u32 {
    match (order, request.time_limit()) {
        (Order::Multifactor | Order::Predicted, _) => 1,
        (Order::Submission, _) => less_nice(BASE, spec),
        (Order::ShortestLimit, Limit::Finite(limit)) => less_nice(BASE - limit.as_seconds(), spec),
        (Order::ShortestLimit, Limit::Unlimited) => {
            less_nice(BASE - MAX_LIMIT.as_seconds() - 1, spec)
        }
    }
}

/// For a job that has just been submitted.
pub(crate) fn initial(state: &State, now: Time, spec: &JobSpec, shape: &Shape) -> u32 {
    of_eligible(state, now, now, spec, shape)
}

pub(crate) fn of_eligible(
    state: &State,
    now: Time,
    since: Time,
    spec: &JobSpec,
    shape: &Shape,
) -> u32 {
    match state.site.policy.over(&shape.request.partitions).order {
        Order::Multifactor => {
            factors(
                &state.site,
                &state.ranking.fair_shares,
                state.next_job,
                spec,
                shape,
                now - since,
            )
            .priority
        }
        Order::Predicted => {
            let ranker = predicted::Ranker::new(state, &state.ranking.fair_shares, now);
            ranker.of_eligible(spec, &shape.request, since)
        }
        order => fixed(order, spec, &shape.request),
    }
}

/// Where the fair-share factor of the job's owner is kept.
pub(crate) fn factor_key(site: &Site, spec: &JobSpec) -> (Name, Name) {
    (clear_of_bands(site, site.charged_account(spec)), spec.owner.name.clone())
}

/// In a rollout from one order to the other, factors and bands share a map.
fn clear_of_bands(site: &Site, account: Name) -> Name {
    match site.policy.ranks_any_by(Order::Predicted) {
        true => format!("{account}\n").into(),
        false => account,
    }
}

fn factors(
    site: &Site,
    fair_shares: &FairShares,
    job: JobId,
    spec: &JobSpec,
    shape: &Shape,
    age: Span,
) -> PriorityRow {
    let weights = &site.policy.over(&shape.request.partitions).weights;
    let part = |own: f64, all: f64| if all > 0.0 { (own / all).clamp(0.0, 1.0) } else { 0.0 };
    let whole = WHOLE_WEIGHT as f64;
    let partitions = &site.cluster.partitions;
    let top_factor = partitions.iter().map(|it| it.job_factor).max().unwrap_or(0);
    let top_qos = site.registry.qos.values().map(|qos| qos.priority).max().unwrap_or(0);
    let named = shape.request.partitions.iter().filter_map(|name| site.partition_id(name));
    let id = named.rev().max_by_key(|id| site.partition(*id).job_factor);
    let of_partition = |resource: &Resource| {
        let total = id.and_then(|id| site.partition_totals[id.index()].get(resource)).copied();
        let own = shape.amounts.get(resource).copied();
        (
            resource.clone(),
            (part(own.unwrap_or(0) as f64, total.unwrap_or(0) as f64) * whole) as u64,
        )
    };
    let fair_share = fair_shares.get(&factor_key(site, spec));
    let mut row = PriorityRow {
        job,
        user: spec.owner.name.clone(),
        account: spec.account.clone(),
        qos: spec.qos.clone(),
        partition: id.map(|id| site.partition(id).name.clone()).unwrap_or_default(),
        priority: 0,
        nice: spec.nice,
        age: part(age.0 as f64, weights.max_age.0 as f64),
        fair_share: fair_share.map_or(0.0, |factor| *factor as f64 / whole),
        size: size_factor(site, shape),
        partition_factor: part(
            id.map_or(0, |id| site.partition(id).job_factor).into(),
            top_factor.into(),
        ),
        qos_factor: part(
            site.qos(spec.qos.as_ref()).map_or(0, |qos| qos.priority).into(),
            top_qos.into(),
        ),
        resources: weights.resources.keys().map(of_partition).collect(),
    };
    row.priority = less_nice(row.weighted_sum(weights) as i64, spec);
    row
}

impl PriorityRow {
    /// The priority before it is rounded down, and before the nice value.
    pub fn weighted_sum(&self, weights: &PriorityWeights) -> f64 {
        let resources = weights.resources.values().zip(self.resources.values());
        let for_resources = resources.map(|(a, b)| *a as f64 * *b as f64 / WHOLE_WEIGHT as f64);
        f64::from(weights.age) * self.age
            + f64::from(weights.fair_share) * self.fair_share
            + f64::from(weights.size) * self.size
            + f64::from(weights.partition) * self.partition_factor
            + f64::from(weights.qos) * self.qos_factor
            + for_resources.sum::<f64>()
    }
}

fn size_factor(site: &Site, shape: &Shape) -> f64 {
    let weights = &site.policy.over(&shape.request.partitions).weights;
    let of_cluster =
        |own: u64, resource| own as f64 / site.totals.get(&resource).map_or(1.0, |all| *all as f64);
    let cpus = of_cluster(shape.size.cpus, Resource::Cpu);
    // As in Slurm, only the nodes that it asks for count, and not those that its tasks come to.
    let nodes = match shape.request.tasks_per_node {
        Some(_) => shape.size.nodes,
        None => shape.request.min_nodes.max(1),
    };
    let large = match (weights.size_by_time, shape.request.time_limit()) {
        (false, _) => (cpus + of_cluster(nodes.into(), Resource::Node)) / 2.0,
        (true, Limit::Finite(limit)) => {
            cpus / (limit.0 as f64 / Span::minutes(1).0 as f64).max(1.0)
        }
        (true, Limit::Unlimited) => 0.0,
    };
    if weights.favours_small { 1.0 - large } else { large }.clamp(0.0, 1.0)
}

impl State {
    pub fn accounts_view(&self, now: Time) -> AccountsView {
        AccountsView {
            cluster: self.cluster().name.clone(),
            registry: self.registry().clone(),
            shares: fair_tree::rows(&self.site, &self.books, now),
        }
    }

    /// The factors as they are at `now`. The queue follows them at the next sweep.
    pub fn priorities_view(&self, now: Time, filter: &JobFilter) -> PrioritiesView {
        let policy = &self.site.policy;
        let mut policies = [policy.over(&filter.partitions)].into_iter().chain(policy.sides());
        let Some(shown) = policies.find(|it| it.order == Order::Multifactor) else {
            return PrioritiesView { weights: None, rows: Vec::new() };
        };
        let fair_shares = self.fair_shares(now);
        let is_wanted = |names: &[Name]| {
            let own = policy.over(names);
            (own.order, &own.weights) == (shown.order, &shown.weights)
                && (filter.partitions.is_empty()
                    || names.iter().any(|it| filter.partitions.contains(it)))
        };
        let waiting = self
            .candidates(filter)
            .filter(|it| it.job.eligible.is_some_and(|since| since <= now))
            .filter(|it| it.job.hold.is_none() && is_wanted(&it.job.request.partitions));
        let rows = waiting.filter_map(|record| self.factors_of(record.job.id, &fair_shares, now));
        PrioritiesView { weights: Some(shown.weights.clone()), rows: rows.collect() }
    }

    pub(crate) fn fair_shares(&self, now: Time) -> FairShares {
        let policy = &self.site.policy;
        let mut all = FairShares::new();
        if policy.ranks_any_by(Order::Predicted) {
            all = overuse::bands(self, now);
            if !policy.ranks_any_by(Order::Multifactor) {
                return all;
            }
        }
        let rows = fair_tree::rows(&self.site, &self.books, now).into_iter();
        let billionths = |factor: f64| (factor * WHOLE_WEIGHT as f64 + 0.5) as u64;
        all.extend(rows.filter_map(|row| {
            let account = clear_of_bands(&self.site, row.account);
            Some(((account, row.user?), billionths(row.fair_share?)))
        }));
        all
    }

    fn factors_of(&self, id: JobId, fair_shares: &FairShares, now: Time) -> Option<PriorityRow> {
        let record = self.jobs.get(&id)?;
        let age = record.job.eligible.map_or(Span::ZERO, |since| now - since);
        Some(factors(
            &self.site,
            fair_shares,
            id,
            &record.job.spec,
            &record.waiting.as_ref()?.shape,
            age,
        ))
    }
}
