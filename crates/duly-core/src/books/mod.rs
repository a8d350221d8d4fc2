//! Who holds what now, and what they have spent.

mod by_rule;
mod quota;
mod timeline;

use std::collections::BTreeMap;
use std::f64::consts::LN_2;
use std::sync::Arc;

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
    /// A change copies its neighbours in the map too, so each is shared.
    pub meters: OrdMap<Holder, Arc<Meter>>,
    tabs: Tabs,
    /// These follow from the jobs.
    tallies: OrdMap<Holder, Arc<Tally>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Tally {
    submitted: i128,
    running: i128,
    /// A submission changes none, and so copies none.
    flows: Arc<BTreeMap<Resource, Flow>>,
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

impl Tally {
    fn is_empty(&self) -> bool {
        (self.submitted, self.running) == (0, 0) && self.flows.is_empty()
    }

    /// Counts a run in, or with a `sign` of -1 out.
    fn count_run<'a>(&mut self, own: impl IntoIterator<Item = (&'a Resource, Flow)>, sign: i128) {
        self.running += sign;
        let flows = Arc::make_mut(&mut self.flows);
        for (resource, own) in own {
            let sum = flows.entry(resource.clone()).or_default();
            sum.amount += sign * own.amount;
            sum.rate += sign * own.rate;
            sum.limited_rate += sign * own.limited_rate;
            sum.rate_ends = sum.rate_ends.wrapping_add(own.rate_ends.wrapping_mul(sign));
        }
        flows.retain(|_, flow| *flow != Flow::default());
    }
}

/// Brings a meter up to `now`, with what the holder's running jobs have used since it was read.
fn advance(meter: &mut Meter, site: &Site, tally: Option<&Tally>, now: Time) {
    let elapsed = (now - std::mem::replace(&mut meter.as_of, now)).0.max(0) as f64;
    let (kept, counted) = match site.cluster.settings.accounting.half_life {
        Some(Span(half_life @ 1..)) => {
            let lost = -libm::expm1(-LN_2 * elapsed / half_life as f64);
            (1.0 - lost, lost * half_life as f64 / LN_2)
        }
        _ => (1.0, elapsed),
    };
    let round = |value: f64| (value + 0.5) as u64;
    meter.spent.values_mut().for_each(|old| *old = round(*old as f64 * kept));
    for (resource, flow) in tally.into_iter().flat_map(|tally| &*tally.flows) {
        let sum = meter.spent.entry(resource.clone()).or_default();
        *sum = sum.saturating_add(round(flow.rate as f64 / RATE_UNIT as f64 * counted));
    }
    meter.spent.retain(|_, amount| *amount > 0);
}

fn clamp(value: i128) -> u64 {
    value.clamp(0, u64::MAX.into()) as u64
}

impl Books {
    pub fn with_past(meters: Vec<(Holder, Meter)>, charges: Vec<Charge>) -> Self {
        Self {
            meters: meters.into_iter().map(|(holder, meter)| (holder, Arc::new(meter))).collect(),
            tabs: Tabs::with(charges),
            tallies: OrdMap::new(),
        }
    }

    /// Takes over what the other counts for accounts, users and QOS. What rules count is left out.
    pub fn adopt_tallies(&mut self, other: &Self) {
        let own = other.tallies.iter().filter(|(holder, _)| holder.rule().is_none());
        self.tallies = own.map(|(holder, tally)| (holder.clone(), Arc::clone(tally))).collect();
    }

    /// For a job whose other tallies have been adopted.
    pub fn count_by_rules(&mut self, site: &Site, job: &Job) {
        job.spec
            .fair_terms()
            .into_iter()
            .for_each(|terms| self.count_submitted_by_rule(job, terms, 1));
        if let Some(run) = job.run.as_ref().filter(|_| job.spec.treatment.is_some()) {
            self.count_running_by_rule(site, job, run, 1);
        }
    }

    fn change(&mut self, holder: Holder, change: impl FnOnce(&mut Tally)) {
        let Some(tally) = self.tallies.get_mut(&holder).map(Arc::make_mut) else {
            let mut tally = Tally::default();
            change(&mut tally);
            return self.tallies.extend((!tally.is_empty()).then(|| (holder, Arc::new(tally))));
        };
        change(tally);
        if tally.is_empty() {
            self.tallies.remove(&holder);
        }
    }

    /// Counts a record's tasks in, or with a `sign` of -1 out.
    pub fn count_submitted(&mut self, site: &Site, job: &Job, sign: i128) {
        if let Some(terms) = job.spec.fair_terms() {
            self.count_submitted_by_rule(job, terms, sign);
        }
        self.count_like(site, job, sign * i128::from(job.count()));
    }

    /// For so many jobs with this one's owner, account, QOS and partitions, on which no rule bears.
    pub fn count_like(&mut self, site: &Site, job: &Job, tasks: i128) {
        if site.keeps_books {
            let partitions =
                job.request.partitions.iter().filter_map(|name| site.partition_id(name));
            for holder in site.holders(&job.spec, partitions) {
                self.change(holder, |tally| tally.submitted += tasks);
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
            now.inspect(|now| self.read_meter(site, &holder, *now));
            self.change(holder, |tally| {
                tally.count_run(flows.iter().map(|(it, flow)| (it, *flow)), sign)
            });
        }
    }

    fn read_meter(&mut self, site: &Site, holder: &Holder, now: Time) {
        match self.meters.get_mut(holder) {
            Some(meter) if meter.as_of == now => {}
            Some(meter) => {
                advance(Arc::make_mut(meter), site, self.tallies.get(holder).map(|it| &**it), now)
            }
            None => drop(
                self.meters
                    .insert(holder.clone(), Arc::new(Meter { as_of: now, spent: Amounts::new() })),
            ),
        }
    }

    /// To be done before anything changes the rates or the half-life.
    pub fn read_all_meters(&mut self, site: &Site, now: Time) {
        let holders: Vec<_> = self.meters.keys().cloned().collect();
        holders.iter().for_each(|holder| self.read_meter(site, holder, now));
    }

    /// Starts a meter for each holder that has running jobs and none yet.
    pub fn start_meters(&mut self, now: Time) {
        let metered = self.tallies.iter().filter(|(holder, _)| holder.rule().is_none());
        for (holder, _) in metered.filter(|(_, tally)| tally.running > 0) {
            self.meters
                .entry(holder.clone())
                .or_insert_with(|| Arc::new(Meter { as_of: now, spent: Amounts::new() }));
        }
    }

    /// Amount times milliseconds, decayed, with what its running jobs have used so far.
    pub fn spent(&self, site: &Site, holder: &Holder, now: Time) -> Amounts {
        let Some(mut meter) = self.meters.get(holder).map(|it| Meter::clone(it)) else {
            return Amounts::new();
        };
        advance(&mut meter, site, self.tallies.get(holder).map(|it| &**it), now);
        meter.spent
    }

    /// What its running jobs will use if they reach their limits, in amount times milliseconds.
    pub fn committed(&self, holder: &Holder, now: Time) -> Amounts {
        let left =
            |flow: &Flow| flow.rate_ends.wrapping_sub(flow.limited_rate.wrapping_mul(now.0.into()));
        let flows = self.tallies.get(holder).into_iter().flat_map(|tally| &*tally.flows);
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
