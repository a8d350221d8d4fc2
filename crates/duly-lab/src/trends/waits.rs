//! A histogram of waits, from which any two can be added.

use duly_core::Span;

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// The upper ends of its bins, in seconds. They are round, so that a coarser histogram's are among them.
#[rustfmt::skip]
const EDGES: [i64; 69] = [
    0, 1, 2, 3, 5, 7, 10, 15, 20, 30, 45,
    MINUTE, 90, 2 * MINUTE, 3 * MINUTE, 4 * MINUTE, 5 * MINUTE, 6 * MINUTE, 8 * MINUTE,
    10 * MINUTE, 12 * MINUTE, 15 * MINUTE, 20 * MINUTE, 25 * MINUTE, 30 * MINUTE, 35 * MINUTE,
    40 * MINUTE, 45 * MINUTE, 50 * MINUTE, HOUR, 75 * MINUTE, 90 * MINUTE, 105 * MINUTE,
    2 * HOUR, 150 * MINUTE, 3 * HOUR, 210 * MINUTE, 4 * HOUR, 5 * HOUR, 6 * HOUR, 7 * HOUR,
    8 * HOUR, 10 * HOUR, 12 * HOUR, 14 * HOUR, 16 * HOUR, 18 * HOUR, 21 * HOUR,
    DAY, 30 * HOUR, 36 * HOUR, 42 * HOUR, 2 * DAY, 60 * HOUR, 3 * DAY, 84 * HOUR, 4 * DAY,
    5 * DAY, 6 * DAY, 7 * DAY, 9 * DAY, 11 * DAY, 14 * DAY, 18 * DAY, 23 * DAY, 30 * DAY,
    45 * DAY, 60 * DAY, 90 * DAY,
];

/// Each runs from when a job may start until its first start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Waits {
    /// Without those at the end that are empty. After the edges comes one with no end.
    bins: Vec<u64>,
    count: u64,
    sum: Span,
    max: Span,
}

impl Waits {
    pub(super) fn add(&mut self, wait: Span) {
        let bin = EDGES.partition_point(|edge| Span::seconds(*edge) < wait);
        self.bins.resize(self.bins.len().max(bin + 1), 0);
        self.bins[bin] += 1;
        (self.count, self.sum, self.max) = (self.count + 1, self.sum + wait, self.max.max(wait));
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        self.bins.resize(self.bins.len().max(other.bins.len()), 0);
        self.bins.iter_mut().zip(&other.bins).for_each(|(own, more)| *own += more);
        self.count += other.count;
        (self.sum, self.max) = (self.sum + other.sum, self.max.max(other.max));
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn sum(&self) -> Span {
        self.sum
    }

    pub fn mean(&self) -> Option<Span> {
        self.sum.0.checked_div(self.count as i64).map(Span)
    }

    pub fn max(&self) -> Option<Span> {
        (self.count > 0).then_some(self.max)
    }

    /// How many were no longer. It is exact for a round length.
    pub fn within(&self, most: Span) -> u64 {
        let bins = EDGES.partition_point(|edge| Span::seconds(*edge) <= most);
        self.bins.iter().take(bins).sum()
    }

    /// `part` is from 0 to 1. It takes the waits to lie evenly in their bin.
    pub fn quantile(&self, part: f64) -> Option<Span> {
        let mut rank = part.clamp(0.0, 1.0) * self.count as f64;
        for (bin, count) in self.bins.iter().enumerate().filter(|(_, count)| **count > 0) {
            if rank <= *count as f64 {
                let low = Span::seconds(EDGES[bin.saturating_sub(1)]);
                let high = EDGES.get(bin).map_or(self.max, |it| Span::seconds(*it).min(self.max));
                return Some(low + Span(((high.0 - low.0) as f64 * rank / *count as f64) as i64));
            }
            rank -= *count as f64;
        }
        self.max()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_near_and_round_bounds_are_exact() {
        assert!(EDGES.is_sorted_by(|low, high| low < high));
        let (mut waits, mut late) = (Waits::default(), Waits::default());
        assert_eq!((waits.quantile(0.5), waits.mean(), waits.max()), (None, None, None));
        (0..1000).for_each(|minutes| waits.add(Span::minutes(minutes)));
        late.add(Span::days(400));
        waits.absorb(&late);
        assert_eq!([0, 60].map(|it| waits.within(Span::minutes(it))), [1, 61]);
        for (part, minutes) in [(0.0, 0), (0.5, 500), (0.9, 900)] {
            let found = waits.quantile(part).unwrap().as_seconds() / 60;
            assert!(found.abs_diff(minutes) <= 1, "{part}: {found}");
        }
        assert_eq!(waits.quantile(1.0), Some(Span::days(400)));
    }
}
