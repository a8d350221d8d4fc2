//! A job's way into the queue.

use std::ops::Range;
use std::sync::Arc;

use duly_core::{
    ArraySpec, Fact, Hold, JobId, JobSpec, Revived, Submitted, TaskSet, Time, Uid, admit,
};

use super::Scribe;
use crate::SimError;
use crate::slurm::row::{Row, Tasks};

/// The rows of one submission.
fn family(rows: &[Row], origin: JobId) -> Range<usize> {
    rows.partition_point(|row| row.origin < origin)
        ..rows.partition_point(|row| row.origin <= origin)
}

impl Scribe<'_> {
    /// Does nothing if the job waits or runs already.
    pub(super) fn arrive(&mut self, at: Time, rows: &[Row], place: usize) -> Result<(), SimError> {
        let row = &rows[place];
        if self.find(row).is_some() {
            return Ok(());
        }
        match self.returning.remove(&row.task()) {
            Some((id, restarts)) => self.revive(at, row, id, restarts),
            None if row.tasks == Tasks::None => match self.used(row.origin) {
                Some(restarts) => self.revive(at, row, row.origin, restarts),
                None => self.submit(at, row, None),
            },
            None if self.used(row.origin).is_none() && self.arrays.insert(row.origin) => {
                self.submit(at, row, Some(&rows[family(rows, row.origin)]))
            }
            // A task that was not listed with the rest of its array.
            None => self.revive(at, row, self.id_for(row), 0),
        }
    }

    /// Slurm does not say what kept a job from being eligible, so that is a begin time or a hold.
    fn submit(&mut self, at: Time, row: &Row, array: Option<&[Row]>) -> Result<(), SimError> {
        let all = array.unwrap_or(std::slice::from_ref(row));
        let eligible = all.iter().filter_map(|row| row.eligible).min();
        let mut request = row.request(&self.state);
        let mut indexes = TaskSet::new();
        for other in array.into_iter().flatten() {
            match &other.tasks {
                Tasks::Many(tasks) => indexes |= &**tasks,
                one => _ = indexes.insert(one.first()),
            }
            for name in other.partitions.split(',').filter(|_| other.partitions != row.partitions) {
                if request.partitions.len() < 64
                    && request.partitions.iter().all(|it| **it != *name)
                {
                    request.partitions.push(name.into());
                }
            }
        }
        let throttle = all.iter().find_map(|row| row.throttle).filter(|most| *most > 0);
        let mut submitted = Submitted {
            omitted: Default::default(),
            job: row.origin,
            key: None,
            spec: Arc::new(JobSpec { begin: eligible.filter(|it| *it > row.submit), ..row.spec() }),
            request: Arc::new(request),
            held: eligible.is_none(),
            priority: row.priority,
            array: array.map(|_| Box::new(ArraySpec { indexes, throttle })),
            dependency: None,
        };
        if !self.has_priorities {
            submitted.priority = admit::again(&self.state, at, submitted.clone(), &[]).priority;
        }
        self.write(at, self.issuing(row.origin, Fact::Submitted(submitted)))
    }

    fn revive(&mut self, at: Time, row: &Row, job: JobId, restarts: u32) -> Result<(), SimError> {
        let indexes = (row.tasks != Tasks::None).then(|| row.tasks.set());
        let mut revived = Revived {
            job,
            spec: Arc::new(JobSpec { part: None, ..row.spec() }),
            request: Arc::new(row.request(&self.state)),
            submitted: at.max(self.state.now()),
            priority: row.priority,
            restarts,
            hold: row.eligible.is_none_or(|it| it > at).then_some(Hold::User),
            tasks: indexes.map(|indexes| duly_core::Tasks { array: row.origin, indexes }),
            array: None,
            dependency: None,
            by: Uid(0),
        };
        if !self.has_priorities {
            revived.priority = admit::revive_again(&self.state, at, revived.clone(), &[]).priority;
        }
        self.write(at, vec![Fact::Revived(Box::new(revived))])
    }

    /// The row became eligible.
    pub(super) fn release(&mut self, at: Time, row: &Row) -> Result<(), SimError> {
        let Some(job) = self.find(row).filter(|it| it.run.is_none() && it.eligible.is_none())
        else {
            return Ok(());
        };
        let fact = match job.hold {
            Some(_) => Fact::Released { job: job.id, by: job.spec.owner.uid },
            None if job.spec.begin.is_none_or(|begin| begin <= at) => {
                Fact::BecameEligible { job: job.id }
            }
            None => return Ok(()),
        };
        // It had none while it was held.
        let ranking = (row.priority > 0 && row.priority != job.priority).then(|| Fact::Reranked {
            begins_sweep: false,
            priorities: vec![(job.id, row.priority)],
            next: None,
        });
        self.write(at, ranking.into_iter().chain([fact]).collect())
    }

    /// Gives the row's tasks a record of their own, and the row that record's id.
    pub fn isolate(
        &mut self,
        at: Time,
        rows: &mut [Row],
        place: usize,
    ) -> Result<Option<JobId>, SimError> {
        let (origin, is_last) = (rows[place].origin, rows[place].id == rows[place].origin);
        // As in Slurm, the array's own id goes to the task that is left when the others have theirs.
        if is_last && self.shared(&rows[place]).is_some() {
            for other in rows[family(rows, origin)]
                .iter()
                .filter(|it| ![JobId::MIN, origin].contains(&it.id))
            {
                self.split(at, other)?;
            }
        }
        let id = self.split(at, &rows[place])?;
        id.inspect(|id| rows[place].id = *id);
        Ok(id)
    }

    /// The record and the row's tasks in it, if it has others too.
    fn shared(&self, row: &Row) -> Option<(JobId, TaskSet)> {
        let job = self.find(row)?;
        let all = &job.tasks.as_ref()?.indexes;
        let own = row.tasks.set() & all;
        (own.len() < all.len()).then_some((job.id, own))
    }

    /// For tasks that get a record of their own.
    fn id_for(&self, row: &Row) -> JobId {
        let is_free = ![JobId::MIN, row.origin].contains(&row.id)
            && self.state.job(row.id).is_none()
            && self.used(row.id).is_none();
        if is_free { row.id } else { self.spare_id() }
    }

    fn split(&mut self, at: Time, row: &Row) -> Result<Option<JobId>, SimError> {
        let Some((from, tasks)) = self.shared(row) else {
            return Ok(self.find(row).map(|it| it.id));
        };
        let job = self.id_for(row);
        self.write(at, self.issuing(job, Fact::TasksSplit { from, tasks, job }))?;
        Ok(Some(job))
    }
}
