//! Holding jobs against the rules again, when the policy or the hour has changed, or a deadline
//! has come nearer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::promise::unsettled_promises;
use crate::{
    Bearing, BondKind, Fact, FairTerms, Holder, Job, JobId, JobSpec, PreemptMode, Reviewed,
    RuleReview, State, Tab, Time, Treated, Treatment, priority,
};

const JOBS_IN_A_STEP: usize = 2000;
/// If new quotas cannot bind all promised jobs, so many owners' are tried by themselves.
const OWNERS_TRIED: usize = 16;

/// The step that is due now, or else when the next one will be.
pub(super) fn review(state: &State, now: Time) -> Result<Fact, Option<Time>> {
    let RuleReview { mut due, mut cursor, ref returned, .. } = state.review;
    let is_due = due.is_some_and(|due| due <= now);
    let boost = state.boosts.get_min().map(|(time, _)| *time);
    if !is_due && returned.is_empty() && boost.is_none_or(|time| time > now) {
        return Err(due.filter(|_| !state.jobs.is_empty()).into_iter().chain(boost).min());
    }
    let mut ids = BTreeSet::from_iter(returned.iter().copied());
    let boosted = state.boosts.iter().take_while(|(time, _)| *time <= now);
    ids.extend(boosted.take(JOBS_IN_A_STEP).map(|(_, id)| *id));
    if is_due {
        let began = cursor.and(due).unwrap_or(now);
        let mut rest = state.jobs.range(cursor.unwrap_or(JobId::MIN)..).map(|(id, _)| *id);
        ids.extend(rest.by_ref().take(JOBS_IN_A_STEP));
        cursor = rest.next();
        due = if cursor.is_some() { Some(began) } else { state.site.next_rule_change(began) };
    }
    let reviewer = Reviewer { state, now, granted: BTreeMap::new(), joined: BTreeSet::new() };
    Ok(Fact::Reviewed(Box::new(Reviewed { jobs: reviewer.review(ids), due, cursor })))
}

struct Reviewer<'s> {
    state: &'s State,
    now: Time,
    /// What this step has given out of budgets for urgent work.
    granted: BTreeMap<Tab, u64>,
    /// The holders towards whose quotas a running job has begun to count.
    joined: BTreeSet<Holder>,
}

fn with(job: &Job, treatment: Arc<Treatment>) -> Job {
    let spec = Arc::new(JobSpec { treatment: Some(treatment), ..(*job.spec).clone() });
    Job { spec, ..job.clone() }
}

/// Shows on the job the rules that have come to count its use, or to isolate it.
fn note_restrictions(state: &State, new: &mut Treatment, judged: &Treatment) {
    let fair = &new.fair;
    let countings = fair.quotas.iter().chain(&fair.flood_cap).map(|it| &it.counting);
    let countings: Vec<_> =
        countings.chain(fair.equal_access.iter().map(|it| &it.counting)).collect();
    for touch in judged.touches.iter().filter(|it| it.binds()) {
        let isolates =
            state.site.policy.book.rule(&touch.rule).is_some_and(|it| it.isolate_network);
        let restricts =
            (isolates && new.isolates_network) || countings.iter().any(|it| it.rule == touch.rule);
        if !restricts || new.binding_rules().any(|it| *it == touch.rule) {
            continue;
        }
        let mut touch = touch.clone();
        if judged.bonds.iter().any(|it| it.rule == touch.rule && it.kind != BondKind::Together) {
            touch.effects =
                format!("{}; but it keeps the co-location that it had", touch.effects).into();
        }
        new.touches.retain(|it| it.rule != touch.rule);
        new.touches.push(touch);
    }
}

impl Reviewer<'_> {
    fn review(mut self, mut ids: BTreeSet<JobId>) -> Vec<Treated> {
        let (state, mut treated, mut bound) = (self.state, Vec::new(), Vec::new());
        let counts_use = state.site.policy.book.counts_use();
        for job in ids.iter().filter_map(|id| state.job(*id)).filter(|job| job.run.is_some()) {
            let may_be_spared = state.review.is_of_new_policy && job.spec.yielding().is_some();
            if counts_use
                || may_be_spared
                || job.spec.fair_terms().is_some_and(FairTerms::is_counted)
            {
                treated.extend(self.as_running(job));
            }
        }
        if !self.joined.is_empty() {
            ids.extend(state.promised.iter().copied());
        }
        for job in ids.iter().filter_map(|id| state.job(*id)).filter(|job| job.run.is_none()) {
            let Some(judged) = self.judged(job) else { continue };
            if job.promise.is_none() {
                let new = self.anew(job, judged);
                treated.extend(self.settled(job, new));
                continue;
            }
            let mut new = self.as_promised(job, &judged);
            treated.extend(self.settled(job, new.clone()));
            if new.fair.quotas != judged.fair.quotas {
                new.fair.quotas.clone_from(&judged.fair.quotas);
                note_restrictions(state, &mut new, &judged);
                bound.push((job, self.ranked(job, self.boosted(job, new))));
            }
        }
        let bound = self.that_keep_promises(&treated, bound);
        treated.retain(|it| !bound.contains_key(&it.job));
        let is_news = |it: &Treated| {
            state.job(it.job).is_some_and(|job| job.spec.treatment.as_ref() != Some(&it.treatment))
        };
        treated.extend(bound.into_values().filter(is_news));
        treated
    }

    fn judged(&self, job: &Job) -> Option<Arc<Treatment>> {
        let state = self.state;
        state.site.judge(self.now, &job.spec, &job.request, state.array_size(job)).treatment
    }

    /// A job that runs keeps its terms, but counts towards what now matches it.
    fn as_running(&mut self, job: &Job) -> Option<Treated> {
        let (judged, book) = (self.judged(job)?, &self.state.site.policy.book);
        let mut new = job.spec.treatment.as_deref().cloned().unwrap_or_default();
        let FairTerms { quotas, flood_cap, equal_access, .. } = judged.fair.clone();
        let mut fair = FairTerms { quotas, flood_cap, equal_access, ..new.fair.clone() };
        if self.is_spared(job, &judged) {
            fair.yielding = None;
            let gone = new.touches.iter_mut().filter(|it| book.rule(&it.rule).is_none());
            gone.for_each(|it| it.bearing = Bearing::Lapsed);
        }
        (fair != new.fair).then_some(())?;
        let joined = fair.quotas.iter().filter(|it| !job.spec.quotas().contains(it));
        self.joined.extend(joined.map(|it| it.counting.holder(&job.spec)));
        new.fair = fair;
        note_restrictions(self.state, &mut new, &judged);
        Some(Treated { job: job.id, treatment: book.share(new), priority: job.priority })
    }

    /// Whether the rule that made a running job preemptible has gone with the old policy, and no
    /// promise can be counting on that.
    fn is_spared(&self, job: &Job, judged: &Treatment) -> bool {
        let (state, site) = (self.state, &self.state.site);
        let yields =
            |terms: &FairTerms| terms.yielding.is_some_and(|it| it.mode != PreemptMode::Off);
        let mut rules = job.spec.touches().iter().filter_map(|it| site.policy.book.rule(&it.rule));
        let mut promised =
            state.promised.iter().filter_map(|id| state.jobs.get(id)?.waiting.as_ref());
        state.review.is_of_new_policy
            && job.spec.fair_terms().is_some_and(yields)
            && !yields(&judged.fair)
            && !rules.any(|rule| rule.makes_preemptible())
            && job.run.as_ref().is_some_and(|run| {
                site.preemptible(&with(job, Arc::default()).spec, run.allocation.partition)
                    .is_none()
            })
            && !promised.any(|it| it.shape.scopes.iter().any(|scope| scope.may_preempt))
    }

    /// A promised job keeps its terms, and takes on what cannot delay it. A quota that is gone, or
    /// that may no longer have the room on which the promise was made, ceases to bind it.
    fn as_promised(&self, job: &Job, judged: &Treatment) -> Treatment {
        let mut new = job.spec.treatment.as_deref().cloned().unwrap_or_default();
        new.isolates_network |= judged.isolates_network;
        new.fair.flood_cap.clone_from(&judged.fair.flood_cap);
        new.fair.equal_access.clone_from(&judged.fair.equal_access);
        new.fair.quotas.retain(|it| {
            judged.fair.quotas.contains(it) && !self.joined.contains(&it.counting.holder(&job.spec))
        });
        note_restrictions(self.state, &mut new, judged);
        new
    }

    /// Of these promised jobs under the quotas that are now in force, those with which every promise
    /// still holds. A new policy ranks jobs anew, so then no slot may have to move.
    fn that_keep_promises(
        &self,
        treated: &[Treated],
        mut bound: Vec<(&Job, Treated)>,
    ) -> BTreeMap<JobId, Treated> {
        let after = |state: &State, jobs| {
            let (mut state, step) = (state.clone(), Reviewed { jobs, due: None, cursor: None });
            state.apply_and_forget(self.now, &Fact::Reviewed(Box::new(step))).ok()?;
            let unsettled =
                unsettled_promises(&state, self.now, !self.state.review.is_of_new_policy);
            Some((state, unsettled))
        };
        let mut taken = BTreeMap::new();
        let start = (!bound.is_empty()).then(|| after(self.state, treated.to_vec())).flatten();
        let Some((mut state, unsettled)) = start else { return taken };
        bound.retain(|(job, _)| !unsettled.contains(&job.id));
        let mut take = |jobs: Vec<Treated>| {
            let next = after(&state, jobs.clone()).filter(|(_, now)| now.is_subset(&unsettled));
            let Some((next, _)) = next else { return false };
            state = next;
            taken.extend(jobs.into_iter().map(|it| (it.job, it)));
            true
        };
        if !take(bound.iter().map(|(_, it)| it.clone()).collect()) {
            let mut by_owner = BTreeMap::<_, Vec<_>>::new();
            for (job, treated) in bound {
                by_owner.entry(job.spec.owner.uid).or_default().push(treated);
            }
            for jobs in by_owner.into_values().take(OWNERS_TRIED) {
                take(jobs);
            }
        }
        taken
    }

    /// A job keeps the urgency that its budget has paid for, but pays for each attempt.
    fn anew(&mut self, job: &Job, judged: Arc<Treatment>) -> Treatment {
        let (state, old, mut new) =
            (self.state, job.spec.fair_terms(), Arc::unwrap_or_clone(judged));
        if let Some(budget) = &mut new.fair.budget {
            let paid = old.and_then(|it| it.budget.as_ref());
            let paid_s =
                paid.filter(|it| it.tab(&job.spec) == budget.tab(&job.spec)).map(|it| it.cost_s);
            let has_returned = state.review.returned.binary_search(&job.id).is_ok();
            if has_returned || paid_s < Some(budget.cost_s) {
                let tasks = job.tasks.as_ref().map_or(1, |tasks| tasks.indexes.len());
                let asking = (&*job.spec, tasks, paid_s.unwrap_or(0));
                state.ration(self.now, asking, &mut new, &mut self.granted);
            }
        }
        if new.fair.is_urgent {
            let is_let_go = |old: &FairTerms| {
                (&old.quotas, &old.flood_cap) != (&new.fair.quotas, &new.fair.flood_cap)
                    && state.is_held_back(self.now, job.id)
            };
            let gains = state.review.is_of_new_policy
                && old.is_none_or(|it| !it.is_urgent || is_let_go(it));
            new.fair.urgent_since =
                if gains { Some(self.now) } else { old.and_then(|it| it.urgent_since) };
        }
        new
    }

    /// With its boost and its priority as they are now, if anything has changed.
    fn settled(&self, job: &Job, new: Treatment) -> Option<Treated> {
        let new = self.boosted(job, new);
        let is_same =
            job.spec.treatment.as_deref().map_or(new.touches.is_empty(), |old| *old == new);
        (!is_same).then(|| self.ranked(job, new))
    }

    fn boosted(&self, job: &Job, mut new: Treatment) -> Treatment {
        if new.fair.boost.is_some() {
            let steps = with(job, Arc::new(new.clone())).boost_steps_due(self.now);
            new.fair.boost.iter_mut().for_each(|it| it.steps = steps);
        }
        new
    }

    fn ranked(&self, job: &Job, new: Treatment) -> Treated {
        let (state, now) = (self.state, self.now);
        let treatment = state.site.policy.book.share(new);
        let spec = with(job, Arc::clone(&treatment)).spec;
        let shape = state.queue.shape(Arc::clone(&job.request), &spec, &state.site);
        let priority =
            priority::of_eligible(state, now, job.eligible.unwrap_or(now), &spec, &shape);
        Treated { job: job.id, treatment, priority }
    }
}
