//! Finding the mail that is due, in the journal and in the state.

use std::ops::ControlFlow;

use duly_core::{
    Fact, Job, JobFilter, JobId, JobQuery, JobView, Limit, Outcome, Phase, Reason, Span, State,
    StopCause, Time, Uid, Verdict,
};
use duly_lab::each_finished;
use duly_store::StoreError;

use super::event::{Event, PARTS_OF_LIMIT, Wishes};
use super::lanes::Due;
use super::{News, Postman};
use crate::runtime::now;

const JOURNAL_PAGE: usize = 256;

impl Postman {
    pub(super) fn follow_journal(&mut self, state: &State, length: u64) -> Result<(), StoreError> {
        if self.bookmark.is_put_away() {
            // The mail program came with this entry, perhaps well after the last look.
            let configured = self.history.lend(|history| history.configuration(length))?;
            self.head = self.head.max(configured.unwrap_or(0));
            self.bookmark.read = self.head;
        }
        self.bookmark.take_up();
        for (user, mut read) in self.lanes.to_refill() {
            self.lanes.set_stop(user, None);
            while read < self.head && !self.lanes.is_stopped(user) {
                let page = self.read_page(state, read, self.head, Some(user));
                if page.is_err() && !self.lanes.is_stopped(user) {
                    self.lanes.set_stop(user, Some(read));
                }
                read = page?;
            }
        }
        while self.head < length {
            self.head = self.read_page(state, self.head, length, None)?;
        }
        self.bookmark.read = self.lanes.oldest().map_or(self.head, |it| it.min(self.head));
        Ok(())
    }

    /// Queues the mail of one user, or of all. Returns how many entries are then read.
    fn read_page(
        &mut self,
        state: &State,
        read: u64,
        length: u64,
        only: Option<Uid>,
    ) -> Result<u64, StoreError> {
        let count = JOURNAL_PAGE.min((length - read) as usize);
        let page = match self.history.lend(|history| history.entries(read + 1, count)) {
            // Mail from so long ago is no longer sent.
            Err(StoreError::Pruned(horizon)) => return Ok(horizon.length.min(length)),
            page => page?,
        };
        for (after, entry) in (read..).zip(&page) {
            for fact in &entry.facts {
                let Some((job, events)) = self.news_of(state, fact)? else { continue };
                let user = job.spec.owner.uid;
                let wishes = Wishes::of(&job.spec).filter(|_| only.is_none_or(|it| it == user));
                let Some(wishes) = wishes else { continue };
                let array = job.array.as_ref().map(|array| array.id);
                let attempt = job.run.as_ref().map_or(0, |run| run.attempt);
                for event in events {
                    let mark = wishes.mark(job.id, attempt, array, event);
                    if wishes.has(event) && !self.bookmark.has(mark) {
                        let news = News { job: job.clone(), event, at: entry.at };
                        self.lanes.offer(user, Due { after, mark, news });
                    }
                }
            }
        }
        Ok(read + count as u64)
    }

    /// The attempt that the fact is about, if its job asks for any mail, and what befell it.
    fn news_of(
        &self,
        state: &State,
        fact: &Fact,
    ) -> Result<Option<(JobView, Vec<Event>)>, StoreError> {
        let (id, events) = match fact {
            Fact::Started(started) => (started.job, vec![Event::Began]),
            Fact::Requeued { job, ending } => match ending.outcome {
                Outcome::Requeued(StopCause::SliceEnded | StopCause::Moved { .. }) => {
                    return Ok(None);
                }
                Outcome::Requeued(StopCause::SliceLost) => (*job, vec![Event::LostSlice]),
                _ => (*job, vec![Event::Requeued]),
            },
            Fact::Ended { job, ending } => match ending.outcome {
                Outcome::TimedOut => (*job, vec![Event::Reached(100), Event::Ended]),
                Outcome::DependencyFailed => (*job, vec![Event::InvalidDependency, Event::Ended]),
                _ => (*job, vec![Event::Ended]),
            },
            _ => return Ok(None),
        };
        if state.job(id).is_some_and(|job| Wishes::of(&job.spec).is_none()) {
            return Ok(None);
        }
        let is_meant = |job: &JobView| {
            job.id == id
                && match fact {
                    Fact::Started(it) => {
                        job.run.as_ref().is_some_and(|run| run.attempt == it.attempt)
                    }
                    Fact::Requeued { ending, .. } | Fact::Ended { ending, .. } => job
                        .ending()
                        .is_some_and(|it| (it.at, it.outcome) == (ending.at, ending.outcome)),
                    _ => false,
                }
        };
        let mut found = state.view(id).filter(is_meant);
        if found.is_none() {
            self.each_finished(state, id, true, |job| match is_meant(&job) {
                true => {
                    found = Some(job);
                    ControlFlow::Break(())
                }
                false => ControlFlow::Continue(()),
            })?;
        }
        // A job that goes on from a save has begun already.
        found.take_if(|job| events == [Event::Began] && job.request.course().saves > 0);
        Ok(found.filter(|job| Wishes::of(&job.spec).is_some()).map(|job| (job, events)))
    }

    pub(super) fn each_finished(
        &self,
        state: &State,
        id: JobId,
        earlier_attempts: bool,
        visit: impl FnMut(JobView) -> ControlFlow<()>,
    ) -> Result<(), StoreError> {
        let (filter, ended_since) = (JobFilter::for_job(id), Some(Time::MIN));
        let query = JobQuery { filter, ended_since, earlier_attempts, ..JobQuery::default() };
        self.history.lend(|history| each_finished(state, history, &query, visit))
    }

    /// Finds failed dependencies and parts of limits. Returns when the next part is reached.
    pub(super) fn look_over(&mut self, state: &State) -> Option<Time> {
        let (present, mut next) = (state.as_of(now()), None::<Time>);
        for (job, _) in state.jobs_from(JobId::MIN) {
            let is_doubtful = job.run.is_none() && has_failed_term(job);
            let wishes = (job.run.is_some() || is_doubtful).then(|| Wishes::of(&job.spec));
            let Some(wishes) = wishes.flatten() else { continue };
            let mut events = Vec::from_iter(is_doubtful.then_some(Event::InvalidDependency));
            for part in PARTS_OF_LIMIT.into_iter().filter(|it| wishes.has(Event::Reached(*it))) {
                match reaches(state, job, part) {
                    Some(at) if at <= present.now() => events.push(Event::Reached(part)),
                    at => next = next.into_iter().chain(at).min(),
                }
            }
            for event in events.into_iter().filter(|event| wishes.has(*event)) {
                let attempt = job.run.as_ref().map_or(0, |run| run.attempt);
                let array = job.tasks.as_ref().map(|tasks| tasks.array);
                let (user, mark) = (job.spec.owner.uid, wishes.mark(job.id, attempt, array, event));
                if self.bookmark.has(mark) || self.lanes.has(user, mark) {
                    continue;
                }
                let is_so = |view: &JobView| {
                    !is_doubtful
                        || matches!(
                            view.phase,
                            Phase::Waiting { reason: Reason::DependencyFailed, .. }
                        )
                };
                if let Some(view) = present.view(job.id).filter(is_so) {
                    let news = News { job: view, event, at: present.now() };
                    self.lanes.add_found(user, Due { after: self.head, mark, news });
                }
            }
        }
        next
    }
}

fn has_failed_term(job: &Job) -> bool {
    let mut terms = job.dependency.iter().flat_map(|dependency| &dependency.terms);
    terms.any(|term| match &term.verdict {
        Verdict::Failed => true,
        Verdict::ByTask { failed, .. } => !failed.is_empty(),
        Verdict::Open | Verdict::Met(_) => false,
    })
}

/// When a job that goes on running will have had so many hundredths of its limit. Slices add up,
/// and each moment of the limit belongs to one of them.
fn reaches(state: &State, job: &Job, percent: u8) -> Option<Time> {
    let run = job.run.as_ref().filter(|run| run.suspension.is_none())?;
    let Limit::Finite(limit) = job.request.uncut_limit() else { return None };
    let course = job.request.course();
    let after = Span((course.saved + limit).0 / 100 * i64::from(percent) - course.saved.0);
    let is_behind = course.saves > 0 && after <= state.policy().economy.slices.restore.0;
    let is_beyond = job.request.save_after().is_some_and(|save| after > save);
    (!is_behind && !is_beyond).then(|| run.started + run.suspended_for + after)
}
