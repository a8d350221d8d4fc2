//! What jobs have cost, and what accounts have spent.

use imbl::OrdMap;

use super::State;
use crate::policy::Tariff;
use crate::{Budget, Job, JobId, Money, Name, Run, Time};

/// Older months are kept as one sum.
const MONTHS_KEPT: i32 = 24;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Purse {
    /// What a running job had cost by a time. It is noted when prices change, and around a suspension.
    pub accrued: OrdMap<JobId, (Money, Time)>,
    /// By account, with those beneath it, and by the month in which the attempts ended. Months
    /// count from January of the year 0.
    pub spent: OrdMap<(Name, i32), Money>,
}

impl State {
    /// `None` if it has run under no prices. A suspended job costs nothing.
    pub(crate) fn bill(&self, job: &Job, run: &Run, until: Time) -> Option<Money> {
        let (_, since) = self.accrued(job, run)?;
        self.bill_under(&self.site.pricing().tariff(since, until), job, run, until)
    }

    pub(crate) fn bill_under(
        &self,
        tariff: &Tariff,
        job: &Job,
        run: &Run,
        until: Time,
    ) -> Option<Money> {
        let ((mut amount, since), qos) = (self.accrued(job, run)?, job.spec.qos.as_ref());
        if run.suspension.is_none() {
            amount = amount + self.site.cost_under(tariff, &run.allocation, qos, (since, until));
        }
        Some(job.request.wants().max_cost.map_or(amount, |cap| amount.min(cap)))
    }

    fn accrued(&self, job: &Job, run: &Run) -> Option<(Money, Time)> {
        let noted = (!self.purse.accrued.is_empty()).then(|| self.purse.accrued.get(&job.id));
        let from_start = self.site.pricing().is_set().then_some((Money(0), run.started));
        noted.flatten().copied().or(from_start)
    }

    /// Comes before the job is suspended, or goes on.
    pub(super) fn accrue(&mut self, id: JobId) {
        let bill = self.job(id).and_then(|job| self.bill(job, job.run.as_deref()?, self.now));
        self.purse.accrued.extend(bill.map(|amount| (id, (amount, self.now))));
    }

    /// With each running job charged until now at the prices, and on the hardware, that are about to
    /// be replaced.
    pub(super) fn purse_before_new_prices(&self) -> Purse {
        let accrued = |job: &Job| {
            let amount = self.bill(job, job.run.as_deref()?, self.now).unwrap_or_default();
            Some((job.id, (amount, self.now)))
        };
        Purse { accrued: self.running_jobs().filter_map(accrued).collect(), ..self.purse.clone() }
    }

    /// For an attempt that is over.
    pub(super) fn pay(&mut self, job: &Job, run: &Run, ended: Time) {
        let Some(amount) = self.bill(job, run, ended) else { return };
        self.purse.accrued.remove(&job.id);
        let (month, spent) = (self.site.pricing().month(self.now), &mut self.purse.spent);
        for account in self.site.payers(&job.spec) {
            let old =
                spent.range((account.clone(), 0)..(account.clone(), (month - MONTHS_KEPT).max(0)));
            let old: Vec<_> = old.map(|(key, _)| key.clone()).collect();
            let folded = old.iter().filter_map(|key| spent.remove(key)).sum();
            for (month, amount) in [(i32::MIN, folded), (month, amount)] {
                if amount > Money(0) {
                    let sum = spent.entry((account.clone(), month)).or_default();
                    *sum = *sum + amount;
                }
            }
        }
    }

    /// By attempts that have ended in the budget's present period.
    pub fn spent_of(&self, budget: &Budget, now: Time) -> Money {
        let first = budget.period.first_month(self.site.pricing().month(now));
        let account = Name::from(&*budget.account);
        self.purse.spent.range((account.clone(), first)..=(account, i32::MAX)).map(|it| *it.1).sum()
    }
}
