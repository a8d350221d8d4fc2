//! Keeping a guarantee within the rules that would not bind it once it is given: a cap on floods,
//! and those whose hours or dates are yet to come.

use std::sync::Arc;

use super::promise::refusal;
use crate::decide::{Unbounded, quote_from};
use crate::plan::{Reach, Track};
use crate::{BondKind, Job, JobSpec, Quota, Refusal, RefusalKind, Slot, State, Time, Treatment};

/// How often a slot is put off, and how many changes of hours before it are looked at.
const MOST_TRIES: usize = 64;

/// The first slot from this one on that those rules have room for.
pub(super) fn within_rules(
    state: &State,
    now: Time,
    job: &Job,
    mut slot: Slot,
) -> Result<Slot, Refusal> {
    if state.site.policy.book.rules.is_empty() {
        return Ok(slot);
    }
    let outlook = Outlook { state, now, job };
    for _ in 0..MOST_TRIES {
        let from = outlook.room_from(&slot).ok_or_else(|| refusal(Unbounded::NoPlace))?;
        if from <= slot.start {
            return outlook.check_until(&slot).map(|()| slot);
        }
        slot = quote_from(state, now, job.id, from).map_err(refusal)?;
    }
    Err(refusal(Unbounded::NoPlace))
}

struct Outlook<'a> {
    state: &'a State,
    now: Time,
    job: &'a Job,
}

impl Outlook<'_> {
    /// `None` if no rule's hours begin or end by then, or none would touch the job.
    fn treatment_at(&self, job: &Job, time: Time) -> Option<Arc<Treatment>> {
        let site = &self.state.site;
        site.next_rule_change(self.now).filter(|change| *change <= time)?;
        site.judge(time, &job.spec, &job.request, self.state.array_size(job)).treatment
    }

    fn room_from(&self, slot: &Slot) -> Option<Time> {
        let (own, mut from) = (&self.job.spec, slot.start);
        let cap = own.fair_terms().and_then(|it| it.flood_cap.as_ref());
        if let Some(cap) = cap.filter(|_| !self.state.site.policy.promises_all) {
            let counts = |job: &Job| {
                job.spec.fair_terms().is_some_and(|it| it.flood_cap.as_ref() == Some(cap))
            };
            from = self.room_under(cap, slot, false, counts)?;
        }
        let then = self.treatment_at(self.job, slot.start);
        for quota in
            then.iter().flat_map(|it| &it.fair.quotas).filter(|it| !own.quotas().contains(it))
        {
            let counts = |job: &Job| {
                self.treatment_at(job, slot.start).is_some_and(|it| it.fair.quotas.contains(quota))
            };
            from = from.max(self.room_under(quota, slot, true, counts)?);
        }
        Some(from)
    }

    /// When the holder's running and promised jobs leave room for this one, or are gone. Under a
    /// quota that `is_to_come`, a promised job may have to go back as far as its promised time.
    fn room_under(
        &self,
        quota: &Quota,
        slot: &Slot,
        is_to_come: bool,
        counts: impl Fn(&Job) -> bool,
    ) -> Option<Time> {
        let (state, site) = (self.state, &self.state.site);
        let asked = quota.asked(&site.amounts_of(&slot.allocation));
        if asked == 0 {
            return Some(slot.start);
        }
        let window = |job: &Job| site.window(job.request.time_limit());
        let running = state.running_jobs().filter_map(|job| {
            let run = job.run.as_ref()?;
            Some((job, &run.allocation, Time::MIN, run.expected_end(self.now)))
        });
        let promised = state.held_slots().filter_map(|(id, held)| {
            let job = state.job(id)?;
            let by = job.promise.as_ref()?.by;
            let latest = if is_to_come { held.start.max(by) } else { held.start };
            Some((job, &held.allocation, held.start, latest + window(job)))
        });
        let (holder, mut track) =
            (quota.counting.holder(&self.job.spec), Track::new(quota.limit.max(asked)));
        for (job, allocation, start, end) in running.chain(promised) {
            if end > slot.start && quota.counting.holder(&job.spec) == holder && counts(job) {
                track.reserve(start, end, quota.asked(&site.amounts_of(allocation)) as i64);
            }
        }
        track.earliest(slot.start, Time::MAX, Reach::lasting(window(self.job)), asked as i64)
    }

    /// A slot can move up, so no rule until then may be one that the promise would defeat.
    fn check_until(&self, slot: &Slot) -> Result<(), Refusal> {
        let (site, spec) = (&self.state.site, &self.job.spec);
        let amounts = site.amounts_of(&slot.allocation);
        let first = self.now.max(spec.begin.unwrap_or(self.now));
        let times = std::iter::successors(Some(first), |time| site.next_rule_change(*time));
        let times = times.take_while(|time| *time < slot.start).take(MOST_TRIES);
        for time in times.chain([slot.start]) {
            let Some(then) = self.treatment_at(self.job, time) else { continue };
            let is_new =
                |bond: &_| spec.treatment.as_ref().is_none_or(|it| !it.bonds.contains(bond));
            let bond = then.bonds.iter().find(|it| it.kind != BondKind::Together && is_new(it));
            let spec_then = JobSpec { treatment: Some(Arc::clone(&then)), ..(**spec).clone() };
            let cause = if let Some(quota) =
                then.fair.quotas.iter().find(|it| it.asked(&amounts) > it.limit)
            {
                format!("it is over the quota of rule {} even by itself", quota.counting.rule)
            } else if let Some(bond) = bond {
                format!(
                    "rule {} keeps it from other jobs, which the plan cannot count on yet",
                    bond.rule
                )
            } else if site.preemptible(&spec_then, slot.allocation.partition).is_some() {
                "a rule makes it preemptible".to_owned()
            } else {
                continue;
            };
            let message = format!("no start can be guaranteed: at {time}, {cause}");
            return Err(Refusal::new(RefusalKind::CannotPromise, message));
        }
        Ok(())
    }
}
