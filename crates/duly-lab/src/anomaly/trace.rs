//! Readings of any span, laid on one grid of equal slices.

use duly_core::telemetry::Reading;
use duly_core::{Span, Time};

use super::statistics::median;

/// The slices of one window.
pub const WINDOW: usize = 5;
pub const SLICES: usize = 5 * WINDOW;
/// Among the last slices, so many may be missing, as readings that are on their way are.
const SLACK: usize = 2;

pub fn slice_of(window: Span) -> Span {
    Span(window.0 / WINDOW as i64)
}

#[derive(Clone, Copy)]
pub struct Grid {
    pub end: Time,
    pub slice: Span,
}

impl Grid {
    pub fn start(self) -> Time {
        self.end - Span(self.slice.0 * SLICES as i64)
    }

    pub fn windows(self, count: i64) -> Span {
        Span(self.slice.0 * WINDOW as i64 * count)
    }

    pub fn trace(self, readings: &[Reading], pick: impl Fn(&Reading) -> Option<u64>) -> Trace {
        let mut tally = Tally::default();
        readings.iter().for_each(|reading| tally.add(self, reading, pick(reading)));
        tally.trace(self)
    }
}

/// For each slice: the sum of values times milliseconds, and the milliseconds.
#[derive(Default)]
pub struct Tally([(f64, i64); SLICES]);

impl Tally {
    /// A reading that spans more than a window cannot show what lasted through one.
    pub fn add(&mut self, grid: Grid, reading: &Reading, value: Option<u64>) {
        let Some(value) = value.filter(|_| reading.span <= grid.windows(1)) else { return };
        let (slice, end) = (grid.slice.0, (reading.at - grid.start()).0);
        let (mut from, until) =
            (end.saturating_sub(reading.span.0).max(0), end.min(slice * SLICES as i64));
        while from < until {
            let next = until.min((from / slice + 1) * slice);
            let (sum, covered) = &mut self.0[(from / slice) as usize];
            *sum += value as f64 * (next - from) as f64;
            *covered += next - from;
            from = next;
        }
    }

    /// A slice is missing unless half of it was measured.
    pub fn trace(&self, grid: Grid) -> Trace {
        let mean = |(sum, covered): (f64, i64)| {
            (2 * covered >= grid.slice.0).then(|| (sum / covered as f64) as f32)
        };
        Trace(self.0.map(mean))
    }
}

/// The mean in each slice, oldest first.
#[derive(Clone, Copy, Default)]
pub struct Trace([Option<f32>; SLICES]);

/// Over the last window's slices.
#[derive(Clone, Copy)]
pub struct Recent {
    pub least: f64,
    pub median: f64,
    pub most: f64,
}

impl Trace {
    /// A slice in which up to half are missing is made up from the others.
    pub fn total<'a>(traces: impl IntoIterator<Item = &'a Self>) -> Self {
        let traces = Vec::from_iter(traces);
        Self::mean(&traces).times(traces.len() as f32)
    }

    pub fn mean(traces: &[&Self]) -> Self {
        if let [only] = traces {
            return **only;
        }
        Self(std::array::from_fn(|slice| {
            let values = traces.iter().filter_map(|it| it.0[slice]);
            let (sum, count) = values.fold((0.0, 0), |(sum, count), it| (sum + it, count + 1));
            (count > 0 && 2 * count >= traces.len()).then(|| sum / count as f32)
        }))
    }

    pub fn at(&self, slice: usize) -> Option<f64> {
        self.0[slice].map(f64::from)
    }

    fn times(self, factor: f32) -> Self {
        Self(self.0.map(|it| Some(it? * factor)))
    }

    /// Without the slices that began before `time`.
    pub fn not_before(mut self, grid: Grid, time: Time) -> Self {
        let early = ((time - grid.start()).0.max(0) as u64).div_ceil(grid.slice.0 as u64);
        self.0.iter_mut().take(early as usize).for_each(|it| *it = None);
        self
    }

    /// The newest first, with their positions.
    fn measured(&self) -> impl Iterator<Item = (usize, f64)> {
        self.0.iter().enumerate().rev().filter_map(|(slice, it)| Some((slice, f64::from((*it)?))))
    }

    fn fresh(&self) -> impl Iterator<Item = f64> {
        let is_fresh = |it: &(usize, f64)| it.0 >= SLICES - WINDOW - SLACK;
        self.measured().take_while(is_fresh).take(WINDOW).map(|it| it.1)
    }

    /// There is none without a whole window of fresh readings.
    pub fn recent(&self) -> Option<Recent> {
        let mut values = Vec::from_iter(self.fresh());
        values.sort_unstable_by(f64::total_cmp);
        let most = *values.get(WINDOW - 1)?;
        Some(Recent { least: values[0], median: values[WINDOW / 2], most })
    }

    /// As `recent`, for what may only just have begun.
    pub fn level(&self) -> Option<f64> {
        median(self.fresh())
    }

    /// The median before the last window, if a window's worth is there.
    pub fn before(&self) -> Option<f64> {
        let values = Vec::from_iter(self.measured().skip(WINDOW).map(|it| it.1));
        (values.len() >= WINDOW).then(|| median(values))?
    }

    /// For how many of the last measured slices it has held.
    pub fn held_for(&self, holds: impl Fn(f64) -> bool) -> usize {
        self.measured().take_while(|it| holds(it.1)).count()
    }

    /// Since when it has held, and a window ago at the latest.
    pub fn since(&self, grid: Grid, holds: impl Fn(f64) -> bool) -> Time {
        let first = self.measured().take_while(|it| holds(it.1)).last().map_or(SLICES, |it| it.0);
        grid.start() + Span(grid.slice.0 * first.min(SLICES - WINDOW) as i64)
    }

    /// The most slices in a row in which it held.
    pub fn longest_spell(&self, holds: impl Fn(f64) -> bool) -> usize {
        let spells = self.0.split(|it| !it.is_some_and(|it| holds(it.into())));
        spells.map(<[_]>::len).max().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use duly_core::telemetry::Load;

    use super::*;

    const GRID: Grid = Grid { end: Time::from_seconds(3000), slice: Span::minutes(2) };

    /// One reading of `span` minutes for each value, the last of which ends `ago` minutes back.
    fn trace(values: &[Option<u64>], span: i64, ago: i64) -> Trace {
        let reading = |(back, value): (i64, &Option<u64>)| Reading {
            at: GRID.end - Span::minutes(ago + back * span),
            span: Span::minutes(span),
            load: Load { cpu_milli: *value, ..Load::default() },
            ..Reading::default()
        };
        let readings: Vec<_> = (0..).zip(values.iter().rev()).map(reading).collect();
        GRID.trace(&readings, |it| it.load.cpu_milli)
    }

    #[test]
    fn a_fall_is_dated_and_held_against_what_came_before() {
        let trace = trace(&[[Some(900); 12], [Some(100); 12]].concat(), 1, 0);
        assert_eq!((trace.recent().unwrap().most, trace.before()), (100.0, Some(900.0)));
        assert_eq!(trace.since(GRID, |it| it < 500.0), GRID.end - Span::minutes(12));
        assert_eq!(trace.longest_spell(|it| it > 500.0), 6);
    }

    #[test]
    fn what_is_short_missing_stale_or_coarse_says_nothing() {
        assert!(trace(&[Some(0); 30], 1, 4).recent().is_some());
        for (values, span, ago) in [
            (&[Some(0); 8][..], 1, 0),
            (&[None; 30][..], 1, 0),
            (&[Some(0); 30][..], 1, 6),
            (&[Some(0); 3][..], 15, 0),
        ] {
            assert!(trace(values, span, ago).recent().is_none(), "{values:?} {span} {ago}");
        }
    }
}
