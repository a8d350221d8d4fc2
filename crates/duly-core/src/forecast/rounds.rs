//! Whose forecasts to make next. A live cluster and a simulation both work in these rounds.

use super::{for_jobs, news};
use crate::{Forecast, JobId, Span, State, Time};

/// The most jobs in one round, or in a deep queue one of so many parts of it. Most of a round's
/// work is in its runs, which are the same for any number.
const ROUND: usize = 512;
const ROUNDS_FOR_A_QUEUE: usize = 8;

fn round_size(state: &State) -> usize {
    ROUND.max(state.job_count() / ROUNDS_FOR_A_QUEUE)
}

/// It decides nothing, so it is not state: a new one catches up in its first rounds.
#[derive(Clone, Debug)]
pub struct Forecaster {
    /// The least time from one review of the whole queue to the next. Without it, there are none.
    review_gap: Option<Span>,
    /// The first id that it has not seen.
    unseen: JobId,
    /// Seen and not yet forecast, the newest last.
    newcomers: Vec<JobId>,
    has_news: bool,
    is_review_wanted: bool,
    review_began: Time,
    /// Where the review under way goes on.
    cursor: Option<JobId>,
    /// Set by a round of newcomers, so that a stream of them cannot put a review off for ever.
    is_reviews_turn: bool,
    /// When time alone first overtakes a forecast.
    expiry: Option<Time>,
}

impl Forecaster {
    /// It makes only each job's first forecast.
    pub fn at_submission() -> Self {
        Self {
            review_gap: None,
            unseen: JobId::MIN,
            newcomers: Vec::new(),
            has_news: true,
            is_review_wanted: false,
            review_began: Time::MIN,
            cursor: None,
            is_reviews_turn: false,
            expiry: None,
        }
    }

    /// It also reviews the whole queue after any change, at most once in `gap`.
    pub fn reviewing(gap: Span) -> Self {
        Self { review_gap: Some(gap), ..Self::at_submission() }
    }

    /// The state has changed, by something other than a forecast.
    pub fn note_change(&mut self) {
        (self.has_news, self.is_review_wanted) = (true, true);
    }

    /// When the next round is due if nothing changes. It may be long past.
    pub fn due(&self) -> Option<Time> {
        if self.has_news || !self.newcomers.is_empty() {
            Some(Time::MIN)
        } else {
            self.review_due()
        }
    }

    fn review_due(&self) -> Option<Time> {
        let earliest = self.review_began + self.review_gap?;
        match (self.cursor, self.is_review_wanted) {
            (Some(_), _) => Some(Time::MIN),
            (None, true) => Some(earliest),
            (None, false) => self.expiry.map(|expiry| expiry.max(earliest)),
        }
    }

    /// What is worth recording. The next round's state must have it.
    pub fn round(&mut self, state: &State, now: Time) -> Vec<(JobId, Forecast)> {
        let now = now.max(state.now);
        self.newcomers.extend(waiting_from(state, self.unseen));
        if self.newcomers.len() > state.job_count().max(ROUND) * 2 {
            self.newcomers.retain(|id| state.job(*id).is_some());
        }
        (self.unseen, self.has_news) = (state.next_job, false);
        let reviews = self.review_due().is_some_and(|due| due <= now)
            && (self.is_reviews_turn || self.newcomers.is_empty());
        self.is_reviews_turn = !reviews && !self.newcomers.is_empty();
        let jobs = match reviews {
            true => self.next_to_review(state, now),
            false => {
                self.newcomers.split_off(self.newcomers.len().saturating_sub(round_size(state)))
            }
        };
        if jobs.is_empty() {
            return Vec::new();
        }
        let state = state.as_of(now);
        let forecasts = for_jobs(&state, &jobs);
        let expiry = |(job, new): &(JobId, Forecast)| {
            let kept = state.learned.forecast(*job).filter(|old| old.p50 < new.p50);
            let expiry = |forecast| Some(news::expiry(state.job(*job)?, forecast));
            kept.as_ref().and_then(expiry).filter(|time| *time > now).or(expiry(new))
        };
        self.expiry = forecasts.iter().filter_map(expiry).chain(self.expiry).min();
        news::select(&state, forecasts)
    }

    fn next_to_review(&mut self, state: &State, now: Time) -> Vec<JobId> {
        if self.cursor.is_none() {
            (self.review_began, self.is_review_wanted, self.expiry) = (now, false, None);
        }
        let mut rest = waiting_from(state, self.cursor.unwrap_or(JobId::MIN));
        let jobs = rest.by_ref().take(round_size(state)).collect();
        self.cursor = rest.next();
        jobs
    }
}

fn waiting_from(state: &State, first: JobId) -> impl Iterator<Item = JobId> {
    state.jobs.range(first..).filter(|(_, record)| record.waiting.is_some()).map(|(id, _)| *id)
}
