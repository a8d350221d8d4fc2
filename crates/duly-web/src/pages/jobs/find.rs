//! Finding a page of jobs, newest first, at a cost that does not grow with the queue.

use std::collections::BTreeMap;

use duly_core::{Job, JobId, JobSpec, JobView, Private, Role, Uid};
use duly_lab::InquiryError;
use duly_store::Among;

use super::row::listed_as;
use crate::pages::parts::ROWS_ON_A_PAGE;
use crate::pages::visit::Visit;
use crate::pages::words;

/// How many jobs one request reads in order, in the queue and in history. Older ones are found
/// through the indexes, or by going on from there.
pub(super) const MOST_READ: usize = 2000;
/// Of the index of owners and names, whose entries are far cheaper to read.
const MOST_ENTRIES: usize = 20_000;
const ENOUGH: usize = ROWS_ON_A_PAGE + 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Any,
    Waiting,
    Running,
    Finished,
}

pub(super) struct Search<'a, 'v> {
    visit: &'a Visit<'v>,
    stage: Stage,
    owner: Option<Uid>,
    typed: &'a str,
    /// For `7_3` or `7+1`, that of the row which has it.
    typed_id: Option<JobId>,
    before: JobId,
    /// A finished job has its last record.
    found: BTreeMap<JobId, Option<JobView>>,
    /// Below this id, there may be more than was found.
    floor: Option<JobId>,
}

pub(super) struct Found {
    /// Newest first.
    pub jobs: Vec<(JobId, Option<JobView>)>,
    /// Where the next page begins.
    pub next: Option<JobId>,
    /// It stopped at its bound, and not at a full page.
    pub is_partial: bool,
}

impl<'a, 'v> Search<'a, 'v> {
    pub fn run(
        visit: &'a Visit<'v>,
        stage: Stage,
        owner: Option<Uid>,
    ) -> Result<Found, InquiryError> {
        let (caller, typed) = (visit.look.caller, visit.address.get("q").unwrap_or_default());
        let sees_only_own = visit.sight.hides(Private::Jobs) && caller.role < Role::Coordinator;
        let mut search = Self {
            visit,
            stage,
            owner: owner.or(sees_only_own.then_some(caller.uid)),
            typed,
            typed_id: typed.split(['_', '+']).next().and_then(|it| it.parse().ok()).map(JobId),
            before: visit.address.number("before")?.map_or(JobId::MAX, JobId),
            found: BTreeMap::new(),
            floor: None,
        };
        match stage {
            Stage::Running => {
                search.offer_all(visit.state.running_jobs().map(Job::origin).collect())
            }
            Stage::Any | Stage::Waiting => search.in_queue(),
            Stage::Finished => {}
        }
        if matches!(stage, Stage::Any | Stage::Finished) {
            search.in_history()?;
        }
        if let Some(id) = search.typed_id {
            search.by_id(id)?;
        }
        Ok(search.finish())
    }

    fn finish(self) -> Found {
        let mut jobs: Vec<_> = self.found.into_iter().rev().take(ENOUGH).collect();
        let last = (jobs.len() == ENOUGH).then(|| jobs[ROWS_ON_A_PAGE - 1].0);
        jobs.truncate(ROWS_ON_A_PAGE);
        Found { jobs, next: last.max(self.floor), is_partial: self.floor > last }
    }

    fn matches(&self, id: JobId, spec: &JobSpec) -> bool {
        id < self.before
            && self.owner.is_none_or(|owner| owner == spec.owner.uid)
            && (words::mentions(&spec.name, self.typed)
                || *spec.owner.name == *self.typed
                || spec.account.as_deref() == Some(self.typed)
                || self.typed_id == Some(id))
            && self.visit.sight.sees_job(spec)
    }

    /// Returns whether it is kept. `job` waits if any record of its array does.
    fn offer(&mut self, job: &Job) -> bool {
        let is_at_stage = match self.stage {
            Stage::Waiting => job.run.is_none(),
            Stage::Running => self.visit.state.records_of(job.origin()).any(|it| it.run.is_some()),
            Stage::Any => true,
            Stage::Finished => false,
        };
        let is_kept = is_at_stage && self.matches(job.origin(), &job.spec);
        self.found.extend(is_kept.then_some((job.origin(), None)));
        is_kept
    }

    fn offer_all(&mut self, mut ids: Vec<JobId>) {
        ids.retain(|id| *id < self.before);
        ids.sort_unstable();
        ids.dedup();
        let state = self.visit.state;
        let jobs = ids.into_iter().rev().filter_map(|id| state.records_of(id).next());
        jobs.filter(|job| self.offer(job)).nth(ENOUGH);
    }

    fn in_queue(&mut self) {
        let state = self.visit.state;
        if let Some(owner) = self.owner {
            let own: Vec<_> =
                state.submissions_of(owner, "").map(|it| it.1).take(MOST_ENTRIES).collect();
            let is_all = own.len() < MOST_ENTRIES;
            self.offer_all(own);
            if is_all {
                return;
            }
        }
        let mut kept = 0;
        for (read, job) in (1..).zip(state.submissions_before(self.before)) {
            kept += usize::from(self.offer(job));
            if kept == ENOUGH {
                return;
            }
            if read == MOST_READ {
                self.floor = Some(job.origin());
                break;
            }
        }
        if self.floor.is_some() && !self.typed.is_empty() {
            let typed = self.typed;
            let hits = state.owners().flat_map(|owner| {
                state.submissions_of(owner.uid, if *owner.name == *typed { "" } else { typed })
            });
            self.offer_all(hits.map(|it| it.1).take(MOST_ENTRIES).collect());
        }
    }

    /// Returns whether it is kept.
    fn offer_finished(&mut self, job: JobView) -> bool {
        let id = listed_as(&job);
        let is_live = self.visit.state.records_of(id).next().is_some();
        let is_kept = !is_live && self.matches(id, &job.spec);
        self.found.extend(is_kept.then_some((id, Some(job))));
        is_kept
    }

    fn in_history(&mut self) -> Result<(), InquiryError> {
        let chronicle = self.visit.chronicle;
        let among = self.owner.map_or(Among::All, Among::OwnedBy);
        let (mut before, mut read, mut kept, mut named) = (self.before, 0, 0, None);
        while read < MOST_READ {
            let count = (ENOUGH + read).min(MOST_READ - read);
            let jobs = chronicle.newest(among, before, count)?;
            let is_last = jobs.len() < count;
            for job in jobs {
                before = listed_as(&job);
                named =
                    named.or((*job.spec.owner.name == *self.typed).then_some(job.spec.owner.uid));
                kept += usize::from(self.offer_finished(job));
            }
            if is_last || kept >= ENOUGH {
                return Ok(());
            }
            read += count;
        }
        self.floor = self.floor.max(Some(before));
        let by_name = (!self.typed.is_empty()).then_some(Among::Named(self.typed));
        for among in by_name.into_iter().chain(named.map(Among::OwnedBy)) {
            for job in chronicle.newest(among, before, ENOUGH)? {
                self.offer_finished(job);
            }
        }
        Ok(())
    }

    fn by_id(&mut self, id: JobId) -> Result<(), InquiryError> {
        self.offer_all(vec![id]);
        if matches!(self.stage, Stage::Any | Stage::Finished) {
            for job in self.visit.chronicle.newest(Among::All, JobId(id.0.saturating_add(1)), 1)? {
                self.offer_finished(job);
            }
        }
        Ok(())
    }
}
