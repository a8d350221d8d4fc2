//! What the jobs of a policy's rules hold, and have used lately. These books are kept for just the
//! jobs that such a rule treats, whether or not the site keeps any others.

use std::collections::BTreeSet;

use imbl::OrdMap;

use super::{Books, clamp};
use crate::model::amount_by_rule;
use crate::site::Site;
use crate::{
    Amounts, Charge, FairTerms, GPU, Gauge, Holder, Job, Limit, Measure, Resource, Run, Span, Tab,
    Time,
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Tabs {
    /// What jobs that are not over may use. It follows from the jobs.
    open: OrdMap<Tab, i128>,
    /// Each amount, with the time until which it counts.
    closed: OrdMap<Tab, Vec<(Time, u64)>>,
}

impl Tabs {
    pub fn with(charges: Vec<Charge>) -> Self {
        let mut tabs = Self::default();
        for Charge { tab, until, amount_s } in charges {
            tabs.closed.entry(tab).or_default().push((until, amount_s));
        }
        tabs
    }

    fn set_aside(&mut self, tab: Tab, amount_s: i128) {
        let sum = self.open.remove(&tab).unwrap_or(0) + amount_s;
        if sum != 0 {
            self.open.insert(tab, sum);
        }
    }

    fn charge(&mut self, tab: Tab, window: Span, now: Time, amount_s: u64) {
        let (end, slice) = (now + window, (window.0 / Gauge::SLICES).max(1));
        let until = end + Span(end.0.saturating_neg().rem_euclid(slice));
        let charges = self.closed.entry(tab).or_default();
        charges.retain(|(until, _)| *until > now);
        match charges.last_mut() {
            Some((last, sum)) if *last == until => *sum = sum.saturating_add(amount_s),
            _ => charges.push((until, amount_s)),
        }
    }
}

impl Gauge {
    /// What so much comes to in this time. No job counts for more than one window.
    pub(crate) fn reading(&self, amounts: &Amounts, time: Limit) -> u64 {
        let time = if let Limit::Finite(span) = time { span.min(self.window) } else { self.window };
        times_seconds(amounts, &self.resource, time)
    }
}

fn times_seconds(amounts: &Amounts, resource: &Resource, time: Span) -> u64 {
    amount_by_rule(amounts, resource).saturating_mul(time.as_seconds().max(0) as u64)
}

fn holders(job: &Job, terms: &FairTerms) -> BTreeSet<Holder> {
    terms.quotas.iter().chain(&terms.flood_cap).map(|it| it.counting.holder(&job.spec)).collect()
}

impl Books {
    pub(super) fn count_submitted_by_rule(&mut self, job: &Job, terms: &FairTerms, sign: i128) {
        let tasks = sign * i128::from(job.tasks.as_ref().map_or(1, |tasks| tasks.indexes.len()));
        for holder in holders(job, terms) {
            self.change(holder, |tally| tally.submitted += tasks);
        }
        if let Some(budget) = &terms.budget {
            self.tabs.set_aside(budget.tab(&job.spec), tasks * i128::from(budget.cost_s));
        }
    }

    pub(super) fn count_running_by_rule(&mut self, site: &Site, job: &Job, run: &Run, sign: i128) {
        let Some(terms) = job.spec.fair_terms().filter(|it| it.is_counted()) else { return };
        let mut amounts = site.amounts_of(&run.allocation);
        if job.request.shards().is_some() {
            let gpus = Resource::Gres(GPU.into(), None);
            amounts.insert(gpus.clone(), amount_by_rule(&amounts, &gpus));
        }
        for holder in holders(job, terms) {
            let flow =
                |amount: &u64| super::Flow { amount: (*amount).into(), ..Default::default() };
            self.change(holder, |tally| {
                tally.count_run(amounts.iter().map(|(it, amount)| (it, flow(amount))), sign)
            });
        }
        if let Some(gauge) = &terms.equal_access {
            let most = gauge.reading(&amounts, job.request.time_limit());
            self.tabs.set_aside(gauge.tab(&job.spec), sign * i128::from(most));
        }
    }

    /// For an attempt that is over.
    #[inline]
    pub fn charge(&mut self, site: &Site, job: &Job, run: &Run, now: Time) {
        if let Some(terms) = job.spec.fair_terms() {
            self.charge_by_rule(site, job, run, terms, now);
        }
    }

    fn charge_by_rule(&mut self, site: &Site, job: &Job, run: &Run, terms: &FairTerms, now: Time) {
        let (amounts, ran) = (|| site.amounts_of(&run.allocation), run.run_time(now));
        if let Some(gauge) = &terms.equal_access {
            let used = gauge.reading(&amounts(), Limit::Finite(ran));
            self.tabs.charge(gauge.tab(&job.spec), gauge.window, now, used);
        }
        if let Some(budget) = &terms.budget {
            let used = times_seconds(&amounts(), &budget.gauge.resource, ran);
            self.tabs.charge(budget.tab(&job.spec), budget.gauge.window, now, used);
        }
    }

    /// In amount times seconds, with what its jobs that are not over may yet use.
    pub fn used_lately(&self, tab: &Tab, now: Time) -> u64 {
        let open = self.tabs.open.get(tab).map_or(0, |it| clamp(*it));
        let closed = self.tabs.closed.get(tab).into_iter().flatten();
        closed.filter(|(until, _)| *until > now).fold(open, |sum, (_, it)| sum.saturating_add(*it))
    }

    /// Of a resource, or else of running jobs.
    pub fn holding(&self, holder: &Holder, measure: &Measure) -> u64 {
        match measure {
            Measure::Amount(resource) => self.held(holder, resource),
            _ => self.running(holder),
        }
    }

    pub fn charges(&self) -> Vec<Charge> {
        let charges = self.tabs.closed.iter().flat_map(|(tab, charges)| {
            charges.iter().map(move |&(until, amount_s)| Charge {
                tab: tab.clone(),
                until,
                amount_s,
            })
        });
        charges.collect()
    }
}
