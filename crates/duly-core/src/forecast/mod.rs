//! When waiting jobs will probably start, from running `decide` forward.

mod draws;
mod finish;
mod fluid;
mod news;
mod play;
mod rounds;

pub use draws::scramble;
use draws::{Draws, MOST_DRAWS};
pub use finish::likely_finish;
use fluid::Fluid;
use play::{Budget, Played, play};
pub use rounds::Forecaster;

use crate::state::{Record, Standing};
use crate::view::Reader;
use crate::{
    Detail, Forecast, ForecastCause, JobId, MAX_LIMIT, Phase, PromiseKind, Reason, Span, State,
    Time,
};

/// Once the runs have cost this much work, this many are enough.
const ENOUGH: (u64, u32) = (2500, 3);

/// For one waiting job. There is none if its start hangs on something unbounded.
pub fn for_job(state: &State, now: Time, job: JobId) -> Option<Forecast> {
    for_jobs(&state.as_of(now), &[job]).pop().map(|(_, forecast)| forecast)
}

/// The median of a live job's whole run time, given that it runs for `at_least` this long.
pub fn likely_run_time(state: &State, job: JobId, at_least: Span) -> Option<Span> {
    let job = state.job(job)?;
    Some(state.learned.predict(job).of_attempt(job, 0.5, at_least))
}

/// As [`likely_run_time`], though the job's attempt be a slice that is too short for it.
pub fn likely_time_to_finish(state: &State, job: JobId, at_least: Span) -> Option<Span> {
    let job = state.job(job)?;
    Some(state.learned.predict(job).of_rest(job, 0.5, at_least))
}

/// Whether a job that waits for this reason may do so until somebody acts.
pub fn is_unbounded(reason: Reason, detail: Option<&Detail>) -> bool {
    match reason {
        Reason::OverLimit => !matches!(detail, Some(Detail::Breach(it)) if it.waiting_helps),
        Reason::Held(_)
        | Reason::DependencyFailed
        | Reason::TooLong
        | Reason::TooWide
        | Reason::NodesUnavailable
        | Reason::ReservationGone
        | Reason::PartitionDown => true,
        _ => false,
    }
}

/// At the state's time. One set of runs serves all of the jobs.
fn for_jobs(state: &State, jobs: &[JobId]) -> Vec<(JobId, Forecast)> {
    let reader = Reader::new(state);
    let may_start = |id: &JobId| match state.jobs.get(id).map(|record| reader.view(record).phase) {
        Some(Phase::Waiting { reason, detail, .. }) => !is_unbounded(reason, detail.as_deref()),
        _ => false,
    };
    let mut jobs: Vec<_> = jobs.iter().copied().filter(may_start).collect();
    jobs.sort_unstable();
    if jobs.is_empty() {
        return Vec::new();
    }

    let (mut draws, budget) = (Draws::new(&state.learned), Budget::of(state));
    let (mut all_starts, mut runs, mut spent) = (vec![Vec::new(); jobs.len()], 0, 0);
    while runs < MOST_DRAWS && (spent < ENOUGH.0 || runs < ENOUGH.1) {
        let Played { starts, horizon, work } = play(state, &jobs, &mut draws, runs, budget);
        let mut fluid = horizon.as_ref().map(|horizon| Fluid::new(horizon, &state.learned));
        for (job, all) in jobs.iter().zip(&mut all_starts) {
            all.extend(starts.get(job).copied().or_else(|| fluid.as_mut()?.start(*job)));
        }
        (runs, spent) = (runs + 1, spent + work);
        // So far out, the luck of the draws has evened out.
        if horizon.is_some() && starts.is_empty() {
            break;
        }
    }
    let forecast = |(job, mut starts): (JobId, Vec<Time>)| {
        starts.sort_unstable();
        Some((job, calibrated(state, state.jobs.get(&job)?, &starts)?))
    };
    jobs.into_iter().zip(all_starts).filter_map(forecast).collect()
}

/// `starts` is ascending.
fn calibrated(state: &State, record: &Record, starts: &[Time]) -> Option<Forecast> {
    let (now, (earliest, latest)) = (state.now, bounds(state, record)?);
    let last = *starts.last().filter(|last| **last - now < MAX_LIMIT)?;
    let [median, longest] =
        [starts[starts.len() / 2], last].map(|it| (it - earliest).max(Span::ZERO));
    let (likely, safe) = match last > now {
        true => state.learned.calibration.waits(median, longest),
        false => (Span::ZERO, Span::ZERO),
    };
    let whole = |span: Span| Span::seconds((span + Span(999)).as_seconds());
    let most = Span::seconds((latest - now).as_seconds().max(0));
    let [p50, p90] = [likely, safe].map(|wait| now + whole(earliest + wait - now).min(most));
    Some(Forecast { at: now, p50, p90, raw_wait: whole(longest), cause: ForecastCause::First })
}

/// What is sure of its start, which calibration must not stretch.
fn bounds(state: &State, record: &Record) -> Option<(Time, Time)> {
    let waiting = record.waiting.as_ref()?;
    let timer = if let Standing::Timed(time) = waiting.standing { Some(time) } else { None };
    let own = waiting.shape.reservation.map(|own| &state.site.calendar.reservations[own]);
    let opening = own.and_then(|own| own.occurrence_after(state.now)).map(|(start, _)| start);
    let earliest = [timer, record.job.spec.begin, opening].into_iter().flatten();

    let promise = record.job.promise.as_ref();
    let promise = promise.filter(|it| it.kind == PromiseKind::Guaranteed && !it.is_at_risk);
    let slot = state.slots.get(&waiting.rank).filter(|_| state.site.slots_persist());
    // Under a policy that promises all, a slot may move later, up to the promised time.
    let latest = promise.map(|it| it.by).or(slot.map(|held| held.slot.start));
    Some((earliest.fold(state.now, Time::max), latest.unwrap_or(Time::MAX)))
}
