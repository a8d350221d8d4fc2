//! What a job will cost, and what is left of budgets.

use std::collections::BTreeMap;

use crate::admit::{check_cap, start_range};
use crate::{Budget, Caller, Job, JobId, JobSpec, Money, Name, Slot, Span, State, Time, forecast};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Estimate {
    /// If it runs as long as is predicted, where and when it is expected to.
    pub likely: Money,
    /// If it runs to its limit: on its cheapest hardware at the best time, and the other way round.
    pub at_limit: Option<(Money, Money)>,
}

/// What somebody is told of a job that waits or runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CostOutlook {
    pub currency: Name,
    /// For all of its tasks.
    pub estimate: Estimate,
    /// One for each budget that is nearly spent, or that the job would overspend.
    pub warnings: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BudgetUse {
    pub budget: Budget,
    /// By attempts that have ended in this period.
    pub spent: Money,
    /// By those that run, so far.
    pub running: Money,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BudgetLevel {
    Within,
    Warning,
    Spent,
}

impl Estimate {
    fn times(self, count: u64) -> Self {
        let at_limit = self.at_limit.map(|(least, most)| (least.times(count), most.times(count)));
        Self { likely: self.likely.times(count), at_limit }
    }

    fn plus(self, other: Self) -> Self {
        let both = self.at_limit.zip(other.at_limit);
        let at_limit = both.map(|(one, other)| (one.0 + other.0, one.1 + other.1));
        Self { likely: self.likely + other.likely, at_limit }
    }
}

impl BudgetLevel {
    pub const ALL: [Self; 3] = [Self::Within, Self::Warning, Self::Spent];

    pub fn word(self) -> &'static str {
        match self {
            Self::Within => "within",
            Self::Warning => "warning",
            Self::Spent => "spent",
        }
    }
}

impl BudgetUse {
    pub fn used(&self) -> Money {
        self.spent + self.running
    }

    pub fn left(&self) -> Money {
        Money(self.budget.amount.0.0.saturating_sub(self.used().0))
    }

    pub fn level(&self) -> BudgetLevel {
        match self.used() {
            used if used >= self.budget.amount.0 => BudgetLevel::Spent,
            used if used >= self.budget.warning_level() => BudgetLevel::Warning,
            _ => BudgetLevel::Within,
        }
    }
}

impl State {
    /// For one task of a job that waits or runs, under prices. It is of this attempt, or of the next.
    pub fn estimate(&self, id: JobId, now: Time) -> Option<Estimate> {
        self.estimate_in(id, None, now)
    }

    /// `slot` stands in for one that the job does not hold.
    fn estimate_in(&self, id: JobId, slot: Option<&Slot>, now: Time) -> Option<Estimate> {
        let site = &*self.site;
        let record = self.jobs.get(&id).filter(|_| site.pricing().is_set())?;
        let (job, limit) = (&record.job, record.job.request.time_limit().finite());
        let capped = |cost: Money| job.request.wants().max_cost.map_or(cost, |cap| cost.min(cap));
        let qos = job.spec.qos.as_ref();
        if let Some(run) = job.run.as_deref() {
            let (ran, so_far) = (run.run_time(now), self.bill(job, run, now)?);
            let until = |length: Span| {
                capped(so_far + site.cost(&run.allocation, qos, now, now + Span(length.0 - ran.0)))
            };
            let likely = until(forecast::likely_run_time(self, id, ran)?);
            return Some(Estimate { likely, at_limit: limit.map(until).map(|it| (it, it)) });
        }
        let waiting = record.waiting.as_ref()?;
        let shape = &waiting.shape;
        let slot = self.slots.get(&waiting.rank).map(|held| &held.slot).or(slot);
        let cost =
            |place, start: Time, length| capped(site.cost(place, qos, start, start + length));
        // The cheapest start is guaranteed, so no other place or time comes into question.
        let fixed = slot.filter(|_| job.request.wants().seeks_cheapest);
        let range = |length| match fixed {
            Some(slot) => Some(cost(&slot.allocation, slot.start, length)).map(|it| (it, it)),
            None => site.cost_range(shape, length, start_range(&job.spec, length, now)),
        };
        let at_limit = limit.and_then(range).map(|(least, most)| (capped(least), capped(most)));
        let on_idle = || shape.place_on_idle(site, shape.scopes.first()?.partition, |_| true);
        let place = slot.map(|it| it.allocation.clone()).or_else(on_idle)?;
        let planned = slot.map(|it| it.start).filter(|it| *it - now < crate::MAX_LIMIT);
        let expected = self.learned.forecast(id).map(|it| it.p50).or(planned);
        let start = now.max(expected.max(job.spec.begin).unwrap_or(now));
        let end = start + forecast::likely_run_time(self, id, Span::ZERO)?;
        let likely = capped(site.cost(&place, qos, start, end));
        // A slot may spread the job over more nodes than an idle cluster would.
        let at_limit = at_limit.map(|(least, most)| (least, most.max(likely)));
        Some(Estimate { likely, at_limit })
    }

    /// For the records of one job, each with any slot that it is to be given.
    pub fn cost_outlook(
        &self,
        caller: &Caller,
        records: &[(JobId, Option<&Slot>)],
        now: Time,
    ) -> Option<CostOutlook> {
        let jobs = || records.iter().filter_map(|(id, slot)| Some((self.job(*id)?, *slot)));
        let each = jobs().filter_map(|(job, slot)| {
            Some(self.estimate_in(job.id, slot, now)?.times(job.count()))
        });
        let (estimate, (first, _)) = (each.reduce(Estimate::plus)?, jobs().next()?);
        let so_far: Money = jobs().filter_map(|(job, _)| self.cost_so_far(job, now)).sum();
        let to_come = Money(estimate.likely.0.saturating_sub(so_far.0));
        let warnings = self.budget_warnings(caller, &first.spec, to_come, now);
        Some(CostOutlook { currency: self.site.pricing().currency.clone(), estimate, warnings })
    }

    /// Where an account's use is private, only those whose job it is are warned, and with no amounts.
    fn budget_warnings(
        &self,
        caller: &Caller,
        spec: &JobSpec,
        to_come: Money,
        now: Time,
    ) -> Vec<Name> {
        let sight = self.sight(caller);
        let warning = |it: BudgetUse| {
            let Budget { account, period, .. } = &it.budget;
            let is_open = sight.sees_usage(account, None);
            let is_told = is_open || (caller.owns(spec) && sight.sees_account(account));
            let (level, period) = (it.level(), period.words());
            let words = match level {
                _ if !is_told => return None,
                BudgetLevel::Within if !is_open || to_come <= it.left() => return None,
                BudgetLevel::Spent if !is_open => {
                    format!("account {account} has used all of its budget {period}")
                }
                _ if !is_open => {
                    format!("account {account} is near the end of its budget {period}")
                }
                BudgetLevel::Spent => self.budget_words(&it),
                _ if to_come <= it.left() => self.budget_words(&it),
                _ => format!("{}, and this job will likely take it over", self.budget_words(&it)),
            };
            Some(words.into())
        };
        self.budgets_of(spec, now).into_iter().filter_map(warning).collect()
    }

    pub fn budget_words(&self, of: &BudgetUse) -> String {
        let Budget { account, amount, period, .. } = &of.budget;
        let (used, amount) = (of.used(), self.site.pricing().spell(amount.0));
        format!("account {account} has used {used} of its budget of {amount} {}", period.words())
    }

    /// Of a running job's present attempt.
    pub fn cost_so_far(&self, job: &Job, now: Time) -> Option<Money> {
        self.bill(job, job.run.as_deref()?, now)
    }

    /// As `cost_so_far`, for each running job that is `wanted` and has a cost.
    pub fn running_costs(
        &self,
        now: Time,
        mut wanted: impl FnMut(&Job) -> bool,
    ) -> Vec<(&Job, Money)> {
        let runs = self.running_jobs().filter(|job| wanted(job));
        let runs: Vec<_> = runs.filter_map(|job| Some((job, job.run.as_deref()?))).collect();
        let first = runs.iter().map(|(_, run)| run.started).min().unwrap_or(now);
        let tariff = self.site.pricing().tariff(first, now);
        let billed = |(job, run)| Some((job, self.bill_under(&tariff, job, run, now)?));
        runs.into_iter().filter_map(billed).collect()
    }

    /// Why no place or time in the coming week is within a waiting job's cap, if that is so.
    pub fn why_too_dear(&self, id: JobId, now: Time) -> Option<String> {
        let record = self.jobs.get(&id)?;
        check_cap(self, now, &record.job.spec, &record.waiting.as_ref()?.shape)
            .err()
            .map(|it| it.message)
    }

    pub fn budgets(&self, now: Time) -> Vec<BudgetUse> {
        self.uses(self.site.pricing().budgets.iter(), now)
    }

    /// Those that such a job counts towards.
    pub fn budgets_of(&self, spec: &JobSpec, now: Time) -> Vec<BudgetUse> {
        let (payers, all) = (self.site.payers(spec), self.site.pricing().budgets.iter());
        self.uses(all.filter(|budget| payers.contains(&*budget.account)), now)
    }

    pub(crate) fn uses<'a>(
        &self,
        budgets: impl Iterator<Item = &'a Budget>,
        now: Time,
    ) -> Vec<BudgetUse> {
        let budgets: Vec<_> = budgets.collect();
        let mut running: BTreeMap<&str, Money> =
            budgets.iter().map(|it| (&*it.account, Money(0))).collect();
        // By the account that jobs name: those of its payers that have one of these budgets.
        let mut payers = BTreeMap::<Option<Name>, Vec<Name>>::new();
        let is_counted = |job: &Job| {
            let own = payers.entry(job.spec.account.clone()).or_insert_with(|| {
                let all = self.site.payers(&job.spec).into_iter();
                all.filter(|it| running.contains_key(&**it)).collect()
            });
            !own.is_empty()
        };
        let costs =
            if budgets.is_empty() { Vec::new() } else { self.running_costs(now, is_counted) };
        for (job, cost) in costs {
            for payer in payers.get(&job.spec.account).into_iter().flatten() {
                running.get_mut(&**payer).into_iter().for_each(|sum| *sum = *sum + cost);
            }
        }
        let of = |it: &Budget| BudgetUse {
            budget: it.clone(),
            spent: self.spent_of(it, now),
            running: running.get(&*it.account).copied().unwrap_or_default(),
        };
        budgets.into_iter().map(of).collect()
    }
}
