//! Who is behind whom by the rules for fairness, and whose urgency a budget covers. Admission, the
//! pass and the reasons all ask here.

use std::collections::BTreeMap;

use super::{Rank, State};
use crate::books::Pledges;
use crate::shape::{Scope, Shape};
use crate::site::Cap;
use crate::{
    Breach, Extent, Job, JobId, JobSpec, Measure, PartitionId, Resource, Tab, Time, Treatment,
};

/// In a lane that several owners may share, so many jobs are looked at for another's.
const TWINS_LOOKED_AT: usize = 16;

impl State {
    /// Sets aside the cost of the job's tasks from its budget, or else makes it an ordinary job.
    /// `paid_s` is what the books have for each already, and `granted` what they do not show yet.
    pub(crate) fn ration(
        &self,
        now: Time,
        (spec, tasks, paid_s): (&JobSpec, u64, u64),
        treatment: &mut Treatment,
        granted: &mut BTreeMap<Tab, u64>,
    ) {
        let Some(budget) = &treatment.fair.budget else { return };
        let (tab, cost_s, paid_s) =
            (budget.tab(spec), budget.cost_s.saturating_mul(tasks), paid_s.saturating_mul(tasks));
        let used_s = self.books.used_lately(&tab, now).saturating_sub(paid_s);
        let granted = granted.entry(tab).or_default();
        let cause = if cost_s == 0 {
            "the budget is of GPUs and this job takes none"
        } else if cost_s > budget.most_s.saturating_sub(used_s.saturating_add(*granted)) {
            "what was left of the budget did not cover this job"
        } else {
            *granted += cost_s.saturating_sub(paid_s);
            return;
        };
        let rule = budget.gauge.counting.rule.clone();
        (treatment.fair.is_urgent, treatment.fair.budget) = (false, None);
        for touch in treatment.touches.iter_mut().filter(|it| it.rule == rule) {
            touch.effects = format!("{}; but {cause}, so it is not urgent", touch.effects).into();
        }
    }

    /// Whether a limit or a cap keeps the job from starting in some partition.
    pub(crate) fn is_held_back(&self, now: Time, id: JobId) -> bool {
        let Some(shape) = self.jobs.get(&id).and_then(|it| Some(&it.waiting.as_ref()?.shape))
        else {
            return false;
        };
        let is_over = |scope: &Scope| self.is_over_limit(now, shape, scope.partition);
        shape.breach.is_some()
            || self.over_cap(shape, 0).is_some()
            || shape.scopes.iter().any(is_over)
    }

    fn is_over_limit(&self, now: Time, shape: &Shape, partition: PartitionId) -> bool {
        shape.asking(&self.site, partition, &shape.amounts).is_some_and(|it| {
            it.breach_on_starting(&self.books, &Pledges::default(), now, now + shape.window)
                .is_some()
        })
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
        let Cap { holder, quota } = shape.turns()?.cap.as_ref()?;
        let used = self.books.holding(holder, &quota.measure).saturating_add(taken);
        let asked = quota.asked(&shape.amounts);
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
                && (!needs_gpus || other.size.gpus > 0 || other.request.shards().is_some())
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
            let takes_work = |node: crate::NodeId| self.loads[node.index()].takes_work();
            !self.is_over_limit(now, other, partition)
                && other.place_on_idle(site, partition, takes_work).is_some()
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
