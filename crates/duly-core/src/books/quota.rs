//! Holding a job against its limits. Admission, the pass and the reasons all ask here.

use std::collections::BTreeMap;

use super::Books;
use crate::model::amount_by_rule;
use crate::shape::Shape;
use crate::site::{Grant, Rule, Site};
use crate::{
    Amounts, Breach, Extent, Holder, Limit, Measure, PartitionId, Slot, Span, Time, WHOLE_WEIGHT,
};

pub(super) const MINUTE_MS: u64 = Span::minutes(1).0 as u64;

/// One job, as it would run in one partition.
#[derive(Clone, Copy)]
pub(crate) struct Asking<'a> {
    pub site: &'a Site,
    pub grant: &'a Grant,
    pub partition: PartitionId,
    pub amounts: &'a Amounts,
    pub limit: Limit,
}

/// What is promised to jobs that the books do not show yet, each with its start. A slot has a claim
/// on its quota as on its nodes, or a backfill could use that up.
#[derive(Clone, Default)]
pub(crate) struct Pledges(BTreeMap<(Holder, Measure), Vec<(Time, u64)>>);

impl Pledges {
    /// Undoes `add_slot`.
    pub fn remove_slot(&mut self, site: &Site, shape: &Shape, slot: &Slot) {
        let mut own = Self::default();
        own.add_slot(site, shape, slot);
        for (key, claim) in own.0 {
            let asked = claim.first().map_or(0, |(_, asked)| *asked);
            let mut pledges = self.0.get_mut(&key).into_iter().flatten();
            if let Some((_, sum)) =
                pledges.find(|(start, sum)| *start == slot.start && *sum >= asked)
            {
                *sum -= asked;
            }
        }
    }

    pub fn add_slot(&mut self, site: &Site, shape: &Shape, slot: &Slot) {
        if shape.has_limits() {
            let amounts = site.amounts_of(&slot.allocation);
            shape
                .asking(site, slot.allocation.partition, &amounts)
                .inspect(|asking| self.add(*asking, slot.start));
        }
    }

    pub fn add(&mut self, asking: Asking, start: Time) {
        let counted = asking.rules().filter(|rule| rule.extent != Extent::EachJob);
        let claims: BTreeMap<_, _> =
            counted.map(|it| ((it.holder.clone(), it.measure.clone()), asking.asked(it))).collect();
        for (key, asked) in claims {
            let pledges = self.0.entry(key).or_default();
            match pledges.last_mut() {
                Some((time, sum)) if *time == start => *sum = sum.saturating_add(asked),
                _ => pledges.push((start, asked)),
            }
        }
    }

    fn before(&self, rule: &Rule, end: Time) -> u64 {
        let pledges =
            self.0.get(&(rule.holder.clone(), rule.measure.clone())).into_iter().flatten();
        // What is spent stays spent, so a budget is claimed however late the start.
        let is_budget = matches!(rule.measure, Measure::Minutes(_));
        pledges
            .filter(|(start, _)| is_budget || *start < end)
            .fold(0, |sum, (_, it)| sum.saturating_add(*it))
    }
}

impl Asking<'_> {
    pub(super) fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.grant.rules.iter().filter(|rule| rule.partition.is_none_or(|it| it == self.partition))
    }

    pub(super) fn asked(&self, rule: &Rule) -> u64 {
        let amount = |resource| self.amounts.get(resource).copied().unwrap_or(0);
        let minutes = match self.limit {
            Limit::Finite(span) => (span.0 as u64).div_ceil(MINUTE_MS),
            Limit::Unlimited => u64::MAX,
        };
        match &rule.measure {
            Measure::RunningJobs | Measure::SubmittedJobs => 1,
            Measure::WallMinutes => minutes,
            Measure::Amount(resource) if rule.holder.rule().is_some() => {
                amount_by_rule(self.amounts, resource)
            }
            Measure::Amount(resource) => amount(resource),
            Measure::Minutes(resource) if rule.extent == Extent::EachJob => {
                amount(resource).saturating_mul(minutes)
            }
            Measure::Minutes(resource) => {
                let factor = self.site.usage_factor(self.grant.qos.as_ref());
                if self.limit == Limit::Unlimited && amount(resource) > 0 && factor > 0 {
                    return u64::MAX;
                }
                let charge =
                    u128::from(amount(resource).saturating_mul(minutes)) * u128::from(factor);
                u64::try_from(charge.div_ceil(WHOLE_WEIGHT.into())).unwrap_or(u64::MAX)
            }
        }
    }

    /// A limit that the job would pass even if it were the only one.
    pub fn breach_alone(&self) -> Option<Breach> {
        let mut rules = self.rules().filter(|rule| rule.measure != Measure::SubmittedJobs);
        rules.find_map(|rule| breach(rule, 0, self.asked(rule), false))
    }

    /// A limit that this many more jobs in the queue would pass.
    pub fn breach_on_submitting(&self, books: &Books, count: u64) -> Option<Breach> {
        let mut rules = self.rules().filter(|rule| rule.measure == Measure::SubmittedJobs);
        rules.find_map(|rule| breach(rule, books.submitted(&rule.holder), count, true))
    }

    /// A limit that the job would pass by running until `end`.
    pub fn breach_on_starting(
        &self,
        books: &Books,
        pledges: &Pledges,
        now: Time,
        end: Time,
    ) -> Option<Breach> {
        self.breach_beside(None, books, pledges, now, end)
    }

    /// The same for a component, with the `siblings` that must start when it does.
    pub fn breach_beside(
        &self,
        siblings: Option<&Pledges>,
        books: &Books,
        pledges: &Pledges,
        now: Time,
        end: Time,
    ) -> Option<Breach> {
        self.rules().find_map(|rule| {
            let (holder, own) = (&rule.holder, self.asked(rule));
            let beside = siblings.filter(|_| own > 0).map_or(0, |it| it.before(rule, end));
            let asked = own.saturating_add(beside);
            let (used, can_fall) = match &rule.measure {
                Measure::SubmittedJobs => return None,
                _ if rule.extent == Extent::EachJob => return breach(rule, 0, own, false),
                Measure::RunningJobs => (books.running(holder), true),
                Measure::Amount(resource) => (books.held(holder, resource), true),
                Measure::WallMinutes => (0, false),
                Measure::Minutes(resource) => {
                    let minutes =
                        |amounts: Amounts| amounts.get(resource).map_or(0, |it| it / MINUTE_MS);
                    let spent = minutes(books.spent(self.site, holder, now));
                    let decays = self.site.cluster.settings.accounting.half_life.is_some();
                    (
                        spent + minutes(books.committed(holder, now)),
                        decays || spent.saturating_add(asked) <= rule.limit,
                    )
                }
            };
            breach(rule, used.saturating_add(pledges.before(rule, end)), asked, can_fall)
        })
    }
}

/// A job that asks for none of a resource is not held up by others' use of it.
fn breach(rule: &Rule, used: u64, asked: u64, can_fall: bool) -> Option<Breach> {
    (asked > 0 && used.saturating_add(asked) > rule.limit).then(|| Breach {
        holder: rule.holder.clone(),
        extent: rule.extent,
        measure: rule.measure.clone(),
        limit: rule.limit,
        used,
        asked,
        waiting_helps: can_fall && asked <= rule.limit,
    })
}
