//! Holding waiting jobs against the rules again, when the policy or the hour has changed.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::{Fact, JobId, JobSpec, Reviewed, RuleReview, State, Time, Treated, priority};

const JOBS_IN_A_STEP: usize = 2000;

/// The step that is due now, or else when the next one will be.
pub(super) fn review(state: &State, now: Time) -> Result<Fact, Option<Time>> {
    let RuleReview { mut due, mut cursor, ref returned } = state.review;
    let is_due = due.is_some_and(|due| due <= now);
    if !is_due && returned.is_empty() {
        return Err(due.filter(|_| !state.jobs.is_empty()));
    }
    let mut ids = BTreeSet::from_iter(returned.iter().copied());
    if is_due {
        let began = cursor.and(due).unwrap_or(now);
        let mut rest = state.jobs.range(cursor.unwrap_or(JobId::MIN)..).map(|(id, _)| *id);
        ids.extend(rest.by_ref().take(JOBS_IN_A_STEP));
        cursor = rest.next();
        due = if cursor.is_some() { Some(began) } else { state.site.next_rule_change(began) };
    }
    let jobs = ids.into_iter().filter_map(|id| treated_anew(state, now, id)).collect();
    Ok(Fact::Reviewed(Box::new(Reviewed { jobs, due, cursor })))
}

/// A job that runs, or that was promised a start, keeps the terms that it had.
fn treated_anew(state: &State, now: Time, id: JobId) -> Option<Treated> {
    let record = state.jobs.get(&id)?;
    let (job, waiting) = (&record.job, record.waiting.as_ref()?);
    if job.promise.is_some() {
        return None;
    }
    let verdict = state.site.judge(now, &job.spec, &job.request, state.array_size(job));
    let treatment = verdict.treatment.filter(|new| job.spec.treatment.as_ref() != Some(new))?;
    let spec = JobSpec { treatment: Some(Arc::clone(&treatment)), ..(*job.spec).clone() };
    let shape = state.queue.shape(Arc::clone(&waiting.shape.request), &spec, &state.site);
    let priority = priority::of_eligible(state, now, job.eligible.unwrap_or(now), &spec, &shape);
    Some(Treated { job: id, treatment, priority })
}
