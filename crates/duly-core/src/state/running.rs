//! A job while it holds resources: taking them, changing what it holds, and its steps.

use super::{ApplyError, State};
use crate::plan::{each_held, expected_release};
use crate::site::Site;
use crate::{Allocation, Ending, Job, JobId, Run, Span, Step, Stop, Suspension, Time};

/// The planner never gets this far with such a node. Nor may a record, or a new configuration.
pub(super) fn check_zones(site: &Site, job: &Job, held: &Allocation) -> Result<(), ApplyError> {
    let outside = |node| Some((site.forbids(&job.request, node)?, &site.node(node).name));
    match held.shares.iter().find_map(|share| outside(share.node)) {
        None => Ok(()),
        Some((dataset, _)) if site.dataset(dataset).is_none() => {
            Err(ApplyError(format!("job {} uses dataset {dataset}, which would be gone", job.id)))
        }
        Some((dataset, node)) => Err(ApplyError(format!(
            "job {} would be on node {node} with dataset {dataset}, which may not be used there",
            job.id
        ))),
    }
}

impl State {
    /// Enters a run in the loads, the books and the indexes. `now` is as for the books.
    pub(super) fn take_up(
        &mut self,
        job: &Job,
        run: &Run,
        now: Option<Time>,
    ) -> Result<(), ApplyError> {
        let mut short = None;
        each_held(&self.site, run, |share, end| {
            self.loads.edit(share.node, |load| {
                short = short.or((!load.has_room_now(share)).then_some(share.node));
                load.occupy(share, end);
            })
        });
        if let Some(node) = short {
            let place = self
                .cluster()
                .nodes
                .get(node.index())
                .map_or("the licences".to_owned(), |it| format!("node {}", it.name));
            return Err(ApplyError(format!("there is no room in {place} for job {}", job.id)));
        }
        self.books.count_running(&self.site, job, run, 1, now);
        for share in &run.allocation.shares {
            self.running.insert((share.node, job.id));
        }
        self.classify_run(job, run);
        Ok(())
    }

    /// Notes whether it may be moved, resumed or preempted.
    pub(super) fn classify_run(&mut self, job: &Job, run: &Run) {
        if job.request.may_be_interrupted()
            && !job.request.is_in_slice()
            && run.suspension.is_none()
            && !run.is_leaving()
        {
            self.movable.insert(job.id);
        }
        match (run.suspension, run.is_leaving()) {
            (Some(Suspension { is_held: false, .. }), false) => drop(self.resumable.insert(job.id)),
            (None, false)
                if self.site.preemptible(&job.spec, run.allocation.partition).is_some() =>
            {
                self.guests.insert(job.id);
            }
            _ => {}
        }
    }

    pub(super) fn give_up(&mut self, job: &Job, run: &Run) {
        each_held(&self.site, run, |share, end| {
            self.loads.edit(share.node, |load| load.vacate(share, end))
        });
        self.books.count_running(&self.site, job, run, -1, Some(self.now));
        for share in &run.allocation.shares {
            self.running.remove(&(share.node, job.id));
        }
        self.resumable.remove(&job.id);
        self.guests.remove(&job.id);
        if job.request.wants.is_some() {
            self.movable.remove(&job.id);
        }
    }

    /// A job that runs keeps the terms that a rule gave it, whatever the policy is by now.
    pub(crate) fn may_have_victims(&self) -> bool {
        self.cluster().settings.preemption.by.is_some()
            || self.site.has_urgency
            || !self.guests.is_empty()
    }

    pub(super) fn run_mut(&mut self, id: JobId) -> Result<&mut Run, ApplyError> {
        let run = self.record_mut(id).and_then(|record| record.job.run.as_deref_mut());
        run.ok_or_else(|| ApplyError::not_running(id))
    }

    pub(super) fn change_run(
        &mut self,
        id: JobId,
        change: impl FnOnce(&mut Run),
    ) -> Result<(), ApplyError> {
        let job = self.job(id).ok_or_else(|| ApplyError::unknown(id))?.clone();
        let mut run = job.run.as_deref().ok_or_else(|| ApplyError::not_running(id))?.clone();
        self.give_up(&job, &run);
        change(&mut run);
        self.take_up(&job, &run, Some(self.now))?;
        *self.run_mut(id)? = run;
        self.loosen_plan();
        Ok(())
    }

    pub(super) fn request_stop(
        &mut self,
        id: JobId,
        stop: Stop,
        release_by: Time,
    ) -> Result<(), ApplyError> {
        self.change_run(id, |run| (run.stop, run.release_by) = (Some(stop), release_by))
    }

    pub(super) fn suspend(&mut self, id: JobId, new: Suspension) -> Result<(), ApplyError> {
        self.accrue(id);
        self.change_run(id, |run| run.suspension.get_or_insert(new).is_held = new.is_held)
    }

    pub(super) fn resume(&mut self, id: JobId, release_by: Time) -> Result<(), ApplyError> {
        let suspension = self.run_mut(id)?.suspension;
        let since =
            suspension.ok_or_else(|| ApplyError(format!("job {id} is not suspended")))?.since;
        let paused = self.now - since;
        self.accrue(id);
        self.change_run(id, |run| {
            (run.suspension, run.suspended_for, run.release_by) =
                (None, run.suspended_for + paused, release_by);
        })
    }

    pub(super) fn start_step(&mut self, id: JobId, step: &Step) -> Result<(), ApplyError> {
        let steps = &mut self.run_mut(id)?.steps;
        if step.number as usize != steps.len() {
            return Err(ApplyError(format!("step {} is not the next of job {id}", step.number)));
        }
        steps.push_back(step.clone());
        Ok(())
    }

    pub(super) fn end_step(
        &mut self,
        id: JobId,
        number: u32,
        ending: &Ending,
    ) -> Result<(), ApplyError> {
        let step = self.run_mut(id)?.steps.get_mut(number as usize);
        step.ok_or_else(|| ApplyError(format!("job {id} has no step {number}")))?.ending =
            Some(ending.clone());
        Ok(())
    }

    /// Checks that an allocation names only what the cluster has.
    pub(super) fn check_allocation(
        &self,
        job: JobId,
        allocation: &Allocation,
    ) -> Result<(), ApplyError> {
        match self.site.has(allocation) {
            true => Ok(()),
            false => Err(ApplyError(format!("job {job} holds resources that the cluster lacks"))),
        }
    }
}

impl Run {
    /// Whether it has been cancelled or told to end.
    pub(crate) fn is_leaving(&self) -> bool {
        self.cancelled_by.is_some() || self.stop.is_some()
    }

    /// The wait for one that is overdue doubles, so that it causes few replans.
    pub(crate) fn expected_end(&self, now: Time) -> Time {
        match self.release_by > now {
            true => self.release_by,
            false => expected_release(self.release_by, now, Span::seconds(1)),
        }
    }

    /// How long it has run, without its suspensions.
    pub(crate) fn run_time(&self, now: Time) -> Span {
        self.suspension.map_or(now, |it| it.since) - (self.started + self.suspended_for)
    }
}
