//! Holding jobs against the rules again, when the policy or the hour has changed, or a deadline
//! has come nearer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::{
    Bearing, Fact, FairTerms, Holder, Job, JobId, JobSpec, Quota, Reviewed, RuleReview, State, Tab,
    Time, Treated, Treatment, priority,
};

const JOBS_IN_A_STEP: usize = 2000;

/// The step that is due now, or else when the next one will be.
pub(super) fn review(state: &State, now: Time) -> Result<Fact, Option<Time>> {
    let RuleReview { mut due, mut cursor, ref returned } = state.review;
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

fn quotas(spec: &JobSpec) -> &[Quota] {
    spec.fair_terms().map_or(&[], |terms| &terms.quotas)
}

fn with(job: &Job, treatment: Arc<Treatment>) -> Job {
    let spec = Arc::new(JobSpec { treatment: Some(treatment), ..(*job.spec).clone() });
    Job { spec, ..job.clone() }
}

impl Reviewer<'_> {
    fn review(mut self, mut ids: BTreeSet<JobId>) -> Vec<Treated> {
        let (state, mut treated) = (self.state, Vec::new());
        let counts_use = state.site.policy.book.counts_use();
        for job in ids.iter().filter_map(|id| state.job(*id)).filter(|job| job.run.is_some()) {
            if counts_use || job.spec.fair_terms().is_some_and(FairTerms::is_counted) {
                treated.extend(self.recounted(job));
            }
        }
        if !self.joined.is_empty() {
            ids.extend(state.promised.iter().copied());
        }
        for job in ids.iter().filter_map(|id| state.job(*id)).filter(|job| job.run.is_none()) {
            let new = if job.promise.is_some() { self.as_promised(job) } else { self.anew(job) };
            treated.extend(new.and_then(|new| self.settled(job, new)));
        }
        treated
    }

    fn judged(&self, job: &Job) -> Option<Arc<Treatment>> {
        let state = self.state;
        state.site.judge(self.now, &job.spec, &job.request, state.array_size(job)).treatment
    }

    /// A job that runs keeps its terms, but counts towards what now matches it.
    fn recounted(&mut self, job: &Job) -> Option<Treated> {
        let (judged, old) = (self.judged(job)?, job.spec.treatment.as_deref());
        let mut new = old.cloned().unwrap_or_default();
        let FairTerms { quotas: in_force, flood_cap, equal_access, .. } = judged.fair.clone();
        let fair = FairTerms { quotas: in_force, flood_cap, equal_access, ..new.fair.clone() };
        (fair != new.fair).then_some(())?;
        let joined = fair.quotas.iter().filter(|it| !quotas(&job.spec).contains(it));
        self.joined.extend(joined.map(|it| it.counting.holder(&job.spec)));
        let countings = fair.quotas.iter().chain(&fair.flood_cap).map(|it| &it.counting);
        for counting in countings.chain(fair.equal_access.iter().map(|it| &it.counting)) {
            new.touches.retain(|it| it.rule != counting.rule || it.bearing != Bearing::Lapsed);
            if new.touches.iter().all(|it| it.rule != counting.rule) {
                new.touches
                    .extend(judged.touches.iter().find(|it| it.rule == counting.rule).cloned());
            }
        }
        let treatment = self.state.site.policy.book.share(Treatment { fair, ..new });
        Some(Treated { job: job.id, treatment, priority: job.priority })
    }

    /// A promised job keeps its terms. Only a quota that is gone, or that may no longer have the
    /// room on which the promise was made, ceases to bind it.
    fn as_promised(&self, job: &Job) -> Option<Arc<Treatment>> {
        let mut new = Arc::clone(job.spec.treatment.as_ref()?);
        if !new.fair.quotas.is_empty() {
            let judged = self.judged(job)?;
            Arc::make_mut(&mut new).fair.quotas.retain(|it| {
                judged.fair.quotas.contains(it)
                    && !self.joined.contains(&it.counting.holder(&job.spec))
            });
        }
        Some(new)
    }

    /// A job keeps the urgency that its budget has paid for.
    fn anew(&mut self, job: &Job) -> Option<Arc<Treatment>> {
        let mut new = self.judged(job)?;
        let Some(tab) = new.fair.budget.as_ref().map(|it| it.tab(&job.spec)) else {
            return Some(new);
        };
        let (own, old) = (Arc::make_mut(&mut new), job.spec.fair_terms());
        match old.and_then(|it| it.budget.as_ref()).filter(|it| it.tab(&job.spec) == tab) {
            Some(paid) => own.fair.budget.iter_mut().for_each(|it| it.cost_s = paid.cost_s),
            None => {
                let tasks = job.tasks.as_ref().map_or(1, |tasks| tasks.indexes.len());
                let asking = (&*job.spec, &job.request, tasks);
                self.state.ration(self.now, asking, own, &mut self.granted);
            }
        }
        Some(new)
    }

    /// With its boost and its priority as they are now, if anything has changed.
    fn settled(&self, job: &Job, mut new: Arc<Treatment>) -> Option<Treated> {
        let (state, now) = (self.state, self.now);
        if new.fair.boost.is_some() {
            let steps = with(job, Arc::clone(&new)).boost_steps_due(now);
            Arc::make_mut(&mut new).fair.boost.iter_mut().for_each(|it| it.steps = steps);
        }
        (job.spec.treatment.as_ref() != Some(&new)).then_some(())?;
        let treatment = state.site.policy.book.share(Arc::unwrap_or_clone(new));
        let spec = with(job, Arc::clone(&treatment)).spec;
        let shape = state.queue.shape(Arc::clone(&job.request), &spec, &state.site);
        let priority =
            priority::of_eligible(state, now, job.eligible.unwrap_or(now), &spec, &shape);
        Some(Treated { job: job.id, treatment, priority })
    }
}
