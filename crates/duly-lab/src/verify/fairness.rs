//! The rules for fairness: budgets for urgent work, boosts, caps on floods and equal access.
//!
//! Which rules treat a job is taken from the journal, as its priority is.

use std::collections::BTreeMap;

use duly_core::{
    Boost, Charge, FairTerms, GPU, Gauge, JobId, Limit, Measure, PartitionId, Quota, Resource,
    Span, Tab, Time, Treatment,
};

use super::jobs::Job;
use super::limits::{Bound, measured};
use super::site::Site;
use super::{Books, Rule};

/// How many of a partition's best jobs are looked at for one that was passed unfairly.
const DEPTH: usize = 32;

/// In amount times seconds.
#[derive(Default)]
pub struct Tabs {
    open: BTreeMap<Tab, u128>,
    /// Each with the times until which it surely counts, and until which it may.
    closed: BTreeMap<Tab, Vec<(Time, Time, u128)>>,
}

fn seconds(span: Span) -> u128 {
    span.as_seconds().max(0) as u128
}

fn held(site: &Site, job: &Job, gauge: &Gauge) -> u128 {
    let measure = Measure::Amount(gauge.resource.clone());
    let what = (&gauge.counting.holder(&job.spec), &measure);
    job.run.as_ref().and_then(|run| measured(site, job, &run.allocation, what)).unwrap_or(0)
}

fn time_counted(job: &Job, gauge: &Gauge) -> u128 {
    match job.request.time_limit() {
        Limit::Finite(limit) => seconds(limit.min(gauge.window)),
        Limit::Unlimited => seconds(gauge.window),
    }
}

impl Tabs {
    /// Adds what a job may yet use or, with `is_gone`, takes that off again.
    pub fn count(&mut self, site: &Site, job: &Job, is_gone: bool) {
        let Some(FairTerms { equal_access, budget, .. }) = job.spec.fair_terms() else { return };
        let tasks = u128::from(job.tasks.as_ref().map_or(1, |it| it.len()));
        let of_budget = budget.iter().map(|it| (it.tab(&job.spec), tasks * u128::from(it.cost_s)));
        let of_access = equal_access
            .iter()
            .map(|it| (it.tab(&job.spec), held(site, job, it) * time_counted(job, it)));
        for (tab, amount) in of_budget.chain(of_access) {
            let sum = self.open.entry(tab).or_default();
            *sum = if is_gone { sum.saturating_sub(amount) } else { *sum + amount };
        }
    }

    /// For an attempt that ends.
    pub fn charge(&mut self, site: &Site, job: &Job, now: Time) {
        let (Some(terms), Some(run)) = (job.spec.fair_terms(), &job.run) else { return };
        let ran = run.ran_by(now);
        let of_budget = terms.budget.iter().map(|it| (it.tab(&job.spec), &it.gauge, ran));
        let of_access =
            terms.equal_access.iter().map(|it| (it.tab(&job.spec), it, ran.min(it.window)));
        for (tab, gauge, time) in of_budget.chain(of_access) {
            let (until, slice) = (now + gauge.window, Span(gauge.window.0 / Gauge::SLICES));
            let charges = self.closed.entry(tab).or_default();
            charges.retain(|(_, may, _)| *may > now);
            let amount = held(site, job, gauge) * seconds(time);
            match charges.last_mut() {
                // Those of one slice are kept as one, with the wider doubt.
                Some((sure, may, sum)) if (*sure..*sure + slice).contains(&until) => {
                    (*may, *sum) = ((until + slice).max(*may), *sum + amount)
                }
                _ => charges.push((until, until + slice, amount)),
            }
        }
    }

    pub fn adopt(&mut self, Charge { tab, until, amount_s }: Charge) {
        self.closed.entry(tab).or_default().push((until, until, amount_s.into()));
    }

    /// The least and the most that it can come to.
    fn reading(&self, tab: &Tab, now: Time) -> (u128, u128) {
        let open = self.open.get(tab).copied().unwrap_or(0);
        let closed = self.closed.get(tab).into_iter().flatten();
        closed.fold((open, open), |(least, most), &(sure, may, amount)| {
            (least + amount * u128::from(sure > now), most + amount * u128::from(may > now))
        })
    }
}

/// A start that is judged at the end of its pass, when it is known who still waits.
pub struct Turn {
    job: JobId,
    partition: PartitionId,
    is_over_cap: bool,
    /// At least, before this start.
    had_used: u128,
}

fn asks_for(job: &Job, measure: &Measure) -> bool {
    !matches!(measure, Measure::Amount(Resource::Gres(..)))
        || job.request.shards().is_some()
        || job.request.gres.iter().any(|it| *it.name == *GPU)
}

/// Whether nothing but equal access could hold it back, or bear on where it goes.
fn is_plain(treatment: &Treatment) -> bool {
    let (touches, equal_access) = (treatment.touches.clone(), treatment.fair.equal_access.clone());
    let fair = FairTerms { equal_access, boost: treatment.fair.boost, ..FairTerms::default() };
    *treatment == Treatment { touches, priority: treatment.priority, fair, ..Treatment::default() }
}

impl Books {
    /// What the job has set aside from a budget, for `check_grants` to compare with.
    pub(super) fn paid(&self, id: JobId) -> Option<(Tab, u64)> {
        let spec = &self.jobs.get(&id)?.spec;
        spec.fair_terms()?.budget.as_ref().map(|it| (it.tab(spec), it.cost_s))
    }

    /// For a job that has just been treated, and that had `paid` so much before.
    pub(super) fn check_grants(&mut self, id: JobId, paid: Option<(Tab, u64)>) {
        let Some(spec) = self.jobs.get(&id).map(|job| &job.spec) else { return };
        let Some(terms) = spec.fair_terms() else { return };
        if let Some(budget) = &terms.budget {
            let tab = budget.tab(spec);
            let is_paid = paid.map_or(0, |(old, cost)| if old == tab { cost } else { 0 });
            let (used, most) = (self.tabs.reading(&tab, self.now).0, budget.most_s);
            if budget.cost_s > is_paid && used > most.into() {
                let Tab { holder, resource, .. } = tab;
                let message = format!(
                    "job {id} is made urgent, but that makes {used} {resource} times seconds for {holder}, whose budget is {most}"
                );
                self.broken.push((Rule::Fairness, message));
            }
        }
        let has_deadline = spec.timing.as_ref().is_some_and(|it| it.deadline.is_some())
            || spec.treatment.as_ref().is_some_and(|it| it.has_deadline());
        if terms.boost.is_some_and(|it| it.steps > if has_deadline { Boost::STEPS } else { 0 }) {
            let message = format!("job {id} is boosted past its cap, or with no deadline");
            self.broken.push((Rule::Fairness, message));
        }
    }

    fn holds_under(&self, job: &Job, cap: &Quota) -> u128 {
        self.tally.used(&Bound::of_rule(cap, &job.spec, true))
    }

    /// For a job that is about to start.
    pub(super) fn turn_of(&self, job: &Job, partition: PartitionId) -> Option<Turn> {
        let terms = job.spec.fair_terms().filter(|_| job.spec.part.is_none())?;
        let is_over_cap = terms.flood_cap.as_ref().is_some_and(|cap| {
            asks_for(job, &cap.measure) && self.holds_under(job, cap) >= cap.limit.max(1).into()
        });
        let tab = terms.equal_access.as_ref().map(|it| it.tab(&job.spec));
        let had_used = tab.map_or(0, |tab| self.tabs.reading(&tab, self.now).0);
        (is_over_cap || had_used > 0).then_some(Turn {
            job: job.id,
            partition,
            is_over_cap,
            had_used,
        })
    }

    pub(super) fn check_turns(&mut self) {
        for turn in std::mem::take(&mut self.pass.turns) {
            let id = turn.job;
            let Some(job) = self.jobs.get(&id).filter(|_| !self.promises.let_start(id)) else {
                continue;
            };
            let message = if let Some(rival) = self.rival_of_flood(job, &turn) {
                format!("job {id} starts over its cap on floods, while job {rival} waits")
            } else if let Some(twin) = self.less_served_twin(job, &turn) {
                format!(
                    "job {id} starts while job {twin}, whose owner has used less, waits for the same"
                )
            } else {
                continue;
            };
            self.broken.push((Rule::Fairness, message));
        }
    }

    /// Another's job under the same cap that holds a slot there, and whose owner runs nothing.
    fn rival_of_flood(&self, job: &Job, turn: &Turn) -> Option<JobId> {
        let cap = job.spec.fair_terms()?.flood_cap.as_ref().filter(|_| turn.is_over_cap)?;
        let (site, partition) = (&self.site, turn.partition);
        let mut nodes = site.partition(partition).nodes.iter().map(|it| &site.nodes[it.index()]);
        (self.suspended == 0 && nodes.all(|it| it.is_ready && it.closed_for.is_none()))
            .then_some(())?;
        let is_rival = |other: &&Job| {
            other.spec.fair_terms().is_some_and(|it| it.flood_cap.as_ref() == Some(cap))
                && self.holds_under(other, cap) == 0
                && asks_for(other, &cap.measure)
                && site.rank(other, partition).class() >= site.rank(job, partition).class()
                && other.request.reservation == job.request.reservation
                && other.spec.part.is_none()
                && !self.promises.has(other.id)
        };
        let holders = self.queue.slots.iter().filter(|(_, it)| it.partition == partition);
        holders.filter_map(|(id, _)| self.waiting(*id).ok()).filter(is_rival).map(|it| it.id).min()
    }

    /// One that could have started in its place, so had it gone first it would not wait.
    fn less_served_twin(&self, job: &Job, turn: &Turn) -> Option<JobId> {
        let (site, partition) = (&self.site, turn.partition);
        let gauge = job.spec.fair_terms()?.equal_access.as_ref()?;
        let is_clear = self.promises.is_empty()
            && self.pass.started.iter().all(|id| !self.promises.let_start(*id))
            && !site.preempts()
            && self.suspended == 0
            && !(self.has_gauged && site.policy.economy.infers_bandwidth())
            && !self.has_returned(job.id)
            && job.request.partitions.len() == 1;
        is_clear.then_some(())?;
        // A slot counts as use, by an amount that is not kept here.
        let has_slot = |tab: &Tab| {
            let mut holders = self.queue.slots.keys().filter_map(|id| self.jobs.get(id));
            holders.any(|it| gauge.tab(&it.spec) == *tab)
        };
        let is_passed = |other: &&Job| {
            let tab = gauge.tab(&other.spec);
            other.request == job.request
                && other
                    .spec
                    .treatment
                    .as_deref()
                    .is_some_and(|it| it.fair.equal_access.as_ref() == Some(gauge) && is_plain(it))
                && self.tabs.reading(&tab, self.now).1 < turn.had_used
                && (other.spec.part.is_none() && other.dependency.is_none())
                && self.check_eligible(other).is_ok()
                && !(self.may_choose(other) && self.queue.slots.contains_key(&other.id))
                && !site.policy.has_pools
                && super::limits::bounds(site, &other.spec, site.partition(partition)).is_empty()
                && (self.queue.slots.contains_key(&other.id) || !has_slot(&tab))
        };
        let line = self.queue.lines[partition.index()].iter().take(DEPTH);
        line.filter_map(|rank| self.jobs.get(&rank.job)).find(is_passed).map(|it| it.id)
    }
}
