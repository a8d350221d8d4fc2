//! How jobs enter the books, and leave them.

use std::sync::Arc;

use duly_core::{Ending, JobId, Outcome, PROBATION, Revived, StopCause, Submitted, TaskSet};

use super::books::disorder;
use super::jobs::Job;
use super::{Books, Broken, Rule};

impl Books {
    fn issue(&mut self, id: JobId) -> Result<(), Broken> {
        if self.last_job >= Some(id) {
            return Err(disorder(id, "has an id that is not new"));
        }
        self.last_job = Some(id);
        Ok(())
    }

    pub(super) fn submit(&mut self, submitted: &Submitted) -> Result<(), Broken> {
        self.issue(submitted.job)?;
        let job = Job {
            id: submitted.job,
            origin: submitted.job,
            spec: Arc::clone(&submitted.spec),
            request: Arc::clone(&submitted.request),
            priority: submitted.priority,
            is_held: submitted.held,
            minds_switches: true,
            attempts: 0,
            tasks: submitted.array.as_ref().map(|array| array.indexes.clone()),
            dependency: submitted.dependency.clone(),
            run: None,
        };
        self.kin.submit(&job, submitted.array.as_deref(), &self.jobs);
        self.insert(job);
        self.check_grants(submitted.job, None);
        self.check_course_kept(submitted.job, Default::default(), &submitted.request);
        Ok(())
    }

    pub(super) fn revive(&mut self, revived: &Revived) -> Result<(), Broken> {
        let id = revived.job;
        if self.last_job < Some(id) || self.jobs.contains_key(&id) {
            return Err(disorder(id, "is requeued as finished, and has not finished"));
        }
        let job = Job {
            id,
            origin: revived.tasks.as_ref().map_or(id, |tasks| tasks.array),
            spec: Arc::clone(&revived.spec),
            request: Arc::clone(&revived.request),
            priority: revived.priority,
            is_held: revived.hold.is_some(),
            minds_switches: true,
            attempts: revived.restarts,
            tasks: revived.tasks.as_ref().map(|tasks| tasks.indexes.clone()),
            dependency: revived.dependency.clone(),
            run: None,
        };
        self.kin.revive(&job, revived.array.as_ref(), &mut self.jobs);
        self.fits.get_mut().clear();
        self.insert(job);
        self.check_grants(id, None);
        self.check_course_kept(id, Default::default(), &revived.request);
        let had = self.finished_data.remove(&id).unwrap_or_default();
        self.check_data_kept(id, &had, &revived.request);
        self.drop_slots_of_kept_back();
        Ok(())
    }

    pub(super) fn split(&mut self, from: JobId, tasks: &TaskSet, id: JobId) -> Result<(), Broken> {
        let source = self.waiting(from)?;
        let has_more =
            |all: &TaskSet| (1..all.len()).contains(&tasks.len()) && tasks.is_subset(all);
        if !source.tasks.as_ref().is_some_and(has_more) {
            return Err(disorder(from, "does not have those tasks to spare"));
        }
        let job = Job {
            id,
            spec: Arc::clone(&source.spec),
            request: Arc::clone(&source.request),
            tasks: Some(tasks.clone()),
            dependency: source.dependency.clone(),
            run: None,
            ..*source
        };
        self.issue(id)?;
        self.pass.split = Some((from, id));
        self.kin.wait(&job, false);
        self.insert(job);
        self.alter(from, |job| job.tasks.iter_mut().for_each(|left| *left -= tasks))?;
        if !self.kin.is_free(&self.jobs[&from], self.now) {
            self.pass.vacated.extend(self.queue.drop_slot(&mut self.stock, from));
        }
        Ok(())
    }

    pub(super) fn requeue(&mut self, id: JobId, ending: &Ending) -> Result<(), Broken> {
        let is_soon = ending.at <= self.running(id)?.1.started + PROBATION;
        match is_soon && ending.outcome == Outcome::Requeued(StopCause::NodeDown) {
            true => self.promises.reopen(id),
            false => self.promises.close(id),
        }
        self.queue.drop_slot(&mut self.stock, id);
        self.tabs.charge(&self.site, &self.jobs[&id], self.now);
        self.credit_saved_work(id, ending)?;
        self.alter(id, |job| job.run = None)?;
        self.kin.wait(&self.jobs[&id], true);
        self.return_to_berth(id)
    }

    pub(super) fn end(&mut self, id: JobId, ending: &Ending) -> Result<(), Broken> {
        let job = self.remove(id)?;
        self.check_not_ended_by_slice(&job, ending);
        self.drop_berth(id);
        if !job.request.wants().data.is_empty() {
            self.finished_data.insert(id, job.request.wants().data.clone());
        }
        self.tabs.charge(&self.site, &job, self.now);
        if ending.outcome == Outcome::Deadline && self.promises.must_hold(id) {
            self.broken.push((
                Rule::Guarantee,
                format!("job {id} has a guarantee, and is ended by its deadline"),
            ));
        }
        self.promises.close(id);
        self.queue.drop_slot(&mut self.stock, id);
        self.kin.end(&job, ending.at, ending.outcome == Outcome::Completed);
        Ok(())
    }
}
