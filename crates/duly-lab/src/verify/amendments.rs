//! Changes to what a job asks for.

use std::sync::Arc;

use duly_core::{Amended, FairTerms, JobId, Limit, PreemptMode, Reviewed, Span};

use super::slices::course;
use super::{Books, Broken, Rule};

impl Books {
    pub(super) fn cut_limit(&mut self, id: JobId, limit: Span) -> Result<(), Broken> {
        let request = &self.waiting(id)?.request;
        let is_allowed = request.least_limit.is_some_and(|least| least <= limit)
            && Limit::Finite(limit) < request.time_limit();
        if !is_allowed {
            self.broken.push((Rule::Request, format!("job {id} did not agree to such a limit")));
        }
        self.change_limit(id, Limit::Finite(limit))
    }

    pub(super) fn amend(&mut self, amended: &Amended) -> Result<(), Broken> {
        let id = amended.job;
        let old = Arc::clone(&self.job(id)?.request);
        self.check_data_kept(id, &old.wants().data, &amended.request);
        self.check_course_kept(id, course(&old), &amended.request);
        if self.waiting(id).is_ok() {
            self.drop_berth(id);
        }
        let paid = self.paid(id);
        self.kin.count_namesake(&self.jobs[&id], -1);
        self.alter(id, |job| {
            (job.spec, job.request) = (Arc::clone(&amended.spec), Arc::clone(&amended.request));
            if job.run.is_none() {
                job.priority = amended.priority;
                job.dependency = amended.dependency.clone().or(job.dependency.take());
            }
        })?;
        self.kin.count_namesake(&self.jobs[&id], 1);
        self.check_grants(id, paid);
        if amended.dependency.is_some() {
            self.kin.await_targets(&self.jobs[&id], &self.jobs);
        }
        self.fits.get_mut().clear();
        self.drop_plain_slot(id);
        if let Some(slot) = self.queue.slots.get(&id).and_then(|it| it.promised.clone()) {
            self.check_zones(id, "keeps its slot", &slot.allocation);
        }
        // Its new name may put it ahead of a singleton.
        self.drop_slots_of_kept_back();
        Ok(())
    }

    pub(super) fn review(&mut self, reviewed: &Reviewed) -> Result<(), Broken> {
        for treated in &reviewed.jobs {
            let (job, paid) = (self.job(treated.job)?, self.paid(treated.job));
            let exposure = |it: &FairTerms| (it.is_urgent, it.yielding);
            let had = job.spec.fair_terms().map(exposure).unwrap_or_default();
            let has = exposure(&treated.treatment.fair);
            let is_spared = job.run.is_some()
                && has == (had.0, None)
                && had.1.is_some_and(|it| it.mode != PreemptMode::Off);
            if (job.run.is_some() || self.promises.has(job.id)) && had != has && !is_spared {
                let message = format!(
                    "job {} runs or is promised, and its terms of preemption change",
                    job.id
                );
                self.broken.push((Rule::PreemptionRight, message));
            }
            self.alter(treated.job, |job| {
                Arc::make_mut(&mut job.spec).treatment = Some(Arc::clone(&treated.treatment));
                job.priority = treated.priority;
            })?;
            self.drop_plain_slot(treated.job);
            self.check_grants(treated.job, paid);
        }
        Ok(())
    }

    pub(super) fn drop_slots_of_kept_back(&mut self) {
        let is_kept_back = |id: &&JobId| {
            let job = self.jobs.get(id).filter(|job| job.run.is_none());
            job.is_some_and(|job| !self.kin.is_free(job, self.now))
        };
        let kept_back: Vec<_> = self.queue.slots.keys().filter(is_kept_back).copied().collect();
        kept_back.into_iter().for_each(|id| self.drop_plain_slot(id));
    }
}
