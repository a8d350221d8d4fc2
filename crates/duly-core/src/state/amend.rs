//! Changing what a job is called, what it asks for, and how the rules treat it.

use std::sync::Arc;

use super::{ApplyError, State};
use crate::{Amended, Job, JobId, Reviewed, RuleReview, Treated};

impl State {
    pub(super) fn amend(&mut self, amended: &Amended) -> Result<(), ApplyError> {
        let Amended { job: id, spec, request, priority, dependency, .. } = amended;
        let old = self.job(*id).ok_or_else(|| ApplyError::unknown(*id))?.clone();
        request.check().map_err(|cause| ApplyError(format!("job {id}: {cause}")))?;
        if spec.part != old.spec.part || (old.run.is_some() && *request != old.request) {
            return Err(ApplyError(format!("job {id} cannot be changed in that way")));
        }
        let mut new = Job { spec: Arc::clone(spec), request: Arc::clone(request), ..old.clone() };
        self.books.count_submitted(&self.site, &old, -1);
        self.books.count_submitted(&self.site, &new, 1);
        self.join_namesakes(&new);
        if let Some(run) = &old.run {
            self.give_up(&old, run);
            self.take_up(&new, run, Some(self.now))?;
            self.record_mut(*id).into_iter().for_each(|record| record.job.clone_from(&new));
        } else {
            if old.request.neighbours != request.neighbours {
                self.note_naming(&old, false);
                self.note_naming(&new, true);
            }
            new.priority = *priority;
            if let Some(dependency) = dependency {
                let is_any = dependency.singleton || !dependency.terms.is_empty();
                new.dependency = is_any.then(|| dependency.clone());
            }
            self.drop_berth(*id);
            self.change_waiting(*id, |job| *job = new.clone())?;
        }
        if old.spec.name != spec.name {
            self.leave_namesakes(&old);
            self.reassess_next_namesake(&new);
        }
        Ok(())
    }

    pub(super) fn take_review(&mut self, reviewed: &Reviewed) -> Result<(), ApplyError> {
        let Reviewed { ref jobs, due, cursor } = *reviewed;
        let is_of_new_policy = self.review.is_of_new_policy && cursor.is_some();
        self.review = RuleReview { due, cursor, returned: Vec::new(), is_of_new_policy };
        for Treated { job: id, treatment, priority } in jobs {
            let old = self.job(*id).ok_or_else(|| ApplyError::unknown(*id))?.clone();
            let mut new = Job { priority: *priority, ..old.clone() };
            Arc::make_mut(&mut new.spec).treatment = Some(Arc::clone(treatment));
            self.books.count_submitted(&self.site, &old, -1);
            self.books.count_submitted(&self.site, &new, 1);
            let Some(run) = &old.run else {
                self.change_waiting(*id, |job| *job = new)?;
                continue;
            };
            self.give_up(&old, run);
            self.take_up(&new, run, Some(self.now))?;
            self.record_mut(*id).into_iter().for_each(|record| record.job.clone_from(&new));
        }
        Ok(())
    }

    /// For a job that waits again, or no longer has a promise.
    pub(super) fn ask_for_review(&mut self, job: &Job) {
        if (job.spec.treatment.is_some() || !self.site.policy.book.rules.is_empty())
            && let Err(place) = self.review.returned.binary_search(&job.id)
        {
            self.review.returned.insert(place, job.id);
        }
    }

    pub(super) fn set_throttle(
        &mut self,
        array: JobId,
        throttle: Option<u32>,
    ) -> Result<(), ApplyError> {
        let record = self.arrays.get_mut(&array).ok_or_else(|| ApplyError::unknown(array))?;
        Arc::make_mut(record).array.throttle = throttle;
        self.reassess_waiting_of(array);
        Ok(())
    }
}
