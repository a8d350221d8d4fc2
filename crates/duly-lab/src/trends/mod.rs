//! How a cluster has fared over time: a fold over the journal, of bounded size.
//!
//! Periods are ten seconds wide at the present and widen with their age, so that any stretch up to
//! the present can be drawn with some hundreds of points.

mod activity;
mod books;
mod fold;
mod promises;
mod waits;

use std::collections::BTreeSet;

pub use activity::{Activity, Ends, Levels, Outlier};
use books::{Books, FINEST, round_down, width_for};
pub use books::{Counters, Reign, Stretch};
use duly_core::{JobId, Span, State, Time};
use duly_store::StoreError;
use promises::Promises;
pub use waits::Waits;

use crate::Chronicle;

const ENTRIES_AT_ONCE: u64 = 2048;
/// A live cluster's trends begin at most this long before its controller, and this many entries.
const LOOK_BACK: (Span, u64) = (Span::days(30), 500_000);

/// By default it covers, and counts, all that the journal has from its first job or promise on.
#[derive(Clone, Debug, Default)]
pub struct Trends {
    /// After `length` entries.
    state: State,
    length: u64,
    /// It covers a whole record, and has met no job or promise yet.
    awaits_work: bool,
    levels: Levels,
    books: Books,
    promises: Promises,
    /// Jobs, each with an attempt.
    backfills: BTreeSet<(JobId, u32)>,
}

impl Trends {
    /// For a controller that began at this time. Its series reach some way back, and its counters
    /// begin at zero, as Prometheus expects of a process.
    pub fn live(began: Time) -> Self {
        Self { books: Books { counts_from: Some(began), ..Books::default() }, ..Self::default() }
    }

    /// Reads the entries that it has not seen. After an error it goes on from where it was.
    pub fn catch_up(&mut self, chronicle: &dyn Chronicle) -> Result<(), StoreError> {
        let (now, periods) = (chronicle.state().now(), self.books.periods.len());
        // Another reader has brought it further than this one's view.
        if chronicle.length() < self.length || chronicle.length() == 0 {
            return Ok(());
        }
        self.books.present = self.books.present.max(now);
        if periods == 0 {
            self.begin(chronicle)?;
        }
        while self.length < chronicle.length() {
            let count = ENTRIES_AT_ONCE.min(chronicle.length() - self.length);
            let entries = match chronicle.pruned_length()? {
                pruned if pruned > self.length => {
                    self.take_up(chronicle.state_after(pruned)?, pruned);
                    continue;
                }
                _ => chronicle.entries(self.length + 1, count as usize)?,
            };
            if entries.is_empty() || entries.iter().any(|entry| self.fold(entry).is_err()) {
                // It does not go on from here, as after a restore. What is past stays as it was seen.
                self.take_up(chronicle.state().as_recorded(Time::MIN), chronicle.length());
            }
        }
        // The same state, which shares its memory with the chronicle's.
        self.state = chronicle.state().as_recorded(self.state.now());
        self.books.advance(now, &self.levels);
        if self.books.periods.len() > periods {
            self.books.compact();
        }
        self.promises.settle(chronicle, &mut self.books)
    }

    fn begin(&mut self, chronicle: &dyn Chronicle) -> Result<(), StoreError> {
        let mut length = chronicle.pruned_length()?;
        if let Some(began) = self.books.counts_from {
            let kept = chronicle.horizon()?.map_or(Time::MIN, |horizon| horizon.since);
            let before = |time: Time| chronicle.length_before(time.max(kept));
            length = before(began - LOOK_BACK.0)?.max(before(began)?.saturating_sub(LOOK_BACK.1));
        }
        let state = chronicle.state_after(length)?;
        let first = chronicle.entries(length + 1, 1)?.first().map(|entry| entry.at);
        let earliest = self.books.counts_from.map_or(Time::MIN, |began| began - LOOK_BACK.0);
        let from = if length == 0 { first.unwrap_or(self.books.present) } else { state.now() };
        let from = from.max(earliest);
        if length > 0 {
            let open = chronicle.promised(from, Time::MAX)?;
            open.into_iter().for_each(|subject| self.promises.watch(subject, 0));
        }
        self.awaits_work = length == 0 && self.books.counts_from.is_none();
        self.books.open(from);
        self.take_up(state, length);
        Ok(())
    }

    fn take_up(&mut self, state: State, length: u64) {
        (self.state, self.length) = (state, length);
        let version = self.state.policy_version();
        if self.books.reigns.back().map_or(0, |last| last.version) != version {
            self.books.begin_reign(version, self.state.policy());
        }
        self.count_cluster();
        self.count_queue();
    }

    /// How many of the journal's entries it has got past.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// The time that it covers. There is none until it has read something.
    pub fn extent(&self) -> Option<(Time, Time)> {
        Some((self.books.periods.first()?.from, self.books.clock))
    }

    fn since(&self, time: Time) -> &[Stretch] {
        let periods = &self.books.periods;
        &periods[periods.partition_point(|period| period.until <= time)..]
    }

    /// From about `since` to the present, in at most about `most` stretches of a round width. They
    /// abut, and none is empty of time.
    pub fn series(&self, since: Time, most: usize) -> Vec<Stretch> {
        let Some((first, now)) = self.extent() else { return Vec::new() };
        let width = width_for(now - since.max(first), most.clamp(1, FINEST as usize) as i64);
        let mut series = Vec::<Stretch>::new();
        for period in self.since(round_down(since.max(first), width)) {
            // What happened at the very present goes with what came before.
            let width = if period.from == now { Span(i64::MAX) } else { width };
            if !series.last_mut().is_some_and(|last| last.join(period, width)) {
                series.push(period.clone());
            }
        }
        series.last_mut().into_iter().for_each(|last| last.until = now);
        series.retain(|stretch| stretch.from < stretch.until);
        series
    }

    /// From the start of the period that holds `since`.
    pub fn total(&self, since: Time) -> Activity {
        let mut total = Activity::default();
        self.since(since).iter().for_each(|period| total.absorb(&period.activity));
        total
    }

    /// Oldest first. Of very many, only the last hundreds.
    pub fn reigns(&self) -> impl DoubleEndedIterator<Item = &Reign> {
        self.books.reigns.iter()
    }

    pub fn counters(&self) -> &Counters {
        &self.books.counters
    }

    /// It is false for an attempt that the trends do not cover.
    pub fn was_backfilled(&self, job: JobId, attempt: u32) -> bool {
        self.backfills.contains(&(job, attempt))
    }
}
