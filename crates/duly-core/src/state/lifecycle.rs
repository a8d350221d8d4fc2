//! A job's way through the state and its indexes: in, to running, and out.

use std::ops::Bound;
use std::sync::Arc;

use super::promises::reopens_promise;
use super::running::check_zones;
use super::{ApplyError, ArrayRecord, Rank, Record, State, Waiting};
use crate::{Ending, Job, JobId, JobView, Phase, Progress, Run, Target, TaskSet, Time};

impl State {
    pub(super) fn record_mut(&mut self, id: JobId) -> Option<&mut Record> {
        self.jobs.get_mut(&id).map(Arc::make_mut)
    }

    pub(super) fn array_mut(&mut self, job: &Job) -> Option<&mut ArrayRecord> {
        self.arrays.get_mut(&job.tasks.as_ref()?.array).map(Arc::make_mut)
    }

    /// Its array and its entry among the namesakes must be there already.
    pub(super) fn add_waiting(&mut self, mut job: Job, now: Option<Time>) {
        let company = self.company_of(&job);
        let shape = self.queue.intern(&job, company, &self.site);
        job.request = Arc::clone(&shape.request);
        let standing;
        (standing, job.eligible) = self.assess(&job, &shape, now);
        let waiting = Waiting { rank: Rank::of(&job, shape.class), shape, standing };
        self.list(&waiting, job.eligible);
        self.count_waiting(&waiting, job.count().into());
        self.note_terms(&job);
        self.note_dependency(&job);
        self.jobs.insert(job.id, Arc::new(Record { job, waiting: Some(waiting) }));
    }

    /// Of a job that waits.
    pub(super) fn note_terms(&mut self, job: &Job) {
        self.backlog.at_risk += u64::from(job.is_at_risk());
        self.promised.extend(job.promise.as_ref().map(|_| job.id));
        self.deadlines.extend(job.last_start().map(|time| (time, job.id)));
        job.next_boost().map(|time| self.boosts.insert((time, job.id)));
        self.array_mut(job).map(|array| array.waiting.insert(job.id));
    }

    pub(super) fn note_dependency(&mut self, job: &Job) {
        self.dependents.extend(targets(job).map(|target| (target, job.id)));
        self.singletons += usize::from(is_singleton(job));
    }

    fn stop_waiting(&mut self, job: &Job, waiting: &Waiting) {
        self.unlist(waiting, job.eligible);
        self.count_waiting(waiting, -i128::from(job.count()));
        if job.promise.is_some() {
            self.backlog.at_risk -= u64::from(job.is_at_risk());
            self.promised.remove(&job.id);
            self.slots.remove(&waiting.rank);
            self.loosen_plan();
        }
        job.last_start().map(|time| self.deadlines.remove(&(time, job.id)));
        job.next_boost().map(|time| self.boosts.remove(&(time, job.id)));
        self.queue.release(&waiting.shape);
        for target in targets(job) {
            self.dependents.remove(&(target, job.id));
        }
        self.singletons -= usize::from(is_singleton(job));
        self.array_mut(job).map(|array| array.waiting.remove(&job.id));
    }

    pub(super) fn start(&mut self, id: JobId, mut run: Run) -> Result<(), ApplyError> {
        let (job, Waiting { shape, .. }) = self.waiting(id)?;
        run.allocation.note_company(shape.key.company.as_ref());
        if job.tasks.as_ref().is_some_and(|tasks| tasks.indexes.len() != 1) {
            return Err(ApplyError(format!("job {id} stands for several tasks, and cannot start")));
        }
        self.check_allocation(id, &run.allocation)?;
        if job.request.wants.is_some() {
            check_zones(&self.site, job, &run.allocation)?;
            run.datasets = self.site.dataset_uses(&job.request, &run.allocation);
            if !job.request.is_in_slice() {
                self.drop_berth(id);
            }
        }
        let mut record = self.jobs.remove(&id).ok_or_else(|| ApplyError::unknown(id))?;
        let Record { job, waiting } = Arc::make_mut(&mut record);
        // A slot that is taken up frees nothing.
        let was_loose = self.plan_is_loose;
        waiting.take().inspect(|waiting| self.stop_waiting(job, waiting));
        self.plan_is_loose = was_loose;
        // Jobs with slots may now join its GPU.
        if job.request.shards().is_some() {
            self.loosen_plan();
        }
        self.take_up(job, &run, Some(self.now))?;
        self.note_gpu_use(job);
        job.run = Some(Box::new(run));
        job.dependency = None;

        let now = self.now;
        let mut is_throttled = false;
        if let Some(array) = self.array_mut(job) {
            array.running.insert(id);
            job.tasks.iter().for_each(|tasks| array.array.progress.begin(&tasks.indexes, now));
            is_throttled = array.headroom() == 0;
        }
        let (origin, is_task) = (job.origin(), job.tasks.is_some());
        self.jobs.insert(id, record);
        if is_task && !self.promised.is_empty() {
            self.keep_array_promise(origin, id)?;
        }
        if is_throttled {
            self.reassess_waiting_of(origin);
        }
        self.tell_dependents(id, origin, |progress, task| progress.begin(task, now));
        Ok(())
    }

    fn note_gpu_use(&mut self, job: &Job) {
        if job.request.uses_gpus() {
            self.learned.usual.last_gpu_job = Some(self.now);
        }
    }

    /// `finished` gets the job as history is to have it.
    fn take_out(
        &mut self,
        id: JobId,
        ending: &Ending,
        finished: Option<&mut Option<JobView>>,
    ) -> Result<Arc<Record>, ApplyError> {
        let record = self.jobs.remove(&id).ok_or_else(|| ApplyError::unknown(id))?;
        if let Some(finished) = finished {
            *finished = Some(self.view_as(&record, Phase::Ended(ending.clone())));
        }
        Ok(record)
    }

    /// Takes a job out, and its array too if this was its last task.
    pub(super) fn finish(
        &mut self,
        id: JobId,
        ending: &Ending,
        finished: Option<&mut Option<JobView>>,
    ) -> Result<(), ApplyError> {
        let record = self.take_out(id, ending, finished)?;
        let job = &record.job;
        record.waiting.iter().for_each(|waiting| self.stop_waiting(job, waiting));
        if let Some(run) = &job.run {
            self.give_up(job, run);
            self.books.charge(&self.site, job, run, self.now);
            self.pay(job, run, ending.at);
            self.note_gpu_use(job);
            self.loosen_plan();
        }
        self.drop_berth(id);

        self.books.count_submitted(&self.site, job, -1);

        let (origin, mut was_throttled, mut is_over) = (job.origin(), false, true);
        if let Some(array) = self.array_mut(job) {
            was_throttled = array.headroom() == 0;
            array.running.remove(&id);
            let progress = &mut array.array.progress;
            job.tasks.iter().for_each(|it| progress.end(&it.indexes, ending.at, ending.outcome));
            is_over = array.running.is_empty() && array.waiting.is_empty();
        }
        if was_throttled {
            self.reassess_waiting_of(origin);
        }
        let started = job.run.as_ref().map(|run| run.started);
        self.tell_dependents(id, origin, |progress, task| {
            progress.add_ended(task, started, ending)
        });
        if is_over {
            self.arrays.remove(&origin);
        }
        self.leave_namesakes(job);
        self.note_naming(job, false);
        self.review_components(id, job.spec.part);
        Ok(())
    }

    /// Ends an attempt. The job waits again, with the age that it had.
    pub(super) fn requeue(
        &mut self,
        id: JobId,
        ending: &Ending,
        finished: Option<&mut Option<JobView>>,
    ) -> Result<(), ApplyError> {
        let record = self.take_out(id, ending, finished)?;
        let mut job = Arc::unwrap_or_clone(record).job;
        let run = job.run.take().ok_or_else(|| ApplyError::not_running(id))?;
        self.give_up(&job, &run);
        self.books.charge(&self.site, &job, &run, self.now);
        self.pay(&job, &run, ending.at);
        self.credit_saved_work(&mut job, &run, ending);
        self.loosen_plan();
        job.promise.take_if(|_| !reopens_promise(&run, ending));
        job.restarts = job.restarts.saturating_add(1);
        self.ask_for_review(&job);
        let (origin, part) = (job.origin(), job.spec.part);
        self.array_mut(&job).map(|array| array.running.remove(&id));
        self.add_waiting(job, Some(self.now));
        self.review_components(id, part);
        self.reassess_waiting_of(origin);
        self.return_to_berth(id)
    }

    /// For a change that gives a waiting job another shape. It loses its slot, unless that is
    /// promised.
    pub(crate) fn change_waiting(
        &mut self,
        id: JobId,
        change: impl FnOnce(&mut Job),
    ) -> Result<(), ApplyError> {
        let (mut job, waiting) =
            self.waiting(id).map(|(job, waiting)| (job.clone(), waiting.clone()))?;
        let held = self.slots.get(&waiting.rank).filter(|_| job.promise.is_some()).cloned();
        self.stop_waiting(&job, &waiting);
        change(&mut job);
        self.add_waiting(job, Some(self.now));
        held.iter().try_for_each(|held| self.hold_slot(id, &held.slot))
    }

    pub(super) fn reassess_waiting_of(&mut self, origin: JobId) {
        match self.arrays.get(&origin) {
            Some(array) => array.waiting.clone().into_iter().for_each(|id| self.reassess(id)),
            None => self.reassess(origin),
        }
    }

    pub(super) fn join_namesakes(&mut self, job: &Job) {
        self.namesakes.insert((job.spec.owner.uid, Arc::clone(&job.spec.name), job.origin()), ());
    }

    /// For a record that is gone, or has another name. Others of its array may still have this one.
    pub(super) fn leave_namesakes(&mut self, job: &Job) {
        let (name, origin) = (&job.spec.name, job.origin());
        if job.tasks.is_none() || self.records_of(origin).all(|it| it.spec.name != *name) {
            self.namesakes.remove(&(job.spec.owner.uid, Arc::clone(name), origin));
            self.reassess_next_namesake(job);
        }
    }

    pub(super) fn reassess_next_namesake(&mut self, job: &Job) {
        if self.singletons == 0 {
            return;
        }
        let key = (job.spec.owner.uid, Arc::clone(&job.spec.name), JobId(job.origin().0 + 1));
        if let Some((uid, name, next)) = self.namesakes.key_from(Bound::Included(&key))
            && (*uid, name) == (key.0, &key.1)
        {
            self.reassess_waiting_of(*next);
        }
    }

    pub(crate) fn dependents_of(&self, target: JobId) -> impl Iterator<Item = JobId> {
        self.dependents.range((target, JobId::MIN)..=(target, JobId::MAX)).map(|(_, job)| *job)
    }

    /// Judges again the terms on a job and on its array. `advance` gives the job's own progress.
    pub(super) fn tell_dependents(
        &mut self,
        id: JobId,
        origin: JobId,
        advance: impl Fn(&mut Progress, &TaskSet),
    ) {
        if self.dependents.is_empty() {
            return;
        }
        let of_array = (origin != id).then(|| self.dependents_of(origin)).into_iter().flatten();
        let dependents: Vec<_> = self.dependents_of(id).chain(of_array).collect();
        let mut own = Progress::single();
        advance(&mut own, &TaskSet::from([0]));
        let (array, now) = (self.arrays.get(&origin).cloned(), self.now);
        for dependent in dependents {
            let Some(Record { job, .. }) = self.record_mut(dependent) else { continue };
            let indexes = job.tasks.as_ref().map(|tasks| &tasks.indexes);
            let terms = job.dependency.iter_mut().flat_map(|dependency| &mut dependency.terms);
            for term in terms.filter(|term| !term.is_settled()) {
                let progress = match (term.target, &array) {
                    (Target::Job(target), _) if target == id => &own,
                    (Target::Array(target) | Target::Task(target, _), Some(array))
                        if target == origin =>
                    {
                        &array.array.progress
                    }
                    _ => continue,
                };
                term.verdict = term.judge(progress, indexes, now);
            }
            self.reassess(dependent);
        }
    }
}

fn targets(job: &Job) -> impl Iterator<Item = JobId> {
    job.dependency.iter().flat_map(|dependency| &dependency.terms).map(|term| term.target.id())
}

fn is_singleton(job: &Job) -> bool {
    job.dependency.as_ref().is_some_and(|dependency| dependency.singleton)
}
