//! What a job will cost, and what is left of budgets.

use crate::admit::{check_cap, start_range};
use crate::{Budget, Job, JobId, JobSpec, Money, Span, State, Time, forecast};

/// For one task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Estimate {
    /// If it runs as long as is predicted, where and when it is expected to.
    pub likely: Money,
    /// If it runs to its limit: on its cheapest hardware at the best time, and the other way round.
    pub at_limit: Option<(Money, Money)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BudgetUse {
    pub budget: Budget,
    /// By attempts that have ended in this period.
    pub spent: Money,
    /// By those that run, so far.
    pub running: Money,
}

impl BudgetUse {
    pub fn used(&self) -> Money {
        self.spent + self.running
    }

    pub fn left(&self) -> Money {
        Money(self.budget.amount.0.0.saturating_sub(self.used().0))
    }
}

impl State {
    /// For a job that waits or runs, under prices. It is of this attempt, or of the next.
    pub fn estimate(&self, id: JobId, now: Time) -> Option<Estimate> {
        let (site, record) =
            (&*self.site, self.jobs.get(&id).filter(|_| self.site.pricing().is_set())?);
        let (job, limit) = (&record.job, record.job.request.time_limit().finite());
        let capped = |cost: Money| job.request.wants().max_cost.map_or(cost, |cap| cost.min(cap));
        if let Some(run) = job.run.as_deref() {
            let ran = run.run_time(now);
            let until = |length: Span| {
                let rest = site.cost(
                    &run.allocation,
                    job.spec.qos.as_ref(),
                    now,
                    now + Span(length.0 - ran.0),
                );
                Some(capped(self.bill(job, run, now)? + rest))
            };
            let likely = until(forecast::likely_run_time(self, id, ran)?)?;
            return Some(Estimate { likely, at_limit: limit.and_then(until).map(|it| (it, it)) });
        }
        let waiting = record.waiting.as_ref()?;
        let (shape, slot) = (&waiting.shape, self.slots.get(&waiting.rank).map(|held| &held.slot));
        let range = |length| site.cost_range(shape, length, start_range(&job.spec, length, now));
        let at_limit = limit.and_then(range).map(|(least, most)| (capped(least), capped(most)));
        let place =
            slot.map(|it| it.allocation.clone()).or_else(|| site.priced_places(shape).pop())?;
        let expected = self.learned.forecast(id).map(|it| it.p50).or(slot.map(|it| it.start));
        let start = now.max(expected.max(job.spec.begin).unwrap_or(now));
        let end = start + forecast::likely_run_time(self, id, Span::ZERO)?;
        Some(Estimate {
            likely: capped(site.cost(&place, job.spec.qos.as_ref(), start, end)),
            at_limit,
        })
    }

    /// Of a running job's present attempt.
    pub fn cost_so_far(&self, job: &Job, now: Time) -> Option<Money> {
        self.bill(job, job.run.as_deref()?, now)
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

    fn uses<'a>(&self, budgets: impl Iterator<Item = &'a Budget>, now: Time) -> Vec<BudgetUse> {
        let unused = |it: &Budget| BudgetUse {
            budget: it.clone(),
            spent: self.spent_of(it, now),
            running: Money(0),
        };
        let mut uses: Vec<_> = budgets.map(unused).collect();
        let has_any = !uses.is_empty();
        for job in self.running_jobs().take_while(|_| has_any) {
            let (payers, mut cost) = (self.site.payers(&job.spec), None);
            for own in uses.iter_mut().filter(|it| payers.contains(&*it.budget.account)) {
                let cost =
                    cost.get_or_insert_with(|| self.cost_so_far(job, now).unwrap_or_default());
                own.running = own.running + *cost;
            }
        }
        uses
    }
}
