//! Who is behind whom by the rules for fairness, and whose urgency a budget covers. Admission, the
//! pass and the reasons all ask here.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Rank, State};
use crate::books::Pledges;
use crate::shape::{Scope, Shape, ShapeKey};
use crate::site::Cap;
use crate::{
    Breach, Extent, Job, JobId, JobSpec, Limit, Measure, Request, Resource, Tab, Time, Treatment,
};

/// In a lane that several owners may share, so many jobs are looked at for another's.
const TWINS_LOOKED_AT: usize = 16;

impl State {
    /// Sets aside the job's cost from its budget, or else makes it an ordinary job. `granted` is
    /// what the books do not show yet.
    pub(crate) fn ration(
        &self,
        now: Time,
        (spec, request, tasks): (&JobSpec, &Arc<Request>, u64),
        treatment: &mut Treatment,
        granted: &mut BTreeMap<Tab, u64>,
    ) {
        let Some(budget) = &mut treatment.fair.budget else { return };
        let size = self.site.shape(ShapeKey::new(Arc::clone(request), None, false)).size;
        let amount = if budget.gauge.resource == Resource::Cpu { size.cpus } else { size.gpus };
        budget.cost_s = amount.saturating_mul(match request.time_limit() {
            Limit::Finite(limit) => limit.as_seconds().max(0) as u64,
            Limit::Unlimited => u64::MAX,
        });
        let (tab, cost_s) = (budget.tab(spec), budget.cost_s.saturating_mul(tasks));
        let used_s = self.books.used_lately(&tab, now);
        let granted = granted.entry(tab).or_default();
        if cost_s <= budget.most_s.saturating_sub(used_s.saturating_add(*granted)) {
            *granted += cost_s;
            return;
        }
        let rule = budget.gauge.counting.rule.clone();
        (treatment.fair.is_urgent, treatment.fair.budget) = (false, None);
        for touch in treatment.touches.iter_mut().filter(|it| it.rule == rule) {
            let words =
                "but what was left of the budget did not cover this job, so it is not urgent";
            touch.effects = format!("{}; {words}", touch.effects).into();
        }
    }

    /// The first job of each lane, and those whose time has just come.
    pub(crate) fn contenders(&self, now: Time) -> impl Iterator<Item = (Rank, &Shape)> {
        let due = self.timers.iter().take_while(move |(time, _)| *time <= now);
        let due = due.filter_map(|(_, id)| self.jobs.get(id)?.waiting.as_ref());
        self.queue.heads().chain(due.map(|it| (it.rank, &*it.shape)))
    }

    /// If the job would take its holder over a cap on floods, with `taken` more than the books
    /// show. One job is no flood, however large.
    pub(crate) fn over_cap(&self, shape: &Shape, taken: u64) -> Option<Breach> {
        let cap @ Cap { holder, quota } = shape.turns()?.cap.as_ref()?;
        let used = self.books.holding(holder, &quota.measure).saturating_add(taken);
        let asked = cap.asked(&shape.amounts);
        (used > 0 && asked > 0 && used.saturating_add(asked) > quota.limit).then(|| Breach {
            holder: holder.clone(),
            extent: quota.counting.per,
            measure: quota.measure.clone(),
            limit: quota.limit,
            used,
            asked,
            waiting_helps: true,
        })
    }

    /// Whether another's job waits in that partition that could use what the cap keeps free. One of
    /// a lower class does not count: it may be the capped job's own victim.
    pub(crate) fn has_rival(
        &self,
        now: Time,
        (shape, scope): (&Shape, &Scope),
        has_started: impl Fn(JobId) -> bool,
    ) -> bool {
        let Some(Cap { holder, quota }) = shape.turns().and_then(|it| it.cap.as_ref()) else {
            return false;
        };
        let (site, partition) = (&*self.site, scope.partition);
        let needs_gpus = matches!(quota.measure, Measure::Amount(Resource::Gres(..)));
        let competes = |other: &Shape| {
            let cap = other.turns().and_then(|it| it.cap.as_ref());
            cap.is_none_or(|it| it.holder != *holder)
                && other
                    .scopes
                    .iter()
                    .any(|it| it.partition == partition && it.class >= scope.class)
                && other.reservation == shape.reservation
                && (!needs_gpus || other.size.gpus > 0)
                && self.over_cap(other, 0).is_none()
        };
        let is_anothers = |job: &Job| {
            quota.counting.per == Extent::Group || quota.counting.holder(&job.spec) != *holder
        };
        let has_anothers_job = |head: Rank, other: &Shape| {
            let lane = std::iter::successors(Some(head), |it| self.queue.next_twin(other, *it));
            let waiting = lane.filter(|it| !has_started(it.job)).take(TWINS_LOOKED_AT);
            waiting.filter_map(|it| self.job(it.job)).any(is_anothers)
        };
        let could_start = |other: &Shape| {
            let (asking, end) = (other.asking(site, partition, &other.amounts), now + other.window);
            let breach = asking
                .and_then(|it| it.breach_on_starting(&self.books, &Pledges::default(), now, end));
            let takes_work = |node: crate::NodeId| self.loads[node.index()].takes_work();
            breach.is_none() && other.place_on_idle(site, partition, takes_work).is_some()
        };
        self.contenders(now).any(|(head, other)| {
            competes(other) && has_anothers_job(head, other) && could_start(other)
        })
    }

    /// Whether the first goes ahead of the second by equal access, where that decides.
    pub(crate) fn has_used_less(&self, one: &Shape, other: &Shape) -> Option<bool> {
        let (own, theirs) = (&one.turns()?.equal.as_ref()?.0, &other.turns()?.equal.as_ref()?.0);
        (one.class == other.class && own.holder.rule() == theirs.holder.rule()).then_some(())?;
        let [own, theirs] = [own, theirs].map(|tab| self.books.used_lately(tab, self.now));
        (own != theirs).then_some(own < theirs)
    }
}
