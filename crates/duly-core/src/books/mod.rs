//! Who holds what now, and what they have spent.

mod by_rule;
mod quota;
mod timeline;

use std::collections::BTreeMap;
use std::f64::consts::LN_2;

use by_rule::Tabs;
use imbl::OrdMap;
pub(crate) use quota::{Asking, Pledges};
pub(crate) use timeline::{Draw, Quotas};

use crate::site::Site;
use crate::{Amounts, Charge, Holder, Job, Limit, Meter, Resource, Run, Span, Time, WHOLE_WEIGHT};

/// Rates are in thousandths, so that a fraction of a billing unit is charged too.
const RATE_UNIT: i128 = 1000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Books {
    pub meters: OrdMap<Holder, Meter>,
    tabs: Tabs,
    /// These follow from the jobs.
    tallies: OrdMap<Holder, Tally>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Tally {
    submitted: i128,
    running: i128,
    flows: BTreeMap<Resource, Flow>,
}

/// Sums over a holder's running jobs, for one resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Flow {
    amount: i128,
    rate: i128,
    /// The rate of the jobs that have limits, and the sum of each one's rate times its end.
    limited_rate: i128,
    rate_ends: i128,
}

fn clamp(value: i128) -> u64 {
    value.clamp(0, u64::MAX.into()) as u64
}

impl Books {
    pub fn with_past(meters: Vec<(Holder, Meter)>, charges: Vec<Charge>) -> Self {
        Self {
            meters: meters.into_iter().collect(),
            tabs: Tabs::with(charges),
            tallies: OrdMap::new(),
        }
    }

    fn change(&mut self, holder: Holder, change: impl FnOnce(&mut Tally)) {
        let tally = self.tallies.entry(holder.clone()).or_default();
        change(tally);
        tally.flows.retain(|_, flow| *flow != Flow::default());
        if *tally == Tally::default() {
            self.tallies.remove(&holder);
        }
    }

    /// Counts a record's tasks in, or with a `sign` of -1 out.
    pub fn count_submitted(&mut self, site: &Site, job: &Job, sign: i128) {
        if let Some(terms) = job.spec.fair_terms() {
            self.count_submitted_by_rule(job, terms, sign);
        }
        if site.keeps_books {
            let tasks = i128::from(job.tasks.as_ref().map_or(1, |tasks| tasks.indexes.len()));
            let partitions =
                job.request.partitions.iter().filter_map(|name| site.partition_id(name));
            for holder in site.holders(&job.spec, partitions) {
                self.change(holder, |tally| tally.submitted += sign * tasks);
            }
        }
    }

    /// Counts a run in, or with a `sign` of -1 out. The meters are read first at `now`, which is
    /// `None` when a stored state is read back as it was.
    pub fn count_running(
        &mut self,
        site: &Site,
        job: &Job,
        run: &Run,
        sign: i128,
        now: Option<Time>,
    ) {
        if job.spec.treatment.is_some() {
            self.count_running_by_rule(site, job, run, sign);
        }
        if !site.keeps_books {
            return;
        }
        let flows = flows(site, job, run);
        for holder in site.holders(&job.spec, [run.allocation.partition].into_iter()) {
            now.inspect(|now| self.read_meter(site, holder.clone(), *now));
            self.change(holder, |tally| {
                tally.running += sign;
                for (resource, own) in &flows {
                    let sum = tally.flows.entry(resource.clone()).or_default();
                    sum.amount += sign * own.amount;
                    sum.rate += sign * own.rate;
                    sum.limited_rate += sign * own.limited_rate;
                    sum.rate_ends = sum.rate_ends.wrapping_add(own.rate_ends.wrapping_mul(sign));
                }
            });
        }
    }

    pub fn read_meter(&mut self, site: &Site, holder: Holder, now: Time) {
        let meter = Meter { as_of: now, spent: self.spent(site, &holder, now) };
        self.meters.insert(holder, meter);
    }

    /// To be done before anything changes the rates or the half-life.
    pub fn read_all_meters(&mut self, site: &Site, now: Time) {
        let holders: Vec<_> = self.meters.keys().cloned().collect();
        holders.into_iter().for_each(|holder| self.read_meter(site, holder, now));
    }

    /// Starts a meter for each holder that has running jobs and none yet.
    pub fn start_meters(&mut self, now: Time) {
        let metered = self.tallies.iter().filter(|(holder, _)| holder.rule().is_none());
        for (holder, _) in metered.filter(|(_, tally)| tally.running > 0) {
            self.meters
                .entry(holder.clone())
                .or_insert(Meter { as_of: now, spent: Amounts::new() });
        }
    }

    /// Amount times milliseconds, decayed, with what its running jobs have used so far.
    pub fn spent(&self, site: &Site, holder: &Holder, now: Time) -> Amounts {
        let Some(meter) = self.meters.get(holder) else { return Amounts::new() };
        let elapsed = (now - meter.as_of).0.max(0) as f64;
        let (kept, counted) = match site.cluster.settings.accounting.half_life {
            Some(Span(half_life @ 1..)) => {
                let lost = -libm::expm1(-LN_2 * elapsed / half_life as f64);
                (1.0 - lost, lost * half_life as f64 / LN_2)
            }
            _ => (1.0, elapsed),
        };
        let round = |value: f64| (value + 0.5) as u64;
        let mut spent: Amounts =
            meter.spent.iter().map(|(it, old)| (it.clone(), round(*old as f64 * kept))).collect();
        for (resource, flow) in self.tallies.get(holder).into_iter().flat_map(|tally| &tally.flows)
        {
            let sum = spent.entry(resource.clone()).or_default();
            *sum = sum.saturating_add(round(flow.rate as f64 / RATE_UNIT as f64 * counted));
        }
        spent.retain(|_, amount| *amount > 0);
        spent
    }

    /// What its running jobs will use if they reach their limits, in amount times milliseconds.
    pub fn committed(&self, holder: &Holder, now: Time) -> Amounts {
        let left =
            |flow: &Flow| flow.rate_ends.wrapping_sub(flow.limited_rate.wrapping_mul(now.0.into()));
        let flows = self.tallies.get(holder).into_iter().flat_map(|tally| &tally.flows);
        flows.map(|(resource, flow)| (resource.clone(), clamp(left(flow) / RATE_UNIT))).collect()
    }

    pub fn submitted(&self, holder: &Holder) -> u64 {
        self.tallies.get(holder).map_or(0, |tally| clamp(tally.submitted))
    }

    fn running(&self, holder: &Holder) -> u64 {
        self.tallies.get(holder).map_or(0, |tally| clamp(tally.running))
    }

    fn held(&self, holder: &Holder, resource: &Resource) -> u64 {
        self.tallies
            .get(holder)
            .and_then(|tally| tally.flows.get(resource))
            .map_or(0, |it| clamp(it.amount))
    }

    /// The memberships that have jobs or have had some, by account and then user.
    pub fn memberships(&self) -> impl Iterator<Item = &Holder> {
        self.meters
            .keys()
            .chain(self.tallies.keys())
            .filter(|it| matches!(it, Holder::Member { .. }))
    }
}

/// A suspended job still counts against limits, so that it can go on, and is not charged.
fn flows(site: &Site, job: &Job, run: &Run) -> Vec<(Resource, Flow)> {
    let mut amounts = site.amounts_of(&run.allocation);
    let bill = site.bill(&run.allocation, &amounts) as i128;
    amounts.entry(Resource::Billing).or_default();
    let whole = i128::from(WHOLE_WEIGHT);
    let factor = if run.suspension.is_some() {
        0
    } else {
        i128::from(site.usage_factor(job.spec.qos.as_ref()))
    };
    let end = run.release_by - site.cluster.settings.margins.total();
    let flow = |(resource, amount): (Resource, u64)| {
        let exact = if resource == Resource::Billing {
            bill * RATE_UNIT / whole
        } else {
            i128::from(amount) * RATE_UNIT
        };
        let rate = i128::from(clamp(exact.saturating_mul(factor) / whole));
        let limited_rate = if job.request.time_limit() == Limit::Unlimited { 0 } else { rate };
        (
            resource,
            Flow {
                amount: amount.into(),
                rate,
                limited_rate,
                rate_ends: limited_rate * i128::from(end.0),
            },
        )
    };
    amounts.into_iter().map(flow).collect()
}
