//! Keeping each job's company up to date. A job has some while another names it.

use std::sync::Arc;

use super::{ApplyError, State};
use crate::plan::each_held;
use crate::{Company, Job, JobId};

impl State {
    #[inline]
    pub(crate) fn company_of(&self, job: &Job) -> Option<Arc<Company>> {
        let is_named = !self.named.is_empty() && self.is_named(job.origin());
        let is_plain = job.spec.treatment.is_none()
            && job.request.neighbours.is_none()
            && job.request.shards().is_none();
        if is_plain && !is_named { None } else { Company::of(job, is_named) }
    }

    fn is_named(&self, origin: JobId) -> bool {
        self.named.get_next(&(origin, JobId::MIN)).is_some_and(|(named, _)| *named == origin)
    }

    /// For a record that enters the state, or has left it.
    pub(super) fn note_naming(&mut self, job: &Job, is_there: bool) {
        let Some(neighbours) = &job.request.neighbours else { return };
        for target in neighbours.named() {
            let was_named = self.is_named(target);
            match is_there {
                true => self.named.insert((target, job.id)),
                false => self.named.remove(&(target, job.id)),
            };
            if self.is_named(target) != was_named {
                let records: Vec<_> = self.records_of(target).map(|it| it.id).collect();
                // Each is there, and gets back only what it held.
                records.into_iter().for_each(|id| _ = self.renew_company(id));
            }
        }
    }

    /// It keeps its place, since being named must cost a job nothing.
    fn renew_company(&mut self, id: JobId) -> Result<(), ApplyError> {
        let job = self.job(id).ok_or_else(|| ApplyError::unknown(id))?;
        let Some(mut run) = job.run.as_deref().cloned() else {
            let held = self.slots.get(&self.waiting(id)?.1.rank).cloned();
            let was_loose = self.plan_is_loose;
            self.change_waiting(id, |_| {})?;
            self.plan_is_loose = was_loose;
            return held.iter().try_for_each(|held| self.hold_slot(id, &held.slot));
        };
        let company = self.company_of(job);
        each_held(&self.site, &run, |share, end| {
            self.loads.edit(share.node, |load| load.vacate(share, end))
        });
        run.allocation.note_company(company.as_ref());
        each_held(&self.site, &run, |share, end| {
            self.loads.edit(share.node, |load| load.occupy(share, end))
        });
        *self.run_mut(id)? = run;
        Ok(())
    }
}
