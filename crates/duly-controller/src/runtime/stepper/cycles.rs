//! What the engine's steps have done and cost, for `sdiag`. A cycle is a step that makes a pass.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use duly_core::{JobFilter, JobQuery, Span, State, Status, Time};
use duly_slurm::report::Statistics;

use crate::engine::Tally;
use crate::runtime::lock;

const DAY: Span = Span::days(1);

pub(in crate::runtime) struct Cycles(Mutex<Counters>);

struct Counters {
    /// Kept here, since the state would have to count them.
    running: u64,
    backfilled: u64,
    backfilled_components: u64,
    period: Period,
}

/// Since the last reset, or midnight UTC.
#[derive(Default)]
struct Period {
    since: Time,
    submitted: u64,
    started: u64,
    backfilled: u64,
    completed: u64,
    cancelled: u64,
    failed: u64,
    all: Series,
    /// Those that left jobs waiting, and so looked for others to backfill.
    backfill: Series,
}

/// Times are in microseconds.
#[derive(Default)]
struct Series {
    count: u64,
    last_at: Option<Time>,
    last_time: u64,
    longest_time: u64,
    total_time: u64,
    last_queue: u64,
    total_queue: u64,
}

impl Series {
    fn add(&mut self, at: Time, took: Duration, queue: u64) {
        let took = took.as_micros() as u64;
        (self.last_at, self.last_time, self.last_queue) = (Some(at), took, queue);
        self.count += 1;
        self.longest_time = self.longest_time.max(took);
        self.total_time += took;
        self.total_queue += queue;
    }
}

impl Cycles {
    pub fn new(state: &State, now: Time) -> Self {
        let running = state.running_jobs().count() as u64;
        let period = Period { since: now, ..Period::default() };
        Self(Mutex::new(Counters { running, backfilled: 0, backfilled_components: 0, period }))
    }

    fn as_of(&self, now: Time) -> MutexGuard<'_, Counters> {
        let mut counters = lock(&self.0);
        let midnight = now - Span(now.0.rem_euclid(DAY.0));
        if counters.period.since < midnight {
            counters.period = Period { since: midnight, ..Period::default() };
        }
        counters
    }

    pub fn reset(&self, now: Time) {
        self.as_of(now).period = Period { since: now, ..Period::default() };
    }

    pub fn record(&self, now: Time, took: Duration, tally: Tally, state: &State) {
        let Counters { running, backfilled, backfilled_components, period } = &mut *self.as_of(now);
        *running = (*running + tally.started).saturating_sub(tally.released);
        *backfilled += tally.backfilled;
        *backfilled_components += tally.backfilled_components;
        period.submitted += tally.submitted;
        period.started += tally.started;
        period.backfilled += tally.backfilled;
        period.completed += tally.completed;
        period.cancelled += tally.cancelled;
        period.failed += tally.failed;
        let left = (state.job_count() as u64).saturating_sub(*running);
        period.all.add(now, took, left + tally.started);
        if left > 0 {
            period.backfill.add(now, took, left + tally.started);
        }
    }

    /// All but the calls. It reads the whole queue, so it is not for the engine's thread.
    pub fn statistics(&self, state: &State) -> Statistics {
        let filter = JobFilter { statuses: vec![Status::Waiting], ..JobFilter::default() };
        let query = JobQuery { filter, ..JobQuery::default() };
        let jobs_pending =
            state.views(&query).map(|job| job.array.map_or(1, |it| it.indexes.len())).sum();
        let (now, jobs_running) = (state.now(), state.running_jobs().count() as u64);
        let gettimeofday_latency = clock_latency();
        let counters = self.as_of(now);
        let Period { since, all, backfill, .. } = &counters.period;
        let mean = |total: u64, series: &Series| total.checked_div(series.count).unwrap_or(0);
        let minutes = ((now - *since).as_seconds() / 60).max(1).unsigned_abs();
        Statistics {
            req_time: now.as_seconds(),
            req_time_start: since.as_seconds(),
            gettimeofday_latency,
            jobs_submitted: counters.period.submitted,
            jobs_started: counters.period.started,
            jobs_completed: counters.period.completed,
            jobs_canceled: counters.period.cancelled,
            jobs_failed: counters.period.failed,
            job_states_ts: now.as_seconds(),
            jobs_pending,
            jobs_running,
            schedule_cycle_last: all.last_time,
            schedule_cycle_max: all.longest_time,
            schedule_cycle_sum: all.total_time,
            schedule_cycle_total: all.count,
            schedule_cycle_mean: mean(all.total_time, all),
            schedule_cycle_mean_depth: mean(all.total_queue, all),
            schedule_cycle_per_minute: all.count / minutes,
            schedule_queue_length: all.last_queue,
            bf_backfilled_jobs: counters.backfilled,
            bf_last_backfilled_jobs: counters.period.backfilled,
            bf_backfilled_het_jobs: counters.backfilled_components,
            bf_cycle_counter: backfill.count,
            bf_when_last_cycle: backfill.last_at.map(Time::as_seconds),
            bf_cycle_last: backfill.last_time,
            bf_cycle_max: backfill.longest_time,
            bf_cycle_sum: backfill.total_time,
            bf_cycle_mean: mean(backfill.total_time, backfill),
            bf_last_depth: backfill.last_queue,
            bf_depth_mean: mean(backfill.total_queue, backfill),
            bf_queue_len: backfill.last_queue,
            bf_queue_len_mean: mean(backfill.total_queue, backfill),
            ..Statistics::default()
        }
    }
}

/// Of a thousand readings, in microseconds.
fn clock_latency() -> u64 {
    let began = std::time::Instant::now();
    (0..1000).for_each(|_| _ = std::hint::black_box(SystemTime::now()));
    began.elapsed().as_micros() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn midnight_begins_a_new_period_and_keeps_the_total_of_backfills() {
        let (state, evening) = (State::default(), Time(0) + DAY - Span::minutes(2));
        let cycles = Cycles::new(&state, evening);
        let tally = Tally { started: 2, backfilled: 1, ..Tally::default() };
        for took in [10, 30] {
            cycles.record(evening, Duration::from_micros(took), tally, &state);
        }
        let before = cycles.statistics(&state.as_of(evening));
        assert_eq!((before.jobs_started, before.bf_last_backfilled_jobs), (4, 2));
        assert_eq!((before.schedule_cycle_mean, before.schedule_cycle_max), (20, 30));
        let after = cycles.statistics(&state.as_of(evening + Span::minutes(3)));
        assert_eq!((after.jobs_started, after.bf_last_backfilled_jobs), (0, 0));
        assert_eq!((after.req_time_start, after.bf_backfilled_jobs), (DAY.as_seconds(), 2));
    }
}
